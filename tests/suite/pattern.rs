//! Patterns: agreement with Node's RegExp, the reported bounds, and errors.

mod bounds;
mod flavors;
mod generate;
mod node;
mod syntax;

use argwall_compiler::pattern::{
    Engine, Pattern, PatternError, PatternSyntax, SCHEMA_EFFORT, compile_for,
};
use argwall_core::pattern::is_match;
use argwall_core::{Budget, Limit, Limits};

const ENGINES: [Engine; 4] = [Engine::Runs, Engine::Table, Engine::Threads, Engine::Backtrack];

fn try_compile(engine: Engine, source: &str) -> Result<Pattern, PatternError> {
    compile_for(engine, PatternSyntax::ECMA, source, &mut Budget::new(SCHEMA_EFFORT))
}

fn compiled(engine: Engine, source: &str) -> Pattern {
    try_compile(engine, source).unwrap_or_else(|error| panic!("{source}: {error}"))
}

/// Matches with what the default budget has left after parsing, in dirty scratch of just the
/// reported size, and holds the run to the reported steps.
fn run(pattern: &Pattern, text: &str) -> Result<bool, Limit> {
    let allowed = Limits::DEFAULT.steps_for(text.len()) - 3 * text.len() as u64;
    let mut budget = Budget::new(allowed);
    let words = pattern.scratch_words.at(text.len()) as usize;
    let mut scratch = vec![[1, 2, u32::MAX][text.len() % 3]; words];
    let verdict = is_match(&pattern.program, text.as_bytes(), &mut scratch, &mut budget);
    assert_ne!(verdict, Err(Limit::Image));
    assert_eq!(pattern.needs_matcher, words > 0);
    if let Some(bound) = pattern.steps {
        assert_ne!(verdict, Err(Limit::Workspace));
        let spent = allowed - budget.left();
        assert!(spent <= bound.at(text.len()), "{spent} steps on {text:?}, above {bound:?}");
    }
    verdict
}
