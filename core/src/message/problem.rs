//! One problem in words: what is allowed, what came, and what was probably meant.

use super::allowed::AllowedNames;
use super::suggestion::Suggester;
use super::{counted, echo, path};
use crate::check::{HAS_HINT, field_around};
use crate::format::Format;
use crate::image::layout::{Choices, Ref, RuleRecord};
#[cfg(feature = "device")]
use crate::image::packed::PackedNames;
use crate::json::{Token, TokenId, Type, lex, mark};
use crate::problem::{Code, ProblemRecord};
use crate::verdict::{Problem, Verdict};
use crate::{Buffer, Sink, linked, phrase};

/// Writes a text of the policy as a sentence.
fn sentence(text: &[u8], out: &mut Buffer<'_>) {
    out.put(text);
    end_sentence(text, out);
}

fn end_sentence(text: &[u8], out: &mut Buffer<'_>) {
    if !matches!(text.last(), Some(b'.' | b'!' | b'?')) {
        out.byte(b'.');
    }
}

impl<'a> Verdict<'a> {
    /// The rule that a problem comes from.
    #[inline]
    pub(super) fn rule_of(&self, record: &ProblemRecord) -> Option<&'a RuleRecord> {
        if !cfg!(feature = "rules") || !record.is(Code::Rule, Code::RuleError) {
            return None;
        }
        let tool = self.tool;
        tool.image.list(tool.policy().ok()?.rules).ok()?.get(record.context.get() as usize)
    }
}

impl<'a> Problem<'a> {
    /// Appends what is wrong and how to mend it, without the path. It takes less than
    /// [`MESSAGE_BYTES`](super::MESSAGE_BYTES).
    pub fn write_message(&self, out: &mut Buffer<'_>) {
        let (start, suggester) = (out.needed(), Suggester::new());
        ProblemLine::new(&self.verdict, self.record, &suggester).write_text(true, out);
        out.shorten(start + super::LINE_BYTES);
    }

    /// For a rule's problem, the rule's `name`, or else its place in the policy.
    pub fn rule_name(&self) -> Option<&'a str> {
        let name = self.verdict.tool.image.text(self.rule()?.name);
        str::from_utf8(name).ok().filter(|name| !name.is_empty())
    }

    #[inline]
    pub(crate) fn rule(&self) -> Option<&'a RuleRecord> {
        self.verdict.rule_of(self.record)
    }
}

trait NameList<'a>: Iterator<Item = &'a [u8]> + Clone {}
impl<'a, T: Iterator<Item = &'a [u8]> + Clone> NameList<'a> for T {}

/// One problem, while it is put into words.
pub(super) struct ProblemLine<'v, 'a> {
    pub(super) verdict: &'v Verdict<'a>,
    pub(super) record: &'v ProblemRecord,
    /// The value at fault.
    token: &'a Token,
    suggester: &'v Suggester,
}

impl<'v, 'a> ProblemLine<'v, 'a> {
    #[inline]
    pub(super) fn new(
        verdict: &'v Verdict<'a>,
        record: &'v ProblemRecord,
        suggester: &'v Suggester,
    ) -> Self {
        Self { verdict, record, token: verdict.json.token(record.value), suggester }
    }

