//! The one connection that a process has to a file, and its group commit.
//!
//! A thread runs its step in whatever transaction is open. If other threads are waiting it leaves
//! that open for them, and the last one commits for all:
//! the steps of a round share one sync of the disk. No step that writes returns before its transaction has committed. A
//! failure fails the whole transaction and closes the connection, so the next step starts from
//! whatever is then on disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::file::{Access, Database, Failure};
use super::liveness::LivenessLock;
use super::rounds::Rounds;
use crate::store::error::RecentFailure;
use crate::store::process::{PerProcess, lock};
use crate::store::{StoreError, StoreErrorKind};

/// Bounds how long one process holds the file's write lock.
const MOST_STEPS_PER_COMMIT: usize = 128;

/// SQLite shares what it knows of a file's locks between connections, and a forked child holds none
/// of them, so it must close all that it inherited before it opens one.
static CONNECTIONS: PerProcess<Mutex<Vec<(PathBuf, Weak<Connection>)>>> = PerProcess::new();

#[derive(Default)]
pub(super) struct Connection {
    state: Mutex<State>,
    /// Threads that are about to lock `state`.
    waiting: AtomicUsize,
    rounds: Rounds,
}

#[derive(Default)]
struct State {
    database: Option<Database>,
    batch: Option<Batch>,
    liveness: Option<LivenessLock>,
    failure: RecentFailure,
}

type Committed = Arc<OnceLock<Result<(), StoreError>>>;

/// A write transaction that is open.
struct Batch {
    access: Access,
    steps: usize,
    committed: Committed,
}

/// Its threads must not wait for ever if a step panics.
impl Drop for Batch {
    fn drop(&mut self) {
        self.committed
            .get_or_init(|| Err(StoreError::new(StoreErrorKind::Down, "a store step panicked")));
    }
}

/// `path` with its links resolved, as far as it exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

impl Connection {
    /// This process's connection to the file at `path`. It closes when its last user is dropped.
    pub fn to(path: &Path) -> Arc<Self> {
        let connections = CONNECTIONS.get_or(|inherited| {
            let inherited = inherited.and_then(|connections| connections.try_lock().ok());
            for (_, connection) in inherited.iter().flat_map(|connections| connections.iter()) {
                connection.upgrade().inspect(|connection| connection.close_inherited());
            }
            Mutex::default()
        });
        let (path, mut connections) = (resolved(path), lock(connections));
        connections.retain(|(_, connection)| connection.strong_count() > 0);
        let known = connections.iter().find(|(other, _)| *other == path);
        known.and_then(|(_, connection)| connection.upgrade()).unwrap_or_else(|| {
            let connection = Arc::default();
            connections.push((path, Arc::downgrade(&connection)));
            connection
        })
    }

    fn close_inherited(&self) {
        if let Ok(mut state) = self.state.try_lock() {
            state.liveness = None;
            match state.database.take() {
                // Closing would roll back a transaction that the parent is still in.
                Some(database) if state.batch.is_some() => std::mem::forget(database),
                Some(database) => database.close_inherited(),
                None => {}
            }
        }
    }

    pub fn run<T>(
        &self,
        path: &Path,
        access: Access,
        step: impl FnOnce(&Database, &mut Option<LivenessLock>) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let announce = |threads| _ = self.waiting.fetch_add(threads, SeqCst);
        let _member = if access == Access::DurableWrite {
            Some(self.rounds.join(announce))
        } else {
            announce(1);
            None
        };
        let mut state = lock(&self.state);
        self.waiting.fetch_sub(1, SeqCst);
        state.failure.check()?;
        let (mut batch, mut committed) = (state.batch.take(), None);
        let run = || {
            let database = prepare(state.database.take(), &mut batch, path, access)?;
            let value = step(&database, &mut state.liveness)?;
            if let Some(open) = &mut batch {
                open.steps += 1;
                committed = (access != Access::Read).then(|| Arc::clone(&open.committed));
                if self.waiting.load(SeqCst) == 0 || open.steps >= MOST_STEPS_PER_COMMIT {
                    commit(&database, &mut batch)?;
                }
            }
            state.database = Some(database);
            Ok(value)
        };
        let outcome: Result<T, Failure> = { run }();
        let value = outcome.map_err(|Failure(kind, cause)| {
            let error = StoreError::new(kind, format_args!("sqlite:{}: {cause}", path.display()));
            state.failure.trip(&error);
            if let Some(batch) = batch.take() {
                batch.committed.get_or_init(|| Err(error.clone()));
            }
            error
        })?;
        state.batch = batch;
        drop(state);
        committed.map_or(Ok(()), |committed| committed.wait().clone()).map(|()| value)
    }
}

/// Opens the file if need be, and a transaction that is fit for `access`. A read needs none.
fn prepare(
    database: Option<Database>,
    batch: &mut Option<Batch>,
    path: &Path,
    access: Access,
) -> Result<Database, Failure> {
    let mut database = match database {
        Some(database) if batch.is_some() || database.is_at(path) => database,
        // One step fails, so that the loss is logged.
        Some(_) => {
            let cause = "the file was removed or replaced, and its records are no longer seen";
            return Err(Failure(StoreErrorKind::Damaged, cause.into()));
        }
        None => Database::open(path)?,
    };
    // Whether a transaction is synced is settled before it begins.
    if batch.as_ref().is_some_and(|open| open.access < access) {
        commit(&database, batch)?;
    }
    if batch.is_none() && access != Access::Read {
        database.begin(access)?;
        *batch = Some(Batch { access, steps: 0, committed: Committed::default() });
    }
    Ok(database)
}

fn commit(database: &Database, batch: &mut Option<Batch>) -> Result<(), Failure> {
    database.commit()?;
    if let Some(batch) = batch.take() {
        batch.committed.get_or_init(|| Ok(()));
    }
    Ok(())
}
