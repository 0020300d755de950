//! The steps of one call: check or admit it, give it its records, and finish it.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use argwall::{Call, Document, Ending, Entry, Gate, Kind, Limits, Step, ToolError};
use napi::bindgen_prelude::Either;
use napi::{Error, Result};
use napi_derive::napi;

use crate::kept::{self, Held};
use crate::outcome::{Eventual, Outcome, Progress, run};
use crate::words::{self, Unwritable};

static LOCAL_CALLER: LazyLock<Document> = LazyLock::new(argwall::local_caller);

/// What a call carries besides its name and arguments. Most carry none of it.
#[napi(object, object_to_js = false)]
#[derive(Default)]
pub struct Circumstances {
    /// The JSON of the caller.
    pub caller: Option<String>,
    /// Milliseconds since 1970, in place of the system's clock.
    pub now: Option<f64>,
    pub continuation: Option<bool>,
    /// Why the arguments stop short.
    pub fault: Option<Unwritable>,
}

/// A caller that cannot be read becomes a value that is no caller, which a gate refuses.
pub fn read_caller(json: Option<String>, is_local: bool) -> Option<Cow<'static, Document>> {
    let caller = match (json, is_local) {
        (None, _) => return is_local.then(|| Cow::Borrowed(&*LOCAL_CALLER)),
        (Some(json), true) => argwall::local_caller_with(json),
        (Some(json), false) => Document::parse(json.as_bytes(), &Limits::DEFAULT),
    };
    caller.or_else(|_| Document::parse(b"false", &Limits::DEFAULT)).ok().map(Cow::Owned)
}

/// A call, but for its arguments.
struct Envelope {
    name: String,
    caller: Option<Cow<'static, Document>>,
    now: Option<SystemTime>,
    continuation: bool,
    /// What to say if the arguments are found malformed.
    fault: Option<String>,
}

impl Envelope {
    fn new(name: String, circumstances: Option<Circumstances>, is_local: bool) -> Result<Self> {
        let Circumstances { caller, now, continuation, fault } = circumstances.unwrap_or_default();
        let now = now.map(|millis| {
            let since = Duration::from_millis(millis as u64);
            let time = SystemTime::UNIX_EPOCH.checked_add(since).filter(|_| millis >= 0.0);
            time.ok_or_else(|| Error::from_reason("the clock must give a time since 1970"))
        });
        Ok(Self {
            caller: read_caller(caller, is_local),
            now: now.transpose()?,
            continuation: continuation.unwrap_or(false),
            fault: fault.map(|fault| fault.describe(Some(&name))),
            name,
        })
    }

    fn call<'a>(&'a self, arguments: &'a [u8]) -> Call<'a> {
        let Self { name, caller, now, continuation, .. } = self;
        let (caller, now, continuation) = (caller.as_deref(), *now, *continuation);
        Call { caller, now, continuation, ..Call::new(name, arguments) }
    }

    fn admit(&self, gate: &Gate, arguments: &[u8], may_block: bool) -> Progress {
        let call = self.call(arguments);
        let entry = match &self.fault {
            Some(message) => Entry::Done(gate.refuse(call, Kind::Malformed, message)),
            None => gate.start(call),
        };
        Progress::of_entry(entry, may_block)
    }
}

/// JavaScript passes a length, since making a view of a Buffer takes as long as a small check.
fn first(bytes: &[u8], length: u32) -> Result<&[u8]> {
    bytes.get(..length as usize).ok_or_else(|| Error::from_reason("the text has been cut short"))
}

/// Returns null for a call that is accepted as sent.
#[napi(catch_unwind)]
fn check(
    guard: u32,
    name: String,
    bytes: &[u8],
    length: u32,
    circumstances: Option<Circumstances>,
) -> Result<Option<Outcome>> {
    let arguments = first(bytes, length)?;
    let (guard, envelope) = (kept::guard(guard)?, Envelope::new(name, circumstances, false)?);
    Ok(match (guard.start(envelope.call(arguments)), &envelope.fault) {
        (Step::Done(verdict), _) if verdict.is_ok() && verdict.is_unchanged() => None,
        (Step::Done(verdict), Some(message)) if verdict.kind() == Some(Kind::Malformed) => {
            Some(words::refusal(Kind::Malformed, message, &[]))
        }
        (step, _) => Some(Progress::from(step).outcome()),
    })
}

/// Why a schema can say neither yes nor no to `json`: a kind and a message.
#[napi(catch_unwind)]
fn undecided(schema: u32, json: &[u8], fault: Option<Unwritable>) -> Result<(String, String)> {
    let undecided = kept::schema(schema)?.is_valid(json).err().ok_or_else(kept::misplaced)?;
    let fault = fault.filter(|_| undecided.kind == Kind::Malformed);
    let message = fault.map_or(undecided.message, |fault| fault.describe(None));
    Ok((undecided.kind.name().to_owned(), message))
}

