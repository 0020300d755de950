//! Finishes a check from the places where the one-pass check found faults or doubts.
//!
//! The call is not parsed again. The tape gets only those values, the containers around them, and
//! what a message reads besides: the members of an object that has a missing or unknown field, and of
//! the object around one with an unknown field. A container's own faults come from its sole node.
//! The evaluator is given each other value alone. The problems and marks are those that it would
//! leave on the whole call; whatever needs more, as a repair does, is left to a whole check.

use bytemuck::Contiguous;

use super::{Check, Parked, Refusal, Stage};
use crate::eval::EvalMode;
use crate::fast::sites::{FaultSite, FaultSites, MOST_SITES};
use crate::image::layout::{Applicator, Assertion, Items, Keyword, Members, Ref, tool_flag};
use crate::image::plan::Container;
use crate::image::{Image, Tool, keys};
use crate::json::lex::Lexer;
use crate::json::parse::read_token;
use crate::json::scan::{StopBytes, chunk_at};
use crate::json::{TextLocation, TextSpan, Token, TokenId, Type, lex, mark, raw};
use crate::problem::{Code, ProblemRecord};
use crate::workspace::Layout;
use crate::{Budget, Buffer, steps};

/// The steps that may be spent here before a whole check is begun after all.
const BASE_STEPS: u64 = 60_000;
const STEPS_PER_BYTE: u64 = 24;
/// The most members of one object that are put on the tape.
const MOST_MEMBERS: u32 = 128;

/// The workspace of a call with no container for the evaluator. Being constant, it costs nothing to
/// divide. If it runs out, the call gets a whole check.
const SMALL_CALL_BYTES: usize = 4096;
const SMALL_LAYOUT: Layout =
    Layout::fixed(MOST_SITES + 2 * MOST_MEMBERS as usize, SMALL_CALL_BYTES, 8);

/// What is known of a site once it is on the tape.
#[derive(Clone, Copy)]
struct Placed {
    token: TokenId,
    /// The position of the site around it.
    outer: u32,
    /// The node that applies to it, if any does.
    node: Ref,
    /// For a member that must be left out, the [`Members`] that do not name it.
    unnamed_by: Ref,
}

/// The sites of a call, each with what is known of it.
#[derive(Clone, Copy)]
struct Sites<'s>(&'s [FaultSite], &'s [Placed]);

impl<'s> Sites<'s> {
    fn iter(self) -> impl Iterator<Item = (&'s FaultSite, &'s Placed)> {
        self.0.iter().zip(self.1)
    }

    #[inline(always)]
    fn from(self, position: usize) -> Option<Self> {
        Some(Self(self.0.get(position..)?, self.1.get(position..)?))
    }
}

/// The operand of a node's keyword with this code.
#[inline(always)]
fn operand(keywords: &[Keyword], code: u8) -> Ref {
    keywords.iter().find(|keyword| keyword.code == code).map_or(Ref::NONE, |it| it.operand)
}

/// The marks that the member `key` gets under `object`, and its [`Placed::node`] and
/// [`Placed::unnamed_by`].
fn judge_key(image: Image<'_>, object: Ref, key: &[u8], is_unset: bool) -> Option<(u32, Ref, Ref)> {
    let object = image.node(object).ok()?;
    let place = operand(object.applicators, Applicator::Members as u8);
    let members: Members =
        if place.is_some() { *image.record(place).ok()? } else { Members::default() };
    let declared = image.names(members.properties).ok()?.find(key).map(|(_, entry)| entry.operand);
    let mut marks = if declared.is_some() { mark::DECLARED } else { 0 };
    // Only for an unset value does it matter that a declared member is required.
    let required = operand(object.assertions, Assertion::Required as u8);
    if (marks == 0 || is_unset) && image.names(required).ok()?.find(key).is_some() {
        marks = mark::DECLARED | mark::NEEDED;
    }
    let is_refused = declared.is_none()
        && members.additional.is_some()
        && image.node(members.additional).ok()?.is_false();
    Some((
        marks,
        declared.unwrap_or(members.additional),
        if is_refused { place } else { Ref::NONE },
    ))
}

