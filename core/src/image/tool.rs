//! One tool of an image.

use super::Image;
use super::layout::{PolicyRecord, Ref, ToolRecord, tool_flag};
use crate::json::Json;
use crate::{Limit, Limits};

/// A compiled tool, or a compiled schema on its own.
#[derive(Clone, Copy, Debug)]
pub struct Tool<'a> {
    pub(crate) image: Image<'a>,
    pub(crate) record: &'a ToolRecord,
}

impl<'a> Tool<'a> {
    /// The tool that [`place`](Self::place) names in `image`.
    #[inline]
    pub fn at(image: Image<'a>, place: Ref) -> Result<Self, Limit> {
        Ok(Self { image, record: image.record(place)? })
    }

    /// Where the tool lies in its image, for those who keep an index of their own.
    pub fn place(self) -> Ref {
        self.image.place_of(self.record)
    }

    pub(super) fn is_whole(self) -> bool {
        let limits = self.limits();
        limits.bytes <= Limits::MAX.bytes
            && limits.depth <= Limits::MAX.depth
            && limits.values <= Limits::MAX.values
            && self.image.node(self.record.root).is_ok()
            && self.policy().is_ok()
    }

    /// Whether a device checks it with no evaluator. Its lists of names are then packed.
    #[cfg(feature = "device")]
    #[inline(always)]
    pub(crate) fn is_decoded(&self) -> bool {
        !crate::linked::EVALUATOR || !self.record.root.is_some()
    }

    /// Its name, as UTF-8.
    pub fn name(self) -> &'a [u8] {
        self.image.text(self.record.name)
    }

    /// What a call to it may hold and cost.
    #[inline]
    pub fn limits(self) -> Limits {
        let record = self.record;
        Limits {
            bytes: record.max_bytes.get(),
            depth: record.max_depth.get(),
            values: record.max_values.get(),
            steps: Some(record.max_steps.get()).filter(|&steps| steps != 0),
        }
    }

    /// Its `outputSchema`, which is checked like a tool of its own.
    pub fn output(self) -> Option<Self> {
        self.record.output.is_some().then(|| Self::at(self.image, self.record.output).ok())?
    }

    /// Whether any bit of `flags`, from `tool_flag`, is set.
    #[inline]
    pub fn has(self, flags: u16) -> bool {
        self.record.flags.get() & flags != 0
    }

    /// What the policy says of it; all zeros if nothing.
    #[inline]
    pub fn policy(self) -> Result<&'a PolicyRecord, Limit> {
        static EMPTY: [u8; size_of::<PolicyRecord>()] = [0; _];
        let image = if self.record.policy.is_some() { self.image } else { Image { bytes: &EMPTY } };
        image.record(self.record.policy)
    }

    /// Whether `caller` may list and call it.
    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn is_open_to(self, caller: &Json<'_>) -> bool {
        !self.has(tool_flag::BLOCKED)
            && (!crate::linked::SCOPES
                || !self.record.policy.is_some()
                || self.has_scopes(caller) == Ok(true))
    }

    pub(crate) fn scopes(self) -> Result<&'a [Ref], Limit> {
        self.image.list(self.policy()?.scopes)
    }

    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn has_scopes(self, caller: &Json<'_>) -> Result<bool, Limit> {
        use crate::json::{TokenId, Type};
        let needed = self.scopes()?;
        if needed.is_empty() {
            return Ok(true);
        }
        let held = caller.member(TokenId::ROOT, b"scopes");
        let Some(held) = held.filter(|&list| caller.token(list).kind() == Type::Array) else {
            return Ok(false);
        };
        for &scope in needed {
            let scope = self.image.blob(scope)?;
            if !caller.children(held).any(|(_, token)| {
                token.kind() == Type::String
                    && crate::json::lex::same_bytes(caller.text(token), scope)
            }) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
