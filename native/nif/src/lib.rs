//! The NIFs of `ExArrow.Native`: resources, jobs and term conversion.

mod batch;
mod call;
mod dataset;
mod delta;
mod node;
mod query;
mod scanner;
mod stream;
mod term;
mod write;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

rustler::init!("Elixir.ExArrow.Native", load = node::load);
