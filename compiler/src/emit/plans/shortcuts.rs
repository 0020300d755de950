//! Decides the usual objects of an untagged union with one test for each branch.
//!
//! A union's own tests must allow for objects that fit several branches, and then ask of each member whether
//! a matching branch declares it. Nearly every object fits one branch and has no member of another.

use argwall_core::image::layout::Ref;
use argwall_core::image::plan::fault::STOP;
use foldhash::HashMap;

use super::Plans;
use super::decisions::{self, Bit, Requirement, fail, simplified};
use super::formula::{Formula, FormulaTerm, Given};
use super::reading::{AppliedNodes, Fact, KindAnalysis, MOST_WORK, ValueKind};
use crate::emit::tags;
use crate::schema::NodeId;

/// With fewer branches the tests are few anyway.
const BRANCHES: std::ops::RangeInclusive<usize> = 3..=32;

type Bits<'a> = HashMap<Fact<'a>, Bit>;

impl<'a> Plans<'_, 'a> {
    /// Tests that give what those at `first` do for `requirements`, but sooner.
    pub(super) fn with_shortcuts(
        &mut self,
        reading: &mut KindAnalysis<'_, 'a>,
        applied: &AppliedNodes,
        (mut first, bits, requirements): (Ref, &Bits<'a>, &[Requirement]),
    ) -> Option<Ref> {
        let nodes = applied.always.iter().map(|&id| self.schemas.node(id));
        let mut branches: Vec<NodeId> =
            nodes.flat_map(|node| node.any_of.iter().chain(&node.one_of)).copied().collect();
        branches.retain(|&branch| reading.passes(branch) != Formula::FALSE);
        let is_worthwhile = reading.kind == ValueKind::Object && BRANCHES.contains(&branches.len());
        // They must leave most of the reading's allowance to the plans of the children.
        let work = reading.formulas.work.saturating_mul(branches.len());
        (is_worthwhile && first.is_some() && work < self.effort.min(MOST_WORK) / 2).then_some(())?;
        for &branch in branches.iter().rev() {
            if let Some((is_usual, faults)) = usual_case(reading, branch, bits, requirements) {
                let end = fail(self.writer, ValueKind::Object, faults, Ref::NONE);
                first = decisions::choose(reading, self.writer, bits, (is_usual, end, first))?;
            }
        }
        Some(first)
    }
}

/// When an object is a usual one of `branch`, and the faults that it then has, if none stops the check.
fn usual_case<'a>(
    reading: &mut KindAnalysis<'_, 'a>,
    branch: NodeId,
    bits: &Bits<'a>,
    requirements: &[Requirement],
) -> Option<(Formula, u64)> {
    let (schemas, passes) = (reading.schemas, reading.passes(branch));
    let mut assumed = reading.formulas.conjuncts(passes);
    assumed.retain(
        |&part| matches!(reading.formulas.term(part), FormulaTerm::Fact(fact) if bits.contains_key(&fact)),
    );
    let parts = tags::parts(&schemas.prepared.graph, branch);
    let is_own = |name: &str| parts.iter().any(|&part| schemas.property(part, name).is_some());
    // Each round assumes only what is still asked, so that the case stays wide.
    let mut left = requirements.to_vec();
    for round in 0..4 {
        left = simplified(reading, &Given::of(&assumed), &left);
        for (fact, formula) in reading.formulas.facts_in(left.iter().map(|it| it.holds)) {
            assumed.extend(match (round, fact) {
                (0, Fact::Has(name)) if !is_own(name) => Some(!formula),
                (1, Fact::Uncovered(..) | Fact::Settled(_)) => Some(formula),
                (2, Fact::Children(_) | Fact::Keys(_)) => Some(formula),
                _ => None,
            });
        }
    }
    let faults = decisions::settled_faults(&left);
    (faults & STOP == 0).then(|| (reading.formulas.all(assumed), faults))
}
