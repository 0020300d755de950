//! The steps of the store, each within a transaction that is already open.

use std::time::Duration;

use argwall_core::state::Window;
use rusqlite::params;

use super::file::{Database, FileError};
use super::liveness::{self, LivenessLock};
use crate::store::backend::{
    BudgetCharge, Charges, Lease, NewClaim, NewMark, RateCharge, Spent, StateAddress, Taken,
};
use crate::store::spending::SpendingLog;
use crate::store::worker::LEASE_MS;
use crate::store::{
    Digest, Options, Outcome, Record, RecordSummary, Reference, StoreError, StoreErrorKind,
};

/// Expired rows that one step deletes: more than it adds, and few enough to be quick.
const PRUNE_BATCH: u32 = 16;
const LIVENESS_FOLDER: &str = "-live";
const ALL_OWNERS: &[u8] = &[];

/// [`Charges`] that another thread can take, with each rate's name worked out.
#[derive(Default)]
pub(super) struct OwnedCharges {
    rates: Vec<(Digest, RateCharge<'static>)>,
    budgets: Vec<BudgetCharge>,
    marks: Vec<NewMark>,
}

impl OwnedCharges {
    pub fn of(&Charges { caller, rates, budgets, marks }: &Charges) -> Self {
        let rates = rates.iter().map(|charge| (charge.subject().digest(caller), charge.unnamed()));
        Self { rates: rates.collect(), budgets: budgets.into(), marks: marks.into() }
    }
}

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

    fn groups(&self, key: &Digest) -> Result<Vec<u8>, FileError> {
        let row: Option<(Vec<u8>,)> =
            self.database.row("SELECT groups FROM windows WHERE key = ?", [key])?;
        Ok(row.unwrap_or_default().0)
    }

    fn store_groups(&self, key: &Digest, groups: &[u8], end: u64) -> Result<(), FileError> {
        let sql = "INSERT INTO windows VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET groups = ?2, expires = ?3";
        self.database.run(sql, params![key, groups, end.cast_signed()])?;
        Ok(())
    }

    pub fn charge(&self, charges: &OwnedCharges) -> Result<Taken, FileError> {
        let (mut overspent, mut limited) = (None, None);
        let (mut logs, mut windows) = (Vec::new(), Vec::new());
        for charge in &charges.budgets {
            let before = decode_log(&self.groups(&charge.address.name)?)?;
            let mut log = before.clone();
            if let Some((left, wait)) = log.wait(charge, self.now) {
                charge.refuse(left, wait, &mut overspent);
            }
            logs.push((charge.spent(self.now), before, log));
        }
        for &(key, charge) in &charges.rates {
            let before = decode_window(&self.groups(&key)?)?;
            let mut window = before;
            if let Some(wait) = window.wait(charge.rate, self.now) {
                charge.refuse(wait, &mut limited);
            }
            windows.push((key, charge.rate, before, window));
        }
        let refusal = Taken::refusal(overspent, limited);
        for (spent, before, log) in &mut logs {
            if refusal.is_none() {
                log.add(spent);
            }
            if log != before {
                self.store_groups(&spent.address.name, &encode_log(log), log.end())?;
            }
        }
        for (key, rate, before, mut window) in windows {
            if refusal.is_none() {
                window.add(rate, self.now);
            }
            if window != before {
                self.store_groups(&key, &encode_window(&window), window.end())?;
            }
        }
        for mark in charges.marks.iter().filter(|_| refusal.is_none()) {
            let sql = "INSERT INTO windows VALUES (?1, x'', ?2)
                       ON CONFLICT DO UPDATE SET expires = max(expires, ?2)";
            self.database.run(sql, params![mark.name, self.after(mark.ttl_ms)])?;
        }
        if charges.rates.len() + charges.budgets.len() + charges.marks.len() > 0 {
            self.prune_windows()?;
        }
        Ok(refusal.unwrap_or_else(|| Taken::Granted(logs.iter().map(|log| log.0).collect())))
    }

    pub fn prune_windows(&self) -> Result<(), FileError> {
        let is_done = &self.database.done.pruned_all_windows;
        if is_done.get() {
            return Ok(());
        }
        let sql = "SELECT key FROM windows WHERE expires <= ? LIMIT ?";
        let expired: Vec<(Digest,)> =
            self.database.rows(sql, params![self.after(0), PRUNE_BATCH])?;
        is_done.set(expired.len() < PRUNE_BATCH as usize);
        for (key,) in expired {
            self.database.run("DELETE FROM windows WHERE key = ?", [key])?;
        }
        Ok(())
    }

