//! A device's MCP server, over the tools that `argwall generate` wrote.

use core::ffi::{c_char, c_void};

use argwall_core::device::{Checker, Link, Moment, Server, ServerInfo, SetupError, ToolResult};

use crate::boundary::{Handle, StatusResult, exported, input, lent, output};
use crate::kind::argwall_kind;
use crate::result::argwall_result;
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer, argwall_text, c_bytes_or_none};
use crate::value::{argwall_value, document};

/// What `argwall generate` writes for `argwall_server_start`.
#[repr(C)]
pub struct argwall_tools {
    /// The image.
    pub image: *const u8,
    /// Its bytes.
    pub image_size: usize,
    /// Runs the handler of the tool at a position. It may be NULL for `argwall_server_check`.
    pub dispatch: Option<
        unsafe extern "C" fn(tool: usize, arguments: *const c_void, result: *mut argwall_result),
    >,
}

/// A device's side of a server. Start from zeros: only `send` is always needed.
#[repr(C)]
pub struct argwall_server_setup {
    /// The name that the server gives its clients: UTF-8 that ends in NUL.
    pub name: *const c_char,
    /// The same for its version.
    pub version: *const c_char,
    /// Sends the next piece of a reply. A reply is one line, and its last piece ends in a newline.
    pub send: Option<unsafe extern "C" fn(user: *mut c_void, bytes: *const c_char, length: usize)>,
    /// Milliseconds from any origin, by a clock that never goes back. A policy with a rate needs it.
    pub clock_ms: Option<unsafe extern "C" fn(user: *mut c_void) -> u64>,
    /// Seconds since 1970, or 0 while the time is not known. A rule that reads `now` needs it.
    pub unix_seconds: Option<unsafe extern "C" fn(user: *mut c_void) -> i64>,
    /// Handed to these three, and to handlers by `argwall_result_user`.
    pub user: *mut c_void,
    /// The most tools in one reply to `tools/list`; with 0, all.
    pub page_size: usize,
}

/// One connection's server. It borrows its tools, its setup and its memory, and must not be copied.
#[repr(C)]
pub struct argwall_server {
    opaque_head: [u64; 8],
    opaque: [usize; 48],
}

/// A call that `argwall_server_check` has judged.
#[repr(C)]
pub struct argwall_checked {
    /// Why it is refused, or `ARGWALL_KIND_NONE`.
    pub kind: argwall_kind,
    /// The position of an accepted call's tool.
    pub tool: usize,
    /// Its struct, until the server is next used; NULL if it is refused.
    pub arguments: *const c_void,
}

pub(crate) struct ServerState {
    server: Server<'static>,
    tools: &'static argwall_tools,
    setup: &'static argwall_server_setup,
    /// A callback of this server is running.
    is_busy: bool,
}

impl Handle for argwall_server {
    type Content = ServerState;
    const SEAL: u32 = 0xA7A7_A7A7;
}

impl Link for &argwall_server_setup {
    fn send(&mut self, bytes: &[u8]) {
        // SAFETY: the setup's callbacks take its `user`, and `bytes` outlasts the call.
        self.send.inspect(|send| unsafe { send(self.user, bytes.as_ptr().cast(), bytes.len()) });
    }

    fn clock_ms(&mut self) -> u64 {
        // SAFETY: the setup's callbacks take its `user`.
        self.clock_ms
            .filter(|_| cfg!(feature = "rates"))
            .map_or(0, |clock| unsafe { clock(self.user) })
    }

    fn unix_seconds(&mut self) -> Option<i64> {
        // SAFETY: the setup's callbacks take its `user`.
        self.unix_seconds.map(|clock| unsafe { clock(self.user) }).filter(|&seconds| seconds != 0)
    }
}

/// Runs `body` on a server, unless one of that server's callbacks is the caller.
///
/// # Safety
/// Unless it is NULL, misaligned or was never started, `server` is used by this thread alone.
#[inline(always)]
unsafe fn with(
    server: *mut argwall_server,
    body: impl FnOnce(&mut Server<'static>, &argwall_tools, &argwall_server_setup) -> StatusResult,
) -> argwall_status {
    // SAFETY: no reference to the whole connection is made, and `is_busy` keeps a callback from
    // making a second to its server.
    exported(|| unsafe {
        let connection = argwall_server::content(server)?;
        if (&raw mut (*connection).is_busy).replace(true) {
            return Err(ARGWALL_BAD_ARGUMENT);
        }
        let outcome = body(&mut (*connection).server, (*connection).tools, (*connection).setup);
        (*connection).is_busy = false;
        outcome
    })
}

/// Makes a server. Generated code calls this for you, as `tools_start`.
///
/// `ARGWALL_MISSING_FEATURE` if the library lacks a feature that `features.txt` names, and
/// `ARGWALL_NULL` if the policy needs a clock that `setup` lacks. `memory` is aligned to 8 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_server_start(
    tools: *const argwall_tools,
    setup: *const argwall_server_setup,
    memory: *mut u64,
    size: usize,
    server: *mut argwall_server,
) -> argwall_status {
    // SAFETY: `tools` and `setup`, with all that they lead to, outlast the server unchanged.
    // `memory` is `size` bytes that only the server uses, and `server` is room for one.
    exported(|| unsafe {
        argwall_server::void(server)?;
        let (tools, setup) = (input(tools)?, input(setup)?);
        let image = argwall_text { data: tools.image.cast(), length: tools.image_size }.bytes()?;
        let checker = Checker::new(image, lent(memory, size)?).map_err(|error| match error {
            SetupError::Image => ARGWALL_IMAGE_VERSION,
            SetupError::MissingFeature => ARGWALL_MISSING_FEATURE,
            SetupError::Memory => ARGWALL_SHORT_BUFFER,
        })?;
        let (needs_clock, needs_time) = checker.needs_clocks();
        if needs_clock && setup.clock_ms.is_none() || needs_time && setup.unix_seconds.is_none() {
            return Err(ARGWALL_NULL);
        }
        let (name, version) = (c_bytes_or_none(setup.name), c_bytes_or_none(setup.version));
        let mut inner = Server::new(checker, ServerInfo { name, version });
        inner.set_page_size(setup.page_size);
        Handle::fill(server, ServerState { server: inner, tools, setup, is_busy: false })
    })
}

