//! The type of JSON values, from all that have been seen at one place.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field};
use ex_arrow_scan::Result;
use ex_arrow_scan::types::{list_of, struct_of};

use super::fault::{Cause, MAX_KEYS, Outcome};
use super::lexer::{Lexer, Token};
use crate::cell::missing::StandIn;
use crate::cell::{Evidence, NON_FINITE};
use crate::findings::Findings;
use crate::options::Options;
use crate::text::{Block, places_among};

#[derive(Default)]
pub struct Shape {
    scalars: Evidence,
    /// A string was taken for a missing value, which a list or an object cannot be.
    has_words: bool,
    /// The strings that spell NaN or an infinity. Beside such words and no number, they are text.
    non_finite: u64,
    items: Option<Box<Shape>>,
    /// How many objects were here, and in how many objects this was a member.
    objects: u64,
    occurrences: u64,
    /// The number of the last of those objects.
    last_object: u64,
    members: Vec<(String, Shape)>,
    places: HashMap<String, usize>,
}

enum Kind<'a> {
    Scalar,
    List(&'a Shape),
    Struct,
    Mixed,
}

/// The line that is being inspected.
pub struct Line<'a> {
    pub options: &'a Options,
    pub path: &'a str,
    pub block: &'a Block,
    pub offset: usize,
    /// The different keys so far, at all depths.
    pub keys: usize,
}

impl Shape {
    /// Sees the members of a line's object, which is open.
    pub fn see_line(&mut self, lexer: &mut Lexer, line: &mut Line) -> Outcome<()> {
        self.see_members(lexer, line, true)
    }

    fn see_members(&mut self, lexer: &mut Lexer, line: &mut Line, is_line: bool) -> Outcome<()> {
        self.objects += 1;
        let object = self.objects;
        while lexer.has_more(b'}')? {
            let key = lexer.key()?;
            let member = self.member(&key, &mut line.keys);
            if std::mem::replace(&mut member.last_object, object) == object {
                return Err(Cause::RepeatedKey.into());
            }
            member.occurrences += 1;
            if is_line && line.options.types.find(&key).is_some() {
                lexer.skip_value()?;
            } else {
                member.see(lexer, line)?;
            }
            if line.keys > MAX_KEYS {
                return Err(Cause::TooManyKeys.into());
            }
        }
        Ok(())
    }

    fn see(&mut self, lexer: &mut Lexer, line: &mut Line) -> Outcome<()> {
        match lexer.token()? {
            Token::Null => {}
            Token::Boolean(_) => self.scalars.see_boolean(),
            Token::Number(text) => self.scalars.see_number(text),
            Token::String(_) if self.scalars.is_text() => {}
            Token::String(text) => self.see_string(&text, line),
            Token::Array => {
                let items = self.items.get_or_insert_default();
                while lexer.has_more(b']')? {
                    items.see(lexer, line)?;
                }
            }
            Token::Object => self.see_members(lexer, line, false)?,
        }
        Ok(())
    }

    fn see_string(&mut self, text: &str, line: &Line) {
        let spelling = &line.options.spelling;
        if spelling.is_listed_null(text) {
            return;
        }
        if text.trim_ascii().is_empty() {
            self.scalars.see_empty_string();
        } else if !spelling.is_missing(text) {
            if !spelling.is_stand_in(text) {
                self.non_finite += u64::from(NON_FINITE.contains(&text));
                return self.scalars.see_string(text, spelling);
            }
            self.scalars.stand_in.get_or_insert_with(|| StandIn::new(text, false, line.path, line.block, line.offset));
        }
        self.has_words = true;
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
        self.has_words |= other.has_words;
        self.non_finite += other.non_finite;
        self.objects += other.objects;
        self.occurrences += other.occurrences;
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge(*items, keys);
        }
        for (key, member) in other.members {
            self.member(&key, keys).merge(member, keys);
        }
    }

    /// Like [`Self::merge`], for the lines of another file, whose keys may be spelled differently.
    pub fn merge_file(&mut self, mut file: Self, keys: &mut usize) {
        file.spell_as(self);
        self.merge(file, keys);
    }

    fn spell_as(&mut self, known: &Self) {
        if let (Some(items), Some(known)) = (&mut self.items, &known.items) {
            items.spell_as(known);
        }
        if self.members.is_empty() {
            return;
        }
        for (place, (key, member)) in places_among(&self.members, &known.members).into_iter().zip(&mut self.members) {
            if let Some((spelling, known)) = place.map(|place| &known.members[place]) {
                key.clone_from(spelling);
                member.spell_as(known);
            }
        }
        self.places = self.members.iter().enumerate().map(|(place, (key, _))| (key.clone(), place)).collect();
    }

    /// The keys in order, each with whether half or more of the lines have it.
    pub fn keys(&self) -> impl Iterator<Item = (&String, bool)> {
        self.members.iter().map(|(key, member)| (key, member.occurrences * 2 >= self.objects))
    }

    /// Calls `visit` with the path and the evidence of each place in `self` that is not nested.
    fn each_leaf(&self, path: &str, visit: &mut dyn FnMut(&str, &Evidence) -> Result<()>) -> Result<()> {
        match self.kind() {
            Kind::Scalar => visit(path, &self.scalars),
            Kind::List(items) => items.each_leaf(path, visit),
            Kind::Struct => {
                self.members.iter().try_for_each(|(key, member)| member.each_leaf(&format!("{path}.{key}"), visit))
            }
            Kind::Mixed => Ok(()),
        }
    }

    /// Refuses a sign among values, and notes the columns whose timestamps are floored.
    pub fn check_values(&self, findings: &mut Findings) -> Result<()> {
        self.members.iter().try_for_each(|(column, member)| {
            member.each_leaf(column, &mut |path, evidence| {
                if evidence.floors_nanos() {
                    findings.reading_mut(column).floors_nanos = true;
                }
                evidence.lone_stand_in().map_or(Ok(()), |sign| Err(sign.refuse(column, path, &evidence.data_type())))
            })
        })
    }

    fn kind(&self) -> Kind<'_> {
        match (self.scalars.has_values(), &self.items, self.objects > 0) {
            _ if self.has_words && self.non_finite == self.scalars.values => Kind::Mixed,
            (true, None, false) => Kind::Scalar,
            (false, Some(items), false) => Kind::List(items),
            (false, None, true) if !self.members.is_empty() => Kind::Struct,
            _ => Kind::Mixed,
        }
    }

    /// Values of different kinds are kept as text.
    fn data_type(&self) -> DataType {
        match self.kind() {
            Kind::Scalar => self.scalars.data_type(),
            Kind::List(items) => list_of(items.data_type()),
            Kind::Struct => struct_of(self.members.iter().map(|(key, member)| (key.clone(), member.data_type()))),
            Kind::Mixed => DataType::Utf8View,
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
