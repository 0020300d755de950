//! What the machine charges, in steps and scratch words. The compiler's bounds are sums of these.

use super::code::LONGEST_NUMBER;

/// Any instruction.
pub const INSTRUCTION: u64 = 8;
/// An operation beyond those on ints and bools.
pub const OPERATION: u64 = 16;
/// Passing one member or item while looking for another.
pub const SIBLING: u64 = 4;
/// Reading one item or member, or one name of a path.
pub const VISIT: u64 = 16;
/// Bytes that one step compares, counts or copies.
pub const BYTES_PER_STEP: u64 = 4;
/// One byte of a text that is searched, or read as a number or a time.
pub const PARSED_BYTE: u64 = 6;
/// Taking a number or a time apart, beyond its bytes.
pub const PARSE: u64 = 48;
/// Taking the longest number apart.
pub const MOST_PARSE: u64 = PARSE + PARSED_BYTE * LONGEST_NUMBER as u64;
/// The dearest conversion to a double.
pub const MOST_CONVERSION: u64 = MOST_PARSE + crate::json::double::MOST_STEPS;

/// One piece that `split` or `replace` finds, beyond its bytes.
pub const PIECE: u64 = 48;
/// Working out the date and the zone's offset at a time.
pub const CALENDAR: u64 = 200;
/// Writing a number or a time, beyond its bytes.
pub const FORMAT: u64 = 200;
/// The most bytes that this gives.
pub const LONGEST_FORMATTED: u64 = 32;

/// The words of a slot.
pub const SLOT_WORDS: usize = 4;
/// The words of one item of a list that a rule builds.
pub const CELL_WORDS: usize = SLOT_WORDS + 1;
/// The words that `==` needs for each level of lists that the rule wrote or built.
pub const LEVEL_WORDS: usize = 2 * SLOT_WORDS;

#[inline]
pub(super) fn bytes(length: usize) -> u64 {
    length as u64 / BYTES_PER_STEP
}

#[inline]
pub(super) fn parse(text: &[u8]) -> u64 {
    PARSE + PARSED_BYTE * text.len() as u64
}
