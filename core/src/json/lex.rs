//! The smallest pieces of JSON text. The parser and the one-pass check share them, so the two
//! cannot disagree on what is JSON.

use super::Syntax;
use super::scan::StopBytes;
pub(crate) use super::scan::StringEnd;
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

/// Whether `text` starts as an array or an object does.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn starts_container(text: &[u8]) -> bool {
    skip_any_space(text, &mut 0) | 0x20 == b'{'
}

/// Checks a string from `start`, which is in no escape or character.
#[inline(always)]
pub(crate) fn string(text: &[u8], start: usize) -> Result<StringEnd, SyntaxError> {
    let mut lexer = Lexer::new(text, start);
    match lexer.string() {
        Ok(()) => Ok(StringEnd { quote: lexer.at, surplus: lexer.surplus }),
        Err(syntax) => Err(fault(text, lexer.at, syntax)),
    }
}

/// Checks the number at `start`. Gives its end, and whether it has neither fraction nor exponent.
#[inline(always)]
pub(crate) fn number(text: &[u8], start: usize) -> Result<(usize, bool), SyntaxError> {
    let mut lexer = Lexer::new(text, start);
    match lexer.number() {
        Ok(is_plain) => Ok((lexer.at, is_plain)),
        Err(syntax) => Err(fault(text, lexer.at, syntax)),
    }
}

/// The letters of the one-letter escapes, and what each stands for.
const ESCAPE_LETTERS: [&[u8; 8]; 2] = [b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t"];

/// The same by letter; zero for the other letters.
#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
static SHORT_ESCAPES: [u8; 128] = {
    let (mut table, mut at) = ([0; 128], 0);
    while at < ESCAPE_LETTERS[0].len() {
        table[ESCAPE_LETTERS[0][at] as usize] = ESCAPE_LETTERS[1][at];
        at += 1;
    }
    table
};

/// A place in a text. A step that fails leaves it at the fault, for [`fault`] to name.
///
/// On a host every step is inlined. On a device each is a call with one argument and an answer that
/// fits a register, which takes the least code.
#[derive(Clone, Copy)]
pub(crate) struct Lexer<'t> {
    pub(crate) text: &'t [u8],
    pub(crate) at: usize,
    /// The [`StringEnd::surplus`] of the last string.
    pub(crate) surplus: usize,
}

impl<'t> Lexer<'t> {
    #[inline(always)]
    pub(crate) fn new(text: &'t [u8], at: usize) -> Self {
        Self { text, at, surplus: 0 }
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        byte_at(self.text, self.at)
    }

