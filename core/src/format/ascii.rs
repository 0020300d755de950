//! Character classes and the small scanning steps that the grammars share.
//!
//! On bare metal the most used steps stay rolled up and out of line, since flash is scarcer than time.

/// Whether a grammar is read in its original form or its internationalized one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repertoire {
    Ascii,
    Unicode,
}

/// A set of ASCII characters: one bit of [`CLASSES`]. Each holds the letters and digits.
#[derive(Clone, Copy)]
pub(crate) enum AsciiClass {
    /// A label of a host name.
    Label = 1,
    /// RFC 5322 `atext`.
    Atom = 2,
    Scheme = 4,
    /// RFC 3986 `reg-name`. This class and the next three leave out percent escapes.
    Host = 8,
    UserInfo = 16,
    Path = 32,
    /// A query or a fragment.
    Query = 64,
    /// An SQL identifier, or a variable of a URI template.
    Word = 128,
}

/// On a host, an entry for every byte saves a test.
const BYTES_WITH_AN_ENTRY: usize = if cfg!(target_os = "none") { 128 } else { 256 };

#[expect(clippy::indexing_slicing, reason = "evaluated while compiling")]
static CLASSES: [u8; BYTES_WITH_AN_ENTRY] = {
    let punctuation: [(AsciiClass, &[u8]); 8] = [
        (AsciiClass::Label, b"-"),
        (AsciiClass::Atom, b"!#$%&'*+-/=?^_`{|}~"),
        (AsciiClass::Scheme, b"+-."),
        (AsciiClass::Host, b"-._~!$&'()*+,;="),
        (AsciiClass::UserInfo, b"-._~!$&'()*+,;=:"),
        (AsciiClass::Path, b"-._~!$&'()*+,;=:@/"),
        (AsciiClass::Query, b"-._~!$&'()*+,;=:@/?"),
        (AsciiClass::Word, b"_"),
    ];
    let mut classes = [0; _];
    let mut byte = 0u8;
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            classes[byte as usize] = u8::MAX;
        }
        byte += 1;
    }
    let mut row = 0;
    while row < punctuation.len() {
        let (class, mut members) = punctuation[row];
        while let [member, rest @ ..] = members {
            classes[*member as usize] |= class as u8;
            members = rest;
        }
        row += 1;
    }
    classes
};

impl AsciiClass {
    #[inline]
    pub(crate) fn has(self, byte: u8) -> bool {
        CLASSES.get(usize::from(byte)).is_some_and(|classes| classes & self as u8 != 0)
    }

    /// What follows the leading characters of this class.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn skip(self, mut text: &[u8]) -> &[u8] {
        // Four at a time pays for one length test instead of four.
        while cfg!(not(target_os = "none"))
            && let Some((block, rest)) = text.split_first_chunk::<4>()
        {
            if let Some(stop) = block.iter().position(|&byte| !self.has(byte)) {
                return text.get(stop..).unwrap_or_default();
            }
            text = rest;
        }
        skip_while(text, |byte| self.has(byte))
    }
}

/// What follows the leading bytes that pass `test`.
#[inline]
pub(crate) fn skip_while(mut text: &[u8], test: impl Fn(u8) -> bool) -> &[u8] {
    while let [byte, rest @ ..] = text
        && test(*byte)
    {
        text = rest;
    }
    text
}

/// The leading digits, and what follows them.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let rest = skip_while(text, |byte| byte.is_ascii_digit());
    (before(text, rest), rest)
}

/// The part of `text` that precedes its suffix `rest`.
#[inline]
pub(crate) fn before<'a>(text: &'a [u8], rest: &[u8]) -> &'a [u8] {
    text.get(..text.len().wrapping_sub(rest.len())).unwrap_or_default()
}

/// The text on each side of the first `separator`.
pub(crate) fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let rest = skip_while(text, |byte| byte != separator);
    Some((before(text, rest), rest.get(1..)?))
}

/// What follows a leading `byte`. On a device, `strip_prefix` would link `memcmp`.
#[inline(always)]
pub(crate) fn skip_byte(text: &[u8], byte: u8) -> Option<&[u8]> {
    text.split_first().filter(|(first, _)| **first == byte).map(|(_, rest)| rest)
}

/// What follows a leading percent escape.
#[inline]
pub(crate) fn skip_escape(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'%', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
            Some(rest)
        }
        _ => None,
    }
}
