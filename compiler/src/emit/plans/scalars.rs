//! The parts of a plan that are for literals, strings and numbers.

use argwall_core::image::layout::{Assertion, I64, Ref, U32, U64};
use argwall_core::image::plan::fault::{STOP, UNSURE};
use argwall_core::image::plan::{Plan, rank};
use argwall_core::json::Decimal;
use bytemuck::Contiguous;
use foldhash::{HashMap, HashSet};

use super::Plans;
use super::decisions::{self, Requirement, fail};
use super::formula::{Formula, Given};
use super::place::{Place, uncertain};
use super::reading::{Fact, KindAnalysis, ValueKind};
use crate::emit::keys::{self, PlannedKey};
use crate::schema::{NodeId, RangeEnd, Types};

/// Short plain integers lie within this of zero.
const SHORT: i64 = 1_000_000_000_000_000_000;
/// The most listed strings, times the terms that each is worked out from, that get a table.
const MOST_TABLE_WORK: usize = 2_000_000;

/// The assertions that `requirements` depend on: each one's kind, node, operand and formula.
fn keywords(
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

fn simplified(
    reading: &mut KindAnalysis<'_, '_>,
    given: &Given,
    requirements: &[Requirement],
) -> Vec<Requirement> {
    let mut requirements = requirements.to_vec();
    reading.formulas.simplify(given, requirements.iter_mut().map(|it| &mut it.holds));
    requirements
}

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
            let mut reading = KindAnalysis::new(self.schemas, kind, &[]);
            let requirements = place.requirements(&mut reading);
            self.spend(reading.formulas.work);
            let failed = requirements.iter().filter(|it| it.holds != Formula::TRUE);
            failed.fold(0, |all, it| {
                all | if it.holds == Formula::FALSE { it.faults } else { UNSURE }
            })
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
        let mut reading = KindAnalysis::new(self.schemas, ValueKind::String, &[]);
        let plan = self.read_strings(&mut reading, place, open);
        self.spend(reading.formulas.work);
        plan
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
        let requirements = simplified(reading, &given, &requirements);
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

    pub(super) fn numbers(&mut self, place: &Place, plan: Plan) -> Option<Plan> {
        let open = Plan { min_rank: I64::new(i64::MIN), max_rank: I64::new(i64::MAX), ..plan };
        match place.constant_faults(self.schemas, ValueKind::Number) {
            Some(faults) if faults & STOP != 0 || faults != 0 && !place.has_hidden_schemas => {
                Some(Plan {
                    ranked_tests: fail(self.writer, ValueKind::Number, faults, Ref::NONE),
                    ..open
                })
            }
            _ => {
                let mut reading = KindAnalysis::new(self.schemas, ValueKind::Number, &[]);
                let plan = self.read_numbers(&mut reading, place, open);
                self.spend(reading.formulas.work);
                plan
            }
        }
    }

    fn read_numbers(
        &mut self,
        reading: &mut KindAnalysis<'_, '_>,
        place: &Place,
        mut plan: Plan,
    ) -> Option<Plan> {
        let (schemas, mut requirements) = (self.schemas, place.requirements(reading));
        let (whole, plain) =
            (reading.formulas.fact(Fact::Whole), reading.formulas.fact(Fact::Plain));
        let mut admitted = place.demands.iter().map(|demand| schemas.facts[demand.node].admits);
        let wants_integer = admitted.any(|types| types & Types::NUMBER == Types::INTEGER);
        if schemas.treatment.respells_integers && (wants_integer || place.has_hidden_schemas) {
            requirements.push(Requirement {
                holds: reading.formulas.implies(whole, plain),
                faults: UNSURE,
            });
        }
        let (mut given, mut integers, mut ranks) =
            (Given::default(), [-SHORT, SHORT], [i64::MIN, i64::MAX]);
        let (needed, mut are_all_needed) =
            (reading.formulas.conjuncts(requirements[0].holds), true);
        for (assertion, id, _, formula) in keywords(reading, &requirements) {
            are_all_needed &= needed.contains(&formula);
            let node = schemas.node(id);
            match assertion {
                Assertion::Minimum | Assertion::ExclusiveMinimum => {
                    let bound = node.minimum.as_ref()?;
                    integers[0] = integers[0].max(first_within(bound, 1, 0));
                    ranks[0] = ranks[0].max(2 * first_within(bound, 1, rank::DECIMALS));
                }
                Assertion::Maximum | Assertion::ExclusiveMaximum => {
                    let bound = node.maximum.as_ref()?;
                    integers[1] = integers[1].min(first_within(bound, -1, 0));
                    ranks[1] = ranks[1].min(2 * first_within(bound, -1, rank::DECIMALS));
                }
                Assertion::MultipleOf if plan.step.get() == 0 => {
                    let (step @ 1.., true) = scaled(node.multiple_of.as_ref()?, rank::DECIMALS)
                    else {
                        continue;
                    };
                    plan.step = I64::new(2 * step);
                }
                _ => continue,
            }
            given.add(formula);
        }
        let (ranked, bits) = (simplified(reading, &given, &requirements), HashMap::default());
        [whole, plain].into_iter().for_each(|formula| given.add(formula));
        if plan.step.get() == 0
            && simplified(reading, &given, &ranked).iter().all(|it| it.holds == Formula::TRUE)
        {
            [plan.min_integer, plan.max_integer] = integers.map(I64::new);
            plan.range_faults = if are_all_needed { requirements[0].faults as u8 } else { 0 };
            // Where fractions or minus signs are common, trying for a small integer would not pay.
            if wants_integer && (integers[0] >= -1 || integers[0] < -(1 << 30)) {
                [plan.least_small_integer, plan.small_integers] = small_integers(integers);
            }
        }
        [plan.min_rank, plan.max_rank] = ranks.map(I64::new);
        plan.ranked_tests = decisions::write(reading, self.writer, &bits, &ranked)?;
        plan.takes_any_number = requirements.iter().all(|it| it.holds == Formula::TRUE).into();
        plan.number_tests = decisions::write(reading, self.writer, &bits, &requirements)?;
        Some(plan)
    }
}

