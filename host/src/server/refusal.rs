//! What the model is told of faults that an adapter finds: a value that JSON cannot hold, the issues
//! of another validator, and an exception outside any handler.

use argwall_compiler::document::{collect_text, quote};
use argwall_compiler::error::printable;
use argwall_core::Sink;
use argwall_core::admit::write_error_result;
use argwall_core::json::write;
use argwall_core::message::{MESSAGE_BYTES, RESERVED_BYTES};

use crate::secrets::SecretTexts;
use crate::{Document, Guard, Kind, Limits};

/// The most characters of a name or path, and of another validator's message, that are shown.
const PATH_CHARACTERS: usize = 120;
const ISSUE_CHARACTERS: usize = 240;
/// What stands for a message in which secrets could not be looked for.
const UNSHOWN: &str = "is refused by the tool's own checks";

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathPart {
    /// An item of an array.
    Index(usize),
    /// A member of an object.
    Key(String),
}

fn shown(text: &str, most: usize) -> String {
    let end = text.char_indices().nth(most).map_or(text.len(), |(at, _)| at);
    printable(&text[..end]) + if end < text.len() { "..." } else { "" }
}

fn readable(path: &[PathPart]) -> String {
    let parts = path.iter().map(|part| match part {
        PathPart::Index(index) => format!("[{index}]"),
        PathPart::Key(key) => format!(".{key}"),
    });
    let whole: String = parts.collect();
    shown(whole.strip_prefix('.').unwrap_or(&whole), PATH_CHARACTERS)
}

fn pointer(path: &[PathPart]) -> String {
    collect_text(|out| {
        for part in path {
            match part {
                PathPart::Index(index) => out.text(&format!("/{index}")),
                PathPart::Key(key) => write::pointer_segment(key.as_bytes(), out),
            }
        }
    })
}

/// The JSON of a tool result that has `isError` and this text.
pub fn error_result(text: &str) -> String {
    collect_text(|out| write_error_result(&[text.as_bytes()], out))
}

/// A value of the host's language that JSON cannot hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unwritable {
    /// Where it is, outermost first.
    pub path: Vec<PathPart>,
    /// What it is.
    pub cause: UnwritableCause,
}

/// Why a value cannot be written as JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnwritableCause {
    /// It contains itself.
    Cycle,
    /// It is text with half of a surrogate pair.
    LoneSurrogate,
    /// It is this value, such as `NaN`, `-Infinity` or `undefined`.
    Value(String),
    /// It has this type.
    Type(String),
    /// It has a key of this type.
    KeyType(String),
    /// It is an integer with more digits than its language will write.
    TooManyDigits,
}

impl Unwritable {
    /// The fault in words, for an error that a developer reads: "items\[0\] is NaN".
    pub fn clause(&self) -> String {
        let place = if self.path.is_empty() { "it".into() } else { readable(&self.path) };
        match &self.cause {
            UnwritableCause::Cycle => format!("{place} closes a cycle"),
            UnwritableCause::LoneSurrogate => format!("{place} has a lone surrogate"),
            UnwritableCause::Value(value) => {
                format!("{place} is {}", shown(value, PATH_CHARACTERS))
            }
            UnwritableCause::Type(name) => {
                format!("{place} is of type {}", shown(name, PATH_CHARACTERS))
            }
            UnwritableCause::KeyType(name) => {
                format!("{place} has a key of type {}", shown(name, PATH_CHARACTERS))
            }
            UnwritableCause::TooManyDigits => format!("{place} has too many digits"),
        }
    }

    /// As a refusal of the arguments of `tool`; with none, of a plain value.
    pub fn message(&self, tool: Option<&str>) -> String {
        let clause = self.clause();
        match tool.map(|tool| shown(tool, PATH_CHARACTERS)) {
            Some(tool) => format!(
                "The arguments for {tool} are not valid JSON: {clause}. Send the whole call again."
            ),
            None => format!("The value is not valid JSON: {clause}."),
        }
    }
}

/// A complaint of the tool's own validator, such as pydantic or zod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    /// Where it is, outermost first.
    pub path: Vec<PathPart>,
    /// The validator's words.
    pub message: String,
}

/// A call, or its result, that passed argwall's checks and then failed its tool's own validator.
#[derive(Clone, Debug)]
pub struct IssueReport {
    message: String,
    /// Those that the message lists.
    issues: Vec<Issue>,
}

impl IssueReport {
    /// For a call to `tool` with the JSON `arguments`. A validator may quote what it refuses, so
    /// whatever its words share with a secret among the arguments is starred out.
    pub fn of_arguments(
        guard: Option<&Guard>,
        tool: &str,
        arguments: &[u8],
        issues: Vec<Issue>,
    ) -> Self {
        let (name, count) = (shown(tool, PATH_CHARACTERS), issues.len());
        let problems =
            if count == 1 { "this problem".into() } else { format!("these {count} problems") };
        let secrets = SecretTexts::find(guard, tool, &[arguments]);
        let hide = |Issue { path, message }| Issue {
            path,
            message: secrets
                .hide(&shown(&message, ISSUE_CHARACTERS))
                .unwrap_or_else(|| UNSHOWN.into()),
        };
        let heading = format!("Invalid arguments for {name}. Fix {problems} and call again:");
        Self::new(heading, issues.into_iter().map(hide))
    }

