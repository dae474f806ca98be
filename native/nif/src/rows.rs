//! Rows as maps: at once, or built ahead on the workers. A message takes over the memory in which
//! its terms were built, so handing them to the consumer copies nothing.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::FieldRef;
use ex_arrow_scan::error::guarded;
use ex_arrow_scan::node::pool;
use ex_arrow_scan::{Result, bail, invalid};
use parking_lot::Mutex;
use rustler::env::SavedTerm;
use rustler::types::atom::ok;
use rustler::{Atom, Encoder, Env, LocalPid, OwnedEnv, ResourceArc, Term};

use crate::batch::{decode_batch, slice};
use crate::call::{answer, now};
use crate::term::Read;
use crate::term::from_array::{Raw, list, maps};

fn rows_of(env: Env, batch: &RecordBatch, as_atoms: bool) -> Result<Raw> {
    let key = |field: &FieldRef| match as_atoms {
        true => Atom::existing_from_str(env, field.name()).map(|atom| atom.to_term(env)).map_err(|_| {
            invalid!("keys: :atoms only uses atoms that exist, and there is none for the column {:?}", field.name())
        }),
        false => Ok(field.name().encode(env)),
    };
    let keys = batch.schema_ref().fields().iter().map(key).collect::<Result<Vec<_>>>()?;
    Ok(list(env, &maps(env, &keys, batch.columns(), batch.num_rows())?))
}

#[rustler::nif(schedule = "DirtyCpu")]
fn batch_to_maps<'a>(env: Env<'a>, held: Term<'a>, keys: Term<'a>) -> Term<'a> {
    now(env, || rows_of(env, &decode_batch(held)?, keys.name()? == "atoms"))
}

/// A term in an environment of its own.
struct Owned(OwnedEnv, SavedTerm);

impl Owned {
    fn new(make: impl for<'a> FnOnce(Env<'a>) -> Term<'a>) -> Self {
        let owned = OwnedEnv::new();
        let term = owned.run(|env| owned.save(make(env)));
        Self(owned, term)
    }

    /// Sends `{reference, term}`. `caller` is the environment of the NIF that does so, if one does.
    fn send(self, caller: Option<Env>, to: &LocalPid, reference: Term) {
        self.0.run(|env| {
            let message = (reference.in_env(env), self.1.load(env)).encode(env);
            let caller = caller.map_or(std::ptr::null_mut(), |caller| caller.as_c_arg());
            // SAFETY: the message belongs to `env`, which is only freed afterwards, and the
            // caller's environment is given exactly when this is one of the VM's threads.
            unsafe { rustler::sys::enif_send(caller, to.as_c_arg(), env.as_c_arg(), message.as_c_arg()) };
        });
    }
}

enum State {
    Building,
    Built(Owned),
    /// By this process, under this reference.
    Wanted(LocalPid, Owned),
    Taken,
}

/// Nothing is sent until it is asked for, so a consumer that halts finds its mailbox clean.
struct Slice(Arc<Mutex<State>>);

#[rustler::resource_impl]
impl rustler::Resource for Slice {}

#[rustler::nif]
fn rows_prepare<'a>(env: Env<'a>, held: Term<'a>, offset: Term<'a>, length: Term<'a>, keys: Term<'a>) -> Term<'a> {
    let start = || {
        let (batch, as_atoms) = (decode_batch(held)?, keys.name()? == "atoms");
        let (offset, length) = (offset.count()?, length.count()?);
        let state = Arc::new(Mutex::new(State::Building));
        let slot = Arc::downgrade(&state);
        pool::spawn(move || {
            let Some(slot) = slot.upgrade() else { return };
            let rows = Owned::new(|env| {
                answer(env, guarded(|| Ok((ok(), rows_of(env, &slice(&batch, offset, length), as_atoms)?).encode(env))))
            });
            let mut state = slot.lock();
            let State::Wanted(pid, reference) = std::mem::replace(&mut *state, State::Taken) else {
                return *state = State::Built(rows);
            };
            drop(state);
            reference.0.run(|env| rows.send(None, &pid, reference.1.load(env)));
        });
        Ok((ok(), ResourceArc::new(Slice(state))).encode(env))
    };
    answer(env, guarded(start))
}

/// A job that answers with the rows. The caller must hold the slice until they have come.
#[rustler::nif]
fn rows_take<'a>(env: Env<'a>, held: Term<'a>, reference: Term<'a>) -> Term<'a> {
    let take = || {
        let slice: ResourceArc<Slice> = held.read("rows that were prepared on this node")?;
        let mut state = slice.0.lock();
        match std::mem::replace(&mut *state, State::Taken) {
            State::Building => *state = State::Wanted(env.pid(), Owned::new(|own| reference.in_env(own))),
            State::Built(rows) => rows.send(Some(env), &env.pid(), reference),
            earlier => {
                *state = earlier;
                bail!("a suspended stream of rows can be resumed only once");
            }
        }
        Ok(ok().encode(env))
    };
    answer(env, take())
}
