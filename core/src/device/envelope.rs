//! Reads a JSON-RPC message as its bytes arrive, and keeps only the parts that a server needs.
//!
//! So no message is too long to answer: a client's capabilities and `_meta` take no memory, and
//! arguments beyond the limit are only counted. As in [`raw`](crate::json::raw), the message and its
//! `params` are checked, and the values in them are told apart by quotes and brackets alone.

use crate::json::{lex, raw};
use crate::sink::copy_into;

/// The members that are looked for, in the order of [`NAMES`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Member {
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

/// Those of the message, then those of its `params`, each after its length.
const NAMES: [&[u8]; 2] = [
    b"\x02id\x07jsonrpc\x06method\x06params\x06result\x05error",
    b"\x04name\x06cursor\x0fprotocolVersion\x09arguments",
];
const FIRST_OF_PARAMS: u8 = Member::Name as u8;
/// Stands for any other member.
const OTHER: u8 = Member::Arguments as u8 + 1;

/// Room for `"arguments"` with every letter escaped. The rest of the memory is for an id, a method
/// and a tool's name together.
const KEY_BYTES: usize = 56;
const _: () = assert!(4 * crate::image::decoding::ENVELOPE_WORDS - KEY_BYTES <= u8::MAX as usize);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Quoting {
    #[default]
    Outside,
    InString,
    AfterBackslash,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expecting {
    #[default]
    Message,
    FirstKey,
    Key,
    RestOfKey,
    Colon,
    Value,
    RestOfValue,
    Comma,
    Nothing,
    /// The message is not a JSON object, and the rest of it is passed over.
    End,
}

/// What a message came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Blank,
    NotAnObject,
    RepeatedKey,
    Whole,
}

#[derive(Default)]
struct Progress {
    expecting: Expecting,
    is_in_params: bool,
    quoting: Quoting,
    has_repeated_key: bool,
    /// The member whose value is being read.
    member: u8,
    /// A bit for each member that has come.
    seen: u16,
    /// Where each member's text starts and ends among the kept bytes.
    spans: [[u8; 2]; OTHER as usize],
    kept_bytes: u8,
    /// The open brackets of the value, and its bytes so far.
    depth: usize,
    length: usize,
    arguments_length: usize,
}

pub(super) struct Envelope<'a> {
    progress: Progress,
    key: &'a mut [u8],
    kept: &'a mut [u8],
}

/// Decodes the JSON string that `text` is, in place, and gives the length of its content. That
/// starts after the quote.
#[inline(never)]
fn decode_string(text: &mut [u8]) -> Option<usize> {
    let end = lex::string(text, 1).ok().filter(|_| text.first() == Some(&b'"'))?;
    let content = text.get_mut(1..end.quote)?;
    Some(if end.is_escaped() { lex::unescape(content) } else { content.len() })
}

impl Progress {
    /// How many of `bytes` belong to the key or value that is being read, up to any
    /// `end_of_message`, and whether it ends there.
    #[inline(never)]
    fn scan(&mut self, bytes: &[u8], end_of_message: u16) -> (usize, bool) {
        let mut at = 0;
        loop {
            if self.quoting == Quoting::InString
                || self.quoting == Quoting::Outside && self.depth > 0
            {
                // No letter, digit, comma or colon changes anything here.
                while let Some(&byte) = bytes.get(at)
                    && byte > b'"'
                    && byte | 0x20 < b'{'
                {
                    at += 1;
                }
            }
            let Some(&byte) = bytes.get(at) else { return (at, false) };
            if u16::from(byte) == end_of_message {
                return (at, false);
            }
            at += 1;
            match (self.quoting, byte) {
                (Quoting::InString, b'\\') => self.quoting = Quoting::AfterBackslash,
                (Quoting::InString, b'"') => {
                    self.quoting = Quoting::Outside;
                    if self.depth == 0 {
                        return (at, true);
                    }
                }
                (Quoting::InString | Quoting::AfterBackslash, _) | (_, b'"') => {
                    self.quoting = Quoting::InString
                }
                (_, b'[' | b'{') => self.depth += 1,
                (_, ..=b' ' | b',' | b']' | b'}') if self.depth == 0 => return (at - 1, true),
                (_, b']' | b'}') => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        return (at, true);
                    }
                }
                _ => {}
            }
        }
    }

    fn close_object(&mut self) -> Expecting {
        if core::mem::take(&mut self.is_in_params) { Expecting::Comma } else { Expecting::Nothing }
    }
}

impl<'a> Envelope<'a> {
    pub(super) fn new(memory: &'a mut [u8]) -> Self {
        let (key, kept) = memory.split_at_mut_checked(KEY_BYTES).unwrap_or_default();
        Self { progress: Progress::default(), key, kept }
    }

    /// Makes it ready for the next message.
    pub(super) fn clear(&mut self) {
        self.progress = Progress::default();
    }

