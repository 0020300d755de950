//! JSON Pointers (RFC 6901) and relative JSON Pointers.

use super::ascii::{skip_while, split_digits};

pub(super) fn is_pointer(mut text: &[u8]) -> bool {
    if !matches!(text, [] | [b'/', ..]) {
        return false;
    }
    loop {
        match skip_while(text, |byte| byte != b'~') {
            [] => return true,
            [_, b'0' | b'1', rest @ ..] => text = rest,
            _ => return false,
        }
    }
}

/// Admits the index adjustment (`0+1/name`) of the draft that JSON Schema 2020-12 cites.
pub(super) fn is_relative_pointer(text: &[u8]) -> bool {
    let rest = match skip_integer(text) {
        Some([b'+' | b'-', adjustment @ ..]) => skip_integer(adjustment),
        rest => rest,
    };
    rest.is_some_and(|rest| matches!(rest, b"#") || is_pointer(rest))
}

fn skip_integer(text: &[u8]) -> Option<&[u8]> {
    let (digits, rest) = split_digits(text);
    matches!(digits, [_] | [b'1'..=b'9', ..]).then_some(rest)
}
