//! What each step of a call tells JavaScript.

use std::collections::BTreeMap;
use std::sync::Arc;

use argwall::server::Answer;
use argwall::{ConvertedAdmission, Entry, Permit, Reply, Step, Verdict};
use argwall_compiler::document::to_text;
use napi::bindgen_prelude::{Either3, Object};
use napi::{Env, Result};
use napi_derive::napi;

use crate::approval::QuestionForms;
use crate::events;
use crate::offload::offload;
use crate::open_calls::{self, CallStage, OpenCall};
use crate::request::ServerRequest;

/// Every text in it is JSON, but for `error_message`. With nothing set, a call was accepted as sent.
#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct StepReport {
    /// The call, if it waits for `lookups` or holds a permit.
    pub call: Option<u32>,
    pub lookups: Option<Vec<LookupRequest>>,
    /// For an accepted call, what stands for each lookup that has fetched nothing: null, or an empty list.
    pub records: Option<BTreeMap<String, Option<Vec<bool>>>>,
    /// The arguments for the handler, if they are not those sent.
    pub changed: Option<String>,
    /// What to ask a person, before the call is admitted again with the answer.
    pub question: Option<QuestionForms>,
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
    /// The JSON of the value to look up.
    pub key: String,
    pub is_item: bool,
    pub tool: Option<ToolRequest>,
}

#[napi(object, object_from_js = false)]
pub struct ToolRequest {
    pub name: String,
    pub arguments: String,
    pub record_use: u8,
}

/// A report, and the call that has yet to get its number on the JavaScript thread.
pub struct UnsentReport(StepReport, Option<Box<OpenCall>>);

/// A report, or the promise of one. A permit of which there is no more to say is its number alone.
pub type Eventual<'env> = Either3<u32, StepReport, Object<'env>>;

pub fn text(bytes: impl Into<Vec<u8>>) -> String {
    String::from_utf8(bytes.into()).expect("checked JSON is UTF-8")
}

fn wanted<'a>(requests: impl Iterator<Item = argwall::LookupRequest<'a>>) -> StepReport {
    let lookups = requests.map(|request| LookupRequest {
        name: request.name.into(),
        key: to_text(request.key),
        is_item: request.is_item,
        tool: request.tool.map(|tool| ToolRequest {
            name: tool.name.into(),
            arguments: tool.arguments.into(),
            record_use: tool.record_use as u8,
        }),
    });
    StepReport { lookups: Some(lookups.collect()), ..StepReport::default() }
}

#[inline]
fn unfetched_records(verdict: &Verdict<'_>) -> Option<BTreeMap<String, Option<Vec<bool>>>> {
    let mut all = verdict.unfetched_records().peekable();
    all.peek()?;
    let mut records = BTreeMap::new();
    records.extend(all.map(|(name, is_list)| (name.into(), is_list.then(Vec::new))));
    Some(records)
}

fn refusal(verdict: &Verdict<'_>) -> String {
    let mut json = Vec::new();
    verdict.write_json(&mut json);
    text(json)
}

impl From<Answer> for StepReport {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Result(result) => Self { result: Some(result), ..Self::default() },
            Answer::Error { code, message } => {
                Self { error_code: Some(code), error_message: Some(message), ..Self::default() }
            }
        }
    }
}

impl From<Reply<'_>> for StepReport {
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

impl From<StepReport> for UnsentReport {
    fn from(report: StepReport) -> Self {
        Self(report, None)
    }
}

impl UnsentReport {
    pub fn of_stage(
        report: StepReport,
        stage: CallStage,
        may_block: bool,
        request: Option<Arc<ServerRequest>>,
    ) -> Self {
        Self(report, Some(Box::new(OpenCall { stage, may_block, request })))
    }

