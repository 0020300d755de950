//! Lookups that are answered by a tool of the same server.
//!
//! An adapter calls the tool's handler as the same caller and past the guard, so that the call is
//! charged to nobody, is not shown to the model and cannot start further lookups.

use std::borrow::Cow;
use std::iter::successors;
use std::time::Duration;

use argwall_compiler::document::quote;
use argwall_core::json::{Type, raw};
use serde::de::IgnoredAny;

use crate::raw_json::{members, string, unless_null};
use crate::{Document, Kind, Limits, RecordUse, Verdict};

/// How long one round of such lookups may take. After that the call is `unavailable`.
pub const TOOL_LOOKUP_TIME: Duration = Duration::from_secs(10);
/// How many lists, or members called `result`, around a value are looked into.
const MOST_WRAPPERS: usize = 8;

/// The record in the JSON of a tool's result, for the [request's](crate::ToolRequest::record_use) use.
/// The error, for the log alone, quotes none of the result.
pub fn record_of_result(result: &[u8], record_use: RecordUse) -> Result<Option<Document>, String> {
    let Some(answer) = answer_in(result, record_use)? else { return Ok(None) };
    let value = answer.root();
    let means_no = match value.kind() {
        Type::Array | Type::Object => value.children().next().is_none(),
        Type::String => value.as_str() == Some(""),
        Type::Number => value.as_decimal().is_some_and(|number| number.sign().is_eq()),
        _ => value.as_bool() == Some(false),
    };
    let takes_words = matches!(record_use, RecordUse::Text | RecordUse::DataOrText);
    if value.kind() == Type::String && !means_no && !takes_words {
        let cause = "a lookup's tool answered in words, which may mean yes or no";
        return Err(format!("{cause}: give the lookup a `visible` that reads them"));
    }
    // If no rule will look at it, an answer that means "no" must not count as a record.
    Ok((!means_no || record_use != RecordUse::Existence).then_some(answer))
}

/// A result's `structuredContent`, or else its first text block: as JSON if it is that, and else as a
/// string. For a use as text alone, it is that block. An error result, an empty one or null is no answer.
fn answer_in(result: &[u8], record_use: RecordUse) -> Result<Option<Document>, String> {
    let [is_error, kind, structured, content] =
        members(result, ["isError", "resultType", "structuredContent", "content"]).map(unless_null);
    if kind.is_some_and(|kind| string(kind).as_deref() != Some("complete")) {
        return Err("a lookup's tool answered with a task or a question".into());
    }
    // Python's SDKs give no content for a `None`.
    let is_empty = content.is_some_and(|blocks| raw::items(blocks).next().is_none());
    if is_error == Some(b"true") || is_empty && structured.is_none() {
        return Ok(None);
    }
    let text = content.and_then(first_text);
    let quoted;
    let json = match (structured, text.as_deref()) {
        (Some(structured), text) => unwrapped(structured, text).unwrap_or(structured),
        (None, Some(text)) if is_json(text) => text.as_bytes(),
        (None, Some(text)) => {
            quoted = quote(text);
            quoted.as_bytes()
        }
        (None, None) => {
            return Err("the result of a lookup's tool has no `structuredContent` or text".into());
        }
    };
    let is_other = !json.trim_ascii().starts_with(b"\"") && json.trim_ascii() != b"null";
    let spelling = (record_use == RecordUse::Text && is_other)
        .then(|| quote(text.as_deref().unwrap_or(&String::from_utf8_lossy(json))));
    match Document::parse(spelling.as_ref().map_or(json, String::as_bytes), &Limits::DEFAULT) {
        Ok(record) => Ok(unless_null(Some(record.text().trim_ascii())).is_some().then_some(record)),
        Err(_) => Err("the result of a lookup's tool is not strict JSON within the limits".into()),
    }
}

impl Verdict<'_> {
    /// What the handler of an accepted call is shown for each lookup that has fetched nothing: an empty
    /// list where the flag is set, and else no record.
    #[inline]
    pub fn unfetched_records(&self) -> impl Iterator<Item = (&str, bool)> {
        let lookups = self.core().filter(|_| self.is_ok()).map(|verdict| verdict.lookup_names());
        let lookups = lookups.into_iter().flatten();
        lookups.map(|(name, is_list)| (str::from_utf8(name).unwrap_or_default(), is_list))
    }
}

