//! Arithmetic, order and conversion of numbers.
//!
//! A number from a document is an int, or stays text until arithmetic needs a double. Comparisons
//! are exact, and a large number is never rounded unless the rule says `double()`.

use core::cmp::Ordering;

use super::code::{Arithmetic, LONGEST_NUMBER};
use super::interpreter::Interpreter;
use super::value::kind;
use super::{Interruption, RuleValue, RunErrorKind, cost};
use crate::json::Decimal;
use crate::json::double;
use crate::linked::RULE_NUMBERS;
use crate::{Buffer, Limit, Sink};

/// 2^63: the ints are from its negative up to just below it.
const INT_END: f64 = 9_223_372_036_854_775_808.0;
/// 2^53: from here on, doubles skip whole numbers.
const DENSE_END: f64 = 9_007_199_254_740_992.0;
/// Digits that tell any two doubles apart.
const DOUBLE_DIGITS: usize = 17;

#[inline]
pub(super) fn ints(a: RuleValue, b: RuleValue) -> Option<(i64, i64)> {
    a.as_int().zip(b.as_int())
}

/// The int that equals `number`.
pub(super) fn whole(number: f64) -> Option<i64> {
    ((-INT_END..INT_END).contains(&number) && number as i64 as f64 == number)
        .then_some(number as i64)
}

/// The double that equals `number`.
fn exact_double(number: i64) -> Option<f64> {
    (whole(number as f64) == Some(number)).then_some(number as f64)
}

/// A double and the digits that it was rounded from, unless some of its whole part was lost.
fn unless_inexact(rounded: (f64, usize)) -> Result<f64, Interruption> {
    match rounded {
        (number, _) if number.abs() < DENSE_END => Ok(number),
        (number, _) if number.is_infinite() => Err(RunErrorKind::Overflow.into()),
        // Such as 6.02e23: this is how a double of that size is written.
        (number, ..=DOUBLE_DIGITS) if number.abs() >= INT_END => Ok(number),
        _ => Err(RunErrorKind::Inexact.into()),
    }
}

