//! The store in Redis or Valkey, which any number of machines can share.
//!
//! Each step is one run of `steps.lua`, on the server's clock. All of a caller's keys carry its
//! hash as their hash tag, so a step stays within one slot of a cluster.

mod nodes;
mod settings;
// Apple's sockets never raise it: the standard library sets `SO_NOSIGPIPE` there.
#[cfg(all(unix, not(target_vendor = "apple")))]
mod sigpipe;

use std::fmt::Write;
use std::path::Path;

use ::redis::{Cmd, Script, ToRedisArgs};
use argwall_core::state::Subject;

use super::backend::{Address, Backend, Charge, ClaimAnswer, Lease, NewClaim};
use super::process::PerProcess;
use super::worker::LEASE_MS;
use super::{
    Caller, Digest, Limited, Outcome, Quota, Record, SpecError, StoreError, StoreErrorKind,
};
use nodes::{Nodes, ScriptCall, ScriptReply};
use settings::Settings;

const STEPS: &str = include_str!("steps.lua");

pub(super) struct Redis {
    settings: Settings,
    quota: Quota,
    script: Script,
    nodes: PerProcess<Nodes>,
}

impl Redis {
    pub fn new(url: &str, folder: &Path, quota: Quota) -> Result<Self, SpecError> {
        Ok(Self {
            settings: Settings::parse(url, folder)?,
            quota,
            script: Script::new(STEPS),
            nodes: PerProcess::new(),
        })
    }

    /// Runs a step on the keys of a record, if there is one, and then those of `rates`.
    fn run(
        &self,
        step: &str,
        (owner, record): (&Digest, Option<&Digest>),
        rates: Option<(&Caller, &[Charge])>,
        arguments: impl ToRedisArgs,
    ) -> Result<ScriptReply, StoreError> {
        let tag = hex(owner);
        let key = |name: &str| format!("{}{{{tag}}}:{name}", self.settings.prefix);
        let mut keys = Vec::new();
        if let Some(record) = record {
            keys.extend([key(&format!("record:{}", hex(record))), key("index"), key("bytes")]);
        }
        let mut limits = Vec::new();
        if let Some((caller, charges)) = rates {
            for charge in charges {
                keys.push(key(&format!("rate:{}", hex(&charge.subject().digest(caller)))));
                limits.extend([u64::from(charge.rate.calls), charge.rate.period_ms]);
            }
        }
        let mut command = Cmd::new();
        command.arg("EVALSHA").arg(self.script.get_hash()).arg(keys.len()).arg(keys);
        command.arg(step).arg(arguments).arg(limits);
        self.nodes.get().run(&self.settings, &ScriptCall { tag: &tag, script: STEPS, command })
    }

    fn run_on(
        &self,
        step: &str,
        address: &Address,
        arguments: impl ToRedisArgs,
    ) -> Result<ScriptReply, StoreError> {
        self.run(step, (&address.owner, Some(&address.record)), None, arguments)
    }

    fn unreadable(&self) -> StoreError {
        StoreError::new(
            StoreErrorKind::Damaged,
            format_args!("{}: a record is unreadable", self.name()),
        )
    }

    fn record(
        &self,
        ScriptReply { word, mut values }: ScriptReply,
    ) -> Result<Record<Vec<u8>>, StoreError> {
        Ok(match word.as_str() {
            "running" => Record::Running,
            "unknown" => Record::Unknown,
            "finished" => Record::Finished(values.pop().ok_or_else(|| self.unreadable())?),
            "too-large" => Record::TooLarge,
            "awaiting" => Record::Awaiting,
            "mismatch" => Record::Mismatch,
            _ => return Err(self.unreadable()),
        })
    }

    fn limited(&self, reply: &ScriptReply, charges: &[Charge]) -> Result<Limited, StoreError> {
        let mut longest = None;
        for (charge, wait) in charges.iter().zip(&reply.values) {
            let wait = str::from_utf8(wait).ok().and_then(|wait| wait.parse().ok());
            charge.refuse(wait.ok_or_else(|| self.unreadable())?, &mut longest);
        }
        longest.ok_or_else(|| self.unreadable())
    }
}

fn hex(digest: &Digest) -> String {
    digest.iter().fold(String::with_capacity(64), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

impl Backend for Redis {
    fn name(&self) -> String {
        self.settings.name()
    }

    fn charge(&self, caller: &Caller, charges: &[Charge]) -> Result<Option<Limited>, StoreError> {
        let owner = Subject::Owner.digest(caller);
        let reply = self.run("charge", (&owner, None), Some((caller, charges)), None::<u64>)?;
        (reply.word != "done").then(|| self.limited(&reply, charges)).transpose()
    }

    fn peek(
        &self,
        address: &Address,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        let reply = self.run_on("peek", address, &fingerprint[..])?;
        (reply.word != "none").then(|| self.record(reply)).transpose()
    }

    fn claim(
        &self,
        caller: &Caller,
        wanted: &NewClaim,
        charges: &[Charge],
    ) -> Result<ClaimAnswer, StoreError> {
        let NewClaim { lease: Lease { address, token, ttl_ms }, fingerprint, continuation } =
            wanted;
        let quota = self.quota.caller_records;
        let arguments = (token, ttl_ms, LEASE_MS, &fingerprint[..], continuation, quota);
        let reply = self.run(
            "claim",
            (&address.owner, Some(&address.record)),
            Some((caller, charges)),
            arguments,
        )?;
        match reply.word.as_str() {
            "done" => Ok(ClaimAnswer::Claimed),
            "limited" => self.limited(&reply, charges).map(ClaimAnswer::Limited),
            "quota" => Err(StoreError::quota(quota)),
            _ => self.record(reply).map(ClaimAnswer::Answered),
        }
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
        Ok(self.run_on("settle", &lease.address, arguments)?.word == "done")
    }

    fn renew(&self, leases: &[Lease]) -> Result<(), StoreError> {
        // One node's failure must not cost the leases on the others.
        let mut renewed = Ok(());
        for lease in leases {
            let reply = self.run_on("renew", &lease.address, (lease.token, lease.ttl_ms, LEASE_MS));
            renewed = renewed.and(reply.map(drop));
        }
        renewed
    }
}
