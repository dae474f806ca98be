//! What a page's header says, which is enough to skip the page.

use parquet::basic::Encoding;

use super::thrift::Cursor;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PageKind {
    Data { definition: Encoding, repetition: Encoding },
    DataV2 { nulls: u32, rows: u32, definition_bytes: u32, repetition_bytes: u32, is_compressed: bool },
    Dictionary,
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct PageHeader {
    pub kind: PageKind,
    pub encoding: Encoding,
    /// Values, nils included.
    pub values: u32,
    pub checksum: Option<u32>,
    /// Where the header and the page's bytes start in the file.
    pub offset: u64,
    pub body: u64,
    pub stored_bytes: usize,
    pub plain_bytes: usize,
}

#[expect(deprecated, reason = "old files still have bit-packed levels")]
fn encoding(number: u32) -> Option<Encoding> {
    use Encoding::*;
    let known = [
        PLAIN,
        PLAIN_DICTIONARY,
        RLE,
        BIT_PACKED,
        DELTA_BINARY_PACKED,
        DELTA_LENGTH_BYTE_ARRAY,
        DELTA_BYTE_ARRAY,
        RLE_DICTIONARY,
        BYTE_STREAM_SPLIT,
        ALP,
    ];
    known.into_iter().find(|encoding| *encoding as u32 == number)
}

impl PageHeader {
    /// `bytes` start at `offset` in the file. Gives nothing if they hold no whole, valid header.
    pub fn parse(bytes: &[u8], offset: u64) -> Option<Self> {
        let mut cursor = Cursor::new(bytes, 0);
        let (mut outer, mut inner) = ([None; 4], [None; 7]);
        let (mut checksum, mut is_compressed) = (None, true);
        cursor.each_field(|cursor, field| {
            match field.id {
                1..=3 => outer[field.id as usize] = Some(cursor.count()?),
                4 => checksum = Some(cursor.integer()? as u32),
                5 | 7 | 8 if field.kind == 12 => cursor.each_field(|cursor, part| {
                    match part.id {
                        1..=6 if part.kind == 5 => inner[part.id as usize] = Some(cursor.count()?),
                        7 if part.kind <= 2 => is_compressed = part.is_true(),
                        _ => cursor.skip(part.kind)?,
                    }
                    Some(())
                })?,
                _ => cursor.skip(field.kind)?,
            }
            Some(())
        })?;
        let (kind, values, encoding) = match outer[1]? {
            0 => (
                PageKind::Data { definition: encoding(inner[3]?)?, repetition: encoding(inner[4]?)? },
                inner[1]?,
                encoding(inner[2]?)?,
            ),
            1 => (PageKind::Other, 0, Encoding::PLAIN),
            2 => (PageKind::Dictionary, inner[1]?, encoding(inner[2]?)?),
            3 => {
                let kind = PageKind::DataV2 {
                    nulls: inner[2]?,
                    rows: inner[3]?,
                    definition_bytes: inner[5]?,
                    repetition_bytes: inner[6]?,
                    is_compressed,
                };
                (kind, inner[1]?, encoding(inner[4]?)?)
            }
            _ => return None,
        };
        let body = offset + cursor.position as u64;
        Some(Self {
            kind,
            encoding,
            values,
            checksum,
            offset,
            body,
            stored_bytes: outer[3]? as usize,
            plain_bytes: outer[2]? as usize,
        })
    }

    pub fn end(&self) -> u64 {
        self.body + self.stored_bytes as u64
    }

    /// Whether its values are codes into the chunk's dictionary.
    pub fn is_coded(&self) -> bool {
        matches!(self.encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
    }
}