    /// For a result of `tool`. The validator's words are left out: they may quote what the model is not
    /// meant to see.
    pub fn of_result(tool: &str) -> Self {
        let tool = shown(tool, PATH_CHARACTERS);
        let message = format!("The tool {tool} did run, but its result is not as its schema says.");
        Self { message, issues: Vec::new() }
    }

    fn new(mut message: String, mut all: impl ExactSizeIterator<Item = Issue>) -> Self {
        let mut issues = Vec::new();
        while let Some(issue) = all.next() {
            let place =
                if issue.path.is_empty() { String::new() } else { readable(&issue.path) + ": " };
            let line = format!("\n- {place}{}", issue.message);
            if message.len() + line.len() > MESSAGE_BYTES - RESERVED_BYTES {
                message += &format!("\n- and {} more", all.len() + 1);
                break;
            }
            message += &line;
            issues.push(issue);
        }
        Self { message, issues }
    }

    /// The text for the model.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same JSON as [`Verdict::write_json`](crate::Verdict::write_json) gives for a refusal. Each
    /// problem has the code `refinement`.
    pub fn verdict_json(&self) -> String {
        let problem = |issue: &Issue| {
            let (path, message) = (quote(&pointer(&issue.path)), quote(&issue.message));
            format!(r#"{{"path":{path},"code":"refinement","message":{message},"count":1}}"#)
        };
        let problems = self.issues.iter().map(problem).collect::<Vec<_>>().join(",");
        let (kind, message) = (Kind::Invalid.name(), quote(&self.message));
        format!(r#"{{"ok":false,"kind":"{kind}","message":{message},"problems":[{problems}]}}"#)
    }
}

/// `text`, an SDK's own refusal of a call to `tool`, with whatever it shares with a secret among the
/// JSON `arguments` starred out.
pub fn hide_secrets(guard: Option<&Guard>, tool: &str, arguments: &[u8], text: &str) -> String {
    SecretTexts::find(guard, tool, &[arguments]).hide(text).unwrap_or_else(|| UNSHOWN.into())
}

/// Whether `text`, or JSON text inside it, holds a stack trace. Those of Python, Go, Rust and PHP are
/// known by their headings, and those of Node, Java and .NET by their frames.
pub fn has_stack_trace(text: &str) -> bool {
    const MARKS: [&str; 4] =
        ["Traceback (most recent call last)", " [running]:", "panicked at ", "Stack trace:"];
    let is_frame = |line: &str| {
        let has_line_number = |(_, after): (&str, &str)| {
            after.trim_start_matches("line ").trim_end_matches(')').parse::<u32>().is_ok()
        };
        line.starts_with([' ', '\t'])
            && line.trim_start().starts_with("at ")
            && line.trim_end().rsplit_once(':').is_some_and(has_line_number)
    };
    let text = text.replace("\\n", "\n").replace("\\t", "\t");
    MARKS.iter().any(|mark| text.contains(mark)) || text.lines().any(is_frame)
}

/// The first string anywhere in `json`, an error or an error result, that holds a stack trace.
pub fn stack_trace_in(json: &[u8]) -> Option<String> {
    let Ok(document) = Document::parse(json, &Limits::MAX) else {
        return Some(String::from_utf8_lossy(json).into_owned())
            .filter(|text| has_stack_trace(text));
    };
    let mut values = vec![document.root()];
    while let Some(value) = values.pop() {
        if let Some(text) = value.as_str().filter(|text| has_stack_trace(text)) {
            return Some(text.to_owned());
        }
        values.extend(value.children());
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_stack_trace_from_an_explanation() {
        for trace in [
            "TypeError: x\n    at run (file:///srv/a.js:3:9)",
            r#"{"stack":"Error\n    at /srv/a.js:3:9\n    at b"}"#,
            "Traceback (most recent call last):\n  File \"a.py\", line 1",
            "java.lang.Error\n\tat a.B.c(B.java:12)",
            "System.Exception\n   at A.B() in C:\\a.cs:line 12",
            "panic: x\n\ngoroutine 1 [running]:",
        ] {
            let error = format!(r#"{{"code": 1, "data": [{}]}}"#, quote(trace));
            assert_eq!(stack_trace_in(error.as_bytes()).as_deref(), Some(trace));
        }
        for words in ["expected number at amount", "Invalid input\n  at items[0].n", "at 10:30"] {
            assert!(!has_stack_trace(words), "{words}");
        }
    }

    #[test]
    fn a_secret_is_known_through_its_escapes() {
        let arguments = r#"{"token": "a\\b'\"é\\z"}"#.as_bytes();
        for quoted in [r#"a\b'"é\z"#, r#"a\\b\'"é\\z"#, r#"a\\b'\"\u00e9\\z"#] {
            assert_eq!(hide_secrets(None, "t", arguments, &format!("bad: {quoted}")), "bad: ***");
        }
    }

    #[test]
    fn a_validators_words_quote_no_secret() {
        let arguments =
            br#"{"user": "ada", "login": {"token": "Hunter2-xyz"}, "pin": {"password": 17}}"#;
        let issue = |message: &str| Issue {
            path: vec![PathPart::Key("login".into())],
            message: message.into(),
        };
        let issues =
            ["'HUNTER2-XYZ' is wrong for ada", "starts with hunte", "17 is not 170"].map(issue);
        assert_eq!(
            IssueReport::of_arguments(None, "log_in", arguments, issues.into()).message(),
            "Invalid arguments for log_in. Fix these 3 problems and call again:\n\
             - login: '***' is wrong for ada\n- login: starts with ***\n- login: *** is not 170"
        );
    }
}
