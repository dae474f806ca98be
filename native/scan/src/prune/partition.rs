//! Drops fragments without opening them.

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use super::{Outcome, ZoneSource, Zones, outcomes};
use crate::dataset::Dataset;
use crate::expr::Bound;

struct Fragments<'a> {
    dataset: &'a Dataset,
    known: Option<Box<dyn ZoneSource + 'a>>,
}

impl ZoneSource for Fragments<'_> {
    fn zone_count(&self) -> usize {
        self.dataset.fragments.len()
    }

    fn zones(&self, path: &[&str], data_type: &DataType) -> Option<Zones> {
        self.known.as_ref()?.zones(path, data_type)
    }

    /// A key that is also a column of the files speaks for it only if it is of the same kind,
    /// and only if every path gives it a value.
    fn constants(&self, name: &str, data_type: &DataType) -> Option<ArrayRef> {
        let keys = self.dataset.partitions.column_by_name(name)?;
        let is_stored = self.dataset.stored_keys.iter().any(|key| key == name);
        let is_same_kind = keys.data_type() == data_type || (keys.data_type().is_integer() && data_type.is_integer());
        if !is_same_kind || (is_stored && keys.null_count() > 0) {
            return None;
        }
        cast_with_options(keys, data_type, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    }
}

/// The outcome of the whole filter for each fragment.
pub(crate) fn fragment_outcomes(dataset: &Dataset, filter: &[Bound]) -> Vec<Outcome> {
    let mut all = vec![Outcome::TRUE; dataset.fragments.len()];
    if !filter.is_empty() {
        let source = Fragments { dataset, known: dataset.format.fragment_zones(dataset) };
        for term in filter {
            // The files' own values decide which rows match, so such a key never settles that all do.
            let doubt = Outcome::FALSE.when(dataset.stored_keys.iter().any(|key| term.reads(key)));
            all.iter_mut().zip(outcomes(term, &source)).for_each(|(all, term)| *all = all.and(term | doubt));
        }
    }
    all
}
