//! Numbers as scaled integers, which compare exactly with no big numbers and no floating point.

use crate::division::divide;
use crate::image::decoding::{self, Bound, SHORT};
use crate::json::double;

/// An exponent beyond this outweighs any count of digits that a text can hold.
const HUGE_EXPONENT: i32 = 1 << 27;

/// A number with its point moved, and the digits after that dropped.
#[derive(Clone, Copy, Default)]
pub(super) struct Scaled {
    size: u64,
    /// It is spelt with a minus, which zero may be.
    has_minus: bool,
    /// A digit that was dropped is not zero.
    pub(super) has_fraction: bool,
    /// It is above `u64::MAX`, which `size` then holds.
    is_huge: bool,
}

/// How many digits of a valid number stand before its point, once the exponent is applied.
#[inline(never)]
fn whole_digits(text: &[u8]) -> i32 {
    // The sign is zero until the exponent begins, and so is the weight once the point has passed.
    let (mut whole, mut weight, mut exponent, mut sign) = (0, 1, 0, 0);
    for &byte in text {
        match byte {
            b'.' => weight = 0,
            b'-' => sign = -sign,
            b'E'.. => sign = 1,
            ..b'0' => {}
            _ if sign == 0 => whole += weight,
            _ => exponent = HUGE_EXPONENT.min(exponent * 10 + i32::from(byte & 15)),
        }
    }
    whole + sign * exponent
}

impl Scaled {
    /// Becomes the valid number `text`, times ten to the power of `decimals`.
    #[inline(never)]
    pub(super) fn read(&mut self, mut text: &[u8], decimals: u8) {
        *self = Self { has_minus: text.first() == Some(&b'-'), ..Self::default() };
        let mut wanted = whole_digits(text) + i32::from(decimals);
        loop {
            let digit = match text {
                [byte @ ..b'E', rest @ ..] => {
                    text = rest;
                    if *byte < b'0' {
                        continue;
                    }
                    byte & 15
                }
                _ if wanted <= 0 || self.size == 0 || self.is_huge => return,
                _ => 0,
            };
            if wanted > 0 {
                self.append(digit);
            } else if digit != 0 {
                self.has_fraction = true;
            }
            wanted -= 1;
        }
    }

    /// The same for an integer with no point or exponent, if it has a few digits and no sign.
    #[inline(always)]
    pub(super) fn read_short(&mut self, text: &[u8]) -> bool {
        let ([b'0'..=b'9', ..], ..=9) = (text, text.len()) else { return false };
        let size = text.iter().fold(0, |size, digit| size * 10 + u32::from(digit & 15));
        *self = Self { size: size.into(), ..Self::default() };
        true
    }

    #[inline(always)]
    pub(super) fn is_short(&self) -> bool {
        self.size < SHORT.into()
    }

    #[inline(never)]
    fn append(&mut self, digit: u8) {
        let low = u64::from(self.size as u32) * 10 + u64::from(digit);
        let high = (self.size >> 32) * 10 + (low >> 32);
        self.size = high << 32 | u64::from(low as u32);
        if high >> 32 != 0 {
            (self.size, self.is_huge) = (u64::MAX, true);
        }
    }

    #[inline(always)]
    fn is_exact(&self) -> bool {
        !(self.has_fraction | self.is_huge)
    }

    /// Its [`decoding::doubled`]; for a number that is not [`SHORT`], one beyond all that are.
    #[inline(always)]
    pub(super) fn doubled(&self) -> i32 {
        decoding::doubled(self.size.min(SHORT.into()) as u32, !self.has_fraction, self.has_minus)
    }

    #[inline(never)]
    pub(super) fn is_within(&self, bound: &Bound) -> bool {
        let (size, is_negative) = (bound.size.get(), bound.is_negative != 0);
        // As a bit of `orders`, for the sizes alone. Zero has either sign.
        let order = if self.size == size && self.is_exact() && size == 0 {
            1
        } else if self.has_minus != is_negative || self.size > size {
            2
        } else if self.size < size {
            0
        } else {
            2 - u8::from(self.is_exact())
        };
        bound.orders >> if self.has_minus { 2 - order } else { order } & 1 != 0
    }

    /// `step` is below 2^31.
    #[inline(never)]
    pub(super) fn is_multiple_of(&self, step: u32) -> bool {
        let rest = ((self.size >> 32) as u32).checked_rem(step);
        self.is_exact() && rest.is_some_and(|rest| divide(rest, self.size as u32, step).1 == 0)
    }

    /// Whether two valid numbers are equal, and whole once scaled.
    #[inline(never)]
    pub(super) fn are_equal(one: &[u8], other: &[u8], decimals: u8) -> bool {
        let (mut first, mut second) = (Self::default(), Self::default());
        first.read(one, decimals);
        second.read(other, decimals);
        first.is_exact()
            && second.is_exact()
            && first.size == second.size
            && (first.has_minus == second.has_minus || first.size == 0)
    }

    /// Its two's complement.
    #[inline(always)]
    pub(super) fn bits(&self) -> u64 {
        if self.has_minus { self.size.wrapping_neg() } else { self.size }
    }

