//! The transaction log: finding a snapshot, listing its files, and adding a commit.

pub mod commit;
pub mod files;
pub mod listing;
mod properties;
pub mod removals;
pub mod store;
pub mod table;
