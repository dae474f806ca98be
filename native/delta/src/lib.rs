//! Delta Lake tables. `delta_kernel` reads and writes the log and the deletion vectors; data files
//! go through the same scanner and the same Parquet writer as any other dataset.

mod change;
mod columns;
mod error;
mod log;
mod read;

pub use change::compact::compact;
pub use change::delete::{delete_from_snapshot, delete_where};
pub use change::selection::Selection;
pub use change::vacuum::{Retention, Vacuumed, vacuum};
pub use change::write::writer;
pub use log::commit::Committed;
pub use log::store::is_table;
pub use log::table::clear_cache;
pub use read::format::{restore, version};
pub use read::open;
