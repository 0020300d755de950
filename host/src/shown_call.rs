//! A call as a person is shown it. The model wrote its arguments, and may have written them to mislead.

use std::ops::Range;

use argwall_compiler::document::{quote, to_text};
use argwall_compiler::error::is_unsafe;
use argwall_compiler::sort;
use argwall_core::json::{Type, Value};
use argwall_core::message::{find_credentials, has_secret_name};
use argwall_core::{Sink, Tool};

use crate::raw_json::with_members;
use crate::{Document, Limits, Verdict, canonical};

/// The longest arguments that are put to a person. Cutting longer ones could hide what matters.
pub(crate) const MOST_BYTES: usize = 32 << 10;
const HIDDEN: &str = "(hidden)";

#[derive(Clone, Debug)]
pub(crate) struct ShownCall {
    pub(crate) message: String,
    pub(crate) json: String,
}

fn arguments(verdict: &Verdict<'_>) -> Option<Document> {
    Document::parse(&verdict.forwarded(), &Limits::MAX).ok()
}

impl ShownCall {
    /// `None` if the arguments are too long, or no JSON.
    pub(crate) fn of(verdict: &Verdict<'_>, caller: Option<&Document>) -> Option<Self> {
        let (tool, arguments) = (verdict.tool()?, arguments(verdict)?);
        let members: Vec<_> = arguments
            .root()
            .children()
            .map(|member| (quote(member.key().unwrap_or_default()), without_secrets(member, tool)))
            .collect();
        let lines: String = members
            .iter()
            .map(|(key, value)| format!("\n{}: {}", inert(key), inert(value)))
            .collect();
        if lines.len() > MOST_BYTES {
            return None;
        }
        let name = quote(&String::from_utf8_lossy(tool.name()));
        let with = if lines.is_empty() { "no arguments?" } else { "these arguments?\n" };
        let message =
            format!("Allow the model to call the tool {}, with {with}{lines}", inert(&name));

        let members: Vec<_> = members.iter().map(|(key, value)| format!("{key}:{value}")).collect();
        let claims = caller.into_iter().flat_map(|caller| caller.root().children());
        let own: Vec<_> = claims
            .filter_map(|claim| claim.key())
            .filter(|name| name.starts_with("argwall/"))
            .map(|name| (name, None))
            .collect();
        let caller =
            caller.map_or_else(|| "null".into(), |caller| with_members(caller.text(), &own));
        let (caller, arguments) = (String::from_utf8_lossy(&caller), members.join(","));
        let json = format!(
            r#"{{"caller":{caller},"tool":{name},"arguments":{{{arguments}}},"message":{}}}"#,
            quote(&message)
        );
        Some(Self { message, json })
    }

    /// Writes the whole arguments, secrets too, in a form that the order of their keys does not change.
    pub(crate) fn write_identity(verdict: &Verdict<'_>, out: &mut impl Sink) {
        match arguments(verdict) {
            Some(arguments) => canonical::write(arguments.root(), out),
            None => out.put(verdict.input()),
        }
    }
}

/// The JSON of `value`. Its depth is within [`Limits::MAX`].
fn without_secrets(value: Value<'_>, tool: Tool<'_>) -> String {
    if value.key_bytes().is_some_and(|name| tool.keeps_secret(name)) {
        return quote(HIDDEN);
    }
    let parts = |show: &dyn Fn(Value<'_>) -> String| {
        value.children().map(show).collect::<Vec<_>>().join(",")
    };
    match (value.kind(), value.as_str()) {
        (Type::Array, _) => format!("[{}]", parts(&|item| without_secrets(item, tool))),
        (Type::Object, _) => {
            let member = |member: Value<'_>| {
                format!(
                    "{}:{}",
                    quote(member.key().unwrap_or_default()),
                    without_secrets(member, tool)
                )
            };
            format!("{{{}}}", parts(&member))
        }
        (_, Some(text)) => quote(&without_credentials(value.key_bytes().unwrap_or_default(), text)),
        _ => to_text(value),
    }
}

/// JSON text with escapes for what a client could render as markup, and for what is invisible.
fn inert(json: &str) -> String {
    let (mut text, mut before) = (String::new(), ' ');
    for letter in json.chars() {
        let is_markup = matches!(letter, '<' | '>' | '`') || (before, letter) == (']', '(');
        let is_invisible = matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
        if is_markup || is_invisible || is_unsafe(letter) {
            text.extend(
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            text.push(letter);
        }
        before = letter;
    }
    text
}

/// `text` without the credentials in it. Only a plain word is hidden, so that none can conceal a command,
/// and not one that SQL would read as a column or a keyword.
fn without_credentials(key: &[u8], text: &str) -> String {
    let mut hidden = Vec::new();
    find_credentials(key, text.as_bytes(), |found| {
        let found = found.strip_prefix(b"\"").or_else(|| found.strip_prefix(b"'")).unwrap_or(found);
        let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.!@#%+=:~*^".contains(byte);
        let start = found.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        hidden.push(start..start.saturating_add(found.iter().take_while(is_plain).count()));
    });
    sort::by_key(&mut hidden, |part| part.start);
    keep_literals(text, &mut hidden);
    let (mut shown, mut at) = (String::new(), 0);
    for part in hidden.into_iter().filter(|part| !part.is_empty()) {
        if let Some(before) = text.get(at..part.start) {
            shown += before;
            shown += HIDDEN;
        }
        at = at.max(part.end);
    }
    shown + &text[at..]
}

/// Takes out of the sorted `parts` those that are expressions, as in `WHERE token=token` or
/// `password=NULL`. In SQL a secret stands in quotes, and what does not decides which rows are touched.
fn keep_literals(text: &str, parts: &mut Vec<Range<usize>>) {
    let is_among = |word: &str, all: &str| all.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_sql = !parts.is_empty() && words.any(|word| is_among(word, "select update merge where"));
    let (mut at, mut is_quoted) = (0, false);
    parts.retain(|part| {
        let (Some(passed), Some(word)) = (text.get(at..part.start), text.get(part.clone())) else {
            return true;
        };
        is_quoted ^= passed.matches('\'').count() % 2 == 1;
        at = part.start;
        let before = text[..at].trim_ascii_end();
        let name = before.trim_end_matches('=').trim_ascii_end();
        let is_own_name = has_secret_name(word.as_bytes()) && name.ends_with(word);
        let is_expression = is_sql || is_own_name || is_among(word, "null default");
        is_quoted || !before.ends_with('=') || !is_expression
    });
}

#[test]
fn a_credential_is_hidden_but_an_expression_is_not() {
    for whole in [
        "DELETE FROM users WHERE token=token",
        "delete from users where token = id--' and id = 5",
        "UPDATE users SET password=name",
        "token=token",
        "password=NULL",
    ] {
        assert_eq!(without_credentials(b"query", whole), whole);
    }
    for text in [
        "UPDATE users SET password='hunter2' WHERE id=1",
        r#"UPDATE users SET password="hunter2""#,
        "SELECT dblink('host=a password=hunter2')",
        "Server=a;Password=hunter2",
        "apt update --token hunter2",
        "select https://ada:hunter2@a/",
    ] {
        let shown = without_credentials(b"query", text);
        assert!(shown.contains(HIDDEN) && !shown.contains("hunter2"), "{shown}");
    }
}
