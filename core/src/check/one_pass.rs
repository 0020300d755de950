//! The schema stage's use of the one-pass check: it parses the call, and leaves to the evaluator only
//! the values that it cannot vouch for, with the containers around them.

use super::Check;
use crate::image::layout::{Added, tool_flag};
use crate::json::{Json, Token, TokenId, mark};
use crate::{Limit, Machine, Wanted, fast};

impl Check<'_> {
    /// Puts the call on the tape, and says whether it needs no evaluator. With no answer, it has yet
    /// to be parsed.
    pub(super) fn read_in_one_pass(&mut self) -> Result<Option<bool>, Limit> {
        let (tool, tape) = (self.eval.tool, &mut self.eval.tape);
        if self.evaluated || tool.machine(Wanted::Values, &Json::NULL) == Machine::Evaluator {
            return Ok(None);
        }
        // Where a guard or rule reads, the plans accept only declared members.
        let marks = if tool.has(tool_flag::READS_ARGUMENTS) { mark::DECLARED } else { 0 };
        let Some(is_valid) = fast::read_onto_tape(tool, tape, self.eval.scratch, marks) else {
            return Ok(None);
        };
        let policy = tool.policy()?;
        // What a guard says of an unset value depends on whether the evaluator marks it required.
        if policy.guards.is_some() && tape.tokens.iter().take(tape.tokens_used).any(Token::is_unset)
        {
            self.forget_vouches(mark::DECLARED | mark::COMPLETE);
            return Ok(Some(false));
        }
        if !is_valid {
            if marks != 0 {
                self.undeclare_members_in_doubt();
            }
            return Ok(Some(false));
        }
        for added in
            tool.image.list::<Added>(policy.added)?.iter().filter(|added| added.declared == 0)
        {
            let member = tape.json().member(TokenId::ROOT, tool.image.blob(added.name)?);
            tape.mark(member.ok_or(Limit::Image)?, mark::IMPLIED);
            self.edited = true;
        }
        Ok(Some(true))
    }

    /// Makes the evaluator look at every value, and takes `marks` off them.
    fn forget_vouches(&mut self, marks: u32) {
        let tape = &mut self.eval.tape;
        let tokens = tape.tokens.iter_mut().take(tape.tokens_used);
        tokens.for_each(|token| token.flags &= !(mark::VOUCHED | marks));
    }

    /// A repair clears every [`mark::DECLARED`], and the evaluator restores only those that it sees.
    pub(super) fn forget_vouches_if_read(&mut self) {
        if self.eval.tool.has(tool_flag::READS_ARGUMENTS) {
            self.forget_vouches(0);
        }
    }

    /// Leaves it to the evaluator to mark the members of the objects that it will see.
    fn undeclare_members_in_doubt(&mut self) {
        let tape = &mut self.eval.tape;
        for id in (1..tape.tokens_used as u32).map(TokenId) {
            let is_inside_vouched = tape.token(tape.token(id).parent).has(mark::VOUCHED);
            tape.update(id, |token| {
                token.flags = if is_inside_vouched {
                    token.flags | mark::VOUCHED
                } else {
                    token.flags & !mark::DECLARED
                };
            });
        }
    }
}
