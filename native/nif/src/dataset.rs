//! Opening datasets, and `%Dataset{}` to and from the core's.

use std::sync::Arc;

use arrow::datatypes::Fields;
use bytes::Bytes;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::dataset::{Dataset, Fragment, Part};
use ex_arrow_scan::discover::{self, OpenOptions, Partitioning, SchemaChoice, Source};
use ex_arrow_scan::format::Format;
use ex_arrow_scan::format::ipc::Ipc;
use ex_arrow_scan::format::parquet::{Footer, Parquet};
use ex_arrow_scan::storage::Storage;
use ex_arrow_scan::types::batch_of;
use ex_arrow_scan::{Result, bail};
use ex_arrow_sources::Setting;
use rustler::{Encoder, Env, Term};

use crate::call::{job, now};
use crate::term::from_array::maps;
use crate::term::to_array::{named, to_array, transpose};
use crate::term::types::{decode_fields, decode_schema, encode_schema};
use crate::term::{Read, atom, binary, map};

pub fn decode_storage(term: Term) -> Result<Storage> {
    Ok(Storage {
        options: term.each(|entry| entry.pair().and_then(|(name, value)| Ok((name.name()?, value.name()?))))?,
        bytes: None,
    })
}

fn owned_bytes(term: Term) -> Result<Bytes> {
    Ok(Bytes::copy_from_slice(term.bytes()?))
}

fn format_named(name: &str, settings: &[u8]) -> Result<Arc<dyn Format>> {
    match name {
        "parquet" => Ok(Arc::new(Parquet::restore(settings))),
        "ipc" => Ok(Arc::new(Ipc)),
        "delta" => ex_arrow_delta::restore(settings),
        other => ex_arrow_sources::restore(other, settings),
    }
}

fn decode_part(term: Term) -> Result<Part> {
    if term.is_list() {
        return term.each(Read::count).map(Part::RowGroups);
    }
    term.read::<(u64, u64)>("{from, to}").map(|(from, to)| Part::Bytes(from..to))
}

fn encode_part<'a>(env: Env<'a>, part: &Part) -> Term<'a> {
    match part {
        Part::Bytes(bytes) => (bytes.start, bytes.end).encode(env),
        Part::RowGroups(groups) => groups.encode(env),
    }
}

const FRAGMENT_KEYS: [&str; 7] = ["path", "size", "details", "part", "partition_values", "format", "__struct__"];

pub fn decode_dataset(term: Term) -> Result<Dataset> {
    let keys = FRAGMENT_KEYS.map(|key| atom(term.get_env(), key));
    let mut partition_values = Vec::new();
    let fragments = term.key("fragments")?.each(|fragment| {
        let get = |index: usize| fragment.map_get(keys[index]).map_err(|_| fragment.unexpected("a %Fragment{}"));
        partition_values.push(get(4)?);
        let part = get(3)?.optional(decode_part)?;
        Ok(Fragment {
            path: get(0)?.text()?,
            size: get(1)?.read("a size")?,
            details: get(2)?.optional(owned_bytes)?,
            part,
        })
    })?;
    let key_schema = decode_schema(term.key("partition_schema")?)?;
    let values =
        transpose(&partition_values, &key_schema.fields().iter().map(|key| key.name().as_str()).collect::<Vec<_>>())?;
    let columns = key_schema
        .fields()
        .iter()
        .zip(values)
        .map(|(key, values)| named(key.name(), to_array(&values, key.data_type())))
        .collect::<Result<_>>()?;
    Ok(Dataset {
        root: term.key("root")?.text()?,
        format: format_named(&term.key("format")?.name()?, term.key("settings")?.bytes()?)?,
        schema: decode_schema(term.key("schema")?)?,
        partitions: batch_of(key_schema, columns, fragments.len())?,
        fragments,
        stored_keys: term.key("stored_keys")?.each(Read::text)?,
        inferred: term.key("inferred")?.flag()?,
        storage: Storage { bytes: term.key("bytes")?.optional(owned_bytes)?, ..decode_storage(term.key("storage")?)? },
    })
}

