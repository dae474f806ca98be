//! Parquet. The `parquet` crate parses footers and decodes nested columns and rare encodings.
//! Flat columns have a reader here that touches only the pages and values of selected rows.

mod bloom;
mod calendar;
mod column;
mod delta_counts;
mod flat;
mod footer;
mod general;
mod hybrid;
mod instants;
mod layout;
mod page_header;
mod page_index;
mod pages;
mod repairs;
mod row_group;
mod statistics;
mod thrift;
mod values;
mod verdicts;
mod window;
mod writer;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{Schema, SchemaRef};
pub use footer::Footer;
use roaring::RoaringTreemap;
use row_group::RowGroup;
use statistics::RowGroupZones;

use super::{Adapter, Conjunct, FileScan, Format};
use crate::Result;
use crate::counters::Run;
use crate::dataset::{Dataset, Fragment, Part};
use crate::discover::schema_of_files;
use crate::prune::{Outcome, outcomes};
use crate::storage::File;
use crate::work::{Step, Work};

/// A file up to this size is read in one piece.
const SMALL_FILE: u64 = 128 << 10;

#[derive(Default)]
pub struct Parquet {
    /// The dataset's columns whose timestamps are naive only because they are INT96.
    int96_columns: OnceLock<Vec<String>>,
}

impl Parquet {
    /// Builds the format again from its [`Format::settings`].
    pub fn restore(settings: &[u8]) -> Self {
        let names: Vec<String> = String::from_utf8_lossy(settings).split_terminator('\0').map(str::to_owned).collect();
        Self { int96_columns: names.into() }
    }
}

impl Format for Parquet {
    fn name(&self) -> &'static str {
        "parquet"
    }

    fn settings(&self) -> Vec<u8> {
        self.int96_columns.get().into_iter().flatten().flat_map(|name| name.bytes().chain([0])).collect()
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        Ok(Arc::new(Footer::of(file)?.layout.with_open_zones()))
    }

    fn dataset_schema(
        &self,
        root: &str,
        fragments: &[Fragment],
        open: &(dyn Fn(&Fragment) -> Result<File> + Sync),
        union: bool,
    ) -> Result<SchemaRef> {
        let (schema, names) = instants::settle_zones(&*schema_of_files(self, root, fragments, open, union)?);
        self.int96_columns.get_or_init(|| names);
        Ok(Arc::new(schema))
    }

    fn row_count(&self, dataset: &Dataset, fragment: &Fragment, run: &Arc<Run>) -> Result<Option<u64>> {
        let footer = Footer::of(&dataset.open(fragment, run)?)?;
        Ok(Some(footer.row_groups_of(fragment)?.into_iter().map(|index| footer.rows_in(index) as u64).sum()))
    }

    fn scan(&self, file: FileScan) -> Result<Box<dyn Work>> {
        let int96_columns = self.int96_columns.get().cloned().unwrap_or_default();
        scan(file, ReadOptions { int96_columns, ..ReadOptions::default() })
    }
}

/// Gives a file's schema other names, and leaves its shape alone.
pub type Rename = Arc<dyn Fn(&Schema) -> Schema + Send + Sync>;

#[derive(Default)]
pub struct ReadOptions {
    /// Positions in the file of rows to leave out.
    pub deleted: Option<Arc<RoaringTreemap>>,
    pub rename: Option<Rename>,
    /// See [`Parquet`].
    pub int96_columns: Vec<String>,
}

/// What all row groups of one file share.
struct FilePlan {
    file: File,
    footer: Arc<Footer>,
    /// The file's schema under the names that the dataset uses.
    schema: SchemaRef,
    adapter: Adapter,
    deleted: Option<Arc<RoaringTreemap>>,
    is_first: bool,
}

/// Reads the footer, and drops the row groups that its statistics and the bloom filters rule out.
pub fn scan(scan: FileScan, options: ReadOptions) -> Result<Box<dyn Work>> {
    let mut file = scan.file.clone();
    if file.size() <= SMALL_FILE && !file.is_remote() {
        file.prefetch(Vec::from([std::ops::Range { start: 0, end: file.size() }]))?;
    }
    let footer = Footer::of(&file)?;
    let layout = &footer.layout;
    let schema = match options.rename {
        Some(rename) => Arc::new(rename(&layout.schema)),
        None if options.int96_columns.is_empty()
            && !(0..layout.leaves.len()).any(|column| layout.has_int96(column)) =>
        {
            layout.schema.clone()
        }
        None => Arc::new(instants::with_dataset_zones(layout, &scan.request.dataset.schema, &options.int96_columns)),
    };
    let adapter = Adapter::new(&scan, &schema)?;
    let indices = footer.row_groups_of(scan.fragment())?;
    // Row groups that a list leaves out are skipped too, but those of another share of the file are not.
    let is_listed = matches!(scan.fragment().part, Some(Part::RowGroups(_)));
    let candidates = if is_listed { footer.metadata.num_row_groups() } else { indices.len() };
    let plan = Arc::new(FilePlan { file, footer, schema, adapter, deleted: options.deleted, is_first: scan.is_first });

    let mut groups: VecDeque<(usize, Vec<Arc<Conjunct>>)> =
        indices.iter().filter(|index| plan.footer.rows_in(**index) > 0).map(|index| (*index, Vec::new())).collect();
    for conjunct in &scan.request.conjuncts {
        let left: Vec<usize> = groups.iter().map(|(index, _)| *index).collect();
        let mut outcomes = outcomes(&conjunct.expr, &RowGroupZones { plan: &plan, groups: &left }).into_iter();
        groups.retain_mut(|(_, open)| {
            let outcome = outcomes.next().unwrap_or(Outcome::ANY);
            if outcome != Outcome::TRUE {
                open.push(conjunct.clone());
            }
            outcome.may_match()
        });
    }
    let counters = &plan.file.run().counters;
    counters.row_groups_selected.add(groups.len() as u64);
    counters.row_groups_skipped.add(candidates.saturating_sub(groups.len()) as u64);
    let mut work = RowGroups { plan, groups };
    Ok(
        if work.groups.len() == 1
            && let Step::Fork(only) = work.step()?
        {
            only
        } else {
            Box::new(work)
        },
    )
}

/// The selected row groups, each with the terms that its statistics do not prove.
struct RowGroups {
    plan: Arc<FilePlan>,
    groups: VecDeque<(usize, Vec<Arc<Conjunct>>)>,
}

impl Work for RowGroups {
    fn step(&mut self) -> Result<Step> {
        Ok(self
            .groups
            .pop_front()
            .map_or(Step::Done, |(index, terms)| Step::Fork(Box::new(RowGroup::new(self.plan.clone(), index, terms)))))
    }

    fn is_finished(&self) -> bool {
        self.groups.is_empty()
    }
}
