//! The `parquet` crate allocates for the counts that a delta-encoded text page claims, and a
//! failed allocation would end the VM. So they are checked against the page's header first.

use parquet::basic::Encoding;
use parquet::schema::types::ColumnDescriptor;

use super::page_header::{PageHeader, PageKind};
use super::thrift::Cursor;

pub fn are_plausible(page: &[u8], header: &PageHeader, column: &ColumnDescriptor) -> bool {
    let runs = match header.encoding {
        Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BINARY_PACKED => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return true,
    };
    let check = || {
        let mut cursor = Cursor::new(page, values_start(page, header, column)?);
        (0..runs).try_for_each(|run| {
            if cursor.position >= page.len() {
                Some(())
            } else {
                pass_run(&mut cursor, page, header.values.into(), run + 1 < runs)
            }
        })
    };
    check().is_some()
}

fn values_start(page: &[u8], header: &PageHeader, column: &ColumnDescriptor) -> Option<usize> {
    match header.kind {
        PageKind::DataV2 { definition_bytes, repetition_bytes, .. } => {
            Some(definition_bytes as usize + repetition_bytes as usize)
        }
        PageKind::Data { definition, repetition } => {
            let mut levels = [(column.max_rep_level(), repetition), (column.max_def_level(), definition)]
                .into_iter()
                .filter(|(most, _)| *most > 0);
            levels.try_fold(0, |start: usize, (most, encoding)| match encoding {
                Encoding::RLE => Some(start + 4 + u32::from_le_bytes(*page.get(start..)?.first_chunk()?) as usize),
                _ => Some(start + (header.values as usize * (most.ilog2() as usize + 1)).div_ceil(8)),
            })
        }
        _ => None,
    }
}

/// Checks the head of a run of delta-packed integers, and moves past its blocks if `to_end`.
fn pass_run(cursor: &mut Cursor, page: &[u8], most: u64, to_end: bool) -> Option<()> {
    let (block, miniblocks, count) = (cursor.varint()?, cursor.varint()?, cursor.varint()?);
    let each = block.checked_div(miniblocks).filter(|each| *each > 0 && block <= 1 << 24 && count <= most)?;
    cursor.varint()?;
    let mut left = count.saturating_sub(1);
    while to_end && left > 0 {
        cursor.varint()?;
        let widths = page.get(cursor.position..)?.get(..miniblocks as usize)?;
        cursor.position += widths.len();
        for width in widths.iter().take(left.div_ceil(each) as usize) {
            cursor.position += (each * u64::from(*width) / 8) as usize;
        }
        left = left.saturating_sub(each * miniblocks);
    }
    Some(())
}
