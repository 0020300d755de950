//! Lets each part of a policy take the steps that the compiler bounded it by.
//!
//! What a part leaves unspent is taken back, so one with a generous bound never pays for one with
//! none.

use super::Check;
use crate::image::layout::{Allowance, Ref};
use crate::{Budget, Linear};

/// Keeps sums of allowances far from overflow.
const MOST_STEPS: u64 = 1 << 56;

/// The steps that a check had before it was granted more.
#[must_use]
pub(super) struct Grant {
    steps_before: u64,
    is_isolated: bool,
}

impl Check<'_> {
    /// Adds the [`Allowance`] at `place`, for the arguments and `other_bytes` more. An isolated
    /// part gets nothing else, and so cannot leave the rest of the check short.
    #[inline]
    pub(super) fn grant(&mut self, place: Ref, other_bytes: usize, isolate: bool) -> Option<Grant> {
        if !cfg!(feature = "extended-rules") || !place.is_some() {
            return None;
        }
        let allowance: &Allowance = self.eval.image().record(place).ok()?;
        let bound = Linear { fixed: allowance.fixed.get(), per_byte: allowance.per_byte.get() };
        let steps = bound.at(self.eval.tape.input.len() + other_bytes).min(MOST_STEPS);
        let steps_before = self.eval.budget.left();
        self.eval.budget =
            Budget::new(steps.saturating_add(if isolate { 0 } else { steps_before }));
        self.policy_state.add_granted_steps(steps);
        Some(Grant { steps_before, is_isolated: isolate })
    }

    #[inline]
    pub(super) fn take_back(&mut self, grant: Option<Grant>) {
        let Some(Grant { steps_before, is_isolated }) = grant else { return };
        let left = self.eval.budget.left();
        let unspent = if is_isolated { left } else { left.saturating_sub(steps_before) };
        self.eval.budget = Budget::new(if is_isolated { steps_before } else { left - unspent });
        self.policy_state.add_granted_steps(unspent.wrapping_neg());
    }
}
