//! The current guard and the counters, kept once for each group of threads.
//!
//! A shard's lock is held for a few instructions, and contended only past [`SHARDS`] threads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use argwall_compiler::CompileError;
use argwall_core::admit::{Decision, Mode};
use foldhash::HashMap;

use crate::Guard;
use crate::store::lock;

const SHARDS: usize = 64;
/// The most tools that a shard counts by name, however many come and go.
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
    /// Whether these are what observe mode only logged. The same holds.
    pub observed: bool,
    /// How many.
    pub count: u64,
}

type Counts = Vec<((Decision, Mode), u64)>;

#[derive(Default)]
struct Shard {
    /// Fetched from [`Shards::current`] when first needed.
    guard: Option<Guard>,
    by_tool: HashMap<Box<str>, Counts>,
    unnamed: Counts,
}

#[derive(Default)]
#[repr(align(128))]
struct CachePadded(Mutex<Shard>);

pub(super) struct Shards {
    current: Mutex<Result<Guard, CompileError>>,
    shards: Box<[CachePadded]>,
}

impl Shards {
    pub(super) fn new() -> Self {
        let unset = CompileError::new("the tools are not known yet");
        Self {
            current: Mutex::new(Err(unset)),
            shards: (0..SHARDS).map(|_| CachePadded::default()).collect(),
        }
    }

    #[inline]
    fn own(&self) -> &Mutex<Shard> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
        &self.shards[SHARD.with(|shard| *shard)].0
    }

    pub(super) fn current(&self) -> Result<Guard, CompileError> {
        lock(&self.current).clone()
    }

    pub(super) fn replace(&self, guard: Result<Guard, CompileError>) {
        *lock(&self.current) = guard;
        self.shards.iter().for_each(|shard| lock(&shard.0).guard = None);
    }

    /// The current guard, with a reference count that other shards do not touch.
    #[inline]
    pub(super) fn guard(&self) -> Option<Guard> {
        let mut shard = lock(self.own());
        if shard.guard.is_none() {
            shard.guard = lock(&self.current).as_ref().ok().map(Guard::replica);
        }
        shard.guard.clone()
    }

    #[inline]
    pub(super) fn count(&self, tool: Option<&str>, end: (Decision, Mode)) {
        let Shard { by_tool, unnamed, .. } = &mut *lock(self.own());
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
        for shard in self.shards.iter().map(|shard| lock(&shard.0)) {
            let named = shard.by_tool.iter().map(|(tool, counts)| (Some(&**tool), counts));
            for (tool, counts) in named.chain([(None, &shard.unnamed)]) {
                for (end, count) in counts {
                    *sums.entry((tool.map(str::to_owned), *end)).or_default() += count;
                }
            }
        }
        let counter = |((tool, (decision, mode)), count)| Counter {
            tool,
            decision,
            audited: mode == Mode::Audit,
            observed: mode == Mode::Observe,
            count,
        };
        sums.into_iter().map(counter).collect()
    }
}
