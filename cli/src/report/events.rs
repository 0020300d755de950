//! Finds argwall's events in a log, among other lines and inside other loggers' wrappings.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::output::{Failure, warn};
use crate::setup::without_bom;

/// An exception's text has no limit. The rest of a longer line is skipped.
const MOST_LINE_BYTES: u64 = 16 << 20;
/// The places in one text at which an object is looked for.
const MOST_ATTEMPTS: usize = 8;

/// The fields of an event that a report uses.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoggedEvent {
    pub kind: String,
    pub tool: String,
    pub reason: String,
    pub budget: String,
    pub missing_scopes: Vec<String>,
    pub problems: Vec<LoggedProblem>,
    pub audited: bool,
    pub observed: bool,
    duration_us: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoggedProblem {
    pub path: String,
    pub code: String,
    pub rule: String,
}

impl LoggedEvent {
    fn if_whole(self) -> Option<Self> {
        (self.duration_us.is_some() && !self.kind.is_empty()).then_some(self)
    }
}

fn first_value<'a, T: Deserialize<'a>>(text: &'a str) -> Option<T> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}

fn in_text(text: &str) -> Option<LoggedEvent> {
    // Every event has this field, so other lines cost one search.
    text.contains("durationUs").then_some(())?;
    let mut starts = text.match_indices('{').map(|(at, _)| &text[at..]).take(MOST_ATTEMPTS);
    starts.find_map(|rest| {
        first_value(rest).and_then(LoggedEvent::if_whole).or_else(|| in_value(&first_value(rest)?))
    })
}

fn in_value(value: &Value) -> Option<LoggedEvent> {
    match value {
        Value::String(text) => in_text(text),
        Value::Object(members) => (LoggedEvent::deserialize(value).ok())
            .and_then(LoggedEvent::if_whole)
            .or_else(|| members.values().find_map(in_value)),
        _ => None,
    }
}

/// Gives `found` each event of the log at `path`; `-` is standard input.
pub fn read(path: &Path, mut found: impl FnMut(LoggedEvent)) -> Result<(), Failure> {
    let unreadable = |error| Failure::cannot("read", path, error);
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut reader = BufReader::with_capacity(1 << 16, input);
    without_bom(reader.fill_buf().map_err(unreadable)?, path)?;
    let (mut line, mut has_text, mut has_events) = (Vec::new(), false, false);
    while reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line).map_err(unreadable)?
        > 0
    {
        if !line.ends_with(b"\n") {
            reader.skip_until(b'\n').map_err(unreadable)?;
        }
        has_text |= !line.trim_ascii().is_empty();
        if let Some(event) = in_text(&String::from_utf8_lossy(&line)) {
            has_events = true;
            found(event);
        }
        line.clear();
    }
    if has_text && !has_events {
        warn(path, "no line holds the JSON of an event");
    }
    Ok(())
}
