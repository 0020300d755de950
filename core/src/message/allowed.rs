//! The names that an object allows, for the message about a field that it does not.

use crate::image::layout::{Added, Ref};
use crate::json::TokenId;
use crate::linked;
use crate::verdict::Verdict;

/// No more of the schemas' names than this are looked at.
const MOST_NAMES: usize = 4096;

/// The names in the schemas' tables, each once, and then those that the policy adds.
pub(super) struct AllowedNames<'v, 'a> {
    verdict: &'v Verdict<'a>,
    object: TokenId,
    /// The one table that applies, if the problem names it. Otherwise they were gathered.
    only: Ref,
    table: usize,
    entry: usize,
    given: usize,
}

impl<'v, 'a> AllowedNames<'v, 'a> {
    pub(super) fn new(verdict: &'v Verdict<'a>, object: TokenId, only: Ref) -> Self {
        Self { verdict, object, only, table: 0, entry: 0, given: 0 }
    }

    /// `None` after the last. Another object's table reads as empty.
    fn table(&self, position: usize) -> Option<Ref> {
        if self.only.is_some() || !linked::EVALUATOR {
            return (position == 0).then_some(self.only);
        }
        let declaration = self.verdict.declarations.get(position)?;
        Some(if declaration.object == self.object { declaration.names } else { Ref::NONE })
    }
}

impl<'a> Iterator for AllowedNames<'_, 'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (tool, image) = (self.verdict.tool, self.verdict.tool.image);
        while let Some(table) = self.table(self.table) {
            let entry = image.names(table).ok().and_then(|names| names.entries.get(self.entry));
            let Some(entry) = entry.filter(|_| self.given < MOST_NAMES) else {
                (self.table, self.entry) = (self.table + 1, 0);
                continue;
            };
            self.entry += 1;
            let name = image.text(entry.name);
            let holds = |earlier| image.names(self.table(earlier)?).ok()?.find(name);
            if !linked::EVALUATOR || (0..self.table).all(|earlier| holds(earlier).is_none()) {
                self.given += 1;
                return Some(name);
            }
        }
        let added: &[Added] = image.list(tool.policy().ok()?.added).ok()?;
        loop {
            let member = added.get(self.entry).filter(|_| self.object == TokenId::ROOT)?;
            self.entry += 1;
            if member.declared == 0 {
                return Some(image.text(member.name));
            }
        }
    }
}
