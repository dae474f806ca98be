//! Tells each scan of which struct columns the query reads only single fields. The scan need not
//! then fail on a field that its schema lacks, since nobody would miss it.

use ex_arrow_scan::Result;
use ex_arrow_scan::expr::Bound;
use ex_arrow_scan::scanner::Scanner;
use hashbrown::HashSet;

use crate::plan::{Node, Plan};

impl Plan {
    /// `whole` are the columns of this plan that something above it uses with all their fields.
    pub(crate) fn mark_partial_columns(&mut self, mut whole: HashSet<String>) -> Result<()> {
        let used_whole = |value: &Bound| value.whole_columns().into_iter().map(str::to_owned).collect::<Vec<_>>();
        match &mut self.node {
            Node::Scan(scanner) => {
                let fields = scanner.schema().fields().iter();
                let partial: Vec<String> = fields
                    .filter(|field| field.data_type().is_nested() && !whole.contains(field.name()))
                    .map(|field| field.name().clone())
                    .collect();
                if partial != scanner.options.partial_columns {
                    scanner.options.partial_columns = partial;
                    *scanner = Scanner::new(scanner.request.dataset.clone(), scanner.options.clone())?;
                }
            }
            Node::Project(values) => {
                let is_passed_in_part =
                    |name: &String, value: &Bound| value.as_path().is_some() && !whole.contains(name);
                let values = values.iter().filter(|(name, value)| !is_passed_in_part(name, value));
                whole = values.flat_map(|(_, value)| used_whole(value)).collect();
            }
            Node::Filter(terms) => whole.extend(terms.iter().flat_map(used_whole)),
            Node::Sort(keys, _) => whole.extend(keys.iter().map(|key| key.column.clone())),
            Node::Aggregate(keys, values) | Node::Window(keys, values) => {
                whole.extend(keys.iter().cloned().chain(values.iter().flat_map(|(_, value)| used_whole(value))));
            }
            Node::Join(_, keys) => whole.extend(keys.left.iter().chain(&keys.right).cloned()),
            Node::Batch(_) | Node::Head(_) | Node::Tail(_) | Node::Number(_) | Node::Union => {}
        }
        self.inputs.iter_mut().try_for_each(|input| input.mark_partial_columns(whole.clone()))
    }
}
