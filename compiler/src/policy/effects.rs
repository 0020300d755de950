//! What a tool's calls spend, which marks they leave, and when they need a person's approval.

use std::collections::BTreeMap;
use std::time::Duration;

use argwall_core::image::layout::{MOST_MARKS, MOST_SPENDS};

use super::bind::Binder;
use super::tables::{Expression, ToolTable};
use super::written::Written;
use super::{BoundRule, Policy, RuleRole, Segment};
use crate::error::{CompileError, Mistake};
use crate::rule::{Environment, RulePurpose};
use crate::sort;

impl Policy {
    /// Whether a store must not forget what it is given: idempotency records, budgets or marks.
    pub fn needs_lasting_state(&self) -> bool {
        let spends = self.tables.iter().any(|table| !table.effects.spends.is_empty());
        self.uses_idempotency() || spends || !self.mark_names.is_empty()
    }

    /// Gathers the marks, and fails for mistakes in the names that the top level defines.
    pub(super) fn with_names_resolved(mut self) -> Result<Self, CompileError> {
        let marks = self.tables.iter().flat_map(|table| &table.effects.marks);
        let mut names: Vec<_> = marks.map(|(name, _)| name.value.clone()).collect();
        sort::by(&mut names, Ord::cmp);
        names.dedup();
        self.mark_names = names.into();
        CompileError::unless_empty(self.definition_mistakes()).map(|()| self)
    }

    fn definition_mistakes(&self) -> Vec<Mistake> {
        let (definitions, mut mistakes) = (&self.definitions, Vec::new());
        let budgets = || definitions.budgets.iter().map(|budget| budget.value.name.as_str());
        let constants = definitions.constants.as_ref().map(|constants| constants.root());
        let excess = self.mark_names.get(MOST_MARKS);
        for table in &self.tables {
            let mut report =
                |span, message: String| mistakes.push(self.source.mistake(span, message));
            for Written { value: name, span } in table.lookups.iter().map(|lookup| &lookup.name) {
                if constants.is_some_and(|constants| constants.get(name).is_some()) {
                    report(span, format!("`{name}` is both a lookup and a constant"));
                }
            }
            for (name, _) in &table.effects.marks {
                if excess == Some(&name.value) {
                    report(&name.span, format!("the policy has over {MOST_MARKS} marks"));
                }
            }
            for (Written { value: name, span }, _) in &table.effects.spends {
                if budgets().all(|budget| budget != name) {
                    let mistake = self.source.mistake(span, format!("there is no budget `{name}`"));
                    let help = format!("add `[budgets.{name}]`, with `limit` and `per`");
                    mistakes.push(mistake.with_help(help).with_nearest(name, budgets()));
                }
            }
        }
        mistakes
    }
}

impl<'a> Binder<'a> {
    /// Each mark, for the longest time that any table gives it.
    pub(super) fn marks(&self) -> Vec<(String, Duration)> {
        let mut marks = BTreeMap::<String, Duration>::new();
        for (name, time) in self.tables().flat_map(|table| &table.effects.marks) {
            let longest = marks.entry(name.value.clone()).or_default();
            *longest = *time.max(longest);
        }
        marks.into_iter().collect()
    }

    /// The rules that work out each amount to spend, and then whether to ask a person.
    pub(super) fn effect_rules(&mut self, scope: &Environment<'_>) -> Vec<BoundRule> {
        let mut rules = Vec::new();
        for Written { value: budget, span } in &self.origin().definitions.budgets {
            let key = format!("spends.{}", budget.name);
            let amount = |table: &'a ToolTable| {
                let spend = table.effects.spends.iter().find(|(name, _)| name.value == budget.name);
                spend.map(|(name, amount)| Written { value: Some(amount), span: name.span.clone() })
            };
            let Some(nearest) = self.nearest_expression(&key, amount) else { continue };
            if rules.len() == MOST_SPENDS {
                let message =
                    format!("`{}` spends from over {MOST_SPENDS} budgets", self.merger.tool);
                self.report(span, message, "let fewer budgets apply to it");
            }
            let message =
                format!("the amount to count against {} must be zero or more", budget.name);
            let role = RuleRole::Spend(budget.clone());
            rules.extend(self.effect_rule(nearest, &key, role, message, scope));
        }
        let condition = |table: &'a ToolTable| {
            let Written { value, span } = table.effects.approval.as_ref()?;
            Some(Written { value: value.as_ref(), span: span.clone() })
        };
        let nearest = self.nearest_expression("approval", condition);
        rules.extend(nearest.and_then(|nearest| {
            self.effect_rule(nearest, "approval", RuleRole::Approval, String::new(), scope)
        }));
        rules
    }

    /// The expression that the nearest table gives `key`, unless that turns it off.
    fn nearest_expression(
        &mut self,
        key: &str,
        of: impl Fn(&'a ToolTable) -> Option<Written<Option<&'a Expression>>>,
    ) -> Option<(&'a ToolTable, &'a Expression)> {
        let set: Vec<_> = self.tables().filter_map(|table| Some((table, of(table)?))).collect();
        let candidates = set.iter().map(|(table, written)| (*table, Some(written)));
        let (_, nearest) = self.merger.settle(key, candidates)?;
        let (table, _) = set.iter().find(|(_, written)| std::ptr::eq(written, nearest))?;
        Some((table, nearest.value?))
    }

    fn effect_rule(
        &mut self,
        (table, expression): (&ToolTable, &Expression),
        key: &str,
        role: RuleRole,
        message: String,
        scope: &Environment<'_>,
    ) -> Option<BoundRule> {
        let purpose =
            if role == RuleRole::Approval { RulePurpose::Condition } else { RulePurpose::Amount };
        let rule = self.compile(table, expression, purpose, scope)?;
        let field = match &rule.reads[..] {
            [path] if !path.is_empty() && !path.contains(&Segment::Any) => Some(path.clone()),
            _ => None,
        };
        Some(BoundRule {
            name: None,
            place: table.place_of(key),
            mode: None,
            role,
            rule,
            field,
            message,
            message_expression: None,
            message_is_explicit: true,
            deny: false,
        })
    }
}
