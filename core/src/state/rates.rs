//! A table of rate windows that never forgets a call that still counts.
//!
//! A key lives in one of eight neighbouring slots. When all eight are in use it is counted in a
//! pool instead: a window shared with other such keys of the same rate. A pool has counted at least
//! the calls of each member, so a crowd can make a limit stricter for newcomers but never looser,
//! and keys that have a slot do not notice it. The first quarter of the slots holds the pools.

use core::ops::DerefMut;

use super::identity::spread;
use super::{Key, Rate, Window};

const WAYS: usize = 8;
/// In a table as small as firmware's a key may take any slot, so that all of them can be used.
const SMALL: usize = 128;

/// Room for one rate of one caller: 128 bytes.
#[derive(Clone, Copy, Debug)]
pub struct RateSlot {
    key: Key,
    period_ms: u64,
    held_until: u64,
    window: Window,
}

impl RateSlot {
    /// An unused slot.
    pub const EMPTY: Self = Self { key: 0, period_ms: 0, held_until: 0, window: Window::EMPTY };

    /// The slots of a table in which `rates` each find their own. Past 128 that is only likely.
    pub const fn needed_for(rates: usize) -> usize {
        if rates <= SMALL { rates + rates / 3 } else { 4 * rates }
    }
}

/// Why a call does not fit a rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRoom {
    /// It fits after this many milliseconds.
    Wait(u64),
    /// There is no slot to count it in.
    Full,
}

/// Room for one call, good until the table is used at another time.
#[derive(Debug)]
#[must_use]
pub struct Reservation {
    slot: usize,
    rate: Rate,
    now: u64,
}

/// Rate windows over lent slots, such as `&mut [RateSlot]`.
#[derive(Debug)]
pub struct Rates<S> {
    slots: S,
}

enum SlotSearch {
    Found(usize),
    Vacant(usize),
    Crowded,
}

impl<S: DerefMut<Target = [RateSlot]>> Rates<S> {
    /// A table over `slots`, which start as [`RateSlot::EMPTY`].
    pub const fn new(slots: S) -> Self {
        Self { slots }
    }

    /// Counts a call if it fits.
    #[inline]
    pub fn charge(&mut self, key: Key, rate: Rate, now: u64) -> Result<(), NoRoom> {
        self.reserve(key, rate, now).map(|reservation| self.commit(reservation))
    }

    /// Finds room for a call without counting it. To charge several rates or none, reserve each at
    /// the same `now`, then commit each.
    #[inline]
    pub fn reserve(&mut self, key: Key, rate: Rate, now: u64) -> Result<Reservation, NoRoom> {
        let index = self.place(key, rate, now).ok_or(NoRoom::Full)?;
        let slot = self.slots.get_mut(index).ok_or(NoRoom::Full)?;
        let wait = slot.window.wait(rate, now);
        // Held even if empty, so that the next reservation cannot take the slot.
        slot.held_until = slot.window.end().max(now.saturating_add(1));
        wait.map_or(Ok(Reservation { slot: index, rate, now }), |wait| Err(NoRoom::Wait(wait)))
    }

    /// Counts the call that `reservation` has room for.
    #[inline]
    pub fn commit(&mut self, reservation: Reservation) {
        if let Some(slot) = self.slots.get_mut(reservation.slot) {
            slot.window.add(reservation.rate, reservation.now);
            slot.held_until = slot.window.end();
        }
    }

    #[inline]
    fn place(&mut self, key: Key, rate: Rate, now: u64) -> Option<usize> {
        let pooled = self.slots.len() / 4;
        let (pool_slots, own_slots) = self.slots.split_at_mut_checked(pooled)?;
        let own = probe(own_slots, key, now);
        if let SlotSearch::Found(index) = own {
            return Some(pooled + index);
        }
        // A rate may take a quarter of the pool slots, which leaves room for other rates.
        let pool_key = pool_key(spread(key >> 32, pooled / 4), rate);
        let fresh =
            |key, window| RateSlot { key, period_ms: rate.period_ms, held_until: 0, window };
        match (own, probe(pool_slots, pool_key, now)) {
            (SlotSearch::Vacant(index), pool) => {
                // The key's earlier calls may have been counted in the pool.
                let window = match pool {
                    SlotSearch::Found(pool) => pool_slots.get(pool)?.window,
                    _ => Window::EMPTY,
                };
                *own_slots.get_mut(index)? = fresh(key, window);
                Some(pooled + index)
            }
            (_, SlotSearch::Found(pool)) => Some(pool),
            (_, SlotSearch::Vacant(pool)) => {
                *pool_slots.get_mut(pool)? = fresh(pool_key, Window::EMPTY);
                Some(pool)
            }
            (_, SlotSearch::Crowded) => None,
        }
    }
}

