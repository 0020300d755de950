//! Decides which steps share a transaction, and which thread runs them.
//!
//! One thread at a time, the leader, runs the steps of all. The others sleep until theirs is
//! committed, so no step waits for another thread to be scheduled. A leader whose own step is done
//! passes the role on.
//!
//! Steps that need a sync of the disk go in rounds. Left alone, threads would split into two halves
//! that each wait out the other's sync. So a round waits for as many steps as were under way in the
//! last one, but for no longer than that one took. One thread alone never waits. The file is unlocked
//! meanwhile, which is when other processes, and steps that need no sync, have their turn.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, SyncSender, TryRecvError};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::store::process::lock;

const LONGEST_WAIT: Duration = Duration::from_millis(5);
/// Bounds how long one process holds the file's write lock.
const MOST_STEPS_PER_BATCH: usize = 256;

/// Steps of type `S`, each of which gives an `R`.
pub(super) struct Queue<S, R> {
    state: Mutex<State<S, R>>,
    /// Wakes a leader that is waiting for its round to fill.
    arrived: Condvar,
}

struct State<S, R> {
    quick: VecDeque<Queued<S, R>>,
    synced: VecDeque<Queued<S, R>>,
    has_leader: bool,
    is_leader_waiting: bool,
    was_round_last: bool,
    /// The size that the next round waits for, and until when.
    expected: usize,
    deadline: Instant,
}

type Queued<S, R> = (S, SyncSender<Wake<R>>);

enum Wake<R> {
    Done(R),
    Lead,
}

impl<S, R> Default for Queue<S, R> {
    fn default() -> Self {
        let state = State {
            quick: VecDeque::new(),
            synced: VecDeque::new(),
            has_leader: false,
            is_leader_waiting: false,
            was_round_last: false,
            expected: 0,
            deadline: Instant::now(),
        };
        Self { state: Mutex::new(state), arrived: Condvar::new() }
    }
}

/// The leader's role. Dropping it passes it on.
struct Leader<'a, S, R>(&'a Queue<S, R>);

impl<S, R> Drop for Leader<'_, S, R> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        // A step that needs a sync keeps its thread in the role for longer.
        let next = state.synced.front().or(state.quick.front());
        state.has_leader = next.is_some_and(|(_, thread)| thread.send(Wake::Lead).is_ok());
    }
}

impl<S, R> Queue<S, R> {
    /// Has `step` run, in this thread or another. `run` takes a batch, and gives one result for each
    /// of its steps. `None` means that the step's batch panicked.
    pub fn run(&self, step: S, needs_sync: bool, run: impl Fn(Vec<S>) -> Vec<R>) -> Option<R> {
        // A thread is sent the role at most once, and its result once.
        let (sender, receiver) = mpsc::sync_channel(2);
        let mut state = lock(&self.state);
        if needs_sync { &mut state.synced } else { &mut state.quick }.push_back((step, sender));
        let has_leader = std::mem::replace(&mut state.has_leader, true);
        let is_awaited = !needs_sync || state.synced.len() >= state.expected;
        let wakes_leader = is_awaited && std::mem::take(&mut state.is_leader_waiting);
        drop(state);
        if wakes_leader {
            self.arrived.notify_one();
        }
        if has_leader && let Wake::Done(result) = receiver.recv().ok()? {
            return Some(result);
        }
        let _leader = Leader(self);
        loop {
            self.run_next_batch(&run);
            match receiver.try_recv() {
                Ok(Wake::Done(result)) => return Some(result),
                Err(TryRecvError::Disconnected) => return None,
                Ok(Wake::Lead) | Err(TryRecvError::Empty) => {}
            }
        }
    }

    fn run_next_batch(&self, run: impl Fn(Vec<S>) -> Vec<R>) {
        let (mut state, is_round) = self.wait_for_batch();
        let queue = if is_round { &mut state.synced } else { &mut state.quick };
        let size = queue.len().min(MOST_STEPS_PER_BATCH);
        let (steps, threads): (_, Vec<_>) = queue.drain(..size).unzip();
        drop(state);
        let started = Instant::now();
        // The leader must outlive a panic: its own step may still be queued.
        let results = catch_unwind(AssertUnwindSafe(|| run(steps))).unwrap_or_default();
        if is_round {
            let mut state = lock(&self.state);
            state.expected = size + state.synced.len();
            state.deadline = Instant::now() + LONGEST_WAIT.min(started.elapsed());
        }
        for (thread, result) in threads.into_iter().zip(results) {
            let _ = thread.send(Wake::Done(result));
        }
    }

    /// Says whether the batch is a round of steps that need a sync. The leader's own step is queued.
    fn wait_for_batch(&self) -> (MutexGuard<'_, State<S, R>>, bool) {
        let mut state = lock(&self.state);
        loop {
            let left = state.deadline.saturating_duration_since(Instant::now());
            // Quick steps go first until the deadline. After it the two kinds take turns.
            let is_full = state.synced.len() >= state.expected && state.quick.is_empty();
            let is_overdue = left.is_zero() && (state.quick.is_empty() || !state.was_round_last);
            let is_round = !state.synced.is_empty() && (is_full || is_overdue);
            if is_round || !state.quick.is_empty() {
                (state.is_leader_waiting, state.was_round_last) = (false, is_round);
                return (state, is_round);
            }
            state.is_leader_waiting = true;
            state =
                self.arrived.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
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
