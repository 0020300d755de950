//! Exact arithmetic on numbers as they are spelt. Nothing passes through a double.

use core::cmp::Ordering;

use crate::{Budget, Limit, Sink, sort};

/// Beyond this an exponent outweighs any count of digits that a text can hold.
const HUGE: i64 = 1 << 58;
const LIMB: u32 = 100_000_000;
const LIMB_DIGITS: usize = 8;

/// A JSON number, read as `±0.DIGITS × 10^(exponent + point)`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    negative: bool,
    /// The significant digits on either side of the point; both are empty for zero.
    whole: &'a [u8],
    fraction: &'a [u8],
    point: i64,
    exponent_negative: bool,
    exponent: &'a [u8],
}

fn split(text: &[u8], is_separator: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    let mut pieces = text.splitn(2, is_separator);
    (pieces.next().unwrap_or_default(), pieces.next().unwrap_or_default())
}

fn strip_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn without_leading_zeros(mut digits: &[u8]) -> &[u8] {
    while let [b'0', rest @ ..] = digits {
        digits = rest;
    }
    digits
}

fn without_trailing_zeros(mut digits: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    digits
}

impl<'a> Decimal<'a> {
    /// Reads a number that the parser accepted. Every operation is linear in its spelling, but
    /// for [`is_multiple_of`](Self::is_multiple_of).
    pub fn new(spelling: &'a [u8]) -> Self {
        let (negative, unsigned) = strip_sign(spelling);
        let (mantissa, exponent) = split(unsigned, |byte| matches!(byte, b'e' | b'E'));
        let (whole, fraction) = split(mantissa, |byte| *byte == b'.');
        let (mut whole, mut fraction) =
            (without_leading_zeros(whole), without_trailing_zeros(fraction));
        let mut point = whole.len() as i64;
        if whole.is_empty() {
            let significant = without_leading_zeros(fraction);
            point = significant.len() as i64 - fraction.len() as i64;
            fraction = significant;
        } else if fraction.is_empty() {
            whole = without_trailing_zeros(whole);
        }
        let (exponent_negative, exponent) = strip_sign(exponent);
        let exponent = without_leading_zeros(exponent);
        Self { negative, whole, fraction, point, exponent_negative, exponent }
    }

