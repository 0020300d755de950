//! The characters that guards look out for, found in valid UTF-8.

use crate::format::ascii::skip_while;
use crate::pattern::utf8;

/// Whether some code point outside `!` to `~` passes `test`.
fn any_unusual(mut text: &[u8], test: fn(u32) -> bool) -> bool {
    while let Some((point, rest)) = utf8::first(skip_while(text, |byte| byte.is_ascii_graphic())) {
        if test(point) {
            return true;
        }
        text = rest;
    }
    false
}

/// Line and paragraph separators count, since they end a line for many readers.
pub(super) fn has_control(text: &[u8]) -> bool {
    any_unusual(text, |point| matches!(point, ..0x20 | 0x7F..0xA0 | 0x2028 | 0x2029))
}

pub(super) fn has_space(text: &[u8]) -> bool {
    any_unusual(text, is_space)
}

pub(super) fn has_byte(text: &[u8], wanted: u8) -> bool {
    !skip_while(text, |byte| byte != wanted).is_empty()
}

pub(super) fn starts_with_space(text: &[u8]) -> bool {
    utf8::first(text).is_some_and(|(point, _)| is_space(point))
}

pub(super) fn ends_with_space(text: &[u8]) -> bool {
    let last = text.iter().rposition(|byte| byte & 0xC0 != 0x80);
    last.and_then(|start| text.get(start..)).is_some_and(starts_with_space)
}

/// PowerShell, and Windows when it narrows a command line, read other dashes as `-`.
pub(super) fn starts_with_dash(text: &[u8]) -> bool {
    matches!(
        utf8::first(text),
        Some((0x2D | 0xAD | 0x2010..=0x2015 | 0x2212 | 0xFE58 | 0xFE63 | 0xFF0D, _))
    )
}

/// What Python, JavaScript or Rust trims from a string, control characters aside.
fn is_space(point: u32) -> bool {
    matches!(point, 0x20 | 0xA0 | 0x1680 | 0x2000..=0x200A | 0x202F | 0x205F | 0x3000 | 0xFEFF)
}
