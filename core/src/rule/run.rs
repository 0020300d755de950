//! The instruction loop. Control flow and the commonest operations are done in place.

use super::code::{Arithmetic, Binary, Control, Instruction, Op, Program, Unary, admits, mode};
use super::interpreter::{Interpreter, Sources};
use super::value::{Slot, kind};
use super::{Interruption, RuleInputs, RuleValue, RunError, cost, number, time};
use crate::json::TokenId;
use crate::linked::{RULE_COLLECTIONS, RULE_NUMBERS, RULE_TIMES};
use crate::{Budget, Limit};

impl<'a> Interpreter<'a> {
    /// An interpreter for `program`, with its code and its slots.
    #[inline(always)]
    pub(super) fn new(
        program: &'a [u8],
        inputs: &'a RuleInputs<'a>,
        scratch: &'a mut [u32],
        budget: &'a mut Budget,
    ) -> Result<(Self, &'a [u8], &'a mut [Slot]), Limit> {
        let Program { slots, code, pool } = Program::read(program).ok_or(Limit::Image)?;
        let (slots, heap) =
            scratch.split_at_mut_checked(slots * cost::SLOT_WORDS).ok_or(Limit::Workspace)?;
        let interpreter = Self {
            sources: Sources { inputs, pool },
            heap,
            top: 0,
            budget,
            stopped: None,
            #[cfg(feature = "extended-rules")]
            secrets: None,
        };
        Ok((interpreter, code, slots.as_chunks_mut().0))
    }

    #[inline(never)]
    pub(super) fn run(
        &mut self,
        code: &[u8],
        slots: &mut [Slot],
    ) -> Result<RuleValue, Interruption> {
        let mut a = RuleValue::NULL;
        let mut ahead = code;
        while !ahead.is_empty() && self.stopped.is_none() {
            self.budget.spend(cost::INSTRUCTION)?;
            let at = code.len() - ahead.len();
            let (instruction, rest) = Instruction::split(ahead).ok_or(Limit::Image)?;
            ahead = rest;
            let x = self.operand(instruction, at, a, slots);
            let own = usize::from(instruction.detail());
            let control = match instruction.op().ok_or(Limit::Image)? {
                Op::Control(control) => control,
                Op::Unary(operation) => {
                    let result = self.unary(operation, x);
                    a = self.value_or_halt(result);
                    continue;
                }
                Op::Binary(operation) => {
                    let (left, right) =
                        if instruction.mode() & mode::SWAPPED == 0 { (a, x) } else { (x, a) };
                    a = self.binary(operation, instruction.detail(), left, right);
                    continue;
                }
                #[cfg(feature = "extended-rules")]
                Op::Function(function) => {
                    let result = self.call(function, x, slots.get(own..).unwrap_or_default());
                    a = self.value_or_halt(result);
                    continue;
                }
                #[cfg(not(feature = "extended-rules"))]
                Op::Function(_) => return Err(Limit::Image.into()),
            };
            let jumps = match control {
                Control::Load => {
                    a = x;
                    continue;
                }
                Control::Store => {
                    *slots.get_mut(own).ok_or(Limit::Image)? = x.to_words();
                    continue;
                }
                Control::Jump => true,
                Control::Check => {
                    a = x;
                    x.kind() == kind::ERROR
                }
                Control::Test => {
                    a = if x.kind() == kind::BOOL { x } else { RuleValue::error(x.type_error()) };
                    x.kind() != kind::BOOL
                }
                Control::Unless => x.bits == 0,
                logic @ (Control::All | Control::Any) => {
                    let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                    a = merge(RuleValue::from_words(*slot), x, logic == Control::Any);
                    *slot = a.to_words();
                    a.as_bool() == Some(logic == Control::Any)
                }
                Control::Sum => {
                    let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                    *slot = self.binary(Binary::ADD, 0, RuleValue::from_words(*slot), x).to_words();
                    continue;
                }
                Control::Append if !RULE_COLLECTIONS => return Err(Interruption::NOT_LINKED),
                Control::Append => {
                    let slot = slots.get_mut(own).ok_or(Limit::Image)?;
                    *slot = self.append(RuleValue::from_words(*slot), x)?.to_words();
                    continue;
                }
                Control::Begin => {
                    let [result, cursor, _] = frame(slots, own)?;
                    if !x.is_container() {
                        *result = RuleValue::error(x.type_error()).to_words();
                    }
                    *cursor = self.cursor(x);
                    true
                }
                #[cfg(not(feature = "extended-rules"))]
                Control::NextEntry | Control::IfPresent => return Err(Limit::Image.into()),
                #[cfg(feature = "extended-rules")]
                Control::IfPresent => {
                    a = x;
                    !x.is_none()
                }
                #[cfg(feature = "extended-rules")]
                Control::NextEntry => {
                    let [result, cursor, item, key] = frame(slots, own)?;
                    self.release(cursor, instruction.mode());
                    let next = typed(self.next_entry(cursor, key), instruction.mode());
                    (a, *item) = (RuleValue::from_words(*result), next.to_words());
                    next.kind() != kind::END
                }
                Control::Next => {
                    let [result, cursor, item] = frame(slots, own)?;
                    self.release(cursor, instruction.mode());
                    let next = typed(self.next(cursor), instruction.mode());
                    (a, *item) = (RuleValue::from_words(*result), next.to_words());
                    next.kind() != kind::END
                }
            };
            if jumps {
                ahead = code.get(instruction.jump()..).ok_or(Limit::Image)?;
            }
        }
        self.stopped.map_or(Ok(a), Err)
    }
}

