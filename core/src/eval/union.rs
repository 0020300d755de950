//! `anyOf` and `oneOf`: which branches match, and which is closest when none does.
//!
//! A branch is a *candidate* if it admits the value's type and its tag. Among the candidates of a
//! failed union, the closest are those that declare the most of the members that were sent, and of
//! those the ones with the fewest faults.

use super::{EvalMode, Evaluator, Flow, Frame};
use crate::image::layout::{Assertion, Branch, Ref, Union, branch_flag};
use crate::json::{TokenId, Type, mark};
use crate::problem::{Code, EXCLUSIVE_GROUP, ProblemRecord};
use crate::{Limit, steps};

// The phases, each named for the call that the next reply answers. Throughout, `child` is the tag
// member and `index` the branch after the one called.
/// The only candidate was applied.
const SOLE: u32 = 1;
/// A candidate was tested; `tally` counts the matches.
const TESTED: u32 = 2;
/// A matching branch was visited or, for the sake of an unknown member, one that does not match.
const VISITED: u32 = 3;
/// A candidate's faults were counted. `best` is the least distance so far, `tally` the first branch
/// that has it, and `tied` holds a bit for it and each of the next 31 that do.
const COUNTED: u32 = 4;
/// A candidate of the failed union was reported or surveyed. `best` now holds, from its lowest
/// byte up, the problems known before the union and before the branch, and the options so far.
const EXPLAINED: u32 = 5;

