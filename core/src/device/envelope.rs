//! Reads a JSON-RPC message as its bytes arrive, and keeps only the parts that a server needs.
//!
//! So no message is too long to answer: a client's capabilities and `_meta` take no memory, and
//! arguments beyond the limit are only counted. As in [`raw`](crate::json::raw), the message and its
//! `params` are checked, and the values in them are told apart by quotes and brackets alone.

use crate::image::packed::PackedNames;
use crate::json::{lex, raw};
use crate::memory::{part, rest, rest_mut};
use crate::sink::copy_into;

/// The members that are looked for, in the order of [`NAMES`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EnvelopeMember {
    Id,
    Version,
    Method,
    Params,
    Result,
    Error,
    Name,
    Cursor,
    Revision,
    Arguments,
}

/// Those of the message, then those of its `params`, packed.
const NAMES: &[u8] = b"\x02id\x07jsonrpc\x06method\x06params\x06result\x05error\
    \x04name\x06cursor\x0fprotocolVersion\x09arguments";
const FIRST_OF_PARAMS: u8 = EnvelopeMember::Name as u8;
/// Stands for any other member.
const OTHER: u8 = EnvelopeMember::Arguments as u8 + 1;
/// Stands for the member while its key is read.
const KEY: u8 = OTHER + 1;

/// Room for `"arguments"` with every letter escaped. The rest of the memory is for an id, a method
/// and a tool's name together.
const KEY_BYTES: usize = 56;
const KEPT_BYTES: usize = 4 * crate::image::decoding::ENVELOPE_WORDS - KEY_BYTES;
const _: () = assert!(KEPT_BYTES <= u8::MAX as usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expecting {
    Message,
    FirstKey,
    Key,
    Colon,
    Value,
    /// Of a key or a value.
    RestOfText,
    Comma,
    Nothing,
    /// The message is not a JSON object, and the rest of it is passed over.
    End,
}

/// What a message came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReadMessage {
    Blank,
    NotAnObject,
    RepeatedKey,
    Whole,
}

/// Its bytes come first, where the shortest instructions reach them.
#[repr(C)]
struct ReadState {
    expecting: Expecting,
    is_in_params: bool,
    /// Zero outside a string, [`IN_STRING`], or one more after a backslash that starts an escape.
    quoting: u8,
    has_repeated_key: bool,
    /// The member whose value is being read.
    member: u8,
    kept_bytes: u8,
    /// A bit for each member that has come.
    seen: u16,
    /// Where each member's text starts and ends among the kept bytes.
    spans: [[u8; 2]; OTHER as usize],
    /// The open brackets of the value, and its bytes so far.
    depth: usize,
    length: usize,
    arguments_length: usize,
}

#[repr(C)]
pub(super) struct EnvelopeReader<'a> {
    progress: ReadState,
    /// The bytes that are kept, and at the end room for a key.
    memory: &'a mut [u8],
}

/// The position of `word` among packed `words`, or else [`OTHER`].
#[inline(never)]
fn position_among(words: &[u8], word: &[u8]) -> u8 {
    PackedNames::new(words, 0).seek(word).map_or(OTHER, |position| position as u8)
}

/// A bit for the quote, the brackets, the backslash and the newline, by their lowest five bits. Few
/// letters share them.
const NOTABLE: u32 = 1 << b'\n' | 1 << (b'"' % 32) | 7 << (b'[' % 32);
const EVERY_BYTE: u32 = u32::MAX;
const IN_STRING: u8 = 1;

impl ReadState {
    const START: Self = Self {
        expecting: Expecting::Message,
        is_in_params: false,
        quoting: 0,
        has_repeated_key: false,
        member: 0,
        kept_bytes: 0,
        seen: 0,
        spans: [[0; 2]; _],
        depth: 0,
        length: 0,
        arguments_length: 0,
    };

