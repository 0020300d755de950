//! One problem in words: what is allowed, what came, and what was probably meant.

use super::allowed::AllowedNames;
use super::{counted, echo, path, secret};
use crate::check::{HAS_HINT, field_around};
use crate::format::Format;
use crate::image::layout::{Choices, Ref, RuleRecord};
use crate::json::{TokenId, Type, lex, mark};
use crate::problem::Code;
use crate::verdict::Problem;
use crate::{Buffer, Sink, linked, suggest};

/// Offers near names, within an allowance of work for the whole message.
pub(super) struct Suggester {
    work_left: usize,
}

impl Suggester {
    pub(super) fn new() -> Self {
        Self { work_left: 600_000 }
    }

    pub(super) fn suggest<'a>(
        &mut self,
        sent: &[u8],
        names: impl Iterator<Item = &'a [u8]>,
        out: &mut Buffer<'_>,
    ) -> bool {
        let mut search = suggest::Search::new(sent);
        for name in names {
            self.work_left =
                self.work_left.saturating_sub(sent.len().min(64) * name.len().min(64) + 32);
            if self.work_left == 0 || search.consider(name).is_break() {
                break;
            }
        }
        search.best().inspect(|name| Self::write(name, out)).is_some()
    }

    fn write(name: &[u8], out: &mut Buffer<'_>) {
        out.text(" Did you mean ");
        if echo::needs_no_quotes(name, b".:/") {
            out.text("\"");
            out.put(name);
            out.text("\"");
        } else {
            echo::quoted(name, out);
        }
        out.text("?");
    }
}

/// Writes a text of the policy as a sentence.
fn sentence(text: &[u8], out: &mut Buffer<'_>) {
    out.put(text);
    end_sentence(text, out);
}

fn end_sentence(text: &[u8], out: &mut Buffer<'_>) {
    out.text(if matches!(text.last(), Some(b'.' | b'!' | b'?')) { "" } else { "." });
}

impl<'a> Problem<'a> {
    /// Appends what is wrong and how to mend it, without the path. It takes less than
    /// [`MESSAGE_BYTES`](super::MESSAGE_BYTES).
    pub fn write_message(&self, out: &mut Buffer<'_>) {
        let start = out.needed();
        self.write_text(&mut Suggester::new(), true, out);
        out.shorten(start + super::LINE_BYTES);
    }

    pub(super) fn write_line(&self, suggester: &mut Suggester, out: &mut Buffer<'_>) {
        let (verdict, record) = (&self.verdict, self.record);
        if self.rule().is_none_or(|rule| rule.field.is_some()) {
            path::write_readable(verdict, record.value, self.rest(), self.absent(), out);
            out.text(": ");
        }
        // The names that an object allows are listed once.
        let parent = |value: TokenId| verdict.json.token(value).parent;
        let first = verdict.records.iter().find(|other| {
            other.code().is_unknown_field()
                && (parent(other.value), other.detail) == (parent(record.value), record.detail)
        });
        self.write_text(suggester, first.is_some_and(|first| core::ptr::eq(first, record)), out);
        if record.count > 1 {
            out.text(" The same goes for ");
            counted((record.count - 1).into(), "more item", out);
            out.text(".");
        }
    }

