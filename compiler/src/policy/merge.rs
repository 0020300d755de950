//! The top level and every table that matches a tool, merged from the tool's name alone.

use std::sync::Arc;

use argwall_core::Limits;
use foldhash::HashSet;

use super::tables::{Definitions, InheritedKeys, ToolTable};
use super::written::{Setting, Written};
use super::{
    IdempotencySetting, IdentityClaims, Misfit, Policy, Rate, Repairs, Segment, UnknownFields,
};
use crate::error::{CompileError, Mistake, SourceText};

/// What a policy says of one tool. [`Self::bind`] gives the parts that depend on its schema.
#[derive(Clone, Debug)]
pub struct ToolPolicy {
    /// The tool's name.
    pub name: String,
    /// Whether it may be listed and called at all.
    pub allow: bool,
    /// The scopes that a caller needs, each once.
    pub scopes: Vec<String>,
    /// Its rates for each caller.
    pub rates: Vec<Rate>,
    /// Its rates for each of a caller's sessions.
    pub session_rates: Vec<Rate>,
    /// Whether a call must carry `"confirm": true`.
    pub confirm: bool,
    /// How its retries are recognised, if they are.
    pub idempotency: Option<IdempotencySetting>,
    /// Whether its refusals are enforced or only logged.
    pub mode: super::Mode,
    /// Whether the text of its exceptions may reach the client.
    pub shows_errors: bool,
    /// Its limits.
    pub limits: Limits,
    /// Whether its schema is read as plain JSON Schema. `repair` and `unknown_fields` already
    /// reflect this.
    pub standard: bool,
    /// The repairs that apply wherever a field names no others.
    pub repair: Repairs,
    /// Whether `repair` was written, rather than a default or a result of `standard`.
    pub repair_is_explicit: bool,
    /// The same for unknown fields.
    pub unknown_fields: UnknownFields,
    /// Whether `unknown_fields` was written.
    pub unknown_fields_is_explicit: bool,
    /// Top-level names to drop unless declared; see [`BoundPolicy::ignored`](super::BoundPolicy::ignored).
    pub ignore_fields: Vec<String>,
    /// Whether the schema's defaults are forwarded.
    pub fill_defaults: bool,
    /// Whether the `format`s of its input schema are asserted, wherever a field does not say.
    pub formats: bool,
    /// For a running server, why the policy cannot be trusted to hold for this tool.
    pub fault: Option<CompileError>,
    /// The part of the policy that may have been meant for it would keep it out of some lists.
    pub may_be_hidden: bool,
    pub(super) origin: PolicyOrigin,
}

impl ToolPolicy {
    /// Whether it has a rate of its own.
    pub fn is_rated(&self) -> bool {
        !(self.rates.is_empty() && self.session_rates.is_empty())
    }

    /// Whether the tool's own table, rather than only a glob, has the field at `path`.
    pub(crate) fn names_field(&self, path: &[Segment]) -> bool {
        let written: Vec<_> = path.iter().map(Segment::text).collect();
        let own = self.origin.tables.iter().filter(|table| !table.is_glob());
        own.flat_map(|table| &table.fields).any(|field| field.path.value == written)
    }
}

/// Where a [`ToolPolicy`] came from.
#[derive(Clone, Debug)]
pub(super) struct PolicyOrigin {
    pub(super) source: Arc<SourceText>,
    /// The matching tables, in the order of the file.
    pub(super) tables: Vec<Arc<ToolTable>>,
    pub(super) definitions: Arc<Definitions>,
    pub(super) mark_names: Arc<[String]>,
    pub(super) identity: IdentityClaims,
    pub(super) confirm: Setting<bool>,
    pub(super) idempotency: Setting<Option<IdempotencySetting>>,
    pub(super) ignore_fields: Setting<Vec<String>>,
}

/// How near to a tool a setting stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Nearness {
    Top,
    Glob,
    Exact,
}

/// Settles the settings of one tool, and gathers mistakes.
pub(super) struct Merger<'a> {
    pub(super) tool: &'a str,
    pub(super) source: &'a Arc<SourceText>,
    pub(super) mistakes: Vec<Mistake>,
}

impl Merger<'_> {
    /// The exact table's value, or else the one on which the globs agree.
    pub(super) fn settle<'t, T: PartialEq + 't>(
        &mut self,
        key: &str,
        candidates: impl IntoIterator<Item = (&'t ToolTable, Option<&'t Written<T>>)>,
    ) -> Option<(Nearness, &'t Written<T>)> {
        let set: Vec<_> =
            candidates.into_iter().filter_map(|(table, value)| Some((table, value?))).collect();
        if let Some((_, exact)) = set.iter().find(|(table, _)| !table.is_glob()) {
            return Some((Nearness::Exact, exact));
        }
        let (first_table, first) = *set.first()?;
        if let Some((table, other)) = set.iter().find(|(_, other)| other.value != first.value) {
            let (a, b, tool) = (&first_table.name.value, &table.name.value, self.tool);
            let message = format!("`{a}` and `{b}` both match `{tool}` and disagree on `{key}`");
            let help = format!("make them agree, or set `{key}` in a table for `{tool}` itself");
            self.mistakes.push(self.source.mistake(&other.span, message).with_help(help));
        }
        Some((Nearness::Glob, first))
    }
}

