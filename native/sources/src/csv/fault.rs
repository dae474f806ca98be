//! How a record that cannot be cut into fields is reported.

use ex_arrow_scan::{Error, invalid};

use super::dialect::Dialect;
use super::records::{Fault, MAX_COLUMNS};
use crate::text::{Block, line_end};

const NO_QUOTING: &str = "if quotes are ordinary characters in this file, pass quote: nil";

/// Whether the text has `\"`.
pub fn has_escaped_quote(bytes: &[u8], dialect: &Dialect) -> bool {
    memchr::memmem::find(bytes, &[b'\\', dialect.quote]).is_some()
}

pub fn explain(fault: &Fault, block: &Block, width: usize, dialect: Dialect) -> Error {
    let (Fault::Unclosed(at)
    | Fault::AfterQuote(at)
    | Fault::StrayQuotes(at)
    | Fault::TooWide(at)
    | Fault::Width { at, .. }) = *fault;
    let (line, rest) = (block.line_at(at), &block.bytes[at..]);
    let rest = &rest[..line_end(rest).unwrap_or(rest.len())];
    let hint = if dialect.doubts_backslashes && has_escaped_quote(rest, &dialect) {
        "; if a backslash escapes quotes in this file, pass escape: \"\\\\\"".to_owned()
    } else if rest.starts_with(b"#") && !dialect.comment.is_set() {
        "; if it is a comment, pass comment: \"#\"".to_owned()
    } else if rest.contains(&dialect.quote) {
        format!("; {NO_QUOTING}")
    } else {
        String::new()
    };
    match *fault {
        Fault::Unclosed(_) => invalid!("line {line}: a quote is never closed; the file may be truncated{hint}"),
        Fault::AfterQuote(_) => {
            invalid!(
                "line {line}: text follows the closing quote of a field; a quote inside quotes must be doubled{hint}"
            )
        }
        Fault::StrayQuotes(_) => invalid!(
            "line {line}: a quoted field runs over lines that are whole rows without it; {NO_QUOTING}, and if not, quote: \"\\\"\""
        ),
        Fault::TooWide(_) => invalid!("line {line} has more than the limit of {MAX_COLUMNS} fields"),
        Fault::Width { found, .. } => invalid!(
            "line {line} has {found} field{} separated by {:?}, but the table has {width}; if the line is sound, check the :delimiter, :skip and :decimal options{hint}",
            if found == 1 { "" } else { "s" },
            char::from(dialect.delimiter).to_string()
        ),
    }
}
