//! The smallest pieces of JSON text. The parser and the one-pass check share them, so the two
//! cannot disagree on what is JSON.

use super::Syntax;
use super::scan::Class;
#[cfg(feature = "fast")]
use super::scan::chunk_at;

/// A fault and its offset.
pub(crate) type SyntaxError = (Syntax, usize);

/// `syntax` at `at`, unless the text simply ends there.
#[cold]
pub(crate) fn fault(text: &[u8], at: usize, syntax: Syntax) -> SyntaxError {
    if at >= text.len() { (Syntax::Incomplete, text.len()) } else { (syntax, at) }
}

/// The byte at `at`, or zero past the end. JSON has no place for a zero byte.
#[inline(always)]
pub(crate) fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

/// Moves `at` past white space and gives the byte there.
#[inline(always)]
pub(crate) fn skip_space(text: &[u8], at: &mut usize) -> u8 {
    match text.get(*at) {
        Some(&byte) if byte > b' ' && cfg!(target_os = "none") => byte,
        _ => skip_any_space(text, at),
    }
}

#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
fn skip_any_space(text: &[u8], at: &mut usize) -> u8 {
    loop {
        let byte = byte_at(text, *at);
        if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
            return byte;
        }
        *at += 1;
    }
}

/// What [`string`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StringEnd {
    /// The offset of the closing quote.
    pub(crate) quote: usize,
    /// The bytes of its escapes, less one for each character that they stand for.
    pub(crate) surplus: usize,
}

impl StringEnd {
    #[inline(always)]
    pub(crate) fn is_escaped(self) -> bool {
        self.surplus != 0
    }
}

/// Checks a string from `start`, which is in no escape or character.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn string(text: &[u8], start: usize) -> Result<StringEnd, SyntaxError> {
    // Wider vectors cost a call, which only a long run repays.
    let near = if cfg!(has_blocks) { text.get(..start + 64).unwrap_or(text) } else { text };
    let stop = Class::NotPlain.find(near, start);
    if byte_at(text, stop) == b'"' {
        return Ok(StringEnd { quote: stop, surplus: 0 });
    }
    #[cfg(has_blocks)]
    if let Some((end, is_ascii)) = super::blocks::string_end(text, stop)
        && (is_ascii || text.get(stop..end.quote).is_some_and(super::blocks::is_utf8))
    {
        return Ok(end);
    }
    string_by_characters(text, stop)
}

#[inline(never)]
pub(super) fn string_by_characters(text: &[u8], mut at: usize) -> Result<StringEnd, SyntaxError> {
    let mut surplus = 0;
    loop {
        at = match byte_at(text, at) {
            b'"' => return Ok(StringEnd { quote: at, surplus }),
            b'\\' => {
                let length = escape(text, at)?.1;
                surplus += length - 1;
                at + length
            }
            0x80.. => at + multibyte_length(text, at)?,
            0x20.. => Class::NotPlain.find(text, at),
            _ => return Err(fault(text, at, Syntax::ControlCharacter)),
        };
    }
}

/// The length of the UTF-8 sequence at `at` (RFC 3629, section 4).
#[inline(always)]
fn multibyte_length(text: &[u8], at: usize) -> Result<usize, SyntaxError> {
    let (length, mut allowed) = match byte_at(text, at) {
        0xC2..=0xDF => (2, 0x80..=0xBF),
        0xE0 => (3, 0xA0..=0xBF),
        0xED => (3, 0x80..=0x9F),
        0xE1..=0xEF => (3, 0x80..=0xBF),
        0xF0 => (4, 0x90..=0xBF),
        0xF1..=0xF3 => (4, 0x80..=0xBF),
        0xF4 => (4, 0x80..=0x8F),
        _ => return Err((Syntax::BadUtf8, at)),
    };
    for next in at + 1..at + length {
        if !allowed.contains(&byte_at(text, next)) {
            return Err(fault(text, next, Syntax::BadUtf8));
        }
        allowed = 0x80..=0xBF;
    }
    Ok(length)
}

/// What each one-letter escape stands for; zero for the other letters.
#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
static SHORT_ESCAPES: [u8; 128] = {
    let mut table = [0; 128];
    table[b'"' as usize] = b'"';
    table[b'\\' as usize] = b'\\';
    table[b'/' as usize] = b'/';
    table[b'b' as usize] = 8;
    table[b'f' as usize] = 12;
    table[b'n' as usize] = b'\n';
    table[b'r' as usize] = b'\r';
    table[b't' as usize] = b'\t';
    table
};

