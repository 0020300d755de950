//! Writes what the policy says of one tool, and adds up what that costs.

use argwall_core::image::layout::{self, PolicyRecord, Ref, U32, feature, field_flag, repair};
use argwall_core::steps::{self, ASSERT, LINK, PROBLEM};
use argwall_core::{Limits, Linear};

use super::cost::{Steps, Unbounded, fixed, per_byte, per_value};
use super::descriptions::one_line;
use super::guarded::GuardedPath;
use super::needs::MemoryNeeds;
use super::nodes::Nodes;
use super::paths::{self, path, segments};
use super::recursion::{AutomatonState, PathAutomaton};
use super::rules::{self, LONGEST_TEXT, WrittenRules};
use super::watched::{Holders, WatchedField};
use super::writer::{ImageWriter, count};
use crate::field_path::GuardSegment;
use crate::guard::FieldGuard;
use crate::policy::{
    BoundPolicy, FieldPolicy, Mode, Rate, Repairs, RuleMode, Segment, ToolPolicy, UnknownFields,
};
use crate::schema::Types;

pub(super) fn repair_bits(repairs: Repairs) -> u8 {
    super::bits([
        (repairs.containers, repair::CONTAINERS),
        (repairs.numbers, repair::NUMBERS),
        (repairs.booleans, repair::BOOLEANS),
        (repairs.nulls, repair::NULLS),
        (repairs.empty_strings, repair::EMPTY_STRINGS),
        (repairs.urls, repair::URLS),
    ])
}

pub(super) fn mode_flags(policy: &ToolPolicy, bound: &BoundPolicy) -> u16 {
    // A rule that is enforced must run on every call that may be let through, as under `audit`.
    let has_enforced_rule = bound.rules.iter().any(|rule| rule.mode == Some(RuleMode::Enforce));
    let is_observed = policy.mode == Mode::Observe;
    super::bits([
        (policy.mode == Mode::Audit || is_observed && has_enforced_rule, layout::tool_flag::AUDIT),
        (is_observed, layout::tool_flag::OBSERVE),
        (policy.shows_errors, layout::tool_flag::SHOWS_ERRORS),
    ])
}

fn rates(writer: &mut ImageWriter, rates: &[Rate]) -> Ref {
    writer.list(&rates.iter().map(|one| rate(Some(*one))).collect::<Vec<_>>())
}

pub(super) fn rate(rate: Option<Rate>) -> layout::Rate {
    rate.map_or_else(Default::default, |rate| layout::Rate {
        count: U32::new(rate.count),
        seconds: count(rate.period.as_secs()),
    })
}

fn field(writer: &mut ImageWriter, field: &FieldPolicy) -> Option<layout::Field> {
    let flags = super::bits([
        (field.repair.is_some(), field_flag::SETS_REPAIR),
        (field.unknown_fields == Some(UnknownFields::Allow), field_flag::ALLOWS_UNKNOWN),
        (field.unknown_fields == Some(UnknownFields::Refuse), field_flag::REFUSES_UNKNOWN),
        (field.guards.iter().any(|guard| matches!(guard, FieldGuard::Url { .. })), field_flag::URL),
    ]);
    (flags != 0 || field.hint.is_some()).then(|| layout::Field {
        path: path(writer, &field.path),
        flags,
        repair: field.repair.map_or(0, repair_bits),
        hint: field
            .hint
            .as_ref()
            .map_or(Ref::NONE, |hint| writer.text(&one_line(hint, LONGEST_TEXT))),
    })
}

