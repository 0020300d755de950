//! The one-pass check for arguments that a host holds as values rather than as text.
//!
//! It follows the same plans, and has the same one duty: the evaluator must accept, unchanged, the
//! compact JSON text of whatever it accepts. A string is read only if its plan needs more than its
//! size.

use super::checker::{ChildrenSeen, PlanChecker};
use super::distinct::{self, Hashes, NearHashes, ValueHash};
use super::number::NumberParts;
use super::windows::Tail;
use super::{DEPTH, Scratch};
use crate::Budget;
use crate::image::Tool;
use crate::image::keys::{self, KeyDigest};
use crate::image::layout::Ref;
use crate::image::plan::fault::{STOP, UNSURE};
use crate::image::plan::{
    Container, KeyEntry, MOST_TAGS, Plan, ShallowCall, ShallowMember, SpeltKey, Tag, rank,
};
use crate::json::lex::same_short_bytes;

/// Dearer calls are left to the text, which a host can check without holding its values still.
const STEPS: u64 = 1 << 19;
/// The most JSON text that a byte of a string can become: `\u0000`.
const ESCAPED_BYTES: u64 = 6;
/// The most that a value adds besides its strings: a double, a key's quotes, a colon and a comma.
const VALUE_BYTES: u64 = 28;

/// A handle on a value of the host's, which must not change during a check.
pub trait Tree<'a>: Copy {
    /// The items of an array.
    type Items: ExactSizeIterator<Item = Self>;
    /// The members of an object. No two keys may be equal; `None` is one that is not for this check.
    type Members: Iterator<Item = (Option<&'a str>, Self)> + Clone;

    /// What the value is. `None` ends the check with no answer.
    fn read(self) -> Option<TreeNode<'a, Self::Items, Self::Members>>;

    /// Gives `check` the JSON text that the host would write for this number.
    fn spell(self, check: impl FnOnce(&[u8]) -> Option<()>) -> Option<()>;

    /// For a well-formed string that would be dear to [`read`](Self::read), and whose text
    /// `is_unread`, its number of characters.
    #[inline(always)]
    fn count_characters(self, _is_unread: impl FnOnce() -> bool) -> Option<usize> {
        None
    }
}

/// One value of a [`Tree`].
pub enum TreeNode<'a, Items, Members> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// A number that is spelt with neither fraction nor exponent.
    Integer(i64),
    /// A double that is spelt with a fraction or an exponent, in digits that read back as itself.
    Float(f64),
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
        self.accepts_tree_with(root, &mut ())
    }

    /// The same, with memory for long lists under `uniqueItems`.
    #[inline]
    pub fn accepts_tree_with<'a>(self, root: impl Tree<'a>, scratch: &mut dyn Scratch) -> bool {
        walk(self, root, scratch).is_some()
    }
}

/// What is left of an open container.
enum Rest<Items, Members> {
    Items(Items),
    Members(Members),
}

struct OpenNode<'p, Items, Members> {
    rest: Rest<Items, Members>,
    plan: &'p Container,
    seen: ChildrenSeen,
    size: u32,
    /// The member that is likely to come next.
    expected: Ref,
}

/// The faults of a scalar, or the children of a container.
enum Reading<Items, Members> {
    Scalar(u64),
    Container(Rest<Items, Members>),
}

