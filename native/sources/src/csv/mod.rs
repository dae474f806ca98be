//! Delimited text. The dataset's schema fixes the types; each file has its own header and delimiter.

mod decode;
mod head;
mod infer;
mod preview;
mod records;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use decode::{Builder, CsvDecoder};
use ex_arrow_scan::Result;
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::format::{FileScan, Format};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::work::Work;
use head::Head;
use infer::Survey;
pub use infer::has_decimal_commas;

use crate::options::Options;
use crate::text::{Blocks, Open, SAMPLE_BYTES, Split, inspect_files};

pub struct Csv(pub Arc<Options>);

impl Format for Csv {
    fn name(&self) -> &'static str {
        "csv"
    }

    fn settings(&self) -> Vec<u8> {
        self.0.encode()
    }

    fn schema(&self, file: &File) -> Result<SchemaRef> {
        Survey::of_file(file, SAMPLE_BYTES, &self.0)?.schema(&self.0)
    }

    fn dataset_schema(&self, root: &str, fragments: &[Fragment], open: Open, union: bool) -> Result<SchemaRef> {
        self.0.types.iter().try_for_each(|field| Builder::new(field, &self.0).map(drop))?;
        let mut survey = Survey::default();
        inspect_files(
            root,
            fragments,
            open,
            union,
            &|file, allowance| Survey::of_file(file, allowance, &self.0),
            &mut |file| {
                survey.merge(file, union);
                Ok(())
            },
        )?;
        self.0.note_inference();
        survey.schema(&self.0).map_err(|error| error.in_file(if let [only] = fragments { &only.path } else { root }))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let mut blocks = Blocks::open(&scan.file, self.0.encoding)?;
        let head = Head::read(&mut blocks, &self.0)?;
        Ok(Split::start(blocks, Arc::new(CsvDecoder::new(&scan, head, self.0.clone())?)))
    }
}
