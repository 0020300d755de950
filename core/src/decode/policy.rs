//! Hands a decoded call to the rules and guards, as the evaluator would have left it.

use super::{Decoded, Decoder, PROBLEM_WORDS, token_words};
use crate::image::Tool;
use crate::image::decoding::DeviceTool;
use crate::image::layout::{Ref, tool_flag};
use crate::json::{Offset, Source, Span, Tape, TokenId, mark};
use crate::problem::Record;
use crate::stage::{Parked, Refusal, Stage};
use crate::workspace::Layout;
use crate::{Budget, Check, Context, Limit, Limits, Verdict};

pub(super) fn arena_words(record: &DeviceTool) -> usize {
    if record.keeps_tokens != 0 { record.arena_words.get() as usize } else { 0 }
}

/// Runs the stages after the schema.
#[inline(never)]
pub(super) fn apply<'a>(
    decoded: Decoded,
    (tool, record): (Tool<'a>, &DeviceTool),
    text: &'a [u8],
    workspace: &'a mut [u32],
    context: &Context<'_>,
) -> Verdict<'a> {
    let layout = Layout {
        tokens: token_words(record),
        arena: arena_words(record),
        problems: PROBLEM_WORDS,
        scratch: record.scratch_words.get() as usize,
        ..Layout::default()
    };
    let is_parsed = matches!(decoded.stage, Stage::Accepted | Stage::Refused(Refusal::Invalid));
    let mut parked = Parked {
        stage: if is_parsed { Stage::Start } else { decoded.stage },
        problems: decoded.problems,
        used: decoded.used,
        evaluated: true,
        ..Parked::with_layout(layout, tool, text)
    };
    run(&mut parked, tool, text, workspace, context);
    Verdict::of(&parked, tool, text, workspace)
}

#[inline(never)]
fn run(
    parked: &mut Parked,
    tool: Tool<'_>,
    text: &[u8],
    memory: &mut [u32],
    context: &Context<'_>,
) {
    let mut check = Check::resume(parked, tool, text, memory);
    check.run(context);
    *parked = check.park();
}

impl Decoder<'_> {
    /// Marks the value of a problem, so that no guard or rule reads it.
    pub(super) fn mark_fault(&mut self, record: &Record) {
        let is_missing = record.code().is_missing_field();
        self.mark(record.value, if is_missing { mark::INCOMPLETE } else { mark::FAULTY });
        let mut holder = record.value;
        while holder != TokenId::NONE && !self.token(holder).has(mark::HOLDS_FAULT) {
            self.mark(holder, mark::HOLDS_FAULT);
            holder = self.token(holder).parent;
        }
    }

    /// Makes the defaults count as sent, if the policy forwards them.
    pub(super) fn fill_defaults(&mut self) {
        let count = if self.tool.has(tool_flag::FILL_DEFAULTS) { self.used } else { 0 };
        let defaults = self.tokens.iter_mut().take(count).filter(|token| !token.has(mark::NEEDED));
        defaults.for_each(|token| token.flags &= !mark::IMPLIED);
    }

    /// Gives `object`, which is about to end, those of the `defaults` that it lacks.
    #[inline(never)]
    pub(super) fn link_defaults(&mut self, object: TokenId, defaults: Ref) {
        self.lacks_default |=
            defaults.is_some() && self.try_link_defaults(object, defaults).is_err();
    }

    fn try_link_defaults(&mut self, object: TokenId, defaults: Ref) -> Result<(), Limit> {
        let image = self.tool.image;
        for entry in image.names(defaults)?.entries {
            let (name_start, name) = image.placed_blob(entry.name)?;
            if self.has_member(self.token(object), name) {
                continue;
            }
            let (start, text) = image.placed_blob(entry.operand)?;
            let mut tape = Tape::new(self.text, self.tokens, self.arena.0);
            (tape.image, tape.tokens_used, tape.arena_used) =
                (image.bytes, self.used, self.arena.1);
            let span = Span { source: Source::Image, start, len: text.len() };
            let parsed = tape.parse_span(span, &Limits::MAX, &mut [], &mut Budget::new(u64::MAX));
            let value = parsed.or(Err(Limit::Workspace))?;
            (self.used, self.arena.1) = tape.used();
            self.update(value, |token| {
                token.flags |=
                    mark::MEMBER | mark::IMPLIED | (Source::Image as u32) << mark::KEY_SHIFT;
                (token.parent, token.key_start, token.key_len) =
                    (object, name_start as Offset, name.len() as Offset);
            });
            self.update(object, |object| object.len += 1);
            self.link(value, object);
        }
        Ok(())
    }
}
