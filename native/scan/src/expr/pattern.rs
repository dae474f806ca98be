//! Functions of text and a regular expression.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, StringViewBuilder};
use regex::Regex;

use super::bind::Call;
use super::{Bound, Literal, Value};
use crate::{Result, invalid};

pub(super) struct Pattern(Regex);

impl Pattern {
    /// The call's second argument, which is a regex or its source.
    pub fn of(call: &Call) -> Result<Self> {
        let source = if let Literal::Pattern(source) = call.constant(1)? { source } else { call.text(1)? };
        Regex::new(&source).map(Self).map_err(|error| invalid!("the pattern of {} is not valid: {error}", call.name))
    }

    /// `args` is the text.
    pub fn matches(self, args: Vec<Bound>) -> Result<Bound> {
        Bound::apply(format!("matches {:?}", self.0.as_str()), args, false, move |args| {
            // Threads that share a regex wait for each other's scratch space.
            let regex = self.0.clone();
            Ok(Arc::new(BooleanArray::from_unary(args[0].array.as_string_view(), |text| regex.is_match(text))))
        })
    }

    /// `args` are the text and the replacement.
    pub fn replace(self, args: Vec<Bound>) -> Result<Bound> {
        Bound::apply(format!("replace {:?}", self.0.as_str()), args, false, move |args| {
            let (regex, args) = (self.0.clone(), Value::align(args)?);
            let mut replaced = StringViewBuilder::with_capacity(args[0].len());
            let (mut last, mut template) = ("", String::new());
            for (text, replacement) in args[0].as_string_view().iter().zip(args[1].as_string_view()) {
                let (Some(text), Some(replacement)) = (text, replacement) else {
                    replaced.append_null();
                    continue;
                };
                if replacement != last {
                    (last, template) = (replacement, template_of(replacement));
                }
                replaced.try_append_value(regex.replace_all(text, template.as_str()))?;
            }
            Ok(Arc::new(replaced.finish()))
        })
    }
}

/// Turns a replacement of Elixir's `Regex.replace/3`, where a group is `\1` or `\g{1}`, into one of the `regex` crate.
fn template_of(replacement: &str) -> String {
    let escaped = replacement.replace('$', "$$");
    let (mut template, mut rest) = (String::new(), escaped.as_str());
    while let Some((before, after)) = rest.split_once('\\') {
        template.push_str(before);
        let (group, after_group) = match after.strip_prefix("g{").and_then(|braced| braced.split_once('}')) {
            Some(braced) => braced,
            None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
        };
        if group.is_empty() {
            template.push('\\');
            rest = after.strip_prefix('\\').unwrap_or(after);
        } else {
            template.push_str(&format!("${{{group}}}"));
            rest = after_group;
        }
    }
    template + rest
}
