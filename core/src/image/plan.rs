//! The records that the one-pass check follows. They are laid out as [`layout`](super::layout) says.
//!
//! A [`Plan`] stands for all the schemas that can apply at one place, and gives a value's *faults*:
//! a word with a bit for each thing that the container around it asked and the value failed. Two
//! bits, in [`fault`], are about the whole call. The others mean something only to that container,
//! whose tests combine them as `anyOf`, `oneOf`, `not` and `if` do.

#![allow(missing_docs, reason = "plain fields are named for what they hold")]

use bytemuck::{Contiguous, Pod, Zeroable};

use super::Image;
use super::layout::{I64, Ref, U32, U64, records};

/// The faults that are about the whole call. After either, the other bits mean nothing.
pub mod fault {
    /// Only the evaluator can say.
    pub const UNSURE: u64 = 1;
    /// The call is invalid, and no repair would mend it. [`UNSURE`] overrides this.
    pub const REFUSED: u64 = 2;
    pub const STOP: u64 = UNSURE | REFUSED;
}

/// A number's *rank* is twice the hundred-millionths in its first eight decimals, plus one if it
/// has more decimals, with its sign. So an odd rank stands for all that lies between its two
/// neighbours, and bounds are compared exactly with no big numbers. Of a large number only the first
/// eight digits count.
pub mod rank {
    pub const DECIMALS: usize = 8;
    /// The rank of 1.
    pub const ONE: i64 = 200_000_000;
    /// A number with more digits before its point is large.
    pub const WHOLE_DIGITS: usize = 10;

    /// The rank of the large number that has so many `whole` digits: eight `leading` ones, then zeros.
    #[inline(always)]
    pub const fn of_large(whole: i64, leading: i64) -> i64 {
        let above = (whole - WHOLE_DIGITS as i64 - 1) * 90_000_000 + leading - 10_000_000;
        ONE * 10_i64.pow(WHOLE_DIGITS as u32) + 2 * above
    }
}

/// The most, either side of zero, that [`Plan::integers`] is for.
pub const LARGEST_INTEGER: i64 = 1_000_000_000_000_000_000;

/// An array can count the items that pass each of two schemas, in the word where an object has its
/// members. Such an item has the counter's unit among its faults.
pub mod counter {
    pub const UNITS: [u64; 2] = [1 << 2, 1 << 33];
    pub const BOTH: u64 = UNITS[0] | UNITS[1];
    /// No array has more items, since each takes two bytes.
    pub const MOST: u64 = (1 << 31) - 1;
}

/// What the evaluator need not find out again of a value, even in a call that is invalid elsewhere.
pub mod vouch {
    /// With no faults, it passes all that can be applied to it.
    pub const PASSES: u8 = 1;
    /// It is a member that some schema which always applies declares.
    pub const DECLARED: u8 = 2;
    /// If it has its plan's required members, it has all that any schema can require.
    pub const COMPLETE: u8 = 4;
}

/// The longest call that starts in the shallow scan.
pub const SHALLOW_BYTES: usize = 1024;

/// How many [`Tag`]s of one object can be followed in turn.
pub const MOST_TAGS: usize = 3;

/// What a [`Test`] asks. Its operand is a count, or leads to what is named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Contiguous)]
#[repr(u8)]
pub enum TestKind {
    /// Nothing: it adds the `U64` to the faults.
    Fail,
    /// Whether a scalar passes the assertion in [`Test::keyword`], whose operand this is.
    Keyword,
    /// Whether a string matches a [`Matcher`].
    Pattern,
    /// Whether a number is whole.
    Whole,
    /// Whether a number is spelt with neither fraction nor exponent.
    Plain,
}

