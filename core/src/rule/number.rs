//! Arithmetic, order and conversion of numbers.
//!
//! A number from a document is an int, or stays text until arithmetic needs a double. Comparisons
//! are exact, and a large number is never rounded unless the rule says `double()`.

use core::cmp::Ordering;

use super::code::{LONGEST_NUMBER, op};
use super::memory::Memory;
use super::value::kind;
use super::{Reason, Stop, Value, cost};
use crate::json::Decimal;
use crate::json::double;
use crate::{Buffer, Limit, Sink};

/// 2^63: the ints are from its negative up to just below it.
const INT_END: f64 = 9_223_372_036_854_775_808.0;
/// 2^53: from here on, doubles skip whole numbers.
const DENSE_END: f64 = 9_007_199_254_740_992.0;
/// Digits that tell any two doubles apart.
const DOUBLE_DIGITS: usize = 17;
/// An integer spelt with this many bytes cannot overflow.
pub(super) const SHORT_INT: u32 = 18;

#[inline]
pub(super) fn ints(a: Value, b: Value) -> Option<(i64, i64)> {
    a.as_int().zip(b.as_int())
}

/// The value of a plainly spelt integer of at most [`SHORT_INT`] bytes.
#[inline]
pub(super) fn short_int(text: &[u8]) -> i64 {
    let (mut size, mut sign) = (0_i64, 1);
    for byte in text {
        match byte {
            b'-' => sign = -1,
            _ => size = size.wrapping_mul(10).wrapping_add(i64::from(byte & 15)),
        }
    }
    size.wrapping_mul(sign)
}

/// The int that equals `number`.
fn whole(number: f64) -> Option<i64> {
    ((-INT_END..INT_END).contains(&number) && number as i64 as f64 == number)
        .then_some(number as i64)
}

/// The double that equals `number`.
fn exact_double(number: i64) -> Option<f64> {
    (whole(number as f64) == Some(number)).then_some(number as f64)
}

/// A double and the digits that it was rounded from, unless some of its whole part was lost.
fn unless_inexact(rounded: (f64, usize)) -> Result<f64, Stop> {
    match rounded {
        (number, _) if number.abs() < DENSE_END => Ok(number),
        (number, _) if number.is_infinite() => Err(Reason::Overflow.into()),
        // Such as 6.02e23: this is how a double of that size is written.
        (number, ..=DOUBLE_DIGITS) if number.abs() >= INT_END => Ok(number),
        _ => Err(Reason::Inexact.into()),
    }
}

/// A value that the schema calls a `number`. An int that no double equals is left as it is.
pub(super) fn as_double(value: Value) -> Value {
    match value.kind() {
        kind::INT => exact_double(value.bits as i64).map_or(value, Value::double),
        kind::HUGE => value.with_kind(kind::DECIMAL),
        _ => value,
    }
}

/// Whether `text` is digits with an optional sign, and if `real`, a fraction and an exponent.
fn is_numeral(text: &[u8], real: bool) -> bool {
    fn unsigned(text: &[u8]) -> &[u8] {
        if let [b'+' | b'-', rest @ ..] = text { rest } else { text }
    }
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        text.get(digits..).filter(|_| digits > 0)
    }
    let mut rest = after_digits(unsigned(text));
    if let (true, Some([b'.', fraction @ ..])) = (real, rest) {
        rest = after_digits(fraction);
    }
    if let (true, Some([b'e' | b'E', exponent @ ..])) = (real, rest) {
        rest = after_digits(unsigned(exponent));
    }
    matches!(rest, Some([]))
}

