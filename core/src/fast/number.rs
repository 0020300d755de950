//! Reads numbers eight digits at a time, and gives their [`rank`].

use core::hint::select_unpredictable;

use super::windows::{ByteWindow, part};
use crate::image::plan::rank;
use crate::json::Decimal;
use crate::json::lex::{self, byte_at};
use crate::json::scan::StopBytes;

const ZEROS: u64 = 0x3030_3030_3030_3030;

/// The value of eight digits, the first in the lowest byte, each from 0 to 9.
#[inline(always)]
fn eight_digits(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

#[inline(always)]
fn digits_at(window: &ByteWindow, at: usize) -> u64 {
    u64::from_le_bytes(*part(window, at)) ^ ZEROS
}

/// The value of the `count` digits at `at`, which are from one to eight.
#[inline(always)]
fn value(window: &ByteWindow, at: usize, count: usize) -> i64 {
    eight_digits(digits_at(window, at).wrapping_shl((8 * count as u32).wrapping_neg()))
}

/// The integer that starts `window`, if it has no sign and at most eight digits: those digits as one
/// big-endian word, which grows with their value, and how many they are.
#[inline(always)]
pub(super) fn small_integer(window: &ByteWindow) -> Option<(u64, usize)> {
    let count = (StopBytes::NotDigit.mask(part(window, 0)) | 1 << 16).trailing_zeros() as usize;
    (1..=8).contains(&count).then_some(())?;
    let after = byte_at(window, count);
    let is_whole = after != b'.' && after | 0x20 != b'e' && (window[0] != b'0' || count == 1);
    is_whole.then(|| (u64::from_be_bytes(*part(window, 0)) >> (64 - 8 * count), count))
}

/// Where the parts of a number lie, counted from its start.
#[derive(Clone, Copy)]
pub(super) struct NumberParts {
    /// One with a minus sign.
    sign: usize,
    /// The digits before and after the point.
    whole: usize,
    decimals: usize,
    has_exponent: bool,
    pub(super) length: usize,
}

impl NumberParts {
    /// Checks the number that starts `window`, if it is short and has no exponent.
    #[inline(always)]
    pub(super) fn short(window: &ByteWindow) -> Option<Self> {
        let sign = usize::from(window[0] == b'-');
        let ends = StopBytes::NotDigit.mask(part(window, 0)) ^ sign as u32;
        let point = (ends | 1 << 15).trailing_zeros() as usize;
        let whole = point.wrapping_sub(sign);
        // A zero may stand only alone before the point.
        let most = select_unpredictable(byte_at(window, sign) == b'0', 1, 14 - sign);
        (whole.wrapping_sub(1) < most).then_some(())?;
        let mut number = Self { sign, whole, decimals: 0, has_exponent: false, length: point };
        if byte_at(window, point) == b'.' {
            let ends = ends | StopBytes::NotDigit.mask(part(window, 16)) << 16;
            let end = ((ends & ends.wrapping_sub(1)) | 1 << 31).trailing_zeros() as usize;
            (number.decimals, number.length) = (end.wrapping_sub(point + 1), end);
            (number.decimals != 0 && end < 31).then_some(())?;
        }
        (byte_at(window, number.length) | 0x20 != b'e').then_some(number)
    }

    /// Checks the number that starts `window`, if it has fewer than 31 bytes.
    #[inline(always)]
    pub(super) fn medium(window: &ByteWindow) -> Option<Self> {
        let [low, high] = [0, 16].map(|at| StopBytes::NotDigit.mask(part(window, at)));
        let digits_from = |at: usize| {
            let count = (low | high << 16).unbounded_shr(at as u32).trailing_zeros() as usize;
            (count != 0 && at + count < 31).then_some(count)
        };
        let sign = usize::from(window[0] == b'-');
        let whole = digits_from(sign).filter(|&it| it == 1 || byte_at(window, sign) != b'0')?;
        let (mut length, mut decimals) = (sign + whole, 0);
        if byte_at(window, length) == b'.' {
            decimals = digits_from(length + 1)?;
            length += 1 + decimals;
        }
        let has_exponent = byte_at(window, length) | 0x20 == b'e';
        if has_exponent {
            length += 1 + usize::from(matches!(byte_at(window, length + 1), b'+' | b'-'));
            length += digits_from(length)?;
        }
        Some(Self { sign, whole, decimals, has_exponent, length })
    }

    /// Checks any number that starts `text`.
    pub(super) fn any(text: &[u8]) -> Option<Self> {
        let (length, _) = lex::number(text, 0).ok()?;
        let sign = usize::from(byte_at(text, 0) == b'-');
        let point = StopBytes::NotDigit.find(text, sign);
        let end = if byte_at(text, point) == b'.' {
            StopBytes::NotDigit.find(text, point + 1)
        } else {
            point
        };
        let decimals = end.saturating_sub(point + 1);
        Some(Self { sign, whole: point - sign, decimals, has_exponent: end < length, length })
    }

    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.decimals == 0 && !self.has_exponent
    }

    #[inline(always)]
    fn signed(self, size: i64) -> i64 {
        (size ^ -(self.sign as i64)) + self.sign as i64
    }

    /// The digits before the point, if there are at most 16.
    #[inline(always)]
    fn whole_size(self, window: &ByteWindow) -> Option<i64> {
        let sign = self.sign & 1;
        match self.whole {
            count @ ..=8 => Some(value(window, sign, count)),
            count @ ..=16 => Some(
                value(window, sign, count - 8) * 100_000_000 + value(window, sign + count - 8, 8),
            ),
            _ => None,
        }
    }

    /// The value of a plain one.
    #[inline(always)]
    pub(super) fn integer(self, window: &ByteWindow) -> Option<i64> {
        self.whole_size(window).map(|size| self.signed(size))
    }

    /// Its rank, leaving out its sign and any exponent, unless it is large.
    #[inline(always)]
    fn unsigned_rank(self, window: &ByteWindow) -> Option<i64> {
        (self.whole <= rank::WHOLE_DIGITS).then_some(())?;
        let ranked = self.decimals.min(rank::DECIMALS) as u32;
        let decimals = digits_at(window, (self.sign & 1) + self.whole + 1);
        let decimals = eight_digits(decimals & !u64::MAX.unbounded_shl(8 * ranked));
        let has_more = i64::from(self.decimals > rank::DECIMALS);
        Some(self.whole_size(window)? * rank::ONE + 2 * decimals + has_more)
    }

    /// Its rank, if it has one that is quick to find. `text` is its whole spelling.
    #[inline(always)]
    pub(super) fn rank(self, window: &ByteWindow, text: &[u8]) -> Option<i64> {
        let size = match self.unsigned_rank(window) {
            Some(size) if self.has_exponent => shifted_rank(size, text)?,
            Some(size) => size,
            None if self.has_exponent => return None,
            None => rank::of_large(self.whole as u32 as i64, value(window, self.sign & 1, 8)) | 1,
        };
        Some(self.signed(size))
    }

    /// Whether the number spelt `text` is whole, unless it has an exponent.
    #[inline(always)]
    pub(super) fn is_whole(self, text: &[u8]) -> Option<bool> {
        let mut decimals = text.iter().rev().take(self.decimals);
        (!self.has_exponent).then(|| decimals.all(|&digit| digit == b'0'))
    }
}

