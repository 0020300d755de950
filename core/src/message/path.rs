//! The two spellings of a problem's place: a JSON Pointer for programs, `a.b[1]` for the model.

use super::{echo, secret};
use crate::check::select_first;
use crate::image::layout::Segment;
use crate::json::{Offset, Token, TokenId, mark, write};
use crate::problem::ProblemRecord;
use crate::verdict::{Problem, Verdict};
use crate::{Buffer, Sink, phrase};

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
    let is_plain = echo::is_plain_key(key);
    if !is_first {
        out.byte(if is_plain { b'.' } else { b'[' });
    }
    if is_plain {
        return out.put(key);
    }
    echo::quoted(key, out);
    if !is_first {
        out.byte(b']');
    }
}

/// Writes the path of `value`, followed by the `rest` of a policy's path or by an `absent` member.
#[inline(always)]
pub(super) fn write_readable(
    verdict: &Verdict<'_>,
    value: TokenId,
    rest: &[Segment],
    absent: Option<&[u8]>,
    out: &mut Buffer<'_>,
) {
    let start = out.needed();
    write_steps(verdict, value, out);
    // Only a rule names a field that may not be there.
    let rest = if cfg!(feature = "rules") { rest } else { &[] };
    for segment in rest {
        match segment.name.is_some() {
            true => write_key(verdict.tool.image.text(segment.name), out.needed() == start, out),
            false => out.text("[*]"),
        }
    }
    let is_first = out.needed() == start;
    match absent {
        Some(name) => write_key(name, is_first, out),
        None if !is_first => {}
        None if verdict.is_call() => out.say(phrase::ARGUMENTS),
        None => out.text("value"),
    }
}

/// Writes the path from the root to `value`, which is empty for the root.
#[inline(never)]
pub(super) fn write_steps(verdict: &Verdict<'_>, value: TokenId, out: &mut Buffer<'_>) {
    let (json, start, mut is_skipping) = (&verdict.json, out.needed(), false);
    let levels = json.depth(value);
    for (level, above) in (0..levels).rev().enumerate() {
        let is_middle = level >= SHOWN_STEPS.0 && above >= SHOWN_STEPS.1;
        if is_middle || out.needed() - start > READABLE_BYTES && above > 0 {
            if !core::mem::replace(&mut is_skipping, true) {
                out.say(phrase::STEPS_LEFT_OUT);
            }
        } else {
            write_step(verdict, json.token(json.ancestor(value, above)), level == 0, out);
        }
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn write_step(verdict: &Verdict<'_>, step: &Token, is_first: bool, out: &mut Buffer<'_>) {
    if !step.has(mark::MEMBER) {
        out.byte(b'[');
        out.count(step.key_start as usize);
        out.byte(b']');
    } else if is_secret_key(verdict, step) {
        if !is_first {
            out.byte(b'.');
        }
        out.byte(b'*');
    } else {
        write_key(verdict.json.key(step), is_first, out);
    }
}

/// The name of the member that is missing.
#[inline]
pub(super) fn absent<'a>(verdict: &Verdict<'a>, record: &ProblemRecord) -> Option<&'a [u8]> {
    record.is_missing_field().then(|| verdict.tool.image.text(record.detail))
}

/// For a rule, the part of its field's path that leads to no value.
#[inline]
pub(super) fn rest<'a>(verdict: &Verdict<'a>, record: &ProblemRecord) -> &'a [Segment] {
    let image = verdict.tool.image;
    let path = verdict.rule_of(record).and_then(|rule| image.list(rule.field).ok());
    path.map_or(&[], |path| select_first(image, &verdict.json, path).1)
}

impl Problem<'_> {
    /// Appends the JSON Pointer of the value, or of where a missing one belongs. It takes at most
    /// [`POINTER_BYTES`].
    pub fn write_pointer(&self, out: &mut Buffer<'_>) {
        let (verdict, limit) = (&self.verdict, out.needed() + POINTER_BYTES);
        let lineage = write::Lineage::new(verdict.json.value(self.record.value));
        let steps = (0..lineage.len()).map(|level| lineage.step(level));
        let rest = rest(verdict, self.record).iter().map_while(|segment| {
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
        rest.chain(absent(verdict, self.record)).all(|name| put(Some(name), 0));
    }
}
