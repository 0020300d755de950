//! The operations of a program. `a` is the accumulator, `x` the operand, and `slot` the slot that
//! the instruction's `detail` names.

use bytemuck::Contiguous;

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each family has its own")]
pub enum Op {
    Control(Control),
    Unary(Unary),
    Binary(Binary),
    Function(Function),
}

/// Moves, jumps and loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
pub enum Control {
    /// `a = x`.
    Load,
    /// `slot = x`.
    Store,
    /// Jumps.
    Jump,
    /// `a = x`, and jumps if it is an error.
    Check,
    /// `a = x` if it is a bool; otherwise `a` is an error, and jumps.
    Test,
    /// Jumps if `x` is false.
    Unless,
    /// `a = slot = slot && x`, and jumps if that is false.
    All,
    /// `a = slot = slot || x`, and jumps if that is true.
    Any,
    /// `slot += x`.
    Sum,
    /// Appends `x` to the list in `slot`.
    Append,
    /// Starts a loop over `x`, and jumps. A loop has three slots: its result, cursor and item.
    Begin,
    /// `a` is the loop's result so far. Moves to the next item and jumps, if there is one.
    Next,
    /// As `Next`, and a fourth slot gets the item's index or key. It needs `extended-rules`.
    NextEntry,
    /// `a = x`, and jumps unless it is an optional with no value. It needs `extended-rules`.
    IfPresent,
}

/// `a = operation(x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
#[allow(missing_docs, reason = "CEL's own names")]
pub enum Unary {
    Not,
    Negate,
    Abs,
    Size,
    ToInt,
    ToDouble,
    Timestamp,
    Duration,
    LowerAscii,
}

/// `a = a operation x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `==`, or `!=` if `detail` is 1.
    Equal,
    /// Whether `detail` has bit 0, 1 or 2 set, as `a` is below, at or above `x`.
    Order,
    /// `a in x`.
    In,
    /// `a[x]`; a number is read as a double if `detail` is 1.
    Index,
    /// On numbers and times; `+` also joins strings and lists.
    Arithmetic(Arithmetic),
    /// A test of the string `a`.
    Search(SubstringPlace),
}

/// `+`, `-`, `*`, `/` and `%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
#[allow(missing_docs, reason = "CEL's own names")]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Where a string is looked for in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
#[allow(missing_docs, reason = "CEL's own names")]
pub enum SubstringPlace {
    StartsWith,
    EndsWith,
    Contains,
    /// `x` is the program of a pattern.
    Matches,
}

/// `a = x.function(...)`, with the arguments in the slots from `slot` on. All need the feature
/// `extended-rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
#[allow(missing_docs, reason = "CEL's own names")]
pub enum Function {
    /// `string(x)`.
    ToText,
    /// The number that a string spells, as a double if the argument is true.
    ReadNumber,
    /// `==`, which reads `x` as a number if the argument is one.
    EqualAsNumber,
    /// `==`, which is an error unless `x` is null or of the argument's type.
    EqualAlike,
    /// The map whose keys and values alternate in the list `x`.
    ToMap,
    /// `x[?first]`; a number is read as a double if the second argument is true.
    OptionalIndex,
    HasValue,
    Trim,
    UpperAscii,
    Substring,
    /// `substring` with an end.
    SubstringTo,
    IndexOf,
    Replace,
    Split,
    Join,
    Greatest,
    Least,
    Distinct,
    /// It takes which part, a zone, and a map from the names of zones to their tables.
    TimePart,
    /// Those of the names in `x` that the caller is marked with.
    Marks,
}

/// The most arguments of a [`Function`], beside its operand.
pub const MOST_ARGUMENTS: usize = 3;

impl Function {
    /// How many slots it reads.
    pub const fn arguments(self) -> usize {
        match self {
            Self::ToText
            | Self::ToMap
            | Self::HasValue
            | Self::Trim
            | Self::UpperAscii
            | Self::Greatest
            | Self::Least
            | Self::Distinct
            | Self::Marks => 0,
            Self::ReadNumber
            | Self::EqualAsNumber
            | Self::EqualAlike
            | Self::Substring
            | Self::Join => 1,
            Self::OptionalIndex | Self::SubstringTo | Self::IndexOf | Self::Split => 2,
            Self::Replace | Self::TimePart => 3,
        }
    }
}

/// The first code of each family.
const UNARY: u8 = 16;
const EQUAL: u8 = 32;
const ORDER: u8 = 33;
const IN: u8 = 34;
const INDEX: u8 = 35;
const ARITHMETIC: u8 = 36;
const SEARCH: u8 = 44;
const FUNCTION: u8 = 48;

impl Op {
    /// The byte that stands for it.
    pub const fn code(self) -> u8 {
        match self {
            Self::Control(control) => control as u8,
            Self::Unary(unary) => UNARY + unary as u8,
            Self::Binary(Binary::Equal) => EQUAL,
            Self::Binary(Binary::Order) => ORDER,
            Self::Binary(Binary::In) => IN,
            Self::Binary(Binary::Index) => INDEX,
            Self::Binary(Binary::Arithmetic(arithmetic)) => ARITHMETIC + arithmetic as u8,
            Self::Binary(Binary::Search(search)) => SEARCH + search as u8,
            Self::Function(function) => FUNCTION + function as u8,
        }
    }

    /// The operation that `code` stands for, if any.
    #[inline(always)]
    pub fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            ..UNARY => Self::Control(Control::from_integer(code)?),
            UNARY..EQUAL => Self::Unary(Unary::from_integer(code - UNARY)?),
            EQUAL => Self::Binary(Binary::Equal),
            ORDER => Self::Binary(Binary::Order),
            IN => Self::Binary(Binary::In),
            INDEX => Self::Binary(Binary::Index),
            ARITHMETIC..SEARCH => {
                Self::Binary(Binary::Arithmetic(Arithmetic::from_integer(code - ARITHMETIC)?))
            }
            SEARCH..FUNCTION => {
                Self::Binary(Binary::Search(SubstringPlace::from_integer(code - SEARCH)?))
            }
            FUNCTION.. => Self::Function(Function::from_integer(code - FUNCTION)?),
        })
    }
}

impl Binary {
    /// `+`.
    pub const ADD: Self = Self::Arithmetic(Arithmetic::Add);
    /// `*`.
    pub const MULTIPLY: Self = Self::Arithmetic(Arithmetic::Multiply);
}

impl From<Control> for Op {
    fn from(control: Control) -> Self {
        Self::Control(control)
    }
}

impl From<Unary> for Op {
    fn from(unary: Unary) -> Self {
        Self::Unary(unary)
    }
}

impl From<Binary> for Op {
    fn from(binary: Binary) -> Self {
        Self::Binary(binary)
    }
}

impl From<Function> for Op {
    fn from(function: Function) -> Self {
        Self::Function(function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_stands_for_one_operation() {
        for code in 0..=u8::MAX {
            assert!(Op::from_code(code).is_none_or(|op| op.code() == code), "{code}");
        }
    }
}
