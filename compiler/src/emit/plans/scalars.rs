//! The parts of a plan that are for literals and strings.

use argwall_core::image::layout::{Assertion, Ref, U32, U64};
use argwall_core::image::plan::Plan;
use argwall_core::image::plan::fault::{STOP, UNSURE};
use foldhash::{HashMap, HashSet};

use super::Plans;
use super::decisions::{self, Requirement, fail, keywords, simplified};
use super::formula::Given;
use super::place::{Place, uncertain};
use super::reading::{KindAnalysis, ValueKind};
use crate::emit::keys::{self, PlannedKey};
use crate::schema::Types;

/// The most listed strings, times the terms that each is worked out from, that get a table.
const MOST_TABLE_WORK: usize = 2_000_000;

impl Plans<'_, '_> {
    /// The faults as a scalar of `kind` gets them: a refusal is certain only if no repair can apply.
    fn for_scalar(&self, place: &Place, kind: ValueKind, faults: u64) -> u64 {
        let schemas = self.schemas;
        // A string is not decoded or retyped where some schema takes it as a string.
        let keeps_text = || {
            let admitted = place.demands.iter().filter(|it| it.faults & STOP != 0);
            let admitted = admitted.map(|it| schemas.facts[it.node].admits);
            admitted.clone().all(|types| types.meets(Types::STRING))
                && admitted.clone().any(|types| types != Types::ANY)
        };
        let may_be_repaired =
            kind == ValueKind::Literal(0) || kind == ValueKind::String && !keeps_text();
        if schemas.treatment.repairs && may_be_repaired { uncertain(faults) } else { faults }
    }

    pub(super) fn literal(&mut self, place: &Place, which: u8) -> Ref {
        let kind = ValueKind::Literal(which);
        let faults = place.constant_faults(self.schemas, kind).unwrap_or_else(|| {
            decisions::settled_faults(
                &self.with_reading(kind, |_, reading| place.requirements(reading)),
            )
        });
        let faults = self.for_scalar(place, kind, faults);
        fail(self.writer, kind, faults, Ref::NONE)
    }

    pub(super) fn strings(&mut self, place: &Place, plan: Plan) -> Option<Plan> {
        let open = Plan { max_length: U32::new(u32::MAX), ..plan };
        if let Some(faults) = place.constant_faults(self.schemas, ValueKind::String) {
            let plain_lengths = U32::new(if faults == 0 { u32::MAX } else { 0 });
            let faults = self.for_scalar(place, ValueKind::String, faults);
            return Some(Plan {
                plain_lengths,
                string_tests: fail(self.writer, ValueKind::String, faults, Ref::NONE),
                ..open
            });
        }
        self.with_reading(ValueKind::String, |plans, reading| {
            plans.read_strings(reading, place, open)
        })
    }

    fn read_strings(
        &mut self,
        reading: &mut KindAnalysis<'_, '_>,
        place: &Place,
        mut plan: Plan,
    ) -> Option<Plan> {
        let (schemas, mut requirements) = (self.schemas, place.requirements(reading));
        let keywords = keywords(reading, &requirements);
        // A URL that is misspelt may be repaired.
        let has_format = keywords.iter().any(|(assertion, ..)| *assertion == Assertion::Format);
        let needed = &mut requirements[0];
        needed.faults = self.for_scalar(place, ValueKind::String, needed.faults);
        needed.faults =
            if has_format && schemas.treatment.repairs { UNSURE } else { needed.faults };
        let (conjuncts, length_faults) =
            (reading.formulas.conjuncts(needed.holds), needed.faults as u8);
        let (mut given, mut lists, (mut least, mut most)) =
            (Given::default(), Vec::new(), (0, u32::MAX));
        for &(assertion, id, operand, formula) in &keywords {
            match assertion {
                Assertion::Const | Assertion::Enum => {
                    lists.push((schemas.strings(id, assertion == Assertion::Enum), formula));
                    continue;
                }
                Assertion::MinLength if conjuncts.contains(&formula) => least = least.max(operand),
                Assertion::MaxLength if conjuncts.contains(&formula) => most = most.min(operand),
                Assertion::Pattern if conjuncts.contains(&formula) && !plan.pattern.is_some() => {
                    let matcher = decisions::matcher(self.writer, schemas.pattern(id)?);
                    plan.pattern = self.writer.record(matcher);
                    plan.pattern_faults[0] = U64::new(length_faults.into());
                }
                Assertion::Format if conjuncts.contains(&formula) && !plan.format.is_some() => {
                    plan.format = Ref::new(operand)
                }
                _ => continue,
            }
            given.add(formula);
        }
        if !lists.is_empty() {
            let mut seen = HashSet::default();
            let listed = lists.iter().flat_map(|(list, _)| *list).filter(|text| seen.insert(*text));
            plan.strings =
                self.string_table(reading, &requirements, listed.collect()).unwrap_or_default();
            lists
                .iter()
                .filter(|_| plan.strings.is_some())
                .for_each(|&(_, formula)| given.add(!formula));
        }
        let mut requirements = simplified(reading, &given, &requirements);
        // A pattern that is all that is left to ask needs no tests.
        if let [(Assertion::Pattern, id, _, formula)] = self::keywords(reading, &requirements)[..]
            && !plan.pattern.is_some()
        {
            let faults = [!formula, formula].map(|outcome| {
                decisions::settled_faults(&simplified(
                    reading,
                    &Given::of(&[outcome]),
                    &requirements,
                ))
            });
            let matcher = decisions::matcher(self.writer, schemas.pattern(id)?);
            (plan.pattern, plan.pattern_faults) =
                (self.writer.record(matcher), faults.map(U64::new));
            requirements.clear();
        }
        let string_tests =
            decisions::write(reading, self.writer, &HashMap::default(), &requirements)?;
        let is_plain = [plan.strings, plan.pattern, plan.format, string_tests] == [Ref::NONE; 4]
            && least <= most;
        Some(Plan {
            plain_lengths: U32::new(if is_plain { (most - least).saturating_add(1) } else { 0 }),
            min_length: U32::new(least),
            max_length: U32::new(most),
            length_faults,
            string_tests,
            ..plan
        })
    }

    /// A table of the faults of each of `texts`.
    fn string_table(
        &mut self,
        reading: &mut KindAnalysis<'_, '_>,
        requirements: &[Requirement],
        texts: Vec<&String>,
    ) -> Option<Ref> {
        let terms = reading.formulas.terms_in(requirements.iter().map(|it| it.holds));
        self.spend(
            Some(texts.len() * (terms.len() + 8)).filter(|&work| work <= MOST_TABLE_WORK)? / 8,
        );
        let faults = |text: &str| {
            let holds =
                reading.formulas.evaluate(&terms, |fact| fact.holds_for(self.schemas, text))?;
            Some(
                requirements
                    .iter()
                    .filter(|it| !holds(it.holds))
                    .fold(0, |all, it| all | it.faults),
            )
        };
        let key = |name: &'_ &'_ String| faults(name).unwrap_or(UNSURE);
        let keys: Vec<_> = texts
            .iter()
            .map(|name| PlannedKey { name, bit: key(name), ..PlannedKey::default() })
            .collect();
        let table = keys::table(self.writer, &keys)?;
        Some(self.writer.record(table))
    }
}
