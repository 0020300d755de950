//! Decimal to double, correctly rounded, with no table and no panic path.
//!
//! The number is `digits × 5^e × 2^e`. Short ones take one exact operation on doubles. For the rest
//! a fixed-size integer is multiplied or divided by powers of five, keeping its top 64 bits and
//! whether anything was lost below them.

use super::Decimal;
use crate::division::divide;
use crate::{Budget, Limit};

/// The most significant digits that are converted.
pub(crate) const MOST_DIGITS: usize = 100;
/// The steps for one limb, in one pass of the long conversion.
const LIMB_STEPS: u64 = 4;
/// The largest power of five that fits a limb, and its exponent.
const FIVES: u32 = 1_220_703_125;
const FIVES_EXPONENT: i32 = 13;
/// Numbers with fewer digits before the point are zero, and with more are infinite.
const MAGNITUDES: core::ops::RangeInclusive<i64> = -324..=309;
const MOST_DIVISIONS: usize = (324 + MOST_DIGITS).div_ceil(FIVES_EXPONENT as usize);
/// Each division takes less than a limb, and three must be left for the result.
pub(crate) const LIMBS: usize = MOST_DIVISIONS + 4;
pub(crate) const MOST_STEPS: u64 = LIMB_STEPS * ((MOST_DIGITS + 2 * MOST_DIVISIONS) * LIMBS) as u64;

impl Decimal<'_> {
    /// The nearest double, unless that is infinite or there are over 100 significant digits.
    pub fn to_f64(&self) -> Option<f64> {
        let size = nearest(self, &mut Budget::new(MOST_STEPS)).ok()?;
        size.is_finite().then_some(if self.sign().is_lt() { -size } else { size })
    }
}

/// The double nearest to the absolute value of `number`, with ties to even.
pub(crate) fn nearest(number: &Decimal<'_>, budget: &mut Budget) -> Result<f64, Limit> {
    let (count, magnitude) = (number.digit_count(), number.magnitude());
    if count == 0 || !MAGNITUDES.contains(&magnitude) {
        return Ok(if count == 0 || magnitude < 0 { 0.0 } else { f64::INFINITY });
    }
    if count > MOST_DIGITS {
        return Err(Limit::Image);
    }
    let exponent = magnitude as i32 - count as i32;
    if count <= 15 && exponent.abs() <= 22 {
        let digits = number.digits().fold(0, |sum, digit| sum * 10 + i64::from(digit)) as f64;
        let scale = (0..exponent.abs()).fold(1.0, |scale, _| scale * 10.0);
        return Ok(if exponent < 0 { digits / scale } else { digits * scale });
    }
    long_nearest_on_stack(number, exponent, budget)
}

#[inline(never)]
fn long_nearest_on_stack(
    number: &Decimal<'_>,
    exponent: i32,
    budget: &mut Budget,
) -> Result<f64, Limit> {
    long_nearest(number.digits(), exponent, &mut [0; LIMBS], budget)
}

/// The bits of the double nearest to `0.DIGITS × 10^magnitude`, unless that is infinite or there are
/// too many digits. A point among them is passed over, and the first is not zero. No routine for
/// floating point is linked.
#[cfg(feature = "device")]
pub(crate) fn bits_of_digits(text: &[u8], magnitude: i32, limbs: &mut [u32; LIMBS]) -> Option<u64> {
    let count = text.len() - usize::from(super::lex::holds(text, b'.'));
    if count == 0 || !MAGNITUDES.contains(&magnitude.into()) {
        return (count == 0 || magnitude < 0).then_some(0);
    }
    let digits = (count <= MOST_DIGITS).then_some(text)?.iter().filter(|&&byte| byte != b'.');
    let (digits, budget) = (digits.map(|digit| digit & 15), &mut Budget::new(u64::MAX));
    let bits = long_nearest(digits, magnitude - count as i32, limbs, budget).ok()?.to_bits();
    (bits < f64::INFINITY.to_bits()).then_some(bits)
}

/// `limbs` may hold anything.
#[inline(always)]
fn long_nearest(
    digits: impl Iterator<Item = u8>,
    exponent: i32,
    limbs: &mut [u32; LIMBS],
    budget: &mut Budget,
) -> Result<f64, Limit> {
    let mut big = Big { limbs, used: 0, passes: 0 };
    digits.for_each(|digit| big.multiply_add(10, digit.into()));
    big.multiply_add(5_u32.wrapping_pow(exponent.rem_euclid(FIVES_EXPONENT) as u32), 0);
    let powers = exponent.div_euclid(FIVES_EXPONENT);
    (0..powers).for_each(|_| big.multiply_add(FIVES, 0));
    let divisions = (-powers).max(0) as usize;
    let padding = (divisions + 3).saturating_sub(big.used);
    big.shift_up(padding);
    let mut lost = (0..divisions).fold(false, |lost, _| big.divide() | lost);
    budget.spend(LIMB_STEPS * big.passes)?;

    let [below @ .., low, middle, high] = big.limbs.get(..big.used).unwrap_or_default() else {
        return Err(Limit::Image);
    };
    let zeros = high.leading_zeros() % 32;
    let tail = u64::from(*low) << zeros;
    let top = (u64::from(*high) << 32 | u64::from(*middle)) << zeros | tail >> 32;
    lost |= tail as u32 != 0 || below.iter().any(|limb| *limb != 0);
    let highest_bit = exponent + 32 * (big.used as i32 - padding as i32) - 1 - zeros as i32;
    Ok(round(top | u64::from(lost), highest_bit))
}

