//! The methods of MCP that a server of tools needs, in every revision from 2024-11-05 to 2026-07-28.

use super::envelope::{Envelope, Member, Reading};
use super::{Checker, Moment, ToolResult};
use crate::json::{Json, write};
use crate::{Buffer, Context, Kind, Sink};

/// A device's side of its connection.
pub trait Link {
    /// Sends the next piece of a reply. A reply is one line, and its last piece ends in a newline.
    fn send(&mut self, bytes: &[u8]);

    /// For rates: milliseconds from any origin, by a clock that never goes back. While it stands
    /// still, no call is ever forgotten.
    fn clock_ms(&mut self) -> u64 {
        0
    }

    /// For rules: the Unix time in seconds, if it is known. Without it, a rule that reads `now`
    /// refuses the call.
    fn unix_seconds(&mut self) -> Option<i64> {
        None
    }
}

impl<F: FnMut(&[u8])> Link for F {
    fn send(&mut self, bytes: &[u8]) {
        self(bytes);
    }
}

/// Runs the handler of the tool at a position, given the bytes of its struct.
pub type Dispatch<'a> = dyn FnMut(usize, &[u8], &mut ToolResult<'_>) + 'a;

/// How a server introduces itself.
#[derive(Clone, Copy, Debug)]
pub struct Identity<'a> {
    /// Its name, as UTF-8.
    pub name: &'a [u8],
    /// Its version, as UTF-8.
    pub version: &'a [u8],
}

pub(super) struct Output<'a>(pub(super) &'a mut dyn Link);

impl Sink for Output<'_> {
    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.0.send(bytes);
        }
    }
}

/// Writes the content of a JSON string.
pub(super) struct Escaped<'a, 'b>(pub(super) &'a mut Output<'b>);

impl Sink for Escaped<'_, '_> {
    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) {
        write::string_content(bytes, self.0);
    }
}

/// An error's code, and its text.
type RpcError = (&'static str, &'static str);

const NOT_JSON: RpcError =
    ("700", "The message is not valid JSON, or not one object. Send the whole of it again.");
const REPEATED_KEY: RpcError = ("600", "A key of the message is repeated.");
const NOT_A_REQUEST: RpcError = ("600", "The message is not a JSON-RPC 2.0 request, or too long.");
const NO_SUCH_METHOD: RpcError = ("601", "Method not found");
const INVALID_PARAMS: &str = "602";
const NO_NAME: RpcError = (INVALID_PARAMS, "`params.name` must be a tool's name.");
const BAD_CURSOR: RpcError = (INVALID_PARAMS, "The cursor is not one of this server's.");

/// The list may depend on the caller's scopes.
const UNCACHED: &str = r#","ttlMs":0,"cacheScope":"private""#;
/// How many bytes on either side of a piece are rendered with it, so that a cut in a long line
/// finds the same character's edge whichever piece it is seen from.
const OVERLAP: usize = 8;

/// Answers JSON-RPC messages on one connection.
pub struct Server<'a> {
    checker: Checker<'a>,
    envelope: Envelope<'a>,
    identity: Identity<'a>,
    context: Context<'a>,
    page_size: usize,
}

impl<'a> Server<'a> {
    /// A server that lists all its tools on one page, to a caller with no scopes.
    #[inline(always)]
    pub fn new(mut checker: Checker<'a>, identity: Identity<'a>) -> Self {
        let envelope = Envelope::new(core::mem::take(&mut checker.envelope));
        Self { checker, envelope, identity, context: Context::NONE, page_size: 0 }
    }

    /// Lists at most this many tools in one reply; with 0, all.
    pub fn set_page_size(&mut self, tools: usize) {
        self.page_size = tools;
    }

    /// Says who is calling from now on: an object of `scopes` and other claims, or [`Json::NULL`].
    pub fn set_caller(&mut self, caller: Json<'a>) {
        self.context.caller = caller;
    }

    /// Its checker, and the context that it would give a call. A message that has partly arrived
    /// is forgotten, since the two share their memory.
    pub fn checker(&mut self) -> (&mut Checker<'a>, &mut Context<'a>) {
        self.envelope.clear();
        (&mut self.checker, &mut self.context)
    }

    /// Takes the next bytes of a stream that has one message on each line, and answers those that
    /// they complete.
    pub fn receive(&mut self, mut bytes: &[u8], link: &mut dyn Link, dispatch: &mut Dispatch<'_>) {
        while let [_, rest @ ..] = self.envelope.read(bytes, self.checker.text, b'\n'.into()) {
            self.answer(link, dispatch);
            bytes = rest;
        }
    }

