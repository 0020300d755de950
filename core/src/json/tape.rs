//! The parsed form of JSON: one token for each value, linked to its parent and next sibling.
//!
//! Links let every traversal run without a stack, and let a repair replace, add or drop a value
//! without moving the others. A child always comes after its parent. Text is not copied: a token
//! points into the input, unless it had escapes and was decoded into the arena.

use bytemuck::{Pod, Zeroable};

use crate::Limit;
use crate::memory::or_rarely;

/// A place or a length within one call: 32 bits, or 16 without the feature `wide`.
pub type Offset = cfg_select! { feature = "wide" => { u32 } _ => { u16 } };

/// What fills a 32-bit word after a [`TokenId`].
pub(crate) type Padding = [u8; 4 - size_of::<TokenId>()];

#[inline(always)]
#[allow(clippy::unnecessary_cast, reason = "an offset may be narrower")]
pub(crate) const fn widen(offset: Offset) -> u32 {
    offset as u32
}

/// The size of a [`Token`] without the feature `wide`.
pub(crate) const NARROW_TOKEN_BYTES: usize = 16;
const _: () = assert!(cfg!(feature = "wide") || size_of::<Token>() == NARROW_TOKEN_BYTES);

/// The place of a token on its tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct TokenId(pub Offset);

impl TokenId {
    /// The first value parsed.
    pub const ROOT: Self = Self(0);
    /// No token.
    pub const NONE: Self = Self(Offset::MAX);

    /// The token that [`word`](Self::word) stands for.
    #[inline]
    pub(crate) fn of(word: u32) -> Self {
        Self(word as Offset)
    }

    #[inline]
    pub(crate) fn word(self) -> u32 {
        widen(self.0)
    }

    /// The token at `index` on its tape.
    #[inline]
    pub fn at(index: usize) -> Self {
        Self(index as Offset)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "JSON's own names")]
pub enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Where a token's text lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextLocation {
    Input,
    Arena,
    Image,
}

impl TextLocation {
    /// The source that the lowest two bits name.
    #[inline]
    pub(crate) fn of(bits: u32) -> Self {
        match bits & 3 {
            0 => Self::Input,
            1 => Self::Arena,
            _ => Self::Image,
        }
    }
}

/// The bits of [`Token::flags`]. The lowest three hold the [`Type`].
pub(crate) mod mark {
    pub(crate) const TYPE: u32 = 7;
    pub(crate) const TEXT_SHIFT: u32 = 3;
    pub(crate) const KEY_SHIFT: u32 = 5;
    /// The value is a member of an object.
    pub(crate) const MEMBER: u32 = 1 << 7;
    /// The boolean is `true`.
    pub(crate) const TRUE: u32 = 1 << 8;
    /// The number is spelt with neither fraction nor exponent.
    pub(crate) const PLAIN: u32 = 1 << 9;
    /// The value is a schema default that rules see but the handler does not get.
    pub(crate) const IMPLIED: u32 = 1 << 10;
    /// The value failed the schema.
    pub(crate) const FAULTY: u32 = 1 << 11;
    /// Something inside the value failed the schema.
    pub(crate) const HOLDS_FAULT: u32 = 1 << 12;
    /// The object lacks a required member.
    pub(crate) const INCOMPLETE: u32 = 1 << 13;
    /// The one-pass check has found that the value passes all that can apply to it.
    #[cfg(feature = "fast")]
    pub(crate) const VOUCHED: u32 = 1 << 14;
    /// The key, or the text, has yet to be decoded. That is done before any value is evaluated, so
    /// the first can share a bit.
    pub(crate) const KEY_ESCAPED: u32 = INCOMPLETE;
    pub(crate) const TEXT_ESCAPED: u32 = 1 << 15;
    /// A schema that applies to the member's object names it.
    pub(crate) const DECLARED: u32 = 1 << 16;
    /// The member is required.
    pub(crate) const NEEDED: u32 = 1 << 17;
    /// A schema that applies to the object declares properties.
    pub(crate) const CLOSED: u32 = 1 << 18;
    /// The object may have undeclared members.
    pub(crate) const OPEN: u32 = 1 << 19;
    /// So may every object inside the value.
    pub(crate) const OPEN_INSIDE: u32 = 1 << 20;
    /// The string stands where this type is wanted, and no string is.
    pub(crate) const WANTS_ARRAY: u32 = 1 << 21;
    pub(crate) const WANTS_OBJECT: u32 = 1 << 22;
    pub(crate) const WANTS_NUMBER: u32 = 1 << 23;
    pub(crate) const WANTS_BOOLEAN: u32 = 1 << 24;
    /// Some schema takes the string as a string, so it is never decoded.
    pub(crate) const KEEP: u32 = 1 << 25;
    /// The number is forwarded as a plain integer.
    pub(crate) const WHOLE: u32 = 1 << 26;
    /// The one-pass check has found that the object lacks no required member. No object is whole, so
    /// the two share a bit, and a repair clears it.
    #[cfg(feature = "fast")]
    pub(crate) const COMPLETE: u32 = WHOLE;
    /// The object has an unknown field, so its declared names are wanted for the message.
    pub(crate) const LIST_NAMES: u32 = 1 << 27;
    /// The member has been taken out of its object.
    pub(crate) const DROPPED: u32 = 1 << 28;
    /// Only some of the call is on the tape. The root is never dropped, so the two share a bit.
    pub(crate) const PARTIAL: u32 = if cfg!(feature = "fast") { DROPPED } else { 0 };
    /// The string starts like JSON text, but is not.
    pub(crate) const NOT_JSON: u32 = 1 << 29;
    /// The value is a default, or inside one, that the call would not be valid with.
    pub(crate) const UNFIT: u32 = 1 << 30;
    /// The string is not the URI that some schema wants.
    pub(crate) const WANTS_URI: u32 = 1 << 31;
    /// The string was sent in place of a container.
    pub(crate) const WANTS_CONTAINER: u32 = WANTS_ARRAY | WANTS_OBJECT;
    /// What a pass of the evaluator leaves behind.
    pub(crate) const FINDINGS: u32 =
        FAULTY | HOLDS_FAULT | INCOMPLETE | WANTS_URI | ((LIST_NAMES << 1) - DECLARED);
    /// The bits that tell a token's place, and so outlive a change of its value.
    pub(crate) const PLACE: u32 = 3 << KEY_SHIFT | MEMBER;
}

