//! The current guard and the counters, kept once for each group of threads.
//!
//! A shard's lock is held for a few instructions, and contended only past [`SHARDS`] threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use argwall_compiler::CompileError;
use foldhash::HashMap;

use super::metrics::{Tallies, ToolCounts};
use crate::Guard;
use crate::store::lock;

const SHARDS: usize = 64;
/// The most tools that a shard counts by name, however many come and go.
const COUNTED_TOOLS: usize = 4096;

#[derive(Default)]
struct Shard {
    /// Fetched from [`Shards::current`] when first needed.
    guard: Option<Guard>,
    by_tool: HashMap<Box<str>, ToolCounts>,
    unnamed: Option<Box<ToolCounts>>,
}

#[derive(Default)]
#[repr(align(128))]
struct PaddedShard(Mutex<Shard>);

pub(super) struct Shards {
    current: Mutex<Result<Guard, CompileError>>,
    shards: Box<[PaddedShard]>,
}

impl Shards {
    pub(super) fn new() -> Self {
        let unset = CompileError::new("the tools are not known yet");
        Self {
            current: Mutex::new(Err(unset)),
            shards: (0..SHARDS).map(|_| PaddedShard::default()).collect(),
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
    pub(super) fn count(&self, tool: Option<&str>, add: impl FnOnce(&mut ToolCounts)) {
        let Shard { by_tool, unnamed, .. } = &mut *lock(self.own());
        if let Some(tally) = tool.and_then(|tool| by_tool.get_mut(tool)) {
            return add(tally);
        }
        match tool.filter(|_| by_tool.len() < COUNTED_TOOLS) {
            Some(tool) => add(by_tool.entry(tool.into()).or_default()),
            None => add(unnamed.get_or_insert_default()),
        }
    }

    pub(super) fn tallies(&self) -> Tallies {
        let mut sums = Tallies::new();
        for shard in self.shards.iter().map(|shard| lock(&shard.0)) {
            let named = shard.by_tool.iter().map(|(tool, tally)| (Some(tool.to_string()), tally));
            for (tool, tally) in named.chain(shard.unnamed.as_deref().map(|tally| (None, tally))) {
                sums.entry(tool).or_default().add(tally);
            }
        }
        sums
    }
}
