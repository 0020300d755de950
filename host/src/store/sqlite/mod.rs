//! The store in a SQLite file, which the processes of one machine can share.
//!
//! Each process has one connection, and each step is one transaction. A failure closes the
//! connection, so the next step starts from whatever is then on disk.

mod file;
mod presence;
mod steps;

use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use rusqlite::ErrorCode;

use super::backend::{Address, Backend, Charge, Decision, Lease, Wanted};
use super::error::Breaker;
use super::process::{PerProcess, lock};
use super::{Caller, Digest, Fault, Limited, Options, Outcome, Record, SpecError, StoreError};
use file::{Access, Database};
use presence::Presence;
use steps::Step;

/// Every link of this process. SQLite shares what it knows of a file's locks between connections,
/// and a forked child holds none of them, so it must close all that it inherited before it opens one.
static LINKS: PerProcess<Mutex<Vec<Weak<Mutex<Link>>>>> = PerProcess::new();

pub(super) struct Sqlite {
    path: PathBuf,
    options: Options,
    link: PerProcess<Arc<Mutex<Link>>>,
}

#[derive(Default)]
struct Link {
    database: Option<Database>,
    presence: Option<Presence>,
    breaker: Breaker,
}

fn new_link() -> Arc<Mutex<Link>> {
    let links = LINKS.get_or(|inherited| {
        let inherited = inherited.and_then(|links| links.try_lock().ok());
        for link in inherited.iter().flat_map(|links| links.iter()).filter_map(Weak::upgrade) {
            if let Ok(mut link) = link.try_lock() {
                link.presence = None;
                if let Some(database) = link.database.take() {
                    database.disown();
                }
            }
        }
        Mutex::default()
    });
    let link = Arc::default();
    let mut links = lock(links);
    links.retain(|link| link.strong_count() > 0);
    links.push(Arc::downgrade(&link));
    link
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
        Ok(Self { path, options, link: PerProcess::new() })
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
        work: impl FnOnce(&mut Step) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let mut link = lock(self.link.get_or(|_| new_link()));
        link.breaker.check()?;
        self.transact(&mut link, access, work).map_err(|Failure(fault, cause)| {
            let error = StoreError::new(fault, format_args!("{}: {cause}", self.name()));
            link.breaker.trip(&error);
            error
        })
    }

    fn transact<T>(
        &self,
        link: &mut Link,
        access: Access,
        work: impl FnOnce(&mut Step) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut database = match link.database.take() {
            Some(database) if database.is_at(&self.path) => database,
            // One step fails, so that the loss is logged.
            Some(_) => {
                let cause = "the file was removed or replaced, and its records are no longer seen";
                return Err(Failure(Fault::Damaged, cause.into()));
            }
            None => Database::open(&self.path)?,
        };
        database.begin(access)?;
        let value = work(&mut Step {
            database: &database,
            presence: &mut link.presence,
            options: &self.options,
            // Read once the file is ours, so that writers see time in order.
            now: self.now(),
        })?;
        database.commit()?;
        link.database = Some(database);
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
        wanted: &Wanted,
        charges: &[Charge],
    ) -> Result<Decision, StoreError> {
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
struct Failure(Fault, String);

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let fault = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Fault::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => Fault::Damaged,
            Some(_) => Fault::Down,
        };
        Self(fault, error.to_string())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        let full = error.kind() == std::io::ErrorKind::StorageFull;
        Self(if full { Fault::Full } else { Fault::Down }, error.to_string())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self(error.fault(), error.to_string())
    }
}
