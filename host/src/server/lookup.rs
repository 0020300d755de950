//! Lookups that are answered by a tool of the same server.
//!
//! An adapter calls the tool's handler as the same caller and past the guard, so that the call is
//! charged to nobody, is not shown to the model and cannot start further lookups.

use std::time::Duration;

use argwall_core::json::raw;
use serde::de::IgnoredAny;

use crate::raw_json::{members, string, unless_null};
use crate::{Document, Limits};

/// How long one round of such lookups may take. After that the call is `unavailable`.
pub const TOOL_LOOKUP_TIME: Duration = Duration::from_secs(10);

/// The record in the JSON of a tool's result: its `structuredContent`, or else its first text block read
/// as JSON. An error result is "not found". The error, for the log alone, quotes none of the result.
pub fn record_of_result(result: &[u8]) -> Result<Option<Document>, String> {
    let [is_error, structured, content] =
        members(result, ["isError", "structuredContent", "content"]).map(unless_null);
    if is_error == Some(b"true") {
        return Ok(None);
    }
    let first_text = || {
        raw::items(content?).flatten().find_map(|block| {
            let [kind, text] = members(block.value, ["type", "text"]).map(|value| string(value?));
            text.filter(|_| kind.as_deref() == Some("text"))
        })
    };
    let wrapped = structured.and_then(sole_result);
    let text = if structured.is_none() || wrapped.is_some() { first_text() } else { None };
    // Python's SDKs wrap a value that may be no object as `{"result": value}`, and give it bare as text.
    let is_bare = |text: &str| {
        serde_json::from_str::<IgnoredAny>(text).is_ok() && sole_result(text.as_bytes()).is_none()
    };
    let structured = match wrapped {
        Some(b"null") => return Ok(None),
        Some([b'"', ..]) if text.as_deref().is_some_and(is_bare) => None,
        Some(value) if value == b"[]" && text.is_none() || text.as_deref().is_some_and(is_bare) => {
            wrapped
        }
        _ => structured,
    };
    let json = structured.or(text.as_deref().map(str::as_bytes));
    let json =
        json.ok_or("the result of a lookup's tool has neither `structuredContent` nor text")?;
    match Document::parse(json, &Limits::DEFAULT) {
        Ok(record) => Ok(unless_null(Some(record.text().trim_ascii())).is_some().then_some(record)),
        Err(_) => Err("the result of a lookup's tool is not JSON within the limits".into()),
    }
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
        let record = record_of_result(result.to_string().as_bytes()).unwrap();
        record.map(|record| String::from_utf8_lossy(record.text()).into_owned())
    };
    let order = r#"{"frozen":true}"#;
    assert_eq!(record(().into(), &[]), None);
    assert_eq!(record(order.parse().unwrap(), &[order]).unwrap(), order);
    assert_eq!(record(order.into(), &[order]).unwrap(), order);
    for own_words in [r#"{"result": 5}"#, "It is five."] {
        assert_eq!(record(5.into(), &[own_words]).unwrap(), r#"{"result":5}"#);
    }
}

#[test]
fn takes_the_structured_content_or_else_the_first_text() {
    let record = |result: &str| {
        record_of_result(result.as_bytes())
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
    assert!(record(r#"{"content": [{"type": "text", "text": "Order 7"}]}"#).is_err());
    assert!(record(r#"{"resultType": "input_required"}"#).is_err());
}
