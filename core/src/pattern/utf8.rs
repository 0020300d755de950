//! Code points at either end of a text. Bytes that are not UTF-8 give some value, and no panic.

/// The first code point, and the text after it.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn first(mut text: &[u8]) -> Option<(u32, &[u8])> {
    let low = |byte: &u8| u32::from(byte & 0x3f);
    // A loop takes a third of the flash.
    if cfg!(target_os = "none") {
        let lead = *text.split_off_first()?;
        let (mut point, mut mask) = (u32::from(lead), 0x40);
        while lead >= 0xc0 && point & mask != 0 && mask < 1 << 20 {
            (point, mask) = ((point & (mask - 1)) << 6 | low(text.split_off_first()?), mask << 5);
        }
        return Some((point, text));
    }
    match text {
        [a @ ..0xc0, rest @ ..] => Some((u32::from(*a), rest)),
        [a @ ..0xe0, b, rest @ ..] => Some((low(a) << 6 | low(b), rest)),
        [a @ ..0xf0, b, c, rest @ ..] => Some(((low(a) & 0xf) << 12 | low(b) << 6 | low(c), rest)),
        [a, b, c, d, rest @ ..] => {
            Some(((low(a) & 7) << 18 | low(b) << 12 | low(c) << 6 | low(d), rest))
        }
        _ => None,
    }
}

/// The last code point, and the text before it.
#[cfg(feature = "matcher")]
#[inline]
pub(super) fn last(text: &[u8]) -> Option<(u32, &[u8])> {
    let (before, point) = text.split_at_checked(text.len().checked_sub(match text {
        [.., ..0x80] => 1,
        [.., 0xc0..=0xff, _] => 2,
        [.., 0xc0..=0xff, _, _] => 3,
        _ => 4,
    })?)?;
    Some((first(point)?.0, before))
}
