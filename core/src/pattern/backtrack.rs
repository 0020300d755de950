//! Runs a machine by backtracking, in the order that ECMA-262 lays down.
//!
//! A cell holds a count of rounds, or a position plus one; 0 is unset. The stack holds entries of
//! two words, a kind above an index and then a value. Its size depends on the text alone, so more
//! scratch than the compiler asked for never changes an answer.

use super::automaton::{Automaton, ClassText, PatternOp, lend, word};
use super::program::{EDGE, cost, op, words};
use crate::{Budget, Limit};

/// Go on at this operation and position.
const CHOICE: u32 = 0;
/// Put this value back into this cell.
const UNDO: u32 = 1;
/// The lookaround at this operation began at this position.
const LOOK: u32 = 2;
/// The run at this operation stopped at this position, and can stop elsewhere.
const RUN: u32 = 3;
/// Lies under a `RUN`: how many more times it can move.
const MOVES: u32 = 4;

#[inline(never)]
pub(super) fn search(
    body: &[u8],
    text: &ClassText,
    mut free: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let machine = Automaton::read(body).ok_or(Limit::Image)?;
    let cells = lend(&mut free, machine.cells)?;
    budget.spend(cells.len() as u64)?;
    cells.fill(0);
    let room = text.bytes.len().saturating_mul(words::STACK_PER_BYTE).saturating_add(words::STACK);
    let room = room.min(free.len());
    let stack = lend(&mut free, room)?.as_chunks_mut().0;
    let mut search = Backtracker { machine: &machine, text, budget, cells, stack, top: 0, at: 0 };
    let mut start = 0;
    loop {
        search.at = start;
        if search.attempt()? {
            return Ok(true);
        }
        let class;
        (class, start) = search.read(start, false)?;
        if class == EDGE || machine.anchored {
            return Ok(false);
        }
    }
}

struct Backtracker<'a> {
    machine: &'a Automaton<'a>,
    text: &'a ClassText<'a>,
    budget: &'a mut Budget,
    cells: &'a mut [u32],
    stack: &'a mut [[u32; 2]],
    top: usize,
    at: usize,
}

