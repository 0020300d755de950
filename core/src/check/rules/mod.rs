//! Applies the policy's rules, and judges the records that its lookups found.

#[cfg(feature = "extended-rules")]
mod outputs;
#[cfg(feature = "extended-rules")]
mod staged;

use super::{Check, Context, Refusal, select_first};
use crate::image::layout::{LookupRecord, Ref, RuleRecord, rule_flag, tool_flag};
use crate::json::{Json, TokenId, Type, Value};
use crate::problem::{Code, ProblemRecord, Problems};
use crate::rule::{self, RuleInputs, RuleOutcome};
use crate::{Budget, Image, Limit, Tool, Verdict};

/// The rules that run together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RuleGroup {
    Deny,
    Other,
    DenyWithRecords,
    OtherWithRecords,
}

impl RuleGroup {
    fn of(rule: &RuleRecord) -> Self {
        match (rule.flags & rule_flag::DENY != 0, rule.flags & rule_flag::READS_LOOKUP != 0) {
            (true, false) => Self::Deny,
            (false, false) => Self::Other,
            (true, true) => Self::DenyWithRecords,
            (false, true) => Self::OtherWithRecords,
        }
    }
}

fn lookup_records(tool: Tool<'_>) -> Result<&[LookupRecord], Limit> {
    tool.image.list(tool.policy()?.lookups)
}

#[cfg_attr(target_os = "none", inline(never))]
fn lookup_value(tool: Tool<'_>, json: &Json<'_>, lookup: &LookupRecord) -> Option<TokenId> {
    let (id, rest) = select_first(tool.image, json, tool.image.list(lookup.by).ok()?);
    (rest.is_empty() && json.token(id).kind() != Type::Null).then_some(id)
}

impl<'a> Verdict<'a> {
    /// At [`Progress::Lookups`](super::Progress::Lookups): the name of each function to call, and
    /// the value to give it. With no value there is nothing to look up, and the record is `null`.
    /// A tool with staged lookups gives none here, and is then `unavailable`.
    #[inline]
    pub fn lookups(&self) -> impl Iterator<Item = (&'a [u8], Option<Value<'a>>)> + use<'a> {
        let (tool, json) = (self.tool, self.json);
        let lookups = lookup_records(tool).unwrap_or_default().iter();
        #[cfg(feature = "extended-rules")]
        let lookups = lookups.filter(|lookup| !lookup.staged.is_some());
        lookups.map(move |lookup| {
            (
                tool.image.text(lookup.name),
                lookup_value(tool, &json, lookup).map(|id| json.value(id)),
            )
        })
    }

    /// Once the call is accepted: the name of each lookup, and whether it is staged and had a key. If no
    /// record was fetched for such a one, its key was a list with nothing to look up.
    #[cfg(feature = "extended-rules")]
    pub fn lookup_names(&self) -> impl Iterator<Item = (&'a [u8], bool)> + use<'a> {
        let (tool, unasked) = (self.tool, self.policy_state.unasked);
        lookup_records(tool).unwrap_or_default().iter().zip(0..).map(move |(lookup, index)| {
            let had_key = lookup.staged.is_some() && unasked.unbounded_shr(index) & 1 == 0;
            (tool.image.text(lookup.name), had_key)
        })
    }
}