    /// Reads the next bytes of the message, up to the byte `end_of_message` if that is one, and
    /// gives the rest. The text of its arguments goes into `arguments`.
    #[inline(never)]
    pub(super) fn read<'b>(
        &mut self,
        mut bytes: &'b [u8],
        arguments: &mut [u8],
        end_of_message: u16,
    ) -> &'b [u8] {
        while let [byte, rest @ ..] = bytes
            && u16::from(*byte) != end_of_message
        {
            let progress = &mut self.progress;
            progress.expecting = match (progress.expecting, byte) {
                (Expecting::RestOfKey | Expecting::RestOfValue, _) => {
                    self.read_text(&mut bytes, arguments, end_of_message);
                    continue;
                }
                (expecting, b' ' | b'\t' | b'\r' | b'\n') => expecting,
                (Expecting::Message, b'{') => Expecting::FirstKey,
                (Expecting::Value, b'{') if progress.member == Member::Params as u8 => {
                    progress.is_in_params = true;
                    Expecting::FirstKey
                }
                (Expecting::FirstKey | Expecting::Key, b'"') => {
                    (progress.expecting, progress.length) = (Expecting::RestOfKey, 0);
                    continue;
                }
                (Expecting::Value, _) => {
                    (progress.expecting, progress.length) = (Expecting::RestOfValue, 0);
                    continue;
                }
                (Expecting::FirstKey | Expecting::Comma, b'}') => progress.close_object(),
                (Expecting::Colon, b':') => Expecting::Value,
                (Expecting::Comma, b',') => Expecting::Key,
                _ => Expecting::End,
            };
            bytes = rest;
        }
        bytes
    }

    /// Reads on in a key or a value.
    #[inline(never)]
    fn read_text(&mut self, bytes: &mut &[u8], arguments: &mut [u8], end_of_message: u16) {
        let progress = &mut self.progress;
        let is_key = progress.expecting == Expecting::RestOfKey;
        let room = match progress.member {
            _ if is_key => &mut *self.key,
            member if member == Member::Arguments as u8 => arguments,
            OTHER => &mut [],
            _ => self.kept.get_mut(progress.kept_bytes.into()..).unwrap_or_default(),
        };
        let (taken, has_ended) = progress.scan(bytes, end_of_message);
        let piece = bytes.split_off(..taken).unwrap_or_default();
        copy_into(room, progress.length, piece);
        progress.length = progress.length.saturating_add(taken);
        if !has_ended {
            return;
        }
        let text = room.get_mut(..progress.length).unwrap_or_default();
        progress.expecting = if is_key {
            let key = decode_string(text).and_then(|length| text.get(1..1 + length));
            progress.note_key(key.unwrap_or_default());
            Expecting::Colon
        } else if progress.length == 0 {
            Expecting::End
        } else {
            progress.note_value(text);
            Expecting::Comma
        };
    }

    pub(super) fn reading(&self) -> Reading {
        match self.progress.expecting {
            Expecting::Message => Reading::Blank,
            Expecting::Nothing if self.progress.has_repeated_key => Reading::RepeatedKey,
            Expecting::Nothing => Reading::Whole,
            _ => Reading::NotAnObject,
        }
    }

    pub(super) fn has(&self, member: Member) -> bool {
        self.progress.seen >> member as u8 & 1 != 0
    }

    /// The JSON text of the id, or the content of another member that is a string. There is none
    /// for one that is repeated, too long or of another type.
    #[inline(never)]
    pub(super) fn text(&self, member: Member) -> Option<&[u8]> {
        let [start, end] = *self.progress.spans.get(member as usize)?;
        self.kept.get(start.into()..end.into()).filter(|_| end != 0)
    }

    /// Whether a member is the string `text`.
    #[inline(never)]
    pub(super) fn is(&self, member: Member, text: &str) -> bool {
        lex::same_bytes(self.text(member).unwrap_or_default(), text.as_bytes())
    }

    /// How long the arguments are, whether or not there was room for them.
    pub(super) fn arguments_length(&self) -> usize {
        self.progress.arguments_length
    }
}

impl Progress {
    fn note_key(&mut self, key: &[u8]) {
        let [of_message, of_params] = NAMES;
        let (mut names, mut member) =
            if self.is_in_params { (of_params, FIRST_OF_PARAMS) } else { (of_message, 0) };
        self.member = OTHER;
        while let [length, rest @ ..] = names
            && let Some((name, rest)) = rest.split_at_checked((*length).into())
        {
            if lex::same_bytes(name, key) {
                if self.seen >> member & 1 == 0 {
                    (self.member, self.seen) = (member, self.seen | 1 << member);
                } else if let Some(span) = self.spans.get_mut(usize::from(member)) {
                    (*span, self.has_repeated_key) = ([0; 2], true);
                }
                return;
            }
            (names, member) = (rest, member + 1);
        }
    }

    /// `text` is empty if there was no room for it.
    fn note_value(&mut self, text: &mut [u8]) {
        let start = usize::from(self.kept_bytes);
        let span = match self.member {
            member if member == Member::Arguments as u8 => {
                return self.arguments_length = self.length;
            }
            member if member == Member::Id as u8 => {
                raw::is_string_or_number(text).then_some([start, start + text.len()])
            }
            _ => decode_string(text).map(|length| [start + 1, start + 1 + length]),
        };
        if let Some(([start, end], slot)) = span.zip(self.spans.get_mut(usize::from(self.member))) {
            (*slot, self.kept_bytes) = ([start as u8, end as u8], end as u8);
        }
    }
}