    /// The bits of the double nearest to its quotient by `divisor`. It is exact, and both are
    /// [`SHORT`], so the quotient lies halfway between no two doubles.
    #[inline(never)]
    pub(super) fn quotient_bits(&self, mut divisor: u32) -> u64 {
        let (mut rest, mut top) = (self.size as u32, u32::from(self.has_minus) << 11);
        if rest != 0 {
            // The quotient's leading one adds to the exponent.
            top += 1022;
            while rest >= divisor && divisor.wrapping_sub(1) < SHORT {
                (divisor, top) = (divisor << 1, top + 1);
            }
            while rest < divisor {
                (rest, top) = (rest << 1, top - 1);
            }
        }
        let (mut bits, mut bit) = (u64::from(top) << 52, 1_u64 << 52);
        while rest != 0 && bit != 0 {
            if rest >= divisor {
                (rest, bits) = (rest - divisor, bits + bit);
            }
            (rest, bit) = (rest << 1, bit >> 1);
        }
        bits + u64::from(rest >= divisor)
    }
}

/// The bits of the double nearest to the valid number `text`, unless that is infinite or there
/// are too many digits.
#[inline(never)]
pub(super) fn double_bits(text: &[u8], limbs: &mut [u32; double::LIMBS]) -> Option<u64> {
    let unsigned = crate::format::ascii::skip_byte(text, b'-').unwrap_or(text);
    let end = unsigned.iter().position(|&byte| byte >= b'E').unwrap_or(unsigned.len());
    let (mut digits, mut magnitude) = (crate::memory::part(unsigned, 0, end), whole_digits(text));
    while let [zero @ (b'0' | b'.'), rest @ ..] = digits {
        (digits, magnitude) = (rest, magnitude - i32::from(*zero == b'0'));
    }
    while let [rest @ .., b'0' | b'.'] = digits {
        digits = rest;
    }
    let sign = u64::from(unsigned.len() < text.len()) << 63;
    Some(sign | double::bits_of_digits(digits, magnitude, limbs)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::layout::U64;
    use crate::json::Decimal;

    fn spelling(random: &mut fastrand::Rng) -> String {
        let mut digits = |most: usize| -> String {
            let count = random.usize(1..=most);
            (0..count).map(|_| if random.bool() { '0' } else { random.digit(10) }).collect()
        };
        let (whole, fraction, exponent) = (digits(22), digits(6), digits(2));
        let whole = whole.parse::<u128>().unwrap() >> random.u32(..70);
        let sign = ["", "-"][random.usize(..2)];
        match random.u8(..4) {
            0 => format!("{sign}{whole}"),
            1 => format!("{sign}{whole}.{fraction}"),
            2 => format!("{sign}{whole}e-{exponent}"),
            _ => format!("{sign}{whole}.{fraction}E+{exponent}"),
        }
    }

    #[test]
    fn agrees_with_exact_decimals_and_with_std() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let (text, decimals) = (spelling(&mut random), random.u8(..9));
            let read = |decimals| {
                let mut number = Scaled::default();
                number.read(text.as_bytes(), decimals);
                number
            };
            let (exact, scaled) = (Decimal::new(text.as_bytes()), read(decimals));
            let size = if random.bool() { scaled.size } else { random.u64(..) >> random.u32(..64) };
            let is_negative = size != 0 && random.bool();
            let bound = format!("{}{size}e-{decimals}", if is_negative { "-" } else { "" });
            let order = exact.cmp(&Decimal::new(bound.as_bytes()));
            let own = 1 << (order as i8 + 1);
            for (orders, is_within) in [(own, true), (!own, false)] {
                let record =
                    Bound { size: U64::new(size), is_negative: is_negative.into(), orders };
                assert_eq!(scaled.is_within(&record), is_within, "{text} {bound}");
            }
            if size < SHORT.into() {
                let doubled = decoding::doubled(size as u32, true, is_negative);
                assert_eq!(scaled.doubled().cmp(&doubled), order, "{text} {bound}");
            }
            if scaled.is_exact() && scaled.size < SHORT.into() {
                let bits = scaled.quotient_bits(10_u32.pow(decimals.into()));
                assert_eq!(bits, text.parse::<f64>().unwrap().to_bits(), "{text}");
            }

            let whole = read(0);
            assert!(exact.to_i64().is_none_or(|own| own == whole.bits() as i64), "{text}");
            assert!(exact.to_u64().is_none_or(|own| own == whole.bits()), "{text}");
            let step = random.u32(1..12);
            let divides = exact.to_u64().map(|size| size % u64::from(step) == 0);
            assert!(divides.is_none_or(|divides| divides == whole.is_multiple_of(step)), "{text}");
            assert_eq!(
                double_bits(text.as_bytes(), &mut [7; _]),
                Some(text.parse::<f64>().unwrap().to_bits())
            );
        }
        assert_eq!(double_bits(b"1e999999999999", &mut [0; _]), None);
        assert_eq!(double_bits(b"1e-999999999999", &mut [0; _]), Some(0));
    }
}
