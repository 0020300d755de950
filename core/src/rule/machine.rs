//! The instruction loop. Control flow and the commonest operations are done in place.

use super::code::{Instruction, Program, admits, mode, op};
use super::memory::{Memory, Sources};
use super::value::{Slot, kind};
use super::{Facts, Fault, Stop, Value, cost, number, time};
use crate::json::TokenId;
use crate::{Budget, Limit};

#[inline(never)]
pub(super) fn run(
    program: &[u8],
    facts: &Facts<'_>,
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<Value, Stop> {
    let Program { slots, code, pool } = Program::read(program).ok_or(Limit::Image)?;
    let (slots, heap) =
        scratch.split_at_mut_checked(slots * cost::SLOT_WORDS).ok_or(Limit::Workspace)?;
    let slots: &mut [Slot] = slots.as_chunks_mut().0;
    let mut memory =
        Memory { sources: Sources { facts, pool }, heap, top: 0, budget, stopped: None };
    let mut a = Value::NULL;
    let mut ahead = code;
    while !ahead.is_empty() && memory.stopped.is_none() {
        memory.budget.spend(cost::INSTRUCTION)?;
        let at = code.len() - ahead.len();
        let (instruction, rest) = Instruction::split(ahead).ok_or(Limit::Image)?;
        ahead = rest;
        let x = memory.operand(instruction, at, a, slots);
        let own = usize::from(instruction.detail());
        let jumps = match instruction.op() {
            op::LOAD => {
                a = x;
                continue;
            }
            op::STORE => {
                *slots.get_mut(own).ok_or(Limit::Image)? = x.to_words();
                continue;
            }
            op::JUMP => true,
            op::CHECK => {
                a = x;
                x.kind() == kind::ERROR
            }
            op::TEST => {
                a = if x.kind() == kind::BOOL { x } else { Value::error(x.misuse()) };
                x.kind() != kind::BOOL
            }
            op::UNLESS => x.bits == 0,
            logic @ (op::ALL | op::ANY) => {
                let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                a = merge(Value::from_words(*slot), x, logic == op::ANY);
                *slot = a.to_words();
                a.as_bool() == Some(logic == op::ANY)
            }
            op::SUM => {
                let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                *slot = memory.binary(op::ADD, 0, Value::from_words(*slot), x).to_words();
                continue;
            }
            op::APPEND => {
                let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                *slot = memory.append(Value::from_words(*slot), x)?.to_words();
                continue;
            }
            op::BEGIN => {
                let [result, cursor, _] = frame(slots, own)?;
                if !x.is_container() {
                    *result = Value::error(x.misuse()).to_words();
                }
                *cursor = memory.cursor(x);
                true
            }
            op::NEXT => {
                let [result, cursor, item] = frame(slots, own)?;
                if instruction.mode() & mode::RELEASE != 0 {
                    memory.top = Value::from_words(*cursor).high() as usize;
                }
                let next = typed(memory.next(cursor), instruction.mode());
                (a, *item) = (Value::from_words(*result), next.to_words());
                next.kind() != kind::END
            }
            operation @ op::EQUAL.. => {
                let (left, right) =
                    if instruction.mode() & mode::SWAPPED == 0 { (a, x) } else { (x, a) };
                a = memory.binary(operation, instruction.detail(), left, right);
                continue;
            }
            operation => {
                let result = memory.unary(operation, x);
                a = memory.settle(result);
                continue;
            }
        };
        if jumps {
            ahead = code.get(instruction.jump()..).ok_or(Limit::Image)?;
        }
    }
    memory.stopped.map_or(Ok(a), Err)
}

/// The result, cursor and item of a loop.
#[inline]
fn frame(slots: &mut [Slot], first: usize) -> Result<&mut [Slot; 3], Limit> {
    slots.get_mut(first..).and_then(<[Slot]>::first_chunk_mut).ok_or(Limit::Image)
}

/// CEL's commutative `&&` or `||`: the decisive bool beats an error, and an error the other bool.
#[inline]
fn merge(so_far: Value, next: Value, decisive: bool) -> Value {
    match (so_far.as_bool(), next.as_bool()) {
        (Some(a), Some(b)) => Value::bool(if decisive { a || b } else { a && b }),
        (Some(a), None) if a != decisive => Value::error(next.misuse()),
        (None, Some(b)) if b == decisive => next,
        _ => so_far,
    }
}

#[inline]
fn typed(value: Value, flags: u8) -> Value {
    if flags & mode::AS_DOUBLE == 0 { value } else { number::as_double(value) }
}

impl Memory<'_> {
    #[inline(always)]
    fn operand(
        &mut self,
        instruction: Instruction<'_>,
        at: usize,
        accumulator: Value,
        slots: &[Slot],
    ) -> Value {
        let (flags, payload) = (instruction.mode(), instruction.payload);
        let base = match flags & mode::SOURCE {
            mode::ACCUMULATOR => accumulator,
            mode::SLOT => match slots.get(usize::from(instruction.base())) {
                Some(slot) => Value::from_words(*slot),
                None => return self.halt(Limit::Image.into()),
            },
            mode::DOCUMENT => Value::at(kind::MAP, instruction.base(), TokenId::ROOT.word(), 0),
            mode::CONSTANT => {
                return Value::from_bytes(payload)
                    .unwrap_or_else(|| self.halt(Limit::Image.into()));
            }
            _ => return time::now(self.sources.facts.now),
        };
        match base.kind() {
            _ if payload.is_empty() => base,
            kind::MAP => typed(self.follow(base, payload, flags, at), flags),
            kind::ERROR => base,
            _ => Value::error(Fault::in_path(base.misuse().reason(), at, 1)),
        }
    }

    /// Does the common operations on two ints or two strings in place.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn binary(&mut self, operation: u8, detail: u8, a: Value, b: Value) -> Value {
        let int = match (operation, number::ints(a, b)) {
            (op::EQUAL, Some((a, b))) => return Value::bool((a == b) != (detail != 0)),
            (op::ORDER, Some((a, b))) => return Value::bool(admits(detail, a.cmp(&b))),
            (op::EQUAL, None) if a.kind() == kind::TEXT && b.kind() == kind::TEXT => {
                return Value::bool(self.same_text(a, b) != (detail != 0));
            }
            (op::ADD, Some((a, b))) => a.checked_add(b),
            (op::MULTIPLY, Some((a, b))) => a.checked_mul(b),
            _ => None,
        };
        int.map(Value::int).unwrap_or_else(|| {
            let result = self.any_binary(operation, detail, a, b);
            self.settle(result)
        })
    }

    #[inline(never)]
    fn unary(&mut self, operation: u8, x: Value) -> Result<Value, Stop> {
        self.budget.spend(cost::OPERATION)?;
        match (operation, x.kind()) {
            (op::NOT, kind::BOOL) => Ok(Value::bool(x.bits == 0)),
            (op::NEGATE, kind::DURATION) => time::arithmetic(op::SUBTRACT, Value::NO_TIME, x),
            (op::NEGATE | op::ABS, _) => self.change_sign(x, operation == op::ABS),
            (op::SIZE, kind::TEXT) => self.count_characters(x),
            (op::SIZE, kind::LIST | kind::MAP) => Ok(Value::int(x.count().into())),
            (op::INT, _) => self.convert_to_int(x),
            (op::DOUBLE, _) => self.convert_to_double(x),
            (op::TIMESTAMP, kind::TIMESTAMP) | (op::DURATION, kind::DURATION) => Ok(x),
            (op::TIMESTAMP, kind::INT) => Ok(time::timestamp(x.bits as i64, 0)?),
            (op::TIMESTAMP | op::DURATION, kind::TEXT) => {
                self.budget.spend(cost::parse(self.text(x)))?;
                Ok(match operation {
                    op::TIMESTAMP => time::parse_timestamp(self.text(x))?,
                    _ => time::parse_duration(self.text(x))?,
                })
            }
            (op::LOWER_ASCII, kind::TEXT) => self.join_texts(x, Value::pooled_text(0, 0), true),
            (op::NOT..=op::LOWER_ASCII, _) => Err(Stop::Fault(x.misuse())),
            _ => Err(Limit::Image.into()),
        }
    }

    #[inline(never)]
    fn any_binary(&mut self, operation: u8, detail: u8, a: Value, b: Value) -> Result<Value, Stop> {
        self.budget.spend(cost::OPERATION)?;
        match (operation, a.kind(), b.kind()) {
            (_, kind::ERROR, _) => Ok(a),
            (_, _, kind::ERROR) => Ok(b),
            (op::EQUAL, ..) => Ok(Value::bool(self.equal(a, b)? != (detail != 0))),
            (op::ORDER, ..) => {
                Ok(Value::bool(self.order(a, b)?.is_some_and(|order| admits(detail, order))))
            }
            (op::ADD, kind::TEXT, kind::TEXT) => self.join_texts(a, b, false),
            (op::ADD, kind::LIST, kind::LIST) => self.join_lists(a, b),
            (op::ADD | op::SUBTRACT, kind::TIMESTAMP | kind::DURATION, _) => {
                time::arithmetic(operation, a, b)
            }
            (op::ADD..=op::REMAINDER, ..) => self.arithmetic(operation, a, b),
            (op::IN, ..) => self.holds(b, a).map(Value::bool),
            (op::INDEX, ..) if detail == 0 => self.index(a, b),
            (op::INDEX, ..) => self.index(a, b).map(number::as_double),
            (op::STARTS_WITH..=op::MATCHES, kind::TEXT, kind::TEXT) => {
                Ok(Value::bool(self.search(operation, a, b)?))
            }
            (op::STARTS_WITH..=op::MATCHES, ..) => Err(Stop::Fault(a.misuse_with(b))),
            _ => Err(Limit::Image.into()),
        }
    }
}
