//! Turns a machine into a DFA table by the subset construction, or gives up early.
//!
//! A state is the operations that its threads have reached, before any split or peek is followed,
//! together with the class just read. Peeks are then decided with the next class in hand.

use std::collections::HashMap;

use argwall_core::pattern::program::{DEAD, EDGE, FOUND, engine, op};

use super::Effort;
use super::alphabet::ClassPartition;
use super::error::PatternFault;
use super::machine::Nfa;
use crate::sort;

/// When to give up.
#[derive(Clone, Copy)]
pub(super) struct TableLimits {
    pub bytes: usize,
    pub work: usize,
}

/// A cell: the next state, above a bit that says whether a match ends before the class is read.
type Cell = u32;

/// The engine and the body of a pass, unless the table is beyond the allowance.
pub(super) fn build(
    machine: &Nfa,
    alphabet: &ClassPartition,
    marking: bool,
    allowance: TableLimits,
    effort: &mut Effort,
) -> Result<Option<(u8, Vec<u8>)>, PatternFault> {
    let mut subsets = Subsets {
        machine,
        alphabet,
        marking,
        ids: HashMap::new(),
        keys: vec![Vec::new(); 2],
        visited: vec![0; machine.ops.len()],
        stamp: 0,
        work: 0,
    };
    let explored = subsets.explore(allowance);
    effort.spend(subsets.work)?;
    let Some((mut cells, mut start)) = explored else { return Ok(None) };
    let classes = alphabet.classes;
    // Each round costs little, and the first finds nearly all that there is to merge.
    for _ in 0..4 {
        effort.spend(4 * cells.len())?;
        if !merge_equal_states(&mut cells, classes, &mut start) {
            break;
        }
    }

    let states = cells.len() / classes;
    let values = states << usize::from(marking);
    let width = if values <= 1 << 8 { 1 } else { 2 };
    if width * cells.len() > allowance.bytes {
        return Ok(None);
    }
    let mut body = [states as u16, start as u16].map(u16::to_le_bytes).concat();
    for class in 0..classes {
        for cell in cells[class..].iter().step_by(classes) {
            body.extend(&(cell >> u32::from(!marking)).to_le_bytes()[..width]);
        }
    }
    Ok(Some((if width == 1 { engine::NARROW_TABLE } else { engine::WIDE_TABLE }, body)))
}

struct Subsets<'a> {
    machine: &'a Nfa,
    alphabet: &'a ClassPartition,
    marking: bool,
    /// A key is a state's operations in order, then the class before.
    ids: HashMap<Vec<u16>, u32>,
    keys: Vec<Vec<u16>>,
    visited: Vec<u32>,
    stamp: u32,
    work: usize,
}

