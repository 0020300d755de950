//! URI templates (RFC 6570). An apostrophe is a literal, as it is in a URI.

use super::ascii::{AsciiClass, split_digits};
use super::uri::{Wide, skip_part};

pub(super) fn is_template(mut text: &[u8]) -> bool {
    loop {
        text = match skip_part(text, AsciiClass::Query, Wide::PublicOrPrivate) {
            [] => return true,
            [b'#' | b'[' | b']', rest @ ..] => rest,
            [b'{', expression @ ..] => match skip_expression(expression) {
                Some(rest) => rest,
                None => return false,
            },
            _ => return false,
        }
    }
}

/// Skips an operator, a list of variables and the closing brace.
fn skip_expression(mut text: &[u8]) -> Option<&[u8]> {
    if let [operator, rest @ ..] = text
        && b"+#./;?&=,!@|".iter().any(|known| known == operator)
    {
        text = rest;
    }
    loop {
        let after_name = skip_part(text, AsciiClass::Word, Wide::None);
        if after_name.len() == text.len() {
            return None;
        }
        let after_modifier = match after_name {
            [b'.', more_name @ ..] => {
                text = more_name;
                continue;
            }
            [b'*', rest @ ..] => rest,
            [b':', length @ ..] => match split_digits(length) {
                ([b'1'..=b'9', more @ ..], rest) if more.len() < 4 => rest,
                _ => return None,
            },
            rest => rest,
        };
        match after_modifier {
            [b',', rest @ ..] => text = rest,
            rest => return rest.strip_prefix(b"}"),
        }
    }
}
