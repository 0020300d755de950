//! A call as a person is shown it. The model wrote its arguments, and may have written them to mislead.

use argwall_compiler::document::{quote, to_text};
use argwall_compiler::error::is_unsafe;
use argwall_core::json::{Type, Value};
use argwall_core::message::mentions_password;
use argwall_core::{Sink, Tool};

use crate::credentials::{HIDDEN, without_credentials};
use crate::raw_json::with_members;
use crate::{Document, Limits, Verdict, canonical};

/// The longest arguments that are put to a person. Cutting longer ones could hide what matters.
pub(crate) const MOST_BYTES: usize = 32 << 10;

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
        (_, Some(_)) if value.key_bytes().is_some_and(mentions_password) => quote(HIDDEN),
        (_, Some(text)) => quote(&without_credentials(text)),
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
