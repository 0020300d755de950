//! The parser: text to tokens in one loop. Parent links stand in for a stack.

use super::lex::{self, SyntaxError, byte_at, fault, skip_space};
use super::{Json, Offset, ParseError, Source, Syntax, Tape, Token, TokenId, Type, mark};
use crate::sort::{self, Sorted};
use crate::{Budget, Limit, Limits, steps};

/// Up to this many members, comparing every pair of keys is cheaper than sorting.
const FEW_MEMBERS: Offset = 8;
/// Up to this many values, duplicate keys are found without scratch.
pub const FEW_VALUES: u64 = 256;

impl From<SyntaxError> for ParseError {
    fn from((syntax, offset): SyntaxError) -> Self {
        Self::Malformed(syntax, offset)
    }
}

/// A stretch of text that the tape can point into.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) source: Source,
    pub(crate) start: usize,
    pub(crate) len: usize,
}

impl Tape<'_> {
    /// Parses the input; its value is [`TokenId::ROOT`]. Duplicate keys, lone surrogates and
    /// invalid UTF-8 are refused.
    pub fn parse(
        &mut self,
        limits: &Limits,
        scratch: &mut [u32],
        budget: &mut Budget,
    ) -> Result<(), ParseError> {
        if self.input.len() > (limits.bytes as usize).min(Offset::MAX as usize) {
            return Err(Limit::Bytes.into());
        }
        let span = Span { source: Source::Input, start: 0, len: self.input.len() };
        self.parse_span(span, limits, scratch, budget).map(drop)
    }

    /// Parses `span` onto the end of the tape, as a value with no parent.
    pub(crate) fn parse_span(
        &mut self,
        span: Span,
        limits: &Limits,
        scratch: &mut [u32],
        budget: &mut Budget,
    ) -> Result<TokenId, ParseError> {
        let root = TokenId(self.tokens_used as Offset);
        let count = self.scan_span(span, limits, budget)?;
        self.tokens_used += count;
        // Backwards, so that an object's keys are decoded by the time it is reached. After a
        // duplicate the rest are still decoded, since they are in its path.
        let mut duplicate = None;
        for id in (root.0..self.tokens_used as Offset).rev().map(TokenId) {
            if self.token(id).has(mark::TEXT_ESCAPED | mark::KEY_ESCAPED) {
                self.decode(id)?;
            }
            if self.token(id).kind() == Type::Object && duplicate.is_none() {
                duplicate = duplicate_member(&self.json(), id, scratch, budget)?;
            }
        }
        duplicate.map_or(Ok(root), |member| Err((Syntax::DuplicateKey(member), span.len).into()))
    }

    /// Checks the syntax of `span`, and counts its values. Their tokens lie past the end of the
    /// tape, with nothing decoded yet.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn scan_span(
        &mut self,
        span: Span,
        limits: &Limits,
        budget: &mut Budget,
    ) -> Result<usize, ParseError> {
        budget.spend(steps::PARSE_BYTE * span.len as u64)?;
        let whole = match span.source {
            Source::Input => self.input,
            Source::Arena => self.arena,
            Source::Image => self.image,
        };
        let mut parser = Parser {
            text: whole.get(..span.start.saturating_add(span.len)).ok_or(Limit::Image)?,
            source: span.source,
            tokens: self.tokens,
            tokens_used: self.tokens_used,
        };
        let outcome = parser.run(span.start, limits);
        let count = parser.tokens_used - self.tokens_used;
        budget.spend(steps::PARSE_VALUE * count as u64)?;
        outcome.map(|()| count)
    }

    /// Where the text of a string lies.
    pub(crate) fn span_of(&self, string: TokenId) -> Span {
        let token = self.token(string);
        Span {
            source: Source::of(token.flags >> mark::TEXT_SHIFT),
            start: token.start as usize,
            len: token.len as usize,
        }
    }

    /// Replaces a token's escaped key and text with their decoded forms.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn decode(&mut self, id: TokenId) -> Result<(), Limit> {
        let mut token = *self.token(id);
        for (escaped, shift, start, len) in [
            (mark::KEY_ESCAPED, mark::KEY_SHIFT, &mut token.key_start, &mut token.key_len),
            (mark::TEXT_ESCAPED, mark::TEXT_SHIFT, &mut token.start, &mut token.len),
        ] {
            if token.flags & escaped == 0 {
                continue;
            }
            let span = Span {
                source: Source::of(token.flags >> shift),
                start: *start as usize,
                len: *len as usize,
            };
            let copy = self.own(span)?;
            let content = self.arena.get_mut(copy..copy + span.len).ok_or(Limit::Workspace)?;
            (*start, *len) = (copy as Offset, lex::unescape(content) as Offset);
            token.flags = token.flags & !(escaped | 3 << shift) | (Source::Arena as u32) << shift;
        }
        self.update(id, |slot| *slot = token);
        Ok(())
    }

    /// Where `span` starts in the arena, after a copy unless it is there already. Decoding in place
    /// is what lets JSON text nested in JSON text do without more memory.
    fn own(&mut self, span: Span) -> Result<usize, Limit> {
        let whole = match span.source {
            Source::Arena => return Ok(span.start),
            Source::Input => self.input,
            Source::Image => self.image,
        };
        let text =
            whole.get(span.start..).and_then(|rest| rest.get(..span.len)).ok_or(Limit::Image)?;
        let room =
            self.arena.get_mut(self.arena_used..).and_then(|rest| rest.get_mut(..text.len()));
        crate::sink::copy(room.ok_or(Limit::Workspace)?, text);
        self.arena_used += span.len;
        Ok(self.arena_used - span.len)
    }
}

