//! Writes a tool's rules and lookups, and the steps that each part of its policy is allowed.

use argwall_core::image::layout::{
    Allowance, ExtendedPolicy, KEPT_MESSAGE_BYTES, LONGEST_RULE_MESSAGE, LookupRecord, MOST_SPENDS,
    MarkRecord, Ref, RuleRecord, SpendRecord, StagedLookupRecord, U64, feature, rule_flag,
};
use argwall_core::{Limits, Linear, MAX_PROBLEMS};

use super::descriptions::one_line;
use super::paths::path;
use super::writer::{ImageWriter, count};
use crate::policy::{BoundPolicy, BoundRule, Lookup, RuleMode, RuleRole};
use crate::rule::Rule;

/// The most bytes of a hint, a rule's message or a guard's limits within a line.
pub(super) const LONGEST_TEXT: usize = LONGEST_RULE_MESSAGE;
/// The most bytes of a rule's name or place.
const LONGEST_NAME: usize = 180;

/// Whether a policy has allowances: not if the budget is fixed, or the image is for a device.
pub(super) fn grants_steps(writer: &ImageWriter, limits: &Limits) -> bool {
    limits.steps.is_none() && writer.phrases.is_none()
}

pub(super) fn allowance(writer: &mut ImageWriter, limits: &Limits, steps: Linear) -> Ref {
    if !grants_steps(writer, limits) {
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

/// The bytes of arena that keep a call's messages and amounts.
pub(super) fn arena_bytes(bound: &BoundPolicy) -> u64 {
    let messages = bound.rules.iter().filter(|rule| rule.message_expression.is_some()).count();
    let spends = bound.rules.iter().any(|rule| matches!(rule.role, RuleRole::Spend(_)));
    (messages.min(MAX_PROBLEMS) * KEPT_MESSAGE_BYTES + usize::from(spends) * 8 * MOST_SPENDS) as u64
}

/// Where the parts of a tool's policy that hold rules lie.
pub(super) struct WrittenRules {
    pub(super) rules: Ref,
    pub(super) lookups: Ref,
    pub(super) extended: Ref,
}

/// `is_enforcing` is whether the tool's mode is `enforce`.
pub(super) fn write(
    writer: &mut ImageWriter,
    bound: &BoundPolicy,
    limits: &Limits,
    is_enforcing: bool,
) -> WrittenRules {
    let mut rules: Vec<_> =
        bound.rules.iter().map(|one| rule(writer, one, limits, is_enforcing)).collect();
    // A model may fill in or convert what a rule could not read. In doubt, a person is asked at once.
    for (record, one) in rules.iter_mut().zip(&bound.rules).filter(|_| bound.is_checked_again) {
        let may_wait = one.role != RuleRole::Approval && !one.rule.reads.is_empty();
        record.flags |= super::bits([(may_wait, rule_flag::DEFERS_ERRORS)]);
    }
    let is_staged = bound.lookups.iter().any(Lookup::is_staged);
    let lookups: Vec<_> = (bound.lookups.iter().enumerate())
        .map(|(index, one)| LookupRecord {
            name: writer.text(&one.name),
            by: path(writer, &one.by),
            visible: program(writer, one.visible.as_ref()),
            allowance: shared_allowance(writer, limits, one.programs(), false),
            staged: if is_staged { staged(writer, bound, index) } else { Ref::NONE },
        })
        .collect();
    let extended = extended(writer, bound);
    let needs_extended = is_staged
        || extended.is_some()
        || rules.iter().any(|rule| rule.flags & !(rule_flag::DENY | rule_flag::READS_LOOKUP) != 0)
        || bound.programs().any(|rule| rule.needs_extended);
    writer.features |= super::bits([
        (!rules.is_empty() || !lookups.is_empty(), feature::RULES),
        (needs_extended, feature::EXTENDED_RULES),
        (bound.programs().any(|rule| rule.needs_matcher), feature::MATCHER),
    ]);
    WrittenRules { rules: writer.list(&rules), lookups: writer.list(&lookups), extended }
}

fn program(writer: &mut ImageWriter, rule: Option<&Rule>) -> Ref {
    rule.map_or(Ref::NONE, |rule| writer.joined(&[&rule.program]))
}

/// One allowance that is enough for each of `programs`.
fn shared_allowance<'a>(
    writer: &mut ImageWriter,
    limits: &Limits,
    programs: impl Iterator<Item = &'a Rule>,
    is_observed: bool,
) -> Ref {
    let most = programs.map(|rule| allowed_steps(rule, is_observed)).reduce(Linear::max);
    most.map_or(Ref::NONE, |steps| allowance(writer, limits, steps))
}

/// Whether a part of it with no bound must make do with its allowance, as an observed rule and a
/// message must.
pub(super) fn is_isolated(rule: &BoundRule) -> bool {
    rule.is_observed() || rule.message_expression.iter().any(|message| message.steps.is_none())
}

fn rule(
    writer: &mut ImageWriter,
    bound: &BoundRule,
    limits: &Limits,
    is_enforcing: bool,
) -> RuleRecord {
    let place = writer.phrases.is_none().then_some(&bound.place);
    let name = bound.name.as_ref().or(place);
    RuleRecord {
        program: program(writer, Some(&bound.rule)),
        field: path(writer, bound.field.as_deref().unwrap_or_default()),
        message: writer.text(&one_line(&bound.message, LONGEST_TEXT)),
        message_program: program(writer, bound.message_expression.as_ref()),
        name: name.map_or(Ref::NONE, |name| writer.text(&one_line(name, LONGEST_NAME))),
        allowance: shared_allowance(writer, limits, bound.programs(), is_isolated(bound)),
        flags: super::bits([
            (bound.deny, rule_flag::DENY),
            (bound.programs().any(|rule| rule.lookups != 0), rule_flag::READS_LOOKUP),
            (bound.is_observed(), rule_flag::OBSERVED),
            (bound.mode == Some(RuleMode::Enforce) && !is_enforcing, rule_flag::BINDING),
            (matches!(bound.role, RuleRole::Spend(_)), rule_flag::AMOUNT),
            (bound.role == RuleRole::Approval, rule_flag::APPROVAL),
        ]),
    }
}

fn staged(writer: &mut ImageWriter, bound: &BoundPolicy, index: usize) -> Ref {
    let lookup = &bound.lookups[index];
    let (tool, arguments) = lookup.tool.as_ref().map(|(tool, rule)| (tool, rule)).unzip();
    let read = lookup.key.iter().chain(arguments).fold(0, |read, rule| read | rule.lookups);
    let record = StagedLookupRecord {
        key: program(writer, lookup.key.as_ref()),
        tool: tool.map_or(Ref::NONE, |tool| writer.text(tool)),
        arguments: program(writer, arguments),
        // The lookup's own place is where its arguments read the key.
        waits_for: (read & !(1 << index)) as u8,
        record_use: bound.record_use(index) as u8,
    };
    writer.record(record)
}

fn extended(writer: &mut ImageWriter, bound: &BoundPolicy) -> Ref {
    let spends: Vec<_> = (bound.rules.iter())
        .filter_map(
            |rule| if let RuleRole::Spend(budget) = &rule.role { Some(budget) } else { None },
        )
        .map(|budget| SpendRecord {
            name: writer.text(&budget.name),
            limit: U64::new(budget.limit),
            seconds: count(budget.period.as_secs()),
            by_tenant: budget.by_tenant.into(),
        })
        .collect();
    let marks: Vec<_> = (bound.marks.iter())
        .map(|(name, time)| MarkRecord { name: writer.text(name), seconds: count(time.as_secs()) })
        .collect();
    let record = ExtendedPolicy {
        spends: writer.list(&spends),
        marks: writer.list(&marks),
        marks_read: writer.texts(bound.marks_read.iter().map(String::as_str)),
    };
    if record == ExtendedPolicy::default() {
        return Ref::NONE;
    }
    writer.features |= feature::STATE;
    writer.record(record)
}
