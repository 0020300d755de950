//! Compiles and runs rules for the tests of the rule language.

use argwall_compiler::Document;
use argwall_compiler::rule::{Environment, Rule, RuleError, compile};
use argwall_compiler::schema::{Graph, ReadOptions, Resources, Shape, Types, read};
use argwall_core::json::Json;
use argwall_core::rule::{RuleInputs, RuleOutcome, evaluate};
use argwall_core::{Budget, Limits};

/// 2030-01-01T00:00:00Z.
pub const NOW: (i64, u32) = (1_893_456_000, 0);

pub fn graph(schema: &str) -> Graph {
    let resources = &Resources::default();
    read(schema.as_bytes(), &ReadOptions::for_tool(resources, false)).unwrap()
}

pub fn document(text: &str) -> Document {
    Document::parse(text.as_bytes(), &Limits::DEFAULT)
        .unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn compiled(graph: &Graph, lookups: &[&str], source: &str) -> Result<Rule, RuleError> {
    let added = &[("confirm", Types::BOOLEAN)];
    compile(source, &Environment { lookups, added, ..Environment::new(Shape::root(graph)) })
}

/// Runs `rule` on the arguments, the caller and the records, in that order. It is given no more
/// steps and scratch than it reports that it needs, and the scratch is dirty.
#[track_caller]
pub fn run(source: &str, rule: &Rule, documents: &[Document]) -> RuleOutcome {
    let bytes = documents.iter().map(|document| document.text().len()).sum();
    let views: Vec<Json<'_>> = documents.iter().map(Document::json).collect();
    let inputs = RuleInputs {
        unasked: 0,
        marks: 0,
        arguments: views[0],
        caller: views[1],
        records: &views[2..],
        now: Some(NOW),
    };
    let mut scratch = vec![0xA5A5_A5A5; rule.scratch_words.at(bytes) as usize];
    let mut budget = Budget::new(rule.steps.map_or(u64::MAX, |steps| steps.at(bytes)));
    evaluate(&rule.program, &inputs, &mut scratch, &mut budget)
        .unwrap_or_else(|limit| panic!("{source} went past its bound on {limit:?}"))
}

/// `true`, `false`, `skipped`, or the clause of a fault.
pub fn said(rule: &Rule, outcome: RuleOutcome) -> String {
    match outcome {
        RuleOutcome::Holds => "true".into(),
        RuleOutcome::Fails => "false".into(),
        RuleOutcome::Skipped => "skipped".into(),
        RuleOutcome::Error(fault) => {
            let mut clause = Vec::new();
            fault.write(&rule.program, &mut |piece: &[u8]| clause.extend_from_slice(piece));
            String::from_utf8_lossy(&clause).into()
        }
    }
}
