//! Just enough of Thrift's compact protocol to look at page headers and a schema's shape, which
//! the `parquet` crate only parses on its way to using them.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const MAX_NESTING: usize = 16;

/// Every method gives nothing when the bytes end or make no sense.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

/// A field's id and its wire type.
#[derive(Clone, Copy)]
pub struct FieldHead {
    pub id: i64,
    pub kind: u8,
}

impl FieldHead {
    pub fn is_true(self) -> bool {
        self.kind == TRUE
    }
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn integer(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A 32-bit integer that is not negative.
    pub fn count(&mut self) -> Option<u32> {
        u32::try_from(i32::try_from(self.integer()?).ok()?).ok()
    }

    /// The next field after the one with id `last`, or the end of the struct.
    pub fn field(&mut self, last: i64) -> Option<Option<FieldHead>> {
        let head = self.byte()?;
        let id = match head >> 4 {
            0 if head == 0 => return Some(None),
            0 => self.integer()?,
            delta => last.checked_add(i64::from(delta))?,
        };
        Some(Some(FieldHead { id, kind: head & 15 }))
    }

    /// Calls `visit` for each field of a struct. It must read or skip the value.
    pub fn each_field(&mut self, mut visit: impl FnMut(&mut Self, FieldHead) -> Option<()>) -> Option<()> {
        let mut last = 0;
        while let Some(field) = self.field(last)? {
            visit(self, field)?;
            last = field.id;
        }
        Some(())
    }

    /// The length of a list and the wire type of its items.
    pub fn list(&mut self) -> Option<(u64, u8)> {
        let head = self.byte()?;
        Some((if head >> 4 == 15 { self.varint()? } else { u64::from(head >> 4) }, head & 15))
    }

    pub fn skip(&mut self, kind: u8) -> Option<()> {
        self.skip_nested(kind, 0)
    }

    fn skip_nested(&mut self, kind: u8, depth: usize) -> Option<()> {
        let length = match kind {
            _ if depth > MAX_NESTING => return None,
            TRUE | FALSE => 0,
            3 => 1,
            4..=6 => self.varint().map(|_| 0)?,
            7 => 8,
            8 => usize::try_from(self.varint()?).ok()?,
            9 | 10 => {
                let (length, item) = self.list()?;
                // In a list, a boolean takes a byte.
                return (0..length).try_for_each(|_| self.skip_nested(if item <= FALSE { 3 } else { item }, depth + 1));
            }
            12 => return self.each_field(|cursor, field| cursor.skip_nested(field.kind, depth + 1)),
            _ => return None,
        };
        self.position = self.position.checked_add(length).filter(|end| *end <= self.bytes.len())?;
        Some(())
    }
}
