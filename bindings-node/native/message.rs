//! Finds a call's arguments in the message that a transport has read, to spare writing them out again.

use argwall::server::jsonrpc::{ClientMessage, ClientRequest};

/// Every decimal with no more significant digits than this comes back whole from a double.
const EXACT_DIGITS: usize = 15;

/// The arguments of the `tools/call` to `tool` that `line` holds, if it has one reading alone.
pub fn arguments_in<'a>(line: &'a [u8], tool: &str) -> Option<&'a [u8]> {
    match ClientMessage::read(line.trim_ascii()).ok()? {
        ClientMessage::Request(ClientRequest { call: Some(call), .. }) if call.name == tool => {
            Some(call.arguments)
        }
        _ => None,
    }
}

/// Whether each number in `json` is one that JavaScript would write itself. Any other may meet a bound
/// that the double which the handler gets does not: 99.99999999999999999 is 100.
pub fn has_only_doubles(json: &[u8]) -> bool {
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
