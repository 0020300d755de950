//! Applicators that stay on the value, unions aside.

use super::{Application, EvalMode, Evaluator, Flow, Frame};
use crate::image::layout::{Conditional, Explained, Ref};
use crate::json::{TokenId, Type, mark};
use crate::problem::{Code, ProblemRecord};

#[inline]
pub(super) fn all_of(node: Ref, frame: &mut Frame, reply: Option<u32>) -> Option<Application> {
    frame.add(reply.unwrap_or(0));
    reply.is_none().then(|| frame.apply(node, frame.value))
}

/// Applies a node under a condition, which its problems will name.
fn conditionally(frame: &Frame, outcome: &Explained) -> Option<Application> {
    let context = if frame.mode() == EvalMode::Report { outcome.text } else { frame.context };
    outcome
        .node
        .is_some()
        .then(|| Application { context, ..frame.apply(outcome.node, frame.value) })
}

/// Tests the condition, visits it for its names, then applies the outcome. The tally is one if the
/// condition failed.
pub(super) fn conditional(
    conditional: &Conditional,
    frame: &mut Frame,
    reply: Option<u32>,
) -> Option<Application> {
    let (mode, condition) = (frame.mode(), frame.apply(conditional.condition, frame.value));
    loop {
        frame.turn.phase += 1;
        let call = match frame.turn.phase {
            1 if mode != EvalMode::Declare => Some(condition.to(EvalMode::Test)),
            2 => {
                frame.turn.tally = u32::from(reply.unwrap_or(0) > 0);
                match mode {
                    // The condition's names are known to the schema whichever way it went.
                    EvalMode::Report | EvalMode::Declare => Some(condition.to(EvalMode::Declare)),
                    EvalMode::Collect if frame.turn.tally == 0 => Some(condition),
                    _ => None,
                }
            }
            3 if frame.turn.tally == 0 => conditionally(frame, &conditional.then),
            3 => conditionally(frame, &conditional.otherwise),
            4 => {
                frame.add(reply.filter(|_| frame.turn.best == 3).unwrap_or(0));
                return None;
            }
            _ => None,
        };
        if call.is_some() {
            // The phase that the next reply answers.
            frame.turn.best = frame.turn.phase;
            return call;
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn not(&mut self, not: &Explained, frame: &mut Frame, reply: Option<u32>) -> Flow {
        match reply {
            None if matches!(frame.mode(), EvalMode::Test | EvalMode::Count | EvalMode::Report) => {
                return Ok(Some(frame.apply(not.node, frame.value).to(EvalMode::Test)));
            }
            Some(0) => self.fault(frame, ProblemRecord::new(Code::Not, frame.value, not.text))?,
            _ => {}
        }
        Ok(None)
    }

    /// `dependentSchemas` and `dependentRequired`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn dependents(&mut self, table: Ref, frame: &mut Frame, reply: Option<u32>) -> Flow {
        match reply {
            Some(faults) => frame.add(faults),
            None if !self.start_children(frame, Type::Object) => return Ok(None),
            None => {}
        }
        let triggers = self.image().names(table)?;
        while frame.turn.child != TokenId::NONE && !frame.is_settled() {
            let (member, token) = (frame.turn.child, *self.tape.token(frame.turn.child));
            self.next_child(frame)?;
            self.budget.spend(triggers.steps(token.key_len as usize))?;
            if let Some((_, entry)) = triggers.find(self.tape.json().key(&token)) {
                if matches!(frame.mode(), EvalMode::Report | EvalMode::Declare) {
                    self.tape.mark(member, mark::DECLARED);
                }
                return Ok(conditionally(frame, self.image().record(entry.operand)?));
            }
        }
        Ok(None)
    }
}
