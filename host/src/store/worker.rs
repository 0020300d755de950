//! The thread that maintains this process's claims in a shared store.
//!
//! It renews the claims of handlers that are still running, and sends again the outcomes that the
//! store could not take. It starts with the first claim and ends when it has nothing to do.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::backend::Lease;
use super::process::lock;
use super::{Outcome, StoreState};

/// How long a claim reads as running after its last renewal.
#[cfg(any(feature = "redis", feature = "sqlite"))]
pub(super) const LEASE_MS: u64 = 3000;
const TICK: Duration = Duration::from_millis(500);
/// Outcomes past these bounds are dropped; their leases lapse, and they read as unknown.
const MOST_UNSENT: usize = 10_000;
const MOST_UNSENT_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Worker(Mutex<Work>);

#[derive(Default)]
struct Work {
    held: HashMap<u64, (Lease, Instant)>,
    unsent: VecDeque<Unsent>,
    unsent_bytes: usize,
    thread: Option<Thread>,
}

struct Unsent {
    lease: Lease,
    outcome: Outcome<Vec<u8>>,
    since: Instant,
}

impl Unsent {
    fn bytes(&self) -> usize {
        if let Outcome::Finished(result) = &self.outcome { result.len() } else { 0 }
    }
}

impl Worker {
    pub fn start_renewing(shared: &Arc<StoreState>, lease: Lease) {
        let mut work = lock(&shared.worker.get().0);
        work.held.insert(lease.token, (lease, Instant::now()));
        work.start(shared);
    }

    /// Returns whether this process held the lease.
    pub fn stop_renewing(shared: &StoreState, lease: &Lease) -> bool {
        lock(&shared.worker.get().0).held.remove(&lease.token).is_some()
    }

    pub fn settle_later(shared: &Arc<StoreState>, lease: Lease, outcome: Outcome<Vec<u8>>) {
        let mut work = lock(&shared.worker.get().0);
        work.held.remove(&lease.token);
        work.queue(Unsent { lease, outcome, since: Instant::now() });
        work.start(shared);
        work.thread.iter().for_each(Thread::unpark);
    }
}

impl Work {
    fn queue(&mut self, unsent: Unsent) {
        let bytes = self.unsent_bytes + unsent.bytes();
        if self.unsent.len() < MOST_UNSENT && bytes <= MOST_UNSENT_BYTES {
            self.unsent_bytes = bytes;
            self.unsent.push_back(unsent);
        }
    }

    fn next_unsent(&mut self) -> Option<Unsent> {
        self.unsent.pop_front().inspect(|unsent| self.unsent_bytes -= unsent.bytes())
    }

    /// If no thread can be started, leases lapse until a later claim starts one.
    fn start(&mut self, shared: &Arc<StoreState>) {
        if self.thread.is_none() {
            let shared = Arc::clone(shared);
            let started =
                thread::Builder::new().name("argwall-store".into()).spawn(move || run(&shared));
            self.thread = started.ok().map(|handle| handle.thread().clone());
        }
    }
}

fn run(shared: &StoreState) {
    let work = &shared.worker.get().0;
    loop {
        thread::park_timeout(TICK);
        let mut due = Vec::new();
        {
            let mut work = lock(work);
            if work.held.is_empty() && work.unsent.is_empty() {
                work.thread = None;
                return;
            }
            for (lease, renewed) in work.held.values_mut().filter(|(_, at)| at.elapsed() >= TICK) {
                due.push(*lease);
                *renewed = Instant::now();
            }
        }
        if !due.is_empty() {
            // Tried again at the next tick; the calls that need the store report its failure.
            let _ = shared.backend.renew(&due);
        }
        send(shared, work);
    }
}

/// Sends outcomes until one fails or renewals are due.
fn send(shared: &StoreState, work: &Mutex<Work>) {
    let start = Instant::now();
    while start.elapsed() < TICK {
        let Some(unsent) = lock(work).next_unsent() else { return };
        if shared.backend.settle(&unsent.lease, unsent.outcome.map(Vec::as_slice)).is_err() {
            if unsent.since.elapsed() < Duration::from_millis(unsent.lease.ttl_ms) {
                lock(work).queue(unsent);
            }
            return;
        }
    }
}
