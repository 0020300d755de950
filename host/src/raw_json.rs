//! Reads and edits the outermost members of JSON text, leaving their values as they were written.

use std::borrow::Cow;

use argwall_compiler::document::quote;
use argwall_core::json::raw;

/// The member called `name`, as far as `object` can be read.
///
/// A repeated name gives the empty text, which is no JSON value: readers disagree on which one counts.
pub fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let [value] = members(object, [name]);
    value
}

/// [`member`], for several names in one pass.
pub fn members<'a, const N: usize>(object: &'a [u8], names: [&str; N]) -> [Option<&'a [u8]>; N] {
    let mut values = [None; N];
    for part in raw::members(object).flatten() {
        if let Some(index) = names.iter().position(|name| part.is(name)) {
            values[index] = Some(if values[index].is_some() { &[] } else { part.value });
        }
    }
    values
}

/// `value`, unless it is null. Some serialisers write null for each member that does not apply.
pub fn unless_null(value: Option<&[u8]>) -> Option<&[u8]> {
    value.filter(|value| value != b"null")
}

/// The text of a JSON string.
pub fn string(json: &[u8]) -> Option<Cow<'_, str>> {
    let borrowed = serde_json::from_slice::<&str>(json).map(Cow::Borrowed);
    borrowed.or_else(|_| serde_json::from_slice::<String>(json).map(Cow::Owned)).ok()
}

/// `object` with each of `changes` in place of the member of that name, or else at the end. A change
/// to `None` takes the member out.
pub fn with_members(object: &[u8], changes: &[(&str, Option<&[u8]>)]) -> Vec<u8> {
    let (mut text, mut is_made) = (vec![b'{'], vec![false; changes.len()]);
    let mut add = |key: &[&[u8]], value: Option<&[u8]>| {
        if let Some(value) = value {
            text.extend_from_slice(if text.len() > 1 { b"," } else { b"" });
            key.iter().chain(&[&b":"[..], value]).for_each(|piece| text.extend_from_slice(piece));
        }
    };
    for part in raw::members(object).flatten() {
        let value = match changes.iter().position(|(name, _)| part.is(name)) {
            Some(index) => {
                changes[index].1.filter(|_| !std::mem::replace(&mut is_made[index], true))
            }
            None => Some(part.value),
        };
        add(&[b"\"", part.key, b"\""], value);
    }
    for ((name, value), _) in changes.iter().zip(is_made).filter(|(_, is_made)| !is_made) {
        add(&[quote(name).as_bytes()], *value);
    }
    text.push(b'}');
    text
}

/// `json` as a `String`.
pub(crate) fn into_text(json: Vec<u8>) -> String {
    String::from_utf8(json).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

#[test]
fn a_repeated_member_has_no_value_and_is_changed_once() {
    let object = br#"{"a":1, "\u0061":2, "b":[3], "c":null}"#;
    assert_eq!(members(object, ["a", "b", "d"]), [Some(&b""[..]), Some(b"[3]"), None]);
    let changed = with_members(object, &[("d", Some(b"5")), ("a", Some(b"4")), ("c", None)]);
    assert_eq!(changed, br#"{"a":4,"b":[3],"d":5}"#);
}