impl Subsets<'_> {
    /// The cells, a row for each state, and the first state.
    fn explore(&mut self, allowance: TableLimits) -> Option<(Vec<Cell>, u32)> {
        let classes = self.alphabet.classes;
        let before_like = self.look_alike(|answers| answers >> 2 != answers & 3, allowance)?;
        let after_like = self.look_alike(|answers| (answers >> 1 ^ answers) & 5 != 0, allowance)?;
        let mut cells = [DEAD, FOUND].map(|state| vec![(state as Cell) << 1; classes]).concat();
        let start = self.intern(&[self.machine.start as u16, before_like[EDGE] as u16]);
        let mut passed = vec![Vec::new(); classes];
        let mut matched = vec![false; classes];
        let (mut key, mut stack) = (Vec::new(), Vec::new());
        while let Some(state) = self.keys.get_mut(cells.len() / classes).map(std::mem::take) {
            for class in 0..classes {
                let like = after_like[class];
                if like == class {
                    matched[class] =
                        self.follow(&state, class, &after_like, &mut passed, &mut stack);
                }
                self.successor(&mut passed[class], &mut key);
                let next = if matched[like] && !self.marking {
                    FOUND as u32
                } else if class == EDGE || key.is_empty() {
                    DEAD as u32
                } else {
                    key.push(before_like[class] as u16);
                    self.intern(&key)
                };
                cells.push(next << 1 | u32::from(matched[like] && self.marking));
                if self.work > allowance.work {
                    return None;
                }
            }
            // Merging may yet halve the table. A marking cell has 15 bits for the state.
            if self.keys.len() * classes > 2 * allowance.bytes || self.keys.len() >= 1 << 15 {
                return None;
            }
        }
        Some((cells, start))
    }

    /// For each class, the first one that no peek which `looks` at that side tells from it.
    fn look_alike(&mut self, looks: fn(u8) -> bool, allowance: TableLimits) -> Option<Vec<usize>> {
        let peeks = self.machine.ops.iter().filter(|op| op.code == op::PEEK && looks(op.flags));
        let mut sets: Vec<_> = peeks.map(|op| op.a).collect();
        sort::by(&mut sets, Ord::cmp);
        sets.dedup();
        self.work += self.alphabet.classes * (20 + 4 * sets.len());
        if self.work > allowance.work {
            return None;
        }
        let mut firsts = HashMap::new();
        let first_like = |class| {
            let seen: Vec<_> = sets.iter().map(|set| self.alphabet.holds(*set, class)).collect();
            *firsts.entry(seen).or_insert(class)
        };
        Some((0..self.alphabet.classes).map(first_like).collect())
    }

    /// Follows the threads of `state` as far as they go before a class like `after`. Adds those
    /// that read such a class to `passed`, and says whether one has matched.
    fn follow(
        &mut self,
        state: &[u16],
        after: usize,
        after_like: &[usize],
        passed: &mut [Vec<(u16, u16)>],
        stack: &mut Vec<usize>,
    ) -> bool {
        let (before, threads) = state.split_last().expect("a key ends with a class");
        stack.extend(threads.iter().map(|index| usize::from(*index)));
        self.stamp += 1;
        let mut matched = false;
        while let Some(index) = stack.pop() {
            self.work += 2;
            if std::mem::replace(&mut self.visited[index], self.stamp) == self.stamp {
                continue;
            }
            let op = self.machine.ops[index];
            match op.code {
                op::SPLIT => stack.extend([op.next, op.a]),
                op::PEEK => {
                    let holds = |class| u8::from(self.alphabet.holds(op.a, class));
                    if op.flags >> (2 * holds(usize::from(*before)) + holds(after)) & 1 != 0 {
                        stack.push(op.next);
                    }
                }
                op::SET => {
                    let members = &self.alphabet.members[op.a];
                    self.work += members.len();
                    for class in members.iter().map(|class| usize::from(*class)) {
                        if after_like[class] == after {
                            passed[class].push((op.b as u16, op.next as u16));
                        }
                    }
                }
                _ => matched = true,
            }
        }
        matched
    }

    /// Drains `passed` into the operations of the next state, keeping the best of any rivals.
    fn successor(&mut self, passed: &mut Vec<(u16, u16)>, key: &mut Vec<u16>) {
        self.work += 3 + 6 * passed.len();
        passed.sort_unstable_by(|a, b| b.cmp(a));
        passed.dedup_by_key(|(rivalry, _)| *rivalry);
        key.clear();
        key.extend(passed.drain(..).map(|(_, next)| next));
        if !self.machine.anchored {
            key.push(self.machine.start as u16);
        }
        key.sort_unstable();
        key.dedup();
    }

    fn intern(&mut self, key: &[u16]) -> u32 {
        self.work += 8;
        if let Some(id) = self.ids.get(key) {
            return *id;
        }
        self.work += 40;
        self.ids.insert(key.to_vec(), self.keys.len() as u32);
        self.keys.push(key.to_vec());
        self.keys.len() as u32 - 1
    }
}

/// Merges states whose rows are equal, and says whether there were any.
///
/// States are taken last first, so that merged successors make their predecessors equal within
/// the round. This misses only equal cycles of several states, at a fraction of the cost of
/// minimising.
fn merge_equal_states(cells: &mut Vec<Cell>, classes: usize, start: &mut u32) -> bool {
    const ITSELF: u32 = u32::MAX >> 1;
    let states = cells.len() / classes;
    let mut representative: Vec<u32> = (0..states as u32).collect();
    let mut rows = HashMap::with_capacity(states);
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
    *start = rename(*start);
    let rows = survivors.iter().flat_map(|state| &cells[state * classes..][..classes]);
    *cells = rows.map(|cell| rename(cell >> 1) << 1 | cell & 1).collect();
    true
}
