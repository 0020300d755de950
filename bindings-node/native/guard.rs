//! The methods of `Guard` and `Schema`.

use std::time::{Duration, SystemTime};

use argwall::server::refusal::IssueReport;
use argwall::{Approval, Call, Document, Entry, Gate, Guard, Kind, Limits, Step};
use napi::{Env, Error, Result};
use napi_derive::napi;

use crate::approval::{ApprovalAnswer, approval_of};
use crate::handles;
use crate::open_calls::{self, CallStage};
use crate::refusal::{self, Issue, Unwritable};
use crate::step_report::{Eventual, StepReport, UnsentReport, run};

/// What a call carries besides its name and arguments. Most carry none of it.
#[napi(object, object_to_js = false)]
#[derive(Default)]
pub struct CallOptions {
    /// The JSON of the caller.
    pub caller: Option<String>,
    /// Milliseconds since 1970, in place of the system's clock.
    pub now: Option<f64>,
    pub continuation: Option<bool>,
    pub may_ask: Option<bool>,
    pub answer: Option<ApprovalAnswer>,
    /// Why the arguments stop short.
    pub fault: Option<Unwritable>,
}

/// A caller that cannot be read becomes a value that is no caller, which a gate refuses.
fn read_caller(json: Option<String>) -> Option<Document> {
    let parse = |json: &[u8]| Document::parse(json, &Limits::DEFAULT).ok();
    parse(json?.as_bytes()).or_else(|| parse(b"false"))
}

/// A call, but for its arguments.
struct CallHeader {
    name: String,
    caller: Option<Document>,
    now: Option<SystemTime>,
    continuation: bool,
    approval: Approval,
    /// What to say if the arguments are found malformed.
    fault: Option<String>,
}

impl CallHeader {
    fn new(name: String, options: Option<CallOptions>) -> Result<Self> {
        let CallOptions { caller, now, continuation, may_ask, answer, fault } =
            options.unwrap_or_default();
        let now = now.map(|millis| {
            let since = Duration::from_millis(millis as u64);
            let time = SystemTime::UNIX_EPOCH.checked_add(since).filter(|_| millis >= 0.0);
            time.ok_or_else(|| Error::from_reason("the clock must give a time since 1970"))
        });
        Ok(Self {
            caller: read_caller(caller),
            now: now.transpose()?,
            continuation: continuation.unwrap_or(false),
            approval: approval_of(answer, may_ask.unwrap_or(false)),
            fault: fault.map(|fault| fault.message(Some(&name))),
            name,
        })
    }

    fn call<'a>(&'a self, arguments: &'a [u8]) -> Call<'a> {
        let (caller, now, continuation) = (self.caller.as_ref(), self.now, self.continuation);
        Call { caller, now, continuation, ..Call::new(&self.name, arguments) }
    }

    fn admit(&self, gate: &Gate, arguments: &[u8], may_block: bool) -> UnsentReport {
        let call = self.call(arguments);
        let entry = match &self.fault {
            Some(message) => Entry::Done(gate.refuse(call, Kind::Malformed, message)),
            None => gate.start_with_approval(call, self.approval.clone()),
        };
        UnsentReport::of_entry(entry, may_block, None)
    }
}

/// JavaScript passes a length, since making a view of a Buffer takes as long as a small check. It
/// passes no SharedArrayBuffer.
pub fn first_bytes(bytes: &[u8], length: u32) -> Result<&[u8]> {
    bytes.get(..length as usize).ok_or_else(|| Error::from_reason("the text has been cut short"))
}

/// Returns null for a call that is accepted as sent.
#[napi(catch_unwind)]
fn check(
    guard: u32,
    name: String,
    bytes: &[u8],
    length: u32,
    options: Option<CallOptions>,
) -> Result<Option<StepReport>> {
    let arguments = first_bytes(bytes, length)?;
    let (guard, header) = (handles::guard(guard)?, CallHeader::new(name, options)?);
    let has_second_look = guard.reads_converted(&header.name);
    Ok(match (guard.start(header.call(arguments)), &header.fault) {
        (Step::Done(verdict), _)
            if verdict.is_ok()
                && verdict.is_unchanged()
                && !has_second_look
                && verdict.unfetched_records().next().is_none() =>
        {
            None
        }
        (Step::Done(verdict), Some(message)) if verdict.kind() == Some(Kind::Malformed) => {
            Some(refusal::malformed(message))
        }
        (step, _) => Some(UnsentReport::of_step(step, has_second_look).report()),
    })
}

