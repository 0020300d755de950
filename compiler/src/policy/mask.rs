//! Hides what may be a store's credentials in the text that diagnostics quote.

use super::tree::{KeyedValue, PolicyValue};
use crate::spans::Span;

/// `text` with stars, byte for byte, over its `store` and any URL with user-info or a query. Those
/// are found by text, since they may stand in a comment, under a misspelt key or in broken syntax.
pub(super) fn masked(text: &str, tree: Option<&KeyedValue>) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut hide = |span: Span| {
        bytes[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
    };
    let mut done = 0;
    for (colon, _) in text.match_indices(':') {
        let slashes = ["://", ":\\/\\/"].into_iter().find(|mark| text[colon..].starts_with(mark));
        let Some(slashes) = slashes.filter(|_| colon >= done) else { continue };
        let start = colon + slashes.len();
        done = start + string_end(&text[start..]);
        if text[start..done].contains(['@', '?']) {
            hide(start..done);
        }
    }
    if tree.is_none() {
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            end += line.len();
            if let Some(rest) = line.trim_start_matches([' ', '\t', '{', '"']).strip_prefix("store")
            {
                hide(end - rest.trim_start_matches([' ', '"', '=', ':']).len()..end);
            }
        }
    }
    if let Some(store) = tree.and_then(|tree| tree.member("store")) {
        let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
        match &store.value {
            PolicyValue::Text(name) if name.chars().all(is_plain) => {}
            PolicyValue::Text(_) => hide(store.span.start + 1..store.span.end - 1),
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
