//! Finds the tools whose calls hold only scalars, which have a quicker scan.

use std::iter::successors;

use argwall_core::image::layout::Ref;
use argwall_core::image::plan::fault::STOP;
use argwall_core::image::plan::{Container, FLAT_BYTES, Plan, SpeltKey};
use argwall_core::{Image, Limits};

/// Whether the tool whose plan lies at `root` in `bytes` is to have `tool_flag::FLAT`.
pub(in crate::emit) fn is_flat(bytes: &[u8], root: Ref, limits: &Limits) -> bool {
    let image = Image::already_verified(bytes);
    let plan = |at: Ref| image.record::<Plan>(at).ok().filter(|_| at.is_some());
    let key = |at: Ref| image.record::<SpeltKey>(at).ok().filter(|_| at.is_some());
    let is_refused =
        |at| image.record::<Container>(at).is_ok_and(|it| u64::from(it.faults) & STOP != 0);
    let is_scalar = |plan: &Plan| is_refused(plan.array) && is_refused(plan.object);
    let root = plan(root).and_then(|plan| image.record::<Container>(plan.object).ok());
    let room = limits.bytes.min(limits.values) as usize;
    room >= FLAT_BYTES
        && limits.depth >= 1
        && root.is_some_and(|root| {
            let mut members = successors(key(root.first), |member| key(member.entry.next));
            root.first.is_some()
                && !root.tag.is_some()
                && members.all(|member| plan(member.entry.operand).is_some_and(is_scalar))
        })
}
