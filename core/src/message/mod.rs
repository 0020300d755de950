//! What the model reads. Text is rendered only for a refusal, and never exceeds [`MESSAGE_BYTES`].

mod allowed;
mod echo;
#[cfg(feature = "serde")]
mod mismatch;
#[cfg(feature = "advice")]
mod misplaced;
mod path;
mod problem;
mod secret;
#[cfg(feature = "advice")]
mod url;

use crate::image::Image;
use crate::image::layout::tool_flag;
use crate::json::{Json, Syntax};
use crate::problem::EXCLUSIVE_GROUP;
use crate::stage::{Refusal, Stage};
use crate::verdict::{Problem, Verdict};
use crate::{Buffer, Limit, Sink, linked};
pub use echo::write_name;
pub use path::POINTER_BYTES;
use problem::Suggester;
pub use secret::{find_credentials, has_secret_name};

/// The longest message.
pub const MESSAGE_BYTES: usize = 2048;
/// The whole message of a call whose lookup failed.
pub const LOOKUP_FAILED: &str = "The call was not made: the server could not look up a record that \
    it needs. Try again later.";
/// Kept free for the count of problems left out, and for a host's closing sentence.
pub const RESERVED_BYTES: usize = 160;

const SEND_AGAIN: &str = " Send the whole call again.";

/// The longest line, so that the first always fits.
const LINE_BYTES: usize = 1400;

pub(crate) fn counted(count: u64, noun: &str, out: &mut Buffer<'_>) {
    out.number(count);
    out.text(" ");
    out.text(noun);
    out.text(if count == 1 { "" } else { "s" });
}

/// Says that no tool is called `name`, and suggests the nearest that `caller` can see.
pub fn write_unknown_tool(image: Image<'_>, name: &[u8], caller: &Json<'_>, out: &mut Buffer<'_>) {
    let visible = image.tools().filter(|tool| tool.is_open_to(caller)).map(|tool| tool.name());
    write_unknown_tool_among(name, visible, out);
}

/// [`write_unknown_tool`], with the names that may be suggested.
pub fn write_unknown_tool_among<'a>(
    name: &[u8],
    visible: impl Iterator<Item = &'a [u8]>,
    out: &mut Buffer<'_>,
) {
    out.text("Unknown tool ");
    echo::quoted(name, out);
    out.text(".");
    if !Suggester::new().suggest(name, visible, out) {
        out.text(" Call one of the listed tools.");
    }
}

/// Goes on from a subject such as "The call is", to say that it is not strict JSON.
pub fn write_malformed(syntax: Syntax, offset: usize, out: &mut Buffer<'_>) {
    write_syntax_fault(syntax, offset, out);
    out.text(SEND_AGAIN);
}

fn write_syntax_fault(syntax: Syntax, offset: usize, out: &mut Buffer<'_>) {
    out.text(" not valid JSON: ");
    out.text(syntax.describe());
    out.text(if syntax == Syntax::Incomplete { ", cut off after byte " } else { ", at byte " });
    out.number(offset as u64);
    out.text(".");
}

