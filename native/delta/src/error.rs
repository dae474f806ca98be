//! The kernel's errors, worded for users.

use delta_kernel::KernelError;
use ex_arrow_scan::storage::remote;
use ex_arrow_scan::{Error, invalid};

pub(crate) fn without_trace(error: KernelError) -> KernelError {
    if let KernelError::Backtraced { source, .. } = error { without_trace(*source) } else { error }
}

pub(crate) fn explain(error: KernelError) -> Error {
    match without_trace(error) {
        KernelError::ObjectStore(error) => remote::explain(error),
        KernelError::Generic(text) => Error::Invalid(text),
        KernelError::Unsupported(text) => {
            invalid!("the Delta table needs what ExArrow lacks: {text}")
        }
        KernelError::FileNotFound(path) => invalid!("the table's file {path} does not exist"),
        KernelError::MissingVersion(version) => {
            invalid!("version {version} does not exist in the table's log")
        }
        error @ (KernelError::Arrow(_) | KernelError::Parquet(_) | KernelError::MalformedJson(_)) => {
            invalid!("cannot read the table's _delta_log: {error}")
        }
        other => Error::Invalid(other.to_string()),
    }
}
