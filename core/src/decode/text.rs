//! The loop over a call's text. It reads keys and values as the parser does, with the same code.

use bytemuck::Zeroable;

use super::{Decoder, Halt, OpenSlot};
use crate::image::decoding::{Inside, Slot, inside_flag, slot_flag, turn};
use crate::image::layout::Ref;
use crate::image::packed::PackedNames;
use crate::json::lex::{self, Lexer, skip_space};
use crate::json::parse::{closer, read_token};
use crate::json::{Offset, Syntax, Token, TokenId, Type, mark, widen};
use crate::problem::Code;
use crate::{Limit, linked};

const _: () = assert!(
    Type::Object as u8 - Type::Array as u8 == inside_flag::OBJECT
        && Type::Array as u8 & inside_flag::OBJECT == 0
);

/// The base of an item for which the struct has no room. Nothing is written there.
const NOWHERE: u32 = 1 << 30;

impl Decoder<'_, '_> {
    #[inline(always)]
    pub(super) fn read(&mut self) -> Result<(), Halt> {
        // The evaluator has applied the limits already, to the text as it was sent.
        let is_limited = !(linked::EVALUATOR && self.limits.root.is_some());
        loop {
            self.read_token().map_err(Halt::Malformed)?;
            self.values += 1;
            if self.values > self.limits.max_values.get() && is_limited {
                return Err(Halt::Limit(Limit::Values));
            } else if self.used >= self.tokens.len() {
                return Err(Halt::Limit(Limit::Workspace));
            }
            if self.depth == 0 && self.value.is(Type::Null) {
                self.read_null_as_object();
            }
            self.begin();
            let mut has_ended = !self.value.is_container();
            if !has_ended {
                if self.depth >= self.limits.max_depth.get() as usize && is_limited {
                    return Err(Halt::Limit(Limit::Depth));
                }
                self.open();
            }
            loop {
                if has_ended {
                    self.check_value();
                    self.keep_or_drop();
                }
                let byte = skip_space(self.text, &mut self.at);
                if self.depth == 0 {
                    let is_whole = self.at >= self.text.len();
                    return is_whole.then_some(()).ok_or(Halt::Malformed(Syntax::TrailingText));
                } else if byte == b',' && has_ended {
                    self.at += 1;
                    break;
                } else if byte == closer(self.holder.is(Type::Object)) {
                    self.close();
                    has_ended = true;
                } else if has_ended {
                    return Err(Halt::Malformed(Syntax::ExpectedComma));
                } else {
                    break;
                }
            }
        }
    }

    /// Reads the next child of the open container: a scalar, or the bracket that opens another.
    /// The token keeps the marks of its escapes.
    #[inline(never)]
    fn read_token(&mut self) -> Result<(), Syntax> {
        let (parent, key_start) = (self.parent, self.holder.len);
        self.holder.len += 1;
        self.value = Token { parent, key_start, next: TokenId::NONE, ..Token::zeroed() };
        let mut lexer = Lexer::new(self.text, self.at);
        let outcome = read_token(&mut lexer, &mut self.value, self.holder.is(Type::Object));
        self.at = lexer.at;
        let token = &mut self.value;
        if token.has(mark::KEY_ESCAPED) {
            unescape(self.text, token.key_start, &mut token.key_len);
        }
        if token.has(mark::TEXT_ESCAPED) {
            unescape(self.text, token.start, &mut token.len);
        }
        outcome
    }

    /// A call's `null` stands for `{}`, so its last letter becomes the closing brace.
    #[inline(always)]
    fn read_null_as_object(&mut self) {
        (self.value.flags, self.value.start) = (Type::Object as u32, TokenId::NONE.0);
        self.at -= 1;
        if let Some(byte) = self.text.get_mut(self.at) {
            *byte = b'}';
        }
    }

