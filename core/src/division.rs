//! Division of 64-bit numbers. A Cortex-M has no instruction for it, and the compiler's routine
//! takes 900 bytes of flash and 88 of stack.

/// The quotient and remainder of the 64-bit number `high`, `low`. `divisor` must be above `high`
/// and below 2^31.
#[inline]
pub(crate) fn divide(high: u32, low: u32, divisor: u32) -> (u32, u32) {
    if cfg!(target_os = "none") {
        if high == 0 {
            return low.checked_div(divisor).map_or((0, 0), |times| (times, low - times * divisor));
        }
        return bit_by_bit(high, low, divisor);
    }
    let (dividend, divisor) = (u64::from(high) << 32 | u64::from(low), u64::from(divisor.max(1)));
    ((dividend / divisor) as u32, (dividend % divisor) as u32)
}

/// A tenth of `number`, and its last digit.
#[inline]
pub(crate) fn by_ten(number: u64) -> (u64, u8) {
    let (high, low) = ((number >> 32) as u32, number as u32);
    if !cfg!(target_os = "none") {
        return (number / 10, (number % 10) as u8);
    }
    let (quotient, last) =
        if high == 0 { (low / 10, low % 10) } else { divide(high % 10, low, 10) };
    (u64::from(high / 10) << 32 | u64::from(quotient), last as u8)
}

fn bit_by_bit(mut remainder: u32, mut bits: u32, divisor: u32) -> (u32, u32) {
    for _ in 0..32 {
        (remainder, bits) = (remainder << 1 | bits >> 31, bits << 1);
        if remainder >= divisor {
            (remainder, bits) = (remainder - divisor, bits | 1);
        }
    }
    (bits, remainder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let bits = random.u32(1..32);
            let divisor = random.u32(1..1 << bits);
            let (high, low) = (random.u32(..divisor), random.u32(..));
            assert_eq!(bit_by_bit(high, low, divisor), divide(high, low, divisor));
        }
    }
}
