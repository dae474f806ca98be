//! Orders rows that fit in the CPU's cache: by the top of their digits, ties by the whole digit,
//! and what is still tied by keys that were turned into bytes.

use arrow::array::ArrayRef;
use arrow::row::Rows;
use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;

use super::digits::{Digits, eight_bytes};
use super::order::Ordering;

const RADIX_BITS: u32 = 11;
/// Fewer rows are only compared.
const RADIX_ROWS: usize = 512;

/// Eight bytes of a key, and then the row, which keeps the sort stable.
type Entry = u128;

/// The rows in order.
pub fn order(ordering: &Ordering, keys: Vec<ArrayRef>) -> Result<Vec<u32>> {
    let run = &ordering.run;
    let layout = Digits::of(std::slice::from_ref(&keys), &ordering.descending, 1, run)?;
    let digits = layout.of_rows(&keys);
    if digits.is_sorted_by(|left, right| left < right || (left == right && layout.is_exact)) {
        return Ok((0..digits.len() as u32).collect());
    }
    let top = if digits.len() < RADIX_ROWS { 0 } else { layout.bits.min(2 * RADIX_BITS) };
    let rest = layout.bits - top;
    let mut rows: Vec<u64> = digits.iter().zip(0..).map(|(digit, row)| digit.unbounded_shr(rest) << 32 | row).collect();
    for shift in (32..32 + top).step_by(RADIX_BITS as usize) {
        run.check()?;
        rows = radix_pass(&rows, shift);
    }
    if rest > 0 || !layout.is_exact {
        let mut ties = Ties { ordering, keys: (!layout.is_exact).then_some(&keys), bytes: None };
        let mut entries: Vec<Entry> = Vec::new();
        for tied in rows.chunk_by_mut(|left, right| left >> 32 == right >> 32).filter(|tied| tied.len() > 1) {
            entries.clear();
            entries.extend(tied.iter().map(|row| entry(digits[*row as u32 as usize], *row as u32)));
            ties.sort(&mut entries)?;
            tied.iter_mut().zip(&entries).for_each(|(row, entry)| *row = *entry as u64);
        }
    }
    Ok(rows.iter().map(|row| *row as u32).collect())
}

fn entry(digit: u64, row: u32) -> Entry {
    Entry::from(digit) << 64 | Entry::from(row)
}

fn radix_pass(rows: &[u64], shift: u32) -> Vec<u64> {
    let bin = |row: u64| (row >> shift) as usize % (1 << RADIX_BITS);
    let mut next = [0u32; 1 << RADIX_BITS];
    rows.iter().for_each(|row| next[bin(*row)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut dealt = vec![0; rows.len()];
    for row in rows {
        dealt[next[bin(*row)] as usize] = *row;
        next[bin(*row)] += 1;
    }
    dealt
}

struct Ties<'a> {
    ordering: &'a Ordering,
    /// Absent if the digits decide everything.
    keys: Option<&'a [ArrayRef]>,
    /// Made when the first tie needs them.
    bytes: Option<Rows>,
}

impl Ties<'_> {
    fn sort(&mut self, entries: &mut [Entry]) -> Result<()> {
        let (mut first, mut pending) = (Some((entries, 0)), Vec::new());
        while let Some((entries, depth)) = first.take().or_else(|| pending.pop()) {
            sort_in_steps(entries, &self.ordering.run)?;
            let Some(keys) = self.keys else { break };
            for tied in entries.chunk_by_mut(|left, right| left >> 64 == right >> 64).filter(|tied| tied.len() > 1) {
                let bytes = match &self.bytes {
                    Some(bytes) => bytes,
                    None => self.bytes.insert(self.ordering.bytes(keys)?),
                };
                let key = |entry: Entry| bytes.row(entry as u32 as usize).data();
                // No key is the start of another, so padding with zeros keeps their order.
                if key(tied[0]).len() > depth {
                    tied.iter_mut().for_each(|old| *old = entry(eight_bytes(key(*old), depth), *old as u32));
                    pending.push((tied, depth + 8));
                }
            }
        }
        Ok(())
    }
}

/// Very many entries are halved first, so that a cancellation is seen in time.
fn sort_in_steps(entries: &mut [Entry], run: &Run) -> Result<()> {
    run.check()?;
    if entries.len() <= 1 << 20 || entries.is_sorted() {
        entries.sort_unstable();
        return Ok(());
    }
    let middle = entries.len() / 2;
    entries.select_nth_unstable(middle);
    let (low, high) = entries.split_at_mut(middle);
    sort_in_steps(low, run).and_then(|()| sort_in_steps(high, run))
}
