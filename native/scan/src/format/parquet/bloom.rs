//! Bloom filters, which hash a value's bytes as the file stores them.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use bytes::Bytes;
use parquet::basic::Type;
use parquet::bloom_filter::Sbbf;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::storage::{File, Reader};

/// With more values than this, one of them nearly always passes by chance.
const MAX_VALUES: usize = 1024;
const MAX_FILTER_BYTES: usize = 128 << 20;

/// True only if the chunk, whose values are of type `stored`, surely holds none of `values`.
pub fn rules_out(file: &File, chunk: &ColumnChunkMetaData, stored: &DataType, values: &ArrayRef) -> bool {
    let check = || {
        chunk.bloom_filter_offset().filter(|_| values.len() <= MAX_VALUES)?;
        let candidates = stored_bytes(chunk, stored, values)?;
        let filter = Sbbf::read_from_column_chunk(chunk, &Source(file)).ok()??;
        Some(filter.num_blocks() > 0 && candidates.iter().all(|bytes| !filter.check(bytes.as_slice())))
    };
    check().unwrap_or(false)
}

/// Every way in which a value equal to one of `values` can be stored, where that is known.
/// Cutting a value to the stored width can only add a candidate that is not needed.
fn stored_bytes(chunk: &ColumnChunkMetaData, stored: &DataType, values: &ArrayRef) -> Option<Vec<Vec<u8>>> {
    let physical = chunk.column_type();
    let wanted = values.data_type();
    if wanted.is_floating() && matches!(physical, Type::FLOAT | Type::DOUBLE) {
        let floats = cast(values, &DataType::Float64).ok()?;
        let spellings = floats
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .flat_map(|value| [*value, if *value == 0.0 { -*value } else { *value }]);
        let bytes = |value: f64| {
            if physical == Type::FLOAT { (value as f32).to_le_bytes().to_vec() } else { value.to_le_bytes().to_vec() }
        };
        return spellings.map(|value| (!value.is_nan()).then(|| bytes(value))).collect();
    }
    if wanted != stored && !(wanted.is_integer() && stored.is_integer()) {
        return None;
    }
    let integers = match wanted {
        DataType::Utf8View => return Some(values.as_string_view().bytes_iter().map(<[u8]>::to_vec).collect()),
        DataType::BinaryView => return Some(values.as_binary_view().bytes_iter().map(<[u8]>::to_vec).collect()),
        DataType::FixedSizeBinary(_) => {
            return Some(values.as_fixed_size_binary().iter().flatten().map(<[u8]>::to_vec).collect());
        }
        DataType::Decimal128(..) => values.clone(),
        DataType::Date32
        | DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Timestamp(..)
        | DataType::Duration(_) => cast(&cast(values, &DataType::Int64).ok()?, &DataType::Decimal128(20, 0)).ok()?,
        _ if wanted.is_integer() => cast(values, &DataType::Decimal128(20, 0)).ok()?,
        _ => return None,
    };
    let bytes = |value: &i128| match physical {
        Type::INT32 => Some(value.to_le_bytes()[..4].to_vec()),
        Type::INT64 => Some(value.to_le_bytes()[..8].to_vec()),
        Type::FIXED_LEN_BYTE_ARRAY => {
            Some(value.to_be_bytes()[16usize.checked_sub(chunk.column_descr().type_length() as usize)?..].to_vec())
        }
        _ => None,
    };
    integers.as_primitive::<Decimal128Type>().values().iter().map(bytes).collect()
}

struct Source<'a>(&'a File);

impl Length for Source<'_> {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Source<'_> {
    type T = Reader;

    fn get_read(&self, start: u64) -> ParquetResult<Reader> {
        let mut reader = self.0.reader();
        std::io::Seek::seek(&mut reader, std::io::SeekFrom::Start(start))?;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if length > MAX_FILTER_BYTES {
            return Err(crate::invalid!("a bloom filter is too large").into());
        }
        Ok(self.0.read(start..start.saturating_add(length as u64))?)
    }
}
