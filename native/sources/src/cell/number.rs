//! Numbers from text. None is truncated, wrapped or clamped.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{Decimal256Type, i256};
pub use ex_arrow_scan::types::EXACT_IN_FLOAT;

/// The common case: at most 18 digits, with no padding and no plus sign.
#[inline(always)]
pub fn short_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.is_empty() || digits.len() > 18 || (digits[0] == b'0' && digits.len() > 1) {
        return None;
    }
    let mut value = 0;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if digits.len() < text.len() { -value } else { value })
}

/// Digits that a number would not keep: `007`, or a telephone number with its plus.
#[inline(always)]
pub fn is_code(text: &[u8]) -> bool {
    match text {
        [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.len() > 6 && is_integer(text),
        _ => false,
    }
}

fn unsigned(text: &[u8]) -> &[u8] {
    if let [b'-' | b'+', rest @ ..] = text { rest } else { text }
}

pub fn is_integer(text: &[u8]) -> bool {
    !unsigned(text).is_empty() && unsigned(text).iter().all(u8::is_ascii_digit)
}

/// Also reads `12.0` and `1e3`.
pub fn integer(text: &[u8]) -> Option<i128> {
    lexical_core::parse(text).ok().or_else(|| decimal(text, 38, 0)?.to_i128())
}

/// The nearest float, unless that is another integer, or a zero or infinity that was not meant.
#[inline(always)]
pub fn float(text: &[u8]) -> Option<f64> {
    let value: f64 = lexical_core::parse(text).ok()?;
    ((value != 0.0 && value.abs() < EXACT_IN_FLOAT as f64) || keeps_extreme(text, value)).then_some(value)
}

fn keeps_extreme(text: &[u8], value: f64) -> bool {
    match Digits::of(text) {
        None => !text.iter().any(u8::is_ascii_digit),
        Some(digits) if value == 0.0 => digits.significant() == 0,
        Some(_) => value.is_finite() && (!is_integer(text) || prints_as(text, value)),
    }
}

/// Whether a program that printed this float could have written the text.
pub fn prints_as(text: &[u8], value: f64) -> bool {
    let (text, value) = (unsigned(text), value.abs());
    let places = text.iter().position(|byte| *byte == b'.').map_or(0, |point| text.len() - point - 1);
    places < 1100 && (format!("{value:.places$}").as_bytes() == text || value.to_string().as_bytes() == text)
}

pub fn decimal(text: &[u8], precision: u8, scale: i8) -> Option<i256> {
    let digits = Digits::of(text)?;
    // Arrow would round the places that the scale has no room for.
    if digits.after > i64::from(scale) && digits.significant() > 0 {
        return None;
    }
    parse_decimal::<Decimal256Type>(std::str::from_utf8(text).ok()?, precision, scale).ok()
}

/// How far a number's digits other than zero reach on each side of its point. One may be negative.
#[derive(Clone, Copy, Default)]
pub struct Digits {
    pub before: i64,
    pub after: i64,
}

impl Digits {
    pub fn of(text: &[u8]) -> Option<Self> {
        let text = unsigned(text);
        let (mantissa, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&text[..at], i64::from(lexical_core::parse::<i32>(&text[at + 1..]).ok()?)),
            None => (text, 0),
        };
        let point = mantissa.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(mantissa.len());
        let is_number = match &mantissa[point..] {
            [] => point > 0,
            [b'.', places @ ..] => mantissa.len() > 1 && places.iter().all(u8::is_ascii_digit),
            _ => false,
        };
        let counts = |byte: &u8| matches!(byte, b'1'..=b'9');
        // The power of ten that the digit at an index stands for.
        let power = |index: usize| point as i64 - index as i64 - i64::from(index < point) + exponent;
        let reach = mantissa.iter().position(counts).zip(mantissa.iter().rposition(counts));
        is_number.then(|| {
            reach.map_or_else(Self::default, |(first, last)| Self { before: power(first) + 1, after: -power(last) })
        })
    }

    pub fn significant(self) -> i64 {
        self.before + self.after
    }

    pub fn max(self, other: Self) -> Self {
        Self { before: self.before.max(other.before), after: self.after.max(other.after) }
    }
}

/// Rewrites a number as programs write it. With a decimal `mark`, it may have thousands
/// separators, and an accountant's brackets or trailing minus.
pub fn plain<'a>(mut text: &[u8], mark: Option<u8>, out: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    out.clear();
    if let [0xef, 0xbc, ..] | [b'-', 0xef, 0xbc, ..] = text {
        return plain(narrowed(text)?.as_bytes(), mark, out);
    }
    let magnitude = match text {
        [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => Some(rest),
        [b'(', rest @ .., b')'] | [rest @ .., b'-']
            if mark.is_some() && rest.last().is_some_and(u8::is_ascii_digit) =>
        {
            Some(rest)
        }
        _ => None,
    };
    if let Some(magnitude) = magnitude {
        out.push(b'-');
        text = magnitude;
    } else if let ([b'+', rest @ ..], Some(_)) = (text, mark) {
        out.push(b'+');
        text = rest;
    }
    let Some(mark) = mark else {
        out.extend_from_slice(text);
        return Some(out);
    };
    let point = text.iter().position(|byte| *byte == mark);
    ungroup(&text[..point.unwrap_or(text.len())], if mark == b',' { "." } else { "," }, point.is_some(), out)?;
    if let Some(point) = point {
        out.push(b'.');
        out.extend_from_slice(&text[point + 1..]);
    }
    Some(out)
}

/// East Asian keyboards type digits and signs in their full-width forms, which follow ASCII's order.
fn narrowed(text: &[u8]) -> Option<String> {
    let narrow = |wide: char| match wide {
        '！'..='～' => char::from_u32(u32::from(wide) - 0xfee0),
        _ => wide.is_ascii().then_some(wide),
    };
    std::str::from_utf8(text).ok()?.chars().map(narrow).collect()
}

fn ungroup(whole: &[u8], other_mark: &str, has_places: bool, out: &mut Vec<u8>) -> Option<()> {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (lead, mut rest) = whole.split_at(digits(whole));
    let separators = [other_mark, "\u{a0}", "\u{202f}", "'", "’", " "];
    let Some(separator) = separators.into_iter().find(|separator| rest.starts_with(separator.as_bytes())) else {
        out.extend_from_slice(whole);
        return (!rest.contains(&other_mark.as_bytes()[0])).then_some(());
    };
    // Digits between plain spaces are more often a telephone number.
    if !(1..=3).contains(&lead.len()) || lead[0] == b'0' || (separator == " " && !has_places) {
        return None;
    }
    out.extend_from_slice(lead);
    while !rest.is_empty() {
        let after = rest.strip_prefix(separator.as_bytes())?;
        let group;
        (group, rest) = after.split_at(digits(after));
        let is_lakh = group.len() == 2 && separator == "," && !rest.is_empty();
        if group.len() != 3 && !is_lakh {
            return None;
        }
        out.extend_from_slice(group);
    }
    Some(())
}