records! {
    /// Each field that ends in `tests` leads to the first [`Test`], or is none for no faults.
    struct Plan {
        /// A string of plain ASCII has no faults if its length, less `min_length`, is below this.
        plain_lengths: U32,
        /// A string of any other length has the faults `length_faults`.
        min_length: U32,
        max_length: U32,
        /// The plain integers that have no faults.
        min_integer: I64,
        max_integer: I64,
        /// Some of those, each as the big-endian word of its at most eight digits: the least, and
        /// how far from it they reach. With none, all are left to the range above.
        least_small_integer: U64,
        small_integers: U64,
        /// Each a [`Container`].
        array: Ref,
        object: Ref,
        /// A [`KeyTable`] of the strings that some schema lists. An entry's `bit` is its faults.
        strings: Ref,
        /// A [`Matcher`], and the faults of another string that it does not match, and of one that it does.
        pattern: Ref,
        pattern_faults: [U64; 2],
        /// The operand of a `format`. Another string that fails it has the faults `length_faults` too.
        format: Ref,
        /// For the other strings.
        string_tests: Ref,
        /// Numbers whose [`rank`] is in this range have no faults.
        min_rank: I64,
        max_rank: I64,
        /// Unless it is zero, that range and the next two lists are only for ranks that it divides.
        step: I64,
        /// Sorted lists of [`IntegerSpan`], for the plain integers, and of [`RankSpan`].
        integers: Ref,
        ranks: Ref,
        /// For the other numbers.
        number_tests: Ref,
        /// For `null`, `false` and `true`.
        literal_tests: [Ref; 3],
        length_faults: u8,
        /// The [`vouch`] bits of a scalar here.
        vouches: u8,
        /// Nonzero if no number has faults.
        takes_any_number: u8,
        /// The node that is asked about here, if there is just one.
        node: Ref,
    }

    /// The integers from `least` up to the next span.
    struct IntegerSpan {
        least: I64,
        faults: U64,
    }

    /// Ranks that no bound or listed number tells apart, and the tests that are left for them.
    struct RankSpan {
        least: I64,
        most: I64,
        tests: Ref,
        /// Nonzero if they give a plain integer no faults.
        takes_plain: u8,
    }

    struct Container {
        /// Leads to the [`Plan`] of each named member.
        keys: KeyTable,
        /// The bits of the members that must be present.
        required: U64,
        /// The plan of the other members or items.
        others: Ref,
        /// For an array, its items. For an object, its members with a [`KeyEntry::tally`].
        min_count: U32,
        max_count: U32,
        /// The faults of a container that lacks a required member, or has another count.
        count_faults: u8,
        /// The faults that it has whatever it holds; only those of [`fault::STOP`].
        faults: u8,
        /// As in [`Plan`].
        vouches: u8,
        /// Nonzero if it compares or counts its items, or has a prefix, patterns or names.
        is_irregular: u8,
        /// Nonzero if its items are compared. If two may be equal, it has the fault in this position,
        /// which is [`fault::UNSURE`] unless a test reads it.
        is_distinct: u8,
        repeat_bit: u8,
        /// Nonzero if it keeps a [`counter`].
        is_counted: u8,
        /// A list of the plans of an array's first items.
        prefix: Ref,
        /// [`KeyPatterns`], for an object's other members.
        patterns: Ref,
        /// The plan of the keys of an object's other members.
        names: Ref,
        /// A [`ContainerTest`], which gives its faults from those of its children.
        tests: Ref,
        /// Nonzero if one of those has a `min_size`.
        tests_size: u8,
        /// The faults that those tests give, a byte each, if they read only the lowest few bits: by
        /// the children's faults, less the two of [`fault::STOP`], and below those the members.
        outcomes: Ref,
        tested_faults: u8,
        tested_members: u8,
        /// A [`Tag`].
        tag: Ref,
        /// The [`SpeltKey`] of the member that is likely to come first.
        first: Ref,
        /// Nonzero for an array that is not irregular.
        is_uniform_array: u8,
        /// The one node whose keywords the evaluator would apply here, if they ask of the container
        /// only a size, required members and distinct items, and give each child one schema.
        sole_node: Ref,
    }

    struct Matcher {
        program: Ref,
        /// Its `ShortTable`, if it has one.
        table: Ref,
    }

    struct KeyPatterns {
        /// A list of [`Matcher`].
        programs: Ref,
        /// A list of [`KeyMatch`]. A key whose matches are not among them is left to the evaluator.
        matches: Ref,
    }

    struct KeyMatch {
        /// A bit for each program that the key matches.
        programs: U64,
        plan: Ref,
    }

    /// A member whose value chooses a simpler [`Container`] for its object.
    struct Tag {
        key: SpeltKey,
        /// Leads to the container for each listed string.
        values: KeyTable,
        /// The containers for any other value, and for none. Where the container with the tag can
        /// serve every object itself, they are none, and only a first member is looked at.
        unlisted: Ref,
        absent: Ref,
        /// Nonzero if it is no member, and the values are those of the object's first key.
        is_first_key: u8,
    }

    /// A step of a decision. Each leads to a test that lies before it in the image, or to none.
    struct Test {
        /// A [`TestKind`].
        question: u8,
        keyword: u8,
        operand: Ref,
        yes: Ref,
        no: Ref,
    }

    /// A [`Test`] for a container. It adds `adds` to the faults, then asks whether some of the bits
    /// of the members present and of the children's faults are as given, and the children enough.
    struct ContainerTest {
        members_mask: U64,
        members: U64,
        /// By how much they may exceed that, where they are a [`counter`].
        more_members: U64,
        faults_mask: U64,
        faults: U64,
        min_size: U32,
        adds: U64,
        yes: Ref,
        no: Ref,
    }

    /// Open addressing over slots that each hold a `Ref` to a [`KeyEntry`].
    struct KeyTable {
        multiplier: U64,
        shift: u8,
        slots: Ref,
    }

    struct KeyEntry {
        /// The name's [`KeyDigest`](super::keys::KeyDigest).
        head: U64,
        tail: U64,
        length: U32,
        /// The member's bit, or zero if its object has too many members to give each one.
        bit: U64,
        /// The faults that the member has whatever its value; none of [`fault::STOP`].
        faults: U64,
        operand: Ref,
        name: Ref,
        /// One for a required member that has no bit.
        tally: u8,
        /// For a member, the [`SpeltKey`] of the one that its schema declares next.
        next: Ref,
    }

    /// A member's entry, and its key as a call most likely spells it: in quotes, then a colon.
    struct SpeltKey {
        entry: KeyEntry,
        /// The bytes of `spelling` in use, or [`UNSPELT`](Self::UNSPELT).
        length: u8,
        spelling: [u8; 32],
    }

    /// What the shallow scan reads. Any call of up to [`SHALLOW_BYTES`] that it can take is within the
    /// tool's limits. It is followed by `count` of [`ShallowMember`], in their likely order.
    struct ShallowCall {
        /// A copy of the plan's, which has no tag and no faults.
        object: Container,
        count: u8,
    }

    /// All that is needed of most members, in one place. It has a bit, and no faults of its own.
    struct ShallowMember {
        /// As in [`SpeltKey`], with a bit for each byte in use.
        spelling: [u8; 32],
        spelt: U32,
        length: u8,
        bit: U64,
        /// Any string has no faults if its bytes, less the first of these, are below the second.
        least_bytes: U32,
        byte_counts: U32,
        plan: Ref,
        /// To a power of two, which is quicker to count in.
        padding: [u8; 7],
    }
}