#[inline]
fn probe(slots: &mut [RateSlot], key: Key, now: u64) -> SlotSearch {
    let length = slots.len();
    let home = spread(key, length);
    let mut outcome = SlotSearch::Crowded;
    for index in (home..length).chain(0..home).take(if length <= SMALL { length } else { WAYS }) {
        let Some(slot) = slots.get_mut(index) else { break };
        if slot.key == key {
            return SlotSearch::Found(index);
        }
        if slot.held_until > now.saturating_add(slot.period_ms) {
            // The clock stepped back; the slot must not be held until it has caught up.
            slot.held_until = now.saturating_add(slot.period_ms);
        }
        if slot.held_until <= now && matches!(outcome, SlotSearch::Crowded) {
            outcome = SlotSearch::Vacant(index);
        }
    }
    outcome
}

/// The upper bits name the rate; the low 32, which choose the slot, are distinct for each pool.
fn pool_key(pool: usize, rate: Rate) -> Key {
    const GOLDEN: u32 = 0x9e37_79b9;
    let salt = (rate.period_ms as u32).wrapping_mul(GOLDEN) ^ rate.calls.wrapping_mul(0x85eb_ca6b);
    let home = (pool as u32).wrapping_mul(GOLDEN).wrapping_add(salt);
    Key::from(rate.period_ms) << 64 | Key::from(rate.calls) << 32 | Key::from(home)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_table_holds_all_the_rates_that_it_is_sized_for() {
        let (mut random, rate) = (fastrand::Rng::with_seed(1), Rate { calls: 1, period_ms: 1000 });
        for count in 1..=SMALL {
            let mut table = Rates::new(vec![RateSlot::EMPTY; RateSlot::needed_for(count)]);
            (0..count).for_each(|_| table.charge(random.u128(..), rate, 5).unwrap());
        }
    }

    #[test]
    fn an_overfull_table_lets_nobody_exceed_a_rate() {
        let mut random = fastrand::Rng::with_seed(2);
        let rates = [Rate { calls: 3, period_ms: 500 }, Rate { calls: 20, period_ms: 4000 }];
        for length in [1, 4, 16, 64] {
            let mut table = Rates::new(vec![RateSlot::EMPTY; length]);
            let mut callers: Vec<_> =
                (0..100).map(|_| (random.u128(..), Vec::<u64>::new())).collect();
            let mut admitted = 0;
            for now in 0..60_000 {
                let crowd = if random.bool() { 4 } else { 100 };
                let caller = random.usize(..crowd);
                let (rate, (key, log)) = (rates[caller % 2], &mut callers[caller]);
                if table.charge(*key, rate, now).is_ok() {
                    log.retain(|&time| time + rate.period_ms > now);
                    log.push(now);
                    assert!(log.len() <= rate.calls as usize);
                    admitted += 1;
                }
            }
            assert!(admitted > 200 * length, "{admitted} in {length} slots");
        }
    }

    #[test]
    fn two_reservations_never_share_the_last_slot() {
        let mut slots = [RateSlot::EMPTY];
        let mut table = Rates::new(&mut slots[..]);
        let rate = Rate { calls: 1, period_ms: 10 };
        assert!(table.reserve(1, rate, 5).is_ok());
        assert_eq!(table.reserve(2, rate, 5).err(), Some(NoRoom::Full));
        assert_eq!(table.charge(2, rate, 6), Ok(()));
    }

    #[test]
    fn slots_come_free_one_period_after_the_clock_steps_back() {
        let mut table = Rates::new(vec![RateSlot::EMPTY]);
        let rate = Rate { calls: 1, period_ms: 10 };
        assert_eq!(table.charge(1, rate, 1_000_000), Ok(()));
        assert_eq!(table.charge(2, rate, 0), Err(NoRoom::Full));
        assert_eq!(table.charge(2, rate, 10), Ok(()));
    }
}