impl Memory<'_> {
    /// Takes apart a number that is text.
    pub(super) fn decimal(&mut self, value: Value) -> Result<Decimal<'_>, Limit> {
        self.budget.spend(cost::parse(self.text(value)))?;
        Ok(Decimal::new(self.text(value)))
    }

    /// The nearest double to a number that is text, and how many digits that has.
    #[inline(never)]
    fn nearest(&mut self, value: Value) -> Result<(f64, usize), Limit> {
        let text = self.sources.text(value, self.heap);
        self.budget.spend(cost::parse(text))?;
        let decimal = Decimal::new(text);
        let size = double::nearest(&decimal, self.budget)?;
        Ok((if text.starts_with(b"-") { -size } else { size }, decimal.digit_count()))
    }

    /// A number as a double, unless that would lose some of its whole part.
    fn real(&mut self, value: Value) -> Result<f64, Stop> {
        match value.kind() {
            kind::DOUBLE => Ok(f64::from_bits(value.bits)),
            kind::INT => Ok(exact_double(value.bits as i64).ok_or(Reason::Inexact)?),
            kind::DECIMAL | kind::HUGE => unless_inexact(self.nearest(value)?),
            _ => Err(Stop::Fault(value.misuse())),
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn arithmetic(&mut self, operation: u8, a: Value, b: Value) -> Result<Value, Stop> {
        if let Some((a, b)) = ints(a, b) {
            let result = match operation {
                op::ADD => a.checked_add(b),
                op::SUBTRACT => a.checked_sub(b),
                op::MULTIPLY => a.checked_mul(b),
                _ if b == 0 => return Err(Reason::DivisionByZero.into()),
                op::DIVIDE => a.checked_div(b),
                _ => a.checked_rem(b),
            };
            return Ok(Value::int(result.ok_or(Reason::Overflow)?));
        }
        if !(a.is_number() && b.is_number()) {
            return Err(Stop::Fault(a.misuse_with(b)));
        }
        if [a, b].iter().all(|x| matches!(x.kind(), kind::INT | kind::HUGE)) {
            return Err(Reason::Overflow.into());
        }
        let (a, b) = (self.real(a)?, self.real(b)?);
        Ok(Value::double(match operation {
            op::ADD => a + b,
            op::SUBTRACT => a - b,
            op::MULTIPLY => a * b,
            op::DIVIDE => a / b,
            _ => return Err(Reason::WrongType.into()),
        }))
    }

    /// `-x`, or with `only_negatives`, `x.abs()`.
    pub(super) fn change_sign(&mut self, x: Value, only_negatives: bool) -> Result<Value, Stop> {
        if let Some(int) = x.as_int() {
            let changed = if only_negatives { int.checked_abs() } else { int.checked_neg() };
            return Ok(Value::int(changed.ok_or(Reason::Overflow)?));
        }
        if x.kind() == kind::HUGE {
            return Err(Reason::Overflow.into());
        }
        let real = self.real(x)?;
        Ok(Value::double(if only_negatives { real.abs() } else { -real }))
    }

    /// `int(x)`.
    pub(super) fn convert_to_int(&mut self, x: Value) -> Result<Value, Stop> {
        let int = match x.kind() {
            kind::INT | kind::TIMESTAMP => Some(x.bits as i64),
            kind::HUGE => None,
            kind::TEXT => {
                self.require_numeral(x, false)?;
                self.decimal(x)?.to_i64()
            }
            _ => Some(self.real(x)?).filter(|real| real.abs() < INT_END).map(|real| real as i64),
        };
        Ok(Value::int(int.ok_or(Reason::Overflow)?))
    }

    /// `double(x)`.
    pub(super) fn convert_to_double(&mut self, x: Value) -> Result<Value, Stop> {
        match x.kind() {
            kind::DOUBLE => return Ok(x),
            kind::INT => return Ok(Value::double(x.bits as i64 as f64)),
            kind::TEXT => self.require_numeral(x, true)?,
            kind::DECIMAL | kind::HUGE => {}
            _ => return Err(Stop::Fault(x.misuse())),
        }
        let (number, _) = self.nearest(x)?;
        if number.is_infinite() { Err(Reason::Overflow.into()) } else { Ok(Value::double(number)) }
    }

    fn require_numeral(&self, text: Value, real: bool) -> Result<(), Reason> {
        match self.text(text) {
            text if text.len() > LONGEST_NUMBER => Err(Reason::LongNumber),
            text if is_numeral(text, real) => Ok(()),
            _ => Err(Reason::BadNumber),
        }
    }

    /// How one number stands to another; `None` if either is NaN.
    pub(super) fn order_numbers(&mut self, a: Value, b: Value) -> Result<Option<Ordering>, Stop> {
        let plain = |value: Value| match value.kind() {
            kind::DOUBLE => whole(f64::from_bits(value.bits)).map_or(value, Value::int),
            _ => value,
        };
        let (a, b) = (plain(a), plain(b));
        let swapped = a.kind() > b.kind();
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let (int, real) = (a.bits as i64, f64::from_bits(a.bits));
        let order = match (a.kind(), b.kind()) {
            (kind::INT, kind::INT) => Some(int.cmp(&(b.bits as i64))),
            // The double equals no int. Rounding can only meet it at 2^63, from below.
            (kind::INT, kind::DOUBLE) => (int as f64)
                .partial_cmp(&f64::from_bits(b.bits))
                .map(|order| order.then(Ordering::Less)),
            (kind::INT, kind::HUGE) if self.text(b).starts_with(b"-") => Some(Ordering::Greater),
            (kind::INT, kind::HUGE) => Some(Ordering::Less),
            (kind::DOUBLE, kind::DOUBLE) => real.partial_cmp(&f64::from_bits(b.bits)),
            (kind::DOUBLE, _) => match self.nearest(b)? {
                // A tie counts only if arithmetic would have accepted the rounding.
                rounded if rounded.0 == real => real.partial_cmp(&unless_inexact(rounded)?),
                (rounded, _) => real.partial_cmp(&rounded),
            },
            _ => Some(self.order_spellings(a, b)?),
        };
        Ok(if swapped { order.map(Ordering::reverse) } else { order })
    }

    /// How `a`, an int or a number that is text, stands to `b`, which is text.
    #[inline(never)]
    fn order_spellings(&mut self, a: Value, b: Value) -> Result<Ordering, Limit> {
        let mut digits = [0; 20];
        let left = match a.as_int() {
            Some(int) => {
                let mut out = Buffer::new(&mut digits);
                out.text(if int < 0 { "-" } else { "" });
                out.number(int.unsigned_abs());
                out.finish().unwrap_or_default()
            }
            None => self.sources.text(a, self.heap),
        };
        let right = self.sources.text(b, self.heap);
        self.budget.spend(cost::parse(left) + cost::parse(right))?;
        Ok(Decimal::new(left).cmp(&Decimal::new(right)))
    }
}
