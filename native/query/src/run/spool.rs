//! Batches kept for later: in memory while they fit, and otherwise in a spill file.

use std::fs::{File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use ex_arrow_scan::types::compact_batch;
use ex_arrow_scan::{Result, invalid};

use super::context::{Context, Reservation};
use super::flow::Flow;

/// A file without a name, which only this process can reach and which is gone when it is closed,
/// however that happens. It is made when it is first written to.
pub struct SpillFile {
    context: Context,
    file: OnceLock<std::io::Result<File>>,
    length: AtomicU64,
}

/// A batch, wherever it is.
#[derive(Clone)]
pub enum Block {
    Held(RecordBatch),
    Spilled { file: Arc<SpillFile>, offset: u64, length: usize, rows: usize },
}

impl SpillFile {
    pub fn new(context: &Context) -> Arc<Self> {
        Arc::new(Self { context: context.clone(), file: OnceLock::new(), length: AtomicU64::new(0) })
    }

    fn with_file<T>(&self, act: impl FnOnce(&File) -> std::io::Result<T>) -> Result<T> {
        let directory = self.context.spill_dir.as_path();
        let file = self.file.get_or_init(|| {
            std::fs::create_dir_all(directory)?;
            let file = tempfile::tempfile_in(directory)?;
            file.set_permissions(Permissions::from_mode(0o600)).map(|()| file)
        });
        let failed = |error: &std::io::Error| {
            invalid!(
                "cannot spill to {}: {error}; choose another :spill_dir or raise :memory_limit",
                directory.display()
            )
        };
        act(file.as_ref().map_err(failed)?).map_err(|error| failed(&error))
    }

    pub fn write(self: &Arc<Self>, batch: &RecordBatch) -> Result<Block> {
        self.context.run.check()?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&compact_batch(batch)?)?;
        let bytes = writer.into_inner()?;
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        self.with_file(|file| file.write_all_at(&bytes, offset))?;
        self.context.run.counters.spilled_bytes.add(bytes.len() as u64);
        Ok(Block::Spilled { file: self.clone(), offset, length: bytes.len(), rows: batch.num_rows() })
    }
}

impl Block {
    pub fn rows(&self) -> usize {
        match self {
            Self::Held(batch) => batch.num_rows(),
            Self::Spilled { rows, .. } => *rows,
        }
    }

    pub fn read(&self) -> Result<RecordBatch> {
        match self {
            Self::Held(batch) => Ok(batch.clone()),
            Self::Spilled { file, offset, length, .. } => {
                let mut bytes = MutableBuffer::from_len_zeroed(*length);
                file.with_file(|file| file.read_exact_at(&mut bytes, *offset))?;
                StreamDecoder::new()
                    .decode(&mut Buffer::from(bytes))?
                    .ok_or_else(|| invalid!("a spill file is damaged"))
            }
        }
    }
}

/// Can be replayed any number of times.
pub struct Spool {
    schema: SchemaRef,
    context: Context,
    blocks: Vec<Block>,
    _reservation: Reservation,
}

impl Spool {
    pub fn of(flow: Flow) -> Result<Arc<Self>> {
        let (schema, context) = (flow.schema.clone(), flow.context.clone());
        let (file, mut reservation, mut blocks) = (SpillFile::new(&context), context.reserve(), Vec::new());
        let (mut tally, mut fits) = (context.tally(), true);
        for batch in flow.ordered() {
            let batch = batch?;
            // It leaves most of the limit to the operators that gain more from it.
            let bytes = if fits { tally.add(&batch) } else { 0 };
            fits = fits && reservation.bytes() + bytes <= context.limit / 4 && reservation.try_grow(bytes);
            blocks.push(if fits { Block::Held(batch) } else { file.write(&batch)? });
        }
        Ok(Self::of_blocks(schema, blocks, reservation, &context))
    }

    pub fn of_blocks(schema: SchemaRef, blocks: Vec<Block>, reservation: Reservation, context: &Context) -> Arc<Self> {
        Arc::new(Self { schema, context: context.clone(), blocks, _reservation: reservation })
    }

    pub fn rows(&self) -> u64 {
        self.blocks.iter().map(|block| block.rows() as u64).sum()
    }

    pub fn replay(self: &Arc<Self>) -> Flow {
        self.replay_from(0)
    }

    pub fn replay_from(self: &Arc<Self>, mut skipped: u64) -> Flow {
        let spool = self.clone();
        let batches = (0..self.blocks.len()).filter_map(move |index| {
            let (block, rows) = (&spool.blocks[index], spool.blocks[index].rows());
            let start = skipped.min(rows as u64) as usize;
            skipped -= start as u64;
            (start < rows).then(|| Ok(block.read()?.slice(start, rows - start)))
        });
        Flow::of(self.schema.clone(), Box::new(batches), &self.context)
    }
}
