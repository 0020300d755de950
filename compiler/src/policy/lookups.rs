//! A tool's lookups, compiled against its schema.

use super::bind::Binder;
use super::tables::{Expression, LookupTable, ToolTable};
use super::written::Written;
use super::{Lookup, MOST_LOOKUPS, Segment};
use crate::document::quote;
use crate::rule::{self, Environment, Rule, RulePurpose};

/// What a tool's `arguments` call the value that is looked up.
const KEY: &str = "key";

/// The tables that speak of one lookup.
pub(super) type LookupTables<'a> = Vec<(&'a ToolTable, &'a LookupTable)>;

impl<'a> Binder<'a> {
    /// For each lookup, in the order of the file; `None` if there are too many.
    pub(super) fn lookup_mentions(&mut self) -> Option<Vec<LookupTables<'a>>> {
        let mut all = Vec::<LookupTables<'_>>::new();
        for table in self.tables() {
            for lookup in &table.lookups {
                match all.iter().position(|mentions| mentions[0].1.name.value == lookup.name.value)
                {
                    Some(at) => all[at].push((table, lookup)),
                    None if all.len() < MOST_LOOKUPS => all.push(vec![(table, lookup)]),
                    None => {
                        let message =
                            format!("`{}` has over {MOST_LOOKUPS} lookups", self.merger.tool);
                        let help = "let one function return several records";
                        self.report(&lookup.name.span, message, help);
                        return None;
                    }
                }
            }
        }
        Some(all)
    }

    /// `scope` has the names of all the lookups. Each sees only those before it.
    pub(super) fn lookups(
        &mut self,
        all: &[LookupTables<'a>],
        scope: &Environment<'_>,
    ) -> Vec<Lookup> {
        let mut lookups = Vec::new();
        for (index, mentions) in all.iter().enumerate() {
            let scope = Environment { lookups: &scope.lookups[..=index], ..scope.clone() };
            lookups.extend(self.lookup(mentions, &scope, &lookups));
        }
        lookups
    }

    fn lookup(
        &mut self,
        mentions: &LookupTables<'a>,
        scope: &Environment<'_>,
        bound: &[Lookup],
    ) -> Option<Lookup> {
        let (table, written) = self.nearest_mention(mentions)?;
        let (name, earlier) = scope.lookups.split_last()?;
        let before = Environment { lookups: earlier, ..scope.clone() };
        let key_source = written.key.as_ref().or(written.arguments.as_ref());
        let key = key_source.filter(|_| written.by.is_none());
        let key = key.map(|key| self.compile(table, key, RulePurpose::Key, &before));
        let by = match (&written.by, &key) {
            (Some(by), _) => self.locate(by).map(|found| found.path),
            (None, key) => key.as_ref()?.as_ref().map(|key| blamed_field(key, earlier, bound)),
        };
        let single_item = by.as_ref().is_some_and(|by| by.contains(&Segment::Any));
        let own =
            Environment { single_item: single_item.then_some(earlier.len()), ..scope.clone() };
        let (visible, by) = (self.visible(mentions, &own)?, by?);
        let tool = match &written.tool {
            Some(tool) => {
                let names = [earlier, &[KEY]].concat();
                let scope = Environment { lookups: &names, ..before };
                Some((tool.value.clone(), self.tool_arguments((table, written), &by, &scope)?))
            }
            None => None,
        };
        Some(Lookup { name: (*name).to_owned(), by, key: key.flatten(), tool, visible })
    }

    /// The table that says what is looked up, and how.
    fn nearest_mention(
        &mut self,
        mentions: &LookupTables<'a>,
    ) -> Option<(&'a ToolTable, &'a LookupTable)> {
        let source = |&(_, lookup): &(_, &'a LookupTable)| {
            let text = |written: &'a Option<Expression>| written.as_ref().map(|rule| &rule.text);
            let (by, tool) = (lookup.by.as_ref(), lookup.tool.as_ref().map(|tool| &tool.value));
            Written {
                value: (by.map(|by| &by.value), text(&lookup.key), tool, text(&lookup.arguments)),
                span: by.map_or(&lookup.name.span, |by| &by.span).clone(),
            }
        };
        let sources: Vec<_> = mentions.iter().map(source).collect();
        let candidates = mentions.iter().zip(&sources).map(|((table, _), one)| (*table, Some(one)));
        let key = if mentions[0].1.by.is_some() { "by" } else { "key" };
        let (_, nearest) = self.merger.settle(key, candidates)?;
        Some(mentions[sources.iter().position(|source| std::ptr::eq(source, nearest))?])
    }

    /// The outer `None` is a mistake.
    fn visible(
        &mut self,
        mentions: &LookupTables<'_>,
        scope: &Environment<'_>,
    ) -> Option<Option<Rule>> {
        // Like rules, conditions add up: a nearer table must not uncover what a glob hides.
        let mut conditions = Vec::new();
        for (table, lookup) in mentions {
            if let Some(visible) = &lookup.visible {
                conditions
                    .push((visible, self.compile(table, visible, RulePurpose::Condition, scope)?));
            }
        }
        let [_, .., (last, _)] = conditions[..] else {
            return Some(conditions.pop().map(|(_, rule)| rule));
        };
        // The line break ends any comment.
        let parts: Vec<_> =
            conditions.iter().map(|(each, _)| format!("({}\n)", each.text)).collect();
        let help = "every `visible` of a lookup is part of one rule";
        let report = |error: rule::RuleError| self.report(&last.literal.span, error.message, help);
        rule::compile(&parts.join(" && "), scope).map_err(report).ok().map(Some)
    }

    /// The lookup's own `arguments`, or else its key under the name of the field that holds it.
    fn tool_arguments(
        &mut self,
        (table, written): (&ToolTable, &LookupTable),
        by: &[Segment],
        scope: &Environment<'_>,
    ) -> Option<Rule> {
        let under = |name: &str| format!("{{{}: {KEY}}}", quote(name));
        let last_name = by.iter().rfind(|segment| matches!(segment, Segment::Name(_)));
        let text = match (&written.by, &written.key, &written.arguments) {
            (None, None, _) => Some(KEY.to_owned()),
            (.., Some(arguments)) => {
                return self.compile(table, arguments, RulePurpose::Arguments, scope);
            }
            (_, Some(key), None) => last_field(&key.text).map(under),
            (Some(_), None, None) => last_name.map(|name| under(&name.text())),
        };
        let rule =
            text.and_then(|text| rule::compile_for(RulePurpose::Arguments, &text, scope).ok());
        if rule.is_none() {
            let message = format!("the key of the lookup `{}` has no name", written.name.value);
            let help = "say what the tool takes, as in `arguments = \"{'id': key}\"`";
            self.report(&written.name.span, message, help);
        }
        rule
    }
}

/// The name that ends `order.buyerId`, if the rule is no more than such a path.
fn last_field(rule: &str) -> Option<&str> {
    let is_path = rule.trim().chars().all(|c| c.is_ascii_alphanumeric() || "_.?".contains(c));
    let (_, name) = rule.trim().rsplit_once('.').filter(|_| is_path)?;
    Some(name.trim_start_matches('?'))
}

/// The field that a missing record is reported on: the items that the key follows, or else the
/// first field that it comes from, itself or through an earlier record.
fn blamed_field(key: &Rule, names: &[&str], bound: &[Lookup]) -> Vec<Segment> {
    if let Some(list) = &key.follows_list {
        return [&list[..], &[Segment::Any]].concat();
    }
    let source = names.get(key.lookups.trailing_zeros() as usize);
    let inherited = bound.iter().find(|lookup| Some(&&*lookup.name) == source);
    let path = key.reads.first().or(inherited.map(|lookup| &lookup.by));
    path.into_iter().flatten().take_while(|segment| **segment != Segment::Any).cloned().collect()
}
