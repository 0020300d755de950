//! Applies the field guards to the values that their paths select.

use super::{Check, Context};
use crate::guard::{self, Judgement};
use crate::image::layout::{GuardRecord, Ref, tool_flag, types};
use crate::json::{Offset, ParseError, Syntax, TextLocation, TokenId, Type, lex, mark};
use crate::problem::{Code, ProblemRecord};
use crate::{Limit, steps};

impl Check<'_> {
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn apply_guards(&mut self, context: &Context<'_>) -> Result<(), Limit> {
        let image = self.eval.image();
        for guard in image.list::<GuardRecord>(self.eval.tool.policy()?.guards)? {
            let admitted = image.blob(guard.types)?;
            self.along(guard.path, |check, id, left| {
                let admitted = *admitted.iter().nth_back(left).ok_or(Limit::Image)?;
                if check.spells_container(id, admitted)? {
                    return check.eval.report(ProblemRecord::new(
                        Code::Ambiguous,
                        id,
                        guard.expects,
                    ));
                }
                if left > 0 || !guard.program.is_some() {
                    Ok(())
                } else {
                    check.each_guarded(id, |check, id| check.judge(guard, id, context))
                }
            })?;
        }
        Ok(())
    }

    /// Puts each guarded path in the form that its guard judged. This comes last, since rules see
    /// values as they were sent.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn rewrite_paths(&mut self, context: &Context<'_>) -> Result<(), Limit> {
        let image = self.eval.image();
        let guards = image.list::<GuardRecord>(self.eval.tool.policy()?.guards)?.iter();
        let paths = guards
            .filter(|guard| guard::kind(image.text(guard.program)) == Some(guard::GuardKind::Path));
        // Two guards may have placed one relative path under different roots, so where there are
        // several, each judges what is in fact forwarded.
        let rounds = paths.clone().take(2).count();
        for (round, guard) in
            (0..rounds).flat_map(|round| paths.clone().map(move |guard| (round, guard)))
        {
            self.along(guard.path, |check, id, left| match (left, round) {
                (0, 0) => check
                    .each_guarded(id, |check, id| check.rewrite(image.blob(guard.program)?, id)),
                (0, _) => check.each_guarded(id, |check, id| check.judge(guard, id, context)),
                _ => Ok(()),
            })?;
        }
        Ok(())
    }

    /// Calls `visit` on a value or, if it is an array, on each of its items.
    fn each_guarded(
        &mut self,
        id: TokenId,
        mut visit: impl FnMut(&mut Self, TokenId) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        if self.eval.tape.token(id).kind() != Type::Array {
            return visit(self, id);
        }
        let mut item = self.eval.tape.token(id).first_child();
        while item != TokenId::NONE {
            self.eval.budget.spend(steps::ASSERT)?;
            visit(self, item)?;
            item = self.eval.tape.token(item).next;
        }
        Ok(())
    }

    /// Whether an SDK could decode the string into a container that the schema admits there, and
    /// so hand over values that no guard saw.
    fn spells_container(&mut self, id: TokenId, admitted: u8) -> Result<bool, Limit> {
        let token = *self.eval.tape.token(id);
        if token.kind() != Type::String || token.has(mark::FAULTY) {
            return Ok(false);
        }
        let container = match lex::skip_space(self.eval.tape.json().text(&token), &mut 0) {
            b'[' => types::ARRAY,
            b'{' => types::OBJECT,
            _ => 0,
        };
        // What a model decodes is checked when it has.
        let has_model =
            cfg!(feature = "extended-rules") && self.eval.tool.has(tool_flag::HAS_MODEL);
        if admitted & container == 0 || has_model {
            return Ok(false);
        }
        let eval = &mut self.eval;
        let parsed =
            eval.tape.scan_span(eval.tape.span_of(id), &eval.tool.limits(), &mut eval.budget);
        Ok(match parsed {
            Err(ParseError::Limit(Limit::Steps)) => return Err(Limit::Steps),
            // Other parsers take these.
            Ok(_)
            | Err(
                ParseError::Limit(_)
                | ParseError::Malformed(Syntax::NotFinite | Syntax::LoneSurrogate, _),
            ) => true,
            Err(ParseError::Malformed(..)) => false,
        })
    }

    /// Runs a guard on a string. A rewritten text lies at the end of the arena, not yet kept.
    fn run_guard(&mut self, program: &[u8], id: TokenId) -> Result<Judgement, Limit> {
        let tape = &mut self.eval.tape;
        let (settled, room) =
            tape.arena.split_at_mut_checked(tape.arena_used).ok_or(Limit::Workspace)?;
        let json = crate::json::Json {
            input: tape.input,
            image: tape.image,
            tokens: tape.tokens,
            arena: settled,
        };
        guard::check(program, json.text(json.token(id)), room, &mut self.eval.budget)
    }

    fn judge(
        &mut self,
        guard: &GuardRecord,
        id: TokenId,
        context: &Context<'_>,
    ) -> Result<(), Limit> {
        let (token, program) = (*self.eval.tape.token(id), self.eval.image().blob(guard.program)?);
        let code = match guard::kind(program).ok_or(Limit::Image)? {
            guard::GuardKind::Path => Code::Path,
            guard::GuardKind::Url => Code::Url,
            guard::GuardKind::Email => Code::Email,
            guard::GuardKind::SafeAs => Code::SafeAs,
        };
        let record = ProblemRecord::new(code, id, guard.expects).with(Ref::new(u32::MAX));
        if token.has(mark::FAULTY) || token.kind() == Type::Null {
            return Ok(());
        } else if token.kind() != Type::String {
            return self.eval.report(record);
        }
        let judgement = self.run_guard(program, id)?;
        let json = self.eval.tape.json();
        let forwarded = match judgement {
            Judgement::Refuse(reason) => {
                return self.eval.report(record.with(Ref::new(reason as u32)));
            }
            Judgement::Pass => json.text(&token),
            Judgement::Rewritten(length) => self.fresh_text(length)?,
        };
        let links = context.links.filter(|_| crate::linked::EVALUATOR);
        let (Code::Path, Some(stays_inside)) = (code, links) else { return Ok(()) };
        let names = 1 + forwarded.iter().filter(|byte| matches!(byte, b'/' | b'\\')).count() as u64;
        let is_inside =
            self.eval.budget.left() >= steps::RESOLVE * names && stays_inside(program, forwarded);
        self.eval.budget.spend(steps::RESOLVE * names)?;
        if is_inside {
            Ok(())
        } else {
            self.eval.report(record.with(Ref::new(guard::Reason::Link as u32)))
        }
    }

    fn fresh_text(&self, length: usize) -> Result<&[u8], Limit> {
        let tape = &self.eval.tape;
        tape.arena
            .get(tape.arena_used..)
            .and_then(|room| room.get(..length))
            .ok_or(Limit::Workspace)
    }

    fn rewrite(&mut self, program: &[u8], id: TokenId) -> Result<(), Limit> {
        let token = self.eval.tape.token(id);
        if token.kind() != Type::String || token.has(mark::UNFIT) {
            return Ok(());
        }
        // Only hosts have models.
        if cfg!(feature = "extended-rules") && self.eval.tool.has(tool_flag::HAS_MODEL) {
            let json = self.eval.tape.json();
            let mut line = core::iter::once(id).chain(json.ancestors(id));
            if line.any(|id| json.token(id).has(mark::IMPLIED)) {
                return Ok(());
            }
        }
        let Judgement::Rewritten(length) = self.run_guard(program, id)? else { return Ok(()) };
        let (start, tape) = (self.eval.tape.arena_used, &mut self.eval.tape);
        tape.arena_used += length;
        tape.update(id, |token| {
            token.flags = token.flags & !(3 << mark::TEXT_SHIFT)
                | (TextLocation::Arena as u32) << mark::TEXT_SHIFT;
            (token.start, token.len) = (start as Offset, length as Offset);
        });
        // A default that was judged as this path must reach the handler as this path.
        let mut holder = id;
        while holder != TokenId::NONE {
            self.eval.budget.spend(steps::LINK)?;
            tape.update(holder, |token| token.flags &= !mark::IMPLIED);
            holder = tape.token(holder).parent;
        }
        self.edited = true;
        Ok(())
    }
}
