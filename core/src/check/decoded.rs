//! Runs the stages after the schema on a call that a device has decoded.

use super::{Check, Context};
use crate::eval::{Evaluator, PassUsage};
use crate::stage::{Decoded, Stage};
use crate::{Budget, Tool};

impl<'a> Check<'a> {
    /// `decoded` has kept every token, and is valid JSON within its limits.
    #[inline(always)]
    pub(crate) fn apply_policy(
        tool: Tool<'a>,
        decoded: Decoded<'a>,
        context: &Context<'_>,
    ) -> Decoded<'a> {
        let Decoded { tape, problems, scratch, .. } = decoded;
        let eval = Evaluator {
            tool,
            budget: Budget::new(tool.limits().steps_for(tape.input.len())),
            tape,
            problems,
            frames: &mut [],
            extras: &mut [],
            remembered: &mut [],
            scratch,
            declarations: &mut [],
            pass: PassUsage::default(),
        };
        let mut check = Self {
            eval,
            layout: Default::default(),
            stage: Stage::Start,
            edited: false,
            evaluated: true,
            policy_state: Default::default(),
        };
        // A device has no records to wait for, so one step comes to the verdict.
        check.advance(context);
        let Evaluator { tape, problems, scratch, .. } = check.eval;
        Decoded { stage: check.stage, tape, problems, scratch }
    }
}
