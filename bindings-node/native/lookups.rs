//! Lookups that fail, and those that a tool of the same server answers.

use argwall::server::{self, TOOL_LOOKUP_TIME, record_of_result};
use napi::{Error, Result};
use napi_derive::napi;

use crate::step_report::text;

#[napi]
fn tool_lookup_ms() -> u32 {
    TOOL_LOOKUP_TIME.as_millis() as u32
}

#[napi]
fn failed_lookup_event(detail: String) -> String {
    server::failed_lookup_event(&detail)
}

/// The JSON of the record in a tool's result; none for "not found".
#[napi(catch_unwind, js_name = "recordOfResult")]
fn record_in(result: String, record_use: u8) -> Result<Option<String>> {
    let record =
        record_of_result(result.as_bytes(), record_use.into()).map_err(Error::from_reason)?;
    Ok(record.map(|record| text(record.text())))
}
