//! Budgets and marks: what a caller's earlier calls leave for its later ones.

use super::{CallerState, Marking, Objection, Request, Spending};
use crate::image::layout::{MOST_MARKS, MOST_SPENDS};
use crate::{Check, Tool};

/// A name that is no text can only come from a damaged image, and is then one name like any other.
fn text(name: &[u8]) -> &str {
    core::str::from_utf8(name).unwrap_or_default()
}

/// What a call to `tool` takes from each of its budgets.
pub fn spends<'a>(
    tool: Tool<'a>,
    amounts: impl Iterator<Item = u64>,
) -> heapless::Vec<Spending<'a>, MOST_SPENDS> {
    let mut spends = heapless::Vec::new();
    for (spend, amount) in tool.spends().zip(amounts) {
        let (budget, period_ms) = (text(spend.name), u64::from(spend.seconds) * 1000);
        let (limit, by_tenant) = (spend.limit, spend.by_tenant);
        let _ = spends.push(Spending { budget, limit, period_ms, by_tenant, amount });
    }
    spends
}

pub(super) fn marks(tool: Tool<'_>) -> heapless::Vec<Marking<'_>, MOST_MARKS> {
    let mut marks = heapless::Vec::new();
    for mark in tool.marks() {
        let _ =
            marks.push(Marking { name: text(mark.name), ttl_ms: u64::from(mark.seconds) * 1000 });
    }
    marks
}

/// Tells a check that has not begun which marks its caller has, if a rule reads them.
#[inline]
pub(super) fn read_marks(
    tool: Tool<'_>,
    check: &mut Check<'_>,
    state: &mut impl CallerState,
) -> Result<(), Objection> {
    if tool.marks_read().len() > 0 {
        check.set_marks(state.marks(&mut tool.marks_read().map(text))?);
    }
    Ok(())
}

/// Gives the caller a tool's marks, for a result that it will see though its call was not claimed:
/// one that is replayed, or that observe mode lets through.
pub fn set_marks(tool: Tool<'_>, state: &mut impl CallerState) -> Result<(), Objection> {
    state.claim(&Request { marks: &marks(tool), ..Request::default() }).map(drop)
}
