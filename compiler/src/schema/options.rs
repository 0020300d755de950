//! How a schema is to be read.

use super::Resources;

/// How to read a schema.
#[derive(Clone, Copy, Debug)]
pub struct ReadOptions<'a> {
    /// The metaschema URI for a document without `$schema`; by default 2020-12.
    pub dialect: Option<&'a str>,
    /// Other documents that references may name. Nothing is fetched.
    pub resources: &'a Resources,
    /// Whether formats are asserted. A dialect that requires it has them asserted regardless.
    pub formats: bool,
    /// Whether OpenAPI's `nullable: true` admits null.
    pub nullable: bool,
    /// What is done with text that is not JSON Schema.
    pub reading: Strictness,
}

/// What is done with text that is not JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// It is an error.
    Standard,
    /// It is read as its generator meant it, or else marked [`Unreadable`](super::Unreadable).
    Lenient,
    /// As `Lenient`, and `x-argwall-regex` and `x-argwall-flags` say how patterns are read.
    Adapter,
}

impl<'a> ReadOptions<'a> {
    /// Plain JSON Schema, with formats asserted.
    pub fn standard(resources: &'a Resources) -> Self {
        let reading = Strictness::Standard;
        Self { dialect: None, resources, formats: true, nullable: false, reading }
    }

    /// The schema of a tool, under a policy that is `standard` or is not.
    pub fn for_tool(resources: &'a Resources, standard: bool) -> Self {
        let reading = if standard { Strictness::Standard } else { Strictness::Lenient };
        Self { nullable: !standard, reading, ..Self::standard(resources) }
    }
}