/// One JSON value on a tape.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Token {
    pub(crate) flags: u32,
    /// Where a string or number starts; a container's first child.
    pub(crate) start: Offset,
    /// The bytes of a string or number; the children of a container.
    pub(crate) len: Offset,
    pub(crate) next: TokenId,
    pub(crate) parent: TokenId,
    /// Where a member's key starts; an item's index.
    pub(crate) key_start: Offset,
    pub(crate) key_len: Offset,
}

impl Token {
    /// A `null` that belongs nowhere, for filling lent arrays.
    pub const EMPTY: Self = Self {
        flags: 0,
        start: 0,
        len: 0,
        next: TokenId::NONE,
        parent: TokenId::NONE,
        key_start: 0,
        key_len: 0,
    };

    #[inline]
    pub(crate) fn kind(&self) -> Type {
        match self.flags & mark::TYPE {
            1 => Type::Boolean,
            2 => Type::Number,
            3 => Type::String,
            4 => Type::Array,
            5 => Type::Object,
            _ => Type::Null,
        }
    }

    #[inline(always)]
    pub(crate) fn is(&self, kind: Type) -> bool {
        self.flags & mark::TYPE == kind as u32
    }

    #[inline]
    pub(crate) fn has(&self, marks: u32) -> bool {
        self.flags & marks != 0
    }

    /// Whether it is a member that was not sent, and that a default stands for.
    #[inline]
    pub(crate) fn is_default(&self) -> bool {
        TextLocation::of(self.flags >> mark::KEY_SHIFT) == TextLocation::Image
    }

    /// Whether it is `null` or an empty string, which a model may send for "no value".
    #[inline]
    pub(crate) fn is_unset(&self) -> bool {
        self.kind() == Type::Null || self.kind() == Type::String && self.len == 0
    }

    /// Whether the one-pass check has done for this member all that testing or reporting on its
    /// object would.
    #[inline(always)]
    pub(crate) fn is_settled_member(&self) -> bool {
        cfg_select! {
            feature = "fast" => { !self.flags & (mark::VOUCHED | mark::DECLARED) == 0 }
            _ => { false }
        }
    }

    #[inline]
    pub(crate) fn is_container(&self) -> bool {
        self.flags & mark::TYPE >= Type::Array as u32
    }

    #[inline]
    pub(crate) fn first_child(&self) -> TokenId {
        if self.is_container() { TokenId(self.start) } else { TokenId::NONE }
    }
}

/// Lent memory that JSON is parsed into.
#[derive(Debug)]
pub struct Tape<'a> {
    pub(crate) input: &'a [u8],
    pub(crate) image: &'a [u8],
    pub(crate) tokens: &'a mut [Token],
    pub(crate) arena: &'a mut [u8],
    pub(crate) tokens_used: usize,
    pub(crate) arena_used: usize,
}

impl<'a> Tape<'a> {
    /// Scratch words that parsing needs for each member of the largest object.
    pub const SCRATCH_PER_MEMBER: usize = crate::sort::WORDS_PER_ENTRY;

    /// An empty tape for `input`. It never needs more than `input.len() / 2 + 1` tokens for a
    /// well-formed text, nor more than `input.len()` bytes of arena.
    #[inline]
    pub fn new(input: &'a [u8], tokens: &'a mut [Token], arena: &'a mut [u8]) -> Self {
        Self { input, image: &[], tokens, arena, tokens_used: 0, arena_used: 0 }
    }

    /// The tokens and the arena bytes in use.
    pub fn used(&self) -> (usize, usize) {
        (self.tokens_used, self.arena_used)
    }

    #[inline]
    pub(crate) fn push(&mut self, token: Token) -> Result<TokenId, Limit> {
        *self.tokens.get_mut(self.tokens_used).ok_or(Limit::Workspace)? = token;
        self.tokens_used += 1;
        Ok(TokenId((self.tokens_used - 1) as Offset))
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn token(&self, id: TokenId) -> &Token {
        or_rarely(self.tokens.get(id.index()), &Token::EMPTY)
    }

    #[inline]
    pub(crate) fn update(&mut self, id: TokenId, change: impl FnOnce(&mut Token)) {
        if let Some(token) = self.tokens.get_mut(id.index()) {
            change(token);
        }
    }

    #[inline]
    pub(crate) fn mark(&mut self, id: TokenId, marks: u32) {
        self.update(id, |token| token.flags |= marks);
    }
}