    /// Finds the slot of a value that has just begun, and holds its token.
    #[inline(never)]
    fn begin(&mut self) {
        (self.id, self.used) = (TokenId::at(self.used), self.used + 1);
        (self.level.base, self.level.doubts) = (self.around.base, 0);
        let mut names = PackedNames::new(self.children, size_of::<Slot>());
        let position = if self.value.has(mark::MEMBER) {
            names.seek(self.span(self.value.key_start, self.value.key_len))
        } else {
            // The one name of an array's children is empty.
            names.bytes.split_off_first().map(|_| 0)
        };
        let (Some(position), Some(slot)) = (position, names.bytes.first_chunk()) else {
            return self.begin_undeclared();
        };
        self.level.slot = bytemuck::must_cast::<[u8; size_of::<Slot>()], _>(*slot);
        if !self.value.has(mark::MEMBER) {
            let (index, inside) = (widen(self.value.key_start), self.inside);
            self.level.base += index * u32::from(inside.stride.get());
            if index >= inside.capacity.get().into() && self.depth > 0 {
                self.level.base = NOWHERE;
            }
            return self.hold();
        }
        let flags = self.level.slot.flags;
        self.value.flags |= mark::DECLARED;
        if flags & slot_flag::REQUIRED != 0 {
            self.value.flags |= mark::NEEDED;
            self.around.doubts = self.around.doubts.wrapping_sub(1);
        }
        if linked::POLICY && flags & slot_flag::ADDED != 0 {
            self.value.flags |= mark::IMPLIED;
        }
        self.hold();
        if self.see(position as u32) {
            self.look_for_duplicate();
        }
    }

    /// The same for one that its container has no slot for.
    #[inline(never)]
    fn begin_undeclared(&mut self) {
        self.level.slot = Slot::zeroed();
        self.hold();
        let flags = self.inside.flags;
        if flags >= inside_flag::NO_ADDITIONAL {
            let (code, turn) = match flags & inside_flag::NO_ADDITIONAL {
                0 => (Code::UnknownField, turn::UNKNOWN_FIELDS),
                _ => (Code::AdditionalProperties, 0),
            };
            let problem = &mut self.problem;
            (problem.code, problem.option) = (code as u8, turn);
            (problem.expects, problem.detail) = (Ref::NONE, self.inside.allowed);
            self.report();
        }
        if self.value.has(mark::MEMBER) {
            self.look_for_duplicate();
        }
    }

    /// Notes a child of the open container, and says whether one like it has been seen.
    #[inline(always)]
    pub(super) fn see(&mut self, child: u32) -> bool {
        let (seen, bit) = (self.around.seen, 1 << (child % 32));
        self.around.seen |= bit;
        seen & bit != 0
    }

    /// Where the level of the open container is kept while another is open inside it. There is no
    /// such place far below all that have a slot.
    #[inline(never)]
    fn kept_level(&mut self) -> Option<&mut OpenSlot> {
        const WORDS: usize = size_of::<OpenSlot>() / 4;
        let words = self.scratch.get_mut(self.depth * WORDS..)?;
        words.first_chunk_mut::<WORDS>().map(bytemuck::must_cast_mut)
    }

    /// Makes the value the open container.
    #[inline(never)]
    fn open(&mut self) {
        self.write_links();
        let around = self.around;
        if let Some(kept) = self.kept_level() {
            *kept = around;
        }
        (self.parent, self.holder, self.depth) = (self.id, self.value, self.depth + 1);
        self.around = OpenSlot { seen: 0, ..self.level };
        self.look_inside();
        self.around.doubts = self.inside.required.get().into();
        self.write_runs(self.inside.initial);
    }

    /// Makes the open container the value that is ending.
    #[inline(never)]
    fn close(&mut self) {
        self.write_links();
        (self.id, self.value, self.level) = (self.parent, self.holder, self.around);
        (self.parent, self.at, self.depth) = (self.value.parent, self.at + 1, self.depth - 1);
        self.around.slot = Slot::zeroed();
        if let Some(&mut OpenSlot { slot, base, doubts, seen }) = self.kept_level() {
            self.around = OpenSlot { slot, base, doubts, seen };
        }
        if let Some(holder) = self.tokens.get(self.parent.index()) {
            self.holder = *holder;
        }
        self.look_inside();
    }

    /// Finds what the open container's slot says of its children, if it has that slot's type.
    #[inline(never)]
    fn look_inside(&mut self) {
        let slot = self.around.slot;
        let place = Ref::new(slot.steps.get().wrapping_sub(size_of::<Inside>() as u32));
        self.inside = match self.image.record::<Inside>(place) {
            Ok(inside)
                if slot.flags & slot_flag::CONTAINER != 0
                    && (inside.flags ^ self.holder.flags as u8) & inside_flag::OBJECT == 0 =>
            {
                inside
            }
            _ => &Inside::NOTHING,
        };
        self.children = self.image.text(self.inside.children);
    }
}

#[inline(never)]
fn unescape(text: &mut [u8], start: Offset, length: &mut Offset) {
    let content = text.get_mut(start as usize..start as usize + *length as usize);
    *length = lex::unescape(content.unwrap_or_default()) as Offset;
}
