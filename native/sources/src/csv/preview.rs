//! The first records of a file, and the delimiter that makes a table of them.

use super::records::{Cell, Dialect, Fault, Quoting, Records};
use crate::cell::number;
use crate::cell::time::Moment;

const ROWS: usize = 64;

/// Later ones win a tie: a comma is the likeliest to be part of a value.
pub const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];

pub struct Row {
    pub start: usize,
    pub end: usize,
    pub cells: Vec<Cell>,
}

pub struct Preview<'a> {
    bytes: &'a [u8],
    pub dialect: Dialect,
    /// Whole records that are not blank.
    pub rows: Vec<Row>,
    pub fault: Option<Fault>,
}

impl<'a> Preview<'a> {
    pub fn new(bytes: &'a [u8], is_all: bool, delimiter: u8) -> Self {
        let tight = Self::of_dialect(bytes, is_all, Dialect { delimiter, is_padded: false });
        let is_spaced = |cell: &Cell| cell.quoting == Quoting::Bare && tight.bytes_of(*cell).starts_with(b" ");
        let is_padded =
            tight.rows.first().is_some_and(|row| row.cells.len() > 1 && row.cells[1..].iter().all(is_spaced));
        if is_padded { Self::of_dialect(bytes, is_all, Dialect { delimiter, is_padded }) } else { tight }
    }

    fn of_dialect(bytes: &'a [u8], is_all: bool, dialect: Dialect) -> Self {
        let mut preview = Self { bytes, dialect, rows: Vec::new(), fault: None };
        let mut records = Records::new(bytes, dialect);
        while !records.is_finished() && preview.rows.len() < ROWS && preview.fault.is_none() {
            let (start, mut cells) = (records.position, Vec::new());
            preview.fault = records.next_record(&mut cells).err();
            if preview.fault.is_none() && !records.is_blank(&cells) && (is_all || !records.is_finished()) {
                preview.rows.push(Row { start, end: records.position, cells });
            }
        }
        preview
    }

    pub fn bytes_of(&self, cell: Cell) -> &'a [u8] {
        &self.bytes[cell.start as usize..cell.end as usize]
    }

    pub fn first_width(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    /// How many rows have the commonest width above one, and that width.
    fn usual_width(&self) -> (usize, usize) {
        let widths = || self.rows.iter().map(|row| row.cells.len()).filter(|width| *width > 1);
        widths().map(|width| (widths().filter(|other| *other == width).count(), width)).max().unwrap_or((0, 1))
    }

    /// Higher for a delimiter that gives more rows, and the first among them, one width.
    pub fn score(&self) -> (usize, usize) {
        let (rows, width) = self.usual_width();
        (rows + usize::from(rows > 0 && width == self.first_width()), width)
    }

    /// Whether the delimiter is in the first row or in most others, and not just in a few values.
    pub fn is_table(&self) -> bool {
        let (rows, _) = self.usual_width();
        self.first_width() > 1 || (rows >= 2 && rows * 2 >= self.rows.len())
    }

    /// Whether a field is a number or a date, which names seldom are.
    pub fn is_value(&self, cell: Cell) -> bool {
        let bytes = self.bytes_of(cell).trim_ascii();
        number::Digits::of(bytes).is_some() || std::str::from_utf8(bytes).is_ok_and(|text| Moment::iso(text).is_some())
    }

    /// A later row that looks like the header, when the first looks like a title: it is narrower
    /// than the table, or a spreadsheet has filled it up with empty fields.
    pub fn header_below_title(&self) -> Option<&Row> {
        let is_filled = |cell: &Cell| !self.bytes_of(*cell).trim_ascii().is_empty();
        let filled = |row: &Row| row.cells.iter().filter(|cell| is_filled(cell)).count();
        let (first, (count, width)) = (self.rows.first()?, self.usual_width());
        let table = || self.rows.iter().filter(move |row| row.cells.len() == width);
        let most = table().map(filled).max()?;
        let header = table().find(|row| filled(row) == most)?;
        // Data frames leave the name of their index empty.
        let has_gaps =
            header.cells.iter().zip(&first.cells).skip(1).any(|(below, above)| is_filled(below) && !is_filled(above));
        let is_title = count >= 2 && filled(first) < most && (first.cells.len() < width || has_gaps);
        (is_title
            && !self.is_value(header.cells[0])
            && (filled(first) <= 2 || !header.cells.iter().any(|cell| self.is_value(*cell))))
        .then_some(header)
    }
}
