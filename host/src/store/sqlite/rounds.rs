//! Lets the steps that need a sync of the disk start together, so that one sync serves them all.
//!
//! Left alone, threads split into two halves that take turns, and each waits out the other's sync.
//! So a round waits for as many steps as were under way in the last one, but for no more than half
//! the time that it took. One thread alone never waits. The file is unlocked meanwhile, which is
//! when other processes, and steps that need no sync, have their turn.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::store::process::lock;

const LONGEST_WAIT: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Rounds {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The number of the round that is gathering, and the steps that wait for it.
    number: u64,
    arrived: usize,
    /// When the round before it started, and its size, until it ends.
    running: Option<(Instant, usize)>,
    expected: usize,
    deadline: Option<Instant>,
}

/// A step's part in a round. The first to be dropped ends the round.
pub(super) struct Member<'a>(&'a Rounds, u64);

impl Rounds {
    /// Waits for the next round. `start` is given its size, in one of its threads, before any goes on.
    pub fn join(&self, start: impl FnOnce(usize)) -> Member<'_> {
        let mut state = lock(&self.state);
        let number = state.number;
        state.arrived += 1;
        while state.number == number {
            let left = state.deadline.and_then(|time| time.checked_duration_since(Instant::now()));
            state = match left.filter(|_| state.arrived < state.expected) {
                _ if state.running.is_some() => {
                    self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)
                }
                Some(left) => {
                    self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0
                }
                None => {
                    let size = std::mem::take(&mut state.arrived);
                    (state.number, state.running) = (number + 1, Some((Instant::now(), size)));
                    start(size);
                    if size > 1 {
                        self.changed.notify_all();
                    }
                    break;
                }
            };
        }
        Member(self, number)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        if state.number == self.1 + 1
            && let Some((started, size)) = state.running.take()
        {
            state.expected = size + state.arrived;
            state.deadline = Some(Instant::now() + LONGEST_WAIT.min(started.elapsed() / 2));
            // One thread is enough to watch the deadline.
            self.0.changed.notify_one();
        }
    }
}
