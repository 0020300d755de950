//! Names what a server did with a bad call.

use serde_json::Value;

use crate::output::Failure;
use crate::server::Fault;

/// In order of gravity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Crashed,
    TimedOut,
    Accepted,
    StackTrace,
    ProtocolError,
    /// With a tool error that the model can read: the one right answer.
    Refused,
}

impl Answer {
    pub const ALL: [Self; 6] = [
        Self::Crashed,
        Self::TimedOut,
        Self::Accepted,
        Self::StackTrace,
        Self::ProtocolError,
        Self::Refused,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Crashed => "crashed",
            Self::TimedOut => "timed_out",
            Self::Accepted => "accepted",
            Self::StackTrace => "stack_trace",
            Self::ProtocolError => "protocol_error",
            Self::Refused => "refused",
        }
    }

    /// The answer, and what the server said.
    pub fn of(reply: Result<Value, Fault>) -> Result<(Self, String), Failure> {
        let (answer, text) = match reply {
            Ok(result) if result["isError"] == true => (Self::Refused, text_of(&result)),
            Ok(result) => return Ok((Self::Accepted, text_of(&result))),
            Err(fault @ Fault::Protocol(..)) => (Self::ProtocolError, fault.describe()?),
            Err(fault @ Fault::TimedOut(..)) => return Ok((Self::TimedOut, fault.describe()?)),
            Err(fault) => return Ok((Self::Crashed, fault.describe()?)),
        };
        Ok((if has_stack_trace(&text) { Self::StackTrace } else { answer }, text))
    }
}

/// The text blocks of a result.
pub fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// Knows those of Python, Go, Rust and PHP by their headings, and those of Node, Java and .NET
/// by their frames.
fn has_stack_trace(text: &str) -> bool {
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
    // A trace may come inside JSON text.
    let text = text.replace("\\n", "\n").replace("\\t", "\t");
    MARKS.iter().any(|mark| text.contains(mark)) || text.lines().any(is_frame)
}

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
        assert!(has_stack_trace(trace), "{trace}");
    }
    for words in ["expected number at amount", "Invalid input\n  at items[0].n", "at 10:30"] {
        assert!(!has_stack_trace(words), "{words}");
    }
}
