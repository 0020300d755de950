//! Verdicts as JSON, written into a fixed buffer.

use serde::ser::{Serialize, SerializeStruct, Serializer};
pub use serde_json_core::ser::Error as BufferFull;

use super::{TOOL_ERROR_BYTES, write_error_result};
use crate::message::{MESSAGE_BYTES, POINTER_BYTES};
use crate::{Buffer, Kind, Problem};

/// Room for any refusal that has this many problems.
pub const fn refusal_bytes(problems: usize) -> usize {
    TOOL_ERROR_BYTES + problems * (6 * POINTER_BYTES + 2 * MESSAGE_BYTES + 512)
}

/// Writes the MCP tool result that carries `message` to the model, and gives its length.
pub fn write_tool_error(message: &str, out: &mut [u8]) -> Result<usize, BufferFull> {
    let mut out = Buffer::new(out);
    write_error_result(&[message.as_bytes()], &mut out);
    out.finish().map(<[u8]>::len).ok_or(BufferFull::BufferFull)
}

impl Serialize for Problem<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut room, rule) = ([0; MESSAGE_BYTES], self.rule_name());
        let mut fields = serializer.serialize_struct("Problem", 4 + usize::from(rule.is_some()))?;
        fields.serialize_field("path", Buffer::render(&mut room, |out| self.write_pointer(out)))?;
        fields.serialize_field("code", self.code().name())?;
        fields
            .serialize_field("message", Buffer::render(&mut room, |out| self.write_message(out)))?;
        fields.serialize_field("count", &self.count())?;
        if let Some(rule) = rule {
            fields.serialize_field("rule", rule)?;
        }
        fields.end()
    }
}

struct SerializedItems<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for SerializedItems<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(serde::Serialize)]
struct RefusalJson<'a, P> {
    ok: bool,
    kind: &'static str,
    message: &'a str,
    problems: P,
}

/// Writes `{"ok":false,"kind":…,"message":…,"problems":[…]}`, and gives its length.
pub fn write_refusal<'a>(
    kind: Kind,
    message: &str,
    problems: impl Iterator<Item = Problem<'a>> + Clone,
    out: &mut [u8],
) -> Result<usize, BufferFull> {
    serde_json_core::to_slice(
        &RefusalJson { ok: false, kind: kind.name(), message, problems: SerializedItems(problems) },
        out,
    )
}