impl Backtracker<'_> {
    /// Whether a match starts at `at`. Failure leaves the stack empty and the cells unset.
    fn attempt(&mut self) -> Result<bool, Limit> {
        let mut index = self.machine.start;
        loop {
            self.budget.spend(cost::BACKTRACK)?;
            let op = self.machine.op(index)?;
            let next = if op.code != op::MATCH {
                self.execute(index, op)?
            } else if let Some(place) = self.innermost_look()? {
                self.leave_look(place)?
            } else {
                return Ok(true);
            };
            index = match next {
                Some(next) => next,
                None if let Some(next) = self.retreat()? => next,
                None => return Ok(false),
            };
        }
    }

    /// The operation to go on at, unless `op` fails.
    #[inline]
    fn execute(&mut self, index: usize, op: PatternOp) -> Result<Option<usize>, Limit> {
        let succeeds = match op.code {
            op::SET => self.take(op)?,
            op::PEEK => {
                let (before, after) = (self.read(self.at, true)?.0, self.read(self.at, false)?.0);
                self.machine.peek(op, before, after)?
            }
            op::RUN => self.run(index, op)?,
            op::REFERENCE => self.reference(op)?,
            op::LOOP => return self.choose_round(op),
            op::LOOK => return self.push(LOOK, index, self.at).map(|()| Some(op.a)),
            op::SPLIT => self.push(CHOICE, op.a, self.at).map(|()| true)?,
            op::SAVE => self.store(op.a, self.at + 1).map(|()| true)?,
            op::CLEAR => (op.a..op.b).try_for_each(|cell| self.store(cell, 0)).map(|()| true)?,
            op::ROUND => {
                let rounds = word(self.cells, op.a)?.saturating_add(1);
                self.store(op.a, rounds as usize)?;
                self.store(op.a + 1, self.at + 1).map(|()| true)?
            }
            _ => return Err(Limit::Image),
        };
        Ok(succeeds.then_some(op.next))
    }

    /// Unwinds to the latest choice left.
    fn retreat(&mut self) -> Result<Option<usize>, Limit> {
        while let Some((kind, index, value)) = self.pop()? {
            if kind == UNDO {
                continue;
            }
            self.at = value;
            if kind == CHOICE {
                return Ok(Some(index));
            }
            let op = self.machine.op(index)?;
            if kind == LOOK && op.flags & op::NEGATED != 0
                || kind == RUN && self.move_run(index, op)?
            {
                return Ok(Some(op.next));
            }
        }
        Ok(None)
    }

    fn take(&mut self, op: PatternOp) -> Result<bool, Limit> {
        let (class, beyond) = self.read(self.at, op.flags & op::BACKWARD != 0)?;
        let taken = self.machine.holds(op, class)?;
        if taken {
            self.at = beyond;
        }
        Ok(taken)
    }

    fn run(&mut self, index: usize, op: PatternOp) -> Result<bool, Limit> {
        let count = self.machine.count(op)?;
        let lazy = op.flags & op::LAZY != 0;
        let mut taken = 0;
        while taken < if lazy { count.min } else { count.max } && self.take(op)? {
            taken += 1;
        }
        let Some(spare) = taken.checked_sub(count.min) else { return Ok(false) };
        self.push_run(index, if lazy { count.max.saturating_sub(taken) } else { spare } as usize)?;
        Ok(true)
    }

    /// A lazy run takes one more code point, and a greedy one gives one back.
    fn move_run(&mut self, index: usize, op: PatternOp) -> Result<bool, Limit> {
        let (_, _, moves) = self.pop()?.ok_or(Limit::Image)?;
        if op.flags & op::LAZY == 0 {
            self.at = self.read(self.at, op.flags & op::BACKWARD == 0)?.1;
        } else if !self.take(op)? {
            return Ok(false);
        }
        self.push_run(index, moves.saturating_sub(1))?;
        Ok(true)
    }

    fn push_run(&mut self, index: usize, moves: usize) -> Result<(), Limit> {
        if moves > 0 {
            self.push(MOVES, 0, moves)?;
            self.push(RUN, index, self.at)?;
        }
        Ok(())
    }

    fn reference(&mut self, op: PatternOp) -> Result<bool, Limit> {
        let (start, end) = (*word(self.cells, op.a)?, *word(self.cells, op.a + 1)?);
        // A group that has not taken part, or is still open, matches the empty text.
        if start == 0 || end == 0 {
            return Ok(true);
        }
        let bytes = self.text.bytes;
        let captured = bytes.get(start as usize - 1..end as usize - 1).ok_or(Limit::Image)?;
        let (before, after) = bytes.split_at_checked(self.at).ok_or(Limit::Image)?;
        self.budget.spend(cost::BACKTRACK + captured.len() as u64 / 8)?;
        let beyond = match op.flags & op::BACKWARD {
            0 => after.strip_prefix(captured).map(|rest| bytes.len() - rest.len()),
            _ => before.strip_suffix(captured).map(<[u8]>::len),
        };
        Ok(beyond.map(|beyond| self.at = beyond).is_some())
    }

    fn choose_round(&mut self, op: PatternOp) -> Result<Option<usize>, Limit> {
        let count = self.machine.count(op)?;
        let rounds = *word(self.cells, count.cell)?;
        // A round beyond the required ones must not be empty.
        if rounds > count.min && *word(self.cells, count.cell + 1)? as usize == self.at + 1 {
            return Ok(None);
        }
        if rounds < count.min {
            return Ok(Some(op.a));
        }
        if rounds >= count.max {
            return Ok(Some(op.next));
        }
        let (first, second) =
            if op.flags & op::LAZY == 0 { (op.a, op.next) } else { (op.next, op.a) };
        self.push(CHOICE, second, self.at)?;
        Ok(Some(first))
    }

    fn innermost_look(&mut self) -> Result<Option<usize>, Limit> {
        let entries = self.stack.get(..self.top).unwrap_or_default();
        let place = entries.iter().rposition(|[head, _]| head >> 16 == LOOK);
        self.budget.spend(2 * self.top.saturating_sub(place.unwrap_or(0)) as u64)?;
        Ok(place)
    }

    /// Ends a lookaround whose body has matched. Its choices are dropped, and its captures stay
    /// until backtracking passes it.
    fn leave_look(&mut self, place: usize) -> Result<Option<usize>, Limit> {
        let [head, at] = *self.stack.get(place).ok_or(Limit::Image)?;
        for later in place..core::mem::replace(&mut self.top, place) {
            if let Some(&[head, value]) = self.stack.get(later)
                && head >> 16 == UNDO
            {
                self.push(UNDO, head as usize & 0xffff, value as usize)?;
            }
        }
        self.at = at as usize;
        let op = self.machine.op(head as usize & 0xffff)?;
        Ok((op.flags & op::NEGATED == 0).then_some(op.next))
    }

    #[inline]
    fn read(&mut self, at: usize, backward: bool) -> Result<(usize, usize), Limit> {
        let mut steps = cost::TABLE;
        let read = self.text.read(at, backward, &mut steps);
        self.budget.spend(steps).map(|()| read)
    }

    fn store(&mut self, cell: usize, value: usize) -> Result<(), Limit> {
        let old = core::mem::replace(word(self.cells, cell)?, value as u32) as usize;
        if old == value { self.budget.spend(cost::TABLE) } else { self.push(UNDO, cell, old) }
    }

    /// Pays for the push and for the pop that follows it.
    #[inline]
    fn push(&mut self, kind: u32, index: usize, value: usize) -> Result<(), Limit> {
        let entry = self.stack.get_mut(self.top).ok_or(Limit::Workspace)?;
        *entry = [kind << 16 | index as u32, value as u32];
        self.top += 1;
        self.budget.spend(cost::BACKTRACK)
    }

    /// Takes the top entry, and carries it out if it is an `UNDO`.
    #[inline]
    fn pop(&mut self) -> Result<Option<(u32, usize, usize)>, Limit> {
        let Some(&[head, value]) = self.stack.get(self.top.wrapping_sub(1)) else {
            return Ok(None);
        };
        self.top -= 1;
        let (kind, index) = (head >> 16, head as usize & 0xffff);
        if kind == UNDO {
            *word(self.cells, index)? = value;
        }
        Ok(Some((kind, index, value as usize)))
    }
}
