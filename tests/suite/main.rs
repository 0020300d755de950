//! Tests that span crates, one module for each subject.

mod adapter_schemas;
mod admit;
mod allocation;
mod ambiguity;
mod cel_conformance;
mod cel_textproto;
mod conformance;
mod corpus;
mod dialects;
mod format_settings;
mod formats;
mod generated_schemas;
mod guards;
mod limits;
mod listing;
mod messages;
mod numbers;
mod parser;
mod pattern;
mod plans;
mod policy_file;
mod policy_file_binding;
mod policy_file_schema;
mod properties;
mod recursive_fields;
mod rules;
mod rules_allowances;
mod rules_errors;
mod rules_extended;
mod rules_properties;
mod rules_shape;
mod rules_support;
#[cfg(feature = "stores")]
mod stores;
mod trees;
mod typed;
