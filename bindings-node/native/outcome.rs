//! What each step of a call tells JavaScript, and how a step that may block leaves the event loop.

use argwall::{Admission, Entry, Reply, Step, Value, Verdict};
use argwall_compiler::document::to_text;
use napi::bindgen_prelude::{AsyncTask, Either};
use napi::{Env, Result, Task};
use napi_derive::napi;

use crate::events;
use crate::kept::{self, Held};

/// Every text in it is JSON. With nothing set, a call was accepted as sent.
#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct Outcome {
    /// The call, if it waits for `lookups` or holds a permit.
    pub call: Option<u32>,
    /// Each lookup's name and, if there is one, the value to look up.
    pub lookups: Option<Vec<(String, Option<String>)>>,
    /// The arguments for the handler, if they are not those sent.
    pub changed: Option<String>,
    pub needs_result: Option<bool>,
    /// The verdict of a call that is refused.
    pub refusal: Option<String>,
    /// What the client is sent, in place of running the handler or of what it gave.
    pub result: Option<String>,
    /// The JSON-RPC error code, if the refusal is to be sent as an error.
    pub error_code: Option<i32>,
    pub retry_after_ms: Option<f64>,
    pub events: Option<Vec<String>>,
}

/// An outcome, and the call that has yet to get its number on the JavaScript thread.
pub struct Progress(Outcome, Option<Held>);

pub fn text(bytes: impl Into<Vec<u8>>) -> String {
    String::from_utf8(bytes.into()).expect("checked JSON is UTF-8")
}

fn wanted<'a>(lookups: impl Iterator<Item = (&'a str, Option<Value<'a>>)>) -> Outcome {
    let lookups = lookups.map(|(name, value)| (name.to_owned(), value.map(to_text)));
    Outcome { lookups: Some(lookups.collect()), ..Outcome::default() }
}

fn refusal(verdict: &Verdict<'_>) -> String {
    let mut json = Vec::new();
    verdict.write_json(&mut json);
    text(json)
}

impl From<Outcome> for Progress {
    fn from(outcome: Outcome) -> Self {
        Self(outcome, None)
    }
}

impl From<Verdict<'_>> for Progress {
    fn from(verdict: Verdict<'_>) -> Self {
        let changed = verdict.arguments().filter(|_| !verdict.is_unchanged()).map(text);
        let refusal = verdict.kind().map(|_| refusal(&verdict));
        Outcome { changed, refusal, result: verdict.result(), ..Outcome::default() }.into()
    }
}

impl From<Step<'_>> for Progress {
    fn from(step: Step<'_>) -> Self {
        match step {
            Step::Done(verdict) => verdict.into(),
            Step::Lookups(pending) => {
                Self(wanted(pending.lookups()), Some(Held::Pending(pending.into_owned())))
            }
        }
    }
}

impl From<Reply<'_>> for Progress {
    fn from(reply: Reply<'_>) -> Self {
        let error_code = reply.error_code();
        let as_result = reply.verdict().filter(|_| error_code.is_some()).and_then(Verdict::result);
        Self::from(Outcome {
            refusal: reply.verdict().map(refusal),
            result: as_result.or_else(|| Some(reply.json().into_owned())),
            error_code,
            retry_after_ms: reply.retry_after().map(|wait| wait.as_millis() as f64),
            ..Outcome::default()
        })
    }
}

impl From<Admission<'_>> for Progress {
    fn from(admission: Admission<'_>) -> Self {
        admission.map_or_else(Self::from, |permit| {
            let changed = (!permit.is_unchanged()).then(|| text(permit.arguments()));
            let needs_result = permit.needs_result().then_some(true);
            let outcome = Outcome { changed, needs_result, ..Outcome::default() };
            Self(outcome, Some(Held::Permit(permit.into_owned())))
        })
    }
}

impl Progress {
    pub fn of_entry(entry: Entry<'_>, may_block: bool) -> Self {
        match entry {
            Entry::Done(admission) => admission.into(),
            Entry::Lookups(waiting) => {
                let outcome = wanted(waiting.lookups());
                Self(outcome, Some(Held::Waiting(waiting.into_owned(), may_block)))
            }
        }
    }

    /// For a step that ran on this thread.
    pub fn outcome(self) -> Outcome {
        self.with_events(events::take())
    }

    fn with_events(self, events: Option<Vec<String>>) -> Outcome {
        Outcome { call: self.1.map(kept::hold), events, ..self.0 }
    }
}

/// A step for a thread of libuv's pool.
pub struct Job(Option<Box<dyn FnOnce() -> Progress + Send>>);

impl Task for Job {
    type Output = (Progress, Option<Vec<String>>);
    type JsValue = Outcome;

    fn compute(&mut self) -> Result<Self::Output> {
        let step = self.0.take().expect("a task is computed once");
        Ok((step(), events::take()))
    }

    fn resolve(&mut self, _: Env, (progress, events): Self::Output) -> Result<Outcome> {
        Ok(progress.with_events(events))
    }
}

/// An outcome, or the promise of one.
pub type Eventual = Either<Outcome, AsyncTask<Job>>;

/// Runs `step` here and now, unless it may block.
pub fn run(may_block: bool, step: impl FnOnce() -> Progress + Send + 'static) -> Eventual {
    if may_block {
        Either::B(AsyncTask::new(Job(Some(Box::new(step)))))
    } else {
        Either::A(step().outcome())
    }
}
