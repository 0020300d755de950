//! The store in a SQLite file, which the processes of one machine can share.
//!
//! Each process has one connection, and each step is one transaction. A failure closes the
//! connection, so the next step starts from whatever is then on disk.

mod file;
mod liveness;
mod transaction;

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use rusqlite::ErrorCode;

use super::backend::{Address, Backend, Charge, ClaimAnswer, Lease, NewClaim};
use super::error::RecentFailure;
use super::process::{PerProcess, lock};
use super::{
    Caller, Digest, Limited, Options, Outcome, Record, SpecError, StoreError, StoreErrorKind,
};
use file::{Access, Database};
use liveness::LivenessLock;
use transaction::Transaction;

/// Every handle of this process. SQLite shares what it knows of a file's locks between connections,
/// and a forked child holds none of them, so it must close all that it inherited before it opens one.
static HANDLES: PerProcess<Mutex<Vec<Weak<Mutex<Handle>>>>> = PerProcess::new();

pub(super) struct Sqlite {
    path: PathBuf,
    options: Options,
    handle: PerProcess<Arc<Mutex<Handle>>>,
}

#[derive(Default)]
struct Handle {
    database: Option<Database>,
    liveness: Option<LivenessLock>,
    failure: RecentFailure,
}

fn new_handle() -> Arc<Mutex<Handle>> {
    let handles = HANDLES.get_or(|inherited| {
        let inherited = inherited.and_then(|handles| handles.try_lock().ok());
        for handle in inherited.iter().flat_map(|handles| handles.iter()).filter_map(Weak::upgrade)
        {
            if let Ok(mut handle) = handle.try_lock() {
                handle.liveness = None;
                if let Some(database) = handle.database.take() {
                    database.close_inherited();
                }
            }
        }
        Mutex::default()
    });
    let handle = Arc::default();
    let mut handles = lock(handles);
    handles.retain(|handle| handle.strong_count() > 0);
    handles.push(Arc::downgrade(&handle));
    handle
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
        Ok(Self { path, options, handle: PerProcess::new() })
    }

    fn now(&self) -> u64 {
        match &self.options.clock {
            Some(clock) => clock(),
            None => SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64),
        }
    }

    fn step<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let mut handle = lock(self.handle.get_or(|_| new_handle()));
        handle.failure.check()?;
        self.transact(&mut handle, access, work).map_err(|Failure(kind, cause)| {
            let error = StoreError::new(kind, format_args!("{}: {cause}", self.name()));
            handle.failure.trip(&error);
            error
        })
    }

    fn transact<T>(
        &self,
        handle: &mut Handle,
        access: Access,
        work: impl FnOnce(&mut Transaction) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut database = match handle.database.take() {
            Some(database) if database.is_at(&self.path) => database,
            // One step fails, so that the loss is logged.
            Some(_) => {
                let cause = "the file was removed or replaced, and its records are no longer seen";
                return Err(Failure(StoreErrorKind::Damaged, cause.into()));
            }
            None => Database::open(&self.path)?,
        };
        database.begin(access)?;
        let value = work(&mut Transaction {
            database: &database,
            liveness: &mut handle.liveness,
            options: &self.options,
            // Read once the file is ours, so that writers see time in order.
            now: self.now(),
        })?;
        database.commit()?;
        handle.database = Some(database);
        Ok(value)
    }
}

impl Backend for Sqlite {
    fn name(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn charge(&self, caller: &Caller, charges: &[Charge]) -> Result<Option<Limited>, StoreError> {
        self.step(Access::Write, |step| step.charge(caller, charges))
    }

    fn peek(
        &self,
        address: &Address,
        fingerprint: &Digest,
    ) -> Result<Option<Record<Vec<u8>>>, StoreError> {
        self.step(Access::Read, |step| step.peek(address, fingerprint))
    }

    fn claim(
        &self,
        caller: &Caller,
        wanted: &NewClaim,
        charges: &[Charge],
    ) -> Result<ClaimAnswer, StoreError> {
        self.step(Access::DurableWrite, |step| step.claim(caller, wanted, charges))?
    }

    fn settle(&self, lease: &Lease, outcome: Outcome<&[u8]>) -> Result<bool, StoreError> {
        self.step(Access::DurableWrite, |step| step.settle(lease, outcome))
    }

    fn renew(&self, leases: &[Lease]) -> Result<(), StoreError> {
        self.step(Access::Write, |step| leases.iter().try_for_each(|lease| step.renew(lease)))
    }
}

/// Why the file cannot be used just now.
struct Failure(StoreErrorKind, String);

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => StoreErrorKind::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => StoreErrorKind::Damaged,
            Some(_) => StoreErrorKind::Down,
        };
        Self(kind, error.to_string())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        let full = error.kind() == std::io::ErrorKind::StorageFull;
        Self(if full { StoreErrorKind::Full } else { StoreErrorKind::Down }, error.to_string())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self(error.kind(), error.to_string())
    }
}
