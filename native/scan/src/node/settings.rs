//! The node's settings, fixed when the library is loaded.

use std::path::PathBuf;

use once_cell::sync::OnceCell;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

#[derive(Debug, Default)]
pub struct Overrides {
    pub threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub cache_bytes: Option<usize>,
    pub spill_dir: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Settings {
    pub threads: usize,
    /// Shared by the read-ahead of all scans and the state of all queries.
    pub memory_limit: usize,
    pub cache_bytes: usize,
    pub spill_dir: PathBuf,
}

static SETTINGS: OnceCell<Settings> = OnceCell::new();

/// The first call decides.
pub fn configure(overrides: Overrides) -> &'static Settings {
    SETTINGS.get_or_init(|| {
        let memory = usable_memory();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Settings {
            threads: overrides.threads.unwrap_or(cores).max(1),
            memory_limit: overrides.memory_limit.unwrap_or(memory / 4),
            cache_bytes: overrides.cache_bytes.unwrap_or((memory / 8).min(4 << 30)),
            spill_dir: overrides.spill_dir.unwrap_or_else(std::env::temp_dir),
        }
    })
}

pub fn settings() -> &'static Settings {
    SETTINGS.get().unwrap_or_else(|| configure(Overrides::default()))
}

fn usable_memory() -> usize {
    const FALLBACK: usize = 1 << 30;
    let Ok(mut system) =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()))
    else {
        return FALLBACK;
    };
    let own_group = sysinfo::get_current_pid().ok().and_then(|pid| {
        let which = sysinfo::ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(which, false, sysinfo::ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    let groups = [own_group, system.cgroup_limits()].into_iter().flatten().map(|limits| limits.total_memory);
    let least = groups.chain([system.total_memory()]).filter(|bytes| *bytes > 0).min();
    least.map_or(FALLBACK, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX))
}
