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
mod suggestion;
#[cfg(feature = "advice")]
mod url;

use crate::image::Image;
use crate::image::layout::tool_flag;
use crate::json::{Json, Syntax, TokenId};
use crate::phrase::{self, Phrase};
use crate::problem::EXCLUSIVE_GROUP;
use crate::stage::{Refusal, Stage};
use crate::verdict::Verdict;
use crate::{Buffer, Limit, Sink, linked};
pub use echo::write_name;
pub use path::POINTER_BYTES;
use problem::ProblemLine;
pub use secret::{find_credentials, has_secret_name, mentions_password};
use suggestion::Suggester;

/// The longest message.
pub const MESSAGE_BYTES: usize = 2048;
/// The whole message of a call whose lookup failed.
pub const LOOKUP_FAILED: &str = "The call was not made: the server could not look up a record that \
    it needs. Try again later.";
/// Kept free for the count of problems left out, and for a host's closing sentence.
pub const RESERVED_BYTES: usize = 160;

/// The longest line, so that the first always fits.
const LINE_BYTES: usize = 1400;

pub(crate) fn counted(count: usize, noun: &str, out: &mut Buffer<'_>) {
    out.count(count);
    out.byte(b' ');
    out.text(noun);
    if count != 1 {
        out.byte(b's');
    }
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
    out.say(phrase::UNKNOWN_TOOL);
    echo::quoted(name, out);
    out.byte(b'.');
    if !Suggester::new().suggest(name, visible, out) {
        out.say(phrase::CALL_A_LISTED_TOOL);
    }
}

/// Goes on from a subject such as "The call is", to say that it is not strict JSON.
pub fn write_malformed(syntax: Syntax, offset: usize, out: &mut Buffer<'_>) {
    out.say(phrase::NOT_JSON);
    write_syntax_fault(syntax, offset, out);
    out.byte(b'.');
    out.say(phrase::SEND_AGAIN);
}

fn write_syntax_fault(syntax: Syntax, offset: usize, out: &mut Buffer<'_>) {
    out.say(phrase::syntax_fault(syntax as u8));
    out.say(if syntax == Syntax::Incomplete { phrase::CUT_OFF_AFTER } else { phrase::AT_BYTE });
    out.count(offset);
}

