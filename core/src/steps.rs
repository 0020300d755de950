//! What each kind of work costs. The core charges these prices, and the compiler adds the same
//! ones up into a tool's worst case.

use crate::Linear;

/// Parsing one byte.
pub const PARSE_BYTE: u64 = 3;
/// Parsing one value.
pub const PARSE_VALUE: u64 = 16;
/// Following one link of the tape.
pub const LINK: u64 = 2;
/// Moving one entry in one pass of a sort.
pub const SORT_MOVE: u64 = 3;
/// Applying a node to a value.
pub const ENTER: u64 = 12;
/// One assertion, before what its kind adds.
pub const ASSERT: u64 = 5;
/// One turn of an applicator: before each node that it applies, and once at its end.
pub const TURN: u64 = 10;
/// Finding or storing one remembered result.
pub const REMEMBER: u64 = 20;
/// Recording one problem.
pub const PROBLEM: u64 = 48;
/// Hashing or comparing one value, before its text.
pub const COMPARE: u64 = 16;
/// Reading one byte of a number as a decimal.
pub const DIGIT: u64 = 3;
/// Reading a number as a decimal, before its digits.
pub const DECIMAL: u64 = 30;
/// The host's look at the file system for one name in a guarded path.
pub const RESOLVE: u64 = 500;
/// How many bytes one step compares or counts.
pub const BYTES_PER_COMPARISON: usize = 4;
/// A name table with more entries than this has a sorted index.
pub const UNINDEXED_NAMES: usize = 8;

/// Searching a table of `count` names, for each [`BYTES_PER_COMPARISON`] of the name sought.
#[inline]
pub fn name_search(count: usize) -> Linear {
    if count <= UNINDEXED_NAMES {
        return Linear { fixed: 4 + 2 * count as u64, per_byte: 1 };
    }
    let probes = u64::from(usize::BITS - count.leading_zeros());
    Linear { fixed: 8 * probes, per_byte: probes.div_ceil(8) }
}

/// Matching a value `depth` levels down against `count` fields of the policy.
#[inline]
pub fn field_search(count: usize, depth: usize) -> u64 {
    (count as u64 + 2) * (ASSERT + LINK * depth as u64)
}
/// Encoding a URL, and checking the up to three times as long result.
pub const URL_REPAIR: Linear = Linear { fixed: 40, per_byte: 20 };