impl Evaluator<'_> {
    pub(super) fn union(
        &mut self,
        union: &Union,
        exclusive: bool,
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        let branches: &[Branch] = self.image().list(union.branches)?;
        let (mode, faults) = (frame.mode(), reply.unwrap_or(0));
        match frame.turn.phase {
            0 => {
                frame.turn.child = self.tag_member(union, frame.value)?;
                let lacks_tag = self.lacks_tag(union, frame);
                let Some(first) = self.next_candidate(branches, frame)?.filter(|_| !lacks_tag)
                else {
                    return self.no_candidate(union, exclusive, frame);
                };
                // Alone, a branch stands for the union, and need not be tested first.
                let says_too_little = mode == EvalMode::Report
                    && first.flags & branch_flag::ONE_CHOICE_AMONG_OTHERS != 0;
                if self.next_candidate(branches, frame)?.is_none() && !says_too_little {
                    frame.turn.phase = SOLE;
                    return Ok(Some(self.visit(first, frame)));
                }
                frame.turn.index = 0;
            }
            SOLE => {
                frame.add(faults);
                return Ok(None);
            }
            TESTED if faults == 0 => {
                frame.turn.tally += 1;
                if !matches!(mode, EvalMode::Test | EvalMode::Count) {
                    frame.turn.phase = VISITED;
                    let matched =
                        branches.get(frame.turn.index as usize - 1).ok_or(Limit::Image)?;
                    return Ok(Some(self.visit(matched, frame)));
                } else if !exclusive {
                    return Ok(None);
                }
            }
            TESTED
                if self.pass.gathering
                    && mode == EvalMode::Report
                    && self.tape.token(frame.value).has(mark::LIST_NAMES) =>
            {
                frame.turn.phase = VISITED;
                let failed = branches.get(frame.turn.index as usize - 1).ok_or(Limit::Image)?;
                return Ok(Some(frame.apply(failed.node, frame.value).to(EvalMode::Survey)));
            }
            COUNTED => return self.count_candidates(branches, frame, reply),
            EXPLAINED => {
                let next = self.explain_candidates(branches, frame)?;
                if next.is_none() && mode == EvalMode::Report {
                    self.join_options(frame, exclusive);
                }
                return Ok(next);
            }
            _ => {}
        }
        if let Some(branch) = self.next_candidate(branches, frame)? {
            let (phase, reason) =
                if mode == EvalMode::Declare { (VISITED, mode) } else { (TESTED, EvalMode::Test) };
            frame.turn.phase = phase;
            return Ok(Some(frame.apply(branch.node, frame.value).to(reason)));
        }
        let matches = frame.turn.tally;
        if matches == 1 || matches > 1 && !exclusive || mode == EvalMode::Declare {
            return Ok(None);
        }
        if matches > 0 || mode == EvalMode::Test || !self.tape.token(frame.value).is_container() {
            return self.fail(union, exclusive, frame);
        }
        (frame.turn.index, frame.turn.best, frame.turn.tied) = (0, u32::MAX, 0);
        match mode {
            EvalMode::Collect => self.collect_all(frame),
            EvalMode::Survey => self.explain_candidates(branches, frame),
            _ => self.count_candidates(branches, frame, None),
        }
    }

    fn tag_member(&mut self, union: &Union, object: TokenId) -> Result<TokenId, Limit> {
        if !union.tag.is_some() || !self.tape.token(object).is_container() {
            return Ok(TokenId::NONE);
        }
        self.budget.spend(steps::LINK * u64::from(self.tape.token(object).len))?;
        Ok(self.tape.json().member(object, self.image().blob(union.tag)?).unwrap_or(TokenId::NONE))
    }

    fn lacks_tag(&self, union: &Union, frame: &Frame) -> bool {
        union.tag_is_required != 0
            && frame.turn.child == TokenId::NONE
            && self.tape.token(frame.value).kind() == Type::Object
    }

    fn next_candidate<'b>(
        &mut self,
        branches: &'b [Branch],
        frame: &mut Frame,
    ) -> Result<Option<&'b Branch>, Limit> {
        let tag = frame.turn.child;
        while let Some(branch) = branches.get(frame.turn.index as usize) {
            frame.turn.index += 1;
            self.budget.spend(steps::ASSERT)?;
            let is_tagged = tag != TokenId::NONE && branch.tags.is_some();
            if self.has_type(frame.value, branch.admits)?
                && !(is_tagged && self.failure(Assertion::Enum, branch.tags, tag)?.is_some())
            {
                return Ok(Some(branch));
            }
        }
        Ok(None)
    }

    fn visit(&mut self, branch: &Branch, frame: &Frame) -> super::Application {
        if frame.mode() == EvalMode::Report && branch.flags & branch_flag::OPENS_OBJECT != 0 {
            let inside = if branch.flags & branch_flag::OPENS_ALL_INSIDE != 0 {
                mark::OPEN_INSIDE
            } else {
                0
            };
            self.mark(frame.value, mark::OPEN | inside);
        }
        frame.apply(branch.node, frame.value)
    }

    /// Fails with the alternatives in words.
    fn fail(&mut self, union: &Union, exclusive: bool, frame: &mut Frame) -> Flow {
        let code = if exclusive { Code::OneOf } else { Code::AnyOf };
        let record = ProblemRecord::new(code, frame.value, union.expects);
        self.fault(frame, record.with(Ref::new(frame.turn.tally))).map(|()| None)
    }

    fn no_candidate(&mut self, union: &Union, exclusive: bool, frame: &mut Frame) -> Flow {
        match frame.mode() {
            EvalMode::Collect => return self.collect_all(frame),
            // With no branch to go by, no name can be called unknown.
            EvalMode::Report => self.mark(frame.value, mark::OPEN_INSIDE),
            _ => {}
        }
        if self.lacks_tag(union, frame) {
            let record = ProblemRecord::new(Code::Required, frame.value, union.tag_expects);
            return self.fault(frame, record.with(union.tag)).map(|()| None);
        } else if frame.turn.child == TokenId::NONE {
            return self.fail(union, exclusive, frame);
        }
        let record = ProblemRecord::new(Code::Enum, frame.turn.child, union.tag_expects);
        self.fault(frame, record.with(union.tags)).map(|()| None)
    }

    fn count_candidates(
        &mut self,
        branches: &[Branch],
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        let counted = branches.get((frame.turn.index as usize).wrapping_sub(1));
        let distance = match reply.zip(counted) {
            Some((faults, branch)) => {
                Some(self.undeclared_members(branch, frame.value)? << 16 | faults.min(0xFFFF))
            }
            None => None,
        };
        let turn = &mut frame.turn;
        match distance {
            Some(distance) if distance < turn.best || turn.tied == 0 => {
                (turn.best, turn.tally, turn.tied) = (distance, turn.index, 1);
            }
            Some(distance) if distance == turn.best => {
                turn.tied |= 1_u32.unbounded_shl(turn.index - turn.tally)
            }
            _ => {}
        }
        turn.phase = COUNTED;
        if let Some(branch) = self.next_candidate(branches, frame)? {
            return Ok(Some(frame.apply(branch.node, frame.value).to(EvalMode::Count)));
        }
        frame.add((frame.turn.best & 0xFFFF).max(1));
        if frame.mode() == EvalMode::Count {
            return Ok(None);
        }
        let known = self.problems.len as u8;
        (frame.turn.index, frame.turn.best) = (0, u32::from_le_bytes([known, known, 0, 0]));
        self.explain_candidates(branches, frame)
    }

    /// How many children of `value` the branch does not name, up to 65,535.
    fn undeclared_members(&mut self, branch: &Branch, value: TokenId) -> Result<u32, Limit> {
        let (names, json, mut count) = (self.image().names(branch.names)?, self.tape.json(), 0);
        for (_, child) in json.children(value).take(0xFFFF) {
            self.budget.spend(names.steps(json.key(child).len()))?;
            count += u32::from(names.find(json.key(child)).is_none());
        }
        Ok(count)
    }

    /// Reports the closest candidates as options, and surveys the others.
    fn explain_candidates(&mut self, branches: &[Branch], frame: &mut Frame) -> Flow {
        frame.turn.phase = EXPLAINED;
        let [before_union, before_branch, mut options, _] = frame.turn.best.to_le_bytes();
        if frame.mode() == EvalMode::Report && self.problems.len > before_branch.into() {
            options += 1;
            if options == 2 {
                self.label(before_union, before_branch, 1);
            }
            if options >= 2 {
                self.label(before_branch, self.problems.len as u8, options);
            }
            frame.turn.best =
                u32::from_le_bytes([before_union, self.problems.len as u8, options, 0]);
        }
        let Some(branch) = self.next_candidate(branches, frame)? else { return Ok(None) };
        let offset = frame.turn.index.wrapping_sub(frame.turn.tally);
        let is_closest = frame.turn.tied.unbounded_shr(offset) & 1 != 0;
        Ok(Some(frame.apply(branch.node, frame.value).to(if is_closest {
            EvalMode::Report
        } else {
            EvalMode::Survey
        })))
    }

    /// Makes some problems one option. Where they hold options of their own, the first stands for all.
    fn label(&mut self, from: u8, to: u8, option: u8) {
        for record in self.problems.all().get_mut(from.into()..to.into()).unwrap_or_default() {
            record.hidden |= u8::from(record.option > 1);
            record.option = option;
        }
    }

    fn join_options(&mut self, frame: &Frame, exclusive: bool) {
        let [from, _, options, _] = frame.turn.best.to_le_bytes();
        for record in self.problems.all().iter_mut().skip(from.into()).filter(|_| options >= 2) {
            // No other group can start at the same problem without being inside this one.
            record.group = (from + 1) | if exclusive { EXCLUSIVE_GROUP } else { 0 };
        }
    }
}
