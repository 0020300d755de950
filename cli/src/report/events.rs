//! Finds argwall's events in a log, among other lines and inside other loggers' wrappings.

use std::io::{BufRead, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::output::{Failure, counted, warn};
use crate::setup::{open_input, without_bom};

/// An exception's text has no limit. The rest of a longer line is skipped.
const MOST_LINE_BYTES: u64 = 16 << 20;
/// The braces in one text that may start no JSON. Each can cost a reading of the rest.
const MOST_FAILURES: usize = 8;
/// Every event has it, so other lines cost one search.
const EVENT_FIELD: &str = "durationUs";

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
    duration_us: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoggedProblem {
    pub path: String,
    pub code: String,
    pub rule: String,
}

impl LoggedEvent {
    fn is_whole(&self) -> bool {
        self.duration_us.is_some() && !self.kind.is_empty()
    }
}

/// The JSON value at the start of `text`, and its length.
fn first_value<'a, T: Deserialize<'a>>(text: &'a str) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, values.byte_offset()))
}

fn in_text(text: &str, events: &mut Vec<LoggedEvent>) {
    let (last, mut at, mut failures) = (text.rfind(EVENT_FIELD).unwrap_or(0), 0, 0);
    while failures < MOST_FAILURES
        && let Some(skipped) = text.get(at..last).and_then(|before| before.find('{'))
    {
        let (rest, mut length) = (&text[at + skipped..], 1);
        if let Some((event, end)) = first_value::<LoggedEvent>(rest)
            && event.is_whole()
        {
            events.push(event);
            length = end;
        } else if let Some((value, end)) = first_value(rest) {
            in_value(&value, events);
            length = end;
        } else {
            failures += 1;
        }
        at += skipped + length;
    }
}

fn in_value(value: &Value, events: &mut Vec<LoggedEvent>) {
    match value {
        Value::String(text) => in_text(text, events),
        Value::Array(items) => items.iter().for_each(|item| in_value(item, events)),
        Value::Object(members) => match LoggedEvent::deserialize(value) {
            Ok(event) if event.is_whole() => events.push(event),
            _ => members.values().for_each(|member| in_value(member, events)),
        },
        _ => {}
    }
}

/// Gives `found` each event of the log at `path`; `-` is standard input.
pub fn read(path: &Path, mut found: impl FnMut(LoggedEvent)) -> Result<(), Failure> {
    let unreadable = |error| Failure::cannot("read", path, error);
    let mut reader = open_input(path)?;
    without_bom(reader.fill_buf().map_err(unreadable)?, path)?;
    let (mut line, mut events, mut has_text, mut has_events) =
        (Vec::new(), Vec::new(), false, false);
    // The number of the first line whose event cannot be read, and how many there are.
    let mut damaged = None;
    for number in 1_u64.. {
        line.clear();
        reader.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line).map_err(unreadable)?;
        if line.is_empty() {
            break;
        }
        let is_cut = !line.ends_with(b"\n") && reader.skip_until(b'\n').map_err(unreadable)? > 1;
        has_text |= !line.trim_ascii().is_empty();
        let text = String::from_utf8_lossy(&line);
        if text.contains(EVENT_FIELD) {
            in_text(&text, &mut events);
            if events.is_empty() || is_cut {
                damaged.get_or_insert((number, 0)).1 += 1;
            }
            has_events |= !events.is_empty();
            events.drain(..).for_each(&mut found);
        }
    }
    if let Some((first, count)) = damaged {
        let (lines, hint) = (counted(count, "line"), "an event must be whole JSON, on one line");
        warn(path, &format!("skipped part of an event in {lines}, first in line {first}; {hint}"));
    } else if has_text && !has_events {
        warn(path, "no line holds the JSON of an event");
    }
    Ok(())
}
