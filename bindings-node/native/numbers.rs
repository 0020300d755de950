//! Whether the text of a call's numbers can stand for the doubles that its handler gets.

use std::ops::Range;

use argwall::server::Snapshot;
use argwall_core::image::layout::tool_flag;
use argwall_core::json::scan::StopBytes;

/// Every decimal with no more significant digits than this comes back whole from a double.
const EXACT_DIGITS: usize = 15;
/// Under these keywords a number can be valid and its double not: 99.99999999999999999 is 100. Rounding
/// keeps a number's type and order, so no other keyword can tell.
const EXACT_KEYWORDS: [&str; 8] = [
    "exclusiveM",
    "multipleOf",
    "uniqueItems",
    "maxContains",
    "int64",
    "oneOf",
    "\"not\"",
    "\"if\"",
];

/// Whether the tool called `name` can tell a number from its double. That is assumed of an unknown one.
#[cold]
pub fn reads_exactly(snapshot: &Snapshot, name: &str) -> bool {
    let tool = snapshot.guard().ok().and_then(|guard| guard.tool(name));
    let entry = snapshot.entry(name).and_then(|entry| str::from_utf8(entry).ok());
    tool.is_none_or(|tool| tool.has(tool_flag::READS_ARGUMENTS))
        || entry.is_none_or(|entry| EXACT_KEYWORDS.iter().any(|word| entry.contains(word)))
}

/// Whether a tool accepts the doubles of `json` if it accepts `json`, given its [`reads_exactly`].
#[inline]
pub fn stand_for_doubles(json: &[u8], reads_exactly: impl FnOnce() -> bool) -> bool {
    // A number that becomes infinite has a long exponent, or else hundreds of digits.
    let mut longest = 0;
    let has_long_exponent = digit_runs(json).any(|run| {
        longest = longest.max(run.len());
        is_exponent(json, run)
    });
    // A point can halve the digits of a number.
    let is_in_doubt =
        has_long_exponent || longest >= 64 || 2 * longest >= EXACT_DIGITS && reads_exactly();
    !is_in_doubt || has_only_doubles(json)
}

/// Each run of three digits or more, in strings too.
#[inline]
fn digit_runs(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let (rest, mut last) = (json.get(at..)?, [0; 16]);
            let block = rest.first_chunk().unwrap_or_else(|| {
                last[..rest.len()].copy_from_slice(rest);
                &last
            });
            let digits = StopBytes::NotDigit.mask(block) ^ 0xFFFF;
            let starts = digits & digits >> 1 & digits >> 2;
            if starts != 0 {
                let start = at + starts.trailing_zeros() as usize;
                at = StopBytes::NotDigit.find(json, start);
                return Some(start..at);
            }
            // A run that starts in the last two bytes is seen in the next block.
            at += 14;
        }
    })
}

/// Whether the digits at `run` may be the exponent of a number.
#[inline]
fn is_exponent(json: &[u8], run: Range<usize>) -> bool {
    matches!(
        json[..run.start],
        [.., b'0'..=b'9', b'e' | b'E'] | [.., b'0'..=b'9', b'e' | b'E', b'+' | b'-']
    ) && matches!(json.get(run.end), None | Some(b',' | b']' | b'}' | ..=b' '))
}

/// Whether each number in `json` is one that JavaScript would write itself.
fn has_only_doubles(json: &[u8]) -> bool {
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        at += 1;
        if byte == b'"' {
            while let Some(stop) =
                json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
            {
                let is_end = json[at + stop] == b'"';
                at += stop + 2 - usize::from(is_end);
                if is_end {
                    break;
                }
            }
        } else if byte.is_ascii_digit() {
            let rest = &json[at - 1..];
            let plain = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
            let exponent = rest[plain..]
                .iter()
                .take_while(|byte| matches!(byte, b'0'..=b'9' | b'e' | b'E' | b'+' | b'-'))
                .count();
            if (plain > EXACT_DIGITS || exponent > 0)
                && !is_shortest_double(&rest[..plain + exponent])
            {
                return false;
            }
            at += plain + exponent - 1;
        }
    }
    true
}

fn is_shortest_double(text: &[u8]) -> bool {
    let number = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
    let Some(number) = number.filter(|number| number.is_finite()) else { return false };
    let mut room = zmij::Buffer::new();
    let shortest = room.format_finite(number).as_bytes();
    shortest == text || significant_digits(shortest).eq(significant_digits(text))
}

fn significant_digits(number: &[u8]) -> impl Iterator<Item = &u8> {
    let mantissa = number.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let first = mantissa.iter().position(is_significant).unwrap_or(0);
    let end = mantissa.iter().rposition(is_significant).map_or(0, |last| last + 1);
    mantissa[first..end].iter().filter(|byte| **byte != b'.')
}
