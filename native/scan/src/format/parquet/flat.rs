//! Reads chosen rows of a column without nesting, in plain or dictionary pages.

use std::ops::Range;

use arrow::array::{ArrayRef, NullBufferBuilder, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::basic::Encoding;

use super::hybrid::Hybrid;
use super::page_header::{PageHeader, PageKind};
use super::pages::Pages;
use super::values::{PlainPage, Values, Wanted, spread, values_for};
use crate::{Result, bail, invalid};

/// Codes are unpacked so many at a time, which keeps them in the first-level cache.
const CODE_BLOCK: usize = 4096;

enum Content {
    Plain(PlainPage),
    Coded(Hybrid),
}

struct LoadedPage {
    content: Content,
    bytes: usize,
    /// The rows that can be read. Fewer than all if only its start was decompressed.
    rows: usize,
    /// Absent when no row is nil.
    valid: Option<BooleanBuffer>,
    /// A row of the page, and how many values come before it.
    mark: (usize, usize),
}

/// Only moves forward.
pub struct FlatColumn {
    pages: Pages,
    data_type: DataType,
    values: Box<dyn Values>,
    dictionary: Option<ArrayRef>,
    /// The first row of the next page in `pages`, and that page once it is needed.
    page_start: usize,
    page: Option<LoadedPage>,
}

fn damaged() -> crate::Error {
    invalid!("a page is damaged: its parts do not fit in it")
}

/// Splits off runs that follow their length in four bytes.
fn prefixed(bytes: &Bytes) -> Result<(Bytes, Bytes)> {
    let end = bytes
        .first_chunk()
        .map(|length| 4 + u32::from_le_bytes(*length) as usize)
        .filter(|end| *end <= bytes.len())
        .ok_or_else(damaged)?;
    Ok((bytes.slice(4..end), bytes.slice(end..)))
}

impl FlatColumn {
    /// Gives the pages back if they need the general reader.
    pub fn new(mut pages: Pages, data_type: &DataType) -> Result<Option<Self>> {
        use Encoding::*;
        let column = pages.chunk().column_descr();
        let is_optional = column.max_def_level() == 1;
        let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1;
        let is_simple = pages.chunk().encodings().all(|encoding| {
            !matches!(
                encoding,
                DELTA_BINARY_PACKED | DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY | BYTE_STREAM_SPLIT | ALP
            )
        });
        let Some(values) = values_for(column, data_type).filter(|_| is_flat && is_simple) else { return Ok(None) };
        let is_usual = |header: PageHeader| {
            (header.is_coded() || matches!(header.encoding, PLAIN | RLE))
                && !matches!(header.kind, PageKind::Data { definition, .. } if is_optional && definition != RLE)
        };
        Ok(pages.peek(0)?.is_none_or(is_usual).then(|| Self {
            pages,
            data_type: data_type.clone(),
            values,
            dictionary: None,
            page_start: 0,
            page: None,
        }))
    }

    pub fn held_bytes(&self) -> usize {
        self.pages.held_bytes()
            + self.page.as_ref().map_or(0, |page| page.bytes)
            + self.dictionary.as_ref().map_or(0, |values| values.get_buffer_memory_size())
    }

    pub fn shed(&mut self) {
        self.pages.shed();
        (self.page, self.dictionary) = (None, None);
    }

    pub fn may_have_nils(&self) -> bool {
        self.pages.chunk().column_descr().max_def_level() > 0 && self.pages.null_count() != Some(0)
    }

    /// Moves to the page that holds `row`.
    fn seek(&mut self, row: usize) -> Result<PageHeader> {
        loop {
            let header = self.pages.peek(0)?.ok_or_else(|| invalid!("a column ends before its last row"))?;
            if row < self.page_start + header.values as usize {
                return Ok(header);
            }
            self.pages.advance(self.page.take().is_some());
            self.page_start += header.values as usize;
        }
    }

    /// The size of the dictionary, if all of `rows` are codes into it. Decompresses nothing.
    pub fn coded_over(&mut self, rows: &Range<usize>) -> Result<Option<usize>> {
        self.seek(rows.start)?;
        let (mut start, mut index) = (self.page_start, 0);
        while start < rows.end {
            let Some(header) = self.pages.peek(index)?.filter(PageHeader::is_coded) else { return Ok(None) };
            (start, index) = (start + header.values as usize, index + 1);
        }
        Ok(self.pages.dictionary()?.map(|header| header.values as usize))
    }

    pub fn dictionary(&mut self) -> Result<ArrayRef> {
        if let Some(dictionary) = &self.dictionary {
            return Ok(dictionary.clone());
        }
        let header =
            self.pages.dictionary()?.ok_or_else(|| invalid!("a page refers to a dictionary that its column lacks"))?;
        let (mut page, count) = (PlainPage::new(self.pages.load(&header, None)?), header.values as usize);
        let mut values = values_for(self.pages.chunk().column_descr(), &self.data_type)
            .filter(|_| count <= page.bytes.len() * 8)
            .ok_or_else(damaged)?;
        if count > 0 {
            values.reserve(count);
            values.push_plain(&mut page, Wanted::Span { start: 0, count })?;
        }
        Ok(self.dictionary.insert(values.finish(None)?).clone())
    }

    /// Decompresses about enough of a large page for its first `rows`. Whatever goes wrong here is
    /// met again, and reported, when the whole page is loaded instead.
    fn load_start(&mut self, header: &PageHeader, rows: usize) -> Option<LoadedPage> {
        let part = header.plain_bytes / header.values as usize * (rows + rows / 8) + (32 << 10);
        let pays =
            header.encoding == Encoding::PLAIN && part < header.plain_bytes / 4 * 3 && self.pages.may_load_part();
        let mut page = pays.then(|| self.load(header, Some(part)).ok())??;
        if let Content::Plain(plain) = &page.content {
            page.rows = self.values.count_in(&plain.bytes);
        }
        (page.rows >= rows).then_some(page)
    }

    fn load(&mut self, header: &PageHeader, part: Option<usize>) -> Result<LoadedPage> {
        let (bytes, rows) = (self.pages.load(header, part)?, header.values as usize);
        let is_optional = self.pages.chunk().column_descr().max_def_level() > 0;
        let (levels, values) = match header.kind {
            PageKind::DataV2 { definition_bytes, repetition_bytes, .. } => {
                let end = repetition_bytes as usize + definition_bytes as usize;
                if end > bytes.len() {
                    return Err(damaged());
                }
                (bytes.slice(repetition_bytes as usize..end), bytes.slice(end..))
            }
            PageKind::Data { definition: Encoding::RLE, .. } if is_optional => prefixed(&bytes)?,
            _ if is_optional => return Err(damaged()),
            _ => (Bytes::new(), bytes.clone()),
        };
        let valid = if is_optional { Hybrid::new(levels, 1)?.bits(rows)? } else { None };
        let count = valid.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        let content = match header.encoding {
            _ if count == 0 => Content::Plain(PlainPage::new(Bytes::new())),
            _ if header.is_coded() => {
                let width = *values.first().ok_or_else(damaged)?;
                Content::Coded(Hybrid::new(values.slice(1..), width.into())?)
            }
            Encoding::PLAIN => Content::Plain(PlainPage::new(values)),
            Encoding::RLE if self.data_type == DataType::Boolean => {
                let bits =
                    Hybrid::new(prefixed(&values)?.0, 1)?.bits(count)?.unwrap_or_else(|| BooleanBuffer::new_set(count));
                Content::Plain(PlainPage::new(Bytes::copy_from_slice(bits.values())))
            }
            other => bail!("a page has the encoding {other}, which its column chunk does not list"),
        };
        Ok(LoadedPage { content, bytes: bytes.len(), rows, valid, mark: (0, 0) })
    }

    /// Calls `visit` with each page that holds a wanted value, and gives the nils among the rows.
    /// `picks` count from `rows.start`; without them all `rows` are wanted.
    fn walk(
        &mut self,
        rows: &Range<usize>,
        mut picks: Option<&[u32]>,
        may_be_last: bool,
        mut visit: impl FnMut(&mut Self, &mut Content, Wanted) -> Result<()>,
    ) -> Result<Option<NullBuffer>> {
        let mut nulls = NullBufferBuilder::new(picks.map_or(rows.len(), <[u32]>::len));
        let mut row = rows.start;
        while row < rows.end && picks.is_none_or(|picks| !picks.is_empty()) {
            row = picks.map_or(row, |picks| rows.start + picks[0] as usize);
            let header = self.seek(row)?;
            let end = rows.end.min(self.page_start + header.values as usize);
            let in_page = match &mut picks {
                None => Wanted::Span { start: row - self.page_start, count: end - row },
                Some(picks) => {
                    let here;
                    (here, *picks) = picks.split_at(picks.partition_point(|pick| rows.start + (*pick as usize) < end));
                    Wanted::Picks { picks: here, shift: rows.start as isize - self.page_start as isize }
                }
            };
            let mut page = match self.page.take() {
                Some(page) if page.rows >= in_page.end() => page,
                None if may_be_last && let Some(start) = self.load_start(&header, in_page.end()) => start,
                _ => self.load(&header, None)?,
            };
            let mut present = Vec::new();
            let wanted = page.values_of(in_page, &mut nulls, &mut present);
            if wanted.count() > 0 {
                visit(self, &mut page.content, wanted)?;
            }
            self.page = Some(page);
            row = end;
        }
        Ok(nulls.finish().filter(|nulls| nulls.null_count() > 0))
    }

    /// With `may_be_last`, later rows are unlikely to be asked for.
    pub fn read(&mut self, rows: &Range<usize>, picks: Option<&[u32]>, may_be_last: bool) -> Result<ArrayRef> {
        self.values.reserve(picks.map_or(rows.len(), <[u32]>::len));
        let nulls = self.walk(rows, picks, may_be_last, |column, content, wanted| match content {
            Content::Plain(page) => column.values.push_plain(page, wanted),
            Content::Coded(codes) => {
                let dictionary = column.dictionary()?;
                each_block(codes, wanted, dictionary.len(), |block| column.values.push_coded(&dictionary, block))
            }
        })?;
        self.values.finish(nulls)
    }

    /// For rows that [`Self::coded_over`] has passed, with the `size` that it gave.
    pub fn read_codes(&mut self, rows: &Range<usize>, picks: Option<&[u32]>, size: usize) -> Result<UInt32Array> {
        let mut all = Vec::with_capacity(picks.map_or(rows.len(), <[u32]>::len));
        let nulls = self.walk(rows, picks, false, |_, content, wanted| match content {
            Content::Coded(codes) => each_block(codes, wanted, size, |block| all.extend_from_slice(block)),
            Content::Plain(_) => Err(damaged()),
        })?;
        Ok(UInt32Array::new(spread(all, nulls.as_ref()).into(), nulls))
    }
}

impl LoadedPage {
    /// Turns rows of the page into indices of its values, and notes which are nil.
    fn values_of<'a>(
        &mut self,
        rows: Wanted<'a>,
        nulls: &mut NullBufferBuilder,
        present: &'a mut Vec<u32>,
    ) -> Wanted<'a> {
        let Some(valid) = &self.valid else {
            nulls.append_n_non_nulls(rows.count());
            return rows;
        };
        let mark = &mut self.mark;
        let mut values_before = |row: usize| {
            let between = match row - mark.0 {
                gap @ ..=8 => (mark.0..mark.0 + gap).filter(|row| valid.value(*row)).count(),
                gap => valid.inner().count_set_bits_offset(valid.offset() + mark.0, gap),
            };
            *mark = (row, mark.1 + between);
            mark.1
        };
        if let Wanted::Span { start, count } = rows {
            let span = NullBuffer::new(valid.slice(start, count));
            nulls.append_buffer(&span);
            return Wanted::Span { start: values_before(start), count: count - span.null_count() };
        }
        for row in (0..rows.count()).map(|place| rows.index(place)) {
            nulls.append(valid.value(row));
            if valid.value(row) {
                present.push(values_before(row) as u32);
            }
        }
        Wanted::Picks { picks: present, shift: 0 }
    }
}

