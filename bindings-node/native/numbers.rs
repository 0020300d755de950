//! Whether the text of a call's numbers can stand for the doubles that its handler gets.

use argwall_core::Tool;
use argwall_core::image::layout::tool_flag;
use memchr::memmem;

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

/// Whether `tool` accepts the doubles of `json` if it accepts `json`. `entry` is the JSON that it was compiled from.
#[inline]
pub fn stand_for_doubles<'a>(
    json: &[u8],
    tool: Tool<'_>,
    entry: impl FnOnce() -> Option<&'a [u8]>,
) -> bool {
    let reads_exactly = || {
        let has_keyword = |entry| {
            EXACT_KEYWORDS.iter().any(|word| memmem::find(entry, word.as_bytes()).is_some())
        };
        tool.has(tool_flag::READS_ARGUMENTS) || entry().is_none_or(has_keyword)
    };
    // A number that becomes infinite has a long exponent, or else hundreds of digits.
    let is_in_doubt = has_long_exponent(json)
        || has_digit_run::<8>(json) && (has_digit_run::<64>(json) || reads_exactly());
    !is_in_doubt || has_only_doubles(json)
}

/// True if `2 * WIDTH` digits and points follow each other, since those cover a whole chunk. Like the next
/// function it reads strings too, and has no branch for each byte, so that it is compiled to vector code.
#[inline]
fn has_digit_run<const WIDTH: usize>(json: &[u8]) -> bool {
    let is_run = |chunk: &[u8; WIDTH]| {
        chunk.iter().fold(true, |all, byte| all & matches!(byte, b'.'..=b'9'))
    };
    json.as_chunks().0.iter().any(is_run)
}

/// True if a number has an exponent of three digits or more.
#[inline]
fn has_long_exponent(json: &[u8]) -> bool {
    const BLOCK: usize = 32;
    let may_start = |[digit, letter, next, second, third]: [u8; 5]| {
        digit.is_ascii_digit()
            & (letter | 0x20 == b'e')
            & matches!(next, b'+'..=b'9')
            & second.is_ascii_digit()
            & third.is_ascii_digit()
    };
    let starts_at = |at: usize| {
        let is_long = || {
            let exponent = &json[at + 2 + usize::from(!json[at + 2].is_ascii_digit())..];
            let digits = exponent.iter().take_while(|byte| byte.is_ascii_digit()).count();
            digits >= 3 && matches!(exponent.get(digits), None | Some(b',' | b']' | b'}' | ..=b' '))
        };
        json[at..].first_chunk().is_some_and(|&bytes| may_start(bytes)) && is_long()
    };
    (0..json.len()).step_by(BLOCK).any(|start| {
        let may_have_one = json[start..].first_chunk::<{ BLOCK + 4 }>().is_none_or(|block| {
            (0..BLOCK).fold(false, |any, at| {
                any | may_start([0, 1, 2, 3, 4].map(|ahead| block[at + ahead]))
            })
        });
        may_have_one && (start..json.len().min(start + BLOCK)).any(starts_at)
    })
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
    let mut room = ryu::Buffer::new();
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