/// The character that the escape at `at` stands for, and the escape's length.
#[inline(always)]
fn escape(text: &[u8], at: usize) -> Result<(char, usize), SyntaxError> {
    match SHORT_ESCAPES.get(usize::from(byte_at(text, at + 1))) {
        Some(&byte) if byte != 0 => Ok((char::from(byte), 2)),
        _ => unicode_escape(text, at),
    }
}

fn unicode_escape(text: &[u8], at: usize) -> Result<(char, usize), SyntaxError> {
    let unit = |at: usize, missing: Syntax| {
        if let Some(wrong) = (0..2).zip(b"\\u").find(|&(i, &byte)| byte_at(text, at + i) != byte) {
            return Err(fault(text, at + wrong.0, missing));
        }
        (at + 2..at + 6).try_fold(0, |unit, at| match char::from(byte_at(text, at)).to_digit(16) {
            Some(digit) => Ok(unit << 4 | digit),
            None => Err(fault(text, at, Syntax::BadEscape)),
        })
    };
    let (code, length) = match unit(at, Syntax::BadEscape)? {
        high @ 0xD800..=0xDBFF => match unit(at + 6, Syntax::LoneSurrogate)? {
            low @ 0xDC00..=0xDFFF => (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12),
            _ => (high, 6),
        },
        code => (code, 6),
    };
    char::from_u32(code).map(|character| (character, length)).ok_or((Syntax::LoneSurrogate, at))
}

/// Decodes, in place, string content that [`string`] accepted, and gives its new length.
pub(crate) fn unescape(content: &mut [u8]) -> usize {
    let (mut at, mut written) = (0, 0);
    loop {
        #[cfg(feature = "fast")]
        decode_common(content, &mut at, &mut written);
        let Some(&byte) = content.get(at) else { return written };
        let mut utf8 = [byte; 4];
        let (mut read, mut length) = (1, 1);
        if byte == b'\\'
            && let Ok((character, escape_length)) = escape(content, at)
        {
            (read, length) = (escape_length, character.encode_utf8(&mut utf8).len());
        }
        for (slot, byte) in content.iter_mut().skip(written).zip(utf8).take(length) {
            *slot = byte;
        }
        (at, written) = (at + read, written + length);
    }
}

/// Decodes from `at` back to `written` for as long as that can be done quickly.
#[cfg(feature = "fast")]
#[inline(always)]
fn decode_common(content: &mut [u8], at: &mut usize, written: &mut usize) {
    /// The value of each hexadecimal digit, by its low five bits, which differ for all of them.
    static HEX: [u8; 32] = *b"\0\x0A\x0B\x0C\x0D\x0E\x0F\0\0\0\0\0\0\0\0\0\0\x01\x02\x03\x04\x05\x06\x07\x08\x09\0\0\0\0\0\0";
    let value = |digit: &u8| HEX.get(usize::from(digit & 31)).map_or(0, |&value| u32::from(value));
    while let Some([b'\\', b'u', digits @ ..]) = chunk_at::<6>(content, *at)
        && let Some(character) =
            char::from_u32(digits.iter().fold(0, |code, digit| code << 4 | value(digit)))
        && let Some(room) = content.get_mut(*written..).and_then(<[u8]>::first_chunk_mut::<4>)
    {
        (*at, *written) = (*at + 6, *written + character.encode_utf8(room).len());
    }
    #[cfg(has_blocks)]
    super::blocks::unescape_letters(content, at, written);
    move_plain_run(content, at, written);
}

