//! The keys that hold rules, or what rules read: `rules`, `lookups`, `constants`, `budgets`,
//! `spends`, `marks` and `approval`.

use std::time::Duration;

use argwall_core::Limits;

use super::reader::{PolicyReader, ReadResult, TableReader};
use super::settings::parse_duration;
use super::tables::{Definitions, Effects, Expression, LookupTable, RuleTable};
use super::tree::{KeyedValue, PolicyValue};
use super::written::{Pointer, Written};
use super::{RuleMode, SpendingBudget, path};
use crate::Document;

const LONGEST_NAME: usize = 128;
/// The largest budget. Every store, and JavaScript, counts exactly up to here.
const MOST_BUDGET: u64 = (1 << 53) - 1;

/// Names that rules already use: their variables, and the words that CEL reserves.
const TAKEN_NAMES: &str = "args caller now true false null in as break const continue else for \
    function if import let loop package namespace return var void while";
/// A lookup may hide these, as policies could name one so before rules had them.
const NEWER_NAMES: [&str; 2] = ["tool", "marks"];

pub(super) struct RuleKeyReader<'a> {
    pub(super) reader: &'a PolicyReader,
    /// The policy's text.
    pub(super) text: &'a str,
}

impl RuleKeyReader<'_> {
    /// The keys at the top level.
    pub(super) fn definitions(&self, keys: &mut TableReader<'_>) -> Definitions {
        let constants = keys.get("constants", |item| self.constants(item));
        let budgets = keys.get("budgets", |item| self.reader.named(item, |one| self.budget(one)));
        Definitions { constants, budgets: budgets.into_iter().flatten().flatten().collect() }
    }

    /// The keys of a tool that say what its calls spend, leave behind and need.
    pub(super) fn effects(&self, keys: &mut TableReader<'_>) -> Effects {
        let reader = self.reader;
        let spend = |item: &KeyedValue| Ok((self.key_of(item), self.expression(item)?));
        let mark =
            |item: &KeyedValue| Ok((self.plain_name(item, "mark")?, duration(reader, item)?));
        Effects {
            spends: keys.get("spends", |item| reader.named(item, spend)).unwrap_or_default(),
            marks: keys.get("marks", |item| reader.named(item, mark)).unwrap_or_default(),
            approval: keys.setting("approval", |item| self.approval(item)),
        }
    }

    fn constants(&self, table: &KeyedValue) -> ReadResult<Document> {
        self.reader.named(table, |item| self.variable_name(item, "constant", &NEWER_NAMES))?;
        Document::parse(table.to_json().as_bytes(), &Limits::MAX)
            .map_err(|error| self.reader.mistake(&table.key, format!("in `constants`: {error}")))
    }

    /// `None` if a mistake has been recorded.
    fn budget(&self, item: &KeyedValue) -> ReadResult<Option<Written<SpendingBudget>>> {
        let (reader, Written { value: name, span }) =
            (self.reader, self.plain_name(item, "budget")?);
        reader.table(item, |keys| {
            let limit = keys.require("limit", |item| reader.count(item, MOST_BUDGET));
            let period = keys.require("per", |item| duration(reader, item));
            let owners = [("caller", false), ("tenant", true)];
            let by_tenant =
                keys.get("by", |item| reader.word(item, "owner", &owners)) == Some(true);
            Some(Written {
                value: SpendingBudget { name, limit: limit?, period: period?, by_tenant },
                span,
            })
        })
    }

    /// The condition under which a person is asked; `None` for never.
    fn approval(&self, item: &KeyedValue) -> ReadResult<Option<Expression>> {
        match item.value {
            PolicyValue::Boolean(always) => Ok(always.then(|| self.spelt("true".into(), item))),
            _ => self.reader.table(item, |keys| keys.require("when", |item| self.expression(item))),
        }
    }

    /// `None` if a mistake has been recorded.
    pub(super) fn rule(&self, item: &KeyedValue) -> ReadResult<Option<RuleTable>> {
        let reader = self.reader;
        reader.table(item, |keys| {
            let check = keys.require("check", |item| self.expression(item));
            let field = keys.get("field", |item| self.one_field(item));
            let message = keys.get("message", |item| reader.text(item));
            let message_expression = keys.get("message_expression", |item| self.expression(item));
            let deny = keys.get("deny", |item| reader.boolean(item)).unwrap_or(false);
            let name = keys.setting("name", |item| self.rule_name(item));
            let modes = [
                ("enforce", RuleMode::Enforce),
                ("audit", if deny { RuleMode::Enforce } else { RuleMode::Observe }),
                ("observe", RuleMode::Observe),
            ];
            let mode = keys.get("mode", |item| reader.word(item, "mode", &modes));
            Some(RuleTable { name, mode, check: check?, field, message, message_expression, deny })
        })
    }

    /// `None` if a mistake has been recorded.
    pub(super) fn lookup(&self, item: &KeyedValue) -> ReadResult<Option<LookupTable>> {
        let (reader, mistakes) = (self.reader, self.reader.mistake_count());
        reader.keep(self.variable_name(item, "lookup", &[]));
        let lookup = reader.table(item, |keys| LookupTable {
            name: self.key_of(item),
            by: keys.get("by", |item| path::parse(reader, &reader.text(item)?, &item.span)),
            key: keys.get("key", |item| self.expression(item)),
            tool: keys.setting("tool", |item| reader.text(item)),
            arguments: keys.get("arguments", |item| self.expression(item)),
            visible: keys.get("visible", |item| self.expression(item)),
        })?;
        let fault = match ["by", "key", "tool", "arguments"].map(|key| item.member(key).is_some()) {
            [true, true, ..] => "has both `by` and `key`",
            [_, _, false, true] => "has `arguments`, but no `tool` to give them to",
            [false, false, _, false] => "must say what to look up, with `by` or `key`",
            _ => return Ok((reader.mistake_count() == mistakes).then_some(lookup)),
        };
        Err(reader.mistake(&item.key, format!("the lookup `{}` {fault}", item.name)))
    }

    fn key_of(&self, item: &KeyedValue) -> Written<String> {
        Written { value: item.name.clone(), span: item.key.clone() }
    }

    /// The key of `item`, which rules will read as a variable.
    fn variable_name(&self, item: &KeyedValue, what: &str, also_taken: &[&str]) -> ReadResult<()> {
        let name = item.name.as_str();
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let help = if !is_identifier {
            "rules read it by name: use letters, digits and `_`, and no digit first"
        } else if TAKEN_NAMES.split(' ').any(|taken| taken == name) || also_taken.contains(&name) {
            "the name already has a meaning in rules"
        } else {
            return Ok(());
        };
        Err(self
            .reader
            .mistake(&item.key, format!("a {what} cannot be named `{name}`"))
            .with_help(help))
    }

    /// The key of `item`, which stores and messages will hold.
    fn plain_name(&self, item: &KeyedValue, what: &str) -> ReadResult<Written<String>> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:".contains(c);
        if (1..=64).contains(&item.name.len()) && item.name.chars().all(is_plain) {
            return Ok(self.key_of(item));
        }
        let message = format!("a {what} cannot be named `{}`", item.name);
        let help = "use up to 64 letters, digits, `_`, `-`, `.` and `:`";
        Err(self.reader.mistake(&item.key, message).with_help(help))
    }

    fn rule_name(&self, item: &KeyedValue) -> ReadResult<String> {
        let name = self.reader.text(item)?;
        if name.len() > LONGEST_NAME || name.contains(char::is_control) {
            let wanted = format!("one line of at most {LONGEST_NAME} bytes");
            return Err(self.reader.must_be(item, &wanted));
        }
        Ok(name)
    }

    fn expression(&self, item: &KeyedValue) -> ReadResult<Expression> {
        if let PolicyValue::Number(number) = &item.value {
            let help = format!("a rule is text: write \"{number}\"");
            return Err(self.reader.must_be(item, "a string").with_help(help));
        }
        Ok(self.spelt(self.reader.text(item)?, item))
    }

    fn spelt(&self, text: String, item: &KeyedValue) -> Expression {
        let literal = self.text[item.span.clone()].to_owned();
        Expression { text, literal: Written { value: literal, span: item.span.clone() } }
    }

    fn one_field(&self, item: &KeyedValue) -> ReadResult<Pointer> {
        let pointer = path::parse(self.reader, &self.reader.text(item)?, &item.span)?;
        if pointer.value.iter().any(|segment| segment == "*") {
            let help = "name the array itself, or one item by its index";
            return Err(self.reader.must_be(item, "one field, with no `*`").with_help(help));
        }
        Ok(pointer)
    }
}

pub(super) fn duration(reader: &PolicyReader, item: &KeyedValue) -> ReadResult<Duration> {
    let duration =
        if let PolicyValue::Text(text) = &item.value { parse_duration(text) } else { None };
    duration.ok_or_else(|| {
        let mistake = reader.must_be(item, r#"a time from "1s" to "3650d", such as "24h""#);
        mistake.with_help("the units are s, min, h and d")
    })
}