    /// For a check with no gate.
    pub fn of_step(step: Step<'_>, has_second_look: bool) -> Self {
        let verdict = match step {
            Step::Done(verdict) => verdict,
            Step::Lookups(pending) => {
                let report = wanted(pending.requests());
                let stage = CallStage::Pending { pending: pending.into_owned(), has_second_look };
                return Self::of_stage(report, stage, false, None);
            }
        };
        let changed = verdict.arguments().filter(|_| !verdict.is_unchanged()).map(text);
        let refusal = verdict.kind().map(|_| refusal(&verdict));
        let report = StepReport {
            changed,
            refusal,
            records: unfetched_records(&verdict),
            result: verdict.result(),
            ..StepReport::default()
        };
        if has_second_look && verdict.is_ok() {
            return Self::of_stage(report, CallStage::Checked(verdict.into_owned()), false, None);
        }
        report.into()
    }

    pub fn of_reply(reply: Reply<'_>, request: Option<Arc<ServerRequest>>) -> Self {
        if let Some(question) = reply.question() {
            return StepReport { question: Some(question.clone().into()), ..StepReport::default() }
                .into();
        }
        let Some(ServerRequest { catalog, expected, caller, .. }) = request.as_deref() else {
            return StepReport::from(reply).into();
        };
        StepReport::from(catalog.tasks().answer(&reply, *expected, caller)).into()
    }

    #[inline]
    pub fn of_entry(
        entry: Entry<'_>,
        may_block: bool,
        request: Option<Arc<ServerRequest>>,
    ) -> Self {
        let (report, stage) = match entry {
            Entry::Done(Ok(permit)) => {
                let changed = (!permit.is_unchanged()).then(|| text(permit.arguments()));
                (
                    StepReport {
                        changed,
                        records: unfetched_records(permit.verdict()),
                        ..StepReport::default()
                    },
                    CallStage::Admitted(permit.into_owned()),
                )
            }
            Entry::Done(Err(reply)) => return Self::of_reply(reply, request),
            Entry::Lookups(waiting) => {
                (wanted(waiting.requests()), CallStage::Waiting(Box::new(waiting.into_owned())))
            }
        };
        Self::of_stage(report, stage, may_block, request)
    }

    /// For a step of the second look at an admitted call.
    pub fn of_second_look(
        permit: Permit<'static>,
        step: Step<'static>,
        may_block: bool,
        request: Option<Arc<ServerRequest>>,
    ) -> Self {
        match step {
            Step::Done(verdict) => {
                Self::of_converted(permit.conclude_converted(verdict), may_block, request)
            }
            Step::Lookups(pending) => {
                let report = wanted(pending.requests());
                Self::of_stage(
                    report,
                    CallStage::Converting(permit, Box::new(pending)),
                    may_block,
                    request,
                )
            }
        }
    }

    pub fn of_converted(
        admission: ConvertedAdmission<'static>,
        may_block: bool,
        request: Option<Arc<ServerRequest>>,
    ) -> Self {
        match admission {
            Ok((permit, changed)) => {
                let report = StepReport { changed: changed.map(text), ..StepReport::default() };
                Self::of_stage(report, CallStage::Admitted(permit), may_block, request)
            }
            Err(reply) => Self::of_reply(reply, request),
        }
    }

    /// For a step that ran on this thread.
    #[inline]
    pub fn report(self) -> StepReport {
        self.with_events(events::take())
    }

    #[inline]
    fn with_events(self, events: Option<Vec<String>>) -> StepReport {
        StepReport { call: self.1.map(open_calls::insert), events, ..self.0 }
    }

    /// [`report`](Self::report), in its shortest form.
    #[inline]
    pub fn now<'env>(self) -> Eventual<'env> {
        match self.report() {
            StepReport {
                call: Some(call),
                lookups: None,
                records: None,
                changed: None,
                events: None,
                ..
            } => Either3::A(call),
            report => Either3::B(report),
        }
    }
}

/// Runs `step` here and now, unless it may block.
#[inline]
pub fn run(
    env: &Env,
    may_block: bool,
    step: impl FnOnce() -> UnsentReport + Send + 'static,
) -> Result<Eventual<'_>> {
    if !may_block {
        return Ok(step().now());
    }
    // Events that this thread has raised on the way come first.
    let earlier = events::take();
    let convert = move |unsent: UnsentReport, events: Option<Vec<String>>| {
        unsent
            .with_events(earlier.into_iter().chain(events).reduce(|all, more| [all, more].concat()))
    };
    offload(env, step, convert).map(Either3::C)
}
