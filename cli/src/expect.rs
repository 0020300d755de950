//! What a test expects of a verdict. Anything in it that would be passed over is a fault, so that
//! a slip of the pen cannot make a test that always passes.

use std::collections::BTreeMap;

use argwall::{Document, Kind, Limits, Value};
use argwall_compiler::document::{pointer_to, to_text};
use argwall_core::json::Type;
use argwall_core::suggest::nearest_str;

use crate::calls::{Observed, REPLAYED};
use crate::output::excerpt;

const KEYS: [&str; 4] = ["kind", "says", "never_says", "arguments"];
/// The refusals that a check without state can give.
const KINDS: [Kind; 7] = [
    Kind::Invalid,
    Kind::Denied,
    Kind::NotFound,
    Kind::Malformed,
    Kind::Limit,
    Kind::UnknownTool,
    Kind::Unavailable,
];
const MOST_DIFFERENCES: usize = 10;

pub struct Expect<'a> {
    kind: &'a str,
    says: Vec<&'a str>,
    never_says: Vec<&'a str>,
    arguments: Option<Value<'a>>,
}

impl<'a> Expect<'a> {
    pub fn read(expect: Option<&'a Document>, is_sequence: bool) -> Result<Self, String> {
        const EXAMPLE: &str = r#"such as {"kind": "ok"}"#;
        let expect = expect.ok_or_else(|| format!("the line needs an `expect`, {EXAMPLE}"))?.root();
        if expect.kind() != Type::Object {
            return Err(format!("`expect` must be an object, {EXAMPLE}"));
        }
        for key in expect.children().filter_map(|member| member.key()) {
            one_of("`expect` has no key", key, &KEYS)?;
        }
        let kind = expect.get("kind").and_then(|kind| kind.as_str());
        let kind = kind.ok_or_else(|| format!("`expect` needs a `kind`, {EXAMPLE}"))?;
        let stateful = [Kind::Conflict.name(), Kind::RateLimited.name(), REPLAYED];
        if stateful.contains(&kind) && !is_sequence {
            return Err(format!(
                "a test keeps no state without --sequence, so it cannot give `{kind}`"
            ));
        }
        let kinds: Vec<_> =
            ["ok"].into_iter().chain(KINDS.map(Kind::name)).chain(stateful).collect();
        one_of("there is no kind", kind, &kinds)?;
        let arguments = expect.get("arguments");
        if arguments.is_some() && kind != "ok" {
            return Err("`expect` has `arguments`, but a refused call forwards none".to_owned());
        }
        Ok(Self {
            kind,
            says: phrases(expect, "says")?,
            never_says: phrases(expect, "never_says")?,
            arguments,
        })
    }

    /// One printable line for each way in which `answer` is not as expected.
    pub fn differences(&self, answer: &Observed) -> Vec<String> {
        if answer.kind != self.kind {
            return vec![format!("expected {}, but got {}", self.kind, answer.kind)];
        }
        let message = answer.message.to_lowercase();
        let mut found = Vec::new();
        for (phrases, wanted, fault) in
            [(&self.says, true, "does not say"), (&self.never_says, false, "must never say")]
        {
            let wrong =
                phrases.iter().filter(|phrase| message.contains(&phrase.to_lowercase()) != wanted);
            found.extend(
                wrong.map(|phrase| format!("the message {fault} `{}`", excerpt(phrase, 200))),
            );
        }
        if let (Some(expected), Some(forwarded)) = (self.arguments, &answer.arguments) {
            match Document::parse(forwarded, &Limits::MAX) {
                Ok(forwarded) => compare(Some(expected), Some(forwarded.root()), &mut found),
                Err(error) => found.push(format!("the arguments cannot be compared: {error}")),
            }
        }
        found
    }
}

fn one_of(fault: &str, written: &str, names: &[&str]) -> Result<(), String> {
    if names.contains(&written) {
        return Ok(());
    }
    let help = match nearest_str(written, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of `{}`", names.join("`, `")),
    };
    Err(format!("{fault} `{}`; {help}", excerpt(written, 60)))
}

fn phrases<'a>(expect: Value<'a>, key: &str) -> Result<Vec<&'a str>, String> {
    let Some(phrases) = expect.get(key) else { return Ok(Vec::new()) };
    let items =
        if phrases.kind() == Type::Array { phrases.children().collect() } else { vec![phrases] };
    let texts = items.iter().map(|item| item.as_str().filter(|text| !text.is_empty()));
    texts
        .collect::<Option<_>>()
        .ok_or_else(|| format!("`{key}` must be a list of strings that are not empty"))
}

/// Compares as JSON values: the order of keys and the spelling of numbers do not matter, but every
/// digit does. It recurses no deeper than [`Limits::MAX`] lets a document be.
fn compare(expected: Option<Value<'_>>, forwarded: Option<Value<'_>>, found: &mut Vec<String>) {
    if found.len() >= MOST_DIFFERENCES {
        return;
    }
    if let (Some(a), Some(b)) = (expected, forwarded)
        && a.kind() == b.kind()
    {
        if matches!(a.kind(), Type::Array | Type::Object) {
            let mut pairs = BTreeMap::<_, [_; 2]>::new();
            for (side, container) in [a, b].into_iter().enumerate() {
                for (index, child) in container.children().enumerate() {
                    pairs.entry(child.key().ok_or(index)).or_default()[side] = Some(child);
                }
            }
            return pairs.into_values().for_each(|[a, b]| compare(a, b, found));
        }
        if (a.as_bool(), a.as_bytes(), a.as_decimal())
            == (b.as_bool(), b.as_bytes(), b.as_decimal())
        {
            return;
        }
    }
    let pointer = forwarded
        .map(pointer_to)
        .or_else(|| Some(pointer_to(expected?).strip_prefix("/arguments")?.to_owned()));
    let [expected, forwarded] = [expected, forwarded].map(|value| {
        value.map_or_else(|| "nothing".to_owned(), |value| excerpt(&to_text(value), 200))
    });
    let pointer = excerpt(&pointer.unwrap_or_default(), 200);
    found.push(format!("arguments{pointer}: expected {expected}, but got {forwarded}"));
}
