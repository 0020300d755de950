//! Converts the faults that only JavaScript can find, for the server layer to word.

use argwall::Kind;
use argwall::server::SetupMistake;
use argwall::server::refusal::{self, IssueReport, PathPart, UnwritableCause, error_result};
use argwall_compiler::document::quote;
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::step_report::StepReport;

/// Indexes and keys, outermost first.
type Path = Vec<Either<u32, String>>;

/// A value that JSON cannot hold.
#[napi(object, object_to_js = false)]
pub struct Unwritable {
    pub path: Path,
    /// `cycle`, `surrogate`, or else what JavaScript calls the value or its type.
    pub cause: String,
}

/// A complaint of a Standard Schema, such as a failed zod `.refine`.
#[napi(object, object_to_js = false)]
pub struct Issue {
    pub path: Path,
    pub message: String,
}

fn parts(path: Path) -> Vec<PathPart> {
    let part = |step| match step {
        Either::A(index) => PathPart::Index(index as usize),
        Either::B(key) => PathPart::Key(key),
    };
    path.into_iter().map(part).collect()
}

impl From<Unwritable> for refusal::Unwritable {
    fn from(Unwritable { path, cause }: Unwritable) -> Self {
        let cause = match &*cause {
            "cycle" => UnwritableCause::Cycle,
            "surrogate" => UnwritableCause::LoneSurrogate,
            "NaN" | "Infinity" | "-Infinity" | "undefined" => UnwritableCause::Value(cause),
            _ => UnwritableCause::Type(cause),
        };
        Self { path: parts(path), cause }
    }
}

impl Unwritable {
    /// As a refusal of the arguments of `tool`; with none, of a plain value.
    pub fn message(self, tool: Option<&str>) -> String {
        refusal::Unwritable::from(self).message(tool)
    }
}

pub fn issues(all: Vec<Issue>) -> Vec<refusal::Issue> {
    all.into_iter()
        .map(|Issue { path, message }| refusal::Issue { path: parts(path), message })
        .collect()
}

impl From<IssueReport> for StepReport {
    fn from(report: IssueReport) -> Self {
        let result = Some(error_result(report.message()));
        Self { refusal: Some(report.verdict_json()), result, ..Self::default() }
    }
}

pub fn malformed(message: &str) -> StepReport {
    let (kind, quoted) = (Kind::Malformed.name(), quote(message));
    let refusal = format!(r#"{{"ok":false,"kind":"{kind}","message":{quoted},"problems":[]}}"#);
    StepReport {
        refusal: Some(refusal),
        result: Some(error_result(message)),
        ..StepReport::default()
    }
}

/// The words for a mistake in the set-up that JavaScript has found.
#[napi]
fn setup_mistake(name: String, subject: Option<String>) -> Option<String> {
    Some(SetupMistake::named(&name, subject.as_deref().unwrap_or_default())?.to_string())
}

/// The tool result that has `isError` and this text.
#[napi(js_name = "errorResult")]
fn error_result_of(text: String) -> String {
    error_result(&text)
}

/// The fault in words, for an error that the developer reads.
#[napi]
fn describe_unwritable(fault: Unwritable) -> String {
    refusal::Unwritable::from(fault).clause()
}

/// The result to send in place of one that failed the tool's own validator.
#[napi]
fn refuse_result(tool: String) -> String {
    error_result(IssueReport::of_result(&tool).message())
}
