//! Deep equality of values, for `uniqueItems`, container constants and fingerprints.
//!
//! Each container is *prepared* once: it gets a hash, and an object's members get an order that
//! depends on their keys alone. Two prepared values are then compared in one walk.

use core::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::{Evaluator, scalar};
use crate::image::layout::Ref;
use crate::json::{Json, TokenId, Type, mark, sort_members, widen};
use crate::sort::{self, Sorted};
use crate::{Budget, Limit, steps};

/// What is worked out about a value, beside its token. All zeros means nothing yet.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Extra {
    /// The first of its remembered results, plus one.
    pub(super) remembered: u32,
    hash: u32,
    /// Its first child and next sibling, in the canonical order.
    first: TokenId,
    next: TokenId,
}

/// Prepared values.
#[derive(Clone, Copy)]
pub(crate) struct Canonical<'a> {
    pub(crate) json: Json<'a>,
    extras: &'a [Extra],
}

impl Canonical<'_> {
    /// The value after `id` in a walk of `root`, each container before its children.
    pub(crate) fn after(&self, id: TokenId, root: TokenId) -> Option<TokenId> {
        if self.json.token(id).first_child() != TokenId::NONE {
            return Some(self.extras.get(id.index())?.first);
        }
        self.after_all_of(id, root)
    }

    /// Like [`after`](Self::after), but past all that `id` holds.
    pub(crate) fn after_all_of(&self, mut id: TokenId, root: TokenId) -> Option<TokenId> {
        while id != root {
            match self.extras.get(id.index())?.next {
                TokenId::NONE => id = self.json.token(id).parent,
                sibling => return Some(sibling),
            }
        }
        None
    }

    /// A total order in which equal JSON values are equal.
    fn compare(
        &self,
        root_a: TokenId,
        root_b: TokenId,
        budget: &mut Budget,
    ) -> Result<Ordering, Limit> {
        let (json, mut pair) = (&self.json, Some((root_a, root_b)));
        while let Some((id_a, id_b)) = pair {
            let (a, b) = (json.token(id_a), json.token(id_b));
            let text = if a.kind() == Type::String { a.len.min(b.len) } else { 0 };
            let bytes = text as usize + a.key_len.min(b.key_len) as usize;
            budget.spend(steps::COMPARE + (bytes / steps::BYTES_PER_COMPARISON) as u64)?;
            let keys = if id_a == root_a { Ordering::Equal } else { json.key(a).cmp(json.key(b)) };
            let order = match (keys.then(a.kind().cmp(&b.kind())), a.kind()) {
                (Ordering::Equal, Type::Null | Type::Boolean) => {
                    a.has(mark::TRUE).cmp(&b.has(mark::TRUE))
                }
                (Ordering::Equal, Type::Number) => {
                    scalar::compare_numbers(json.text(a), json.text(b), budget)?
                }
                (Ordering::Equal, Type::String) => json.text(a).cmp(json.text(b)),
                (Ordering::Equal, Type::Array | Type::Object) => a.len.cmp(&b.len),
                (order, _) => order,
            };
            if order.is_ne() {
                return Ok(order);
            }
            pair = self.after(id_a, root_a).zip(self.after(id_b, root_b));
        }
        Ok(Ordering::Equal)
    }
}

