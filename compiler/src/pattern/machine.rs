//! Turns a tree into operations.
//!
//! A node is emitted after what follows it, so it knows its `next` and no jumps are needed. In an
//! unrolled repeat, an earlier round therefore has higher indexes than a later one.

use argwall_core::pattern::program::{op, words};
use argwall_core::pattern::syntax::UNBOUNDED;
use foldhash::HashMap;

use super::alphabet::ClassPartition;
use super::error::PatternFault;
use super::tree::{PatternNode, peek};
use super::{Effort, put_section};

/// The most operations, counts or backtracking cells: indexes take 16 bits.
const MAX_INDEX: usize = u16::MAX as usize;
/// For threads, a set with a count up to this is cheaper unrolled than as a run.
const SHORT_RUN: u32 = 3;

/// What the operations are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NfaUse {
    /// To be made into a table: every repeat is unrolled.
    Table,
    /// Counted sets are runs, and other repeats are unrolled.
    Threads,
    /// Nothing is unrolled, and order and captures count.
    Backtrack,
}

#[derive(Clone, Copy)]
pub(super) struct NfaOp {
    pub code: u8,
    pub flags: u8,
    pub next: usize,
    pub a: usize,
    pub b: usize,
}

pub(super) struct Nfa {
    pub ops: Vec<NfaOp>,
    pub start: usize,
    pub anchored: bool,
    pub counts: Vec<[u32; 3]>,
    pub cells: usize,
}

/// The bitmap of each lookaround, or its position among those of a table, by the address of its node.
pub(super) type Bitmaps = HashMap<*const PatternNode, usize>;

/// About how many operations `node` takes when unrolled, without the bodies of its lookarounds.
/// The ring of a run counts too, at four words for an operation.
pub(super) fn unrolled_size(node: &PatternNode, target: NfaUse) -> usize {
    match node {
        PatternNode::Look { .. } => 1,
        PatternNode::Repeat { body, min, max, .. } if is_run(body, *min, *max, target) => {
            1 + words::ring_bits(*min) as usize / 128
        }
        PatternNode::Repeat { body, min, max, .. } => (unrolled_size(body, target)
            .saturating_add(1))
        .saturating_mul(rounds(*min, *max) as usize),
        _ => {
            let sizes = node.children().iter().map(|child| unrolled_size(child, target));
            let splits = if let PatternNode::Choice(branches) = node { branches.len() } else { 0 };
            sizes.fold(splits, usize::saturating_add).max(1)
        }
    }
}

/// The copies of its body in an unrolled repeat.
fn rounds(min: u32, max: u32) -> u32 {
    if max == UNBOUNDED { min.max(1) } else { max }
}

fn is_run(body: &PatternNode, min: u32, max: u32, target: NfaUse) -> bool {
    matches!(body, PatternNode::Set(_))
        && match target {
            NfaUse::Table => false,
            NfaUse::Threads => rounds(min, max) > SHORT_RUN,
            NfaUse::Backtrack => true,
        }
}

impl Nfa {
    pub fn new(
        tree: &PatternNode,
        target: NfaUse,
        backward: bool,
        bitmaps: &Bitmaps,
        effort: &mut Effort,
    ) -> Result<Self, PatternFault> {
        let mut cells = 0;
        tree.visit(&mut |node| {
            if let PatternNode::Capture { index, .. } | PatternNode::Reference(index) = node {
                cells = cells.max(2 * index + 2);
            }
        });
        let anchored = tree.is_anchored(backward);
        let machine = Self { ops: Vec::new(), start: 0, anchored, counts: Vec::new(), cells };
        let mut emitter =
            Emitter { machine, target, backward, bitmaps, effort, rivalry: Vec::new() };
        let end = emitter.push(op::MATCH, 0, 0, 0, 0)?;
        emitter.machine.start = emitter.node(tree, end)?;
        if target == NfaUse::Backtrack && emitter.machine.cells > MAX_INDEX {
            return Err(PatternFault::TooLarge);
        }
        Ok(emitter.machine)
    }

