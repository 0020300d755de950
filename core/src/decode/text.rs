//! The loop over a call's text. It reads keys and values as the parser does, with the same code.
//!
//! Each step is a function that is never inlined. Built for size, one large function spends most of
//! its instructions moving values to and from the stack.

use bytemuck::Zeroable;

use super::{Decoder, Level};
use crate::Limit;
use crate::image::decoding::{Form, Slot, slot_flag, turn};
use crate::image::layout::Ref;
use crate::json::lex::{self, fault, skip_space};
use crate::json::parse::{closer, read_token, syntax_fault};
use crate::json::{Offset, ParseError, Syntax, Token, TokenId, Type, mark, widen};
use crate::problem::Code;

/// The base of an item for which the struct has no room. Nothing is written there.
const NOWHERE: u32 = 1 << 30;

impl Decoder<'_> {
    #[inline(always)]
    pub(super) fn read(&mut self) -> Result<(), ParseError> {
        let record = self.tool.record;
        // The evaluator has applied the limits already, to the text as it was sent.
        let is_limited = !(crate::linked::EVALUATOR && record.root.is_some());
        let (mut parent, mut values) = (TokenId::NONE, 0);
        loop {
            let mut token = Token { parent, ..Token::EMPTY };
            self.read_token(&mut token)?;
            values += 1;
            if values > record.max_values.get() && is_limited {
                return Err(Limit::Values.into());
            }
            let mut level = Level::zeroed();
            let mut id = self.begin(&token, &mut level).ok_or(Limit::Workspace)?;
            if token.is_container() {
                if self.depth >= record.max_depth.get() as usize && is_limited {
                    return Err(Limit::Depth.into());
                }
                if self.peek() != closer(token.kind() == Type::Object) {
                    if let Some(open) = self.levels.get_mut(self.depth) {
                        *open = level;
                    }
                    (parent, self.depth) = (id, self.depth + 1);
                    continue;
                }
                self.at += 1;
            }
            loop {
                self.check_value(id, &level);
                self.keep_or_drop(id);
                let byte = self.peek();
                if self.depth == 0 && self.at >= self.text.len() {
                    return Ok(());
                } else if self.depth == 0 {
                    return Err((Syntax::TrailingText, self.at).into());
                }
                self.at += 1;
                if byte == b',' {
                    break;
                }
                let holder = self.token(parent);
                if byte != closer(holder.kind() == Type::Object) {
                    return Err(fault(self.text, self.at - 1, Syntax::ExpectedComma).into());
                }
                (id, parent, self.depth) = (parent, holder.parent, self.depth - 1);
                level = self.levels.get(self.depth).copied().unwrap_or(Level::zeroed());
                self.slot = self.slot_at(level.slot);
            }
        }
    }

    #[inline(always)]
    fn peek(&mut self) -> u8 {
        skip_space(self.text, &mut self.at)
    }

    /// Reads the next child of the token's parent: a scalar, or the bracket that opens a container.
    /// The token keeps the marks of its escapes.
    #[inline(never)]
    fn read_token(&mut self, token: &mut Token) -> Result<(), ParseError> {
        let holder = self.token(token.parent);
        token.key_start = holder.len;
        let is_member = holder.kind() == Type::Object;
        let mut lexer = lex::Lexer::new(self.text, self.at);
        read_token(&mut lexer, token, is_member)
            .map_err(|syntax| syntax_fault(self.text, lexer.at, syntax))?;
        self.at = lexer.at;
        if token.has(mark::KEY_ESCAPED) {
            token.key_len = self.unescape(token.key_start, token.key_len);
        }
        if token.has(mark::TEXT_ESCAPED) {
            token.len = self.unescape(token.start, token.len);
        }
        Ok(())
    }

    #[inline(never)]
    fn unescape(&mut self, start: Offset, length: Offset) -> Offset {
        let content = self.text.get_mut(start as usize..start as usize + length as usize);
        lex::unescape(content.unwrap_or_default()) as Offset
    }

    /// Holds the token of a value that has just begun, and finds its slot.
    #[inline(never)]
    fn begin(&mut self, token: &Token, level: &mut Level) -> Option<TokenId> {
        let id = TokenId(self.used as Offset);
        let held = self.tokens.get_mut(self.used)?;
        *held = *token;
        (self.used, self.slot) = (self.used + 1, &Slot::NOTHING);
        if self.depth == 0 {
            level.slot = self.record.root;
            if held.kind() == Type::Null {
                // A call's `null` stands for `{}`.
                (held.flags, held.start) = (Type::Object as u32, TokenId::NONE.0);
            }
            self.slot = self.slot_at(level.slot);
        } else if let Some(around) = self.levels.get(self.depth - 1) {
            let holder = self.slot_at(around.slot);
            level.base = around.base.wrapping_add(holder.offset.get().into());
            if token.has(mark::MEMBER) {
                level.slot = self.member_slot(id, token, holder);
            } else if holder.form == Form::Array as u8 {
                let (index, stride) = (widen(token.key_start), u32::from(holder.stride.get()));
                level.base = if index < holder.size.get().into() {
                    level.base + index * stride
                } else {
                    NOWHERE
                };
                (level.slot, self.slot) = (holder.inner, self.slot_at(holder.inner));
            }
        } else if token.has(mark::MEMBER) {
            self.look_for_duplicate(id, token);
        }
        if token.is_container() || self.depth == 0 {
            self.initialise(self.slot, level.base);
        }
        Some(id)
    }

    /// Judges the key of a member, and gives its slot.
    #[inline(never)]
    fn member_slot(&mut self, id: TokenId, token: &Token, holder: &Slot) -> Ref {
        let (image, key) = (self.tool.image, self.span(token.key_start, token.key_len));
        let mut found = None;
        if holder.is_object() {
            found = image.find_name(holder.inner, key);
            if found.is_none() && self.depth == 1 {
                found = image.find_name(self.record.extras, key);
            }
        }
        let (mut slot, mut may_repeat) = (Ref::NONE, true);
        if let Some((position, entry)) = found {
            slot = entry.operand;
            self.slot = self.slot_at(slot);
            let flags = self.slot.flags;
            let is_required = flags & slot_flag::REQUIRED != 0;
            let needed = if is_required { mark::NEEDED } else { 0 };
            let implied = if flags & slot_flag::ADDED != 0 { mark::IMPLIED } else { 0 };
            self.mark(id, mark::DECLARED | needed | implied);
            if let Some(around) = self.levels.get_mut(self.depth.wrapping_sub(1)) {
                may_repeat = around.members >> (position % 32) & 1 != 0;
                around.members |= 1 << (position % 32);
                around.required += u32::from(is_required);
            }
        } else if holder.flags & (slot_flag::NO_ADDITIONAL | slot_flag::CLOSED) != 0 {
            let kind = match holder.flags & slot_flag::NO_ADDITIONAL {
                0 => (Code::UnknownField, turn::UNKNOWN_FIELDS),
                _ => (Code::AdditionalProperties, 0),
            };
            self.report(kind, id, Ref::NONE, holder.inner);
        }
        if may_repeat {
            self.look_for_duplicate(id, token);
        }
        slot
    }
}
