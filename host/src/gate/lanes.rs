//! The current guard and the counters, kept once for each group of threads.
//!
//! A lane's lock is held for a few instructions, and contended only past [`LANES`] threads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use argwall_compiler::CompileError;
use argwall_core::admit::Decision;
use foldhash::HashMap;

use crate::Guard;
use crate::store::lock;

const LANES: usize = 64;
/// The most tools that a lane counts by name, however many come and go.
const COUNTED_TOOLS: usize = 4096;

/// How many calls to one tool came to one end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The tool. All names that are not a tool's share `None`.
    pub tool: Option<String>,
    /// The end.
    pub decision: Decision,
    /// Whether these are faults that audit mode let pass. Each such call is also counted by its end.
    pub audited: bool,
    /// How many.
    pub count: u64,
}

type Counts = Vec<((Decision, bool), u64)>;

#[derive(Default)]
struct Lane {
    /// Fetched from [`Lanes::current`] when first needed.
    guard: Option<Guard>,
    by_tool: HashMap<Box<str>, Counts>,
    unnamed: Counts,
}

#[derive(Default)]
#[repr(align(128))]
struct Apart(Mutex<Lane>);

pub(super) struct Lanes {
    current: Mutex<Result<Guard, CompileError>>,
    lanes: Box<[Apart]>,
}

impl Lanes {
    pub(super) fn new() -> Self {
        let unset = CompileError::new("the tools are not known yet");
        Self {
            current: Mutex::new(Err(unset)),
            lanes: (0..LANES).map(|_| Apart::default()).collect(),
        }
    }

    #[inline]
    fn own(&self) -> &Mutex<Lane> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LANE: usize = THREADS.fetch_add(1, Ordering::Relaxed) % LANES);
        &self.lanes[LANE.with(|lane| *lane)].0
    }

    pub(super) fn current(&self) -> Result<Guard, CompileError> {
        lock(&self.current).clone()
    }

    pub(super) fn replace(&self, guard: Result<Guard, CompileError>) {
        *lock(&self.current) = guard;
        self.lanes.iter().for_each(|lane| lock(&lane.0).guard = None);
    }

    /// The current guard, with a reference count that other lanes do not touch.
    #[inline]
    pub(super) fn guard(&self) -> Option<Guard> {
        let mut lane = lock(self.own());
        if lane.guard.is_none() {
            lane.guard = lock(&self.current).as_ref().ok().map(Guard::replica);
        }
        lane.guard.clone()
    }

    #[inline]
    pub(super) fn count(&self, tool: Option<&str>, end: (Decision, bool)) {
        let Lane { by_tool, unnamed, .. } = &mut *lock(self.own());
        let add = |counts: &mut Counts| match counts.iter_mut().find(|(other, _)| *other == end) {
            Some((_, count)) => *count += 1,
            None => counts.push((end, 1)),
        };
        let Some(tool) = tool else { return add(unnamed) };
        if let Some(counts) = by_tool.get_mut(tool) {
            add(counts);
        } else if by_tool.len() < COUNTED_TOOLS {
            add(by_tool.entry(tool.into()).or_default());
        } else {
            add(unnamed);
        }
    }

    pub(super) fn counters(&self) -> Vec<Counter> {
        let mut sums = BTreeMap::<_, u64>::new();
        for lane in self.lanes.iter().map(|lane| lock(&lane.0)) {
            let named = lane.by_tool.iter().map(|(tool, counts)| (Some(&**tool), counts));
            for (tool, counts) in named.chain([(None, &lane.unnamed)]) {
                for (end, count) in counts {
                    *sums.entry((tool.map(str::to_owned), *end)).or_default() += count;
                }
            }
        }
        let counter =
            |((tool, (decision, audited)), count)| Counter { tool, decision, audited, count };
        sums.into_iter().map(counter).collect()
    }
}
