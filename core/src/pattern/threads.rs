//! Runs a machine with all its threads in step, so that each operation runs at most once for each
//! position. Only the verdict matters, so threads carry nothing and have no order.
//!
//! Time counts code points from 1. All threads inside a counted run of one set live or die
//! together, so a run keeps only when they entered, and costs the same whatever its counts.

use super::automaton::{Automaton, ClassText, PatternOp, lend, word};
use super::program::{EDGE, cost, op, words};
use crate::{Budget, Limit};

/// Searches, or with `marks` sets a bit wherever a match ends. `looks` holds the earlier bitmaps.
#[inline(never)]
pub(super) fn run(
    body: &[u8],
    text: &ClassText,
    backward: bool,
    looks: &[u32],
    mut marks: Option<&mut [u32]>,
    mut free: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let machine = Automaton::read(body).ok_or(Limit::Image)?;
    let ops = machine.ops.len();
    let mut threads = Threads {
        visited: lend(&mut free, ops)?,
        rivals: lend(&mut free, ops)?,
        pending: ThreadList { words: lend(&mut free, ops)?, len: 0 },
        passed: ThreadList { words: lend(&mut free, ops)?, len: 0 },
        runs: ThreadList { words: lend(&mut free, ops)?, len: 0 },
        cells: lend(&mut free, machine.cells)?,
        machine: &machine,
        now: 0,
    };
    budget.spend(ops as u64 + machine.cells as u64)?;
    threads.visited.fill(0);
    threads.cells.fill(0);

    let (mut at, mut before) = (text.start(backward), EDGE);
    loop {
        let mut steps = cost::POSITION;
        let (class, beyond) = text.read(at, backward, &mut steps);
        threads.now = threads.now.wrapping_add(1);
        threads.resume(&mut steps)?;
        if before == EDGE || !machine.anchored {
            threads.wake(machine.start)?;
        }
        let mut found = false;
        while let Some(index) = threads.pending.pop() {
            steps += cost::THREAD;
            let op = machine.op(index)?;
            let goes_on = match op.code {
                op::SET => {
                    if machine.holds(op, class)? {
                        threads.pass(op)?;
                    }
                    false
                }
                op::SPLIT => {
                    threads.wake(op.a)?;
                    true
                }
                op::PEEK => machine.peek(op, before, class)?,
                op::LOOK => {
                    let index = op.a.wrapping_mul(text.bitmap_words()).wrapping_add(at / 32);
                    let marked = looks.get(index).ok_or(Limit::Image)? >> (at % 32) & 1 != 0;
                    marked == (op.flags & op::NEGATED == 0)
                }
                op::RUN => threads.enter(index, op)?,
                op::MATCH => {
                    found = true;
                    false
                }
                _ => return Err(Limit::Image),
            };
            if goes_on {
                threads.wake(op.next)?;
            }
        }
        threads.end_runs_without(class, &mut steps)?;
        budget.spend(steps)?;
        match &mut marks {
            Some(marks) => *word(marks, at / 32)? |= u32::from(found) << (at % 32),
            None if found => return Ok(true),
            None => {}
        }
        if class == EDGE || machine.anchored && threads.passed.len + threads.runs.len == 0 {
            return Ok(false);
        }
        (at, before) = (beyond, class);
    }
}

struct ThreadList<'a> {
    words: &'a mut [u32],
    len: usize,
}

impl ThreadList<'_> {
    #[inline]
    fn push(&mut self, value: usize) -> Result<(), Limit> {
        *word(self.words, self.len)? = value as u32;
        self.len += 1;
        Ok(())
    }

    #[inline]
    fn pop(&mut self) -> Option<usize> {
        let value = *self.words.get(self.len.checked_sub(1)?)?;
        self.len -= 1;
        Some(value as usize)
    }
}

struct Threads<'a> {
    machine: &'a Automaton<'a>,
    now: u32,
    /// For each operation, the last time that it was woken.
    visited: &'a mut [u32],
    /// Operations still to run at this position.
    pending: ThreadList<'a>,
    /// The threads that read this code point: `b` above `next`.
    passed: ThreadList<'a>,
    /// For each `b`, its place in `passed`. Never cleared: a place is checked before it is used.
    rivals: &'a mut [u32],
    /// The runs that hold a thread.
    runs: ThreadList<'a>,
    cells: &'a mut [u32],
}

