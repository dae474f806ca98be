//! One worker reads and cuts a file, and each block is parsed by whichever worker is free.

use std::sync::Arc;

use arrow::array::RecordBatch;
use ex_arrow_scan::Result;
use ex_arrow_scan::work::{Step, Work};

use super::{Block, Blocks};

/// Blocks grow from a size that gives the first rows soon, to one that stays in the CPU's cache.
const FIRST_BYTES: usize = 256 << 10;
const LOCAL_BYTES: usize = 1 << 20;
const REMOTE_BYTES: usize = 8 << 20;

pub trait Decoder: Send + Sync {
    /// See [`super::Boundary`].
    fn boundary(&self, bytes: &[u8]) -> Option<usize>;

    /// Gives the rows of one batch from the start of the block, and the bytes that they took.
    fn decode(&self, block: &Block) -> Result<(RecordBatch, usize)>;
}

pub struct Split {
    blocks: Blocks,
    decoder: Arc<dyn Decoder>,
    block_bytes: usize,
}

impl Split {
    pub fn start(blocks: Blocks, decoder: Arc<dyn Decoder>) -> Box<dyn Work> {
        Box::new(Self { blocks, decoder, block_bytes: FIRST_BYTES })
    }
}

impl Work for Split {
    fn step(&mut self) -> Result<Step> {
        let block = self.blocks.next(self.block_bytes, &|bytes| self.decoder.boundary(bytes))?;
        self.block_bytes =
            (self.block_bytes * 2).min(if self.blocks.file().is_remote() { REMOTE_BYTES } else { LOCAL_BYTES });
        let parse = Box::new(Parse { block, decoder: self.decoder.clone() });
        Ok(if self.blocks.is_finished() { Step::Become(parse) } else { Step::Fork(parse) })
    }

    fn held_bytes(&self) -> usize {
        self.block_bytes
    }
}

struct Parse {
    block: Block,
    decoder: Arc<dyn Decoder>,
}

impl Work for Parse {
    fn step(&mut self) -> Result<Step> {
        let (batch, length) = self.decoder.decode(&self.block)?;
        if length < self.block.bytes.len() {
            self.block.line = self.block.line_at(length);
        }
        self.block.bytes = self.block.bytes.slice(length..);
        Ok(Step::Rows(batch))
    }

    fn held_bytes(&self) -> usize {
        self.block.bytes.len()
    }

    fn is_finished(&self) -> bool {
        self.block.bytes.is_empty()
    }
}
