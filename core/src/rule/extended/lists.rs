//! `math.greatest`, `math.least`, `distinct` and the list `marks`.

use core::cmp::Ordering;

use super::Evaluated;
use crate::Limit;
use crate::rule::interpreter::Interpreter;
use crate::rule::value::kind;
use crate::rule::{Interruption, RuleValue, RunErrorKind, cost};

/// Items in heap cells that follow one another, from the word `first`.
#[derive(Clone, Copy)]
struct Cells {
    first: usize,
    count: usize,
}

impl Cells {
    fn at(self, index: u32) -> usize {
        self.first + index as usize * cost::CELL_WORDS
    }
}

fn is_nan(value: RuleValue) -> bool {
    value.kind() == kind::DOUBLE && f64::from_bits(value.bits).is_nan()
}

impl Interpreter<'_> {
    /// The number of the list `x` that stands to the others as `wanted`; a number is its own.
    pub(super) fn extreme(&mut self, x: RuleValue, wanted: Ordering) -> Evaluated {
        if x.is_number() {
            return Ok(x);
        }
        let (mut cursor, mut best) = (self.cursor(super::of_kind(x, kind::LIST)?), None);
        while let Some(item) = self.visit(&mut cursor)? {
            if !item.is_number() {
                return Err(Interruption::Error(item.type_error()));
            }
            best = Some(match best {
                Some(best) if !is_nan(item) && self.order(item, best)? != Some(wanted) => best,
                _ => item,
            });
        }
        Ok(best.ok_or(RunErrorKind::NoSuchItem)?)
    }

    /// Those of `names` whose bits the host has set.
    pub(super) fn marks(&mut self, names: RuleValue) -> Evaluated {
        let (mut cursor, mut bits) = (self.cursor(names), self.sources.inputs.marks);
        let mut held = RuleValue::EMPTY_LIST;
        while let Some(name) = self.visit(&mut cursor)? {
            if bits & 1 != 0 {
                held = self.append(held, name)?;
            }
            bits >>= 1;
        }
        Ok(held)
    }

    /// The first of each set of equal items. Sorting brings equal scalars together, and no choice
    /// of them makes that slow, as it could a hash table. Containers are compared in pairs.
    pub(super) fn distinct(&mut self, list: RuleValue) -> Evaluated {
        self.require_whole(list)?;
        let first = self.top;
        let copy = self.join_lists(list, RuleValue::EMPTY_LIST)?;
        if copy.kind() == kind::ERROR {
            return Ok(copy);
        }
        let cells = Cells { first, count: copy.count() as usize };
        let sorted = self.sort(cells)?;
        // A cell's link is no longer needed, and now says whether it repeats an earlier item.
        let mut run_start = 0;
        for place in 0..cells.count {
            let (index, item) = self.listed(cells, sorted + place)?;
            let (_, leader) = self.listed(cells, sorted + run_start)?;
            if place > run_start && self.sort_order(leader, item)? != Ordering::Equal {
                run_start = place;
            }
            let mut repeats = place > run_start && !item.is_container() && !is_nan(item);
            for earlier in run_start..if item.is_container() { place } else { run_start } {
                self.budget.spend(cost::VISIT)?;
                let (_, other) = self.listed(cells, sorted + earlier)?;
                repeats = self.equal(other, item)?;
                if repeats {
                    break;
                }
            }
            *self.word(cells.at(index) + cost::SLOT_WORDS)? = repeats.into();
        }
        // The result is built over the cells, and never overtakes the one being read.
        self.top = first;
        let mut result = RuleValue::EMPTY_LIST;
        for index in 0..cells.count as u32 {
            let cell: [u32; cost::CELL_WORDS] = *self.words(cells.at(index)).ok_or(Limit::Image)?;
            if let [item @ .., 0] = cell {
                result = self.append(result, RuleValue::from_words(item))?;
            }
        }
        Ok(result)
    }

    /// A stable merge sort of the cells' indices. Gives the word at which they then lie.
    fn sort(&mut self, cells: Cells) -> Result<usize, Interruption> {
        let (mut from, mut to) = (self.top, self.top + cells.count);
        for index in (0..cells.count as u32).chain(0..cells.count as u32) {
            self.push([index])?;
        }
        let mut width = 1;
        while width < cells.count {
            let (mut left, mut middle, mut right, mut end) = (0, 0, 0, 0);
            for place in 0..cells.count {
                if place == end {
                    middle = (place + width).min(cells.count);
                    (left, right, end) = (place, middle, (middle + width).min(cells.count));
                }
                self.budget.spend(cost::VISIT)?;
                let takes_right = left == middle
                    || right < end && {
                        let (_, a) = self.listed(cells, from + left)?;
                        let (_, b) = self.listed(cells, from + right)?;
                        self.sort_order(a, b)? == Ordering::Greater
                    };
                let taken = if takes_right { &mut right } else { &mut left };
                *self.word(to + place)? = *self.word(from + *taken)?;
                *taken += 1;
            }
            (from, to, width) = (to, from, width * 2);
        }
        Ok(from)
    }

    /// An order in which equal values are neighbours.
    fn sort_order(&mut self, a: RuleValue, b: RuleValue) -> Result<Ordering, Interruption> {
        let class = |value: RuleValue| match value.kind() {
            _ if is_nan(value) => (kind::END, 0),
            _ if value.is_number() => (kind::INT, 0),
            kind => (kind, if value.is_container() { value.count() } else { 0 }),
        };
        if class(a) != class(b) || a.is_container() || a.kind() == kind::NULL {
            return Ok(class(a).cmp(&class(b)));
        }
        Ok(self.order(a, b)?.unwrap_or(Ordering::Equal))
    }

    /// The index in the heap's word `at`, and the item that it stands for.
    fn listed(&mut self, cells: Cells, at: usize) -> Result<(u32, RuleValue), Limit> {
        let index = *self.word(at)?;
        Ok((index, RuleValue::from_words(*self.words(cells.at(index)).ok_or(Limit::Image)?)))
    }

    fn word(&mut self, at: usize) -> Result<&mut u32, Limit> {
        self.heap.get_mut(at).ok_or(Limit::Image)
    }
}
