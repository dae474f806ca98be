//! Finds the objects in a block of lines. A line may have several, as some log shippers write them.

use std::collections::HashMap;
use std::ops::Range;

use ex_arrow_scan::Result;

use super::fault::{Cause, Outcome};
use super::lexer::{Lexer, Token};
use crate::text::Block;

/// The end of the last whole line or, in a line that goes on, of its last whole object.
pub fn boundary(bytes: &[u8]) -> Option<usize> {
    let last_line = memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes));
    last_line.map(|at| at + 1).or_else(|| {
        let text = bytes.utf8_chunks().next()?.valid();
        let (mut lexer, mut end) = (Lexer::new(text), None);
        while lexer.peek() == Some(b'{') && lexer.skip_value().is_ok() {
            end = Some(lexer.position());
        }
        end
    })
}

/// Opens each object for `read`, which also gets the offset of its line, until that gives false.
/// Gives the bytes that were taken.
pub fn each_object(block: &Block, read: &mut dyn FnMut(&mut Lexer, usize) -> Outcome<bool>) -> Result<usize> {
    let (text, mut start) = (block.text()?, 0);
    for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
        let mut lexer = Lexer::new(&text[start..end]);
        while lexer.peek().is_some() {
            let mut object = || {
                let wants_more = if let Token::Object = lexer.token()? {
                    read(&mut lexer, start)?
                } else {
                    return Err(Cause::NotAnObject.into());
                };
                if lexer.peek() == Some(b'{') { Ok(wants_more) } else { lexer.end().map(|()| wants_more) }
            };
            if !object().map_err(|fault| fault.on_line(block.line_at(start)))? {
                return Ok(start + lexer.position());
            }
        }
        start = end + 1;
    }
    Ok(text.len())
}

/// Of a repeated key the last value wins, as in JavaScript and Python. Repeats are rare, so `read`
/// is to fail at one, and then gets the block again without them. Every line keeps its place.
pub fn with_last_of_repeats<T>(block: &Block, read: impl Fn(&Block) -> Result<T>) -> Result<T> {
    read(block).or_else(|error| {
        let mut bytes = block.bytes.to_vec();
        // The objects before a fault are all that a reader gets to.
        let _ = each_object(block, &mut |lexer, line| drop_repeats(lexer, &mut bytes[line..]).map(|()| true));
        if bytes == block.bytes { Err(error) } else { read(&Block { bytes: bytes.into(), line: block.line }) }
    })
}

/// Reads the rest of an open object, and rewrites it in `line`, which is a copy of the lexer's text.
fn drop_repeats(lexer: &mut Lexer, line: &mut [u8]) -> Outcome<()> {
    let (mut members, mut places) = (Vec::<Range<usize>>::new(), HashMap::new());
    let (mut whole, mut has_repeats) = (lexer.position()..lexer.position(), false);
    while lexer.has_more(b'}')? {
        let start = lexer.position();
        let place = *places.entry(lexer.key()?).or_insert(members.len());
        drop_repeats_in_value(lexer, line)?;
        whole.end = lexer.position();
        has_repeats |= place < members.len();
        match members.get_mut(place) {
            Some(earlier) => *earlier = start..whole.end,
            None => members.push(start..whole.end),
        }
    }
    if has_repeats {
        let mut kept = members.into_iter().map(|member| &line[member]).collect::<Vec<_>>().join(&b',');
        kept.resize(whole.len(), b' ');
        line[whole].copy_from_slice(&kept);
    }
    Ok(())
}

fn drop_repeats_in_value(lexer: &mut Lexer, line: &mut [u8]) -> Outcome<()> {
    match lexer.token()? {
        Token::Object => drop_repeats(lexer, line)?,
        Token::Array => {
            while lexer.has_more(b']')? {
                drop_repeats_in_value(lexer, line)?;
            }
        }
        _ => {}
    }
    Ok(())
}
