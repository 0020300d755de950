//! RFC 3339 dates, times and durations, in the proleptic Gregorian calendar.

use super::ascii::split_digits;

const MINUTES_PER_DAY: i32 = 24 * 60;
const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

struct Date {
    year: u32,
    month: u32,
    day: u32,
}

struct Time<'a> {
    /// Minutes since midnight UTC of the date as written, so negative or past a day at times.
    minute: i32,
    second: u32,
    /// The digits after the decimal point.
    fraction: &'a [u8],
}

/// The Unix seconds and nanoseconds of an RFC 3339 `date-time`.
///
/// Digits past the ninth are dropped. A leap second reads as the second after it.
pub fn parse_date_time(text: &[u8]) -> Option<(i64, u32)> {
    let (date, time) = date_time(text)?;
    let seconds = date.midnight() + i64::from(time.minute * 60) + i64::from(time.second);
    let nanoseconds = (0..9).fold(0, |sum, place| {
        sum * 10 + time.fraction.get(place).map_or(0, |digit| u32::from(digit & 0x0F))
    });
    Some((seconds, nanoseconds))
}

/// The Unix seconds at which an RFC 3339 `full-date` begins in UTC.
pub fn parse_date(text: &[u8]) -> Option<i64> {
    date(text).map(|date| date.midnight())
}

pub(super) fn is_date_time(text: &[u8]) -> bool {
    date_time(text).is_some()
}

pub(super) fn is_date(text: &[u8]) -> bool {
    date(text).is_some()
}

pub(super) fn is_time(text: &[u8]) -> bool {
    time(text).is_some()
}

pub(super) fn is_duration(text: &[u8]) -> bool {
    let [b'P', parts @ ..] = text else { return false };
    if let ([_, ..], b"W") = split_digits(parts) {
        return true;
    }
    match skip_amounts(parts, b"YMD") {
        [] => !parts.is_empty(),
        [b'T', clock @ ..] => !clock.is_empty() && skip_amounts(clock, b"HMS").is_empty(),
        _ => false,
    }
}

/// Skips amounts such as `1Y2M`. The grammar lets them start at any unit, but leave none out.
fn skip_amounts<'a>(mut text: &'a [u8], units: &[u8; 3]) -> &'a [u8] {
    let mut started = false;
    for unit in units {
        match split_digits(text) {
            ([_, ..], [found, rest @ ..]) if found == unit => (text, started) = (rest, true),
            _ if started => break,
            _ => {}
        }
    }
    text
}

#[inline]
fn date_time(text: &[u8]) -> Option<(Date, Time<'_>)> {
    let (day, [b'T' | b't', clock @ ..]) = text.split_at_checked(10)? else { return None };
    Some((date(day)?, time(clock)?))
}

#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
fn date(text: &[u8]) -> Option<Date> {
    let &[c0, c1, y0, y1, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let (century, year) = (two_digits(c0, c1, 99)?, two_digits(y0, y1, 99)?);
    let month = two_digits(m0, m1, 12)?;
    let last_day = match month {
        0 => return None,
        2 => 28 + u32::from(if year == 0 { century } else { year } % 4 == 0),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    let day = two_digits(d0, d1, last_day)?;
    (day != 0).then_some(Date { year: century * 100 + year, month, day })
}

#[inline]
fn time(text: &[u8]) -> Option<Time<'_>> {
    let (clock, [b':', s0, s1, rest @ ..]) = text.split_first_chunk()? else { return None };
    let (fraction, zone) = match rest {
        [b'.', digits @ ..] => Some(split_digits(digits)).filter(|(run, _)| !run.is_empty())?,
        _ => (Default::default(), rest),
    };
    let offset = match zone {
        [b'Z' | b'z'] => 0,
        [sign @ (b'+' | b'-'), size @ ..] => {
            minutes(size.try_into().ok()?)? * if *sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let minute = minutes(clock)? - offset;
    let may_leap = minute == -1 || minute == MINUTES_PER_DAY - 1;
    Some(Time { minute, second: two_digits(*s0, *s1, 59 + u32::from(may_leap))?, fraction })
}

/// Reads `HH:MM`.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn minutes(text: &[u8; 5]) -> Option<i32> {
    let &[h0, h1, b':', m0, m1] = text else { return None };
    Some((two_digits(h0, h1, 23)? * 60 + two_digits(m0, m1, 59)?) as i32)
}

/// `most` is below 100, which also rules out a first byte that is no digit.
#[inline]
fn two_digits(tens: u8, ones: u8, most: u32) -> Option<u32> {
    let ones = u32::from(ones.wrapping_sub(b'0'));
    let value = u32::from(tens.wrapping_sub(b'0')) * 10 + ones;
    (ones < 10 && value <= most).then_some(value)
}

impl Date {
    fn midnight(&self) -> i64 {
        /// What `days` comes to on 1970-01-01.
        const EPOCH: i64 = 865_566;
        // Years begin in March, so that a leap day comes last, and one 400-year cycle early, so
        // that none is negative.
        let year = self.year + 400 - u32::from(self.month < 3);
        let month = (self.month + 9) % 12;
        let leap_days = year / 4 - year / 100 + year / 400;
        let days = year * 365 + leap_days + (153 * month + 2) / 5 + self.day;
        (i64::from(days) - EPOCH) * SECONDS_PER_DAY
    }
}