impl Check<'_> {
    #[inline]
    pub(super) fn apply_rules(
        &mut self,
        (group, unasked): (RuleGroup, u8),
        context: &Context<'_>,
    ) -> Result<(), Refusal> {
        let rules: &[RuleRecord] = self.eval.image().list(self.eval.tool.policy()?.rules)?;
        if rules.iter().any(|rule| RuleGroup::of(rule) == group) {
            self.apply_group(rules, (group, unasked), context)
        } else {
            Ok(())
        }
    }

    /// Audit mode lets invalid calls through, but not one that a `deny` rule or a lookup may have
    /// read differently from how its handler will.
    #[inline]
    pub(super) fn deny_ambiguity_in_audit(&mut self) -> Result<(), Refusal> {
        let (tool, problems) = (self.eval.tool, &mut self.eval.problems);
        if !tool.has(tool_flag::AUDIT) {
            return Ok(());
        }
        let rules: &[RuleRecord] = tool.image.list(tool.policy()?.rules)?;
        let is_enforced = |rule: &RuleRecord| {
            rule.flags & (rule_flag::DENY | rule_flag::BINDING) != 0
                && rule.flags & rule_flag::OBSERVED == 0
        };
        let authorizes = tool.policy()?.lookups.is_some() || rules.iter().any(is_enforced);
        // Such a problem may also be among those that there was no room for.
        let is_full = problems.more > 0;
        let doubt =
            problems.all().iter().find(|record| is_full || record.code() == Code::Ambiguous);
        let Some(&record) = doubt.filter(|_| authorizes) else { return Ok(()) };
        problems.only(record);
        Err(Refusal::Denied)
    }

    fn apply_group(
        &mut self,
        rules: &[RuleRecord],
        (group, unasked): (RuleGroup, u8),
        context: &Context<'_>,
    ) -> Result<(), Refusal> {
        let is_refused = !self.may_go_on() && matches!(group, RuleGroup::Deny | RuleGroup::Other);
        for (index, rule) in
            rules.iter().enumerate().filter(|(_, rule)| RuleGroup::of(rule) == group)
        {
            let is_observed =
                cfg!(feature = "extended-rules") && rule.flags & rule_flag::OBSERVED != 0;
            let outcome = match rule.flags & rule_flag::AMOUNT {
                #[cfg(feature = "extended-rules")]
                1.. => self.work_out_amount((rules, index), context, unasked),
                _ => {
                    let grant = self.grant(rule.allowance, context.bytes(), is_observed);
                    let outcome = self.run_rule(rule.program, context, unasked);
                    self.take_back(grant);
                    outcome
                }
            };
            let (code, detail) = match outcome {
                // In doubt, a person is asked.
                #[cfg(feature = "extended-rules")]
                Ok(outcome) if rule.flags & rule_flag::APPROVAL != 0 => {
                    self.policy_state.needs_approval = outcome != RuleOutcome::Fails;
                    continue;
                }
                Ok(RuleOutcome::Holds) => continue,
                // The call is refused already, for the field that the rule reads.
                Ok(RuleOutcome::Skipped) if is_refused => continue,
                #[cfg(feature = "extended-rules")]
                Ok(RuleOutcome::Error(_)) if rule.flags & rule_flag::DEFERS_ERRORS != 0 => {
                    self.policy_state.has_deferred_denial |=
                        rule.flags & rule_flag::DENY != 0 && !is_observed;
                    continue;
                }
                #[cfg(feature = "extended-rules")]
                _ if is_observed => {
                    let earlier = rules.get(..index).unwrap_or_default();
                    let bit = super::rule_modes::observed(earlier).count() as u32;
                    self.policy_state.failed_observed |= 1_u64.unbounded_shl(bit);
                    continue;
                }
                #[cfg(feature = "extended-rules")]
                Ok(RuleOutcome::Fails) => {
                    (Code::Rule, self.work_out_message(rule, context, unasked))
                }
                #[cfg(not(feature = "extended-rules"))]
                Ok(RuleOutcome::Fails) => (Code::Rule, 0),
                Ok(RuleOutcome::Skipped) => (Code::Rule, 0),
                Ok(RuleOutcome::Error(error)) => (Code::RuleError, error.pack()),
                Err(limit) => return Err(limit.into()),
            };
            let eval = &mut self.eval;
            let (image, lent) = (eval.image(), (&mut eval.problems, &mut eval.budget));
            report((image, &eval.tape.json()), (rule, index), (code, detail), lent)?;
        }
        Ok(())
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn run_rule(
        &mut self,
        program: Ref,
        context: &Context<'_>,
        unasked: u8,
    ) -> Result<RuleOutcome, Limit> {
        let eval = &mut self.eval;
        let inputs = context.inputs(eval.tape.json(), unasked, self.policy_state.marks());
        rule::evaluate(eval.image().blob(program)?, &inputs, eval.scratch, &mut eval.budget)
    }

    /// Whether the last of the context's records, which is that of `lookup`, is there and visible.
    /// Whatever goes wrong must read as missing, or the reply would show that a record exists.
    fn is_found(&mut self, lookup: &LookupRecord, context: &Context<'_>, unasked: u8) -> bool {
        if context.records.last().is_none_or(|record| record.root().kind() == Type::Null) {
            return false;
        }
        let grant = self.grant(lookup.allowance, context.bytes(), false);
        let is_visible = !lookup.visible.is_some()
            || self.run_rule(lookup.visible, context, unasked) == Ok(RuleOutcome::Holds);
        self.take_back(grant);
        is_visible
    }

    /// Refuses the call unless every record that was asked for is there and visible. Gives
    /// [`RuleInputs::unasked`].
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn judge_records(&mut self, context: &Context<'_>) -> Result<u8, Refusal> {
        let (tool, mut unasked) = (self.eval.tool, 0);
        #[cfg(feature = "extended-rules")]
        if tool.has_staged_lookups() {
            let state = self.policy_state;
            return state.are_records_judged.then_some(state.unasked).ok_or(Refusal::Uncompiled);
        }
        for (index, lookup) in lookup_records(tool)?.iter().enumerate() {
            let Some(value) = lookup_value(tool, &self.eval.tape.json(), lookup) else {
                unasked |= 1_u8.checked_shl(index as u32).ok_or(Limit::Image)?;
                continue;
            };
            // Later records have yet to be found visible.
            let records = context.records.get(..index + 1).unwrap_or_default();
            if !self.is_found(lookup, &Context { records, ..*context }, unasked) {
                self.eval.problems.only(ProblemRecord::new(Code::NotFound, value, lookup.name));
                return Err(Refusal::NotFound);
            }
        }
        Ok(unasked)
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn report(
    (image, json): (Image<'_>, &Json<'_>),
    (rule, index): (&RuleRecord, usize),
    (code, detail): (Code, u32),
    (problems, budget): (&mut Problems<'_>, &mut Budget),
) -> Result<(), Refusal> {
    let (value, _) = select_first(image, json, image.list(rule.field)?);
    let record = ProblemRecord::new(code, value, rule.message).with(Ref::new(detail));
    let record = record.when(Ref::new(index as u32));
    if rule.flags & (rule_flag::DENY | rule_flag::BINDING) != 0 {
        problems.only(record);
        return Err(if rule.flags & rule_flag::DENY == 0 {
            Refusal::Invalid
        } else {
            Refusal::Denied
        });
    }
    // Not `Evaluator::report`: the field passed its schema, so other rules still read it.
    Ok(problems.add(record, json, budget)?)
}

impl<'a> Context<'a> {
    /// The length of the caller and the records.
    #[inline]
    fn bytes(&self) -> usize {
        self.records.iter().fold(self.caller.input.len(), |sum, record| sum + record.input.len())
    }

    #[inline]
    fn inputs(&self, arguments: Json<'a>, unasked: u8, marks: u32) -> RuleInputs<'a> {
        RuleInputs {
            arguments,
            caller: self.caller,
            records: self.records,
            unasked,
            now: self.now,
            marks,
        }
    }
}
