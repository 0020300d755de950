//! What the one-pass check leaves behind: nothing, or the tape that the parser would have made.

use crate::json::{Token, TokenId, Type, mark};

pub(super) trait Recorder {
    /// The next value is a member with this key.
    fn key(&mut self, _start: usize, _end: usize) {}

    /// The next value is the item at this index.
    fn item(&mut self, _index: u32) {}

    fn scalar(&mut self, _flags: u32, _start: usize, _end: usize) -> Option<()> {
        Some(())
    }

    fn open(&mut self, _kind: Type) -> Option<()> {
        Some(())
    }

    fn close(&mut self) {}
}

impl Recorder for () {}

pub(super) struct TapeRecorder<'a> {
    tokens: &'a mut [Token],
    pub(super) used: u32,
    /// [`mark::TEXT_ESCAPED`], if any string has it.
    pub(super) flags: u32,
    /// The place of the next value: its container, and its key or index.
    next: Token,
    /// The children of the open container so far, and the last of them.
    count: u32,
    last: TokenId,
}

impl<'a> TapeRecorder<'a> {
    pub(super) fn new(tokens: &'a mut [Token]) -> Self {
        Self { tokens, used: 0, flags: 0, next: Token::EMPTY, count: 0, last: TokenId::NONE }
    }

    /// Each value is linked to the token after it, which only the last in a container lacks.
    #[inline(always)]
    pub(super) fn end_siblings(&mut self) {
        if let Some(last) = self.tokens.get_mut(self.last.index()) {
            last.next = TokenId::NONE;
        }
    }

    #[inline(always)]
    fn push(&mut self, flags: u32, start: u32, len: u32) -> Option<()> {
        let token = Token {
            flags: flags | self.next.flags,
            start,
            len,
            next: TokenId(self.used + 1),
            ..self.next
        };
        *self.tokens.get_mut(self.used as usize)? = token;
        (self.last, self.used, self.count) = (TokenId(self.used), self.used + 1, self.count + 1);
        Some(())
    }
}

impl Recorder for TapeRecorder<'_> {
    #[inline(always)]
    fn key(&mut self, start: usize, end: usize) {
        (self.next.flags, self.next.key_start, self.next.key_len) =
            (mark::MEMBER, start as u32, (end - start) as u32);
    }

    #[inline(always)]
    fn item(&mut self, index: u32) {
        (self.next.flags, self.next.key_start, self.next.key_len) = (0, index, 0);
    }

    #[inline(always)]
    fn scalar(&mut self, flags: u32, start: usize, end: usize) -> Option<()> {
        self.flags |= flags & mark::TEXT_ESCAPED;
        self.push(flags, start as u32, (end - start) as u32)
    }

    /// While a container is open, its `len` keeps the count of the one around it.
    #[inline(always)]
    fn open(&mut self, kind: Type) -> Option<()> {
        self.push(kind as u32, self.used + 1, self.count + 1)?;
        (self.next.parent, self.count, self.last) = (self.last, 0, TokenId::NONE);
        Some(())
    }

    #[inline(always)]
    fn close(&mut self) {
        self.end_siblings();
        self.last = self.next.parent;
        if let Some(container) = self.tokens.get_mut(self.last.index()) {
            if self.count == 0 {
                container.start = TokenId::NONE.0;
            }
            core::mem::swap(&mut container.len, &mut self.count);
            (container.next, self.next.parent) = (TokenId(self.used), container.parent);
        }
    }
}
