//! One JSON object on each line.

mod fault;
mod lexer;
mod node;
mod shape;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, Scalar};
use arrow::compute::is_null;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::format::{Adapter, BATCH_ROWS, FileScan, Format};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::types::{conform, repeat};
use ex_arrow_scan::work::Work;
use ex_arrow_scan::{Result, bail, invalid};
use fault::{Cause, MAX_KEYS, Outcome, too_many_keys};
use lexer::{Lexer, Token};
pub use node::Nested;
use node::{Members, Node};
use shape::Shape;

use crate::options::Options;
use crate::text::{Block, Blocks, Decoder, Open, SAMPLE_BYTES, Split, inspect_files, inspect_text};

/// A batch of sparse objects ends after this many nil cells.
const BATCH_NILS: usize = 500_000;

pub struct Ndjson(pub Arc<Options>);

impl Ndjson {
    fn shape(&self, file: &File, allowance: u64) -> Result<Shape> {
        let inspect = |block: &Block| {
            let (mut shape, mut keys) = (Shape::default(), 0);
            each_object(block, &mut |lexer| shape.see_line(lexer, &self.0, &mut keys).map(|()| true))?;
            Ok(shape)
        };
        let mut all = Merged::default();
        inspect_text(Blocks::open(file, self.0.encoding)?, allowance, &boundary, &inspect, &mut |shape| {
            all.add(shape)
        })?;
        Ok(all.shape)
    }

    fn schema_of(&self, shape: &Shape) -> Result<SchemaRef> {
        let columns = shape.columns(&self.0);
        if columns.is_empty() {
            bail!("there is no object with a key; to read such files, name the columns with the :types option");
        }
        for column in &columns {
            Node::new(column.data_type(), &self.0.spelling, false)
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
    fn add(&mut self, shape: Shape) -> Result<()> {
        self.shape.merge(shape, &mut self.keys);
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
        let mut all = Merged::default();
        inspect_files(root, fragments, open, union, &|file, allowance| self.shape(file, allowance), &mut |shape| {
            all.add(shape)
        })?;
        self.0.note_inference();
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
}

impl Decoder for JsonDecoder {
    fn boundary(&self, bytes: &[u8]) -> Option<usize> {
        boundary(bytes)
    }

    fn decode(&self, block: &Block) -> Result<(RecordBatch, usize)> {
        let (request, options) = (&self.adapter.request, &*self.options);
        let mut members = Vec::new();
        for field in request.dataset.schema.fields() {
            let node = request
                .place(field.name())
                .map(|_| Node::new(field.data_type(), &options.spelling, options.is_guessed(field.name())));
            members.push((field.name().as_str(), node.transpose()?));
        }
        let (mut members, mut nils) = (Members::new(members, request.all_columns && options.is_inferred()), 0);
        let length = each_object(block, &mut |lexer| {
            members.push(lexer, &mut nils).map(|()| members.rows < BATCH_ROWS && nils < BATCH_NILS)
        })?;
        let rows = members.rows;
        let arrays =
            members.finish()?.into_iter().zip(self.needed.fields()).map(|(array, field)| self.with_key(array, field));
        Ok((self.adapter.finish(&arrays.collect::<Result<Vec<_>>>()?, rows)?, length))
    }
}

fn boundary(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1)
}

/// Opens the object of each line for `read`, until that gives false. Gives the bytes that were taken.
fn each_object(block: &Block, read: &mut dyn FnMut(&mut Lexer) -> Outcome<bool>) -> Result<usize> {
    let (text, mut start) = (block.text()?, 0);
    for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
        let mut lexer = Lexer::new(&text[start..end]);
        if lexer.peek().is_some() {
            let outcome = lexer.token().and_then(|token| {
                if matches!(token, Token::Object) { read(&mut lexer) } else { Err(Cause::NotAnObject.into()) }
            });
            if !outcome
                .and_then(|wants_more| lexer.end().map(|()| wants_more))
                .map_err(|fault| fault.on_line(block.line_at(start)))?
            {
                return Ok(end);
            }
        }
        start = end + 1;
    }
    Ok(text.len())
}
