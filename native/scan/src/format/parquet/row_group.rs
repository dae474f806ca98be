//! Scans one row group a window of rows at a time. The terms of the filter narrow the window's
//! rows one after another, and each column is decoded only for the rows that are left.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, AsArray, DictionaryArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, UInt32Type};

use super::column::{Columns, MAX_PREFETCH};
use super::statistics::RowGroupZones;
use super::verdicts::Verdicts;
use super::window::{Decoded, Window};
use super::{FilePlan, page_index};
use crate::Result;
use crate::format::{BATCH_BYTES, BATCH_ROWS, Conjunct};
use crate::node::{memory, pool};
use crate::prune::outcomes;
use crate::types::{batch_of, coded_batch_of, compact};
use crate::work::{Step, Work};

/// A row group that decodes to more than this is shared out among the workers.
const SPLIT_BYTES: usize = 40 << 20;

/// A batch that is grouped at once stays in the CPU's cache at this size.
const GROUPED_ROWS: usize = 16 << 10;
/// A large row group that starts a scan begins with so few rows, to give them sooner.
const FIRST_ROWS: usize = 8 << 10;
/// A dictionary up to this size is cheaper to group by than its values.
const MAX_KEY_CODES: usize = 4096;
/// Columns with this many stored bytes together are worth starting threads for.
const SHARED_BYTES: u64 = 512 << 10;

struct Term {
    conjunct: Arc<Conjunct>,
    places: Vec<usize>,
    verdicts: Option<Verdicts>,
}

pub struct RowGroup {
    columns: Columns,
    terms: Vec<Term>,
    /// The rows that are still to be scanned.
    ranges: VecDeque<Range<usize>>,
    row_bytes: usize,
    /// How many rows of the last window there were for each that passed.
    rarity: usize,
    is_pruned: bool,
}

impl RowGroup {
    pub fn new(plan: Arc<FilePlan>, group: usize, conjuncts: Vec<Arc<Conjunct>>) -> Self {
        let rows = plan.footer.rows_in(group);
        let columns = Columns::new(plan.clone(), group);
        let width = |(place, field): (usize, &arrow::datatypes::FieldRef)| {
            let chunks = columns.leaves(place).map(|leaf| plan.footer.chunk(group, leaf));
            // Beside its stored bytes, each value of text or of a list takes a view or a slot.
            let bytes = chunks.map(|chunk| {
                (chunk.uncompressed_size().max(0) as usize)
                    .saturating_add((chunk.num_values().max(0) as usize).saturating_mul(16))
            });
            field
                .data_type()
                .primitive_width()
                .unwrap_or_else(|| {
                    (bytes.fold(0, usize::saturating_add) / rows).max(crate::types::fixed_bytes(field.data_type()))
                })
                .min(1 << 32)
        };
        let row_bytes = plan.adapter.request.columns.fields().iter().enumerate().map(width).sum::<usize>().max(1);
        let mut work = Self {
            columns,
            terms: Vec::new(),
            ranges: VecDeque::from([Range { start: 0, end: rows }]),
            row_bytes,
            rarity: 1,
            is_pruned: false,
        };
        conjuncts.into_iter().for_each(|conjunct| work.add_term(conjunct));
        work
    }

    fn add_term(&mut self, conjunct: Arc<Conjunct>) {
        let request = &self.columns.plan.adapter.request;
        let places = conjunct.schema.fields().iter().filter_map(|field| request.place(field.name())).collect();
        self.terms.push(Term { conjunct, places, verdicts: None });
    }

