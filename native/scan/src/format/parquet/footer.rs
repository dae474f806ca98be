//! Reads, checks and caches a file's footer.

use std::ops::Range;
use std::sync::Arc;

use once_cell::sync::Lazy;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use quick_cache::sync::Cache;

use super::calendar::LegacyCalendar;
use super::layout::Layout;
use super::repairs::repaired;
use super::thrift::Cursor;
use super::writer::Writer;
use crate::dataset::{Fragment, Part};
use crate::node::cache;
use crate::storage::File;
use crate::types::MAX_DEPTH;
use crate::{Result, bail, invalid};

const MAX_FOOTER_BYTES: u64 = 256 << 20;
const FIRST_READ: u64 = 16 << 10;

/// Recent layouts, by the bytes of their Parquet schema. They are a pure function of the key.
static LAYOUTS: Lazy<Cache<Vec<u8>, Arc<Layout>>> = Lazy::new(|| Cache::new(32));
const MAX_SHARED_SCHEMA_BYTES: usize = 256 << 10;

pub struct Footer {
    pub metadata: ParquetMetaData,
    pub(super) layout: Arc<Layout>,
    /// The position in the file of each row group's first row.
    pub(super) first_rows: Vec<u64>,
    pub(super) writer: Writer,
    pub(super) calendar: Option<LegacyCalendar>,
}

impl Footer {
    pub fn of(file: &File) -> Result<Arc<Self>> {
        cache::footer(file, "parquet", || {
            let footer = Self::parse(&read(file)?)?;
            let bytes = footer.metadata.memory_size();
            Ok((footer, bytes))
        })
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let (schema, depth) = schema_shape(bytes).ok_or_else(|| invalid!("the Parquet footer is damaged"))?;
        // A list or a map takes two levels of a Parquet schema.
        if depth > 2 * MAX_DEPTH + 2 {
            bail!("the schema nests deeper than the limit of {MAX_DEPTH} levels");
        }
        let known = LAYOUTS.get(&bytes[schema.clone()]);
        let mut options = ParquetMetaDataOptions::new()
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
        if let Some(known) = &known {
            options.set_schema(known.descriptor.clone());
        }
        let decode = |bytes: &[u8]| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options));
        let metadata = decode(bytes)
            .or_else(|error| repaired(bytes, schema.start).map_or(Err(error), |bytes| decode(&bytes)))
            .map_err(|error| invalid!("the Parquet footer is damaged: {error}"))?;
        let layout = match known.filter(|known| known.describes(metadata.file_metadata())) {
            Some(known) => known,
            None => {
                let layout = Arc::new(Layout::new(metadata.file_metadata(), depth > MAX_DEPTH - 8)?);
                if schema.len() <= MAX_SHARED_SCHEMA_BYTES {
                    LAYOUTS.insert(bytes[schema].to_vec(), layout.clone());
                }
                layout
            }
        };
        let (mut first_rows, mut rows) = (Vec::with_capacity(metadata.num_row_groups()), Some(0i64));
        for group in metadata.row_groups() {
            first_rows.extend(rows.map(|rows| rows as u64));
            rows = rows.and_then(|rows| rows.checked_add(group.num_rows())).filter(|_| group.num_rows() >= 0);
        }
        // Some old writers left the total at zero.
        if rows.is_none_or(|rows| ![0, rows].contains(&metadata.file_metadata().num_rows())) {
            bail!("the Parquet footer is damaged: its row counts do not add up");
        }
        let (writer, calendar) = (Writer::of(metadata.file_metadata()), LegacyCalendar::of(metadata.file_metadata()));
        Ok(Self { metadata, layout, first_rows, writer, calendar })
    }

    pub(super) fn rows_in(&self, group: usize) -> usize {
        self.metadata.row_group(group).num_rows() as usize
    }

    pub(super) fn chunk(&self, group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata.row_group(group).column(leaf)
    }

    /// The row groups that belong to `fragment`. Their middles are placed as if the groups lay
    /// end to end, so that the parts of a file always keep its order.
    pub(super) fn row_groups_of(&self, fragment: &Fragment) -> Result<Vec<usize>> {
        let count = self.metadata.num_row_groups();
        match &fragment.part {
            None => Ok((0..count).collect()),
            Some(Part::RowGroups(groups)) => match groups.iter().find(|group| **group >= count) {
                Some(group) => {
                    bail!("row group {group} of option :row_groups does not exist: the file has {count}, from 0")
                }
                None => Ok(groups.clone()),
            },
            Some(Part::Bytes(bytes)) => {
                let mut start = 0u64;
                let is_within = |group: &usize| {
                    let size = self.metadata.row_group(*group).compressed_size().max(0) as u64;
                    start = start.saturating_add(size);
                    bytes.contains(&(start - size / 2).min(fragment.size.saturating_sub(1)))
                };
                Ok((0..count).filter(is_within).collect())
            }
        }
    }
}

/// Where a chunk's pages lie. Writers mark a missing page with an offset of zero.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let offsets = [chunk.dictionary_page_offset(), Some(chunk.data_page_offset())];
    let start = offsets.into_iter().flatten().filter(|offset| *offset > 0).min().unwrap_or(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

fn read(file: &File) -> Result<bytes::Bytes> {
    let size = file.size();
    let tail = file.read(size.saturating_sub(FIRST_READ)..size)?;
    let length = match tail.last_chunk::<8>() {
        Some([length @ .., b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes(*length)),
        Some([.., b'P', b'A', b'R', b'E']) => bail!("the file is encrypted, and encrypted Parquet is not supported"),
        _ => bail!("the file is truncated or is not Parquet: it does not end with a footer"),
    };
    if length > MAX_FOOTER_BYTES {
        bail!("the footer claims {length} bytes, more than the limit of 256 MiB");
    }
    match (size.checked_sub(length + 8), tail.len().checked_sub(length as usize + 8)) {
        (_, Some(start)) => Ok(tail.slice(start..tail.len() - 8)),
        (Some(start), None) => file.read(start..size - 8),
        (None, None) => bail!("the file is truncated or damaged: its footer claims {length} bytes"),
    }
}

/// The bytes of the schema within a footer, and its depth. The real parser recurses, so this
/// must be known first.
fn schema_shape(footer: &[u8]) -> Option<(Range<usize>, usize)> {
    let mut cursor = Cursor::new(footer, 0);
    let mut field = cursor.field(0)??;
    while field.id != 2 {
        cursor.skip(field.kind)?;
        field = cursor.field(field.id)??;
    }
    let start = cursor.position;
    let (length, _) = cursor.list()?;
    let (mut open, mut depth) = (Vec::<u32>::new(), 0);
    for _ in 0..length {
        let mut children = 0;
        cursor.each_field(|cursor, field| {
            if field.id == 5 { cursor.count().map(|count| children = count) } else { cursor.skip(field.kind) }
        })?;
        if let Some(left) = open.last_mut() {
            *left -= 1;
        }
        open.push(children);
        depth = depth.max(open.len());
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    open.is_empty().then_some((start..cursor.position, depth))
}