    /// Moves on by one byte, and gives the byte there.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn advance(&mut self) -> u8 {
        self.at += 1;
        self.byte()
    }

    /// Moves past white space, and gives the byte there.
    #[inline(always)]
    pub(crate) fn skip_space(&mut self) -> u8 {
        skip_space(self.text, &mut self.at)
    }

    /// Checks the rest of a string, and stops at its closing quote.
    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<(), Syntax> {
        self.surplus = 0;
        if cfg!(target_os = "none") {
            return if self.skip_plain_words() { Ok(()) } else { self.characters() };
        }
        // Wider vectors cost a call, which only a long run repays.
        let text = self.text;
        let near = if cfg!(has_blocks) { text.get(..self.at + 64).unwrap_or(text) } else { text };
        self.at = StopBytes::NotPlain.find(near, self.at);
        if self.byte() == b'"' {
            return Ok(());
        }
        #[cfg(has_blocks)]
        if let Some((end, is_ascii)) = super::blocks::string_end(text, self.at)
            && (is_ascii || text.get(self.at..end.quote).is_some_and(super::blocks::is_utf8))
        {
            (self.at, self.surplus) = (end.quote, end.surplus);
            return Ok(());
        }
        // With the copy, the caller's lexer can stay in registers.
        let mut copy = *self;
        let outcome = copy.characters();
        (self.at, self.surplus) = (copy.at, copy.surplus);
        outcome
    }

    /// Moves past plain bytes, four at a time, and says whether it stopped at a quote.
    #[inline(always)]
    fn skip_plain_words(&mut self) -> bool {
        let mut at = self.at;
        while let Some(word) = self.text.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u32::from_le_bytes(*word);
            if let Some(shift) = super::scan::first_not_plain(word) {
                self.at = at + shift as usize / 8;
                return (word >> shift) as u8 == b'"';
            }
            at += 4;
        }
        self.at = at;
        false
    }

    #[inline(never)]
    pub(super) fn characters(&mut self) -> Result<(), Syntax> {
        loop {
            self.at = StopBytes::NotPlain.find(self.text, self.at);
            match self.byte() {
                b'"' => return Ok(()),
                b'\\' => {
                    let start = self.at;
                    self.escape(&mut 0)?;
                    self.surplus += self.at - start - 1;
                }
                lead @ 0x80.. => self.multibyte(lead)?,
                _ => return Err(Syntax::ControlCharacter),
            }
        }
    }

    /// Checks the UTF-8 sequence that starts with `lead` (RFC 3629, section 4).
    #[inline(always)]
    fn multibyte(&mut self, lead: u8) -> Result<(), Syntax> {
        if !(0xC2..=0xF4).contains(&lead) {
            return Err(Syntax::BadUtf8);
        }
        let (mut bits, mut byte) = (lead << 1, self.advance());
        // Overlong forms, surrogates and what is past U+10FFFF show in the first two bytes.
        let start = u16::from_be_bytes([lead, byte]) >> 4;
        if matches!(start, 0xE08 | 0xE09 | 0xEDA | 0xEDB | 0xF08 | 0xF49..) {
            return Err(Syntax::BadUtf8);
        }
        while bits >= 0x80 {
            if byte & 0xC0 != 0x80 {
                return Err(Syntax::BadUtf8);
            }
            (bits, byte) = (bits << 1, self.advance());
        }
        Ok(())
    }

    /// Checks an escape, and sets `code` to the code point that it stands for.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn escape(&mut self, code: &mut u32) -> Result<(), Syntax> {
        let (start, mut letter) = (self.at, self.advance());
        let short = if cfg!(target_os = "none") {
            ESCAPE_LETTERS[1].get(position_of(letter, ESCAPE_LETTERS[0]))
        } else {
            SHORT_ESCAPES.get(usize::from(letter)).filter(|&&byte| byte != 0)
        };
        if let Some(&byte) = short {
            (*code, self.at) = (byte.into(), self.at + 1);
            return Ok(());
        }
        let (mut units, mut missing) = (0_u32, Syntax::BadEscape);
        while letter == b'u' {
            for _ in 0..4 {
                units = units << 4 | hex_value(self.advance()).ok_or(Syntax::BadEscape)?;
            }
            let after = self.advance();
            if units >> 10 == 0xD800 >> 10 {
                missing = Syntax::LoneSurrogate;
                letter = if after == b'\\' { self.advance() } else { 0 };
                continue;
            } else if units & 0xFC00_FC00 == 0xD800_DC00 {
                units = 0x1_0000 + (units >> 6 & 0xF_FC00 | units & 0x3FF);
            } else if units > 0xFFFF || units >> 10 == 0xDC00 >> 10 {
                self.at = start;
                return Err(Syntax::LoneSurrogate);
            }
            *code = units;
            return Ok(());
        }
        Err(missing)
    }

    /// Checks a number, and says whether it has neither fraction nor exponent.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn number(&mut self) -> Result<bool, Syntax> {
        let mut byte = self.byte();
        if byte == b'-' {
            byte = self.advance();
        }
        // What stands before each run of digits: nothing, the point or the exponent's letter.
        let mut before = 0;
        while byte.is_ascii_digit() {
            let is_zero = byte == b'0' && before == 0;
            byte = self.advance();
            while byte.is_ascii_digit() {
                if is_zero {
                    self.at -= 1;
                    return Err(Syntax::BadNumber);
                }
                byte = self.advance();
            }
            // Each may follow only what is less: the point, and then the letter.
            if byte != b'.' && byte | 0x20 != b'e' || byte | 0x20 <= before {
                return Ok(before == 0);
            }
            (before, byte) = (byte | 0x20, self.advance());
            if before == b'e' && matches!(byte, b'+' | b'-') {
                byte = self.advance();
            }
        }
        Err(Syntax::BadNumber)
    }
}

