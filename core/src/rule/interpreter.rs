//! Reads values out of the documents, and lends the heap: the scratch that follows the slots.

use super::code::{LONGEST_NUMBER, mode, split_name};
use super::place;
use super::value::{SHORT_INT, kind, short_int};
use super::{Interruption, RuleInputs, RuleValue, RunError, RunErrorKind, cost};
use crate::json::lex::same_bytes;
use crate::json::{Json, Offset, Token, TokenId, Type, mark, widen};
use crate::{Budget, Limit};

/// `{}`, so that `has(caller.id)` is false, and no error, where there is no caller.
const EMPTY_OBJECT: Json<'_> = Json::new(
    &[],
    &[Token { flags: Type::Object as u32, start: Offset::MAX, ..Token::EMPTY }],
    &[],
);

/// Its mark stops any rule that reads it.
const NOT_LOOKED_UP: Json<'_> =
    Json::new(&[], &[Token { flags: mark::FAULTY, ..Token::EMPTY }], &[]);

/// What values can point into.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) inputs: &'a RuleInputs<'a>,
    pub(super) pool: &'a [u8],
}

impl<'a> Sources<'a> {
    #[inline]
    pub(super) fn document(self, place: u8) -> &'a Json<'a> {
        match place {
            place::ARGUMENTS => &self.inputs.arguments,
            place::CALLER if self.inputs.caller.tokens.is_empty() => &EMPTY_OBJECT,
            place::CALLER => &self.inputs.caller,
            _ if self.inputs.unasked.unbounded_shr((place - place::RECORDS).into()) & 1 != 0 => {
                &NOT_LOOKED_UP
            }
            _ => {
                self.inputs.records.get(usize::from(place - place::RECORDS)).unwrap_or(&Json::NULL)
            }
        }
    }

    /// The token of a container that lies in a document.
    #[inline]
    pub(super) fn token(self, container: RuleValue) -> &'a Token {
        self.document(container.place()).token(TokenId::of(container.start()))
    }

    /// The bytes of a string, or of a number that is still text.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn text<'t>(self, value: RuleValue, heap: &'t [u32]) -> &'t [u8]
    where
        'a: 't,
    {
        let (start, len) = (value.start(), value.count());
        let bytes = match value.place() {
            place::POOL => self.pool,
            place::HEAP => bytemuck::try_cast_slice(heap).unwrap_or_default(),
            place => {
                let (start, len) = (start as Offset, len as Offset);
                let token = Token { flags: value.head as u32 >> 16, start, len, ..Token::EMPTY };
                return self.document(place).text(&token);
            }
        };
        bytes.get(start as usize..).and_then(|rest| rest.get(..len as usize)).unwrap_or_default()
    }
}

/// What a message must not read.
#[cfg(feature = "extended-rules")]
#[derive(Clone, Copy)]
pub struct Secrets<'a> {
    /// Whether a member with this name is secret.
    pub by_name: &'a dyn Fn(&[u8]) -> bool,
    /// Whether this string of a document holds a secret.
    pub by_text: &'a dyn Fn(&[u8]) -> bool,
}

/// The state of a run, apart from its slots.
pub(super) struct Interpreter<'a> {
    pub(super) sources: Sources<'a>,
    pub(super) heap: &'a mut [u32],
    /// The words of the heap that are in use.
    pub(super) top: usize,
    pub(super) budget: &'a mut Budget,
    /// Once set, no further instruction runs, and this is the result.
    pub(super) stopped: Option<Interruption>,
    /// Set for a message, whose program reads every member by an index.
    #[cfg(feature = "extended-rules")]
    pub(super) secrets: Option<Secrets<'a>>,
}