    /// For a rule's problem, the rule's `name`, or else its place in the policy.
    pub fn rule_name(&self) -> Option<&'a str> {
        str::from_utf8(self.text(self.rule()?.name)).ok().filter(|name| !name.is_empty())
    }

    #[inline]
    pub(crate) fn rule(&self) -> Option<&'a RuleRecord> {
        if !cfg!(feature = "rules") || !matches!(self.code(), Code::Rule | Code::RuleError) {
            return None;
        }
        let tool = self.verdict.tool;
        tool.image.list(tool.policy().ok()?.rules).ok()?.get(self.record.context.get() as usize)
    }

    fn text(&self, at: Ref) -> &'a [u8] {
        self.verdict.tool.image.text(at)
    }

    #[cfg(feature = "advice")]
    fn is_about_link(&self) -> bool {
        let is_union = matches!(self.code(), Code::AnyOf | Code::OneOf);
        self.format().is_some_and(is_link)
            || is_union && self.verdict.json.token(self.record.value).has(mark::WANTS_URI)
    }

    /// The format that the value failed.
    fn format(&self) -> Option<Format> {
        let operand = (self.code() == Code::Format).then(|| self.text(self.record.detail))?;
        Format::from_code(*operand.first()?)
    }

    fn write_expects(&self, out: &mut Buffer<'_>) {
        self.verdict.tool.image.write_quoting(self.record.expects, out);
    }

    fn write_text(&self, suggester: &mut Suggester, list_names: bool, out: &mut Buffer<'_>) {
        let (record, code) = (self.record, self.code());
        let expects = self.text(record.expects);
        let has_condition = linked::EVALUATOR && record.context.is_some();
        let condition = |out: &mut Buffer<'_>| {
            if has_condition {
                out.text(" ");
                out.put(self.text(record.context));
            }
        };
        match code {
            _ if code.is_missing_field() => {
                out.text("required");
                condition(out);
                out.text(if expects.is_empty() { "" } else { "; must be " });
                self.write_expects(out);
                out.text(".");
                #[cfg(feature = "advice")]
                self.write_where_it_went(self.text(record.detail), out);
            }
            _ if code.is_unknown_field() => {
                out.text("unknown field");
                condition(out);
                if linked::EVALUATOR && code == Code::UnknownField && record.expects.is_some() {
                    out.text(" here: it belongs to a form that this object does not fit, where it must be ");
                    self.write_expects(out);
                }
                out.text(".");
                self.write_allowed(suggester, list_names, out);
            }
            Code::Forbidden if linked::EVALUATOR => {
                out.text("not allowed");
                condition(out);
                out.text(if record.value == TokenId::ROOT { "." } else { "; leave it out." });
            }
            Code::PropertyNames if linked::EVALUATOR => {
                out.text("this key is not allowed");
                condition(out);
                out.text("; each key must be ");
                self.write_expects(out);
                end_sentence(expects, out);
            }
            #[cfg(any(feature = "guards", feature = "rules"))]
            Code::Ambiguous if linked::POLICY && record.detail.is_some() => {
                out.text("unknown field that differs only in letter case, _ or - from ");
                echo::quoted(self.text(record.detail), out);
                out.text(". Use that spelling, once.");
            }
            #[cfg(any(feature = "guards", feature = "rules"))]
            Code::Ambiguous if linked::POLICY => {
                let text = self.verdict.json.text(self.verdict.json.token(record.value));
                out.text("is JSON text inside a string. Send ");
                out.text(match lex::skip_space(text, &mut 0) {
                    b'n' => "null itself, or other text.",
                    _ => "the array or object itself.",
                });
            }
            #[cfg(feature = "rules")]
            Code::NotFound | Code::Rule | Code::RuleError => self.write_rule(out),
            _ => {
                out.text(if linked::EVALUATOR && code == Code::Not {
                    "must not be "
                } else {
                    "must be "
                });
                self.write_expects(out);
                out.text(if has_condition { "," } else { "" });
                condition(out);
                out.text("; ");
                self.write_received(out);
                out.text(".");
                self.write_advice(suggester, out);
            }
        }
        self.write_hint(out);
    }

    #[cfg(feature = "rules")]
    fn write_rule(&self, out: &mut Buffer<'_>) {
        let (record, said) = (self.record, self.text(self.record.expects));
        let Some(rule) = self.rule() else {
            out.text("no ");
            out.put(said);
            out.text(" was found for ");
            if cfg!(feature = "extended-rules")
                && self.verdict.json.token(record.value).is_container()
            {
                return out.text("it.");
            }
            echo::value(&self.verdict, record.value, false, out);
            return out.text(".");
        };
        #[cfg(feature = "extended-rules")]
        let room = &mut [0; crate::image::layout::LONGEST_RULE_MESSAGE + 1];
        #[cfg(feature = "extended-rules")]
        let said = self.computed_message(room).unwrap_or(said);
        let fault = (self.code() == Code::RuleError)
            .then(|| crate::rule::RunError::unpack(record.detail.get()));
        let is_shown = rule.field.is_some()
            && self.rest().is_empty()
            && !self.verdict.json.token(record.value).is_container();
        if is_shown {
            out.put(said.strip_suffix(b".").unwrap_or(said));
            out.text("; ");
            self.write_received(out);
            out.text(".");
        } else {
            sentence(said, out);
        }
        if let Some(fault) = fault {
            out.text(" This could not be checked: ");
            fault.write(self.text(rule.program), out);
            out.text(".");
        }
    }

    /// What the rule's `message_expression` gave, on one line and cut to fit `room`. Its quotes may
    /// be the author's own, and stay.
    #[cfg(feature = "extended-rules")]
    fn computed_message<'r>(&self, room: &'r mut [u8]) -> Option<&'r [u8]> {
        let start =
            self.record.detail.get().checked_sub(1).filter(|_| self.code() == Code::Rule)?;
        let (length, rest) = self.verdict.json.arena.get(start as usize..)?.split_first_chunk()?;
        let text = rest.get(..u16::from_le_bytes(*length).into())?;
        let (most, mut out) = (room.len().saturating_sub(1), Buffer::new(room));
        for (index, piece) in text.split(|byte| *byte == b'"').enumerate() {
            out.text(if index > 0 { "\"" } else { "" });
            echo::escaped(piece, piece.len(), &mut out);
        }
        out.shorten(most);
        out.finish()
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_received(&self, out: &mut Buffer<'_>) {
        let (verdict, record) = (&self.verdict, self.record);
        let (token, detail) = (verdict.json.token(record.value), u64::from(record.detail.get()));
        if self.code() == Code::UniqueItems {
            out.text("item [");
            out.number(detail);
            return out.text("] repeats an earlier one");
        }
        let mut line = core::iter::once(record.value).chain(verdict.json.ancestors(record.value));
        let is_default = linked::POLICY
            && line.any(|id| {
                verdict.json.token(id).flags & (mark::IMPLIED | mark::NEEDED) == mark::IMPLIED
            });
        out.text(if is_default { "left out, it defaults to " } else { "received " });
        match self.code() {
            Code::MinLength | Code::MaxLength => {
                counted(lex::count_characters(verdict.json.text(token)) as u64, "character", out)
            }
            Code::MinItems | Code::MaxItems => counted(token.len.into(), "item", out),
            Code::MaxBytes if u64::from(token.len) > detail => {
                counted(token.len.into(), "byte", out)
            }
            Code::MinProperties | Code::MaxProperties if linked::EVALUATOR => {
                counted(token.len.into(), "field", out)
            }
            Code::Contains if linked::EVALUATOR => counted(detail, "such item", out),
            _ => {
                echo::value(verdict, record.value, self.format().is_some_and(is_link), out);
            }
        }
        if linked::EVALUATOR && self.code() == Code::OneOf && detail > 1 {
            out.text(", which fits ");
            out.number(detail);
            out.text(" of them");
        }
        #[cfg(feature = "guards")]
        if matches!(self.code(), Code::Path | Code::Url | Code::Email | Code::SafeAs)
            && let Some(reason) =
                u8::try_from(detail).ok().and_then(crate::guard::Reason::from_code)
        {
            out.text(", and ");
            out.text(reason.describe());
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_advice(&self, suggester: &mut Suggester, out: &mut Buffer<'_>) {
        let (verdict, record) = (&self.verdict, self.record);
        let (image, token) = (verdict.tool.image, verdict.json.token(record.value));
        let text = if token.kind() == Type::String { verdict.json.text(token) } else { &[] };
        let is_empty =
            token.kind() == Type::Null || token.kind() == Type::String && text.is_empty();
        let is_number = || {
            token.has(mark::WANTS_NUMBER)
                && lex::number(text, 0).is_ok_and(|(end, _)| end == text.len())
        };
        if is_empty && token.flags & (mark::DECLARED | mark::NEEDED) == mark::DECLARED {
            out.text(" To leave it unset, omit it.");
        } else if linked::EVALUATOR && token.has(mark::NOT_JSON) {
            out.text(" It is not complete, valid JSON either; send the value itself, not text.");
        } else if token.has(mark::WANTS_CONTAINER) && lex::skip_space(text, &mut 0) | 0x20 == b'{' {
            out.text(" Send the value itself, not JSON text in a string.");
        } else if is_number()
            || token.has(mark::WANTS_BOOLEAN) && matches!(text, b"true" | b"false")
        {
            out.text(" Send it without quotes.");
        } else if matches!(self.code(), Code::Enum | Code::Const)
            && !text.is_empty()
            && let Ok(strings) = image
                .record::<Choices>(record.detail)
                .and_then(|choices| image.names(choices.strings))
            && secret::may_show(verdict, record.value)
        {
            suggester.suggest(text, strings.iter(), out);
        }
        #[cfg(feature = "advice")]
        if !text.is_empty() && self.is_about_link() && secret::may_show(verdict, record.value) {
            use Format::{Iri, IriReference, Uri, UriReference};
            // In a union, the mark alone tells which format failed.
            if let format @ (Uri | UriReference | Iri | IriReference) =
                self.format().unwrap_or(UriReference)
            {
                let is_ascii = matches!(format, Uri | UriReference);
                super::url::write_faults(text, is_ascii, matches!(format, Uri | Iri), out);
            }
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_allowed(&self, suggester: &mut Suggester, list_names: bool, out: &mut Buffer<'_>) {
        let (verdict, record) = (&self.verdict, self.record);
        let has_patterns = linked::EVALUATOR
            && self.code() == Code::AdditionalProperties
            && record.expects.is_some();
        let (json, object) = (&verdict.json, verdict.json.token(record.value).parent);
        let names = || AllowedNames::new(verdict, object, record.detail);
        // A name that was sent as well is not what was meant; a huge object is not searched for it.
        let sent_with = if json.token(object).len <= 32 { object } else { TokenId::NONE };
        let unused = names().filter(|name| {
            let member = json.member(sent_with, name);
            member.is_none_or(|member| linked::POLICY && json.token(member).is_default())
        });
        if !cfg_select! { feature = "advice" => { self.write_where_it_belongs(out) } _ => { false } }
        {
            suggester.suggest(json.key(json.token(record.value)), unused, out);
        }
        if list_names && names().next().is_some() {
            out.text(" Allowed: ");
            echo::list(names(), out);
            out.text(if has_patterns { ", and " } else { "." });
        } else if list_names {
            out.text(if has_patterns { " Allowed: " } else { " No fields are allowed here." });
        }
        if list_names && has_patterns {
            sentence(self.text(record.expects), out);
        }
    }

    /// The hint of the field itself, or else of the nearest around it.
    fn write_hint(&self, out: &mut Buffer<'_>) {
        if !linked::HINTS || !self.verdict.tool.record.policy.is_some() {
            return;
        }
        let rest = self.rest().first().map(|segment| self.text(segment.name));
        let (call, absent) = ((self.verdict.tool, &self.verdict.json), self.absent().or(rest));
        if let Some(field) = field_around(call, self.record.value, absent, HAS_HINT) {
            out.text(" ");
            sentence(self.text(field.hint), out);
        }
    }
}

fn is_link(format: Format) -> bool {
    use Format::{Iri, IriReference, Uri, UriReference, UriTemplate};
    matches!(format, Uri | UriReference | UriTemplate | Iri | IriReference)
}