    /// How many of `bytes` belong to the key or value that is being read, up to any
    /// `end_of_message`, and whether it ends there.
    #[inline(never)]
    fn scan(&mut self, bytes: &[u8], end_of_message: u16) -> (usize, bool) {
        // Nearly all of a call lies in a string or in brackets, where few bytes change the state.
        let (mut rest, mut notable) = (bytes.iter(), EVERY_BYTE);
        let (left, has_ended) = loop {
            let Some(&byte) = rest.next() else { break (0, false) };
            if notable.rotate_right(byte.into()) & 1 == 0 {
                continue;
            }
            let is_inside = self.depth > 0;
            if u16::from(byte) == end_of_message {
                break (rest.len() + 1, false);
            } else if self.quoting > IN_STRING {
                self.quoting = IN_STRING;
            } else if byte == b'"' {
                self.quoting ^= IN_STRING;
            } else if self.quoting != 0 {
                self.quoting += u8::from(byte == b'\\');
            } else if byte | 0x20 == b'{' {
                self.depth += 1;
            } else if is_inside {
                self.depth -= usize::from(byte | 0x20 == b'}');
            } else if byte <= b' ' || byte == b',' || byte | 0x20 == b'}' {
                break (rest.len() + 1, true);
            } else {
                continue;
            }
            if self.depth | usize::from(self.quoting) == 0 {
                break (rest.len(), true);
            }
            notable = if self.quoting > IN_STRING { EVERY_BYTE } else { NOTABLE };
        };
        (bytes.len() - left, has_ended)
    }

    fn close_object(&mut self) -> Expecting {
        if core::mem::take(&mut self.is_in_params) { Expecting::Comma } else { Expecting::Nothing }
    }
}

impl<'a> EnvelopeReader<'a> {
    pub(super) fn new(memory: &'a mut [u8]) -> Self {
        Self { progress: ReadState::START, memory }
    }

    /// Makes it ready for the next message.
    pub(super) fn clear(&mut self) {
        self.progress = ReadState::START;
    }

    /// Takes the next bytes of the message off `bytes`, up to the byte `end_of_message` if that is
    /// one. The text of its arguments goes into `arguments`.
    #[inline(never)]
    pub(super) fn read(&mut self, bytes: &mut &[u8], arguments: &mut [u8], end_of_message: u16) {
        while let [byte, ..] = **bytes
            && u16::from(byte) != end_of_message
        {
            let taken = if self.progress.is_in_text() {
                self.read_text(bytes, arguments, end_of_message)
            } else {
                self.progress.read_punctuation(byte).into()
            };
            *bytes = rest(bytes, taken);
        }
    }

    /// Reads on in a key or a value, and says how far.
    #[inline(always)]
    fn read_text(&mut self, bytes: &[u8], arguments: &mut [u8], end_of_message: u16) -> usize {
        let (taken, has_ended) = self.progress.scan(bytes, end_of_message);
        let length = self.progress.length;
        self.progress.length = length.saturating_add(taken);
        let is_arguments = self.progress.member == EnvelopeMember::Arguments as u8;
        let room = if is_arguments { arguments } else { self.room() };
        copy_into(rest_mut(room, length), part(bytes, 0, taken));
        if has_ended {
            self.end_text();
        }
        taken
    }

    /// Where the key or the value that is being read is kept.
    #[inline(never)]
    fn room(&mut self) -> &mut [u8] {
        let range = match self.progress.member {
            KEY => KEPT_BYTES..KEPT_BYTES + KEY_BYTES,
            member if member < EnvelopeMember::Arguments as u8 => {
                self.progress.kept_bytes.into()..KEPT_BYTES
            }
            _ => 0..0,
        };
        self.memory.get_mut(range).unwrap_or_default()
    }

    #[inline(never)]
    fn end_text(&mut self) {
        let ReadState { member, length, kept_bytes, .. } = self.progress;
        // It is empty if there was no room for it.
        let text = self.room().get_mut(..length).unwrap_or_default();
        let content = if member == EnvelopeMember::Id as u8 {
            raw::is_string_or_number(text).then_some(0..length)
        } else {
            decode_string(text).map(|length| 1..1 + length)
        };
        let (start, end) = content.map_or((0, 0), |content| (content.start, content.end));
        if member == KEY {
            let position = position_among(NAMES, part(text, start, end));
            return self.progress.note_key(position);
        }
        let progress = &mut self.progress;
        progress.expecting = if length == 0 { Expecting::End } else { Expecting::Comma };
        if member == EnvelopeMember::Arguments as u8 {
            progress.arguments_length = length;
        } else if let Some(span) = progress.spans.get_mut(usize::from(member)).filter(|_| end != 0)
        {
            progress.kept_bytes = kept_bytes + end as u8;
            *span = [kept_bytes + start as u8, progress.kept_bytes];
        }
    }

