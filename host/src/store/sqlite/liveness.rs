//! Tells at once whether the process behind a claim is alive.
//!
//! Each process that claims keys holds a lock on an empty file of its own, in a folder beside the
//! database. The system drops the lock when the process dies, however it dies.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process;

use super::file::FileError;
use crate::store::process::random;

pub(super) struct LivenessLock {
    pub id: i64,
    path: PathBuf,
    process: u32,
    _lock: File,
}

impl LivenessLock {
    /// Also clears away the files of dead processes. The caller holds the database's write lock,
    /// so no other process is between creating its file and locking it.
    pub fn acquire(folder: &Path) -> Result<Self, FileError> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        for entry in fs::read_dir(folder)? {
            let id =
                entry?.file_name().to_str().and_then(|name| u64::from_str_radix(name, 16).ok());
            if let Some(id) = id.map(u64::cast_signed).filter(|id| !is_alive(folder, *id)) {
                // A file that stays is only clutter.
                let _ = fs::remove_file(file_of(folder, id));
            }
        }
        let id = i64::from_le_bytes(random()?);
        let path = file_of(folder, id);
        let file = File::create_new(&path)?;
        file.try_lock().map_err(io::Error::from)?;
        Ok(Self { id, path, process: process::id(), _lock: file })
    }

    /// False if the file was deleted, or belongs to a database that is now elsewhere.
    pub fn is_in(&self, folder: &Path) -> bool {
        self.path.starts_with(folder) && self.path.exists()
    }
}

impl Drop for LivenessLock {
    fn drop(&mut self) {
        if self.process == process::id() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// When in doubt the answer is yes, which keeps the record.
pub(super) fn is_alive(folder: &Path, id: i64) -> bool {
    match File::open(file_of(folder, id)) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

fn file_of(folder: &Path, id: i64) -> PathBuf {
    folder.join(format!("{id:016x}"))
}