fn encode_dataset(env: Env, dataset: Dataset) -> Result<Term> {
    let key_schema = dataset.partitions.schema_ref();
    let names: Vec<Term> = key_schema.fields().iter().map(|key| key.name().encode(env)).collect();
    let partition_values = maps(env, &names, dataset.partitions.columns(), dataset.fragments.len())?;
    let (keys, format, module) = (
        FRAGMENT_KEYS.map(|key| atom(env, key)),
        atom(env, dataset.format.name()),
        atom(env, "Elixir.ExArrow.Dataset.Fragment"),
    );
    let fragments = dataset.fragments.iter().zip(partition_values).map(|(fragment, values)| {
        let (details, part) = (
            fragment.details.as_ref().map(|bytes| binary(env, bytes)),
            fragment.part.as_ref().map(|part| encode_part(env, part)),
        );
        let values = [
            fragment.path.encode(env),
            fragment.size.encode(env),
            details.encode(env),
            part.encode(env),
            values.encode(env),
            format,
            module,
        ];
        Term::map_from_term_arrays(env, &keys, &values).expect("the keys differ")
    });
    Ok(map(
        env,
        &[
            ("__struct__", &atom(env, "Elixir.ExArrow.Dataset")),
            ("root", &dataset.root),
            ("format", &format),
            ("fragments", &fragments.collect::<Vec<_>>()),
            ("schema", &encode_schema(env, &dataset.schema)),
            ("partition_schema", &encode_schema(env, key_schema)),
            ("stored_keys", &dataset.stored_keys),
            ("inferred", &dataset.inferred),
            ("settings", &binary(env, &dataset.format.settings())),
            ("storage", &dataset.storage.options),
            ("bytes", &dataset.storage.bytes.as_ref().map(|bytes| binary(env, bytes))),
        ],
    ))
}

struct Opening {
    source: Source,
    options: OpenOptions,
    version: Option<u64>,
    types: Fields,
    reader: Vec<(String, Setting)>,
}

impl Opening {
    fn decode(source: Term, options: Term) -> Result<Self> {
        let mut storage = decode_storage(options.key("storage")?)?;
        let source = match source.pair().and_then(|(kind, value)| Ok((kind.name()?, value)))? {
            (kind, path) if kind == "path" => Source::Path(path.text()?),
            (kind, paths) if kind == "files" => Source::Files(paths.each(Read::text)?),
            (_, bytes) => {
                storage.bytes = Some(owned_bytes(bytes)?);
                Source::Memory
            }
        };
        let partitioning = match options.key("partitioning")? {
            keys if keys.is_list() => Partitioning::Declared(decode_fields(keys)?),
            kind if kind.name()? == "none" => Partitioning::None,
            _ => Partitioning::Inferred,
        };
        let schema = match options.key("schema")? {
            none if none.is_nil() => SchemaChoice::FirstFile,
            union if union.is_atom() => SchemaChoice::Union,
            given => SchemaChoice::Given(decode_schema(given)?),
        };
        let setting = |value: Term| {
            let simple = value.decode().map(Setting::Flag).or_else(|_| value.decode().map(Setting::Number));
            simple.or_else(|_| {
                if value.is_list() {
                    value.each(Read::text).map(Setting::Texts)
                } else {
                    value.name().map(Setting::Text)
                }
            })
        };
        let (format, root) = (options.key("format")?.optional(Read::name)?, options.key("root")?.optional(Read::text)?);
        Ok(Self {
            source,
            options: OpenOptions {
                format,
                partitioning,
                schema,
                ignore_hidden: options.key("ignore_hidden")?.flag()?,
                root,
                storage,
            },
            version: options.key("version")?.optional(|version| version.read("a version"))?,
            types: decode_fields(options.key("types")?)?,
            reader: options
                .key("reader")?
                .each(|entry| entry.pair().and_then(|(name, value)| Ok((name.name()?, setting(value)?))))?,
        })
    }

    fn refuse_reader_options(&self, format: &str) -> Result<()> {
        match self.reader.first().map(|(name, _)| name.as_str()).or(self.types.first().map(|_| "types")) {
            Some(name) => bail!("the option :{name} does not apply to the format :{format}"),
            None => Ok(()),
        }
    }

