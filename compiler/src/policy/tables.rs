//! A policy's tables as they were written, before they are merged or meet a schema.

use std::time::Duration;

use super::tightening::Tightening;
use super::written::{Pointer, Setting, Written};
use super::{IdempotencySetting, Mode, Rate, Repairs, RuleMode, SpendingBudget, UnknownFields};
use crate::document::{Document, quote};
use crate::guard::FieldGuard;

/// The keys that may stand at the top as well as on a tool.
#[derive(Clone, Debug, Default)]
pub(super) struct InheritedKeys {
    pub(super) mode: Setting<Mode>,
    pub(super) shows_errors: Setting<bool>,
    pub(super) bytes: Setting<u32>,
    pub(super) depth: Setting<u32>,
    pub(super) values: Setting<u32>,
    pub(super) steps: Setting<u64>,
    pub(super) repair: Setting<Repairs>,
    pub(super) formats: Setting<bool>,
    pub(super) unknown_fields: Setting<UnknownFields>,
    pub(super) ignore_fields: Setting<Vec<String>>,
    pub(super) fill_defaults: Setting<bool>,
    pub(super) standard: Setting<bool>,
}

/// One table under `tools`.
#[derive(Debug)]
pub(super) struct ToolTable {
    /// A tool's name, or a glob.
    pub(super) name: Written<String>,
    pub(super) optional: bool,
    pub(super) allow: Setting<bool>,
    pub(super) scopes: Vec<String>,
    pub(super) rate: Setting<Vec<Rate>>,
    pub(super) session_rate: Setting<Vec<Rate>>,
    pub(super) confirm: Setting<bool>,
    pub(super) idempotency: Setting<Option<IdempotencySetting>>,
    pub(super) shared: InheritedKeys,
    pub(super) fields: Vec<FieldTable>,
    pub(super) rules: Vec<RuleTable>,
    pub(super) lookups: Vec<LookupTable>,
    pub(super) effects: Effects,
}

/// What the top level defines for rules and tools to name.
#[derive(Debug, Default)]
pub(super) struct Definitions {
    /// An object.
    pub(super) constants: Option<Document>,
    pub(super) budgets: Vec<Written<SpendingBudget>>,
}

/// A tool's `spends`, `marks` and `approval`.
#[derive(Debug, Default)]
pub(super) struct Effects {
    pub(super) spends: Vec<(Written<String>, Expression)>,
    pub(super) marks: Vec<(Written<String>, Duration)>,
    /// The condition under which a person is asked; `None` for never.
    pub(super) approval: Setting<Option<Expression>>,
}

impl ToolTable {
    /// Where its `key` is in the policy, as TOML spells it.
    pub(super) fn place_of(&self, key: &str) -> String {
        let name = &self.name.value;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        format!("tools.{}.{key}", if is_plain { name.clone() } else { quote(name) })
    }

    pub(super) fn is_glob(&self) -> bool {
        self.name.value.contains('*')
    }

    /// Whether the table applies to `tool`. A star stands for any run of characters.
    pub(super) fn matches(&self, tool: &str) -> bool {
        let Some((prefix, pattern)) = self.name.value.split_once('*') else {
            return self.name.value == tool;
        };
        let (middle, suffix) = pattern.rsplit_once('*').unwrap_or(("", pattern));
        let between = tool.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
        between
            .and_then(|between| {
                middle.split('*').try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1))
            })
            .is_some()
    }
}

/// One table under `fields`.
#[derive(Debug)]
pub(super) struct FieldTable {
    pub(super) path: Pointer,
    pub(super) schema: Option<Tightening>,
    pub(super) max_bytes: Setting<u32>,
    pub(super) hint: Setting<String>,
    pub(super) secret: Setting<bool>,
    pub(super) repair: Setting<Repairs>,
    pub(super) formats: Setting<bool>,
    pub(super) unknown_fields: Setting<UnknownFields>,
    pub(super) guards: Vec<Written<FieldGuard>>,
}

/// The text of a rule.
#[derive(Debug)]
pub(super) struct Expression {
    pub(super) text: String,
    /// The string as the policy spells it, quotes included.
    pub(super) literal: Written<String>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// One table under `rules`.
#[derive(Debug)]
pub(super) struct RuleTable {
    pub(super) name: Setting<String>,
    pub(super) mode: Option<RuleMode>,
    pub(super) check: Expression,
    pub(super) field: Option<Pointer>,
    pub(super) message: Option<String>,
    pub(super) message_expression: Option<Expression>,
    pub(super) deny: bool,
}

/// One table under `lookups`.
#[derive(Debug)]
pub(super) struct LookupTable {
    pub(super) name: Written<String>,
    pub(super) by: Option<Pointer>,
    pub(super) key: Option<Expression>,
    pub(super) tool: Setting<String>,
    pub(super) arguments: Option<Expression>,
    pub(super) visible: Option<Expression>,
}
