//! What a handler answers with. Text is streamed; fields are gathered, since they are sent twice.

use super::link::{Link, LinkSink};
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
    out: LinkSink<'a>,
    has_text: bool,
    is_error: bool,
    /// The JSON of the fields, with its containers still open.
    fields: Buffer<'a>,
    /// A bit for each open container, the innermost lowest: one for an array.
    arrays: u32,
    depth: u32,
    needs_comma: bool,
    /// Ends a result. It is set by the first field, so handlers that write none link none of that code.
    write_end: fn(&mut Self),
}

fn write_lossy(text: &[u8], out: &mut dyn Sink) {
    for chunk in text.utf8_chunks() {
        write::string_content(chunk.valid().as_bytes(), &mut |piece: &[u8]| out.put(piece));
        out.text(if chunk.invalid().is_empty() { "" } else { "\u{FFFD}" });
    }
}

fn write_decimal(number: i64, decimals: u8, out: &mut dyn Sink) {
    let mut digits = [0; 20];
    let mut buffer = Buffer::on_device(&mut digits, 0, &[]);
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
        let fields = Buffer::on_device(room, 0, &[]);
        Self {
            out: LinkSink(link),
            has_text: false,
            is_error: false,
            fields,
            arrays: 0,
            depth: 0,
            needs_comma: false,
            write_end: Self::end_content,
        }
    }

    /// Begins a block of text, unless one is open.
    #[inline(never)]
    fn text_sink(&mut self) -> &mut LinkSink<'a> {
        if !core::mem::replace(&mut self.has_text, true) {
            self.out.text(TEXT_BLOCK);
        }
        &mut self.out
    }

    /// Appends to the text for the model. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        write_lossy(text.as_ref(), self.text_sink());
    }

    /// Appends a number to the text, as [`Scalar::Decimal`] spells it.
    pub fn decimal(&mut self, number: i64, decimals: u8) {
        write_decimal(number, decimals, self.text_sink());
    }

    /// Makes the result an error, which its text explains.
    pub fn fail(&mut self) {
        self.is_error = true;
    }

    fn begin_value(&mut self, key: &[u8]) {
        if self.depth == 0 {
            self.fields.text("{");
            (self.depth, self.write_end) = (1, Self::end_with_fields);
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
        self.fields.byte(if self.arrays & 1 != 0 { b']' } else { b'}' });
        (self.arrays, self.depth, self.needs_comma) = (self.arrays >> 1, self.depth - 1, true);
    }

    /// Writes the rest of the result's `content`, and what follows that but for the closing brace.
    pub(super) fn finish(&mut self) {
        (self.write_end)(self);
        if self.is_error {
            self.out.text(r#","isError":true"#);
        }
    }

    fn end_content(&mut self) {
        self.out.text(if self.has_text { "\"}]" } else { "]" });
    }

    fn end_with_fields(&mut self) {
        while self.depth > 0 {
            self.close();
        }
        let (fields, out) = (self.fields.bytes.get(..self.fields.needed), &mut self.out);
        // Clients that do not read `structuredContent` show the model its JSON as text.
        out.text(if self.has_text { "\"}," } else { "" });
        out.text(TEXT_BLOCK);
        out.escaped(fields.unwrap_or(TOO_LARGE.as_bytes()));
        out.text("\"}]");
        if let Some(fields) = fields {
            out.text(r#","structuredContent":"#);
            out.put(fields);
        }
        self.is_error |= fields.is_none();
    }
}
