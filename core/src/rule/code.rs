//! The encoding of a program, shared with the compiler. Numbers are little-endian.
//!
//! ```text
//! program      code length: u16, slots: u16, code, pool of constants
//! instruction  op: u8, mode: u8, base: u8, detail: u8, jump: u16, payload length: u16, payload
//! path         names, each as a u16 length and UTF-8; the first only labels the base in messages
//! ```
//!
//! Every instruction has one operand, `x`, which its mode locates. An operand may be a whole path
//! into a document, so `args.a.b == 'c'` is two instructions. The result is the last accumulator.

pub use super::op::{
    Arithmetic, Binary, Control, Function, MOST_ARGUMENTS, Op, SubstringPlace, Unary,
};

/// The most bytes that a number in a document may be spelt with, if a rule is to use it.
pub const LONGEST_NUMBER: usize = crate::json::double::MOST_DIGITS;
/// The most members of two objects that are compared although their keys come in different orders.
pub const WIDEST_SHUFFLED: u32 = 64;

/// Where an operand comes from, in the lowest three bits, and flags.
pub mod mode {
    /// The accumulator. This and the next two are followed along the path in the payload, if any.
    pub const ACCUMULATOR: u8 = 0;
    /// The slot that `base` names.
    pub const SLOT: u8 = 1;
    /// The root of the document whose place is `base`.
    pub const DOCUMENT: u8 = 2;
    /// The value in the payload.
    pub const CONSTANT: u8 = 3;
    /// `now`.
    pub const CLOCK: u8 = 4;
    pub(in crate::rule) const SOURCE: u8 = 7;

    /// A number at the end of the path, or a loop's item, is a double even if it is whole.
    pub const AS_DOUBLE: u8 = 8;
    /// The operand is whether the last name of the path is there and not null.
    pub const PRESENCE: u8 = 16;
    /// The operand is on the left, and the accumulator on the right.
    pub const SWAPPED: u8 = 32;
    /// What the last turn of the loop built is no longer needed.
    pub const RELEASE: u8 = 64;
}

/// The forms of a side of a shortcut: a second statement of a rule that is one comparison.
///
/// The pool starts with the orders that pass, as [`Binary::Order`] takes them, or zero for no shortcut.
/// Two sides follow, each a form and what that form lists. A route is a count and that many names.
pub mod side {
    /// A name that holds the eight bytes of an int.
    pub const INT: u8 = 0;
    /// A name that is the string.
    pub const TEXT: u8 = 1;
    /// A document's place and a route.
    pub const FIELD: u8 = 2;
    /// A list as a field, then a name that holds one or two routes from each item to its factors.
    pub const TOTAL: u8 = 3;
}

/// Whether `orders` has the bit of `order`.
#[inline]
pub(super) fn admits(orders: u8, order: core::cmp::Ordering) -> bool {
    orders >> (order as i8 + 1) & 1 != 0
}

/// The bytes of an instruction before its payload.
pub const HEAD: usize = 8;

/// The head of an instruction. `base` is the operand's slot or document, `detail` the slot that the
/// operation works on or its variant, and `jump` counts from the start of the code.
pub fn head(op: Op, mode: u8, base: u8, detail: u8, jump: u16, payload_length: u16) -> [u8; HEAD] {
    let ([j0, j1], [l0, l1]) = (jump.to_le_bytes(), payload_length.to_le_bytes());
    [op.code(), mode, base, detail, j0, j1, l0, l1]
}

/// One instruction, whose fields are read only when they are needed.
#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    head: &'a [u8; HEAD],
    /// A path or a constant.
    pub(super) payload: &'a [u8],
}

impl<'a> Instruction<'a> {
    /// The instruction that `code` starts with, and the code after it.
    #[inline]
    pub(super) fn split(code: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (head @ &[.., l0, l1], rest) = code.split_first_chunk::<HEAD>()?;
        let (payload, rest) = rest.split_at_checked(u16::from_le_bytes([l0, l1]).into())?;
        Some((Self { head, payload }, rest))
    }

    #[inline]
    pub(super) fn op(self) -> Option<Op> {
        Op::from_code(self.head[0])
    }

    #[inline]
    pub(super) fn mode(self) -> u8 {
        self.head[1]
    }

    #[inline]
    pub(super) fn base(self) -> u8 {
        self.head[2]
    }

    #[inline]
    pub(super) fn detail(self) -> u8 {
        self.head[3]
    }

    #[inline]
    pub(super) fn jump(self) -> usize {
        u16::from_le_bytes([self.head[4], self.head[5]]).into()
    }
}

/// The parts of a program.
pub(super) struct Program<'a> {
    pub(super) slots: usize,
    pub(super) code: &'a [u8],
    pub(super) pool: &'a [u8],
}

impl<'a> Program<'a> {
    #[inline]
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        let (&[c0, c1, s0, s1], rest) = bytes.split_first_chunk()?;
        let (code, pool) = rest.split_at_checked(u16::from_le_bytes([c0, c1]).into())?;
        Some(Self { slots: u16::from_le_bytes([s0, s1]).into(), code, pool })
    }
}

/// The first name of a path, and the rest.
#[inline]
pub(super) fn split_name(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = path.split_first_chunk()?;
    rest.split_at_checked(u16::from_le_bytes(*length).into())
}
