//! Tests that span crates, one module for each subject.

mod dialects;
mod parser;
