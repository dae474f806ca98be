//! Float statistics that every reader can use. The `parquet` crate declares IEEE 754's total order
//! for them, and has no setting for it. Polars 1 cannot open such a file, and others ignore its bounds.

use ex_arrow_scan::{Result, bail};
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::basic::ColumnOrder;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;

use super::Output;

/// Thrift's bytes for the member `TYPE_ORDER` of the union `ColumnOrder`. Every member takes three.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];

/// After the list of orders come the end of the footer's struct, its length and `PAR1`.
const BYTES_AFTER_ORDERS: u64 = 1 + 4 + 4;

/// Declares the type's own order for every column of a finished file. Without NaN the two orders give the same bounds.
pub(super) fn declare_type_order(output: &mut Output, metadata: &ParquetMetaData) -> Result<()> {
    let orders = metadata.file_metadata().column_orders().map_or(&[][..], Vec::as_slice);
    if !orders.contains(&ColumnOrder::IEEE_754_TOTAL_ORDER) {
        return Ok(());
    }
    let patch = TYPE_ORDER.repeat(orders.len());
    let old = output.overwrite(output.size() - BYTES_AFTER_ORDERS - patch.len() as u64, &patch)?;
    if !old.chunks(3).all(|member| matches!(member, [0x1c | 0x2c, 0, 0])) {
        bail!("the footer does not end with its column orders, so the file was not written");
    }
    Ok(())
}

/// Bounds leave NaN out, and readers that do not know its count would skip it by them. So a chunk with NaN has none.
pub(super) fn drop_bounds_beside_nan(chunk: &mut ArrowColumnChunk) -> Result<()> {
    let close = chunk.close_mut();
    let Some(statistics) =
        close.metadata.statistics().filter(|found| found.nan_count_opt().is_some_and(|nans| nans > 0))
    else {
        return Ok(());
    };
    let nulls = statistics.null_count_opt();
    let counts = match statistics {
        Statistics::Float(_) => Statistics::float(None, None, None, nulls, false),
        Statistics::Double(_) => Statistics::double(None, None, None, nulls, false),
        _ => Statistics::fixed_len_byte_array(None, None, None, nulls, false),
    };
    close.metadata = close.metadata.clone().into_builder().set_statistics(counts).build()?;
    close.column_index = None;
    Ok(())
}
