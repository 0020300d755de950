//! The records that a check has been given, kept so that the second check of the same call does
//! not fetch them again.

use std::sync::Arc;

use argwall_compiler::Document;
use argwall_compiler::document::to_text;
use argwall_core::json::Value;
use foldhash::HashMap;

use crate::rounds::ToolRequest;

/// A lookup's name, its key as JSON, and the arguments of the tool that answers it.
pub(crate) type LookupQuery = (String, String, Option<String>);

pub(crate) fn question(name: &str, key: Value<'_>, tool: Option<ToolRequest<'_>>) -> LookupQuery {
    (name.to_owned(), to_text(key), tool.map(|tool| tool.arguments.to_owned()))
}

/// `None` for a record that was not found.
pub(crate) type KnownRecords = HashMap<LookupQuery, Option<Arc<Document>>>;
