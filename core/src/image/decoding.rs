//! The records that a device decodes calls by. They are laid out as [`layout`](super::layout) says.
//!
//! They say what a host's plans do, in a tenth of the bytes, and also where each value goes in its
//! tool's struct. Integers in a struct are little-endian.

#![allow(missing_docs, reason = "plain fields are named for what they hold")]

use bytemuck::{Contiguous, Pod, Zeroable};

use super::layout::{Ref, U16, U32, U64, records};

/// How a value is held in a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum Form {
    /// It is checked, and the handler does not get it.
    Omitted,
    /// One byte.
    Boolean,
    /// [`Slot::size`] bytes.
    Signed,
    Unsigned,
    /// The nearest double.
    Double,
    /// Up to [`Slot::size`] bytes of UTF-8, none of them zero, and then a zero.
    Text,
    /// Its position among the strings of the `Choices` at [`Slot::inner`], in `size` bytes.
    Choice,
    /// [`Slot::size`] items, then their count in [`count_bytes`], aligned.
    Array,
    Object,
}

/// The width of the count of an array that has room for `capacity` items.
#[inline]
pub const fn count_bytes(capacity: usize) -> usize {
    if capacity > u8::MAX as usize { 2 } else { 1 }
}

/// The memory in which a server keeps the id, the method and the name of a request.
pub const ENVELOPE_WORDS: usize = 74;

/// The bits of [`Slot::flags`].
pub mod slot_flag {
    /// The member must be present.
    pub const REQUIRED: u8 = 1;
    /// The byte at [`Slot::presence`](super::Slot::presence) is one if there is a value but null.
    pub const HAS_PRESENCE: u8 = 2;
    /// The byte after that is one for null.
    pub const HAS_NULL_FLAG: u8 = 4;
    /// Null fits.
    pub const NULLABLE: u8 = 8;
    /// The object's undeclared members are refused, by `additionalProperties` or by the policy.
    pub const NO_ADDITIONAL: u8 = 16;
    pub const CLOSED: u8 = 32;
    /// The array's items are compared with one another.
    pub const DISTINCT: u8 = 64;
    /// The policy added the member.
    pub const ADDED: u8 = 128;
}

/// The last two of the [`Demand::turn`]s, in which the evaluator would find problems. The tool's
/// schema has the first, and each `schema` of the policy one of those between.
pub mod turn {
    pub const ADDED_MEMBERS: u8 = 254;
    pub const UNKNOWN_FIELDS: u8 = 255;
}

records! {
    /// The last bytes of an image for a device.
    struct Directory {
        /// A list of [`DeviceTool`], in the order of the image's tools.
        tools: Ref,
        /// A bit for each of the [`FEATURES`](crate::linked::FEATURES) that the image needs.
        features: U32,
        /// The parts of a device's memory, in their order: the decoded arguments or a piece of a
        /// message, the windows of the rates, the text of a call, and the workspace of a check.
        /// The [`ENVELOPE_WORDS`] lie before the last.
        struct_words: U32,
        window_words: U32,
        text_words: U32,
        /// Without the feature `wide`, and with it.
        workspace_words: [U32; 2],
        /// Nonzero if a rule reads `now`.
        reads_time: u8,
    }

    struct DeviceTool {
        /// Its JSON for `tools/list`, with quotations.
        listing: Ref,
        /// The [`Slot`] of its arguments.
        root: Ref,
        /// A name table of the slots of top-level members that only the policy knows.
        extras: Ref,
        /// The most tokens that a valid call holds at once, and how many there is room for.
        needed_tokens: U16,
        tokens: U16,
        /// The most values with a slot that lie inside one another.
        levels: u8,
        /// Nonzero if rules or guards read the call, so that no token may be given up.
        keeps_tokens: u8,
        /// Where the windows of its rates start, after that of the overall rate.
        first_window: U16,
        /// What rules and guards need. If the evaluator checks the tool, the arena is for the
        /// text of the checked arguments.
        arena_words: U32,
        scratch_words: U32,
    }

    /// One place in a tool's arguments.
    struct Slot {
        /// A [`Form`].
        form: u8,
        flags: u8,
        /// Numbers are compared after their point has moved this far to the right.
        decimals: u8,
        /// Both count from the start of the object or the item that holds the value.
        offset: U16,
        presence: U16,
        /// As its form says. For an object, how many members are required.
        size: U16,
        /// The bytes of an item.
        stride: U16,
        /// An object's name table of slots, or the slot of an array's items.
        inner: Ref,
        /// A list of [`Demand`].
        demands: Ref,
        /// What is written at `offset` before an object is read, and for null. Each run is a `U16`
        /// offset, a byte of length, and that many bytes.
        initial: Ref,
        /// For an object that rules or guards read, a name table of JSON texts. For any other
        /// value, what fits the struct, in words.
        detail: Ref,
    }

    /// One keyword, for one slot.
    struct Demand {
        /// The `Code` of its problem.
        code: u8,
        turn: u8,
        /// The types that it is about. For `type`, those that fail.
        types: u8,
        /// A count, or leads to a [`Bound`], to `Choices` whose numbers are bounds, to a
        /// format or a program, or to the name of a member. `multipleOf` has the scaled number.
        operand: Ref,
        /// What the value must be, in words.
        expects: Ref,
    }

    /// A number that is whole once scaled by [`Slot::decimals`].
    struct Bound {
        size: U64,
        is_negative: u8,
    }
}

impl Slot {
    /// The slot of a value that nothing checks or stores.
    pub const NOTHING: Self = Self {
        form: Form::Omitted as u8,
        flags: 0,
        decimals: 0,
        offset: U16::new(0),
        presence: U16::new(0),
        size: U16::new(0),
        stride: U16::new(0),
        inner: Ref::NONE,
        demands: Ref::NONE,
        initial: Ref::NONE,
        detail: Ref::NONE,
    };
}
