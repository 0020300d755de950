//! A pattern, a newline and a subject: the engines must agree, within their stated bounds.

#![no_main]

use argwall_compiler::pattern::{Engine, PatternSyntax, compile_for};
use argwall_core::Budget;
use argwall_core::pattern::{is_match, syntax};

const STEPS: u64 = 200_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (source, subject) = text.split_once('\n').unwrap_or((text, "ab"));
    syntax::is_valid(source.as_bytes());
    let verdict = |engine| {
        let pattern =
            compile_for(engine, PatternSyntax::default(), source, &mut Budget::new(STEPS)).ok()?;
        let mut scratch = vec![u32::MAX; pattern.scratch_words.at(subject.len()) as usize];
        let mut budget = Budget::new(STEPS);
        let verdict = is_match(&pattern.program, subject.as_bytes(), &mut scratch, &mut budget);
        if let Some(bound) = pattern.steps.map(|steps| steps.at(subject.len())) {
            assert!(STEPS - budget.left() <= bound && (verdict.is_ok() || bound > STEPS));
        }
        verdict.ok()
    };
    let verdicts: Vec<bool> = [Engine::Table, Engine::Threads, Engine::Backtrack]
        .into_iter()
        .filter_map(verdict)
        .collect();
    assert!(verdicts.iter().all(|verdict| *verdict == verdicts[0]), "{verdicts:?}");
});
