//! What the model is told of faults that only JavaScript can have.

use std::hash::{BuildHasher, RandomState};

use argwall::Kind;
use argwall_compiler::document::quote;
use argwall_compiler::error::printable;
use argwall_core::admit::{reference_text, write_error_result};
use argwall_core::message::{MESSAGE_BYTES, RESERVED_BYTES};
use napi::bindgen_prelude::Either;
use napi_derive::napi;

use crate::outcome::{Outcome, text};

/// The most characters of a name or path, and of a library's message, that are shown.
const PATH_CHARACTERS: usize = 120;
const ISSUE_CHARACTERS: usize = 240;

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

fn shown(text: &str, most: usize) -> String {
    let end = text.char_indices().nth(most).map_or(text.len(), |(at, _)| at);
    printable(&text[..end]) + if end < text.len() { "..." } else { "" }
}

fn readable(path: &Path) -> String {
    let steps = path.iter().map(|step| match step {
        Either::A(index) => format!("[{index}]"),
        Either::B(key) => format!(".{key}"),
    });
    let whole: String = steps.collect();
    shown(whole.strip_prefix('.').unwrap_or(&whole), PATH_CHARACTERS)
}

fn pointer(path: &Path) -> String {
    let steps = path.iter().map(|step| match step {
        Either::A(index) => format!("/{index}"),
        Either::B(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
    });
    steps.collect()
}

impl Unwritable {
    fn clause(&self) -> String {
        let place = if self.path.is_empty() { "it".into() } else { readable(&self.path) };
        match &*self.cause {
            "cycle" => format!("{place} closes a cycle"),
            "surrogate" => format!("{place} has a lone surrogate"),
            cause @ ("NaN" | "Infinity" | "-Infinity" | "undefined") => {
                format!("{place} is {cause}")
            }
            cause => format!("{place} is of type {}", shown(cause, PATH_CHARACTERS)),
        }
    }

    /// As a refusal of the arguments of `tool`; with none, of a plain value.
    pub fn describe(&self, tool: Option<&str>) -> String {
        let (tool, clause) = (tool.map(|tool| shown(tool, PATH_CHARACTERS)), self.clause());
        match tool {
            Some(tool) => format!(
                "The arguments for {tool} are not valid JSON: {clause}. Send the whole call again."
            ),
            None => format!("The value is not valid JSON: {clause}."),
        }
    }
}

/// The fault in words, for an error that the developer reads.
#[napi]
fn describe_unwritable(fault: Unwritable) -> String {
    fault.clause()
}

fn error_result(message: &str) -> Option<String> {
    let mut result = Vec::new();
    write_error_result(&[message.as_bytes()], &mut |piece: &[u8]| result.extend_from_slice(piece));
    Some(text(result))
}

pub fn refusal(kind: Kind, message: &str, issues: &[Issue]) -> Outcome {
    let problem = |issue: &Issue| {
        let (path, message) = (quote(&pointer(&issue.path)), quote(&issue.message));
        format!(r#"{{"path":{path},"code":"refinement","message":{message},"count":1}}"#)
    };
    let problems = issues.iter().map(problem).collect::<Vec<_>>().join(",");
    let (kind, quoted) = (kind.name(), quote(message));
    let refusal =
        format!(r#"{{"ok":false,"kind":"{kind}","message":{quoted},"problems":[{problems}]}}"#);
    Outcome { refusal: Some(refusal), result: error_result(message), ..Outcome::default() }
}

/// Refuses a call, or its result, that passed its JSON Schema and then failed its library's checks.
#[napi(catch_unwind)]
fn refuse_issues(tool: String, issues: Vec<Issue>, is_result: bool) -> Outcome {
    let tool = shown(&tool, PATH_CHARACTERS);
    let mut message = match issues.len() {
        _ if is_result => {
            format!("The tool {tool} did run, but its result is not as its schema says:")
        }
        1 => format!("Invalid arguments for {tool}. Fix this problem and call again:"),
        count => {
            format!("Invalid arguments for {tool}. Fix these {count} problems and call again:")
        }
    };
    let mut listed = 0;
    for Issue { path, message: fault } in &issues {
        let place = if path.is_empty() { String::new() } else { readable(path) + ": " };
        let line = format!("\n- {place}{}", shown(fault, ISSUE_CHARACTERS));
        if message.len() + line.len() > MESSAGE_BYTES - RESERVED_BYTES {
            message += &format!("\nand {} more", issues.len() - listed);
            break;
        }
        (message, listed) = (message + &line, listed + 1);
    }
    refusal(Kind::Invalid, &message, &issues[..listed])
}

/// A new reference, and the text that stands in for an exception which no permit is there to mask.
#[napi]
fn mask() -> (String, String) {
    let reference = text(reference_text(RandomState::new().hash_one(())));
    let message = format!("Internal error (reference {reference}).");
    (reference, message)
}