    /// Takes the next bytes of one message, for a transport that marks where messages end.
    #[inline]
    pub fn read(&mut self, bytes: &[u8]) {
        self.envelope.read(bytes, self.checker.text, u16::MAX);
    }

    /// Answers the message that has been read, unless it is a notification.
    // A device calls either this or `receive`, so inlining costs no flash, and saves a frame.
    #[inline(always)]
    pub fn answer(&mut self, link: &mut dyn Link, dispatch: &mut Dispatch<'_>) {
        if let Err((code, text)) = self.run_method(link, dispatch) {
            let mut out = begin_error(link, &self.envelope, code);
            out.text(text);
            out.text(END_OF_ERROR);
        }
        self.envelope.clear();
    }

    #[inline(always)]
    fn run_method(
        &mut self,
        link: &mut dyn Link,
        dispatch: &mut Dispatch<'_>,
    ) -> Result<(), RpcError> {
        let envelope = &self.envelope;
        let method = match (envelope.reading(), envelope.text(Member::Method)) {
            (Reading::Blank, _) => return Ok(()),
            (Reading::NotAnObject, _) => return Err(NOT_JSON),
            (Reading::RepeatedKey, _) => return Err(REPEATED_KEY),
            (_, None) if envelope.has(Member::Result) || envelope.has(Member::Error) => {
                return Ok(());
            }
            (_, Some(_)) if !envelope.has(Member::Id) => return Ok(()),
            (_, method) => method.unwrap_or_default(),
        };
        let is = |member, text: &str| envelope.is(member, text);
        if method.is_empty() || envelope.text(Member::Id).is_none() || !is(Member::Version, "2.0") {
            return Err(NOT_A_REQUEST);
        } else if is(Member::Method, "tools/call") {
            return self.call(link, dispatch);
        } else if is(Member::Method, "tools/list") {
            return self.list(link);
        } else if is(Member::Method, "ping") {
            // Older clients insist on a result with nothing in it.
            begin_result(link, envelope).text("{}}\n");
        } else if is(Member::Method, "initialize") {
            // 2025-03-26 requires batches, and its clients also speak the revision before it.
            let revision =
                if is(Member::Revision, "2024-11-05") || is(Member::Revision, "2025-03-26") {
                    "2024-11-05"
                } else if is(Member::Revision, "2025-06-18") {
                    "2025-06-18"
                } else {
                    "2025-11-25"
                };
            let mut out = begin_result(link, envelope);
            out.text(r#"{"protocolVersion":""#);
            out.text(revision);
            out.text(r#"","capabilities":{"tools":{}},""#);
            self.write_identity(&mut out);
            out.text("}}\n");
        } else if is(Member::Method, "server/discover") {
            let mut out = begin_result(link, envelope);
            out.text(r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"#);
            out.text(r#""_meta":{"io.modelcontextprotocol/"#);
            self.write_identity(&mut out);
            out.text("}");
            out.text(UNCACHED);
            out.text(END_OF_RESULT);
        } else {
            return Err(NO_SUCH_METHOD);
        }
        Ok(())
    }

    fn write_identity(&self, out: &mut Output<'_>) {
        out.text(r#"serverInfo":{"name":""#);
        Escaped(out).put(self.identity.name);
        out.text(r#"","version":""#);
        Escaped(out).put(self.identity.version);
        out.text("\"}");
    }

    /// A cursor is the position of the next tool.
    #[inline(never)]
    fn list(&self, link: &mut dyn Link) -> Result<(), RpcError> {
        let Checker { image, tools, .. } = self.checker;
        let first = self.envelope.text(Member::Cursor).unwrap_or_default().iter().try_fold(
            0,
            |sum, byte| {
                let position = sum * 10 + char::from(*byte).to_digit(10)? as usize;
                (position < tools.len()).then_some(position)
            },
        );
        let (first, mut listed) = (first.ok_or(BAD_CURSOR)?, 0);
        let mut out = begin_result(link, &self.envelope);
        out.text(r#"{"tools":["#);
        let (mut position, mut next) = (0, None);
        for (tool, record) in image.tools().zip(tools) {
            if position >= first && tool.is_open_to(&self.context.caller) {
                if listed == self.page_size && listed > 0 {
                    next = Some(position);
                    break;
                }
                out.text(if listed > 0 { "," } else { "" });
                image.write_quoting(record.listing, &mut out);
                listed += 1;
            }
            position += 1;
        }
        out.text("]");
        if let Some(next) = next {
            out.text(r#","nextCursor":""#);
            out.number(next as u64);
            out.text("\"");
        }
        out.text(UNCACHED);
        out.text(END_OF_RESULT);
        Ok(())
    }

    #[inline(always)]
    fn call(&mut self, link: &mut dyn Link, dispatch: &mut Dispatch<'_>) -> Result<(), RpcError> {
        let (envelope, checker) = (&self.envelope, &mut self.checker);
        let (name, mut length) =
            (envelope.text(Member::Name).ok_or(NO_NAME)?, envelope.arguments_length());
        if length == 0 {
            Buffer::new(checker.text).text("{}");
            length = 2;
        }
        if cfg!(feature = "rules") {
            self.context.now = link.unix_seconds().map(|seconds| (seconds, 0));
        }
        let clock_ms = if cfg!(feature = "rates") { link.clock_ms() } else { 0 };
        let is_unknown_a_result = checker.image.unknown_tool_is_result();
        let moment = Moment { context: &self.context, clock_ms };
        let tool = checker.admit(name, length, moment, &mut |kind, room, write| {
            let is_result = kind != Kind::UnknownTool || is_unknown_a_result;
            send_refusal(link, envelope, is_result, room, write);
        });
        if let Some(tool) = tool {
            run_handler(checker, tool, (link, envelope), dispatch);
        }
        Ok(())
    }
}

const END_OF_RESULT: &str = ",\"resultType\":\"complete\"}}\n";
const END_OF_ERROR: &str = "\"}}\n";

#[inline(never)]
fn begin_reply<'l>(link: &'l mut dyn Link, envelope: &Envelope<'_>, key: &str) -> Output<'l> {
    let mut out = Output(link);
    out.text(r#"{"jsonrpc":"2.0""#);
    if let Some(id) = envelope.text(Member::Id) {
        out.text(r#","id":"#);
        out.put(id);
    }
    out.text(key);
    out
}

fn begin_result<'l>(link: &'l mut dyn Link, envelope: &Envelope<'_>) -> Output<'l> {
    begin_reply(link, envelope, r#","result":"#)
}

fn begin_error<'l>(link: &'l mut dyn Link, envelope: &Envelope<'_>, code: &str) -> Output<'l> {
    let mut out = begin_reply(link, envelope, r#","error":{"code":-32"#);
    out.text(code);
    out.text(r#","message":""#);
    out
}

#[inline(never)]
fn run_handler(
    checker: &mut Checker<'_>,
    tool: usize,
    (link, envelope): (&mut dyn Link, &Envelope<'_>),
    dispatch: &mut Dispatch<'_>,
) {
    begin_result(link, envelope);
    let room = bytemuck::try_cast_slice_mut(checker.workspace).unwrap_or_default();
    let mut result = ToolResult::new(link, room);
    dispatch(tool, checker.decoded, &mut result);
    result.finish();
    Output(link).text(END_OF_RESULT);
}

/// A message that is longer than `room` is rendered again for each piece of it.
#[inline(always)]
fn send_refusal(
    link: &mut dyn Link,
    envelope: &Envelope<'_>,
    is_result: bool,
    room: &mut [u8],
    write: &dyn Fn(&mut Buffer<'_>),
) {
    let mut out = if is_result {
        let mut out = begin_result(link, envelope);
        out.text(r#"{"isError":true,"content":[{"type":"text","text":""#);
        out
    } else {
        begin_error(link, envelope, INVALID_PARAMS)
    };
    let mut sent = 0_usize;
    loop {
        let skipped = sent.saturating_sub(OVERLAP);
        let mut window = Buffer::after(skipped, room);
        write(&mut window);
        let end = window.needed().min((skipped + room.len()).saturating_sub(OVERLAP));
        let Some(piece @ [_, ..]) = room.get(sent - skipped..end.saturating_sub(skipped)) else {
            break;
        };
        Escaped(&mut out).put(piece);
        sent = end;
        if end < skipped + room.len() - OVERLAP {
            break;
        }
    }
    out.text(if is_result { "\"}]" } else { "" });
    out.text(if is_result { END_OF_RESULT } else { END_OF_ERROR });
}