    pub(super) fn reading(&self) -> ReadMessage {
        match self.progress.expecting {
            Expecting::Message => ReadMessage::Blank,
            Expecting::Nothing if self.progress.has_repeated_key => ReadMessage::RepeatedKey,
            Expecting::Nothing => ReadMessage::Whole,
            _ => ReadMessage::NotAnObject,
        }
    }

    pub(super) fn has(&self, member: EnvelopeMember) -> bool {
        self.progress.seen >> member as u8 & 1 != 0
    }

    /// The JSON text of the id, or the content of another member that is a string. There is none
    /// for one that is repeated, too long or of another type.
    #[inline(never)]
    pub(super) fn text(&self, member: EnvelopeMember) -> Option<&[u8]> {
        let [start, end] = *self.progress.spans.get(member as usize)?;
        self.memory.get(start.into()..end.into()).filter(|_| end != 0)
    }

    /// The position of a member's string among a few packed `words`; past them all if it is none.
    #[inline(never)]
    pub(super) fn which(&self, member: EnvelopeMember, words: &[u8]) -> u8 {
        position_among(words, self.text(member).unwrap_or_default())
    }

    /// How long the arguments are, whether or not there was room for them.
    pub(super) fn arguments_length(&self) -> usize {
        self.progress.arguments_length
    }
}

/// Decodes the JSON string that `text` is, in place, and gives the length of its content. That
/// starts after the quote.
#[inline(always)]
fn decode_string(text: &mut [u8]) -> Option<usize> {
    let mut lexer = lex::Lexer::new(text, 1);
    (text.first() == Some(&b'"') && lexer.string().is_ok()).then_some(())?;
    let (quote, is_escaped) = (lexer.at, lexer.surplus != 0);
    let content = text.get_mut(1..quote)?;
    Some(if is_escaped { lex::unescape(content) } else { content.len() })
}

impl ReadState {
    #[inline(always)]
    fn is_in_text(&self) -> bool {
        self.expecting == Expecting::RestOfText
    }

    /// Reads a byte between keys and values. False if it is rather the first of one.
    #[inline(never)]
    fn read_punctuation(&mut self, byte: u8) -> bool {
        self.expecting = match (self.expecting, byte) {
            (_, b' ' | b'\t' | b'\r' | b'\n') => return true,
            (Expecting::Message, b'{') => Expecting::FirstKey,
            (Expecting::Value, b'{') if self.member == EnvelopeMember::Params as u8 => {
                self.is_in_params = true;
                Expecting::FirstKey
            }
            (Expecting::Value, _) => Expecting::RestOfText,
            (Expecting::FirstKey | Expecting::Key, b'"') => {
                self.member = KEY;
                Expecting::RestOfText
            }
            (Expecting::FirstKey | Expecting::Comma, b'}') => self.close_object(),
            (Expecting::Colon, b':') => Expecting::Value,
            (Expecting::Comma, b',') => Expecting::Key,
            _ => Expecting::End,
        };
        self.length = 0;
        !self.is_in_text()
    }

    /// `member` is the key's position among the [`NAMES`].
    #[inline(always)]
    fn note_key(&mut self, member: u8) {
        (self.expecting, self.member) = (Expecting::Colon, OTHER);
        let Some(span) = self.spans.get_mut(usize::from(member)) else { return };
        if self.is_in_params != (member >= FIRST_OF_PARAMS) {
        } else if self.seen >> member & 1 == 0 {
            (self.member, self.seen) = (member, self.seen | 1 << member);
        } else {
            (*span, self.has_repeated_key) = ([0; 2], true);
        }
    }
}