/// The node that `array` applies to its item at `index`.
fn item_node(image: Image<'_>, array: Ref, index: u32) -> Option<Ref> {
    let place = operand(image.node(array).ok()?.applicators, Applicator::Items as u8);
    let items: Items = if place.is_some() { *image.record(place).ok()? } else { Items::default() };
    Some(*image.list(items.prefix).ok()?.get(index as usize).unwrap_or(&items.rest))
}

/// The bytes of the containers that the evaluator must judge, in a call of so many `bytes`. It is
/// several times slower than a second pass that marks what it may skip, so it is given only a small
/// part of a call.
#[inline]
fn evaluated_bytes(sites: &[FaultSite], bytes: usize) -> Option<usize> {
    sites.first().filter(|root| root.is_traced)?;
    let evaluated = sites.iter().filter(|site| !site.is_traced);
    let evaluated = evaluated.map(|site| site.end.wrapping_sub(site.start) as usize).sum();
    (evaluated <= 192 + bytes / 6).then_some(evaluated)
}

impl Tool<'_> {
    /// The words of memory for [`conclude_from`](Self::conclude_from), unless that is sure to give
    /// nothing.
    #[doc(hidden)]
    #[inline]
    pub fn words_to_conclude_from(self, sites: &FaultSites, input: &[u8]) -> Option<usize> {
        let is_small = is_small(self, input, evaluated_bytes(sites, input.len())?);
        Some(if is_small { SMALL_LAYOUT.total() } else { self.workspace_words(input.len()) })
    }

    /// The finished check of `input`, from its `sites`, unless it takes a whole one. Its message is
    /// written to `out`, and its verdict has no [`arguments`](crate::Verdict::arguments).
    #[inline(never)]
    pub fn conclude_from(
        self,
        sites: &FaultSites,
        input: &[u8],
        memory: &mut [u32],
        out: Option<&mut Buffer<'_>>,
    ) -> Option<Parked> {
        let (tool, evaluated) = (self, evaluated_bytes(sites, input.len())?);
        let mut check = if is_small(tool, input, evaluated) && memory.len() >= SMALL_LAYOUT.total()
        {
            Check::resume(&Parked::with_layout(SMALL_LAYOUT, tool, input), tool, input, memory)
        } else {
            Check::new(tool, input, memory)
        };
        let steps = check.eval.budget.left();
        let granted = steps.min(BASE_STEPS + STEPS_PER_BYTE * input.len() as u64);
        check.eval.budget = Budget::new(granted);
        (check.stage == Stage::Start).then(|| check.judge_sites(sites))??;
        check.eval.budget = Budget::new(steps - granted + check.eval.budget.left());
        check.eval.tape.mark(TokenId::ROOT, mark::PARTIAL);
        let is_valid = check.eval.problems.is_empty();
        check.stage = if is_valid { Stage::Accepted } else { Stage::Refused(Refusal::Invalid) };
        if let Some(out) = out {
            check.verdict().write_message(out);
        }
        Some(check.park())
    }
}

#[inline(always)]
fn is_small(tool: Tool<'_>, input: &[u8], evaluated_bytes: usize) -> bool {
    let needs = &tool.record.needs;
    let scratch = needs.scratch.get() | needs.scratch_per_byte.get() | needs.remembered.get();
    evaluated_bytes == 0 && input.len() <= SMALL_CALL_BYTES && scratch == 0
}

