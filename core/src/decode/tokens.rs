//! Which tokens are kept, and the problems that name them.
//!
//! The tokens are a stack in the order sent. While a container is open, its `next` is its last
//! linked child.

use super::Decoder;
use crate::image::decoding::inside_flag;
use crate::json::{Json, Offset, Token, TokenId, lex, mark};
use crate::memory::part;
use crate::problem::ProblemRecord;

impl Decoder<'_, '_> {
    /// With no such token, the copy of the open container's takes the change. That is so only for
    /// what lies around the root.
    #[inline(never)]
    pub(super) fn token(&mut self, id: TokenId) -> &mut Token {
        self.tokens.get_mut(id.index()).unwrap_or(&mut self.holder)
    }

    /// Puts the value's token in its place.
    #[inline(never)]
    pub(super) fn hold(&mut self) {
        if let Some(token) = self.tokens.get_mut(self.id.index()) {
            *token = self.value;
        }
    }

    /// Brings the token of the open container up to date.
    #[inline(never)]
    pub(super) fn write_links(&mut self) {
        if let Some(token) = self.tokens.get_mut(self.parent.index()) {
            (token.start, token.len, token.next) =
                (self.holder.start, self.holder.len, self.holder.next);
        }
    }

    #[inline(always)]
    pub(super) fn span(&self, start: Offset, length: Offset) -> &[u8] {
        part(self.text, start as usize, start as usize + length as usize)
    }

    #[inline(never)]
    pub(super) fn text_of(&self, token: &Token) -> &[u8] {
        self.span(token.start, token.len)
    }

    /// Whether a member called `name` was sent and has ended, among `next` and those after it.
    #[inline(never)]
    pub(super) fn has_member(&self, mut next: Offset, name: &[u8]) -> bool {
        while let Some(member) = self.tokens.get(next as usize) {
            if !(crate::linked::POLICY && member.is_default())
                && lex::same_bytes(self.span(member.key_start, member.key_len), name)
            {
                return true;
            }
            next = member.next.0;
        }
        false
    }

    /// Whether a token can be kept that no valid call needs.
    #[inline(always)]
    fn has_room(&self) -> bool {
        self.used < self.record.spare_tokens.get().into()
    }

    #[inline(always)]
    fn pin(&mut self) {
        self.pinned = self.pinned.max(self.id.index() + 1);
    }

    /// Notes a member whose key has come before. Of several, the parser names the first in the
    /// object that starts last.
    #[inline(never)]
    pub(super) fn look_for_duplicate(&mut self) {
        let is_later =
            self.duplicate == TokenId::ROOT || self.token(self.duplicate).parent.0 < self.parent.0;
        if is_later
            && self
                .has_member(self.holder.start, self.span(self.value.key_start, self.value.key_len))
        {
            self.duplicate = self.id;
            self.pin();
        }
    }

    /// Gives up those tokens of a value that has ended that are of no more use.
    #[inline(never)]
    pub(super) fn keep_or_drop(&mut self) {
        let (id, flags) = (self.id, self.value.flags);
        if self.value.is_container() {
            let is_emptied = self.pinned <= id.index() + 1;
            let token = self.token(id);
            token.next = TokenId::NONE;
            if is_emptied {
                (token.start, self.used) = (TokenId::NONE.0, id.index() + 1);
            }
        }
        let is_compared =
            crate::linked::UNIQUE_ITEMS && self.inside.flags & inside_flag::DISTINCT != 0;
        if is_compared && self.see(self.bits as u32) {
            self.around.doubts = 1;
        }
        let is_wanted = flags & mark::DECLARED != 0 && self.duplicate == TokenId::ROOT
            || self.pinned > id.index()
            || (flags & mark::MEMBER != 0 || is_compared) && self.has_room();
        if !is_wanted {
            self.used = id.index();
        } else if let Some(last) = self
            .tokens
            .get_mut(core::mem::replace(&mut self.holder.next, id).index())
            .filter(|_| self.depth > 0)
        {
            last.next = id;
        } else {
            self.holder.start = id.0;
        }
    }

    /// Records the problem where the evaluator would have: by its turn, and then by its value,
    /// though a container is judged here after what it holds.
    #[inline(never)]
    pub(super) fn report(&mut self) {
        (self.problem.value, self.problem.count) = (self.id, 1);
        #[cfg(any(feature = "guards", feature = "rules"))]
        self.mark_fault();
        // With no room for its tokens, a new problem is only counted.
        let may_grow = self.has_room() || self.problems.len == 0;
        let (new, json) = (&self.problem, Json::new(self.text, self.tokens, &[]));
        if self.problems.add_unpaid(new, &json, may_grow) {
            self.pin();
            move_last_into_order(self.problems.all());
        }
    }
}

#[inline(never)]
fn move_last_into_order(mut records: &mut [ProblemRecord]) {
    while let [.., earlier, last] = records
        && (earlier.option > last.option
            || earlier.option == last.option && earlier.value > last.value)
    {
        let words = bytemuck::must_cast_mut::<ProblemRecord, [u32; size_of::<ProblemRecord>() / 4]>;
        words(earlier)
            .iter_mut()
            .zip(words(last))
            .for_each(|(one, other)| core::mem::swap(one, other));
        _ = records.split_off_last_mut();
    }
}