fn guard_record(writer: &mut ImageWriter, place: &GuardedPath<'_>) -> layout::GuardRecord {
    let GuardedPath { path, types, guard, automaton } = place;
    let (path, types): (Ref, Vec<Types>) = match automaton {
        None => (segments(writer, path.iter().cloned()), types.clone()),
        // Each state has an entry, and the last is for all at which the path ends.
        Some(automaton) => {
            let count = automaton.states.len();
            let left =
                |position, state: &AutomatonState| if state.is_end { 0 } else { count - position };
            let each = automaton.states.iter().map(|state| state.types);
            (paths::recursive(writer, automaton, left), each.chain(types.last().copied()).collect())
        }
    };
    layout::GuardRecord {
        path,
        types: writer.list(&types.iter().map(|types| types.0).collect::<Vec<u8>>()),
        program: guard.map_or(Ref::NONE, |guard| writer.joined(&[&guard.program()])),
        expects: guard
            .map_or(Ref::NONE, |guard| writer.text(&one_line(&guard.describe(), LONGEST_TEXT))),
    }
}

/// Where the policy looks into the arguments, once the schema has passed them.
#[derive(Default)]
pub(super) struct PolicyReads<'a> {
    pub(super) guarded: &'a [GuardedPath<'a>],
    pub(super) watched: Vec<WatchedField<'a>>,
}

impl PolicyReads<'_> {
    pub(super) fn is_recursive(&self) -> bool {
        self.watched.iter().any(|watched| matches!(watched.holders, Holders::Recursive(_)))
            || self.guarded.iter().any(|place| place.automaton.is_some())
    }
}

pub(super) fn write(
    nodes: &mut Nodes<'_>,
    policy: &ToolPolicy,
    bound: &BoundPolicy,
    reads: &PolicyReads<'_>,
    is_enforcing: bool,
) -> Ref {
    let added: Vec<_> = (nodes.prepared.added.iter())
        .map(|(name, node, declared)| layout::Added {
            name: nodes.writer.text(name),
            node: nodes.at(*node),
            declared: (*declared).into(),
        })
        .collect();
    let writer = &mut *nodes.writer;
    let fields: Vec<_> = bound.fields.iter().filter_map(|one| field(writer, one)).collect();
    let watched: Vec<_> = reads.watched.iter().map(|watched| watched.write(writer)).collect();
    let guards: Vec<_> = reads.guarded.iter().map(|place| guard_record(writer, place)).collect();
    let WrittenRules { rules, lookups, extended } =
        rules::write(writer, bound, &policy.limits, is_enforcing);
    let guard_allowance = match guards.is_empty() && watched.is_empty() {
        true => Ref::NONE,
        false => rules::allowance(writer, &policy.limits, by_bytes(guard_steps(reads))),
    };
    writer.features |= super::bits([
        // Either feature has the code for watched members.
        (
            !guards.is_empty() || !watched.is_empty() && bound.read_paths().next().is_none(),
            feature::GUARDS,
        ),
        (policy.is_rated() || policy.idempotency.is_some(), feature::STATE),
    ]);
    let record = PolicyRecord {
        scopes: writer.texts(policy.scopes.iter().map(String::as_str)),
        ignored: writer.texts(bound.ignored.iter().map(String::as_str)),
        added: writer.list(&added),
        fields: writer.list(&fields),
        watched: writer.list(&watched),
        guards: writer.list(&guards),
        guard_allowance,
        rules,
        lookups,
        extended,
        rates: rates(writer, &policy.rates),
        session_rates: rates(writer, &policy.session_rates),
        idempotency_seconds: count(
            policy.idempotency.as_ref().map_or(0, |idempotency| idempotency.ttl.as_secs()),
        ),
        idempotency_key: bound
            .idempotency_key
            .as_ref()
            .map_or(Ref::NONE, |key| writer.text(&key.name)),
    };
    if record == PolicyRecord::default() { Ref::NONE } else { writer.record(record) }
}

/// Adds the room that rules and rewritten paths need. `longest_default` is in bytes.
pub(super) fn add_memory(
    memory: &mut MemoryNeeds,
    policy: &ToolPolicy,
    bound: &BoundPolicy,
    longest_default: u64,
) {
    memory.arena.fixed += rules::arena_bytes(bound);
    memory.compares |= policy.idempotency.is_some();
    memory.scratch =
        bound.programs().map(|rule| rule.scratch_words).fold(memory.scratch, Linear::max);
    for guard in
        bound.fields.iter().flat_map(|field| &field.guards).filter(|guard| guard.growth() > 0)
    {
        // A path takes at least two bytes of the call, or else the `{}` that its default goes in.
        let growth = guard.growth() as u64 + longest_default;
        // One more is held while it is judged.
        memory.arena.fixed += 2 * growth + 1;
        memory.arena.per_byte += 2 + growth.div_ceil(2);
    }
}

