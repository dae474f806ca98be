//! The result of work on another thread.

use std::collections::VecDeque;

use crossbeam_channel::Receiver;
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::{Error, Result};

type Work = Box<dyn FnOnce() + Send>;

pub(crate) struct Task<T>(Receiver<Result<T>>);

impl<T: Send + 'static> Task<T> {
    /// For work that only computes.
    pub fn compute(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self::start(pool::spawn, work)
    }

    /// For work that waits for the disk or the network.
    pub fn transfer(work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        Self::start(pool::spawn_blocking, work)
    }

    fn start(spawn: fn(Work), work: impl FnOnce() -> Result<T> + Send + 'static) -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        // Nobody listens once the write has been given up.
        spawn(Box::new(move || drop(sender.send(guarded(work)))));
        Self(receiver)
    }

    pub fn wait(self) -> Result<T> {
        self.0.recv().map_err(|_| Error::Cancelled)?
    }
}

/// Tasks under way, in the order of their start, whose costs add up to at most a limit.
pub(crate) struct Window<T> {
    tasks: VecDeque<(usize, Task<T>)>,
    cost: usize,
    limit: usize,
}

impl<T: Send + 'static> Window<T> {
    pub fn new(limit: usize) -> Self {
        Self { tasks: VecDeque::new(), cost: 0, limit }
    }

    pub fn cost(&self) -> usize {
        self.cost
    }

    pub fn push(&mut self, cost: usize, task: Task<T>) {
        self.cost += cost;
        self.tasks.push_back((cost, task));
    }

    /// Waits for the oldest task.
    pub fn oldest(&mut self) -> Result<Option<T>> {
        let Some((cost, task)) = self.tasks.pop_front() else {
            return Ok(None);
        };
        self.cost -= cost;
        task.wait().map(Some)
    }

    /// The oldest task's result, if it is there already or the window is over its limit.
    pub fn next_due(&mut self) -> Result<Option<T>> {
        let is_done = self.tasks.front().is_some_and(|(_, task)| !task.0.is_empty());
        if is_done || self.cost > self.limit { self.oldest() } else { Ok(None) }
    }
}
