//! Maps that a rule writes, optional access, and loops over keys and values together.
//!
//! Such a map lies like a list in which keys and values alternate, and counts its members.

use super::Evaluated;
use crate::rule::interpreter::Interpreter;
use crate::rule::value::{Slot, kind};
use crate::rule::{Interruption, RuleValue, RunErrorKind, cost, number};

impl Interpreter<'_> {
    /// Moves the cursor of a map on, and gives the key and the value that it passed.
    pub(in crate::rule) fn next_member(&mut self, cursor: &mut Slot) -> (RuleValue, RuleValue) {
        let now = RuleValue::from_words(*cursor);
        let as_list = now.with_kind(kind::LIST);
        let (key, mut items, left) = if now.is_in_document() {
            (self.next(&mut now.to_words()), as_list.to_words(), now.count())
        } else if let Some(left) = now.count().checked_sub(1) {
            let mut items = as_list.with_count(2).to_words();
            (self.next(&mut items), items, left)
        } else {
            return (RuleValue::END, RuleValue::END);
        };
        let value = self.next(&mut items);
        *cursor = RuleValue::from_words(items).with_kind(kind::MAP).with_count(left).to_words();
        (key, value)
    }

    /// [`Self::next_member`], for loops that are not made of instructions.
    pub(in crate::rule) fn visit_member(
        &mut self,
        cursor: &mut Slot,
    ) -> Result<Option<(RuleValue, RuleValue)>, Interruption> {
        self.budget.spend(cost::VISIT)?;
        let member = self.next_member(cursor);
        self.stopped.map_or(Ok((member.1.kind() != kind::END).then_some(member)), Err)
    }

    /// Gives the next value of a list or map, and sets `key` to its index or key.
    pub(in crate::rule) fn next_entry(&mut self, cursor: &mut Slot, key: &mut Slot) -> RuleValue {
        if RuleValue::from_words(*cursor).kind() != kind::MAP {
            let index = RuleValue::from_words(*key).bits.wrapping_add(1);
            *key = RuleValue::int(index as i64).to_words();
            return self.next(cursor);
        }
        let (name, value) = self.next_member(cursor);
        *key = name.to_words();
        if self.is_secret(name) { RuleValue::error(RunErrorKind::Secret.into()) } else { value }
    }

    /// Whether the member under `key` is kept from the program.
    pub(in crate::rule) fn is_secret(&self, key: RuleValue) -> bool {
        key.kind() == kind::TEXT && self.secrets.is_some_and(|test| (test.by_name)(self.text(key)))
    }

    /// The value under `key`, in a map that lies anywhere.
    pub(in crate::rule) fn member(
        &mut self,
        map: RuleValue,
        key: RuleValue,
    ) -> Result<Option<RuleValue>, Interruption> {
        if map.is_in_document() {
            let found = if key.kind() == kind::TEXT { self.keyed(map, key)? } else { None };
            return found.map(|member| self.load_id(map.place(), member)).transpose();
        }
        let mut cursor = self.cursor(map);
        while let Some((name, value)) = self.visit_member(&mut cursor)? {
            if self.alike(key, name)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// `container[?key]`. As for `has`, null counts as absent.
    pub(super) fn optional_index(
        &mut self,
        container: RuleValue,
        key: RuleValue,
        as_double: bool,
    ) -> Evaluated {
        let found = match container.kind() {
            kind::NULL => Ok(container),
            _ => self.index(container, key),
        };
        match found {
            Ok(value) if value.kind() == kind::NULL => Ok(RuleValue::NONE),
            Ok(value) => Ok(if as_double { number::as_double(value) } else { value }),
            Err(Interruption::Error(error))
                if matches!(error.kind(), RunErrorKind::Absent | RunErrorKind::NoSuchItem) =>
            {
                Ok(RuleValue::NONE)
            }
            Err(other) => Err(other),
        }
    }
}
