//! Work that the scheduler runs a short step at a time.

use arrow::array::RecordBatch;

use crate::Result;

pub enum Step {
    /// Rows, which may be none.
    Rows(RecordBatch),
    /// Work that may run in parallel. All its rows come before any later rows of its parent.
    Fork(Box<dyn Work>),
    /// The work is replaced by other work.
    Become(Box<dyn Work>),
    /// Nothing to show yet.
    Continue,
    Done,
}

/// A step should take a few milliseconds and give a few megabytes at most: fairness,
/// cancellation and the read-ahead bound all act between steps. Steps may block on IO.
pub trait Work: Send {
    fn step(&mut self) -> Result<Step>;

    /// The buffers that this keeps between steps, or is about to fill. They count as read-ahead.
    fn held_bytes(&self) -> usize {
        0
    }

    /// True when the next step could only answer `Done`, which saves that step.
    fn is_finished(&self) -> bool {
        false
    }

    /// Lets go of buffers that can be read again. Called when the node is short of memory.
    fn shed(&mut self) {}
}
