//! Looks ahead in an object for the members that choose its plan. What is skipped on the way is
//! checked later, with the tags themselves.

use super::keys::{plain_key_length, spelt_length};
use super::scalars::string_digest;
use super::{Cursor, Scanner};
use crate::fast::record::Recorder;
use crate::fast::vectors::Vectors;
use crate::fast::windows::{ByteWindow, part};
use crate::image::keys::{self, KeyDigest};
use crate::image::layout::Ref;
use crate::image::plan::{Container, MOST_TAGS, SpeltKey, Tag};
use crate::json::lex::{self, byte_at};
use crate::json::raw;
use crate::json::scan::StopBytes;

/// The length of the string that starts `window`, if it is short and plain.
#[inline(always)]
fn short_string_length(vectors: impl Vectors, window: &ByteWindow) -> Option<usize> {
    vectors.quoted_length(part(window, 1)).filter(|_| window[0] == b'"')
}

impl<'a, R: Recorder> Scanner<'a, R> {
    /// The container that the tags of the object whose members start at `cursor` choose.
    #[inline(always)]
    pub(super) fn by_tags(
        &mut self,
        vectors: impl Vectors,
        plan: &'a Container,
        cursor: &mut Cursor<'a>,
    ) -> Option<&'a Container> {
        let tag: &Tag = self.checker.image.record(plan.tag).ok()?;
        if !tag.absent.is_some()
            && spelt_length(vectors, self.token(vectors, &0, cursor)?, &tag.key).is_none()
        {
            return Some(plan);
        }
        vectors.apart(
            self,
            plan,
            *cursor,
            (),
            #[inline(always)]
            move |this, mut plan, cursor, ()| {
                let image = this.checker.image;
                for _ in 0..MOST_TAGS {
                    let chosen = this.by_tag(vectors, image.record(plan.tag).ok()?, cursor)?;
                    if !chosen.is_some() {
                        return Some(plan);
                    }
                    plan = image.record(chosen).ok()?;
                    if !plan.tag.is_some() {
                        return Some(plan);
                    }
                }
                None
            },
        )
    }

    #[inline(always)]
    fn by_tag(&mut self, vectors: impl Vectors, tag: &Tag, mut cursor: Cursor<'a>) -> Option<Ref> {
        let (image, start, cursor) = (self.checker.image, cursor.offset(), &mut cursor);
        if tag.is_first_key != 0 {
            let window = self.token(vectors, &0, cursor)?;
            let entry = short_string_length(vectors, window)
                .and_then(|length| keys::find(image, &tag.values, window.get(1..length + 1)?));
            return Some(entry.map_or(tag.unlisted, |entry| entry.operand));
        }
        let chosen = loop {
            let window = self.token(vectors, &0, cursor)?;
            let is_tag = if let Some(spelt) = spelt_length(vectors, window, &tag.key) {
                cursor.skip(spelt).map(|()| true)?
            } else if let Some(length) = plain_key_length(vectors, window)
                && tag.key.length != SpeltKey::UNSPELT
            {
                cursor.skip(length + 3).map(|()| false)?
            } else if window[0] == b'}' {
                break tag.absent;
            } else {
                let mut is_tag = false;
                cursor.seek(self.any_tag_key(tag, cursor.offset(), &mut is_tag)?)?;
                is_tag
            };
            if !is_tag && !tag.absent.is_some() {
                return Some(Ref::NONE);
            }
            let window = self.token(vectors, &0, cursor)?;
            match (short_string_length(vectors, window), is_tag) {
                (Some(length), true) => {
                    let value = window.get(1..length + 1)?;
                    let entry = string_digest(window, length).find(image, &tag.values, value);
                    break entry.map_or(tag.unlisted, |entry| entry.operand);
                }
                (None, true) => break self.by_any_value(tag, self.text.get(cursor.offset()..)?)?,
                (Some(length), false) => cursor.skip(length + 2)?,
                (None, false) => {
                    let digits =
                        (StopBytes::NotDigit.mask(part(window, 0)) | 1 << 16).trailing_zeros();
                    if byte_at(window, digits as usize) == b',' {
                        cursor.skip(digits as usize)?;
                    } else {
                        cursor.seek(raw::value_end(self.text, cursor.offset())?)?;
                    }
                }
            }
            if !self.has_more(vectors, b'}', &0, cursor)? {
                break tag.absent;
            }
        };
        self.checker.budget.spend(cursor.offset().wrapping_sub(start) as u64).ok().map(|()| chosen)
    }

    /// Reads the key at `at`, and gives the offset after its colon.
    #[inline(never)]
    fn any_tag_key(&mut self, tag: &Tag, mut at: usize, is_tag: &mut bool) -> Option<usize> {
        let (image, (key, is_escaped)) = (self.checker.image, self.key_text(&mut at)?);
        let names_tag = |key: &[u8]| KeyDigest::new(key).names(image, &tag.key.entry, key);
        *is_tag = if is_escaped { self.hashes.decoded(key, names_tag)? } else { names_tag(key) };
        Some(at)
    }

    /// The container for the tag's value, which starts `text`.
    #[inline(never)]
    fn by_any_value(&mut self, tag: &Tag, text: &[u8]) -> Option<Ref> {
        if byte_at(text, 0) != b'"' {
            return Some(tag.unlisted);
        }
        let (image, end) = (self.checker.image, lex::string(text, 1).ok()?);
        let (value, find) =
            (text.get(1..end.quote)?, |it: &[u8]| keys::find(image, &tag.values, it));
        let entry = if end.is_escaped() { self.hashes.decoded(value, find)? } else { find(value) };
        Some(entry.map_or(tag.unlisted, |entry| entry.operand))
    }
}