/// Gives the wanted codes a block at a time, each checked to be below `size`.
fn each_block(codes: &mut Hybrid, wanted: Wanted, size: usize, mut visit: impl FnMut(&[u32])) -> Result<()> {
    let (total, span) = (wanted.count(), wanted.end() - wanted.index(0));
    let mut buffer = vec![0; CODE_BLOCK.min(span)];
    let mut done = 0;
    while done < total {
        let first = wanted.index(done);
        let count = match wanted {
            Wanted::Span { .. } => {
                let count = CODE_BLOCK.min(total - done);
                codes.read(first, &mut buffer[..count])?;
                count
            }
            Wanted::Picks { picks, .. } if total * 16 > span => {
                let (picks, base) = (&picks[done..], picks[done]);
                let picks = &picks[..picks.partition_point(|pick| ((pick - base) as usize) < CODE_BLOCK)];
                codes.read(first, &mut buffer[..=(picks[picks.len() - 1] - base) as usize])?;
                match (Wanted::Picks { picks, shift: -(base as isize) }).runs() {
                    Some(runs) => {
                        _ = runs.fold(0, |place, run| (buffer.copy_within(run.clone(), place), place + run.len()).1)
                    }
                    None => picks
                        .iter()
                        .enumerate()
                        .for_each(|(place, pick)| buffer[place] = buffer[(pick - base) as usize]),
                }
                picks.len()
            }
            Wanted::Picks { .. } => {
                let count = CODE_BLOCK.min(total - done);
                for (place, code) in buffer[..count].iter_mut().enumerate() {
                    *code = codes.get(wanted.index(done + place))?;
                }
                count
            }
        };
        let block = &buffer[..count];
        if crate::node::simd::vectorized(
            #[inline(always)]
            || block.iter().fold(0, |most, code| most.max(*code)),
        ) as usize
            >= size
        {
            bail!("a page is damaged: a code lies outside its dictionary");
        }
        visit(block);
        done += count;
    }
    Ok(())
}
