//! The type of JSON values, from all that have been seen at one place.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use ex_arrow_scan::types::{list_of, struct_of};

use super::fault::{Cause, MAX_KEYS, Outcome};
use super::lexer::{Lexer, Token};
use crate::cell::Evidence;
use crate::options::Options;

#[derive(Default)]
pub struct Shape {
    scalars: Evidence,
    items: Option<Box<Shape>>,
    is_object: bool,
    members: Vec<(String, Shape)>,
    places: HashMap<String, usize>,
}

impl Shape {
    /// Sees the members of a line's object, which is open. `keys` counts the different keys at all depths.
    pub fn see_line(&mut self, lexer: &mut Lexer, options: &Options, keys: &mut usize) -> Outcome<()> {
        self.see_members(lexer, options, keys, true)
    }

    fn see_members(&mut self, lexer: &mut Lexer, options: &Options, keys: &mut usize, is_line: bool) -> Outcome<()> {
        self.is_object = true;
        while lexer.has_more(b'}')? {
            let key = lexer.key()?;
            let member = self.member(&key, keys);
            if is_line && options.types.find(&key).is_some() {
                lexer.skip_value()?;
            } else {
                member.see(lexer, options, keys)?;
            }
            if *keys > MAX_KEYS {
                return Err(Cause::TooManyKeys.into());
            }
        }
        Ok(())
    }

    fn see(&mut self, lexer: &mut Lexer, options: &Options, keys: &mut usize) -> Outcome<()> {
        match lexer.token()? {
            Token::Null => {}
            Token::Boolean(_) => self.scalars.see_boolean(),
            Token::Number(text) => self.scalars.see_number(text),
            Token::String(_) if self.scalars.is_text() => {}
            Token::String(text) => self.scalars.see_string(&text, &options.spelling),
            Token::Array => {
                let items = self.items.get_or_insert_default();
                while lexer.has_more(b']')? {
                    items.see(lexer, options, keys)?;
                }
            }
            Token::Object => self.see_members(lexer, options, keys, false)?,
        }
        Ok(())
    }

    fn member(&mut self, key: &str, keys: &mut usize) -> &mut Self {
        let place = self.places.get(key).copied().unwrap_or(self.members.len());
        if place == self.members.len() {
            self.places.insert(key.to_owned(), place);
            self.members.push((key.to_owned(), Self::default()));
            *keys += 1;
        }
        &mut self.members[place].1
    }

    pub fn merge(&mut self, other: Self, keys: &mut usize) {
        self.scalars.merge(&other.scalars);
        self.is_object |= other.is_object;
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge(*items, keys);
        }
        for (key, member) in other.members {
            self.member(&key, keys).merge(member, keys);
        }
    }

    /// Values of different kinds are kept as text.
    fn data_type(&self) -> DataType {
        match (self.scalars.has_values, &self.items, self.is_object) {
            (true, None, false) => self.scalars.data_type(),
            (false, Some(items), false) => list_of(items.data_type()),
            (false, None, true) if !self.members.is_empty() => {
                struct_of(self.members.iter().map(|(key, member)| (key.clone(), member.data_type())))
            }
            _ => DataType::Utf8View,
        }
    }

    /// The keys in order of first appearance, and then those that only `:types` names.
    pub fn columns(&self, options: &Options) -> Vec<Field> {
        let seen = self
            .members
            .iter()
            .map(|(key, member)| (key, options.declared_type(key).unwrap_or_else(|| member.data_type())));
        let unseen = options
            .types
            .iter()
            .filter(|field| !self.places.contains_key(field.name()))
            .map(|field| (field.name(), field.data_type().clone()));
        seen.chain(unseen).map(|(name, data_type)| Field::new(name, data_type, true)).collect()
    }
}
