//! The batch resource, and what can be done with one.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{DataType, Field, Schema};
use ex_arrow_scan::expr::bind_filter;
use ex_arrow_scan::format::ipc;
use ex_arrow_scan::node::memory::{BATCHES, Charge, retained_bytes};
use ex_arrow_scan::node::pool;
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::types::{Describe, batch_of, canonical_schema, check_unique, conform, field_named};
use ex_arrow_scan::{Result, bail, invalid};
use rustler::{Atom, Encoder, Env, ResourceArc, Term};

use crate::call::{now, shallow};
use crate::term::expr::decode_expr;
use crate::term::from_array::{self, list, maps};
use crate::term::from_bytes::from_bytes;
use crate::term::infer::infer_type;
use crate::term::to_array::{named, row_keys, to_array, transpose};
use crate::term::types::{decode_fields, decode_schema, decode_type, encode_schema};
use crate::term::{Read, binary};

/// Freeing more than this could hold a normal scheduler for too long.
const FREED_IN_PLACE: usize = 16 << 20;

pub struct Batch(RecordBatch, Charge);

#[rustler::resource_impl]
impl rustler::Resource for Batch {}

impl Drop for Batch {
    fn drop(&mut self) {
        if self.1.bytes() > FREED_IN_PLACE {
            let batch = std::mem::replace(&mut self.0, RecordBatch::new_empty(Arc::new(Schema::empty())));
            pool::spawn(move || drop(batch));
        }
    }
}

rustler::atoms! { module = "Elixir.ExArrow.RecordBatch", resource, num_rows, num_columns, bytes }

/// Encodes as a `%RecordBatch{}` that keeps so many bytes alive.
pub struct BatchTerm(pub RecordBatch, pub usize);

impl From<RecordBatch> for BatchTerm {
    fn from(batch: RecordBatch) -> Self {
        let bytes = retained_bytes(&batch);
        Self(batch, bytes)
    }
}

impl Encoder for BatchTerm {
    fn encode<'a>(&self, env: Env<'a>) -> Term<'a> {
        let Self(batch, size) = self;
        let held = ResourceArc::new(Batch(batch.clone(), BATCHES.charge(*size)));
        let keys = [rustler::types::atom::__struct__(), resource(), num_rows(), num_columns(), bytes()]
            .map(|key| key.to_term(env));
        let values = [
            module().encode(env),
            held.encode(env),
            batch.num_rows().encode(env),
            batch.num_columns().encode(env),
            size.encode(env),
        ];
        Term::map_from_term_arrays(env, &keys, &values).expect("the keys differ")
    }
}

/// The batch behind a batch resource.
pub fn decode_batch(term: Term) -> Result<RecordBatch> {
    let held: ResourceArc<Batch> = term.decode().map_err(|_| {
        invalid!("this batch is no longer valid here: it was made on another node or by an earlier load of the library")
    })?;
    Ok(held.0.clone())
}

pub fn batch<'a>(env: Env<'a>, make: impl FnOnce() -> Result<RecordBatch>) -> Term<'a> {
    now(env, || make().map(BatchTerm::from))
}

/// Answers with what `body` makes of a batch. It may recurse only into the batch's types.
fn with_batch<'a, T: Encoder>(env: Env<'a>, held: Term, body: impl FnOnce(RecordBatch) -> Result<T>) -> Term<'a> {
    match decode_batch(held) {
        Ok(batch) if batch.columns().iter().any(|column| column.data_type().is_nested()) => now(env, || body(batch)),
        batch => shallow(env, || body(batch?)),
    }
}

fn of_columns(columns: Vec<(String, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    if let Some((name, array)) = columns.iter().find(|(_, array)| array.len() != rows) {
        bail!("columns differ in length: {name:?} has {} rows and not {rows}", array.len());
    }
    let (fields, arrays): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array)).unzip();
    let schema = Schema::new(fields);
    check_unique(schema.fields())?;
    batch_of(Arc::new(schema), arrays, rows)
}

fn column_of(name: String, values: &[Term], data_type: Option<DataType>) -> Result<(String, ArrayRef)> {
    let array = named(
        &name,
        data_type.map_or_else(|| infer_type(values), Ok).and_then(|data_type| to_array(values, &data_type)),
    )?;
    Ok((name, array))
}

fn column(batch: &RecordBatch, name: Term) -> Result<ArrayRef> {
    let name = field_named(batch.schema_ref().fields(), &name.name()?)?.name();
    Ok(batch[name.as_str()].clone())
}

