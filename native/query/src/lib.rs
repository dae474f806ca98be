//! dplyr's verbs over datasets. Verbs are lowered to a few relational operators, which run in
//! parallel and within a memory limit.

mod explain;
mod lower;
mod optimize;
mod plan;
mod row_count;
mod run;
mod verb;
mod whole_columns;

pub use lower::Table;
pub use run::{RunOptions, sort_batch};
pub use verb::{How, Placement, Verb};
