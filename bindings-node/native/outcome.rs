//! What each step of a call tells JavaScript.

use argwall::server::Answer;
use argwall::{Entry, Reply, Step, Value, Verdict};
use argwall_compiler::document::to_text;
use napi::bindgen_prelude::{Either3, Object};
use napi::{Env, Result};
use napi_derive::napi;

use crate::events;
use crate::offload::offload;
use crate::open_calls::{self, CallStage, OpenCall, ServerRequest};

/// Every text in it is JSON, but for `error_message`. With nothing set, a call was accepted as sent.
#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct Outcome {
    /// The call, if it waits for `lookups` or holds a permit.
    pub call: Option<u32>,
    pub lookups: Option<Vec<LookupRequest>>,
    /// The arguments for the handler, if they are not those sent.
    pub changed: Option<String>,
    /// The verdict of a call that `Guard` refuses.
    pub refusal: Option<String>,
    /// What the client is sent, in place of running the handler or of what it gave.
    pub result: Option<String>,
    /// The JSON-RPC error, if the answer is to be one.
    pub error_code: Option<i32>,
    pub error_message: Option<String>,
    pub retry_after_ms: Option<f64>,
    pub events: Option<Vec<String>>,
}

#[napi(object, object_from_js = false)]
pub struct LookupRequest {
    pub name: String,
    /// The JSON of the value to look up; none if the call has none.
    pub key: Option<String>,
}

/// An outcome, and the call that has yet to get its number on the JavaScript thread.
pub struct Progress(Outcome, Option<OpenCall>);

/// An outcome, or the promise of one. A permit of which there is no more to say is its number alone.
pub type Eventual<'env> = Either3<u32, Outcome, Object<'env>>;

pub fn text(bytes: impl Into<Vec<u8>>) -> String {
    String::from_utf8(bytes.into()).expect("checked JSON is UTF-8")
}

fn wanted<'a>(lookups: impl Iterator<Item = (&'a str, Option<Value<'a>>)>) -> Outcome {
    let lookups =
        lookups.map(|(name, key)| LookupRequest { name: name.into(), key: key.map(to_text) });
    Outcome { lookups: Some(lookups.collect()), ..Outcome::default() }
}

fn refusal(verdict: &Verdict<'_>) -> String {
    let mut json = Vec::new();
    verdict.write_json(&mut json);
    text(json)
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Result(result) => Self { result: Some(result), ..Self::default() },
            Answer::Error { code, message } => {
                Self { error_code: Some(code), error_message: Some(message), ..Self::default() }
            }
        }
    }
}

impl From<Reply<'_>> for Outcome {
    fn from(reply: Reply<'_>) -> Self {
        let error_code = reply.error_code();
        let as_result = reply.verdict().filter(|_| error_code.is_some()).and_then(Verdict::result);
        Self {
            refusal: reply.verdict().map(refusal),
            result: as_result.or_else(|| Some(reply.json().into_owned())),
            error_code,
            retry_after_ms: reply.retry_after().map(|wait| wait.as_millis() as f64),
            ..Self::default()
        }
    }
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
                let outcome = wanted(pending.lookups());
                let stage = CallStage::Pending(pending.into_owned());
                Self(outcome, Some(OpenCall { stage, request: None }))
            }
        }
    }
}

impl Progress {
    #[inline]
    pub fn of_entry(entry: Entry<'_>, may_block: bool, request: Option<ServerRequest>) -> Self {
        let (outcome, stage) = match (entry, &request) {
            (Entry::Done(Ok(permit)), _) => {
                let changed = (!permit.is_unchanged()).then(|| text(permit.arguments()));
                (
                    Outcome { changed, ..Outcome::default() },
                    CallStage::Admitted(permit.into_owned()),
                )
            }
            (Entry::Done(Err(reply)), None) => return Outcome::from(reply).into(),
            (Entry::Done(Err(reply)), Some(ServerRequest { catalog, expected, caller, .. })) => {
                return Outcome::from(catalog.tasks().answer(&reply, *expected, caller)).into();
            }
            (Entry::Lookups(waiting), _) => (
                wanted(waiting.lookups()),
                CallStage::Waiting { waiting: waiting.into_owned(), may_block },
            ),
        };
        Self(outcome, Some(OpenCall { stage, request }))
    }

    /// For a step that ran on this thread.
    #[inline]
    pub fn outcome(self) -> Outcome {
        self.with_events(events::take())
    }

    #[inline]
    fn with_events(self, events: Option<Vec<String>>) -> Outcome {
        Outcome { call: self.1.map(open_calls::insert), events, ..self.0 }
    }

    /// [`outcome`](Self::outcome), in its shortest form.
    #[inline]
    pub fn now<'env>(self) -> Eventual<'env> {
        match self.outcome() {
            Outcome { call: Some(call), lookups: None, changed: None, events: None, .. } => {
                Either3::A(call)
            }
            outcome => Either3::B(outcome),
        }
    }
}

/// Runs `step` here and now, unless it may block.
#[inline]
pub fn run(
    env: &Env,
    may_block: bool,
    step: impl FnOnce() -> Progress + Send + 'static,
) -> Result<Eventual<'_>> {
    if !may_block {
        return Ok(step().now());
    }
    // Events that this thread has raised on the way come first.
    let earlier = events::take();
    let convert = move |progress: Progress, events: Option<Vec<String>>| {
        progress
            .with_events(earlier.into_iter().chain(events).reduce(|all, more| [all, more].concat()))
    };
    offload(env, step, convert).map(Either3::C)
}
