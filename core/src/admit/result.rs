//! Reads the outermost members of a tool result, and marks a replayed one.

use crate::Sink;
use crate::json::raw::{self, Part};

/// The JSON-RPC code for a call to an unknown tool.
pub const INVALID_PARAMS: i32 = -32602;

const REPLAY_BLOCK: &str = r#"{"type":"text","text":"Replayed: this call was already made, and this is its stored result. The tool did not run again."}"#;
const REPLAY_META: &str = r#""argwall/replayed":true"#;

/// Which of the protocol's results a handler gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResultForm {
    Success,
    Error,
    InputRequired,
    Task,
}

impl ResultForm {
    /// An unknown `resultType` counts as complete, so that it cannot skip the output check.
    #[inline]
    pub(super) fn of(is_error: bool, is_type: impl Fn(&str) -> bool) -> Self {
        match is_error {
            _ if is_type("input_required") => Self::InputRequired,
            _ if is_type("task") => Self::Task,
            true => Self::Error,
            false => Self::Success,
        }
    }
}

/// A result's shape and its `structuredContent`. `None` if it is no object, or if it repeats a
/// member that decides these: a client might read the other one.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn read(result: &[u8]) -> Option<(ResultForm, Option<&[u8]>)> {
    const NAMES: [&str; 4] = ["isError", "resultType", "structuredContent", "task"];
    let mut values = [None; 4];
    for part in raw::members(result) {
        let part = part.ok()?;
        if let Some((_, value)) = NAMES.iter().zip(&mut values).find(|(name, _)| part.is(name))
            && value.replace(part.value).is_some()
        {
            return None;
        }
    }
    let [is_error, result_type, structured, task] = values;
    let is_type = |name: &str| matches!(result_type, Some([b'"', key @ .., b'"']) if Part { key, value: &[], offset: 0 }.is(name));
    Some(match ResultForm::of(is_error == Some(b"true"), is_type) {
        // In 2025-11-25 only this member marks a task.
        ResultForm::Success if structured.is_none() && matches!(task, Some([b'{', ..])) => {
            (ResultForm::Task, None)
        }
        shape => (shape, structured),
    })
}

/// Writes a stored result so that it says it is replayed: to the model in a last text block, and
/// to programs in `_meta`. It gains the `resultType` that the retry's revision may require. A task
/// handle gains only the `_meta`. Returns false, writing nothing, if `stored` is not a result.
#[cfg_attr(target_os = "none", inline(never))]
pub fn write_replay(stored: &[u8], out: &mut impl Sink) -> bool {
    let Some((shape, _)) = read(stored) else { return false };
    // In JSON a raw line break is only white space, and would end a message on stdio or a serial line.
    let out = &mut |piece: &[u8]| {
        piece.split(|byte| matches!(byte, b'\n' | b'\r')).for_each(|line| out.put(line))
    };
    let is_task = shape == ResultForm::Task;
    let (mut content, mut meta, mut has_type): (&[u8], &[u8], _) = (&[], &[], is_task);
    out.text("{");
    for part in raw::members(stored).flatten() {
        if part.is("content") && !is_task {
            content = if let [b'[', inside @ .., b']'] = part.value { inside } else { &[] };
        } else if part.is("_meta") {
            meta = part.value;
        } else if !(part.is("resultType") && part.value == b"null") {
            has_type |= part.is("resultType");
            write_member(part, out);
        }
    }
    out.text(if has_type { "" } else { r#""resultType":"complete","# });
    if !is_task {
        out.text(r#""content":["#);
        out.put(content);
        out.text(if content.trim_ascii().is_empty() { "" } else { "," });
        out.text(REPLAY_BLOCK);
        out.text("],");
    }
    out.text(r#""_meta":{"#);
    // A server behind this one may have replayed it first.
    for part in raw::members(meta).flatten().filter(|part| !part.is("argwall/replayed")) {
        write_member(part, out);
    }
    out.text(REPLAY_META);
    out.text("}}");
    true
}

fn write_member(part: Part<'_>, out: &mut impl Sink) {
    for piece in [b"\"", part.key, b"\":", part.value, b","] {
        out.put(piece);
    }
}
