//! Leaves a decoded call for the rules and guards, as the evaluator would have left it.

use super::Decoder;
use crate::image::decoding::DeviceTool;
use crate::image::layout::{Ref, tool_flag};
use crate::json::{Offset, Tape, TextLocation, TextSpan, TokenId, mark};
use crate::{Budget, Limit, Limits};

pub(super) fn arena_words(record: &DeviceTool) -> usize {
    if record.keeps_tokens != 0 { record.arena_words.get() as usize } else { 0 }
}

impl Decoder<'_, '_> {
    /// Marks the value of the problem, so that no guard or rule reads it.
    pub(super) fn mark_fault(&mut self) {
        let own = if self.problem.is_missing_field() { mark::INCOMPLETE } else { mark::FAULTY };
        self.token(self.id).flags |= own;
        let mut holder = self.id;
        while holder != TokenId::NONE {
            let token = self.token(holder);
            (token.flags, holder) = (token.flags | mark::HOLDS_FAULT, token.parent);
        }
    }

    /// Makes the defaults count as sent, if the policy forwards them.
    pub(super) fn fill_defaults(&mut self) {
        let count =
            if self.limits.flags.get() & tool_flag::FILL_DEFAULTS != 0 { self.used } else { 0 };
        let defaults = self.tokens.iter_mut().take(count).filter(|token| !token.has(mark::NEEDED));
        defaults.for_each(|token| token.flags &= !mark::IMPLIED);
    }

    /// Gives the object that is ending those of the `defaults` that it lacks.
    #[inline(never)]
    pub(super) fn link_defaults(&mut self, defaults: Ref) -> Result<(), Limit> {
        let (image, object) = (self.image, self.id);
        for entry in image.entries(defaults) {
            let (name_start, name) = image.placed_blob(entry.name)?;
            if self.has_member(self.value.start, name) {
                continue;
            }
            let (start, text) = image.placed_blob(entry.operand)?;
            let mut tape = Tape::new(self.text, self.tokens, self.arena.0);
            (tape.image, tape.tokens_used, tape.arena_used) =
                (image.bytes, self.used, self.arena.1);
            let span = TextSpan { source: TextLocation::Image, start, len: text.len() };
            let parsed = tape.parse_span(span, &Limits::MAX, &mut [], &mut Budget::new(u64::MAX));
            let value = parsed.or(Err(Limit::Workspace))?;
            (self.used, self.arena.1) = tape.used();
            let token = self.token(value);
            token.flags |=
                mark::MEMBER | mark::IMPLIED | (TextLocation::Image as u32) << mark::KEY_SHIFT;
            (token.parent, token.key_start, token.key_len) =
                (object, name_start as Offset, name.len() as Offset);
            // While the object ends, its `next` is still its last child.
            let holder = self.token(object);
            holder.len += 1;
            match core::mem::replace(&mut holder.next, value) {
                TokenId::NONE => holder.start = value.0,
                last => self.token(last).next = value,
            }
        }
        Ok(())
    }
}
