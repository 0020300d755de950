//! The layout of a compiled pattern and the price of running it, shared with the compiler.
//!
//! Integers are little-endian and unaligned. `section(x)` is a `u32` length in bytes, then `x`.
//!
//! ```text
//! program = ascii:u8[128] section(index:u32[1025]? range:u32*) pass*
//! pass    = engine:u8 role:u8 min_length:u32 max_length:u32 section(table | machine)
//! table   = states:u16 start:u16 cell* (run* runs:u8)?
//! machine = start:u16 anchored:u8 set_bytes:u16 cells:u32 section(set*) section(count*) op*
//! count   = min:u32 max:u32 cell:u32
//! op      = code:u8 flags:u8 next:u16 a:u16 b:u16
//! ```
//!
//! Code points that the pattern cannot tell apart form a class, and [`EDGE`] stands for either end
//! of the text. A range is its first code point above [`CLASS_BITS`] of class. A set is a bitmap
//! of classes. A table has one column of `states` cells for each class, so that only one addition
//! and one load lie between a state and the next. It ends with a [`Run`] or more if `start` has [`HAS_RUNS`].
//!
//! The index has, for each [`INDEXED_POINTS`] code points, the position in its section of the range that holds the
//! first. Each is less than any range, so a search that knows nothing of them is still right.

use bytemuck::{Pod, Zeroable};

use crate::image::layout::U16;

/// The class of the start and the end of the text. No set holds it.
pub const EDGE: usize = 0;
/// The bits of a range that hold its class.
pub const CLASS_BITS: u32 = 11;
/// The code points for each entry of an index.
pub const INDEXED_POINTS: u32 = 64;
/// The entries of an index. The last only ends the one before.
pub const INDEX_ENTRIES: usize = 1025;
/// The state of a searching table that can no longer match.
pub const DEAD: usize = 0;
/// The state of a searching table that has matched.
pub const FOUND: usize = 1;

/// A bit of a table's `start`, which no state has.
pub const HAS_RUNS: u16 = 1 << 15;

/// Bytes that a search can pass at once from the state `cycle[0]`. After any `n` of them, it moves on
/// the next as it would from `cycle[n % period]`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    /// The ASCII bytes: for each low half of one, a bit for each high half.
    pub set: [u8; 16],
    /// Nonzero if all other bytes are among them.
    pub takes_others: u8,
    /// How much of `cycle` is in use.
    pub period: u8,
    /// The states.
    pub cycle: [U16; Run::LONGEST_CYCLE],
}

impl Run {
    /// The most states that a run goes round.
    pub const LONGEST_CYCLE: usize = 8;
}

/// What runs a pass.
pub mod engine {
    /// A DFA with cells of one byte.
    pub const NARROW_TABLE: u8 = 0;
    /// A DFA with cells of two bytes.
    pub const WIDE_TABLE: u8 = 1;
    /// A machine whose threads advance together.
    pub const THREADS: u8 = 2;
    /// A machine that is run by backtracking.
    pub const BACKTRACK: u8 = 3;
}

/// What a pass is for.
///
/// A search fails unless the text's length in code points is within the pass's bounds. A marking
/// pass settles one lookaround for every position, as the next bitmap in the scratch; the cells of
/// its table hold the next state above a bit that says whether a match ends before this class.
pub mod role {
    /// A search that must succeed.
    pub const REQUIRE: u8 = 0;
    /// A search that must fail.
    pub const FORBID: u8 = 1;
    /// Marks where matches end, reading forward: a lookbehind.
    pub const MARK_ENDS: u8 = 2;
    /// Marks where matches start, reading backward: a lookahead.
    pub const MARK_STARTS: u8 = 3;
}

/// The operations of a machine. Each goes on to `next` when it succeeds.
pub mod op {
    /// The pattern, or the innermost lookaround, has matched.
    pub const MATCH: u8 = 0;
    /// Reads one code point of set `a`. Of the threads that pass operations with equal `b`, only
    /// the one with the highest `next` goes on: it has the most repeats left.
    pub const SET: u8 = 1;
    /// Goes to `next`, or failing that to `a`.
    pub const SPLIT: u8 = 2;
    /// Tests whether the code points before and after are in set `a`: bit `2 * before + after` of
    /// `flags` is the answer. Anchors, `\b` and one-character lookarounds are all this.
    pub const PEEK: u8 = 3;
    /// A lookaround: `a` is its bitmap for threads, and its first operation for backtracking.
    pub const LOOK: u8 = 4;
    /// Reads as many code points of set `a` as count `b` allows.
    pub const RUN: u8 = 5;
    /// Stores the position in cell `a`.
    pub const SAVE: u8 = 6;
    /// Unsets cells `a..b`.
    pub const CLEAR: u8 = 7;
    /// Reads again the text between the positions in cells `a` and `a + 1`.
    pub const REFERENCE: u8 = 8;
    /// Chooses by count `b` between another round, at `a`, and leaving.
    pub const LOOP: u8 = 9;
    /// Starts a round: adds one to cell `a` and stores the position in cell `a + 1`.
    pub const ROUND: u8 = 10;