/// The slots of a loop.
#[inline]
fn frame<const N: usize>(slots: &mut [Slot], first: usize) -> Result<&mut [Slot; N], Limit> {
    slots.get_mut(first..).and_then(<[Slot]>::first_chunk_mut).ok_or(Limit::Image)
}

/// CEL's commutative `&&` or `||`: the decisive bool beats an error, and an error the other bool.
#[inline]
fn merge(so_far: RuleValue, next: RuleValue, decisive: bool) -> RuleValue {
    match (so_far.as_bool(), next.as_bool()) {
        (Some(a), Some(b)) => RuleValue::bool(if decisive { a || b } else { a && b }),
        (Some(a), None) if a != decisive => RuleValue::error(next.type_error()),
        (None, Some(b)) if b == decisive => next,
        _ => so_far,
    }
}

#[inline]
fn typed(value: RuleValue, flags: u8) -> RuleValue {
    if !RULE_NUMBERS || flags & mode::AS_DOUBLE == 0 { value } else { number::as_double(value) }
}

impl Interpreter<'_> {
    /// Frees what the last turn of a loop built, if `flags` say so.
    #[inline(always)]
    fn release(&mut self, cursor: &Slot, flags: u8) {
        if flags & mode::RELEASE != 0 {
            self.top = RuleValue::from_words(*cursor).high() as usize;
        }
    }

    #[inline(always)]
    fn operand(
        &mut self,
        instruction: Instruction<'_>,
        at: usize,
        accumulator: RuleValue,
        slots: &[Slot],
    ) -> RuleValue {
        let (flags, payload) = (instruction.mode(), instruction.payload);
        let base = match flags & mode::SOURCE {
            mode::ACCUMULATOR => accumulator,
            mode::SLOT => match slots.get(usize::from(instruction.base())) {
                Some(slot) => RuleValue::from_words(*slot),
                None => return self.halt(Limit::Image.into()),
            },
            mode::DOCUMENT => RuleValue::at(kind::MAP, instruction.base(), TokenId::ROOT.word(), 0),
            mode::CONSTANT => {
                return RuleValue::from_bytes(payload)
                    .unwrap_or_else(|| self.halt(Limit::Image.into()));
            }
            _ if !RULE_TIMES => return self.halt(Interruption::NOT_LINKED),
            _ => return time::now(self.sources.inputs.now),
        };
        match base.kind() {
            _ if payload.is_empty() => base,
            kind::MAP => typed(self.follow(base, payload, flags, at), flags),
            kind::ERROR => base,
            _ => RuleValue::error(RunError::in_path(base.type_error().kind(), at, 1)),
        }
    }

    /// Does the common operations on two ints or two strings in place.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn binary(&mut self, operation: Binary, detail: u8, a: RuleValue, b: RuleValue) -> RuleValue {
        let int = match (operation, number::ints(a, b)) {
            (Binary::Equal, Some((a, b))) => return RuleValue::bool((a == b) != (detail != 0)),
            (Binary::Order, Some((a, b))) => return RuleValue::bool(admits(detail, a.cmp(&b))),
            (Binary::Equal, None) if a.kind() == kind::TEXT && b.kind() == kind::TEXT => {
                return RuleValue::bool(self.same_text(a, b) != (detail != 0));
            }
            (Binary::ADD, Some((a, b))) => a.checked_add(b),
            (Binary::MULTIPLY, Some((a, b))) => a.checked_mul(b),
            _ => None,
        };
        int.map(RuleValue::int).unwrap_or_else(|| {
            let result = self.any_binary(operation, detail, a, b);
            self.value_or_halt(result)
        })
    }

    #[inline(never)]
    fn unary(&mut self, operation: Unary, x: RuleValue) -> Result<RuleValue, Interruption> {
        self.budget.spend(cost::OPERATION)?;
        let is_text = x.kind() == kind::TEXT;
        match operation {
            Unary::Not if x.kind() == kind::BOOL => Ok(RuleValue::bool(x.bits == 0)),
            Unary::ToInt | Unary::ToDouble if !RULE_NUMBERS => Err(Interruption::NOT_LINKED),
            Unary::Timestamp | Unary::Duration if !RULE_TIMES => Err(Interruption::NOT_LINKED),
            Unary::LowerAscii if !RULE_COLLECTIONS => Err(Interruption::NOT_LINKED),
            Unary::Negate if RULE_TIMES && x.kind() == kind::DURATION => {
                time::arithmetic(Arithmetic::Subtract, RuleValue::NO_TIME, x)
            }
            Unary::Negate | Unary::Abs => self.change_sign(x, operation == Unary::Abs),
            Unary::Size if is_text => self.count_characters(x),
            Unary::Size if x.is_container() => Ok(RuleValue::int(x.count().into())),
            Unary::ToInt => self.convert_to_int(x),
            Unary::ToDouble => self.convert_to_double(x),
            Unary::Timestamp if x.kind() == kind::TIMESTAMP => Ok(x),
            Unary::Duration if x.kind() == kind::DURATION => Ok(x),
            Unary::Timestamp if x.kind() == kind::INT => Ok(time::timestamp(x.bits as i64, 0)?),
            Unary::Timestamp | Unary::Duration if is_text => {
                self.budget.spend(cost::parse(self.text(x)))?;
                Ok(if operation == Unary::Timestamp {
                    time::parse_timestamp(self.text(x))?
                } else {
                    time::parse_duration(self.text(x))?
                })
            }
            Unary::LowerAscii if is_text => self.join_texts(x, RuleValue::pooled_text(0, 0), true),
            Unary::Not | Unary::Size | Unary::Timestamp | Unary::Duration | Unary::LowerAscii => {
                Err(Interruption::Error(x.type_error()))
            }
        }
    }

    // On a device its one caller is not inlined, and one frame takes less stack than two.
    #[cfg_attr(target_os = "none", inline(always))]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn any_binary(
        &mut self,
        operation: Binary,
        detail: u8,
        a: RuleValue,
        b: RuleValue,
    ) -> Result<RuleValue, Interruption> {
        self.budget.spend(cost::OPERATION)?;
        if a.kind() == kind::ERROR {
            return Ok(a);
        }
        if b.kind() == kind::ERROR {
            return Ok(b);
        }
        let both = |kind| a.kind() == kind && b.kind() == kind;
        match operation {
            Binary::Equal => Ok(RuleValue::bool(self.equal(a, b)? != (detail != 0))),
            Binary::Order => {
                Ok(RuleValue::bool(self.order(a, b)?.is_some_and(|order| admits(detail, order))))
            }
            Binary::Index | Binary::Search(_) if !RULE_COLLECTIONS => Err(Interruption::NOT_LINKED),
            Binary::ADD if !RULE_COLLECTIONS && (both(kind::TEXT) || both(kind::LIST)) => {
                Err(Interruption::NOT_LINKED)
            }
            Binary::ADD if RULE_COLLECTIONS && both(kind::TEXT) => self.join_texts(a, b, false),
            Binary::ADD if RULE_COLLECTIONS && both(kind::LIST) => self.join_lists(a, b),
            Binary::Arithmetic(operation @ (Arithmetic::Add | Arithmetic::Subtract))
                if RULE_TIMES && matches!(a.kind(), kind::TIMESTAMP | kind::DURATION) =>
            {
                time::arithmetic(operation, a, b)
            }
            Binary::Arithmetic(operation) => self.arithmetic(operation, a, b),
            Binary::In => self.holds(b, a).map(RuleValue::bool),
            Binary::Index if detail == 0 || !RULE_NUMBERS => self.index(a, b),
            Binary::Index => self.index(a, b).map(number::as_double),
            Binary::Search(search) if both(kind::TEXT) => {
                Ok(RuleValue::bool(self.search(search, a, b)?))
            }
            Binary::Search(_) => Err(Interruption::Error(a.type_error_with(b))),
        }
    }
}
