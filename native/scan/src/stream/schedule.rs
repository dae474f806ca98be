//! Which work of one scan may run now, and which rows come next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Emitted, LAZY_BATCHES};
use crate::Result;
use crate::node::memory::{self, Charge, READAHEAD};
use crate::node::pool;
use crate::scanner::Scanner;
use crate::work::{Step, Work};

const MAX_SLOTS: usize = 256;
/// A scheduler that is woken spins for a while on a core that a worker wants, so batches are gathered
/// until there is this much, or the consumer has waited this long.
const WAKE_BYTES: usize = 8 << 20;
const WAKE_DELAY: Duration = Duration::from_millis(4);

/// A piece of work and the rows that it has given, at their place in the scan's order.
struct Slot {
    id: u64,
    fragment: usize,
    /// Absent while it runs, and once it has ended.
    work: Option<Box<dyn Work>>,
    is_running: bool,
    held_bytes: usize,
    output: VecDeque<Result<Emitted>>,
}

impl Slot {
    fn is_spent(&self) -> bool {
        self.work.is_none() && !self.is_running && self.output.is_empty()
    }
}

pub(super) struct Ticket {
    slot: u64,
    pub fragment: usize,
    pub work: Box<dyn Work>,
}

pub(super) struct Schedule {
    pub is_eager: bool,
    pub is_ordered: bool,
    is_remote: bool,
    /// The first step gives rows, so nothing else is begun that would take a core from it.
    hurries_first: bool,
    slots: VecDeque<Slot>,
    next_id: u64,
    selected: Arc<[usize]>,
    opened: usize,
    readahead: usize,
    /// Queued rows, and the buffers of work under way.
    charge: Charge,
    queued_bytes: usize,
    queued_rows: u64,
    width: usize,
    running: usize,
    /// Workers that were asked for and have not come yet.
    hired: usize,
    /// Set while the consumer waits.
    waiting: Option<(Waker, Instant)>,
    is_started: bool,
    delivered: usize,
    batch_size: usize,
    rows_left: u64,
    has_failed: bool,
}

