//! Timestamps and durations, both as seconds rounded down and the nanoseconds above them.
//!
//! As in CEL, a timestamp lies in the years 1 to 9999, and a duration within 2^63 nanoseconds.

use super::code::Arithmetic;
use super::value::kind;
use super::{Interruption, RuleValue, RunErrorKind};
use crate::format::time::{parse_date, parse_date_time};

const SECOND: u32 = 1_000_000_000;

pub(super) fn timestamp(seconds: i64, nanoseconds: u32) -> Result<RuleValue, RunErrorKind> {
    let fits = (-62_135_596_800..=253_402_300_799).contains(&seconds) && nanoseconds < SECOND;
    time(kind::TIMESTAMP, seconds, nanoseconds, fits)
}

fn duration(seconds: i64, nanoseconds: u32) -> Result<RuleValue, RunErrorKind> {
    let range = (-9_223_372_037, 145_224_192)..=(9_223_372_036, 854_775_807);
    time(kind::DURATION, seconds, nanoseconds, range.contains(&(seconds, nanoseconds)))
}

fn time(kind: u8, seconds: i64, nanoseconds: u32, fits: bool) -> Result<RuleValue, RunErrorKind> {
    let value = RuleValue::scalar(kind, seconds as u64).with_count(nanoseconds);
    if fits { Ok(value) } else { Err(RunErrorKind::Overflow) }
}

pub(super) fn now(clock: Option<(i64, u32)>) -> RuleValue {
    (clock.ok_or(RunErrorKind::NoClock))
        .and_then(|(seconds, nanoseconds)| timestamp(seconds, nanoseconds))
        .unwrap_or_else(|reason| RuleValue::error(reason.into()))
}

/// Reads an RFC 3339 time, or a date as its midnight in UTC.
pub fn parse_timestamp(text: &[u8]) -> Result<RuleValue, RunErrorKind> {
    let time = parse_date_time(text).or_else(|| Some((parse_date(text)?, 0)));
    time.ok_or(RunErrorKind::BadTimestamp).and_then(|(seconds, rest)| timestamp(seconds, rest))
}

/// Reads a duration such as `-1h30m` or `2.5s`. The units are `h`, `m`, `s`, `ms`, `us` and `ns`.
/// With the feature `extended-rules` they include `d`, and ISO 8601 (`P1DT2H`) is read too.
pub fn parse_duration(text: &[u8]) -> Result<RuleValue, RunErrorKind> {
    let mut rest = if let [b'-' | b'+', rest @ ..] = text { rest } else { text };
    if rest == b"0" {
        return Ok(RuleValue::NO_TIME);
    }
    #[cfg(feature = "extended-rules")]
    let mut iso = IsoUnits::after_prefix(&mut rest);
    // Saturating is exact here: whatever saturates is far out of range.
    let mut total = 0_u64;
    loop {
        #[cfg(feature = "extended-rules")]
        if let Some(iso) = &mut iso {
            iso.pass_time_designator(&mut rest);
        }
        let whole = take_digits(&mut rest);
        let mut fraction: &[u8] = &[];
        if let [b'.', after @ ..] = rest {
            rest = after;
            fraction = take_digits(&mut rest);
        }
        let (mut unit, after): (u64, _) = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return Err(RunErrorKind::BadDuration),
            #[cfg(feature = "extended-rules")]
            [letter, after @ ..] if let Some(iso) = &mut iso => {
                let is_zero = whole.iter().chain(fraction).all(|digit| *digit == b'0');
                (iso.nanoseconds(*letter, is_zero)?, after)
            }
            #[cfg(feature = "extended-rules")]
            [b'd', after @ ..] => (86_400 * u64::from(SECOND), after),
            [b'n', b's', after @ ..] => (1, after),
            [b'u', b's', after @ ..] => (1_000, after),
            [b'm', b's', after @ ..] => (1_000_000, after),
            [b's', after @ ..] => (SECOND.into(), after),
            [b'm', after @ ..] => (60 * u64::from(SECOND), after),
            [b'h', after @ ..] => (3600 * u64::from(SECOND), after),
            _ => return Err(RunErrorKind::BadDuration),
        };
        let push =
            |sum: u64, digit: &u8| sum.saturating_mul(10).saturating_add((digit & 15).into());
        total = total.saturating_add(whole.iter().fold(0, push).saturating_mul(unit));
        for digit in fraction {
            unit /= 10;
            total = total.saturating_add(unit * u64::from(digit & 15));
        }
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    let length = ((total / u64::from(SECOND)) as i64, (total % u64::from(SECOND)) as u32);
    let (seconds, nanoseconds) = if text.starts_with(b"-") { negated(length) } else { length };
    duration(seconds, nanoseconds)
}

