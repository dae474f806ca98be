//! Parquet, with statistics and a page index. Each column of a row group is a task of its own.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, IntervalUnit, Schema, TimeUnit};
use ex_arrow_scan::types::field_named;
use ex_arrow_scan::{Result, bail, invalid};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::column_order::{declare_type_order, drop_bounds_beside_nan};
use super::types::{convert, holds, in_column, join, refuse, replace_in_schema, without_views};
use super::{Encoder, Output, dictionary};
use crate::options::{Codec, Options};
use crate::task::Task;

/// Columns share a task until it has about this much to encode.
const TASK_BYTES: usize = 1 << 20;
/// Shorter arrays are joined first, which costs less than encoding them one by one.
const SHORT_ROWS: usize = 512;

pub(crate) struct Layout {
    descriptor: SchemaDescriptor,
    properties: Arc<WriterProperties>,
    columns: Vec<Column>,
    dictionary: Option<bool>,
}

struct Column {
    field: FieldRef,
    plain: ArrowRowGroupWriterFactory,
    with_dictionary: ArrowRowGroupWriterFactory,
}

/// Parquet has no unit of seconds: other readers would see bare integers.
fn without_seconds(leaf: &DataType) -> Option<DataType> {
    match leaf {
        DataType::Timestamp(TimeUnit::Second, zone) => Some(DataType::Timestamp(TimeUnit::Millisecond, zone.clone())),
        DataType::Time32(TimeUnit::Second) => Some(DataType::Time32(TimeUnit::Millisecond)),
        _ => None,
    }
}

fn is_foreign(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.is_empty(),
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => *scale < 0,
        other => matches!(other, DataType::Interval(IntervalUnit::MonthDayNano) | DataType::FixedSizeBinary(0)),
    }
}

fn describe(schema: &Schema) -> Result<SchemaDescriptor> {
    Ok(ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)?)
}

fn properties(codec: Codec) -> Result<WriterPropertiesBuilder> {
    let compression = match codec {
        Codec::None => Compression::UNCOMPRESSED,
        Codec::Snappy => Compression::SNAPPY,
        Codec::Zstd(level) => Compression::ZSTD(ZstdLevel::try_new(level)?),
        Codec::Lz4 => Compression::LZ4_RAW,
        Codec::Gzip => Compression::GZIP(GzipLevel::default()),
    };
    Ok(WriterProperties::builder().set_compression(compression).set_coerce_types(true).set_write_batch_size(4096))
}

impl Layout {
    pub fn new(schema: &Schema, options: &Options) -> Result<Self> {
        if let Some(field) = schema.fields().iter().find(|field| holds(field.data_type(), is_foreign)) {
            return Err(refuse(field, "Parquet", "IPC"));
        }
        for name in &options.bloom_filters {
            if options.partition_by.contains(name) {
                bail!("in option :bloom_filters: {name:?} is a partition key, which is not stored in the files");
            }
            field_named(schema.fields(), name).map_err(|error| invalid!("in option :bloom_filters: {error}"))?;
        }
        let schema = replace_in_schema(schema, without_seconds);
        let columns = schema
            .fields()
            .iter()
            .map(|field| Column::new(field, options).map_err(in_column(field)))
            .collect::<Result<_>>()?;
        let mut properties = properties(options.codec())?.build();
        add_encoded_arrow_schema_to_metadata(&replace_in_schema(&schema, without_views), &mut properties);
        Ok(Self {
            descriptor: describe(&schema)?,
            properties: Arc::new(properties),
            columns,
            dictionary: options.dictionary,
        })
    }

    pub fn leaf_count(&self) -> usize {
        self.descriptor.num_columns()
    }
}