/// Applies the policy to the JSON of what the model has made of a checked call's arguments.
#[napi(catch_unwind)]
fn check_again(
    call: u32,
    name: String,
    converted: String,
    options: Option<CallOptions>,
) -> Result<StepReport> {
    let CallStage::Checked(verdict) = open_calls::take(call)?.stage else {
        return Err(handles::unknown_handle());
    };
    let header = CallHeader::new(name, options)?;
    let step = verdict.check_converted(header.call(b"{}"), converted.as_bytes());
    let report = step.map(|step| UnsentReport::of_step(step, false).report()).unwrap_or_default();
    // Those of the first check stand.
    Ok(StepReport { records: None, ..report })
}

/// The top-level texts that were left out of some arguments, with their lengths.
pub type LeftOut = Vec<(String, u32)>;

pub fn accepts_without(guard: &Guard, call: Call<'_>, left_out: &LeftOut) -> bool {
    guard.accepts_abridged(call, left_out.iter().map(|(field, units)| (&**field, *units)))
}

/// Whether the whole call is accepted as sent. False says nothing.
#[napi(catch_unwind)]
fn accepts_abridged(
    guard: u32,
    name: String,
    bytes: &[u8],
    length: u32,
    left_out: LeftOut,
    options: Option<CallOptions>,
) -> Result<bool> {
    let header = CallHeader::new(name, options)?;
    Ok(accepts_without(
        &handles::guard(guard)?,
        header.call(first_bytes(bytes, length)?),
        &left_out,
    ))
}

#[napi(catch_unwind)]
fn admit<'env>(
    env: &'env Env,
    gate: u32,
    name: String,
    bytes: &[u8],
    length: u32,
    options: Option<CallOptions>,
) -> Result<Eventual<'env>> {
    let arguments = first_bytes(bytes, length)?;
    let (gate, header) = (handles::gate(gate)?, CallHeader::new(name, options)?);
    if !gate.may_block(&header.name) {
        return Ok(header.admit(&gate, arguments, false).now());
    }
    let arguments = arguments.to_vec();
    run(env, true, move || header.admit(&gate, &arguments, true))
}

/// Refuses a call that passed its JSON Schema and then failed its model.
#[napi(catch_unwind)]
fn refuse_issues(
    guard: u32,
    tool: String,
    arguments: String,
    issues: Vec<Issue>,
) -> Result<StepReport> {
    let (guard, issues) = (handles::guard(guard)?, refusal::issues(issues));
    Ok(IssueReport::of_arguments(Some(&guard), &tool, arguments.as_bytes(), issues).into())
}

/// The JSON array of the tools of a guard that `caller` may see.
#[napi(catch_unwind)]
fn list(guard: u32, caller: Option<String>) -> Result<String> {
    let (guard, caller) = (handles::guard(guard)?, read_caller(caller));
    let tools: Vec<_> = guard.listed(caller.as_ref()).map(|tool| &*tool.listed).collect();
    Ok(format!("[{}]", tools.join(",")))
}

/// Why a schema can say neither yes nor no to `json`: a kind and a message.
#[napi(catch_unwind)]
fn undecided(schema: u32, json: &[u8], fault: Option<Unwritable>) -> Result<(String, String)> {
    let undecided =
        handles::schema(schema)?.is_valid(json).err().ok_or_else(handles::unknown_handle)?;
    let fault = fault.filter(|_| undecided.kind == Kind::Malformed);
    let message = fault.map_or(undecided.message, |fault| fault.message(None));
    Ok((undecided.kind.name().to_owned(), message))
}
