//! A pattern, a subject and flags, each on a line, in any flavor: the engines must agree, within their stated bounds.

#![no_main]

use argwall_compiler::pattern::{Engine, Flavor, PatternSyntax, compile_for};
use argwall_core::Budget;
use argwall_core::pattern::{is_match, syntax};

const STEPS: u64 = 200_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (source, subject) = text.split_once('\n').unwrap_or((text, "ab"));
    let (subject, flags) = subject.rsplit_once('\n').unwrap_or((subject, ""));
    let flavors = [Flavor::Common, Flavor::Ecma, Flavor::Python, Flavor::Rust];
    let Some(flavor) = PatternSyntax::new(flavors[subject.len() % 4], flags) else { return };
    syntax::is_valid(source.as_bytes());
    let verdict = |engine| {
        let pattern = compile_for(engine, flavor, source, &mut Budget::new(STEPS)).ok()?;
        let mut scratch = vec![u32::MAX; pattern.scratch_words.at(subject.len()) as usize];
        let mut budget = Budget::new(STEPS);
        let verdict = is_match(&pattern.program, subject.as_bytes(), &mut scratch, &mut budget);
        if let Some(bound) = pattern.steps.map(|steps| steps.at(subject.len())) {
            assert!(STEPS - budget.left() <= bound && (verdict.is_ok() || bound > STEPS));
        }
        verdict.ok()
    };
    let verdicts: Vec<bool> = [Engine::Runs, Engine::Table, Engine::Threads, Engine::Backtrack]
        .into_iter()
        .filter_map(verdict)
        .collect();
    assert!(verdicts.iter().all(|verdict| *verdict == verdicts[0]), "{verdicts:?}");
});
