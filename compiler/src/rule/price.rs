//! The most that each operation of the machine can charge, given what is known of its operands.

use argwall_core::rule::code::{Binary, SubstringPlace, Unary, WIDEST_SHUFFLED};
use argwall_core::rule::cost::{
    BYTES_PER_STEP, CELL_WORDS, LEVEL_WORDS, MOST_CONVERSION, MOST_PARSE, OPERATION, PARSE,
    PARSED_BYTE, SIBLING, VISIT,
};

use super::Segment;
use super::bound::{SizeBound, UpperBound};
use super::inferred::Inferred;
use super::types::{CONTAINER, DOUBLE, LIST, MAP, NUMBER, STRING};
use crate::schema::Shape;

/// A schema's limit above this makes a worse bound than the size of the call does.
const USEFUL_LIMIT: u64 = 1024;
/// The bytes of `"":0,`, the shortest member.
const MEMBER_BYTES: u64 = 5;

/// An operand.
#[derive(Clone, Copy)]
pub(super) struct Measured<'a, 'g>(pub(super) &'a Inferred<'g>, pub(super) &'a SizeBound);

/// What a piece of code may use.
#[derive(Default)]
pub(super) struct RuleUsage {
    pub(super) steps: UpperBound,
    /// Words of scratch, beyond the slots.
    pub(super) heap: UpperBound,
}

/// Narrows `extent` by the schema's limits, unless it already sums well over a loop.
pub(super) fn limited(mut extent: SizeBound, known: &Inferred<'_>) -> SizeBound {
    let useful = |limit: &u64| *limit <= USEFUL_LIMIT;
    if extent.size.follows_an_item() {
        return extent;
    }
    if let Some(characters) = known.most_characters().filter(useful) {
        extent = SizeBound::of_size(4 * characters);
    }
    if let Some(items) = known.most_items().filter(useful) {
        extent.count = items.into();
    }
    extent
}

/// The extent of a member or item, which may be a default and so no part of the text.
pub(super) fn part_of(container: &SizeBound, part: &Inferred<'_>) -> SizeBound {
    let default = part.shapes().filter_map(Shape::default).map(str::len).max().unwrap_or(0);
    limited(SizeBound::of_size(container.size.clone() + default as u64), part)
}

impl RuleUsage {
    /// Reading a value out of a document.
    pub(super) fn load(&mut self, Measured(known, extent): Measured<'_, '_>) {
        if known.spelt && known.may_be(NUMBER) {
            self.steps += match extent.size.follows_an_item() {
                true => extent.size.clone() * PARSED_BYTE + PARSE,
                false => MOST_PARSE.into(),
            };
        }
    }

    /// Looking for a member. Any declared one may be there as a default.
    pub(super) fn search(&mut self, Measured(known, extent): Measured<'_, '_>) {
        let names = known.shapes().flat_map(Shape::names);
        let implied: u64 = names.map(|name| name.len() as u64 + MEMBER_BYTES).sum();
        self.steps +=
            (extent.size.clone() + implied) * (2 * SIBLING).div_ceil(MEMBER_BYTES) + VISIT;
    }

    pub(super) fn unary(
        &mut self,
        operation: Unary,
        Measured(known, extent): Measured<'_, '_>,
    ) -> SizeBound {
        self.steps += OPERATION;
        let text = if known.may_be(STRING) { extent.size.clone() } else { UpperBound::default() };
        match operation {
            Unary::Negate | Unary::Abs => self.steps += conversion(known),
            Unary::ToInt => self.steps += conversion(known).max(MOST_PARSE),
            Unary::ToDouble => self.steps += MOST_CONVERSION,
            Unary::Size => self.steps += text,
            Unary::Timestamp | Unary::Duration => self.steps += text * PARSED_BYTE + PARSE,
            Unary::LowerAscii => return self.build_text(text),
            Unary::Not => {}
        }
        SizeBound::default()
    }

    /// `level` is free, for the items of a list that the operation walks.
    pub(super) fn binary(
        &mut self,
        operation: Binary,
        a: Measured<'_, '_>,
        b: Measured<'_, '_>,
        level: usize,
    ) -> SizeBound {
        self.steps += OPERATION;
        let both = |kinds| a.0.may_be(kinds) && b.0.may_be(kinds);
        match operation {
            Binary::Equal => self.equal(a, b),
            Binary::Order => self.compare_scalars(a, b),
            Binary::Arithmetic(_) => {
                if a.0.may_be(DOUBLE) || b.0.may_be(DOUBLE) {
                    self.steps += MOST_CONVERSION * (u64::from(a.0.spelt) + u64::from(b.0.spelt));
                }
                let size = a.1.size.clone() + b.1.size.clone();
                if operation == Binary::ADD && both(STRING) {
                    self.build_text(size.clone());
                }
                let count = a.1.count.clone() + b.1.count.clone();
                if operation == Binary::ADD && both(LIST) {
                    self.walk(a, level, |_, _| {});
                    self.walk(b, level, |_, _| {});
                    self.heap += count.clone() * CELL_WORDS as u64;
                }
                if both(STRING | LIST) {
                    return SizeBound { size, count };
                }
            }
            Binary::In | Binary::Index => {
                let container = if operation == Binary::In { b } else { a };
                let key = if operation == Binary::In { a.0 } else { b.0 };
                if container.0.may_be(MAP) && container.0.is_read() {
                    self.search(container);
                }
                self.steps += container.0.made_search;
                if container.0.made_keys.meets(NUMBER) && key.spelt {
                    self.steps += container.0.made_search / VISIT * 2 * MOST_PARSE;
                }
                if container.0.may_be(LIST) && operation == Binary::In {
                    self.walk(b, level, |charges, item| charges.equal(a, item));
                } else if container.0.may_be(LIST) {
                    self.steps += (a.1.count.clone() + 1) * VISIT;
                }
            }
            Binary::Search(SubstringPlace::Contains) => self.find(a, b),
            Binary::Search(SubstringPlace::StartsWith | SubstringPlace::EndsWith) => {
                self.steps += a.1.size.smaller(&b.1.size).clone().over(BYTES_PER_STEP);
            }
            // A pattern states its own cost.
            Binary::Search(SubstringPlace::Matches) => {}
        }
        SizeBound::default()
    }

    /// Looking for `part` all through `text`. At worst, every place has the hash of the part.
    pub(super) fn find(&mut self, text: Measured<'_, '_>, part: Measured<'_, '_>) {
        let compared = part.1.size.clone().over(BYTES_PER_STEP) + PARSED_BYTE;
        self.steps += (text.1.size.clone() + 1).times(&compared);
    }

    /// Adding one more `item` to a total.
    pub(super) fn add(&mut self, item: &Inferred<'_>) {
        self.steps += OPERATION + conversion(item);
    }

    pub(super) fn build_text(&mut self, size: UpperBound) -> SizeBound {
        self.steps += size.clone();
        self.heap += size.clone().over(4) + 1;
        SizeBound::of_size(size)
    }

    /// Visiting each item of `list`, and doing with it something that keeps nothing in the heap.
    pub(super) fn walk<'g>(
        &mut self,
        list: Measured<'_, 'g>,
        level: usize,
        each: impl FnOnce(&mut Self, Measured<'_, 'g>),
    ) {
        let (known, extent) = (list.0.item(&Segment::Any), list.1.item(level));
        let mut charges = Self { steps: VISIT.into(), ..Self::default() };
        charges.load(Measured(&known, &extent));
        each(&mut charges, Measured(&known, &extent));
        self.steps += charges.steps.summed(level, list.1) + VISIT;
        self.heap += charges.heap.largest(level, list.1);
    }

    fn compare_scalars(&mut self, a: Measured<'_, '_>, b: Measured<'_, '_>) {
        let (Measured(left, _), Measured(right, _)) = (a, b);
        if left.may_be(STRING) && right.may_be(STRING) {
            self.steps += a.1.size.smaller(&b.1.size).clone().over(BYTES_PER_STEP);
        }

        // A huge int stands to a small one by its sign alone.
        let takes_apart = |one: &Inferred<'_>, other: &Inferred<'_>| {
            one.spelt && (one.may_be(DOUBLE) || other.spelt || other.computed)
        };
        let reads_text = takes_apart(left, right) || takes_apart(right, left);
        if left.may_be(NUMBER) && right.may_be(NUMBER) && reads_text {
            self.steps += number_comparison(left, right);
        }
    }

    pub(super) fn equal(&mut self, a: Measured<'_, '_>, b: Measured<'_, '_>) {
        self.compare_scalars(a, b);
        if a.0.may_be(CONTAINER) && b.0.may_be(CONTAINER) {
            let value = 6 * VISIT + 2 * MOST_PARSE + number_comparison(a.0, b.0);
            let search = (VISIT + 2 * SIBLING * u64::from(WIDEST_SHUFFLED)).div_ceil(MEMBER_BYTES);
            let levels = a.0.made_levels().chain(b.0.made_levels());
            let search = search + levels.map(|level| level.made_search).max().unwrap_or(0);
            // Every value but the outermost takes two bytes or more.
            self.steps += a.1.size.smaller(&b.1.size).clone() * (value / 2 + search) + value;
            self.heap += (LEVEL_WORDS * a.0.made_depth().max(b.0.made_depth())) as u64;
        }
    }
}

/// Making a double of an operand that meets no other type of number.
fn conversion(known: &Inferred<'_>) -> u64 {
    if known.spelt && known.may_be(DOUBLE) { MOST_CONVERSION } else { 0 }
}

pub(super) fn number_comparison(a: &Inferred<'_>, b: &Inferred<'_>) -> u64 {
    2 * if a.holds_computed() || b.holds_computed() { MOST_CONVERSION } else { MOST_PARSE }
}
