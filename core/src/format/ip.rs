//! IP addresses in the one spelling that every reader agrees on: RFC 3986's.

use crate::json::lex::{byte_at, hex_value};
use crate::memory::rest;

/// Reads four decimal bytes. A leading zero is refused, since some readers take it for octal.
pub(crate) fn parse_v4(text: &[u8]) -> Option<u32> {
    /// Stands for a byte that has no digit yet.
    const EMPTY: u32 = 256;
    // The one before the bytes reaches the top once there are three.
    let (mut address, mut value) = (1_u32, EMPTY);
    for &byte in text {
        if byte.is_ascii_digit() && value != 0 {
            value = value % EMPTY * 10 + u32::from(byte & 15);
            if value >= EMPTY {
                return None;
            }
        } else if byte == b'.' && value != EMPTY && address >> 24 == 0 {
            (address, value) = (address << 8 | value, EMPTY);
        } else {
            return None;
        }
    }
    (value != EMPTY && address >> 24 != 0).then_some(address << 8 | value)
}

/// Reads an IPv6 address, with no brackets and no zone, into its eight groups.
pub(crate) fn parse_v6(text: &[u8]) -> Option<[u16; 8]> {
    let mut groups = [0; 8];
    let (mut count, mut to) = (0, groups.len());
    let gap = scan_v6(text, &mut |group| {
        groups.get_mut(count).into_iter().for_each(|slot| *slot = group);
        count += 1;
    })?;
    for from in (gap..count).rev() {
        to -= 1;
        let group = core::mem::take(groups.get_mut(from)?);
        *groups.get_mut(to)? = group;
    }
    Some(groups)
}

/// Whether [`parse_v6`] reads `text`.
pub(crate) fn is_v6(text: &[u8]) -> bool {
    // With guards, a device has the other already.
    if cfg!(feature = "guards") {
        parse_v6(text).is_some()
    } else {
        scan_v6(text, &mut |_| {}).is_some()
    }
}

/// Gives `put` the groups that are written, and says how many precede `::`, or else 8.
#[inline(always)]
fn scan_v6(mut text: &[u8], put: &mut impl FnMut(u16)) -> Option<usize> {
    const NO_GAP: usize = usize::MAX;
    let (mut count, mut gap) = (0, NO_GAP);
    loop {
        let (mut group, mut digits) = (0, 0);
        while let Some(digit) = hex_value(byte_at(text, digits)) {
            (group, digits) = (group << 4 | digit, digits + 1);
        }
        let after = rest(text, digits);
        if let [b'.', ..] = after {
            let address = parse_v4(text)?;
            put((address >> 16) as u16);
            put(address as u16);
            count += 2;
            break;
        } else if (1..=4).contains(&digits) {
            put(group as u16);
            count += 1;
        } else if !(count == 0 && matches!(text, [b':', b':', ..])
            || text.is_empty() && gap == count)
        {
            // Only a `::` at either end has no group beside it.
            return None;
        }
        match after {
            [] => break,
            [b':', b':', after @ ..] if gap == NO_GAP => (gap, text) = (count, after),
            [b':', after @ ..] if digits > 0 => text = after,
            _ => return None,
        }
    }
    (if gap == NO_GAP { count == 8 } else { count < 8 }).then_some(gap.min(8))
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use super::*;

    #[test]
    fn addresses_are_read_as_std_reads_them() {
        let pieces = [
            "::", ":", ":", "0:", "a:", "1:2:", "Ff0:", "12345", "9", "0", ".", "1.", "255.",
            "256", "1.2.3.4", "g",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(1), [0; 2]);
        for _ in 0..200_000 {
            let text: String =
                (0..random.usize(..9)).filter_map(|_| random.choice(pieces)).collect();
            let (v4, v6) = (parse_v4(text.as_bytes()), parse_v6(text.as_bytes()));
            assert_eq!(v4, text.parse().ok().map(Ipv4Addr::to_bits), "{text}");
            assert_eq!(v6, text.parse().ok().map(|own: Ipv6Addr| own.segments()), "{text}");
            valid = [valid[0] + usize::from(v4.is_some()), valid[1] + usize::from(v6.is_some())];
        }
        assert!(valid.iter().all(|&count| count > 500), "{valid:?}");
    }
}