/// Says who is calling from now on: an object from `argwall_parse` with `scopes` and other claims,
/// or NULL for a caller with none. Its text and memory must last until the next such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_server_set_caller(
    server: *mut argwall_server,
    caller: *const argwall_value,
) -> argwall_status {
    // SAFETY: `server` is ours alone, and `caller` is NULL or a value that outlasts its use.
    unsafe {
        with(server, |server, _, _| document(caller).map(|caller| server.set_caller(*caller)))
    }
}

/// Runs `answer` with the link and the dispatch of a server.
#[inline(always)]
fn answering(
    tools: &argwall_tools,
    mut setup: &argwall_server_setup,
    answer: impl FnOnce(&mut dyn Link, &mut argwall_core::device::Dispatch<'_>),
) -> StatusResult {
    let (dispatch, user) = (setup.send.and(tools.dispatch).ok_or(ARGWALL_NULL)?, setup.user);
    answer(&mut setup, &mut |tool, arguments: &[u8], result: &mut ToolResult<'_>| {
        let mut result = argwall_result::new(result, user);
        // SAFETY: the dispatch was generated with the image, so `arguments` is this tool's struct.
        unsafe { dispatch(tool, arguments.as_ptr().cast(), &raw mut result) }
    });
    Ok(())
}

/// Takes the next bytes of a stream with one message on each line, such as a serial port, and
/// answers each message that they complete. A message may be of any length, and come in any pieces.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_server_receive(
    server: *mut argwall_server,
    bytes: *const c_char,
    length: usize,
) -> argwall_status {
    // SAFETY: `server` is ours alone, and `bytes` leads to `length` bytes outside its memory.
    unsafe {
        with(server, |server, tools, setup| {
            let bytes = argwall_text { data: bytes, length }.bytes()?;
            answering(tools, setup, |link, dispatch| server.receive(bytes, link, dispatch))
        })
    }
}

/// Takes the next bytes of one message, for a transport that marks where messages end, such as
/// HTTP or a WebSocket. With `is_last`, it answers the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_server_receive_message(
    server: *mut argwall_server,
    bytes: *const c_char,
    length: usize,
    is_last: bool,
) -> argwall_status {
    // SAFETY: `server` is ours alone, and `bytes` leads to `length` bytes outside its memory.
    unsafe {
        with(server, |server, tools, setup| {
            server.read(argwall_text { data: bytes, length }.bytes()?);
            if is_last {
                answering(tools, setup, |link, dispatch| server.answer(link, dispatch))
            } else {
                Ok(())
            }
        })
    }
}

/// Checks and decodes one call, for firmware that has its own JSON-RPC. `ARGWALL_OK`: run the
/// handler on `checked->arguments`. `ARGWALL_REFUSED`: `message` has the text for the model, cut
/// at a character's edge if it has no room for all; `ARGWALL_MESSAGE_SIZE` bytes always have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_server_check(
    server: *mut argwall_server,
    name: argwall_text,
    arguments: argwall_text,
    checked: *mut argwall_checked,
    message: *mut argwall_buffer,
) -> argwall_status {
    let kind = argwall_kind::ARGWALL_KIND_UNAVAILABLE;
    // SAFETY: `server` and `message` are ours alone, `checked` is room for one, and the texts are
    // live and outside the server's memory.
    unsafe {
        with(server, |server, _, mut setup| {
            let checked = output(checked)?.write(argwall_checked {
                kind,
                tool: 0,
                arguments: core::ptr::null(),
            });
            let (name, text, output) =
                (name.bytes()?, arguments.bytes()?, CheckedBuffer::open(message)?);
            let (_, room) = output.bytes.split_last_mut().ok_or(ARGWALL_SHORT_BUFFER)?;
            let (checker, caller) = server.checker();
            let (needs_clock, needs_time) = checker.needs_clocks();
            let moment = Moment {
                caller,
                unix_seconds: if needs_time { setup.unix_seconds() } else { None },
                clock_ms: if needs_clock { setup.clock_ms() } else { 0 },
            };
            let text = if arguments.data.is_null() { b"{}" } else { text };
            let (length, outcome) = match checker.check(name, text, moment, room) {
                Ok((tool, decoded)) => {
                    let kind = argwall_kind::ARGWALL_KIND_NONE;
                    *checked = argwall_checked { kind, tool, arguments: decoded.as_ptr().cast() };
                    (0, Ok(()))
                }
                Err((kind, length)) => {
                    checked.kind = kind.into();
                    (length, Err(ARGWALL_REFUSED))
                }
            };
            output.close(length).and(outcome)
        })
    }
}
