//! Code points at either end of a text. Bytes that are not UTF-8 give some value, and no panic.

/// The first code point, and the text after it.
#[inline]
pub(crate) fn first(text: &[u8]) -> Option<(u32, &[u8])> {
    let low = |byte: &u8| u32::from(byte & 0x3f);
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
