//! Walks a path that comes again wherever a recursive model does.
//!
//! The compiler turns such a path into an automaton over the steps into a value. The state of each
//! open container lies in scratch, by its depth.

use super::Check;
use super::fields::leads_to;
use crate::image::layout::{PathState, Ref, Transition};
use crate::json::TokenId;
use crate::{Limit, steps};

impl Check<'_> {
    /// [`along`](Self::along), for the list of [`PathState`] at `automaton`.
    pub(super) fn along_recursive(
        &mut self,
        automaton: Ref,
        visit: &mut dyn FnMut(&mut Self, TokenId, usize) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        let image = self.eval.image();
        let states: &[PathState] = image.list(automaton)?;
        let state_at = |position: u32| states.get(position as usize).ok_or(Limit::Image);
        // The value to be entered, and its state if the path goes on there.
        let (mut id, mut state, mut depth) = (TokenId::ROOT, Some(0), 0);
        loop {
            let mut next = TokenId::NONE;
            if let Some(state) = state {
                visit(self, id, state_at(state)?.left.get().into())?;
                next = self.eval.tape.token(id).first_child();
                if next != TokenId::NONE {
                    *self.eval.scratch.get_mut(depth).ok_or(Limit::Workspace)? = state;
                    depth += 1;
                }
            }
            while next == TokenId::NONE {
                if depth == 0 {
                    return Ok(());
                }
                let token = self.eval.tape.token(id);
                (next, id) = (token.next, token.parent);
                depth -= usize::from(next == TokenId::NONE);
            }
            id = next;
            let around = *self.eval.scratch.get(depth - 1).ok_or(Limit::Workspace)?;
            let transitions: &[Transition] = image.list(state_at(around)?.transitions)?;
            self.eval.budget.spend(steps::ASSERT * (1 + transitions.len() as u64))?;
            let json = self.eval.tape.json();
            let taken =
                transitions.iter().find(|way| leads_to(&way.step, image, &json, json.token(id)));
            state = taken.map(|way| way.target.get().into()).filter(|&target| target != 0);
        }
    }
}