/// [`Plan::least_small_integer`] and [`Plan::small_integers`] for a range.
fn small_integers([least, most]: [i64; 2]) -> [U64; 2] {
    let (least, most) = (least.max(0), most.min(99_999_999));
    let word =
        |number: i64| number.to_string().bytes().fold(0, |word, it| word << 8 | u64::from(it));
    if least > most { [0, 0] } else { [word(least), word(most) - word(least) + 1] }.map(U64::new)
}

/// `number` times ten to the power of `decimals`, cut towards zero and to twice [`SHORT`], and
/// whether that is exact.
fn scaled(number: &str, decimals: usize) -> (i64, bool) {
    let number = Decimal::new(number.as_bytes());
    let (length, sign) = (number.magnitude().saturating_add(decimals as i64), number.sign() as i64);
    let digits = number.digits().chain(std::iter::repeat(0)).take(length.clamp(0, 20) as usize);
    let size = digits.fold(0, |size, digit| 10 * size + i128::from(digit));
    let is_exact = sign == 0 || number.digit_count() as i64 <= length && size < (2 * SHORT).into();
    (sign * size.min((2 * SHORT).into()) as i64, is_exact)
}

/// The first integer within the scaled `bound`, going in `direction`.
fn first_within(bound: &RangeEnd, direction: i64, decimals: usize) -> i64 {
    let (cut, is_exact) = scaled(&bound.number, decimals);
    let sign = Decimal::new(bound.number.as_bytes()).sign() as i64;
    let is_outside = if is_exact { bound.exclusive } else { sign == direction };
    cut + direction * i64::from(is_outside)
}
