//! Any column, decoded by the `parquet` crate from our pages.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::{concat, take};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::footer::Footer;
use super::page_header::PageKind;
use super::pages::Pages;
use crate::storage::File;
use crate::{Result, invalid};

/// Only moves forward, through the ranges that it was made with.
pub struct GeneralColumn {
    reader: ParquetRecordBatchReader,
    /// The ranges that are not used up, last first.
    ranges: Vec<Range<usize>>,
    pending: Option<ArrayRef>,
}

impl GeneralColumn {
    pub fn new(
        file: &File,
        footer: &Arc<Footer>,
        group: usize,
        column: usize,
        mut ranges: Vec<Range<usize>>,
        batch_rows: usize,
    ) -> Result<Self> {
        let rows = footer.rows_in(group);
        let selection = (ranges.first() != Some(&(0..rows)))
            .then(|| RowSelection::from_consecutive_ranges(ranges.iter().cloned(), rows));
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            footer.layout.levels(column)?,
            &OneGroup { file, footer, group },
            batch_rows.min(rows),
            selection,
        )?;
        ranges.reverse();
        Ok(Self { reader, ranges, pending: None })
    }

    fn next(&mut self, mut count: usize, mut keep: impl FnMut(ArrayRef)) -> Result<()> {
        while count > 0 {
            let array = match self.pending.take() {
                Some(array) => array,
                None => {
                    self.reader.next().ok_or_else(|| invalid!("a column ends before its last row"))??.column(0).clone()
                }
            };
            let used = count.min(array.len());
            self.pending = (used < array.len()).then(|| array.slice(used, array.len() - used));
            keep(array.slice(0, used));
            count -= used;
        }
        Ok(())
    }

    /// `rows` lie within one of the ranges.
    pub fn read(&mut self, rows: &Range<usize>, picks: Option<&[u32]>) -> Result<ArrayRef> {
        let mut passed = 0;
        while let Some(range) = self.ranges.pop_if(|range| range.end <= rows.start) {
            passed += range.len();
        }
        if let Some(range) = self.ranges.last_mut() {
            passed += rows.start - std::mem::replace(&mut range.start, rows.end);
        }
        self.next(passed, drop)?;
        let mut parts = Vec::new();
        self.next(rows.len(), |part| parts.push(part))?;
        let array = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        picks.map_or(Ok(array.clone()), |picks| Ok(take(&array, &UInt32Array::from(picks.to_vec()), None)?))
    }
}

struct OneGroup<'a> {
    file: &'a File,
    footer: &'a Arc<Footer>,
    group: usize,
}

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.footer.rows_in(self.group)
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let pages = Pages::new(self.file, self.footer, self.group, leaf)?;
        Ok(Box::new(OneChunk(Some(Box::new(ChunkReader { pages, gave_dictionary: false })))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.footer.metadata.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.footer.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct ChunkReader {
    pages: Pages,
    gave_dictionary: bool,
}

impl ChunkReader {
    fn next_header(&mut self) -> Result<Option<super::page_header::PageHeader>> {
        let dictionary = self.pages.dictionary()?.filter(|_| !self.gave_dictionary);
        Ok(dictionary.or(self.pages.peek(0)?))
    }

    fn pass(&mut self, was_read: bool) -> Result<()> {
        match self.next_header()? {
            Some(header) if header.kind == PageKind::Dictionary => self.gave_dictionary = true,
            _ => self.pages.advance(was_read),
        }
        Ok(())
    }
}

impl Iterator for ChunkReader {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for ChunkReader {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let Some(header) = self.next_header()? else { return Ok(None) };
        let (buf, num_values, encoding) = (self.pages.load(&header, None)?, header.values, header.encoding);
        if !super::delta_counts::are_plausible(&buf, &header, self.pages.chunk().column_descr()) {
            return Err(invalid!(
                "the page at byte {} is damaged: it claims more values than its header",
                header.offset
            )
            .into());
        }
        self.pass(true)?;
        Ok(Some(match header.kind {
            PageKind::Data { definition, repetition } => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: definition,
                rep_level_encoding: repetition,
                statistics: None,
            },
            PageKind::DataV2 { nulls, rows, definition_bytes, repetition_bytes, is_compressed } => Page::DataPageV2 {
                buf,
                num_values,
                encoding,
                num_nulls: nulls,
                num_rows: rows,
                def_levels_byte_len: definition_bytes,
                rep_levels_byte_len: repetition_bytes,
                is_compressed,
                statistics: None,
            },
            _ if num_values as usize > buf.len().max(1) * 8 => {
                return Err(invalid!("a dictionary claims more values than it has bytes").into());
            }
            _ => Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false },
        }))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.next_header()?.map(|header| {
            let is_dict = header.kind == PageKind::Dictionary;
            let num_rows = if let PageKind::DataV2 { rows, .. } = header.kind { Some(rows as usize) } else { None };
            PageMetadata { num_rows, num_levels: (!is_dict).then_some(header.values as usize), is_dict }
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        Ok(self.pass(false)?)
    }
}