impl Verdict<'_> {
    /// Appends the text for the model; nothing if the call is accepted. A buffer of
    /// [`MESSAGE_BYTES`] always has room.
    #[inline]
    pub fn write_message(&self, out: &mut Buffer<'_>) {
        self.write_message_for(self.json.input.len(), out);
    }

    /// The same for a call of `length` bytes, which a device may not have had room for.
    pub(crate) fn write_message_for(&self, length: usize, out: &mut Buffer<'_>) {
        let refusal = match self.stage {
            Stage::Accepted => return,
            Stage::Refused(refusal) => refusal,
            _ => Refusal::Uncompiled,
        };
        match refusal {
            Refusal::Closed => self.write_closed(out),
            Refusal::Uncompiled | Refusal::Limit(Limit::Image) => {
                self.name_tool("The tool ", " is unavailable: its calls cannot be checked.", out);
                out.text(" This is a fault of the server, and changing the call will not help.");
            }
            Refusal::Malformed(Syntax::DuplicateKey, member) => {
                let member = crate::json::TokenId::at(member);
                self.write_subject(out);
                out.text(" not valid JSON: duplicate key ");
                path::write_readable(self, member, &[], None, out);
                out.text(".");
                self.advise(" Send the whole call again, with each key once.", out);
            }
            Refusal::Malformed(syntax, offset) => {
                self.write_subject(out);
                write_syntax_fault(syntax, offset, out);
                self.advise(SEND_AGAIN, out);
            }
            Refusal::Limit(limit) => self.write_limit(limit, length, out),
            Refusal::Invalid => self.write_invalid(out),
            #[cfg(feature = "rules")]
            Refusal::Denied => {
                self.name_tool("This call to ", " is denied:", out);
                self.write_lines(out);
            }
            #[cfg(feature = "rules")]
            Refusal::NotFound => {
                self.name_tool("Not found. Check this value and call ", " again:", out);
                self.write_lines(out);
            }
        }
    }

    /// Whether the value is a call's arguments, rather than a result or a value on its own.
    #[inline(always)]
    fn is_call(&self) -> bool {
        !linked::EVALUATOR || self.tool.has(tool_flag::ARGUMENTS)
    }

    fn name_tool(&self, before: &str, after: &str, out: &mut Buffer<'_>) {
        out.text(before);
        write_name(self.tool.name(), out);
        out.text(after);
    }

    fn write_subject(&self, out: &mut Buffer<'_>) {
        if self.is_call() {
            self.name_tool("The arguments for ", " are", out);
        } else if self.tool.name().is_empty() {
            out.text("The value is");
        } else {
            self.name_tool("The tool ", " did run, but its result is", out);
        }
    }

    fn write_closed(&self, out: &mut Buffer<'_>) {
        self.name_tool("Calls to ", " are denied: ", out);
        let scopes = self.tool.scopes().unwrap_or_default();
        if !linked::SCOPES || self.tool.has(tool_flag::BLOCKED) {
            out.text("the tool is turned off on this server");
        } else {
            out.text(if scopes.len() == 1 {
                "the caller needs the scope "
            } else {
                "the caller needs the scopes "
            });
            echo::list(scopes.iter().map(|&scope| self.tool.image.text(scope)), out);
        }
        out.text(". Other arguments will not help.");
    }

    fn write_limit(&self, limit: Limit, length: usize, out: &mut Buffer<'_>) {
        let limits = self.tool.limits();
        self.write_subject(out);
        let (fault, most, unit) = match limit {
            Limit::Bytes => (" too large", limits.bytes.into(), "byte"),
            Limit::Depth => (" nested too deeply", limits.depth.into(), "level"),
            Limit::Values => (" too large", limits.values.into(), "value"),
            Limit::Steps if linked::POLICY => {
                (" too costly to check", limits.steps_for(length), "step")
            }
            Limit::Steps | Limit::Workspace | Limit::Image => {
                (" too large for the memory that checks have", 0, "")
            }
        };
        out.text(fault);
        if !unit.is_empty() {
            out.text(": the limit is ");
            counted(most, unit, out);
        }
        if limit == Limit::Bytes {
            out.text("; received ");
            counted(length as u64, unit, out);
        }
        out.text(".");
        self.advise(" Send something smaller or simpler, in several calls if need be.", out);
    }

    /// Only arguments can be mended. To send a call again for its result would repeat its effect.
    fn advise(&self, advice: &str, out: &mut Buffer<'_>) {
        out.text(if self.is_call() { advice } else { "" });
    }

    fn write_heading(&self, count: u64, out: &mut Buffer<'_>) {
        self.name_tool("Invalid arguments for ", ". Fix ", out);
        if count == 1 {
            out.text("this problem");
        } else {
            out.text("these ");
            counted(count, "problem", out);
        }
        out.text(" and call again:");
    }

    fn write_invalid(&self, out: &mut Buffer<'_>) {
        if self.is_call() {
            let needed = self
                .records
                .iter()
                .filter(|record| !linked::EVALUATOR || record.hidden == 0 && record.option <= 1)
                .count();
            self.write_heading(needed as u64 + u64::from(self.more), out);
        } else {
            self.write_subject(out);
            out.text(" not as its schema says:");
        }
        self.write_lines(out);
    }

    fn write_lines(&self, out: &mut Buffer<'_>) {
        let (mut left_out, mut place, mut suggester) = (0, (0, 0), Suggester::new());
        // A problem holds a copy of its verdict, so a device's stack has room for only one.
        let Some(first) = self.records.first() else { return };
        let mut problem = Problem { verdict: *self, record: first };
        for record in self.records.iter().filter(|record| !linked::EVALUATOR || record.hidden == 0)
        {
            let start = out.needed();
            problem.record = record;
            if left_out == 0 {
                let group = if linked::EVALUATOR { record.group } else { 0 };
                match (group, record.option) {
                    (0, _) => {}
                    (group, _) if group != place.0 => {
                        let is_exclusive = group & EXCLUSIVE_GROUP != 0;
                        out.text(if is_exclusive {
                            "\n- Send exactly one"
                        } else {
                            "\n- Send one"
                        });
                        out.text(" of these forms. Either:");
                    }
                    (_, option) if option != place.1 => out.text("\n  Or:"),
                    _ => {}
                }
                place = (record.group, record.option);
                out.text(if group == 0 { "\n- " } else { "\n  - " });
                problem.write_line(&mut suggester, out);
                out.shorten(start + LINE_BYTES);
            }
            if left_out > 0 || out.needed() > MESSAGE_BYTES - RESERVED_BYTES {
                out.truncate(start);
                left_out += 1;
            }
        }
        if left_out > 0 || self.more > 0 {
            out.text("\n- and ");
            out.number(left_out + u64::from(self.more));
            out.text(" more");
        }
    }
}
