//! Tests that span crates, one module for each subject.

mod dialects;
mod formats;
mod guards;
mod parser;