    pub fn encode(&self, alphabet: &ClassPartition) -> Vec<u8> {
        let set_bytes = alphabet.classes.div_ceil(8);
        let (mut sets, mut places, mut ops) = (Vec::new(), HashMap::default(), Vec::new());
        for &NfaOp { code, flags, next, mut a, b } in &self.ops {
            if let op::SET | op::PEEK | op::RUN = code {
                a = *places.entry(a).or_insert_with(|| {
                    let start = sets.len();
                    sets.resize(start + set_bytes, 0u8);
                    for &class in &alphabet.members[a] {
                        sets[start + usize::from(class / 8)] |= 1 << (class % 8);
                    }
                    start / set_bytes
                });
            }
            ops.extend([code, flags]);
            ops.extend([next, a, b].map(|field| (field as u16).to_le_bytes()).as_flattened());
        }
        let mut out = Vec::from((self.start as u16).to_le_bytes());
        out.push(self.anchored.into());
        out.extend((set_bytes as u16).to_le_bytes());
        out.extend((self.cells as u32).to_le_bytes());
        put_section(&mut out, sets);
        put_section(&mut out, self.counts.as_flattened().iter().flat_map(|n| n.to_le_bytes()));
        out.extend(ops);
        out
    }
}

struct Emitter<'a, 'b> {
    machine: Nfa,
    target: NfaUse,
    backward: bool,
    bitmaps: &'a Bitmaps,
    effort: &'a mut Effort<'b>,
    /// For each operation, the optional rounds of the repeat that chose its rivals.
    rivalry: Vec<u32>,
}

impl Emitter<'_, '_> {
    /// Emits `node` to go on at `next`, and returns its first operation.
    fn node(&mut self, node: &PatternNode, next: usize) -> Result<usize, PatternFault> {
        self.effort.spend(12)?;
        let direction = if self.backward { op::BACKWARD } else { 0 };
        match node {
            PatternNode::Set(set) => {
                self.push(op::SET, direction, next, *set, self.machine.ops.len())
            }
            PatternNode::Peek { set, answers } => {
                let mirror = self.backward && self.target != NfaUse::Backtrack;
                let answers = if mirror { peek::mirrored(*answers) } else { *answers };
                self.push(op::PEEK, answers, next, *set, 0)
            }
            PatternNode::Sequence(items) if self.backward => {
                items.iter().try_fold(next, |next, item| self.node(item, next))
            }
            PatternNode::Sequence(items) => {
                items.iter().try_rfold(next, |next, item| self.node(item, next))
            }
            PatternNode::Choice(branches) => {
                let (last, earlier) = branches.split_last().expect("a choice has branches");
                earlier.iter().try_rfold(self.node(last, next)?, |otherwise, branch| {
                    let first = self.node(branch, next)?;
                    self.push(op::SPLIT, 0, first, otherwise, 0)
                })
            }
            PatternNode::Capture { body, index } => {
                let entry = usize::from(self.backward);
                let leave = self.push(op::SAVE, 0, next, 2 * index + 1 - entry, 0)?;
                let first = self.node(body, leave)?;
                self.push(op::SAVE, 0, first, 2 * index + entry, 0)
            }
            PatternNode::Reference(index) => {
                self.push(op::REFERENCE, direction, next, 2 * index, 0)
            }
            PatternNode::Look { body, behind, negated } => {
                let a = if self.target == NfaUse::Backtrack {
                    let outer = std::mem::replace(&mut self.backward, *behind);
                    let first = self.node(body, 0)?;
                    self.backward = outer;
                    first
                } else {
                    self.bitmaps[&std::ptr::from_ref(node)]
                };
                self.push(op::LOOK, if *negated { op::NEGATED } else { 0 }, next, a, 0)
            }
            &PatternNode::Repeat { ref body, min, max, lazy, ref captures } => {
                let flags = direction | if lazy { op::LAZY } else { 0 };
                match **body {
                    PatternNode::Set(set) if is_run(body, min, max, self.target) => {
                        let ring = words::RUN + words::ring_bits(min) as usize / 32;
                        let cells = if self.target == NfaUse::Threads { ring } else { 0 };
                        let count = self.count(min, max, cells);
                        self.push(op::RUN, flags, next, set, count)
                    }
                    _ if self.target == NfaUse::Backtrack => {
                        let cells = (2 * captures.start, 2 * captures.end);
                        self.ordered_loop(body, (min, max), flags, cells, next)
                    }
                    _ => self.unrolled(body, min, max, next),
                }
            }
        }
    }

