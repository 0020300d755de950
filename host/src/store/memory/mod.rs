//! The store inside the process: tables that grow as they are used, behind locks.
//!
//! All of a caller's rates lie in one of 64 shards. Records are the core's table, which doubles up
//! to its capacity. Locks are taken in one order: records, budgets and marks, one shard. The clock
//! is read under them, so a table never sees time out of order.

mod rates;
mod table;

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::time::{Duration, Instant};
use std::{process, thread};

use argwall_core::image::layout::MOST_RATES;
use argwall_core::state::{ClaimError, KeyHasher, NewRecord, RecordSlot, Records, ResultSpace};

use super::backend::{Backend, Charges, Lease, NewClaim, Spent, StateAddress, Taken};
use super::process::{lock, random};
use super::spending::SpendingLog;
use super::{
    Digest, Limited, Options, Outcome, Record, RecordSummary, Reference, StoreError, StoreErrorKind,
};
use rates::Calls;
use table::{Capacity, Expiring, ExpiringTable};

const SHARDS: usize = 64;
const FIRST_RECORD_SLOTS: usize = 16;
const ORPHANED_LOCK_WAIT: Duration = Duration::from_secs(1);

pub(super) struct MemoryBackend {
    options: Options,
    started: Instant,
    process: u32,
    tables: OnceLock<Box<ShardedTables>>,
}

struct ShardedTables {
    hasher: KeyHasher,
    shard_hasher: foldhash::fast::RandomState,
    shards: Box<[CachePadded<ExpiringTable<Calls>>]>,
    records: CachePadded<Records<Vec<RecordSlot<StoredResult>>>>,
    history: CachePadded<BudgetsAndMarks>,
    rate_capacity: Capacity,
    history_capacity: Capacity,
}

#[derive(Default)]
struct BudgetsAndMarks {
    budgets: ExpiringTable<SpendingLog>,
    /// When each mark expires.
    marks: ExpiringTable<u64>,
}

impl Expiring for SpendingLog {
    fn end(&self) -> u64 {
        self.end()
    }
}

impl Expiring for u64 {
    fn end(&self) -> u64 {
        *self
    }
}

/// A lock on cache lines of its own, which processors fetch in pairs.
#[repr(align(128))]
struct CachePadded<T>(Mutex<T>);

struct StoredResult(Vec<u8>);

impl AsRef<[u8]> for StoredResult {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl ResultSpace for StoredResult {
    const EMPTY: Self = Self(Vec::new());

    fn holding(result: &[u8]) -> Option<Self> {
        Some(Self(result.to_vec()))
    }
}

impl MemoryBackend {
    pub fn new(options: Options) -> Self {
        Self { options, started: Instant::now(), process: process::id(), tables: OnceLock::new() }
    }

    fn now(&self) -> u64 {
        match &self.options.clock {
            Some(clock) => clock(),
            None => self.started.elapsed().as_millis() as u64,
        }
    }

    fn tables(&self) -> Result<&ShardedTables, StoreError> {
        if let Some(tables) = self.tables.get() {
            return Ok(tables);
        }
        let hasher = KeyHasher::new(&random()?);
        Ok(self.tables.get_or_init(|| {
            let capacity = || Capacity { used: 0.into(), most: self.options.memory_entries };
            Box::new(ShardedTables {
                hasher,
                shard_hasher: Default::default(),
                shards: (0..SHARDS).map(|_| CachePadded(Mutex::default())).collect(),
                records: CachePadded(Mutex::new(Records::new(Vec::new(), self.options.quota))),
                history: CachePadded(Mutex::default()),
                rate_capacity: capacity(),
                history_capacity: capacity(),
            })
        }))
    }

