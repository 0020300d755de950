//! The instruction loop. Control flow and the commonest operations are done in place.

use super::code::{Instruction, Program, mode, op};
use super::memory::{Memory, Sources};
use super::value::kind;
use super::{Facts, Fault, Stop, Value, cost, number, time};
use crate::json::TokenId;
use crate::{Budget, Limit};

type Slot = [u32; cost::SLOT_WORDS];

#[inline]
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
    let mut memory = Memory { sources: Sources { facts, pool }, heap, top: 0, budget };
    let mut a = Value::NULL;
    let mut ahead = code;
    while !ahead.is_empty() {
        memory.budget.spend(cost::INSTRUCTION)?;
        let at = code.len() - ahead.len();
        let (instruction, rest) = Instruction::split(ahead).ok_or(Limit::Image)?;
        ahead = rest;
        let x = memory.operand(&instruction, at, a, slots)?;
        let own = slots.get_mut(usize::from(instruction.detail)..).unwrap_or_default();
        let jumps = match (instruction.op, own) {
            (op::LOAD, _) => {
                a = x;
                false
            }
            (op::STORE, [slot, ..]) => {
                *slot = x.to_words();
                false
            }
            (op::JUMP, _) => true,
            (op::CHECK, _) => {
                a = x;
                x.kind() == kind::ERROR
            }
            (op::TEST, _) => {
                a = if x.kind() == kind::BOOL { x } else { Value::error(x.misuse()) };
                x.kind() != kind::BOOL
            }
            (op::UNLESS, _) => x.bits == 0,
            (op::ALL | op::ANY, [slot, ..]) => {
                let decisive = instruction.op == op::ANY;
                a = merge(Value::from_words(*slot), x, decisive);
                *slot = a.to_words();
                a.as_bool() == Some(decisive)
            }
            (op::SUM, [slot, ..]) => {
                let sum = Value::from_words(*slot);
                *slot = match number::ints(sum, x).and_then(|(a, b)| a.checked_add(b)) {
                    Some(sum) => Value::int(sum),
                    None => absorb(memory.binary(op::ADD, 0, sum, x))?,
                }
                .to_words();
                false
            }
            (op::APPEND, [slot, ..]) => {
                *slot = absorb(memory.append(Value::from_words(*slot), x))?.to_words();
                false
            }
            (op::BEGIN, [result, cursor, ..]) => {
                if !x.is_container() {
                    *result = Value::error(x.misuse()).to_words();
                }
                *cursor = memory.cursor(x).to_words();
                true
            }
            (op::NEXT, [result, cursor, item, ..]) => {
                let mut moved = Value::from_words(*cursor);
                if instruction.mode & mode::RELEASE != 0 {
                    memory.top = moved.high() as usize;
                }
                let next = memory.next(&mut moved)?;
                a = next.map_or(Value::from_words(*result), |item| typed(item, &instruction));
                (*cursor, *item) = (moved.to_words(), a.to_words());
                next.is_some()
            }
            (op::EQUAL.., _) => {
                let (left, right) =
                    if instruction.mode & mode::SWAPPED == 0 { (a, x) } else { (x, a) };
                a = match memory.quick(&instruction, left, right)? {
                    Some(value) => value,
                    None => absorb(memory.binary(instruction.op, instruction.detail, left, right))?,
                };
                false
            }
            (other, _) => {
                a = absorb(memory.unary(other, x))?;
                false
            }
        };
        if jumps {
            ahead = code.get(usize::from(instruction.jump)..).ok_or(Limit::Image)?;
        }
    }
    Ok(a)
}

/// Makes a fault a value, which logic may yet absorb.
#[inline]
fn absorb(result: Result<Value, Stop>) -> Result<Value, Stop> {
    match result {
        Err(Stop::Fault(fault)) => Ok(Value::error(fault)),
        other => other,
    }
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
fn typed(value: Value, instruction: &Instruction<'_>) -> Value {
    if instruction.mode & mode::AS_DOUBLE == 0 { value } else { number::as_double(value) }
}

impl Memory<'_> {
    #[inline(always)]
    fn operand(
        &mut self,
        instruction: &Instruction<'_>,
        at: usize,
        accumulator: Value,
        slots: &[Slot],
    ) -> Result<Value, Stop> {
        let (place, id) = match instruction.mode & mode::SOURCE {
            mode::DOCUMENT => (instruction.base, TokenId::ROOT),
            source @ (mode::ACCUMULATOR | mode::SLOT) => {
                let base = if source == mode::SLOT {
                    Value::from_words(
                        *slots.get(usize::from(instruction.base)).ok_or(Limit::Image)?,
                    )
                } else {
                    accumulator
                };
                if instruction.payload.is_empty() {
                    return Ok(base);
                }
                if base.kind() != kind::MAP {
                    return Ok(Value::error(match base.kind() {
                        kind::ERROR => base.misuse(),
                        _ => Fault::in_path(base.misuse().reason(), at, 1),
                    }));
                }
                (base.place(), TokenId(base.start()))
            }
            mode::CONSTANT => {
                return Ok(Value::from_bytes(instruction.payload).ok_or(Limit::Image)?);
            }
            _ => return Ok(time::now(self.sources.facts.now)),
        };
        Ok(typed(self.follow(place, id, instruction, at)?, instruction))
    }

    /// The result, if the operation is a common one on two ints or two strings.
    #[inline(always)]
    fn quick(
        &mut self,
        instruction: &Instruction<'_>,
        left: Value,
        right: Value,
    ) -> Result<Option<Value>, Limit> {
        let negated = instruction.detail != 0;
        if let Some((a, b)) = number::ints(left, right) {
            return Ok(match instruction.op {
                op::EQUAL => Some(Value::bool((a == b) != negated)),
                op::ORDER => Some(Value::bool(admits(instruction.detail, a.cmp(&b)))),
                op::ADD => a.checked_add(b).map(Value::int),
                op::MULTIPLY => a.checked_mul(b).map(Value::int),
                _ => None,
            });
        }
        if instruction.op == op::EQUAL && left.kind() == kind::TEXT && right.kind() == kind::TEXT {
            return Ok(Some(Value::bool(self.same_text(left, right)? != negated)));
        }
        Ok(None)
    }

    #[inline(never)]
    fn unary(&mut self, operation: u8, x: Value) -> Result<Value, Stop> {
        self.budget.spend(cost::OPERATION)?;
        match (operation, x.kind()) {
            (op::NOT, kind::BOOL) => Ok(Value::bool(x.bits == 0)),
            (op::NEGATE, kind::DURATION) => time::arithmetic(op::SUBTRACT, Value::NO_TIME, x),
            (op::NEGATE | op::ABS, _) => self.change_sign(x, operation == op::ABS),
            (op::SIZE, kind::TEXT) => self.count_characters(x),
            (op::SIZE, kind::LIST | kind::MAP) => Ok(Value::int(x.count.into())),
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
    fn binary(&mut self, operation: u8, detail: u8, a: Value, b: Value) -> Result<Value, Stop> {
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

#[inline]
fn admits(orders: u8, order: core::cmp::Ordering) -> bool {
    orders >> (order as i8 + 1) & 1 != 0
}