    fn open(self, run: &Arc<Run>) -> Result<Dataset> {
        let asks_for_delta = self.options.format.as_deref() == Some("delta");
        match &self.source {
            Source::Path(path) if asks_for_delta || ex_arrow_delta::is_table(path, &self.options.storage)? => {
                self.refuse_reader_options("delta")?;
                if self.options.format.is_some() && !asks_for_delta {
                    bail!("{path} is a Delta table, whose files alone would give deleted rows; leave out :format");
                }
                if matches!(self.options.schema, SchemaChoice::Given(_))
                    || !matches!(self.options.partitioning, Partitioning::Inferred)
                {
                    bail!(
                        "{path} is a Delta table, whose log gives its schema and partitions; leave out :schema and :partitioning"
                    );
                }
                return ex_arrow_delta::open(path, self.version, self.options.storage, run);
            }
            _ if asks_for_delta => bail!("a Delta table is opened by its directory"),
            _ => {}
        }
        let found = discover::discover(&self.source, &self.options, run)?;
        if let Some(log) = &found.delta_log {
            bail!(
                "these files belong to the Delta table at {}, and alone would give deleted rows; open that directory",
                log.trim_end_matches("/_delta_log")
            );
        }
        if self.version.is_some() {
            bail!("the option :version only applies to a Delta table");
        }
        let format: Arc<dyn Format> = match found.format.as_str() {
            "parquet" => self.refuse_reader_options("parquet").map(|()| Arc::new(Parquet::default()))?,
            "ipc" => self.refuse_reader_options("ipc").map(|()| Arc::new(Ipc))?,
            _ => ex_arrow_sources::configure(&found, &self.reader, &self.types, &self.options.storage, run)?,
        };
        discover::open(found, format, self.options, run)
    }
}

#[rustler::nif(schedule = "DirtyCpu")]
fn dataset_open<'a>(env: Env<'a>, reference: Term<'a>, source: Term<'a>, options: Term<'a>) -> Term<'a> {
    now(env, || {
        let opening = Opening::decode(source, options)?;
        job(reference, move |run| opening.open(run), encode_dataset)
    })
}

fn encode_footer(env: Env, footer: Arc<Footer>) -> Result<Term> {
    let (file, groups) = (footer.metadata.file_metadata(), footer.metadata.row_groups());
    let groups = groups.iter().map(|group| {
        let columns = group.columns().iter().map(|chunk| {
            let compression = chunk.compression().to_string().to_lowercase();
            map(
                env,
                &[
                    ("path", &chunk.column_path().string()),
                    ("physical_type", &chunk.column_type().to_string()),
                    ("compression", &compression.split('(').next()),
                    ("encodings", &chunk.encodings().map(|encoding| encoding.to_string()).collect::<Vec<_>>()),
                    ("num_values", &chunk.num_values()),
                    ("null_count", &chunk.statistics().and_then(|statistics| statistics.null_count_opt())),
                    ("compressed_size", &chunk.compressed_size()),
                    ("uncompressed_size", &chunk.uncompressed_size()),
                ],
            )
        });
        map(
            env,
            &[
                ("num_rows", &group.num_rows()),
                ("total_byte_size", &group.total_byte_size()),
                ("columns", &columns.collect::<Vec<_>>()),
            ],
        )
    });
    let pairs = file
        .key_value_metadata()
        .into_iter()
        .flatten()
        .fold(Term::map_new(env), |all, entry| all.map_put(&entry.key, &entry.value).unwrap_or(all));
    Ok(map(
        env,
        &[
            ("num_rows", &file.num_rows()),
            ("num_row_groups", &groups.len()),
            ("num_columns", &file.schema().get_fields().len()),
            ("created_by", &file.created_by()),
            ("version", &file.version()),
            ("key_value_metadata", &pairs),
            ("row_groups", &groups.collect::<Vec<_>>()),
        ],
    ))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn fragment_metadata<'a>(env: Env<'a>, reference: Term<'a>, path: Term<'a>, storage: Term<'a>) -> Term<'a> {
    now(env, || {
        let (path, storage) = (path.text()?, decode_storage(storage)?);
        job(
            reference,
            move |run| Footer::of(&storage.open(&path, run)?).map_err(|error| error.in_file(&path)),
            encode_footer,
        )
    })
}