/// The value of a hexadecimal digit.
#[inline(always)]
pub(crate) fn hex_value(byte: u8) -> Option<u32> {
    let (digit, letter) = (byte.wrapping_sub(b'0'), (byte | 0x20).wrapping_sub(b'a'));
    if digit < 10 { Some(digit.into()) } else { (letter < 6).then_some(u32::from(letter) + 10) }
}

/// Decodes, in place, string content that [`string`] accepted, and gives its new length.
pub(crate) fn unescape(content: &mut [u8]) -> usize {
    let (mut at, mut written) = (0, 0);
    loop {
        #[cfg(feature = "fast")]
        decode_common(content, &mut at, &mut written);
        let Some(&(mut byte)) = content.get(at) else { return written };
        let (mut code, mut trailing) = (0, 0);
        if byte == b'\\' {
            let mut lexer = Lexer::new(content, at);
            let Ok(()) = lexer.escape(&mut code) else { return written };
            (at, byte) = (lexer.at, code as u8);
            if code >= 0x80 {
                trailing = 1 + u32::from(code >= 0x800) + u32::from(code >= 0x1_0000);
                byte = (0xFF80 >> trailing | code >> (6 * trailing)) as u8;
            }
        } else {
            at += 1;
        }
        while let Some(slot) = content.get_mut(written) {
            (*slot, written) = (byte, written + 1);
            let Some(fewer) = trailing.checked_sub(1) else { break };
            (byte, trailing) = (0x80 | (code >> (6 * fewer)) as u8 & 0x3F, fewer);
        }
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

/// Moves unescaped bytes and one-letter escapes from `at` back to `written`, a block at a time. What a
/// block writes past its unescaped bytes has been read already, once the two are a block apart. Until then
/// it writes no others.
#[cfg(feature = "fast")]
#[inline(always)]
fn move_plain_run(content: &mut [u8], at: &mut usize, written: &mut usize) {
    if at == written {
        *at = StopBytes::Backslash.find(content, *at);
        *written = *at;
    }
    while let Some(&block) = content.get(*at..).and_then(<[u8]>::first_chunk::<16>)
        && let Some(room) = content.get_mut(*written..).and_then(<[u8]>::first_chunk_mut)
    {
        let run = StopBytes::Backslash.find(&block, 0);
        if *at - *written >= 16 || run == block.len() {
            *room = block;
        } else {
            let kept = u128::MAX << (8 * (run & 15));
            let [new, old] = [block, *room].map(u128::from_le_bytes);
            *room = (new & !kept | old & kept).to_le_bytes();
        }
        (*at, *written) = (*at + run, *written + run);
        if run == block.len() {
            continue;
        }
        let letter = SHORT_ESCAPES.get(usize::from(byte_at(content, *at + 1)));
        let letter = letter.filter(|&&letter| letter != 0);
        let Some((&letter, slot)) = letter.zip(content.get_mut(*written)) else { return };
        (*slot, *at, *written) = (letter, *at + 2, *written + 1);
    }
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
pub(crate) fn position_of(byte: u8, text: &[u8]) -> usize {
    let mut at = 0;
    while text.get(at).is_some_and(|&other| other != byte) {
        at += 1;
    }
    at
}

/// The bytes of each code point of valid UTF-8.
#[cfg(any(feature = "guards", feature = "rules"))]
pub(crate) fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    core::iter::from_fn(move || text.split_off(..text.first()?.leading_ones().max(1) as usize))
}

/// Whether `text` starts with `start`. On a device, `starts_with` would link a second comparison.
#[inline]
pub(crate) fn starts_with(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|first| same_bytes(first, start))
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
    if cfg!(target_os = "none") {
        same_bytes_one_by_one(a, b)
    } else if a.len() != b.len() || a.len() > 16 {
        a == b
    } else {
        same_short_bytes(a, b)
    }
}

/// The longest text for [`same_short_bytes`].
pub(crate) const SHORT_BYTES: usize = 64;

/// `a == b` for short texts. Two pieces that overlap cover each, so only the length is branched on.
#[inline(always)]
pub(crate) fn same_short_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        length if length != b.len() || length > SHORT_BYTES => false,
        32.. => ends_agree::<32>(a, b),
        16.. => ends_agree::<16>(a, b),
        8.. => ends_agree::<8>(a, b),
        4.. => ends_agree::<4>(a, b),
        2.. => ends_agree::<2>(a, b),
        _ => a.first() == b.first(),
    }
}
