//! Errors, and the syntax that is newer than the oldest supported Node.

use argwall_compiler::pattern::Engine;
use argwall_core::pattern::syntax::is_valid;

use super::{ENGINES, compiled, run, try_compile};

fn error(source: &str) -> String {
    try_compile(Engine::Table, source).expect_err(source).to_string()
}

#[test]
fn malformed_and_foreign_patterns_are_refused_with_their_place() {
    let cases = [
        ("^(abc]", "at the end: a `(` is never closed"),
        ("é)", "`)` at character 2: no group is open"),
        ("[a", "at the end: a `[` is never closed"),
        ("a++", "`+` at character 3: nothing to repeat"),
        ("[z-a]", "`z-a` at character 2: the bounds are out of order"),
        (r"\x{41}", r"`\x` at character 1: the escape is incomplete"),
        (r"\pL", r"`\p` at character 1: the escape is incomplete"),
        (r"\Aa", r"`\A` at character 1: not an ECMA-262 escape"),
        (r"a\Z", r"`\Z` at character 2: not an ECMA-262 escape"),
        (r"\012", r"`\0` at character 1: not an ECMA-262 escape"),
        ("(?i)a", "`(?i)` at character 1: not an ECMA-262 group"),
        ("(?P<x>a)", "`(?P` at character 1: not an ECMA-262 group"),
        ("(?>a)", "`(?>` at character 1: not an ECMA-262 group"),
        ("(?i-i:a)", "`(?i-i` at character 1: not an ECMA-262 group"),
        ("(?\n", r"`(?\n` at character 1: not an ECMA-262 group"),
        ("[[:alpha:]]", "`[` at character 2: ECMA-262 has no POSIX classes"),
        ("[a-z&&[^b]]", "`&` at character 5: ECMA-262 has no POSIX classes or class intersections"),
        ("a{,5}", "`{,5}` at character 2: a count needs its lower bound"),
        ("(?<1>a)", "`(?<1` at character 1: a group's name must be an identifier"),
        (r"(a)\2", r"`\2` at character 4: no such group"),
        (r"(?<a>a)\k<b>", r"`\k<b>` at character 8: no such group"),
    ];
    for (source, start) in cases {
        assert!(error(source).starts_with(start), "{source}: {}", error(source));
        assert!(!is_valid(source.as_bytes()), "{source}");
    }
}

#[test]
fn the_compiler_resolves_names() {
    assert_eq!(error(r"\p{Klingon}"), r"`\p{Klingon}` at character 1: unknown Unicode property");
    assert!(error("(?:(?<a>x)|y)(?<a>z)").contains("the same alternative has this name"));
    assert!(error(r"(?i:(a)\1)").contains("a backreference inside `(?i:...)` is not supported"));
}

#[test]
fn modifiers_and_names_have_their_scope() {
    let cases = [
        ("^a(?i:b(?-i:c)d)e$", "aBcDe", "aBCDe"),
        ("^(?i:[^k])$", "x", "\u{212a}"),
        ("^(?s:.).$", "\na", "a\n"),
        ("(?m:^b)$", "a\nb", "a\nb\nc"),
        (r"^(?:(?<q>a)|(?<q>b))\k<q>$", "bb", "ba"),
        (r"^(?<\u0061é>.)\k<aé>$", "xx", "xy"),
        (r"^[\w-.]\:\_\-{a}]$", "-:_-{a}]", ",:_-{a}]"),
    ];
    for (source, matching, other) in cases {
        assert!(is_valid(source.as_bytes()), "{source}");
        for pattern in ENGINES.map(|engine| compiled(engine, source)) {
            assert_eq!([matching, other].map(|text| run(&pattern, text)), [Ok(true), Ok(false)]);
        }
    }
}
