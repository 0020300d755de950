//! The records that a device decodes calls by. They are laid out as [`layout`](super::layout) says.
//!
//! They say what a host's plans do, in a tenth of the bytes, and also where each value goes in its
//! tool's struct. Integers in a struct are little-endian.

#![allow(missing_docs, reason = "plain fields are named for what they hold")]

use bytemuck::{Contiguous, Pod, Zeroable};

use super::layout::{Ref, U16, U32, U64, records};

/// What a [`DecodeStep`] does. A test that fails is a problem with the step's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum DecodeAction {
    /// Whatever the value's type, sets the words of the problems that follow to the operand, and
    /// their [`turn`] to the code. Then it refuses the step's types.
    Describe,
    /// The same, but a value that has a problem already goes no further.
    DescribeIfSound,
    /// Compares a signed operand with the bytes of a string, the items of an array, a boolean, or the
    /// [`doubled`] of a number.
    AtLeast,
    AtMost,
    /// The same for an array, unless its items explain why there are too many.
    HasRoom,
    /// The same for a string, which must also hold no NUL.
    FitsBytes,
    FewestCharacters,
    MostCharacters,
    /// The operand is a [`doubled`] number.
    MultipleOf,
    /// The operand leads to packed strings. The value's position among them is what is stored.
    ListedText,
    /// The operand leads to a list of [`doubled`] numbers.
    ListedNumber,
    /// For numbers that may not be [`SHORT`]. The operand leads to a list of [`Bound`], of which one
    /// must hold, or it is the scaled number.
    Within,
    LongMultipleOf,
    /// The operand is how far the point of the items' numbers is moved.
    Distinct,
    /// The operand leads to a name, to a format and its tables, or to a program.
    HasMember,
    Format,
    Pattern,
    /// Makes the nearest double what is stored, if there is one and it is not among those listed.
    Double,
    /// The same for a number that is whole once scaled by the operand. Both are below [`SHORT`].
    Quotient,
    /// Writes the runs that the operand leads to, as [`Inside::initial`] has them.
    Write,
    /// Lets rules and guards see defaults. The operand is a name table of JSON texts.
    Defaults,
}

/// Among [`DecodeStep::types`]: the step is only for a value in doubt. That is an object that lacks a
/// required member, an array whose items may repeat, a string with an escape, or a number that is
/// not [`SHORT`].
pub const IN_DOUBT: u8 = 128;

/// Scaled numbers below this size are compared, and made doubles, in 32 bits.
pub const SHORT: u32 = 1 << 29;

/// Twice a scaled number, and one further from zero if it is not exact. So `> n` is `>= 2n + 1`.
#[inline(always)]
pub const fn doubled(size: u32, is_exact: bool, is_negative: bool) -> i32 {
    let doubled = (2 * size + !is_exact as u32) as i32;
    if is_negative { -doubled } else { doubled }
}

/// The most bytes of a packed name, which follows a byte of length. So it is a blob too.
pub const LONGEST_NAME: usize = 254;

/// Where the [`Directory`] lies.
pub const DIRECTORY: Ref = Ref::new(crate::phrase::TABLE.len() as u32);
const _: () = assert!(crate::phrase::TABLE_START == size_of::<super::layout::Header>());

/// The width of the count of an array that has room for `capacity` items.
#[inline]
pub const fn count_bytes(capacity: usize) -> usize {
    if capacity > u8::MAX as usize { 2 } else { 1 }
}

/// The memory in which a server keeps the id, the method and the name of a request.
pub const ENVELOPE_WORDS: usize = 74;

/// The bits of [`Slot::flags`].
pub mod slot_flag {
    /// The bytes of what is stored: a scalar, an array's count, or the zero after a string.
    pub const WIDTH: u8 = 15;
    /// The member must be present.
    pub const REQUIRED: u8 = 16;
    /// The policy added the member.
    pub const ADDED: u8 = 32;
    /// It is held as UTF-8 and a zero.
    pub const TEXT: u8 = 64;
    /// An [`Inside`](super::Inside) lies just before its steps.
    pub const CONTAINER: u8 = 128;
}