/// A value that the schema calls a `number`. An int that no double equals is left as it is.
pub(super) fn as_double(value: RuleValue) -> RuleValue {
    match value.kind() {
        kind::INT => exact_double(value.bits as i64).map_or(value, RuleValue::double),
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

impl Interpreter<'_> {
    /// Takes apart a number that is text.
    pub(super) fn decimal(&mut self, value: RuleValue) -> Result<Decimal<'_>, Limit> {
        self.budget.spend(cost::parse(self.text(value)))?;
        Ok(Decimal::new(self.text(value)))
    }

    /// The nearest double to a number that is text, and how many digits that has.
    #[inline(never)]
    fn nearest(&mut self, value: RuleValue) -> Result<(f64, usize), Limit> {
        let text = self.sources.text(value, self.heap);
        self.budget.spend(cost::parse(text))?;
        let decimal = Decimal::new(text);
        let size = double::nearest(&decimal, self.budget)?;
        Ok((if text.starts_with(b"-") { -size } else { size }, decimal.digit_count()))
    }

    /// A number as a double, unless that would lose some of its whole part.
    fn real(&mut self, value: RuleValue) -> Result<f64, Interruption> {
        match value.kind() {
            _ if !RULE_NUMBERS && value.is_number() => Err(Interruption::NOT_LINKED),
            _ if !RULE_NUMBERS => Err(Interruption::Error(value.type_error())),
            kind::DOUBLE => Ok(f64::from_bits(value.bits)),
            kind::INT => Ok(exact_double(value.bits as i64).ok_or(RunErrorKind::Inexact)?),
            kind::DECIMAL | kind::HUGE => unless_inexact(self.nearest(value)?),
            _ => Err(Interruption::Error(value.type_error())),
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn arithmetic(
        &mut self,
        operation: Arithmetic,
        a: RuleValue,
        b: RuleValue,
    ) -> Result<RuleValue, Interruption> {
        if let Some((a, b)) = ints(a, b) {
            let result = match operation {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
                Arithmetic::Divide | Arithmetic::Remainder if !RULE_NUMBERS => {
                    return Err(Interruption::NOT_LINKED);
                }
                Arithmetic::Divide | Arithmetic::Remainder if b == 0 => {
                    return Err(RunErrorKind::DivisionByZero.into());
                }
                Arithmetic::Divide => a.checked_div(b),
                Arithmetic::Remainder => a.checked_rem(b),
            };
            return Ok(RuleValue::int(result.ok_or(RunErrorKind::Overflow)?));
        }
        if !(a.is_number() && b.is_number()) {
            return Err(Interruption::Error(a.type_error_with(b)));
        }
        if [a, b].iter().all(|x| matches!(x.kind(), kind::INT | kind::HUGE)) {
            return Err(RunErrorKind::Overflow.into());
        }
        if !RULE_NUMBERS {
            return Err(Interruption::NOT_LINKED);
        }
        let (a, b) = (self.real(a)?, self.real(b)?);
        Ok(RuleValue::double(match operation {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            Arithmetic::Divide => a / b,
            Arithmetic::Remainder => return Err(RunErrorKind::WrongType.into()),
        }))
    }

    /// `-x`, or with `only_negatives`, `x.abs()`.
    pub(super) fn change_sign(
        &mut self,
        x: RuleValue,
        only_negatives: bool,
    ) -> Result<RuleValue, Interruption> {
        if let Some(int) = x.as_int() {
            let changed = if only_negatives { int.checked_abs() } else { int.checked_neg() };
            return Ok(RuleValue::int(changed.ok_or(RunErrorKind::Overflow)?));
        }
        if x.kind() == kind::HUGE {
            return Err(RunErrorKind::Overflow.into());
        }
        let real = self.real(x)?;
        Ok(RuleValue::double(if only_negatives { real.abs() } else { -real }))
    }

    /// `int(x)`.
    pub(super) fn convert_to_int(&mut self, x: RuleValue) -> Result<RuleValue, Interruption> {
        let int = match x.kind() {
            kind::INT | kind::TIMESTAMP => Some(x.bits as i64),
            kind::HUGE => None,
            kind::TEXT => {
                self.require_numeral(x, false)?;
                self.decimal(x)?.to_i64()
            }
            _ => Some(self.real(x)?).filter(|real| real.abs() < INT_END).map(|real| real as i64),
        };
        Ok(RuleValue::int(int.ok_or(RunErrorKind::Overflow)?))
    }

    /// `double(x)`.
    pub(super) fn convert_to_double(&mut self, x: RuleValue) -> Result<RuleValue, Interruption> {
        match x.kind() {
            kind::DOUBLE => return Ok(x),
            kind::INT => return Ok(RuleValue::double(x.bits as i64 as f64)),
            kind::TEXT => self.require_numeral(x, true)?,
            kind::DECIMAL | kind::HUGE => {}
            _ => return Err(Interruption::Error(x.type_error())),
        }
        let (number, _) = self.nearest(x)?;
        if number.is_infinite() {
            Err(RunErrorKind::Overflow.into())
        } else {
            Ok(RuleValue::double(number))
        }
    }

    fn require_numeral(&self, text: RuleValue, real: bool) -> Result<(), RunErrorKind> {
        match self.text(text) {
            text if text.len() > LONGEST_NUMBER => Err(RunErrorKind::LongNumber),
            text if is_numeral(text, real) => Ok(()),
            _ => Err(RunErrorKind::BadNumber),
        }
    }

    /// How one number stands to another; `None` if either is NaN.
    pub(super) fn order_numbers(
        &mut self,
        a: RuleValue,
        b: RuleValue,
    ) -> Result<Option<Ordering>, Interruption> {
        if !RULE_NUMBERS {
            return ints(a, b).map(|(a, b)| Some(a.cmp(&b))).ok_or(Interruption::NOT_LINKED);
        }
        let plain = |value: RuleValue| match value.kind() {
            kind::DOUBLE => whole(f64::from_bits(value.bits)).map_or(value, RuleValue::int),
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
    fn order_spellings(&mut self, a: RuleValue, b: RuleValue) -> Result<Ordering, Limit> {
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
