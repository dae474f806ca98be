//! One JSON object on each line.

mod fault;
mod lexer;
mod members;
mod node;
mod objects;
mod shape;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, Scalar};
use arrow::compute::is_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::format::{Adapter, BATCH_ROWS, FileScan, Format, may_be_renamed};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::{conform, repeat};
use ex_arrow_scan::work::Work;
use ex_arrow_scan::{Result, bail, invalid};
use fault::{MAX_KEYS, too_many_keys};
use members::Members;
pub use node::Nested;
use node::Node;
use objects::{boundary, each_object, with_last_of_repeats};
use shape::{Line, Shape};

use crate::findings::Findings;
use crate::options::Options;
use crate::text::{Block, Blocks, Decoder, Open, SAMPLE_BYTES, Split, inspect_files, inspect_text};

/// A batch of sparse objects ends after this many nil cells.
const BATCH_NILS: usize = 500_000;

pub struct Ndjson(pub Arc<Options>);

impl Ndjson {
    fn shape(&self, file: &File, allowance: u64) -> Result<Shape> {
        let inspect = |block: &Block| {
            let (mut shape, mut line) =
                (Shape::default(), Line { options: &self.0, path: file.path(), block, offset: 0, keys: 0 });
            each_object(block, &mut |lexer, offset| {
                line.offset = offset;
                shape.see_line(lexer, &mut line).map(|()| true)
            })?;
            Ok(shape)
        };
        let mut all = Merged::default();
        let inspect = |block: &Block| with_last_of_repeats(block, inspect);
        inspect_text(Blocks::open(file, self.0.encoding)?, allowance, &boundary, &inspect, &mut |shape| {
            all.add(shape, Shape::merge)
        })?;
        Ok(all.shape)
    }

    fn schema_of(&self, shape: &Shape) -> Result<SchemaRef> {
        let columns = shape.columns(&self.0);
        if columns.is_empty() {
            bail!("there is no object with a key; to read such files, name the columns with the :types option");
        }
        for column in &columns {
            Node::new(column.data_type(), &self.0.spelling, false, false)
                .map_err(|error| invalid!("column {:?}: {error}", column.name()))?;
        }
        Ok(Arc::new(Schema::new(columns)))
    }
}

#[derive(Default)]
struct Merged {
    shape: Shape,
    keys: usize,
}

impl Merged {
    fn add(&mut self, shape: Shape, merge: fn(&mut Shape, Shape, &mut usize)) -> Result<()> {
        merge(&mut self.shape, shape, &mut self.keys);
        if self.keys > MAX_KEYS { Err(too_many_keys()) } else { Ok(()) }
    }
}

impl Format for Ndjson {
    fn name(&self) -> &'static str {
        "ndjson"
    }

    fn settings(&self) -> Vec<u8> {
        self.0.encode()
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        self.schema_of(&self.shape(file, SAMPLE_BYTES)?)
    }

    fn dataset_schema(&self, root: &str, fragments: &[Fragment], open: Open, union: bool) -> Result<SchemaRef> {
        let (mut all, mut findings, mut first_keys) = (Merged::default(), Findings::default(), None);
        // A key may first come on any line, so a union has to see them all.
        let inspect = |file: &File, allowance: u64| self.shape(file, if union { u64::MAX } else { allowance });
        inspect_files(root, fragments, open, union, &inspect, &mut |shape| {
            if first_keys.is_none() && !union {
                first_keys = Some(shape.keys().count());
                findings.usual_keys =
                    shape.keys().filter(|(_, is_usual)| *is_usual).map(|(key, _)| key.clone()).collect();
            }
            all.add(shape, Shape::merge_file)
        })?;
        findings.later_keys =
            all.shape.keys().skip(first_keys.unwrap_or(usize::MAX)).map(|(key, _)| key.clone()).collect();
        all.shape.check_values(&mut findings)?;
        self.0.settle(findings);
        self.schema_of(&all.shape)
            .map_err(|error| error.in_file(if let [only] = fragments { &only.path } else { root }))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let blocks = Blocks::open(&scan.file, self.0.encoding)?;
        let is_needed = |field: &&FieldRef| scan.request.place(field.name()).is_some();
        let needed =
            Schema::new(scan.request.dataset.schema.fields().iter().filter(is_needed).cloned().collect::<Vec<_>>());
        let decoder = JsonDecoder {
            adapter: Adapter::new(&scan, &needed)?,
            partition: scan.partition(),
            needed,
            options: self.0.clone(),
        };
        Ok(Split::start(blocks, Arc::new(decoder)))
    }
}

struct JsonDecoder {
    adapter: Adapter,
    partition: RecordBatch,
    /// In the dataset's order. Any line may have any of them, partition keys too.
    needed: Schema,
    options: Arc<Options>,
}

impl JsonDecoder {
    /// Lines without a partition key take it from the path.
    fn with_key(&self, array: ArrayRef, field: &FieldRef) -> Result<ArrayRef> {
        let Some(key) = self.partition.column_by_name(field.name()).filter(|_| array.null_count() > 0) else {
            return Ok(array);
        };
        let key = conform(key, field.data_type())?;
        if array.null_count() == array.len() {
            repeat(&key, array.len())
        } else {
            Ok(zip(&is_null(&array)?, &Scalar::new(key), &array)?)
        }
    }

    /// A line that spells a key in two ways has two keys, so its block is read again with exact names alone.
    fn decode_without_repeats(&self, block: &Block) -> Result<(RecordBatch, usize)> {
        let mut has_loose_keys = true;
        let first = self.decode_keys(block, &mut has_loose_keys);
        if has_loose_keys { first } else { self.decode_keys(block, &mut false) }
    }

    fn decode_keys(&self, block: &Block, has_loose_keys: &mut bool) -> Result<(RecordBatch, usize)> {
        let (request, options) = (&self.adapter.request, &*self.options);
        let mut members = Vec::new();
        for field in request.dataset.schema.fields() {
            let (name, is_guessed) = (field.name(), options.is_guessed(field.name()));
            let node = |_| {
                let is_strict = is_guessed && field.data_type().is_nested() && request.needs_all_fields_of(name);
                Node::new(field.data_type(), options.spelling_of(name), is_guessed, is_strict)
            };
            members.push((name.as_str(), request.place(name).map(node).transpose()?));
        }
        let (mut members, mut nils) = (Members::new(members, request.all_columns && options.is_inferred()), 0);
        let length = each_object(block, &mut |lexer, _| {
            lexer.has_loose_keys = *has_loose_keys;
            let outcome = members.push(lexer, &mut nils);
            *has_loose_keys = lexer.has_loose_keys;
            outcome.map(|()| members.rows < BATCH_ROWS && nils < BATCH_NILS)
        })?;
        // The lines at the start of a file stand for its columns.
        if let Some((missing, unknown)) =
            options.findings().filter(|_| block.line == 1).and_then(|findings| members.renamed(findings))
        {
            return Err(may_be_renamed(missing, unknown));
        }
        let rows = members.rows;
        let arrays =
            members.finish()?.into_iter().zip(self.needed.fields()).map(|(array, field)| self.with_key(array, field));
        Ok((self.adapter.finish(&arrays.collect::<Result<Vec<_>>>()?, rows)?, length))
    }
}

impl Decoder for JsonDecoder {
    fn boundary(&self, bytes: &[u8]) -> Option<usize> {
        boundary(bytes)
    }

    fn decode(&self, block: &Block) -> Result<(RecordBatch, usize)> {
        with_last_of_repeats(block, |block| self.decode_without_repeats(block))
    }
}
