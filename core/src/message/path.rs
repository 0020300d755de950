//! The two spellings of a problem's place: a JSON Pointer for programs, `a.b[1]` for the model.

use super::{echo, secret};
use crate::check::select_first;
use crate::image::layout::Segment;
use crate::json::{Offset, Token, TokenId, mark, write};
use crate::verdict::{Problem, Verdict};
use crate::{Buffer, Sink};

/// The longest pointer. A longer one stops at the deepest container that fits.
pub const POINTER_BYTES: usize = 512;
/// A long readable path keeps this many steps at its start and at its end.
const SHOWN_STEPS: (usize, usize) = (2, 6);
const READABLE_BYTES: usize = 300;

/// The keys of a secret map are as secret as its values. Only a caller's own top-level keys are
/// always shown.
fn is_secret_key(verdict: &Verdict<'_>, step: &Token) -> bool {
    step.flags & (mark::MEMBER | mark::DECLARED) == mark::MEMBER
        && (step.parent != TokenId::ROOT || !verdict.is_call())
        && secret::is_secret(verdict, step.parent)
}

pub(super) fn write_key(key: &[u8], is_first: bool, out: &mut Buffer<'_>) {
    if key.len() <= 64 && echo::needs_no_quotes(key, b"") {
        out.text(if is_first { "" } else { "." });
        out.put(key);
    } else {
        out.text(if is_first { "" } else { "[" });
        echo::quoted(key, out);
        out.text(if is_first { "" } else { "]" });
    }
}

/// Writes the path of `value`, followed by the `rest` of a policy's path or by an `absent` member.
pub(super) fn write_readable(
    verdict: &Verdict<'_>,
    value: TokenId,
    rest: &[Segment],
    absent: Option<&[u8]>,
    out: &mut Buffer<'_>,
) {
    let (json, start, mut skipping) = (&verdict.json, out.needed(), false);
    let levels = json.depth(value);
    for level in 0..levels {
        let is_middle = level >= SHOWN_STEPS.0 && level + SHOWN_STEPS.1 < levels;
        if is_middle || out.needed() - start > READABLE_BYTES && level + 1 < levels {
            out.text(if core::mem::replace(&mut skipping, true) { "" } else { "[...]" });
            continue;
        }
        let step = json.token(json.ancestor(value, levels - level - 1));
        if !step.has(mark::MEMBER) {
            out.text("[");
            out.number(step.key_start.into());
            out.text("]");
        } else if is_secret_key(verdict, step) {
            out.text(if level == 0 { "*" } else { ".*" });
        } else {
            write_key(json.key(step), level == 0, out);
        }
    }
    // Only a rule names a field that may not be there.
    let rest = if cfg!(feature = "rules") { rest } else { &[] };
    for segment in rest {
        match segment.name.is_some() {
            true => write_key(verdict.tool.image.text(segment.name), out.needed() == start, out),
            false => out.text("[*]"),
        }
    }
    if let Some(name) = absent {
        write_key(name, out.needed() == start, out);
    }
    if out.needed() == start {
        out.text(if verdict.is_call() { "arguments" } else { "value" });
    }
}

impl<'a> Problem<'a> {
    /// The name of the member that is missing.
    pub(super) fn absent(&self) -> Option<&'a [u8]> {
        self.code().is_missing_field().then(|| self.verdict.tool.image.text(self.record.detail))
    }

    /// For a rule, the part of its field's path that leads to no value.
    pub(super) fn rest(&self) -> &'a [Segment] {
        let image = self.verdict.tool.image;
        let path = self.rule().and_then(|rule| image.list(rule.field).ok());
        path.map_or(&[], |path| select_first(image, &self.verdict.json, path).1)
    }

    /// Appends the JSON Pointer of the value, or of where a missing one belongs. It takes at most
    /// [`POINTER_BYTES`].
    pub fn write_pointer(&self, out: &mut Buffer<'_>) {
        let (verdict, limit) = (&self.verdict, out.needed() + POINTER_BYTES);
        let lineage = write::Lineage::new(verdict.json.value(self.record.value));
        let steps = (0..lineage.len()).map(|level| lineage.step(level));
        let rest = self.rest().iter().map_while(|segment| {
            segment.name.is_some().then(|| verdict.tool.image.text(segment.name))
        });
        let mut put = |key: Option<&[u8]>, index: Offset| {
            let before = out.needed();
            match key {
                Some(key) if key.len() > POINTER_BYTES => return false,
                Some(key) => write::pointer_segment(key, out),
                None => write::pointer_index(index, out),
            }
            let fits = out.needed() <= limit;
            out.truncate(if fits { limit } else { before });
            fits
        };
        for step in steps {
            if is_secret_key(verdict, step.token())
                || !put(step.key_bytes(), step.token().key_start)
            {
                return;
            }
        }
        rest.chain(self.absent()).all(|name| put(Some(name), 0));
    }
}
