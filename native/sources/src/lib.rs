//! CSV, NDJSON, SQLite and TIFF as formats of the scanner.

mod cell;
mod csv;
mod findings;
mod ndjson;
mod options;
mod raster;
mod sqlite;
mod text;

use std::sync::Arc;

use arrow::datatypes::Fields;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::discover::Discovered;
use ex_arrow_scan::format::Format;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::{Result, bail};
use options::Options;

/// The value of a reader's option.
pub enum Setting {
    Flag(bool),
    Number(i64),
    Text(String),
    Texts(Vec<String>),
}

/// Checks the options of the files' format. It may read the start of the first file.
pub fn configure(
    found: &Discovered,
    settings: &[(String, Setting)],
    types: &Fields,
    storage: &Storage,
    run: &Arc<Run>,
) -> Result<Arc<dyn Format>> {
    let mut options = Options::new(&found.format, settings, types)?;
    if let ("csv", Some(first)) = (found.format.as_str(), found.fragments.first()) {
        // A fault of the file is reported later, if the file is needed.
        let has_commas = storage.open(&first.path, run).and_then(|file| csv::has_decimal_commas(&file, &options));
        if has_commas.unwrap_or(false) {
            options.set("decimal", ",".into())?;
        }
    }
    build(&found.format, options)
}

/// Builds a format again from its [`Format::settings`], without IO.
pub fn restore(name: &str, settings: &[u8]) -> Result<Arc<dyn Format>> {
    build(name, Options::decode(settings)?)
}

fn build(name: &str, options: Options) -> Result<Arc<dyn Format>> {
    let options = Arc::new(options);
    Ok(match name {
        "csv" => Arc::new(csv::Csv(options)),
        "ndjson" => Arc::new(ndjson::Ndjson(options)),
        "sqlite" => Arc::new(sqlite::Sqlite(options)),
        "tiff" => Arc::new(raster::Tiff),
        _ => bail!("the format {name} is not supported"),
    })
}