/// The cells of one run. Times are 0 when there is none.
struct Run<'a> {
    /// When the oldest live thread entered. The ring holds nothing of use from before.
    oldest: &'a mut u32,
    /// When the youngest thread entered.
    youngest: &'a mut u32,
    /// When the youngest thread that has read enough entered. It outlasts all older ones.
    ripe: &'a mut u32,
    /// Whether a thread entered, for each of the last `min` times.
    ring: &'a mut [u32],
}

impl<'a> Run<'a> {
    #[inline]
    fn at(cells: &'a mut [u32], first: usize) -> Result<Self, Limit> {
        let cells =
            cells.get_mut(first..).and_then(<[u32]>::split_first_chunk_mut::<{ words::RUN }>);
        let ([oldest, youngest, ripe], ring) = cells.ok_or(Limit::Image)?;
        Ok(Self { oldest, youngest, ripe, ring })
    }
}

impl Threads<'_> {
    #[inline]
    fn wake(&mut self, index: usize) -> Result<(), Limit> {
        if core::mem::replace(word(self.visited, index)?, self.now) != self.now {
            self.pending.push(index)?;
        }
        Ok(())
    }

    #[inline]
    fn pass(&mut self, op: PatternOp) -> Result<(), Limit> {
        let thread = op.b << 16 | op.next;
        let place = word(self.rivals, op.b)?;
        if (*place as usize) < self.passed.len
            && let Some(rival) = self.passed.words.get_mut(*place as usize)
            && (*rival >> 16) as usize == op.b
        {
            *rival = (*rival).max(thread as u32);
            return Ok(());
        }
        *place = self.passed.len as u32;
        self.passed.push(thread)
    }

    /// Puts a thread into a run, and says whether it may also leave at once.
    fn enter(&mut self, index: usize, op: PatternOp) -> Result<bool, Limit> {
        let count = self.machine.count(op)?;
        let run = Run::at(self.cells, count.cell)?;
        *run.youngest = self.now;
        if *run.oldest == 0 {
            (*run.oldest, *run.ripe) = (self.now, 0);
            self.runs.push(index)?;
        }
        Ok(count.min == 0)
    }

    /// Ends the runs that cannot read `class`, or whose threads have all read their fill.
    #[inline]
    fn end_runs_without(&mut self, class: usize, steps: &mut u64) -> Result<(), Limit> {
        for place in 0..core::mem::take(&mut self.runs.len) {
            *steps += cost::RUN;
            let index = *word(self.runs.words, place)? as usize;
            let op = self.machine.op(index)?;
            let count = self.machine.count(op)?;
            let run = Run::at(self.cells, count.cell)?;
            if self.machine.holds(op, class)? && self.now.wrapping_sub(*run.youngest) < count.max {
                self.runs.push(index)?;
            } else {
                *run.oldest = 0;
            }
        }
        Ok(())
    }

    /// Wakes what follows each set and run that read the last code point.
    #[inline]
    fn resume(&mut self, steps: &mut u64) -> Result<(), Limit> {
        while let Some(thread) = self.passed.pop() {
            self.wake(thread & 0xffff)?;
        }
        let last = self.now.wrapping_sub(1);
        for place in 0..self.runs.len {
            *steps += cost::RUN;
            let op = self.machine.op(*word(self.runs.words, place)? as usize)?;
            let count = self.machine.count(op)?;
            let run = Run::at(self.cells, count.cell)?;
            let mask = words::ring_bits(count.min) - 1;
            let bits = word(run.ring, (last & mask) as usize / 32)?;
            *bits = *bits & !(1 << (last % 32)) | u32::from(*run.youngest == last) << (last % 32);
            let ripening = self.now.saturating_sub(count.min.max(1));
            let bits = *word(run.ring, (ripening & mask) as usize / 32)?;
            if ripening >= *run.oldest && bits >> (ripening % 32) & 1 != 0 {
                *run.ripe = ripening;
            }
            if *run.ripe != 0 && self.now.wrapping_sub(*run.ripe) <= count.max {
                self.wake(op.next)?;
            }
        }
        Ok(())
    }
}
