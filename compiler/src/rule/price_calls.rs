//! The most that the functions of `extended-rules`, and writing a result, can charge.

use argwall_core::rule::code::{Binary, Function, LONGEST_NUMBER};
use argwall_core::rule::cost::{
    BYTES_PER_STEP, CALENDAR, CELL_WORDS, FORMAT, LONGEST_FORMATTED, MOST_CONVERSION, MOST_PARSE,
    OPERATION, PARSE, PARSED_BYTE, PIECE, VISIT,
};

use super::Segment;
use super::bound::{SizeBound, UpperBound};
use super::inferred::Inferred;
use super::price::{Measured, RuleUsage, number_comparison, part_of};
use super::types::{CONTAINER, NUMBER, STRING};

/// The most bytes of JSON for one byte of a string.
const ESCAPED_BYTE: u64 = 6;

impl RuleUsage {
    /// `parts` are the operand and the arguments, and `result` is what is known of the value.
    /// `level` is free, for the items of a list that the function walks.
    pub(super) fn call(
        &mut self,
        function: Function,
        parts: &[Measured<'_, '_>],
        result: &Inferred<'_>,
        level: usize,
    ) -> SizeBound {
        self.steps += OPERATION;
        let x @ Measured(known, extent) = parts[0];
        let text = if known.may_be(STRING) { extent.size.clone() } else { UpperBound::default() };
        match function {
            Function::ToText => {
                self.steps += FORMAT + if known.spelt { MOST_CONVERSION } else { 0 };
                self.build_text(LONGEST_FORMATTED.into());
                SizeBound::of_size(
                    text + if known.spelt { LONGEST_NUMBER as u64 } else { LONGEST_FORMATTED },
                )
            }
            Function::EqualAlike => {
                self.equal(x, parts[1]);
                SizeBound::default()
            }
            Function::ReadNumber | Function::EqualAsNumber => {
                self.steps += text * PARSED_BYTE + PARSE + MOST_PARSE;
                if function == Function::ReadNumber {
                    return extent.clone();
                }
                self.equal(x, parts[1]);
                SizeBound::default()
            }
            Function::ToMap => extent.clone(),
            Function::OptionalIndex => {
                self.binary(Binary::Index, x, parts[1], level);
                let part = part_of(extent, result);
                self.load(Measured(result, &part));
                part
            }
            Function::HasValue => SizeBound::default(),
            Function::Trim | Function::Substring | Function::SubstringTo => {
                self.steps += text.clone() * 2;
                SizeBound::of_size(text)
            }
            Function::UpperAscii => self.build_text(text),
            Function::IndexOf => {
                self.steps += text * 2;
                self.find(x, parts[1]);
                SizeBound::default()
            }
            Function::Replace => {
                self.find(x, parts[1]);
                self.steps += (text.clone() + 2) * PIECE;
                self.build_text((text.clone() + 1).times(&parts[2].1.size) + text)
            }
            Function::Split => {
                self.find(x, parts[1]);
                self.steps += (text.clone() + 2) * PIECE;
                self.heap += (text.clone() + 1) * CELL_WORDS as u64;
                SizeBound { size: text.clone() * 3 + 2, count: text + 1 }
            }
            Function::Join => {
                self.walk(x, level, |_, _| {});
                self.build_text(extent.count.clone().times(&parts[1].1.size) + extent.size.clone())
            }
            Function::Greatest | Function::Least => {
                self.walk(x, level, |charges, item| {
                    charges.steps += number_comparison(item.0, item.0);
                });
                SizeBound::of_size(LONGEST_NUMBER as u64)
            }
            Function::Distinct => self.distinct(x, level),
            Function::TimePart => {
                self.steps += CALENDAR + parts[3].0.made_search;
                SizeBound::default()
            }
            Function::Marks => {
                self.walk(x, level, |_, _| {});
                self.heap += extent.count.clone() * CELL_WORDS as u64;
                extent.clone()
            }
        }
    }

    fn distinct(
        &mut self,
        list @ Measured(known, extent): Measured<'_, '_>,
        level: usize,
    ) -> SizeBound {
        let (item, count) = (known.item(&Segment::Any), &extent.count);
        self.walk(list, level, |_, _| {});
        self.heap += count.clone() * (CELL_WORDS as u64 + 2);
        // Each pass, and the scan after them, compares an item at most once as it is taken.
        let passes = count.constant().map_or(u32::BITS, |most| (most + 1).ilog2() + 1) + 1;
        let numbers = if item.may_be(NUMBER) { number_comparison(&item, &item) } else { 0 };
        let pass = count.clone() * (VISIT + numbers) + extent.size.clone().over(BYTES_PER_STEP);
        self.steps += pass * u64::from(passes) + VISIT;
        if item.may_be(CONTAINER) {
            let mut pair = Self { steps: VISIT.into(), ..Self::default() };
            pair.equal(Measured(&item, extent), Measured(&item, extent));
            self.steps += pair.steps.times(count).times(count);
            self.heap += pair.heap;
        }
        extent.clone()
    }

    /// Writing a value as JSON. Every value in it but the outermost takes two bytes or more.
    pub(super) fn write_json(&mut self, extent: &SizeBound) {
        let value = 2 * VISIT + FORMAT + 2 * LONGEST_FORMATTED + LONGEST_NUMBER as u64;
        self.steps += extent.size.clone() * (value / 2 + ESCAPED_BYTE) + value;
        self.heap += LONGEST_FORMATTED / 4 + 1;
    }
}
