//! Rate windows for any number of callers.
//!
//! Once the store is full, a newcomer is counted in a pool: a window that it shares with other
//! newcomers under the same rate. A pool has counted at least the calls of each member, and a
//! member that later gets a window of its own starts from the pool's. So a crowd can make a limit
//! stricter for newcomers, but never looser.

use argwall_core::state::{Key, Window};

use super::table::{Capacity, Expiring, ExpiringTable};
use crate::store::backend::RateCharge;

/// For each rate, in each shard.
const POOLS: u128 = 1024;

/// Most callers of a crowd call once, and then take a quarter of a window's memory.
pub(super) enum Calls {
    One { until: u64 },
    Many(Box<Window>),
}

impl Calls {
    #[inline]
    fn window(&self) -> Window {
        match self {
            Self::One { until } => Window::of_one_call(*until),
            Self::Many(window) => **window,
        }
    }
}

impl Expiring for Calls {
    fn end(&self) -> u64 {
        match self {
            Self::One { until } => *until,
            Self::Many(window) => window.end(),
        }
    }
}

impl ExpiringTable<Calls> {
    /// The window that counts the calls of `key`, and the key to store it under.
    #[inline]
    pub fn window(
        &mut self,
        key: Key,
        charge: &RateCharge<'_>,
        capacity: &Capacity,
        now: u64,
    ) -> (Key, Window) {
        if let Some(calls) = self.entries.get(&key) {
            return (key, calls.window());
        }
        let pool = Key::from(charge.rate.period_ms) << 64
            | Key::from(charge.rate.calls) << 32
            | (charge.scope as Key) << 16
            | (key % POOLS);
        let has_room = self.make_room(capacity, now);
        let window = self.entries.get(&pool).map_or(Window::EMPTY, Calls::window);
        (if has_room { key } else { pool }, window)
    }

    #[inline]
    pub fn store(&mut self, key: Key, window: &Window, capacity: &Capacity) {
        if let Some(Calls::Many(stored)) = self.entries.get_mut(&key) {
            **stored = *window;
            return;
        }
        match window.groups().map(|(_, calls)| u64::from(calls)).sum() {
            0_u64 => {}
            1 => self.put(key, Calls::One { until: window.end() }, capacity),
            _ => self.put(key, Calls::Many(Box::new(*window)), capacity),
        }
    }
}
