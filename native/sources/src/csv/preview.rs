//! The first records of a file, and the delimiter that makes a table of them.

use super::dialect::Dialect;
use super::records::{Cell, Fault, Quoting, Records};
use crate::cell::{self, Spelling};

const ROWS: usize = 64;

/// The numbers that are taken for years where they head a column.
const YEARS: std::ops::RangeInclusive<u32> = 1700..=2200;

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
    pub fn new(bytes: &'a [u8], is_all: bool, dialect: Dialect) -> Self {
        let tight = Self::of_dialect(bytes, is_all, dialect);
        let is_spaced = |cell: &Cell| cell.quoting == Quoting::Bare && tight.bytes_of(*cell).starts_with(b" ");
        let is_padded =
            tight.rows.first().is_some_and(|row| row.cells.len() > 1 && row.cells[1..].iter().all(is_spaced));
        if is_padded { Self::of_dialect(bytes, is_all, Dialect { is_padded, ..dialect }) } else { tight }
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

    /// Without outer spaces, and empty if it is not UTF-8.
    pub fn text_of(&self, cell: Cell) -> &'a str {
        std::str::from_utf8(self.bytes_of(cell).trim_ascii()).unwrap_or_default()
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

    fn is_value(&self, cell: Cell) -> bool {
        cell::is_value(self.text_of(cell), &Spelling::default())
    }

    /// The filled cells of a column, below a row.
    fn column_below(&self, row: &Row, index: usize) -> impl Iterator<Item = Cell> + Clone {
        let start = row.start;
        let cells = self.rows.iter().filter(move |row| row.start > start).filter_map(move |row| row.cells.get(index));
        cells.copied().filter(|cell| !self.text_of(*cell).is_empty())
    }

    /// Whether a word in `row` has only numbers or dates below it, which shows that the row is a header.
    pub fn has_name_above_values(&self, row: &Row, spelling: &Spelling) -> bool {
        let is_absent =
            |cell: Cell| spelling.is_missing(self.text_of(cell)) || spelling.is_stand_in(self.text_of(cell));
        let is_value = |cell: Cell| cell::is_value(self.text_of(cell), spelling);
        row.cells.iter().enumerate().any(|(index, cell)| {
            let mut column = self.column_below(row, index).filter(|cell| !is_absent(*cell)).peekable();
            !is_absent(*cell) && !is_value(*cell) && column.peek().is_some() && column.all(is_value)
        })
    }

    /// Whether the numbers in the first row are years, or rise in even steps, as in a pivot table.
    fn has_numbers_as_names(&self) -> bool {
        let header = &self.rows[0];
        let cells = header.cells.iter().enumerate().filter(|(_, cell)| cell::is_number(self.text_of(**cell)));
        let is_year = |cell: Cell| {
            let year_of_month = |number: u32| if (1..=12).contains(&(number % 100)) { number / 100 } else { 0 };
            self.text_of(cell)
                .parse()
                .is_ok_and(|number| YEARS.contains(&number) || YEARS.contains(&year_of_month(number)))
        };
        let heads_other_values = |index: usize| {
            let mut column = self.column_below(header, index).peekable();
            column.peek().is_none() || !column.all(is_year)
        };
        let numbers: Option<Vec<f64>> = cells.clone().map(|(_, cell)| self.text_of(*cell).parse().ok()).collect();
        let steps: Vec<f64> = numbers.unwrap_or_default().windows(2).map(|pair| pair[1] - pair[0]).collect();
        (steps.len() > 1 && steps.iter().all(|step| *step > 0.0 && (step / steps[0] - 1.0).abs() < 1e-9))
            || (cells.clone().all(|(_, cell)| is_year(*cell))
                && cells.clone().any(|(index, _)| heads_other_values(index)))
    }

    /// Whether the first row is a row of data: it starts with a bare number or date, or has one above
    /// another and no sign of a header. With `quotes_all`, a number's quotes are no such sign.
    pub fn starts_with_data(&self, spelling: &Spelling, quotes_all: bool) -> bool {
        let first = &self.rows[0];
        let is_moment = |cell: Cell| cell::is_moment(self.text_of(cell), spelling);
        let is_number = |cell: Cell| cell::is_number(self.text_of(cell));
        if first.cells[0].quoting == Quoting::Bare && cell::is_value(self.text_of(first.cells[0]), spelling) {
            return true;
        }
        let are_names = self.has_numbers_as_names();
        let is_data = |(index, cell): (usize, &Cell)| {
            let mut column = self.column_below(first, index);
            let is_integer = self.text_of(*cell).parse::<u64>().is_ok();
            let is_quoted_data =
                (quotes_all || !is_integer) && column.clone().any(|cell| cell.quoting != Quoting::Bare);
            match (is_moment(*cell), is_number(*cell)) {
                _ if cell.quoting == Quoting::Optional && !is_quoted_data => false,
                (true, _) | (_, true) if self.rows.len() == 1 => !is_integer && !are_names,
                (true, _) => column.any(is_moment),
                (_, true) => !are_names && column.any(is_number),
                _ => false,
            }
        };
        // Data frames leave the name of their index empty.
        let has_index =
            self.text_of(first.cells[0]).is_empty() && self.column_below(first, 0).count() + 1 == self.rows.len();
        first.cells.iter().enumerate().any(is_data) && !has_index && !self.has_name_above_values(first, spelling)
    }

    /// Whether `rows` have a bare field that a writer who quotes every string would have quoted.
    pub fn has_bare_text(&self, rows: &[Row]) -> bool {
        let is_text = |text: &str| {
            !(["", "true", "false", "NaN", "inf", "-inf"].contains(&text)
                || cell::number::Digits::of(text.as_bytes()).is_some()
                || cell::time::Moment::iso(text).is_some()
                || cell::time::clock(text.as_bytes()).is_some())
        };
        rows.iter().flat_map(|row| &row.cells).any(|cell| cell.quoting == Quoting::Bare && is_text(self.text_of(*cell)))
    }

    /// A later row that looks like the header, when the first looks like a title: it is narrower
    /// than the table, or a spreadsheet has filled it up with empty fields.
    pub fn header_below_title(&self) -> Option<&Row> {
        let is_filled = |cell: &Cell| !self.bytes_of(*cell).trim_ascii().is_empty();
        let filled = |row: &Row| row.cells.iter().filter(|cell| is_filled(cell)).count();
        let (first, (count, width)) = (self.rows.first()?, self.usual_width());
        let table = || self.rows.iter().filter(move |row| row.cells.len() == width);
        let most = table().map(filled).max()?;
        // Data frames leave the name of their index empty.
        let header = table().find(|row| filled(row) + usize::from(most > 2 && !is_filled(&row.cells[0])) >= most)?;
        let has_gaps =
            header.cells.iter().zip(&first.cells).skip(1).any(|(below, above)| is_filled(below) && !is_filled(above));
        let is_title = count >= 2 && filled(first) < most && (first.cells.len() < width || has_gaps);
        (is_title
            && !self.is_value(header.cells[0])
            && (filled(first) <= 2 || !header.cells.iter().any(|cell| self.is_value(*cell))))
        .then_some(header)
    }
}
