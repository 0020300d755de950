//! What the one-pass check leaves behind: nothing, or the tape that the parser would have made.

use crate::json::{Token, TokenId, Type, lex, mark};

/// The scalars that their plans did not accept, in the order sent.
pub(crate) type Doubts = heapless::Vec<TokenId, 8>;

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

    /// Takes the scalar at `at`, which its plan does not accept, and gives its end.
    fn doubt(&mut self, _text: &[u8], _at: usize) -> Option<usize> {
        None
    }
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
    doubts: &'a mut Doubts,
    /// Whether the scan goes on after a doubt.
    goes_on: bool,
}

impl<'a> TapeRecorder<'a> {
    pub(super) fn new(tokens: &'a mut [Token], doubts: &'a mut Doubts, goes_on: bool) -> Self {
        Self {
            tokens,
            used: 0,
            flags: 0,
            next: Token::EMPTY,
            count: 0,
            last: TokenId::NONE,
            doubts,
            goes_on,
        }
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
    /// A message can only be about declared members: no other passes where a guard or rule reads,
    /// and no other leads to a doubt that is settled.
    #[inline(always)]
    fn key(&mut self, start: usize, end: usize) {
        (self.next.flags, self.next.key_start, self.next.key_len) =
            (mark::MEMBER | mark::DECLARED, start as u32, (end - start) as u32);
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
    fn doubt(&mut self, text: &[u8], at: usize) -> Option<usize> {
        let end = match any_string_or_number(text, at) {
            Some((flags, start, end)) => self.scalar(flags, start, end).map(|()| end + start - at),
            None => super::literal(u8::MAX, text, at, self),
        }?;
        self.doubts.push(self.last).ok()?;
        self.goes_on.then_some(end)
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

/// The flags of the value at `at`, and where its text lies. A string has a quote on each side of that.
#[cold]
fn any_string_or_number(text: &[u8], at: usize) -> Option<(u32, usize, usize)> {
    if lex::byte_at(text, at) == b'"' {
        let end = lex::string(text, at + 1).ok()?;
        let escaped = if end.escaped { mark::TEXT_ESCAPED } else { 0 };
        return Some((Type::String as u32 | escaped, at + 1, end.quote));
    }
    let (end, plain) = lex::number(text, at).ok()?;
    Some((Type::Number as u32 | if plain { mark::PLAIN } else { 0 }, at, end))
}
