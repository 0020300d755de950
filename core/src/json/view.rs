//! Read-only access to a tape. A token that does not exist reads as `null`.

use super::{Decimal, Offset, Tape, TextLocation, Token, TokenId, Type, mark};
use crate::memory::or_rarely;

/// A parsed document, addressed by token.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    pub(crate) input: &'a [u8],
    pub(crate) image: &'a [u8],
    pub(crate) tokens: &'a [Token],
    pub(crate) arena: &'a [u8],
}

impl Tape<'_> {
    /// A read-only view of what has been parsed.
    #[inline]
    pub fn json(&self) -> Json<'_> {
        Json { input: self.input, image: self.image, tokens: self.tokens, arena: self.arena }
    }
}

impl<'a> Json<'a> {
    /// The document `null`.
    pub const NULL: Self = Self::new(&[], &[], &[]);

    /// A view of the parts that a [`Tape`](super::Tape) was made of.
    #[inline(always)]
    pub const fn new(input: &'a [u8], tokens: &'a [Token], arena: &'a [u8]) -> Self {
        Self { input, image: &[], tokens, arena }
    }

    /// The whole document.
    #[inline]
    pub fn root(&self) -> Value<'a> {
        self.value(TokenId::ROOT)
    }

    /// The value at `id`.
    #[inline]
    pub fn value(&self, id: TokenId) -> Value<'a> {
        Value { json: *self, id }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn token(&self, id: TokenId) -> &'a Token {
        or_rarely(self.tokens.get(id.index()), &Token::EMPTY)
    }

    #[inline]
    fn span(&self, source: u32, start: Offset, len: Offset) -> &'a [u8] {
        let bytes = match TextLocation::of(source) {
            TextLocation::Input => self.input,
            TextLocation::Arena => self.arena,
            TextLocation::Image => self.image,
        };
        crate::memory::part(bytes, start as usize, (start as usize).wrapping_add(len as usize))
    }

    /// The decoded UTF-8 of a string, or the spelling of a number.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn text(&self, token: &Token) -> &'a [u8] {
        self.span(token.flags >> mark::TEXT_SHIFT, token.start, token.len)
    }

    /// The decoded UTF-8 of a member's key; empty for any other value.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn key(&self, token: &Token) -> &'a [u8] {
        self.span(token.flags >> mark::KEY_SHIFT, token.key_start, token.key_len)
    }

    /// The items or members of a container, in the order sent.
    #[inline]
    pub(crate) fn children(
        &self,
        id: TokenId,
    ) -> impl Iterator<Item = (TokenId, &'a Token)> + use<'a> {
        let (tokens, mut next) = (self.tokens, self.token(id).first_child());
        core::iter::from_fn(move || {
            let token = tokens.get(next.index())?;
            Some((core::mem::replace(&mut next, token.next), token))
        })
    }

    /// The containers around `id`, innermost first.
    #[inline]
    pub(crate) fn ancestors(&self, mut id: TokenId) -> impl Iterator<Item = TokenId> + use<'a> {
        let tokens = self.tokens;
        core::iter::from_fn(move || {
            id = tokens.get(id.index())?.parent;
            (id != TokenId::NONE).then_some(id)
        })
    }

    /// How many containers lie around `id`.
    #[inline]
    pub(crate) fn depth(&self, id: TokenId) -> usize {
        self.ancestors(id).count()
    }

    /// The container that lies `levels` above `id`.
    #[inline]
    pub(crate) fn ancestor(&self, id: TokenId, levels: usize) -> TokenId {
        (0..levels).fold(id, |id, _| self.token(id).parent)
    }

    /// The member of object `id` called `name`, by a linear search.
    #[inline]
    pub(crate) fn member(&self, id: TokenId, name: &[u8]) -> Option<TokenId> {
        if self.token(id).kind() != Type::Object {
            return None;
        }
        self.children(id).find(|(_, token)| self.has_key(token, name)).map(|(id, _)| id)
    }

    /// Whether `object` has a member called `name` that no default stands for.
    #[inline]
    pub(crate) fn has_sent_member(&self, object: &Token, name: &[u8]) -> bool {
        let mut next = TokenId(object.start);
        while let Some(member) = self.tokens.get(next.index()) {
            if self.has_key(member, name) && !(crate::linked::POLICY && member.is_default()) {
                return true;
            }
            next = member.next;
        }
        false
    }

    #[inline]
    pub(crate) fn has_key(&self, token: &Token, name: &[u8]) -> bool {
        token.key_len as usize == name.len() && super::lex::same_bytes(self.key(token), name)
    }
}

