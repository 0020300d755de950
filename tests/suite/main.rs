//! Tests that span crates, one module for each subject.

mod conformance;
mod corpus;
mod dialects;
mod formats;
mod guards;
mod listing;
mod parser;
mod pattern;
mod policy_file;
mod policy_file_binding;
mod policy_file_schema;
