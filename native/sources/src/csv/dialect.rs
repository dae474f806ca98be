//! How one file marks its fields and records.

use std::borrow::Cow;

use crate::options::Options;

/// The quote of a file without quoting: a byte that UTF-8 does not have.
const NO_QUOTE: u8 = 0xff;

/// The start of the lines to skip. It is empty by default, and then no line is skipped.
#[derive(Clone, Copy, Default)]
pub struct Comment {
    bytes: [u8; 8],
    length: usize,
}

impl Comment {
    pub fn new(text: &str) -> Option<Self> {
        let mut comment = Self { length: text.len(), ..Self::default() };
        comment.bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        (!text.is_empty() && !text.contains(['\r', '\n'])).then_some(comment)
    }

    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.length > 0
    }

    pub fn starts(&self, line: &[u8]) -> bool {
        self.is_set() && line.starts_with(&self.bytes[..self.length])
    }
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    /// Within quotes, it takes the meaning from a quote or from itself. A doubled quote always is one.
    pub escape: Option<u8>,
    pub comment: Comment,
    /// Spaces after a delimiter are not part of the field.
    pub is_padded: bool,
    /// A line of bare delimiters is a row of nils, and not a spreadsheet's empty row.
    pub keeps_empty_rows: bool,
    /// Nobody has said how quotes are escaped, so `"a\"b"` is refused and not taken for a bare field.
    pub doubts_backslashes: bool,
    /// The file may have no quoting, so a quoted field whose lines are rows by themselves is refused.
    pub doubts_quotes: bool,
}

impl Dialect {
    pub fn new(delimiter: u8, options: &Options) -> Self {
        let quote = options.quote.unwrap_or(Some(b'"')).unwrap_or(NO_QUOTE);
        let found = options.findings().is_some_and(|findings| findings.has_backslashes).then_some(b'\\');
        Self {
            delimiter,
            quote,
            escape: options.escape.or(found).filter(|escape| *escape != quote),
            comment: options.comment,
            is_padded: false,
            keeps_empty_rows: false,
            doubts_backslashes: options.escape.or(found).is_none(),
            doubts_quotes: false,
        }
    }

    /// A quote opens a field only at its start. Anywhere else it is a character, as in `5" disk`.
    #[inline(always)]
    pub fn opens(&self, bytes: &[u8], quote: usize) -> bool {
        let before = bytes[..quote].iter().rfind(|byte| !self.is_padded || **byte != b' ');
        before.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte))
    }

    /// The text between a field's quotes, without its escapes.
    pub fn unescaped<'a>(&self, raw: &'a str) -> Cow<'a, str> {
        let (quote, escape) = (char::from(self.quote), char::from(self.escape.unwrap_or(self.quote)));
        let (mut value, mut rest) = (String::with_capacity(raw.len()), raw);
        while let Some(at) = memchr::memchr2(quote as u8, escape as u8, rest.as_bytes()) {
            // Both are ASCII. An escape before any other character is itself.
            let is_pair = rest[at + 1..].starts_with([quote, escape]);
            let kept = at + usize::from(is_pair);
            value.push_str(&rest[..at]);
            value.push_str(&rest[kept..=kept]);
            rest = &rest[kept + 1..];
        }
        (value + rest).into()
    }
}
