//! The one-pass check for arguments that a host holds as values rather than as text.
//!
//! It follows the same plans, and has the same one duty: the evaluator must accept, unchanged, the
//! compact JSON text of whatever it accepts. A string is read only if its plan needs more than its
//! size.

use super::{DEPTH, optional, other_number, passes};
use crate::Budget;
use crate::image::layout::{KeyEntry, ObjectPlan, Plan};
use crate::image::{Image, Tool, keys};
use crate::json::{Type, lex};

/// Dearer calls are left to the text, which a host can check without holding its values still.
const STEPS: u64 = 1 << 19;
/// The most JSON text that a byte of a string can become: `\u0000`.
const ESCAPED_BYTES: usize = 6;
/// The most that a value adds besides its strings: an `i64`, a key's quotes, a colon and a comma.
const VALUE_BYTES: usize = 24;

/// A handle on a value of the host's, which must not change during a check.
pub trait Tree<'a>: Copy {
    /// The items of an array.
    type Items: ExactSizeIterator<Item = Self>;
    /// The members of an object. No two keys may be equal; `None` is one that is not for this check.
    type Members: Iterator<Item = (Option<&'a str>, Self)> + Clone;

    /// What the value is. `None` ends the check with no answer.
    fn read(self) -> Option<Node<'a, Self::Items, Self::Members>>;

    /// Gives `check` the JSON text that the host would write for this number.
    fn spell(self, check: impl FnOnce(&[u8]) -> Option<()>) -> Option<()>;
}

/// One value of a [`Tree`].
pub enum Node<'a, Items, Members> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// A number that is spelt with neither fraction nor exponent.
    Integer(i64),
    /// Any other number.
    Number,
    /// A string.
    String(&'a str),
    /// An array.
    Array(Items),
    /// An object.
    Object(Members),
}

impl Tool<'_> {
    /// [`accepts_as_sent`](Self::accepts_as_sent) for the compact JSON text of `root`, without
    /// writing it.
    #[inline]
    pub fn accepts_tree<'a>(self, root: impl Tree<'a>) -> bool {
        walk(self, root).is_some()
    }
}

/// An open container, with what is left of it.
enum Open<'p, Items, Members> {
    Nothing,
    Array { items: Items, plan: &'p Plan },
    Object { members: Members, plan: &'p ObjectPlan, missing: u64 },
}

/// The bytes that the text can still take, if every string were all escapes. Since each value pays,
/// a tree that shares its parts cannot take long either.
struct Room(usize);

impl Room {
    #[inline(always)]
    fn take(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }

    #[inline(always)]
    fn take_text(&mut self, text: &[u8]) -> Option<()> {
        self.take(text.len().checked_mul(ESCAPED_BYTES)?)
    }
}

#[inline(never)]
fn walk<'a, T: Tree<'a>>(tool: Tool<'_>, mut value: T) -> Option<()> {
    let (image, limits) = (tool.image, tool.limits());
    let plan_at = |at| optional::<Plan>(image, at);
    let mut budget = Budget::new(limits.steps.map_or(STEPS, |steps| steps.min(STEPS)));
    let (mut room, mut values_left) = (Room(limits.bytes as usize), limits.values);
    let mut stack = heapless::Vec::<Open<'_, T::Items, T::Members>, DEPTH>::new();
    let (mut plan, mut open) = (plan_at(tool.record.plan)?, Open::Nothing);
    loop {
        values_left = values_left.checked_sub(1)?;
        room.take(VALUE_BYTES)?;
        let mut enter = |inner| {
            (stack.len() < limits.depth as usize).then_some(())?;
            stack.push(core::mem::replace(&mut open, inner)).ok()
        };
        match value.read()? {
            Node::String(text) => {
                room.take_text(text.as_bytes())?;
                string(image, plan, text.as_bytes(), &mut budget)?;
            }
            Node::Integer(number) if number >= plan.min.get() && number <= plan.max.get() => {}
            Node::Integer(_) | Node::Number => value.spell(|text| {
                room.take(text.len())?;
                (other_number(image, plan, text, 0, &mut budget)?.0 == text.len()).then_some(())
            })?,
            Node::Null => (plan.literals & 1 != 0).then_some(())?,
            Node::Boolean(truth) => (plan.literals & 2 << u8::from(truth) != 0).then_some(())?,
            Node::Array(items) => {
                let counts = plan.min_items.get() as usize..=plan.max_items.get() as usize;
                counts.contains(&items.len()).then_some(())?;
                enter(Open::Array { items, plan: plan_at(plan.items)? })?;
            }
            Node::Object(members) => {
                let mut plan = optional::<ObjectPlan>(image, plan.object)?;
                if plan.tag.is_some() {
                    plan = tagged_plan::<T>(image, plan, members.clone(), &mut budget)?;
                }
                enter(Open::Object { members, plan, missing: plan.required.get() })?;
            }
        }
        (value, plan) = loop {
            match &mut open {
                Open::Object { members, plan, missing } => match members.next() {
                    Some((key, member)) => {
                        let key = key?.as_bytes();
                        room.take_text(key)?;
                        let entry = keys::find(image, &plan.keys, key, 0, key.len());
                        *missing &= !entry.map_or(0, |entry| entry.bit.get());
                        break (member, plan_at(entry.map_or(plan.others, |entry| entry.operand))?);
                    }
                    None => (*missing == 0).then_some(())?,
                },
                Open::Array { items, plan } => {
                    if let Some(item) = items.next() {
                        break (item, *plan);
                    }
                }
                Open::Nothing => return Some(()),
            }
            open = stack.pop()?;
        };
    }
}

/// The branch of a union that its tag names. The tag is checked later, under that branch's plan.
#[inline(never)]
fn tagged_plan<'p, 'a, T: Tree<'a>>(
    image: Image<'p>,
    union: &ObjectPlan,
    members: T::Members,
    budget: &mut Budget,
) -> Option<&'p ObjectPlan> {
    let tag = image.record::<KeyEntry>(union.tag).ok()?;
    for (key, value) in members {
        budget.spend(1).ok()?;
        let key = key?.as_bytes();
        if keys::is_entry(image, tag, keys::KeyDigest::new(key, 0, key.len()), key, 0) {
            let Node::String(name) = value.read()? else { return None };
            let branch = keys::find(image, &union.keys, name.as_bytes(), 0, name.len())?;
            return optional::<ObjectPlan>(image, branch.operand);
        }
    }
    None
}

#[inline(always)]
fn string(image: Image<'_>, plan: &Plan, text: &[u8], budget: &mut Budget) -> Option<()> {
    // A plan that takes no string has an empty range of lengths.
    let (least, most) = (plan.min_length.get() as usize, plan.max_length.get() as usize);
    // A character takes one to four bytes, which mostly settles it without counting.
    if text.len().div_ceil(4) < least || text.len() > most {
        (least <= most && (least..=most).contains(&lex::count_characters(text))).then_some(())?;
    }
    if plan.strings.is_some() {
        keys::find(image, image.record(plan.strings).ok()?, text, 0, text.len())?;
    }
    if plan.string_steps.is_some() {
        passes(image, plan.string_steps, Type::String, text, budget)?;
    }
    Some(())
}
