//! A schema's numbers as scaled integers.

use argwall_core::json::Decimal;

use crate::schema::RangeEnd;

/// How many digits `number` has after its point.
pub(super) fn decimals(number: &str) -> i64 {
    let number = Decimal::new(number.as_bytes());
    if number.digit_count() == 0 {
        0
    } else {
        (number.digit_count() as i64 - number.magnitude()).max(0)
    }
}

/// `number` times ten to the power of `decimals`, cut towards zero. It saturates.
pub(super) fn scaled(number: &str, decimals: u8) -> i128 {
    let number = Decimal::new(number.as_bytes());
    let length = (number.magnitude() + i64::from(decimals)).clamp(0, 30) as usize;
    let digits = number.digits().chain(std::iter::repeat(0)).take(length);
    number.sign() as i128 * digits.fold(0, |sum, digit| sum * 10 + i128::from(digit))
}

/// The integer nearest to `bound` that lies within it. `inward` is 1 for a minimum, or else -1.
pub(super) fn innermost_integer(bound: &RangeEnd, inward: i128) -> i128 {
    let (whole, sign) = (scaled(&bound.number, 0), Decimal::new(bound.number.as_bytes()).sign());
    let is_outside =
        if decimals(&bound.number) > 0 { sign as i128 == inward } else { bound.exclusive };
    whole + if is_outside { inward } else { 0 }
}
