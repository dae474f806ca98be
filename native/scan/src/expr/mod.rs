//! The one expression language of scans and queries.
//!
//! An [`Expr`] is what the user wrote. [`bind`] checks it against a schema and applies every rule
//! about types, so that a [`Bound`] only ever compares values of one type.

mod arithmetic;
mod bind;
mod bound;
mod calendar;
mod compare;
mod decimals;
mod evaluate;
mod floats;
mod grouped;
mod literal;
mod membership;
mod pattern;
mod printed;
mod relation;
mod round;
mod text;

pub use bind::{MAX_DEPTH, bind, bind_filter, common_type};
pub use bound::{Aggregate, Bound, Comparison, Kernel, Op, Window};
pub use compare::compare;
pub use decimals::interpolate_decimals;
pub use evaluate::{Value, is_true};
pub use floats::{canonical_floats, has_floats};
pub use grouped::AGGREGATES;
pub use literal::Literal;
pub use membership::ValueSet;

#[derive(Debug, Clone)]
pub enum Expr {
    /// A column, and then fields of structs.
    Field(Vec<String>),
    Literal(Literal),
    Call(String, Vec<Expr>),
}
