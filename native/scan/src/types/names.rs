//! Matches the column names of one file to those of its dataset.

use arrow::datatypes::{Fields, Schema};
use hashbrown::{HashMap, HashSet};

/// What is left of a name without its letter case and its outer spaces.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// For each of `stored`, the one of `known` that it stands for. That is the same name, or else
/// one that differs only in case or outer spaces, if no other on either side could be meant.
pub fn match_names<'a>(stored: &[&str], known: &[&'a str]) -> Vec<Option<&'a str>> {
    let exact: HashSet<&'a str> = known.iter().copied().collect();
    let mut matched: Vec<Option<&'a str>> = stored.iter().map(|name| exact.get(*name).copied()).collect();
    if matched.iter().all(Option::is_some) {
        return matched;
    }
    let taken: HashSet<&str> = matched.iter().flatten().copied().collect();
    let mut alike: HashMap<String, (Vec<usize>, Vec<&'a str>)> = HashMap::new();
    for index in (0..stored.len()).filter(|index| matched[*index].is_none()) {
        alike.entry(folded(stored[index])).or_default().0.push(index);
    }
    for name in known.iter().filter(|name| !taken.contains(*name)) {
        alike.entry(folded(name)).or_default().1.push(name);
    }
    for (indices, names) in alike.into_values() {
        if let ([index], [name]) = (indices.as_slice(), names.as_slice()) {
            matched[*index] = Some(name);
        }
    }
    matched
}

pub fn names_of(fields: &Fields) -> Vec<&str> {
    fields.iter().map(|field| field.name().as_str()).collect()
}

/// `schema` with its columns spelled as in `known`, where they match.
pub fn respelled(schema: &Schema, known: &Schema) -> Schema {
    let matched = match_names(&names_of(schema.fields()), &names_of(known.fields()));
    let fields = schema
        .fields()
        .iter()
        .zip(matched)
        .map(|(field, name)| field.as_ref().clone().with_name(name.unwrap_or(field.name())));
    Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone())
}
