//! A tool's rules, compiled against its schema.

use argwall_core::image::layout::MOST_OBSERVED_RULES;

use super::bind::Binder;
use super::tables::{Expression, RuleTable, ToolTable};
use super::tree::place_in_literal;
use super::{BoundPolicy, BoundRule, RuleMode, RuleRole};
use crate::rule::{self, Environment, Rule, RulePurpose};
use crate::schema::Types;

/// The message of a `deny` rule that has none. Its `check` is not the caller's to read.
const DENIED: &str = "this call is not allowed";

impl Binder<'_> {
    /// Adds to `bound` the lookups, the rules and all else that holds an expression. `added` are
    /// the top-level fields that the policy adds and the schema does not declare.
    pub(super) fn add_rules(&mut self, added: &[(&str, Types)], bound: &mut BoundPolicy) {
        let Some(mentions) = self.lookup_mentions() else { return };
        let names: Vec<_> =
            mentions.iter().map(|mentions| mentions[0].1.name.value.as_str()).collect();
        let origin = self.origin();
        let marks: Vec<_> = origin.mark_names.iter().map(String::as_str).collect();
        let scope = Environment {
            arguments: self.root.clone(),
            lookups: &names,
            added,
            tool: self.merger.tool,
            constants: origin.definitions.constants.as_ref().map(|constants| constants.root()),
            marks: &marks,
            id_claim: origin.identity.id.as_deref(),
            tenant_claim: origin.identity.tenant.as_deref(),
            secret_names: &bound.secret_names,
            single_item: None,
            is_converted: self.is_converted,
        };
        bound.lookups = self.lookups(&mentions, &scope);
        bound.rules = self.rules(&scope);
        bound.rules.extend(self.effect_rules(&scope));
        bound.marks = self.marks();
        if bound.programs().any(|rule| rule.reads_marks) {
            bound.marks_read = origin.mark_names.to_vec();
        }
    }

    fn rules(&mut self, scope: &Environment<'_>) -> Vec<BoundRule> {
        let (mut rules, mut observed) = (Vec::<BoundRule>::new(), 0);
        for table in self.tables() {
            for (index, written) in table.rules.iter().enumerate() {
                let tool = self.merger.tool;
                if let Some(name) = &written.name
                    && rules.iter().any(|rule| rule.name.as_ref() == Some(&name.value))
                {
                    let message = format!("`{tool}` has two rules named `{}`", name.value);
                    self.report(&name.span, message, "events tell rules apart by their names");
                }
                observed += usize::from(written.mode == Some(RuleMode::Observe));
                if observed == MOST_OBSERVED_RULES + 1 && written.mode == Some(RuleMode::Observe) {
                    let message = format!(
                        "`{tool}` has over {MOST_OBSERVED_RULES} rules that are not enforced"
                    );
                    self.report(&written.check.literal.span, message, "set `mode` on the tool");
                }
                rules.extend(self.rule(table, (index, written), scope));
            }
        }
        rules
    }

    fn rule(
        &mut self,
        table: &ToolTable,
        (index, written): (usize, &RuleTable),
        scope: &Environment<'_>,
    ) -> Option<BoundRule> {
        let rule = self.compile(table, &written.check, RulePurpose::Condition, scope);
        let message_expression = written.message_expression.as_ref().and_then(|expression| {
            let message = self.compile(table, expression, RulePurpose::Message, scope)?;
            if written.deny && rule.as_ref()?.lookups == 0 && message.lookups != 0 {
                let fault =
                    "this message reads a record, but its rule denies calls before any lookup";
                self.report(&expression.literal.span, fault.into(), "leave the record out of it");
            }
            Some(message)
        });
        let field =
            written.field.as_ref().and_then(|field| self.locate(field)).map(|found| found.path);
        let message = match &written.message {
            Some(message) => message.clone(),
            None if written.deny => DENIED.to_owned(),
            None => {
                let lines: Vec<_> = written.check.text.trim().lines().map(str::trim).collect();
                format!("must satisfy {}", lines.join(" "))
            }
        };
        Some(BoundRule {
            name: written.name.as_ref().map(|name| name.value.clone()),
            place: table.place_of(&format!("rules[{index}]")),
            role: RuleRole::Check,
            message_expression,
            mode: written.mode,
            rule: rule?,
            field,
            message,
            message_is_explicit: written.message.is_some(),
            deny: written.deny,
        })
    }

    pub(super) fn compile(
        &mut self,
        table: &ToolTable,
        expression: &Expression,
        purpose: RulePurpose,
        scope: &Environment<'_>,
    ) -> Option<Rule> {
        let error = match rule::compile_for(purpose, &expression.text, scope) {
            Ok(rule) => return Some(rule),
            Err(error) => error,
        };
        let literal = &expression.literal;
        let within = place_in_literal(&literal.value, &expression.text, &error.span);
        let span = literal.span.start + within.start..literal.span.start + within.end;
        let tool =
            if table.is_glob() { format!("for `{}`: ", self.merger.tool) } else { String::new() };
        let mistake = self.merger.source.mistake(&span, tool + &error.message);
        self.merger
            .mistakes
            .push(error.help.iter().fold(mistake, |mistake, help| mistake.with_help(help)));
        None
    }
}
