//! Opens the file: its permissions, its format and its transactions.

use std::cell::Cell;
use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row};

use crate::store::process::{PerProcess, lock};
use crate::store::{StoreError, StoreErrorKind};

/// "argw".
const APPLICATION_ID: i32 = 0x6172_6777;
const FORMAT: i32 = 1;
/// A locked file is tried this often, a millisecond apart. SQLite's own pauses grow to 100 ms, and
/// would starve a process whose neighbours are busy.
const LOCK_ATTEMPTS: i32 = 2000;

/// How long the write-ahead log grows before it is copied into the file.
const CHECKPOINT_BYTES: i32 = 12 << 20;

/// Closing a descriptor drops all of the process's locks on that file, so no connection may be
/// opened while another thread is creating the file.
static CREATING: PerProcess<Mutex<()>> = PerProcess::new();

/// Why the file cannot be used just now.
pub(super) struct FileError(pub StoreErrorKind, pub String);

impl From<rusqlite::Error> for FileError {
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

impl From<std::io::Error> for FileError {
    fn from(error: std::io::Error) -> Self {
        let full = error.kind() == std::io::ErrorKind::StorageFull;
        Self(if full { StoreErrorKind::Full } else { StoreErrorKind::Down }, error.to_string())
    }
}

impl From<StoreError> for FileError {
    fn from(error: StoreError) -> Self {
        Self(error.kind(), error.to_string())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileAccess {
    Read,
    /// Survives the process.
    Write,
    /// Survives a power cut.
    DurableWrite,
}

pub(super) struct Database {
    connection: Connection,
    /// With links resolved, so that all processes find the same files beside it.
    path: PathBuf,
    identity: (u64, u64),
    durable: bool,
    pub done: DoneOnce,
}

/// Work that one step has done for all the steps of the open transaction.
#[derive(Default)]
pub(super) struct DoneOnce {
    pub pruned_all_windows: Cell<bool>,
    pub pruned_all_records: Cell<bool>,
    pub checked_liveness: Cell<bool>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        create_private(path)?;
        let path = fs::canonicalize(path)?;
        let identity = identity(&fs::metadata(&path)?);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&path, flags)?;
        connection.busy_handler(Some(wait_for_lock))?;
        // Otherwise a statement with a bound `LIMIT` is compiled again each time that it runs.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_prepared_statement_cache_capacity(32);
        let mut database =
            Self { connection, path, identity, durable: true, done: DoneOnce::default() };

        // A file that is not ours is refused before anything about it is changed.
        let empty = database.is_empty()?;
        ["", "-wal", "-shm"]
            .into_iter()
            .try_for_each(|suffix| restrict(&database.beside(suffix)))?;
        database.configure()?;
        if empty {
            database.begin(FileAccess::DurableWrite)?;
            if database.is_empty()? {
                database.connection.execute_batch(include_str!("schema.sql"))?;
                database.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
                database.connection.pragma_update(None, "user_version", FORMAT)?;
            }
            database.commit()?;
        }
        Ok(database)
    }

    /// Whether the file is new. It is an error if it is neither new nor in our format.
    fn is_empty(&self) -> Result<bool, FileError> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        let cause =
            match self.connection.query_row(sql, [], |row| <(i32, i32, i32)>::try_from(row))? {
                (0, 0, 0) => return Ok(true),
                (APPLICATION_ID, FORMAT, _) => return Ok(false),
                (APPLICATION_ID, other, _) => {
                    format!("the file has format {other}, and this argwall reads format {FORMAT}")
                }
                _ => "the file is another program's database".into(),
            };
        Err(FileError(StoreErrorKind::Damaged, cause))
    }

    fn configure(&self) -> rusqlite::Result<()> {
        // The page size holds only for a new file. A call changes a few bytes on each of several pages, and each
        // is written and synced whole. On macOS a plain `fsync` leaves the data in the drive's cache.
        let sql =
            "PRAGMA page_size = 1024; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
                   PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                   PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384";
        let start = Instant::now();
        loop {
            // Changing the journal mode can fail as busy without a call to the busy handler.
            match self.connection.execute_batch(sql) {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && start.elapsed() < Duration::from_secs(2) =>
                {
                    thread::sleep(Duration::from_millis(10));
                }
                result => break result?,
            }
        }
        let page: i32 = self.connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        self.connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_BYTES / page)
    }

    /// False once the file has been deleted or replaced, when other processes no longer share it.
    pub fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| identity(&metadata) == self.identity)
    }

    pub fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    pub fn begin(&mut self, access: FileAccess) -> rusqlite::Result<()> {
        self.done = DoneOnce::default();
        let durable = access == FileAccess::DurableWrite;
        if access != FileAccess::Read && durable != self.durable {
            self.connection.pragma_update(
                None,
                "synchronous",
                if durable { "FULL" } else { "NORMAL" },
            )?;
            self.durable = durable;
        }
        self.run(if access == FileAccess::Read { "BEGIN" } else { "BEGIN IMMEDIATE" }, []).map(drop)
    }

    pub fn commit(&self) -> rusqlite::Result<()> {
        self.run("COMMIT", []).map(drop)
    }

    /// Returns the number of rows changed.
    pub fn run(&self, sql: &'static str, values: impl Params) -> rusqlite::Result<usize> {
        self.connection.prepare_cached(sql)?.execute(values)
    }

    pub fn row<T>(&self, sql: &'static str, values: impl Params) -> rusqlite::Result<Option<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.connection.prepare_cached(sql)?.query_row(values, |row| T::try_from(row)).optional()
    }

    pub fn rows<T>(&self, sql: &'static str, values: impl Params) -> rusqlite::Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        self.connection.prepare_cached(sql)?.query_map(values, |row| T::try_from(row))?.collect()
    }

    /// Closes a connection inherited through a fork, leaving the files as they are.
    pub fn close_inherited(self) {
        if self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).is_err()
        {
            std::mem::forget(self);
        }
    }
}

fn wait_for_lock(attempts: i32) -> bool {
    thread::sleep(Duration::from_millis(1));
    attempts < LOCK_ATTEMPTS
}

/// SQLite gives its other files the permissions of this one.
fn create_private(path: &Path) -> io::Result<()> {
    let _creating = lock(CREATING.get());
    if path.try_exists()? {
        return Ok(());
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}

/// Takes away what the group and others may do with `path`, if it exists.
fn restrict(path: &Path) -> io::Result<()> {
    let restricted = fs::metadata(path).and_then(|metadata| match private_mode(&metadata) {
        Some(permissions) => fs::set_permissions(path, permissions),
        None => Ok(()),
    });
    restricted
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(unix)]
fn private_mode(metadata: &Metadata) -> Option<fs::Permissions> {
    use std::os::unix::fs::PermissionsExt;
    let mode = metadata.permissions().mode();
    (metadata.is_file() && mode & 0o077 != 0).then(|| fs::Permissions::from_mode(mode & 0o700))
}

#[cfg(unix)]
pub(super) fn identity(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

/// On Windows a file takes its folder's access list.
#[cfg(not(unix))]
fn private_mode(_: &Metadata) -> Option<fs::Permissions> {
    None
}

/// On Windows an open database cannot be replaced.
#[cfg(not(unix))]
pub(super) fn identity(_: &Metadata) -> (u64, u64) {
    (0, 0)
}