    /// The significant digits, as values from 0 to 9.
    pub fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + use<'a> {
        self.whole.iter().chain(self.fraction).map(|digit| digit & 15)
    }

    /// How many significant digits there are; none for zero.
    pub fn digit_count(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    /// How the number compares with zero.
    pub fn sign(&self) -> Ordering {
        match (self.digit_count(), self.negative) {
            (0, _) => Ordering::Equal,
            (_, true) => Ordering::Less,
            (_, false) => Ordering::Greater,
        }
    }

    /// How many digits stand before the point once the exponent is applied: 1 for `5`, -1 for
    /// `0.05`. It saturates far beyond the length of any text.
    pub fn magnitude(&self) -> i64 {
        self.magnitude_above(&Self::new(&[]))
    }

    /// The difference of two magnitudes. Subtracting digit by digit keeps it exact when both
    /// exponents are huge but close.
    fn magnitude_above(&self, other: &Self) -> i64 {
        let digit = |number: &Self, place: usize| {
            let digit = number.exponent.iter().nth_back(place).map_or(0, |d| i64::from(d & 15));
            if number.exponent_negative { -digit } else { digit }
        };
        let places = (0..self.exponent.len().max(other.exponent.len())).rev();
        let difference = places.fold(0, |sum: i64, place| {
            (sum * 10 + digit(self, place) - digit(other, place)).clamp(-HUGE, HUGE)
        });
        difference + self.point - other.point
    }

    /// Whether it is a whole number, however it is spelt.
    pub fn is_integer(&self) -> bool {
        self.digit_count() == 0 || self.magnitude() >= self.digit_count() as i64
    }

    /// The number, if it is whole and fits.
    pub fn to_i128(&self) -> Option<i128> {
        if self.digit_count() == 0 {
            return Some(0);
        }
        let length = usize::try_from(self.magnitude()).ok().filter(|_| self.is_integer())?;
        let sign = if self.negative { -1 } else { 1 };
        let mut digits = self.digits().chain(core::iter::repeat(0)).take(length);
        digits.try_fold(0_i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add(sign * i128::from(digit))
        })
    }

    /// The number, if it is whole and fits.
    pub fn to_i64(&self) -> Option<i64> {
        let size = self.whole_size()?;
        if self.negative { 0_i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
    }

    /// The number, if it is whole and fits.
    pub fn to_u64(&self) -> Option<u64> {
        self.whole_size().filter(|_| self.sign().is_ge())
    }

    /// The absolute value, with no 128-bit arithmetic for firmware to link.
    fn whole_size(&self) -> Option<u64> {
        if self.digit_count() == 0 {
            return Some(0);
        }
        let (mut size, mut digits) = (0_u64, self.digits());
        for _ in 0..self.magnitude() {
            size = size.checked_mul(10)?.checked_add(digits.next().unwrap_or(0).into())?;
        }
        digits.next().is_none().then_some(size)
    }

    /// Writes a whole number of at most 20 digits without fraction or exponent. False, with
    /// nothing written, for any other number.
    pub fn write_plain_integer(&self, out: &mut impl Sink) -> bool {
        if self.digit_count() == 0 {
            out.text("0");
            return true;
        }
        let fits = self.is_integer() && self.magnitude() <= 20;
        if fits {
            out.text(if self.negative { "-" } else { "" });
            let digits = self.digits().chain(core::iter::repeat(0));
            digits.take(self.magnitude() as usize).for_each(|digit| out.put(&[b'0' + digit]));
        }
        fits
    }

    /// Writes a form that no other number has. Equal numbers share it, unless their exponents run
    /// to more than 17 digits.
    pub fn write_canonical(&self, out: &mut impl Sink) {
        if self.digit_count() == 0 {
            return out.text("0");
        }
        out.text(if self.negative { "-0." } else { "0." });
        out.put(self.whole);
        out.put(self.fraction);
        let mut magnitude = self.magnitude();
        if self.exponent.len() > 17 {
            out.text(if self.exponent_negative { "e-" } else { "e" });
            out.put(self.exponent);
            magnitude = self.point;
        }
        out.text(if magnitude < 0 { "e-" } else { "e" });
        out.number(magnitude.unsigned_abs());
    }

    /// A hash that equal numbers share.
    pub(crate) fn hash(&self) -> u32 {
        if self.digit_count() == 0 {
            return 0;
        }
        let fold = |sum: u32, digit: u8| sum.wrapping_mul(10).wrapping_add(u32::from(digit & 15));
        let exponent = self.exponent.iter().copied().fold(0, fold);
        let exponent = if self.exponent_negative { exponent.wrapping_neg() } else { exponent };
        let seed = sort::mix(u32::from(self.negative), exponent.wrapping_add(self.point as u32));
        self.digits().fold(seed, |hash, digit| sort::mix(hash, digit.into()))
    }

    /// Scratch words that dividing by this number needs.
    pub fn divisor_scratch(&self) -> usize {
        2 * (self.digit_count() / LIMB_DIGITS + 2)
    }

    /// The most steps that dividing by this number takes: a fixed part, and a part for each digit
    /// of the dividend.
    pub fn divisor_steps(&self) -> (u64, u64) {
        let count = self.digit_count() as u64;
        let per_digit = if count <= 18 { 8 } else { 12 * self.divisor_scratch() as u64 };
        (per_digit.saturating_mul(4 * count), per_digit)
    }

    /// Whether dividing by `divisor` leaves a whole number.
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn is_multiple_of(
        &self,
        divisor: &Self,
        scratch: &mut [u32],
        budget: &mut Budget,
    ) -> Result<bool, Limit> {
        if self.digit_count() == 0 {
            return Ok(true);
        }
        // With both as integers that do not end in zero, the question is whether the divisor
        // divides `digits × 10^zeros`.
        let zeros = self.magnitude_above(divisor) - self.digit_count() as i64
            + divisor.digit_count() as i64;
        if zeros < 0 {
            return Ok(false);
        }
        // Zeros only supply factors of 2 and 5, and n digits hold fewer than 4n of either.
        let zeros = zeros.min(4 * divisor.digit_count() as i64) as usize;
        let per_digit = divisor.divisor_steps().1;
        budget.spend(per_digit.saturating_mul((self.digit_count() + zeros) as u64))?;
        let digits = self.digits().chain(core::iter::repeat_n(0, zeros));
        if divisor.digit_count() > 18 {
            return long_division_is_exact(digits, divisor, scratch);
        }
        let divisor = divisor.digits().fold(0, |sum, digit| sum * 10 + u64::from(digit));
        let mut remainder = 0_u64;
        for digit in digits {
            remainder =
                (remainder * 10 + u64::from(digit)).checked_rem(divisor).ok_or(Limit::Image)?;
        }
        Ok(remainder == 0)
    }
}

/// Schoolbook division on little-endian limbs, keeping only the remainder.
fn long_division_is_exact(
    dividend: impl Iterator<Item = u8>,
    divisor: &Decimal<'_>,
    scratch: &mut [u32],
) -> Result<bool, Limit> {
    let words = scratch.get_mut(..divisor.divisor_scratch()).ok_or(Limit::Workspace)?;
    words.fill(0);
    let (limbs, remainder) = words.split_at_mut_checked(words.len() / 2).ok_or(Limit::Workspace)?;
    let mut digits = divisor.digits().rev();
    for limb in limbs.iter_mut() {
        let places = (0..LIMB_DIGITS as u32).zip(&mut digits);
        *limb = places.map(|(place, digit)| 10_u32.pow(place) * u32::from(digit)).sum();
    }
    for digit in dividend {
        let mut carry = u32::from(digit);
        for limb in remainder.iter_mut() {
            let sum = *limb * 10 + carry;
            (*limb, carry) = (sum % LIMB, sum / LIMB);
        }
        for _ in 0..10 {
            if remainder.iter().rev().lt(limbs.iter().rev()) {
                break;
            }
            let mut borrow = 0;
            for (limb, taken) in remainder.iter_mut().zip(limbs.iter()) {
                let owed = taken + borrow;
                borrow = u32::from(*limb < owed);
                *limb = (*limb + borrow * LIMB).wrapping_sub(owed) % LIMB;
            }
        }
    }
    Ok(remainder.iter().all(|&limb| limb == 0))
}

impl Ord for Decimal<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.sign() != other.sign() || self.digit_count() == 0 {
            return self.sign().cmp(&other.sign());
        }
        let size =
            self.magnitude_above(other).cmp(&0).then_with(|| self.digits().cmp(other.digits()));
        if self.negative { size.reverse() } else { size }
    }
}

impl PartialOrd for Decimal<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal<'_> {}
