//! Chooses the machine that a call starts on. Every host, and [`Check`](crate::Check), asks here.

use crate::fast::{self, FaultSites, Scratch};
use crate::image::Tool;
use crate::image::layout::tool_flag;
use crate::json::Json;

/// What is wanted of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Whether the call is accepted.
    YesOrNo,
    /// The text to forward, or why the call is refused.
    Verdict,
    /// The same, and the arguments as parsed values.
    Values,
}

/// A way to check a call's schema. Each hands what it cannot decide to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// The plans, keeping only where the faults lie, and so needing no workspace for a valid call.
    Plans,
    /// The plans, parsing onto the tape. The evaluator then takes only the values in doubt.
    PlansOntoTape,
    /// The parser, then the evaluator on every value.
    Evaluator,
}

impl Tool<'_> {
    /// The fastest machine that can give what is `wanted` of a call by `caller`.
    #[inline(always)]
    pub fn machine(self, wanted: Wanted, caller: &Json<'_>) -> Machine {
        if !self.record.plan.is_some() {
            // The image is compact, or the tool takes no calls.
            Machine::Evaluator
        } else if wanted == Wanted::Values || self.has(tool_flag::READS_ARGUMENTS) {
            // The host, a guard or a rule will read even a valid call, or a member must come out.
            Machine::PlansOntoTape
        } else if !self.is_open_to(caller) {
            // Only a whole check words the refusal, and it makes that before it reads the call.
            Machine::PlansOntoTape
        } else {
            Machine::Plans
        }
    }

    /// Whether the call is accepted, unchanged, if [`Machine::Plans`] is chosen and can tell. It
    /// refuses only for [`Wanted::YesOrNo`]. With no answer, `sites`, which must have been new, may
    /// lead to one; otherwise run a [`Check`](crate::Check).
    #[inline(always)]
    pub fn answer_at_once(
        self,
        wanted: Wanted,
        caller: &Json<'_>,
        input: &[u8],
        scratch: &mut dyn Scratch,
        sites: &mut FaultSites,
    ) -> Option<bool> {
        (self.machine(wanted, caller) == Machine::Plans).then_some(())?;
        fast::decide(self, input, scratch, wanted == Wanted::YesOrNo, sites)
    }
}
