//! Parses a document of the server's own, such as a caller or a record, into one lent buffer.

use super::{FEW_VALUES, Json, ParseError, Tape, Token};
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
}
