//! The schema stage for a call whose structure the one-pass check can vouch for. The evaluator then
//! sees only the few scalars that it doubted, and reports on them as it would in a whole pass.

use super::Check;
use crate::Limit;
use crate::eval::Mode;
use crate::fast::{self, DEPTH, Doubts};
use crate::image::layout::{Added, Applicator, Items, Members, Ref, tool_flag};
use crate::json::{Token, TokenId, Type, mark};

/// What is said of such a value depends on whether it is required, which only the evaluator marks.
fn is_unset(token: &Token) -> bool {
    token.kind() == Type::Null || token.kind() == Type::String && token.len == 0
}

impl Check<'_> {
    /// Whether the stage is done. If not, nothing of the attempt is left.
    pub(super) fn check_in_one_pass(&mut self) -> Result<bool, Limit> {
        let (tool, mut doubts) = (self.eval.tool, Doubts::new());
        if !fast::read_onto_tape(tool, &mut self.eval.tape, &mut doubts) {
            return Ok(false);
        }
        let mut tokens = self.eval.tape.tokens.iter().take(self.eval.tape.tokens_used);
        if tool.policy()?.guards.is_some() && tokens.any(is_unset) {
            self.forget_attempt();
            return Ok(false);
        }
        if !doubts.is_empty() {
            let is_settled = self.settle(&doubts);
            self.edited = is_settled && self.eval.pass.marks & mark::WHOLE != 0;
            if !is_settled {
                self.forget_attempt();
            }
            return Ok(is_settled);
        }
        let added: &[Added] = tool.image.list(tool.policy()?.added)?;
        for added in added.iter().filter(|added| added.declared == 0) {
            let member = self.eval.tape.json().member(TokenId::ROOT, tool.image.blob(added.name)?);
            self.eval.tape.mark(member.ok_or(Limit::Image)?, mark::IMPLIED);
            self.edited = true;
        }
        Ok(true)
    }

    /// Whether the first value in doubt is enough to refuse the call, whatever follows it.
    pub(super) fn fails_at_first_doubt(&mut self) -> bool {
        let doubt = fast::read_to_first_doubt(self.eval.tool, &mut self.eval.tape);
        let fails =
            doubt.is_some_and(|doubt| self.settle(&[doubt]) && !self.eval.problems.is_empty());
        self.forget_attempt();
        fails
    }

    fn forget_attempt(&mut self) {
        (self.eval.tape.tokens_used, self.eval.tape.arena_used) = (0, 0);
        self.eval.problems.clear();
    }

    /// Records the problems of `doubts`, and says whether those are all that a whole pass would
    /// find in them, with nothing to repair. It has a small budget of its own, so that it cannot
    /// double the cost of a dear call.
    #[inline(never)]
    fn settle(&mut self, doubts: &[TokenId]) -> bool {
        let allowance = fast::allowance(self.eval.tape.input.len());
        let budget = core::mem::replace(&mut self.eval.budget, allowance);
        let is_settled = self.evaluate_doubts(doubts) == Ok(true);
        self.eval.budget = budget;
        is_settled
    }

    fn evaluate_doubts(&mut self, doubts: &[TokenId]) -> Result<bool, Limit> {
        let (tool, policy) = (self.eval.tool, self.eval.tool.policy()?);
        if tool.has(tool_flag::AUDIT) || policy.added.is_some() || policy.ignored.is_some() {
            return Ok(false);
        }
        self.eval.begin_pass();
        for &value in doubts {
            let Some(node) = self.sole_node(value) else { return Ok(false) };
            self.eval.run(node, value, Mode::Report)?;
            if self.fix_for(value)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The one node that applies to `value`, if only `properties` and `items` lead to it. Then no
    /// schema around it asks what it holds.
    fn sole_node(&self, value: TokenId) -> Option<Ref> {
        let (image, json) = (self.eval.image(), self.eval.tape.json());
        let mut steps = heapless::Vec::<TokenId, DEPTH>::new();
        let mut id = value;
        while id != TokenId::ROOT {
            steps.push(id).ok()?;
            id = json.token(id).parent;
        }
        if steps.is_empty() || is_unset(json.token(value)) {
            return None;
        }
        let mut at = self.eval.tool.record.root;
        for token in steps.iter().rev().map(|&id| json.token(id)) {
            let [step] = image.node(at).ok()?.applicators else { return None };
            at = if step.code == Applicator::Members as u8 && token.has(mark::MEMBER) {
                let members: &Members = image.record(step.operand).ok()?;
                (members.declares != 0 && !members.patterns.is_some()).then_some(())?;
                image.names(members.properties).ok()?.find(json.key(token))?.1.operand
            } else if step.code == Applicator::Items as u8 && !token.has(mark::MEMBER) {
                let items: &Items = image.record(step.operand).ok()?;
                (!items.prefix.is_some()).then_some(items.rest)?
            } else {
                return None;
            };
        }
        Some(at)
    }
}