/// The bits of [`Inside::flags`].
pub mod inside_flag {
    /// It is an object, and not an array. The two differ in this bit of their type.
    pub const OBJECT: u8 = 1;
    /// Its items are compared with one another.
    pub const DISTINCT: u8 = 2;
    /// Its undeclared members are refused, by `additionalProperties` or by the policy.
    pub const NO_ADDITIONAL: u8 = 4;
    pub const CLOSED: u8 = 8;
}

/// The last two of the turns in which the evaluator would find problems. The tool's
/// schema has the first, and each `schema` of the policy one of those between.
pub mod turn {
    pub const ADDED_MEMBERS: u8 = 254;
    pub const UNKNOWN_FIELDS: u8 = 255;
}

records! {
    /// Follows the phrases, in an image for a device.
    struct Directory {
        /// The image's.
        length: U32,
        /// A [`DeviceTool`] for each tool, side by side. The header lists none.
        tools: Ref,
        tool_count: U32,
        /// A bit for each of the [`FEATURES`](crate::linked::FEATURES) that the image needs.
        features: U32,
        /// The parts of a device's memory, in their order: the decoded arguments or a piece of a
        /// message, the windows of the rates, the text of a call, and the workspace of a check.
        /// The [`ENVELOPE_WORDS`] lie before the last.
        struct_words: U32,
        window_words: U32,
        text_words: U32,
        /// The sum of them all: without the feature `wide`, and with it.
        memory_words: [U32; 2],
        /// Nonzero if a rule reads `now`.
        reads_time: u8,
    }

    struct DeviceTool {
        /// Its JSON for `tools/list`, with quotations.
        listing: Ref,
        /// Its `ToolRecord`. Unless the evaluator checks the tool, that ends before its `needs`, and
        /// its secrets are packed.
        record: Ref,
        /// The slot of its arguments, as [`Inside::children`] has that of an item.
        root: [u8; 1 + size_of::<Slot>()],
        /// While fewer than `spare_tokens` are held, any valid call still has room.
        spare_tokens: U16,
        tokens: U16,
        /// Nonzero if rules or guards read the call, so that no token may be given up.
        keeps_tokens: u8,
        /// Where the windows of its rates start, after that of the overall rate.
        first_window: U16,
        /// For the defaults that rules and guards see. If the evaluator checks the tool, it is for
        /// the text of the checked arguments.
        arena_words: U32,
    }

    /// One place in a tool's arguments.
    struct Slot {
        flags: u8,
        /// Numbers are compared after their point has moved this far to the right.
        decimals: u8,
        /// Where the value is stored, if it is in the first item of each array around it. For an
        /// array, that is where its count is.
        offset: U16,
        /// A list of [`DecodeStep`], taken once the value has ended.
        steps: Ref,
    }

    /// What lies in an array or an object.
    struct Inside {
        flags: u8,
        /// How many members are required.
        required: U16,
        /// How many items there is room for, and the bytes of each.
        capacity: U16,
        stride: U16,
        /// What is written for the members that may be left out, before any is read. Each run is a
        /// `U16` offset, a byte of length, and that many bytes.
        initial: Ref,
        /// The packed names of the members, each with its [`Slot`]. An item's name
        /// is empty.
        children: Ref,
        /// The same without those that the policy ignores, for messages.
        allowed: Ref,
    }

    struct DecodeStep {
        /// The types that it is about.
        types: u8,
        /// A [`DecodeAction`].
        action: u8,
        /// The `Code` of its problem.
        code: u8,
        operand: Ref,
    }

    /// A number that is whole once scaled by [`Slot::decimals`].
    struct Bound {
        size: U64,
        is_negative: u8,
        /// From the lowest bit up: whether a number may be less, equal or greater.
        orders: u8,
    }
}

impl Inside {
    /// That of a container that nothing checks or stores.
    pub const NOTHING: Self = bytemuck::must_cast([0_u8; size_of::<Self>()]);
}