impl Container {
    /// The fault of an array in which two items may be equal.
    #[inline(always)]
    pub(crate) fn repeat_fault(&self) -> u64 {
        1_u64.wrapping_shl(self.repeat_bit.into())
    }
}

impl ContainerTest {
    /// The test that follows, for a container with these members, faults of children, and size.
    #[inline(always)]
    pub fn next(&self, members: u64, faults: u64, size: usize) -> Ref {
        let excess = (members & self.members_mask.get()).wrapping_sub(self.members.get());
        let difference = u64::from(excess > self.more_members.get())
            | ((faults & self.faults_mask.get()) ^ self.faults.get())
            | u64::from(size < self.min_size.get() as usize);
        Ref::new(core::hint::select_unpredictable(difference == 0, self.yes.get(), self.no.get()))
    }
}

impl ShallowCall {
    /// The object and the members of the one at `place`.
    #[inline(always)]
    pub(crate) fn at(image: Image<'_>, place: Ref) -> Option<(&Container, &[ShallowMember])> {
        let Self { object, count } = image.record(place).ok()?;
        let start = place.get() as usize + size_of::<Self>();
        let end = start.wrapping_add(usize::from(*count) * size_of::<ShallowMember>());
        Some((object, bytemuck::try_cast_slice(image.bytes.get(start..end)?).ok()?))
    }
}

impl ShallowMember {
    /// The one of `all` that `is_sent`. It is likely to be among the first that are `later` than the last.
    #[inline(always)]
    pub(crate) fn find<'a>(
        later: &mut core::slice::Iter<'a, Self>,
        all: &&'a [Self],
        is_sent: impl Fn(&Self) -> bool,
    ) -> Option<&'a Self> {
        if let Some(member) = later.find(|member| is_sent(member)) {
            return Some(member);
        }
        core::hint::cold_path();
        *later = all.iter();
        later.find(|member| is_sent(member))
    }

    /// Whether every string of `length` bytes has no faults.
    #[cfg(has_blocks)]
    #[inline(always)]
    pub(crate) fn takes_bytes(&self, length: usize) -> bool {
        (length as u32).wrapping_sub(self.least_bytes.get()) < self.byte_counts.get()
    }
}

impl SpeltKey {
    /// The length of a key that is empty, too long, or needs escapes.
    pub const UNSPELT: u8 = u8::MAX;
}
