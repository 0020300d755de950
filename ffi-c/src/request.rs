//! The JSON-RPC envelope, so that a server needs no other JSON parser.

use argwall_core::json::raw;

use crate::boundary::{StatusResult, exported, give, lent};
use crate::status::argwall_status::{self, *};
use crate::text::{argwall_text, c_bytes};

/// The parts of a JSON-RPC message. One that it lacks has no text.
#[repr(C)]
pub struct argwall_request {
    /// The JSON text of a string or number, safe to copy into the response. A notification has
    /// none.
    pub id: argwall_text,
    /// Decoded. A response has none.
    pub method: argwall_text,
    /// Unchecked JSON text.
    pub params: argwall_text,
    /// The string `params.name`, decoded.
    pub name: argwall_text,
    /// The unchecked JSON text of `params.arguments`, for `argwall_call`.
    pub arguments: argwall_text,
    /// `params` has `inputResponses` or `requestState`.
    pub is_continuation: bool,
}

fn text(bytes: Option<&[u8]>) -> argwall_text {
    bytes.map_or(argwall_text::NONE, argwall_text::of)
}

fn decoded<'a>(string: Option<&'a [u8]>, room: &mut &'a mut [u8]) -> StatusResult<argwall_text> {
    match string.map(|string| raw::decode(string, room)).transpose() {
        Ok(string) => Ok(text(string)),
        Err(argwall_core::json::ParseError::Limit(_)) => Err(ARGWALL_SHORT_BUFFER),
        Err(_) => Err(ARGWALL_MALFORMED),
    }
}

/// Splits one JSON-RPC message. The arguments are left unparsed, so that their faults go to the
/// model. `ARGWALL_MALFORMED` if it is no object, repeats one of these parts, or has an `id`,
/// `method` or `name` of the wrong type.
///
/// A method or name that has escapes is decoded into `room`. As many bytes as the message has are
/// always enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_request_read(
    message: argwall_text,
    room: *mut core::ffi::c_char,
    size: usize,
    request: *mut argwall_request,
) -> argwall_status {
    // SAFETY: `message` is live, and `room` has `size` bytes that do not overlap it or `request`.
    exported(|| unsafe {
        let (message, room) = (message.bytes()?, &mut lent(room.cast::<u8>(), size)?);
        let [id, method, params] =
            raw::pick(message, ["id", "method", "params"]).or(Err(ARGWALL_MALFORMED))?;
        id.is_none_or(raw::is_string_or_number).then_some(()).ok_or(ARGWALL_MALFORMED)?;
        let inside = params.filter(|params| params.first() == Some(&b'{')).unwrap_or(b"{}");
        let names = ["name", "arguments", "inputResponses", "requestState"];
        let [name, arguments, continuing @ ..] =
            raw::pick(inside, names).or(Err(ARGWALL_MALFORMED))?;
        let read = argwall_request {
            id: text(id),
            method: decoded(method, room)?,
            params: text(params),
            name: decoded(name, room)?,
            arguments: text(arguments),
            is_continuation: continuing
                .iter()
                .any(|value| value.is_some_and(|value| value != b"null")),
        };
        give(request, read)
    })
}

/// The unchecked JSON text of the member `name`, of at most 32 bytes, of the JSON `object`. It
/// needs no memory. `ARGWALL_ABSENT` if there is none, and `ARGWALL_MALFORMED` if there are two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_text_member(
    object: argwall_text,
    name: *const core::ffi::c_char,
    out: *mut argwall_text,
) -> argwall_status {
    // SAFETY: `object` is live, `name` ends in NUL, and `out` is room for a text.
    exported(|| unsafe {
        let name = core::str::from_utf8(c_bytes(name)?).ok().filter(|name| name.len() <= 32);
        let found = raw::member(object.bytes()?, name.ok_or(ARGWALL_BAD_ARGUMENT)?);
        let found = found.or(Err(ARGWALL_MALFORMED))?;
        give(out, argwall_text::of(found.ok_or(ARGWALL_ABSENT)?))
    })
}