/// A child that is a container, with its plan and its own children.
type Inner<'a, 'p, T> = (T, &'p Plan, Rest<<T as Tree<'a>>::Items, <T as Tree<'a>>::Members>);

struct Walk<'p, 's> {
    checker: PlanChecker<'p>,
    scratch: &'s mut dyn Scratch,
    /// The bytes of the strings so far. Whatever reads one first makes sure that they are within
    /// `most_bytes`, so a tree that shares its parts cannot take long either.
    text_bytes: u64,
    most_bytes: u64,
    values_left: u32,
}

#[inline(never)]
fn walk<'a, T: Tree<'a>>(tool: Tool<'_>, root: T, scratch: &mut dyn Scratch) -> Option<()> {
    let (image, limits) = (tool.image, tool.limits());
    let budget = Budget::new(limits.steps.map_or(STEPS, |steps| steps.min(STEPS)));
    let mut walk = Walk {
        checker: PlanChecker { image, budget },
        scratch,
        text_bytes: 0,
        most_bytes: limits.bytes.into(),
        values_left: limits.values,
    };
    walk.take_value()?;
    if tool.record.shallow.is_some() {
        let TreeNode::Object(mut members) = root.read()? else { return None };
        let (object, declared) = ShallowCall::at(image, tool.record.shallow)?;
        let (seen, is_whole) = walk.first_members::<T>(declared, &mut members)?;
        let size = seen.members.count_ones();
        walk.values_left = walk.values_left.checked_sub(size)?;
        let faults = if is_whole {
            walk.checker.container(object, &seen, || size as usize)
        } else {
            let rest = Rest::Members(members);
            walk.containers::<T>(
                OpenNode { rest, plan: object, seen, size, expected: Ref::NONE },
                limits.depth,
            )?
        };
        return walk.end(faults, limits.values);
    }
    let plan = image.optional_record(tool.record.plan)?;
    let faults = match walk.read(plan, root)? {
        Reading::Scalar(faults) => faults,
        Reading::Container(rest) => {
            let root = walk.open(plan, root, rest).filter(|_| limits.depth > 0)?;
            walk.containers::<T>(root, limits.depth)?
        }
    };
    walk.end(faults, limits.values)
}

/// Whether every spelling of `number` is sure to have no faults. Its digits are within half a unit
/// in its last place, and the product and the bounds are rounded too; the margin covers all three.
#[inline(always)]
fn has_no_faults(plan: &Plan, number: f64) -> bool {
    if plan.takes_any_number != 0 {
        return number.is_finite();
    }
    let (rank, margin) = (number * rank::ONE as f64, 4.0 * f64::EPSILON);
    let (least, most) = (plan.min_rank.get() as f64, plan.max_rank.get() as f64);
    let is_within = rank - rank.abs() * margin >= least && rank + rank.abs() * margin <= most;
    let is_small = number.abs() < 10_u64.pow(rank::WHOLE_DIGITS as u32) as f64;
    is_within && is_small && plan.step.get() == 0
}

/// `None` if the call can no longer be accepted.
#[inline(always)]
fn add_faults(seen: &mut ChildrenSeen, faults: u64) -> Option<()> {
    seen.faults |= faults;
    (faults & STOP == 0).then_some(())
}

/// Whether the `length` bytes of `spelling` are `key`, in quotes and with a colon.
#[inline(always)]
fn is_spelt(spelling: &[u8; 32], length: u8, key: &[u8]) -> bool {
    usize::from(length) == key.len() + 3
        && spelling.get(1..key.len() + 1).is_some_and(|name| same_short_bytes(name, key))
}

impl<'p> Walk<'p, '_> {
    /// Reads the root's members for as long as they are among the `declared` and are scalars, and says
    /// whether that is all of them. Most calls then need no stack.
    #[inline(always)]
    fn first_members<'a, T: Tree<'a>>(
        &mut self,
        declared: &[ShallowMember],
        members: &mut T::Members,
    ) -> Option<(ChildrenSeen, bool)> {
        let (mut seen, mut later) = (ChildrenSeen::default(), declared.iter());
        loop {
            let mut rest = members.clone();
            let Some((key, value)) = rest.next() else { return Some((seen, true)) };
            let key = key?.as_bytes();
            let is_sent = |member: &ShallowMember| is_spelt(&member.spelling, member.length, key);
            let Some(member) = ShallowMember::find(&mut later, &declared, is_sent) else { break };
            match self.read(self.checker.image.record(member.plan).ok()?, value)? {
                Reading::Scalar(0) => {}
                Reading::Scalar(faults) => add_faults(&mut seen, faults)?,
                Reading::Container(_) => break,
            }
            self.count_text(key.len());
            (*members, seen.members) = (rest, seen.members | member.bit.get());
        }
        Some((seen, false))
    }

    /// Reads the rest of `root`, and gives its faults.
    #[inline(never)]
    fn containers<'a, T: Tree<'a>>(
        &mut self,
        root: OpenNode<'p, T::Items, T::Members>,
        most_depth: u32,
    ) -> Option<u64> {
        let mut stack = heapless::Vec::<_, DEPTH>::new();
        stack.push(root).ok()?;
        loop {
            let frame = stack.last_mut()?;
            if let Some((value, plan, rest)) = self.children::<T>(frame)? {
                (stack.len() < most_depth as usize).then_some(())?;
                stack.push(self.open(plan, value, rest)?).ok()?;
                continue;
            }
            let faults = self.checker.container(frame.plan, &frame.seen, || frame.size as usize);
            (faults & STOP == 0).then_some(())?;
            stack.pop();
            let Some(outer) = stack.last_mut() else { return Some(faults) };
            outer.seen.faults |= faults;
        }
    }

    #[inline(always)]
    fn open<'a, T: Tree<'a>>(
        &mut self,
        plan: &Plan,
        value: T,
        rest: Rest<T::Items, T::Members>,
    ) -> Option<OpenNode<'p, T::Items, T::Members>> {
        let place = if let Rest::Items(_) = rest { plan.array } else { plan.object };
        let mut plan: &Container = self.checker.image.record(place).ok()?;
        let mut faults = 0;
        match &rest {
            Rest::Items(_) if plan.is_distinct != 0 && !self.are_distinct(value)? => {
                faults = plan.repeat_fault()
            }
            Rest::Members(members) if plan.tag.is_some() => {
                plan = self.by_tags::<T>(plan, members)?
            }
            _ => {}
        }
        let seen =
            ChildrenSeen { faults: faults | u64::from(plan.faults), ..ChildrenSeen::default() };
        (seen.faults & STOP == 0).then_some(OpenNode {
            rest,
            plan,
            seen,
            size: 0,
            expected: plan.first,
        })
    }

    /// Reads to the end of the container, or to a child that is a container.
    #[inline(always)]
    fn children<'a, T: Tree<'a>>(
        &mut self,
        frame: &mut OpenNode<'p, T::Items, T::Members>,
    ) -> Option<Option<Inner<'a, 'p, T>>> {
        let (image, container, seen) = (self.checker.image, frame.plan, &mut frame.seen);
        // A loop for each kind, so that the processor predicts their values apart.
        match &mut frame.rest {
            Rest::Members(members) => {
                for (key, member) in members {
                    let key = key?;
                    self.take_value()?;
                    let (entry, plan, faults) = self.member(container, frame.expected, key)?;
                    if let Some(entry) = entry {
                        frame.expected = entry.next;
                        seen.members |= entry.bit.get();
                        seen.count = seen.count.wrapping_add(entry.tally.into());
                    }
                    (seen.faults, frame.size) = (seen.faults | faults, frame.size + 1);
                    let plan = image.record(plan).ok()?;
                    match self.read(plan, member)? {
                        Reading::Scalar(0) => {}
                        Reading::Scalar(faults) => add_faults(seen, faults)?,
                        Reading::Container(rest) => return Some(Some((member, plan, rest))),
                    }
                }
            }
            Rest::Items(items) => {
                let mut plan = image.record(container.others).ok()?;
                for item in items {
                    self.take_value()?;
                    if container.is_irregular != 0 {
                        seen.count_finding(container);
                        plan = self.checker.item(container, frame.size)?;
                    }
                    (seen.count, frame.size) = (frame.size + 1, frame.size + 1);
                    match self.read(plan, item)? {
                        Reading::Scalar(0) => {}
                        Reading::Scalar(faults) => add_faults(seen, faults)?,
                        Reading::Container(rest) => return Some(Some((item, plan, rest))),
                    }
                }
            }
        }
        Some(None)
    }

    /// [`PlanChecker::member`]. As in text, the key is first compared with the one that is likely, and the
    /// processor goes on with that one's plan meanwhile.
    #[inline(always)]
    fn member(
        &mut self,
        object: &Container,
        expected: Ref,
        key: &str,
    ) -> Option<(Option<&'p KeyEntry>, Ref, u64)> {
        let key = key.as_bytes();
        self.count_text(key.len());
        if expected.is_some()
            && let Ok(likely) = self.checker.image.record::<SpeltKey>(expected)
            && is_spelt(&likely.spelling, likely.length, key)
        {
            return Some((Some(&likely.entry), likely.entry.operand, likely.entry.faults.get()));
        }
        if !object.first.is_some() && object.is_irregular == 0 {
            return Some((None, object.others, 0));
        }
        self.has_room(0).then_some(())?;
        Some(self.checker.member(object, KeyDigest::new(key), key))
    }

    #[inline(always)]
    fn read<'a, T: Tree<'a>>(
        &mut self,
        plan: &Plan,
        value: T,
    ) -> Option<Reading<T::Items, T::Members>> {
        let lengths = plan.min_length.get() as usize..=plan.max_length.get() as usize;
        let counted = value.count_characters(|| !PlanChecker::reads_strings(plan));
        if let Some(characters) = counted.filter(|count| lengths.contains(count)) {
            self.count_text(characters);
            return self.has_room(0).then_some(Reading::Scalar(0));
        }
        let mut literal = |which: usize| {
            let tests = *plan.literal_tests.get(which)?;
            Some(if tests.is_some() { self.checker.literal(tests) } else { 0 })
        };
        Some(Reading::Scalar(match value.read()? {
            TreeNode::Null => literal(0)?,
            TreeNode::Boolean(truth) => literal(1 + usize::from(truth))?,
            TreeNode::String(text) => {
                self.count_text(text.len());
                if PlanChecker::takes_length(plan, text.len(), || false) {
                    0
                } else {
                    self.string(plan, text)
                }
            }
            TreeNode::Integer(number) if PlanChecker::takes_integer(plan, number) => 0,
            TreeNode::Float(number) if has_no_faults(plan, number) => 0,
            TreeNode::Integer(number) => {
                self.checker.integer(plan, number).or_else(|| self.number(plan, value))?
            }
            TreeNode::Float(_) | TreeNode::Number => self.number(plan, value)?,
            TreeNode::Array(items) => return Some(Reading::Container(Rest::Items(items))),
            TreeNode::Object(members) => return Some(Reading::Container(Rest::Members(members))),
        }))
    }

    #[inline(always)]
    fn string(&mut self, plan: &Plan, text: &str) -> u64 {
        if !self.has_room(0) {
            return UNSURE;
        }
        self.checker.plain_string(plan, text.as_bytes())
    }

    #[inline(always)]
    fn take_value(&mut self) -> Option<()> {
        self.values_left.checked_sub(1).map(|left| self.values_left = left)
    }

    #[inline(always)]
    fn count_text(&mut self, bytes: usize) {
        // With `Limits::MAX` values, the sum could wrap only for a string of 256 GiB.
        self.text_bytes = self.text_bytes.wrapping_add(bytes as u64);
    }

    /// Whether the strings so far and so many values are within the limit, even as all escapes.
    #[inline(always)]
    fn has_room(&self, values: u32) -> bool {
        let beside = u64::from(values) * VALUE_BYTES;
        self.text_bytes <= self.most_bytes
            && self.text_bytes * ESCAPED_BYTES + beside <= self.most_bytes
    }

    #[inline(always)]
    fn end(&self, faults: u64, most_values: u32) -> Option<()> {
        (faults == 0 && self.has_room(most_values - self.values_left)).then_some(())
    }

    #[inline(never)]
    fn number<'a>(&mut self, plan: &Plan, value: impl Tree<'a>) -> Option<u64> {
        let mut faults = None;
        value.spell(|text| {
            // A double or a 64-bit integer is within the bytes of any value.
            self.count_text(text.len().saturating_sub(24));
            self.has_room(0).then_some(())?;
            let mut tail = Tail::EMPTY;
            tail.fill(text);
            let window = text.first_chunk().or(tail.last(text.len()).first_chunk())?;
            let number = NumberParts::medium(window).or_else(|| NumberParts::any(text))?;
            (number.length == text.len()).then_some(())?;
            faults = Some(self.checker.number(plan, number, window, text));
            Some(())
        })?;
        faults
    }

    /// Whether the items of `array` are sure to differ.
    #[inline(never)]
    fn are_distinct<'a, T: Tree<'a>>(&mut self, array: T) -> Option<bool> {
        let TreeNode::Array(items) = array.read()? else { return None };
        let mut near = NearHashes::new();
        let mut hashes = Hashes::new(&mut near, self.scratch, 2 * items.len(), items.len());
        let mut count = 0;
        for item in items {
            count += 1;
            hashes.push(hash(item, &mut self.checker.budget)?)?;
        }
        Some(hashes.pop_distinct(count))
    }

    /// The container that the object's tags choose. They are checked later, like any member.
    #[inline(never)]
    fn by_tags<'a, T: Tree<'a>>(
        &mut self,
        mut plan: &'p Container,
        members: &T::Members,
    ) -> Option<&'p Container> {
        let image = self.checker.image;
        for _ in 0..MOST_TAGS {
            let tag: &Tag = image.record(plan.tag).ok()?;
            let mut chosen = tag.absent;
            for (key, value) in members.clone() {
                self.checker.budget.spend(1).ok()?;
                let key = key?.as_bytes();
                if tag.is_first_key != 0 {
                    let entry = keys::find(image, &tag.values, key);
                    chosen = entry.map_or(tag.unlisted, |entry| entry.operand);
                    break;
                } else if key.len() == tag.key.entry.length.get() as usize
                    && KeyDigest::new(key).names(image, &tag.key.entry, key)
                {
                    let entry = match value.read()? {
                        TreeNode::String(name) => keys::find(image, &tag.values, name.as_bytes()),
                        _ => None,
                    };
                    chosen = entry.map_or(tag.unlisted, |entry| entry.operand);
                    break;
                } else if !tag.absent.is_some() {
                    break;
                }
            }
            if !chosen.is_some() {
                return Some(plan);
            }
            plan = image.record(chosen).ok()?;
            if !plan.tag.is_some() {
                return Some(plan);
            }
        }
        None
    }
}