/// The tables that apply to one tool.
struct Layers<'a> {
    merger: Merger<'a>,
    top: &'a InheritedKeys,
    tables: &'a [Arc<ToolTable>],
}

impl<'a> Layers<'a> {
    fn of_tool<T: PartialEq + 'a>(
        &mut self,
        key: &str,
        get: impl Fn(&'a ToolTable) -> &'a Setting<T>,
    ) -> Option<(Nearness, &'a Written<T>)> {
        self.merger.settle(key, self.tables.iter().map(|table| (&**table, get(table).as_ref())))
    }

    fn shared<T: PartialEq + 'a>(
        &mut self,
        key: &str,
        get: impl Fn(&'a InheritedKeys) -> &'a Setting<T>,
    ) -> Option<(Nearness, &'a Written<T>)> {
        let top = get(self.top).as_ref().map(|written| (Nearness::Top, written));
        self.of_tool(key, |table| get(&table.shared)).or(top)
    }
}

pub(super) fn value<T: Clone>(settled: Option<(Nearness, &Written<T>)>) -> Option<T> {
    settled.map(|(_, written)| written.value.clone())
}

impl Policy {
    /// What applies to the tool called `name`. It fails where two globs disagree.
    pub fn for_tool(&self, name: &str) -> Result<ToolPolicy, CompileError> {
        let tables: Vec<_> =
            self.tables.iter().filter(|table| table.matches(name)).cloned().collect();
        let merger = Merger { tool: name, source: &self.source, mistakes: Vec::new() };
        let mut layers = Layers { merger, top: &self.shared, tables: &tables };

        // `standard` stands for two other settings, and beats those that are further away.
        let standard =
            layers.shared("standard", |shared| &shared.standard).filter(|(_, on)| on.value);
        let holds = |level: Nearness| standard.is_none_or(|(standard, _)| level >= standard);
        let repair =
            layers.shared("repair", |shared| &shared.repair).filter(|(level, _)| holds(*level));
        let unknown_fields = layers
            .shared("unknown_fields", |shared| &shared.unknown_fields)
            .filter(|(level, _)| holds(*level));
        let (default_repair, default_unknown_fields) = match standard {
            Some(_) => (Repairs::NONE, UnknownFields::Allow),
            None => (Repairs::DEFAULT, UnknownFields::Refuse),
        };

        let mut seen = HashSet::default();
        let scopes = tables.iter().flat_map(|table| &table.scopes);
        let scopes = scopes.filter(|scope| seen.insert(*scope)).cloned().collect();
        let confirm = layers.of_tool("confirm", |table| &table.confirm);
        let idempotency = layers.of_tool("idempotency", |table| &table.idempotency);
        let ignore_fields = layers.shared("ignore_fields", |shared| &shared.ignore_fields);
        let held = self
            .held
            .iter()
            .flatten()
            .filter(|misfit| misfit.suspects.iter().any(|tool| tool == name));
        let policy = ToolPolicy {
            name: name.to_owned(),
            allow: value(layers.of_tool("allow", |table| &table.allow)).unwrap_or(true),
            scopes,
            rates: value(layers.of_tool("rate", |table| &table.rate)).unwrap_or_default(),
            session_rates: value(layers.of_tool("session_rate", |table| &table.session_rate))
                .unwrap_or_default(),
            confirm: value(confirm).unwrap_or(false),
            idempotency: value(idempotency).flatten(),
            mode: value(layers.shared("mode", |shared| &shared.mode)).unwrap_or_default(),
            shows_errors: value(layers.shared("errors", |shared| &shared.shows_errors))
                .unwrap_or(false),
            limits: self.ceiling.limits(
                value(layers.shared("limits.bytes", |shared| &shared.bytes)),
                value(layers.shared("limits.depth", |shared| &shared.depth)),
                value(layers.shared("limits.values", |shared| &shared.values)),
                value(layers.shared("limits.steps", |shared| &shared.steps)),
            ),
            standard: standard.is_some(),
            repair: value(repair).unwrap_or(default_repair),
            repair_is_explicit: repair.is_some(),
            unknown_fields: value(unknown_fields).unwrap_or(default_unknown_fields),
            unknown_fields_is_explicit: unknown_fields.is_some(),
            ignore_fields: value(ignore_fields).unwrap_or_default(),
            formats: value(layers.shared("formats", |shared| &shared.formats)).unwrap_or(true),
            fill_defaults: value(layers.shared("fill_defaults", |shared| &shared.fill_defaults))
                .unwrap_or(false),
            fault: held.clone().next().map(|misfit| misfit.holding(name)),
            may_be_hidden: held.clone().any(Misfit::hides),
            origin: PolicyOrigin {
                source: Arc::clone(&self.source),
                tables: tables.clone(),
                definitions: Arc::clone(&self.definitions),
                mark_names: Arc::clone(&self.mark_names),
                identity: self.identity.clone(),
                confirm: confirm.map(|(_, written)| written.clone()),
                idempotency: idempotency.map(|(_, written)| written.clone()),
                ignore_fields: ignore_fields.map(|(_, written)| written.clone()),
            },
        };
        match CompileError::unless_empty(layers.merger.mistakes) {
            Ok(()) => Ok(policy),
            Err(fault) if self.is_for_server() => {
                Ok(ToolPolicy { fault: Some(fault), may_be_hidden: true, ..policy })
            }
            Err(error) => Err(error),
        }
    }
}
