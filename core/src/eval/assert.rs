//! What a node asks of a value by itself: its type, then its assertions.

use bytemuck::Contiguous;

use super::{Application, EvalMode, Evaluator, scalar};
use crate::image::Node;
use crate::image::layout::{Assertion, Choices, NameEntry, Ref, node_flag, tool_flag, types};
use crate::json::{Offset, TextLocation, TextSpan, TokenId, Type, mark, widen};
use crate::problem::{Code, ProblemRecord, wanted_marks};
use crate::{Limit, steps};

impl Evaluator<'_> {
    /// Whether the value's type is among `admitted`.
    #[inline]
    pub(super) fn has_type(&mut self, value: TokenId, admitted: u8) -> Result<bool, Limit> {
        let token = self.tape.token(value);
        if token.kind() != Type::Number || token.has(mark::PLAIN) {
            return Ok(admitted & 1 << token.kind() as u8 != 0);
        }
        // No schema admits fractions without admitting integers.
        Ok(admitted & types::FRACTION != 0
            || admitted & types::INTEGER != 0
                && scalar::decimal(self.tape.json().text(token), &mut self.budget)?.is_integer())
    }

    /// The faults found, and whether the node's applicators should still run.
    #[inline]
    pub(super) fn assert(
        &mut self,
        node: &Node<'_>,
        call: &Application,
        outermost: bool,
    ) -> Result<(u32, bool), Limit> {
        if call.mode == EvalMode::Collect {
            return Ok((0, true));
        }
        if call.mode != EvalMode::Declare && !self.has_type(call.value, node.head.admits)? {
            self.wrong_type(node, call)?;
            return Ok((1, false));
        }
        if matches!(call.mode, EvalMode::Report | EvalMode::Survey) {
            self.mark_fitting(node, call, outermost);
        }
        let is_container = self.tape.token(call.value).is_container();
        let mut faults = 0_u32;
        for step in node.assertions {
            self.budget.spend(steps::ASSERT)?;
            let assertion = Assertion::from_integer(step.code).ok_or(Limit::Image)?;
            let found = match assertion {
                Assertion::Required | Assertion::DependentRequired | Assertion::Defaults => {
                    self.absent_members(assertion, step.operand, call)?
                }
                _ if call.mode == EvalMode::Declare => 0,
                _ => match self.failure(assertion, step.operand, call.value)? {
                    Some(detail) if call.mode == EvalMode::Report => {
                        let record =
                            ProblemRecord::new(Code::of(assertion), call.value, node.head.expects);
                        self.report(record.with(detail).when(call.context)).map(|()| 1)?
                    }
                    failure => failure.is_some().into(),
                },
            };
            faults = faults.saturating_add(found);
            // One line says all that a scalar must be, so its first fault is enough.
            if faults > 0 && (call.mode == EvalMode::Test || !is_container) {
                return Ok((faults, false));
            }
        }
        Ok((faults, true))
    }

    #[inline]
    fn mark_fitting(&mut self, node: &Node<'_>, call: &Application, outermost: bool) {
        let (token, head) = (self.tape.token(call.value), node.head);
        let marks = match token.kind() {
            Type::String if head.admits != types::ANY => mark::KEEP,
            _ if call.mode == EvalMode::Survey => return,
            Type::Object => return self.mark_closed_or_open(call.value, head.flags),
            Type::Number
                if outermost
                    && !token.has(mark::PLAIN)
                    && head.admits & types::FRACTION == 0
                    && self.tool.has(tool_flag::PLAIN_INTEGERS) =>
            {
                mark::WHOLE
            }
            _ => return,
        };
        self.mark(call.value, marks);
    }

    /// For an object that a node with these [`node_flag`]s applies to.
    #[inline]
    pub(crate) fn mark_closed_or_open(&mut self, object: TokenId, flags: u8) {
        let closed = if flags & node_flag::CLOSES != 0 { mark::CLOSED } else { 0 };
        self.mark(object, if flags & node_flag::OPENS != 0 { mark::OPEN } else { closed });
    }

    #[cold]
    fn wrong_type(&mut self, node: &Node<'_>, call: &Application) -> Result<(), Limit> {
        let head = node.head;
        if matches!(call.mode, EvalMode::Report | EvalMode::Survey)
            && self.tape.token(call.value).kind() == Type::String
        {
            self.mark(call.value, wanted_marks(head.admits));
        }
        if call.mode != EvalMode::Report {
            return Ok(());
        }
        let listed = node.assertions.first().and_then(|step| Assertion::from_integer(step.code));
        let code = match listed {
            _ if head.flags & node_flag::UNREADABLE != 0 => Code::Unreadable,
            _ if head.admits == 0 => Code::Forbidden,
            Some(listed @ (Assertion::Const | Assertion::Enum))
                if self.has_type(call.value, head.types)? =>
            {
                Code::of(listed)
            }
            _ => Code::Type,
        };
        self.report(ProblemRecord::new(code, call.value, head.expects).when(call.context))
    }

    /// `None` if the value passes, else the problem's detail.
    #[inline]
    pub(crate) fn failure(
        &mut self,
        assertion: Assertion,
        operand: Ref,
        value: TokenId,
    ) -> Result<Option<Ref>, Limit> {
        let (image, json, token) = (self.image(), self.tape.json(), *self.tape.token(value));
        let scratch = self.scratch.get_mut(self.pass.scratch..).unwrap_or_default();
        let step = (assertion, operand);
        let passes = match (token.kind(), assertion) {
            (Type::String, _) => {
                scalar::string_passes(image, step, json.text(&token), scratch, &mut self.budget)?
            }
            (Type::Number, _) => {
                scalar::number_passes(image, step, json.text(&token), scratch, &mut self.budget)?
            }
            (Type::Null | Type::Boolean, Assertion::Const | Assertion::Enum) => {
                let literal = token.kind() as u8 + u8::from(token.has(mark::TRUE));
                image.record::<Choices>(operand)?.literals & 1 << literal != 0
            }
            (_, Assertion::Const | Assertion::Enum) => {
                self.is_among(value, image.record::<Choices>(operand)?.containers)?
            }
            (Type::Array, Assertion::MinItems) | (Type::Object, Assertion::MinProperties) => {
                widen(token.len) >= operand.get()
            }
            (Type::Array, Assertion::MaxItems) | (Type::Object, Assertion::MaxProperties) => {
                widen(token.len) <= operand.get()
            }
            (Type::Array, Assertion::UniqueItems) => {
                return Ok(self.repeated_item(value)?.map(Ref::new));
            }
            _ => true,
        };
        // Tests leave this mark too. It decides no match, and counts only beside a problem.
        #[cfg(feature = "url-repair")]
        if !passes && assertion == Assertion::Format {
            use crate::format::Format::{Uri, UriReference};
            let code = image.text(operand).first();
            let is_uri = code == Some(&(Uri as u8))
                && crate::format::uri::skip_scheme(self.tape.json().text(&token)).is_some();
            if is_uri || code == Some(&(UriReference as u8)) {
                self.tape.mark(value, mark::WANTS_URI);
            }
        }
        Ok((!passes).then_some(operand))
    }

    /// Deals with each name of a table that the object lacks, and counts the faults.
    #[cfg_attr(target_os = "none", inline(never))]
    fn absent_members(
        &mut self,
        assertion: Assertion,
        table: Ref,
        call: &Application,
    ) -> Result<u32, Limit> {
        let object = *self.tape.token(call.value);
        let defaults = assertion == Assertion::Defaults;
        if object.kind() != Type::Object
            || defaults && (call.mode != EvalMode::Report || self.pass.gathering)
        {
            return Ok(0);
        }
        let marks = match call.mode {
            EvalMode::Report if !defaults => mark::DECLARED | mark::NEEDED,
            EvalMode::Declare => mark::DECLARED,
            _ => 0,
        };
        let names = self.image().names(table)?;
        let is_complete = cfg_select! { feature = "fast" => { object.has(mark::COMPLETE) && !defaults } _ => { false } };
        let mut faults = 0;
        for (group, entries) in names.entries.chunks(64).enumerate() {
            let (mut present, mut member) = (0_u64, object.first_child());
            while member != TokenId::NONE {
                let token = *self.tape.token(member);
                // Only for an unset value does it matter that it is required.
                if is_complete && token.has(mark::DECLARED) && !token.is_unset() {
                    member = token.next;
                    self.budget.spend(steps::LINK)?;
                    continue;
                }
                self.budget.spend(names.steps(token.key_len as usize))?;
                if let Some((position, _)) = names.find(self.tape.json().key(&token))
                    && position / 64 == group
                {
                    present |= 1 << (position % 64);
                    self.tape.mark(member, marks);
                }
                member = token.next;
            }
            if is_complete {
                continue;
            }
            self.budget.spend(entries.len() as u64)?;
            for (_, entry) in entries.iter().enumerate().filter(|(bit, _)| present >> bit & 1 == 0)
            {
                if defaults {
                    self.offer_default(call.value, entry)?;
                    continue;
                }
                faults += u32::from(call.mode != EvalMode::Declare);
                if call.mode == EvalMode::Report {
                    let record = ProblemRecord::new(Code::of(assertion), call.value, entry.operand);
                    self.report(record.with(entry.name).when(call.context))?;
                }
            }
        }
        Ok(faults)
    }

    /// Puts a default on the tape. It is not yet linked into its object, where other schemas
    /// would see it.
    fn offer_default(&mut self, object: TokenId, entry: &NameEntry) -> Result<(), Limit> {
        let (name_start, name) = self.image().placed_blob(entry.name)?;
        let value = self.parse_constant(entry.operand)?;
        if self.tape.tokens_used > self.tool.limits().values as usize {
            return Err(Limit::Values);
        }
        self.tape.update(value, |token| {
            token.flags |=
                mark::MEMBER | mark::IMPLIED | (TextLocation::Image as u32) << mark::KEY_SHIFT;
            (token.parent, token.key_start, token.key_len) =
                (object, name_start as Offset, name.len() as Offset);
        });
        Ok(())
    }

    /// Parses a JSON text of the image onto the end of the tape.
    pub(super) fn parse_constant(&mut self, text: Ref) -> Result<TokenId, Limit> {
        let (start, text) = self.image().placed_blob(text)?;
        let span = TextSpan { source: TextLocation::Image, start, len: text.len() };
        let scratch = self.scratch.get_mut(self.pass.scratch..).unwrap_or_default();
        let limits = crate::Limits { values: u32::MAX, ..crate::Limits::MAX };
        let value =
            self.tape.parse_span(span, &limits, scratch, &mut self.budget).map_err(|error| {
                match error {
                    crate::json::ParseError::Limit(limit) => limit,
                    crate::json::ParseError::Malformed(..) => Limit::Image,
                }
            })?;
        self.forget_extras(value.index());
        Ok(value)
    }
}
