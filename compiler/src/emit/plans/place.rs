//! What a container asks of one of its children.

use argwall_core::image::plan::fault::{REFUSED, STOP, UNSURE};
use argwall_core::image::plan::vouch;

use super::decisions::Requirement;
use super::formula::Formula;
use super::reading::{KindAnalysis, ValueKind};
use super::schemas::Schemas;
use crate::schema::{NodeId, Types};
use crate::sort;

/// One schema that is asked about a value.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) node: NodeId,
    /// The value is asked to fail it.
    pub(super) is_negated: bool,
    /// The faults of a value that does not do as it is asked.
    pub(super) faults: u64,
    /// The faults of a value that gives the evaluator more to do if this schema matches. They are
    /// [`UNSURE`] only if it is sure to match.
    pub(super) doubts: u64,
}

#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) demands: Vec<Demand>,
    /// The faults of any value here.
    pub(super) faults: u64,
    /// The demands are all that the evaluator can apply here, and it always does.
    pub(super) vouches: bool,
    /// Besides, one of those declares the member here.
    pub(super) is_declared: bool,
    /// The evaluator may apply other schemas too, which cannot change whether the call is valid.
    pub(super) has_hidden_schemas: bool,
}

/// The same faults, but with no certainty that the call is refused.
pub(super) fn uncertain(faults: u64) -> u64 {
    if faults & STOP != 0 { UNSURE } else { faults }
}

impl Place {
    /// Where only the evaluator can say.
    pub(super) fn unsure() -> Self {
        Self { faults: UNSURE, ..Self::default() }
    }

    pub(super) fn vouch_bits(&self) -> u8 {
        let declared = if self.is_declared { vouch::DECLARED } else { 0 };
        if self.vouches { vouch::PASSES | declared } else { 0 }
    }

    pub(super) fn ask(&mut self, node: NodeId, faults: u64, doubts: u64) {
        self.demands.push(Demand { node, is_negated: false, faults, doubts });
    }

    /// Puts it in the one form that equal places share.
    pub(super) fn normalize(&mut self, schemas: &Schemas<'_>) {
        if self.faults & STOP != 0 {
            let faults = if self.faults & UNSURE != 0 { UNSURE } else { REFUSED };
            *self = Self { faults, ..Self::default() };
        }
        self.demands.iter_mut().for_each(|demand| demand.node = schemas.canonical(demand.node));
        self.demands.retain(|demand| demand.is_negated || !schemas.is_trivial(demand.node));
        sort::by_key(&mut self.demands, |demand| {
            (schemas.written[demand.node.0].get(), demand.is_negated)
        });
        self.demands.dedup_by(|later, first| {
            let is_same = (later.node, later.is_negated) == (first.node, first.is_negated);
            if is_same {
                (first.faults, first.doubts) =
                    (first.faults | later.faults, first.doubts | later.doubts);
            }
            is_same
        });
    }

    /// Takes out the faults that every value has and that do not stop the check. In a union these
    /// are most of them, and without them more places are alike.
    pub(super) fn take_constant_faults(&mut self, schemas: &Schemas<'_>) -> u64 {
        let mut faults = self.faults & !STOP;
        self.faults &= STOP;
        self.demands.retain(|it| {
            let always_fails = schemas.facts[it.node].admits == Types::NONE && !it.is_negated;
            let is_taken = always_fails && it.faults & STOP == 0;
            faults |= if is_taken { it.faults } else { 0 };
            !is_taken
        });
        faults
    }

    /// What stands for a normalized place throughout an image.
    pub(super) fn key(&self, schemas: &Schemas<'_>) -> Vec<u64> {
        let flags = schemas.treatment.code() << 4
            | u64::from(self.vouch_bits()) << 1
            | u64::from(self.has_hidden_schemas);
        let each = self.demands.iter().flat_map(|demand| {
            let node =
                u64::from(schemas.written[demand.node.0].get()) << 1 | u64::from(demand.is_negated);
            [node, demand.faults, demand.doubts]
        });
        [flags, self.faults].into_iter().chain(each).collect()
    }

    /// The faults of a value of a kind that no demand needs to look at.
    pub(super) fn constant_faults(&self, schemas: &Schemas<'_>, kind: ValueKind) -> Option<u64> {
        let admits = |demand: &Demand| schemas.facts[demand.node].admits.meets(kind.types());
        let failed = self.demands.iter().filter(|demand| !admits(demand) && !demand.is_negated);
        let faults = failed.fold(self.faults, |faults, demand| faults | demand.faults);
        match faults & STOP {
            0 => (!self.demands.iter().any(admits)).then_some(faults),
            stop => Some(stop),
        }
    }

    /// First what the call needs of the value, with the faults of [`STOP`]; then the other demands.
    pub(super) fn requirements(&self, reading: &mut KindAnalysis<'_, '_>) -> Vec<Requirement> {
        let always =
            Requirement { holds: Formula::constant(self.faults == 0), faults: self.faults };
        let each =
            self.demands.iter().filter(|demand| demand.faults != 0).map(|demand| Requirement {
                holds: reading.passes(demand.node).negated_if(demand.is_negated),
                faults: demand.faults,
            });
        let (needed, mut others): (Vec<_>, Vec<_>) =
            each.chain([always]).partition(|it| it.faults & STOP != 0);
        let faults = if needed.iter().any(|it| it.faults & UNSURE != 0) { UNSURE } else { REFUSED };
        others.insert(
            0,
            Requirement { holds: reading.formulas.all(needed.iter().map(|it| it.holds)), faults },
        );
        others
    }
}
