//! CEL's extension functions on strings. Positions count characters. A part of a string is a view
//! of it, and takes no scratch.

use super::{Evaluated, of_kind};
use crate::json::lex;
use crate::rule::interpreter::{Interpreter, Sources};
use crate::rule::place;
use crate::rule::text::find;
use crate::rule::value::kind;
use crate::rule::{RuleValue, RunErrorKind, cost};
use crate::{Budget, Buffer, Limit, Sink};

/// The texts that were there before the one being built.
pub(super) struct Texts<'a> {
    sources: Sources<'a>,
    heap: &'a [u32],
}

impl<'a> Texts<'a> {
    pub(super) fn get(&self, value: RuleValue) -> &'a [u8] {
        self.sources.text(value, self.heap)
    }
}

/// `length` bytes of `text`, from its byte `start`.
fn view(text: RuleValue, start: usize, length: usize) -> RuleValue {
    text.with_halves(text.start().wrapping_add(start as u32), 0).with_count(length as u32)
}

/// The bytes before character `index`, which may be the end.
fn byte_offset(text: &[u8], index: i64) -> Result<usize, RunErrorKind> {
    let starts = text.iter().enumerate().filter(|(_, byte)| **byte as i8 >= -0x40);
    let mut edges = starts.map(|(at, _)| at).chain([text.len()]);
    usize::try_from(index)
        .ok()
        .and_then(|index| edges.nth(index))
        .ok_or(RunErrorKind::NoSuchPosition)
}

fn first_character_length(text: &[u8]) -> usize {
    lex::characters(text).next().map_or(0, <[u8]>::len)
}

impl Interpreter<'_> {
    /// An empty text at the top of the heap.
    pub(super) fn new_text(&self) -> Result<RuleValue, Limit> {
        let start = u32::try_from(self.top * 4).map_err(|_| Limit::Workspace)?;
        Ok(RuleValue::at(kind::TEXT, place::HEAP, start, 0))
    }

    /// Adds what `write` puts to `text`, which is the last thing in the heap.
    pub(super) fn extend_text(
        &mut self,
        text: RuleValue,
        write: impl FnOnce(&Texts<'_>, &mut Buffer<'_>, &mut Budget) -> Result<(), Limit>,
    ) -> Evaluated {
        let first_word = text.start() as usize / 4;
        let (heap, free) = self.heap.split_at_mut_checked(first_word).ok_or(Limit::Image)?;
        let room: &mut [u8] = bytemuck::try_cast_slice_mut(free).unwrap_or_default();
        let mut out = Buffer::new(room.get_mut(text.count() as usize..).ok_or(Limit::Image)?);
        write(&Texts { sources: self.sources, heap }, &mut out, self.budget)?;
        let added = out.finish().ok_or(Limit::Workspace)?.len();
        self.budget.spend(added as u64)?;
        let length = added + text.count() as usize;
        u32::try_from(length.saturating_add(first_word * 4)).map_err(|_| Limit::Workspace)?;
        self.top = first_word + length.div_ceil(4);
        Ok(text.with_count(length as u32))
    }

    pub(super) fn trim(&mut self, text: RuleValue) -> Evaluated {
        self.budget.spend(2 * u64::from(text.count()))?;
        let whole = str::from_utf8(self.text(text)).map_err(|_| Limit::Image)?;
        let rest = whole.trim_start();
        Ok(view(text, whole.len() - rest.len(), rest.trim_end().len()))
    }

    pub(super) fn upper_ascii(&mut self, text: RuleValue) -> Evaluated {
        self.extend_text(self.new_text()?, |texts, out, _| {
            out.put(texts.get(text));
            let written = out.needed();
            out.bytes.iter_mut().take(written).for_each(u8::make_ascii_uppercase);
            Ok(())
        })
    }

    pub(super) fn substring(&mut self, text: RuleValue, start: i64, end: Option<i64>) -> Evaluated {
        self.budget.spend(2 * u64::from(text.count()))?;
        let bytes = self.text(text);
        let start = byte_offset(bytes, start)?;
        let end = end.map_or(Ok(bytes.len()), |end| byte_offset(bytes, end))?;
        Ok(view(text, start, end.checked_sub(start).ok_or(RunErrorKind::NoSuchPosition)?))
    }

    pub(super) fn index_of(&mut self, [text, part]: [RuleValue; 2], from: i64) -> Evaluated {
        self.budget.spend(2 * u64::from(text.count()))?;
        let (text, part) = (self.sources.text(text, self.heap), self.sources.text(part, self.heap));
        let rest = text.get(byte_offset(text, from)?..).unwrap_or_default();
        let before = find(rest, part, self.budget)?.and_then(|at| rest.get(..at));
        Ok(RuleValue::int(before.map_or(-1, |passed| from + lex::count_characters(passed) as i64)))
    }

    /// A negative `most` is no limit. An empty `old` is found at every character's edge.
    pub(super) fn replace(&mut self, [text, old, new]: [RuleValue; 3], most: i64) -> Evaluated {
        self.extend_text(self.new_text()?, |texts, out, budget| {
            let (mut rest, old, new) = (texts.get(text), texts.get(old), texts.get(new));
            for _ in 0..most as u64 {
                budget.spend(cost::PIECE)?;
                let Some(at) = find(rest, old, budget)? else { break };
                out.put(rest.split_off(..at).unwrap_or_default());
                out.put(new);
                rest = rest.get(old.len()..).unwrap_or_default();
                if old.is_empty() && rest.is_empty() {
                    break;
                } else if old.is_empty() {
                    out.put(rest.split_off(..first_character_length(rest)).unwrap_or_default());
                }
            }
            out.put(rest);
            Ok(())
        })
    }

    /// A negative `most` is no limit. An empty separator gives the characters.
    pub(super) fn split(&mut self, [text, separator]: [RuleValue; 2], most: i64) -> Evaluated {
        let (mut pieces, mut rest) = (RuleValue::EMPTY_LIST, text);
        for left in (0..most as u64).rev() {
            self.budget.spend(cost::PIECE)?;
            let bytes = self.sources.text(rest, self.heap);
            let between = self.sources.text(separator, self.heap);
            let end = match (bytes, between) {
                ([], []) => break,
                _ if left == 0 => None,
                (_, []) => Some(first_character_length(bytes)),
                _ => find(bytes, between, self.budget)?,
            };
            let Some(end) = end else { return Ok(self.append(pieces, rest)?) };
            let (piece, after) = (view(rest, 0, end), end + between.len());
            rest = view(rest, after, bytes.len().saturating_sub(after));
            pieces = self.append(pieces, piece)?;
        }
        Ok(pieces)
    }

    pub(super) fn join(&mut self, list: RuleValue, separator: RuleValue) -> Evaluated {
        let (mut cursor, mut joined, mut is_first) = (self.cursor(list), self.new_text()?, true);
        while let Some(item) = self.visit(&mut cursor)? {
            let item = of_kind(item, kind::TEXT)?;
            joined = self.extend_text(joined, |texts, out, _| {
                out.put(if is_first { &[] } else { texts.get(separator) });
                out.put(texts.get(item));
                Ok(())
            })?;
            is_first = false;
        }
        Ok(joined)
    }
}
