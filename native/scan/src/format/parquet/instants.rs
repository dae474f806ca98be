//! INT96 timestamps, which are instants in UTC but do not say so. Alone they are read as naive
//! timestamps, as other readers do. Beside files whose timestamps have a zone, they are the same column.

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use parquet::basic::Type;

use super::layout::Layout;
use crate::types::{ANY_ZONE, match_names, names_of, replace_leaves, replace_schema_leaves};

impl Layout {
    pub(super) fn has_int96(&self, column: usize) -> bool {
        self.leaves[column].clone().any(|leaf| self.descriptor.column(leaf).physical_type() == Type::INT96)
    }

    /// The file's schema, with [`ANY_ZONE`] for its INT96 leaves.
    pub(super) fn with_open_zones(&self) -> Schema {
        let mut leaves = self.descriptor.columns().iter();
        replace_schema_leaves(&self.schema, &mut |leaf| match (leaves.next()?.physical_type(), leaf) {
            (Type::INT96, DataType::Timestamp(unit, None)) => Some(DataType::Timestamp(*unit, Some(ANY_ZONE.into()))),
            _ => None,
        })
    }
}

/// Makes the timestamps naive that no file gave a zone. Also gives the names of their columns.
pub(super) fn settle_zones(schema: &Schema) -> (Schema, Vec<String>) {
    let mut names = Vec::new();
    let settle = |field: &FieldRef| {
        let settled = replace_leaves(field.data_type(), &mut |leaf| match leaf {
            DataType::Timestamp(unit, Some(zone)) if **zone == *ANY_ZONE => Some(DataType::Timestamp(*unit, None)),
            _ => None,
        });
        if settled != *field.data_type() {
            names.push(field.name().clone());
        }
        field.as_ref().clone().with_data_type(settled)
    };
    let fields: Vec<Field> = schema.fields().iter().map(settle).collect();
    (Schema::new_with_metadata(fields, schema.metadata().clone()), names)
}

/// A file's schema with the dataset's zones, in the columns that are INT96 here or in `int96_columns` of the dataset.
pub(super) fn with_dataset_zones(layout: &Layout, dataset: &Schema, int96_columns: &[String]) -> Schema {
    let names = match_names(&names_of(layout.schema.fields()), &names_of(dataset.fields()));
    let field = |(index, stored): (usize, &FieldRef)| {
        let is_open = |name: &&str| layout.has_int96(index) || int96_columns.iter().any(|column| column == name);
        let wanted = names[index].filter(is_open).and_then(|name| dataset.field_with_name(name).ok());
        wanted.map_or_else(|| stored.clone(), |wanted| with_zones_of(stored, wanted))
    };
    Schema::new(layout.schema.fields().iter().enumerate().map(field).collect::<Vec<_>>())
}

fn with_zones_of(stored: &Field, wanted: &Field) -> FieldRef {
    use DataType::*;
    let data_type = match (stored.data_type(), wanted.data_type()) {
        (Timestamp(unit, _), Timestamp(_, zone)) => Timestamp(*unit, zone.clone()),
        (List(stored), List(wanted)) => List(with_zones_of(stored, wanted)),
        (Map(stored, is_sorted), Map(wanted, _)) => Map(with_zones_of(stored, wanted), *is_sorted),
        (Struct(stored), Struct(wanted)) => {
            let child = |child: &FieldRef| {
                wanted.find(child.name()).map_or(child.clone(), |(_, wanted)| with_zones_of(child, wanted))
            };
            Struct(stored.iter().map(child).collect())
        }
        (other, _) => other.clone(),
    };
    stored.clone().with_data_type(data_type).into()
}
