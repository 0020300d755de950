//! The parser: text to tokens in one loop. Parent links stand in for a stack.

use super::lex::{self, Lexer, SyntaxError, fault, skip_space};
use super::{Json, Offset, ParseError, Syntax, Tape, TextLocation, Token, TokenId, Type, mark};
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
pub(crate) struct TextSpan {
    pub(crate) source: TextLocation,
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
        let span = TextSpan { source: TextLocation::Input, start: 0, len: self.input.len() };
        self.parse_span(span, limits, scratch, budget).map(drop)
    }

    /// Parses `span` onto the end of the tape, as a value with no parent.
    pub(crate) fn parse_span(
        &mut self,
        span: TextSpan,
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
        duplicate.map_or(Ok(root), |member| Err((Syntax::DuplicateKey, member.index()).into()))
    }

    /// Checks the syntax of `span`, and counts its values. Their tokens lie past the end of the
    /// tape, with nothing decoded yet.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn scan_span(
        &mut self,
        span: TextSpan,
        limits: &Limits,
        budget: &mut Budget,
    ) -> Result<usize, ParseError> {
        budget.spend(steps::PARSE_BYTE * span.len as u64)?;
        let whole = match span.source {
            TextLocation::Input => self.input,
            TextLocation::Arena => self.arena,
            TextLocation::Image => self.image,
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
    pub(crate) fn span_of(&self, string: TokenId) -> TextSpan {
        let token = self.token(string);
        TextSpan {
            source: TextLocation::of(token.flags >> mark::TEXT_SHIFT),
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
            let span = TextSpan {
                source: TextLocation::of(token.flags >> shift),
                start: *start as usize,
                len: *len as usize,
            };
            let copy = self.own(span)?;
            let content = self.arena.get_mut(copy..copy + span.len).ok_or(Limit::Workspace)?;
            (*start, *len) = (copy as Offset, lex::unescape(content) as Offset);
            token.flags =
                token.flags & !(escaped | 3 << shift) | (TextLocation::Arena as u32) << shift;
        }
        self.update(id, |slot| *slot = token);
        Ok(())
    }

    /// Where `span` starts in the arena, after a copy unless it is there already. Decoding in place
    /// is what lets JSON text nested in JSON text do without more memory.
    fn own(&mut self, span: TextSpan) -> Result<usize, Limit> {
        let whole = match span.source {
            TextLocation::Arena => return Ok(span.start),
            TextLocation::Input => self.input,
            TextLocation::Image => self.image,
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
    source: TextLocation,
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
            let mut lexer = Lexer::new(text, at);
            read_token(&mut lexer, &mut token, in_object)
                .map_err(|syntax| syntax_fault(text, lexer.at, syntax))?;
            at = lexer.at;
            if self.source != TextLocation::Input {
                let source = self.source as u32;
                let has_text = matches!(token.kind(), Type::Number | Type::String);
                token.flags |= if in_object { source << mark::KEY_SHIFT } else { 0 };
                token.flags |= if has_text { source << mark::TEXT_SHIFT } else { 0 };
            }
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

/// Reads a member's key and colon, and then a scalar or the bracket that opens a container. The
/// token's texts are those of the input. A fault is where the lexer stops, for [`syntax_fault`] to name.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn read_token(
    lexer: &mut Lexer<'_>,
    token: &mut Token,
    is_member: bool,
) -> Result<(), Syntax> {
    if is_member {
        if lexer.skip_space() != b'"' {
            return Err(Syntax::ExpectedKey);
        }
        string(lexer, token, mark::KEY_ESCAPED)?;
        (token.key_start, token.key_len) = (token.start, token.len);
        (token.start, token.len, token.flags) = (0, 0, token.flags | mark::MEMBER);
        if lexer.skip_space() != b':' {
            return Err(Syntax::ExpectedColon);
        }
        lexer.at += 1;
    }
    let (mut byte, start) = (lexer.skip_space(), lexer.at);
    if byte == b'"' {
        token.flags |= Type::String as u32;
        string(lexer, token, mark::TEXT_ESCAPED)?;
    } else if matches!(byte, b'-'..=b'9') && !matches!(byte, b'.' | b'/') {
        token.flags |= Type::Number as u32 | if lexer.number()? { mark::PLAIN } else { 0 };
        (token.start, token.len) = (start as Offset, (lexer.at - start) as Offset);
    } else if byte | 0x20 == b'{' {
        (lexer.at, token.start) = (start + 1, TokenId::NONE.0);
        token.flags |= (if byte == b'[' { Type::Array } else { Type::Object }) as u32;
    } else {
        // The last four letters of the word, and its marks.
        let (word, flags) = match byte {
            b't' => (b"true", Type::Boolean as u32 | mark::TRUE),
            b'f' => (b"alse", Type::Boolean as u32),
            _ => (b"null", Type::Null as u32),
        };
        byte = if byte == b'f' { lexer.advance() } else { byte };
        token.flags |= flags;
        for &letter in word {
            if byte != letter {
                return Err(Syntax::ExpectedValue);
            }
            byte = lexer.advance();
        }
    }
    Ok(())
}

/// Makes the string that opens here the token's text, and marks it `escaped` if it is.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
fn string(lexer: &mut Lexer<'_>, token: &mut Token, escaped: u32) -> Result<(), Syntax> {
    lexer.at += 1;
    let start = lexer.at;
    lexer.string()?;
    (token.start, token.len) = (start as Offset, (lexer.at - start) as Offset);
    token.flags |= if lexer.surplus != 0 { escaped } else { 0 };
    lexer.at += 1;
    Ok(())
}

#[inline(always)]
pub(crate) fn closer(is_object: bool) -> u8 {
    if is_object { b'}' } else { b']' }
}

/// The fault that was met at `at`. It names `NaN` and `Infinity`, which some JSON writers emit.
#[cold]
pub(crate) fn syntax_fault(text: &[u8], at: usize, syntax: Syntax) -> SyntaxError {
    let rest = text.get(at..).unwrap_or_default();
    let name: &[u8] = if rest.first() == Some(&b'N') { b"NaN" } else { b"Infinity" };
    let is_named =
        matches!(syntax, Syntax::ExpectedValue | Syntax::BadNumber) && lex::starts_with(rest, name);
    fault(text, at, if is_named { Syntax::NotFinite } else { syntax })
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
