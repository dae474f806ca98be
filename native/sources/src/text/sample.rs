//! Which parts of a source are inspected for its types: all of a small one, and a spread of a large one.

use std::collections::HashMap;

use ex_arrow_scan::dataset::{Fragment, map_files};
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::node::{pool, settings::settings};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::match_names;
use ex_arrow_scan::{Error, Result};

use super::{Block, Blocks, Boundary, line_end};

const SMALL_BYTES: u64 = 16 << 20;
const SMALL_FILES: usize = 1024;
pub const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_FILES: usize = 16;
const BLOCK_BYTES: u64 = 256 << 10;
/// A file that is inspected whole holds only so many blocks in memory.
const BLOCKS_AT_ONCE: usize = 32;
const PROBE_BYTES: u64 = 16 << 10;

pub type Open<'a> = &'a (dyn Fn(&Fragment) -> Result<File> + Sync);

/// Gives `inspect` each chosen file with the bytes of text that it may read, and `merge` the results in order.
///
/// Unless `every_file` is asked for, a fault in a file other than the first is left for the scan
/// that reaches it.
pub fn inspect_files<T: Send>(
    root: &str,
    fragments: &[Fragment],
    open: Open,
    every_file: bool,
    inspect: &(dyn Fn(&File, u64) -> Result<T> + Sync),
    merge: &mut dyn FnMut(T) -> Result<()>,
) -> Result<()> {
    let is_small =
        fragments.len() <= SMALL_FILES && fragments.iter().map(|fragment| fragment.size).sum::<u64>() <= SMALL_BYTES;
    let count = if is_small || every_file { fragments.len() } else { fragments.len().min(SAMPLE_FILES) };
    let chosen: Vec<usize> = (0..count).map(|place| place * (fragments.len() - 1) / (count - 1).max(1)).collect();
    for chunk in chosen.chunks(64) {
        let results = map_files(root, chunk, |index| {
            let fragment = &fragments[*index];
            let allowance =
                if is_small { fragment.size.max(SMALL_BYTES / count as u64) } else { SAMPLE_BYTES / count as u64 };
            match guarded(|| inspect(&open(fragment)?, allowance)) {
                Err(error) if *index == 0 || every_file || matches!(error, Error::Cancelled) => {
                    Err(error.in_file(&fragment.path))
                }
                result => Ok(result.ok()),
            }
        })?;
        for (result, index) in results.into_iter().zip(chunk) {
            result.map_or(Ok(()), &mut *merge).map_err(|error| error.in_file(&fragments[*index].path))?;
        }
    }
    Ok(())
}

/// For each of a file's columns, its index among those of the earlier files.
pub fn places_among<T>(columns: &[(String, T)], earlier: &[(String, T)]) -> Vec<Option<usize>> {
    fn names<T>(columns: &[(String, T)]) -> Vec<&str> {
        columns.iter().map(|(name, _)| name.as_str()).collect()
    }
    let places: HashMap<&str, usize> = names(earlier).into_iter().zip(0..).collect();
    match_names(&names(columns), &names(earlier)).into_iter().map(|name| Some(places[name?])).collect()
}

/// Inspects about `allowance` bytes of what is left of a file, in parallel, and merges the results in order.
///
/// A fault after the first block is left for the scan, which gives the rows before it and knows
/// the line. That also discards a probe that began inside a quoted field.
pub fn inspect_text<T: Send>(
    mut blocks: Blocks,
    allowance: u64,
    boundary: Boundary,
    inspect: &(dyn Fn(&Block) -> Result<T> + Sync),
    merge: &mut dyn FnMut(T) -> Result<()>,
) -> Result<()> {
    let file = blocks.file().clone();
    let is_probed = blocks.file_offset().is_some() && file.size() > allowance;
    let from_start = if is_probed { allowance / 4 } else { allowance };
    let mut sample = vec![blocks.next(from_start.min(BLOCK_BYTES) as usize, boundary)?];
    let (mut taken, mut is_first) = (sample[0].bytes.len() as u64, true);
    let mut flush = |sample: &mut Vec<Block>| {
        file.run().check()?;
        let must_pass = std::mem::take(&mut is_first).then(|| sample.first()).flatten();
        let task = |block: &Block| {
            if must_pass.is_some_and(|first| std::ptr::eq(first, block)) {
                inspect(block).map(Some)
            } else {
                Ok(inspect(block).ok())
            }
        };
        pool::map(sample, settings().threads, 2, task)?.into_iter().flatten().try_for_each(&mut *merge)?;
        sample.clear();
        Ok::<_, Error>(())
    };
    while !is_probed && !blocks.is_finished() && taken < from_start {
        let Ok(block) = blocks.next(BLOCK_BYTES as usize, boundary) else {
            break;
        };
        taken += block.bytes.len() as u64;
        sample.push(block);
        if sample.len() == BLOCKS_AT_ONCE {
            flush(&mut sample)?;
        }
    }
    if let Some(start) = blocks.file_offset().filter(|_| !blocks.is_finished()) {
        let count = (allowance / 2 / PROBE_BYTES).clamp(1, if file.is_remote() { 2 } else { 32 });
        for place in 1..=count {
            let end = file.size() - (file.size() - start) / count * (count - place);
            let bytes = file.read(end.saturating_sub(PROBE_BYTES).max(start)..end)?;
            let bytes = bytes.slice(line_end(&bytes).unwrap_or(bytes.len())..);
            let length = if place == count { bytes.len() } else { boundary(&bytes).unwrap_or(0) };
            sample.push(Block { bytes: bytes.slice(..length), line: 0 });
        }
    }
    flush(&mut sample)
}
