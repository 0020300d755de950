//! Long texts, hostile patterns and damaged programs.

use argwall_compiler::pattern::{Engine, SCHEMA_EFFORT, compile};
use argwall_core::pattern::is_match;
use argwall_core::{Budget, Limit};
use fastrand::Rng;

use super::{ENGINES, compiled, generate, run, try_compile};

#[test]
fn long_texts_get_a_verdict() {
    let long = |piece: &str| piece.repeat((1 << 20) / piece.len());
    let password = r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[^\w\s]).{8,}";
    let cases = [
        ("^(a+)+$", long("a"), long("a") + "!"),
        ("^.{1,100000}$", "é".repeat(100_000), "é".repeat(100_001)),
        (r"^[\s\S]{0,4096}$", "\n".repeat(4096), long("\n")),
        (r"^\p{L}+$", long("aé漢"), long("é") + "1"),
        (&format!("^{password}$"), long("a") + "B1!", long("aB1")),
        (password, long("a") + "B1!", long("aB1")),
        (r"^(?:(?!\.\.).)*$", long("a."), long("a.") + "."),
        (r"(?<![a-z]{3})!", long("a") + " !", long("abc!")),
        ("a.{5000}b", long("a") + "b", long("a")),
        ("(a|b)*a(a|b){20}c", long("a") + "c", long("ab")),
        (r"^(?:\S+\s*){1,500}$", long("a"), long("a ")),
        (r"^(?:[^,]{1,100}(?:,|$)){1,1000}$", "abcdefghi,".repeat(1000), "abcdefghi,".repeat(1001)),
        (r#"^(["']).*\1$"#, format!("'{}'", long("a")), format!("'{}\"", long("a"))),
    ];
    for (source, matching, other) in cases {
        let pattern = compiled(Engine::Table, source);
        assert!(pattern.scratch_words.per_byte <= 2, "{source}");
        assert_eq!(run(&pattern, &matching), Ok(true), "{source}");
        assert_eq!(run(&pattern, &other), Ok(false), "{source}");
    }
}

#[test]
fn a_long_list_of_words_is_one_table() {
    let mut rng = Rng::with_seed(6);
    let words: Vec<String> = (0..400).map(|_| (0..7).map(|_| rng.lowercase()).collect()).collect();
    let pattern = compiled(Engine::Table, &words.join("|"));
    assert!(!pattern.needs_matcher);
    assert_eq!(run(&pattern, &format!("{} {}", "x".repeat(100_000), words[399])), Ok(true));
    assert_eq!(run(&pattern, &words[0][1..]), Ok(false));
}

#[test]
fn common_patterns_are_small_tables() {
    let cases = [
        ("^[a-zA-Z0-9_-]{1,64}$", 200),
        ("^.{1,100000}$", 200),
        (r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{8,64}$", 400),
        (r"^(?!\.)(?!.*\.\.)[\w.]+@\w+\b", 300),
        (r"^\p{L}+$", 6000),
        (r"^P(?:\d+W|(?!.*W)(?=\d|T\d)(\d+D)?(T(?=\d)(\d+H)?)?)$", 400),
        (r"^(?:(?!xn--)[a-z-]+\.)+[a-z]+(?<!\.local)$", 800),
    ];
    for (source, most) in cases {
        let pattern = compiled(Engine::Table, source);
        assert!(!pattern.needs_matcher, "{source}");
        assert!(pattern.program.len() <= most, "{source}: {} bytes", pattern.program.len());
    }
}

#[test]
fn runaway_backtracking_is_a_limit() {
    let exploding = compiled(Engine::Table, r"^(a+)+\1$");
    assert_eq!(exploding.steps, None);
    assert_eq!(run(&exploding, &("a".repeat(40) + "!")), Err(Limit::Steps));
    // Negation must not turn a full stack into a pass.
    for source in [r"^(?:(a)|bc)*\1$", r"^(?!(?:(a)|bc)*\1$)"] {
        let text = "a".repeat(10_000);
        assert_eq!(run(&compiled(Engine::Table, source), &text), Err(Limit::Workspace));
    }
}

#[test]
fn short_scratch_or_steps_never_change_a_verdict() {
    let mut rng = Rng::with_seed(7);
    let mut limits = 0;
    for _ in 0..1500 {
        let pattern = compiled(ENGINES[rng.usize(..3)], &generate::pattern(&mut rng));
        let text = generate::subject(&mut rng);
        let mut scratch: Vec<_> = (0..rng.usize(..100)).map(|_| rng.u32(..8)).collect();
        let mut budget = Budget::new(rng.u64(..2000));
        match is_match(&pattern.program, text.as_bytes(), &mut scratch, &mut budget) {
            Err(Limit::Steps | Limit::Workspace) => limits += 1,
            verdict => assert_eq!(verdict, run(&pattern, &text)),
        }
    }
    assert!((100..1400).contains(&limits), "{limits}");
}

#[test]
fn damaged_programs_end_without_a_panic() {
    let mut rng = Rng::with_seed(4);
    let mut scratch = vec![0; 4096];
    let mut noticed = 0;
    for _ in 0..1000 {
        let intact = compiled(ENGINES[rng.usize(..3)], &generate::pattern(&mut rng)).program;
        for _ in 0..40 {
            let mut program = intact.clone();
            for _ in 0..rng.usize(1..6) {
                let place = rng.usize(90..program.len());
                program[place] = [rng.u8(..), rng.u8(..12), 0xff][rng.usize(..3)];
            }
            let mut text = generate::subject(&mut rng).into_bytes();
            text.extend(rng.bool().then(|| rng.u8(..)));
            let verdict = is_match(&program, &text, &mut scratch, &mut Budget::new(20_000));
            noticed += usize::from(verdict == Err(Limit::Image));
        }
    }
    assert!(noticed > 1000);
    assert_eq!(is_match(&[], b"", &mut [], &mut Budget::new(100)), Err(Limit::Image));
}

#[test]
fn effort_is_shared_between_patterns() {
    let mut effort = Budget::new(SCHEMA_EFFORT / 50);
    let error = (0..1000)
        .find_map(|n| compile(&format!("(a|b)*a(a|b){{20}}{n}"), &mut effort).err())
        .expect("the effort runs out");
    assert!(error.is_out_of_effort());
    assert_eq!(error.to_string(), "the schema's patterns are too many or too complex to compile");
}

#[test]
fn huge_patterns_compile_or_say_why_not() {
    let error = |source: &str| try_compile(Engine::Table, source).unwrap_err().to_string();
    assert_eq!(error(&"a".repeat(100_000)), "the pattern is too large");
    assert_eq!(error(&"(".repeat(100_000)), "`(` at character 101: groups nest more than 100 deep");
    let distinct: String = ('\u{4e00}'..).take(3000).collect();
    assert_eq!(error(&distinct), "the pattern tells too many characters apart");
    let nested = |open: &str, close: &str| format!("^{}a{}$", open.repeat(100), close.repeat(100));
    for source in [nested("(b|", ")*"), nested("(?:", "){1,9}"), nested("(?=", ")") + "|^a"] {
        assert_eq!(run(&compiled(Engine::Table, &source), "a"), Ok(true), "{source}");
    }
    assert_eq!(run(&compiled(Engine::Table, "a{99999999999999999999}"), "aaa"), Ok(false));
}

#[test]
fn compiling_is_deterministic() {
    let mut rng = Rng::with_seed(8);
    for source in (0..300).map(|_| generate::pattern(&mut rng)) {
        assert_eq!(compiled(Engine::Table, &source), compiled(Engine::Table, &source));
    }
}
