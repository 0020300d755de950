//! Which tokens are kept, and the problems that name them.
//!
//! The tokens are a stack in the order sent. While a container is open, its `next` is its last
//! linked child.

use super::Decoder;
use crate::Budget;
use crate::image::decoding::{Slot, slot_flag};
use crate::image::layout::Ref;
use crate::json::{Json, Offset, Token, TokenId, lex, mark};
use crate::problem::{Code, Problems, Record};

impl<'a> Decoder<'a> {
    /// The slot at `at`; for none, one that asks nothing and stores nothing.
    #[inline(never)]
    pub(super) fn slot_at(&self, at: Ref) -> &'a Slot {
        let rest = self.tool.image.bytes.get(at.get() as usize..).filter(|_| at.is_some());
        let bytes = rest.and_then(<[u8]>::first_chunk::<{ size_of::<Slot>() }>);
        bytes.and_then(|bytes| bytemuck::try_from_bytes(bytes).ok()).unwrap_or(&Slot::NOTHING)
    }

    #[inline]
    pub(super) fn token(&self, id: TokenId) -> &Token {
        self.tokens.get(id.index()).unwrap_or(&Token::EMPTY)
    }

    #[inline(always)]
    pub(super) fn update(&mut self, id: TokenId, change: impl FnOnce(&mut Token)) {
        if let Some(token) = self.tokens.get_mut(id.index()) {
            change(token);
        }
    }

    #[inline]
    pub(super) fn mark(&mut self, id: TokenId, marks: u32) {
        self.update(id, |token| token.flags |= marks);
    }

    #[inline(never)]
    pub(super) fn span(&self, start: Offset, length: Offset) -> &[u8] {
        self.text.get(start as usize..start as usize + length as usize).unwrap_or_default()
    }

    /// Whether `object` has a member called `name` among those that were sent and have ended.
    pub(super) fn has_member(&self, object: &Token, name: &[u8]) -> bool {
        let mut next = TokenId(object.start);
        while let Some(member) = self.tokens.get(next.index()) {
            let is_sent = !(crate::linked::POLICY && member.is_default());
            if is_sent && lex::same_bytes(self.span(member.key_start, member.key_len), name) {
                return true;
            }
            next = member.next;
        }
        false
    }

    #[inline]
    fn keeps_tokens(&self) -> bool {
        cfg!(any(feature = "guards", feature = "rules")) && self.record.keeps_tokens != 0
    }

    /// Whether a token can be kept that no valid call needs.
    fn has_room(&self) -> bool {
        let room = self.tokens.len();
        self.used + usize::from(self.record.needed_tokens.get()) < room
            || room >= self.tool.record.max_values.get() as usize
    }

    /// Notes a member whose key has come before. Of several, the parser names the first in the
    /// object that starts last.
    #[inline(never)]
    pub(super) fn look_for_duplicate(&mut self, id: TokenId, token: &Token) {
        let is_later =
            self.duplicate == TokenId::NONE || token.parent > self.token(self.duplicate).parent;
        if is_later
            && self.has_member(self.token(token.parent), self.span(token.key_start, token.key_len))
        {
            (self.duplicate, self.pinned) = (id, id.index() + 1);
        }
    }

    /// Counts a value that has ended, and gives up those of its tokens that are of no
    /// more use.
    #[inline(never)]
    pub(super) fn keep_or_drop(&mut self, id: TokenId) {
        let is_unnamed = !self.keeps_tokens() && self.pinned <= id.index() + 1;
        let Some(token) = self.tokens.get_mut(id.index()) else { return };
        token.next = TokenId::NONE;
        if is_unnamed && token.is_container() {
            (token.start, self.used) = (TokenId::NONE.0, id.index() + 1);
        }
        let (parent, flags) = (token.parent, token.flags);
        self.update(parent, |holder| holder.len += 1);
        let is_wanted = flags & mark::DECLARED != 0 && self.duplicate == TokenId::NONE
            || self.pinned > id.index()
            || self.keeps_tokens()
            || (flags & mark::MEMBER != 0 || self.is_in_distinct_array()) && self.has_room();
        if is_wanted { self.link(id, parent) } else { self.used = id.index() }
    }

    fn is_in_distinct_array(&self) -> bool {
        let array = self.levels.get(self.depth.wrapping_sub(1));
        array.is_some_and(|array| self.slot_at(array.slot).flags & slot_flag::DISTINCT != 0)
    }

    /// Makes `id` the last child of `parent`, which is open.
    #[inline]
    pub(super) fn link(&mut self, id: TokenId, parent: TokenId) {
        let Some(holder) = self.tokens.get_mut(parent.index()) else { return };
        match core::mem::replace(&mut holder.next, id) {
            TokenId::NONE => holder.start = id.0,
            last => self.update(last, |last| last.next = id),
        }
    }

    /// Records a problem where the evaluator would have: by its turn, and then by its value, though
    /// a container is judged here after what it holds.
    #[inline(never)]
    pub(super) fn report(
        &mut self,
        (code, turn): (Code, u8),
        value: TokenId,
        expects: Ref,
        detail: Ref,
    ) {
        let mut new = Record::new(code, value, expects).with(detail);
        #[cfg(any(feature = "guards", feature = "rules"))]
        self.mark_fault(&new);
        new.option = turn;
        let Problems { len, more, .. } = self.problems;
        // With no room for its tokens, a new problem is only counted.
        let room = if self.has_room() || len == 0 { self.problems.records.len() } else { len };
        let records = self.problems.records.get_mut(..room).unwrap_or_default();
        let mut problems = Problems { records, len, more };
        _ = problems.add(new, &Json::new(self.text, self.tokens, &[]), &mut Budget::new(u64::MAX));
        if problems.len > len {
            self.pinned = self.pinned.max(new.value.index() + 1);
            let mut records = problems.all();
            while let [.., earlier, last] = records
                && (earlier.option, earlier.value) > (turn, new.value)
            {
                (*earlier, *last) = (new, *earlier);
                _ = records.split_off_last_mut();
            }
        }
        (self.problems.len, self.problems.more) = (problems.len, problems.more);
    }
}
