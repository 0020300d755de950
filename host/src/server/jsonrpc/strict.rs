//! Reads the members of an object so that no other parser can find different ones.

use argwall_core::json::ParseError;
use argwall_core::json::raw::{self, Part};
use serde::de::IgnoredAny;

use super::error::RpcError;
use crate::raw_json::string;

/// Syntax alone: a repeated key or a lone surrogate in a payload is its receiver's affair.
pub(super) fn require_json(text: &[u8]) -> Result<(), RpcError> {
    let is_json = |text| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let valid = str::from_utf8(text).is_ok_and(is_json).then_some(());
    valid.ok_or_else(|| RpcError::unparsed("the message is not valid JSON"))
}

pub(super) fn unparsed(error: ParseError) -> RpcError {
    match error {
        ParseError::Malformed(syntax, _) => RpcError::unparsed(syntax.describe()),
        ParseError::Limit(_) => RpcError::unparsed("it is over a limit"),
    }
}

/// Whether a lax reader might take `text` for `name`. Go ignores case, even that of `ſ`, and at times
/// `_` and `-`; C stops at a NUL; others trim.
pub(super) fn resembles(text: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        let letters = text.chars().take_while(|&c| c != '\0').flat_map(char::to_uppercase);
        letters.flat_map(char::to_lowercase).filter(char::is_ascii_alphanumeric)
    }
    letters(text).eq(letters(name))
}

/// The members called `names`, unchecked. All others are checked here.
///
/// As in [`members`](crate::server::json::members) a repeated name has no value; here that is an error.
pub(super) fn sole_members<'a, const N: usize>(
    object: &'a [u8],
    names: [&str; N],
) -> Result<[Option<Part<'a>>; N], RpcError> {
    let mut found = [None; N];
    for part in raw::members(object) {
        let part = part.map_err(unparsed)?;
        if let Some(index) = names.iter().position(|name| part.is(name)) {
            if found[index].replace(part).is_some() {
                return Err(RpcError::invalid(format!("The key `{}` is repeated.", names[index])));
            }
            continue;
        }
        require_json(part.value)?;
        let key = [b"\"", part.key, b"\""].concat();
        let key = string(&key).unwrap_or_default();
        // A JavaScript server that copies the object would inherit the members of this one.
        if key == "__proto__" {
            return Err(RpcError::invalid("The key `__proto__` is not allowed."));
        }
        if let Some(name) = names.iter().find(|name| resembles(&key, name)) {
            return Err(RpcError::invalid(format!("A key must be spelt exactly `{name}`.")));
        }
    }
    Ok(found)
}
