//! Reads one JSON value a token at a time. Numbers stay text, so that none is rounded on the way
//! to its column, and the `NaN` and `Infinity` that Python writes are numbers.

use std::borrow::Cow;

use ex_arrow_scan::types::MAX_DEPTH;
use memchr::memchr2;

use super::fault::{Cause, Outcome};

pub enum Token<'a> {
    Null,
    Boolean(&'a str),
    Number(&'a str),
    String(Cow<'a, str>),
    /// Its items follow: see [`Lexer::has_more`].
    Array,
    Object,
}

pub struct Lexer<'a> {
    /// A key may stand for a name in another letter case. Whoever finds both in one object clears this.
    pub has_loose_keys: bool,
    text: &'a str,
    position: usize,
    depth: usize,
    /// The last token opened an array or an object.
    is_first: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { has_loose_keys: true, text, position: 0, depth: 0, is_first: false }
    }

    fn expected<T>(&self, what: &'static str) -> Outcome<T> {
        Err(Cause::Syntax { expected: what, byte: self.position + 1 }.into())
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.position) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.position += 1,
                other => return other.copied(),
            }
        }
    }

    /// Passes over `text` if it comes next.
    #[inline(always)]
    pub fn eats(&mut self, text: &str) -> bool {
        let is_next = self.peek().is_some() && self.rest().starts_with(text.as_bytes());
        self.position += if is_next { text.len() } else { 0 };
        is_next
    }

    #[inline(always)]
    pub fn token(&mut self) -> Outcome<Token<'a>> {
        Ok(match self.peek() {
            Some(b'"') => Token::String(self.string()?),
            Some(open @ (b'[' | b'{')) => {
                (self.position, self.depth, self.is_first) = (self.position + 1, self.depth + 1, true);
                if self.depth > MAX_DEPTH {
                    return Err(Cause::TooDeep.into());
                }
                if open == b'[' { Token::Array } else { Token::Object }
            }
            Some(b'n') if self.eats("null") => Token::Null,
            Some(b't') if self.eats("true") => Token::Boolean("true"),
            Some(b'f') if self.eats("false") => Token::Boolean("false"),
            _ => Token::Number(self.number()?),
        })
    }

    #[inline(always)]
    fn number(&mut self) -> Outcome<&'a str> {
        let (bytes, start) = (self.rest(), self.position);
        let digits = |from: usize| bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let sign = usize::from(bytes.first() == Some(&b'-'));
        let mut end = sign + digits(sign);
        if end == sign || (bytes[sign] == b'0' && end > sign + 1) {
            return ["NaN", "Infinity", "-Infinity"]
                .into_iter()
                .find(|word| self.eats(word))
                .map_or_else(|| self.expected("a value"), Ok);
        }
        if let [b'.', b'0'..=b'9', ..] = bytes[end..] {
            end += 1 + digits(end + 1);
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = bytes[end..] {
            end += 2 + digits(end + 2);
        }
        self.position += end;
        Ok(&self.text[start..self.position])
    }

    #[inline(always)]
    fn string(&mut self) -> Outcome<Cow<'a, str>> {
        let (bytes, start) = (self.text.as_bytes(), self.position);
        let (mut at, mut has_escapes) = (start + 1, false);
        loop {
            let Some(ahead) = bytes.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) else {
                return self.expected("a string that ends");
            };
            at += ahead;
            if bytes[at] == b'"' {
                break;
            }
            (at, has_escapes) = (at + 2, true);
        }
        let value = if has_escapes {
            let Some(value) = unescaped(&self.text[start + 1..at]) else {
                return self.expected("a string with valid escapes");
            };
            Cow::Owned(value)
        } else {
            Cow::Borrowed(&self.text[start + 1..at])
        };
        self.position = at + 1;
        Ok(value)
    }

    /// Whether the open array or object, which ends with `close`, has another item.
    #[inline(always)]
    pub fn has_more(&mut self, close: u8) -> Outcome<bool> {
        match (self.peek(), std::mem::take(&mut self.is_first)) {
            (Some(byte), _) if byte == close => (self.position, self.depth) = (self.position + 1, self.depth - 1),
            (Some(b','), false) => {
                self.position += 1;
                return Ok(true);
            }
            (Some(_), true) => return Ok(true),
            _ => {
                return self.expected(if close == b'}' { "a comma or }" } else { "a comma or ]" });
            }
        }
        Ok(false)
    }

    pub fn key(&mut self) -> Outcome<Cow<'a, str>> {
        if self.peek() != Some(b'"') {
            return self.expected("a key in double quotes");
        }
        let key = self.string()?;
        if self.eats(":") { Ok(key) } else { self.expected("a colon") }
    }

    pub fn skip_value(&mut self) -> Outcome<()> {
        match self.token()? {
            Token::Array => {
                while self.has_more(b']')? {
                    self.skip_value()?;
                }
            }
            Token::Object => {
                while self.has_more(b'}')? {
                    self.key()?;
                    self.skip_value()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Where the next value starts, for [`Self::value_at`].
    #[inline(always)]
    pub fn mark(&self) -> (usize, usize) {
        (self.position, self.depth)
    }

    /// Goes back to a mark, and passes over the whole value there, whose text it gives.
    pub fn value_at(&mut self, mark: (usize, usize)) -> Outcome<&'a str> {
        (self.position, self.depth) = mark;
        self.skip_value()?;
        Ok(self.text[mark.0..self.position].trim_ascii_start())
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn end(&mut self) -> Outcome<()> {
        if self.peek().is_none() { Ok(()) } else { self.expected("the end of the line") }
    }
}

/// Half a surrogate pair, which JavaScript writes of a string that was cut, becomes U+FFFD.
fn unescaped(mut rest: &str) -> Option<String> {
    let mut value = String::with_capacity(rest.len());
    let mut units = Vec::new();
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        value.push_str(&rest[..at]);
        rest = &rest[at..];
        while let Some(digits) = rest.strip_prefix("\\u") {
            let (digits, after) = digits.split_at_checked(4).filter(|(digits, _)| !digits.starts_with('+'))?;
            units.push(u16::from_str_radix(digits, 16).ok()?);
            rest = after;
        }
        if !units.is_empty() {
            value.extend(
                char::decode_utf16(units.drain(..)).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)),
            );
            continue;
        }
        value.push(match rest.as_bytes().get(1)? {
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            same @ (b'"' | b'\\' | b'/') => char::from(*same),
            _ => return None,
        });
        rest = &rest[2..];
    }
    Some(value + rest)
}
