//! What a slot asks of its value. Patterns and formats are judged by the evaluator's own code.

use bytemuck::Contiguous;

use super::number::Scaled;
use super::{Decoder, Level};
use crate::format::Format;
use crate::image::decoding::{Bound, Demand, Form, Slot, turn};
use crate::image::layout::{Choices, Ref, types};
use crate::json::{Token, TokenId, Type, lex, mark, widen};
use crate::problem::{Code, wanted_marks};
use crate::{Budget, linked, pattern};

/// A value that has ended, and what is worked out of it once for all its demands.
pub(super) struct Subject<'a> {
    pub(super) slot: &'a Slot,
    pub(super) token: Token,
    pub(super) number: Scaled,
    /// Its position among the slot's strings.
    pub(super) choice: Option<usize>,
    /// The detail of its last failure.
    detail: Ref,
}

impl Decoder<'_> {
    /// Checks a value that has ended, and stores it.
    #[inline(never)]
    pub(super) fn check_value(&mut self, id: TokenId, level: &Level) {
        let (slot, token) = (self.slot, *self.token(id));
        let mut value =
            Subject { slot, token, number: Scaled::default(), choice: None, detail: Ref::NONE };
        let mut own = 1 << (token.flags & mark::TYPE);
        if own == types::INTEGER {
            value.number =
                Scaled::of(self.text_of(&value.token), token.has(mark::PLAIN), slot.decimals);
            own = if value.number.has_fraction { types::FRACTION } else { own };
        } else if own == types::STRING && slot.form == Form::Choice as u8 {
            value.choice = self.choice(slot.inner, &value.token);
        } else if own == types::OBJECT
            && slot.is_object()
            && level.required == slot.size.get().into()
        {
            // All that is asked of an object is that it has its required members.
            own = 0;
        }
        let (mut demands, mut failed_turn) = (self.tool.image.text(slot.demands), None);
        // Casting the whole list would cost a division.
        while let Some((first, rest)) = demands.split_first_chunk::<{ size_of::<Demand>() }>()
            && let Ok(demand) = bytemuck::try_from_bytes::<Demand>(first)
        {
            demands = rest;
            if demand.types & own != 0 && !self.passes(demand, &mut value) {
                self.report_failure(demand, id, &value, &mut failed_turn);
            }
        }
        // An array can have less room than `maxItems` says only if its items must differ. Faulty items
        // then explain why there are more.
        let is_explained = own == types::ARRAY && !self.problems.is_empty();
        if failed_turn.is_none() && !self.store(&value, level.base) && !is_explained {
            self.report(
                (Code::Type, 0),
                id,
                if slot.is_object() { Ref::NONE } else { slot.detail },
                Ref::NONE,
            );
        }
        #[cfg(any(feature = "guards", feature = "rules"))]
        if slot.is_object() && token.kind() == Type::Object {
            self.link_defaults(id, slot.detail);
        }
    }

    /// `failed` is the turn of the last failure, and whether that says all there is to say in it.
    #[inline(never)]
    fn report_failure(
        &mut self,
        demand: &Demand,
        id: TokenId,
        value: &Subject<'_>,
        failed: &mut Option<(u8, bool)>,
    ) {
        let (code, is_scalar) =
            (Code::from_integer(demand.code).unwrap_or(Code::Type), !value.token.is_container());
        let is_added = demand.turn == turn::ADDED_MEMBERS && code != Code::Required;
        if failed.is_some_and(|last| last == (demand.turn, true) || is_added) {
            return;
        }
        // One line says all that a scalar must be, so its first fault is enough.
        *failed = Some((demand.turn, is_scalar || code == Code::Type));
        if code == Code::Type && value.token.kind() == Type::String {
            self.mark(id, wanted_marks(!demand.types));
        }
        self.report((code, demand.turn), id, demand.expects, value.detail);
    }

    #[inline(always)]
    pub(super) fn text_of(&self, token: &Token) -> &[u8] {
        self.span(token.start, token.len)
    }

    #[inline(never)]
    fn choice(&self, choices: Ref, token: &Token) -> Option<usize> {
        let strings = self.tool.image.record::<Choices>(choices).ok()?.strings;
        self.tool.image.find_name(strings, self.text_of(token)).map(|(position, _)| position)
    }

    /// The value has one of the demand's types. An operand that is not in the image fails it.
    #[inline(never)]
    fn passes(&self, demand: &Demand, value: &mut Subject<'_>) -> bool {
        let (image, operand, token) = (self.tool.image, demand.operand, &value.token);
        let count = operand.get();
        value.detail = operand;
        match Code::from_integer(demand.code) {
            Some(Code::Const | Code::Enum) => self.is_listed(operand, value),
            Some(
                code @ (Code::Minimum
                | Code::ExclusiveMinimum
                | Code::Maximum
                | Code::ExclusiveMaximum),
            ) => image.record(operand).is_ok_and(|bound| match value.number.compare(bound) {
                core::cmp::Ordering::Equal => matches!(code, Code::Minimum | Code::Maximum),
                order => order.is_gt() == matches!(code, Code::Minimum | Code::ExclusiveMinimum),
            }),
            Some(Code::MultipleOf) => value.number.is_multiple_of(count),
            Some(Code::MinItems) => widen(token.len) >= count,
            Some(Code::MaxItems) => widen(token.len) <= count,
            // A character takes one to four bytes, which mostly settles it without counting.
            Some(Code::MinLength) => {
                widen(token.len) / 4 >= count || self.characters(token) >= count
            }
            Some(Code::MaxLength) => widen(token.len) <= count || self.characters(token) <= count,
            Some(Code::MaxBytes) => self.fits_bytes(token, count as usize),
            Some(Code::UniqueItems) => {
                let repeated = self.repeated_item(token, value.slot);
                repeated.inspect(|&index| value.detail = Ref::new(index)).is_none()
            }
            Some(Code::Required) => self.has_member(token, image.text(operand)),
            Some(Code::Pattern) => {
                linked::PATTERNS && matches_pattern(image.text(operand), self.text_of(token))
            }
            Some(Code::Format) => {
                image.text(operand).split_first().is_some_and(|(&code, tables)| {
                    Format::from_code(code)
                        .is_some_and(|format| format.matches(self.text_of(token), tables))
                })
            }
            // A type is demanded of just the values that do not have it.
            _ => false,
        }
    }

    #[inline(never)]
    fn characters(&self, token: &Token) -> u32 {
        lex::count_characters(self.text_of(token)) as u32
    }

    /// Only an escape can spell a NUL.
    #[inline(never)]
    pub(super) fn fits_bytes(&self, token: &Token, most: usize) -> bool {
        token.len as usize <= most
            && (!token.has(mark::TEXT_ESCAPED) || lex::fits_bytes(self.text_of(token), most))
    }

    #[inline(always)]
    fn is_listed(&self, choices: Ref, value: &Subject<'_>) -> bool {
        let (image, token) = (self.tool.image, &value.token);
        image.record::<Choices>(choices).is_ok_and(|listed| match token.kind() {
            Type::String if choices == value.slot.inner => value.choice.is_some(),
            Type::String => self.choice(choices, token).is_some(),
            Type::Number => {
                let numbers: &[Bound] =
                    bytemuck::try_cast_slice(image.text(listed.numbers)).unwrap_or_default();
                numbers.iter().any(|number| value.number.compare(number).is_eq())
            }
            kind => {
                u32::from(listed.literals) >> (kind as u8 + u8::from(token.has(mark::TRUE))) & 1
                    != 0
            }
        })
    }

    /// The index of the first scalar that equals an earlier item.
    #[inline(never)]
    fn repeated_item(&self, array: &Token, slot: &Slot) -> Option<u32> {
        let mut later = TokenId(array.start);
        loop {
            let (item, mut earlier) = (self.tokens.get(later.index())?, TokenId(array.start));
            while earlier != later {
                let other = self.tokens.get(earlier.index())?;
                if self.are_equal(item, other, slot.inner) {
                    return Some(widen(item.key_start));
                }
                earlier = other.next;
            }
            later = item.next;
        }
    }

    #[inline(never)]
    fn are_equal(&self, one: &Token, other: &Token, slot: Ref) -> bool {
        if (one.flags ^ other.flags) & (mark::TYPE | mark::TRUE) != 0 || one.is_container() {
            return false;
        }
        let (one_text, other_text) = (self.text_of(one), self.text_of(other));
        lex::same_bytes(one_text, other_text)
            || one.kind() == Type::Number
                && Scaled::are_equal(one_text, other_text, self.slot_at(slot).decimals)
    }
}

/// Only tables are compiled for a slot, and they read each byte once.
#[inline(never)]
fn matches_pattern(program: &[u8], text: &[u8]) -> bool {
    pattern::is_match(program, text, &mut [], &mut Budget::new(u64::MAX)) == Ok(true)
}
