//! What a handler answers with. Text is streamed; fields are gathered, since they are sent twice.

use super::Link;
use super::server::{Escaped, Output};
use crate::json::write;
use crate::{Buffer, Sink};

const TEXT_BLOCK: &str = r#"{"type":"text","text":""#;
const TOO_LARGE: &str = "The tool did run, but its result is too large for the device to send.";

/// The value of a field.
#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Boolean(bool),
    /// This integer, with a point before so many of its last digits: `Decimal(215, 1)` is 21.5.
    Decimal(i64, u8),
    /// A string. Bytes that are not UTF-8 become U+FFFD.
    Text(&'a [u8]),
}

/// The result of one call. If a handler writes nothing, it is a success with no content.
pub struct ToolResult<'a> {
    link: &'a mut dyn Link,
    has_text: bool,
    is_error: bool,
    /// The JSON of the fields, with its containers still open.
    fields: Buffer<'a>,
    /// A bit for each open container, the innermost lowest: one for an array.
    arrays: u32,
    depth: u32,
    needs_comma: bool,
}

fn write_lossy(text: &[u8], out: &mut dyn Sink) {
    for chunk in text.utf8_chunks() {
        write::string_content(chunk.valid().as_bytes(), &mut |piece: &[u8]| out.put(piece));
        out.text(if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" });
    }
}

fn write_decimal(number: i64, decimals: u8, out: &mut dyn Sink) {
    let mut digits = [0; 20];
    let mut buffer = Buffer::new(&mut digits);
    buffer.number(number.unsigned_abs());
    let digits = buffer.finish().unwrap_or_default();
    let point = digits.len().saturating_sub(decimals.into());
    let (whole, fraction) = digits.split_at_checked(point).unwrap_or_default();
    out.text(if number < 0 { "-" } else { "" });
    out.put(if whole.is_empty() { b"0" } else { whole });
    out.text(if decimals > 0 { "." } else { "" });
    (fraction.len()..decimals.into()).for_each(|_| out.text("0"));
    out.put(fraction);
}

impl<'a> ToolResult<'a> {
    pub(super) fn new(link: &'a mut dyn Link, room: &'a mut [u8]) -> Self {
        Output(link).text(r#"{"content":["#);
        let fields = Buffer::new(room);
        Self {
            link,
            has_text: false,
            is_error: false,
            fields,
            arrays: 0,
            depth: 0,
            needs_comma: false,
        }
    }

    fn text_sink(&mut self) -> Output<'_> {
        let is_open = core::mem::replace(&mut self.has_text, true);
        let mut out = Output(self.link);
        out.text(if is_open { "" } else { TEXT_BLOCK });
        out
    }

    /// Appends to the text for the model. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        write_lossy(text.as_ref(), &mut self.text_sink());
    }

    /// Appends a number to the text, as [`Scalar::Decimal`] spells it.
    pub fn decimal(&mut self, number: i64, decimals: u8) {
        write_decimal(number, decimals, &mut self.text_sink());
    }

    /// Makes the result an error, which its text explains.
    pub fn fail(&mut self) {
        self.is_error = true;
    }

    fn begin_value(&mut self, key: &[u8]) {
        if self.depth == 0 {
            self.fields.text("{");
            self.depth = 1;
        }
        self.fields.text(if core::mem::replace(&mut self.needs_comma, true) { "," } else { "" });
        if self.arrays & 1 == 0 {
            self.fields.text("\"");
            write_lossy(key, &mut self.fields);
            self.fields.text("\":");
        }
    }

    /// Adds a field to the structured result. In an array, `key` is not used.
    pub fn field(&mut self, key: impl AsRef<[u8]>, value: Scalar<'_>) {
        self.begin_value(key.as_ref());
        let out = &mut self.fields;
        match value {
            Scalar::Null => out.text("null"),
            Scalar::Boolean(truth) => out.text(if truth { "true" } else { "false" }),
            Scalar::Decimal(number, decimals) => write_decimal(number, decimals, out),
            Scalar::Text(text) => {
                out.text("\"");
                write_lossy(text, out);
                out.text("\"");
            }
        }
    }

    fn begin(&mut self, key: &[u8], is_array: bool) {
        self.begin_value(key);
        self.fields.text(if is_array { "[" } else { "{" });
        self.arrays = self.arrays << 1 | u32::from(is_array);
        (self.depth, self.needs_comma) = (self.depth + 1, false);
        if self.depth > u32::BITS {
            // The brackets are no longer known, so the result counts as too large.
            self.fields.needed = usize::MAX / 2;
        }
    }

    /// Adds a field that is an object, which takes the fields up to [`end`](Self::end).
    pub fn begin_object(&mut self, key: impl AsRef<[u8]>) {
        self.begin(key.as_ref(), false);
    }

    /// The same for an array.
    pub fn begin_array(&mut self, key: impl AsRef<[u8]>) {
        self.begin(key.as_ref(), true);
    }

    /// Ends the innermost object or array. Those left open end with the result.
    pub fn end(&mut self) {
        if self.depth > 1 {
            self.close();
        }
    }

    fn close(&mut self) {
        self.fields.text(if self.arrays & 1 != 0 { "]" } else { "}" });
        (self.arrays, self.depth, self.needs_comma) = (self.arrays >> 1, self.depth - 1, true);
    }

    /// Writes the rest of the result, but for its closing brace.
    pub(super) fn finish(mut self) {
        (0..self.depth).for_each(|_| self.close());
        let (fields, mut out) = (self.fields.finish(), Output(self.link));
        out.text(if self.has_text { "\"}" } else { "" });
        // Clients that do not read `structuredContent` show the model its JSON as text.
        let text = fields.unwrap_or(TOO_LARGE.as_bytes());
        if !text.is_empty() {
            out.text(if self.has_text { "," } else { "" });
            out.text(TEXT_BLOCK);
            Escaped(&mut out).put(text);
            out.text("\"}");
        }
        out.text("]");
        if let Some(fields @ [_, ..]) = fields {
            out.text(r#","structuredContent":"#);
            out.put(fields);
        }
        out.text(if self.is_error || fields.is_none() { r#","isError":true"# } else { "" });
    }
}
