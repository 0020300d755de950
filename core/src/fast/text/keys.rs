//! Reads the key of a member.
//!
//! A model mostly sends members in the order of their schema, and leaves some out. So the text is first
//! compared with the two keys that follow the last one there, which takes neither a search nor a hash.

use core::hint::cold_path;

use super::scalars::string_digest;
use super::{Cursor, OpenContainer, Scanner};
use crate::fast::checker::PlanChecker;
use crate::fast::record::Recorder;
use crate::fast::vectors::{Baseline, Vectors};
use crate::fast::windows::{ByteWindow, part};
use crate::image::Image;
use crate::image::keys::KeyDigest;
use crate::image::layout::Ref;
use crate::image::plan::fault::UNSURE;
use crate::image::plan::{Container, KeyEntry, SpeltKey};
use crate::json::lex::{self, StringEnd, byte_at};

/// The bytes that `key` takes with its quotes and colon, if `window` starts with them.
#[inline(always)]
pub(super) fn spelt_length(
    vectors: impl Vectors,
    window: &ByteWindow,
    key: &SpeltKey,
) -> Option<usize> {
    // Every spelling has four bytes. A wrong guess shows in those far sooner than in a vector.
    (window.first_chunk::<4>() == key.spelling.first_chunk()).then_some(())?;
    let length = usize::from(key.length);
    (vectors.shared_length(part(window, 0), &key.spelling) >= length).then_some(length)
}

/// The entry and the [`spelt_length`] of the `expected` key, or of the one after it.
#[inline(always)]
fn guess<'a>(
    vectors: impl Vectors,
    image: Image<'a>,
    expected: Ref,
    window: &ByteWindow,
) -> Option<(&'a KeyEntry, usize)> {
    let key: &SpeltKey = image.optional_record(expected)?;
    if let Some(spelt) = spelt_length(vectors, window, key) {
        return Some((&key.entry, spelt));
    }
    let key: &SpeltKey = image.optional_record(key.entry.next)?;
    Some((&key.entry, spelt_length(vectors, window, key)?))
}

/// The length of the key that starts `window`, if it is short and plain and its colon comes next.
#[inline(always)]
pub(super) fn plain_key_length(vectors: impl Vectors, window: &ByteWindow) -> Option<usize> {
    let length = vectors.quoted_length(part(window, 1))?;
    (window[0] == b'"' && byte_at(window, length + 2) == b':').then_some(length)
}

impl<'a, R: Recorder> Scanner<'a, R> {
    /// Reads up to a member's value, notes its key, and gives its plan.
    #[inline(always)]
    pub(super) fn key(
        &mut self,
        vectors: impl Vectors,
        frame: &mut OpenContainer<'a>,
        cursor: &mut Cursor<'a>,
    ) -> Option<Ref> {
        let (window, image, object) =
            (self.token(vectors, &frame.depth, cursor)?, self.checker.image, frame.plan);
        'plain: {
            let (entry, spelt) =
                if let Some(guessed) = guess(vectors, image, frame.expected, window) {
                    guessed
                } else {
                    let Some(length) = plain_key_length(vectors, window) else {
                        break 'plain;
                    };
                    self.non_ascii |= vectors.non_ascii(part(window, 1));
                    let (digest, key) = (string_digest(window, length), window.get(1..length + 1)?);
                    let named = if object.first.is_some() {
                        digest.find(image, &object.keys, key)
                    } else {
                        None
                    };
                    let Some(entry) = named else {
                        self.push_hash(frame, digest.hash())?;
                        let mut plan = object.others;
                        if object.is_irregular != 0 {
                            let faults;
                            (plan, faults) =
                                self.checker.other_member(object, key).unwrap_or((plan, UNSURE));
                            frame.seen.faults |= faults;
                        }
                        return self.pass_key(length + 3, cursor).map(|()| plan);
                    };
                    (entry, length + 3)
                };
            if entry.bit.get() & !frame.seen.members == 0 {
                cold_path();
                // A second member with one bit is a duplicate, which is the parser's to name.
                (entry.bit.get() == 0).then_some(())?;
                self.push_hash(frame, KeyDigest::of_entry(entry).hash())?;
                frame.seen.count = frame.seen.count.wrapping_add(entry.tally.into());
            }
            frame.seen.members |= entry.bit.get();
            frame.seen.faults |= entry.faults.get();
            frame.expected = entry.next;
            return self.pass_key(spelt, cursor).map(|()| entry.operand);
        }
        cold_path();
        let mut plan = Ref::NONE;
        cursor.seek(self.any_key(frame, cursor.offset(), &mut plan)?)?;
        Some(plan)
    }

    /// Passes a key with no escapes, which takes `spelt` bytes with its quotes and colon.
    #[inline(always)]
    fn pass_key(&mut self, spelt: usize, cursor: &mut Cursor<'a>) -> Option<()> {
        let start = cursor.offset();
        self.recorder.key(start + 1, start + spelt.max(3) - 2, false);
        cursor.skip(spelt)
    }

    /// For the key at `at`. Gives the offset after its colon.
    #[inline(never)]
    fn any_key(
        &mut self,
        frame: &mut OpenContainer<'a>,
        mut at: usize,
        plan: &mut Ref,
    ) -> Option<usize> {
        let (start, object) = (at + 1, frame.plan);
        let (content, is_escaped) = self.key_text(&mut at)?;
        let (entry, faults, hash);
        let checker = &mut self.checker;
        (entry, *plan, faults, hash) = if is_escaped {
            self.hashes.decoded(content, |key| look_up(checker, object, key))?
        } else {
            look_up(checker, object, content)
        };
        match entry.map_or(0, |entry| entry.bit.get()) {
            0 => self.push_hash(frame, hash)?,
            bit if frame.seen.members & bit == 0 => frame.seen.members |= bit,
            _ => return None,
        }
        if let Some(entry) = entry {
            frame.seen.count = frame.seen.count.wrapping_add(entry.tally.into());
            frame.expected = entry.next;
        }
        frame.seen.faults |= faults;
        self.recorder.key(start, start + content.len(), is_escaped);
        Some(at)
    }

    /// Reads a key and its colon. Gives what is between its quotes, and whether that has escapes.
    #[inline(always)]
    pub(super) fn key_text(&mut self, place: &mut usize) -> Option<(&'a [u8], bool)> {
        let text = self.text.get(*place..)?;
        let plain = |window| {
            self.non_ascii |= Baseline.non_ascii(part(window, 1));
            Baseline.text_length(part(window, 1))
        };
        let mut at = 1 + text.first_chunk().map_or(0, plain);
        (byte_at(text, 0) == b'"').then_some(())?;
        let end = if byte_at(text, at) == b'"' {
            StringEnd { quote: at, surplus: 0 }
        } else {
            self.string_end(text, at)?
        };
        at = end.quote + 1;
        (lex::skip_space(text, &mut at) == b':').then_some(())?;
        *place += at + 1;
        Some((text.get(1..end.quote)?, end.is_escaped()))
    }
}

/// What [`PlanChecker::member`] gives, and the key's hash.
#[inline(always)]
fn look_up<'a>(
    checker: &mut PlanChecker<'a>,
    object: &Container,
    key: &[u8],
) -> (Option<&'a KeyEntry>, Ref, u64, u64) {
    let digest = KeyDigest::new(key);
    let (entry, plan, faults) = checker.member(object, digest, key);
    (entry, plan, faults, digest.hash())
}
