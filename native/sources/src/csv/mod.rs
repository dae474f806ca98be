//! Delimited text. The dataset's schema fixes the types; each file has its own header and delimiter.

mod decode;
mod dialect;
mod fault;
mod head;
mod infer;
mod inspect;
mod preview;
mod records;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use decode::{Builder, CsvDecoder};
pub use dialect::Comment;
use ex_arrow_scan::Result;
use ex_arrow_scan::dataset::Fragment;
use ex_arrow_scan::format::{FileScan, Format};
use ex_arrow_scan::storage::File;
use ex_arrow_scan::work::Work;
use head::Head;
pub use infer::has_decimal_commas;
use infer::{Survey, inspect_file, survey_and_findings};
use inspect::Faults;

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
        let mut survey = Survey::default();
        survey.merge(inspect_file(file, SAMPLE_BYTES, &self.0, &Faults::default())?, true);
        survey.schema(&self.0)
    }

    fn dataset_schema(&self, root: &str, fragments: &[Fragment], open: Open, union: bool) -> Result<SchemaRef> {
        self.0.types.iter().try_for_each(|field| Builder::new(field, &self.0).map(drop))?;
        let (survey, findings) = survey_and_findings(&self.0, &|options, faults| {
            let mut survey = Survey::default();
            let inspect = |file: &File, allowance: u64| inspect_file(file, allowance, options, faults);
            inspect_files(root, fragments, open, union, &inspect, &mut |file| {
                survey.merge(file, union);
                Ok(())
            })?;
            Ok(survey)
        })?;
        self.0.settle(findings);
        survey.schema(&self.0).map_err(|error| error.in_file(if let [only] = fragments { &only.path } else { root }))
    }

    fn scan(&self, scan: FileScan) -> Result<Box<dyn Work>> {
        let mut blocks = Blocks::open(&scan.file, self.0.encoding)?;
        let head = Head::read(&mut blocks, &self.0)?;
        Ok(Split::start(blocks, Arc::new(CsvDecoder::new(&scan, head, self.0.clone())?)))
    }
}