impl Check<'_> {
    #[inline(never)]
    fn judge_sites(&mut self, sites: &[FaultSite]) -> Option<()> {
        let mut placed = heapless::Vec::<Placed, MOST_SITES>::new();
        for site in sites {
            let next = self.place(site, Sites(sites, &placed))?;
            placed.push(next).ok()?;
        }
        let (sites, sent) = (Sites(sites, &placed), self.eval.tape.tokens_used);
        self.eval.begin_pass();
        for (position, (site, placed)) in sites.iter().enumerate() {
            if site.is_traced {
                if site.has_own_faults || site.has_others {
                    self.report_container(sites.from(position)?)?;
                }
            } else if placed.unnamed_by.is_some() {
                let members: &Members = self.eval.image().record(placed.unnamed_by).ok()?;
                let unknown = ProblemRecord::new(
                    Code::AdditionalProperties,
                    placed.token,
                    members.pattern_keys,
                );
                self.eval.report(unknown.with(members.properties)).ok()?;
            } else if placed.node.is_some() {
                self.evaluate_alone(placed)?;
            }
        }
        (self.eval.pass.marks & mark::WHOLE == 0).then_some(())?;
        if !self.eval.problems.is_empty() && self.eval.tool.record.repair_rounds != 0 {
            for id in (0..sent as u32).map(TokenId) {
                let may_be_repaired =
                    matches!(self.eval.tape.token(id).kind(), Type::String | Type::Null);
                (!may_be_repaired || self.fix_for(id).ok()?.is_none()).then_some(())?;
            }
        }
        if self.refuse_unknown_fields(sent).ok()? {
            self.gather_at_sites(sites)?;
        }
        self.list_members_near_unknown_fields(sites)?;
        if self.eval.tool.has(tool_flag::AUDIT) {
            self.clear_marks(mark::FAULTY | mark::HOLDS_FAULT | mark::INCOMPLETE).ok()?;
        }
        Some(())
    }

    /// Puts `site` on the tape, with all that it holds unless it is traced.
    #[inline(always)]
    fn place(&mut self, site: &FaultSite, before: Sites<'_>) -> Option<Placed> {
        let (image, text, at) = (self.eval.image(), self.eval.tape.input, site.start as usize);
        let mut outer = (before.1.len() as u32).wrapping_sub(1);
        let holder = loop {
            match before.0.get(outer as usize).zip(before.1.get(outer as usize)) {
                Some((earlier, placed)) if earlier.end <= site.start => outer = placed.outer,
                found => break found.map(|(_, placed)| placed),
            }
        };
        let (parent, around) = holder.map_or((TokenId::NONE, Ref::NONE), |it| (it.token, it.node));
        let mut token = Token { parent, key_start: site.index, ..Token::EMPTY };
        let is_member = self.eval.tape.token(parent).kind() == Type::Object;
        let mut lexer = Lexer::new(text, if is_member { key_before(text, at)? } else { at });
        read_token(&mut lexer, &mut token, is_member).ok()?;
        let id = if site.is_traced || !token.is_container() {
            token.len = if site.is_traced { site.size } else { token.len };
            self.eval.tape.push(token).ok()?
        } else {
            self.parse_in_place_of(token, site)?
        };
        self.decode_if_escaped(id, &token)?;
        let mut placed = Placed { token: id, outer, node: site.node, unnamed_by: Ref::NONE };
        if is_member && site.is_declared && site.node.is_some() && !token.is_unset() {
            self.eval.tape.mark(id, mark::DECLARED);
        } else if is_member {
            let json = self.eval.tape.json();
            let (marks, node, unnamed_by) =
                judge_key(image, around, json.key(json.token(id)), token.is_unset())?;
            placed = Placed {
                node: if site.is_traced { site.node } else { node },
                unnamed_by,
                ..placed
            };
            self.eval.tape.mark(id, marks);
        } else if !site.is_traced {
            placed.node = item_node(image, around, site.index)?;
        }
        Some(placed)
    }

    /// Parses the container of `site`, and gives it the parent and key of `place`.
    #[inline(never)]
    fn parse_in_place_of(&mut self, place: Token, site: &FaultSite) -> Option<TokenId> {
        let (eval, len) = (&mut self.eval, site.end.checked_sub(site.start)? as usize);
        let span = TextSpan { source: TextLocation::Input, start: site.start as usize, len };
        let id =
            eval.tape.parse_span(span, &eval.tool.limits(), eval.scratch, &mut eval.budget).ok()?;
        eval.tape.update(id, |it| {
            *it = Token { flags: it.flags | place.flags, start: it.start, len: it.len, ..place }
        });
        Some(id)
    }

    #[inline(always)]
    fn decode_if_escaped(&mut self, id: TokenId, token: &Token) -> Option<()> {
        let is_escaped = token.has(mark::KEY_ESCAPED | mark::TEXT_ESCAPED);
        if is_escaped { self.eval.tape.decode(id).ok() } else { Some(()) }
    }

    /// `None` if a default is offered, which only a whole check can put in.
    fn evaluate_alone(&mut self, value: &Placed) -> Option<()> {
        let used = self.eval.tape.tokens_used;
        self.eval.run(value.node, value.token, EvalMode::Report).ok()?;
        (self.eval.tape.tokens_used == used).then_some(())
    }

    /// Reports what is wrong with the first of `sites` by itself.
    #[inline(never)]
    fn report_container(&mut self, sites: Sites<'_>) -> Option<()> {
        let (site, &Placed { token: id, .. }) = sites.iter().next()?;
        let node = self.eval.image().node(site.node).ok()?;
        if self.eval.tape.token(id).kind() == Type::Object {
            self.eval.mark_closed_or_open(id, node.head.flags);
            let required = operand(node.assertions, Assertion::Required as u8);
            return if site.has_own_faults {
                self.report_missing(required, sites)
            } else {
                Some(())
            };
        }
        for step in node.assertions {
            let assertion = Assertion::from_integer(step.code)?;
            if matches!(assertion, Assertion::MinItems | Assertion::MaxItems)
                && let Some(detail) = self.eval.failure(assertion, step.operand, id).ok()?
            {
                let record = ProblemRecord::new(Code::of(assertion), id, node.head.expects);
                self.eval.report(record.with(detail)).ok()?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn report_missing(&mut self, required: Ref, sites: Sites<'_>) -> Option<()> {
        let (image, (site, &Placed { token: id, .. })) = (self.eval.image(), sites.iter().next()?);
        // The message looks for the field in each undeclared member, and as a tag in each string.
        let text = self.eval.tape.input.get(site.start as usize..site.end as usize)?;
        self.eval.budget.spend((text.len() / steps::BYTES_PER_COMPARISON) as u64).ok()?;
        if site.has_others || may_hold_tag(text) {
            self.list_members(sites)?;
        }
        let mut member = self.eval.tape.token(id).first_child();
        while site.has_others && member != TokenId::NONE {
            let token = *self.eval.tape.token(member);
            if token.has(mark::VOUCHED) || token.is_container() {
                let (marks, ..) =
                    judge_key(image, site.node, self.eval.tape.json().key(&token), false)?;
                let is_whole = token.kind() != Type::Object || token.first_child() != TokenId::NONE;
                (marks != 0 || is_whole).then_some(())?;
                self.eval.tape.update(member, |it| it.flags = it.flags & !mark::DECLARED | marks);
            }
            member = token.next;
        }
        let plan: &Container = image.record(site.plan).ok()?;
        for entry in image.names(required).ok()?.entries {
            self.eval.budget.spend(steps::ASSERT).ok()?;
            // A tag that chose the plan is not among the members that it requires.
            let bit = keys::find(image, &plan.keys, image.text(entry.name))?.bit.get();
            if bit & plan.required.get() & !site.members != 0 {
                let missing = ProblemRecord::new(Code::Required, id, entry.operand);
                self.eval.report(missing.with(entry.name)).ok()?;
            }
        }
        Some(())
    }

    /// Links all the members of the first of `sites`, a traced object. Those that are no sites are put
    /// on the tape as declared, with nothing inside them.
    #[inline(never)]
    fn list_members(&mut self, sites: Sites<'_>) -> Option<()> {
        let (text, mut later) = (self.eval.tape.input, sites.iter());
        let (site, &Placed { token: object, .. }) = later.next()?;
        if self.eval.tape.token(object).first_child() != TokenId::NONE {
            return Some(());
        }
        (site.size <= MOST_MEMBERS).then_some(())?;
        self.eval.budget.spend(site.end.saturating_sub(site.start).into()).ok()?;
        let (mut lexer, mut previous) = (Lexer::new(text, site.start as usize), None);
        let mut next = later.next();
        for _ in 0..site.size {
            let mut token = Token { parent: object, ..Token::EMPTY };
            // What comes before a key is a brace or a comma.
            lexer.skip_space();
            lexer.at += 1;
            while next.is_some_and(|(passed, _)| (passed.start as usize) < lexer.at) {
                next = later.next();
            }
            read_token(&mut lexer, &mut token, true).ok()?;
            let id = if let Some((site, placed)) =
                next.filter(|(it, _)| (it.start as usize) < lexer.at)
            {
                lexer.at = lexer.at.max(site.end as usize);
                placed.token
            } else {
                if token.is_container() {
                    lexer.at = raw::value_end(text, lexer.at - 1)?;
                }
                token.flags |= mark::DECLARED | mark::VOUCHED;
                let id = self.eval.tape.push(token).ok()?;
                self.decode_if_escaped(id, &token).map(|()| id)?
            };
            match previous.replace(id) {
                Some(previous) => self.eval.tape.update(previous, |member| member.next = id),
                None => self.eval.tape.update(object, |object| object.start = id.0),
            }
        }
        Some(())
    }

    /// Finds the names that the objects with an unknown field allow.
    fn gather_at_sites(&mut self, sites: Sites<'_>) -> Option<()> {
        let image = self.eval.image();
        self.eval.begin_pass();
        self.eval.pass.gathering = true;
        for (site, placed) in sites.iter() {
            let token = self.eval.tape.token(placed.token);
            if site.is_traced && token.has(mark::LIST_NAMES) {
                let members =
                    operand(image.node(site.node).ok()?.applicators, Applicator::Members as u8);
                self.eval.gather(placed.token, image.record::<Members>(members).ok()?.properties);
            } else if !site.is_traced && token.is_container() && placed.node.is_some() {
                self.evaluate_alone(placed)?;
            }
        }
        self.eval.pass.gathering = false;
        Some(())
    }

    /// The message suggests no name that was sent too, in the same object or in the one around it.
    #[inline(always)]
    fn list_members_near_unknown_fields(&mut self, sites: Sites<'_>) -> Option<()> {
        for problem in 0..self.eval.problems.len {
            let record = self.eval.problems.records.get(problem)?;
            let (mut id, mut objects) =
                (record.value, if record.is_unknown_field() { 2 } else { 0 });
            while objects > 0 && id != TokenId::ROOT {
                id = self.eval.tape.token(id).parent;
                if self.eval.tape.tokens.get(id.index())?.kind() == Type::Object {
                    objects -= 1;
                    let position =
                        sites.iter().position(|(site, it)| it.token == id && site.is_traced);
                    position
                        .map_or(Some(()), |position| self.list_members(sites.from(position)?))?;
                }
            }
        }
        Some(())
    }
}

/// Whether some string in the JSON `text` may hold a `<`.
fn may_hold_tag(text: &[u8]) -> bool {
    // With no early exit, and no remainder, this compiles to vector code.
    let holds = |block: &[u8; 17]| {
        let pairs = block.iter().zip(block.iter().skip(1));
        pairs.fold(0, |found, (&byte, &next)| {
            found | u8::from((byte == b'<') | ((byte == b'\\') & (next == b'u')))
        })
    };
    let blocks = (0..text.len()).step_by(16).map_while(|at| chunk_at(text, at));
    text.last_chunk()
        .is_none_or(|last| blocks.fold(holds(last), |found, it| found | holds(it)) != 0)
}

/// Where the key starts of the member whose value is at `value` in well-formed `text`.
#[inline(always)]
fn key_before(text: &[u8], value: usize) -> Option<usize> {
    let mut quote = text.get(..value)?.iter().rposition(|&byte| byte == b'"')?;
    loop {
        let before = text.get(..quote)?;
        quote = match before.last_chunk() {
            Some(block) => quote - 16 + (StopBytes::NotPlain.mask(block) | 1).ilog2() as usize,
            None => before.iter().rposition(|&byte| byte == b'"')?,
        };
        // Every quote inside the key follows a backslash, and the one that opens it cannot.
        if lex::byte_at(text, quote) == b'"' && lex::byte_at(text, quote.wrapping_sub(1)) != b'\\' {
            return Some(quote);
        }
    }
}
