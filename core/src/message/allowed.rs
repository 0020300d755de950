//! The names that an object allows, for the message about a field that it does not.

use crate::image::layout::{Added, NameEntry, Ref};
use crate::json::TokenId;
use crate::verdict::Verdict;

/// No more of the schemas' names than this are looked at.
const MOST_NAMES: usize = 4096;

/// The names in the schemas' tables, each once, and then those that the policy adds.
#[derive(Clone)]
pub(super) struct AllowedNames<'v, 'a> {
    verdict: &'v Verdict<'a>,
    object: TokenId,
    /// The one table that applies, if the problem names it. Otherwise they were gathered.
    only: Ref,
    /// The position of the table that is being read, and what is left of it.
    table: usize,
    entries: &'a [NameEntry],
    given: usize,
    added: usize,
}

impl<'v, 'a> AllowedNames<'v, 'a> {
    #[inline(always)]
    pub(super) fn new(verdict: &'v Verdict<'a>, object: TokenId, only: Ref) -> Self {
        let mut names = Self { verdict, object, only, table: 0, entries: &[], given: 0, added: 0 };
        names.entries = verdict.tool.image.entries(names.table(0).unwrap_or_default());
        names
    }

    /// `None` after the last. Another object's table reads as empty.
    fn table(&self, position: usize) -> Option<Ref> {
        if self.only.is_some() {
            return (position == 0).then_some(self.only);
        }
        let declaration = self.verdict.declarations.get(position)?;
        Some(if declaration.object == self.object { declaration.names } else { Ref::NONE })
    }
}

impl<'a> Iterator for AllowedNames<'_, 'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        // Nearly every object has one table, whose names need no comparing.
        if cfg!(not(target_os = "none"))
            && self.table == 0
            && self.given < MOST_NAMES
            && let Some(entry) = self.entries.split_off_first()
        {
            self.given += 1;
            return Some(self.verdict.tool.image.text(entry.name));
        }
        self.next_of_any_table()
    }
}

impl<'a> AllowedNames<'_, 'a> {
    #[inline(never)]
    fn next_of_any_table(&mut self) -> Option<&'a [u8]> {
        let (tool, image) = (self.verdict.tool, self.verdict.tool.image);
        while self.given < MOST_NAMES {
            let Some(entry) = self.entries.split_off_first() else {
                let Some(table) = self.table(self.table + 1) else { break };
                (self.table, self.entries) = (self.table + 1, image.entries(table));
                continue;
            };
            let name = image.text(entry.name);
            let holds = |earlier| image.names(self.table(earlier)?).ok()?.find(name);
            if (0..self.table).all(|earlier| holds(earlier).is_none()) {
                self.given += 1;
                return Some(name);
            }
        }
        let added: &[Added] = image.list(tool.policy().ok()?.added).ok()?;
        loop {
            let member = added.get(self.added).filter(|_| self.object == TokenId::ROOT)?;
            self.added += 1;
            if member.declared == 0 {
                return Some(image.text(member.name));
            }
        }
    }
}