struct Parser<'a> {
    text: &'a [u8],
    source: Source,
    tokens: &'a mut [Token],
    tokens_used: usize,
}

impl Parser<'_> {
    fn run(&mut self, mut at: usize, limits: &Limits) -> Result<(), ParseError> {
        let text = self.text;
        let (mut parent, mut previous) = (TokenId::NONE, TokenId::NONE);
        let (mut depth, mut index, mut in_object) = (0, 0, false);
        loop {
            let mut token = Token { parent, key_start: index, ..Token::EMPTY };
            if in_object {
                read_key(text, self.source, &mut at, &mut token)?;
            }
            read_value(text, self.source, &mut at, &mut token)?;
            let id = self.append(token, previous, limits)?;
            previous = id;
            if token.is_container() {
                if depth >= limits.depth {
                    return Err(Limit::Depth.into());
                }
                let is_object = token.kind() == Type::Object;
                if skip_space(text, &mut at) != closer(is_object) {
                    self.set(id, |container| container.start = id.0 + 1);
                    (parent, previous, in_object) = (id, TokenId::NONE, is_object);
                    (depth, index) = (depth + 1, 0);
                    continue;
                }
                at += 1;
            }
            loop {
                let byte = skip_space(text, &mut at);
                if depth == 0 {
                    return if at < text.len() {
                        Err((Syntax::TrailingText, at).into())
                    } else {
                        Ok(())
                    };
                }
                index += 1;
                if byte == b',' {
                    at += 1;
                    break;
                }
                if byte != closer(in_object) {
                    return Err(fault(text, at, Syntax::ExpectedComma).into());
                }
                at += 1;
                self.set(parent, |container| container.len = index);
                (previous, parent, depth) = (parent, self.get(parent).parent, depth - 1);
                // While a container is open, its `len` counts the children before the open one.
                (index, in_object) = (self.get(parent).len, self.get(previous).has(mark::MEMBER));
            }
            self.set(parent, |container| container.len = index);
        }
    }

    #[inline(always)]
    fn get(&self, id: TokenId) -> &Token {
        self.tokens.get(id.index()).unwrap_or(&Token::EMPTY)
    }

    #[inline(always)]
    fn set(&mut self, id: TokenId, change: impl FnOnce(&mut Token)) {
        if let Some(token) = self.tokens.get_mut(id.index()) {
            change(token);
        }
    }

    #[inline(always)]
    fn append(
        &mut self,
        token: Token,
        previous: TokenId,
        limits: &Limits,
    ) -> Result<TokenId, Limit> {
        let id = TokenId(self.tokens_used as Offset);
        if id.word() >= limits.values {
            return Err(Limit::Values);
        }
        *self.tokens.get_mut(self.tokens_used).ok_or(Limit::Workspace)? = token;
        self.tokens_used += 1;
        self.set(previous, |sibling| sibling.next = id);
        Ok(id)
    }
}

/// Reads a member's key and its colon.
#[inline(always)]
pub(crate) fn read_key(
    text: &[u8],
    source: Source,
    at: &mut usize,
    token: &mut Token,
) -> Result<(), ParseError> {
    if skip_space(text, at) != b'"' {
        return Err(fault(text, *at, Syntax::ExpectedKey).into());
    }
    let escaped;
    (token.key_start, token.key_len, escaped) = string(text, at)?;
    token.flags = (source as u32) << mark::KEY_SHIFT | mark::MEMBER;
    token.flags |= if escaped { mark::KEY_ESCAPED } else { 0 };
    if skip_space(text, at) != b':' {
        return Err(fault(text, *at, Syntax::ExpectedColon).into());
    }
    *at += 1;
    Ok(())
}