    pub fn refund(&self, spent: &Spent) -> Result<(), FileError> {
        let mut log = decode_log(&self.groups(&spent.address.name)?)?;
        log.refund(spent, self.now);
        self.store_groups(&spent.address.name, &encode_log(&log), log.end())
    }

    pub fn has_mark(&self, name: &Digest) -> Result<bool, FileError> {
        let sql = "SELECT 1 FROM windows WHERE key = ? AND expires > ?";
        Ok(self.database.row::<(i64,)>(sql, params![name, self.after(0)])?.is_some())
    }

    /// A record's state as callers see it; `None` if it has expired.
    fn state<'s>(&self, state: &'s str, process: i64, lease: i64, expires: i64) -> Option<&'s str> {
        let is_attended = state == "running" && self.is_alive(process);
        // The lock alone is not proof: a dead process's forked child may hold it.
        let is_lost = state == "running" && !(is_attended && lease > self.after(0));
        (expires > self.after(0) || is_attended).then_some(if is_lost { "unknown" } else { state })
    }

    pub fn peek(
        &self,
        address: &StateAddress,
        arguments: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, FileError> {
        let sql =
            "SELECT fingerprint, state, process, lease, expires, result FROM records WHERE key = ?";
        let row: Option<(Digest, String, i64, i64, i64, Vec<u8>)> =
            self.database.row(sql, [address.name])?;
        let Some((fingerprint, state, process, lease, expires, result)) = row else {
            return Ok(None);
        };
        let Some(state) = self.state(&state, process, lease, expires) else { return Ok(None) };
        Ok(Some(match state {
            _ if fingerprint != *arguments => Record::Mismatch(fingerprint),
            "running" => Record::Running,
            "unknown" => Record::Unknown,
            "finished" => Record::Finished(result),
            "too-large" => Record::TooLarge,
            "awaiting" => Record::Awaiting,
            _ => {
                return Err(FileError(
                    StoreErrorKind::Damaged,
                    "a record has an unknown state".into(),
                ));
            }
        }))
    }

    /// The inner error is a quota's: the file is sound, and what was pruned is to be committed.
    pub fn claim(
        &mut self,
        claim: &NewClaim,
        mut charges: OwnedCharges,
    ) -> Result<Result<Taken, StoreError>, FileError> {
        let Lease { address, token, ttl_ms } = &claim.lease;
        let record = self.peek(address, &claim.fingerprint)?;
        let is_awaiting = record.is_some();
        let continued = match record {
            Some(Record::Awaiting) => claim.continuation,
            Some(record) => return Ok(Ok(Taken::Answered(record))),
            None => {
                self.forget(&address.name)?;
                self.prune_records()?;
                let Options { quota, total_records, .. } = self.options;
                if !self.database.done.pruned_all_records.get() {
                    self.prune_records_of(&address.owner)?;
                }
                if self.usage(&address.owner)?.0 >= quota.caller_records {
                    return Ok(Err(StoreError::quota(quota.caller_records)));
                }
                if self.usage(ALL_OWNERS)?.0 >= *total_records {
                    return Ok(Err(StoreError::full(*total_records)));
                }
                false
            }
        };
        if continued {
            charges = OwnedCharges { marks: charges.marks, ..OwnedCharges::default() };
        }
        let taken = self.charge(&charges)?;
        if !matches!(taken, Taken::Granted(_)) {
            return Ok(Ok(taken));
        }
        let process = self.own_process()?;
        if is_awaiting {
            self.forget(&address.name)?;
        }
        self.database.run(
            "INSERT INTO records (key, owner, fingerprint, state, token, process, lease, expires)
             VALUES (?, ?, ?, 'running', ?, ?, ?, ?)",
            params![
                address.name,
                address.owner,
                claim.fingerprint,
                token.cast_signed(),
                process,
                self.after(LEASE_MS),
                self.after(LEASE_MS + ttl_ms)
            ],
        )?;
        Ok(Ok(taken))
    }

    /// The id of this process's lock, which it takes anew if the file has gone.
    fn own_process(&mut self) -> Result<i64, FileError> {
        let is_checked = self.database.done.checked_liveness.replace(true);
        let folder = || self.database.beside(LIVENESS_FOLDER);
        let held = self.liveness.take().filter(|held| is_checked || held.is_in(&folder()));
        Ok(self.liveness.insert(held.map_or_else(|| LivenessLock::acquire(&folder()), Ok)?).id)
    }

    pub fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, FileError> {
        let (key, token) = (lease.address.name, lease.token.cast_signed());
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

    pub fn renew(&self, lease: &Lease) -> Result<(), FileError> {
        let sql = "UPDATE records SET lease = ?, expires = max(expires, ?)
                   WHERE key = ? AND token = ? AND state = 'running'";
        let (until, expires) = (self.after(LEASE_MS), self.after(LEASE_MS + lease.ttl_ms));
        self.database
            .run(sql, params![until, expires, lease.address.name, lease.token.cast_signed()])?;
        Ok(())
    }

    /// Each live record's whole name, and its summary.
    pub fn records(
        &self,
        only: Option<Reference>,
    ) -> Result<Vec<(Digest, RecordSummary)>, FileError> {
        let start = only.as_ref().map_or(&[][..], |reference| &reference.0);
        let sql = "SELECT key, state, process, lease, expires, length(result) FROM records
                   WHERE key BETWEEN ? AND ?";
        let rows: Vec<(Digest, String, i64, i64, i64, i64)> =
            self.database.rows(sql, params![start, [start, &[0xff; 32]].concat()])?;
        let live = rows.into_iter().filter_map(|(name, state, process, lease, expires, bytes)| {
            let summary = RecordSummary {
                reference: Reference::of(&name),
                state: self.state(&state, process, lease, expires)?.into(),
                expires_in: Duration::from_millis(expires.cast_unsigned().saturating_sub(self.now)),
                result_bytes: bytes.cast_unsigned(),
            };
            Some((name, summary))
        });
        Ok(live.collect())
    }

    pub fn release(&self, reference: Reference) -> Result<bool, FileError> {
        match &self.records(Some(reference))?[..] {
            [(name, summary)] if summary.state != "running" => Ok(self.forget(name)? > 0),
            _ => Ok(false),
        }
    }

    fn has_room(&self, owner: &Digest, result: &[u8]) -> Result<bool, FileError> {
        Ok(self.options.quota.fits(
            result.len() as u64,
            self.usage(owner)?.1,
            self.usage(ALL_OWNERS)?.1,
        ))
    }

    /// Records, and bytes of results.
    fn usage(&self, owner: &[u8]) -> Result<(u32, u64), FileError> {
        let row: Option<(u32, i64)> =
            self.database.row("SELECT records, bytes FROM usage WHERE owner = ?", [owner])?;
        Ok(row.map_or((0, 0), |(records, bytes)| (records, bytes.cast_unsigned())))
    }

    fn forget(&self, key: &Digest) -> rusqlite::Result<usize> {
        self.database.run("DELETE FROM records WHERE key = ?", [key])
    }

    /// Deletes a batch of expired records.
    fn prune_records(&self) -> Result<(), FileError> {
        let is_done = &self.database.done.pruned_all_records;
        if is_done.get() {
            return Ok(());
        }
        let sql = "SELECT key, state = 'running', process FROM records WHERE expires <= ? LIMIT ?";
        let expired = self.database.rows(sql, params![self.after(0), PRUNE_BATCH])?;
        is_done.set(expired.len() < PRUNE_BATCH as usize);
        self.delete_expired(expired)
    }

    /// Deletes a batch of the ended ones of `owner`, whose quota is about to be read.
    fn prune_records_of(&self, owner: &Digest) -> Result<(), FileError> {
        let sql = "SELECT key, false, process FROM records
                   WHERE owner = ? AND state <> 'running' AND expires <= ? LIMIT ?";
        self.delete_expired(self.database.rows(sql, params![owner, self.after(0), PRUNE_BATCH])?)
    }

    fn delete_expired(&self, expired: Vec<(Digest, bool, i64)>) -> Result<(), FileError> {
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

fn encode_window(window: &Window) -> Vec<u8> {
    window
        .groups()
        .flat_map(|(until, calls)| until.to_le_bytes().into_iter().chain(calls.to_le_bytes()))
        .collect()
}

fn decode_window(bytes: &[u8]) -> Result<Window, FileError> {
    let (groups, rest) = bytes.as_chunks::<12>();
    let groups = groups.iter().map(|&[until @ .., a, b, c, d]| {
        (u64::from_le_bytes(until), u32::from_le_bytes([a, b, c, d]))
    });
    let window = Window::from_groups(groups).filter(|_| rest.is_empty());
    window.ok_or_else(|| FileError(StoreErrorKind::Damaged, "a rate window is unreadable".into()))
}

fn encode_log(log: &SpendingLog) -> Vec<u8> {
    log.0
        .iter()
        .flat_map(|&(expires, amount)| [expires, amount])
        .flat_map(u64::to_le_bytes)
        .collect()
}

fn decode_log(bytes: &[u8]) -> Result<SpendingLog, FileError> {
    if !bytes.len().is_multiple_of(16) {
        return Err(FileError(StoreErrorKind::Damaged, "a budget is unreadable".into()));
    }
    let entries = bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter();
    Ok(SpendingLog(entries.map(|entry| entry.map(u64::from_le_bytes).into()).collect()))
}