fn slice(batch: &RecordBatch, offset: Term, length: Term) -> Result<RecordBatch> {
    let offset = offset.count()?.min(batch.num_rows());
    Ok(batch.slice(offset, length.count()?.min(batch.num_rows() - offset)))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn schema_new<'a>(env: Env<'a>, fields: Term<'a>) -> Term<'a> {
    now(env, || Ok(encode_schema(env, &*decode_schema(fields)?)))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_schema<'a>(env: Env<'a>, held: Term<'a>) -> Term<'a> {
    with_batch(env, held, |batch| Ok(encode_schema(env, batch.schema_ref())))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_from_lists<'a>(env: Env<'a>, columns: Term<'a>) -> Term<'a> {
    batch(env, || {
        let columns = columns.each(|column| {
            let (name, data_type, values): (Term, Term, Term) = column.read("{name, type, values}")?;
            let name = name.name()?;
            let in_column = |error| invalid!("column {name:?}: {error}");
            column_of(
                name.clone(),
                &values.items().map_err(in_column)?,
                data_type.optional(decode_type).map_err(in_column)?,
            )
        })?;
        let rows = columns.first().map_or(0, |(_, array)| array.len());
        of_columns(columns, rows)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_from_rows<'a>(env: Env<'a>, rows: Term<'a>, schema: Term<'a>) -> Term<'a> {
    batch(env, || {
        let rows = rows.items()?;
        if let Some(other) = rows.iter().find(|row| !row.is_map()) {
            return Err(other.unexpected("a map for each row"));
        }
        let split = |names: &[String]| transpose(&rows, &names.iter().map(String::as_str).collect::<Vec<_>>());
        let keys_of = |rows: &[Term]| {
            rows.iter()
                .try_fold(BTreeSet::new(), |mut all, row| row_keys(*row).map(|keys| all.extend(keys)).map(|()| all))
                .map(Vec::from_iter)
        };
        let given = schema.optional(decode_fields)?;
        let mut names = given.as_ref().map_or_else(
            || keys_of(&rows[..rows.len().min(1)]),
            |fields| Ok(fields.iter().map(|field| field.name().clone()).collect()),
        )?;
        let mut values = split(&names);
        if values.is_err() && given.is_none() {
            names = keys_of(&rows)?;
            values = split(&names);
        }
        let columns = names.into_iter().zip(values?).enumerate().map(|(index, (name, values))| {
            column_of(name, &values, given.as_ref().map(|fields| fields[index].data_type().clone()))
        });
        of_columns(columns.collect::<Result<_>>()?, rows.len())
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_from_columns<'a>(
    env: Env<'a>,
    names: Term<'a>,
    binaries: Term<'a>,
    types: Term<'a>,
    rows: Term<'a>,
) -> Term<'a> {
    batch(env, || {
        let (names, binaries, types, rows) =
            (names.each(Read::name)?, binaries.each(Read::bytes)?, types.each(decode_type)?, rows.count()?);
        if names.len() != binaries.len() || names.len() != types.len() {
            bail!("the names, binaries and types differ in length");
        }
        let columns = names.into_iter().zip(binaries).zip(types).map(|((name, bytes), data_type)| {
            named(&name, from_bytes(bytes, data_type, rows)).map(|array| (name, array))
        });
        of_columns(columns.collect::<Result<_>>()?, rows)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_from_ipc<'a>(env: Env<'a>, encoded: Term<'a>) -> Term<'a> {
    batch(env, || {
        let storage = Storage { bytes: Some(encoded.bytes()?.to_vec().into()), ..Storage::default() };
        let (stored, batches) = ipc::read_all(&storage.open("binary", &Arc::default())?)?;
        let schema = Arc::new(Schema::new(canonical_schema(&stored)?.fields));
        check_unique(schema.fields())?;
        let canonical = |batch: &RecordBatch| {
            let columns =
                batch.columns().iter().zip(schema.fields()).map(|(array, field)| conform(array, field.data_type()));
            batch_of(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
        };
        Ok(concat_batches(&schema, &batches.iter().map(canonical).collect::<Result<Vec<_>>>()?)?)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_to_ipc<'a>(env: Env<'a>, held: Term<'a>) -> Term<'a> {
    now(env, || {
        let batch = decode_batch(held)?;
        let columns = batch.columns().iter().map(ex_arrow_scan::types::plain).collect::<Result<Vec<_>>>()?;
        let fields = batch
            .schema_ref()
            .fields()
            .iter()
            .zip(&columns)
            .map(|(field, array)| field.as_ref().clone().with_data_type(array.data_type().clone()));
        let batch = batch_of(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns, batch.num_rows())?;
        let mut writer = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        Ok(binary(env, &writer.into_inner()?))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_concat<'a>(env: Env<'a>, held: Term<'a>) -> Term<'a> {
    batch(env, || {
        let batches = held.each(decode_batch)?;
        let Some(first) = batches.first() else { bail!("the list of batches is empty") };
        let shape = |batch: &RecordBatch| {
            batch
                .schema_ref()
                .fields()
                .iter()
                .map(|field| (field.name().clone(), field.data_type().clone()))
                .collect::<Vec<_>>()
        };
        let show = |batch: &RecordBatch| {
            shape(batch)
                .iter()
                .map(|(name, data_type)| format!("{name:?} {}", Describe(data_type)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        if let Some(other) =
            batches.iter().find(|other| other.schema_ref() != first.schema_ref() && shape(other) != shape(first))
        {
            bail!("schema mismatch: one batch has {} and another has {}", show(first), show(other));
        }
        let is_same = batches.iter().all(|other| other.schema_ref() == first.schema_ref());
        let schema = if is_same {
            first.schema()
        } else {
            Arc::new(ex_arrow_scan::types::union_schema(first.schema_ref(), first.schema_ref())?)
        };
        Ok(concat_batches(&schema, &batches)?)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_slice<'a>(env: Env<'a>, held: Term<'a>, offset: Term<'a>, length: Term<'a>) -> Term<'a> {
    with_batch(env, held, |batch| slice(&batch, offset, length).map(BatchTerm::from))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_project<'a>(env: Env<'a>, held: Term<'a>, names: Term<'a>) -> Term<'a> {
    batch(env, || {
        let batch = decode_batch(held)?;
        let schema = batch.schema_ref();
        let projected = batch
            .project(&names.each(|name| Ok(schema.index_of(field_named(schema.fields(), &name.name()?)?.name())?))?)?;
        check_unique(projected.schema_ref().fields())?;
        Ok(projected)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_filter<'a>(env: Env<'a>, held: Term<'a>, node: Term<'a>) -> Term<'a> {
    batch(env, || {
        let batch = decode_batch(held)?;
        bind_filter(&decode_expr(node)?, batch.schema_ref())?.iter().try_fold(batch, |batch, term| term.filter(&batch))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_mask<'a>(env: Env<'a>, held: Term<'a>, mask: Term<'a>) -> Term<'a> {
    batch(env, || {
        let (batch, mask) = (decode_batch(held)?, decode_batch(mask)?);
        let column = mask.columns().first().and_then(|column| column.as_boolean_opt());
        let Some(keeps) = column.filter(|_| mask.num_columns() == 1) else {
            bail!("a mask is a batch of one boolean column")
        };
        if keeps.len() != batch.num_rows() {
            bail!("the mask has {} rows, but the batch has {}", keeps.len(), batch.num_rows());
        }
        Ok(filter_record_batch(&batch, keeps)?)
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_to_maps<'a>(env: Env<'a>, held: Term<'a>, offset: Term<'a>, length: Term<'a>, keys: Term<'a>) -> Term<'a> {
    with_batch(env, held, |batch| {
        let (batch, as_atoms) = (slice(&batch, offset, length)?, keys.name()? == "atoms");
        let key = |field: &Arc<Field>| match as_atoms {
            true => Atom::existing_from_str(env, field.name()).map(|atom| atom.to_term(env)).map_err(|_| {
                invalid!("keys: :atoms only uses atoms that exist, and there is none for the column {:?}", field.name())
            }),
            false => Ok(field.name().encode(env)),
        };
        let keys = batch.schema_ref().fields().iter().map(key).collect::<Result<Vec<_>>>()?;
        Ok(list(env, &maps(env, &keys, batch.columns(), batch.num_rows())?))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_to_columns<'a>(env: Env<'a>, held: Term<'a>) -> Term<'a> {
    with_batch(env, held, |batch| {
        let column = |(field, array): (&Arc<Field>, &ArrayRef)| {
            Ok((field.name().clone(), list(env, &from_array::terms(env, array)?)))
        };
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(column).collect::<Result<Vec<_>>>()?;
        Term::map_from_pairs(env, &columns).map_err(|_| invalid!("two columns have the same name"))
    })
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_column<'a>(env: Env<'a>, held: Term<'a>, name: Term<'a>) -> Term<'a> {
    with_batch(env, held, |batch| Ok(list(env, &from_array::terms(env, &column(&batch, name)?)?)))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_column_binary<'a>(env: Env<'a>, held: Term<'a>, name: Term<'a>) -> Term<'a> {
    fn raw_values<'a>(env: Env<'a>, array: &dyn Array) -> Result<Term<'a>> {
        let data = array.to_data();
        Ok(match (array.data_type(), array.data_type().primitive_width()) {
            _ if array.null_count() > 0 => {
                bail!("it has nil values, which raw bytes cannot show; filter or coalesce them first")
            }
            (_, Some(width)) => binary(env, &data.buffers()[0][data.offset() * width..][..data.len() * width]),
            (DataType::Boolean, _) => {
                binary(env, &array.as_boolean().values().iter().map(u8::from).collect::<Vec<_>>())
            }
            (DataType::FixedSizeBinary(_), _) => binary(env, array.as_fixed_size_binary().value_data()),
            (DataType::FixedSizeList(..), _) => raw_values(env, array.as_fixed_size_list().values())?,
            (other, _) => bail!("{} has no fixed width", Describe(other)),
        })
    }
    now(env, || {
        raw_values(env, &column(&decode_batch(held)?, name)?)
            .map_err(|error| invalid!("column {:?}: {error}", name.name().unwrap_or_default()))
    })
}
