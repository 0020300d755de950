//! Arguments that passed their schema but do not fit the handler's type, in words.

use super::{counted, echo, path};
use crate::de::{Error, Mismatch};
use crate::json::{TokenId, Type};
use crate::{Buffer, Sink, Verdict};

impl Error {
    /// Appends the text for the model, given the verdict whose [`Verdict::deserialize`] failed. A
    /// buffer of [`MESSAGE_BYTES`](super::MESSAGE_BYTES) always has room.
    pub fn write_message(&self, verdict: &Verdict<'_>, out: &mut Buffer<'_>) {
        if verdict.kind().is_some() {
            return verdict.write_message(out);
        }
        let value = verdict.json.value(self.place.unwrap_or(TokenId::ROOT));
        let absent = if let Mismatch::Missing(name) = self.fault { Some(name) } else { None };
        let child = if value.kind() == Type::Object { "field" } else { "item" };
        let names = |names: &[&str], out: &mut Buffer<'_>| {
            echo::list(names.iter().map(|name| name.as_bytes()), out);
        };
        verdict.write_heading(1, out);
        out.text("\n- ");
        path::write_readable(verdict, value.id(), &[], absent.map(str::as_bytes), out);
        out.text(if self.is_key && !matches!(self.fault, Mismatch::UnknownField(_)) {
            ": its key "
        } else {
            ": "
        });
        match self.fault {
            Mismatch::Missing(_) => out.text("required"),
            Mismatch::Custom => out.text(self.words.trim_end_matches('.')),
            Mismatch::UnknownField([]) => out.text("unknown field"),
            Mismatch::UnknownField(allowed) => {
                out.text("unknown field. Allowed: ");
                names(allowed, out);
            }
            Mismatch::UnknownVariant(allowed) => {
                out.text("must be one of ");
                names(allowed, out);
            }
            Mismatch::Room(most) => {
                out.text("must have at most ");
                counted(most, child, out);
            }
            Mismatch::Wants | Mismatch::Length(_) => {
                out.text("must be ");
                out.text(&self.words);
            }
        }
        match self.fault {
            Mismatch::Missing(_) | Mismatch::Custom | Mismatch::UnknownField(_) => {}
            _ if self.is_key => {}
            Mismatch::Room(_) | Mismatch::Length(_) => {
                out.text("; received ");
                match value.as_bytes() {
                    Some(text) => counted(text.len(), "byte", out),
                    None => counted(value.forwarded().count(), child, out),
                }
            }
            Mismatch::Wants | Mismatch::UnknownVariant(_) => {
                out.text("; received ");
                echo::value(verdict, value.id(), false, out);
            }
        }
        out.text(".");
    }
}
