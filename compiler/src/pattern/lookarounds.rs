//! Lookarounds inside one table. Each has a table of its own, whose states become part of that one's.
//!
//! A thread that passes a lookahead goes on at once, on *condition* that the lookahead's table, which
//! reads along with it, ends as it must. A lookbehind's table reads along from the start of the text.

use argwall_core::pattern::program::{DEAD, EDGE, FOUND};
use foldhash::HashMap;

use super::table::Table;
use crate::sort;

pub(super) struct Lookaround {
    /// It marks, for a lookbehind. For a lookahead it is anchored, and has a start for each class.
    pub table: Table,
    pub behind: bool,
    pub negated: bool,
}

/// Numbers each distinct list.
#[derive(Default)]
pub(super) struct Lists {
    ids: HashMap<Vec<u32>, u32>,
    pub all: Vec<Vec<u32>>,
    /// Grows with the time that they have taken.
    pub work: usize,
}

impl Lists {
    pub fn id(&mut self, list: &[u32]) -> u32 {
        self.work += 8;
        if let Some(id) = self.ids.get(list) {
            return *id;
        }
        self.work += 40;
        self.ids.insert(list.to_vec(), self.all.len() as u32);
        self.all.push(list.to_vec());
        self.all.len() as u32 - 1
    }
}

/// Sets of tables that are under way, by their numbers. Zero is the empty set.
pub(super) struct Readers<'a> {
    pub looks: &'a [Lookaround],
    /// Each member is the position of a lookaround, above the state of its table.
    pub sets: Lists,
}

impl<'a> Readers<'a> {
    pub fn new(looks: &'a [Lookaround]) -> Self {
        let mut sets = Lists::default();
        sets.id(&[]);
        Self { looks, sets }
    }

    /// All the lookbehinds, at the start of the text.
    pub fn behind(&mut self) -> u32 {
        let all = (0..self.looks.len()).filter(|&look| self.looks[look].behind);
        all.fold(0, |set, look| self.with(set, look, EDGE))
    }

    /// `set`, and a lookaround that starts after a character of class `before`.
    pub fn with(&mut self, set: u32, look: usize, before: usize) -> u32 {
        let mut members = self.sets.all[set as usize].clone();
        members.push((look as u32) << 16 | self.looks[look].table.starts[before]);
        self.number(members)
    }

    /// Whether the lookbehind among `set` holds before a character of `class`.
    pub fn holds(&self, set: u32, look: usize, class: usize) -> bool {
        let Lookaround { table, negated, .. } = &self.looks[look];
        let is_found =
            |&it: &u32| it as usize >> 16 == look && table.cell(it & 0xFFFF, class) & 1 != 0;
        self.sets.all[set as usize].iter().any(is_found) != *negated
    }

    /// What is left of `set` after a character of `class`, unless a lookahead fails there.
    pub fn after(&mut self, set: u32, class: usize) -> Option<u32> {
        if set == 0 {
            return Some(0);
        }
        let mut members = Vec::new();
        for member in &self.sets.all[set as usize] {
            let look = &self.looks[*member as usize >> 16];
            match look.table.cell(member & 0xFFFF, class) as usize >> 1 {
                end @ (DEAD | FOUND) if !look.behind => {
                    ((end == FOUND) != look.negated).then_some(())?
                }
                state => members.push(member & !0xFFFF | state as u32),
            }
        }
        Some(self.number(members))
    }

    fn number(&mut self, mut members: Vec<u32>) -> u32 {
        self.sets.work += 20 + 8 * members.len();
        sort::by(&mut members, Ord::cmp);
        members.dedup();
        self.sets.id(&members)
    }
}
