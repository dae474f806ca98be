//! What to write, and which choices go together.

use ex_arrow_scan::discover::signs::{CODECS, extension, format_of_name};
use ex_arrow_scan::{Result, bail};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum FileFormat {
    #[default]
    Parquet,
    Ipc,
    /// With this delimiter.
    Csv(u8),
    Ndjson,
    Sqlite,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Codec {
    None,
    Snappy,
    Zstd(i32),
    Lz4,
    Gzip,
}

/// What becomes of data that is already there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Error,
    Append,
    Overwrite,
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub format: FileFormat,
    pub partition_by: Vec<String>,
    /// By default Snappy for Parquet, and none for the other formats.
    pub compression: Option<Codec>,
    pub row_group_size: Option<usize>,
    /// By default, chosen for each column of each row group.
    pub dictionary: Option<bool>,
    pub bloom_filters: Vec<String>,
    /// Whether text that a spreadsheet would run is escaped. By default a dataset keeps it, and one file refuses it.
    pub spreadsheet: Option<bool>,
    /// IPC's stream format in place of its file format.
    pub is_stream: bool,
}

impl Codec {
    pub const ZSTD: Self = Self::Zstd(3);
}

impl FileFormat {
    /// The value of the `:format` option.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Ipc => "ipc",
            Self::Csv(_) => "csv",
            Self::Ndjson => "ndjson",
            Self::Sqlite => "sqlite",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Parquet, Self::Ipc, Self::Csv(b','), Self::Ndjson, Self::Sqlite]
            .into_iter()
            .find(|format| format.name() == name)
    }

    pub fn of_file(path: &str) -> Result<Self> {
        match format_of_name(path).and_then(Self::named) {
            Some(format) => Ok(format),
            None => bail!(
                "the name does not tell a format that can be written; end it in .parquet, .arrow, .csv, .tsv, .ndjson or .sqlite, or give :format"
            ),
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Ndjson)
    }
}

impl Options {
    /// Takes a text file's delimiter and codec, and the form of IPC, from the name.
    pub(crate) fn for_file(mut self, path: &str) -> Result<Self> {
        let name = path.to_ascii_lowercase();
        let suffixes = [(".gz", Codec::Gzip), (".gzip", Codec::Gzip), (".zst", Codec::ZSTD), (".zstd", Codec::ZSTD)];
        let codec = match suffixes.iter().find(|(suffix, _)| name.ends_with(suffix)) {
            Some((_, codec)) => *codec,
            None if CODECS.iter().any(|suffix| name.ends_with(suffix)) => {
                bail!("bzip2 and xz can be read but not written; end the name in .gz or .zst")
            }
            None => Codec::None,
        };
        match (&mut self.format, extension(path).as_deref()) {
            (FileFormat::Csv(delimiter), Some("tsv" | "tab")) => *delimiter = b'\t',
            (FileFormat::Csv(delimiter), Some("psv")) => *delimiter = b'|',
            (FileFormat::Ipc, Some("arrows")) => self.is_stream = true,
            _ => {}
        }
        if self.format.is_text() {
            if std::mem::discriminant(self.compression.get_or_insert(codec)) != std::mem::discriminant(&codec) {
                bail!(
                    "option :compression does not match the name; a text file ends in .gz for :gzip and in .zst for :zstd"
                );
            }
        } else if codec != Codec::None && FileFormat::of_file(path).is_ok() {
            bail!("only CSV and NDJSON are compressed as a whole; leave the last extension out, and use :compression");
        }
        Ok(self)
    }

    pub(crate) fn codec(&self) -> Codec {
        self.compression.unwrap_or(if self.format == FileFormat::Parquet { Codec::Snappy } else { Codec::None })
    }

    pub(crate) fn extension(&self) -> String {
        match (self.format, self.codec()) {
            (FileFormat::Ipc, _) => "arrow".to_owned(),
            (format, Codec::Gzip) if format.is_text() => format!("{}.gz", format.name()),
            (format, Codec::Zstd(_)) if format.is_text() => format!("{}.zst", format.name()),
            (format, _) => format.name().to_owned(),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        use FileFormat::*;
        let format = self.format;
        let misplaced = [
            ("bloom_filters", !self.bloom_filters.is_empty() && format != Parquet),
            ("dictionary", self.dictionary.is_some() && format != Parquet),
            ("row_group_size", self.row_group_size.is_some() && !matches!(format, Parquet | Ipc)),
            ("spreadsheet", self.spreadsheet == Some(true) && !matches!(format, Csv(_))),
        ];
        if let Some((option, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
            bail!("option :{option} does not apply to the format :{}", format.name());
        }
        let allowed = match (format, self.codec()) {
            (Parquet, _)
            | (_, Codec::None)
            | (Ipc, Codec::Zstd(_) | Codec::Lz4)
            | (Csv(_) | Ndjson, Codec::Zstd(_) | Codec::Gzip) => return Ok(()),
            (Ipc, _) => ":none, :lz4 or :zstd",
            (Csv(_) | Ndjson, _) => ":none, :gzip or :zstd",
            (Sqlite, _) => ":none",
        };
        bail!("option :compression must be {allowed} for the format :{}", format.name())
    }
}
