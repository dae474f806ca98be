//! Gathers the rows of each partition into groups that are worth encoding, within a budget.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use ex_arrow_scan::Result;
use ex_arrow_scan::node::memory::{Charge, WRITERS};
use ex_arrow_scan::node::settings::settings;
use hashbrown::HashMap;

use crate::encode::Encoding;
use crate::files::{Files, Naming, WrittenFile};
use crate::options::{FileFormat, Options};
use crate::partition::{Part, Partitioner, Spelling};
use crate::target::Target;
use crate::task::{Task, Window};
use crate::weight::{PIECE_BYTES, PIECE_ROWS, Piece, cut};

/// The most that one write keeps waiting for its groups to fill.
const WAITING_BYTES: usize = 128 << 20;
/// What a write may keep however many others run on the node.
const ASSURED_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// Less than this is split sooner than it is handed to a worker.
const SMALL_BYTES: usize = 128 << 10;

#[derive(Default)]
struct Waiting {
    pieces: VecDeque<Piece>,
    rows: usize,
    bytes: usize,
}

pub(crate) struct Router {
    partitioner: Arc<Partitioner>,
    splitting: Window<Vec<Part>>,
    by_directory: HashMap<String, usize>,
    /// By the partition's number in `files`.
    waiting: Vec<Waiting>,
    waiting_bytes: usize,
    group_rows: usize,
    group_bytes: usize,
    files: Files,
    charge: Charge,
}

impl Router {
    /// `target` is called once the options are known to fit the schema.
    pub fn new(
        schema: &Schema,
        options: &Options,
        naming: Naming,
        target: &dyn Fn() -> Result<Box<dyn Target>>,
    ) -> Result<Self> {
        options.check()?;
        let spelling = Spelling {
            marks_text: options.format.is_text(),
            prefers_ascii: matches!(naming, Naming::Parts { is_for_log: true, .. }),
        };
        let partitioner = Partitioner::new(schema, &options.partition_by, spelling)?;
        let encoding = Encoding::new(&partitioner.file_schema, options)?;
        let (group_rows, group_bytes) = match (options.row_group_size, options.format) {
            (Some(rows), _) => (rows.max(1), WAITING_BYTES),
            (None, FileFormat::Parquet) => (ROW_GROUP_ROWS, ROW_GROUP_BYTES),
            (None, _) => (PIECE_ROWS, PIECE_BYTES / 2),
        };
        Ok(Self {
            partitioner: Arc::new(partitioner),
            splitting: Window::new(settings().threads.min(8) * PIECE_BYTES),
            by_directory: HashMap::new(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            group_rows,
            group_bytes,
            files: Files::new(encoding, naming, target()?),
            charge: WRITERS.charge(0),
        })
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        for Piece { batch, bytes } in cut(batch) {
            if bytes < SMALL_BYTES && self.splitting.cost() == 0 {
                self.route(self.partitioner.split(&batch)?)?;
                continue;
            }
            let partitioner = self.partitioner.clone();
            self.splitting.push(bytes, Task::compute(move || partitioner.split(&batch)));
            while let Some(parts) = self.splitting.next_due()? {
                self.route(parts)?;
            }
        }
        Ok(())
    }

    /// With `keeps_schema`, a write of no rows leaves one file that has only the columns.
    pub fn finish(mut self, keeps_schema: bool) -> Result<(Vec<WrittenFile>, Option<Vec<u8>>)> {
        while let Some(parts) = self.splitting.oldest()? {
            self.route(parts)?;
        }
        if self.waiting.is_empty() && keeps_schema {
            let key = self.partitioner.nil_key()?;
            let partition = self.files.add_partition(self.partitioner.directory(&key)?, key);
            self.files.write(partition, Vec::new(), 0)?;
        }
        for partition in 0..self.waiting.len() {
            self.release(partition)?;
            self.files.close(partition)?;
        }
        self.files.finish()
    }

    fn route(&mut self, parts: Vec<Part>) -> Result<()> {
        for Part { directory, key: (keys, row), piece } in parts {
            let partition = *self.by_directory.entry(directory).or_insert_with_key(|directory| {
                self.waiting.push(Waiting::default());
                self.files.add_partition(directory.clone(), keys.slice(row, 1))
            });
            let waiting = &mut self.waiting[partition];
            waiting.rows += piece.rows();
            waiting.bytes += piece.bytes;
            self.waiting_bytes += piece.bytes;
            waiting.pieces.push_back(piece);
            while self.waiting[partition].rows >= self.group_rows || self.waiting[partition].bytes >= self.group_bytes {
                self.release(partition)?;
            }
        }
        self.keep_to_budget()
    }

    /// The largest partitions go first, since they make the best groups.
    fn keep_to_budget(&mut self) -> Result<()> {
        self.account();
        let left_on_node =
            (settings().memory_limit / 2).saturating_sub(WRITERS.bytes().saturating_sub(self.waiting_bytes));
        let budget = left_on_node.clamp(ASSURED_BYTES, WAITING_BYTES);
        if self.waiting_bytes > budget {
            let mut largest: Vec<usize> = (0..self.waiting.len()).collect();
            largest.sort_by_key(|partition| Reverse(self.waiting[*partition].bytes));
            for partition in largest {
                if self.waiting_bytes <= budget / 8 * 7 {
                    break;
                }
                self.release(partition)?;
            }
        }
        Ok(())
    }

    /// Hands on a partition's next group, full or not.
    fn release(&mut self, partition: usize) -> Result<()> {
        let waiting = &mut self.waiting[partition];
        let (mut group, mut rows, mut bytes) = (Vec::new(), 0, 0);
        while rows < self.group_rows
            && let Some(mut piece) = waiting.pieces.pop_front()
        {
            if piece.rows() > self.group_rows - rows {
                waiting.pieces.push_front(piece.split_off(self.group_rows - rows));
            }
            rows += piece.rows();
            bytes += piece.bytes;
            group.push(piece.batch);
        }
        waiting.pieces.shrink_to_fit();
        waiting.rows -= rows;
        waiting.bytes -= bytes;
        self.waiting_bytes -= bytes;
        self.account();
        if group.is_empty() { Ok(()) } else { self.files.write(partition, group, bytes) }
    }

    fn account(&mut self) {
        self.charge.resize(self.waiting_bytes + self.splitting.cost());
    }
}
