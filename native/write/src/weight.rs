//! The size of rows by themselves, whatever larger buffers they are a slice of.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;

/// Work on a piece takes a few milliseconds.
pub(crate) const PIECE_ROWS: usize = 64 << 10;
pub(crate) const PIECE_BYTES: usize = 8 << 20;

/// The structs and allocations behind an array, which outweigh a few rows.
const ARRAY_BYTES: usize = 256;

pub(crate) struct Piece {
    pub batch: RecordBatch,
    pub bytes: usize,
}

impl Piece {
    pub fn new(batch: RecordBatch) -> Self {
        Self { bytes: batch.columns().iter().map(|column| weigh(column)).sum(), batch }
    }

    pub fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    /// Keeps the first `rows`, and gives the rest. Their bytes are shared out in proportion.
    pub fn split_off(&mut self, rows: usize) -> Self {
        let bytes = self.bytes * rows / self.rows();
        let rest = Self { batch: self.batch.slice(rows, self.rows() - rows), bytes: self.bytes - bytes };
        *self = Self { batch: self.batch.slice(0, rows), bytes };
        rest
    }
}

/// Slices a batch of any size into pieces, none of them empty.
pub(crate) fn cut(batch: &RecordBatch) -> Vec<Piece> {
    fn halve(batch: RecordBatch, pieces: &mut Vec<Piece>) {
        let piece = Piece::new(batch);
        let (rows, half) = (piece.rows(), piece.rows() / 2);
        if rows == 1 || piece.bytes <= PIECE_BYTES + piece.batch.num_columns() * 16 * ARRAY_BYTES {
            pieces.push(piece);
        } else {
            halve(piece.batch.slice(0, half), pieces);
            halve(piece.batch.slice(half, rows - half), pieces);
        }
    }
    let mut pieces = Vec::new();
    for start in (0..batch.num_rows()).step_by(PIECE_ROWS) {
        halve(batch.slice(start, PIECE_ROWS.min(batch.num_rows() - start)), &mut pieces);
    }
    pieces
}

fn weigh(array: &dyn Array) -> usize {
    let rows = array.len();
    let items = |offsets: &[i32], values: &dyn Array| {
        rows * 4 + weigh(&values.slice(offsets[0] as usize, (offsets[rows] - offsets[0]) as usize))
    };
    let values = match array.data_type() {
        DataType::Utf8View => rows * 16 + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => rows * 16 + array.as_binary_view().total_buffer_bytes_used(),
        DataType::FixedSizeBinary(width) => rows * *width as usize,
        DataType::List(_) => items(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::Map(..) => items(array.as_map().offsets(), array.as_map().entries()),
        DataType::FixedSizeList(..) => weigh(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|child| weigh(child)).sum(),
        other => rows * other.primitive_width().unwrap_or(1),
    };
    values + ARRAY_BYTES
}