/// A hash that equal values share.
fn hash<'a, T: Tree<'a>>(mut value: T, budget: &mut Budget) -> Option<u64> {
    let (mut hash, mut stack) =
        (ValueHash::default(), heapless::Vec::<Rest<T::Items, T::Members>, DEPTH>::new());
    let of_string = |text: &str, budget: &mut Budget| {
        budget.spend(text.len() as u64 / 8).ok().map(|()| distinct::of_string(text.as_bytes()))
    };
    loop {
        budget.spend(4).ok()?;
        match value.read()? {
            TreeNode::String(text) => hash.scalar(of_string(text, budget)?),
            TreeNode::Null => hash.scalar(3),
            TreeNode::Boolean(truth) => hash.scalar(1 + u64::from(truth)),
            TreeNode::Integer(_) | TreeNode::Float(_) | TreeNode::Number => {
                value.spell(|text| distinct::of_number(text).map(|number| hash.scalar(number)))?;
            }
            TreeNode::Array(items) => {
                stack.push(Rest::Items(items)).ok().map(|()| hash.open(b'['))?
            }
            TreeNode::Object(members) => {
                stack.push(Rest::Members(members)).ok().map(|()| hash.open(b'{'))?
            }
        }
        value = loop {
            let next = match stack.last_mut() {
                None => return Some(hash.sum),
                Some(Rest::Items(items)) => items.next(),
                Some(Rest::Members(members)) => match members.next() {
                    Some((key, member)) => {
                        hash.key(of_string(key?, budget)?);
                        Some(member)
                    }
                    None => None,
                },
            };
            match next {
                Some(next) => break next,
                None => hash.close(),
            }
            stack.pop();
        };
    }
}
