//! Finds the rows that a delete selects, as positions in data files.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, map_files};
use ex_arrow_scan::expr::{Expr, bind_filter};
use ex_arrow_scan::format::POSITION;
use ex_arrow_scan::scanner::{ScanOptions, Scanner};
use ex_arrow_scan::{Result, bail, invalid};
use roaring::RoaringTreemap;

use crate::log::store::Store;
use crate::read::details::{self, read_vector};

pub enum Selection {
    /// The rows for which the filter is true.
    Where(Expr),
    /// Positions from 0, in scan order: ranges, each with its step.
    Rows(Vec<(RangeInclusive<u64>, usize)>),
}

/// Positions in files, by the index of the fragment. None of them is empty.
pub type Marks = BTreeMap<usize, RoaringTreemap>;

impl Selection {
    pub(super) fn marks(&self, store: &Store, dataset: &Arc<Dataset>, run: &Arc<Run>) -> Result<Marks> {
        match self {
            Self::Where(filter) => matching(dataset, filter, run),
            Self::Rows(positions) => at_positions(store, dataset, positions, run),
        }
    }
}

fn matching(dataset: &Arc<Dataset>, filter: &Expr, run: &Arc<Run>) -> Result<Marks> {
    let options = ScanOptions {
        columns: Some(vec![POSITION.to_owned()]),
        filter: bind_filter(filter, &dataset.schema)?,
        ..ScanOptions::default()
    };
    let mut marks = Marks::new();
    for emitted in Scanner::new(dataset.clone(), options)?.batches(run.clone()) {
        let emitted = emitted?;
        let positions = emitted.batch.column(0).as_primitive::<UInt64Type>().values();
        marks.entry(emitted.fragment).or_default().extend(positions.iter().copied());
    }
    Ok(marks)
}

/// Opens no data file when the log has counts.
fn at_positions(
    store: &Store,
    dataset: &Dataset,
    positions: &[(RangeInclusive<u64>, usize)],
    run: &Arc<Run>,
) -> Result<Marks> {
    let counts = map_files(&dataset.root, &dataset.fragments, |fragment| {
        let count = dataset.format.row_count(dataset, fragment, run).map_err(|error| error.in_file(&fragment.path))?;
        count.ok_or_else(|| invalid!("the number of rows is not known").in_file(&fragment.path))
    })?;
    let total: u64 = counts.iter().sum();
    let mut wanted = RoaringTreemap::new();
    for (range, step) in positions {
        if *range.end() >= total {
            bail!("position {} in option :rows is out of range: the dataset has {total} rows", range.end());
        }
        if *step > 1 {
            wanted.extend(range.clone().step_by(*step));
        } else {
            wanted.insert_range(range.clone());
        }
    }
    let (mut wanted, mut marks, mut start) = (wanted.into_iter().peekable(), Marks::new(), 0);
    for (index, count) in counts.into_iter().enumerate() {
        let end = start + count;
        if wanted.peek().is_some_and(|position| *position < end) {
            run.check()?;
            let vector = details::decode(&dataset.fragments[index])?.vector;
            let deleted = vector.map(|vector| read_vector(store, &vector)).transpose()?.unwrap_or_default();
            let (mut deleted, mut skipped) = (deleted.into_iter().peekable(), 0);
            let marked = marks.entry(index).or_default();
            while let Some(position) = wanted.next_if(|position| *position < end) {
                while deleted.next_if(|gone| *gone <= position - start + skipped).is_some() {
                    skipped += 1;
                }
                marked.insert(position - start + skipped);
            }
        }
        start = end;
    }
    Ok(marks)
}
