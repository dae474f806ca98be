//! Column types. Inside a scan, each logical type has one *canonical* Arrow encoding.

mod arrays;
mod canonical;
mod cast;
mod conform;
pub(crate) mod decimal;
mod describe;
mod names;
mod widen;
pub(crate) mod zone;

pub use arrays::{batch_of, coded_batch_of, compact, compact_batch, decoded, native_values, repeat, retype};
pub use canonical::{
    MAX_DEPTH, canonical, canonical_schema, fixed_bytes, list_of, map_of, replace_leaves, replace_schema_leaves,
    struct_of,
};
pub use cast::{cast, first_lost, try_cast};
pub use conform::{conform, plain, relabel};
pub use decimal::EXACT_IN_FLOAT;
pub use describe::{Describe, SIMPLE_TYPES, UNITS, check_unique, excerpt, field_named};
pub use names::{folded, match_names, names_of, respelled};
pub use widen::{ANY_ZONE, decimal_shape, fits, has_extra_fields, union_schema, widen};
pub use zone::Zone;
