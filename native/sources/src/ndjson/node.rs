//! Builds columns of any type from JSON values.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, NullBufferBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use ex_arrow_scan::Result;

use super::fault::{Cause, MAX_NILS, Outcome};
use super::lexer::{Lexer, Token};
use super::members::Members;
use crate::cell::{Column, NON_FINITE, Spelling};

/// `nils` in its methods counts the nil cells of the batch, which no text accounts for.
pub struct Node<'a> {
    data_type: DataType,
    is_guessed: bool,
    spelling: &'a Spelling,
    body: Body<'a>,
    valid: NullBufferBuilder,
    /// Where the items of each list or map end.
    offsets: Vec<i32>,
}

enum Body<'a> {
    Flat(Box<Column<'a>>),
    List(FieldRef, Box<Node<'a>>),
    Map(Box<(Column<'a>, Node<'a>)>),
    Struct(Box<Members<'a>>),
}

impl<'a> Node<'a> {
    /// With `is_strict`, a key that a struct lacks is an error.
    pub fn new(data_type: &DataType, spelling: &'a Spelling, is_guessed: bool, is_strict: bool) -> Result<Self> {
        let child = |field: &FieldRef| Self::new(field.data_type(), spelling, is_guessed, is_strict);
        let body = match data_type {
            DataType::List(item) | DataType::FixedSizeList(item, _) => Body::List(item.clone(), Box::new(child(item)?)),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                Body::Map(Box::new((Column::new(pair[0].data_type(), spelling, false)?, child(&pair[1])?)))
            }
            DataType::Struct(fields) => {
                let members = fields
                    .iter()
                    .map(|field| Ok((field.name().as_str(), Some(child(field)?))))
                    .collect::<Result<_>>()?;
                Body::Struct(Box::new(Members::new(members, is_strict)))
            }
            flat => Body::Flat(Box::new(Column::new(flat, spelling, is_guessed)?)),
        };
        Ok(Self {
            data_type: data_type.clone(),
            is_guessed,
            spelling,
            body,
            valid: NullBufferBuilder::new(0),
            offsets: vec![0],
        })
    }

    pub fn push(&mut self, lexer: &mut Lexer, nils: &mut usize) -> Outcome<()> {
        let mark = lexer.mark();
        let fits = match (lexer.token()?, &mut self.body) {
            (Token::Null, _) => {
                self.push_nil(nils);
                true
            }
            (Token::String(text), _) if self.spelling.is_listed_null(&text) => {
                self.push_nil(nils);
                true
            }
            (Token::Number(text) | Token::Boolean(text), Body::Flat(column)) => {
                *column.data_type() != DataType::BinaryView && column.push(text)
            }
            (Token::String(text), Body::Flat(column)) => {
                let is_guessed_otherwise = self.is_guessed && !column.is_text() && !column.data_type().is_temporal();
                ((!is_guessed_otherwise || NON_FINITE.contains(&&*text)) && column.push(&text))
                    || self.spelling.is_missing(&text).then(|| column.push_nil()).is_some()
            }
            (_, Body::Flat(column)) => column.is_text() && column.push(lexer.value_at(mark)?),
            (Token::Array, Body::List(_, items)) => {
                let mut count = 0;
                while lexer.has_more(b']')? {
                    items.push(lexer, nils)?;
                    count += 1;
                }
                self.end_items(count);
                !matches!(self.data_type, DataType::FixedSizeList(_, size) if size != count)
            }
            (Token::Object, Body::Map(pairs)) => {
                let mut count = 0;
                while lexer.has_more(b'}')? {
                    let key = lexer.key()?;
                    if !pairs.0.push(&key) {
                        return Err(Cause::Misfit(format!("{key:?}"), pairs.0.data_type().clone()).into());
                    }
                    pairs.1.push(lexer, nils)?;
                    count += 1;
                }
                self.end_items(count);
                true
            }
            (Token::Object, Body::Struct(members)) => {
                members.push(lexer, nils)?;
                self.valid.append_non_null();
                true
            }
            _ => false,
        };
        match (fits, *nils > MAX_NILS) {
            (true, false) => Ok(()),
            (true, true) => Err(Cause::TooManyNils.into()),
            _ => Err(Cause::Misfit(lexer.value_at(mark)?.to_owned(), self.data_type.clone()).into()),
        }
    }

    fn end_items(&mut self, count: i32) {
        self.offsets.push(self.offsets[self.offsets.len() - 1] + count);
        self.valid.append_non_null();
    }

    pub fn push_nil(&mut self, nils: &mut usize) {
        *nils += 1;
        match &mut self.body {
            Body::Flat(column) => return column.push_nil(),
            Body::Struct(members) => members.end_row(nils),
            Body::List(..) | Body::Map(..) => self.offsets.push(self.offsets[self.offsets.len() - 1]),
        }
        self.valid.append_null();
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.valid.len();
        let (nulls, offsets) = (self.valid.finish(), OffsetBuffer::new(self.offsets.into()));
        Ok(match (self.body, &self.data_type) {
            (Body::Flat(column), _) => column.finish()?,
            (Body::List(item, items), data_type) => {
                cast(&ListArray::try_new(item, offsets, items.finish()?, nulls)?, data_type)?
            }
            (Body::Map(pairs), DataType::Map(entries, _)) if let DataType::Struct(pair) = entries.data_type() => {
                let (keys, values) = *pairs;
                let pairs = StructArray::try_new(pair.clone(), vec![keys.finish()?, values.finish()?], None)?;
                Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, false)?)
            }
            (Body::Struct(members), DataType::Struct(fields)) => {
                Arc::new(StructArray::try_new_with_length(fields.clone(), members.finish()?, nulls, rows)?)
            }
            _ => unreachable!("the body was made for the type"),
        })
    }
}

/// A column of another format whose cells hold JSON.
pub struct Nested<'a>(Node<'a>, usize);

impl Nested<'_> {
    pub fn new(data_type: &DataType) -> Result<Self> {
        static JSON: Spelling = Spelling { decimal: None, nulls: None, dates: Vec::new(), floors_nanos: false };
        Ok(Self(Node::new(data_type, &JSON, false, false)?, 0))
    }

    /// False for text that does not fit, after which the column is of no use.
    pub fn push(&mut self, text: &str) -> bool {
        let mut lexer = Lexer::new(text);
        self.0.push(&mut lexer, &mut self.1).and_then(|()| lexer.end()).is_ok()
    }

    pub fn finish(self) -> Result<ArrayRef> {
        self.0.finish()
    }
}