/// The double nearest to `top`, whose bit 63 is set and stands for `2^highest_bit`.
fn round(top: u64, highest_bit: i32) -> f64 {
    let dropped = 11 + (-1022 - highest_bit).max(0) as u32;
    if highest_bit > 1023 || dropped > 64 {
        return if highest_bit > 0 { f64::INFINITY } else { 0.0 };
    }
    let (kept, rest) = (top >> 1 >> (dropped - 1), top << (64 - dropped));
    let rounds_up = rest > 1 << 63 || rest == 1 << 63 && kept & 1 == 1;
    // The leading one of `kept`, and a carry out of it, add to the exponent.
    let biased = (highest_bit + 1022).max(0) as u64;
    f64::from_bits((biased << 52) + kept + u64::from(rounds_up))
}

/// An integer in little-endian limbs, whose highest used limb is not zero.
struct Big<'a> {
    limbs: &'a mut [u32; LIMBS],
    used: usize,
    /// Limbs worked on so far.
    passes: u64,
}

impl Big<'_> {
    fn multiply_add(&mut self, factor: u32, mut carry: u32) {
        for limb in self.limbs.iter_mut().take(self.used) {
            let product = u64::from(*limb) * u64::from(factor) + u64::from(carry);
            (*limb, carry) = (product as u32, (product >> 32) as u32);
        }
        if let Some(limb) = self.limbs.get_mut(self.used).filter(|_| carry != 0) {
            *limb = carry;
            self.used += 1;
        }
        self.passes += self.used as u64;
    }

    fn shift_up(&mut self, limbs: usize) {
        self.used = (self.used + limbs).min(LIMBS);
        for to in (0..self.used).rev() {
            let moved = self.limbs.get(to.wrapping_sub(limbs)).copied().unwrap_or(0);
            if let Some(limb) = self.limbs.get_mut(to) {
                *limb = moved;
            }
        }
        self.passes += self.used as u64;
    }

    /// Divides by [`FIVES`], and says whether anything was left over.
    fn divide(&mut self) -> bool {
        let mut remainder = 0;
        for limb in self.limbs.iter_mut().take(self.used).rev() {
            (*limb, remainder) = divide(remainder, *limb, FIVES);
        }
        self.passes += self.used as u64;
        if self.limbs.get(self.used.wrapping_sub(1)) == Some(&0) {
            self.used -= 1;
        }
        remainder != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_agrees_with_std(text: &str) {
        let mut budget = Budget::new(MOST_STEPS);
        let ours = nearest(&Decimal::new(text.as_bytes()), &mut budget).map(f64::to_bits);
        assert_eq!(ours, Ok(text.parse::<f64>().unwrap().to_bits()), "{text}");
    }

    #[test]
    fn edges_agree_with_std() {
        let edges = "0 0e999999999999999999999 1e999999999999999999999 1e-999999999999999999999 \
            1e23 9007199254740993 9007199254740995 9007199254740993.00000000000000000000000001 \
            1.7976931348623157e308 1.7976931348623158e308 1.7976931348623159e308 1e309 9e308 \
            2.2250738585072011e-308 2.2250738585072014e-308 4.9e-324 1e-324 9e-326 \
            2.4703282292062327e-324 2.4703282292062328e-324";
        edges.split(' ').for_each(assert_agrees_with_std);
    }

    #[test]
    fn random_numbers_agree_with_std() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30_000 {
            let count = if random.bool() { random.usize(1..20) } else { random.usize(1..=100) };
            let digits: String = (0..count).map(|_| random.digit(10)).collect();
            let exponent = if random.bool() { random.i32(-30..30) } else { random.i32(-330..315) };
            assert_agrees_with_std(&format!("0.{digits}e{exponent}"));
        }
    }

    #[test]
    fn numbers_at_and_beside_a_tie_agree_with_std() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..10_000 {
            let halfway = random.u128(1 << 53..1 << 54) | 1;
            let halvings = random.u32(0..30);
            let scaled = halfway * 5_u128.pow(halvings);
            for digits in [halfway << random.u32(0..70), scaled - 1, scaled + 1] {
                assert_agrees_with_std(&digits.to_string());
            }
            for digits in [scaled - 1, scaled, scaled + 1] {
                assert_agrees_with_std(&format!("{digits}e-{halvings}"));
            }
            assert_agrees_with_std(&format!("{scaled}.{:0>50}e-{halvings}", 1));
        }
    }
}
