//! Rules that give more than a yes or no: messages, amounts to spend, and whether to ask a person.
//! What they give is kept in the arena, which outlasts a parked check.

use crate::check::{Check, Context};
use crate::image::layout::{KEPT_MESSAGE_BYTES, MOST_SPENDS, Ref, RuleRecord, rule_flag};
use crate::rule::RuleOutcome;
use crate::rule::extended::{Secrets, WantedValue, evaluate_to};
use crate::{Limit, Verdict};

impl Check<'_> {
    /// Says which marks the caller has, before the check runs: a bit for each of
    /// [`Tool::marks_read`](crate::Tool::marks_read).
    pub fn set_marks(&mut self, marks: u32) {
        self.policy_state.marks = marks;
    }

    /// As [`Verdict::needs_approval`], so far.
    #[inline]
    pub fn needs_approval(&self) -> bool {
        self.policy_state.needs_approval
    }

    /// Runs a program, under its allowance. A message must not leave the check short of steps.
    pub(super) fn run_for_output(
        &mut self,
        (program, allowance): (Ref, Ref),
        context: &Context<'_>,
        unasked: u8,
        output: WantedValue<'_>,
    ) -> Result<RuleOutcome, Limit> {
        let grant = self.grant(allowance, context.bytes(), matches!(output, WantedValue::Text(..)));
        let eval = &mut self.eval;
        let inputs = context.inputs(eval.tape.json(), unasked, self.policy_state.marks());
        let outcome = (eval.tool.image.blob(program))
            .and_then(|code| evaluate_to(code, &inputs, eval.scratch, &mut eval.budget, output));
        self.take_back(grant);
        outcome
    }

    /// Works out the amount of the rule at `index`. It fails if that is below zero.
    pub(super) fn work_out_amount(
        &mut self,
        (rules, index): (&[RuleRecord], usize),
        context: &Context<'_>,
        unasked: u8,
    ) -> Result<RuleOutcome, Limit> {
        let (earlier, [rule, ..]) = rules.split_at_checked(index).ok_or(Limit::Image)? else {
            return Err(Limit::Image);
        };
        let (program, mut amount) = ((rule.program, rule.allowance), 0);
        match self.run_for_output(program, context, unasked, WantedValue::Int(&mut amount))? {
            RuleOutcome::Holds if amount < 0 => return Ok(RuleOutcome::Fails),
            RuleOutcome::Holds => {}
            other => return Ok(other),
        }
        let start = match self.policy_state.amounts {
            Some(start) => start,
            None => self.keep(&[0; 8 * MOST_SPENDS])?,
        };
        self.policy_state.amounts = Some(start);
        let place = earlier.iter().filter(|rule| rule.flags & rule_flag::AMOUNT != 0).count();
        let slot = self.eval.tape.arena.get_mut(start as usize + 8 * place..);
        *slot.and_then(<[u8]>::first_chunk_mut).ok_or(Limit::Image)? = amount.to_le_bytes();
        Ok(RuleOutcome::Holds)
    }

    /// The `detail` of a failed rule's problem: one more than where its message lies, behind its
    /// length. It is zero where the rule's fixed message must do.
    pub(super) fn work_out_message(
        &mut self,
        rule: &RuleRecord,
        context: &Context<'_>,
        unasked: u8,
    ) -> u32 {
        if !rule.message_program.is_some() {
            return 0;
        }
        let (tool, mut room) = (self.eval.tool, [0; KEPT_MESSAGE_BYTES]);
        let ([low, high, text @ ..], mut length) = (&mut room, 0);
        let sink = &mut |message: &[u8]| {
            let is_edge = |&at: &usize| message.get(at).is_none_or(|&byte| byte as i8 >= -0x40);
            length = (0..=message.len().min(text.len())).rfind(is_edge).unwrap_or(0);
            text.iter_mut().zip(message).for_each(|(to, from)| *to = *from);
        };
        let (by_name, by_text) =
            (|name: &[u8]| tool.hides_member(name), |text: &[u8]| tool.hides_text(text));
        let output = WantedValue::Text(sink, Secrets { by_name: &by_name, by_text: &by_text });
        let outcome =
            self.run_for_output((rule.message_program, rule.allowance), context, unasked, output);
        [*low, *high] = (length as u16).to_le_bytes();
        let kept =
            room.get(..2 + length).filter(|_| outcome == Ok(RuleOutcome::Holds) && length > 0);
        kept.and_then(|kept| self.keep(kept).ok()).map_or(0, |start| start + 1)
    }

    /// Copies `bytes` to the arena, and gives their start.
    fn keep(&mut self, bytes: &[u8]) -> Result<u32, Limit> {
        let (start, tape) = (self.eval.tape.arena_used, &mut self.eval.tape);
        let room = tape.arena.get_mut(start..start + bytes.len()).ok_or(Limit::Workspace)?;
        crate::sink::copy(room, bytes);
        tape.arena_used += bytes.len();
        Ok(start as u32)
    }
}

impl Verdict<'_> {
    /// What the call spends from each of [`Tool::spends`](crate::Tool::spends). An amount that a
    /// refused call did not get as far as, or that failed, is zero.
    pub fn amounts(&self) -> impl ExactSizeIterator<Item = u64> + Clone + use<> {
        let bytes =
            self.policy_state.amounts.and_then(|start| self.json.arena.get(start as usize..));
        let mut amounts = [0; MOST_SPENDS];
        for (amount, bytes) in amounts.iter_mut().zip(bytes.unwrap_or_default().as_chunks().0) {
            *amount = u64::from_le_bytes(*bytes);
        }
        amounts.into_iter().take(self.tool.spends().len())
    }

    /// What [`Check::set_marks`] was given.
    pub fn marks(&self) -> u32 {
        self.policy_state.marks
    }

    /// Whether a `deny` rule could not be evaluated, and was left to the check of converted values.
    pub fn has_deferred_denial(&self) -> bool {
        self.policy_state.has_deferred_denial
    }

    /// Whether the tool's `approval` applies to the call, or could not be ruled out.
    pub fn needs_approval(&self) -> bool {
        self.policy_state.needs_approval
    }
}
