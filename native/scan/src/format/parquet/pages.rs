//! Walks the pages of one column chunk by their headers, and decompresses only those asked for.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::{Footer, chunk_range};
use super::page_header::{PageHeader, PageKind};
use crate::node::cache::ChunkPages;
use crate::storage::File;
use crate::{Result, bail, invalid};

const MAX_PAGE_BYTES: usize = 1280 << 20;
const MAX_HEADER_BYTES: u64 = 16 << 20;
/// Most headers fit in this.
const HEADER_BYTES: u64 = 1 << 10;

pub struct Pages {
    file: File,
    footer: Arc<Footer>,
    group: usize,
    leaf: usize,
    cache: Option<ChunkPages>,
    next_offset: u64,
    end: u64,
    /// Values in pages whose headers have not been read.
    values_left: u64,
    dictionary: Option<PageHeader>,
    /// Data pages whose headers have been read.
    ahead: VecDeque<PageHeader>,
    /// The last bytes read, and their offset.
    buffer: (u64, Bytes),
}

impl Pages {
    pub fn new(file: &File, footer: &Arc<Footer>, group: usize, leaf: usize) -> Result<Self> {
        let chunk = footer.chunk(group, leaf);
        if chunk.file_path().is_some_and(|path| !path.is_empty()) {
            bail!("the footer describes data in other files; open those instead");
        }
        if chunk.column_descr().max_rep_level() == 0 && chunk.num_values() != footer.rows_in(group) as i64 {
            bail!(
                "the footer is damaged: a column has {} values in a row group of {} rows",
                chunk.num_values(),
                footer.rows_in(group)
            );
        }
        let range = chunk_range(chunk);
        // The pages of a small file cost more to look up than to decompress.
        let cache = if file.size() > super::SMALL_FILE { ChunkPages::of(file, range.start, file.run()) } else { None };
        let (file, footer, values_left) = (file.clone(), footer.clone(), chunk.num_values().max(0) as u64);
        Ok(Self {
            file,
            footer,
            group,
            leaf,
            cache,
            next_offset: range.start,
            end: range.end,
            values_left,
            dictionary: None,
            ahead: VecDeque::new(),
            buffer: (0, Bytes::new()),
        })
    }

    pub fn chunk(&self) -> &ColumnChunkMetaData {
        self.footer.chunk(self.group, self.leaf)
    }

    pub fn null_count(&self) -> Option<u64> {
        self.footer.writer.null_count(self.chunk())
    }

    /// The header of the data page that is `index` pages ahead.
    pub fn peek(&mut self, index: usize) -> Result<Option<PageHeader>> {
        while self.ahead.len() <= index && self.values_left > 0 {
            let header = self.read_header()?;
            self.next_offset = header.end();
            match header.kind {
                PageKind::Other => {}
                PageKind::Dictionary if self.dictionary.replace(header).is_none() => {}
                PageKind::Dictionary => bail!("a column chunk has two dictionaries"),
                _ => {
                    self.values_left = self
                        .values_left
                        .checked_sub(header.values.into())
                        .ok_or_else(|| invalid!("a page has more values than its column chunk"))?;
                    self.ahead.extend(Some(header).filter(|header| header.values > 0));
                }
            }
        }
        Ok(self.ahead.get(index).copied())
    }

    /// Moves past the next data page, which has been peeked at.
    pub fn advance(&mut self, was_read: bool) {
        self.ahead.pop_front();
        self.file.run().counters.pages_skipped.add(u64::from(!was_read));
    }

    pub fn dictionary(&mut self) -> Result<Option<PageHeader>> {
        self.peek(0)?;
        Ok(self.dictionary)
    }

    pub fn shed(&mut self) {
        self.buffer = (0, Bytes::new());
    }

    pub fn held_bytes(&self) -> usize {
        self.buffer.1.len()
    }

    fn read_header(&mut self) -> Result<PageHeader> {
        let offset = self.next_offset;
        if let Some(header) = self.cache.as_ref().and_then(|cache| PageHeader::parse(&cache.get(offset)?, offset)) {
            return Ok(header);
        }
        let most = MAX_HEADER_BYTES.min(self.file.size().saturating_sub(offset));
        let mut least = 1;
        while offset < self.end && least <= most {
            let bytes = self.bytes(offset, least, HEADER_BYTES)?;
            if let Some(header) = PageHeader::parse(&bytes, offset) {
                if let Some(cache) = &self.cache {
                    cache.insert(offset, &Bytes::copy_from_slice(&bytes[..(header.body - offset) as usize]));
                }
                return Ok(header);
            }
            least = (bytes.len() as u64 * 4).min(most).max(bytes.len() as u64 + 1);
        }
        bail!("the page header at byte {offset} is damaged or encrypted")
    }

    /// At least `length` bytes from `offset`. A read also takes `extra` bytes of the chunk.
    fn bytes(&mut self, offset: u64, length: u64, extra: u64) -> Result<Bytes> {
        let (start, buffer) = &self.buffer;
        if offset >= *start && offset + length <= start + buffer.len() as u64 {
            return Ok(buffer.slice((offset - start) as usize..));
        }
        if let Some(fetched) = self.file.fetched_from(offset).filter(|fetched| fetched.len() as u64 >= length) {
            return Ok(fetched);
        }
        let extra = if self.file.is_remote() { 4 << 20 } else { extra };
        let end = (offset + length + extra).min(self.end).min(self.file.size()).max(offset + length);
        self.buffer = (offset, self.file.read(offset..end)?);
        Ok(self.buffer.1.clone())
    }

