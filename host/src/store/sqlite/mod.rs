//! The store in a SQLite file, which the processes of one machine can share.

mod connection;
mod file;
mod liveness;
mod policies;
mod queue;
mod transaction;

use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::backend::{Backend, Charges, Lease, NewClaim, Spent, StateAddress, Taken};
use super::process::PerProcess;
use super::{
    Digest, FormerStore, OpenPurpose, Options, Outcome, Record, RecordSummary, Reference,
    SpecError, Store, StoreError, StoreErrorKind,
};
use connection::SharedConnection;
use file::{FileAccess, FileError};
use transaction::{OwnedCharges, Transaction};

pub(super) struct Sqlite {
    path: PathBuf,
    options: Arc<Options>,
    connection: PerProcess<Arc<SharedConnection>>,
}

/// The store at the relative `path` from the policy `file`, or wherever that policy already keeps
/// its state under another name. Only the default store keeps policies apart.
pub(super) fn beside_policy(
    path: &str,
    file: &Path,
    is_default: bool,
    purpose: OpenPurpose,
) -> Result<Store, SpecError> {
    // Held so that the connection which reads the known policies is the one that the store goes on with.
    let nearest = Sqlite::new(path, file.parent().unwrap_or(file), Options::default())?;
    nearest.connection();
    let (own, former) = policies::locate(path, file, is_default, purpose);
    let open = |place: policies::StateLocation, former| {
        let sqlite = Sqlite::at(place.file, Options::default());
        sqlite.connection();
        Store::of_service(sqlite, place.service, former)
    };
    let former = former.into_iter();
    let former = former
        .map(|(place, is_certain)| FormerStore { store: open(place, Vec::new()), is_certain });
    Ok(open(own, former.collect()))
}

impl Sqlite {
    pub fn new(path: &str, folder: &Path, options: Options) -> Result<Self, SpecError> {
        let names_a_host = path.starts_with("//") && !path.starts_with("///");
        if path.is_empty() || path == ":memory:" || path.contains('\0') || names_a_host {
            return Err(SpecError(
                "`sqlite:` takes a file's path, as in `sqlite:argwall.db`".into(),
            ));
        }
        let path = path::absolute(folder.join(path))
            .map_err(|error| SpecError(format!("the store's path cannot be resolved: {error}")))?;
        Ok(Self::at(path, options))
    }

    fn at(path: PathBuf, options: Options) -> Self {
        Self { path, options: options.into(), connection: PerProcess::new() }
    }

    fn connection(&self) -> &SharedConnection {
        self.connection.get_or(|_| SharedConnection::to(&self.path))
    }

    fn step<T: Send + 'static>(
        &self,
        access: FileAccess,
        work: impl FnOnce(&mut Transaction) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let options = Arc::clone(&self.options);
        self.connection().run(&self.path, access, move |database, liveness| {
            // Read once the file is ours, so that writers see time in order.
            let now = match &options.clock {
                Some(clock) => clock(),
                None => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64),
            };
            work(&mut Transaction { database, liveness, options: &options, now })
        })
    }
}

impl Backend for Sqlite {
    fn name(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn check(&self, _forgets_nothing: bool) -> Result<(), StoreError> {
        self.step(FileAccess::Write, |step| step.prune_windows())
    }

    fn peek(
        &self,
        address: &StateAddress,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        let (address, fingerprint) = (*address, *fingerprint);
        self.step(FileAccess::Read, move |step| step.peek(&address, &fingerprint))
    }

    fn take(&self, claim: Option<&NewClaim>, charges: &Charges) -> Result<Taken, StoreError> {
        let access =
            if charges.are_only_rates() { FileAccess::Write } else { FileAccess::DurableWrite };
        let charges = OwnedCharges::of(charges);
        match claim.copied() {
            Some(claim) => {
                self.step(FileAccess::DurableWrite, move |step| step.claim(&claim, charges))?
            }
            None => self.step(access, move |step| step.charge(&charges)),
        }
    }

    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        let (lease, largest) = (*lease, self.options.quota.result_bytes as usize);
        // One byte over is enough to be found too large.
        let outcome =
            outcome.map(|result| result[..result.len().min(largest.saturating_add(1))].to_vec());
        self.step(FileAccess::DurableWrite, move |step| {
            step.settle(&lease, outcome.map(Vec::as_slice))
        })
    }

    fn refund(&self, spent: &Spent) -> Result<(), StoreError> {
        let spent = *spent;
        self.step(FileAccess::Write, move |step| step.refund(&spent))
    }

    fn marks(&self, _owner: &Digest, names: &[Digest]) -> Result<Vec<bool>, StoreError> {
        let names = names.to_vec();
        self.step(FileAccess::Read, move |step| {
            names.iter().map(|name| step.has_mark(name)).collect()
        })
    }

    fn renew(&self, leases: &[Lease]) -> Result<(), StoreError> {
        let leases = leases.to_vec();
        self.step(FileAccess::Write, move |step| {
            leases.iter().try_for_each(|lease| step.renew(lease))
        })
    }

    fn records(&self, only: Option<Reference>) -> Result<Vec<RecordSummary>, StoreError> {
        if !self.path.exists() {
            let cause = format_args!("{}: there is no such file", self.name());
            return Err(StoreError::new(StoreErrorKind::Down, cause));
        }
        let records = self.step(FileAccess::Read, move |step| step.records(only))?;
        Ok(records.into_iter().map(|(_, summary)| summary).collect())
    }

    fn release(&self, reference: Reference) -> Result<bool, StoreError> {
        self.step(FileAccess::DurableWrite, move |step| step.release(reference))
    }
}