    /// Narrows the ranges by the live filter, the page index and the dictionaries.
    fn prune(&mut self) -> Result<()> {
        let (plan, group) = (self.columns.plan.clone(), self.columns.group);
        if let Some(live) = plan.adapter.request.live_filter.as_ref().and_then(|live| live.get()) {
            if !outcomes(&live.expr, &RowGroupZones { plan: &plan, groups: &[group] })[0].may_match() {
                self.ranges.clear();
            }
            self.add_term(live);
        }
        if !self.ranges.is_empty() && !self.terms.is_empty() {
            self.ranges = page_index::candidate_rows(&plan, group, self.terms.iter().map(|term| &term.conjunct.expr));
        }
        if !self.ranges.is_empty() {
            self.columns.prefetch(self.terms.iter().flat_map(|term| term.places.iter().copied()))?;
            for term in 0..self.terms.len() {
                let small_enough = plan.footer.rows_in(group) / 4 + 1024;
                if self.judge_dictionary(term, &(0..plan.footer.rows_in(group)), small_enough)?.is_some()
                    && self.terms[term].verdicts.as_ref().is_some_and(|verdicts| !verdicts.any)
                {
                    self.ranges.clear();
                    break;
                }
            }
        }
        if self.ranges.is_empty() {
            plan.file.run().counters.row_groups_selected.subtract(1);
            plan.file.run().counters.row_groups_skipped.add(1);
        }
        Ok(())
    }

    /// Evaluates a term on its column's dictionary, if all `rows` are codes into one that was
    /// judged before or has at most `most` values. Gives the dictionary's size.
    fn judge_dictionary(&mut self, term: usize, rows: &Range<usize>, most: usize) -> Result<Option<usize>> {
        let Term { conjunct, places, verdicts } = &mut self.terms[term];
        let (&[place], false) = (places.as_slice(), conjunct.fallible) else { return Ok(None) };
        let columns = &self.columns;
        let mut judge = || {
            let Some(mut flat) = columns.flat(place)? else { return Ok(None) };
            let size = flat.coded_over(rows)?.filter(|size| verdicts.is_some() || *size <= most);
            if size.is_some() && verdicts.is_none() {
                let (dictionary, may_have_nils) = (flat.dictionary()?, flat.may_have_nils());
                let matches = |values: ArrayRef| {
                    conjunct.expr.matches(&RecordBatch::try_new(conjunct.schema.clone(), vec![values])?)
                };
                let of_codes = matches(columns.conform(place, &dictionary)?)?;
                let of_nil = matches(new_null_array(conjunct.schema.field(0).data_type(), 1))?.value(0);
                let any = of_codes.count_set_bits() > 0 || (of_nil && may_have_nils);
                *verdicts =
                    Some(Verdicts { of_codes: if any { of_codes.iter().collect() } else { Vec::new() }, of_nil, any });
            }
            Ok(size)
        };
        judge().map_err(|error| self.columns.name_error(place, error))
    }

    /// Takes up to `count` rows off the front of the ranges.
    fn take_rows(&mut self, count: usize) -> Option<Range<usize>> {
        let range = self.ranges.front_mut()?;
        let rows = range.start..range.end.min(range.start.saturating_add(count));
        range.start = rows.end;
        self.ranges.pop_front_if(|range| range.start == range.end);
        Some(rows)
    }

    /// Hands the first part of a large row group to another worker. Flat columns can start at
    /// any row for the price of one page.
    fn split(&mut self) -> Option<Self> {
        let (plan, share) = (self.columns.plan.clone(), (SPLIT_BYTES / self.row_bytes).max(4 * BATCH_ROWS));
        let rows = self.ranges.front()?.len();
        let is_flat = || plan.adapter.request.columns.fields().iter().all(|field| !field.data_type().is_nested());
        if rows < share + share / 2
            || plan.file.is_remote()
            || plan.adapter.request.limit.is_some()
            || plan.adapter.sources.is_empty()
            || !is_flat()
        {
            return None;
        }
        let mut first =
            Self::new(plan, self.columns.group, self.terms.iter().map(|term| term.conjunct.clone()).collect());
        first.ranges = self.take_rows(rows / (rows / share).max(2)).into_iter().collect();
        first.is_pruned = true;
        Some(first)
    }

