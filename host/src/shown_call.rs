//! A call as a person is shown it. The model wrote its arguments, and may have written them to mislead.

use std::ops::Range;

use argwall_compiler::document::{quote, to_text};
use argwall_compiler::error::is_unsafe;
use argwall_compiler::sort;
use argwall_core::json::{Type, Value};
use argwall_core::message::{find_credentials, has_secret_name};
use argwall_core::{Sink, Tool};

use crate::raw_json::with_members;
use crate::{Document, Limits, Verdict, canonical, sql};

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

/// Takes out of `parts` those that are expressions, as in `WHERE token=id` or `password=NULL`. They are no
/// secrets, and decide which rows are touched.
fn keep_literals(text: &str, parts: &mut Vec<Range<usize>>) {
    let columns = if parts.is_empty() { Vec::new() } else { sql::column_equals_signs(text) };
    parts.retain(|part| {
        let before = text.get(..part.start).unwrap_or_default().trim_ascii_end();
        let (Some(name), Some(word)) = (before.strip_suffix('='), text.get(part.clone())) else {
            return true;
        };
        let is_literal = text[..part.start].ends_with(['"', '\''])
            || word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit());
        let is_expression = columns.binary_search(&name.len()).is_ok()
            || has_secret_name(word.as_bytes()) && text[..name.len()].trim_ascii() == word
            || word.eq_ignore_ascii_case("null");
        is_literal || !is_expression
    });
}

#[test]
fn a_credential_is_hidden_but_an_expression_is_not() {
    for whole in [
        "DELETE FROM users WHERE token=token",
        "delete from users where token = id--' and id = 5",
        "UPDATE users SET password=name",
        "select * from t where name = 'it''s' and (t.token=id or pin = 0)",
        "SELECT 1 /* it's */ FROM t -- it's\nWHERE token=id",
        "it's done; UPDATE app.users u SET a=1, password=DEFAULT",
        "psql -c 'delete from users where token=id'",
        "INSERT INTO t VALUES (1) ON CONFLICT DO UPDATE SET token=excluded.token",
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
        "apt update --token=hunter2",
        "apt update && set TOKEN=hunter2",
        "helm repo update; helm install --set password=hunter2",
        "PGPASSWORD=hunter2 psql -c 'select 1 from t where a=1'",
        r#"psql -c "select 1 from t where a=1" && curl "https://a/?b=1&token=hunter2""#,
        "https://a/update?where=1&token=hunter2",
        "git merge main && export API_KEY=hunter2",
        "Select a host from the list, and password=hunter2 is where you start",
        "UPDATE t SET connection='user=a,password=hunter2'",
        "select https://ada:hunter2@a/",
    ] {
        let shown = without_credentials(b"query", text);
        assert!(shown.contains(HIDDEN) && !shown.contains("hunter2"), "{shown}");
    }
    assert_eq!(
        without_credentials(b"query", "UPDATE t SET token=4711"),
        "UPDATE t SET token=(hidden)"
    );
}
