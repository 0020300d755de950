//! What a verdict says of rules that have a `mode` of their own.

use crate::image::layout::{RuleRecord, Segment, rule_flag};
use crate::json::write;
use crate::{Image, Kind, Sink, Verdict};

/// A rule that failed, or could not be evaluated, but whose mode let the call go on.
#[derive(Clone, Copy, Debug)]
pub struct ObservedRule<'a> {
    image: Image<'a>,
    record: &'a RuleRecord,
}

impl<'a> ObservedRule<'a> {
    /// Its `name`, or else its place in the policy.
    pub fn name(&self) -> &'a str {
        str::from_utf8(self.image.text(self.record.name)).unwrap_or_default()
    }

    /// The refusal that enforcing it would have given.
    pub fn kind(&self) -> Kind {
        if self.record.flags & rule_flag::DENY == 0 { Kind::Invalid } else { Kind::Denied }
    }

    /// Appends the JSON Pointer of its `field`.
    pub fn write_pointer(&self, out: &mut impl Sink) {
        for segment in self.image.list::<Segment>(self.record.field).unwrap_or_default() {
            write::pointer_segment(self.image.text(segment.name), out);
        }
    }
}

/// The observed ones among `rules`.
pub(super) fn observed(rules: &[RuleRecord]) -> impl Iterator<Item = &RuleRecord> + Clone {
    rules.iter().filter(|rule| rule.flags & rule_flag::OBSERVED != 0)
}

impl<'a> Verdict<'a> {
    fn rules(&self) -> &'a [RuleRecord] {
        self.tool.policy().and_then(|policy| self.tool.image.list(policy.rules)).unwrap_or_default()
    }

    /// The rules that would have refused the call, had their own mode been `enforce`.
    pub fn observed_rules(&self) -> impl Iterator<Item = ObservedRule<'a>> + Clone + use<'a> {
        let (image, failed) = (self.tool.image, self.policy_state.failed_observed);
        (observed(if failed == 0 { &[] } else { self.rules() }).zip(0..))
            .filter(move |(_, bit)| failed.unbounded_shr(*bit) & 1 != 0)
            .map(move |(record, _)| ObservedRule { image, record })
    }

    /// Whether the refusal holds whatever the tool's mode: a rule with `mode = "enforce"` failed,
    /// or the check stopped before it could run.
    pub fn is_binding(&self) -> bool {
        let is_binding = |rule: &RuleRecord| rule.flags & rule_flag::BINDING != 0;
        match self.kind() {
            None => false,
            Some(Kind::Invalid) => self.problems().any(|one| one.rule().is_some_and(is_binding)),
            Some(_) => self.rules().iter().any(is_binding),
        }
    }
}
