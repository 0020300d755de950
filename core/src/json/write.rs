//! Tokens back to JSON text, and the paths that name them.

use super::scan::StopBytes;
use super::{Decimal, Offset, TokenId, Type, Value, mark};
use crate::Sink;

/// Writes `value` compactly. Numbers keep their spelling, and members their order.
pub fn value(value: Value<'_>, out: &mut impl Sink) {
    let (json, root) = (value.json, value.id);
    let forwarded = |mut id: TokenId| {
        while json.token(id).has(mark::IMPLIED) {
            id = json.token(id).next;
        }
        (id != TokenId::NONE).then_some(id)
    };
    let mut id = root;
    loop {
        let token = json.token(id);
        if id != root && token.has(mark::MEMBER) {
            string(json.key(token), out);
            out.text(":");
        }
        match token.kind() {
            Type::Null => out.text("null"),
            Type::Boolean => out.text(if token.has(mark::TRUE) { "true" } else { "false" }),
            Type::Number
                if token.has(mark::WHOLE)
                    && Decimal::new(json.text(token)).write_plain_integer(out) => {}
            Type::Number => out.put(json.text(token)),
            Type::String => string(json.text(token), out),
            Type::Array => out.text("["),
            Type::Object => out.text("{"),
        }
        if let Some(child) = forwarded(token.first_child()) {
            id = child;
            continue;
        }
        loop {
            let token = json.token(id);
            if token.is_container() {
                out.text(if token.kind() == Type::Array { "]" } else { "}" });
            }
            if id == root || id == TokenId::NONE {
                return;
            }
            if let Some(sibling) = forwarded(token.next) {
                out.text(",");
                id = sibling;
                break;
            }
            id = token.parent;
        }
    }
}

/// Writes UTF-8 `text` as a JSON string.
pub fn string(text: &[u8], out: &mut impl Sink) {
    out.text("\"");
    string_content(text, out);
    out.text("\"");
}

/// Writes UTF-8 `text` escaped, without the quotes.
pub fn string_content(text: &[u8], out: &mut impl Sink) {
    let (mut start, mut at) = (0, 0);
    loop {
        if cfg!(not(target_os = "none")) {
            at = StopBytes::NotPlain.find(text, at);
        }
        let byte = text.get(at).copied();
        at += 1;
        match byte {
            None | Some(..0x20 | b'"' | b'\\') => out.put(crate::memory::part(text, start, at - 1)),
            Some(_) => {
                while cfg!(not(target_os = "none"))
                    && text.get(at).is_some_and(|byte| !byte.is_ascii())
                {
                    at += 1;
                }
                continue;
            }
        }
        let Some(byte) = byte else { return };
        escape(u16::from(byte), out);
        start = at;
    }
}

/// Writes the shortest escape of a UTF-16 code unit.
#[inline]
pub(crate) fn escape(unit: u16, out: &mut impl Sink) {
    out.put(spell_escape(unit, &mut [b'\\'; 6]));
}

#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
fn spell_escape(mut unit: u16, room: &mut [u8; 6]) -> &[u8] {
    let [_, letter, digits @ ..] = room;
    *letter = match unit {
        0x22 | 0x5C => unit as u8,
        0x0A => b'n',
        0x0D => b'r',
        0x09 => b't',
        _ => b'u',
    };
    if *letter != b'u' {
        return room.get(..2).unwrap_or_default();
    }
    for digit in digits.iter_mut().rev() {
        let value = (unit & 15) as u8;
        (*digit, unit) = (value + if value < 10 { b'0' } else { b'a' - 10 }, unit >> 4);
    }
    room
}

/// The values from just below the root down to one of them. Each step climbs again, which spares a
/// stack and is cheap at the depths that the limits allow.
pub(crate) struct Lineage<'a> {
    value: Value<'a>,
    len: usize,
}

impl<'a> Lineage<'a> {
    pub(crate) fn new(value: Value<'a>) -> Self {
        Self { value, len: value.json.depth(value.id) }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn step(&self, level: usize) -> Value<'a> {
        let Value { json, id } = self.value;
        json.value(json.ancestor(id, self.len.saturating_sub(level + 1)))
    }
}

/// Writes the JSON Pointer (RFC 6901) of `value` within its document.
pub fn pointer(value: Value<'_>, out: &mut impl Sink) {
    let lineage = Lineage::new(value);
    for step in (0..lineage.len()).map(|level| lineage.step(level)) {
        match step.key_bytes() {
            Some(key) => pointer_segment(key, out),
            None => pointer_index(step.token().key_start, out),
        }
    }
}

pub(crate) fn pointer_index(index: Offset, out: &mut impl Sink) {
    out.text("/");
    out.number(index.into());
}

/// Writes a slash and `key`, escaped for a JSON Pointer.
pub fn pointer_segment(key: &[u8], out: &mut impl Sink) {
    out.text("/");
    for piece in key.split_inclusive(|byte| matches!(byte, b'~' | b'/')) {
        match piece {
            [plain @ .., special @ (b'~' | b'/')] => {
                out.put(plain);
                out.text(if *special == b'~' { "~0" } else { "~1" });
            }
            plain => out.put(plain),
        }
    }
}
