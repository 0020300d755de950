//! The store in Redis or Valkey, which any number of machines can share.
//!
//! Each step is one run of `steps.lua`, on the server's clock. All of a caller's keys carry its
//! hash as their hash tag, so a step stays within one slot of a cluster. Only a tenant's budgets
//! lie elsewhere.

mod cluster;
mod node;
mod settings;
// Apple's sockets never raise it: the standard library sets `SO_NOSIGPIPE` there.
#[cfg(all(unix, not(target_vendor = "apple")))]
mod sigpipe;

use std::fmt::Write;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ::redis::{FromRedisValue, Script, ToRedisArgs, Value, cmd};
use argwall_core::state::Subject;

use super::backend::{Backend, BudgetCharge, Charges, Lease, NewClaim, Spent, StateAddress, Taken};
use super::process::PerProcess;
use super::worker::LEASE_MS;
use super::{
    Digest, Outcome, Quota, Record, RecordSummary, Reference, SpecError, StoreError, StoreErrorKind,
};
use cluster::Cluster;
use node::{RedisCommand, RedisReply, SCRIPT};
use settings::RedisSettings;

/// Keys that one `SCAN` looks at.
const SCAN_COUNT: u32 = 1000;

pub(super) struct Redis {
    settings: Arc<RedisSettings>,
    quota: Quota,
    cluster: PerProcess<Arc<Cluster>>,
    /// The server has refused a step whose keys lie in two slots.
    has_slots: AtomicBool,
}

/// What a step answers: a word, and the values that go with it.
struct ScriptReply {
    word: String,
    values: Vec<Vec<u8>>,
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::with_capacity(2 * bytes.len()), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn script(step: &str, keys: &[String], arguments: impl ToRedisArgs) -> RedisCommand {
    static HASH: LazyLock<String> = LazyLock::new(|| Script::new(SCRIPT).get_hash().into());
    RedisCommand::new(cmd("EVALSHA").arg(&*HASH).arg(keys.len()).arg(keys).arg(step).arg(arguments))
}

fn needing_noeviction(mut command: RedisCommand, needs: bool) -> RedisCommand {
    command.needs_noeviction = needs;
    command
}

impl Redis {
    pub fn new(url: &str, folder: &Path, quota: Quota) -> Result<Self, SpecError> {
        let settings = Arc::new(RedisSettings::parse(url, folder)?);
        Ok(Self { settings, quota, cluster: PerProcess::new(), has_slots: false.into() })
    }

    fn cluster(&self) -> &Cluster {
        self.cluster.get_or(|_| Cluster::of(&self.settings))
    }

    fn key(&self, tag: &str, kind: &str, name: &Digest) -> String {
        format!("{}{{{tag}}}:{kind}:{}", self.settings.prefix, hex(name))
    }

    /// A record's key, then those of its owner's index and bytes.
    fn record_keys(&self, tag: &str, record: String) -> Vec<String> {
        let beside = |name| format!("{}{{{tag}}}:{name}", self.settings.prefix);
        vec![record, beside("index"), beside("bytes")]
    }

    fn on_record(
        &self,
        step: &str,
        address: &StateAddress,
        arguments: impl ToRedisArgs,
    ) -> (String, RedisCommand) {
        let tag = hex(&address.owner);
        let keys = self.record_keys(&tag, self.key(&tag, "record", &address.name));
        (tag, script(step, &keys, arguments))
    }

    /// A refusal of keys in two slots is given as the word `slots`.
    fn run(&self, tag: &str, command: RedisCommand) -> Result<ScriptReply, StoreError> {
        match self.cluster().run(tag, command)? {
            Ok(value) => self.reply(value),
            Err((_, error)) if error.code() == Some("CROSSSLOT") => {
                Ok(ScriptReply { word: "slots".into(), values: Vec::new() })
            }
            Err((node, error)) => Err(self.settings.describe(&node, &error)),
        }
    }

    fn reply(&self, value: Value) -> Result<ScriptReply, StoreError> {
        let values = Vec::<Vec<u8>>::from_redis_value(value).map_err(|_| self.unreadable())?;
        let mut values = values.into_iter();
        let word = String::from_utf8_lossy(&values.next().unwrap_or_default()).into();
        Ok(ScriptReply { word, values: values.collect() })
    }

    fn unreadable(&self) -> StoreError {
        let cause = format_args!("{}: a record is unreadable", self.name());
        StoreError::new(StoreErrorKind::Damaged, cause)
    }

    fn numbers(&self, reply: &ScriptReply) -> Result<Vec<u64>, StoreError> {
        let numbers = reply.values.iter().map(|text| str::from_utf8(text).ok()?.parse().ok());
        numbers.collect::<Option<_>>().ok_or_else(|| self.unreadable())
    }

    fn record(&self, mut reply: ScriptReply) -> Result<Record<Vec<u8>>, StoreError> {
        let record = match reply.word.as_str() {
            "running" => Some(Record::Running),
            "unknown" => Some(Record::Unknown),
            "finished" => reply.values.pop().map(Record::Finished),
            "too-large" => Some(Record::TooLarge),
            "awaiting" => Some(Record::Awaiting),
            "mismatch" => {
                reply.values.pop().and_then(|own| own.try_into().ok()).map(Record::Mismatch)
            }
            _ => None,
        };
        record.ok_or_else(|| self.unreadable())
    }

