//! Lists and maps, wherever they lie.
//!
//! A document's items are linked tokens, the pool's follow one another, and the heap's are linked
//! cells, so that a list can grow while its items are being built. A cursor is a container whose
//! start is its next item.

use super::interpreter::{Interpreter, find_member, key_of};
use super::place;
use super::value::{Slot, kind};
use super::{Interruption, RuleValue, RunErrorKind, cost};
use crate::Limit;
use crate::json::{TokenId, mark, widen};

type ListCell = [u32; cost::CELL_WORDS];

impl Interpreter<'_> {
    /// A cursor at the first item of a list or key of a map. Any other value has none.
    #[inline]
    pub(super) fn cursor(&self, of: RuleValue) -> Slot {
        let of = if of.is_container() { of } else { RuleValue::EMPTY_LIST };
        let first =
            if of.is_in_document() { widen(self.sources.token(of).start) } else { of.start() };
        of.with_halves(first, self.top as u32).to_words()
    }

    /// Moves `cursor` on and gives the item that it passed, or [`RuleValue::END`].
    #[inline(never)]
    pub(super) fn next(&mut self, cursor: &mut Slot) -> RuleValue {
        let now = RuleValue::from_words(*cursor);
        let (place, at) = (now.place(), now.start());
        if !now.is_in_document() {
            let Some(left) = now.count().checked_sub(1) else { return RuleValue::END };
            let Some((item, next)) = self.own_item(place, at) else {
                return self.halt(Limit::Image.into());
            };
            #[cfg(feature = "extended-rules")]
            let next = match now.kind() {
                kind::MAP => self.own_item(place, next).map_or(next, |(_value, after)| after),
                _ => next,
            };
            *cursor = now.with_count(left).with_halves(next, now.high()).to_words();
            return item;
        }
        let json = self.sources.document(place);
        let Some(token) = json.tokens.get(at as usize) else { return RuleValue::END };
        *cursor = now.with_halves(token.next.word(), now.high()).to_words();
        if now.kind() == kind::MAP && !token.has(mark::FAULTY) {
            return key_of(place, token);
        }
        self.load(json, place, TokenId::of(at), token)
    }

    /// [`Self::next`], for loops that are not made of instructions.
    #[inline(never)]
    pub(super) fn visit(&mut self, cursor: &mut Slot) -> Result<Option<RuleValue>, Interruption> {
        self.budget.spend(cost::VISIT)?;
        let item = self.next(cursor);
        self.stopped.map_or(Ok((item.kind() != kind::END).then_some(item)), Err)
    }

    /// An item in the pool or the heap, and where the next one is.
    fn own_item(&mut self, place: u8, at: u32) -> Option<(RuleValue, u32)> {
        if place == place::POOL {
            let item = RuleValue::from_bytes(self.sources.pool.get(at as usize..)?)?;
            return Some((item, at.wrapping_add(RuleValue::BYTES as u32)));
        }
        let [item @ .., next]: ListCell = *self.words(at as usize)?;
        Some((RuleValue::from_words(item), next))
    }

    /// Adds `item` to a list that is being built. An error in either is the result.
    pub(super) fn append(&mut self, list: RuleValue, item: RuleValue) -> Result<RuleValue, Limit> {
        if list.kind() == kind::ERROR {
            return Ok(list);
        }
        if item.kind() == kind::ERROR {
            return Ok(item);
        }
        let [a, b, c, d] = item.to_words();
        let cell = self.push([a, b, c, d, 0])?;
        let mut first = cell;
        if list.count() > 0 {
            let [.., next]: &mut ListCell = self.words(list.high() as usize).ok_or(Limit::Image)?;
            (*next, first) = (cell, list.start());
        }
        Ok(list.with_halves(first, cell).with_count(list.count().saturating_add(1)))
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn join_lists(
        &mut self,
        a: RuleValue,
        b: RuleValue,
    ) -> Result<RuleValue, Interruption> {
        let mut joined = RuleValue::EMPTY_LIST;
        for list in [a, b] {
            let mut cursor = self.cursor(list);
            while let Some(item) = self.visit(&mut cursor)? {
                joined = self.append(joined, item)?;
            }
        }
        Ok(joined)
    }

    /// `wanted in container`.
    #[cfg_attr(target_os = "none", inline(always))]
    pub(super) fn holds(
        &mut self,
        container: RuleValue,
        wanted: RuleValue,
    ) -> Result<bool, Interruption> {
        self.require_whole(container)?;
        self.require_whole(wanted)?;
        match container.kind() {
            #[cfg(feature = "extended-rules")]
            kind::MAP if !container.is_in_document() => {
                Ok(self.member(container, wanted)?.is_some())
            }
            kind::MAP => {
                Ok(wanted.kind() == kind::TEXT && self.keyed(container, wanted)?.is_some())
            }
            kind::LIST => {
                let mut cursor = self.cursor(container);
                while let Some(item) = self.visit(&mut cursor)? {
                    if self.equal(wanted, item)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ => Err(Interruption::Error(container.type_error())),
        }
    }

    /// `container[key]`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn index(
        &mut self,
        container: RuleValue,
        key: RuleValue,
    ) -> Result<RuleValue, Interruption> {
        match (container.kind(), key.kind()) {
            #[cfg(feature = "extended-rules")]
            (kind::MAP, _) if self.is_secret(key) => Err(RunErrorKind::Secret.into()),
            #[cfg(feature = "extended-rules")]
            (kind::MAP, _) if !container.is_in_document() => {
                Ok(self.member(container, key)?.ok_or(RunErrorKind::Absent)?)
            }
            (kind::MAP, kind::TEXT) => {
                let member = self.keyed(container, key)?.ok_or(RunErrorKind::Absent)?;
                self.load_id(container.place(), member)
            }
            (kind::LIST, kind::INT) if key.bits >= container.count().into() => {
                Err(RunErrorKind::NoSuchItem.into())
            }
            // The items before the wanted one are passed unread: they may have failed the schema.
            (kind::LIST, kind::INT) if container.is_in_document() => {
                self.budget.spend(cost::SIBLING * key.bits)?;
                let json = self.sources.document(container.place());
                let item = json.children(TokenId::of(container.start())).nth(key.bits as usize);
                self.load_id(container.place(), item.ok_or(RunErrorKind::NoSuchItem)?.0)
            }
            (kind::LIST, kind::INT) => {
                let mut cursor = self.cursor(container);
                for _ in 0..key.start() {
                    self.visit(&mut cursor)?;
                }
                Ok(self.visit(&mut cursor)?.ok_or(RunErrorKind::NoSuchItem)?)
            }
            _ => Err(Interruption::Error(container.type_error_with(key))),
        }
    }

    /// The member of `map` that the text `key` names.
    #[inline(never)]
    pub(super) fn keyed(
        &mut self,
        map: RuleValue,
        key: RuleValue,
    ) -> Result<Option<TokenId>, Interruption> {
        let object = self.sources.token(map);
        if !object.is_container() {
            return Err(Limit::Image.into());
        }
        let (json, name) = (self.sources.document(map.place()), self.sources.text(key, self.heap));
        let (found, steps) = find_member(json, object, name);
        self.budget.spend(steps)?;
        if found.is_none() && object.has(mark::INCOMPLETE) {
            return Err(Interruption::Skipped);
        }
        Ok(found.map(|(id, _)| id))
    }
}
