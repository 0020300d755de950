//! The methods of MCP that a server of tools needs, in every revision from 2024-11-05 to 2026-07-28.

use super::checker::{Checker, JudgedCall, Moment};
use super::envelope::{EnvelopeMember, EnvelopeReader, ReadMessage};
use super::link::{Link, LinkSink};
use super::result::ToolResult;
use crate::json::Json;
use crate::memory::{part, rest};
use crate::{Kind, Sink};

/// Runs the handler of the tool at a position, given the bytes of its struct.
pub type Dispatch<'a> = dyn FnMut(usize, &[u8], &mut ToolResult<'_>) + 'a;

/// How a server introduces itself.
#[derive(Clone, Copy, Debug)]
pub struct ServerInfo<'a> {
    /// Its name, as UTF-8.
    pub name: &'a [u8],
    /// Its version, as UTF-8.
    pub version: &'a [u8],
}

/// In the text of a reply, each of these bytes stands for what is named.
mod hole {
    /// The start of a reply, up to the first member of its result. The byte 3 is the same for an
    /// error, up to the last digits of its code.
    pub(super) const RESULT: u8 = 2;
    pub(super) const NAME: u8 = 4;
    pub(super) const VERSION: u8 = 5;
}

/// The last digits of an error's code, and its message, which is left open.
type RpcErrorText = &'static str;

macro_rules! error {
    ($code:literal, $message:literal) => {
        concat!("\x03", $code, ",\"message\":\"", $message)
    };
}

const NOT_JSON: RpcErrorText =
    error!(700, "The message is not valid JSON, or not one object. Send the whole of it again.");
const REPEATED_KEY: RpcErrorText = error!(600, "A key of the message is repeated.");
const NOT_A_REQUEST: RpcErrorText =
    error!(600, "The message is not a JSON-RPC 2.0 request, or too long.");
const NO_SUCH_METHOD: RpcErrorText = error!(601, "Method not found");
const INVALID_PARAMS: RpcErrorText = error!(602, "");
const NO_NAME: RpcErrorText = error!(602, "`params.name` must be a tool's name.");
const BAD_CURSOR: RpcErrorText = error!(602, "The cursor is not one of this server's.");

const METHODS: &[u8] = b"\x0atools/call\x0atools/list\x04ping\x0ainitialize\x0fserver/discover";
/// Any other gets the last. 2025-03-26 requires batches, and its clients also speak the one before.
const REVISIONS: &[u8] = b"\x0a2025-03-26\x0a2024-11-05\x0a2025-06-18\x0a2025-11-25";
const REVISION_BYTES: usize = 11;

const IDENTITY: &str = "serverInfo\":{\"name\":\"\x04\",\"version\":\"\x05\"}}";
/// The list may depend on the caller's scopes.
const UNCACHED: &str = r#","ttlMs":0,"cacheScope":"private""#;
const END_OF_RESULT: &str = ",\"resultType\":\"complete\"}}\n";
const END_OF_ERROR: &str = "\"}}\n";
/// How many bytes on either side of a piece are rendered with it, so that a cut in a long line
/// finds the same character's edge whichever piece it is seen from.
const OVERLAP: usize = 8;

/// What a reply is written from.
#[repr(C)]
struct ReplyInputs<'a> {
    envelope: EnvelopeReader<'a>,
    identity: ServerInfo<'a>,
}

