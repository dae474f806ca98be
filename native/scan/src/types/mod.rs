//! Column types. Inside a scan, each logical type has one *canonical* Arrow encoding.

mod arrays;
mod canonical;
mod conform;
mod describe;
mod widen;

pub use arrays::{batch_of, coded_batch_of, compact, compact_batch, decoded, native_values, repeat, retype};
pub use canonical::{MAX_DEPTH, canonical, canonical_schema, fixed_bytes, list_of, map_of, struct_of};
pub use conform::{conform, plain, relabel};
pub use describe::{Describe, SIMPLE_TYPES, UNITS, check_unique, field_named};
pub use widen::{decimal_shape, fits, has_extra_fields, union_schema, widen};
