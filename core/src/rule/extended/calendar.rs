//! The parts of a time, in the proleptic Gregorian calendar and in a zone.
//!
//! A zone's table holds *changes*: a little-endian `i64` time and the `i32` offset from then on.
//!
//! ```text
//! zone   first regular year's start: i64, three changes for each kind of year, earlier changes
//! ```
//!
//! From its first regular year on, a zone changes by a rule about weekdays, so years that start on
//! the same weekday and have the same length are alike. Their times count from the year's start.

use bytemuck::Contiguous;

use super::{Evaluated, int, of_kind};
use crate::rule::interpreter::Interpreter;
use crate::rule::value::kind;
use crate::rule::{RuleValue, RunErrorKind, cost};
use crate::{Buffer, Limit, Sink};

/// Seven weekdays to start on, and two lengths.
pub const ZONE_YEAR_KINDS: usize = 14;
const DAY: i64 = 86_400;
/// From 0000-03-01 to 1970-01-01. Counting from March puts the leap day last.
const DAYS_TO_EPOCH: i64 = 719_468;
const DAYS_IN_400_YEARS: i64 = 146_097;

type EncodedOffsetChange = [u8; 12];

/// What `getHours` and its kin give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Contiguous)]
#[repr(u8)]
#[allow(missing_docs, reason = "CEL's own names")]
pub enum TimePart {
    FullYear,
    Month,
    DayOfYear,
    DayOfMonth,
    Date,
    DayOfWeek,
    Hours,
    Minutes,
    Seconds,
    Milliseconds,
}

/// The year, the month from 1 and the day from 1, of a time in Unix seconds.
fn civil_date(seconds: i64) -> (i64, i64, i64) {
    let days = seconds.div_euclid(DAY) + DAYS_TO_EPOCH;
    let (era, day) = (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    (
        era * 400 + year + i64::from(month >= 10),
        (month + 2) % 12 + 1,
        day - (153 * month + 2) / 5 + 1,
    )
}

/// The Unix seconds at which `year` starts in UTC.
pub fn year_start(year: i64) -> i64 {
    let past = year - 1;
    let leap_days = past.div_euclid(4) - past.div_euclid(100) + past.div_euclid(400);
    (past * 365 + leap_days + 306 - DAYS_TO_EPOCH) * DAY
}

/// Sunday is 0.
fn weekday(seconds: i64) -> i64 {
    (seconds.div_euclid(DAY) + 4).rem_euclid(7)
}

/// Which of the [`ZONE_YEAR_KINDS`] `year` is.
pub fn year_kind(year: i64) -> usize {
    let is_leap = year_start(year + 1) - year_start(year) > 365 * DAY;
    weekday(year_start(year)) as usize * 2 + usize::from(is_leap)
}

/// The seconds east of UTC that `UTC`, `+05:30`, `05:30` or `-08:00` stands for.
pub fn parse_offset(text: &[u8]) -> Option<i64> {
    let (sign, size) = match text {
        b"UTC" | b"Z" => return Some(0),
        [b'-', size @ ..] => (-60, size),
        [b'+', size @ ..] | size => (60, size),
    };
    Some(sign * i64::from(crate::format::time::minutes(size.try_into().ok()?)?))
}

fn offset_in_zone(table: &[u8], seconds: i64) -> Option<i64> {
    let (regular_from, changes) = table.split_first_chunk()?;
    let (regular, earlier) = changes.as_chunks().0.split_at_checked(3 * ZONE_YEAR_KINDS)?;
    let (changes, time): (&[EncodedOffsetChange], _) =
        if seconds < i64::from_le_bytes(*regular_from) {
            (earlier, seconds)
        } else {
            let (year, ..) = civil_date(seconds);
            (regular.as_chunks::<3>().0.get(year_kind(year))?, seconds - year_start(year))
        };
    let passed = changes.partition_point(|&[at @ .., _, _, _, _]| i64::from_le_bytes(at) <= time);
    Some(i32::from_le_bytes(*changes.get(passed.checked_sub(1)?)?.last_chunk()?).into())
}

/// A duration's sign, and its size in seconds and nanoseconds.
fn magnitude(duration: RuleValue) -> (i64, u64, u32) {
    match (duration.bits as i64, duration.count()) {
        (seconds @ 0.., nanoseconds) => (1, seconds as u64, nanoseconds),
        (seconds, 0) => (-1, seconds.unsigned_abs(), 0),
        (seconds, rest) => (-1, !seconds as u64, 1_000_000_000_u32.wrapping_sub(rest)),
    }
}

impl Interpreter<'_> {
    /// `zones` maps the names that the policy has to their tables.
    pub(super) fn time_part(
        &mut self,
        time: RuleValue,
        part: RuleValue,
        zone: RuleValue,
        zones: RuleValue,
    ) -> Evaluated {
        self.budget.spend(cost::CALENDAR)?;
        let part = TimePart::from_integer(int(part)? as u8).ok_or(Limit::Image)?;
        if time.kind() == kind::DURATION {
            let (sign, seconds, nanoseconds) = magnitude(time);
            let whole = match part {
                TimePart::Hours => seconds / 3600,
                TimePart::Minutes => seconds / 60,
                TimePart::Seconds => seconds,
                TimePart::Milliseconds => u64::from(nanoseconds / 1_000_000),
                TimePart::FullYear
                | TimePart::Month
                | TimePart::DayOfYear
                | TimePart::DayOfMonth
                | TimePart::Date
                | TimePart::DayOfWeek => return Err(RunErrorKind::WrongType.into()),
            };
            return Ok(RuleValue::int(sign.wrapping_mul(whole as i64)));
        }
        let seconds = checked_seconds(of_kind(time, kind::TIMESTAMP)?)?;
        let offset = match self.member(zones, of_kind(zone, kind::TEXT)?)? {
            Some(table) => offset_in_zone(self.text(table), seconds).ok_or(Limit::Image)?,
            None => parse_offset(self.text(zone)).ok_or(RunErrorKind::UnknownZone)?,
        };
        let local = seconds + offset;
        let ((year, month, day), clock) = (civil_date(local), local.rem_euclid(DAY));
        Ok(RuleValue::int(match part {
            TimePart::FullYear => year,
            TimePart::Month => month - 1,
            TimePart::DayOfYear => (local - year_start(year)) / DAY,
            TimePart::DayOfMonth => day - 1,
            TimePart::Date => day,
            TimePart::DayOfWeek => weekday(local),
            TimePart::Hours => clock / 3600,
            TimePart::Minutes => clock / 60 % 60,
            TimePart::Seconds => clock % 60,
            TimePart::Milliseconds => (time.count() / 1_000_000).into(),
        }))
    }
}

