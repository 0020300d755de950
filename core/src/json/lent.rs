//! Parses a document into one lent buffer: the server's own, such as a caller or a record, or a call
//! that a check has accepted as sent.

use super::{FEW_VALUES, Json, ParseError, Tape, TextLocation, TextSpan, Token, TokenId, mark};
use crate::memory::take_mut;
use crate::{Budget, Limit, Limits};

/// The words of tokens, arena and scratch that are enough for `text`.
fn parts(text: &[u8]) -> [usize; 3] {
    let (mut values, mut arena) = (1, 0);
    for byte in text {
        match byte {
            b',' | b'[' | b'{' => values += 1,
            b'\\' => arena = text.len().div_ceil(4),
            _ => {}
        }
    }
    let values = usize::min(values, Limits::MAX.values as usize);
    let scratch = if values > FEW_VALUES as usize { Tape::SCRATCH_PER_MEMBER } else { 0 };
    [values * (size_of::<Token>() / 4), arena, values * scratch]
}

impl<'a> Json<'a> {
    /// The 32-bit words of memory that [`parse`](Self::parse) needs for `text`.
    pub fn words_for(text: &[u8]) -> usize {
        parts(text).iter().sum()
    }

    /// Parses `text` under [`Limits::MAX`]. Too little memory is [`Limit::Workspace`].
    pub fn parse(text: &'a [u8], mut memory: &'a mut [u32]) -> Result<Self, ParseError> {
        let [tokens, arena, scratch] = parts(text);
        if memory.len() < tokens + arena + scratch {
            return Err(Limit::Workspace.into());
        }
        let mut tape = Tape::new(text, take_mut(&mut memory, tokens), take_mut(&mut memory, arena));
        tape.parse(&Limits::MAX, memory, &mut Budget::new(u64::MAX))?;
        Ok(Self::new(text, tape.tokens, tape.arena))
    }

    /// The words that [`parse_accepted`](Self::parse_accepted) needs for a text of so many `bytes`.
    #[doc(hidden)]
    #[inline]
    pub fn words_for_accepted(bytes: usize) -> usize {
        // A length that fits in 32 bits cannot overflow 64 here.
        let Ok(bytes) = u32::try_from(bytes).map(u64::from) else { return usize::MAX };
        let words = (bytes / 2 + 1) * (size_of::<Token>() as u64 / 4) + bytes.div_ceil(4);
        usize::try_from(words).unwrap_or(usize::MAX)
    }

    /// Parses `text`, which is known to have no duplicate keys.
    #[doc(hidden)]
    pub fn parse_accepted(text: &'a [u8], mut memory: &'a mut [u32]) -> Option<Self> {
        let arena = take_mut(&mut memory, text.len().div_ceil(4));
        let words = (text.len() / 2 + 1).saturating_mul(size_of::<Token>() / 4);
        let mut tape = Tape::new(text, take_mut(&mut memory, words), arena);
        let span = TextSpan { source: TextLocation::Input, start: 0, len: text.len() };
        let count = tape.scan_span(span, &Limits::MAX, &mut Budget::new(u64::MAX)).ok()?;
        for id in (0..count).map(|index| TokenId::of(index as u32)) {
            if tape.token(id).has(mark::TEXT_ESCAPED | mark::KEY_ESCAPED) {
                tape.decode(id).ok()?;
            }
        }
        Some(Self::new(text, tape.tokens, tape.arena))
    }
}
