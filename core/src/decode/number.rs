//! Numbers as scaled integers, which compare exactly with no big numbers and no floating point.

use core::cmp::Ordering;

use crate::division::divide;
use crate::image::decoding::Bound;
use crate::json::double;

/// An exponent beyond this outweighs any count of digits that a text can hold.
const HUGE_EXPONENT: i32 = 1 << 27;

/// A number with its point moved, and the digits after that dropped.
#[derive(Clone, Copy, Default)]
pub(super) struct Scaled {
    size: u64,
    /// Never for zero.
    is_negative: bool,
    /// A digit that was dropped is not zero.
    pub(super) has_fraction: bool,
    /// It is above `u64::MAX`, which `size` then holds.
    is_huge: bool,
}

/// The digits of a valid number, with any point among them, and how many stand before the point
/// once the exponent is applied.
fn split(text: &[u8]) -> (&[u8], i32) {
    let digits = if let [b'-', rest @ ..] = text { rest } else { text };
    let (mut end, mut whole) = (0, None);
    while let Some(byte @ ..=b'9') = digits.get(end) {
        whole = if *byte == b'.' { Some(end) } else { whole };
        end += 1;
    }
    let (digits, tail) = digits.split_at_checked(end).unwrap_or_default();
    let (mut exponent, mut sign) = (0, 1);
    for byte in tail {
        match byte {
            b'-' => sign = -1,
            b'0'..=b'9' => exponent = HUGE_EXPONENT.min(exponent * 10 + i32::from(byte & 15)),
            _ => {}
        }
    }
    (digits, whole.unwrap_or(end) as i32 + sign * exponent)
}

impl Scaled {
    /// [`read`](Self::read), with a shorter way for an integer of a few digits that is not scaled.
    #[inline(always)]
    pub(super) fn of(text: &[u8], is_plain: bool, decimals: u8) -> Self {
        let ([b'0'..=b'9', ..], true, 0, ..=9) = (text, is_plain, decimals, text.len()) else {
            return Self::read(text, decimals);
        };
        let mut size = 0_u32;
        for digit in text {
            size = size * 10 + u32::from(digit & 15);
        }
        Self { size: size.into(), ..Self::default() }
    }

    /// The valid number `text`, times ten to the power of `decimals`.
    #[inline(never)]
    pub(super) fn read(text: &[u8], decimals: u8) -> Self {
        let (mut digits, whole) = split(text);
        let (mut number, mut wanted) = (Self::default(), whole + i32::from(decimals));
        loop {
            let digit = match digits.split_off_first() {
                Some(b'.') => continue,
                Some(digit) => digit & 15,
                None if wanted <= 0 || number.size == 0 || number.is_huge => break,
                None => 0,
            };
            if wanted <= 0 {
                number.has_fraction |= digit != 0;
                continue;
            }
            let (size, overflows) = number.size.wrapping_mul(10).overflowing_add(digit.into());
            number.is_huge |= overflows || number.size > u64::MAX / 10;
            (number.size, wanted) = (if number.is_huge { u64::MAX } else { size }, wanted - 1);
        }
        number.is_negative =
            text.first() == Some(&b'-') && (number.size != 0 || number.has_fraction);
        number
    }

    #[inline]
    pub(super) fn is_exact(&self) -> bool {
        !(self.has_fraction | self.is_huge)
    }

    pub(super) fn compare(&self, bound: &Bound) -> Ordering {
        let is_further = match self.size.cmp(&bound.size.get()) {
            _ if self.is_negative != (bound.is_negative != 0) => true,
            Ordering::Equal if self.is_exact() => return Ordering::Equal,
            order => order.is_ge(),
        };
        if is_further == self.is_negative { Ordering::Less } else { Ordering::Greater }
    }

    /// `step` is below 2^31.
    pub(super) fn is_multiple_of(&self, step: u32) -> bool {
        let (high, low) = ((self.size >> 32) as u32, self.size as u32);
        let rest = match high.checked_rem(step) {
            Some(0) => low.checked_rem(step),
            rest => rest.map(|rest| divide(rest, low, step).1),
        };
        self.is_exact() && rest == Some(0)
    }

    /// Whether two valid numbers are equal, and whole once scaled.
    #[inline(never)]
    pub(super) fn are_equal(one: &[u8], other: &[u8], decimals: u8) -> bool {
        let (one, other) = (Self::read(one, decimals), Self::read(other, decimals));
        one.is_exact()
            && other.is_exact()
            && (one.size, one.is_negative) == (other.size, other.is_negative)
    }

    /// Its two's complement, if it is an integer that `width` bytes hold.
    pub(super) fn to_bits(self, width: usize, is_signed: bool) -> Option<u64> {
        let magnitude = self.size - u64::from(self.is_negative && self.size != 0);
        let fits = magnitude.leading_zeros() as usize + 8 * width >= 64 + usize::from(is_signed);
        let bits = if self.is_negative { !magnitude } else { magnitude };
        (fits && self.is_exact() && (is_signed || !self.is_negative)).then_some(bits)
    }
}

/// The bits of the double nearest to the valid number `text`, unless that is infinite or there
/// are too many digits.
#[inline(never)]
pub(super) fn double_bits(text: &[u8], limbs: &mut [u32; double::LIMBS]) -> Option<u64> {
    let (mut digits, mut magnitude) = split(text);
    while let [zero @ (b'0' | b'.'), rest @ ..] = digits {
        (digits, magnitude) = (rest, magnitude - i32::from(*zero == b'0'));
    }
    while let [rest @ .., b'0' | b'.'] = digits {
        digits = rest;
    }
    let sign = u64::from(text.first() == Some(&b'-')) << 63;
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
            let (text, decimals) = (spelling(&mut random), random.u8(..4));
            let (exact, scaled) =
                (Decimal::new(text.as_bytes()), Scaled::read(text.as_bytes(), decimals));
            let size = if random.bool() { scaled.size } else { random.u64(..) >> random.u32(..64) };
            let is_negative = size != 0 && random.bool();
            let bound = format!("{}{size}e-{decimals}", if is_negative { "-" } else { "" });
            let record = Bound { size: U64::new(size), is_negative: is_negative.into() };
            let order = exact.cmp(&Decimal::new(bound.as_bytes()));
            assert_eq!(scaled.compare(&record), order, "{text} {bound}");

            let whole = Scaled::read(text.as_bytes(), 0);
            assert_eq!(whole.to_bits(8, true).map(|bits| bits as i64), exact.to_i64(), "{text}");
            assert_eq!(whole.to_bits(8, false), exact.to_u64(), "{text}");
            let narrow = exact.to_i64().and_then(|wide| i8::try_from(wide).ok());
            assert_eq!(whole.to_bits(1, true).map(|bits| bits as i8), narrow, "{text}");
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