/// Returns the call's number alone for a permit of which there is no more to say.
#[napi(catch_unwind)]
fn admit(
    gate: u32,
    name: String,
    bytes: &[u8],
    length: u32,
    is_local: bool,
    circumstances: Option<Circumstances>,
) -> Result<Either<u32, Eventual>> {
    let arguments = first(bytes, length)?;
    let (gate, envelope) = (kept::gate(gate)?, Envelope::new(name, circumstances, is_local)?);
    if !gate.may_block(&envelope.name) {
        return Ok(match envelope.admit(&gate, arguments, false).outcome() {
            Outcome {
                call: Some(call),
                lookups: None,
                changed: None,
                needs_result: None,
                events: None,
                ..
            } => Either::A(call),
            outcome => Either::B(Either::A(outcome)),
        });
    }
    let arguments = arguments.to_vec();
    Ok(Either::B(run(true, move || envelope.admit(&gate, &arguments, true))))
}

fn give_up(call: Held, why: &str) -> Progress {
    match call {
        Held::Pending(pending) => pending.fail().into(),
        Held::Waiting(waiting, _) => Progress::of_entry(Entry::Done(waiting.fail(why)), false),
        Held::Permit(_) => Outcome::default().into(),
    }
}

/// Goes on with the JSON of one record, or null, for each lookup.
#[napi(catch_unwind)]
fn resume(call: u32, records: Vec<Option<String>>) -> Result<Eventual> {
    let call = kept::take(call)?;
    let parse = |json: String| Document::parse(json.as_bytes(), &Limits::DEFAULT);
    let records: std::result::Result<Vec<_>, _> =
        records.into_iter().map(|record| record.map(parse).transpose()).collect();
    let may_block = matches!(call, Held::Waiting(_, true));
    Ok(run(may_block, move || match (call, &records) {
        (Held::Pending(pending), Ok(found)) => {
            pending.resume(found.iter().map(Option::as_ref)).into()
        }
        (Held::Waiting(waiting, _), Ok(found)) => {
            waiting.resume(found.iter().map(Option::as_ref)).into()
        }
        (call, Err(error)) => give_up(call, &format!("a record is unreadable: {error}")),
        (call, Ok(_)) => give_up(call, ""),
    }))
}

/// Ends a call whose lookup failed, or whose permit was lost.
#[napi(catch_unwind)]
fn abandon(call: u32, why: String) -> Result<Outcome> {
    Ok(give_up(kept::take(call)?, &why).outcome())
}

/// Whether `finish` would replace this result.
#[napi(catch_unwind)]
fn would_replace(call: u32, result: String) -> Result<bool> {
    kept::with_permit(call, |permit| permit.would_replace(result.as_bytes()))
}

/// How a handler ended, as in [`Ending`]. `src/native.ts` has the same numbers.
#[napi]
pub enum End {
    /// The text is its JSON.
    Result = 0,
    /// The text, if any, is its `resultType`, and the number is 1 for an `isError`.
    Unread = 1,
    /// The number has 1 set if nothing happened, and 2 for a timeout.
    ToolError = 2,
    Rejected = 3,
    /// The number is its code.
    ServerError = 4,
    Exception = 5,
    Cancelled = 6,
}

/// Returns null if there is nothing to log, and the handler's own result stands.
#[napi(catch_unwind)]
fn finish(call: u32, end: End, text: Option<String>, number: i64) -> Result<Option<Eventual>> {
    let Held::Permit(permit) = kept::take(call)? else { return Err(kept::misplaced()) };
    let outcome = run(permit.may_block(), move || {
        let (result_type, text) = (text.as_deref(), text.as_deref().unwrap_or_default());
        let (first_flag, second_flag) = (number & 1 != 0, number & 2 != 0);
        let result = permit.finish(match end {
            End::Result => Ending::Result(text.as_bytes()),
            End::Unread => Ending::Unread { is_error: first_flag, result_type },
            End::ToolError => Ending::ToolError(ToolError {
                text,
                nothing_happened: first_flag,
                timed_out: second_flag,
            }),
            End::Rejected => Ending::Rejected,
            End::ServerError => Ending::ServerError(number),
            End::Exception => Ending::Exception(text),
            End::Cancelled => Ending::Cancelled,
        });
        Outcome { result, ..Outcome::default() }.into()
    });
    let is_empty = matches!(outcome, Either::A(Outcome { result: None, events: None, .. }));
    Ok((!is_empty).then_some(outcome))
}