/// The JSON of the event for a lookup that has failed in a check, which has no gate to log it.
pub fn failed_lookup_event(detail: &str) -> String {
    let kind = Kind::Unavailable.name();
    format!(r#"{{"level":"error","kind":"{kind}","detail":{}}}"#, quote(detail))
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn first_text(content: &[u8]) -> Option<Cow<'_, str>> {
    raw::items(content).flatten().find_map(|block| {
        let [kind, text] = members(block.value, ["type", "text"]).map(|value| string(value?));
        text.filter(|_| kind.as_deref() == Some("text"))
    })
}

/// What a tool has returned, if its SDK has wrapped that.
///
/// Python's SDKs wrap a value that may be no object as `{"result": value}`. The `text` tells that from
/// a tool's own member of this name, since it has the value bare: a string as it is, and a list with a
/// block for each item but the nulls.
fn unwrapped<'a>(structured: &'a [u8], text: Option<&'a str>) -> Option<&'a [u8]> {
    let value = sole_result(structured)?;
    if value == b"null" {
        return Some(value);
    }
    let first = first_shown(value, MOST_WRAPPERS);
    let Some(text) = text else { return first.is_none().then_some(value) };
    let is_json = is_json(text);
    if first.and_then(string).as_deref() == Some(text) {
        // A tool that returns a string may have written its record as JSON itself.
        return Some(if is_json && value.starts_with(b"\"") { text.as_bytes() } else { value });
    }
    let depth =
        |json: &[u8]| successors(Some(json), |json| sole_result(json)).take(MOST_WRAPPERS).count();
    (is_json && depth(text.as_bytes()) < depth(structured)).then_some(value)
}

/// The value, or for a list its first item at any depth that is neither a list nor null.
fn first_shown(value: &[u8], depth: usize) -> Option<&[u8]> {
    if !value.starts_with(b"[") || depth == 0 {
        return unless_null(Some(value));
    }
    raw::items(value).flatten().find_map(|item| first_shown(item.value, depth - 1))
}

/// The value of an object whose only member is `result`.
fn sole_result(object: &[u8]) -> Option<&[u8]> {
    let mut parts = raw::members(object);
    let first = parts.next()?.ok().filter(|part| part.is("result"))?;
    parts.next().is_none().then_some(first.value)
}

#[test]
fn a_value_that_an_sdk_has_wrapped_is_the_record() {
    let record = |value: serde_json::Value, texts: &[&str]| {
        let content: Vec<_> =
            texts.iter().map(|text| serde_json::json!({"type": "text", "text": text})).collect();
        let result =
            serde_json::json!({"content": content, "structuredContent": {"result": value}});
        let record =
            record_of_result(result.to_string().as_bytes(), RecordUse::DataOrText).unwrap();
        record.map(|record| String::from_utf8_lossy(record.text()).into_owned())
    };
    let order = r#"{"frozen":true}"#;
    assert_eq!(record(().into(), &[]), None);
    assert_eq!(record(order.parse().unwrap(), &[order]).unwrap(), order);
    assert_eq!(record(order.into(), &[order]).unwrap(), order);
    assert_eq!(record("Ada".into(), &["Ada"]).unwrap(), r#""Ada""#);
    assert_eq!(
        record(serde_json::json!([null, ["a"], "b"]), &["a", "b"]).unwrap(),
        r#"[null,["a"],"b"]"#
    );
    assert_eq!(record(serde_json::json!(["1"]), &["1"]).unwrap(), r#"["1"]"#);
    assert_eq!(record(serde_json::json!([]), &[]).unwrap(), "[]");
    let nested = r#"{"result":5}"#;
    assert_eq!(record(nested.parse().unwrap(), &[nested]).unwrap(), nested);
    for own_words in [r#"{"result": 5}"#, "It is five."] {
        assert_eq!(record(5.into(), &[own_words]).unwrap(), r#"{"result":5}"#);
    }
}

#[test]
fn takes_the_structured_content_or_else_the_first_text() {
    let record = |result: &str| {
        record_of_result(result.as_bytes(), RecordUse::DataOrText)
            .map(|record| record.map(|record| record.text().to_vec()))
    };
    let blocks = r#""content": [{"type": "image"}, {"type": "text", "text": "[1]"}]"#;
    assert_eq!(record(&format!("{{{blocks}}}")), Ok(Some(b"[1]".to_vec())));
    assert_eq!(
        record(&format!(r#"{{{blocks}, "structuredContent": {{}}}}"#)),
        Ok(Some(b"{}".to_vec()))
    );
    assert_eq!(record(&format!(r#"{{{blocks}, "isError": true}}"#)), Ok(None));
    assert_eq!(record(r#"{"content": [{"type": "text", "text": "null"}]}"#), Ok(None));
    assert_eq!(record(r#"{"content": [], "isError": false}"#), Ok(None));
    assert!(record(r#"{"content": [], "resultType": "task"}"#).is_err());
    let words = record(r#"{"content": [{"type": "text", "text": "Order 7"}]}"#);
    assert_eq!(words, Ok(Some(br#""Order 7""#.to_vec())));
    assert!(record(r#"{"resultType": "input_required"}"#).is_err());
}

#[test]
fn an_answer_that_nothing_reads_is_a_record_only_if_it_says_yes() {
    use RecordUse::{Data, Existence, Text};
    use serde_json::{Value, json};
    // As Node's SDK gives it, and as Python's do for a tool with a return type.
    let is_found = |text: &str, record_use| {
        let value: Value = text.parse().unwrap_or(text.into());
        let content = json!([{"type": "text", "text": text}]);
        let shown = if value == json!([]) { &value } else { &content };
        let wrapped = json!({"content": shown, "structuredContent": {"result": value}});
        let [bare, wrapped] = [json!({"content": content}), wrapped].map(|result| {
            record_of_result(result.to_string().as_bytes(), record_use).map(|found| found.is_some())
        });
        assert_eq!(bare, wrapped, "{text}");
        bare
    };
    for no in ["[]", "{}", "false", "0", "0.0", "-0", "0e3", ""] {
        assert_eq!((is_found(no, Existence), is_found(no, Data)), (Ok(false), Ok(true)), "{no}");
    }
    for yes in [r#"{"id":7}"#, "true", "2", "0.5"] {
        assert_eq!(is_found(yes, Existence), Ok(true), "{yes}");
    }
    for record_use in [Existence, Data] {
        assert!(is_found("No such order", record_use).unwrap_err().contains("`visible`"));
    }
    assert_eq!(is_found("No such order", Text), Ok(true));
    let no_rows =
        record_of_result(br#"{"content": [], "structuredContent": {"result": []}}"#, Text);
    assert_eq!(no_rows.unwrap().unwrap().root().as_str(), Some("[]"));
}
