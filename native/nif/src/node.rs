//! Loading, settings, memory figures and caches.

use ex_arrow_scan::Result;
use ex_arrow_scan::node::settings::{self, Overrides};
use ex_arrow_scan::node::{cache, memory, pool};
use rustler::{Atom, Encoder, Env, Term};

use crate::term::{Read, map};

/// `mi_option_purge_delay` of `mimalloc.h`, which the bindings leave out.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

pub fn load(_: Env, config: Term) -> bool {
    // Every panic is caught and reported as an error, so nothing should reach the VM's stderr.
    std::panic::set_hook(Box::new(|_| {}));
    // Fresh memory costs page faults, so freed memory is kept for a while for the next scan.
    // SAFETY: it sets a number, before any of our threads has started.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, pool::IDLE_AFTER.as_millis() as _) };
    pool::on_idle(release_memory);
    let overrides = || -> Result<Overrides> {
        let number = |key| config.key(key)?.optional(Read::count);
        let spill_dir = config.key("spill_dir")?.optional(Read::text)?.map(Into::into);
        Ok(Overrides {
            threads: number("threads")?,
            memory_limit: number("memory_limit")?,
            cache_bytes: number("cache_bytes")?,
            spill_dir,
        })
    };
    overrides().map(settings::configure).is_ok()
}

#[rustler::nif(name = "settings")]
fn current_settings(env: Env) -> Term {
    let settings = settings::settings();
    let spill_dir = settings.spill_dir.display().to_string();
    map(
        env,
        &[
            ("threads", &settings.threads),
            ("memory_limit", &settings.memory_limit),
            ("cache_bytes", &settings.cache_bytes),
            ("spill_dir", &spill_dir),
        ],
    )
}

#[rustler::nif(name = "memory", schedule = "DirtyCpu")]
fn memory_by_use(env: Env) -> Term {
    let uses = [
        ("batches", memory::BATCHES.bytes() as u64),
        ("readahead", memory::READAHEAD.bytes() as u64),
        ("queries", memory::QUERIES.bytes() as u64),
        ("writers", memory::WRITERS.bytes() as u64),
        ("footer_cache", cache::footer_bytes()),
        ("page_cache", cache::page_bytes()),
    ];
    let total = ("total", uses.iter().map(|(_, bytes)| bytes).sum());
    map(env, &uses.iter().chain([&total]).map(|(name, bytes)| (*name, bytes as &dyn Encoder)).collect::<Vec<_>>())
}

#[rustler::nif(schedule = "DirtyCpu")]
fn clear_cache() -> Atom {
    cache::clear();
    ex_arrow_delta::clear_cache();
    // A worker gives the memory back to the system when it is next idle.
    pool::spawn(|| ());
    rustler::types::atom::ok()
}

/// The allocator only returns freed memory to the system while it is being used, or when told.
fn release_memory() {
    // SAFETY: it may be called from any thread at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
