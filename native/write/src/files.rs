//! The files of a write. Groups are encoded side by side, and stored in the order given.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use arrow::array::RecordBatch;
use ex_arrow_scan::Result;
use ex_arrow_scan::node::memory::{Charge, WRITERS};
use ex_arrow_scan::node::settings::settings;
use hashbrown::HashMap;
use parquet::file::metadata::ParquetMetaData;

use crate::encode::{Encoder, Encoding};
use crate::target::Target;

/// A partition goes on in a new file after this many bytes, or row groups.
const FILE_BYTES: u64 = 512 << 20;
const FILE_GROUPS: usize = 16 << 10;
/// An unfinished file holds no descriptor, only a small buffer and its footer so far. Beyond
/// this much of those, the files that were written to longest ago are finished.
const UNFINISHED_BYTES: usize = 48 << 20;
const BUFFER_BYTES: usize = 12 << 10;
const ENCODING_BYTES_PER_THREAD: usize = 32 << 20;
const QUEUED_STEPS: usize = 256;

pub struct WrittenFile {
    /// Relative to the dataset's root.
    pub path: String,
    /// One row, of the partition keys.
    pub partition: RecordBatch,
    pub size: u64,
    pub rows: u64,
    pub metadata: Option<Arc<ParquetMetaData>>,
}

pub(crate) enum Naming {
    /// One file, which the target names.
    Single,
    Parts {
        stem: String,
        extension: String,
        /// A table's log will name the files, and needs their footers.
        is_for_log: bool,
    },
}

impl Naming {
    /// The names sort by the time of the write, so appended rows come after the older ones.
    pub fn parts(extension: String, is_for_log: bool) -> Self {
        Self::Parts { stem: format!("part-{}", uuid::Uuid::now_v7().simple()), extension, is_for_log }
    }
}

struct Partition {
    directory: String,
    key: RecordBatch,
    files: usize,
    /// The file that takes its next group.
    current: Option<usize>,
}

struct Unfinished {
    encoder: Box<dyn Encoder>,
    file: WrittenFile,
    groups: usize,
    last_use: usize,
}

enum Step {
    Store { file: usize, bytes: usize },
    Finish { file: usize },
}

pub(crate) struct Files {
    encoding: Encoding,
    naming: Naming,
    partitions: Vec<Partition>,
    unfinished: HashMap<usize, Unfinished>,
    /// The partitions that have a current file, by its last use.
    by_use: BTreeMap<usize, usize>,
    clock: usize,
    steps: VecDeque<Step>,
    encoding_bytes: usize,
    unfinished_bytes: usize,
    finished: Vec<WrittenFile>,
    target: Box<dyn Target>,
    charge: Charge,
}

impl Files {
    pub fn new(encoding: Encoding, naming: Naming, target: Box<dyn Target>) -> Self {
        Self {
            encoding,
            naming,
            partitions: Vec::new(),
            unfinished: HashMap::new(),
            by_use: BTreeMap::new(),
            clock: 0,
            steps: VecDeque::new(),
            encoding_bytes: 0,
            unfinished_bytes: 0,
            finished: Vec::new(),
            target,
            charge: WRITERS.charge(0),
        }
    }

    /// Partitions are numbered from zero.
    pub fn add_partition(&mut self, directory: String, key: RecordBatch) -> usize {
        self.partitions.push(Partition { directory, key, files: 0, current: None });
        self.partitions.len() - 1
    }

    /// An empty group only makes sure that there is a file.
    pub fn write(&mut self, partition: usize, group: Vec<RecordBatch>, bytes: usize) -> Result<()> {
        self.clock += 1;
        let id = match self.partitions[partition].current {
            Some(id) => id,
            None => self.open(partition)?,
        };
        let open = self.unfinished.get_mut(&id).expect("a current file is unfinished");
        self.by_use.remove(&open.last_use);
        self.by_use.insert(self.clock, partition);
        open.last_use = self.clock;
        if !group.is_empty() {
            open.file.rows += group.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
            open.groups += 1;
            open.encoder.begin(group, bytes);
            self.steps.push_back(Step::Store { file: id, bytes });
            self.encoding_bytes += bytes;
            self.unfinished_bytes += self.encoding.footer_bytes_per_group();
        }
        if matches!(self.naming, Naming::Parts { .. }) {
            if open.encoder.size() >= FILE_BYTES || open.groups >= FILE_GROUPS {
                self.close(partition)?;
            }
            while self.unfinished_bytes > UNFINISHED_BYTES
                && let Some((_, oldest)) = self.by_use.first_key_value()
            {
                self.close(*oldest)?;
            }
        }
        self.keep_to_budget()
    }

    /// Ends the partition's current file, once its groups are stored.
    pub fn close(&mut self, partition: usize) -> Result<()> {
        if let Some(id) = self.partitions[partition].current.take() {
            let open = &self.unfinished[&id];
            self.by_use.remove(&open.last_use);
            self.unfinished_bytes -= BUFFER_BYTES + open.groups * self.encoding.footer_bytes_per_group();
            self.steps.push_back(Step::Finish { file: id });
        }
        self.keep_to_budget()
    }

    /// Publishes the files, and gives them in path order, with the bytes of one in memory.
    pub fn finish(mut self) -> Result<(Vec<WrittenFile>, Option<Vec<u8>>)> {
        (0..self.partitions.len()).try_for_each(|partition| self.close(partition))?;
        while !self.steps.is_empty() {
            self.step()?;
        }
        self.finished.sort_by(|left, right| left.path.cmp(&right.path));
        Ok((self.finished, self.target.publish()?))
    }

    fn open(&mut self, partition: usize) -> Result<usize> {
        let Partition { directory, key, files, current } = &mut self.partitions[partition];
        let path = match &self.naming {
            Naming::Single => String::new(),
            Naming::Parts { stem, extension, .. } => format!("{directory}{stem}-{files:05}.{extension}"),
        };
        let file = WrittenFile { path, partition: key.clone(), size: 0, rows: 0, metadata: None };
        let encoder = self.encoding.open(self.target.output()?)?;
        self.unfinished.insert(self.clock, Unfinished { encoder, file, groups: 0, last_use: self.clock });
        self.unfinished_bytes += BUFFER_BYTES;
        *files += 1;
        Ok(*current.insert(self.clock))
    }

    /// The newest group is left to the workers, so that they are busy while older ones are stored.
    fn keep_to_budget(&mut self) -> Result<()> {
        let budget = (settings().threads * ENCODING_BYTES_PER_THREAD).min(settings().memory_limit / 8).min(256 << 20);
        self.charge.resize(self.encoding_bytes + self.unfinished_bytes);
        while self.steps.len() > QUEUED_STEPS || (self.steps.len() > 1 && self.encoding_bytes > budget) {
            self.step()?;
        }
        self.charge.resize(self.encoding_bytes + self.unfinished_bytes);
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        match self.steps.pop_front() {
            Some(Step::Store { file, bytes }) => {
                self.encoding_bytes -= bytes;
                self.unfinished.get_mut(&file).expect("a file is finished last").encoder.store()?;
            }
            Some(Step::Finish { file }) => {
                let Unfinished { encoder, mut file, .. } =
                    self.unfinished.remove(&file).expect("a file is finished once");
                let (output, metadata) = encoder.finish()?;
                file.size = output.size();
                file.metadata =
                    metadata.filter(|_| matches!(self.naming, Naming::Parts { is_for_log: true, .. })).map(Arc::new);
                self.target.seal(&file.path, output)?;
                self.finished.push(file);
            }
            None => {}
        }
        Ok(())
    }
}