    /// In a forked child a lock may belong to a thread that is not there, so the wait is bounded.
    fn lock_table<'a, T>(
        &self,
        CachePadded(mutex): &'a CachePadded<T>,
    ) -> Result<MutexGuard<'a, T>, StoreError> {
        let mut waiting_since = None;
        loop {
            match mutex.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(_) if process::id() == self.process => return Ok(lock(mutex)),
                Err(_)
                    if waiting_since.get_or_insert_with(Instant::now).elapsed()
                        > ORPHANED_LOCK_WAIT =>
                {
                    return Err(StoreError::new(
                        StoreErrorKind::Down,
                        "the memory store was in use when this process was forked",
                    ));
                }
                Err(_) => thread::yield_now(),
            }
        }
    }

    /// Charges every rate, or none.
    #[inline]
    fn charge_rates(&self, charges: &Charges) -> Result<Option<Limited>, StoreError> {
        let (ShardedTables { hasher, shard_hasher, shards, rate_capacity: capacity, .. }, caller) =
            (self.tables()?, charges.caller);
        let owner = (caller.tenant, caller.id.or(caller.token).or(caller.session));
        let mut table = self.lock_table(&shards[shard_hasher.hash_one(owner) as usize % SHARDS])?;
        let (now, mut limited) = (self.now(), None);
        let mut windows = heapless::Vec::<_, { 2 * MOST_RATES }>::new();
        for charge in charges.rates {
            let key = hasher.key(caller, &charge.subject());
            let (key, mut window) = table.window(key, charge, capacity, now);
            if let Some(wait) = window.wait(charge.rate, now) {
                charge.refuse(wait, &mut limited);
            }
            windows.extend([(key, window)]);
        }
        for (charge, (key, window)) in charges.rates.iter().zip(&mut windows) {
            if limited.is_none() {
                window.add(charge.rate, now);
            }
            table.store(*key, window, capacity);
        }
        Ok(limited)
    }

    #[inline]
    fn charge(&self, charges: &Charges) -> Result<Taken, StoreError> {
        if charges.are_only_rates() {
            Ok(self.charge_rates(charges)?.map_or(Taken::Granted(Vec::new()), Taken::Limited))
        } else {
            self.charge_with_history(charges)
        }
    }

    fn charge_with_history(&self, charges: &Charges) -> Result<Taken, StoreError> {
        let ShardedTables { hasher, history, history_capacity: capacity, .. } = self.tables()?;
        let BudgetsAndMarks { budgets, marks } = &mut *self.lock_table(history)?;
        let (now, mut overspent, mut has_room) = (self.now(), None, true);
        for charge in charges.budgets {
            match budgets.entries.get_mut(&hasher.key_of(&charge.address.name)) {
                Some(log) => {
                    if let Some((left, wait)) = log.wait(charge, now) {
                        charge.refuse(left, wait, &mut overspent);
                    }
                }
                None => has_room &= budgets.make_room(capacity, now),
            }
        }
        for mark in charges.marks {
            has_room &= marks.entries.contains_key(&hasher.key_of(&mark.name))
                || marks.make_room(capacity, now);
        }
        if !has_room {
            let cause = "the memory store has no room for another budget or mark";
            return Err(StoreError::new(StoreErrorKind::Full, cause));
        }
        let limited = if overspent.is_none() { self.charge_rates(charges)? } else { None };
        if let Some(refusal) = Taken::refusal(overspent, limited) {
            return Ok(refusal);
        }
        for mark in charges.marks {
            let key = hasher.key_of(&mark.name);
            let before = marks.entries.get(&key).copied().unwrap_or(0);
            marks.put(key, before.max(now.saturating_add(mark.ttl_ms)), capacity);
        }
        let spent: Vec<_> = charges.budgets.iter().map(|charge| charge.spent(now)).collect();
        for spent in &spent {
            let key = hasher.key_of(&spent.address.name);
            let mut log = budgets.entries.get_mut(&key).map(std::mem::take).unwrap_or_default();
            log.add(spent);
            budgets.put(key, log, capacity);
        }
        Ok(Taken::Granted(spent))
    }

    fn claim(&self, claim: &NewClaim, charges: &Charges) -> Result<Taken, StoreError> {
        let ShardedTables { hasher, records, .. } = self.tables()?;
        let record = NewRecord {
            owner: hasher.key_of(&claim.lease.address.owner),
            key: hasher.key_of(&claim.lease.address.name),
            fingerprint: &claim.fingerprint,
            token: claim.lease.token,
            continuation: claim.continuation,
        };
        let mut records = self.lock_table(records)?;
        let most = self.options.total_records as usize;
        if records.spare() < 2 && records.capacity() < most {
            let length = (records.capacity() * 2).max(FIRST_RECORD_SLOTS).min(most);
            records.grow(|slots| {
                slots.reserve_exact(length - slots.len());
                slots.resize_with(length, || RecordSlot::EMPTY);
            });
        }
        let mut spent = Vec::new();
        let charge = |is_continued| {
            match self.charge(&if is_continued { charges.only_marks() } else { *charges }) {
                Ok(Taken::Granted(granted)) => spent = granted,
                refusal => return Err(refusal),
            }
            Ok(())
        };
        match records.claim(&record, self.now(), charge) {
            Ok(()) => Ok(Taken::Granted(spent)),
            Err(ClaimError::Answered(record)) => Ok(Taken::Answered(record.map(<[u8]>::to_vec))),
            Err(ClaimError::Charge(refusal)) => refusal,
            Err(ClaimError::Quota) => Err(StoreError::quota(self.options.quota.caller_records)),
            Err(ClaimError::Full) => Err(StoreError::full(self.options.total_records)),
        }
    }
}

