//! Patterns as other languages spell them, and as Python and Rust mean them.

use argwall_compiler::pattern::{
    Flavor, Pattern, PatternError, PatternSyntax, SCHEMA_EFFORT, compile_for,
};
use argwall_core::Budget;

use super::{ENGINES, Engine, run};

fn compile(
    engine: Engine,
    flavor: Flavor,
    flags: &str,
    source: &str,
) -> Result<Pattern, PatternError> {
    let syntax = PatternSyntax::new(flavor, flags).unwrap();
    compile_for(engine, syntax, source, &mut Budget::new(SCHEMA_EFFORT))
}

/// Each case is a pattern, a text that matches and one that does not.
fn assert_cases(flavor: Flavor, flags: &str, cases: &[(&str, &str, &str)]) {
    for (source, matching, other) in cases {
        for engine in ENGINES {
            let pattern = compile(engine, flavor, flags, source);
            let pattern = pattern.unwrap_or_else(|error| panic!("{source}: {error}"));
            let verdicts = [matching, other].map(|text| run(&pattern, text));
            assert_eq!(verdicts, [Ok(true), Ok(false)], "{source} on {engine:?}");
        }
    }
}

#[test]
fn spellings_with_one_meaning_are_read() {
    assert_cases(
        Flavor::Common,
        "",
        &[
            ("(?i)^abc$|^x$", "X", "xy"),
            ("^a(?i)b(?-i)c$", "aBc", "aBC"),
            ("^(a(?i)b|c)d$", "Cd", "CD"),
            ("(?is)^a.b$", "A\nB", "A\n\nB"),
            ("(?x) ^ a [ ] b \\  c + # why\n $", "a b cc", "abc"),
            (r"(?-mix:\A[a-z]+\z)", "ab", "ab\n"),
            (r"(?m-ix:\Aa.b\z)", "a\nb", "A\nb"),
            (r"(?m)\Aa$", "a\nb", "b\na"),
            (r"\Aa\Z", "a", "ab"),
            (r"(?u)^\w+\b$", "José", "Jo sé"),
            (r"(?a)^\w+$", "Jose", "José"),
            ("(?U)^a+$", "aa", "ab"),
            ("^(?P<q>['\"])x(?P=q)$", "'x'", "'x\""),
            (r"^(?'q'.)\k'q'$", "aa", "ab"),
            ("^[[:alpha:]_][[:alnum:][:space:]]*$", "_a 1", "1a"),
            ("^[[:^digit:]]$", "é", "1"),
            ("(?i)^[^[:upper:]]$", "1", "a"),
            (r"^\pL\PL[\pN]\p{^L}$", "é-1-", "é-1a"),
            (r"^\p{Alnum}+\P{Alnum}$", "a1-", "a-1"),
            (r"^\p{XDigit}\p{Blank}\p{Graph}\p{Print}$", "f\t~ ", "g\t~ "),
            (r"^\p{Punct}+$", "$+!", "a"),
            (r"^\p{IsAlphabetic}\p{javaUpperCase}\p{L&}$", "éÉa", "ééa"),
            (r"^\x{41}\U0001F600\a\e\012\101$", "A😀\x07\x1b\nA", "A"),
            (r"^\Qa.b\E+$", "a.bb", "axb"),
            ("^a{,2}$", "", "aaa"),
            ("^a(?#why)+$", "aa", "awhy"),
            ("^[a-z&&[^aeiou]&&[^z]]+$", "bcd", "bcz"),
            (r"\A[^]]+[]a]\z", "xy]", "x]y"),
            (r"^\[[^]]+\]$", "[ab]", "[a]]"),
            ("^[][a]+$", "][a", "b"),
            (r"^[^]*\[]$", "\n[]", "["),
            ("^a|[]", "a", "b"),
            (
                r"^\p{Upper}\p{Lower}\p{Digit}\p{Space}\p{Alpha}\p{ASCII}\p{Cntrl}$",
                "Aa1 b~\t",
                "aa1 b~\t",
            ),
            ("^[ab]++b?c*+[cd]$", "abd", "abc"),
            ("^a?+a$", "aa", "a"),
            ("^(?:ab)*+(?>c|cd)e$", "ababce", "abcde"),
            (r"^a\Rb$", "a\r\nb", "a b"),
        ],
    );
}

#[test]
fn what_has_two_meanings_or_none_is_refused_where_it_was_written() {
    for (source, start) in [
        (r"(?i)\Aa\h", r"`\h` at character 8: not an ECMA-262 escape"),
        (r"(?U)\w", "`(?U` at character 1"),
        (r"\A[[:vowel:]]", "`[` at character 4"),
        (r"(?i)é[z-a]", "`z-a` at character 7: the bounds are out of order"),
        (r"(?>a)(b)\1", "`(?>` at character 1"),
        ("(?:a??|b)*+", "`*+` at character 10: an atomic group must not repeat"),
        (r"\A(a", "at the end: a `(` is never closed"),
        (r"(?i)a)", "`)` at character 6: no group is open"),
        (r"\p{L", r"`\p{L` at character 1"),
        ("(a)(?(1)b)", "`(?(` at character 4"),
    ] {
        let error = compile(Engine::Table, Flavor::Common, "", source).expect_err(source);
        assert!(error.to_string().starts_with(start), "{source}: {error}");
    }
}

#[test]
fn python_has_its_own_classes_and_anchors() {
    assert_cases(
        Flavor::Python,
        "",
        &[
            (r"^\w+$", "José²\n", "Jose\u{301}"),
            (r"^\d\s\Z", "٣\x1c", "٣ \n"),
            (r"^[^\W\d]+$", "é_", "é1"),
            (r"\bé\B", "a éa", "aéa"),
            (r"^(a$|b)\n?", "a\n", "a\n\n"),
            ("^a.b$", "a\rb", "a\nb"),
            ("(?m)^b$", "a\nb\nc", "a\rb"),
            ("^[[:a]]$", ":]", "a"),
            (r"^(?a:\w)\w$", "eé", "ée"),
        ],
    );
    assert_cases(Flavor::Python, "aix", &[(r"^ \w+ é $", "abÉ", "éé")]);
}

#[test]
fn rust_is_read_by_its_own_parser() {
    assert_cases(
        Flavor::Rust,
        "",
        &[
            (r"^\w+$", "Jose\u{301}", "José\n"),
            (r"^[\w--\d]+$", "é", "٣"),
            (r"\<é\>", "a é b", "aé"),
            (r"(?-u:\b)é", "aé", " é"),
            ("^a.b$", "a\rb", "a\nb"),
            ("(?mR)^b$", "a\r\nb\r\n", "ab"),
            ("(?m)^b$", "a\nb\n", "a\rb"),
            ("^(?i)(?P<x>straße){2,3}$", "STRAßEstraße", "straße"),
        ],
    );
    let error = compile(Engine::Table, Flavor::Rust, "", "a(?=b)").unwrap_err();
    assert_eq!(error.to_string(), "`(?=` at character 2: not a pattern of Rust's `regex` crate");
}

#[test]
fn flags_can_stand_beside_a_pattern() {
    assert_cases(Flavor::Common, "gimsu", &[("^a.b$", "x\nA\nB", "xa\nb")]);
    assert_cases(Flavor::Common, "y", &[("a|b", "bx", "xb")]);
    assert!(compile(Engine::Table, Flavor::Common, "v", r"[\w--\d]").is_err());
    assert_eq!(PatternSyntax::new(Flavor::Common, "q"), None);
}
