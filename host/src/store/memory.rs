//! The store inside the process: the tables of the core, behind locks.
//!
//! Rates are spread over 128 shards of 128 KiB, each allocated when first used. Records are one
//! table that doubles up to its capacity. Locks are taken in one order: records, then shards by
//! number. The clock is read under them, so a table never sees time out of order.

use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::time::{Duration, Instant};
use std::{process, thread};

use argwall_core::state::{
    ClaimError, Key, KeyHasher, NewRecord, NoRoom, RateSlot, Rates, RecordSlot, Records,
    ResultSpace,
};

use super::backend::{Address, Backend, Charge, ClaimAnswer, Lease, NewClaim};
use super::process::{lock, random};
use super::{Caller, Digest, Limited, Options, Outcome, Record, StoreError, StoreErrorKind};

const SHARDS: usize = 128;
const SLOTS_PER_SHARD: usize = 1024;
const FIRST_RECORD_SLOTS: usize = 64;
const ORPHANED_LOCK_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Memory {
    options: Options,
    started: Instant,
    process: u32,
    tables: OnceLock<Box<Tables>>,
}

struct Tables {
    hasher: KeyHasher,
    shards: Box<[CachePadded<Shard>]>,
    records: CachePadded<Records<Vec<RecordSlot<Stored>>>>,
}

type Shard = Option<Rates<Vec<RateSlot>>>;

/// A lock on cache lines of its own, which processors fetch in pairs.
#[repr(align(128))]
struct CachePadded<T>(Mutex<T>);

struct Stored(Vec<u8>);

impl AsRef<[u8]> for Stored {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl ResultSpace for Stored {
    const EMPTY: Self = Self(Vec::new());

    fn holding(result: &[u8]) -> Option<Self> {
        Some(Self(result.to_vec()))
    }
}

impl Memory {
    pub fn new(options: Options) -> Self {
        Self { options, started: Instant::now(), process: process::id(), tables: OnceLock::new() }
    }

    fn now(&self) -> u64 {
        match &self.options.clock {
            Some(clock) => clock(),
            None => self.started.elapsed().as_millis() as u64,
        }
    }

    fn tables(&self) -> Result<&Tables, StoreError> {
        if let Some(tables) = self.tables.get() {
            return Ok(tables);
        }
        let hasher = KeyHasher::new(&random()?);
        Ok(self.tables.get_or_init(|| {
            let shards = (0..SHARDS).map(|_| CachePadded(Mutex::new(None))).collect();
            let records = CachePadded(Mutex::new(Records::new(Vec::new(), self.options.quota)));
            Box::new(Tables { hasher, shards, records })
        }))
    }

    /// In a forked child a lock may belong to a thread that is not there, so the wait is bounded.
    fn enter<'a, T>(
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
}

fn shard_of(key: Key) -> usize {
    (key >> 64) as usize % SHARDS
}

fn rates(shard: &mut Shard) -> &mut Rates<Vec<RateSlot>> {
    shard.get_or_insert_with(|| Rates::new(vec![RateSlot::EMPTY; SLOTS_PER_SHARD]))
}

fn denied(denials: &[(&Charge, Option<NoRoom>)]) -> Result<Option<Limited>, StoreError> {
    let mut longest = None;
    for (charge, denial) in denials {
        match denial {
            Some(NoRoom::Wait(wait)) => charge.refuse(*wait, &mut longest),
            Some(NoRoom::Full) => {
                return Err(StoreError::new(
                    StoreErrorKind::Full,
                    "the memory store has no room for another rate",
                ));
            }
            None => {}
        }
    }
    Ok(longest)
}

impl Backend for Memory {
    fn name(&self) -> String {
        "memory".into()
    }

    fn blocks(&self) -> bool {
        false
    }

    fn charge(&self, caller: &Caller, charges: &[Charge]) -> Result<Option<Limited>, StoreError> {
        let Tables { hasher, shards, .. } = self.tables()?;
        let mut keyed =
            charges.iter().map(|charge| (hasher.key(caller, &charge.subject()), charge));
        let Some((key, charge)) = keyed.next() else { return Ok(None) };
        let Some(second) = keyed.next() else {
            let mut shard = self.enter(&shards[shard_of(key)])?;
            return denied(&[(
                charge,
                rates(&mut shard).charge(key, charge.rate, self.now()).err(),
            )]);
        };

        let mut pair = [(key, charge), second];
        pair.sort_by_key(|(key, _)| shard_of(*key));
        let [(low_key, low), (high_key, high)] = pair;
        let mut low_shard = self.enter(&shards[shard_of(low_key)])?;
        let apart = shard_of(high_key) != shard_of(low_key);
        let mut high_shard = apart.then(|| self.enter(&shards[shard_of(high_key)])).transpose()?;
        let now = self.now();
        let low_ticket = rates(&mut low_shard).reserve(low_key, low.rate, now);
        let high_rates = rates(high_shard.as_deref_mut().unwrap_or(&mut low_shard));
        match (low_ticket, high_rates.reserve(high_key, high.rate, now)) {
            (Ok(low_ticket), Ok(high_ticket)) => {
                high_rates.commit(high_ticket);
                rates(&mut low_shard).commit(low_ticket);
                Ok(None)
            }
            (low_ticket, high_ticket) => {
                denied(&[(low, low_ticket.err()), (high, high_ticket.err())])
            }
        }
    }

    fn peek(
        &self,
        address: &Address,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        let Tables { hasher, records, .. } = self.tables()?;
        let key = hasher.key_of(&address.record);
        let records = self.enter(records)?;
        Ok(records.peek(key, fingerprint, self.now()).map(|record| record.map(<[u8]>::to_vec)))
    }

    fn claim(
        &self,
        caller: &Caller,
        wanted: &NewClaim,
        charges: &[Charge],
    ) -> Result<ClaimAnswer, StoreError> {
        let Tables { hasher, records, .. } = self.tables()?;
        let entry = NewRecord {
            owner: hasher.key_of(&wanted.lease.address.owner),
            key: hasher.key_of(&wanted.lease.address.record),
            fingerprint: &wanted.fingerprint,
            token: wanted.lease.token,
            continuation: wanted.continuation,
        };
        let mut records = self.enter(records)?;
        let most = self.options.total_records as usize;
        if records.spare() < 2 && records.capacity() < most {
            let length = (records.capacity() * 2).max(FIRST_RECORD_SLOTS).min(most);
            records.grow(|slots| {
                slots.reserve_exact(length - slots.len());
                slots.resize_with(length, || RecordSlot::EMPTY);
            });
        }
        let charge = || self.charge(caller, charges).transpose().map_or(Ok(()), Err);
        match records.claim(&entry, self.now(), charge) {
            Ok(()) => Ok(ClaimAnswer::Claimed),
            Err(ClaimError::Answered(record)) => {
                Ok(ClaimAnswer::Answered(record.map(<[u8]>::to_vec)))
            }
            Err(ClaimError::Charge(limited)) => limited.map(ClaimAnswer::Limited),
            Err(ClaimError::Quota) => Err(StoreError::quota(self.options.quota.caller_records)),
            Err(ClaimError::Full) => Err(StoreError::full(self.options.total_records)),
        }
    }

    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        let Tables { hasher, records, .. } = self.tables()?;
        let key = hasher.key_of(&lease.address.record);
        Ok(self.enter(records)?.settle(key, lease.token, outcome, lease.ttl_ms, self.now()))
    }
}