impl Interpreter<'_> {
    #[inline(never)]
    pub(super) fn text(&self, value: RuleValue) -> &[u8] {
        self.sources.text(value, self.heap)
    }

    /// Copies `words` to the top of the heap, and gives their index.
    pub(super) fn push<const N: usize>(&mut self, words: [u32; N]) -> Result<u32, Limit> {
        let at = self.top;
        *self.words(at).ok_or(Limit::Workspace)? = words;
        self.top += N;
        Ok(at as u32)
    }

    pub(super) fn words<const N: usize>(&mut self, at: usize) -> Option<&mut [u32; N]> {
        self.heap.get_mut(at..)?.first_chunk_mut()
    }

    /// Makes a fault a value, which logic may yet absorb, and ends the run for any other stop. The
    /// busiest paths give a bare value this way, since a `Result` would pass through memory.
    #[cold]
    #[inline(never)]
    pub(super) fn halt(&mut self, stop: Interruption) -> RuleValue {
        if let Interruption::Error(fault) = stop {
            return RuleValue::error(fault);
        }
        self.stopped.get_or_insert(stop);
        RuleValue::NULL
    }

    #[inline]
    pub(super) fn value_or_halt(&mut self, result: Result<RuleValue, Interruption>) -> RuleValue {
        result.unwrap_or_else(|stop| self.halt(stop))
    }

    /// The value of a token of `json`, the document at `place`.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn load(
        &mut self,
        json: &Json<'_>,
        place: u8,
        id: TokenId,
        token: &Token,
    ) -> RuleValue {
        if token.has(mark::FAULTY) {
            return self.halt(Interruption::Skipped);
        }
        match token.kind() {
            Type::Null => RuleValue::NULL,
            Type::Boolean => RuleValue::bool(token.has(mark::TRUE)),
            #[cfg(feature = "extended-rules")]
            Type::String if self.secrets.is_some_and(|test| (test.by_text)(json.text(token))) => {
                RuleValue::error(RunErrorKind::Secret.into())
            }
            Type::String => spelling(place, token.flags, token.start, token.len),
            Type::Array => RuleValue::at(kind::LIST, place, id.word(), widen(token.len)),
            Type::Object => RuleValue::at(kind::MAP, place, id.word(), widen(token.len)),
            Type::Number if token.has(mark::PLAIN) && widen(token.len) <= SHORT_INT => {
                match self.budget.spend(token.len.into()) {
                    Ok(()) => RuleValue::int(short_int(json.text(token))),
                    Err(limit) => self.halt(limit.into()),
                }
            }
            Type::Number => self.load_spelt(spelling(place, token.flags, token.start, token.len)),
        }
    }

    /// [`Self::load`], for paths where size matters more than speed.
    #[inline(never)]
    pub(super) fn load_id(&mut self, place: u8, id: TokenId) -> Result<RuleValue, Interruption> {
        let json = self.sources.document(place);
        let value = self.load(json, place, id, json.token(id));
        self.stopped.map_or(Ok(value), Err)
    }

    #[inline(never)]
    pub(super) fn load_spelt(&mut self, text: RuleValue) -> RuleValue {
        if text.count() as usize > LONGEST_NUMBER {
            return RuleValue::error(RunErrorKind::LongNumber.into());
        }
        match self.decimal(text) {
            Ok(spelt) if spelt.is_integer() => {
                spelt.to_i64().map_or(text.with_kind(kind::HUGE), RuleValue::int)
            }
            Ok(_) => text.with_kind(kind::DECIMAL),
            Err(limit) => self.halt(limit.into()),
        }
    }

    /// Follows `path` from an object of a document. A fault names the instruction at offset `at`.
    #[inline(never)]
    pub(super) fn follow(
        &mut self,
        from: RuleValue,
        path: &[u8],
        flags: u8,
        at: usize,
    ) -> RuleValue {
        let json = self.sources.document(from.place());
        let mut id = TokenId::of(from.start());
        let mut token = json.token(id);
        let mut path = split_name(path).map_or(&[][..], |(_label, names)| names);
        let mut names = 1_u8;
        while let Some((name, rest)) = split_name(path) {
            if token.flags & (mark::TYPE | mark::FAULTY) != Type::Object as u32 {
                return self.halt(match token.kind() {
                    _ if token.has(mark::FAULTY) => Interruption::Skipped,
                    Type::Null => {
                        Interruption::Error(RunError::in_path(RunErrorKind::Null, at, names))
                    }
                    _ => Interruption::Error(RunError::in_path(RunErrorKind::WrongType, at, names)),
                });
            }
            (path, names) = (rest, names.wrapping_add(1));
            let (found, steps) = find_member(json, token, name);
            if let Err(limit) = self.budget.spend(steps) {
                return self.halt(limit.into());
            }
            match found {
                Some(member) => (id, token) = member,
                None if token.has(mark::INCOMPLETE) => return self.halt(Interruption::Skipped),
                None if flags & mode::PRESENCE != 0 && path.is_empty() => {
                    return RuleValue::bool(false);
                }
                None => {
                    return RuleValue::error(RunError::in_path(RunErrorKind::Absent, at, names));
                }
            }
        }
        if flags & mode::PRESENCE != 0 && !token.has(mark::FAULTY) {
            return RuleValue::bool(token.kind() != Type::Null);
        }
        self.load(json, from.place(), id, token)
    }

    /// Stops the run if `value` is a container that cannot be used as a whole.
    pub(super) fn require_whole(&self, value: RuleValue) -> Result<(), Interruption> {
        let failed_schema = value.is_container()
            && value.is_in_document()
            && self.sources.token(value).has(mark::HOLDS_FAULT | mark::INCOMPLETE);
        if failed_schema { Err(Interruption::Skipped) } else { Ok(()) }
    }
}

/// The member of `object` called `name`, and the steps that the search took. It is paid for
/// afterwards: one object is within the limits of the input.
#[inline(always)]
pub(super) fn find_member<'j>(
    json: &Json<'j>,
    object: &Token,
    name: &[u8],
) -> (Option<(TokenId, &'j Token)>, u64) {
    let (mut id, mut steps) = (TokenId(object.start), cost::VISIT);
    while let Some(token) = json.tokens.get(id.index()) {
        steps += cost::SIBLING;
        if token.key_len as usize == name.len() {
            steps += cost::SIBLING + cost::bytes(name.len());
            if same_bytes(json.key(token), name) {
                return (Some((id, token)), steps);
            }
        }
        id = token.next;
    }
    (None, steps)
}

/// A text of a document, in the buffer that `flags` give for a token's text.
#[inline]
fn spelling(place: u8, flags: u32, start: Offset, length: Offset) -> RuleValue {
    let value = RuleValue::at(kind::TEXT, place, widen(start), widen(length));
    RuleValue { head: value.head | u64::from(flags & 3 << mark::TEXT_SHIFT) << 16, ..value }
}

/// The key of a member, as a string.
#[inline]
pub(super) fn key_of(place: u8, member: &Token) -> RuleValue {
    let flags = member.flags >> (mark::KEY_SHIFT - mark::TEXT_SHIFT);
    spelling(place, flags, member.key_start, member.key_len)
}
