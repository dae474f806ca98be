//! Narrows a row group to the rows whose pages may match. An index that cannot be read is not used.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{ArrayRef, BooleanArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use hashbrown::HashMap;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::page_index::{PageIndex, PageIndexBuilder, PageIndexProvider};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};

use super::FilePlan;
use super::statistics::nils;
use crate::expr::Bound;
use crate::prune::{ZoneSource, Zones, outcomes};

const MAX_INDEX_BYTES: u64 = 64 << 20;

/// Pages of different columns start at different rows, so a zone runs from any start to the next.
struct PageZones<'a> {
    plan: &'a FilePlan,
    group: usize,
    rows: usize,
    index: PageIndex,
    /// The first row of each page, by leaf.
    pages: HashMap<usize, Vec<usize>>,
    starts: Vec<usize>,
}

fn paths<'a>(expr: &'a Bound, found: &mut Vec<Vec<&'a str>>) {
    match expr.as_path() {
        Some(path) => found.push(path),
        None => expr.args.iter().for_each(|arg| paths(arg, found)),
    }
}

pub fn candidate_rows<'a>(
    plan: &FilePlan,
    group: usize,
    terms: impl Iterator<Item = &'a Bound> + Clone,
) -> VecDeque<Range<usize>> {
    let rows = plan.footer.rows_in(group);
    let Some(zones) = PageZones::read(plan, group, terms.clone()) else {
        return VecDeque::from([Range { start: 0, end: rows }]);
    };
    let mut keep = vec![true; zones.starts.len()];
    for term in terms {
        keep.iter_mut().zip(outcomes(term, &zones)).for_each(|(keep, outcome)| *keep &= outcome.may_match());
    }
    let mut ranges = VecDeque::<Range<usize>>::new();
    for zone in (0..keep.len()).filter(|zone| keep[*zone]) {
        let (start, end) = (zones.starts[zone], zones.starts.get(zone + 1).copied().unwrap_or(rows));
        match ranges.back_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => ranges.push_back(start..end),
        }
    }
    ranges
}

impl<'a> PageZones<'a> {
    fn read<'t>(plan: &'a FilePlan, group: usize, terms: impl Iterator<Item = &'t Bound>) -> Option<Self> {
        let mut found = Vec::new();
        terms.for_each(|term| paths(term, &mut found));
        let mut leaves: Vec<usize> = found.iter().filter_map(|path| Some(plan.leaf(path)?.0)).collect();
        leaves.sort_unstable();
        leaves.dedup();
        let locate = |leaf: &usize| {
            let chunk = plan.footer.chunk(group, *leaf);
            let ranges = [chunk.column_index_range()?, chunk.offset_index_range()?];
            ranges.iter().all(|range| range.end - range.start <= MAX_INDEX_BYTES).then_some((*leaf, ranges))
        };
        let located: Vec<_> = leaves.iter().filter_map(locate).collect();
        let mut file = located.first().map(|_| plan.file.clone())?;
        file.prefetch(located.iter().flat_map(|(_, ranges)| ranges.clone()).collect()).ok()?;

        let rows = plan.footer.rows_in(group);
        let (mut index, mut pages) =
            (PageIndexBuilder::new(1, plan.footer.layout.descriptor.num_columns()), HashMap::new());
        for (leaf, [bounds, offsets]) in located {
            let bounds =
                decode_column_index(&file.read(bounds).ok()?, plan.footer.chunk(group, leaf).column_type()).ok()?;
            let offsets = decode_offset_index(&file.read(offsets).ok()?).ok()?;
            let starts: Vec<usize> =
                offsets.page_locations().iter().map(|page| page.first_row_index as usize).collect();
            if starts.len() as u64 == bounds.num_pages()
                && starts.first() == Some(&0)
                && starts.is_sorted_by(|a, b| a < b)
                && starts[starts.len() - 1] < rows
            {
                index.try_put_column_index(bounds, 0, leaf).ok()?;
                index.try_put_offset_index(offsets, 0, leaf).ok()?;
                pages.insert(leaf, starts);
            }
        }
        let mut starts: Vec<usize> = pages.values().flatten().copied().collect();
        starts.sort_unstable();
        starts.dedup();
        (starts.len() > 1).then(|| Self { plan, group, rows, index: index.build(), pages, starts })
    }
}

impl ZoneSource for PageZones<'_> {
    fn zone_count(&self) -> usize {
        self.starts.len()
    }

    fn zones(&self, path: &[&str], data_type: &DataType) -> Option<Zones> {
        let (leaf, field) = self.plan.leaf(path)?;
        let (pages, bounds) = (self.pages.get(&leaf)?, self.index.column_index(0, leaf)?);
        // The converter reads the pages of durations only as integers.
        let is_duration = matches!(field.data_type(), DataType::Duration(_));
        let stored =
            if is_duration { field.as_ref().clone().with_data_type(DataType::Int64) } else { field.as_ref().clone() };
        let converter =
            StatisticsConverter::from_column_index(leaf, &stored, &self.plan.footer.layout.descriptor).ok()?;
        let page_of: UInt32Array =
            self.starts.iter().map(|start| pages.partition_point(|first| first <= start) as u32 - 1).collect();
        let distrusted = BooleanArray::from(vec![!self.plan.trusts_bounds(self.group, leaf, false); pages.len()]);
        let by_zone = |bounds: parquet::errors::Result<ArrayRef>| {
            let bounds = bounds.and_then(|bounds| {
                Ok(if is_duration { crate::types::retype(&bounds, field.data_type())? } else { bounds })
            });
            take(&self.plan.typed_bounds(leaf, bounds, &distrusted, data_type)?, &page_of, None).ok()
        };
        let each_page = || page_of.values().iter().map(|page| *page as usize);
        let has_counts = self.plan.footer.writer.has_right_null_counts(self.plan.footer.chunk(self.group, leaf));
        let nil_count = |page: usize| {
            bounds
                .null_counts()
                .filter(|_| has_counts)?
                .get(page)
                .and_then(|count| u64::try_from(*count).ok())
                .filter(|count| *count > 0 || !bounds.is_null_page(page))
        };
        Some(Zones {
            min: by_zone(converter.data_page_mins(&self.index, &[0]))?,
            max: by_zone(converter.data_page_maxes(&self.index, &[0]))?,
            nils: each_page()
                .map(|page| nils(nil_count(page), pages.get(page + 1).unwrap_or(&self.rows) - pages[page]))
                .collect(),
            may_have_nan: each_page()
                .map(|page| bounds.nan_counts().and_then(|counts| counts.get(page)) != Some(&0))
                .collect(),
        })
    }

    fn constants(&self, name: &str, _: &DataType) -> Option<ArrayRef> {
        self.plan.constant(name, self.starts.len())
    }
}
