//! The schema stage: parse, evaluate, repair and evaluate again, then close objects.

use super::{Check, Refusal, fields};
use crate::eval::EvalMode;
use crate::image::layout::{Added, Ref, field_flag, tool_flag};
use crate::json::{Offset, Token, TokenId, Type, mark};
use crate::problem::{Code, ProblemRecord};
use crate::{Limit, steps};

/// The members that the policy adds, where they are present: a confirmation and a key.
type AddedMembers = [TokenId; 2];

impl Check<'_> {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn check_schema(&mut self) -> Result<(), Refusal> {
        // A tool with no nodes is a device's, and only its decoder leaves tokens before this stage.
        #[cfg(feature = "device")]
        if !crate::linked::EVALUATOR || !self.eval.tool.record.root.is_some() {
            return (self.eval.tape.tokens_used > 0).then_some(()).ok_or(Refusal::Uncompiled);
        }
        if self.read_arguments()? {
            return Ok(());
        }
        let (tool, mut added, mut round) = (self.eval.tool, None, 0_u32);
        let sent = loop {
            if added.is_none() && self.eval.tape.token(TokenId::ROOT).kind() == Type::Object {
                added = Some(self.set_members_aside()?);
            }
            let sent = self.eval.tape.used();
            self.evaluate(added).map_err(|limit| self.cut_short(limit))?;
            round += 1;
            if self.eval.problems.is_empty()
                || round > tool.record.repair_rounds.into()
                || !self.repair(sent)?
            {
                break sent.0;
            }
            self.clear_marks(mark::FINDINGS)?;
            #[cfg(feature = "fast")]
            self.forget_vouches_if_read();
        };
        self.edited |= self.eval.pass.marks & mark::WHOLE != 0;
        if self.refuse_unknown_fields(sent)? {
            self.gather_allowed_names()?;
        }
        self.link_defaults(sent)?;
        for member in added.into_iter().flatten() {
            if self.eval.tape.token(member).has(mark::IMPLIED) {
                self.link(member)?;
            }
        }
        if tool.has(tool_flag::AUDIT) {
            self.clear_marks(mark::FAULTY | mark::HOLDS_FAULT | mark::INCOMPLETE)?;
        }
        Ok(())
    }

    /// Puts the call on the tape, and says whether it is known to pass its schema as sent.
    #[inline(always)]
    pub(super) fn read_arguments(&mut self) -> Result<bool, Refusal> {
        #[cfg(feature = "fast")]
        if let Some(is_valid) = self.read_in_one_pass()? {
            self.evaluated = !is_valid;
            return Ok(is_valid);
        }
        self.evaluated = true;
        self.parse().map(|()| false)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn parse(&mut self) -> Result<(), Refusal> {
        let eval = &mut self.eval;
        eval.tape.parse(&eval.tool.limits(), eval.scratch, &mut eval.budget)?;
        if eval.tool.has(tool_flag::ARGUMENTS)
            && eval.tape.token(TokenId::ROOT).kind() == Type::Null
        {
            let empty =
                Token { flags: Type::Object as u32, start: TokenId::NONE.0, ..Token::EMPTY };
            eval.tape.update(TokenId::ROOT, |root| *root = empty);
            self.edited = true;
        }
        Ok(())
    }

    /// Takes out the members that the tool's own schema must not see.
    #[cfg_attr(target_os = "none", inline(never))]
    fn set_members_aside(&mut self) -> Result<AddedMembers, Limit> {
        let (image, policy) = (self.eval.image(), self.eval.tool.policy()?);
        for &name in image.list::<Ref>(policy.ignored)? {
            if let Some(member) = self.top_member(name)? {
                self.eval.tape.mark(member, mark::DROPPED);
            }
        }
        let mut members = [TokenId::NONE; 2];
        for (slot, added) in members.iter_mut().zip(image.list::<Added>(policy.added)?) {
            *slot = self.top_member(added.name)?.unwrap_or(TokenId::NONE);
            self.eval
                .tape
                .mark(*slot, if added.declared == 0 { mark::DROPPED | mark::IMPLIED } else { 0 });
        }
        if policy.ignored.is_some() || policy.added.is_some() {
            self.unlink_dropped(TokenId::ROOT)?;
        }
        Ok(members)
    }

    fn top_member(&mut self, name: Ref) -> Result<Option<TokenId>, Limit> {
        self.eval.budget.spend(steps::LINK * u64::from(self.eval.tape.token(TokenId::ROOT).len))?;
        Ok(self.eval.tape.json().member(TokenId::ROOT, self.eval.image().blob(name)?))
    }

    pub(super) fn unlink_dropped(&mut self, object: TokenId) -> Result<(), Limit> {
        let tape = &mut self.eval.tape;
        self.eval.budget.spend(steps::LINK * u64::from(tape.token(object).len))?;
        let (mut previous, mut member) = (None, tape.token(object).first_child());
        while member != TokenId::NONE {
            let token = *tape.token(member);
            if token.has(mark::DROPPED) {
                match previous {
                    Some(previous) => tape.update(previous, |kept| kept.next = token.next),
                    None => tape.update(object, |object| object.start = token.next.0),
                }
                tape.update(object, |object| object.len -= 1);
                self.edited = true;
            } else {
                previous = Some(member);
            }
            member = token.next;
        }
        Ok(())
    }

    /// Makes a member the last of its object, unless one there has its name.
    fn link(&mut self, member: TokenId) -> Result<bool, Limit> {
        let (json, token) = (self.eval.tape.json(), *self.eval.tape.token(member));
        self.eval.budget.spend(2 * steps::LINK * u64::from(json.token(token.parent).len + 1))?;
        if json.member(token.parent, json.key(&token)).is_some() {
            return Ok(false);
        }
        let last = json.children(token.parent).last().map(|(id, _)| id);
        let tape = &mut self.eval.tape;
        tape.update(member, |token| {
            (token.next, token.flags) = (TokenId::NONE, token.flags & !mark::DROPPED)
        });
        tape.update(token.parent, |object| object.len += 1);
        match last {
            Some(last) => tape.update(last, |last| last.next = member),
            None => tape.update(token.parent, |object| object.start = member.0),
        }
        Ok(true)
    }

    fn evaluate(&mut self, members: Option<AddedMembers>) -> Result<(), Limit> {
        let eval = &mut self.eval;
        eval.problems.clear();
        eval.begin_pass();
        eval.run(eval.tool.record.root, TokenId::ROOT, EvalMode::Report)?;
        let image = eval.image();
        for (added, member) in image
            .list::<Added>(eval.tool.policy()?.added)?
            .iter()
            .zip(members.into_iter().flatten())
        {
            if member == TokenId::NONE {
                let expects = image.node(added.node)?.head.expects;
                eval.report(
                    ProblemRecord::new(Code::Required, TokenId::ROOT, expects).with(added.name),
                )?;
            } else {
                // These marks keep every repair away from it.
                eval.tape.mark(member, mark::DECLARED | mark::NEEDED | mark::KEEP);
                if !eval.tape.token(member).has(mark::FAULTY) {
                    eval.run(added.node, member, EvalMode::Report)?;
                }
            }
        }
        Ok(())
    }

    /// A flood of faults can use up the budget. One that no repair could mend still settles the call.
    fn cut_short(&mut self, limit: Limit) -> Refusal {
        let eval = &mut self.eval;
        let is_final = |record: &ProblemRecord| {
            !matches!(eval.tape.token(record.value).kind(), Type::String | Type::Null)
        };
        let is_settled = limit == Limit::Steps
            && eval.pass.marks & mark::WANTS_CONTAINER == 0
            && !eval.tool.has(tool_flag::AUDIT)
            && eval.problems.all().iter().any(is_final);
        if is_settled { Refusal::Invalid } else { limit.into() }
    }

    pub(super) fn clear_marks(&mut self, marks: u32) -> Result<(), Limit> {
        let tape = &mut self.eval.tape;
        self.eval.budget.spend(steps::LINK * tape.tokens_used as u64)?;
        (0..tape.tokens_used as Offset)
            .for_each(|id| tape.update(TokenId(id), |token| token.flags &= !marks));
        Ok(())
    }

    /// Finds the undeclared members of closed objects among the first `sent` tokens. Says
    /// whether a message will list the names that some object allows.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn refuse_unknown_fields(&mut self, sent: usize) -> Result<bool, Limit> {
        let eval = &mut self.eval;
        if eval.pass.marks & mark::CLOSED != 0 {
            eval.budget.spend(steps::LINK * sent as u64)?;
            for id in (1..sent as Offset).map(TokenId) {
                let token = *eval.tape.token(id);
                let around = eval.tape.token(token.parent).flags;
                if around & mark::OPEN_INSIDE != 0 {
                    eval.tape.mark(id, mark::OPEN_INSIDE);
                } else if around & (mark::CLOSED | mark::OPEN) == mark::CLOSED
                    && !token.has(mark::DECLARED | mark::DROPPED | mark::FAULTY)
                {
                    let flags = field_flag::ALLOWS_UNKNOWN | field_flag::REFUSES_UNKNOWN;
                    let field = fields::nearest(eval, token.parent, flags)?;
                    let is_closed =
                        field.map(|field| field.flags & field_flag::REFUSES_UNKNOWN != 0);
                    if is_closed.unwrap_or(eval.tool.has(tool_flag::CLOSED)) {
                        eval.report(ProblemRecord::new(Code::UnknownField, id, Ref::NONE))?;
                    }
                }
            }
        }
        let mut is_wanted = false;
        for record in eval.problems.all() {
            if matches!(record.code(), Code::UnknownField | Code::UnevaluatedProperties) {
                eval.tape.mark(eval.tape.token(record.value).parent, mark::LIST_NAMES);
                is_wanted = true;
            }
        }
        Ok(is_wanted)
    }

    #[inline(always)]
    fn gather_allowed_names(&mut self) -> Result<(), Limit> {
        let eval = &mut self.eval;
        eval.begin_pass();
        eval.pass.gathering = true;
        eval.run(eval.tool.record.root, TokenId::ROOT, EvalMode::Report)?;
        eval.pass.gathering = false;
        Ok(())
    }

    /// Links in the defaults that the last pass left after the first `sent` tokens. They are
    /// forwarded only on request, and only if the call is still valid with them.
    #[cfg_attr(target_os = "none", inline(never))]
    fn link_defaults(&mut self, sent: usize) -> Result<(), Limit> {
        let offered = (sent as Offset..self.eval.tape.tokens_used as Offset).map(TokenId);
        let mut any = false;
        for id in offered.clone() {
            any |= self.eval.tape.token(id).has(mark::IMPLIED) && self.link(id)?;
        }
        let fills = self.eval.tool.has(tool_flag::FILL_DEFAULTS);
        // A path guard forwards a default too.
        if !any
            || !self.eval.problems.is_empty()
            || !fills && !self.eval.tool.policy()?.guards.is_some()
        {
            return Ok(());
        }
        if !self.is_valid_with_defaults()? {
            offered.for_each(|id| self.eval.tape.mark(id, mark::UNFIT));
        } else if fills {
            offered.for_each(|id| self.eval.tape.update(id, |token| token.flags &= !mark::IMPLIED));
            self.edited = true;
        }
        Ok(())
    }

    #[inline(always)]
    fn is_valid_with_defaults(&mut self) -> Result<bool, Limit> {
        self.eval.begin_pass();
        Ok(self.eval.run(self.eval.tool.record.root, TokenId::ROOT, EvalMode::Test)? == 0)
    }
}
