//! Reads values out of the documents, and lends the heap: the scratch that follows the slots.

use super::code::{Instruction, LONGEST_NUMBER, mode, place, split_name};
use super::value::kind;
use super::{Facts, Fault, Reason, Stop, Value, cost, number};
use crate::json::{Json, Token, TokenId, Type, mark};
use crate::{Budget, Limit};

/// `{}`, so that `has(caller.id)` is false, and no error, where there is no caller.
const NOBODY: Json<'_> =
    Json::new(&[], &[Token { flags: Type::Object as u32, start: u32::MAX, ..Token::EMPTY }], &[]);

/// What values can point into.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) facts: &'a Facts<'a>,
    pub(super) pool: &'a [u8],
}

impl<'a> Sources<'a> {
    #[inline]
    pub(super) fn document(self, place: u8) -> &'a Json<'a> {
        match place {
            place::ARGUMENTS => &self.facts.arguments,
            place::CALLER if self.facts.caller.tokens.is_empty() => &NOBODY,
            place::CALLER => &self.facts.caller,
            _ => self.facts.records.get(usize::from(place - place::RECORDS)).unwrap_or(&Json::NULL),
        }
    }

    /// The token of a container that lies in a document.
    #[inline]
    pub(super) fn token(self, container: Value) -> &'a Token {
        self.document(container.place()).token(TokenId(container.start()))
    }

    /// The bytes of a string, or of a number that is still text.
    #[inline]
    pub(super) fn text<'t>(self, value: Value, heap: &'t [u32]) -> &'t [u8]
    where
        'a: 't,
    {
        let (start, len) = (value.start(), value.count);
        let bytes = match value.place() {
            place::POOL => self.pool,
            place::HEAP => bytemuck::try_cast_slice(heap).unwrap_or_default(),
            place => {
                let token = Token { flags: value.tag >> 16, start, len, ..Token::EMPTY };
                return self.document(place).text(&token);
            }
        };
        bytes.get(start as usize..).and_then(|rest| rest.get(..len as usize)).unwrap_or_default()
    }
}

/// The state of a run, apart from its slots.
pub(super) struct Memory<'a> {
    pub(super) sources: Sources<'a>,
    pub(super) heap: &'a mut [u32],
    /// The words of the heap that are in use.
    pub(super) top: usize,
    pub(super) budget: &'a mut Budget,
}