/// Counts what there is no room for.
fn write_more(count: usize, out: &mut Buffer<'_>) {
    out.say(phrase::AND);
    out.count(count);
    out.say(phrase::MORE);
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
        let advice = match refusal {
            Refusal::Closed => return self.write_closed(out),
            Refusal::Malformed(syntax, place) => {
                self.write_subject(out);
                out.say(phrase::NOT_JSON);
                if syntax == Syntax::DuplicateKey {
                    out.say(phrase::DUPLICATE_KEY);
                    path::write_steps(self, TokenId::at(place), out);
                    phrase::SEND_EACH_KEY_ONCE
                } else {
                    write_syntax_fault(syntax, place, out);
                    phrase::SEND_AGAIN
                }
            }
            // The decoder alone never comes to either.
            Refusal::Uncompiled | Refusal::Limit(Limit::Image) => {
                if linked::POLICY {
                    self.name_tool(
                        "The tool ",
                        " is unavailable: its calls cannot be checked.",
                        out,
                    );
                    out.text(
                        " This is a fault of the server, and changing the call will not help.",
                    );
                }
                return;
            }
            Refusal::Limit(limit) => {
                self.write_subject(out);
                self.write_limit(limit, length, out);
                phrase::SEND_SMALLER
            }
            Refusal::Invalid => {
                self.write_invalid(out);
                return self.write_lines(out);
            }
            #[cfg(feature = "rules")]
            Refusal::Denied => {
                self.name_tool("This call to ", " is denied:", out);
                return self.write_lines(out);
            }
            #[cfg(feature = "rules")]
            Refusal::NotFound => {
                if linked::EVALUATOR {
                    self.name_tool("Not found. Check this value and call ", " again:", out);
                }
                return self.write_lines(out);
            }
        };
        out.byte(b'.');
        // Only arguments can be mended. To send a call again for its result would repeat its effect.
        if self.is_call() {
            out.say(advice);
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

    /// [`name_tool`](Self::name_tool), between phrases.
    fn say_with_tool(&self, out: &mut Buffer<'_>, before: Phrase, after: Phrase) {
        out.say(before);
        write_name(self.tool.name(), out);
        out.say(after);
    }

    fn write_subject(&self, out: &mut Buffer<'_>) {
        if self.is_call() {
            self.say_with_tool(out, phrase::THE_ARGUMENTS_FOR, phrase::ARE);
        } else if self.tool.name().is_empty() {
            out.text("The value is");
        } else {
            self.name_tool("The tool ", " did run, but its result is", out);
        }
    }

    fn write_closed(&self, out: &mut Buffer<'_>) {
        self.say_with_tool(out, phrase::CALLS_TO, phrase::ARE_DENIED);
        if !linked::SCOPES || self.tool.has(tool_flag::BLOCKED) {
            out.say(phrase::TURNED_OFF);
        } else {
            let scopes = self.tool.scopes().unwrap_or_default();
            out.text("the caller needs the scope");
            out.text(if scopes.len() == 1 { " " } else { "s " });
            echo::list(scopes.iter().map(|&scope| self.tool.image.text(scope)), out);
        }
        out.say(phrase::NO_ARGUMENTS_HELP);
    }

    fn write_limit(&self, limit: Limit, length: usize, out: &mut Buffer<'_>) {
        let limits = self.tool.limits();
        let (fault, most, unit) = match limit {
            Limit::Bytes => (phrase::TOO_LARGE, limits.bytes, "byte"),
            Limit::Depth => (phrase::TOO_DEEP, limits.depth, "level"),
            Limit::Values => (phrase::TOO_LARGE, limits.values, "value"),
            Limit::Steps if linked::POLICY => {
                let most = limits.steps_for(length);
                out.text(" too costly to check");
                out.say(phrase::THE_LIMIT_IS);
                out.number(most);
                return out.text(if most == 1 { " step" } else { " steps" });
            }
            Limit::Steps | Limit::Workspace | Limit::Image => {
                return out.say(phrase::TOO_LARGE_FOR_MEMORY);
            }
        };
        out.say(fault);
        out.say(phrase::THE_LIMIT_IS);
        counted(most as usize, unit, out);
        if limit == Limit::Bytes {
            out.say(phrase::SEMICOLON);
            out.say(phrase::RECEIVED);
            counted(length, unit, out);
        }
    }

    fn write_heading(&self, count: usize, out: &mut Buffer<'_>) {
        let fix = if count == 1 { phrase::FIX_THIS } else { phrase::FIX_THESE };
        self.say_with_tool(out, phrase::INVALID_ARGUMENTS, fix);
        if count != 1 {
            counted(count, "problem", out);
        }
        out.say(phrase::AND_CALL_AGAIN);
    }

    fn write_invalid(&self, out: &mut Buffer<'_>) {
        if self.is_call() {
            let needed = self
                .records
                .iter()
                .filter(|record| !linked::EVALUATOR || record.hidden == 0 && record.option <= 1)
                .count();
            self.write_heading(needed + self.more as usize, out);
        } else {
            self.write_subject(out);
            out.text(" not as its schema says:");
        }
    }

    fn write_lines(&self, out: &mut Buffer<'_>) {
        let (mut left_out, mut place, suggester) = (0, (0, 0), Suggester::new());
        for record in self.records.iter().filter(|record| !linked::EVALUATOR || record.hidden == 0)
        {
            let start = out.needed();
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
                if group == 0 {
                    out.say(phrase::NEXT_LINE)
                } else {
                    out.text("\n  - ")
                }
                ProblemLine::new(self, record, &suggester).write(out);
                out.shorten(start + LINE_BYTES);
            }
            if left_out > 0 || out.needed() > MESSAGE_BYTES - RESERVED_BYTES {
                out.truncate(start);
                left_out += 1;
            }
        }
        left_out += self.more as usize;
        if left_out > 0 {
            out.say(phrase::NEXT_LINE);
            write_more(left_out, out);
        }
    }
}
