//! Finds a policy's state again after its file is renamed, or when it is reached through a link.
//!
//! A store beside a policy has a row for each name that a policy there has had, with the identity
//! of the file and the place of its state. A name that is new takes the place of a row that is
//! surely the same file. Rows whose file has vanished may be this policy's too, so their records
//! are looked at as well.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use rusqlite::params;

use argwall_compiler::sort;

use super::connection::{SharedConnection, resolved};
use super::file::{self, FileAccess};
use crate::store::OpenPurpose;

/// The policy whose state has no service name.
const USUAL_NAME: &str = "argwall.toml";
/// Each costs a keyed call one more read.
const MOST_FORMER_PLACES: usize = 8;

/// Not in `schema.sql`: files without it have the same format.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS policies (
    name TEXT NOT NULL, identity TEXT NOT NULL, is_default INTEGER NOT NULL,
    file TEXT, service TEXT NOT NULL, UNIQUE (name, identity, is_default)) STRICT";

/// Where a policy's state is.
#[derive(Clone, PartialEq)]
pub(super) struct StateLocation {
    pub file: PathBuf,
    pub service: String,
}

struct PolicyRow {
    name: String,
    identity: String,
    place: StateLocation,
}

/// One path to the policy, and what the store beside it knows.
struct PolicyPath {
    folder: PathBuf,
    name: String,
    /// Where its state is unless a row says otherwise.
    own: StateLocation,
    has_store: bool,
    /// The latest first.
    rows: Vec<PolicyRow>,
}

/// What stays the same when a file is renamed. An inode alone would not do: it is soon reused.
fn identity(path: &Path) -> Option<String> {
    let metadata = fs::metadata(path).ok()?;
    let time = metadata.created().or_else(|_| metadata.modified()).ok()?;
    let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    Some(format!("{}:{}", file::identity(&metadata).1, time.as_nanos()))
}

impl PolicyPath {
    fn new(policy: &Path, store: &str, is_default: bool) -> Self {
        let folder = resolved(policy.parent().unwrap_or(policy));
        let name = policy.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let service = if is_default && name != USUAL_NAME { name } else { "" };
        let own = StateLocation { file: resolved(&folder.join(store)), service: service.into() };
        let has_store = own.file.exists();
        Self { folder, name: name.into(), own, has_store, rows: Vec::new() }
    }

    /// A store that cannot be read knows nothing. The calls that need it will say why.
    fn read(&mut self, is_default: bool) {
        let store = &self.own.file;
        let rows = SharedConnection::to(store).run(store, FileAccess::Write, move |database, _| {
            let sql = "SELECT 1 FROM sqlite_schema WHERE name = 'policies'";
            if database.row::<(i64,)>(sql, [])?.is_none() {
                database.run(TABLE, [])?;
                // Records from before this table may be those of a policy with the usual name.
                let sql = "INSERT INTO policies SELECT ?, '', 1, NULL, '' FROM records LIMIT 1";
                database.run(sql, [USUAL_NAME])?;
            }
            let sql = "SELECT name, identity, file, service FROM policies
                       WHERE is_default = ? ORDER BY rowid DESC";
            Ok(database.rows::<(String, String, Option<String>, String)>(sql, [is_default])?)
        });
        let rows = rows.into_iter().flatten().map(|(name, identity, file, service)| {
            let file = file.map_or_else(|| store.clone(), PathBuf::from);
            PolicyRow { name, identity, place: StateLocation { file, service } }
        });
        self.rows = rows.filter(|row| row.place.file.exists()).collect();
    }

    /// Whether a row is of the file with this identity; `None` if it surely is not.
    fn is_same_file(&self, row: &PolicyRow, ours: &str) -> Option<bool> {
        match identity(&self.folder.join(&row.name)) {
            Some(current) if current == ours => Some(true),
            Some(_) => (row.identity == ours).then_some(false),
            None => Some(row.identity == ours),
        }
    }

