//! The amounts that count towards one budget: a sliding log of bounded size.
//!
//! Each entry is an amount and the time at which it stops counting. A log that outgrows
//! [`MOST_ENTRIES`] moves one amount into the next entry, choosing the move that holds the least
//! for the least time. An amount is so never forgotten early, and no span of one period holds more
//! than the limit. `steps.lua` does the same in Redis.

use super::backend::{BudgetCharge, Spent};

const MOST_ENTRIES: usize = 32;

/// Pairs of an expiry and an amount, in order of expiry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct SpendingLog(pub Vec<(u64, u64)>);

impl SpendingLog {
    /// What is left and the milliseconds until the amount fits, if it does not fit now. If the clock
    /// has stepped back, amounts count for one period from `now`: keep the log after a refusal too.
    pub fn wait(&mut self, charge: &BudgetCharge, now: u64) -> Option<(u64, u64)> {
        let latest = now.saturating_add(charge.period_ms);
        self.0.retain_mut(|(expires, _)| {
            *expires = latest.min(*expires);
            *expires > now
        });
        let (mut total, mut wait) = (0_u64, None);
        for &(expires, amount) in self.0.iter().rev() {
            total = total.saturating_add(amount);
            if total > charge.limit - charge.amount {
                wait.get_or_insert(expires - now);
            }
        }
        wait.map(|wait| (charge.limit.saturating_sub(total), wait))
    }

    /// Counts an amount for which [`wait`](Self::wait) has just found room.
    pub fn add(&mut self, spent: &Spent) {
        match self.0.last_mut() {
            Some((expires, amount)) if *expires == spent.expires => *amount += spent.amount,
            _ => self.0.push((spent.expires, spent.amount)),
        }
        if self.0.len() > MOST_ENTRIES {
            let cost = |&at: &usize| {
                u128::from(self.0[at].1) * u128::from(self.0[at + 1].0.abs_diff(self.0[at].0))
            };
            let cheapest = (0..self.0.len() - 1).min_by_key(cost).unwrap_or(0);
            let (_, amount) = self.0.remove(cheapest);
            self.0[cheapest].1 += amount;
        }
    }

    /// Amounts only move to later entries, so this one is in the first that is no earlier.
    pub fn refund(&mut self, spent: &Spent, now: u64) {
        let holder = self.0.iter_mut().find(|(expires, _)| *expires >= spent.expires);
        if let Some((_, amount)) = holder.filter(|_| spent.expires > now) {
            *amount = amount.saturating_sub(spent.amount);
        }
    }

    /// When the last amount is forgotten.
    pub fn end(&self) -> u64 {
        self.0.last().map_or(0, |(expires, _)| *expires)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::backend::StateAddress;

    #[test]
    fn stays_within_its_bounds_of_an_exact_log() {
        let mut random = fastrand::Rng::with_seed(1);
        let (address, limit) = (StateAddress { owner: [0; 32], name: [0; 32] }, 10_000);
        for (largest, pause) in [(limit, 900), (1000, 300), (100, 30), (10, 4)] {
            let (mut log, mut exact, mut now) = (SpendingLog::default(), Vec::<Spent>::new(), 0);
            let mut refusals = 0;
            for _ in 0..20_000 {
                now += random.u64(..pause);
                exact.retain(|spent| spent.expires > now);
                let total: u64 = exact.iter().map(|spent| spent.amount).sum();
                let amount = random.u64(1..=largest);
                let charge = BudgetCharge { index: 0, address, limit, period_ms: 6000, amount };
                if let Some((left, wait)) = log.wait(&charge, now) {
                    refusals += 1;
                    assert!(left < amount && (limit - total).abs_diff(left) <= limit / 8);
                    assert!(largest < limit || left == limit - total);
                    assert!(log.clone().wait(&charge, now + wait - 1).is_some());
                    assert!(log.clone().wait(&charge, now + wait).is_none());
                } else {
                    assert!(total + amount <= limit);
                    log.add(&charge.spent(now));
                    exact.push(charge.spent(now));
                }
                if random.u8(..10) == 0 && !exact.is_empty() {
                    log.refund(&exact.remove(random.usize(..exact.len())), now);
                }
            }
            assert!(refusals > 100 && log.0.len() <= MOST_ENTRIES, "{largest}");
        }
    }
}