    /// Whether [`Self::load`] can stop early, and that would not keep the page out of the cache.
    pub fn may_load_part(&self) -> bool {
        matches!(self.chunk().compression(), Compression::ZSTD(_)) && self.cache.is_none()
    }

    /// The page's levels and values, decompressed. Only the first `part` bytes may be given.
    pub fn load(&mut self, header: &PageHeader, part: Option<usize>) -> Result<Bytes> {
        if let Some(page) =
            self.cache.as_ref().and_then(|cache| cache.get(header.body)).filter(|_| header.stored_bytes > 0)
        {
            self.file.run().counters.cache_hits.add(1);
            return Ok(page);
        }
        let largest = header.plain_bytes.max(header.stored_bytes);
        if largest > MAX_PAGE_BYTES {
            bail!("a page claims {largest} bytes, more than the limit of 1280 MiB");
        }
        if header.plain_bytes as i64 > self.chunk().uncompressed_size().max(16 << 20) {
            bail!("the page at byte {} is damaged: it claims to be larger than its column chunk", header.offset);
        }
        let header_bytes = (header.body - header.offset) as usize;
        let length = header_bytes + header.stored_bytes;
        // Small pages are read several at a time.
        let whole = self
            .bytes(header.offset, length as u64, if length < 16 << 10 { 32 << 10 } else { HEADER_BYTES })?
            .slice(..length);
        let stored = whole.slice(header_bytes..);
        if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&stored)) {
            bail!("the page at byte {} does not match its checksum", header.offset);
        }
        self.file.run().counters.pages_read.add(1);
        let (levels, is_compressed) = match header.kind {
            PageKind::DataV2 { definition_bytes, repetition_bytes, is_compressed, .. } => {
                (definition_bytes as usize + repetition_bytes as usize, is_compressed)
            }
            _ => (0, true),
        };
        let page = match self.chunk().compression() {
            codec if codec == Compression::UNCOMPRESSED || !is_compressed => {
                // Returning skips the cache: such a page may be a slice of a far larger read.
                if stored.len() < 64 << 10 || self.file.is_remote() {
                    return Ok(stored);
                }
                Ok(stored)
            }
            Compression::ZSTD(_)
                if let Some(part) = part.filter(|part| (levels..header.plain_bytes).contains(part))
                    && let Some((levels, input)) = stored.split_at_checked(levels) =>
            {
                let mut page = Vec::with_capacity(part);
                levels
                    .chain(zstd::stream::read::Decoder::with_buffer(input)?)
                    .take(part as u64)
                    .read_to_end(&mut page)?;
                return Ok(page.into());
            }
            codec @ (Compression::SNAPPY | Compression::ZSTD(_)) => {
                decompress(codec, &stored, levels, header.plain_bytes)
            }
            _ => self.decompress_rare(whole),
        };
        let page = page.map_err(|error| invalid!("the page at byte {} is damaged: {error}", header.offset))?;
        if let Some(cache) = self.cache.as_ref().filter(|_| header.stored_bytes > 0) {
            cache.insert(header.body, &page);
        }
        Ok(page)
    }

    /// Lets the `parquet` crate read one page, header and all, as if it were a whole chunk.
    fn decompress_rare(&self, page: Bytes) -> Result<Bytes> {
        let chunk =
            ColumnChunkMetaData::builder(self.chunk().column_descr_ptr()).set_compression(self.chunk().compression());
        let chunk = chunk.set_total_compressed_size(page.len() as i64).build()?;
        let page = SerializedPageReader::new(Arc::new(page), &chunk, 0, None)?.get_next_page()?;
        Ok(page.ok_or_else(|| invalid!("it is empty"))?.buffer().clone())
    }
}

/// The two usual codecs, without a new context or a zeroed buffer for each page. The first
/// `levels` bytes are not compressed.
fn decompress(codec: Compression, stored: &[u8], levels: usize, size: usize) -> Result<Bytes> {
    thread_local!(static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    let (Some((levels, input)), Some(wanted)) = (stored.split_at_checked(levels), size.checked_sub(levels)) else {
        bail!("its levels are longer than itself")
    };
    let mut page = Vec::<u8>::new();
    // Values end their page, so this aligns them whatever comes before.
    let padding = size.wrapping_neg() % 8;
    page.try_reserve_exact(padding + size).map_err(|_| invalid!("no memory for {size} bytes"))?;
    page.resize(padding, 0);
    page.extend_from_slice(levels);
    // SAFETY: the capacity holds `wanted` more bytes, and a codec's result depends only on bytes that it wrote.
    let output = unsafe { std::slice::from_raw_parts_mut(page.spare_capacity_mut().as_mut_ptr().cast::<u8>(), wanted) };
    let written = match codec {
        _ if wanted == 0 => 0,
        Compression::SNAPPY => {
            snap::raw::Decoder::new().decompress(input, output).map_err(|error| invalid!("{error}"))?
        }
        _ => ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(input, output))?,
    };
    if written != wanted {
        bail!("it holds {written} bytes and not {wanted}");
    }
    // SAFETY: the levels and the codec's output have filled all `size` bytes.
    unsafe { page.set_len(padding + size) };
    Ok(Bytes::from(page).slice(padding..))
}
