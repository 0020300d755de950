//! Applicators that move to the members, items or keys of a value.
//!
//! A *collection* is the set of children that `unevaluated*` need not check. It lies in scratch: a
//! serial number, a word that is nonzero once every child is in the set, the node that owns it,
//! then a bit for each child.

use super::{Declaration, EvalMode, Evaluator, Flow, Frame};
use crate::image::layout::{Contains, Items, Members, PatternProperty, Ref, node_flag, tool_flag};
use crate::json::{Token, TokenId, Type, mark};
use crate::problem::{Code, ProblemRecord};
use crate::{Limit, pattern, steps};

pub(crate) const COLLECTION_HEADER: usize = 3;

impl Evaluator<'_> {
    /// Points the turn at the value's first child. False if the value is not of type `kind`.
    #[inline]
    pub(super) fn start_children(&self, frame: &mut Frame, kind: Type) -> bool {
        let token = self.tape.token(frame.value);
        frame.turn.child = token.first_child();
        token.kind() == kind
    }

    #[inline]
    pub(super) fn next_child(&mut self, frame: &mut Frame) -> Result<(), Limit> {
        frame.turn.child = self.tape.token(frame.turn.child).next;
        frame.turn.index += 1;
        self.budget.spend(steps::LINK)
    }

    /// Adds the turn's child to the frame's collection.
    fn collect(&mut self, frame: &Frame) -> Result<(), Limit> {
        let index = frame.turn.index as usize;
        let word = (frame.context.get() as usize).saturating_add(COLLECTION_HEADER + index / 32);
        *self.scratch.get_mut(word).ok_or(Limit::Workspace)? |= 1 << (index % 32);
        Ok(())
    }

    pub(super) fn collect_all(&mut self, frame: &Frame) -> Flow {
        *self
            .scratch
            .get_mut((frame.context.get() as usize).saturating_add(1))
            .ok_or(Limit::Workspace)? = 1;
        Ok(None)
    }

    /// `properties`, `patternProperties` and `additionalProperties`. For each member the phase
    /// runs through the first, each pattern, and the last; the tally says whether any has applied.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn members(
        &mut self,
        members: &Members,
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        let (image, mode) = (self.image(), frame.mode());
        match reply {
            Some(faults) => frame.add(faults),
            None if !self.start_children(frame, Type::Object) => return Ok(None),
            None if mode == EvalMode::Collect && members.additional.is_some() => {
                return self.collect_all(frame);
            }
            None if self.pass.gathering && mode == EvalMode::Report && members.declares != 0 => {
                self.gather(frame.value, members.properties)
            }
            None => {}
        }
        let properties = image.names(members.properties)?;
        let patterns: &[PatternProperty] = image.list(members.patterns)?;
        while frame.turn.child != TokenId::NONE && !frame.is_settled() {
            let (member, phase) = (frame.turn.child, frame.turn.phase as usize);
            let json = self.tape.json();
            if json.token(member).is_settled_member()
                && matches!(mode, EvalMode::Test | EvalMode::Report)
                && phase == 0
            {
                self.next_child(frame)?;
                continue;
            }
            let key = json.key(json.token(member));
            frame.turn.phase += 1;
            let node = if phase == 0 {
                self.budget.spend(properties.steps(key.len()))?;
                let declared = properties.find(key).map(|(_, entry)| entry.operand);
                match (declared, mode) {
                    (Some(_), EvalMode::Report | EvalMode::Declare) if members.declares != 0 => {
                        self.tape.mark(member, mark::DECLARED)
                    }
                    (Some(node), EvalMode::Survey) if self.pass.gathering => {
                        self.name_other_form(member, node)?
                    }
                    _ => {}
                }
                declared
            } else if let Some(entry) = patterns.get(phase - 1) {
                self.budget.spend(steps::ASSERT)?;
                let scratch = self.scratch.get_mut(self.pass.scratch..).unwrap_or_default();
                pattern::is_match(image.blob(entry.program)?, key, scratch, &mut self.budget)?
                    .then_some(entry.node)
            } else {
                let is_additional = frame.turn.tally == 0;
                (frame.turn.phase, frame.turn.tally) = (0, 0);
                self.next_child(frame)?;
                if is_additional && let Some(call) = self.additional(members, member, frame)? {
                    return Ok(Some(call));
                }
                continue;
            };
            let Some(node) = node else { continue };
            frame.turn.tally = 1;
            if mode != EvalMode::Collect {
                return Ok(Some(frame.apply(node, member)));
            }
            self.collect(frame)?;
        }
        Ok(None)
    }

    fn additional(&mut self, members: &Members, member: TokenId, frame: &mut Frame) -> Flow {
        if members.additional.is_some() {
            let unknown =
                ProblemRecord::new(Code::AdditionalProperties, member, members.pattern_keys);
            return self.apply_to_undeclared(
                members.additional,
                unknown.with(members.properties),
                frame,
            );
        }
        // Closing will refuse it, which puts this branch further from the value.
        if frame.mode() == EvalMode::Count && self.tool.has(tool_flag::CLOSED) {
            let flags = self.image().node(frame.node)?.head.flags;
            frame.add((flags & (node_flag::CLOSES | node_flag::OPENS) == node_flag::CLOSES).into());
        }
        Ok(None)
    }

    /// Applies `node` to an undeclared member, or finds it unknown if the node admits nothing.
    fn apply_to_undeclared(
        &mut self,
        node: Ref,
        unknown: ProblemRecord,
        frame: &mut Frame,
    ) -> Flow {
        if !self.image().node(node)?.is_false() {
            return Ok(Some(frame.apply(node, unknown.value)));
        }
        self.fault(frame, unknown).map(|()| None)
    }

    /// Tells an unknown member's problem what a branch that did not match wants of it.
    fn name_other_form(&mut self, member: TokenId, node: Ref) -> Result<(), Limit> {
        let expects = self.image().node(node)?.head.expects;
        let is_its = |record: &&mut ProblemRecord| {
            record.value == member && record.code() == Code::UnknownField
        };
        self.problems.all().iter_mut().filter(is_its).for_each(|record| record.expects = expects);
        Ok(())
    }

    pub(crate) fn gather(&mut self, object: TokenId, names: Ref) {
        if self.tape.token(object).has(mark::LIST_NAMES)
            && let Some(slot) = self.declarations.get_mut(self.pass.declarations)
        {
            *slot = Declaration { object, names };
            self.pass.declarations += 1;
        }
    }

    /// Each key is tested as a string, through a token that lives for that test alone.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn property_names(
        &mut self,
        node: Ref,
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        if let Some(faults) = reply {
            self.tape.tokens_used -= 1;
            if faults > 0 {
                let expects = self.image().node(node)?.head.expects;
                self.fault(
                    frame,
                    ProblemRecord::new(Code::PropertyNames, frame.turn.child, expects),
                )?;
            }
            self.next_child(frame)?;
        } else if matches!(frame.mode(), EvalMode::Survey | EvalMode::Declare | EvalMode::Collect)
            || !self.start_children(frame, Type::Object)
        {
            return Ok(None);
        }
        if frame.turn.child == TokenId::NONE || frame.is_settled() {
            return Ok(None);
        }
        let member = self.tape.token(frame.turn.child);
        let flags = Type::String as u32 | (member.flags >> mark::KEY_SHIFT & 3) << mark::TEXT_SHIFT;
        let key = self.tape.push(Token {
            flags,
            start: member.key_start,
            len: member.key_len,
            ..Token::EMPTY
        })?;
        self.forget_extras(key.index());
        Ok(Some(frame.apply(node, key).to(EvalMode::Test)))
    }

    /// `prefixItems` and `items`.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(super) fn items(&mut self, items: &Items, frame: &mut Frame, reply: Option<u32>) -> Flow {
        let collecting = frame.mode() == EvalMode::Collect;
        match reply {
            Some(faults) => frame.add(faults),
            None if !self.start_children(frame, Type::Array) => return Ok(None),
            None if collecting && items.rest.is_some() => return self.collect_all(frame),
            None => {}
        }
        let prefix: &[Ref] = self.image().list(items.prefix)?;
        loop {
            let node = prefix.get(frame.turn.index as usize).copied().unwrap_or(items.rest);
            let item = frame.turn.child;
            if item == TokenId::NONE || !node.is_some() || frame.is_settled() {
                return Ok(None);
            }
            if collecting {
                self.collect(frame)?;
            }
            self.next_child(frame)?;
            #[cfg(feature = "fast")]
            if self.tape.token(item).has(mark::VOUCHED) {
                continue;
            }
            if !collecting {
                return Ok(Some(frame.apply(node, item)));
            }
        }
    }

    /// The phase is one while the names of a matching item are being declared.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn contains(
        &mut self,
        contains: &Contains,
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        let mode = frame.mode();
        match reply {
            None if matches!(mode, EvalMode::Survey | EvalMode::Declare)
                || mode == EvalMode::Collect && contains.evaluates == 0
                || !self.start_children(frame, Type::Array) =>
            {
                return Ok(None);
            }
            None => {}
            Some(faults) => {
                if faults == 0 && frame.turn.phase == 0 {
                    frame.turn.tally += 1;
                    if mode == EvalMode::Report {
                        frame.turn.phase = 1;
                        return Ok(Some(
                            frame.apply(contains.node, frame.turn.child).to(EvalMode::Declare),
                        ));
                    } else if mode == EvalMode::Collect {
                        self.collect(frame)?;
                    }
                }
                frame.turn.phase = 0;
                self.next_child(frame)?;
            }
        }
        if frame.turn.child != TokenId::NONE {
            return Ok(Some(frame.apply(contains.node, frame.turn.child).to(EvalMode::Test)));
        }
        if !(contains.min.get()..=contains.max.get()).contains(&frame.turn.tally) {
            let record = ProblemRecord::new(Code::Contains, frame.value, contains.expects);
            self.fault(frame, record.with(Ref::new(frame.turn.tally)))?;
        }
        Ok(None)
    }

    /// Applies the frame's own node again to fill a collection, which `best` locates, and then
    /// `node` to each child outside it.
    pub(super) fn unevaluated(
        &mut self,
        node: Ref,
        kind: Type,
        frame: &mut Frame,
        reply: Option<u32>,
    ) -> Flow {
        let Some(faults) = reply else { return self.start_collection(kind, frame) };
        // The first reply is the collection's, which checks nothing.
        frame.add(if frame.turn.phase == 0 { 0 } else { faults });
        frame.turn.phase = 1;
        let start = frame.turn.best as usize;
        let word = |scratch: &[u32], offset: usize| {
            scratch.get(start + offset).copied().ok_or(Limit::Workspace)
        };
        while frame.turn.child != TokenId::NONE
            && !frame.is_settled()
            && word(self.scratch, 1)? == 0
        {
            let (child, index) = (frame.turn.child, frame.turn.index as usize);
            self.next_child(frame)?;
            if word(self.scratch, COLLECTION_HEADER + index / 32)? >> (index % 32) & 1 == 0 {
                let code = if kind == Type::Object {
                    Code::UnevaluatedProperties
                } else {
                    Code::Forbidden
                };
                if let Some(call) = self.apply_to_undeclared(
                    node,
                    ProblemRecord::new(code, child, Ref::NONE),
                    frame,
                )? {
                    return Ok(Some(call));
                }
            }
        }
        self.pass.scratch = start;
        Ok(None)
    }

    fn start_collection(&mut self, kind: Type, frame: &mut Frame) -> Flow {
        if frame.mode() == EvalMode::Declare || !self.start_children(frame, kind) {
            return Ok(None);
        }
        if frame.mode() == EvalMode::Collect {
            // In any schema but the collection's owner, the keyword evaluates all that is left.
            let owner = self.scratch.get((frame.context.get() as usize).saturating_add(2));
            return if owner == Some(&frame.node.get()) {
                Ok(None)
            } else {
                self.collect_all(frame)
            };
        }
        let (start, children) = (self.pass.scratch, self.tape.token(frame.value).len as usize);
        self.pass.scratch += COLLECTION_HEADER + children.div_ceil(32);
        let words = self.scratch.get_mut(start..self.pass.scratch).ok_or(Limit::Workspace)?;
        self.budget.spend(words.len() as u64)?;
        words.fill(0);
        self.pass.collections = self.pass.collections.checked_add(1).ok_or(Limit::Steps)?;
        if let [serial, _, owner, ..] = words {
            (*serial, *owner) = (self.pass.collections, frame.node.get());
        }
        frame.turn.best = start as u32;
        let call = frame.apply(frame.node, frame.value).to(EvalMode::Collect);
        Ok(Some(super::Application { context: Ref::new(start as u32), ..call }))
    }
}
