//! A hash table whose entries expire, and which grows only for those that have not.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use argwall_core::state::Key;
use foldhash::HashMap;

const FULL_SWEEP_INTERVAL_MS: u64 = 1000;

pub(super) trait Expiring {
    /// When it no longer counts for anything.
    fn end(&self) -> u64;
}

/// The limit on the entries of several tables together.
pub(super) struct Capacity {
    pub used: AtomicUsize,
    pub most: usize,
}

pub(super) struct ExpiringTable<V> {
    pub entries: HashMap<Key, V>,
    swept_at: Option<u64>,
}

impl<V> Default for ExpiringTable<V> {
    fn default() -> Self {
        Self { entries: HashMap::default(), swept_at: None }
    }
}

impl<V: Expiring> ExpiringTable<V> {
    /// Whether another entry may be added. Expired ones go before the table would grow, and once a
    /// second while the store is full.
    pub fn make_room(&mut self, capacity: &Capacity, now: u64) -> bool {
        let is_full = || capacity.used.load(Relaxed) >= capacity.most;
        let is_due = self.swept_at.is_none_or(|then| then.abs_diff(now) >= FULL_SWEEP_INTERVAL_MS);
        let before = self.entries.len();
        if if is_full() { is_due } else { before == self.entries.capacity() } {
            self.entries.retain(|_, entry| entry.end() > now);
            let live = self.entries.len();
            capacity.used.fetch_sub(before - live, Relaxed);
            // Room for half as many again, so that sweeps cost a constant for each entry added.
            self.entries.shrink_to(2 * live + 1);
            self.entries.reserve(live / 2 + 1);
            self.swept_at = Some(now);
        }
        !is_full()
    }

    pub fn is_idle(&self, now: u64) -> bool {
        self.entries.values().all(|entry| entry.end() <= now)
    }

    pub fn put(&mut self, key: Key, entry: V, capacity: &Capacity) {
        if self.entries.insert(key, entry).is_none() {
            capacity.used.fetch_add(1, Relaxed);
        }
    }
}