/// The units that may still follow in an ISO 8601 duration, with their seconds.
#[cfg(feature = "extended-rules")]
struct IsoUnits {
    left: &'static [(u8, u64)],
    is_in_time: bool,
}

#[cfg(feature = "extended-rules")]
impl IsoUnits {
    fn after_prefix(text: &mut &[u8]) -> Option<Self> {
        *text = text.strip_prefix(b"P")?;
        let left = &[(b'Y', 0), (b'M', 0), (b'W', 7 * 86_400), (b'D', 86_400)];
        Some(Self { left, is_in_time: false })
    }

    fn pass_time_designator(&mut self, text: &mut &[u8]) {
        if let (false, [b'T', rest @ ..]) = (self.is_in_time, *text) {
            *self = Self { left: &[(b'H', 3600), (b'M', 60), (b'S', 1)], is_in_time: true };
            *text = rest;
        }
    }

    /// Readers disagree on the length of a year and of a month, so only none of them is read.
    fn nanoseconds(&mut self, letter: u8, is_zero: bool) -> Result<u64, RunErrorKind> {
        while let Some(&(unit, seconds)) = self.left.split_off_first() {
            match unit == letter {
                true if seconds == 0 && !is_zero => return Err(RunErrorKind::CalendarDuration),
                true => return Ok(seconds * u64::from(SECOND)),
                false => {}
            }
        }
        Err(RunErrorKind::BadDuration)
    }
}

fn take_digits<'t>(text: &mut &'t [u8]) -> &'t [u8] {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    text.split_off(..count).unwrap_or_default()
}

fn negated((seconds, nanoseconds): (i64, u32)) -> (i64, u32) {
    match nanoseconds {
        0 => (seconds.wrapping_neg(), 0),
        _ => (!seconds, SECOND.wrapping_sub(nanoseconds)),
    }
}

/// `a + b` or `a - b`. Times are far from the ends of their words, so nothing truly wraps.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn arithmetic(
    operation: Arithmetic,
    a: RuleValue,
    b: RuleValue,
) -> Result<RuleValue, Interruption> {
    let other = (b.bits as i64, b.count());
    let (seconds, nanoseconds) =
        if operation == Arithmetic::Subtract { negated(other) } else { other };
    let nanoseconds = a.count().wrapping_add(nanoseconds);
    let seconds = (a.bits as i64).wrapping_add(seconds).wrapping_add((nanoseconds / SECOND).into());
    Ok(match (a.kind(), operation, b.kind()) {
        (kind::TIMESTAMP, _, kind::DURATION)
        | (kind::DURATION, Arithmetic::Add, kind::TIMESTAMP) => {
            timestamp(seconds, nanoseconds % SECOND)?
        }
        (kind::DURATION, _, kind::DURATION)
        | (kind::TIMESTAMP, Arithmetic::Subtract, kind::TIMESTAMP) => {
            duration(seconds, nanoseconds % SECOND)?
        }
        _ => return Err(Interruption::Error(a.type_error_with(b))),
    })
}