    /// [`Backend::take`] in one step, on the server that has `owner`; `None` if keys lie elsewhere.
    fn take_at(
        &self,
        owner: &Digest,
        claim: Option<&NewClaim>,
        charges: &Charges,
    ) -> Result<Option<Taken>, StoreError> {
        let (tag, Charges { caller, rates, budgets, marks }) = (hex(owner), *charges);
        let mut keys = claim.map_or_else(Vec::new, |claim| {
            self.record_keys(&tag, self.key(&tag, "record", &claim.lease.address.name))
        });
        let mut numbers = vec![rates.len() as u64, budgets.len() as u64];
        for charge in rates {
            keys.push(self.key(&tag, "rate", &charge.subject().digest(caller)));
            numbers.extend([u64::from(charge.rate.calls), charge.rate.period_ms]);
        }
        for BudgetCharge { address, limit, period_ms, amount, .. } in budgets {
            keys.push(self.key(&hex(&address.owner), "budget", &address.name));
            numbers.extend([limit, period_ms, amount]);
        }
        for mark in marks {
            keys.push(self.key(&tag, "mark", &mark.name));
            numbers.push(mark.ttl_ms);
        }
        let quota = self.quota.caller_records;
        let command = match claim {
            Some(NewClaim { lease: Lease { token, ttl_ms, .. }, fingerprint, continuation }) => {
                let claim = (token, ttl_ms, LEASE_MS, &fingerprint[..], continuation, quota);
                script("claim", &keys, (claim, numbers))
            }
            None => script("charge", &keys, numbers),
        };
        let needs = claim.is_some() || !charges.are_only_rates();
        let reply = self.run(&tag, needing_noeviction(command, needs))?;
        Ok(Some(match reply.word.as_str() {
            "slots" => return Ok(None),
            "quota" => return Err(StoreError::quota(quota)),
            // With the time, unless nothing was charged.
            "done" => {
                let now = self.numbers(&reply)?.pop();
                Taken::Granted(budgets.iter().filter_map(|one| Some(one.spent(now?))).collect())
            }
            "limited" => self.refusal(&self.numbers(&reply)?, charges)?,
            _ => Taken::Answered(self.record(reply)?),
        }))
    }

    /// `numbers` are each rate's wait, then each budget's wait and what it has left.
    fn refusal(&self, numbers: &[u64], charges: &Charges) -> Result<Taken, StoreError> {
        let (mut overspent, mut limited) = (None, None);
        let (waits, budgets) = numbers.split_at(charges.rates.len().min(numbers.len()));
        for (charge, &wait) in charges.rates.iter().zip(waits).filter(|(_, wait)| **wait > 0) {
            charge.refuse(wait, &mut limited);
        }
        for (charge, &[wait, left]) in charges.budgets.iter().zip(budgets.as_chunks().0) {
            if wait > 0 {
                charge.refuse(left, wait, &mut overspent);
            }
        }
        Taken::refusal(overspent, limited).ok_or_else(|| self.unreadable())
    }

    /// In a cluster, a tenant's budgets are charged first and given back if the rest is refused. A
    /// failure in between leaves them charged, which admits less, never more.
    fn take_in_two_steps(
        &self,
        owner: &Digest,
        claim: Option<&NewClaim>,
        charges: &Charges,
    ) -> Result<Option<Taken>, StoreError> {
        let (own, shared): (Vec<_>, Vec<BudgetCharge>) =
            charges.budgets.iter().partition(|charge| charge.address.owner == *owner);
        let record = claim.map(|claim| self.peek(&claim.lease.address, &claim.fingerprint));
        let is_continued = match record.transpose()?.flatten() {
            Some(Record::Awaiting) => claim.is_some_and(|claim| claim.continuation),
            Some(record) => return Ok(Some(Taken::Answered(record))),
            None => false,
        };
        let Some(tenant) = shared.first().filter(|_| !is_continued) else {
            return self.take_at(owner, claim, &Charges { budgets: &own, ..*charges });
        };
        let first = Charges { rates: &[], budgets: &shared, marks: &[], ..*charges };
        let mut spent = match self.take_at(&tenant.address.owner, None, &first)? {
            Some(Taken::Granted(spent)) => spent,
            refusal => return Ok(refusal),
        };
        let rest = self.take_at(owner, claim, &Charges { budgets: &own, ..*charges });
        if let Ok(Some(Taken::Granted(more))) = rest {
            spent.extend(more);
            return Ok(Some(Taken::Granted(spent)));
        }
        let _ = spent.iter().try_for_each(|spent| self.refund(spent));
        rest
    }