impl Column {
    /// The library takes its settings from a file's writer. A stand-in file of this column alone
    /// lets each row group choose its own.
    fn new(field: &FieldRef, options: &Options) -> Result<Self> {
        let schema = Arc::new(Schema::new([field.clone()]));
        let root = describe(&schema)?.root_schema_ptr();
        let factory = |has_dictionary: bool| -> Result<_> {
            let mut properties = properties(options.codec())?.set_dictionary_enabled(has_dictionary);
            if options.bloom_filters.contains(field.name()) {
                properties = properties.set_bloom_filter_enabled(true).set_bloom_filter_fpp(0.01);
            }
            let stand_in = SerializedFileWriter::new(Output::default(), root.clone(), Arc::new(properties.build()))?;
            Ok(ArrowRowGroupWriterFactory::try_new(&stand_in, schema.clone())?)
        };
        Ok(Self { field: field.clone(), plain: factory(false)?, with_dictionary: factory(true)? })
    }

    /// One chunk for each leaf of the column.
    fn encode(&self, mut arrays: Vec<ArrayRef>, dictionary: Option<bool>) -> Result<Vec<ArrowColumnChunk>> {
        if arrays.iter().map(|array| array.len()).sum::<usize>() < arrays.len() * SHORT_ROWS {
            arrays = vec![join(&arrays)?];
        }
        let factory =
            if dictionary.unwrap_or_else(|| dictionary::pays(&arrays)) { &self.with_dictionary } else { &self.plain };
        let mut writers = factory.create_column_writers(0)?;
        for array in arrays {
            for (writer, leaf) in
                writers.iter_mut().zip(compute_leaves(&self.field, &convert(&array, without_seconds)?)?)
            {
                writer.write(&leaf)?;
            }
        }
        let mut chunks = writers.into_iter().map(|writer| writer.close()).collect::<Result<Vec<_>, _>>()?;
        chunks.iter_mut().try_for_each(drop_bounds_beside_nan)?;
        Ok(chunks)
    }
}

struct File {
    layout: Arc<Layout>,
    writer: SerializedFileWriter<Output>,
    begun: VecDeque<Vec<Task<Vec<ArrowColumnChunk>>>>,
}

pub(super) fn open(layout: Arc<Layout>, output: Output) -> Result<Box<dyn Encoder>> {
    let writer = SerializedFileWriter::new(output, layout.descriptor.root_schema_ptr(), layout.properties.clone())?;
    Ok(Box::new(File { layout, writer, begun: VecDeque::new() }))
}

impl Encoder for File {
    fn begin(&mut self, group: Vec<RecordBatch>, bytes: usize) {
        let count = self.layout.columns.len();
        let task = |indexes: Range<usize>| {
            let layout = self.layout.clone();
            let columns: Vec<Vec<ArrayRef>> =
                indexes.clone().map(|index| group.iter().map(|batch| batch.column(index).clone()).collect()).collect();
            Task::compute(move || {
                let mut chunks = Vec::new();
                for (column, arrays) in layout.columns[indexes].iter().zip(columns) {
                    chunks.extend(column.encode(arrays, layout.dictionary).map_err(in_column(&column.field))?);
                }
                Ok(chunks)
            })
        };
        let per_task = (count * TASK_BYTES / bytes.max(1)).clamp(1, count);
        let tasks = (0..count).step_by(per_task).map(|start| task(start..count.min(start + per_task))).collect();
        self.begun.push_back(tasks);
    }

    fn store(&mut self) -> Result<()> {
        let mut row_group = self.writer.next_row_group()?;
        for task in self.begun.pop_front().unwrap_or_default() {
            task.wait()?.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut row_group))?;
        }
        row_group.close()?;
        Ok(self.writer.flush()?)
    }

    fn size(&self) -> u64 {
        self.writer.inner().size()
    }

    fn finish(mut self: Box<Self>) -> Result<(Output, Option<ParquetMetaData>)> {
        let metadata = self.writer.finish()?;
        self.writer.flush()?;
        let mut output = std::mem::take(self.writer.inner_mut());
        declare_type_order(&mut output, &metadata)?;
        Ok((output, Some(metadata)))
    }
}