impl Evaluator<'_> {
    /// Clears the extras of the tokens from `first` on.
    pub(crate) fn forget_extras(&mut self, first: usize) {
        if let Some(extras) = self.extras.get_mut(first..self.tape.tokens_used) {
            extras.fill(Extra::zeroed());
        }
    }

    pub(super) fn extra(&mut self, id: TokenId) -> Result<&mut Extra, Limit> {
        self.extras.get_mut(id.index()).ok_or(Limit::Workspace)
    }

    #[cfg(feature = "state")]
    pub(crate) fn canonical(&self) -> Canonical<'_> {
        Canonical { json: self.tape.json(), extras: self.extras }
    }

    /// Prepares `root` and all inside it, children first.
    pub(crate) fn prepare(&mut self, root: TokenId) -> Result<(), Limit> {
        let (mut id, mut descend) = (root, true);
        loop {
            self.budget.spend(steps::COMPARE)?;
            let token = *self.tape.token(id);
            if self.extra(id)?.hash == 0 {
                if descend && token.first_child() != TokenId::NONE {
                    id = token.first_child();
                    continue;
                }
                let hash = self.hash(id)?;
                self.extra(id)?.hash = hash.max(1);
            }
            if id == root {
                return Ok(());
            }
            descend = token.next != TokenId::NONE;
            id = if descend { token.next } else { token.parent };
        }
    }

    /// Hashes a value whose children are prepared, and links them in the canonical order.
    fn hash(&mut self, id: TokenId) -> Result<u32, Limit> {
        let json = self.tape.json();
        let token = json.token(id);
        let mut hash = token.flags & (mark::TYPE | mark::TRUE);
        let (extras, budget, mut previous) = (&mut *self.extras, &mut self.budget, None);
        let mut link = |key_hash: u32, child: TokenId| {
            let extra = extras.get_mut(child.index()).ok_or(Limit::Workspace)?;
            (extra.next, hash) = (TokenId::NONE, sort::mix(sort::mix(hash, key_hash), extra.hash));
            let before = extras.get_mut(previous.unwrap_or(id).index()).ok_or(Limit::Workspace)?;
            *(if previous.replace(child).is_some() {
                &mut before.next
            } else {
                &mut before.first
            }) = child;
            Ok::<_, Limit>(())
        };
        match token.kind() {
            Type::Null | Type::Boolean => {}
            Type::Number => return Ok(scalar::decimal(json.text(token), budget)?.hash()),
            Type::String => {
                budget.spend(token.len.into())?;
                return Ok(sort::hash_bytes(json.text(token)));
            }
            Type::Array => json.children(id).try_for_each(|(item, _)| link(0, item))?,
            Type::Object => {
                let scratch = self.scratch.get_mut(self.pass.scratch..).unwrap_or_default();
                let Sorted::Distinct(members) = sort_members(&json, id, scratch, budget)? else {
                    return Err(Limit::Image);
                };
                members
                    .iter()
                    .try_for_each(|&[key_hash, member]| link(key_hash, TokenId::of(member)))?;
            }
        }
        Ok(hash)
    }

    /// The index of an item that equals an earlier one.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn repeated_item(&mut self, array: TokenId) -> Result<Option<u32>, Limit> {
        self.prepare(array)?;
        let values = Canonical { json: self.tape.json(), extras: self.extras };
        let scratch = self.scratch.get_mut(self.pass.scratch..).unwrap_or_default();
        let (entries, spare) = sort::halves(scratch, values.json.token(array).len as usize)?;
        for (entry, (item, _)) in entries.iter_mut().zip(values.json.children(array)) {
            *entry = [values.extras.get(item.index()).ok_or(Limit::Workspace)?.hash, item.word()];
        }
        let tie =
            |a, b, budget: &mut Budget| values.compare(TokenId::of(a), TokenId::of(b), budget);
        Ok(match sort::sort_distinct((entries, spare), &mut self.budget, tie)? {
            Sorted::Distinct(_) => None,
            Sorted::Equal(later) => {
                let later = first_repeat(&values, array).unwrap_or(TokenId::of(later));
                Some(widen(values.json.token(later).key_start))
            }
        })
    }

    /// Whether the container equals one of a list of JSON texts.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn is_among(&mut self, value: TokenId, texts: Ref) -> Result<bool, Limit> {
        let used = self.tape.used();
        for &text in self.image().list::<Ref>(texts)? {
            let constant = self.parse_constant(text)?;
            self.prepare(value)?;
            self.prepare(constant)?;
            let values = Canonical { json: self.tape.json(), extras: self.extras };
            let order = values.compare(value, constant, &mut self.budget)?;
            (self.tape.tokens_used, self.tape.arena_used) = used;
            if order.is_eq() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// In a short list, the first scalar that repeats an earlier item: the one that a reader would name,
/// and that a device does. Its hashes are compared in about the steps that sorting them was paid.
#[cold]
fn first_repeat(values: &Canonical<'_>, array: TokenId) -> Option<TokenId> {
    let items = || values.json.children(array).take(32);
    let hash = |id: TokenId| values.extras.get(id.index()).map(|extra| extra.hash);
    let (later, _) = items().filter(|(_, token)| !token.is_container()).find(|&(later, _)| {
        let mut earlier = items().map(|(id, _)| id).take_while(|&id| id != later);
        let twin = earlier.find(|&id| hash(id) == hash(later));
        twin.is_some_and(|twin| {
            values.compare(twin, later, &mut Budget::new(4096)).is_ok_and(Ordering::is_eq)
        })
    })?;
    Some(later)
}
