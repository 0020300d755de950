//! A tool's lookups and rules, compiled against its schema.

use argwall_core::image::layout::MOST_OBSERVED_RULES;

use super::bind::Binder;
use super::tables::{Expression, LookupTable, RuleTable, ToolTable};
use super::tree::place_in_literal;
use super::{BoundRule, Lookup, MOST_LOOKUPS, RuleMode};
use crate::document::quote;
use crate::rule::{self, Environment, Rule};
use crate::schema::Types;

/// The message of a `deny` rule that has none. Its `check` is not the caller's to read.
const DENIED: &str = "this call is not allowed";

/// The tables that speak of one lookup.
type Mentions<'a> = Vec<(&'a ToolTable, &'a LookupTable)>;

impl<'a> Binder<'a> {
    /// `added` are the top-level fields that the policy adds and the schema does not declare.
    pub(super) fn lookups_and_rules(
        &mut self,
        added: &[(&str, Types)],
    ) -> (Vec<Lookup>, Vec<BoundRule>) {
        let Some(mentions) = self.lookup_mentions() else { return (Vec::new(), Vec::new()) };
        let names: Vec<_> =
            mentions.iter().map(|mentions| mentions[0].1.name.value.as_str()).collect();
        let mut scope =
            Environment { added, tool: self.merger.tool, ..Environment::new(self.root.clone()) };
        let mut lookups = Vec::new();
        for (index, mentions) in mentions.iter().enumerate() {
            // Later records have not been fetched when this one is judged.
            scope.lookups = &names[..=index];
            lookups.extend(self.lookup(names[index], mentions, &scope));
        }
        (lookups, self.rules(&scope))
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

    fn lookup_mentions(&mut self) -> Option<Vec<Mentions<'a>>> {
        let mut all = Vec::<Mentions<'_>>::new();
        for table in self.tables() {
            for lookup in &table.lookups {
                match all.iter().position(|mentions| mentions[0].1.name.value == lookup.name.value)
                {
                    Some(at) => all[at].push((table, lookup)),
                    None if all.len() < MOST_LOOKUPS => all.push(vec![(table, lookup)]),
                    None => {
                        let message =
                            format!("`{}` has over {MOST_LOOKUPS} lookups", self.merger.tool);
                        self.report(
                            &lookup.name.span,
                            message,
                            "let one function return several records",
                        );
                        return None;
                    }
                }
            }
        }
        Some(all)
    }

    fn lookup(
        &mut self,
        name: &str,
        mentions: &Mentions<'_>,
        scope: &Environment<'_>,
    ) -> Option<Lookup> {
        let candidates = mentions.iter().map(|(table, lookup)| (*table, Some(&lookup.by)));
        let by = self.merger.settle("by", candidates).and_then(|(_, by)| self.locate(by));

        // Like rules, conditions add up: a nearer table must not uncover what a glob hides.
        let mut conditions = Vec::new();
        for (table, lookup) in mentions {
            if let Some(visible) = &lookup.visible {
                conditions.push((visible, self.compile(table, visible, scope)?));
            }
        }
        let visible = match &conditions[..] {
            [] => None,
            [(_, rule)] => Some(rule.clone()),
            [.., (last, _)] => {
                // The line break ends any comment.
                let parts: Vec<_> =
                    conditions.iter().map(|(each, _)| format!("({}\n)", each.text)).collect();
                let report = |error: rule::RuleError| {
                    self.report(
                        &last.literal.span,
                        error.message,
                        "every `visible` of a lookup is part of one rule",
                    );
                };
                Some(rule::compile(&parts.join(" && "), scope).map_err(report).ok()?)
            }
        };
        Some(Lookup { name: name.to_owned(), by: by?.path, visible })
    }

    fn rule(
        &mut self,
        table: &ToolTable,
        (index, written): (usize, &RuleTable),
        scope: &Environment<'_>,
    ) -> Option<BoundRule> {
        let rule = self.compile(table, &written.check, scope);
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
            place: format!("tools.{}.rules[{index}]", toml_key(&table.name.value)),
            mode: written.mode,
            rule: rule?,
            field,
            message,
            message_is_explicit: written.message.is_some(),
            deny: written.deny,
        })
    }

    fn compile(
        &mut self,
        table: &ToolTable,
        expression: &Expression,
        scope: &Environment<'_>,
    ) -> Option<Rule> {
        let error = match rule::compile(&expression.text, scope) {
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

/// A table's name as TOML spells it.
fn toml_key(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if is_plain { name.to_owned() } else { quote(name) }
}