impl Schedule {
    pub fn new(scanner: &Scanner, readahead: usize, width: usize, is_remote: bool) -> Self {
        Self {
            is_eager: false,
            is_ordered: true,
            is_remote,
            hurries_first: !is_remote && scanner.options.filter.is_empty(),
            slots: VecDeque::new(),
            next_id: 0,
            selected: scanner.selected.clone(),
            opened: 0,
            readahead,
            charge: READAHEAD.charge(0),
            queued_bytes: 0,
            queued_rows: 0,
            width,
            running: 0,
            hired: 0,
            waiting: None,
            is_started: false,
            delivered: 0,
            batch_size: scanner.options.batch_size.unwrap_or(usize::MAX).max(1),
            rows_left: scanner.options.limit.unwrap_or(u64::MAX),
            has_failed: false,
        }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<Option<Result<Emitted>>> {
        self.is_started = true;
        self.waiting = None;
        if self.is_over() {
            return Poll::Ready(None);
        }
        let Some(place) = self.ready() else {
            self.is_eager |= self.delivered >= LAZY_BATCHES;
            self.waiting = Some((waker.clone(), Instant::now()));
            return Poll::Pending;
        };
        let output = &mut self.slots[place].output;
        let mut next = match output.pop_front().expect("the slot is ready") {
            Ok(next) => next,
            Err(error) => {
                self.close();
                return Poll::Ready(Some(Err(error)));
            }
        };
        let whole = next.batch.num_rows();
        let rows = whole.min(self.batch_size).min(usize::try_from(self.rows_left).unwrap_or(usize::MAX));
        if rows < whole {
            let share = (next.bytes as u128 * rows as u128 / whole as u128) as usize;
            output.push_front(Ok(Emitted {
                batch: next.batch.slice(rows, whole - rows),
                fragment: next.fragment,
                bytes: next.bytes - share,
            }));
            next = Emitted { batch: next.batch.slice(0, rows), fragment: next.fragment, bytes: share };
        }
        if self.slots[place].is_spent() {
            self.slots.remove(place);
        }
        self.charge.resize(self.charge.bytes() - next.bytes);
        self.queued_bytes -= next.bytes;
        self.queued_rows -= rows as u64;
        self.rows_left -= rows as u64;
        self.delivered += 1;
        self.is_eager |= self.delivered > LAZY_BATCHES;
        if self.rows_left == 0 {
            self.close();
        }
        Poll::Ready(Some(Ok(next)))
    }

    /// Ends the stream. Its buffers are freed on a worker, since this may run in a destructor.
    pub fn close(&mut self) {
        self.rows_left = 0;
        self.waiting = None;
        self.charge.resize(0);
        let slots = std::mem::take(&mut self.slots);
        if !slots.is_empty() {
            pool::spawn(move || drop(slots));
        }
    }

    fn is_over(&self) -> bool {
        self.rows_left == 0 || (self.slots.is_empty() && self.opened == self.selected.len())
    }

    pub fn ready(&self) -> Option<usize> {
        self.slots.iter().take(if self.is_ordered { 1 } else { MAX_SLOTS }).position(|slot| !slot.output.is_empty())
    }

    /// The consumer waits and there is nothing for it: the first work runs whatever the budget.
    fn is_starved(&self) -> bool {
        self.waiting.is_some() && self.ready().is_none()
    }

    fn has_room(&self) -> bool {
        let budget = match self.delivered {
            _ if self.is_eager => self.readahead,
            0 if self.hurries_first => 0,
            delivered => self.readahead.min((16 << 20) << delivered),
        };
        // Paused streams may hold the node's whole share. Idle workers still serve a waiting consumer.
        let node_allows = !memory::is_short()
            || (self.waiting.is_some()
                && self.charge.bytes() < 16 << 20
                && pool::is_idle()
                && (self.delivered > 32 || !memory::is_spent()));
        self.is_started
            && !self.has_failed
            && self.charge.bytes() < budget
            && self.slots.len() < MAX_SLOTS
            && self.queued_rows < self.rows_left
            && node_allows
    }

    /// The places that may take a step, earliest first. A place past the end opens the next file.
    fn runnable(&self) -> impl Iterator<Item = usize> {
        let (has_room, is_starved) = (self.has_room(), self.is_starved());
        let may_open = (has_room && self.is_eager) || (is_starved && self.slots.is_empty());
        let unopened = if may_open && self.rows_left > 0 { self.selected.len() - self.opened } else { 0 };
        // Work that has filled its buffers goes on when the rest of the budget is others' buffers.
        let drains = self.is_eager
            && self.waiting.is_some()
            && !self.has_failed
            && self.queued_bytes < self.readahead / 2
            && !memory::is_short();
        let slots = self.slots.iter().enumerate();
        let started = slots.filter(move |(place, slot)| {
            slot.work.is_some() && (has_room || (is_starved && *place == 0) || (drains && slot.held_bytes > 0))
        });
        started.map(|(place, _)| place).chain(std::iter::repeat_n(self.slots.len(), unopened))
    }

    /// How many more workers to ask for.
    pub fn hire(&mut self) -> usize {
        let wanted = self.runnable().take(self.width - self.running).count().saturating_sub(self.hired);
        self.hired += wanted;
        wanted
    }

    pub fn arrive(&mut self) {
        self.hired -= 1;
    }

    /// `open` takes a fragment, and whether a consumer waits for its very first rows.
    pub fn take(&mut self, open: impl FnOnce(usize, bool) -> Box<dyn Work>) -> Option<Ticket> {
        let place = self.runnable().next().filter(|_| self.running < self.width)?;
        if place == self.slots.len() {
            let fragment = self.selected[self.opened];
            self.opened += 1;
            let slot = self.slot(fragment, open(fragment, self.opened == 1 && !self.is_eager));
            self.slots.push_back(slot);
        }
        self.running += 1;
        let slot = &mut self.slots[place];
        slot.is_running = true;
        Some(Ticket { slot: slot.id, fragment: slot.fragment, work: slot.work.take()? })
    }

    fn slot(&mut self, fragment: usize, work: Box<dyn Work>) -> Slot {
        self.next_id += 1;
        let held_bytes = work.held_bytes();
        self.charge.resize(self.charge.bytes() + held_bytes);
        Slot { id: self.next_id, fragment, work: Some(work), is_running: false, held_bytes, output: VecDeque::new() }
    }

    /// Records what a step gave.
    pub fn put(&mut self, Ticket { slot, fragment, work }: Ticket, outcome: Result<(Step, usize)>) {
        self.running -= 1;
        let Some(mut place) = self.slots.iter().rposition(|other| other.id == slot) else { return };
        let mut work = Some(work).filter(|work| !work.is_finished());
        match outcome {
            Ok((Step::Rows(batch), bytes)) if batch.num_rows() > 0 => {
                self.charge.resize(self.charge.bytes() + bytes);
                self.queued_bytes += bytes;
                self.queued_rows += batch.num_rows() as u64;
                self.slots[place].output.push_back(Ok(Emitted { batch, fragment, bytes }));
            }
            Ok((Step::Rows(_) | Step::Continue, _)) => {}
            Ok((Step::Fork(child), _)) => {
                let mut child = self.slot(fragment, child);
                child.output = std::mem::take(&mut self.slots[place].output);
                self.slots.insert(place, child);
                place += 1;
            }
            Ok((Step::Become(next), _)) => work = Some(next).filter(|next| !next.is_finished()),
            Ok((Step::Done, _)) => work = None,
            Err(error) => {
                work = None;
                self.has_failed = true;
                self.slots[place].output.push_back(Err(error));
            }
        }
        let slot = &mut self.slots[place];
        let held_bytes = work.as_ref().map_or(0, |work| work.held_bytes());
        self.charge.resize(self.charge.bytes() + held_bytes - slot.held_bytes);
        (slot.work, slot.is_running, slot.held_bytes) = (work, false, held_bytes);
        if slot.is_spent() {
            self.slots.remove(place);
        }
    }

    /// The consumer's waker, if it is time to use it.
    pub fn due_waker(&mut self) -> Option<Waker> {
        let (_, since) = self.waiting.as_ref()?;
        // Only a worker that has been asked for is sure to come by again. Whether more may run
        // depends on the whole node, and can change at any moment.
        let more_is_coming = self.is_eager && !self.is_remote && self.running + self.hired > 0;
        let gathers = more_is_coming && self.queued_bytes < WAKE_BYTES && since.elapsed() < WAKE_DELAY;
        let is_due = self.is_over() || (self.ready().is_some() && !gathers);
        self.waiting.take_if(|_| is_due).map(|(waker, _)| waker)
    }
}
