//! Reads the claims that state is keyed on out of the caller object.

use super::Objection;
use crate::json::{Json, Type};
use crate::state::Caller;

/// The `id` of the one caller of a server on stdio or in memory.
pub const LOCAL_ID: &str = "local";

impl<'a> Caller<'a> {
    /// The `tenant`, `id` and `session` of a caller object, or of `null` for no caller.
    ///
    /// A number stands for its spelling. Null is absent, and so is an empty `id` or `session`,
    /// which names nobody. Any other type is refused: read as absent, it would merge callers.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn read(object: &Json<'a>) -> Result<Self, Objection> {
        let (root, mut caller) = (object.root(), Self::default());
        if !matches!(root.kind(), Type::Object | Type::Null) {
            return Err(Objection::BadCaller);
        }
        for member in root.children() {
            let claim = match member.key_bytes() {
                Some(b"tenant") => &mut caller.tenant,
                Some(b"id") => &mut caller.id,
                Some(b"session") => &mut caller.session,
                _ => continue,
            };
            if member.kind() != Type::Null {
                let text = member.as_bytes().or_else(|| member.number_text());
                let text = text.and_then(|text| core::str::from_utf8(text).ok());
                *claim = Some(text.ok_or(Objection::BadCaller)?);
            }
        }
        caller.id = caller.id.filter(|id| !id.is_empty());
        caller.session = caller.session.filter(|session| !session.is_empty());
        Ok(caller)
    }
}
