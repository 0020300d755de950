//! Writes a tool's rules and lookups, and the steps that each part of its policy is allowed.

use argwall_core::image::layout::{
    Allowance, LookupRecord, Ref, RuleRecord, U64, feature, rule_flag,
};
use argwall_core::{Limits, Linear};

use super::descriptions::one_line;
use super::paths::path;
use super::writer::Writer;
use crate::policy::{BoundPolicy, BoundRule, Lookup, RuleMode};
use crate::rule::Rule;

/// The most bytes of a hint, a rule's message or a guard's limits within a line.
pub(super) const LONGEST_TEXT: usize = 400;
/// The most bytes of a rule's name or place.
const LONGEST_NAME: usize = 180;

/// Writes `steps` as an allowance, unless the budget is fixed or the image is for a device.
pub(super) fn allowance(writer: &mut Writer, limits: &Limits, steps: Linear) -> Ref {
    if limits.steps.is_some() || writer.phrases.is_some() {
        return Ref::NONE;
    }
    writer.record(Allowance { fixed: U64::new(steps.fixed), per_byte: U64::new(steps.per_byte) })
}

/// What `rule` may take beyond the default budget. One with no bound earns steps at the default
/// rate, for the caller and the records too; if it is observed, it has only its own.
pub(super) fn allowed_steps(rule: &Rule, is_observed: bool) -> Linear {
    let fixed = if is_observed { Limits::BASE_STEPS } else { 0 };
    rule.steps.unwrap_or(Linear { fixed, per_byte: Limits::STEPS_PER_BYTE })
}

/// The lists of rules and of lookups. `is_enforcing` is whether the tool's mode is `enforce`.
pub(super) fn write(
    writer: &mut Writer,
    bound: &BoundPolicy,
    limits: &Limits,
    is_enforcing: bool,
) -> (Ref, Ref) {
    let rules: Vec<_> =
        bound.rules.iter().map(|one| rule(writer, one, limits, is_enforcing)).collect();
    let lookups: Vec<_> = bound.lookups.iter().map(|one| lookup(writer, one, limits)).collect();
    let has_modes =
        rules.iter().any(|rule| rule.flags & (rule_flag::OBSERVED | rule_flag::BINDING) != 0);
    writer.features |= super::bits([
        (!rules.is_empty() || !lookups.is_empty(), feature::RULES),
        (has_modes || bound.programs().any(|rule| rule.needs_extended), feature::EXTENDED_RULES),
        (bound.programs().any(|rule| rule.needs_matcher), feature::MATCHER),
    ]);
    (writer.list(&rules), writer.list(&lookups))
}

fn rule(writer: &mut Writer, bound: &BoundRule, limits: &Limits, is_enforcing: bool) -> RuleRecord {
    let place = writer.phrases.is_none().then_some(&bound.place);
    let name = bound.name.as_ref().or(place);
    RuleRecord {
        program: writer.joined(&[&bound.rule.program]),
        field: path(writer, bound.field.as_deref().unwrap_or_default()),
        message: writer.text(&one_line(&bound.message, LONGEST_TEXT)),
        name: name.map_or(Ref::NONE, |name| writer.text(&one_line(name, LONGEST_NAME))),
        allowance: allowance(writer, limits, allowed_steps(&bound.rule, bound.is_observed())),
        flags: super::bits([
            (bound.deny, rule_flag::DENY),
            (bound.rule.lookups != 0, rule_flag::READS_LOOKUP),
            (bound.is_observed(), rule_flag::OBSERVED),
            (bound.mode == Some(RuleMode::Enforce) && !is_enforcing, rule_flag::BINDING),
        ]),
    }
}

fn lookup(writer: &mut Writer, lookup: &Lookup, limits: &Limits) -> LookupRecord {
    let visible = lookup.visible.as_ref();
    LookupRecord {
        name: writer.text(&lookup.name),
        by: path(writer, &lookup.by),
        visible: visible.map_or(Ref::NONE, |rule| writer.joined(&[&rule.program])),
        allowance: visible
            .map_or(Ref::NONE, |rule| allowance(writer, limits, allowed_steps(rule, false))),
    }
}
