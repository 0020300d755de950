//! The part of a plan that is for numbers.
//!
//! The bounds and listed numbers of a place cut the number line into spans, within which each of them
//! has one answer. That is done twice: for the plain integers, and for the ranks of all numbers.

use argwall_core::image::layout::{Assertion, I64, Ref, U64};
use argwall_core::image::plan::fault::{STOP, UNSURE};
use argwall_core::image::plan::{IntegerSpan, LARGEST_INTEGER, Plan, RankSpan, rank};
use argwall_core::json::Decimal;
use foldhash::HashMap;

use super::Plans;
use super::decisions::{self, Requirement, fail, keywords, simplified};
use super::formula::{Formula, Given};
use super::place::Place;
use super::reading::{Fact, KindAnalysis, ValueKind};
use crate::emit::facts::type_of;
use crate::schema::Types;
use crate::sort;

/// Where a number lies on a scale of integers: the point next to it towards zero, and whether it is
/// just there.
type Scale = fn(&Decimal<'_>) -> (i64, bool);

/// The points of a scale from `least` to `most`, and what is still asked of a number there.
struct Span {
    least: i64,
    most: i64,
    requirements: Vec<Requirement>,
}

impl Span {
    fn faults(&self) -> u64 {
        decisions::settled_faults(&self.requirements)
    }
}

impl Plans<'_, '_> {
    pub(super) fn numbers(&mut self, place: &Place, plan: Plan) -> Option<Plan> {
        match place.constant_faults(self.schemas, ValueKind::Number) {
            Some(faults) if faults & STOP != 0 || faults != 0 && !place.has_hidden_schemas => {
                let all = IntegerSpan { least: I64::new(i64::MIN), faults: U64::new(faults) };
                Some(Plan {
                    integers: self.writer.list(&[all]),
                    number_tests: fail(self.writer, ValueKind::Number, faults, Ref::NONE),
                    ..plan
                })
            }
            _ => self.with_reading(ValueKind::Number, |plans, reading| {
                plans.read_numbers(reading, place, plan)
            }),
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
        plan.takes_any_number = requirements.iter().all(|it| it.holds == Formula::TRUE).into();
        plan.number_tests =
            decisions::write(reading, self.writer, &HashMap::default(), &requirements)?;

        let mut given = Given::default();
        for (assertion, id, _, formula) in keywords(reading, &requirements) {
            if assertion == Assertion::MultipleOf
                && let divisor = Decimal::new(schemas.node(id).multiple_of.as_ref()?.as_bytes())
                && let (step @ 1.., true) = scaled(&divisor, rank::DECIMALS as i64)
                && [0, 2 * step].contains(&plan.step.get())
            {
                plan.step = I64::new(2 * step);
                given.add(formula);
            }
        }
        // Without spans the tests are still right, only slower.
        let on_step = simplified(reading, &given, &requirements);
        [whole, plain].into_iter().for_each(|formula| given.add(formula));
        let of_integers = simplified(reading, &given, &on_step);
        self.add_integers(reading, &of_integers, wants_integer, &mut plan);
        self.add_ranks(reading, &on_step, &given, &mut plan);
        Some(plan)
    }

    fn add_integers(
        &mut self,
        reading: &mut KindAnalysis<'_, '_>,
        requirements: &[Requirement],
        wants_integer: bool,
        plan: &mut Plan,
    ) -> Option<()> {
        let mut all = spans(reading, requirements, |number| scaled(number, 0))?;
        all.dedup_by(|later, first| {
            let is_alike = later.faults() == first.faults();
            first.most = if is_alike { later.most } else { first.most };
            is_alike
        });
        let record = |span: &Span| IntegerSpan {
            least: I64::new(span.least),
            faults: U64::new(span.faults()),
        };
        plan.integers = self.writer.list(&all.iter().map(record).collect::<Vec<_>>());
        let is_every_one_on_step = rank::ONE.checked_rem(plan.step.get()).unwrap_or(0) == 0;
        let widest = widest_faultless(&all).filter(|_| is_every_one_on_step)?;
        let range = [widest.least.max(-LARGEST_INTEGER), widest.most.min(LARGEST_INTEGER)];
        [plan.min_integer, plan.max_integer] = range.map(I64::new);
        // Where fractions or minus signs are common, trying for a small integer would not pay.
        if wants_integer && (range[0] >= -1 || range[0] < -(1 << 30)) {
            [plan.least_small_integer, plan.small_integers] = small_integers(range);
        }
        Some(())
    }

    fn add_ranks(
        &mut self,
        reading: &mut KindAnalysis<'_, '_>,
        requirements: &[Requirement],
        is_plain: &Given,
        plan: &mut Plan,
    ) -> Option<()> {
        let (all, mut records) = (spans(reading, requirements, half_rank)?, Vec::new());
        let ranks = |span: &Span| [span.least, span.most].map(|it| I64::new(it.saturating_mul(2)));
        if let Some(widest) = widest_faultless(&all) {
            [plan.min_rank, plan.max_rank] = ranks(widest);
        }
        // Refusals are few, and would be half of the list.
        for span in all.iter().filter(|span| span.requirements[0].holds != Formula::FALSE) {
            let (bits, [least, most]) = (HashMap::default(), ranks(span));
            let tests = decisions::write(reading, self.writer, &bits, &span.requirements)?;
            let of_plain = simplified(reading, is_plain, &span.requirements);
            let takes_plain = (decisions::settled_faults(&of_plain) == 0).into();
            records.push(RankSpan { least, most, tests, takes_plain });
        }
        plan.ranks = self.writer.list(&records);
        Some(())
    }
}

/// The spans of `scale`, in order. `None` if they are too much work.
fn spans(
    reading: &mut KindAnalysis<'_, '_>,
    requirements: &[Requirement],
    scale: Scale,
) -> Option<Vec<Span>> {
    // Each fact, with the points at which it turns true and false in turn, and the first point after a
    // listed number that lies between two.
    let (mut facts, mut starts) = (Vec::new(), vec![i64::MIN]);
    let first_from = |number: &str, is_excluded: bool| {
        let number = Decimal::new(number.as_bytes());
        let (cut, is_exact) = scale(&number);
        cut + i64::from(if is_exact { is_excluded } else { number.sign().is_gt() })
    };
    for (assertion, id, _, formula) in keywords(reading, requirements) {
        let (node, mut turns) = (reading.schemas.node(id), Vec::new());
        match assertion {
            Assertion::Minimum | Assertion::ExclusiveMinimum => {
                turns.extend(node.minimum.iter().map(|it| first_from(&it.number, it.exclusive)));
            }
            Assertion::Maximum | Assertion::ExclusiveMaximum => {
                let bound = node.maximum.as_ref()?;
                turns.extend([i64::MIN, first_from(&bound.number, !bound.exclusive)]);
            }
            Assertion::Const | Assertion::Enum => {
                let listed = reading.schemas.listed(id, assertion == Assertion::Enum).iter();
                let numbers = listed.filter(|json| type_of(json) == Types::NUMBER);
                let mut pairs: Vec<_> =
                    numbers.map(|it| [first_from(it, false), first_from(it, true)]).collect();
                sort::by(&mut pairs, Ord::cmp);
                pairs.dedup();
                turns = pairs.concat();
            }
            _ => continue,
        }
        starts.extend(&turns);
        facts.push((formula, turns));
    }
    sort::by(&mut starts, Ord::cmp);
    starts.dedup();
    let ends = starts.iter().skip(1).map(|next| next - 1).chain([i64::MAX]);
    let span = |(&least, most)| {
        let mut given = Given::default();
        for (formula, turns) in &facts {
            given.add(formula.negated_if(turns.partition_point(|&turn| turn <= least) % 2 == 0));
        }
        reading.spend(1 + facts.len())?;
        Some(Span { least, most, requirements: simplified(reading, &given, requirements) })
    };
    starts.iter().zip(ends).map(span).collect()
}

/// Of two that are as wide, the one with the greater numbers, since those are likelier.
fn widest_faultless(spans: &[Span]) -> Option<&Span> {
    let width = |span: &&Span| span.most.abs_diff(span.least.max(-LARGEST_INTEGER).min(span.most));
    spans.iter().filter(|span| span.faults() == 0).max_by_key(width)
}

/// [`Plan::least_small_integer`] and [`Plan::small_integers`] for a range.
fn small_integers([least, most]: [i64; 2]) -> [U64; 2] {
    let (least, most) = (least.max(0), most.min(99_999_999));
    let word =
        |number: i64| number.to_string().bytes().fold(0, |word, it| word << 8 | u64::from(it));
    if least > most { [0, 0] } else { [word(least), word(most) - word(least) + 1] }.map(U64::new)
}

/// The [`Scale`] of `number` times ten to the power of `decimals`. It ends at twice
/// [`LARGEST_INTEGER`].
fn scaled(number: &Decimal<'_>, decimals: i64) -> (i64, bool) {
    let (length, sign) = (number.magnitude().saturating_add(decimals), number.sign() as i64);
    let digits = number.digits().chain(std::iter::repeat(0)).take(length.clamp(0, 20) as usize);
    let (size, end) =
        (digits.fold(0, |size, digit| 10 * size + i128::from(digit)), 2 * LARGEST_INTEGER);
    let is_exact = sign == 0 || number.digit_count() as i64 <= length && size < end.into();
    (sign * size.min(end.into()) as i64, is_exact)
}

/// The [`Scale`] whose points are the even ranks.
fn half_rank(number: &Decimal<'_>) -> (i64, bool) {
    let (whole, sign) = (number.magnitude(), number.sign() as i64);
    if whole <= rank::WHOLE_DIGITS as i64 || sign == 0 {
        return scaled(number, rank::DECIMALS as i64);
    }
    let (leading, is_exact) = scaled(number, 8 - whole);
    // No call has a number of so many digits.
    (sign * rank::of_large(whole.min(1 << 33), leading.abs()) / 2, is_exact)
}