/// Reads a scalar, or the bracket that opens a container.
#[inline(always)]
pub(crate) fn read_value(
    text: &[u8],
    source: Source,
    at: &mut usize,
    token: &mut Token,
) -> Result<(), ParseError> {
    token.flags |= match skip_space(text, at) {
        b'"' => {
            let escaped;
            (token.start, token.len, escaped) = string(text, at)?;
            let escaped = if escaped { mark::TEXT_ESCAPED } else { 0 };
            Type::String as u32 | (source as u32) << mark::TEXT_SHIFT | escaped
        }
        b'-' | b'0'..=b'9' => {
            let (end, plain) = lex::number(text, *at).map_err(|found| not_finite(text, found))?;
            (token.start, token.len) = (*at as Offset, (end - *at) as Offset);
            *at = end;
            let plain = if plain { mark::PLAIN } else { 0 };
            Type::Number as u32 | (source as u32) << mark::TEXT_SHIFT | plain
        }
        bracket @ (b'[' | b'{') => {
            *at += 1;
            token.start = TokenId::NONE.0;
            (if bracket == b'[' { Type::Array } else { Type::Object }) as u32
        }
        b't' => word(text, at, b"true").map(|()| Type::Boolean as u32 | mark::TRUE)?,
        b'f' => word(text, at, b"false").map(|()| Type::Boolean as u32)?,
        b'n' => word(text, at, b"null").map(|()| Type::Null as u32)?,
        _ => return Err(not_finite(text, fault(text, *at, Syntax::ExpectedValue)).into()),
    };
    Ok(())
}

/// Reads the string that opens at `at`: where its content starts, its length, and whether it has
/// escapes.
#[inline(always)]
fn string(text: &[u8], at: &mut usize) -> Result<(Offset, Offset, bool), SyntaxError> {
    let start = *at + 1;
    let end = lex::string(text, start)?;
    *at = end.quote + 1;
    Ok((start as Offset, (end.quote - start) as Offset, end.is_escaped()))
}

#[inline(always)]
pub(crate) fn closer(is_object: bool) -> u8 {
    if is_object { b'}' } else { b']' }
}

#[inline(always)]
fn word(text: &[u8], at: &mut usize, word: &[u8]) -> Result<(), SyntaxError> {
    for &letter in word {
        if byte_at(text, *at) != letter {
            return Err(fault(text, *at, Syntax::ExpectedValue));
        }
        *at += 1;
    }
    Ok(())
}

/// Names `NaN` and `Infinity`, which some JSON writers emit.
#[cold]
fn not_finite(text: &[u8], found: SyntaxError) -> SyntaxError {
    let rest = text.get(found.1..).unwrap_or_default();
    let named = rest.starts_with(b"NaN") || rest.starts_with(b"Infinity");
    if named { (Syntax::NotFinite, found.1) } else { found }
}

/// A member of `object` whose key an earlier member has too.
#[cfg_attr(target_os = "none", inline(never))]
fn duplicate_member(
    json: &Json<'_>,
    object: TokenId,
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<Option<TokenId>, Limit> {
    let count = json.token(object).len;
    if count > FEW_MEMBERS && scratch.len() < count as usize * Tape::SCRATCH_PER_MEMBER {
        // Small workspaces lend no scratch for this.
        budget.spend(steps::LINK * u64::from(count) * u64::from(count))?;
    } else if count > FEW_MEMBERS {
        return Ok(match sort_members(json, object, scratch, budget)? {
            Sorted::Distinct(_) => None,
            Sorted::Equal(later) => Some(TokenId::of(later)),
        });
    }
    let mut lengths_seen = 0_u32;
    for (id, token) in json.children(object) {
        let length = 1 << (token.key_len % 32);
        if lengths_seen & length != 0 && json.member(object, json.key(token)) != Some(id) {
            return Ok(Some(id));
        }
        lengths_seen |= length;
    }
    Ok(None)
}

/// Puts the members of `object` in an order that depends on their keys alone.
pub(crate) fn sort_members<'s>(
    json: &Json<'_>,
    object: TokenId,
    scratch: &'s mut [u32],
    budget: &mut Budget,
) -> Result<Sorted<'s>, Limit> {
    let (entries, spare) = sort::halves(scratch, json.token(object).len as usize)?;
    for (entry, (id, token)) in entries.iter_mut().zip(json.children(object)) {
        *entry = [sort::hash_bytes(json.key(token)), id.word()];
    }
    sort::sort_distinct((entries, spare), budget, |a, b, budget| {
        let (a, b) = (json.key(json.token(TokenId::of(a))), json.key(json.token(TokenId::of(b))));
        budget.spend(steps::COMPARE + a.len().min(b.len()) as u64 / 8)?;
        Ok(a.cmp(b))
    })
}