/// One value of a parsed document.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    pub(crate) json: Json<'a>,
    pub(crate) id: TokenId,
}

impl<'a> Value<'a> {
    #[inline]
    pub(crate) fn token(&self) -> &'a Token {
        self.json.token(self.id)
    }

    /// The document that it is in.
    #[inline]
    pub fn document(&self) -> &Json<'a> {
        &self.json
    }

    /// Its place in the document.
    #[inline]
    pub fn id(&self) -> TokenId {
        self.id
    }

    /// Its JSON type.
    #[inline]
    pub fn kind(&self) -> Type {
        self.token().kind()
    }

    /// The boolean, if it is one.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        (self.kind() == Type::Boolean).then(|| self.token().has(mark::TRUE))
    }

    /// The decoded UTF-8, if it is a string.
    #[inline]
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        (self.kind() == Type::String).then(|| self.json.text(self.token()))
    }

    /// The decoded text, if it is a string.
    #[inline]
    pub fn as_str(&self) -> Option<&'a str> {
        core::str::from_utf8(self.as_bytes()?).ok()
    }

    /// The spelling, if it is a number.
    #[inline]
    pub fn number_text(&self) -> Option<&'a [u8]> {
        (self.kind() == Type::Number).then(|| self.json.text(self.token()))
    }

    /// The exact number, if it is one.
    #[inline]
    pub fn as_decimal(&self) -> Option<Decimal<'a>> {
        self.number_text().map(Decimal::new)
    }

    /// The number of items or members; zero for a scalar.
    #[inline]
    pub fn count(&self) -> usize {
        if self.token().is_container() { self.token().len as usize } else { 0 }
    }

    /// The items or members, in the order sent; none for a scalar.
    #[inline]
    pub fn children(&self) -> Children<'a> {
        Children(self.json.value(self.token().first_child()))
    }

    /// The member called `name`, by a linear search.
    #[inline]
    pub fn get(&self, name: &str) -> Option<Self> {
        self.json.member(self.id, name.as_bytes()).map(|id| self.json.value(id))
    }

    /// Its key as UTF-8, if it is a member of an object.
    #[inline]
    pub fn key_bytes(&self) -> Option<&'a [u8]> {
        self.token().has(mark::MEMBER).then(|| self.json.key(self.token()))
    }

    /// Its key, if it is a member of an object.
    #[inline]
    pub fn key(&self) -> Option<&'a str> {
        core::str::from_utf8(self.key_bytes()?).ok()
    }

    /// Its index, if it is an item of an array.
    #[inline]
    pub fn index(&self) -> Option<usize> {
        let token = self.token();
        (!token.has(mark::MEMBER) && token.parent != TokenId::NONE)
            .then_some(token.key_start as usize)
    }

    /// The container that holds it.
    #[inline]
    pub fn parent(&self) -> Option<Self> {
        let parent = self.token().parent;
        (parent != TokenId::NONE).then(|| self.json.value(parent))
    }
}

/// The values inside a container.
#[derive(Clone, Debug)]
pub struct Children<'a>(Value<'a>);

impl<'a> Iterator for Children<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        let child = self.0;
        self.0.id = child.json.tokens.get(child.id.index())?.next;
        Some(child)
    }
}
