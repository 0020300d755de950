//! Every engine against Node's RegExp.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use argwall_compiler::pattern::Engine;
use argwall_core::pattern::syntax::is_valid;
use argwall_tests::{outside_data, project_root};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{ENGINES, compiled, generate, run, try_compile};

/// Texts that real patterns accept, as seeds for mutation.
const SAMPLES: &str = "jo.doe+x@mail.example.com 123e4567-e89b-42d3-a456-426614174000 \
    018f3c1e-7b2a-7c3d-8e4f-0123456789ab 😀👍🏽 V1StGXR8_Z5jdHi6B-myT cjld2cjxh0000qzrmn831i7rn \
    01ARZ3NDEKTSV4RRFFQ69G5FAV 9m4e2mr0ui3e8a215n4g 0ujtsYcgvSTl8PAuAdqWYSMnLOv 192.168.0.255 \
    2001:db8::8a2e:370:7334 10.0.0.0/8 2001:db8::/32 aGVsbG8gd29ybGQ= +14155552671 a.b-1 \
    api-1.example.com. 00:1A:2B:3C:4D:5E 2024-02-29 23:59:59.123 2024-02-29T12:00:00Z \
    2023-12-31T12:00:00.123+05:30 P1Y2M3DT4H5M6.5S P3W -12.5px true null https #A0b1C2 app=web,x!=y \
    timestamp:asc count:desc GET,POST team,scim team,scim,team mocks:deactivated \\ddd \
    12-123e4567-e89b-42d3-a456-426614174000 d41d8cd98f00b204e9800998ecf8427e \
    e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

struct Query {
    source: String,
    /// Node's flags. All but `u` reach the compiler as modifiers.
    flags: &'static str,
    subjects: Vec<String>,
}