    fn unrolled(
        &mut self,
        body: &PatternNode,
        min: u32,
        max: u32,
        exit: usize,
    ) -> Result<usize, PatternFault> {
        let (mut next, mut required) = (exit, min);
        if max == UNBOUNDED {
            let again = self.push(op::SPLIT, 0, 0, exit, 0)?;
            let first = self.node(body, again)?;
            self.machine.ops[again].next = first;
            (next, required) = if min == 0 { (again, 0) } else { (first, min - 1) };
        } else {
            let last_round = self.machine.ops.len();
            for _ in min..max {
                let round = self.machine.ops.len();
                let first = self.node(body, next)?;
                // A thread in an earlier optional round can do all that its twin in a later one
                // can, so the two are rivals. Of nested repeats, the longest decides.
                for index in round..self.machine.ops.len() {
                    if self.machine.ops[index].code == op::SET && self.rivalry[index] < max - min {
                        self.rivalry[index] = max - min;
                        self.machine.ops[index].b = index - round + last_round;
                    }
                }
                next = self.push(op::SPLIT, 0, first, exit, 0)?;
            }
        }
        (0..required).try_fold(next, |next, _| self.node(body, next))
    }

    /// A repeat for backtracking. Each round unsets the cells `from..to`.
    fn ordered_loop(
        &mut self,
        body: &PatternNode,
        (min, max): (u32, u32),
        flags: u8,
        (from, to): (usize, usize),
        exit: usize,
    ) -> Result<usize, PatternFault> {
        let choose = self.push(op::SPLIT, 0, 0, 0, 0)?;
        let emitted = self.machine.ops.len();
        let mut round = self.node(body, choose)?;
        self.effort.spend(self.machine.ops.len() - emitted)?;
        if from < to {
            round = self.push(op::CLEAR, 0, round, from, to)?;
        }
        // Where no round can be empty, `*` and `+` need no cells, which saves stack.
        if min <= 1 && max == UNBOUNDED && body.width().0 > 0 {
            let (next, a) = if flags & op::LAZY == 0 { (round, exit) } else { (exit, round) };
            self.machine.ops[choose] = NfaOp { code: op::SPLIT, flags: 0, next, a, b: 0 };
            return Ok(if min == 0 { choose } else { round });
        }
        let cell = self.machine.cells;
        let b = self.count(min, max, 2);
        let a = self.push(op::ROUND, 0, round, cell, 0)?;
        self.machine.ops[choose] = NfaOp { code: op::LOOP, flags, next: exit, a, b };
        self.push(op::CLEAR, 0, choose, cell, cell + 1)
    }

    fn count(&mut self, min: u32, max: u32, cells: usize) -> usize {
        self.machine.counts.push([min, max, self.machine.cells as u32]);
        self.machine.cells += cells;
        self.machine.counts.len() - 1
    }

    fn push(
        &mut self,
        code: u8,
        flags: u8,
        next: usize,
        a: usize,
        b: usize,
    ) -> Result<usize, PatternFault> {
        let index = self.machine.ops.len();
        if index == MAX_INDEX {
            return Err(PatternFault::TooLarge);
        }
        self.machine.ops.push(NfaOp { code, flags, next, a, b });
        self.rivalry.push(1);
        Ok(index)
    }
}
