//! Lookups that are answered by a tool of the same server.
//!
//! An adapter calls the tool's handler as the same caller and past the guard, so that the call is
//! charged to nobody, is not shown to the model and cannot start further lookups.

use std::time::Duration;

use argwall_core::json::raw;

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
    let text = if structured.is_none() { first_text() } else { None };
    let json = structured.or(text.as_deref().map(str::as_bytes));
    let json =
        json.ok_or("the result of a lookup's tool has neither `structuredContent` nor text")?;
    match Document::parse(json, &Limits::DEFAULT) {
        Ok(record) => Ok(unless_null(Some(record.text().trim_ascii())).is_some().then_some(record)),
        Err(_) => Err("the result of a lookup's tool is not JSON within the limits".into()),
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
