//! The one connection that a process has to a file.
//!
//! Steps that are queued together share a transaction, and none returns before it has committed. A
//! failure fails them all and closes the connection, so the next step starts from whatever is then
//! on disk.

use std::any::Any;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::file::{Database, FileAccess, FileError};
use super::liveness::LivenessLock;
use super::queue::Queue;
use crate::store::error::RecentFailure;
use crate::store::process::{PerProcess, lock};
use crate::store::{StoreError, StoreErrorKind};

/// SQLite shares what it knows of a file's locks between connections, and a forked child holds none
/// of them, so it must close all that it inherited before it opens one.
static CONNECTIONS: PerProcess<Mutex<ByPath>> = PerProcess::new();

type ByPath = Vec<(PathBuf, Weak<SharedConnection>)>;

#[derive(Default)]
pub(super) struct SharedConnection {
    state: Mutex<ConnectionState>,
    queue: Queue<(FileAccess, StoreStep), Result<StepOutput, StoreError>>,
}

#[derive(Default)]
struct ConnectionState {
    database: Option<Database>,
    liveness: Option<LivenessLock>,
    failure: RecentFailure,
}

type StepOutput = Box<dyn Any + Send>;
type StoreStep =
    Box<dyn FnOnce(&Database, &mut Option<LivenessLock>) -> Result<StepOutput, FileError> + Send>;

/// `path` with its links resolved, as far as it exists.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(in_folder).unwrap_or_else(|| path.into())
}

impl SharedConnection {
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
            if let Some(database) = state.database.take() {
                database.close_inherited();
            }
        }
    }

    /// Runs `step`, perhaps in another thread.
    pub fn run<T: Send + 'static>(
        &self,
        path: &Path,
        access: FileAccess,
        step: impl FnOnce(&Database, &mut Option<LivenessLock>) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let step: StoreStep =
            Box::new(|database, liveness| Ok(Box::new(step(database, liveness)?)));
        let needs_sync = access == FileAccess::DurableWrite;
        let output = self.queue.run((access, step), needs_sync, |steps| {
            let count = steps.len();
            match lock(&self.state).run_batch(path, steps) {
                Ok(outputs) => outputs.into_iter().map(Ok).collect(),
                Err(error) => (0..count).map(|_| Err(error.clone())).collect(),
            }
        });
        let output = output.transpose()?.and_then(|output| output.downcast().ok());
        output
            .map(|output| *output)
            .ok_or_else(|| StoreError::new(StoreErrorKind::Down, "a store step panicked"))
    }
}

impl ConnectionState {
    fn run_batch(
        &mut self,
        path: &Path,
        steps: Vec<(FileAccess, StoreStep)>,
    ) -> Result<Vec<StepOutput>, StoreError> {
        self.failure.check()?;
        self.transact(path, steps).map_err(|FileError(kind, cause)| {
            let error = StoreError::new(kind, format_args!("sqlite:{}: {cause}", path.display()));
            self.failure.trip(&error);
            error
        })
    }

    fn transact(
        &mut self,
        path: &Path,
        steps: Vec<(FileAccess, StoreStep)>,
    ) -> Result<Vec<StepOutput>, FileError> {
        let mut database = match self.database.take() {
            Some(database) if database.is_at(path) => database,
            // One batch fails, so that the loss is logged.
            Some(_) => {
                let cause = "the file was removed or replaced, and its records are no longer seen";
                return Err(FileError(StoreErrorKind::Damaged, cause.into()));
            }
            None => Database::open(path)?,
        };
        database
            .begin(steps.iter().map(|(access, _)| *access).max().unwrap_or(FileAccess::Read))?;
        let outputs = steps.into_iter().map(|(_, step)| step(&database, &mut self.liveness));
        let outputs = outputs.collect::<Result<_, _>>()?;
        database.commit()?;
        self.database = Some(database);
        Ok(outputs)
    }
}
