//! The types of the rule language, as sets, and what each operation takes and gives.
//!
//! An operation is well typed if it takes some of the types that its operands may have. The machine
//! checks the rest.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use argwall_core::rule::code::{Arithmetic, Binary, Unary};

use crate::schema::Types;

/// A set of types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct TypeSet(u16);

pub(super) const NOTHING: TypeSet = TypeSet(0);
pub(super) const BOOL: TypeSet = TypeSet(1);
pub(super) const INT: TypeSet = TypeSet(2);
pub(super) const DOUBLE: TypeSet = TypeSet(4);
pub(super) const STRING: TypeSet = TypeSet(8);
pub(super) const LIST: TypeSet = TypeSet(16);
pub(super) const MAP: TypeSet = TypeSet(32);
pub(super) const TIMESTAMP: TypeSet = TypeSet(64);
pub(super) const DURATION: TypeSet = TypeSet(128);
pub(super) const NULL: TypeSet = TypeSet(256);
pub(super) const NUMBER: TypeSet = TypeSet(INT.0 | DOUBLE.0);
pub(super) const CONTAINER: TypeSet = TypeSet(LIST.0 | MAP.0);
pub(super) const JSON: TypeSet = TypeSet(BOOL.0 | NUMBER.0 | STRING.0 | CONTAINER.0 | NULL.0);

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

impl TypeSet {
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

impl BitOr for TypeSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for TypeSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Display for TypeSet {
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
pub(super) fn unary(operation: Unary, x: TypeSet) -> TypeSet {
    let given = |taken: TypeSet, result| if x.meets(taken) { result } else { NOTHING };
    match operation {
        Unary::Not => given(BOOL, BOOL),
        Unary::Negate => TypeSet(x.0 & (NUMBER | DURATION).0),
        Unary::Abs => TypeSet(x.0 & NUMBER.0),
        Unary::Size => given(STRING | CONTAINER, INT),
        Unary::ToInt => given(NUMBER | STRING | TIMESTAMP, INT),
        Unary::ToDouble => given(NUMBER | STRING, DOUBLE),
        Unary::Timestamp => given(STRING | INT | TIMESTAMP, TIMESTAMP),
        Unary::Duration => given(STRING | DURATION, DURATION),
        Unary::LowerAscii => given(STRING, STRING),
    }
}

/// What an order, arithmetic or a string test may give; nothing if it takes no such pair.
pub(super) fn binary(operation: Binary, a: TypeSet, b: TypeSet) -> TypeSet {
    let given =
        |left, right, result| if a.meets(left) && b.meets(right) { result } else { NOTHING };
    let same = |kinds: TypeSet| TypeSet(a.0 & b.0 & kinds.0);
    let numbers = same(INT) | given(DOUBLE, NUMBER, DOUBLE) | given(NUMBER, DOUBLE, DOUBLE);
    let times = same(DURATION) | given(TIMESTAMP, DURATION, TIMESTAMP);
    match operation {
        Binary::Order if numbers | same(BOOL | STRING | TIMESTAMP | DURATION) == NOTHING => NOTHING,
        Binary::Order => BOOL,
        Binary::ADD => {
            numbers | times | given(DURATION, TIMESTAMP, TIMESTAMP) | same(STRING | LIST)
        }
        Binary::Arithmetic(Arithmetic::Subtract) => {
            numbers | times | given(TIMESTAMP, TIMESTAMP, DURATION)
        }
        Binary::Arithmetic(Arithmetic::Multiply | Arithmetic::Divide) => numbers,
        Binary::Arithmetic(Arithmetic::Remainder) => same(INT),
        Binary::Search(_) => given(STRING, STRING, BOOL),
        Binary::Equal | Binary::In => BOOL,
        Binary::Index => given(CONTAINER, INT | STRING, JSON),
    }
}
