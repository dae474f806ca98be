//! The two ways to run: at once on a dirty scheduler, or as a job that answers with a message.

use std::sync::Arc;

use ex_arrow_scan::Result;
use ex_arrow_scan::counters::Run;
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::node::pool;
use rustler::types::atom::{error, ok};
use rustler::{Atom, Encoder, Env, LocalPid, OwnedEnv, ResourceArc, Term};

fn answer<'a>(env: Env<'a>, result: Result<Term<'a>>) -> Term<'a> {
    result.unwrap_or_else(|cause| (error(), cause.to_string()).encode(env))
}

/// Runs `body` on a stack that is deep enough, which a dirty scheduler's is not. It gives the
/// whole answer; a failure or a panic gives `{:error, message}`.
pub fn raw<'a>(env: Env<'a>, body: impl FnOnce() -> Result<Term<'a>>) -> Term<'a> {
    answer(env, stacker::grow(pool::STACK_BYTES, || guarded(body)))
}

/// Like [`now`], for a `body` that does not recurse. It saves mapping a new stack.
pub fn shallow<'a, T: Encoder>(env: Env<'a>, body: impl FnOnce() -> Result<T>) -> Term<'a> {
    answer(env, guarded(|| Ok((ok(), body()?).encode(env))))
}

/// Like [`raw`], and answers `{:ok, value}`.
pub fn now<'a, T: Encoder>(env: Env<'a>, body: impl FnOnce() -> Result<T>) -> Term<'a> {
    raw(env, || Ok((ok(), body()?).encode(env)))
}

/// Dropping it cancels the job.
pub struct Job(Arc<Run>);

#[rustler::resource_impl]
impl rustler::Resource for Job {}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Runs `work` on a thread that may block, and sends the caller `{reference, {:ok, value} | error}`.
/// Call it inside [`now`], after decoding the arguments.
pub fn job<'a, T>(
    reference: Term<'a>,
    work: impl FnOnce(&Arc<Run>) -> Result<T> + Send + 'static,
    encode: impl for<'b> FnOnce(Env<'b>, T) -> Result<Term<'b>> + Send + 'static,
) -> Result<ResourceArc<Job>> {
    let (caller, run, mut owned) = (reference.get_env().pid(), Arc::new(Run::default()), OwnedEnv::new());
    let (reference, job) = (owned.save(reference), ResourceArc::new(Job(run.clone())));
    pool::spawn_blocking(move || {
        let result = guarded(|| work(&run));
        let _ = owned.send_and_clear(&caller, |env| {
            (reference.load(env), answer(env, guarded(|| Ok((ok(), encode(env, result?)?).encode(env)))))
        });
    });
    Ok(job)
}

#[rustler::nif]
fn job_cancel(job: ResourceArc<Job>) -> Atom {
    job.0.cancel();
    ok()
}

/// Sends an atom from any thread. The VM's own threads may not send this way, so they hand it on.
pub fn notify(pid: LocalPid, message: Atom) {
    let send = move || _ = OwnedEnv::new().send_and_clear(&pid, |_| message);
    // SAFETY: it takes no arguments and may be called from any thread.
    if unsafe { rustler::sys::enif_thread_type() } > 0 { pool::spawn(send) } else { send() }
}

/// Holds a value whose destructor is too slow or too deep for a normal scheduler.
pub struct DropOnWorker<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> DropOnWorker<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send + 'static> std::ops::Deref for DropOnWorker<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is only taken on drop")
    }
}

impl<T: Send + 'static> Drop for DropOnWorker<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        pool::spawn(move || drop(value));
    }
}
