//! Applies the policy's rules, and judges the records that its lookups found.

use super::{Check, Context, Refusal, select_first};
use crate::image::layout::{LookupRecord, MOST_LOOKUPS, Ref, RuleRecord};
use crate::json::{Json, Token, TokenId, Type, Value, mark};
use crate::problem::{Code, Record};
use crate::rule::{self, Facts, Outcome};
use crate::{Limit, Tool, Verdict};

/// The record of a lookup whose field is absent. Its mark stops any rule that reads it, where
/// `null` would let `record == null` hold.
const NOT_LOOKED_UP: Json<'static> = Json::new(&[], &[Token { flags: mark::FAULTY, ..Token::EMPTY }], &[]);

/// The rules that run together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Group {
    Deny,
    Other,
    DenyWithRecords,
    OtherWithRecords,
}

impl Group {
    fn of(rule: &RuleRecord) -> Self {
        match (rule.deny != 0, rule.reads_lookup != 0) {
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

fn lookup_value(tool: Tool<'_>, json: &Json<'_>, lookup: &LookupRecord) -> Option<TokenId> {
    let (id, rest) = select_first(tool.image, json, tool.image.list(lookup.by).ok()?);
    (rest.is_empty() && json.token(id).kind() != Type::Null).then_some(id)
}

impl<'a> Verdict<'a> {
    /// At [`Progress::Lookups`](super::Progress::Lookups): the name of each function to call, and
    /// the value to give it. With no value there is nothing to look up, and the record is `null`.
    #[inline]
    pub fn lookups(&self) -> impl Iterator<Item = (&'a [u8], Option<Value<'a>>)> + use<'a> {
        let (tool, json) = (self.tool, self.json);
        let lookups = lookup_records(tool).unwrap_or_default().iter();
        lookups.map(move |lookup| {
            (
                tool.image.text(lookup.name),
                lookup_value(tool, &json, lookup).map(|id| json.value(id)),
            )
        })
    }
}

impl Check<'_> {
    fn outcome(&mut self, program: Ref, context: &Context<'_>) -> Result<Outcome, Limit> {
        let eval = &mut self.eval;
        let Context { caller, now, records, .. } = *context;
        let facts = Facts { arguments: eval.tape.json(), caller, records, now };
        rule::evaluate(eval.tool.image.blob(program)?, &facts, eval.scratch, &mut eval.budget)
    }

    pub(super) fn apply_rules(
        &mut self,
        group: Group,
        context: &Context<'_>,
    ) -> Result<(), Refusal> {
        let image = self.eval.image();
        let rules: &[RuleRecord] = image.list(self.eval.tool.policy()?.rules)?;
        let is_refused = !self.may_go_on() && matches!(group, Group::Deny | Group::Other);
        for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| Group::of(rule) == group) {
            let fault = match self.outcome(rule.program, context)? {
                Outcome::Holds => continue,
                // The call is refused already, for the field that the rule reads.
                Outcome::Skipped if is_refused => continue,
                Outcome::Skipped | Outcome::Fails => None,
                Outcome::Error(fault) => Some(fault.pack()),
            };
            let (value, _) = select_first(image, &self.eval.tape.json(), image.list(rule.field)?);
            let code = if fault.is_some() { Code::RuleError } else { Code::Rule };
            let record = Record::new(code, value, rule.message).with(Ref::new(fault.unwrap_or(0)));
            let eval = &mut self.eval;
            let record = record.when(Ref::new(index as u32));
            if rule.deny != 0 {
                eval.problems.only(record);
                return Err(Refusal::Denied);
            }
            // Not `report`: the field passed its schema, so other rules still read it.
            eval.problems.add(record, &eval.tape.json(), &mut eval.budget)?;
        }
        Ok(())
    }

    pub(super) fn judge_records(&mut self, context: &Context<'_>) -> Result<(), Refusal> {
        let lookups = lookup_records(self.eval.tool)?;
        let mut records = [NOT_LOOKED_UP; MOST_LOOKUPS];
        for (index, lookup) in lookups.iter().enumerate() {
            let Some(value) = lookup_value(self.eval.tool, &self.eval.tape.json(), lookup) else { continue };
            let record = records.get_mut(index).ok_or(Limit::Image)?;
            *record = context.records.get(index).copied().unwrap_or(Json::NULL);
            let is_found = record.root().kind() != Type::Null;
            let context = Context { records: &records, ..*context };
            // Whatever goes wrong must read as missing, or the reply would show that a record exists.
            let is_visible = is_found && (!lookup.visible.is_some() || matches!(self.outcome(lookup.visible, &context), Ok(Outcome::Holds)));
            if !is_visible {
                self.eval.problems.only(Record::new(Code::NotFound, value, lookup.name));
                return Err(Refusal::NotFound);
            }
        }
        let context = &Context { records: &records, ..*context };
        self.apply_rules(Group::DenyWithRecords, context)?;
        self.apply_rules(Group::OtherWithRecords, context)
    }
}
