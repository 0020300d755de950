//! The repair `urls`: percent-encodes what browsers take after a URL's host, and RFC 3986 does not.

use super::Check;
use crate::format::Format;
use crate::format::uri::{escape, split_after_host};
use crate::json::{Json, Offset, TextLocation, TokenId, mark};
use crate::{Buffer, Limit, Sink, steps};

fn is_tolerated(byte: &u8) -> bool {
    matches!(byte, b'[' | b']' | b'|' | b'^' | b'{' | b'}' | 0x80..)
}

/// Whether the repair would change `text`.
pub(super) fn applies_to(text: &[u8]) -> bool {
    split_after_host(text).is_some_and(|(_, rest)| rest.iter().any(is_tolerated))
}

impl Check<'_> {
    /// Encodes the string at `id`, unless it would still be no URI: a message then speaks of what
    /// was sent.
    pub(super) fn encode_url(&mut self, id: TokenId) -> Result<(), Limit> {
        let (tape, budget) = (&mut self.eval.tape, &mut self.eval.budget);
        let (arena, room) =
            tape.arena.split_at_mut_checked(tape.arena_used).ok_or(Limit::Workspace)?;
        let json = Json { input: tape.input, image: tape.image, tokens: tape.tokens, arena };
        let text = json.text(json.token(id));
        budget.spend(steps::URL_REPAIR.at(text.len()))?;
        let Some((start, rest)) = split_after_host(text) else { return Ok(()) };
        let mut out = Buffer::new(room);
        out.put(start);
        for byte in rest {
            if is_tolerated(byte) { out.put(&escape(*byte)) } else { out.put(&[*byte]) }
        }
        let encoded = out.finish().ok_or(Limit::Workspace)?;
        if !Format::UriReference.matches(encoded, &[]) {
            return Ok(());
        }
        let (place, length) = (tape.arena_used, encoded.len());
        tape.arena_used += length;
        tape.update(id, |token| {
            token.flags = token.flags & !(3 << mark::TEXT_SHIFT)
                | (TextLocation::Arena as u32) << mark::TEXT_SHIFT;
            (token.start, token.len) = (place as Offset, length as Offset);
        });
        Ok(())
    }
}
