//! The steps of the store, each within a transaction that is already open.

use argwall_core::state::Window;
use rusqlite::params;

use super::Failure;
use super::file::Database;
use super::liveness::{self, LivenessLock};
use crate::store::backend::{Address, Charge, ClaimAnswer, Lease, NewClaim};
use crate::store::worker::LEASE_MS;
use crate::store::{Caller, Digest, Limited, Options, Outcome, Record, StoreError, StoreErrorKind};

/// Expired rows that one step deletes: more than it adds, and few enough to be quick.
const PRUNE_BATCH: u32 = 16;
const LIVENESS_FOLDER: &str = "-live";
const ALL_OWNERS: &[u8] = &[];

pub(super) struct Transaction<'a> {
    pub database: &'a Database,
    pub liveness: &'a mut Option<LivenessLock>,
    pub options: &'a Options,
    pub now: u64,
}

impl Transaction<'_> {
    fn after(&self, milliseconds: u64) -> i64 {
        self.now.saturating_add(milliseconds).try_into().unwrap_or(i64::MAX)
    }

    fn is_alive(&self, process: i64) -> bool {
        liveness::is_alive(&self.database.beside(LIVENESS_FOLDER), process)
    }

    pub fn charge(&self, caller: &Caller, charges: &[Charge]) -> Result<Option<Limited>, Failure> {
        let mut limited = None;
        let mut windows = Vec::new();
        for charge in charges {
            let key = charge.subject().digest(caller);
            let stored: Option<(Vec<u8>,)> =
                self.database.row("SELECT groups FROM windows WHERE key = ?", [key])?;
            let before = stored.map_or(Ok(Window::EMPTY), |(bytes,)| decode(&bytes))?;
            let mut window = before;
            if let Some(wait) = window.wait(charge.rate, self.now) {
                charge.refuse(wait, &mut limited);
            }
            windows.push((key, charge.rate, before, window));
        }
        for (key, rate, before, mut window) in windows {
            if limited.is_none() {
                window.add(rate, self.now);
            }
            if window != before {
                let row = params![key, encode(&window), window.end().cast_signed()];
                self.database.run("INSERT OR REPLACE INTO windows VALUES (?, ?, ?)", row)?;
            }
        }
        let sql =
            "DELETE FROM windows WHERE key IN (SELECT key FROM windows WHERE expires <= ? LIMIT ?)";
        self.database.run(sql, params![self.after(0), PRUNE_BATCH])?;
        Ok(limited)
    }

    pub fn peek(
        &self,
        address: &Address,
        arguments: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, Failure> {
        let sql =
            "SELECT fingerprint, state, process, lease, expires, result FROM records WHERE key = ?";
        let row: Option<(Digest, String, i64, i64, i64, Vec<u8>)> =
            self.database.row(sql, [address.record])?;
        let Some((fingerprint, state, process, lease, expires, result)) = row else {
            return Ok(None);
        };
        let attended = state == "running" && self.is_alive(process);
        if expires <= self.after(0) && !attended {
            return Ok(None);
        }
        Ok(Some(match state.as_str() {
            _ if fingerprint != *arguments => Record::Mismatch,
            // The lock alone is not proof: a dead process's forked child may hold it.
            "running" if attended && lease > self.after(0) => Record::Running,
            "running" | "unknown" => Record::Unknown,
            "finished" => Record::Finished(result),
            "too-large" => Record::TooLarge,
            "awaiting" => Record::Awaiting,
            _ => {
                return Err(Failure(
                    StoreErrorKind::Damaged,
                    "a record has an unknown state".into(),
                ));
            }
        }))
    }

    /// The inner error is a quota's: the file is sound, and what was pruned is to be committed.
    pub fn claim(
        &mut self,
        caller: &Caller,
        wanted: &NewClaim,
        charges: &[Charge],
    ) -> Result<Result<ClaimAnswer, StoreError>, Failure> {
        let Lease { address, token, ttl_ms } = &wanted.lease;
        let continued = match self.peek(address, &wanted.fingerprint)? {
            Some(Record::Awaiting) => wanted.continuation,
            Some(record) => return Ok(Ok(ClaimAnswer::Answered(record))),
            None => {
                self.forget(&address.record)?;
                self.prune(&address.owner)?;
                let Options { quota, total_records, .. } = self.options;
                if self.usage(&address.owner)?.0 >= quota.caller_records {
                    return Ok(Err(StoreError::quota(quota.caller_records)));
                }
                if self.usage(ALL_OWNERS)?.0 >= *total_records {
                    return Ok(Err(StoreError::full(*total_records)));
                }
                false
            }
        };
        if !continued && let Some(limited) = self.charge(caller, charges)? {
            return Ok(Ok(ClaimAnswer::Limited(limited)));
        }
        let folder = self.database.beside(LIVENESS_FOLDER);
        let liveness = self.liveness.take().filter(|liveness| liveness.is_in(&folder));
        let process =
            self.liveness.insert(liveness.map_or_else(|| LivenessLock::acquire(&folder), Ok)?).id;
        self.forget(&address.record)?;
        self.database.run(
            "INSERT INTO records (key, owner, fingerprint, state, token, process, lease, expires)
             VALUES (?, ?, ?, 'running', ?, ?, ?, ?)",
            params![
                address.record,
                address.owner,
                wanted.fingerprint,
                token.cast_signed(),
                process,
                self.after(LEASE_MS),
                self.after(LEASE_MS + ttl_ms)
            ],
        )?;
        Ok(Ok(ClaimAnswer::Claimed))
    }

    pub fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, Failure> {
        let (key, token) = (lease.address.record, lease.token.cast_signed());
        let (state, result): (_, &[u8]) = match outcome {
            Outcome::Finished(result) if self.has_room(&lease.address.owner, result)? => {
                ("finished", result)
            }
            Outcome::Finished(_) => ("too-large", &[]),
            Outcome::Unknown => ("unknown", &[]),
            Outcome::Awaiting => ("awaiting", &[]),
            Outcome::Released => {
                let sql = "DELETE FROM records WHERE key = ? AND token = ? AND state = 'running'";
                return Ok(self.database.run(sql, params![key, token])? > 0);
            }
        };
        let sql = "UPDATE records SET state = ?, result = ?, expires = ?
                   WHERE key = ? AND token = ? AND state = 'running'";
        Ok(self.database.run(sql, params![state, result, self.after(lease.ttl_ms), key, token])?
            > 0)
    }

    pub fn renew(&self, lease: &Lease) -> Result<(), Failure> {
        let sql = "UPDATE records SET lease = ?, expires = max(expires, ?)
                   WHERE key = ? AND token = ? AND state = 'running'";
        let (until, expires) = (self.after(LEASE_MS), self.after(LEASE_MS + lease.ttl_ms));
        self.database
            .run(sql, params![until, expires, lease.address.record, lease.token.cast_signed()])?;
        Ok(())
    }

    fn has_room(&self, owner: &Digest, result: &[u8]) -> Result<bool, Failure> {
        Ok(self.options.quota.fits(
            result.len() as u64,
            self.usage(owner)?.1,
            self.usage(ALL_OWNERS)?.1,
        ))
    }

    /// Records, and bytes of results.
    fn usage(&self, owner: &[u8]) -> Result<(u32, u64), Failure> {
        let row: Option<(u32, i64)> =
            self.database.row("SELECT records, bytes FROM usage WHERE owner = ?", [owner])?;
        Ok(row.map_or((0, 0), |(records, bytes)| (records, bytes.cast_unsigned())))
    }

    fn forget(&self, key: &Digest) -> rusqlite::Result<usize> {
        self.database.run("DELETE FROM records WHERE key = ?", [key])
    }

    /// Deletes a batch of expired records, and one of `owner`'s, whose quota is about to be read.
    fn prune(&self, owner: &Digest) -> Result<(), Failure> {
        let sql = "SELECT * FROM (SELECT key, state = 'running', process FROM records
                                  WHERE expires <= ?1 LIMIT ?2)
                   UNION SELECT * FROM (SELECT key, state = 'running', process FROM records
                                        WHERE owner = ?3 AND expires <= ?1 LIMIT ?2)";
        let expired: Vec<(Digest, bool, i64)> =
            self.database.rows(sql, params![self.after(0), PRUNE_BATCH, owner])?;
        for (key, running, process) in expired {
            if running && self.is_alive(process) {
                // Its process is stalled. Out of the way, so that it does not fill every batch.
                let sql = "UPDATE records SET expires = ? WHERE key = ?";
                self.database.run(sql, params![self.after(LEASE_MS), key])?;
            } else {
                self.forget(&key)?;
            }
        }
        Ok(())
    }
}

fn encode(window: &Window) -> Vec<u8> {
    window
        .groups()
        .flat_map(|(until, calls)| until.to_le_bytes().into_iter().chain(calls.to_le_bytes()))
        .collect()
}

fn decode(bytes: &[u8]) -> Result<Window, Failure> {
    let (groups, rest) = bytes.as_chunks::<12>();
    let groups = groups.iter().map(|&[until @ .., a, b, c, d]| {
        (u64::from_le_bytes(until), u32::from_le_bytes([a, b, c, d]))
    });
    let window = Window::from_groups(groups).filter(|_| rest.is_empty());
    window.ok_or_else(|| Failure(StoreErrorKind::Damaged, "a rate window is unreadable".into()))
}
