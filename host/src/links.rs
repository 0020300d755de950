//! The half of the `path` guard that needs a filesystem: where symbolic links lead.
//!
//! The system resolves the part of a path that exists. This module adds what it will not: names
//! that do not exist yet, and dangling links, through which a write would create the target.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use argwall_core::guard;

/// The most names in one path that do not exist, counting those in the targets of dangling links.
const MAX_MISSING: usize = 256;
/// The most dangling links in a row. It is Linux's limit for links of any kind.
const MAX_DANGLING: usize = 40;

/// Whether a path that the core's check accepted still lies under a root once links are followed.
///
/// Any doubt is a no: a loop, a folder that cannot be searched, a root of another platform.
pub(crate) fn stays_inside(program: &[u8], forwarded_path: &str) -> bool {
    let roots: Vec<&Path> =
        guard::roots(program).filter_map(|root| str::from_utf8(root).ok()).map(Path::new).collect();
    let Some(first_root) = roots.first() else { return false };
    let path = first_root.join(forwarded_path);
    // Roots are resolved for each call, since a link such as `current` moves while a server runs.
    let real_roots: Vec<PathBuf> = roots.iter().filter_map(|root| resolve(root)).collect();
    let leads_inside = |path: &Path| {
        resolve(path).is_some_and(|real| real_roots.iter().any(|root| real.starts_with(root)))
    };
    // Opening follows a final link, but deleting and renaming act on the folder that holds it.
    leads_inside(&path) && (roots.contains(&&*path) || path.parent().is_some_and(leads_inside))
}

/// Where `path` leads, or would lead once its missing names were created.
fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let mut path = path.to_owned();
    // Innermost first.
    let mut missing: Vec<OsString> = Vec::new();
    for _ in 0..=MAX_DANGLING {
        // After a trailing `/` or `/.` the system would look through a link instead of at it.
        path = path.components().collect();
        while found(fs::symlink_metadata(&path))?.is_none() {
            // `..` has no file name, and where it leads from a missing folder cannot be known.
            missing.push(path.file_name().filter(|_| missing.len() < MAX_MISSING)?.to_owned());
            path.pop();
        }
        if let Some(mut real) = found(fs::canonicalize(&path))? {
            real.extend(missing.iter().rev());
            return Some(real);
        }
        path = fs::canonicalize(path.parent()?).ok()?.join(fs::read_link(&path).ok()?);
    }
    None
}

/// `Some(None)` where nothing is there, and `None` for any other error.
fn found<T>(result: io::Result<T>) -> Option<Option<T>> {
    match result {
        Ok(value) => Some(Some(value)),
        Err(error) => {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory).then_some(None)
        }
    }
}
