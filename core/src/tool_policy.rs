//! What a host must know of a tool's policy to answer its lookups, and to keep its budgets and
//! marks.

use crate::Tool;
use crate::image::layout::{
    ExtendedPolicy, LookupRecord, MarkRecord, Ref, RuleRecord, SpendRecord, StagedLookupRecord,
    rule_flag,
};

/// A budget that a tool spends from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spend<'a> {
    /// The budget's name, as UTF-8.
    pub name: &'a [u8],
    /// The most that may be spent in any `seconds`.
    pub limit: u64,
    /// The length of its window.
    pub seconds: u32,
    /// Whether the callers of a tenant share it.
    pub by_tenant: bool,
}

/// A mark that a tool puts on its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark<'a> {
    /// Its name, as UTF-8.
    pub name: &'a [u8],
    /// How long it lasts.
    pub seconds: u32,
}

/// A lookup of a tool whose records are fetched in rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StagedLookup<'a> {
    /// The name of its function and of its record.
    pub name: &'a str,
    /// The tool of the same server that answers it, if one does.
    pub tool: Option<&'a str>,
    /// A bit for each earlier lookup whose record must be known before this one is asked for.
    pub waits_for: u8,
    /// What the policy does with the record.
    pub record_use: RecordUse,
}

/// What the parts of a policy that decide a call do with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordUse {
    /// They only need there to be one.
    Existence,
    /// They read its members, items or size, or compare it with what is no string.
    Data,
    /// They read it only as a string.
    Text,
    /// They read it in both ways, or in one that suits both.
    DataOrText,
}

impl From<u8> for RecordUse {
    /// The inverse of `as u8`.
    fn from(number: u8) -> Self {
        match number {
            1 => Self::Data,
            2 => Self::Text,
            3 => Self::DataOrText,
            _ => Self::Existence,
        }
    }
}

/// What [`Check::write_lookup_key`](crate::Check::write_lookup_key) wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupKey {
    /// There is nothing to look up.
    Absent,
    /// One value.
    One,
    /// A list, each of whose items that is not null is looked up.
    Each,
}

impl<'a> Tool<'a> {
    fn extended_list<T: bytemuck::Pod>(self, list: fn(&ExtendedPolicy) -> Ref) -> &'a [T] {
        let place = self.policy().map_or(Ref::NONE, |policy| policy.extended);
        let extended = place.is_some().then(|| self.image.record(place).ok()).flatten();
        extended.and_then(|extended| self.image.list(list(extended)).ok()).unwrap_or_default()
    }

    /// The budgets that a call spends from, in the order of [`amounts`](crate::Verdict::amounts).
    pub fn spends(self) -> impl ExactSizeIterator<Item = Spend<'a>> + Clone {
        self.extended_list(|extended| extended.spends).iter().map(move |record: &SpendRecord| {
            Spend {
                name: self.image.text(record.name),
                limit: record.limit.get(),
                seconds: record.seconds.get(),
                by_tenant: record.by_tenant != 0,
            }
        })
    }

    /// The marks that an admitted call puts on its caller.
    pub fn marks(self) -> impl ExactSizeIterator<Item = Mark<'a>> + Clone {
        self.extended_list(|extended| extended.marks).iter().map(move |record: &MarkRecord| Mark {
            name: self.image.text(record.name),
            seconds: record.seconds.get(),
        })
    }

    /// The marks that its rules can see, in the order of the bits of
    /// [`set_marks`](crate::Check::set_marks). There are none unless a rule reads `marks`.
    pub fn marks_read(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        let names = self.extended_list(|extended| extended.marks_read);
        names.iter().map(move |name| self.image.text(*name))
    }

    /// Whether it has `approval`.
    pub fn may_need_approval(self) -> bool {
        let rules = self.policy().and_then(|policy| self.image.list::<RuleRecord>(policy.rules));
        matches!(rules, Ok([.., last]) if last.flags & rule_flag::APPROVAL != 0)
    }

    /// Whether a lookup has `key`, `tool` or a `*`. The host then answers all of them by
    /// [`Check::write_lookup_key`](crate::Check::write_lookup_key) and what follows it.
    #[inline]
    pub fn has_staged_lookups(self) -> bool {
        let lookups = self.policy().and_then(|policy| self.image.list(policy.lookups));
        matches!(lookups, Ok([LookupRecord { staged, .. }, ..]) if staged.is_some())
    }

    /// The lookup at `index`, if there is one and they are staged.
    pub fn staged_lookup(self, index: usize) -> Option<StagedLookup<'a>> {
        let (lookup, staged) = self.staged_records(index)?;
        let text = |place| str::from_utf8(self.image.text(place)).unwrap_or_default();
        let tool = staged.tool.is_some().then(|| text(staged.tool));
        let (waits_for, record_use) = (staged.waits_for, staged.record_use.into());
        Some(StagedLookup { name: text(lookup.name), tool, waits_for, record_use })
    }

    pub(crate) fn staged_records(
        self,
        index: usize,
    ) -> Option<(&'a LookupRecord, &'a StagedLookupRecord)> {
        let lookup: &LookupRecord =
            self.image.list(self.policy().ok()?.lookups).ok()?.get(index)?;
        lookup.staged.is_some().then_some((lookup, self.image.record(lookup.staged).ok()?))
    }
}
