//! Writes formulas as tests that jump, so that nothing is asked once its answer cannot matter.

use argwall_core::image::layout::{Assertion, Ref, U32, U64};
use argwall_core::image::plan::fault::{STOP, UNSURE};
use argwall_core::image::plan::{ContainerTest, Matcher, Test, TestKind, counter};
use argwall_core::pattern::short::ShortTable;
use bytemuck::Contiguous;
use foldhash::HashMap;

use super::formula::{Formula, FormulaTerm, Given};
use super::reading::{Fact, KindAnalysis, ValueKind};
use crate::emit::writer::ImageWriter;
use crate::pattern::Pattern;
use crate::schema::NodeId;
use crate::sort;

/// A value has `faults` unless `holds`.
#[derive(Clone, Copy)]
pub(super) struct Requirement {
    pub(super) holds: Formula,
    pub(super) faults: u64,
}

/// Where a container keeps a fact.
#[derive(Clone, Copy)]
pub(super) enum Bit {
    Member(u64),
    /// Among its children's faults; set if the fact fails.
    Fault(u64),
    /// The same, but set if it holds.
    Finding(u64),
    /// It holds if the [`counter`] with this unit has come to `least`.
    Counter {
        unit: u64,
        least: u64,
    },
}

struct Decisions<'d, 's, 'a> {
    reading: &'d mut KindAnalysis<'s, 'a>,
    writer: &'d mut ImageWriter,
    bits: &'d HashMap<Fact<'a>, Bit>,
    written: HashMap<(Formula, Ref, Ref), Ref>,
}

/// The assertions that `requirements` depend on: each one's kind, node, operand and formula.
pub(super) fn keywords(
    reading: &mut KindAnalysis<'_, '_>,
    requirements: &[Requirement],
) -> Vec<(Assertion, NodeId, u32, Formula)> {
    let facts = reading.formulas.facts_in(requirements.iter().map(|it| it.holds));
    let keyword = |(fact, formula)| {
        let Fact::Keyword(id, position) = fact else { return None };
        let keyword = reading.schemas.assertions[id.0][position];
        Some((Assertion::from_integer(keyword.code)?, id, keyword.operand.get(), formula))
    };
    facts.into_iter().filter_map(keyword).collect()
}

/// `requirements`, for a value of which `given` holds.
pub(super) fn simplified(
    reading: &mut KindAnalysis<'_, '_>,
    given: &Given,
    requirements: &[Requirement],
) -> Vec<Requirement> {
    let mut requirements = requirements.to_vec();
    reading.formulas.simplify(given, requirements.iter_mut().map(|it| &mut it.holds));
    requirements
}

/// The faults that `requirements` give, or [`UNSURE`] if that depends on some fact. After one of [`STOP`]
/// no other matters.
pub(super) fn settled_faults(requirements: &[Requirement]) -> u64 {
    let failed = requirements.iter().filter(|it| it.holds != Formula::TRUE);
    let each = failed.map(|it| if it.holds == Formula::FALSE { it.faults } else { UNSURE });
    each.fold(0, |all, faults| if all & STOP == 0 { all | faults } else { all })
}

/// The test that adds `faults`, and goes on to `next` if that can matter.
pub(super) fn fail(writer: &mut ImageWriter, kind: ValueKind, faults: u64, next: Ref) -> Ref {
    if faults == 0 {
        return next;
    }
    let (adds, yes) = (U64::new(faults), if faults & STOP == 0 { next } else { Ref::NONE });
    if matches!(kind, ValueKind::Array | ValueKind::Object) {
        return writer.record(ContainerTest { adds, yes, ..ContainerTest::default() });
    }
    let operand = writer.record(adds);
    writer.record(Test { question: TestKind::Fail as u8, operand, yes, ..Test::default() })
}

pub(super) fn matcher(writer: &mut ImageWriter, pattern: &Pattern) -> Matcher {
    let table = ShortTable::of(&pattern.program).map_or(Ref::NONE, |table| writer.record(table));
    Matcher { program: writer.joined(&[&pattern.program]), table }
}

/// The first of the tests that give the faults of `requirements`, in that order.
pub(super) fn write<'a>(
    reading: &mut KindAnalysis<'_, 'a>,
    writer: &mut ImageWriter,
    bits: &HashMap<Fact<'a>, Bit>,
    requirements: &[Requirement],
) -> Option<Ref> {
    let mut merged: Vec<Requirement> = Vec::new();
    for &new in requirements.iter().filter(|it| it.holds != Formula::TRUE) {
        match merged.iter_mut().find(|known| known.holds == new.holds) {
            Some(known) => known.faults |= new.faults,
            None => merged.push(new),
        }
    }
    let mut decisions = Decisions { reading, writer, bits, written: HashMap::default() };
    merged.iter().rev().try_fold(Ref::NONE, |next, requirement| {
        let failed = fail(decisions.writer, decisions.reading.kind, requirement.faults, next);
        decisions.branch(requirement.holds, next, failed)
    })
}

