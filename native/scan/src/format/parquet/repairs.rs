//! Footers that other readers take and the `parquet` crate refuses, rewritten so that it takes them.

use super::thrift::{Cursor, FieldHead};

/// Nothing if the footer has none of the known flaws.
pub fn repaired(footer: &[u8], schema_start: usize) -> Option<Vec<u8>> {
    let typed = without_unknown_converted_types(footer, schema_start);
    without_foreign_field(typed.as_deref().unwrap_or(footer)).or(typed)
}

/// A converted type that the format does not have is dropped. Early parquet-cpp wrote 24 for
/// a column of only nils, which gets the logical type of that meaning.
fn without_unknown_converted_types(footer: &[u8], schema_start: usize) -> Option<Vec<u8>> {
    const CONVERTED_TYPE: i64 = 6;
    const LOGICAL_TYPE: FieldHead = FieldHead { id: 10, kind: 12 };
    const LAST_KNOWN: i64 = 21;
    /// The union's empty member 11, `UNKNOWN`.
    const ONLY_NILS: [u8; 3] = [0xbc, 0, 0];
    // With its id in full, a field does not depend on the one before it.
    let push_field = |out: &mut Vec<u8>, field: FieldHead, value: &[u8]| {
        out.extend([field.kind, u8::try_from(field.id * 2).ok().filter(|zigzag| *zigzag < 0x80)?]);
        out.extend_from_slice(value);
        Some(())
    };
    let mut cursor = Cursor::new(footer, schema_start);
    let (elements, _) = cursor.list()?;
    let (mut out, mut is_changed) = (footer[..cursor.position].to_vec(), false);
    for _ in 0..elements {
        cursor.each_field(|cursor, field| {
            let start = cursor.position;
            cursor.skip(field.kind)?;
            let converted = (field.id == CONVERTED_TYPE).then(|| Cursor::new(footer, start).integer()).flatten();
            is_changed |= converted.is_some_and(|number| number > LAST_KNOWN);
            match converted {
                Some(24) => push_field(&mut out, LOGICAL_TYPE, &ONLY_NILS),
                Some(number) if number > LAST_KNOWN => Some(()),
                _ => push_field(&mut out, field, &footer[start..cursor.position]),
            }
        })?;
        out.push(0);
    }
    out.extend_from_slice(&footer[cursor.position..]);
    is_changed.then_some(out)
}

/// Dremio wrote a list of its own as field 15 of a chunk's metadata, before the format gave that
/// id to an integer. This gives the list an id that nobody knows, so that it is skipped.
fn without_foreign_field(footer: &[u8]) -> Option<Vec<u8>> {
    fn visit(cursor: &mut Cursor, path: &[i64], patched: &mut [u8]) -> Option<()> {
        cursor.each_field(|cursor, field| match (path, field.kind) {
            ([id, rest @ ..], 9) if *id == field.id => {
                (0..cursor.list()?.0).try_for_each(|_| visit(cursor, rest, patched))
            }
            ([id, rest @ ..], 12) if *id == field.id => visit(cursor, rest, patched),
            ([], 9) if field.id == 15 => {
                patched[cursor.position - 1] |= 0xf0;
                cursor.skip(field.kind)
            }
            _ => cursor.skip(field.kind),
        })
    }
    let mut patched = footer.to_vec();
    visit(&mut Cursor::new(footer, 0), &[4, 1, 3], &mut patched)?;
    (patched != footer).then_some(patched)
}