/// The seconds of a timestamp. Only a damaged image holds one that the calendar would overflow on.
fn checked_seconds(timestamp: RuleValue) -> Result<i64, Limit> {
    let seconds = timestamp.bits as i64;
    if seconds.unsigned_abs() < 1 << 40 { Ok(seconds) } else { Err(Limit::Image) }
}

/// Writes a timestamp as RFC 3339 in UTC, or a duration in seconds, as CEL's `string` does.
pub(super) fn write_time(time: RuleValue, out: &mut Buffer<'_>) -> Result<(), Limit> {
    if time.kind() == kind::DURATION {
        let (sign, seconds, nanoseconds) = magnitude(time);
        out.text(if sign < 0 { "-" } else { "" });
        out.number(seconds);
        write_fraction(nanoseconds, out);
        out.text("s");
        return Ok(());
    }
    let seconds = checked_seconds(time)?;
    let ((year, month, day), clock) = (civil_date(seconds), seconds.rem_euclid(DAY));
    let pairs = [year / 100, year % 100, month, day, clock / 3600, clock / 60 % 60, clock % 60];
    for (before, pair) in ["", "", "-", "-", "T", ":", ":"].into_iter().zip(pairs) {
        out.text(before);
        out.text(if pair < 10 { "0" } else { "" });
        out.number(pair as u64);
    }
    write_fraction(time.count(), out);
    out.text("Z");
    Ok(())
}

fn write_fraction(nanoseconds: u32, out: &mut Buffer<'_>) {
    let mut rest = u64::from(nanoseconds) % 1_000_000_000;
    out.text(if rest == 0 { "" } else { "." });
    while rest != 0 {
        out.number(rest / 100_000_000);
        rest = rest % 100_000_000 * 10;
    }
}