/// The stages after the schema. A rule's share is in the bytes of its caller and records too.
pub(super) fn steps(
    policy: &ToolPolicy,
    bound: &BoundPolicy,
    reads: &PolicyReads<'_>,
    limits: &Limits,
) -> Result<Steps, Unbounded> {
    let mut total = per_value(LINK * (bound.ignored.len() as u64 + 8)) + fixed(8 * LINK);
    total += guard_steps(reads);
    for rule in bound.programs() {
        total += Steps::from(rule.steps.ok_or(Unbounded::Rule)?) + fixed(PROBLEM);
    }
    if let Some(idempotency) = &policy.idempotency {
        // A derived key takes a second canonical form.
        total += super::cost::preparing(limits) * (1 + u64::from(idempotency.key.is_none()));
    }
    Ok(total)
}

/// Applying the guards, and looking for keys that pass for watched ones.
fn guard_steps(reads: &PolicyReads<'_>) -> Steps {
    let walk = |automaton: Option<&PathAutomaton>| {
        fixed(2 * ASSERT)
            + per_value(ASSERT * (2 + automaton.map_or(0, PathAutomaton::widest) as u64))
    };
    let mut total = Steps::default();
    for watched in &reads.watched {
        let automaton =
            if let Holders::Recursive(one) = watched.holders { Some(one) } else { None };
        total += walk(automaton) + per_value(ASSERT + PROBLEM) + per_byte(2);
    }
    for GuardedPath { path, types, guard, automaton } in reads.guarded {
        let walk = walk(automaton.as_ref());
        // A rewritten path is followed up to the root.
        let depth = if automaton.is_some() { Limits::MAX.depth.into() } else { path.len() as u64 };
        total += walk + per_value(PROBLEM) + per_byte(steps::PARSE_BYTE + steps::PARSE_VALUE);
        let Some(guard) = guard else { continue };
        let rewriting = fixed(guard.growth() as u64 * guard.cost().per_byte + LINK * (depth + 2));
        let names = if matches!(guard, FieldGuard::Path { .. }) {
            argwall_core::guard::MAX_PATH + guard.growth() + 1
        } else {
            0
        };
        let one = Steps::from(guard.cost())
            + rewriting
            + fixed(ASSERT + PROBLEM + steps::RESOLVE * names as u64);
        let is_repeated = path
            .iter()
            .any(|step| matches!(step, GuardSegment::Items | GuardSegment::Written(Segment::Any)))
            || automaton.is_some()
            || types[path.len()].meets(Types::ARRAY);
        total += (walk + if is_repeated { one.each() } else { one }) * 3;
    }
    total
}

/// The same bound by bytes alone: every value but the first takes two.
fn by_bytes(steps: Steps) -> Linear {
    Linear {
        fixed: steps.fixed.saturating_add(steps.per_value),
        per_byte: steps.per_byte.saturating_add(steps.per_value.div_ceil(2)),
    }
}

/// The most that the policy's parts take beyond the default budget, with no caller or record.
pub(super) fn allowances(bound: &BoundPolicy, reads: &PolicyReads<'_>) -> Steps {
    let rules = bound.rules.iter().map(|rule| {
        let most = rule.programs().map(|one| rules::allowed_steps(one, rules::is_isolated(rule)));
        Steps::from(most.fold(Linear::default(), Linear::max)) * rule.programs().count() as u64
    });
    let lookups = bound.lookups.iter().flat_map(|lookup| lookup.programs());
    let lookups = lookups.map(|rule| Steps::from(rules::allowed_steps(rule, false)));
    rules.chain(lookups).fold(guard_steps(reads), |total, steps| total + steps)
}
