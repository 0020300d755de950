//! Equality and order. Values of different types are unequal, and have no order.

use core::cmp::Ordering;

use super::code::WIDEST_SHUFFLED;
use super::interpreter::{Interpreter, key_of};
use super::value::{Slot, kind};
use super::{Interruption, RuleValue, RunErrorKind, cost};
use crate::Limit;
use crate::json::lex::same_bytes;
use crate::json::{TokenId, mark, widen};

/// A cursor into each of two lists.
type CursorPair = [u32; cost::LEVEL_WORDS];

impl Interpreter<'_> {
    /// Whether two texts are equal. It may stop the run.
    #[inline(never)]
    pub(super) fn same_text(&mut self, a: RuleValue, b: RuleValue) -> bool {
        if a.count() != b.count() {
            return false;
        }
        if let Err(limit) = self.budget.spend(cost::bytes(a.count() as usize)) {
            self.halt(limit.into());
            return false;
        }
        same_bytes(self.sources.text(a, self.heap), self.sources.text(b, self.heap))
    }

    /// How `a` stands to `b`; `None` if either is NaN.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn order(
        &mut self,
        a: RuleValue,
        b: RuleValue,
    ) -> Result<Option<Ordering>, Interruption> {
        match (a.kind(), b.kind()) {
            _ if a.is_number() && b.is_number() => self.order_numbers(a, b),
            (kind::TEXT, kind::TEXT) => {
                self.budget.spend(cost::bytes(a.count().min(b.count()) as usize))?;
                Ok(Some(self.text(a).cmp(self.text(b))))
            }
            (kind::BOOL | kind::TIMESTAMP | kind::DURATION, other) if other == a.kind() => {
                Ok(Some((a.bits as i64, a.count()).cmp(&(b.bits as i64, b.count()))))
            }
            _ => Err(Interruption::Error(a.type_error_with(b))),
        }
    }

    /// `a == b`. Lists that the rule wrote or built are walked with a stack in the heap, whose
    /// depth the rule's text bounds.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn equal(
        &mut self,
        mut a: RuleValue,
        mut b: RuleValue,
    ) -> Result<bool, Interruption> {
        self.require_whole(a)?;
        self.require_whole(b)?;
        if !crate::linked::RULE_COLLECTIONS {
            let is_alike = self.alike(a, b)?;
            return if is_alike && a.is_container() {
                Err(Interruption::NOT_LINKED)
            } else {
                Ok(is_alike)
            };
        }
        let floor = self.top;
        let equal = loop {
            if !self.alike(a, b)? {
                break false;
            }
            if a.is_container() && a.is_in_document() && b.is_in_document() {
                if !self.trees_are_equal(a, b)? {
                    break false;
                }
            } else if a.is_container() {
                self.open_pair(a, b)?;
            }
            if !self.next_pair(floor, &mut a, &mut b)? {
                break true;
            }
            self.require_whole(a)?;
            self.require_whole(b)?;
        };
        self.top = floor;
        Ok(equal)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn open_pair(&mut self, a: RuleValue, b: RuleValue) -> Result<(), Interruption> {
        // The members of a map may come in any order, so `b` is searched for each of those of `a`.
        let is_map = cfg!(feature = "extended-rules") && a.kind() == kind::MAP;
        self.push(level(self.cursor(a), if is_map { b.to_words() } else { self.cursor(b) }))?;
        Ok(())
    }

    /// Moves on to the next two items to compare. False once no list above `floor` has any.
    #[cfg_attr(target_os = "none", inline(never))]
    fn next_pair(
        &mut self,
        floor: usize,
        a: &mut RuleValue,
        b: &mut RuleValue,
    ) -> Result<bool, Interruption> {
        while self.top > floor {
            self.top -= cost::LEVEL_WORDS;
            let words: CursorPair = *self.words(self.top).ok_or(Limit::Image)?;
            let [mut left, mut right]: [Slot; 2] = bytemuck::cast(words);
            #[cfg(feature = "extended-rules")]
            if RuleValue::from_words(left).kind() == kind::MAP {
                let Some((key, value)) = self.visit_member(&mut left)? else { continue };
                self.push(level(left, right))?;
                let other = self.member(RuleValue::from_words(right), key)?;
                (*a, *b) = (value, other.unwrap_or(RuleValue::END));
                return Ok(true);
            }
            if let Some(items) = self.visit(&mut left)?.zip(self.visit(&mut right)?) {
                self.push(level(left, right))?;
                (*a, *b) = items;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether two scalars are equal, or two containers have the same kind and count.
    #[inline(never)]
    pub(super) fn alike(&mut self, a: RuleValue, b: RuleValue) -> Result<bool, Interruption> {
        Ok(match (a.kind(), b.kind()) {
            (kind::ERROR, _) => return Err(Interruption::Error(a.type_error())),
            (_, kind::ERROR) => return Err(Interruption::Error(b.type_error())),
            _ if a.is_number() && b.is_number() => {
                self.order_numbers(a, b)? == Some(Ordering::Equal)
            }
            (left, right) if left != right => false,
            (kind::TEXT, _) => self.same_text(a, b),
            _ => a.count() == b.count() && (a.is_container() || a.bits == b.bits),
        })
    }

    /// Compares what two alike containers of the documents hold, by their links and with no stack.
    #[cfg_attr(target_os = "none", inline(always))]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn trees_are_equal(&mut self, a: RuleValue, b: RuleValue) -> Result<bool, Interruption> {
        let (left, right) = (self.sources.document(a.place()), self.sources.document(b.place()));
        let root = TokenId::of(a.start());
        let (mut x, mut y) = (root, TokenId::of(b.start()));
        loop {
            self.budget.spend(3 * cost::VISIT)?;
            let mut parent = y;
            if left.token(x).first_child() == TokenId::NONE {
                while x != root && left.token(x).next == TokenId::NONE {
                    self.budget.spend(cost::SIBLING)?;
                    (x, y) = (left.token(x).parent, right.token(y).parent);
                }
                if x == root {
                    return Ok(true);
                }
                (x, y, parent) = (left.token(x).next, right.token(y).next, right.token(y).parent);
            } else {
                (x, y) = (left.token(x).first_child(), right.token(y).first_child());
            }
            let member = left.token(x);
            self.budget.spend(cost::bytes(member.key_len as usize))?;
            if member.has(mark::MEMBER)
                && (y == TokenId::NONE || left.key(member) != right.key(right.token(y)))
            {
                // Searching for every member is quadratic, so the width is bounded.
                let width = widen(right.token(parent).len);
                if width > WIDEST_SHUFFLED {
                    return Err(RunErrorKind::WideObjects.into());
                }
                let key = key_of(a.place(), member);
                match self.keyed(RuleValue::at(kind::MAP, b.place(), parent.word(), width), key)? {
                    Some(found) => y = found,
                    None => return Ok(false),
                }
            }
            let pair = (self.load_id(a.place(), x)?, self.load_id(b.place(), y)?);
            if !self.alike(pair.0, pair.1)? {
                return Ok(false);
            }
        }
    }
}

fn level(left: Slot, right: Slot) -> CursorPair {
    bytemuck::cast([left, right])
}
