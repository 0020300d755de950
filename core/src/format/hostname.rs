//! Host names: labels of letters, digits and hyphens (RFC 1123), and IDNA2008 labels (RFC 5890).
//!
//! Lengths are those of the ASCII form, which is what DNS carries. A trailing dot is refused.
//! A Unicode label is not checked for being in NFC, which would take tables of compositions.

use super::ascii::{AsciiClass, Repertoire, before};
use super::idna::{Direction, IdnaTables};
use super::punycode::{self, Label, MAX_LABEL};
use crate::pattern::utf8;

/// The most bytes in a name.
pub(crate) const MAX_NAME: usize = 253;

/// Whether `text` is an RFC 1123 name, with no regard for what `xn--` labels encode.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn is_ldh_name(mut text: &[u8]) -> bool {
    if text.len() > MAX_NAME {
        return false;
    }
    loop {
        let rest = AsciiClass::Label.skip(text);
        match (has_label_shape(before(text, rest)), rest) {
            (true, []) => return true,
            (true, [b'.', next @ ..]) => text = next,
            _ => return false,
        }
    }
}

/// Whether `label` has a label's length, and no hyphen at either end.
#[inline]
pub(crate) fn has_label_shape(label: &[u8]) -> bool {
    label.len() <= MAX_LABEL && !matches!(label, [] | [b'-', ..] | [.., b'-'])
}

pub(super) fn is_hostname(text: &[u8], repertoire: Repertoire, tables: &[u8]) -> bool {
    text.len() <= super::LONGEST_NAME
        && (repertoire == Repertoire::Unicode || text.iter().all(u8::is_ascii))
        && direction(text, IdnaTables::new(tables)).is_some_and(Direction::is_valid)
}

/// Checks each label, and gathers what the rule for right-to-left names needs.
fn direction(mut text: &[u8], tables: IdnaTables<'_>) -> Option<Direction> {
    let mut name = Direction::default();
    let mut length = 0;
    loop {
        let (label, next) = split_label(text)?;
        let (direction, ascii_length) = check_label(label, tables)?;
        name = name.join(direction);
        length += ascii_length;
        match next {
            _ if length > MAX_NAME => return None,
            Some(next) => (text, length) = (next, length + 1),
            None => return Some(name),
        }
    }
}

/// The first label, and what follows its dot. RFC 3490 counts three wide full stops as dots.
fn split_label(text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    let mut rest = AsciiClass::Label.skip(text);
    while !rest.is_empty() {
        let (point, next) = utf8::first(rest)?;
        if matches!(point, 0x2E | 0x3002 | 0xFF0E | 0xFF61) {
            return Some((before(text, rest), Some(next)));
        }
        rest = next;
    }
    Some((text, None))
}

/// The direction of a valid label, and the length of its ASCII form.
fn check_label(mut text: &[u8], tables: IdnaTables<'_>) -> Option<(Direction, usize)> {
    let mut label = Label::new();
    let length = if AsciiClass::Label.skip(text).is_empty() {
        match text {
            _ if !has_label_shape(text) => return None,
            [b'x' | b'X', b'n' | b'N', b'-', b'-', encoded @ ..] => {
                punycode::decode(encoded, &mut label)?;
            }
            _ => return Some((Direction::of_ascii(text), text.len())),
        }
        text.len()
    } else {
        while let Some((point, rest)) = utf8::first(text) {
            label.push(point).ok()?;
            text = rest;
        }
        "xn--".len() + punycode::encoded_length(&label)?
    };
    Some((tables.check_label(&label)?, length)).filter(|_| length <= MAX_LABEL)
}
