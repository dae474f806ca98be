//! Decides from what is known about a zone of rows (a file, a row group or a page) which values
//! a filter can take there. Whatever is not known allows every value, so pruning never changes
//! the rows.

mod bounds;
mod partition;

use std::ops::BitOr;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Field, Schema};
pub(crate) use partition::fragment_outcomes;

use crate::expr::{Bound, Op};
use crate::types::batch_of;

/// The set of values that a condition may take in a zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outcome(u8);

impl Outcome {
    pub const NONE: Self = Self(0);
    pub const TRUE: Self = Self(1);
    pub const FALSE: Self = Self(2);
    pub const NIL: Self = Self(4);
    pub const ANY: Self = Self(7);

    pub fn may_match(self) -> bool {
        self.has(Self::TRUE)
    }

    fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    fn of(value: Option<bool>) -> Self {
        value.map_or(Self::NIL, |value| if value { Self::TRUE } else { Self::FALSE })
    }

    fn not(self) -> Self {
        Self::TRUE.when(self.has(Self::FALSE))
            | Self::FALSE.when(self.has(Self::TRUE))
            | Self::NIL.when(self.has(Self::NIL))
    }

    pub(crate) fn and(self, other: Self) -> Self {
        let not_false = Self::TRUE | Self::NIL;
        Self::TRUE.when(self.has(Self::TRUE) && other.has(Self::TRUE))
            | Self::FALSE.when((self | other).has(Self::FALSE))
            | Self::NIL.when((self | other).has(Self::NIL) && self.has(not_false) && other.has(not_false))
    }
}

impl BitOr for Outcome {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How many of a zone's values are nil.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nils {
    None,
    /// Some, or it is not known.
    Maybe,
    All,
}

/// What is known about one column, with an entry for each zone.
pub struct Zones {
    /// No value that is neither nil nor NaN is below this. Nil when unknown.
    pub min: ArrayRef,
    pub max: ArrayRef,
    pub nils: Vec<Nils>,
    /// Only read for floats.
    pub may_have_nan: Vec<bool>,
}

pub trait ZoneSource {
    fn zone_count(&self) -> usize;

    /// `path` is a column and then fields of structs. Bounds must have the type `data_type`.
    fn zones(&self, path: &[&str], data_type: &DataType) -> Option<Zones>;

    /// For a column that has one value in each zone, those values.
    fn constants(&self, _name: &str, _data_type: &DataType) -> Option<ArrayRef> {
        None
    }

    /// False only if the zone holds none of `values`. Asked when bounds do not tell.
    fn may_contain(&self, _zone: usize, _path: &[&str], _values: &ArrayRef) -> bool {
        true
    }
}

/// The outcome of `condition` in each zone.
pub fn outcomes(condition: &Bound, source: &dyn ZoneSource) -> Vec<Outcome> {
    if let Some(values) = on_constants(condition, source) {
        return values.iter().map(Outcome::of).collect();
    }
    let of = |arg| outcomes(arg, source);
    let all = |terms: &mut dyn Iterator<Item = Vec<Outcome>>| {
        terms.fold(vec![Outcome::TRUE; source.zone_count()], |all, term| {
            all.into_iter().zip(term).map(|(all, term)| all.and(term)).collect()
        })
    };
    let not = |outcomes: Vec<Outcome>| outcomes.into_iter().map(Outcome::not).collect::<Vec<_>>();
    match condition.op {
        Op::And => all(&mut condition.args.iter().map(of)),
        Op::Or => not(all(&mut condition.args.iter().map(of).map(not))),
        Op::Not => not(of(&condition.args[0])),
        _ => bounds::outcomes(condition, source).unwrap_or_else(|| vec![Outcome::ANY; source.zone_count()]),
    }
}

fn on_constants(condition: &Bound, source: &dyn ZoneSource) -> Option<BooleanArray> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (name, data_type) in condition.columns() {
        columns.push(source.constants(name, data_type)?);
        fields.push(Field::new(name, data_type.clone(), true));
    }
    let values =
        condition.evaluate(&batch_of(Arc::new(Schema::new(fields)), columns, source.zone_count()).ok()?).ok()?;
    values.as_boolean_opt().filter(|values| values.len() == source.zone_count()).cloned()
}