    /// If this fails, the policy is still found under the name that it has now.
    fn write(&self, identity: &str, place: &StateLocation, is_default: bool) {
        let is_current = |row: &PolicyRow| {
            row.name == self.name && row.identity == identity && row.place == *place
        };
        let is_outdated =
            |row: &&PolicyRow| row.place == *place && !self.folder.join(&row.name).exists();
        if self.rows.iter().any(is_current) {
            return;
        }
        let store = &self.own.file;
        // Null for this very file, so that the folder can be moved.
        let file = (place.file != *store).then(|| place.file.to_string_lossy().into_owned());
        let outdated: Vec<_> =
            self.rows.iter().filter(is_outdated).map(|row| row.name.clone()).collect();
        let (name, identity, service) =
            (self.name.clone(), identity.to_owned(), place.service.clone());
        let _ =
            SharedConnection::to(store).run(store, FileAccess::DurableWrite, move |database, _| {
                database.run(TABLE, [])?;
                let row = params![name, identity, is_default, file, service];
                database.run("INSERT OR REPLACE INTO policies VALUES (?, ?, ?, ?, ?)", row)?;
                for name in outdated {
                    let sql = "DELETE FROM policies WHERE name = ? AND is_default = ?";
                    database.run(sql, params![name, is_default])?;
                }
                // Each save of a policy can give it a new identity. Only the last two are of use.
                let sql = "DELETE FROM policies WHERE rowid IN (SELECT rowid FROM policies
                       WHERE name = ? AND is_default = ? ORDER BY rowid DESC LIMIT -1 OFFSET 2)";
                Ok(database.run(sql, params![name, is_default])?)
            });
    }
}

/// The place of the state of `policy`, whose store is at the relative path `store`; then other
/// places that may hold its records, each with whether they surely are its own.
pub(super) fn locate(
    store: &str,
    policy: &Path,
    is_default: bool,
    purpose: OpenPurpose,
) -> (StateLocation, Vec<(StateLocation, bool)>) {
    let mut spellings =
        Vec::from([policy, &resolved(policy)].map(|path| PolicyPath::new(path, store, is_default)));
    spellings.dedup_by(|a, b| a.folder == b.folder && a.name == b.name);
    let Some(ours) = identity(policy) else { return (spellings.remove(0).own, Vec::new()) };
    for spelling in spellings.iter_mut().filter(|spelling| spelling.has_store) {
        spelling.read(is_default);
        // A policy that had this name has taken the service's name with it.
        let is_taken = |row: &PolicyRow| {
            row.place == spelling.own && spelling.is_same_file(row, &ours).is_none()
        };
        if is_default && spelling.rows.iter().any(is_taken) {
            spelling.own.service = format!("{}:{ours}", spelling.name);
        }
    }

    let rows = || spellings.iter().flat_map(|one| one.rows.iter().map(move |row| (one, row)));
    let named = rows().filter(|(one, row)| row.name == one.name).map(|(_, row)| (&row.place, true));
    let related = rows().filter_map(|(one, row)| Some((&row.place, one.is_same_file(row, &ours)?)));
    // Each name may have been used before there were rows.
    let unrecorded = spellings.iter().filter(|one| one.has_store);
    let mut candidates: Vec<_> =
        named.chain(related).chain(unrecorded.map(|one| (&one.own, true))).collect();
    sort::by_key(&mut candidates, |(_, is_certain)| !is_certain);
    let certain = candidates.first().filter(|(_, is_certain)| *is_certain);
    let own = certain.map_or(&spellings[0].own, |(place, _)| place).clone();

    let mut former = Vec::<(StateLocation, bool)>::new();
    for (place, is_certain) in candidates {
        if *place != own && former.iter().all(|(other, _)| other != place) {
            former.push((place.clone(), is_certain));
        }
    }
    former.truncate(MOST_FORMER_PLACES);
    if purpose == OpenPurpose::Serve {
        spellings.iter().for_each(|spelling| spelling.write(&ours, &own, is_default));
    }
    (own, former)
}