/// The rank of the number spelt `text`, whose part before the exponent has the rank `size`. A positive
/// exponent must follow one digit before the point, as programs write it.
#[inline(never)]
fn shifted_rank(size: i64, text: &[u8]) -> Option<i64> {
    let (mut exponent, mut rest) = (0, text);
    for unit in [1, 10, 100] {
        let [before @ .., digit @ b'0'..=b'9'] = rest else { break };
        (exponent, rest) = (exponent + unit * u32::from(digit & 15), before);
    }
    match rest.last()? {
        // An odd rank takes in the digits that are dropped.
        b'-' => Some(10_i64.checked_pow(exponent).map_or(1, |scale| {
            let cut = size.checked_div(scale).unwrap_or(0);
            cut | i64::from(cut * scale != size)
        })),
        b'+' | b'e' | b'E' if (rank::ONE..10 * rank::ONE).contains(&size) => {
            if exponent as usize >= rank::WHOLE_DIGITS {
                Some(rank::of_large(i64::from(exponent) + 1, size / 20) | 1)
            } else {
                (size & 1 == 0).then(|| size * 10_i64.pow(exponent))
            }
        }
        _ => None,
    }
}

/// The spelling that `number` shares with all that equal it and have no exponent either.
pub(super) fn canonical(mut number: &[u8]) -> Option<&[u8]> {
    if StopBytes::NotDigit.find(number, 0) == number.len() {
        return Some(number);
    }
    if number.iter().any(|byte| byte | 0x20 == b'e') {
        return None;
    }
    if number.contains(&b'.') {
        while let [rest @ .., b'0'] = number {
            number = rest;
        }
        number = number.strip_suffix(b".").unwrap_or(number);
    }
    Some(if number == b"-0" { b"0" } else { number })
}

/// Writes the [`canonical`] spelling of a number that has an exponent, if it fits.
pub(super) fn write_out(number: &[u8], out: &mut heapless::Vec<u8, 64>) -> Option<()> {
    let number = Decimal::new(number);
    if number.sign().is_eq() {
        return out.push(b'0').ok();
    } else if number.sign().is_lt() {
        out.push(b'-').ok()?;
    }
    // Positions count from the first significant digit.
    let (point, mut digits) = (number.magnitude(), number.digits());
    for position in (point - 1).min(0)..point.max(number.digit_count() as i64) {
        if position == point {
            out.push(b'.').ok()?;
        }
        out.push(b'0' + if position < 0 { 0 } else { digits.next().unwrap_or(0) }).ok()?;
    }
    Some(())
}
