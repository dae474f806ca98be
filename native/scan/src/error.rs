//! The one error type. Its `Display` is the message that users read.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::error::ArrowError;
use parquet::errors::ParquetError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Bad input: a path, an option, an expression or the bytes of a file.
    #[error("{0}")]
    Invalid(String),
    /// A file or an object that was listed is not there.
    #[error("{0}")]
    Missing(&'static str),
    #[error("{path}: {cause}")]
    InFile { path: String, cause: String },
    /// The work does not fit in the memory limit.
    #[error("{0}")]
    Exhausted(String),
    #[error("the work was cancelled")]
    Cancelled,
    /// A panic. The decoders also panic on some damaged files.
    #[error("damaged input or an internal error: {0}")]
    Panic(String),
}

/// Builds an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Returns an [`Error::Invalid`] from a format string.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::invalid!($($message)*)) };
}

impl Error {
    /// Names the file at fault, unless the error already does.
    pub fn in_file(self, path: &str) -> Self {
        match self {
            Self::Invalid(_) | Self::Missing(_) | Self::Panic(_) => {
                Self::InFile { path: path.to_owned(), cause: self.to_string() }
            }
            other => other,
        }
    }

    fn from_foreign(error: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(own) = error.downcast_ref::<Self>() {
            own.clone()
        } else if let Some(io) = error.downcast_ref::<std::io::Error>() {
            io.get_ref().map_or_else(|| Self::Invalid(io.to_string()), |inner| Self::from_foreign(inner))
        } else if let Some(arrow) = error.downcast_ref::<ArrowError>() {
            match arrow {
                ArrowError::ExternalError(inner) => Self::from_foreign(inner.as_ref()),
                ArrowError::IoError(_, inner) => Self::from_foreign(inner),
                ArrowError::ParquetError(text) | ArrowError::InvalidArgumentError(text) => {
                    Self::Invalid(text.trim_start_matches("External: ").to_owned())
                }
                ArrowError::CastError(text) | ArrowError::ComputeError(text) | ArrowError::ParseError(text) => {
                    Self::Invalid(text.clone())
                }
                ArrowError::DivideByZero => invalid!("division by zero"),
                other => Self::Invalid(other.to_string()),
            }
        } else if let Some(ParquetError::External(inner)) = error.downcast_ref() {
            Self::from_foreign(inner.as_ref())
        } else {
            Self::Invalid(error.to_string())
        }
    }
}

macro_rules! from_foreign {
    ($($foreign:ty),*) => {$(
        impl From<$foreign> for Error {
            fn from(error: $foreign) -> Self {
                Self::from_foreign(&error)
            }
        }
    )*};
}
from_foreign!(std::io::Error, ArrowError, ParquetError, object_store::Error);

impl From<Error> for ParquetError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Runs `task` and turns a panic into an error.
pub fn guarded<T>(task: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|payload| Err(from_panic(payload)))
}

pub fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref::<&str>().copied());
    Error::Panic(text.unwrap_or("unknown cause").to_owned())
}