    fn next_window(&mut self) -> Option<Window> {
        let plan = self.columns.plan.clone();
        let has_just_begun = plan.file.run().counters.pages_read.get() < 64;
        let bytes = BATCH_BYTES
            / if has_just_begun && memory::is_spent() {
                64
            } else if memory::is_short() {
                16
            } else {
                1
            };
        let mut most = (bytes / self.row_bytes).clamp(1, BATCH_ROWS);
        let first = self.ranges.front()?;
        let is_opening =
            plan.is_first && self.columns.group == 0 && first.start == 0 && first.len() > most && self.terms.is_empty();
        if is_opening {
            most = most.min(FIRST_ROWS);
        } else if plan.adapter.request.grouped_by.is_some() {
            most = most.min(GROUPED_ROWS * self.rarity);
        }
        if self.terms.is_empty() && plan.deleted.is_none() {
            most = if plan.adapter.sources.is_empty() { u32::MAX as usize } else { most };
            most = most.min(plan.adapter.request.limit.map_or(most, |limit| limit.max(1) as usize));
        }
        let rows = self.take_rows(most)?;
        let picks = plan.deleted.as_ref().and_then(|deleted| {
            let first = plan.footer.first_rows[self.columns.group] + rows.start as u64;
            let mut positions = deleted.iter();
            positions.advance_to(first);
            let (mut picks, mut next) = (Vec::new(), 0);
            for gone in positions
                .take_while(|position| *position < first + rows.len() as u64)
                .map(|position| (position - first) as u32)
            {
                picks.extend(next..gone);
                next = gone + 1;
            }
            (next > 0).then(|| {
                picks.extend(next..rows.len() as u32);
                picks
            })
        });
        Some(Window {
            count: picks.as_ref().map_or(rows.len(), Vec::len),
            rows,
            picks: picks.map(Into::into),
            may_be_last: is_opening,
            decoded: plan.adapter.sources.iter().map(|_| None).collect(),
        })
    }

    fn values(&self, place: usize, window: &Window) -> Result<ArrayRef> {
        match &window.decoded[place] {
            Some(Decoded::Values(values)) => Ok(values.clone()),
            Some(Decoded::Codes(codes)) => {
                let dictionary = self.columns.flat(place)?.expect("codes come from a flat column").dictionary()?;
                self.columns.conform(place, &take(&dictionary, codes, None)?)
            }
            None => self.columns.read(place, window, &self.ranges),
        }
    }

    /// A text column as codes, if the batch is only grouped by it and its dictionary is small.
    fn key_codes(&self, place: usize, window: &Window) -> Result<Option<ArrayRef>> {
        let request = &self.columns.plan.adapter.request;
        let field = request.columns.field(place);
        if !matches!(field.data_type(), DataType::Utf8View | DataType::BinaryView)
            || !request.grouped_by.iter().flatten().any(|key| key == field.name())
        {
            return Ok(None);
        }
        let Some(mut flat) = self.columns.flat(place)? else { return Ok(None) };
        let Some(size) = flat.coded_over(&window.rows)?.filter(|size| (1..=MAX_KEY_CODES).contains(size)) else {
            return Ok(None);
        };
        let codes = match &window.decoded[place] {
            Some(Decoded::Values(_)) => return Ok(None),
            Some(Decoded::Codes(codes)) => codes.as_primitive().clone(),
            None => flat.read_codes(&window.rows, window.picks.as_deref(), size)?,
        };
        let values = self.columns.conform(place, &flat.dictionary()?)?;
        // SAFETY: `read_codes` has checked that each code is below the dictionary's size.
        Ok(Some(Arc::new(unsafe { DictionaryArray::<UInt32Type>::new_unchecked(codes, values) })))
    }

    /// The output columns. Their first pages are decompressed side by side if workers are idle.
    fn output(&self, window: &Window) -> Result<Vec<ArrayRef>> {
        let count = self.columns.plan.adapter.request.output.fields().len();
        let is_sparse = window.count < window.rows.len() / 4;
        let column = |place: usize| match self
            .key_codes(place, window)
            .map_err(|error| self.columns.name_error(place, error))?
        {
            Some(codes) => Ok(codes),
            None => self.values(place, window).map(|values| if is_sparse { compact(&values) } else { values }),
        };
        let unread = |place: usize| {
            self.columns
                .unopened_ranges(place..place + 1)
                .iter()
                .map(|range| range.end - range.start)
                .fold(0, u64::saturating_add)
        };
        let helpers = pool::spare();
        if helpers == 0
            || self.columns.plan.file.is_remote()
            || (0..count).map(unread).fold(0, u64::saturating_add) < SHARED_BYTES
        {
            return (0..count).map(column).collect();
        }
        let mut places = Vec::from_iter(0..count);
        places.sort_by_cached_key(|place| Reverse(unread(*place)));
        let mut arrays = pool::map(&places, 1 + helpers, 1, |place| Ok((*place, column(*place)?)))?;
        arrays.sort_unstable_by_key(|(place, _)| *place);
        Ok(arrays.into_iter().map(|(_, array)| array).collect())
    }

