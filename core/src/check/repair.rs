//! Repairs of values that failed as sent. Each changes how a value is spelt, never what it says.

use super::{Check, Refusal, fields};
use crate::image::layout::{field_flag, repair};
use crate::json::{Offset, ParseError, Syntax, Token, TokenId, Type, lex, mark};
use crate::{Limit, steps};

const WANTS: u32 = mark::WANTS_CONTAINER | mark::WANTS_NUMBER | mark::WANTS_BOOLEAN;

impl Check<'_> {
    /// Makes every repair that the last pass calls for, and says whether there was one. If so, the
    /// tape holds nothing that the pass added after `sent`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn repair(&mut self, sent: (usize, usize)) -> Result<bool, Refusal> {
        self.eval.budget.spend(steps::LINK * sent.0 as u64)?;
        let (mut repaired, mut dropped) = (false, false);
        for id in (0..sent.0 as Offset).map(TokenId) {
            let Some(fix) = self.fix_for(id)? else { continue };
            if !repaired {
                // The defaults on offer go, and the next pass offers them again.
                (self.eval.tape.tokens_used, self.eval.tape.arena_used) = sent;
            }
            repaired = true;
            match fix {
                Fix::Drop => {
                    self.eval.tape.mark(id, mark::DROPPED);
                    dropped = true;
                }
                Fix::Retype(flags) => self
                    .eval
                    .tape
                    .update(id, |token| token.flags = token.flags & !mark::TYPE | flags),
                Fix::Decode => self.decode(id)?,
                #[cfg(feature = "url-repair")]
                Fix::EncodeUrl => self.encode_url(id)?,
            }
        }
        for id in (0..sent.0 as Offset).map(TokenId).filter(|_| dropped) {
            if self.eval.tape.token(id).kind() == Type::Object {
                self.unlink_dropped(id)?;
            }
        }
        self.edited |= repaired;
        Ok(repaired)
    }

    /// The repair that the last pass calls for at `id`, if the policy allows it.
    #[inline]
    pub(super) fn fix_for(&mut self, id: TokenId) -> Result<Option<Fix>, Limit> {
        let token = *self.eval.tape.token(id);
        if !token.has(WANTS | mark::FAULTY) || token.is_container() {
            return Ok(None);
        }
        let field = fields::nearest(&mut self.eval, id, field_flag::SETS_REPAIR)?;
        let allowed = field.map_or(self.eval.tool.record.repair, |field| field.repair);
        Ok(choose(&token, self.eval.tape.json().text(&token), allowed))
    }

    /// Replaces a string with the container that its text spells, if it does.
    fn decode(&mut self, id: TokenId) -> Result<(), Refusal> {
        let mut limits = self.eval.tool.limits();
        let depth = self.eval.tape.json().ancestors(id).count();
        self.eval.budget.spend(steps::LINK * depth as u64)?;
        limits.depth = limits.depth.saturating_sub(depth as u32);
        let eval = &mut self.eval;
        let parsed = match eval.tape.parse_span(
            eval.tape.span_of(id),
            &limits,
            eval.scratch,
            &mut eval.budget,
        ) {
            Ok(parsed) => parsed,
            Err(
                error @ (ParseError::Limit(_) | ParseError::Malformed(Syntax::DuplicateKey, _)),
            ) => {
                // Its members then have a path in the call, for the message.
                if let ParseError::Malformed(Syntax::DuplicateKey, member) = error {
                    let member = TokenId::at(member);
                    let root = self.eval.tape.json().ancestors(member).last().unwrap_or(member);
                    self.graft(root, id);
                }
                return Err(error.into());
            }
            Err(ParseError::Malformed(..)) => {
                self.eval.tape.mark(id, mark::NOT_JSON);
                return Ok(());
            }
        };
        self.graft(parsed, id);
        Ok(())
    }

    /// Gives the token `place` the value of the parentless container `parsed`.
    fn graft(&mut self, parsed: TokenId, place: TokenId) {
        let (container, tape) = (*self.eval.tape.token(parsed), &mut self.eval.tape);
        tape.update(place, |token| {
            token.flags = token.flags & mark::PLACE | container.flags & mark::TYPE;
            (token.start, token.len) = (container.start, container.len);
        });
        tape.update(parsed, |token| *token = Token::EMPTY);
        let mut child = container.first_child();
        while child != TokenId::NONE {
            tape.update(child, |token| token.parent = place);
            child = tape.token(child).next;
        }
    }
}

pub(super) enum Fix {
    Drop,
    /// The text stays, under these type flags.
    Retype(u32),
    Decode,
    #[cfg(feature = "url-repair")]
    EncodeUrl,
}

fn choose(token: &Token, text: &[u8], allowed: u8) -> Option<Fix> {
    let may = |repair: u8, wanted: u32| allowed & repair != 0 && token.has(wanted);
    let is_optional =
        token.flags & (mark::DECLARED | mark::NEEDED | mark::DROPPED) == mark::DECLARED;
    match token.kind() {
        Type::Null if is_optional && may(repair::NULLS, mark::FAULTY) => return Some(Fix::Drop),
        Type::String
            if text.is_empty() && is_optional && may(repair::EMPTY_STRINGS, mark::FAULTY) =>
        {
            return Some(Fix::Drop);
        }
        #[cfg(feature = "url-repair")]
        Type::String
            if token.has(mark::FAULTY)
                && !token.has(mark::WANTS_CONTAINER)
                && may(repair::URLS, mark::WANTS_URI)
                && super::urls::applies_to(text) =>
        {
            return Some(Fix::EncodeUrl);
        }
        Type::String if !token.has(mark::KEEP | mark::NOT_JSON) => {}
        _ => return None,
    }
    match (lex::skip_space(text, &mut 0), text) {
        (b'[', _) if may(repair::CONTAINERS, mark::WANTS_ARRAY) => Some(Fix::Decode),
        (b'{', _) if may(repair::CONTAINERS, mark::WANTS_OBJECT) => Some(Fix::Decode),
        (_, b"true" | b"false") if may(repair::BOOLEANS, mark::WANTS_BOOLEAN) => {
            Some(Fix::Retype(Type::Boolean as u32 | if text == b"true" { mark::TRUE } else { 0 }))
        }
        _ if may(repair::NUMBERS, mark::WANTS_NUMBER) => match lex::number(text, 0) {
            Ok((end, plain)) if end == text.len() => {
                Some(Fix::Retype(Type::Number as u32 | if plain { mark::PLAIN } else { 0 }))
            }
            _ => None,
        },
        _ => None,
    }
}