impl Memory<'_> {
    #[inline]
    pub(super) fn text(&self, value: Value) -> &[u8] {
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

    /// The value of a token.
    #[inline(always)]
    pub(super) fn load(&mut self, place: u8, id: TokenId, token: &Token) -> Result<Value, Stop> {
        sound(token)?;
        Ok(match token.kind() {
            Type::Null => Value::NULL,
            Type::Boolean => Value::bool(token.has(mark::TRUE)),
            Type::String => spelling(place, token.flags, token.start, token.len),
            Type::Array => Value::at(kind::LIST, place, id.0, token.len),
            Type::Object => Value::at(kind::MAP, place, id.0, token.len),
            Type::Number => {
                let text = self.sources.document(place).text(token);
                match number::short_int(text).filter(|_| token.has(mark::PLAIN)) {
                    Some(int) => {
                        self.budget.spend(text.len() as u64)?;
                        Value::int(int)
                    }
                    None => {
                        self.load_spelt(spelling(place, token.flags, token.start, token.len))?
                    }
                }
            }
        })
    }

    /// [`Self::load`], for paths where size matters more than speed.
    #[inline(never)]
    pub(super) fn load_id(&mut self, place: u8, id: TokenId) -> Result<Value, Stop> {
        self.load(place, id, self.sources.document(place).token(id))
    }

    #[inline(never)]
    fn load_spelt(&mut self, text: Value) -> Result<Value, Limit> {
        if text.count as usize > LONGEST_NUMBER {
            return Ok(Value::error(Reason::LongNumber.into()));
        }
        let spelt = self.decimal(text)?;
        Ok(match spelt.is_integer() {
            true => spelt.to_i64().map_or(text.with_kind(kind::HUGE), Value::int),
            false => text.with_kind(kind::DECIMAL),
        })
    }

    /// The member of `object` called `name`.
    #[inline(always)]
    pub(super) fn member<'j>(
        json: &Json<'j>,
        object: &Token,
        name: &[u8],
        budget: &mut Budget,
    ) -> Result<Option<(TokenId, &'j Token)>, Stop> {
        let (mut id, mut steps) = (TokenId(object.start), cost::VISIT);
        // The search is paid for when it ends: one object is within the limits of the input.
        let found = loop {
            let Some(token) = json.tokens.get(id.index()) else { break None };
            steps += cost::SIBLING;
            if token.key_len as usize == name.len() {
                steps += cost::SIBLING + cost::bytes(name.len());
                if same_bytes(json.key(token), name) {
                    break Some((id, token));
                }
            }
            id = token.next;
        };
        budget.spend(steps)?;
        if found.is_none() && object.has(mark::INCOMPLETE) {
            return Err(Stop::Skipped);
        }
        Ok(found)
    }

    /// Follows the path of the instruction at offset `at`, from the token `id`.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        place: u8,
        mut id: TokenId,
        instruction: &Instruction<'_>,
        at: usize,
    ) -> Result<Value, Stop> {
        let json = self.sources.document(place);
        let mut token = json.token(id);
        let mut path = split_name(instruction.payload).map_or(&[][..], |(_label, names)| names);
        let asks_presence = instruction.mode & mode::PRESENCE != 0;
        let mut names = 1_u8;
        while let Some((name, rest)) = split_name(path) {
            sound(token)?;
            if token.flags & mark::TYPE != Type::Object as u32 {
                let is_null = token.kind() == Type::Null;
                let reason = if is_null { Reason::Null } else { Reason::WrongType };
                return Ok(Value::error(Fault::in_path(reason, at, names)));
            }
            (path, names) = (rest, names.wrapping_add(1));
            match Self::member(json, token, name, self.budget)? {
                Some(member) => (id, token) = member,
                None if asks_presence && path.is_empty() => return Ok(Value::bool(false)),
                None => return Ok(Value::error(Fault::in_path(Reason::Absent, at, names))),
            }
        }
        if asks_presence {
            return sound(token).map(|()| Value::bool(token.kind() != Type::Null));
        }
        self.load(place, id, token)
    }

    /// Stops the run if `value` is a container that cannot be used as a whole.
    pub(super) fn require_whole(&self, value: Value) -> Result<(), Stop> {
        let is_spoilt = value.is_container()
            && value.is_in_document()
            && self.sources.token(value).has(mark::HOLDS_FAULT | mark::INCOMPLETE);
        if is_spoilt { Err(Stop::Skipped) } else { Ok(()) }
    }
}

#[inline]
pub(super) fn sound(token: &Token) -> Result<(), Stop> {
    if token.has(mark::FAULTY) { Err(Stop::Skipped) } else { Ok(()) }
}

/// A text of a document, in the buffer that `flags` give for a token's text.
#[inline]
fn spelling(place: u8, flags: u32, start: u32, length: u32) -> Value {
    let value = Value::at(kind::TEXT, place, start, length);
    Value { tag: value.tag | (flags & 3 << mark::TEXT_SHIFT) << 16, ..value }
}

/// The key of a member, as a string.
#[inline]
pub(super) fn key_of(place: u8, member: &Token) -> Value {
    let flags = member.flags >> (mark::KEY_SHIFT - mark::TEXT_SHIFT);
    spelling(place, flags, member.key_start, member.key_len)
}

/// `a == b`, without a call for the short texts that keys and names mostly are.
#[inline(always)]
pub(super) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            _ if cfg!(target_os = "none") => a == b,
            2..4 => ends_agree::<2>(a, b),
            4..8 => ends_agree::<4>(a, b),
            8..=16 => ends_agree::<8>(a, b),
            _ => a == b,
        }
}
