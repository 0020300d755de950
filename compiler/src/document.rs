//! JSON parsed by the core's parser, with the memory owned.

use std::fmt;

use argwall_core::json::{Json, ParseError, Syntax, Tape, Token, Value, write};
use argwall_core::{Budget, Limit, Limits, Sink};

/// A parsed JSON text. Numbers stay exact, and members keep their order.
#[derive(Clone, Debug)]
pub struct Document {
    text: Box<[u8]>,
    tokens: Box<[Token]>,
    arena: Box<[u8]>,
}

/// Why a [`Document`] could not be parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonError {
    /// The cause, in words.
    pub message: String,
    /// The byte at which the fault was found, if it has one place.
    pub offset: Option<usize>,
}

impl Document {
    /// Parses `text` under `limits`; their step budget does not apply.
    pub fn parse(text: &[u8], limits: &Limits) -> Result<Self, JsonError> {
        let bounded = if text.len() > limits.bytes as usize { &[] } else { text };
        // Counted in bytes, a chunk at a time, which the compiler turns into vector code.
        let starts = |chunk: &[u8]| -> u8 {
            chunk.iter().map(|&byte| u8::from(byte == b',') + u8::from(byte | 0x20 == b'{')).sum()
        };
        let count: usize = bounded.chunks(128).map(starts).map(usize::from).sum();
        let most_values = count.min(limits.values as usize) + 1;
        let mut tokens = vec![Token::EMPTY; most_values];
        let mut arena = vec![0; if bounded.contains(&b'\\') { text.len() } else { 0 }];
        let mut scratch = vec![0; most_values * Tape::SCRATCH_PER_MEMBER];
        let mut tape = Tape::new(text, &mut tokens, &mut arena);
        if let Err(error) = tape.parse(limits, &mut scratch, &mut Budget::new(u64::MAX)) {
            return Err(JsonError::new(error, tape.json(), limits));
        }
        let (tokens_used, arena_used) = tape.used();
        tokens.truncate(tokens_used);
        arena.truncate(arena_used);
        Ok(Self { text: text.into(), tokens: tokens.into(), arena: arena.into() })
    }

    /// The text that was parsed.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// How many values it holds; every token id is below this.
    pub fn value_count(&self) -> usize {
        self.tokens.len()
    }

    /// A view of the document.
    #[inline]
    pub fn json(&self) -> Json<'_> {
        Json::new(&self.text, &self.tokens, &self.arena)
    }

    /// The outermost value.
    #[inline]
    pub fn root(&self) -> Value<'_> {
        self.json().root()
    }
}

impl JsonError {
    pub(crate) fn new(error: ParseError, json: Json<'_>, limits: &Limits) -> Self {
        let (message, offset) = match error {
            ParseError::Malformed(Syntax::DuplicateKey, member) => {
                let member = json.value(argwall_core::json::TokenId::at(member));
                (format!("duplicate key at {:?}", pointer_to(member)), None)
            }
            ParseError::Malformed(syntax, offset) => (syntax.describe().to_owned(), Some(offset)),
            ParseError::Limit(Limit::Bytes) => (format!("over {} bytes", limits.bytes), None),
            ParseError::Limit(Limit::Depth) => (format!("nested over {} deep", limits.depth), None),
            ParseError::Limit(_) => (format!("over {} values", limits.values), None),
        };
        Self { message, offset }
    }
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.offset.map_or(Ok(()), |offset| write!(f, " at byte {offset}"))
    }
}

impl std::error::Error for JsonError {}

/// The sink of [`collect_text`].
pub struct TextSink(Vec<u8>);

impl Sink for TextSink {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }
}

/// What `write` puts into a sink, as text.
pub fn collect_text(write: impl FnOnce(&mut TextSink)) -> String {
    let mut text = TextSink(Vec::with_capacity(32));
    write(&mut text);
    String::from_utf8(text.0)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// `value` as compact JSON text.
pub fn to_text(value: Value<'_>) -> String {
    collect_text(|out| write::value(value, out))
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    collect_text(|out| write::string(text.as_bytes(), out))
}

/// The JSON Pointer of `value` within its document.
pub fn pointer_to(value: Value<'_>) -> String {
    collect_text(|out| write::pointer(value, out))
}