    /// The hash tag and key of each record whose name starts so.
    fn scan(&self, start: &str) -> Result<Vec<(String, String)>, StoreError> {
        // Also learns the cluster's nodes.
        self.check(false)?;
        let prefix = &self.settings.prefix;
        let literal: String = prefix.chars().flat_map(|character| ['\\', character]).collect();
        let (pattern, mut found) = (format!("{literal}{{*}}:record:{start}*"), Vec::new());
        for node in self.cluster().primaries() {
            let mut cursor = 0_u64;
            loop {
                let arguments = (cursor, "MATCH", &pattern, "COUNT", SCAN_COUNT);
                let command = RedisCommand::new(cmd("SCAN").arg(arguments));
                let page = match self.cluster().send(&node, vec![command]).remove(0) {
                    RedisReply::Value(page) => <(u64, Vec<String>)>::from_redis_value(page),
                    RedisReply::Refused(error) => {
                        return Err(self.settings.describe(&node, &error));
                    }
                    RedisReply::NotSent(error) | RedisReply::NodeFailed(error) => {
                        return Err(error);
                    }
                };
                let (next, keys) = page.map_err(|_| self.unreadable())?;
                let tagged = |key: String| Some((key.split(['{', '}']).nth(1)?.to_owned(), key));
                found.extend(keys.into_iter().filter_map(tagged));
                cursor = next;
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(found)
    }
}

impl Backend for Redis {
    fn name(&self) -> String {
        self.settings.name()
    }

    fn check(&self, forgets_nothing: bool) -> Result<(), StoreError> {
        let nobody = StateAddress { owner: [0; 32], name: [0; 32] };
        let (tag, command) = self.on_record("peek", &nobody, "");
        self.run(&tag, needing_noeviction(command, forgets_nothing)).map(drop)
    }

    fn peek(
        &self,
        address: &StateAddress,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        let (tag, command) = self.on_record("peek", address, &fingerprint[..]);
        let reply = self.run(&tag, command)?;
        (reply.word != "none").then(|| self.record(reply)).transpose()
    }

    fn take(&self, claim: Option<&NewClaim>, charges: &Charges) -> Result<Taken, StoreError> {
        let owner = Subject::Owner.digest(charges.caller);
        if !self.has_slots.load(Relaxed) {
            match self.take_at(&owner, claim, charges)? {
                Some(taken) => return Ok(taken),
                None => self.has_slots.store(true, Relaxed),
            }
        }
        self.take_in_two_steps(&owner, claim, charges)?.ok_or_else(|| self.unreadable())
    }

    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        let (state, result): (_, &[u8]) = match outcome {
            Outcome::Finished(result) if self.quota.fits(result.len() as u64, 0, 0) => {
                ("finished", result)
            }
            Outcome::Finished(_) => ("too-large", &[]),
            Outcome::Unknown => ("unknown", &[]),
            Outcome::Awaiting => ("awaiting", &[]),
            Outcome::Released => ("released", &[]),
        };
        let arguments = (lease.token, lease.ttl_ms, state, result, self.quota.caller_bytes);
        let (tag, command) = self.on_record("settle", &lease.address, arguments);
        Ok(self.run(&tag, command)?.word == "done")
    }

    fn refund(&self, Spent { address, amount, expires }: &Spent) -> Result<(), StoreError> {
        let tag = hex(&address.owner);
        let key = self.key(&tag, "budget", &address.name);
        let mut command = script("refund", &[key], (expires, amount));
        command.may_run_twice = false;
        self.run(&tag, command).map(drop)
    }

    fn marks(&self, owner: &Digest, names: &[Digest]) -> Result<Vec<bool>, StoreError> {
        let tag = hex(owner);
        let keys: Vec<_> = names.iter().map(|name| self.key(&tag, "mark", name)).collect();
        let reply = self.run(&tag, needing_noeviction(script("marks", &keys, ""), true))?;
        Ok(self.numbers(&reply)?.into_iter().map(|exists| exists > 0).collect())
    }

    fn renew(&self, leases: &[Lease]) -> Result<(), StoreError> {
        let renewal = |lease: &Lease| {
            self.on_record("renew", &lease.address, (lease.token, lease.ttl_ms, LEASE_MS))
        };
        self.cluster().run_all(leases.iter().map(renewal).collect());
        Ok(())
    }

    fn records(&self, only: Option<Reference>) -> Result<Vec<RecordSummary>, StoreError> {
        let mut records = Vec::new();
        for (tag, key) in self.scan(&only.map(|only| only.to_string()).unwrap_or_default())? {
            let name = key.rsplit(':').next().and_then(|name| name.get(..32)?.parse().ok());
            let reply = self.run(&tag, script("summary", &self.record_keys(&tag, key), ""))?;
            if let (Some(reference), &[expires_in, result_bytes]) =
                (name, &self.numbers(&reply)?[..])
            {
                let (state, expires_in) = (reply.word, Duration::from_millis(expires_in));
                records.push(RecordSummary { reference, state, expires_in, result_bytes });
            }
        }
        Ok(records)
    }

    fn release(&self, reference: Reference) -> Result<bool, StoreError> {
        let Some((tag, key)) = self.scan(&reference.to_string())?.pop() else { return Ok(false) };
        Ok(self.run(&tag, script("release", &self.record_keys(&tag, key), ""))?.word == "done")
    }
}
