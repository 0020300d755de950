//! Splits an envelope into the raw text of its parts, without a tape.
//!
//! Only the outermost container is checked. Each part still has to be parsed, under its own
//! limits, so that a fault in one call's arguments is that call's alone.

use super::lex::{self, SyntaxError, byte_at, fault, skip_space};
use super::scan::StopBytes;
use super::{ParseError, Syntax};
use crate::Limit;

/// An item or member, as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// A member's key, between its quotes and still escaped; empty for an item.
    pub key: &'a [u8],
    /// The value's text, unchecked.
    pub value: &'a [u8],
    /// Where `value` starts in the envelope.
    pub offset: usize,
}

impl Part<'_> {
    /// Whether the key, once decoded, is `name` (of at most 32 bytes).
    pub fn is(&self, name: &str) -> bool {
        if !self.key.contains(&b'\\') {
            return self.key == name.as_bytes();
        }
        // Six bytes of escape stand for at least one byte.
        let Ok(mut key) = heapless::Vec::<u8, { 6 * 32 }>::from_slice(self.key) else {
            return false;
        };
        let length = lex::unescape(&mut key);
        key.get(..length) == Some(name.as_bytes())
    }
}

/// The parts of the object that `text` holds.
pub fn members(text: &[u8]) -> Parts<'_> {
    Parts { text, at: Some(0), brackets: *b"{}" }
}

/// The parts of the array that `text` holds.
pub fn items(text: &[u8]) -> Parts<'_> {
    Parts { text, at: Some(0), brackets: *b"[]" }
}

/// The text of the member `name` (of at most 32 bytes) of the object that `text` holds. Two of
/// them are an error, since another reader might take the other.
pub fn member<'a>(text: &'a [u8], name: &str) -> Result<Option<&'a [u8]>, ParseError> {
    pick(text, [name]).map(|[found]| found)
}

/// [`member`] for several names, in one pass.
pub fn pick<'a, const N: usize>(
    text: &'a [u8],
    names: [&str; N],
) -> Result<[Option<&'a [u8]>; N], ParseError> {
    let mut found = [None; N];
    for part in members(text) {
        let part = part?;
        let slot = found.iter_mut().zip(names).find(|(_, name)| part.is(name));
        if slot.is_some_and(|(slot, _)| slot.replace(part.value).is_some()) {
            return Err(ParseError::Malformed(Syntax::DuplicateKey, part.offset));
        }
    }
    Ok(found)
}

/// Whether `text` is exactly one string or number.
pub fn is_string_or_number(text: &[u8]) -> bool {
    let is_string = text.first() == Some(&b'"');
    let mut lexer = lex::Lexer::new(text, is_string.into());
    let is_valid = if is_string { lexer.string().is_ok() } else { lexer.number().is_ok() };
    is_valid && lexer.at + usize::from(is_string) == text.len()
}

/// The content of the string that `text` is. One with escapes is decoded into the front of `room`,
/// which then starts after it.
pub fn decode<'a>(text: &'a [u8], room: &mut &'a mut [u8]) -> Result<&'a [u8], ParseError> {
    let [b'"', content @ .., b'"'] = text else { return Err((Syntax::ExpectedValue, 0).into()) };
    match lex::string(text, 1)? {
        end if end.quote + 1 < text.len() => Err((Syntax::TrailingText, end.quote + 1).into()),
        end if end.is_escaped() => {
            let copy = room.split_off_mut(..content.len()).ok_or(Limit::Workspace)?;
            crate::sink::copy(copy, content);
            let length = lex::unescape(copy);
            Ok(copy.get(..length).unwrap_or_default())
        }
        _ => Ok(content),
    }
}

/// See [`members`] and [`items`]. It ends after an error.
#[derive(Clone, Debug)]
pub struct Parts<'a> {
    text: &'a [u8],
    at: Option<usize>,
    brackets: [u8; 2],
}

impl<'a> Parts<'a> {
    fn part(&mut self, mut at: usize) -> Result<Option<Part<'a>>, SyntaxError> {
        let (text, [open, close], first) = (self.text, self.brackets, at == 0);
        let mut byte = skip_space(text, &mut at);
        if first {
            if byte != open {
                return Err(fault(text, at, Syntax::ExpectedValue));
            }
            at += 1;
            byte = skip_space(text, &mut at);
        }
        if byte == close {
            at += 1;
            skip_space(text, &mut at);
            return if at < text.len() { Err((Syntax::TrailingText, at)) } else { Ok(None) };
        }
        if !first {
            if byte != b',' {
                return Err(fault(text, at, Syntax::ExpectedComma));
            }
            at += 1;
        }
        let mut key: &[u8] = &[];
        if open == b'{' {
            if skip_space(text, &mut at) != b'"' {
                return Err(fault(text, at, Syntax::ExpectedKey));
            }
            let quote = lex::string(text, at + 1)?.quote;
            key = text.get(at + 1..quote).unwrap_or_default();
            at = quote + 1;
            if skip_space(text, &mut at) != b':' {
                return Err(fault(text, at, Syntax::ExpectedColon));
            }
            at += 1;
        }
        skip_space(text, &mut at);
        let end = value_end(text, at).ok_or((Syntax::Incomplete, text.len()))?;
        if end == at {
            return Err((Syntax::ExpectedValue, at));
        }
        self.at = Some(end);
        Ok(Some(Part { key, value: text.get(at..end).unwrap_or_default(), offset: at }))
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = Result<Part<'a>, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        let at = self.at.take()?;
        self.part(at).map_err(ParseError::from).transpose()
    }
}

/// Where the value at `at` ends, going by quotes and brackets alone. `None` if the text ends first.
#[inline]
pub fn value_end(text: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0_usize;
    #[cfg(has_blocks)]
    if byte_at(text, at) | 0x20 == b'{'
        && let Some(end) = super::blocks::container_end(text, at)
    {
        return Some(end);
    }
    #[cfg(has_blocks)]
    if byte_at(text, at) == b'"'
        && let Ok(end) = lex::string(text, at + 1)
    {
        return Some(end.quote + 1);
    }
    loop {
        match *text.get(at)? {
            b'"' => loop {
                at = StopBytes::NotPlain.find(text, at + 1);
                match *text.get(at)? {
                    b'"' => break,
                    b'\\' => at += 1,
                    _ => {}
                }
            },
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => {
                while !matches!(byte_at(text, at), 0..=b' ' | b',' | b']' | b'}') {
                    at += 1;
                }
                return Some(at);
            }
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}
