//! Puts converted values in the terms that a policy is written in.
//!
//! A model gives null for an optional field that was left out, where a policy says that it is
//! absent. And it was handed absolute paths, where rules and schemas read a path as it was sent.

use std::borrow::Cow;

use argwall_compiler::{ConvertedCheck, Document};
use argwall_core::Limits;
use argwall_core::json::{Type, Value, write};
use foldhash::HashMap;

use crate::{Verdict, raw_json};

/// The text for the second check. Text that is not JSON stays as it is, and is refused there.
pub(super) fn prepare<'a>(
    check: &ConvertedCheck,
    limits: &Limits,
    first: &Verdict<'_>,
    converted: &'a [u8],
) -> Cow<'a, [u8]> {
    let restores_paths = check.restores_paths && !first.is_unchanged();
    let may_have_null = str::from_utf8(converted).is_ok_and(|text| text.contains("null"));
    if !(restores_paths || may_have_null || !check.added.is_empty()) {
        return converted.into();
    }
    let parse = |text: &[u8]| Document::parse(text, limits).ok();
    let Some(values) = parse(converted).filter(|values| values.root().kind() == Type::Object)
    else {
        return converted.into();
    };
    let forwarded = parse(&first.forwarded());
    let sent = restores_paths.then(|| parse(first.input())).flatten();
    let origin = [&forwarded, &sent].map(|document| document.as_ref().map(Document::root));
    let mut text = Vec::with_capacity(converted.len());
    write_value(values.root(), origin, limits, &mut text);
    if check.added.is_empty() {
        return text.into();
    }
    let added = check.added.iter().map(|name| (&**name, raw_json::member(first.input(), name)));
    raw_json::with_members(&text, &added.collect::<Vec<_>>()).into()
}

/// The values at the same place in what the model was given, and in what was sent.
type InputValues<'a> = [Option<Value<'a>>; 2];

/// It recurses no deeper than `limits` let `value` be.
fn write_value(
    value: Value<'_>,
    [forwarded, sent]: InputValues<'_>,
    limits: &Limits,
    out: &mut Vec<u8>,
) {
    let brackets = match value.kind() {
        Type::Array => b"[]",
        Type::Object => b"{}",
        _ => {
            let shown =
                sent.filter(|&sent| is_path_as_sent(value, forwarded, sent)).unwrap_or(value);
            return write::value(shown, &mut |piece: &[u8]| out.extend_from_slice(piece));
        }
    };
    // The repair `containers` may have decoded what was sent.
    let decoded = sent.and_then(|sent| Document::parse(sent.as_bytes()?, limits).ok());
    let sent = decoded.as_ref().map(Document::root).or(sent);
    let mut others = [forwarded, sent].map(Counterparts::of);
    let start = out.len();
    for child in value.children() {
        let origin = others.each_mut().map(|children| children.take(child.key_bytes()));
        if child.kind() == Type::Null && child.key_bytes().is_some() && origin[0].is_none() {
            continue;
        }
        out.push(if out.len() == start { brackets[0] } else { b',' });
        if let Some(key) = child.key_bytes() {
            write::string(key, &mut |piece: &[u8]| out.extend_from_slice(piece));
            out.push(b':');
        }
        write_value(child, origin, limits, out);
    }
    out.extend_from_slice(if out.len() == start { brackets } else { &brackets[1..] });
}

/// Whether `value` is just what a path guard made of `sent`. The only other change to a string is the
/// repair `urls`, which adds escapes, and whose result is what rules read.
fn is_path_as_sent(value: Value<'_>, forwarded: Option<Value<'_>>, sent: Value<'_>) -> bool {
    let (Some(text), Some(sent)) = (value.as_bytes(), sent.as_bytes()) else { return false };
    let is_encoded = |byte: &u8| !byte.is_ascii() || b"[]|^{}".contains(byte);
    let escapes = |text: &[u8]| text.iter().filter(|&&byte| byte == b'%').count();
    let was_repaired = sent.iter().any(is_encoded) && escapes(text) > escapes(sent);
    forwarded.and_then(|forwarded| forwarded.as_bytes()) == Some(text) && !was_repaired
}

/// The children of a container, to be paired with those of another.
enum Counterparts<'a> {
    None,
    Items(argwall_core::json::Children<'a>),
    FewMembers(Value<'a>),
    Members(HashMap<&'a [u8], Value<'a>>),
}

impl<'a> Counterparts<'a> {
    fn of(container: Option<Value<'a>>) -> Self {
        match container.map(|container| (container.kind(), container)) {
            Some((Type::Array, array)) => Self::Items(array.children()),
            Some((Type::Object, object)) if object.count() <= 16 => Self::FewMembers(object),
            Some((Type::Object, object)) => Self::Members(
                object.children().filter_map(|one| Some((one.key_bytes()?, one))).collect(),
            ),
            _ => Self::None,
        }
    }

    /// The member called `key`, or with none the next item.
    fn take(&mut self, key: Option<&[u8]>) -> Option<Value<'a>> {
        match (self, key) {
            (Self::Items(items), None) => items.next(),
            (Self::FewMembers(object), Some(_)) => {
                object.children().find(|one| one.key_bytes() == key)
            }
            (Self::Members(members), Some(key)) => members.get(key).copied(),
            _ => None,
        }
    }
}