fn out_of_reach() -> StoreError {
    let cause = "the store is in a server's memory, where its records go when that server stops";
    StoreError::new(StoreErrorKind::Down, cause)
}

impl Backend for MemoryBackend {
    fn name(&self) -> String {
        "memory".into()
    }

    fn blocks(&self) -> bool {
        false
    }

    fn is_idle(&self) -> bool {
        let Some(ShardedTables { shards, records, history, .. }) =
            self.tables.get().map(|tables| &**tables)
        else {
            return true;
        };
        let now = self.now();
        shards.iter().all(|shard| self.lock_table(shard).is_ok_and(|rates| rates.is_idle(now)))
            && self.lock_table(records).is_ok_and(|records| !records.holds_any(now))
            && self
                .lock_table(history)
                .is_ok_and(|history| history.budgets.is_idle(now) && history.marks.is_idle(now))
    }

    #[inline]
    fn take(&self, claim: Option<&NewClaim>, charges: &Charges) -> Result<Taken, StoreError> {
        claim.map_or_else(|| self.charge(charges), |claim| self.claim(claim, charges))
    }

    fn peek(
        &self,
        address: &StateAddress,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        let ShardedTables { hasher, records, .. } = self.tables()?;
        let key = hasher.key_of(&address.name);
        let records = self.lock_table(records)?;
        Ok(records.peek(key, fingerprint, self.now()).map(|record| record.map(<[u8]>::to_vec)))
    }

    fn refund(&self, spent: &Spent) -> Result<(), StoreError> {
        let ShardedTables { hasher, history, .. } = self.tables()?;
        let budgets = &mut self.lock_table(history)?.budgets;
        if let Some(log) = budgets.entries.get_mut(&hasher.key_of(&spent.address.name)) {
            log.refund(spent, self.now());
        }
        Ok(())
    }

    fn marks(&self, _owner: &Digest, names: &[Digest]) -> Result<Vec<bool>, StoreError> {
        let ShardedTables { hasher, history, .. } = self.tables()?;
        let (marks, now) = (&self.lock_table(history)?.marks.entries, self.now());
        Ok(names.iter().map(|name| marks.get(&hasher.key_of(name)) > Some(&now)).collect())
    }

    fn records(&self, _: Option<Reference>) -> Result<Vec<RecordSummary>, StoreError> {
        Err(out_of_reach())
    }

    fn release(&self, _: Reference) -> Result<bool, StoreError> {
        Err(out_of_reach())
    }

    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        let ShardedTables { hasher, records, .. } = self.tables()?;
        let key = hasher.key_of(&lease.address.name);
        Ok(self.lock_table(records)?.settle(key, lease.token, outcome, lease.ttl_ms, self.now()))
    }
}
