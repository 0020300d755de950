//! Notices that a policy's file has changed, and tells a whole one from one that is being written.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashSet;

use crate::{CompileError, Policy};

const POLL_GAP: Duration = Duration::from_millis(250);
/// How long a file must have been left alone before it is read.
const QUIET: Duration = Duration::from_millis(750);

const EMPTY: &str = "it is empty. To run with no policy, write `mode = \"enforce\"` in it";
const CUT_SHORT: &str = "it is only the start of the policy in force, and so may be half written. \
    If that is meant, save it again";

/// What changes when a file is written or replaced. A missing file has none.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    modified: SystemTime,
    bytes: u64,
    /// Where the system has them, the file's number and when that was given out.
    identity: (u64, Option<SystemTime>),
}

impl Stamp {
    fn of(path: &PathBuf) -> Option<Self> {
        let facts = fs::metadata(path).ok()?;
        #[cfg(unix)]
        let number = std::os::unix::fs::MetadataExt::ino(&facts);
        #[cfg(not(unix))]
        let number = 0;
        Some(Self {
            modified: facts.modified().ok()?,
            bytes: facts.len(),
            identity: (number, facts.created().ok()),
        })
    }
}

pub(crate) struct PolicyFile {
    path: PathBuf,
    in_force: Policy,
    /// The file as it was last read; unset until it has been compared with the policy in force.
    read: Option<Option<Stamp>>,
    identity: Option<(u64, Option<SystemTime>)>,
    /// The file as it was last seen, and since when.
    seen: (Option<Stamp>, Instant),
    next_poll: Instant,
    /// The hashes of the texts that are known to be meant: they were in force, or were saved twice.
    meant: (RandomState, HashSet<u64>),
}

impl PolicyFile {
    /// For a policy that was read from a plain file. A pipe cannot be read twice.
    pub(crate) fn of(policy: &Policy) -> Option<Self> {
        let path = policy.path().filter(|path| path.is_file())?.to_owned();
        let (stamp, now) = (Stamp::of(&path), Instant::now());
        let mut file = Self {
            path,
            in_force: policy.clone(),
            read: None,
            identity: stamp.map(|stamp| stamp.identity),
            seen: (stamp, now),
            next_poll: now + POLL_GAP,
            meant: Default::default(),
        };
        file.is_new(policy);
        Some(file)
    }

    fn is_new(&mut self, policy: &Policy) -> bool {
        self.meant.1.insert(self.meant.0.hash_one(policy.file_text()))
    }

    /// If the file has another policy, gives it to `apply`; it is in force unless that fails. Each state
    /// of the file is reported once.
    pub(crate) fn poll<T>(
        &mut self,
        apply: impl FnOnce(Policy) -> Result<T, CompileError>,
    ) -> Option<Result<T, CompileError>> {
        let now = Instant::now();
        if now < self.next_poll {
            return None;
        }
        self.next_poll = now + POLL_GAP;
        let stamp = Stamp::of(&self.path);
        if self.seen.0 != stamp {
            self.seen = (stamp, now);
        }
        let age = stamp.and_then(|stamp| stamp.modified.elapsed().ok()).unwrap_or_default();
        if self.read == Some(stamp) || age.max(now - self.seen.1) < QUIET {
            return None;
        }
        let policy = self.in_force.reread();
        if Stamp::of(&self.path) != stamp {
            return None;
        }
        self.read = Some(stamp);
        let identity = stamp.map(|stamp| stamp.identity);
        let was_written_in_place = std::mem::replace(&mut self.identity, identity) == identity;
        let policy = match policy {
            Ok(policy) if policy.file_text() == self.in_force.file_text() => return None,
            Ok(policy) => policy,
            Err(error) => return Some(Err(error)),
        };
        let (text, old) = (policy.file_text().trim_end(), self.in_force.file_text().trim_end());
        let is_blank =
            |line: &str| line.trim_start().is_empty() || line.trim_start().starts_with('#');
        if text.lines().all(is_blank) {
            return Some(Err(CompileError::new(EMPTY)));
        }
        let is_cut = was_written_in_place && old.len() > text.len() && old.starts_with(text);
        if self.is_new(&policy) && is_cut {
            return Some(Err(CompileError::new(CUT_SHORT)));
        }
        Some(apply(policy.clone()).inspect(|_| self.in_force = policy))
    }
}
