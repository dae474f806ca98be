//! The footer's statistics as zones, as far as they can be trusted.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::kernels::cmp::neq;
use arrow::compute::nullif;
use arrow::datatypes::{DataType, FieldRef};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type};
use parquet::file::statistics::Statistics;

use super::layout::leaf_at;
use super::{FilePlan, bloom};
use crate::format::Source;
use crate::prune::{Nils, ZoneSource, Zones};
use crate::types::{conform, repeat};

impl FilePlan {
    /// The leaf column that a path of names leads to.
    pub(super) fn leaf(&self, path: &[&str]) -> Option<(usize, &FieldRef)> {
        let Source::File(column) = self.adapter.sources[self.adapter.request.place(path[0])?] else { return None };
        leaf_at(&self.schema.fields()[column], self.footer.layout.leaves[column].start, &path[1..])
    }

    /// The value of a partition key or a missing column, for each of `zones`.
    pub(super) fn constant(&self, name: &str, zones: usize) -> Option<ArrayRef> {
        let Source::Constant(value) = &self.adapter.sources[self.adapter.request.place(name)?] else { return None };
        repeat(value, zones).ok()
    }

    /// Old writers compared every value as signed, and bytes as signed bytes. Bounds that are
    /// `deprecated`, or whose file declares no order, are only right where that is the type's order.
    pub(super) fn trusts_bounds(&self, group: usize, leaf: usize, deprecated: bool) -> bool {
        let column = self.footer.layout.descriptor.column(leaf);
        let is_signed_number = column.sort_order() != SortOrder::UNSIGNED
            && !matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
        match self.footer.metadata.file_metadata().column_order(leaf) {
            _ if column.physical_type() == Type::INT96 => false,
            _ if !self.footer.writer.has_right_bounds(self.footer.chunk(group, leaf)) => false,
            ColumnOrder::UNKNOWN | ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNDEFINED) => false,
            ColumnOrder::UNDEFINED => is_signed_number || column.physical_type() == Type::BOOLEAN,
            _ => !deprecated || is_signed_number || column.physical_type() == Type::BOOLEAN,
        }
    }

    /// A leaf's bounds in the dataset's type, with nil where they are not to be trusted.
    pub(super) fn typed_bounds(
        &self,
        leaf: usize,
        bounds: parquet::errors::Result<ArrayRef>,
        distrusted: &BooleanArray,
        data_type: &DataType,
    ) -> Option<ArrayRef> {
        let mut bounds = bounds.ok().filter(|bounds| bounds.len() == distrusted.len())?;
        if distrusted.has_true() {
            bounds = nullif(&bounds, distrusted).ok()?;
        }
        // Rebasing does not keep the order of times, so only a bound that it leaves alone still holds.
        if let Some(calendar) = self.footer.calendar.as_ref().filter(|_| bounds.data_type().is_temporal()) {
            let rebased = calendar.rebase(&bounds, &self.footer.layout.descriptor, &mut { leaf }).ok()?;
            bounds = nullif(&bounds, &neq(&bounds, &rebased).ok()?).ok()?;
        }
        conform(&bounds, data_type).ok()
    }
}

pub fn nils(count: Option<u64>, rows: usize) -> Nils {
    match count {
        Some(0) => Nils::None,
        Some(count) if count == rows as u64 => Nils::All,
        _ => Nils::Maybe,
    }
}

pub struct RowGroupZones<'a> {
    pub plan: &'a FilePlan,
    pub groups: &'a [usize],
}

impl ZoneSource for RowGroupZones<'_> {
    fn zone_count(&self) -> usize {
        self.groups.len()
    }

    fn zones(&self, path: &[&str], data_type: &DataType) -> Option<Zones> {
        let footer = &self.plan.footer;
        let (leaf, field) = self.plan.leaf(path)?;
        let converter = StatisticsConverter::from_column_index(leaf, field, &footer.layout.descriptor).ok()?;
        let groups = || self.groups.iter().map(|group| footer.metadata.row_group(*group));
        let statistics = || groups().map(|group| group.column(leaf).statistics());
        let is_trusted = |(found, group): (Option<&Statistics>, &usize)| {
            found.is_some_and(|found| self.plan.trusts_bounds(*group, leaf, found.is_min_max_deprecated()))
        };
        let distrusted = statistics().zip(self.groups).map(|chunk| Some(!is_trusted(chunk))).collect();
        Some(Zones {
            min: self.plan.typed_bounds(leaf, converter.row_group_mins(groups()), &distrusted, data_type)?,
            max: self.plan.typed_bounds(leaf, converter.row_group_maxes(groups()), &distrusted, data_type)?,
            nils: groups()
                .map(|group| nils(footer.writer.null_count(group.column(leaf)), group.num_rows() as usize))
                .collect(),
            may_have_nan: statistics().map(|found| found.and_then(|found| found.nan_count_opt()) != Some(0)).collect(),
        })
    }

    fn constants(&self, name: &str, _: &DataType) -> Option<ArrayRef> {
        self.plan.constant(name, self.groups.len())
    }

    fn may_contain(&self, zone: usize, path: &[&str], values: &ArrayRef) -> bool {
        let Some((leaf, field)) = self.plan.leaf(path) else { return true };
        let chunk = self.plan.footer.chunk(self.groups[zone], leaf);
        let calendar = self.plan.footer.calendar.as_ref();
        calendar.is_some_and(|calendar| calendar.covers(chunk.column_descr(), field.data_type()))
            || !bloom::rules_out(&self.plan.file, chunk, field.data_type(), values)
    }
}
