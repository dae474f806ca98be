//! The columns of a join.

use arrow::datatypes::{DataType, Field};
use ex_arrow_scan::expr::{Bound, Op, common_type};
use ex_arrow_scan::types::Describe;
use ex_arrow_scan::{Result, bail, invalid};

use super::Table;
use crate::How;
use crate::plan::{JoinKeys, Named, Node, Plan, hidden_name};

/// `value` under a hidden name, and a reference to it.
fn hide(side: &mut Vec<Named>, value: Bound) -> Named {
    let field = Field::new(hidden_name(), value.data_type.clone(), true);
    side.push((field.name().clone(), value));
    (field.name().clone(), Bound::column(&field))
}

impl Table {
    pub(super) fn join(self, right: Self, on: &[(String, String)], how: How, nils_equal: bool) -> Result<Self> {
        if on.is_empty() != (how == How::Cross) {
            bail!("a cross join takes no keys, and every other join needs :on");
        }
        let (mut left_side, mut right_side) = (self.plan.columns(), Vec::new());
        let (mut output, mut keys) =
            (self.plan.columns(), JoinKeys { left: Vec::new(), right: Vec::new(), nils_equal });
        for (left_name, right_name) in on {
            let (left, right) = (self.plan.column(left_name)?.1, right.plan.column(right_name)?.1);
            let mismatch = || {
                invalid!(
                    "type mismatch: cannot join {left_name:?} ({}) with {right_name:?} ({})",
                    Describe(&left.data_type),
                    Describe(&right.data_type)
                )
            };
            let common = common_type(&left.data_type, &right.data_type).ok_or_else(mismatch)?;
            let compared = if common == DataType::Null { DataType::Boolean } else { common.clone() };
            keys.left.push(hide(&mut left_side, left.clone().widened(&compared)?.with_canonical_floats()?).0);
            keys.right.push(hide(&mut right_side, right.clone().widened(&compared)?.with_canonical_floats()?).0);
            if matches!(how, How::Right | How::Full) {
                let sides = vec![left.widened(&common)?, hide(&mut right_side, right.widened(&common)?).1];
                let place = self.schema().index_of(left_name)?;
                output[place].1 =
                    if how == How::Right { sides[1].clone() } else { Bound::new(Op::Coalesce, sides, common) };
            }
        }
        let is_kept = |name: &String| !matches!(how, How::Semi | How::Anti) && on.iter().all(|(_, key)| key != name);
        for (original, column) in right.plan.columns().into_iter().filter(|(name, _)| is_kept(name)) {
            let mut name = original.clone();
            while output.iter().any(|(taken, _)| *taken == name) || (name != original && right.plan.has(&name)) {
                name.push_str("_right");
            }
            output.push((name, hide(&mut right_side, column).1));
        }
        let inputs = vec![self.plan.then(Node::Project(left_side)), right.plan.then(Node::Project(right_side))];
        Ok(Self { plan: Plan::new(Node::Join(how, keys), inputs).then(Node::Project(output)), groups: self.groups })
    }
}
