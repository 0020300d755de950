//! Remembered results, so that no value meets the same node twice for the same reason.
//!
//! The results of one value form a binary tree, entered by the bits of a hash of the key. Nothing
//! has to be cleared but each value's root. When the table is full, later results are worked out
//! again, and the step budget is the bound.

use bytemuck::{Pod, Zeroable};

use super::{Application, EvalMode, Evaluator};
use crate::{Limit, sort, steps};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Remembered {
    node: u32,
    /// The mode, or for [`EvalMode::Collect`] the collection.
    reason: u32,
    faults: u32,
    /// Positions in the table, plus one.
    below: [u32; 2],
}

/// The result, or the entry and side under which it belongs.
type MemoLookup = Result<u32, Option<(usize, usize)>>;

impl Evaluator<'_> {
    fn key(&self, call: &Application) -> (u32, u32) {
        let serial = || self.scratch.get(call.context.get() as usize).copied().unwrap_or(0);
        let collection = if call.mode == EvalMode::Collect { serial() } else { 0 };
        (call.node.get(), (call.mode as u32).wrapping_add(collection))
    }

    fn search(&mut self, call: &Application) -> Result<MemoLookup, Limit> {
        self.budget.spend(steps::REMEMBER)?;
        let key = self.key(call);
        let (mut bits, mut parent) = (sort::mix(sort::mix(0, key.0), key.1), None);
        let mut link = self.extra(call.value)?.remembered as usize;
        while let Some(entry) = self.remembered.get(link.wrapping_sub(1)) {
            if (entry.node, entry.reason) == key {
                return Ok(Ok(entry.faults));
            }
            self.budget.spend(steps::LINK)?;
            let side = (bits & 1) as usize;
            (parent, bits) = (Some((link - 1, side)), bits.rotate_right(1));
            link = entry.below.get(side).copied().unwrap_or(0) as usize;
        }
        Ok(Err(parent))
    }

    pub(super) fn recall(&mut self, call: &Application) -> Result<Option<u32>, Limit> {
        Ok(self.search(call)?.ok())
    }

    pub(super) fn remember(&mut self, call: &Application, faults: u32) -> Result<(), Limit> {
        let Err(parent) = self.search(call)? else { return Ok(()) };
        let (node, reason) = self.key(call);
        let Some(slot) = self.remembered.get_mut(self.pass.remembered) else { return Ok(()) };
        *slot = Remembered { node, reason, faults, below: [0; 2] };
        self.pass.remembered += 1;
        let position = self.pass.remembered as u32;
        let link = match parent {
            Some((entry, side)) => {
                self.remembered.get_mut(entry).and_then(|entry| entry.below.get_mut(side))
            }
            None => Some(&mut self.extra(call.value)?.remembered),
        };
        *link.ok_or(Limit::Workspace)? = position;
        Ok(())
    }
}
