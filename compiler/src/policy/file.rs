//! A policy's file, and how to read it again.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{MOST_BYTES, Policy, check_size};
use crate::error::CompileError;

/// What a policy was made from.
#[derive(Clone, Debug, Default)]
pub(super) struct Recipe {
    /// The file's absolute path, with its links still in it, and its text.
    file: Option<Arc<(PathBuf, Secret)>>,
    /// What [`Policy::with_tables`] added.
    pub(super) tables: Vec<Arc<str>>,
    /// What [`Policy::set_standard`] set.
    pub(super) standard: Option<bool>,
}

/// Text that may hold a store's password.
struct Secret(String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Policy {
    /// Reads a file: as JSON if its name ends in `.json`, otherwise as TOML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, CompileError> {
        Self::read_file(path.as_ref(), &path.as_ref().to_string_lossy())
    }

    fn read_file(path: &Path, name: &str) -> Result<Self, CompileError> {
        let unreadable =
            |error| CompileError::new(format!("cannot read the policy `{name}`: {error}"));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        check_size(bytes.len())?;
        let text = std::io::read_to_string(bytes.as_slice()).map_err(unreadable)?;
        let absolute = std::path::absolute(path).map_err(unreadable)?;
        let is_json =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let read = if is_json { Self::from_json } else { Self::from_toml };
        let mut policy = read(&text, Some(name), absolute.parent())?;
        policy.recipe.file = Some(Arc::new((absolute, Secret(text))));
        Ok(policy)
    }

    /// The absolute path of the file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.recipe.file.as_ref().map(|file| &*file.0)
    }

    /// That file's text, as it was then; empty if there is none. It may hold credentials.
    pub fn file_text(&self) -> &str {
        self.recipe.file.as_ref().map_or("", |file| &file.1.0)
    }

    /// The policy that its file holds now, with all that was added to this one in code.
    pub fn reread(&self) -> Result<Self, CompileError> {
        let Some(path) = self.path() else { return Ok(self.clone()) };
        let read = Self::read_file(path, self.file().unwrap_or_default())?;
        let mut policy = self
            .recipe
            .tables
            .iter()
            .try_fold(read, |policy, tables| policy.with_tables(tables))?;
        self.recipe.standard.into_iter().for_each(|standard| policy.set_standard(standard));
        policy.set_ceiling(self.ceiling);
        Ok(policy)
    }
}