    /// Writes its path, and then its text.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn write(&self, out: &mut Buffer<'_>) {
        let (verdict, record) = (self.verdict, self.record);
        if verdict.rule_of(record).is_none_or(|rule| rule.field.is_some()) {
            let (rest, absent) = (path::rest(verdict, record), path::absent(verdict, record));
            path::write_readable(verdict, record.value, rest, absent, out);
            out.say(phrase::COLON);
        }
        self.write_text(false, out);
        if record.count > 1 {
            out.say(phrase::THE_SAME_GOES_FOR);
            counted(record.count as usize - 1, "more item", out);
            out.byte(b'.');
        }
    }

    /// The names that an object allows are listed once, with its first unknown field.
    fn is_first_of_its_object(&self) -> bool {
        let first = self.verdict.records.iter().find(|other| {
            other.is_unknown_field()
                && other.detail.get() == self.record.detail.get()
                && self.verdict.json.token(other.value).parent == self.token.parent
        });
        first.is_some_and(|first| core::ptr::eq(first, self.record))
    }

    #[inline(always)]
    fn is(&self, code: Code) -> bool {
        self.record.is(code, code)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn text(&self, at: Ref) -> &'a [u8] {
        self.verdict.tool.image.text(at)
    }

    #[cfg(feature = "advice")]
    fn is_about_link(&self) -> bool {
        let is_union = self.record.is(Code::AnyOf, Code::OneOf);
        self.wants_link() || is_union && self.token.has(mark::WANTS_URI)
    }

    /// The code of the format that the value failed.
    fn format_code(&self) -> Option<u8> {
        self.is(Code::Format).then(|| self.text(self.record.detail))?.first().copied()
    }

    fn wants_link(&self) -> bool {
        use Format::{Iri, IriReference, Uri, UriReference, UriTemplate};
        const LINKS: u32 = 1 << Uri as u8
            | 1 << UriReference as u8
            | 1 << UriTemplate as u8
            | 1 << Iri as u8
            | 1 << IriReference as u8;
        self.format_code().is_some_and(|code| LINKS >> (code % 32) & 1 != 0)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_expects(&self, out: &mut Buffer<'_>) {
        self.verdict.tool.image.write_quoting(self.record.expects, out);
    }

    #[inline(always)]
    fn write_condition(&self, out: &mut Buffer<'_>) {
        if linked::EVALUATOR && self.record.context.is_some() {
            out.byte(b' ');
            out.put(self.text(self.record.context));
        }
    }

    /// A text that stands alone lists the allowed names itself.
    fn write_text(&self, stands_alone: bool, out: &mut Buffer<'_>) {
        let (record, code) = (self.record, self.record.code());
        let has_condition = linked::EVALUATOR && record.context.is_some();
        match code {
            _ if record.is_missing_field() => {
                out.say(phrase::REQUIRED);
                self.write_condition(out);
                if !self.text(record.expects).is_empty() {
                    out.say(phrase::SEMICOLON);
                    out.say(phrase::MUST_BE);
                    self.write_expects(out);
                }
                out.byte(b'.');
                #[cfg(feature = "advice")]
                self.write_where_it_went(self.text(record.detail), out);
            }
            _ if record.is_unknown_field() => {
                out.say(phrase::UNKNOWN_FIELD);
                self.write_condition(out);
                if linked::EVALUATOR && code == Code::UnknownField && record.expects.is_some() {
                    out.text(" here: it belongs to a form that this object does not fit, where it must be ");
                    self.write_expects(out);
                }
                out.byte(b'.');
                self.write_names(stands_alone, out);
            }
            Code::Forbidden if linked::EVALUATOR => {
                out.text("not allowed");
                self.write_condition(out);
                out.text(if record.value == TokenId::ROOT { "." } else { "; leave it out." });
            }
            Code::PropertyNames if linked::EVALUATOR => {
                out.text("this key is not allowed");
                self.write_condition(out);
                out.text("; each key must be ");
                self.write_expects(out);
                end_sentence(self.text(record.expects), out);
            }
            #[cfg(any(feature = "guards", feature = "rules"))]
            Code::Ambiguous if linked::POLICY && record.detail.is_some() => {
                out.text("unknown field that differs only in letter case, _ or - from ");
                echo::quoted(self.text(record.detail), out);
                out.text(". Use that spelling, once.");
            }
            #[cfg(any(feature = "guards", feature = "rules"))]
            Code::Ambiguous if linked::POLICY => {
                let text = self.verdict.json.text(self.token);
                out.text("is JSON text inside a string. Send ");
                out.text(match lex::skip_space(text, &mut 0) {
                    b'n' => "null itself, or other text.",
                    _ => "the array or object itself.",
                });
            }
            #[cfg(feature = "rules")]
            Code::NotFound | Code::Rule | Code::RuleError => self.write_rule(out),
            _ => {
                if linked::EVALUATOR && code == Code::Not {
                    out.text("must not be ");
                } else {
                    out.say(phrase::MUST_BE);
                }
                self.write_expects(out);
                if has_condition {
                    out.byte(b',');
                }
                self.write_condition(out);
                let may_show = self.write_received(out);
                self.write_advice(may_show, out);
            }
        }
        self.write_hint(out);
    }

    #[cfg(feature = "rules")]
    fn write_rule(&self, out: &mut Buffer<'_>) {
        let (record, said) = (self.record, self.text(self.record.expects));
        let Some(rule) = self.verdict.rule_of(record) else {
            // Only the gate has lookups.
            if linked::EVALUATOR {
                out.text("no ");
                out.put(said);
                out.text(" was found for ");
                if cfg!(feature = "extended-rules") && self.token.is_container() {
                    return out.text("it.");
                }
                echo::value(self.verdict, record.value, false, out);
                out.byte(b'.');
            }
            return;
        };
        #[cfg(feature = "extended-rules")]
        let room = &mut [0; crate::image::layout::LONGEST_RULE_MESSAGE + 1];
        #[cfg(feature = "extended-rules")]
        let said = self.computed_message(room).unwrap_or(said);
        let fault =
            self.is(Code::RuleError).then(|| crate::rule::RunError::unpack(record.detail.get()));
        let is_shown = rule.field.is_some()
            && path::rest(self.verdict, record).is_empty()
            && !self.token.is_container();
        if is_shown {
            out.put(said.strip_suffix(b".").unwrap_or(said));
            self.write_received(out);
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
        let start = self.record.detail.get().checked_sub(1).filter(|_| self.is(Code::Rule))?;
        let (length, rest) = self.verdict.json.arena.get(start as usize..)?.split_first_chunk()?;
        let text = rest.get(..u16::from_le_bytes(*length).into())?;
        let (most, mut out) = (room.len().saturating_sub(1), Buffer::new(room));
        for (index, piece) in text.split(|byte| *byte == b'"').enumerate() {
            out.text(if index > 0 { "\"" } else { "" });
            echo::escaped(piece, &mut piece.len(), &mut out);
        }
        out.shorten(most);
        out.finish()
    }

    /// Ends a sentence with what came, and says whether that is a string that may be hinted at.
    #[cfg_attr(target_os = "none", inline(never))]
    fn write_received(&self, out: &mut Buffer<'_>) -> bool {
        let mut may_show = false;
        out.say(phrase::SEMICOLON);
        if self.is(Code::UniqueItems) {
            out.say(phrase::ITEM_AT);
            out.count(self.record.detail.get() as usize);
            out.say(phrase::REPEATS);
        } else {
            may_show = self.write_value(out);
        }
        out.byte(b'.');
        may_show
    }

    fn write_value(&self, out: &mut Buffer<'_>) -> bool {
        let (verdict, record, token) = (self.verdict, self.record, self.token);
        let (length, detail) = (token.len as usize, record.detail.get() as usize);
        let mut line = core::iter::once(record.value).chain(verdict.json.ancestors(record.value));
        let is_default = linked::POLICY
            && line.any(|id| {
                verdict.json.token(id).flags & (mark::IMPLIED | mark::NEEDED) == mark::IMPLIED
            });
        if is_default {
            out.text("left out, it defaults to ")
        } else {
            out.say(phrase::RECEIVED)
        }
        let mut may_show = false;
        if record.is(Code::MinLength, Code::MaxLength) {
            counted(lex::count_characters(verdict.json.text(token)), "character", out);
        } else if record.is(Code::MinItems, Code::MaxItems) {
            counted(length, "item", out);
        } else if self.is(Code::MaxBytes) && length > detail {
            counted(length, "byte", out);
        } else if linked::EVALUATOR && record.is(Code::MinProperties, Code::MaxProperties) {
            counted(length, "field", out);
        } else if linked::EVALUATOR && self.is(Code::Contains) {
            counted(detail, "such item", out);
        } else {
            may_show = echo::value(verdict, record.value, self.wants_link(), out);
        }
        if linked::EVALUATOR && self.is(Code::OneOf) && detail > 1 {
            out.text(", which fits ");
            out.count(detail);
            out.text(" of them");
        }
        #[cfg(feature = "guards")]
        if record.is(Code::Path, Code::SafeAs)
            && let Some(reason) =
                u8::try_from(detail).ok().and_then(crate::guard::Reason::from_code)
        {
            out.text(", and ");
            out.text(reason.describe());
        }
        may_show
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_advice(&self, may_show: bool, out: &mut Buffer<'_>) {
        let (verdict, record, token) = (self.verdict, self.record, self.token);
        let is_string = token.is(Type::String);
        let text = if is_string { verdict.json.text(token) } else { &[] };
        let is_unset = text.is_empty() && (is_string || token.is(Type::Null));
        let is_number = || {
            let mut lexer = lex::Lexer::new(text, 0);
            token.has(mark::WANTS_NUMBER) && lexer.number().is_ok() && lexer.at == text.len()
        };
        let is_boolean = || lex::same_bytes(text, b"true") || lex::same_bytes(text, b"false");
        if is_unset && token.flags & (mark::DECLARED | mark::NEEDED) == mark::DECLARED {
            out.say(phrase::OMIT_IT);
        } else if linked::EVALUATOR && token.has(mark::NOT_JSON) {
            out.text(" It is not complete, valid JSON either; send the value itself, not text.");
        } else if token.has(mark::WANTS_CONTAINER) && lex::starts_container(text) {
            out.say(phrase::SEND_THE_VALUE_ITSELF);
        } else if is_number() || token.has(mark::WANTS_BOOLEAN) && is_boolean() {
            out.say(phrase::SEND_WITHOUT_QUOTES);
        } else if record.is(Code::Const, Code::Enum) && !text.is_empty() && may_show {
            self.suggest_choice(text, out);
        }
        #[cfg(feature = "advice")]
        if !text.is_empty() && self.is_about_link() && may_show {
            use Format::{Iri, IriReference, Uri, UriReference};
            // In a union, the mark alone tells which format failed.
            if let format @ (Uri | UriReference | Iri | IriReference) =
                self.format_code().and_then(Format::from_code).unwrap_or(UriReference)
            {
                let is_ascii = matches!(format, Uri | UriReference);
                super::url::write_faults(text, is_ascii, matches!(format, Uri | Iri), out);
            }
        }
    }

    #[inline(always)]
    fn suggest_choice(&self, text: &[u8], out: &mut Buffer<'_>) {
        let tool = &self.verdict.tool;
        #[cfg(feature = "device")]
        if tool.is_decoded() {
            self.suggester.suggest(text, PackedNames::new(self.text(self.record.detail), 0), out);
            return;
        }
        let Ok(choices) = tool.image.record::<Choices>(self.record.detail) else { return };
        let names = tool.image.entries(choices.strings).iter().map(|entry| self.text(entry.name));
        self.suggester.suggest(text, names, out);
    }

    /// For an unknown field, says what it was meant to be, and what its object allows.
    #[inline(always)]
    fn write_names(&self, stands_alone: bool, out: &mut Buffer<'_>) {
        let table = self.record.detail;
        #[cfg(feature = "device")]
        if self.verdict.tool.is_decoded() {
            let names =
                PackedNames::new(self.text(table), size_of::<crate::image::decoding::Slot>());
            return self.write_from(&names, stands_alone, out);
        }
        self.write_from(
            &AllowedNames::new(self.verdict, self.token.parent, table),
            stands_alone,
            out,
        );
    }

    #[inline(always)]
    fn write_from(&self, names: &impl NameList<'a>, stands_alone: bool, out: &mut Buffer<'_>) {
        self.suggest_name(names, out);
        if stands_alone || self.is_first_of_its_object() {
            self.write_allowed(names, out);
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn suggest_name(&self, names: &impl NameList<'a>, out: &mut Buffer<'_>) {
        #[cfg(feature = "advice")]
        if self.write_where_it_belongs(out) {
            return;
        }
        let unused = names.clone().filter(|name| !self.was_sent_too(name));
        self.suggester.suggest(self.verdict.json.key(self.token), unused, out);
    }

    /// A name that was sent as well is not what was meant; a huge object is not searched for it.
    #[cfg_attr(target_os = "none", inline(never))]
    fn was_sent_too(&self, name: &[u8]) -> bool {
        let json = &self.verdict.json;
        let object = json.token(self.token.parent);
        object.len <= 32 && json.has_sent_member(object, name)
    }

    #[cfg_attr(target_os = "none", inline(never))]
    fn write_allowed(&self, names: &impl NameList<'a>, out: &mut Buffer<'_>) {
        let record = self.record;
        let has_patterns =
            linked::EVALUATOR && self.is(Code::AdditionalProperties) && record.expects.is_some();
        let has_names = names.clone().next().is_some();
        if !has_names && !has_patterns {
            return out.say(phrase::NO_FIELDS_ALLOWED);
        }
        out.say(phrase::ALLOWED);
        echo::list(names.clone(), out);
        if !has_patterns {
            return out.byte(b'.');
        }
        out.text(if has_names { ", and " } else { "" });
        sentence(self.text(record.expects), out);
    }

    /// The hint of the field itself, or else of the nearest around it.
    fn write_hint(&self, out: &mut Buffer<'_>) {
        if !linked::HINTS || !self.verdict.tool.record.policy.is_some() {
            return;
        }
        let rest =
            path::rest(self.verdict, self.record).first().map(|segment| self.text(segment.name));
        let absent = path::absent(self.verdict, self.record).or(rest);
        let call = (self.verdict.tool, &self.verdict.json);
        if let Some(field) = field_around(call, self.record.value, absent, HAS_HINT) {
            out.text(" ");
            sentence(self.text(field.hint), out);
        }
    }
}
