//! What the one-pass check leaves behind: nothing, or the tape that the parser would have made.

use crate::json::{Token, TokenId, Type, mark};

pub(super) trait Recorder {
    /// The next value is a member with this key.
    fn key(&mut self, _start: usize, _end: usize) {}

    /// A scalar, or a container whose children follow.
    fn value(&mut self, _flags: u32, _start: usize, _end: usize) -> Option<()> {
        Some(())
    }

    fn close(&mut self) {}
}

impl Recorder for () {}

pub(super) struct TapeRecorder<'a> {
    tokens: &'a mut [Token],
    pub(super) used: usize,
    /// Every flag of every token.
    pub(super) flags: u32,
    parent: TokenId,
    previous: TokenId,
    key: Option<(u32, u32)>,
}

impl<'a> TapeRecorder<'a> {
    pub(super) fn new(tokens: &'a mut [Token]) -> Self {
        Self {
            tokens,
            used: 0,
            flags: 0,
            parent: TokenId::NONE,
            previous: TokenId::NONE,
            key: None,
        }
    }
}

impl Recorder for TapeRecorder<'_> {
    #[inline(always)]
    fn key(&mut self, start: usize, end: usize) {
        self.key = Some((start as u32, (end - start) as u32));
    }

    #[inline(always)]
    fn value(&mut self, flags: u32, start: usize, end: usize) -> Option<()> {
        let id = TokenId(self.used as u32);
        let mut token = Token {
            flags,
            start: start as u32,
            len: (end - start) as u32,
            parent: self.parent,
            ..Token::EMPTY
        };
        if let Some(parent) = self.tokens.get_mut(self.parent.index()) {
            (token.key_start, parent.len) = (parent.len, parent.len + 1);
            parent.start = parent.start.min(id.0);
        }
        if let Some(key) = self.key.take() {
            (token.key_start, token.key_len) = key;
            token.flags |= mark::MEMBER;
        }
        if let Some(previous) = self.tokens.get_mut(self.previous.index()) {
            previous.next = id;
        }
        self.previous = id;
        if flags & mark::TYPE >= Type::Array as u32 {
            (token.start, self.parent, self.previous) = (TokenId::NONE.0, id, TokenId::NONE);
        }
        *self.tokens.get_mut(self.used)? = token;
        (self.used, self.flags) = (self.used + 1, self.flags | flags);
        Some(())
    }

    #[inline(always)]
    fn close(&mut self) {
        self.previous = self.parent;
        self.parent =
            self.tokens.get(self.parent.index()).map_or(TokenId::NONE, |token| token.parent);
    }
}
