//! What is known of the program that wrote a file: which of its statistics are wrong.

use parquet::basic::{ConvertedType, Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};

#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    /// Arrow's C++ library, under pyarrow and R, with its major version. It was `parquet-cpp` before 4.
    ArrowCpp(u32),
    Fastparquet,
    Other,
}

fn has_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    chunk.dictionary_page_offset().is_some_and(|offset| offset > 0)
        || chunk.encodings().any(|encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY))
}

impl Writer {
    pub fn of(metadata: &FileMetaData) -> Self {
        let mut words = metadata.created_by().unwrap_or_default().split([' ', '.']);
        match words.next() {
            Some("parquet-cpp") => Self::ArrowCpp(0),
            Some("parquet-cpp-arrow") => Self::ArrowCpp(words.nth(1).and_then(|major| major.parse().ok()).unwrap_or(0)),
            Some(name) if name.starts_with("fastparquet") => Self::Fastparquet,
            _ => Self::Other,
        }
    }

    pub fn has_right_null_counts(self, chunk: &ColumnChunkMetaData) -> bool {
        // It counted no nil in a column that came to it as a dictionary.
        !(matches!(self, Self::ArrowCpp(..6)) && has_dictionary(chunk))
    }

    pub fn null_count(self, chunk: &ColumnChunkMetaData) -> Option<u64> {
        chunk.statistics()?.null_count_opt().filter(|_| self.has_right_null_counts(chunk))
    }

    pub fn has_right_bounds(self, chunk: &ColumnChunkMetaData) -> bool {
        match self {
            // Its dictionaries are pandas' categoricals, whose bounds follow the order of the categories.
            Self::Fastparquet => !has_dictionary(chunk),
            // It compared the bytes of decimals wrongly.
            Self::ArrowCpp(..4) => {
                let is_bytes = matches!(chunk.column_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
                !(is_bytes && chunk.column_descr().converted_type() == ConvertedType::DECIMAL)
            }
            _ => true,
        }
    }
}
