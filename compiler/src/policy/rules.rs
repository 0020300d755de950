//! A tool's lookups and rules, compiled against its schema.

use super::bind::Binder;
use super::{BoundRule, Lookup};

/// No rule can be compiled yet, so a policy that has one is refused.
#[derive(Clone, Debug)]
pub enum Rule {}

impl Binder<'_> {
    pub(super) fn lookups_and_rules(&mut self) -> (Vec<Lookup>, Vec<BoundRule>) {
        for table in self.tables().filter(|table| table.rules.len() + table.lookups.len() > 0) {
            self.report(&table.name.span, "rules cannot be compiled yet".into(), "leave them out");
        }
        (Vec::new(), Vec::new())
    }
}
