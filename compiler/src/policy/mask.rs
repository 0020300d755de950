//! Hides what may be a store's credentials in the text that diagnostics quote.

use super::tree::{Item, Value};
use crate::spans::Span;

/// `text` with stars, byte for byte, over its `store` and over URLs that could name one. Those are
/// found by text, since they may stand in a comment, under a misspelt key or in broken syntax.
pub(super) fn masked(text: &str, tree: Option<&Item>) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut hide = |span: Span| {
        bytes[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
    };
    let mut done = 0;
    for (colon, _) in text.match_indices(':') {
        let slashes = ["://", ":\\/\\/"].into_iter().find(|mark| text[colon..].starts_with(mark));
        let Some(slashes) = slashes.filter(|_| colon >= done) else { continue };
        let before =
            text[..colon].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+');
        let start = colon + slashes.len();
        let rest = &text[start..];
        let is_web = matches!(&text[before.len()..colon], "http" | "https");
        let authority = || rest.split(['/', '"', '\'', ' ', '\n']).next().unwrap_or_default();
        if !is_web || authority().contains('@') {
            done = start + string_end(rest);
            hide(start..done);
        }
    }
    if let Some(store) = tree.and_then(|tree| tree.member("store")) {
        let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
        match &store.value {
            Value::Text(name) if name.chars().all(is_plain) => {}
            Value::Text(_) => hide(store.span.start + 1..store.span.end - 1),
            _ => hide(store.span.clone()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Where the string that `rest` is the tail of ends. A quote that is followed by more than
/// punctuation may be part of a password.
fn string_end(rest: &str) -> usize {
    let ends = |(at, c): &(usize, char)| match c {
        '\n' => true,
        '"' | '\'' if !rest[..*at].ends_with('\\') => {
            matches!(
                rest[at + 1..].trim_start_matches(' ').chars().next(),
                None | Some(',' | '}' | ']' | ')' | '\n')
            )
        }
        _ => false,
    };
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}
