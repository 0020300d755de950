//! Turns a machine into a DFA table by the subset construction, or gives up early.
//!
//! A state is the operations that its threads have reached, before any split or peek is followed,
//! together with the class just read. Peeks are then decided with the next class in hand.

use argwall_core::pattern::program::{DEAD, EDGE, FOUND, HAS_RUNS, Run, engine, op};
use foldhash::HashMap;

use super::Effort;
use super::alphabet::ClassPartition;
use super::error::PatternFault;
use super::lookarounds::{Lists, Lookaround, Readers};
use super::machine::{Bitmaps, Nfa, NfaUse, unrolled_size};
use super::tree::PatternNode;
use crate::sort;

/// When to give up.
#[derive(Clone, Copy)]
pub(super) struct TableLimits {
    pub bytes: usize,
    pub operations: usize,
    /// What is left of it, for a table and those of its lookarounds.
    pub work: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TableUse {
    Search,
    /// To say where matches end, or read backward where they start.
    Mark {
        backward: bool,
    },
    /// To say whether a match starts just here.
    Lookahead,
}

/// A cell: the next state, above a bit that says whether a match ends before the class is read.
type Cell = u32;

/// An operation, below the number of its conditions among the [`Readers`].
type Thread = u32;
const OPERATION: Thread = 0xFFFF;
/// The operation that ends a match, with no conditions.
const MATCHED: Thread = 0;

pub(super) struct Table {
    /// A row for each state.
    cells: Vec<Cell>,
    classes: usize,
    /// The first state, by the class before. Only a lookahead has more than that of [`EDGE`].
    pub starts: Vec<u32>,
    marking: bool,
}

impl Table {
    /// The table of `tree`, unless it is beyond the allowance.
    pub fn build(
        tree: &PatternNode,
        usage: TableUse,
        alphabet: &ClassPartition,
        allowance: &mut TableLimits,
        effort: &mut Effort,
    ) -> Result<Option<Self>, PatternFault> {
        if unrolled_size(tree, NfaUse::Table) > allowance.operations {
            return Ok(None);
        }
        let (mut looks, mut positions) = (Vec::new(), Bitmaps::default());
        for node in tree.lookarounds() {
            let &PatternNode::Look { ref body, behind, negated } = node else { continue };
            // A mark cannot wait for a condition, and a lookahead has not read what is behind it.
            if usage != TableUse::Search && (usage != TableUse::Lookahead || behind) {
                return Ok(None);
            }
            let inner =
                if behind { TableUse::Mark { backward: false } } else { TableUse::Lookahead };
            let Some(table) = Self::build(body, inner, alphabet, allowance, effort)? else {
                return Ok(None);
            };
            positions.insert(node, looks.len());
            looks.push(Lookaround { table, behind, negated });
        }
        let backward = usage == TableUse::Mark { backward: true };
        let mut machine = Nfa::new(tree, NfaUse::Table, backward, &positions, effort)?;
        machine.anchored |= usage == TableUse::Lookahead;
        let mut subsets = Subsets {
            machine: &machine,
            alphabet,
            allowance: *allowance,
            marking: matches!(usage, TableUse::Mark { .. }),
            states: Lists::default(),
            readers: Readers::new(&looks),
            visited: vec![0; machine.ops.len()],
            stamp: 0,
            work: 0,
        };
        let explored = subsets.explore(usage == TableUse::Lookahead);
        effort.spend(subsets.all_work())?;
        allowance.work = allowance.work.saturating_sub(subsets.all_work());
        let Some(mut table) = explored else { return Ok(None) };
        // Each round costs little, and the first finds nearly all that there is to merge.
        for _ in 0..4 {
            effort.spend(4 * table.cells.len())?;
            if !merge_equal_states(&mut table) {
                break;
            }
        }
        Ok((table.width() * table.cells.len() <= allowance.bytes).then_some(table))
    }

    pub fn cell(&self, state: u32, class: usize) -> Cell {
        self.cells[state as usize * self.classes + class]
    }

    pub fn states(&self) -> usize {
        self.cells.len() / self.classes
    }

    /// The bytes of a cell in a program.
    fn width(&self) -> usize {
        let values = self.states() << usize::from(self.marking);
        if values <= 1 << 8 { 1 } else { 2 }
    }

