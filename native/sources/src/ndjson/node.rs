//! Builds columns of any type from JSON values.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, NullBufferBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use ex_arrow_scan::Result;

use super::fault::{Cause, Fault, MAX_NILS, Outcome};
use super::lexer::{Lexer, Token};
use crate::cell::{Column, Spelling};

/// `nils` in its methods counts the nil cells of the batch, which no text accounts for.
pub struct Node<'a> {
    data_type: DataType,
    is_guessed: bool,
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
    pub fn new(data_type: &DataType, spelling: &'a Spelling, is_guessed: bool) -> Result<Self> {
        let child = |field: &FieldRef| Self::new(field.data_type(), spelling, is_guessed);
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
                Body::Struct(Box::new(Members::new(members, is_guessed)))
            }
            flat => Body::Flat(Box::new(Column::new(flat, spelling, is_guessed)?)),
        };
        Ok(Self { data_type: data_type.clone(), is_guessed, body, valid: NullBufferBuilder::new(0), offsets: vec![0] })
    }

    pub fn push(&mut self, lexer: &mut Lexer, nils: &mut usize) -> Outcome<()> {
        let mark = lexer.mark();
        let fits = match (lexer.token()?, &mut self.body) {
            (Token::Null, _) => {
                self.push_nil(nils);
                true
            }
            (Token::Number(text) | Token::Boolean(text), Body::Flat(column)) => {
                *column.data_type() != DataType::BinaryView && column.push(text)
            }
            (Token::String(text), Body::Flat(column)) => {
                let is_guessed_otherwise = self.is_guessed && !column.is_text() && !column.data_type().is_temporal();
                (!is_guessed_otherwise || matches!(&*text, "NaN" | "Infinity" | "-Infinity")) && column.push(&text)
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

    fn push_nil(&mut self, nils: &mut usize) {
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

struct Member<'a> {
    name: String,
    /// The key with its quotes and colon.
    label: String,
    /// Absent for a key that is known and not needed.
    node: Option<Node<'a>>,
    rows: usize,
}

/// The keys of a struct, or of the lines themselves.
pub struct Members<'a> {
    members: Vec<Member<'a>>,
    places: HashMap<String, usize>,
    /// A key that is not a member would be lost without the user's knowing.
    is_strict: bool,
    pub rows: usize,
}

impl<'a> Members<'a> {
    pub fn new(members: Vec<(&str, Option<Node<'a>>)>, is_strict: bool) -> Self {
        let places = members.iter().enumerate().map(|(place, (name, _))| ((*name).to_owned(), place)).collect();
        let member = |(name, node): (&str, _)| Member {
            name: name.to_owned(),
            label: format!("{}:", serde_json::Value::from(name)),
            node,
            rows: 0,
        };
        Self { members: members.into_iter().map(member).collect(), places, is_strict, rows: 0 }
    }

    /// Reads the rest of an object that is open.
    pub fn push(&mut self, lexer: &mut Lexer, nils: &mut usize) -> Outcome<()> {
        // Keys nearly always come in one order, so the next is tried before any is looked up.
        let mut place = 0;
        while lexer.has_more(b'}')? {
            if !self.members.get(place).is_some_and(|member| lexer.eats(&member.label)) {
                let key = lexer.key()?;
                match self.places.get(&*key) {
                    Some(found) => place = *found,
                    None if self.is_strict => {
                        return Err(Fault::below(Cause::UnknownKey.into(), &key));
                    }
                    None => {
                        lexer.skip_value()?;
                        continue;
                    }
                }
            }
            let member = &mut self.members[place];
            let outcome = match &mut member.node {
                None => lexer.skip_value(),
                Some(_) if member.rows > self.rows => Err(Cause::RepeatedKey.into()),
                Some(node) => node.push(lexer, nils),
            };
            outcome.map_err(|fault| fault.below(&member.name))?;
            member.rows = self.rows + 1;
            place += 1;
        }
        self.end_row(nils);
        Ok(())
    }

    fn end_row(&mut self, nils: &mut usize) {
        self.rows += 1;
        let rows = self.rows;
        self.members
            .iter_mut()
            .filter(|member| member.rows < rows)
            .filter_map(|member| member.node.as_mut())
            .for_each(|node| node.push_nil(nils));
    }

    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        self.members.into_iter().filter_map(|member| member.node).map(Node::finish).collect()
    }
}

/// A column of another format whose cells hold JSON.
pub struct Nested<'a>(Node<'a>, usize);

impl Nested<'_> {
    pub fn new(data_type: &DataType) -> Result<Self> {
        static JSON: Spelling = Spelling { decimal: None, nulls: None, dates: Vec::new() };
        Ok(Self(Node::new(data_type, &JSON, false)?, 0))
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