impl ReplyInputs<'_> {
    /// Sends `text`, with each [`hole`] filled.
    #[inline(never)]
    fn send(&self, out: &mut LinkSink<'_>, text: &str) {
        let (text, mut start) = (text.as_bytes(), 0);
        for (at, &byte) in text.iter().enumerate().filter(|(_, byte)| **byte <= hole::VERSION) {
            out.put(part(text, start, at));
            start = at + 1;
            self.fill(out, byte);
        }
        out.put(rest(text, start));
    }

    #[inline(always)]
    fn fill(&self, out: &mut LinkSink<'_>, hole: u8) {
        if hole >= hole::NAME {
            let ServerInfo { name, version } = self.identity;
            return out.escaped(if hole == hole::NAME { name } else { version });
        }
        out.text(r#"{"jsonrpc":"2.0""#);
        if let Some(id) = self.envelope.text(EnvelopeMember::Id) {
            out.text(r#","id":"#);
            out.put(id);
        }
        out.text(if hole == hole::RESULT { r#","result":{"# } else { r#","error":{"code":-32"# });
    }
}

/// Answers JSON-RPC messages on one connection.
#[repr(C)]
pub struct Server<'a> {
    request: ReplyInputs<'a>,
    checker: Checker<'a>,
    caller: Json<'a>,
    page_size: usize,
}

impl<'a> Server<'a> {
    /// A server that lists all its tools on one page, to a caller with no scopes.
    #[inline(always)]
    pub fn new(mut checker: Checker<'a>, identity: ServerInfo<'a>) -> Self {
        let envelope = EnvelopeReader::new(checker.take_envelope());
        Self {
            request: ReplyInputs { envelope, identity },
            checker,
            caller: Json::new(&[], &[], &[]),
            page_size: 0,
        }
    }

    /// Lists at most this many tools in one reply; with 0, all.
    pub fn set_page_size(&mut self, tools: usize) {
        self.page_size = tools;
    }

    /// Says who is calling from now on: an object of `scopes` and other claims, or [`Json::NULL`].
    pub fn set_caller(&mut self, caller: Json<'a>) {
        self.caller = caller;
    }

    /// Its checker, and who is calling. A message that has partly arrived
    /// is forgotten, since the two share their memory.
    #[inline]
    pub fn checker(&mut self) -> (&mut Checker<'a>, &Json<'a>) {
        self.request.envelope.clear();
        (&mut self.checker, &self.caller)
    }

    /// Takes the next bytes of a stream that has one message on each line, and answers those that
    /// they complete.
    pub fn receive(&mut self, mut bytes: &[u8], link: &mut dyn Link, dispatch: &mut Dispatch<'_>) {
        loop {
            self.request.envelope.read(&mut bytes, self.checker.text, b'\n'.into());
            let Some(_newline) = bytes.split_off_first() else { return };
            self.answer(link, dispatch);
        }
    }

    /// Takes the next bytes of one message, for a transport that marks where messages end.
    #[inline]
    pub fn read(&mut self, mut bytes: &[u8]) {
        self.request.envelope.read(&mut bytes, self.checker.text, u16::MAX);
    }

    /// Answers the message that has been read, unless it is a notification.
    // A device calls either this or `receive`, so inlining costs no flash, and saves a frame.
    #[inline(always)]
    pub fn answer(&mut self, link: &mut dyn Link, dispatch: &mut Dispatch<'_>) {
        let out = &mut LinkSink(link);
        if let Some(error) = self.run_method(out, dispatch) {
            self.request.send(out, error);
            out.text(END_OF_ERROR);
        }
        self.request.envelope.clear();
    }

    /// Gives the error that is the answer, if it has sent no other.
    #[inline(always)]
    fn run_method(
        &mut self,
        out: &mut LinkSink<'_>,
        dispatch: &mut Dispatch<'_>,
    ) -> Option<RpcErrorText> {
        let envelope = &self.request.envelope;
        match (envelope.reading(), envelope.text(EnvelopeMember::Method)) {
            (ReadMessage::Blank, _) => return None,
            (ReadMessage::NotAnObject, _) => return Some(NOT_JSON),
            (ReadMessage::RepeatedKey, _) => return Some(REPEATED_KEY),
            (_, None)
                if envelope.has(EnvelopeMember::Result) || envelope.has(EnvelopeMember::Error) =>
            {
                return None;
            }
            (_, Some(_)) if !envelope.has(EnvelopeMember::Id) => return None,
            (_, Some([_, ..]))
                if envelope.text(EnvelopeMember::Id).is_some()
                    && envelope.which(EnvelopeMember::Version, b"\x032.0") == 0 => {}
            _ => return Some(NOT_A_REQUEST),
        }
        match envelope.which(EnvelopeMember::Method, METHODS) {
            0 => return self.call(out, dispatch),
            1 => {
                let Some(first) = self.first_listed() else { return Some(BAD_CURSOR) };
                self.list(out, first);
            }
            // Older clients insist on a result with nothing in it.
            2 => {
                self.request.send(out, "\x02}}\n");
                return None;
            }
            3 => {
                let start = REVISION_BYTES
                    * usize::from(envelope.which(EnvelopeMember::Revision, REVISIONS).clamp(1, 3));
                self.request.send(out, "\x02\"protocolVersion\":\"");
                out.put(part(REVISIONS, start + 1, start + REVISION_BYTES));
                out.text(r#"","capabilities":{"tools":{}},""#);
                self.request.send(out, IDENTITY);
                out.text("}\n");
                return None;
            }
            4 => {
                let start = "\x02\"supportedVersions\":[\"2026-07-28\"],\"capabilities\":{\"tools\":{}},\
                    \"_meta\":{\"io.modelcontextprotocol/";
                self.request.send(out, start);
                self.request.send(out, IDENTITY);
            }
            _ => return Some(NO_SUCH_METHOD),
        }
        out.text(UNCACHED);
        out.text(END_OF_RESULT);
        None
    }

    /// A cursor is the position of the next tool.
    #[inline(always)]
    fn first_listed(&self) -> Option<usize> {
        let mut first = 0;
        for byte in self.request.envelope.text(EnvelopeMember::Cursor).unwrap_or_default() {
            first = first * 10 + usize::from(byte & 15);
            (byte.is_ascii_digit() && self.checker.tools.get(first).is_some()).then_some(())?;
        }
        Some(first)
    }

    #[inline(never)]
    fn list(&self, out: &mut LinkSink<'_>, mut position: usize) {
        self.request.send(out, "\x02\"tools\":[");
        let mut listed = 0;
        while let Some((tool, record)) = self.checker.tools.get(position) {
            if tool.is_open_to(&self.caller) {
                if listed > 0 && listed == self.page_size {
                    return write_cursor(out, position);
                } else if listed > 0 {
                    out.text(",");
                }
                tool.image.write_quoting(record.listing, out);
                listed += 1;
            }
            position += 1;
        }
        out.text("]");
    }

    #[inline(always)]
    fn call(
        &mut self,
        out: &mut LinkSink<'_>,
        dispatch: &mut Dispatch<'_>,
    ) -> Option<RpcErrorText> {
        let (request, checker) = (&self.request, &mut self.checker);
        let Some(name) = request.envelope.text(EnvelopeMember::Name) else { return Some(NO_NAME) };
        let mut length = request.envelope.arguments_length();
        if length == 0 {
            crate::sink::copy_into(checker.text, b"{}");
            length = 2;
        }
        let moment = Moment {
            caller: &self.caller,
            unix_seconds: if cfg!(feature = "rules") { out.0.unix_seconds() } else { None },
            clock_ms: if cfg!(feature = "rates") { out.0.clock_ms() } else { 0 },
        };
        let is_unknown_a_result = checker.tools.image.unknown_tool_is_result();
        let mut judged = JudgedCall::new(checker, name, length, moment);
        let room = checker.judge(&mut judged);
        match (judged.kind(), judged.position) {
            (Some(Kind::UnknownTool), _) if !is_unknown_a_result => {
                request.send(out, INVALID_PARAMS);
                send_message(out, room, &judged);
                return Some("");
            }
            (Some(_), _) => {
                request
                    .send(out, "\x02\"isError\":true,\"content\":[{\"type\":\"text\",\"text\":\"");
                send_message(out, room, &judged);
                out.text("\"}]");
            }
            (None, tool) => {
                request.send(out, "\x02\"content\":[");
                run_handler(checker, tool, out, dispatch);
            }
        }
        out.text(END_OF_RESULT);
        None
    }
}

#[inline(always)]
fn write_cursor(out: &mut LinkSink<'_>, position: usize) {
    out.text(r#"],"nextCursor":""#);
    crate::sink::each_digit(position, |digit| out.put(&[digit]));
    out.text("\"");
}

#[inline(never)]
fn run_handler(
    checker: &mut Checker<'_>,
    tool: usize,
    out: &mut LinkSink<'_>,
    dispatch: &mut Dispatch<'_>,
) {
    let mut result = ToolResult::new(out.0, bytemuck::must_cast_slice_mut(checker.workspace));
    dispatch(tool, checker.decoded, &mut result);
    result.finish();
}

/// A message that is longer than `room` is rendered again for each piece of it.
#[inline(never)]
fn send_message(out: &mut LinkSink<'_>, room: &mut [u8], judged: &JudgedCall<'_>) {
    // Where the piece starts in the room, and how much of the message comes before the room.
    let (mut start, mut skipped, most) = (0, 0, room.len().wrapping_sub(OVERLAP));
    loop {
        let end = judged.write_message(room, skipped, usize::MAX).wrapping_sub(skipped);
        out.escaped(part(room, start, end.min(most)));
        if end <= most || most <= OVERLAP {
            return;
        }
        (start, skipped) = (OVERLAP, skipped + most - OVERLAP);
    }
}