    /// The engine and the body of its pass.
    pub fn encode(&self, runs: &[Run]) -> (u8, Vec<u8>) {
        let (states, width) = (self.states(), self.width());
        let start = self.starts[EDGE] as u16 | if runs.is_empty() { 0 } else { HAS_RUNS };
        let mut body = [states as u16, start].map(u16::to_le_bytes).concat();
        for class in 0..self.classes {
            for cell in self.cells[class..].iter().step_by(self.classes) {
                body.extend(&(cell >> u32::from(!self.marking)).to_le_bytes()[..width]);
            }
        }
        body.extend(bytemuck::cast_slice::<_, u8>(runs));
        body.extend((!runs.is_empty()).then_some(runs.len() as u8));
        (if width == 1 { engine::NARROW_TABLE } else { engine::WIDE_TABLE }, body)
    }
}

struct Subsets<'a> {
    machine: &'a Nfa,
    alphabet: &'a ClassPartition,
    allowance: TableLimits,
    marking: bool,
    /// Each is its threads in order, then the number of its lookbehinds, then the class before.
    states: Lists,
    readers: Readers<'a>,
    visited: Vec<u32>,
    stamp: u32,
    work: usize,
}

impl Subsets<'_> {
    fn all_work(&self) -> usize {
        self.work + self.states.work + self.readers.sets.work
    }

    /// `None` once the table is too much work, or a thread could not hold its conditions.
    fn may_go_on(&self) -> Option<()> {
        (self.all_work() <= self.allowance.work && self.readers.sets.all.len() < 1 << 16)
            .then_some(())
    }

    fn explore(&mut self, starts_anywhere: bool) -> Option<Table> {
        let (classes, looks) = (self.alphabet.classes, self.readers.looks);
        let start_after = |look: &Lookaround, class| look.table.starts.get(class).copied();
        let before_like = self.look_alike(|answers| answers >> 2 != answers & 3, &|class| {
            looks
                .iter()
                .filter(|look| !look.behind)
                .filter_map(|it| start_after(it, class))
                .collect()
        })?;
        let after_like = self
            .look_alike(|answers| (answers >> 1 ^ answers) & 5 != 0, &|class| {
                Vec::from_iter(looks.iter().any(|look| look.behind).then_some(class as u32))
            })?;
        let mut cells = [DEAD, FOUND].map(|state| vec![(state as Cell) << 1; classes]).concat();
        self.states.all = vec![Vec::new(); 2];
        let (first, behind) = (self.machine.start as Thread, self.readers.behind());
        let befores = &before_like[..if starts_anywhere { classes } else { EDGE + 1 }];
        let starts =
            befores.iter().map(|&it| self.states.id(&[first, behind, it as u32])).collect();
        let mut passed = vec![Vec::new(); classes];
        let mut matched = vec![false; classes];
        let (mut key, mut stack) = (Vec::new(), Vec::new());
        while let Some(state) = self.states.all.get_mut(cells.len() / classes).map(std::mem::take) {
            let [ref threads @ .., behind, before] = state[..] else { return None };
            for class in 0..classes {
                let like = after_like[class];
                if like == class {
                    stack.extend(threads);
                    let around = (behind, before as usize, class);
                    matched[class] = self.follow(&mut stack, around, &after_like, &mut passed)?;
                }
                self.successor(&mut passed[class], class, &mut key);
                let is_found = matched[like] || class == EDGE && key.contains(&MATCHED);
                let next = if is_found && !self.marking {
                    FOUND as u32
                } else if class == EDGE || key.is_empty() {
                    DEAD as u32
                } else {
                    key.extend([self.readers.after(behind, class)?, before_like[class] as u32]);
                    self.states.id(&key)
                };
                cells.push(next << 1 | u32::from(matched[like] && self.marking));
                self.may_go_on()?;
            }
            // Merging may yet halve the table. A marking cell has 15 bits for the state.
            let states = self.states.all.len();
            (states * classes <= 2 * self.allowance.bytes && states < 1 << 15).then_some(())?;
        }
        Some(Table { cells, classes, starts, marking: self.marking })
    }

    /// For each class, the first one that no peek which `looks` at that side tells from it, nor what the
    /// lookarounds `see` of it.
    fn look_alike(
        &mut self,
        looks: fn(u8) -> bool,
        see: &dyn Fn(usize) -> Vec<u32>,
    ) -> Option<Vec<usize>> {
        let peeks = self.machine.ops.iter().filter(|op| op.code == op::PEEK && looks(op.flags));
        let mut sets: Vec<_> = peeks.map(|op| op.a).collect();
        sort::by(&mut sets, Ord::cmp);
        sets.dedup();
        self.work += self.alphabet.classes * (20 + 4 * (sets.len() + self.readers.looks.len()));
        self.may_go_on()?;
        let (mut views, mut firsts) = (Lists::default(), Vec::new());
        let first_like = |class| {
            let mut seen = see(class);
            seen.extend(sets.iter().map(|set| u32::from(self.alphabet.holds(*set, class))));
            let view = views.id(&seen) as usize;
            firsts.extend((view == firsts.len()).then_some(class));
            firsts[view]
        };
        Some((0..self.alphabet.classes).map(first_like).collect())
    }

    /// Follows the threads on `stack` as far as they go before a class like `after`. Adds those that
    /// read such a class to `passed`, each behind its rivalry, and says whether one has matched.
    fn follow(
        &mut self,
        stack: &mut Vec<Thread>,
        (behind, before, after): (u32, usize, usize),
        after_like: &[usize],
        passed: &mut [Vec<(Thread, Thread)>],
    ) -> Option<bool> {
        self.stamp += 1;
        let (mut matched, mut conditional) = (false, Vec::new());
        while let Some(thread) = stack.pop() {
            self.work += 2;
            let (index, conditions) = ((thread & OPERATION) as usize, thread & !OPERATION);
            if conditions != 0 {
                self.work += conditional.len() / 4;
                self.may_go_on()?;
                if conditional.contains(&thread) {
                    continue;
                }
                conditional.push(thread);
            } else if std::mem::replace(&mut self.visited[index], self.stamp) == self.stamp {
                continue;
            }
            let op = self.machine.ops[index];
            let at = |index: usize| conditions | index as Thread;
            match op.code {
                op::SPLIT => stack.extend([at(op.next), at(op.a)]),
                op::PEEK => {
                    let holds = |class| u8::from(self.alphabet.holds(op.a, class));
                    if op.flags >> (2 * holds(before) + holds(after)) & 1 != 0 {
                        stack.push(at(op.next));
                    }
                }
                op::LOOK if self.readers.looks[op.a].behind => {
                    stack.extend(self.readers.holds(behind, op.a, after).then_some(at(op.next)));
                }
                op::LOOK => {
                    stack.push(
                        self.readers.with(conditions >> 16, op.a, before) << 16 | op.next as Thread,
                    );
                    self.may_go_on()?;
                }
                op::SET => {
                    let members = &self.alphabet.members[op.a];
                    self.work += members.len();
                    for class in members.iter().map(|class| usize::from(*class)) {
                        if after_like[class] == after {
                            passed[class].push((at(op.b), at(op.next)));
                        }
                    }
                }
                _ if conditions == 0 => matched = true,
                // It waits for its conditions, whatever comes.
                _ => {
                    self.work += passed.len();
                    let alike =
                        passed.iter_mut().zip(after_like).filter(|(_, like)| **like == after);
                    alike.for_each(|(passed, _)| passed.push((thread, thread)));
                }
            }
        }
        Some(matched)
    }

    /// Drains `passed` into the threads of the state after `class`, keeping the best of any rivals.
    fn successor(&mut self, passed: &mut Vec<(Thread, Thread)>, class: usize, key: &mut Vec<u32>) {
        self.work += 3 + 6 * passed.len();
        passed.sort_unstable_by(|a, b| b.cmp(a));
        passed.dedup_by_key(|(rivalry, _)| *rivalry);
        key.clear();
        for (_, next) in passed.drain(..) {
            key.extend(self.readers.after(next >> 16, class).map(|it| it << 16 | next & OPERATION));
        }
        if !self.machine.anchored {
            key.push(self.machine.start as Thread);
        }
        key.sort_unstable();
        key.dedup();
    }
}

