//! When clients must be told that the list of tools has changed with the policy's file.

use super::Catalog;

/// What some clients were last told of a catalog's policy.
#[derive(Clone, Copy, Debug)]
pub struct PolicyWatch {
    version: u64,
    was_editing_lists: bool,
}

impl PolicyWatch {
    /// For clients that know the policy in force.
    pub fn new(catalog: &Catalog) -> Self {
        Self { version: catalog.policy_version(), was_editing_lists: catalog.may_change_lists() }
    }

    /// Takes up a changed file, and says whether they must now be told. Call it every
    /// [`Catalog::POLL_GAP`]. A policy that only observes edits no list, so a change between two of
    /// those is no news.
    pub fn poll(&mut self, catalog: &Catalog) -> bool {
        let before = std::mem::replace(self, Self::new(catalog));
        self.version != before.version && (self.was_editing_lists || before.was_editing_lists)
    }
}
