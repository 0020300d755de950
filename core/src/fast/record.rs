//! What the one-pass check leaves behind: where the faults lie, or the tape that the parser would
//! have made.

use core::ops::Range;

use super::sites::{FaultSite, SiteRecorder};
use crate::json::{Token, TokenId, Type, mark};

/// The members at the start of a call that have been read already, and have no faults about the whole call.
#[derive(Clone, Copy)]
pub(super) struct FirstMembers {
    /// The offset of the next key, or else the one after the closing bracket.
    pub(super) end: usize,
    pub(super) is_open: bool,
    pub(super) members: u64,
    pub(super) faults: u64,
    /// Zero only if their strings are ASCII.
    pub(super) non_ascii: u32,
}

/// Hears of each value, in the order sent.
pub(super) trait Recorder {
    /// Whether it is told of each [`fault`](Self::fault).
    const KEEPS_SITES: bool = false;

    /// The members that it need not hear of.
    fn first_members(&self) -> Option<&FirstMembers> {
        None
    }

    /// A value has `faults` that are about the whole call. With `None` the scan stops.
    fn fault(&mut self, _site: FaultSite, _faults: u64, _is_under_sole_node: bool) -> Option<()> {
        Some(())
    }

    /// The faults so far prove nothing.
    fn forget_faults(&mut self) {}

    /// The next value is a member with this key.
    fn key(&mut self, _start: usize, _end: usize, _is_escaped: bool) {}

    /// The next value is the item at this index.
    fn item(&mut self, _index: u32) {}

    /// `flags` are those of its token.
    fn scalar(&mut self, _flags: u32, _start: usize, _end: usize) -> Option<()> {
        Some(())
    }

    fn open(&mut self, _kind: Type) -> Option<()> {
        Some(())
    }

    fn close(&mut self, _marks: u32) {}
}

impl Recorder for SiteRecorder<'_> {
    const KEEPS_SITES: bool = true;

    #[inline(always)]
    fn first_members(&self) -> Option<&FirstMembers> {
        self.first.as_ref()
    }

    #[inline(always)]
    fn fault(&mut self, site: FaultSite, faults: u64, is_under_sole_node: bool) -> Option<()> {
        self.add(site, faults, is_under_sole_node)
    }

    fn forget_faults(&mut self) {
        self.is_refused = false;
    }
}

pub(super) struct TapeRecorder<'a> {
    tokens: &'a mut [Token],
    used: u32,
    /// From the first token with an escape to the last.
    escaped: Range<u32>,
    member_flags: u32,
    /// The place of the next value: its container, and its key or index.
    next: Token,
    /// The children of the open container so far, and the last of them.
    count: u32,
    last: TokenId,
}

impl<'a> TapeRecorder<'a> {
    pub(super) fn new(tokens: &'a mut [Token], member_marks: u32) -> Self {
        Self {
            tokens,
            used: 0,
            escaped: Range { start: u32::MAX, end: 0 },
            member_flags: mark::MEMBER | member_marks,
            next: Token::EMPTY,
            count: 0,
            last: TokenId::NONE,
        }
    }

    /// The number of tokens, and those among which some have yet to be decoded.
    pub(super) fn finish(mut self) -> (usize, Range<u32>) {
        self.end_siblings();
        (self.used as usize, self.escaped)
    }

    /// Each value is linked to the token after it, which only the last in a container lacks.
    #[inline(always)]
    fn end_siblings(&mut self) {
        if let Some(last) = self.tokens.get_mut(self.last.index()) {
            last.next = TokenId::NONE;
        }
    }

    #[inline(always)]
    fn note_escape(&mut self) {
        self.escaped = self.escaped.start.min(self.used)..self.used + 1;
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
    fn key(&mut self, start: usize, end: usize, is_escaped: bool) {
        (self.next.flags, self.next.key_start, self.next.key_len) =
            (self.member_flags, start as u32, (end - start) as u32);
        if is_escaped {
            self.next.flags |= mark::KEY_ESCAPED;
            self.note_escape();
        }
    }

    #[inline(always)]
    fn item(&mut self, index: u32) {
        (self.next.flags, self.next.key_start, self.next.key_len) = (0, index, 0);
    }

    #[inline(always)]
    fn scalar(&mut self, flags: u32, start: usize, end: usize) -> Option<()> {
        if flags & mark::TEXT_ESCAPED != 0 {
            self.note_escape();
        }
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
    fn close(&mut self, marks: u32) {
        self.end_siblings();
        self.last = self.next.parent;
        if let Some(container) = self.tokens.get_mut(self.last.index()) {
            if self.count == 0 {
                container.start = TokenId::NONE.0;
            }
            container.flags |= marks;
            core::mem::swap(&mut container.len, &mut self.count);
            (container.next, self.next.parent) = (TokenId(self.used), container.parent);
        }
    }
}
