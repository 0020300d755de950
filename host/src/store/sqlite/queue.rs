//! Decides which steps share a transaction, and which thread runs them.
//!
//! Steps that come while the file is in use gather in a batch. The thread that opened a batch runs it, and the
//! others sleep until it is committed. They are woken by one system call, since a thread that woke them one by
//! one would be preempted by each.
//!
//! Batches that need a sync of the disk are rounds. Left alone, threads would split into two halves
//! that each wait out the other's sync. So a round waits for as many steps as were under way in the
//! last one, but for no longer than that one took. One thread alone never waits. The file is unlocked
//! meanwhile, which is when other processes, and steps that need no sync, have their turn.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::store::process::lock;

const LONGEST_WAIT: Duration = Duration::from_millis(5);
/// Bounds how long one process holds the file's write lock.
const MOST_STEPS_PER_BATCH: usize = 256;

/// Steps of type `S`, each of which gives an `R`.
pub(super) struct Queue<S, R>(Mutex<QueueState<S, R>>);

struct QueueState<S, R> {
    quick: VecDeque<StepBatch<S, R>>,
    rounds: VecDeque<StepBatch<S, R>>,
    is_running: bool,
    was_round_last: bool,
    /// The size that the next round waits for, and until when.
    expected: usize,
    deadline: Instant,
}

struct StepBatch<S, R> {
    steps: Vec<S>,
    signals: Arc<Signals<R>>,
}

struct Signals<R> {
    /// Wakes the thread that opened the batch.
    turn: Condvar,
    /// One for each step, or none after a panic.
    results: OnceLock<Vec<Mutex<Option<R>>>>,
}

impl<S, R> Default for Queue<S, R> {
    fn default() -> Self {
        Self(Mutex::new(QueueState {
            quick: VecDeque::new(),
            rounds: VecDeque::new(),
            is_running: false,
            was_round_last: false,
            expected: 0,
            deadline: Instant::now(),
        }))
    }
}

impl<S, R> QueueState<S, R> {
    fn batches(&mut self, are_rounds: bool) -> &mut VecDeque<StepBatch<S, R>> {
        if are_rounds { &mut self.rounds } else { &mut self.quick }
    }

    /// The batch that is to run now. Quick ones go first until the deadline; after it the two kinds take turns.
    fn due(&self, now: Instant) -> Option<&Arc<Signals<R>>> {
        let (quick, is_overdue) = (self.quick.front(), now >= self.deadline);
        let round = self.rounds.front().filter(|round| match quick {
            None => is_overdue || round.steps.len() >= self.expected,
            Some(_) => is_overdue && !self.was_round_last,
        });
        round.or(quick).filter(|_| !self.is_running).map(|batch| &batch.signals)
    }
}

/// Unlocks the queue first, or the thread would wake only to wait for that.
fn wake<S, R>(thread: Option<Arc<Signals<R>>>, state: MutexGuard<'_, QueueState<S, R>>) {
    drop(state);
    thread.inspect(|signals| signals.turn.notify_one());
}

impl<S, R> Queue<S, R> {
    /// Has `step` run, in this thread or another. `run` takes a batch, and gives one result for each
    /// of its steps. `None` means that the step's batch panicked.
    pub fn run(&self, step: S, needs_sync: bool, run: impl FnOnce(Vec<S>) -> Vec<R>) -> Option<R> {
        let mut state = lock(&self.0);
        let (expected, batches) = (state.expected, state.batches(needs_sync));
        if batches.back().is_none_or(|batch| batch.steps.len() == MOST_STEPS_PER_BATCH) {
            let signals = Signals { turn: Condvar::new(), results: OnceLock::new() };
            batches.push_back(StepBatch { steps: Vec::new(), signals: signals.into() });
        }
        let batch = batches.back_mut()?;
        let (index, signals) = (batch.steps.len(), Arc::clone(&batch.signals));
        batch.steps.push(step);
        if index == 0 {
            self.run_batch(self.wait_for_turn(state, &signals), needs_sync, run);
        } else {
            let fills_round = needs_sync && index + 1 == expected;
            wake(fills_round.then(|| state.due(Instant::now()).cloned()).flatten(), state);
        }
        lock(signals.results.wait().get(index)?).take()
    }

    fn wait_for_turn<'a>(
        &'a self,
        mut state: MutexGuard<'a, QueueState<S, R>>,
        own: &Arc<Signals<R>>,
    ) -> MutexGuard<'a, QueueState<S, R>> {
        loop {
            let now = Instant::now();
            match state.due(now) {
                Some(due) if Arc::ptr_eq(due, own) => return state,
                // The turn may have passed on since this thread was woken.
                Some(due) => due.turn.notify_one(),
                None => {}
            }
            let left = state.deadline.saturating_duration_since(now);
            state = match left.is_zero() {
                true => own.turn.wait(state).unwrap_or_else(PoisonError::into_inner),
                false => {
                    own.turn.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
    }

    fn run_batch(
        &self,
        mut state: MutexGuard<'_, QueueState<S, R>>,
        is_round: bool,
        run: impl FnOnce(Vec<S>) -> Vec<R>,
    ) {
        let Some(StepBatch { steps, signals }) = state.batches(is_round).pop_front() else {
            return;
        };
        (state.is_running, state.was_round_last) = (true, is_round);
        drop(state);
        let (size, started) = (steps.len(), Instant::now());
        // The other threads must be woken, panic or not.
        let results = catch_unwind(AssertUnwindSafe(|| run(steps))).unwrap_or_default();
        let (mut state, now) = (lock(&self.0), Instant::now());
        state.is_running = false;
        if is_round {
            let waiting: usize = state.rounds.iter().map(|round| round.steps.len()).sum();
            state.expected = (size + waiting).min(MOST_STEPS_PER_BATCH);
            state.deadline = now + LONGEST_WAIT.min(now - started);
        }
        // A round that is not due must still learn of its deadline.
        let next = state.due(now).or(state.rounds.front().map(|round| &round.signals));
        wake(next.cloned(), state);
        let _ = signals.results.set(results.into_iter().map(Some).map(Mutex::new).collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thread_gets_its_own_result_and_a_panic_costs_only_its_batch() {
        let (queue, sizes) = (Queue::<u32, u32>::default(), Mutex::new(Vec::new()));
        let double = |steps: Vec<u32>| {
            lock(&sizes).push(steps.len());
            assert!(!steps.contains(&100));
            std::thread::sleep(Duration::from_micros(200));
            steps.into_iter().map(|step| 2 * step).collect()
        };
        let run = |thread: u32| {
            let results = (thread * 20..(thread + 1) * 20).map(|step| {
                let result = queue.run(step, step % 3 != 0, double);
                assert!(result.is_none_or(|result| result == 2 * step));
                result
            });
            results.filter(Option::is_none).count()
        };
        let lost: usize = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || run(thread))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        let sizes = lock(&sizes);
        assert!((1..=16).contains(&lost), "{lost}");
        assert!(sizes.iter().sum::<usize>() == 320 && sizes.len() < 320);
    }
}