    /// Which of the window's rows pass a term.
    fn test(&mut self, term: usize, window: &mut Window) -> Result<BooleanBuffer> {
        let first = self.terms[term]
            .places
            .first()
            .copied()
            .filter(|place| !matches!(window.decoded[*place], Some(Decoded::Values(_))));
        if let Some(place) = first
            && let Some(size) = self.judge_dictionary(term, &window.rows, window.count * 4)?
            && let Some(verdicts) = &self.terms[term].verdicts
        {
            if !verdicts.any {
                return Ok(BooleanBuffer::new_unset(window.count));
            }
            if window.decoded[place].is_none() {
                let codes = self.columns.flat(place)?.expect("it has a dictionary").read_codes(
                    &window.rows,
                    window.picks.as_deref(),
                    size,
                );
                window.decoded[place] =
                    Some(Decoded::Codes(Arc::new(codes.map_err(|error| self.columns.name_error(place, error))?)));
            }
            if let Some(Decoded::Codes(codes)) = &window.decoded[place] {
                return Ok(verdicts.apply(codes.as_primitive()));
            }
        }
        let (conjunct, places) = (self.terms[term].conjunct.clone(), self.terms[term].places.clone());
        let read = |place: usize| {
            self.values(place, window).inspect(|values| window.decoded[place] = Some(Decoded::Values(values.clone())))
        };
        let arrays = places.into_iter().map(read).collect::<Result<_>>()?;
        conjunct.expr.matches(&batch_of(conjunct.schema.clone(), arrays, window.count)?)
    }

    fn filter(&mut self, window: &mut Window) -> Result<()> {
        let outputs = self.columns.plan.adapter.request.output.fields().len();
        self.terms.sort_by_cached_key(|term| term.conjunct.rank());
        for term in 0..self.terms.len() {
            if window.count == 0 {
                break;
            }
            let started = Instant::now();
            let passed = self.test(term, window)?;
            let count = passed.count_set_bits();
            self.terms[term].conjunct.record(window.count, count, started.elapsed());
            let later = &self.terms[term + 1..];
            if count > 0 && count < window.count && (outputs > 0 || !later.is_empty()) {
                window.narrow(&passed, |place| {
                    place < outputs || later.iter().any(|term| term.places.contains(&place))
                })?;
            }
            window.count = count;
        }
        Ok(())
    }
}

impl Work for RowGroup {
    fn step(&mut self) -> Result<Step> {
        if !std::mem::replace(&mut self.is_pruned, true) {
            self.prune()?;
        }
        if let Some(first) = self.split() {
            return Ok(Step::Fork(Box::new(first)));
        }
        let Some(mut window) = self.next_window() else { return Ok(Step::Done) };
        self.filter(&mut window)?;
        self.rarity = (window.rows.len() / window.count.max(1)).min(BATCH_ROWS);
        if window.count == 0 {
            return Ok(Step::Continue);
        }
        let output = self.columns.plan.adapter.request.output.clone();
        self.columns.prefetch(0..output.fields().len())?;
        window.may_be_last |= window.has_run_dry();
        Ok(Step::Rows(coded_batch_of(output, self.output(&window)?, window.count)?))
    }

    fn held_bytes(&self) -> usize {
        if self.is_pruned || !self.columns.plan.file.is_remote() {
            return self.columns.held_bytes();
        }
        let ranges = self.columns.unopened_ranges(0..self.columns.plan.adapter.sources.len());
        ranges.iter().fold(0u64, |sum, range| sum.saturating_add(range.end - range.start)).min(MAX_PREFETCH) as usize
    }

    fn is_finished(&self) -> bool {
        self.ranges.is_empty()
    }

    fn shed(&mut self) {
        self.columns.shed();
    }
}