/// Moves plain bytes and one-letter escapes from `at` back to `written`, a block at a time. What a
/// block writes past its plain bytes has been read already, once the two are a block apart.
#[cfg(feature = "fast")]
#[inline(always)]
fn move_plain_run(content: &mut [u8], at: &mut usize, written: &mut usize) {
    if at == written {
        *at = Class::NotPlain.find(content, *at);
        *written = *at;
    }
    while *at - *written >= 16
        && let Some(&block) = content.get(*at..).and_then(<[u8]>::first_chunk::<16>)
        && let Some(room) = content.get_mut(*written..).and_then(<[u8]>::first_chunk_mut)
    {
        *room = block;
        let run = Class::NotPlain.find(&block, 0);
        (*at, *written) = (*at + run, *written + run);
        if run == block.len() {
            continue;
        }
        let letter = SHORT_ESCAPES.get(usize::from(byte_at(content, *at + 1)));
        let letter = letter.filter(|&&letter| letter != 0 && byte_at(content, *at) == b'\\');
        let Some((&letter, slot)) = letter.zip(content.get_mut(*written)) else { return };
        (*slot, *at, *written) = (letter, *at + 2, *written + 1);
    }
}

/// Checks the number at `start`. Gives its end, and whether it has neither fraction nor exponent.
#[inline]
pub(crate) fn number(text: &[u8], start: usize) -> Result<(usize, bool), SyntaxError> {
    let digits = |from: usize| {
        let mut at = from;
        while byte_at(text, at).is_ascii_digit() {
            at += 1;
        }
        if at > from { Ok(at) } else { Err(fault(text, at, Syntax::BadNumber)) }
    };
    let first = start + usize::from(byte_at(text, start) == b'-');
    let whole_end = digits(first)?;
    if byte_at(text, first) == b'0' && whole_end > first + 1 {
        return Err((Syntax::BadNumber, first));
    }
    let mut at = whole_end;
    if byte_at(text, at) == b'.' {
        at = digits(at + 1)?;
    }
    if byte_at(text, at) | 0x20 == b'e' {
        at = digits(at + 1 + usize::from(matches!(byte_at(text, at + 1), b'+' | b'-')))?;
    }
    Ok((at, at == whole_end))
}

/// The number of code points in valid UTF-8.
#[inline]
pub(crate) fn count_characters(text: &[u8]) -> usize {
    #[cfg(feature = "fast")]
    if text.len() < 64 && text.is_ascii() {
        return text.len();
    }
    let starts = |text: &[u8]| text.iter().filter(|&&byte| byte as i8 >= -0x40).count();
    #[cfg(has_blocks)]
    if let (blocks @ [_, ..], rest) = text.as_chunks::<64>()
        && let Some(continuations) = super::blocks::continuation_bytes(text)
    {
        return 64 * blocks.len() - continuations + starts(rest);
    }
    starts(text)
}

/// Whether `text` fits a C string that has room for `most` bytes before its NUL.
#[inline]
pub(crate) fn fits_bytes(text: &[u8], most: usize) -> bool {
    text.len() <= most && !holds(text, 0)
}

/// Whether `text` holds `byte`.
#[inline]
pub(crate) fn holds(text: &[u8], byte: u8) -> bool {
    if cfg!(target_os = "none") {
        position_of(byte, text) < text.len()
    } else {
        text.contains(&byte)
    }
}

/// Where `byte` first stands in `text`, or else its length. `contains` would link a second search.
#[cfg_attr(target_os = "none", inline(never))]
fn position_of(byte: u8, text: &[u8]) -> usize {
    let mut at = 0;
    while text.get(at).is_some_and(|&other| other != byte) {
        at += 1;
    }
    at
}

/// The bytes of each code point of valid UTF-8.
pub(crate) fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    core::iter::from_fn(move || text.split_off(..text.first()?.leading_ones().max(1) as usize))
}

/// For short texts this takes half the instructions of a libc's `memcmp`.
#[inline(never)]
fn same_bytes_one_by_one(a: &[u8], b: &[u8]) -> bool {
    let mut at = a.len();
    if at != b.len() {
        return false;
    }
    while let Some(before) = at.checked_sub(1) {
        match (a.get(before), b.get(before)) {
            (Some(&one), Some(&other)) if one == other => at = before,
            _ => return false,
        }
    }
    true
}

/// `a == b`, without a call for the short texts that keys and names mostly are.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    if cfg!(target_os = "none") {
        same_bytes_one_by_one(a, b)
    } else if a.len() != b.len() || a.len() > 16 {
        a == b
    } else if a.len() >= 8 {
        ends_agree::<8>(a, b)
    } else if a.len() >= 4 {
        ends_agree::<4>(a, b)
    } else {
        a.first() == b.first() && ends_agree::<2>(a, b)
    }
}
