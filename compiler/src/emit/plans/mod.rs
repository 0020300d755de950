//! Writes the plans of the one-pass check.
//!
//! ```text
//! place        what a container asks of a child: schemas, each with the fault bit that it wants
//! reading      those schemas as formulas over facts, for one kind of value
//! doubts       the same for what closing objects and offering defaults add
//! scalars, numbers, containers, dispatch    facts that every valid call has become ranges and tables
//! decisions    what is left of the formulas becomes tests
//! outcomes     and some tests become tables
//! shortcuts    others get one test before them for each branch of a union
//! sole         the containers whose faults can be reported without the evaluator
//! ```
//!
//! A container's facts are about its children, which gives their places, and so on down. Where that
//! takes too many bits or too much work, the plan says that it is unsure, which is always sound.

mod containers;
mod decisions;
mod dispatch;
mod doubts;
mod formula;
mod numbers;
mod outcomes;
mod place;
mod reading;
mod scalars;
mod schemas;
pub(super) mod shallow;
mod shortcuts;
mod sole;

use std::collections::VecDeque;

use argwall_core::image::layout::{I64, Ref, ToolRecord, U32, tool_flag};
use argwall_core::image::plan::Plan;
use argwall_core::image::plan::fault::{REFUSED, UNSURE};
use bytemuck::bytes_of;

use super::nodes::Nodes;
use super::writer::ImageWriter;
use containers::RequiredByPolicy;
use place::Place;
use reading::{KindAnalysis, ValueKind};
use schemas::Schemas;

/// The work that one tool's plans may take: this much, and some for each schema, up to the most.
const EFFORT: usize = 200_000;
const EFFORT_PER_SCHEMA: usize = 1_000;
const MOST_EFFORT: usize = 4_000_000;
/// The most that one tool's tables of outcomes may take.
const TABLE_BYTES: usize = 1 << 16;

/// Which undeclared members only the evaluator may judge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Undeclared {
    None,
    /// Those of an object that closing applies to.
    Closed,
    All,
}

/// What the evaluator does to a tool's calls beyond what JSON Schema says.
#[derive(Clone, Copy)]
struct ExtraChecks {
    undeclared: Undeclared,
    /// It refuses unknown fields, or offers defaults.
    has_doubts: bool,
    repairs: bool,
    /// It forwards `8.0` as `8`.
    respells_integers: bool,
}

impl ExtraChecks {
    fn code(self) -> u64 {
        let flags = [self.has_doubts, self.repairs, self.respells_integers];
        flags.into_iter().fold(self.undeclared as u64, |code, flag| code << 1 | u64::from(flag))
    }
}

struct Plans<'s, 'a> {
    schemas: &'s Schemas<'a>,
    writer: &'s mut ImageWriter,
    /// For the names and listed strings that are judged here, and not in each call.
    texts: KindAnalysis<'s, 'a>,
    /// Places whose plans have room but no content yet. Those nearest the root come first.
    pending: VecDeque<(Place, Ref)>,
    effort: usize,
    /// What is left of [`TABLE_BYTES`].
    table_bytes: usize,
}

/// Writes the plans of the tool whose `record` is nearly complete, and gives that of its root.
pub(super) fn write(nodes: &mut Nodes<'_>, record: &ToolRecord, undeclared: Undeclared) -> Ref {
    let Nodes { prepared, facts, writer, patterns, assertions, written, tags, .. } = nodes;
    let treatment = ExtraChecks {
        undeclared,
        has_doubts: undeclared != Undeclared::None || !prepared.defaults.is_empty(),
        repairs: record.repair_rounds != 0,
        respells_integers: record.flags.get() & tool_flag::PLAIN_INTEGERS != 0,
    };
    let schemas = Schemas::new((prepared, facts, patterns), (assertions, written), tags, treatment);
    let mut plans = Plans {
        schemas: &schemas,
        writer,
        texts: KindAnalysis::new(&schemas, ValueKind::String, &[]),
        pending: VecDeque::new(),
        effort: (EFFORT + EFFORT_PER_SCHEMA * facts.order.len()).min(MOST_EFFORT),
        table_bytes: TABLE_BYTES,
    };
    let mut root = Place { vouches: true, ..Place::default() };
    // Members that the policy ignores are taken out before the schema sees the call.
    let faults = if undeclared == Undeclared::All { UNSURE } else { REFUSED };
    root.ask(prepared.graph.root, faults, if treatment.has_doubts { UNSURE } else { 0 });
    root.normalize(&schemas);
    let plan = plans.compose(&root, &prepared.added);
    while let Some((mut place, room)) = plans.pending.pop_front() {
        if plans.effort == 0 && !place.demands.is_empty() {
            // Another tool may have the effort to spare.
            plans.writer.plans.remove(&place.key(&schemas));
            place = Place::unsure();
        }
        let plan = plans.compose(&place, &[]);
        plans.writer.fill(room, bytes_of(&plan));
    }
    plans.writer.record(plan)
}

impl<'s, 'a> Plans<'s, 'a> {
    fn spend(&mut self, effort: usize) {
        self.effort = self.effort.saturating_sub(effort);
    }

    /// Gives `read` a reading for scalars of `kind`, and pays for its work.
    fn with_reading<T>(
        &mut self,
        kind: ValueKind,
        read: impl FnOnce(&mut Self, &mut KindAnalysis<'s, 'a>) -> T,
    ) -> T {
        let mut reading = KindAnalysis::new(self.schemas, kind, &[]);
        let outcome = read(self, &mut reading);
        self.spend(reading.formulas.work);
        outcome
    }

    /// Where the plan of `place` lies, or will.
    fn plan(&mut self, mut place: Place) -> Ref {
        place.normalize(self.schemas);
        let key = place.key(self.schemas);
        if let Some(&known) = self.writer.plans.get(&key) {
            return known;
        }
        self.spend(32 + key.len());
        let room = self.writer.reserve(size_of::<Plan>());
        self.writer.plans.insert(key, room);
        self.pending.push_back((place, room));
        room
    }

    fn compose(&mut self, place: &Place, added: RequiredByPolicy<'a>) -> Plan {
        let unsure = decisions::fail(self.writer, ValueKind::Number, UNSURE, Ref::NONE);
        let (empty, vouches) = (I64::new(1), place.vouch_bits());
        let mut plan = Plan { min_integer: empty, min_rank: empty, vouches, ..Plan::default() };
        plan = self.strings(place, plan).unwrap_or(Plan {
            max_length: U32::new(u32::MAX),
            string_tests: unsure,
            ..plan
        });
        plan = self.numbers(place, plan).unwrap_or(Plan { number_tests: unsure, ..plan });
        if let [demand] = place.demands[..] {
            plan.node = self.schemas.written[demand.node.0];
        }
        plan.literal_tests = [0, 1, 2].map(|which| self.literal(place, which));
        plan.array = self.planned(place, ValueKind::Array, &[], &[]);
        plan.object = self.planned(place, ValueKind::Object, &[], added);
        plan
    }
}
