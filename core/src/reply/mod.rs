//! Refusals as the JSON that MCP wants, with no panic path; and, with `serde`, whole verdicts.

#[cfg(feature = "serde")]
mod verdict;

use crate::json::write;
use crate::message::MESSAGE_BYTES;
use crate::{Buffer, Sink};
#[cfg(feature = "serde")]
pub use verdict::{BufferFull, refusal_bytes, write_refusal, write_tool_error};

/// Room for any tool error: a control character takes six bytes once escaped.
pub const TOOL_ERROR_BYTES: usize = 6 * MESSAGE_BYTES + 128;

/// The JSON on either side of a message.
#[derive(Debug)]
pub struct MessageFrame(&'static str, &'static str);

/// A tool result that carries a message to the model as an error. It suits every revision:
/// 2026-07-28 requires `resultType`, and the earlier ones allow it.
pub static TOOL_ERROR: MessageFrame = MessageFrame(
    r#"{"content":[{"type":"text","text":""#,
    r#""}],"isError":true,"resultType":"complete"}"#,
);

/// The JSON-RPC error object for a call to an unknown tool.
pub static PROTOCOL_ERROR: MessageFrame = MessageFrame(r#"{"code":-32602,"message":""#, r#""}"#);

impl MessageFrame {
    fn write(&self, pieces: &[&[u8]], out: &mut impl Sink) {
        out.text(self.0);
        pieces.iter().for_each(|piece| write::string_content(piece, out));
        out.text(self.1);
    }

    /// Turns the message that `out` holds into the reply, in place, so that firmware needs one
    /// buffer for both. If the message itself did not fit, [`Buffer::needed`] is an upper bound.
    pub fn enclose(&self, out: &mut Buffer<'_>) {
        let (length, around) = (out.needed, self.0.len() + self.1.len());
        out.needed = length.saturating_mul(6).saturating_add(around);
        let Some(message) = out.bytes.get(..length) else { return };
        let mut measure = Buffer::new(&mut []);
        write::string_content(message, &mut measure);
        out.needed = measure.needed + around;
        let Some(room) = out.bytes.get_mut(..out.needed) else { return };
        // Backwards, so that no byte is overwritten before it is read.
        let mut end = put_before(room, room.len(), self.1.as_bytes());
        for at in (0..length).rev() {
            let mut escape = [0; 6];
            let mut escaped = Buffer::new(&mut escape);
            write::string_content(room.get(at..at + 1).unwrap_or_default(), &mut escaped);
            end = put_before(room, end, escaped.finish().unwrap_or_default());
        }
        put_before(room, end, self.0.as_bytes());
    }
}

/// Copies `piece` so that it ends at `end`, and gives its start.
fn put_before(room: &mut [u8], end: usize, piece: &[u8]) -> usize {
    let start = end.saturating_sub(piece.len());
    Buffer::new(room.get_mut(start..).unwrap_or_default()).put(piece);
    start
}

/// Writes the [`TOOL_ERROR`] that carries `pieces` of UTF-8.
pub fn write_error_result(pieces: &[&[u8]], out: &mut impl Sink) {
    TOOL_ERROR.write(pieces, out);
}

/// Writes the [`PROTOCOL_ERROR`] that carries `message`.
pub fn write_protocol_error(message: &[u8], out: &mut impl Sink) {
    PROTOCOL_ERROR.write(&[message], out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enclosing_in_place_agrees_with_writing_at_every_size() {
        let message = "a \"b\"\n\\ \u{1} é".as_bytes();
        let mut whole = Vec::new();
        write_error_result(&[message], &mut |piece: &[u8]| whole.extend_from_slice(piece));
        for size in 0..whole.len() + 2 {
            let mut room = vec![0; size];
            let mut out = Buffer::new(&mut room);
            out.put(message);
            TOOL_ERROR.enclose(&mut out);
            assert!(out.needed() >= whole.len());
            assert_eq!(out.finish(), (size >= whole.len()).then_some(&whole[..]));
        }
    }
}