    /// A flag: read towards the start of the text.
    pub const BACKWARD: u8 = 1;
    /// A flag: prefer fewer repeats.
    pub const LAZY: u8 = 2;
    /// A flag: the lookaround must not match.
    pub const NEGATED: u8 = 4;
}

/// Prices in steps.
pub mod cost {
    /// Starting a pass.
    pub const PASS: u64 = 10;
    /// Counting code points, for each byte.
    pub const LENGTH: u64 = 1;
    /// A searching table, for each byte.
    pub const TABLE: u64 = 2;
    /// A marking table, for each position.
    pub const MARK: u64 = 6;
    /// Moving all threads on by one position.
    pub const POSITION: u64 = 10;
    /// One operation of one thread.
    pub const THREAD: u64 = 6;
    /// Moving a counted run on by one position.
    pub const RUN: u64 = 8;
    /// One operation, or one entry of the stack, in backtracking.
    pub const BACKTRACK: u64 = 6;

    /// Finding the class of a code point past ASCII, among `ranges` ranges.
    #[inline]
    pub const fn classify(ranges: usize) -> u64 {
        6 + 2 * (usize::BITS - ranges.leading_zeros()) as u64
    }
}

/// Sizes in words of scratch.
pub mod words {
    /// What threads need for each operation, besides the machine's cells.
    pub const PER_OP: usize = 5;
    /// The cells of a counted run, before its ring.
    pub const RUN: usize = 3;
    /// The backtracking stack for an empty text.
    pub const STACK: usize = 2048;
    /// What each byte of text adds to the backtracking stack.
    pub const STACK_PER_BYTE: usize = 2;

    /// The bits in the ring of a run of at least `min` code points.
    pub const fn ring_bits(min: u32) -> u32 {
        (u32::MAX >> (min | 31).leading_zeros()).saturating_add(1)
    }
}

/// Splits a section off the front of `bytes`.
#[inline]
pub(super) fn section(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

/// The map from code points to classes.
pub(super) struct Alphabet<'a> {
    pub ascii: &'a [u8; 128],
    pub ranges: &'a [[u8; 4]],
}

impl<'a> Alphabet<'a> {
    /// The alphabet of `program`, and its passes.
    #[inline(always)]
    pub fn split(program: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (ascii, rest) = program.split_first_chunk()?;
        let (ranges, passes) = section(rest)?;
        Some((Self { ascii, ranges: ranges.as_chunks().0 }, passes))
    }

    /// Takes the first code point off `text`, and gives its class.
    #[inline(always)]
    pub fn take(&self, text: &mut &[u8], steps: &mut u64) -> usize {
        if let [byte, rest @ ..] = *text
            && let Some(&class) = self.ascii.get(usize::from(*byte))
        {
            *text = rest;
            return class.into();
        }
        let point;
        (point, *text) = super::utf8::first(text).unwrap_or_default();
        self.search(point, steps)
    }

    /// The class of a code point past ASCII. Its price is added to `steps`.
    #[inline(always)]
    pub fn search(&self, point: u32, steps: &mut u64) -> usize {
        *steps = steps.wrapping_add(cost::classify(self.ranges.len()));
        self.class_in_ranges(point)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn class_in_ranges(&self, point: u32) -> usize {
        const CLASS: u32 = (1 << CLASS_BITS) - 1;
        let key = point << CLASS_BITS | CLASS;
        let mut ranges = self.ranges;
        if cfg!(not(target_os = "none")) {
            ranges = self.ranges_near(point).unwrap_or(ranges);
        }
        let range = match ranges {
            [sole] if cfg!(not(target_os = "none")) => Some(sole),
            _ => ranges
                .get(ranges.partition_point(|it| u32::from_le_bytes(*it) <= key).wrapping_sub(1)),
        };
        range.map_or(EDGE, |range| (u32::from_le_bytes(*range) & CLASS) as usize)
    }

    /// The ranges that may hold `point`, if the index says.
    #[inline(always)]
    fn ranges_near(&self, point: u32) -> Option<&'a [[u8; 4]]> {
        let index = self.ranges.first_chunk::<INDEX_ENTRIES>()?;
        let entries = index.get((point / INDEXED_POINTS) as usize..)?.first_chunk()?;
        // Where there is no index, these are ranges, and too large to be positions.
        let [first, last] = entries.map(|entry| u32::from_le_bytes(entry) as usize);
        self.ranges.get(first..last.wrapping_add(1))
    }
}
