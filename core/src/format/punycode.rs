//! Punycode (RFC 3492), as far as checking a label needs it.
//!
//! Both directions are quadratic in a label, which has at most 59 code points.

/// The most bytes of a label of a host name.
pub(super) const MAX_LABEL: usize = 63;

/// The code points of a label. Each takes at least a byte after `xn--`.
pub(super) type Label = heapless::Vec<u32, { MAX_LABEL - "xn--".len() }>;

const BASE: u32 = 36;
const FIRST_ENCODED: u32 = 0x80;
const INITIAL_BIAS: u32 = 72;

/// Decodes letters, digits and hyphens into the empty `label`, in lower case.
pub(super) fn decode(text: &[u8], label: &mut Label) -> Option<()> {
    let (basic, mut digits) = match text.iter().rposition(|&byte| byte == b'-') {
        Some(last @ 1..) => (text.get(..last)?, text.get(last + 1..)?),
        _ => (Default::default(), text),
    };
    for byte in basic {
        label.push(byte.to_ascii_lowercase().into()).ok()?;
    }
    let (mut point, mut place, mut bias) = (FIRST_ENCODED, 0u32, INITIAL_BIAS);
    while !digits.is_empty() {
        let delta = read_number(&mut digits, bias)?;
        let places = label.len() as u32 + 1;
        bias = adapt(delta, places, label.len() == basic.len())?;
        place = place.checked_add(delta)?;
        point = point.checked_add(place.checked_div(places)?)?;
        place = place.checked_rem(places)?;
        let mut carried = point;
        for later in label.get_mut(place as usize..)? {
            carried = core::mem::replace(later, carried);
        }
        label.push(carried).ok()?;
        place += 1;
    }
    Some(())
}

/// The length of the encoding of `label`, whose code points have at most 21 bits.
pub(super) fn encoded_length(label: &[u32]) -> Option<usize> {
    let basic = label.iter().filter(|&&point| point < FIRST_ENCODED).count();
    let mut length = basic + usize::from(basic > 0);
    let (mut current, mut delta, mut bias) = (FIRST_ENCODED, 0, INITIAL_BIAS);
    let mut handled = basic;
    loop {
        let mut next = u32::MAX;
        for &point in label {
            delta += u32::from(point < current);
            next = next.min(if point > current { point } else { u32::MAX });
            if point == current {
                length += number_length(delta, bias);
                bias = adapt(delta, handled as u32 + 1, handled == basic)?;
                (delta, handled) = (0, handled + 1);
            }
        }
        if next == u32::MAX {
            return Some(length);
        }
        delta += 1 + (next - current - 1) * (handled as u32 + 1);
        current = next;
    }
}

fn read_number(digits: &mut &[u8], bias: u32) -> Option<u32> {
    let (mut number, mut weight, mut position) = (0u32, 1u32, 0);
    loop {
        let digit = u32::from(match digits.split_off_first()?.to_ascii_lowercase() {
            letter @ b'a'..=b'z' => letter - b'a',
            digit @ b'0'..=b'9' => digit - b'0' + 26,
            _ => return None,
        });
        number = number.checked_add(digit.checked_mul(weight)?)?;
        position += 1;
        let threshold = threshold(position, bias);
        if digit < threshold {
            return Some(number);
        }
        weight = weight.checked_mul(BASE - threshold)?;
    }
}

fn number_length(mut number: u32, bias: u32) -> usize {
    let mut length = 1;
    while let Some(rest) = number.checked_sub(threshold(length, bias)) {
        number = rest.checked_div(BASE - threshold(length, bias)).unwrap_or(0);
        length += 1;
    }
    length as usize
}

/// A digit below this ends a number. Positions count from 1.
fn threshold(position: u32, bias: u32) -> u32 {
    (position * BASE).saturating_sub(bias).clamp(1, 26)
}

/// The bias for the next number (RFC 3492 section 6.1).
fn adapt(delta: u32, points: u32, first: bool) -> Option<u32> {
    let mut delta = if first { delta / 700 } else { delta / 2 };
    delta += delta.checked_div(points)?;
    let mut bias = 0;
    while delta > 455 {
        delta /= BASE - 1;
        bias += BASE;
    }
    Some(bias + BASE * delta / (delta + 38))
}
