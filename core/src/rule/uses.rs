//! Which parts of the interpreter a program can reach, so that a device links no others.
//!
//! The answer may name too many. Were it to name too few, the rule would stop as it does on a bad
//! image, and the call would be `unavailable`.

use super::code::{Arithmetic, Binary, Control, Instruction, Op, Program, Unary, mode, split_name};
use super::place;
use super::value::{RuleValue, kind};

/// What the members with some name can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// Integers only.
    Integer,
    /// Strings or booleans too.
    Scalar,
    /// Containers too, with no fraction among their items.
    Container,
    /// Anything.
    Any,
}

/// The parts beyond logic, loops, and comparing or adding up integers, strings and booleans.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uses {
    /// Fractions, division and conversions.
    pub numbers: bool,
    /// Timestamps and durations.
    pub times: bool,
    /// Searching, joining and indexing strings and lists, and comparing containers.
    pub collections: bool,
}

impl Uses {
    /// Adds what `program` uses. `held` says what the members of the arguments with a name hold.
    pub fn add(&mut self, program: &[u8], held: &dyn Fn(&[u8]) -> Held) {
        let Some(Program { mut code, pool, .. }) = Program::read(program) else { return };
        while let Some((instruction, rest)) = Instruction::split(code) {
            code = rest;
            let operand = self.operand(instruction, pool, held);
            match instruction.op() {
                Some(Op::Control(Control::Append)) | None => self.collections = true,
                Some(Op::Control(_) | Op::Binary(Binary::Order)) => {}
                Some(Op::Unary(Unary::Not | Unary::Size | Unary::Negate | Unary::Abs)) => {}
                Some(Op::Unary(Unary::ToInt | Unary::ToDouble)) => self.numbers = true,
                Some(Op::Unary(Unary::Timestamp | Unary::Duration)) => self.times = true,
                Some(Op::Binary(Binary::Equal)) => {
                    self.collections |= !matches!(operand, Held::Integer | Held::Scalar);
                }
                Some(Op::Binary(Binary::In)) => {
                    let is_constant =
                        instruction.mode() & (mode::SOURCE | mode::SWAPPED) == mode::CONSTANT;
                    self.collections |= !is_constant;
                }
                Some(Op::Binary(Binary::Arithmetic(operation))) => match operation {
                    Arithmetic::Add => self.collections |= operand != Held::Integer,
                    Arithmetic::Subtract | Arithmetic::Multiply => {}
                    Arithmetic::Divide | Arithmetic::Remainder => self.numbers = true,
                },
                Some(Op::Binary(Binary::Index)) => {
                    (self.collections, self.numbers) =
                        (true, self.numbers || instruction.detail() != 0);
                }
                Some(
                    Op::Unary(Unary::LowerAscii) | Op::Binary(Binary::Search(_)) | Op::Function(_),
                ) => {
                    self.collections = true;
                }
            }
        }
    }

    /// What the operand of an instruction can hold. A value that was worked out earlier has had its
    /// uses added by then.
    fn operand(
        &mut self,
        instruction: Instruction<'_>,
        pool: &[u8],
        held: &dyn Fn(&[u8]) -> Held,
    ) -> Held {
        let (flags, mut path, mut name) = (instruction.mode(), instruction.payload, None);
        self.numbers |= flags & mode::AS_DOUBLE != 0;
        match flags & mode::SOURCE {
            mode::CONSTANT => return self.constant(instruction.payload, pool),
            mode::CLOCK => self.times = true,
            mode::DOCUMENT if instruction.base() != place::ARGUMENTS => self.numbers = true,
            _ => {}
        }
        while let Some((step, rest)) = split_name(path) {
            (name, path) = (Some(step), rest);
        }
        let is_callers =
            flags & mode::SOURCE == mode::DOCUMENT && instruction.base() != place::ARGUMENTS;
        match name.map(held) {
            _ if flags & mode::PRESENCE != 0 => Held::Scalar,
            Some(Held::Any) => {
                self.numbers = true;
                Held::Any
            }
            Some(held) if !is_callers => held,
            _ => Held::Any,
        }
    }

    fn constant(&mut self, bytes: &[u8], pool: &[u8]) -> Held {
        let Some(value) = RuleValue::from_bytes(bytes) else { return Held::Any };
        let items = pool.get(value.start() as usize..).unwrap_or_default().chunks(RuleValue::BYTES);
        let count = if value.kind() == kind::LIST { value.count() as usize } else { 0 };
        for (at, one) in [value]
            .into_iter()
            .chain(items.take(count).filter_map(RuleValue::from_bytes))
            .enumerate()
        {
            let is_opaque = one.kind() == kind::MAP || at > 0 && one.kind() == kind::LIST;
            self.numbers |= is_opaque || matches!(one.kind(), kind::DOUBLE..=kind::HUGE);
            self.times |= is_opaque || matches!(one.kind(), kind::TIMESTAMP | kind::DURATION);
            self.collections |= is_opaque;
        }
        match value.kind() {
            kind::INT => Held::Integer,
            kind::LIST | kind::MAP => Held::Container,
            _ => Held::Scalar,
        }
    }
}
