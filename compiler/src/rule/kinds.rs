//! The types of the rule language, as sets, and what each operation takes and gives.
//!
//! An operation is well typed if it takes some of the types that its operands may have. The machine
//! checks the rest.

use std::fmt;
use std::ops::BitOr;

use argwall_core::rule::code::op;

use crate::schema::Types;

/// A set of types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Kinds(u16);

pub(super) const NOTHING: Kinds = Kinds(0);
pub(super) const BOOL: Kinds = Kinds(1);
pub(super) const INT: Kinds = Kinds(2);
pub(super) const DOUBLE: Kinds = Kinds(4);
pub(super) const STRING: Kinds = Kinds(8);
pub(super) const LIST: Kinds = Kinds(16);
pub(super) const MAP: Kinds = Kinds(32);
pub(super) const TIMESTAMP: Kinds = Kinds(64);
pub(super) const DURATION: Kinds = Kinds(128);
pub(super) const NULL: Kinds = Kinds(256);
pub(super) const NUMBER: Kinds = Kinds(INT.0 | DOUBLE.0);
pub(super) const CONTAINER: Kinds = Kinds(LIST.0 | MAP.0);
pub(super) const JSON: Kinds = Kinds(BOOL.0 | NUMBER.0 | STRING.0 | CONTAINER.0 | NULL.0);

/// By bit.
const NAMES: [&str; 9] = [
    "a bool",
    "an int",
    "a double",
    "a string",
    "a list",
    "an object",
    "a timestamp",
    "a duration",
    "null",
];

impl Kinds {
    /// What JSON of these types may be read as. A whole number is an int unless `as_double`.
    pub(super) fn of(types: Types, as_double: bool) -> Self {
        let whole = if as_double { DOUBLE } else { INT };
        let pairs = [
            (Types::NULL, NULL),
            (Types::BOOLEAN, BOOL),
            (Types::INTEGER, whole),
            (Types::FRACTION, DOUBLE),
            (Types::STRING, STRING),
            (Types::ARRAY, LIST),
            (Types::OBJECT, MAP),
        ];
        pairs
            .iter()
            .filter(|(json, _)| types.meets(*json))
            .fold(NOTHING, |all, (_, one)| all | *one)
    }

    pub(super) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether a value of one of these may equal a value of one of `other`.
    pub(super) fn may_equal(self, other: Self) -> bool {
        self.meets(other) || self.meets(NUMBER) && other.meets(NUMBER)
    }
}

impl BitOr for Kinds {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 != 0);
        let names: Vec<&str> = bits.map(|(_, name)| *name).collect();
        match *self {
            NOTHING => f.write_str("a field that takes no value"),
            JSON => f.write_str("a JSON value"),
            _ => f.write_str(&names.join(" or ")),
        }
    }
}

/// What an operation on one value may give; nothing if it takes none of `x`.
pub(super) fn unary(operation: u8, x: Kinds) -> Kinds {
    let given = |taken: Kinds, result| if x.meets(taken) { result } else { NOTHING };
    match operation {
        op::NOT => given(BOOL, BOOL),
        op::NEGATE => Kinds(x.0 & (NUMBER | DURATION).0),
        op::ABS => Kinds(x.0 & NUMBER.0),
        op::SIZE => given(STRING | CONTAINER, INT),
        op::INT => given(NUMBER | STRING | TIMESTAMP, INT),
        op::DOUBLE => given(NUMBER | STRING, DOUBLE),
        op::TIMESTAMP => given(STRING | INT | TIMESTAMP, TIMESTAMP),
        op::DURATION => given(STRING | DURATION, DURATION),
        _ => given(STRING, STRING),
    }
}

/// What an order, arithmetic or a string test may give; nothing if it takes no such pair.
pub(super) fn binary(operation: u8, a: Kinds, b: Kinds) -> Kinds {
    let given =
        |left, right, result| if a.meets(left) && b.meets(right) { result } else { NOTHING };
    let same = |kinds: Kinds| Kinds(a.0 & b.0 & kinds.0);
    let numbers = same(INT) | given(DOUBLE, NUMBER, DOUBLE) | given(NUMBER, DOUBLE, DOUBLE);
    let times = same(DURATION) | given(TIMESTAMP, DURATION, TIMESTAMP);
    match operation {
        op::ORDER if numbers | same(BOOL | STRING | TIMESTAMP | DURATION) == NOTHING => NOTHING,
        op::ORDER => BOOL,
        op::ADD => numbers | times | given(DURATION, TIMESTAMP, TIMESTAMP) | same(STRING | LIST),
        op::SUBTRACT => numbers | times | given(TIMESTAMP, TIMESTAMP, DURATION),
        op::MULTIPLY | op::DIVIDE => numbers,
        op::REMAINDER => same(INT),
        _ => given(STRING, STRING, BOOL),
    }
}
