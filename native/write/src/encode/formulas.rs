//! Text that a spreadsheet takes for a formula.

use ex_arrow_scan::types::excerpt;
use ex_arrow_scan::{Error, invalid};

/// Some spreadsheets take the full-width form of a sign too.
const EQUALS: [char; 2] = ['=', '＝'];
const OTHER_SIGNS: [char; 6] = ['+', '-', '@', '＋', '－', '＠'];

/// Some spreadsheets skip blanks before the sign.
fn without_blanks(text: &str) -> &str {
    text.trim_start_matches(|blank: char| blank.is_whitespace() || blank.is_control())
}

/// Whether a spreadsheet may take the text for anything but text.
pub(super) fn starts_formula(text: &str) -> bool {
    let start = without_blanks(text);
    text.starts_with(['\t', '\r', '\n']) || start.starts_with(EQUALS) || start.starts_with(OTHER_SIGNS)
}

/// Whether opening the text would run something: a formula, a function, or a program through DDE's `|`.
/// A telephone number, a negative number or an `@name` runs nothing.
#[inline]
pub(super) fn would_run(text: &str) -> bool {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    let start = without_blanks(text);
    start.starts_with(EQUALS) || (start.starts_with(OTHER_SIGNS) && (start.contains('|') || has_call(start)))
}

fn has_call(text: &str) -> bool {
    let is_name =
        |before: &str| before.trim_end_matches(|digit: char| digit.is_ascii_digit()).ends_with(char::is_alphabetic);
    // Blanks may stand before the bracket. In prose, the word before them is seldom in capitals.
    let is_spaced_name = |before: &str, after: &str| {
        let word = before.trim_end().rsplit(|other: char| !other.is_alphanumeric()).next().unwrap_or_default();
        is_name(word) && (after.starts_with('"') || (word.len() > 2 && !word.contains(char::is_lowercase)))
    };
    text.match_indices('(').any(|(at, _)| is_name(&text[..at]) || is_spaced_name(&text[..at], &text[at + 1..]))
}

/// `cell` says where the text is.
pub(super) fn refuse(cell: &str, text: &str) -> Error {
    invalid!(
        "{cell}: a spreadsheet would run {:?} as a formula; pass spreadsheet: true to escape it, or spreadsheet: false to keep it as it is",
        excerpt(text)
    )
}
