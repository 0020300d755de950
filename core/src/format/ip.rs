//! IP addresses in the one spelling that every reader agrees on: RFC 3986's.

use super::ascii::{before, skip_while, split_digits};

/// Reads four decimal bytes. A leading zero is refused, since some readers take it for octal.
pub(crate) fn parse_v4(mut text: &[u8]) -> Option<u32> {
    let mut address = 0;
    for index in 0..4 {
        if index > 0 {
            text = text.strip_prefix(b".")?;
        }
        let (digits, rest) = split_digits(text);
        if !matches!(digits, [_] | [b'1'..=b'9', _] | [b'1' | b'2', _, _]) {
            return None;
        }
        let value = digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit & 0x0F));
        address = address << 8 | u32::from(u8::try_from(value).ok()?);
        text = rest;
    }
    text.is_empty().then_some(address)
}

/// Reads an IPv6 address, with no brackets and no zone, into its eight groups.
pub(crate) fn parse_v6(mut text: &[u8]) -> Option<[u16; 8]> {
    let mut groups = [0; 8];
    let mut count = 0;
    // How many groups precede `::`.
    let mut gap = None;
    loop {
        match text {
            [] => break,
            [b':', b':', rest @ ..] if gap.is_none() => (gap, text) = (Some(count), rest),
            [b':', rest @ ..] if count > 0 && !rest.is_empty() => text = rest,
            _ if count > 0 => return None,
            _ => {}
        }
        if text.is_empty() {
            break;
        }
        let rest = skip_while(text, |byte| byte.is_ascii_hexdigit());
        if let [b'.', ..] = rest {
            let address = parse_v4(text)?;
            *groups.get_mut(count)? = (address >> 16) as u16;
            *groups.get_mut(count + 1)? = address as u16;
            count += 2;
            break;
        }
        let digits = Some(before(text, rest)).filter(|digits| matches!(digits.len(), 1..=4))?;
        *groups.get_mut(count)? = digits
            .iter()
            .fold(0, |group, digit| group << 4 | u16::from((digit & 0x0F) + 9 * (digit >> 6)));
        count += 1;
        text = rest;
    }
    match gap {
        None if count == 8 => {}
        Some(gap) if count < 8 => {
            for from in (gap..count).rev() {
                let group = core::mem::take(groups.get_mut(from)?);
                *groups.get_mut(from + 8 - count)? = group;
            }
        }
        _ => return None,
    }
    Some(groups)
}
