//! CEL's own conformance cases. One is left out only for a construct that it uses.

use std::collections::BTreeMap;
use std::fs;

use argwall_compiler::document::quote;
use argwall_compiler::schema::Graph;
use argwall_core::rule::RuleOutcome;
use argwall_tests::outside_data;

use crate::cel_textproto::Proto;
use crate::rules_support::{compiled, document, graph, run};

const FUNCTIONS: &str = "has size all exists exists_one filter map startsWith endsWith contains \
    matches int double timestamp duration in string getFullYear getMonth getDate getDayOfMonth \
    getDayOfWeek getDayOfYear getHours getMinutes getSeconds getMilliseconds";
const TYPE_NAMES: &str = "bool int uint double string bytes list map type null_type dyn";

/// The expression with each string literal emptied, and without comments.
fn without_strings(expression: &str) -> String {
    let (mut bare, mut rest) = (String::new(), expression);
    while let Some(first) = rest.chars().next() {
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(quote) =
            ["'''", "\"\"\"", "'", "\""].iter().find(|q| rest.starts_with(**q))
        {
            let raw = bare.trim_end_matches(['b', 'B']).ends_with(['r', 'R']);
            let mut inside = rest[quote.len()..].chars();
            while !inside.as_str().starts_with(quote) {
                if inside.next().unwrap() == '\\' && !raw {
                    inside.next();
                }
            }
            rest = &inside.as_str()[quote.len()..];
            bare.push('\'');
        } else {
            bare.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    bare
}

/// A value as JSON, if JSON can hold it.
fn json(value: &Proto) -> Option<String> {
    let (kind, value) = value.fields.first()?;
    let joined = |parts: Option<Vec<String>>| parts.map(|parts| parts.join(","));
    Some(match kind.as_str() {
        "null_value" => "null".into(),
        "bool_value" | "int64_value" => value.text().into(),
        "double_value" => {
            format!("{:e}", value.text().parse::<f64>().ok().filter(|number| number.is_finite())?)
        }
        "string_value" => quote(value.text()),
        "list_value" => format!("[{}]", joined(value.all("values").map(json).collect())?),
        "map_value" => {
            let member = |entry: &Proto| {
                let key = quote(entry.get("key")?.get("string_value")?.text());
                Some(format!("{key}:{}", json(entry.get("value")?)?))
            };
            format!("{{{}}}", joined(value.all("entries").map(member).collect())?)
        }
        _ => return None,
    })
}

/// Each variable of a case and its value, if all could be lookups.
fn bindings(case: &Proto) -> Option<Vec<(&str, String)>> {
    (case.all("bindings"))
        .map(|binding| {
            let name = binding.get("key")?.text();
            Some((name, json(binding.get("value")?.get("value")?)?)).filter(|_| !name.contains('.'))
        })
        .collect()
}

/// The first construct of a case that the subset lacks.
fn outside_construct(case: &Proto) -> Option<&'static str> {
    let bare = without_strings(case.get("expr").unwrap().text());
    let words: Vec<(&str, Option<char>)> = (bare
        .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_'))
    .map(|piece| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
        (word, piece[word.len()..].chars().next())
    })
    .filter(|(word, _)| !word.is_empty())
    .collect();
    let any = |test: &dyn Fn(&str, Option<char>) -> bool| {
        words.iter().any(|(word, next)| test(word, *next))
    };
    let among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let is_number = |word: &str| word.starts_with(|c: char| c.is_ascii_digit());
    let constructs = [
        ("protobuf", bare.contains("google.protobuf") || any(&|_, next| next == Some('{'))),
        ("uint", any(&|word, _| word == "uint" || is_number(word) && word.ends_with(['u', 'U']))),
        (
            "bytes",
            any(&|word, next| word == "bytes" || next == Some('\'') && word.contains(['b', 'B'])),
        ),
        ("dyn()", any(&|word, next| word == "dyn" && next == Some('('))),
        (
            "type value",
            any(&|word, next| word == "type" || among(TYPE_NAMES, word) && next != Some('(')),
        ),
        ("other function", any(&|word, next| next == Some('(') && !among(FUNCTIONS, word))),
        ("variable that is dotted or not JSON", bindings(case).is_none()),
    ];
    constructs.iter().find(|(_, used)| *used).map(|(name, _)| *name)
}

/// How a case inside the subset came out.
fn verdict(schema: &Graph, case: &Proto) -> Result<&'static str, String> {
    let expression = case.get("expr").unwrap().text();
    let expected = case.get("value");
    let (names, records): (Vec<_>, Vec<_>) = bindings(case).unwrap().into_iter().unzip();
    let caller = format!(r#"{{"expected":{}}}"#, expected.and_then(json).unwrap_or("true".into()));
    let documents: Vec<_> =
        ["{}".into(), caller].iter().chain(&records).map(|text| document(text)).collect();
    let outcome = |template: &str| {
        let source = template.replace('@', &format!("({expression}\n)"));
        compiled(schema, &names, &source).map(|rule| run(&source, &rule, &documents))
    };
    if case.get("eval_error").is_some() {
        return match outcome("[@].size() == 1") {
            Ok(RuleOutcome::Error(_)) => Ok("passed"),
            Err(_) => Ok("passed, with the error found at set-up"),
            other => Err(format!("{other:?}")),
        };
    }
    let scalar = |kind| expected.and_then(|value| value.get(kind)).map(Proto::text);
    // `%` takes only ints, which tells them from doubles of the same value.
    let template = match scalar("double_value").map(|text| text.parse::<f64>().unwrap()) {
        None if scalar("int64_value").is_some() => "@ == caller.expected && @ % 1 == 0",
        None => "@ == caller.expected",
        Some(_) if outcome("@ % 1 == 0") == Ok(RuleOutcome::Holds) => return Err("an int".into()),
        Some(f64::INFINITY) => "@ > 1.7976931348623157e308",
        Some(f64::NEG_INFINITY) => "@ < -1.7976931348623157e308",
        Some(zero @ 0.0) if zero.is_sign_negative() => "@ == 0 && 1.0 / @ < 0",
        Some(_) => "@ == caller.expected",
    };
    match outcome(template) {
        Ok(RuleOutcome::Holds) => Ok("passed"),
        Err(_) if case.get("disable_check").is_some() => Ok("outside: needs type checking off"),
        other => Err(format!("{other:?}")),
    }
}

#[test]
fn the_cases_within_the_subset_pass() {
    let Some(folder) = outside_data("cel-conformance") else { return };
    let schema = graph("{}");
    let (mut counts, mut failures) = (BTreeMap::<String, usize>::new(), Vec::new());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_none_or(|extension| extension != "textproto") {
            continue;
        }
        let file = Proto::parse(&fs::read(&path).unwrap());
        for case in file.all("section").flat_map(|section| section.all("test")) {
            let outside =
                outside_construct(case).map(|construct| Ok(format!("outside: {construct}")));
            match outside.unwrap_or_else(|| verdict(&schema, case).map(String::from)) {
                Ok(class) => *counts.entry(class).or_default() += 1,
                Err(got) => failures.push(format!("{}: {got}", case.get("expr").unwrap().text())),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let counts: Vec<_> = counts.iter().map(|(class, count)| (class.as_str(), *count)).collect();
    let expected = [
        ("outside: bytes", 106),
        ("outside: dyn()", 82),
        ("outside: needs type checking off", 6),
        ("outside: other function", 32),
        ("outside: protobuf", 95),
        ("outside: type value", 32),
        ("outside: uint", 178),
        ("outside: variable that is dotted or not JSON", 6),
        ("passed", 601),
        ("passed, with the error found at set-up", 35),
    ];
    assert_eq!(counts, expected);
}