/// Merges states whose rows are equal, and says whether there were any.
///
/// States are taken last first, so that merged successors make their predecessors equal within
/// the round. This misses only equal cycles of several states, at a fraction of the cost of
/// minimising.
fn merge_equal_states(
    &mut Table { ref mut cells, classes, ref mut starts, .. }: &mut Table,
) -> bool {
    const ITSELF: u32 = u32::MAX >> 1;
    let states = cells.len() / classes;
    let mut representative: Vec<u32> = (0..states as u32).collect();
    let mut rows = HashMap::with_capacity_and_hasher(states, Default::default());
    for state in (FOUND + 1..states).rev() {
        let row = cells[state * classes..][..classes].iter().map(|cell| {
            let next = representative[*cell as usize >> 1];
            (if next as usize == state { ITSELF } else { next }) << 1 | cell & 1
        });
        representative[state] = *rows.entry(row.collect::<Vec<_>>()).or_insert(state as u32);
    }
    let survivors: Vec<_> =
        (0..states).filter(|state| representative[*state] as usize == *state).collect();
    if survivors.len() == states {
        return false;
    }
    let mut renumbered = vec![0; states];
    for (new, old) in survivors.iter().enumerate() {
        renumbered[*old] = new as u32;
    }
    let rename = |state: u32| renumbered[representative[state as usize] as usize];
    starts.iter_mut().for_each(|start| *start = rename(*start));
    let rows = survivors.iter().flat_map(|state| &cells[state * classes..][..classes]);
    *cells = rows.map(|cell| rename(cell >> 1) << 1 | cell & 1).collect();
    true
}
