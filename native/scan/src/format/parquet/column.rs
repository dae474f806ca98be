//! The needed columns of one row group, each opened when a row of it is first wanted.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::FilePlan;
use super::flat::FlatColumn;
use super::footer::chunk_range;
use super::general::GeneralColumn;
use super::pages::Pages;
use super::window::Window;
use crate::format::Source;
use crate::format::adapter::conform_column;
use crate::storage::File;
use crate::types::{relabel, repeat};
use crate::{Error, Result, invalid};

/// Chunks in an object store are fetched whole up to this size together, and in pieces beyond it.
pub const MAX_PREFETCH: u64 = 64 << 20;

enum Reader {
    Unopened,
    Flat(Box<FlatColumn>),
    General(Option<Box<GeneralColumn>>),
}

/// A *place* is an index into the request's columns.
pub struct Columns {
    pub plan: Arc<FilePlan>,
    pub group: usize,
    file: File,
    /// Locked so that columns can be decoded side by side.
    readers: Vec<Mutex<Reader>>,
}

impl Columns {
    pub fn new(plan: Arc<FilePlan>, group: usize) -> Self {
        let readers = plan.adapter.sources.iter().map(|_| Mutex::new(Reader::Unopened)).collect();
        Self { file: plan.file.clone(), plan, group, readers }
    }

    pub fn leaves(&self, place: usize) -> Range<usize> {
        if let Source::File(column) = self.plan.adapter.sources[place] {
            self.plan.footer.layout.leaves[column].clone()
        } else {
            0..0
        }
    }

    /// The bytes in the file of the chunks of `places` that are not open yet.
    pub fn unopened_ranges(&self, places: impl Iterator<Item = usize>) -> Vec<Range<u64>> {
        let leaves = places
            .filter(|place| matches!(*self.readers[*place].lock(), Reader::Unopened))
            .flat_map(|place| self.leaves(place));
        leaves.map(|leaf| chunk_range(self.plan.footer.chunk(self.group, leaf))).collect()
    }

    /// Fetches chunks at once where each request has a price: from an object store, or when they are small.
    pub fn prefetch(&mut self, places: impl Iterator<Item = usize>) -> Result<()> {
        if self.file.fetched_bytes() as u64 >= self.file.size() {
            return Ok(());
        }
        let mut ranges = self.unopened_ranges(places);
        let is_remote = self.file.is_remote();
        ranges.retain(|range| range.end <= self.file.size() && (is_remote || range.end - range.start <= 16 << 10));
        if ranges.iter().map(|range| range.end - range.start).sum::<u64>() <= MAX_PREFETCH {
            self.file.prefetch(ranges)
        } else {
            Ok(())
        }
    }

    pub fn name_error(&self, place: usize, error: Error) -> Error {
        match error {
            Error::Invalid(cause) if !cause.starts_with("schema mismatch") => {
                invalid!("column {:?}: {cause}", self.plan.adapter.request.columns.field(place).name())
            }
            other => other,
        }
    }

    /// The column's reader, if it is one that can give dictionary codes.
    pub fn flat(&self, place: usize) -> Result<Option<MappedMutexGuard<'_, FlatColumn>>> {
        let mut reader = self.readers[place].lock();
        if let (Reader::Unopened, Source::File(column)) = (&*reader, &self.plan.adapter.sources[place]) {
            let data_type = self.plan.footer.layout.schema.field(*column).data_type();
            let pages = (!data_type.is_nested())
                .then(|| Pages::new(&self.file, &self.plan.footer, self.group, self.leaves(place).start))
                .transpose()?;
            let flat = pages.map(|pages| FlatColumn::new(pages, data_type)).transpose()?.flatten();
            *reader = flat.map_or(Reader::General(None), |flat| Reader::Flat(Box::new(flat)));
        }
        Ok(MutexGuard::try_map(reader, |reader| if let Reader::Flat(flat) = reader { Some(&mut **flat) } else { None })
            .ok())
    }

    /// Gives values as the file has them the dataset's type.
    pub fn conform(&self, place: usize, array: &ArrayRef) -> Result<ArrayRef> {
        let (plan, mut array) = (&self.plan, array.clone());
        if let Source::File(column) = plan.adapter.sources[place] {
            if let Some(calendar) = &plan.footer.calendar {
                array = calendar.rebase(&array, &plan.footer.layout.descriptor, &mut self.leaves(place).start)?;
            }
            if !Arc::ptr_eq(&plan.schema, &plan.footer.layout.schema) {
                array = relabel(&array, plan.schema.field(column).data_type())?;
            }
        }
        conform_column(&array, plan.adapter.request.columns.field(place))
    }

    /// `later` are the rows that may be asked for after these.
    pub fn read(&self, place: usize, window: &Window, later: &VecDeque<Range<usize>>) -> Result<ArrayRef> {
        let (rows, picks) = (&window.rows, window.picks.as_deref());
        let column = match &self.plan.adapter.sources[place] {
            Source::File(column) => *column,
            Source::Constant(value) => return repeat(value, picks.map_or(rows.len(), <[u32]>::len)),
            Source::Position => {
                let first = self.plan.footer.first_rows[self.group] + rows.start as u64;
                let positions = picks.map_or_else(
                    || (first..first + rows.len() as u64).collect(),
                    |picks| picks.iter().map(|pick| first + u64::from(*pick)).collect::<Vec<_>>(),
                );
                return Ok(Arc::new(UInt64Array::from(positions)));
            }
        };
        let decode = || {
            if let Some(mut flat) = self.flat(place)? {
                return flat.read(rows, picks, window.may_be_last);
            }
            let mut reader = self.readers[place].lock();
            if !matches!(*reader, Reader::General(Some(_))) {
                let ranges = std::iter::once(rows).chain(later).cloned().collect();
                let batch_rows = rows.len().max(
                    64 >> crate::types::fixed_bytes(self.plan.schema.field(column).data_type()).div_ceil(4096).min(6),
                );
                let general =
                    GeneralColumn::new(&self.file, &self.plan.footer, self.group, column, ranges, batch_rows)?;
                *reader = Reader::General(Some(Box::new(general)));
            }
            let Reader::General(Some(general)) = &mut *reader else { unreachable!("it has just been opened") };
            general.read(rows, picks)
        };
        let array = decode().map_err(|error| self.name_error(place, error))?;
        self.conform(place, &array)
    }

    pub fn held_bytes(&self) -> usize {
        let held = |(place, reader): (usize, &Mutex<Reader>)| match &*reader.lock() {
            Reader::Flat(flat) => flat.held_bytes(),
            Reader::General(Some(_)) => self
                .leaves(place)
                .map(|leaf| self.plan.footer.chunk(self.group, leaf).uncompressed_size().clamp(0, 2 << 20) as usize)
                .sum(),
            _ => 0,
        };
        self.file.fetched_bytes() + self.readers.iter().enumerate().map(held).sum::<usize>()
    }

    pub fn shed(&mut self) {
        for reader in &mut self.readers {
            if let Reader::Flat(flat) = reader.get_mut() {
                flat.shed();
            }
        }
    }
}