/// The first of the tests that lead to `yes` if `formula` holds, or else to `no`.
pub(super) fn choose<'a>(
    reading: &mut KindAnalysis<'_, 'a>,
    writer: &mut ImageWriter,
    bits: &HashMap<Fact<'a>, Bit>,
    (formula, yes, no): (Formula, Ref, Ref),
) -> Option<Ref> {
    Decisions { reading, writer, bits, written: HashMap::default() }.branch(formula, yes, no)
}

impl Decisions<'_, '_, '_> {
    fn branch(&mut self, formula: Formula, yes: Ref, no: Ref) -> Option<Ref> {
        if formula.is_negated() {
            return self.branch(!formula, no, yes);
        }
        if formula == Formula::TRUE || yes == no {
            return Some(yes);
        }
        if let Some(&written) = self.written.get(&(formula, yes, no)) {
            return Some(written);
        }
        self.reading.spend(8)?;
        let first = match self.reading.formulas.term(formula) {
            FormulaTerm::True => yes,
            FormulaTerm::Fact(fact) => match self.bits.get(&fact) {
                Some(&Bit::Counter { unit, least }) => self.writer.record(ContainerTest {
                    members_mask: U64::new(unit * counter::MOST),
                    members: U64::new(unit * least),
                    more_members: U64::new(unit * (counter::MOST - least)),
                    yes,
                    no,
                    ..Default::default()
                }),
                Some(_) => self.all(&[formula], yes, no)?,
                None => self.ask(fact, yes, no),
            },
            FormulaTerm::All(parts) => self.all(&parts, yes, no)?,
            // Two runs of tests: before any part has held, and after one has.
            FormulaTerm::ExactlyOne(parts) => {
                let (mut before, mut after) = (no, yes);
                for (position, &part) in parts.iter().enumerate().rev() {
                    before = self.branch(part, after, before)?;
                    after = if position > 0 { self.branch(part, no, after)? } else { after };
                }
                before
            }
        };
        self.written.insert((formula, yes, no), first);
        Some(first)
    }

    /// All the parts that are bits take one test, which comes first.
    fn all(&mut self, parts: &[Formula], yes: Ref, no: Ref) -> Option<Ref> {
        let (mut members, mut faults, mut others) = ([0; 2], [0; 2], Vec::new());
        for &part in parts {
            let term = self.reading.formulas.term(part);
            let bit = if let FormulaTerm::Fact(fact) = &term { self.bits.get(fact) } else { None };
            let ([mask, wanted], bit, is_set) = match bit {
                Some(&Bit::Member(bit)) => (&mut members, bit, !part.is_negated()),
                Some(&Bit::Finding(bit)) => (&mut faults, bit, !part.is_negated()),
                Some(&Bit::Fault(bit)) => (&mut faults, bit, part.is_negated()),
                Some(Bit::Counter { .. }) | None => {
                    others.push((matches!(term, FormulaTerm::Fact(Fact::Unknown(_))), part));
                    continue;
                }
            };
            (*mask, *wanted) = (*mask | bit, *wanted | if is_set { bit } else { 0 });
        }
        sort::by_key(&mut others, |&(is_unknown, _)| is_unknown);
        let rest =
            others.iter().rev().try_fold(yes, |next, &(_, part)| self.branch(part, next, no))?;
        if others.len() == parts.len() {
            return Some(rest);
        }
        let ([members_mask, members], [faults_mask, faults]) =
            (members.map(U64::new), faults.map(U64::new));
        let bits =
            ContainerTest { members_mask, members, faults_mask, faults, ..Default::default() };
        Some(self.writer.record(ContainerTest { yes: rest, no, ..bits }))
    }

    fn ask(&mut self, fact: Fact<'_>, yes: Ref, no: Ref) -> Ref {
        let (question, keyword, operand) = match fact {
            Fact::Keyword(id, position) => {
                let keyword = self.reading.schemas.assertions[id.0][position];
                match self
                    .reading
                    .schemas
                    .pattern(id)
                    .filter(|_| keyword.code == Assertion::Pattern as u8)
                {
                    Some(pattern) => {
                        let matcher = matcher(self.writer, pattern);
                        (TestKind::Pattern, 0, self.writer.record(matcher))
                    }
                    None => (TestKind::Keyword, keyword.code, keyword.operand),
                }
            }
            Fact::Whole => (TestKind::Whole, 0, Ref::NONE),
            Fact::Plain => (TestKind::Plain, 0, Ref::NONE),
            Fact::AtLeast(size) => {
                return self.writer.record(ContainerTest {
                    min_size: U32::new(size),
                    yes,
                    no,
                    ..Default::default()
                });
            }
            _ => return fail(self.writer, self.reading.kind, UNSURE, Ref::NONE),
        };
        self.writer.record(Test { question: question as u8, keyword, operand, yes, no })
    }
}