fn ask(request: &Value) -> Value {
    let mut node = Command::new("node")
        .arg(project_root().join("tests/suite/pattern/oracle.mjs"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("node is installed");
    node.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
    let output = node.wait_with_output().unwrap();
    assert!(output.status.success(), "node failed; has `npm ci` been run in tests/?");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn node_verdicts(queries: &[Query]) -> Vec<Option<Vec<bool>>> {
    let entry = |q: &Query| json!({ "source": q.source, "flags": q.flags, "subjects": q.subjects });
    serde_json::from_value(ask(&queries.iter().map(entry).collect())).unwrap()
}

/// Compares all verdicts, and returns how many patterns both took and refused a subject.
fn compare(queries: &[Query]) -> usize {
    let (mut telling, mut limits, mut runs) = (0, 0, 0);
    for (query, expected) in queries.iter().zip(node_verdicts(queries)) {
        let expected = expected.unwrap_or_else(|| panic!("Node refuses {}", query.source));
        let source = match query.flags.trim_start_matches('u') {
            "" => query.source.clone(),
            modifiers => format!("(?{modifiers}:{})", query.source),
        };
        assert!(is_valid(source.as_bytes()), "{source}");
        telling += usize::from(expected.contains(&true) && expected.contains(&false));
        for engine in ENGINES {
            let pattern = compiled(engine, &source);
            for (subject, expected) in query.subjects.iter().zip(&expected) {
                runs += 1;
                match run(&pattern, subject) {
                    Err(_) if pattern.steps.is_none() => limits += 1,
                    got => assert_eq!(got, Ok(*expected), "{engine:?} {source} on {subject:?}"),
                }
            }
        }
    }
    assert!(limits * 1000 <= runs, "{limits} of {runs} runs met a limit");
    telling
}

fn with_samples(sources: impl IntoIterator<Item = String>) -> Vec<Query> {
    let mut rng = Rng::with_seed(3);
    let mut subjects = vec![String::new()];
    for sample in SAMPLES.split(' ') {
        subjects.push(sample.into());
        subjects.extend((0..12).map(|_| generate::mutated(&mut rng, sample)));
    }
    let query = |source| Query { source, flags: "u", subjects: subjects.clone() };
    sources.into_iter().map(query).collect()
}

#[test]
fn generated_patterns_agree() {
    let mut rng = Rng::with_seed(1);
    let query = |_| {
        let source = generate::pattern(&mut rng);
        let is_reference =
            |piece: &str| piece.starts_with(|c: char| c == 'k' || c.is_ascii_digit());
        let has_reference = source.split('\\').skip(1).any(is_reference);
        let caseless = if has_reference { "u" } else { "ui" };
        let flags = ["u", "u", "u", "um", "us", caseless][rng.usize(..6)];
        Query { source, flags, subjects: (0..24).map(|_| generate::subject(&mut rng)).collect() }
    };
    let rounds = std::env::var("ARGWALL_ROUNDS").map_or(1200, |rounds| rounds.parse().unwrap());
    let queries: Vec<_> = (0..rounds).map(query).collect();
    let telling = compare(&queries);
    assert!(telling > queries.len() / 3, "{telling}");
}

#[test]
fn runs_change_no_verdict_on_long_texts() {
    let (mut rng, mut with_runs, mut counts) = (Rng::with_seed(2), 0, [0; 2]);
    for _ in 0..1500 {
        let source = generate::pattern(&mut rng);
        let [fast, plain] = [Engine::Runs, Engine::Table].map(|engine| compiled(engine, &source));
        if fast.program == plain.program || plain.steps.is_none() {
            continue;
        }
        with_runs += 1;
        for _ in 0..12 {
            let piece = |_| {
                let filler = generate::pick(&mut rng, &["a", "x", " ", "1", "é", "x y", "语x"]);
                generate::subject(&mut rng)
                    + &filler.repeat([0, 3, 20, 62, 63, 64, 130][rng.usize(..7)])
            };
            let text: String = (0..3).map(piece).collect();
            let expected = run(&plain, &text).unwrap();
            assert_eq!(run(&fast, &text), Ok(expected), "{source} on {text:?}");
            counts[usize::from(expected)] += 1;
        }
    }
    assert!(with_runs > 200 && counts.iter().all(|&count| count > 500), "{with_runs} {counts:?}");
}

#[test]
fn zod_patterns_agree() {
    let mut queries =
        with_samples(serde_json::from_value::<Vec<String>>(ask(&json!("zod"))).unwrap());
    // Node takes some only without `u`, which changes nothing for subjects in ASCII.
    for (strict, query) in node_verdicts(&queries).into_iter().zip(&mut queries) {
        if strict.is_none() {
            query.flags = "";
            query.subjects.retain(|subject| subject.is_ascii());
        }
    }
    assert!(compare(&queries) >= 40);
    for query in &queries {
        assert!(compiled(Engine::Table, &query.source).steps.is_some(), "{}", query.source);
    }
}

#[test]
fn zod_patterns_get_a_verdict_on_long_texts() {
    let texts = ["a", "a.", "1", "😀", "a-"].map(|piece| piece.repeat(100_000 / piece.len()));
    for source in serde_json::from_value::<Vec<String>>(ask(&json!("zod"))).unwrap() {
        let pattern = compiled(Engine::Table, &source);
        for text in &texts {
            assert!(run(&pattern, text).is_ok(), "{source}");
        }
    }
}

#[test]
fn corpus_patterns_agree() {
    fn collect(value: &Value, sources: &mut BTreeSet<String>) {
        sources.extend(value["pattern"].as_str().map(String::from));
        let members = value.as_object().into_iter().flat_map(|object| object.values());
        members.chain(value.as_array().into_iter().flatten()).for_each(|v| collect(v, sources));
    }
    let Some(corpus) = outside_data("corpus") else { return };
    let mut sources = BTreeSet::new();
    for path in fs::read_dir(corpus).unwrap().map(|entry| entry.unwrap().path()) {
        if path.to_string_lossy().ends_with(".tools.json") {
            collect(&serde_json::from_slice(&fs::read(path).unwrap()).unwrap(), &mut sources);
        }
    }
    assert!(compare(&with_samples(sources)) >= 15);
}

#[test]
fn captures_follow_the_standard() {
    let sources = [
        r"^(?:(a)|b)*\1$",
        r"^(a*)*\1b$",
        r"^(?:(a*)|b)+?\1$",
        r"^(?=(a+))\1b",
        r"^(?=(a+?))\1b",
        r"^(?!(a)b)\1.b",
        r"(?<=\1(a+))b",
        r"(?<=(a+)(a+))b\2$",
        r"^(a\1|b)+$",
        r"^\2(a)(b)\1",
        r"^(?:(?=(a)))?\1b",
        r"^(?:(a)|(b)){2,3}\1\2$",
        r"^(.{1,3})\1+$",
    ];
    let spell = |n: u32| format!("{n:b}")[1..].replace('0', "a").replace('1', "b");
    let subjects: Vec<_> = (1..256).map(spell).collect();
    let query =
        |source: &str| Query { source: source.into(), flags: "u", subjects: subjects.clone() };
    assert_eq!(compare(&sources.map(query)), sources.len());
}

#[test]
fn long_counts_agree() {
    let sources = [
        "a{32}b",
        "b[ab]{31,33}$",
        "b.{64,}b",
        "(?<=b.{40})b",
        "^(?:a{0,40}b){2,3}a*$",
        "^(?:[ab]{2}){20,40}$",
        "^(?=.{50,90}$)(?!.*bb)",
        "^(?:a+b?){1,4}$",
        "^(?:aa|b){1,100000}a?$",
    ];
    let mut rng = Rng::with_seed(5);
    let mut subject =
        |_| (0..rng.usize(..130)).map(|_| if rng.u8(..20) == 0 { 'b' } else { 'a' }).collect();
    let subjects: Vec<String> = (0..200).map(&mut subject).collect();
    let query =
        |source: &str| Query { source: source.into(), flags: "u", subjects: subjects.clone() };
    // Backtracking, Node's too, takes the fourth power of the length on the repeated `a+`.
    let mut queries = sources.map(query);
    queries[7].subjects.iter_mut().for_each(|subject| *subject = subject.replace("aaaa", "a"));
    assert_eq!(compare(&queries), sources.len());
}

#[test]
fn named_sets_agree() {
    let names = "L Lu Letter Nd digit punct Zl Cs Cc Any ASCII Assigned Alphabetic White_Space \
        Emoji Emoji_Component ID_Start Script=Greek sc=Han scx=Hira General_Category=Mn gc=Sc LC";
    let properties =
        names.split(' ').flat_map(|name| ['p', 'P'].map(|p| format!(r"^\{p}{{{name}}}$")));
    let sources = properties
        .chain([r"\s", r"\S", r"\w", ".", r"[^\0-\ud7ff\ue000-\uffff]"].map(String::from));
    let others = "\u{1680}\u{180e}\u{2000}\u{200a}\u{200b}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}\
        \u{feff}\u{301}\u{d7ff}\u{e000}\u{ffff}\u{10ffff}ſαΩ€٣あー漢😀🏽";
    let subjects: Vec<_> = ('\0'..='ÿ').chain(others.chars()).map(String::from).collect();
    let query = |source| Query { source, flags: "u", subjects: subjects.clone() };
    assert!(compare(&sources.map(query).collect::<Vec<_>>()) > 40);
}

/// What the `u` flag takes is taken; anything more is taken without the flag, and means the same.
#[test]
fn the_grammar_lies_between_the_strict_and_the_legacy_one() {
    let pieces: Vec<_> = r"a b 1 , - - ^ $ . | * + ? ( ( ) ) [ [ ] ] { } {1} {2,1} {1,2} (?: (?= (?<! (?<n> \ \ \w \d \b \- \: \_ \1 \0 \k<n> \x61 \x6 \u0061 \cA : < >"
        .split(' ')
        .collect();
    let mut rng = Rng::with_seed(2);
    let mut text = |pieces: &[&str], most| -> String {
        (0..rng.usize(1..most)).map(|_| generate::pick(&mut rng, pieces)).collect()
    };
    let letters = ["a", "b", "1", "-", ",", ".", ":", "_", "{", "}", "]", "[", "\\"];
    let sources: Vec<_> = (0..20_000).map(|_| text(&pieces, 8)).collect();
    let query = |source: &String| Query { source: source.clone(), flags: "u", subjects: vec![] };
    let strict = node_verdicts(&sources.iter().map(query).collect::<Vec<_>>());
    let mut lenient = Vec::new();
    for (source, strict) in sources.into_iter().zip(strict) {
        let compiles = try_compile(Engine::Threads, &source).is_ok();
        if source.matches("(?<n>").count() > 1 {
            continue;
        }
        assert_eq!(is_valid(source.as_bytes()), compiles, "{source}");
        assert!(compiles || strict.is_none(), "{source}");
        if compiles && strict.is_none() {
            let subjects = (0..12).map(|_| text(&letters, 5)).chain([source.replace('\\', "")]);
            lenient.push(Query { subjects: subjects.collect(), source, flags: "" });
        }
    }
    assert!(compare(&lenient) > 500);
}
