//! Takes the steps of a value's slot. Patterns and formats are judged by the evaluator's own code.

use bytemuck::Contiguous;

use super::Decoder;
use super::number::{self, Scaled};
use crate::format::Format;
use crate::image::decoding::{Bound, DecodeAction, DecodeStep, IN_DOUBT};
use crate::image::layout::{Ref, types};
use crate::image::packed::PackedNames;
use crate::json::{Token, TokenId, Type, lex, mark, widen};
use crate::problem::{Code, wanted_marks};
use crate::{linked, pattern};

/// Stands for no turn.
const UNSETTLED: u32 = 256;

/// Takes the first record off a list. Casting the whole list would cost a division.
#[inline(always)]
fn take_record<'a, T: bytemuck::Pod>(list: &mut &'a [u8]) -> Option<&'a T> {
    let first;
    (first, *list) = list.split_at_checked(size_of::<T>())?;
    bytemuck::try_from_bytes(first).ok()
}

impl Decoder<'_, '_> {
    /// Checks a value that has ended, and stores it.
    #[inline(never)]
    pub(super) fn check_value(&mut self) {
        let own = self.measure_value();
        let (mut steps, mut is_sound) = (self.image.text(self.level.slot.steps), true);
        // The turn of which there is no more to say.
        let mut settled = UNSETTLED;
        while let Some(step) = take_record::<DecodeStep>(&mut steps) {
            let mut code = step.code;
            if step.action <= DecodeAction::DescribeIfSound as u8 {
                if step.action == DecodeAction::DescribeIfSound as u8 && !is_sound {
                    return;
                }
                (self.problem.option, self.problem.expects, code) =
                    (code, step.operand, Code::Type as u8);
            }
            // Both the value's type and its want of doubt can leave the step out.
            let common = step.types & own;
            if (1..IN_DOUBT).contains(&common)
                && settled != self.problem.option.into()
                && !self.passes(step)
            {
                (self.problem.code, is_sound) = (code, false);
                // One line says all that a scalar must be, so its first fault is enough.
                if !self.value.is_container() || code == Code::Type as u8 {
                    settled = self.problem.option.into();
                }
                self.report();
            }
        }
        if is_sound && own & types::NULL == 0 {
            self.store();
        }
    }

    /// Works out what the steps compare. Gives the value's type, with the bit of [`IN_DOUBT`] if it
    /// is in none.
    #[inline(always)]
    fn measure_value(&mut self) -> u8 {
        let own = 1 << (self.value.flags & mark::TYPE);
        if own == types::INTEGER {
            return self.measure_number();
        }
        let measure = widen(self.value.len) | u32::from(self.value.has(mark::TRUE));
        (self.measure, self.bits) = (measure as i32, measure.into());
        if self.level.doubts | self.value.flags & mark::TEXT_ESCAPED != 0 {
            own
        } else {
            own | IN_DOUBT
        }
    }

    #[inline(never)]
    fn measure_number(&mut self) -> u8 {
        let (start, length) = (self.value.start as usize, self.value.len as usize);
        let (text, decimals) =
            (crate::memory::part(self.text, start, start + length), self.level.slot.decimals);
        if !(self.value.has(mark::PLAIN) && decimals == 0 && self.number.read_short(text)) {
            self.number.read(text, decimals);
        }
        (self.measure, self.bits) = (self.number.doubled(), self.number.bits());
        let own = if self.number.has_fraction { types::FRACTION } else { types::INTEGER };
        if self.number.is_short() { own | IN_DOUBT } else { own }
    }

    /// The value has one of the step's types. An operand that is not in the image fails it.
    #[inline(never)]
    fn passes(&mut self, step: &DecodeStep) -> bool {
        let operand = step.operand;
        let (count, measure) = (operand.get() as i32, self.measure);
        self.problem.detail = operand;
        match DecodeAction::from_integer(step.action) {
            Some(DecodeAction::AtLeast) => measure >= count,
            Some(DecodeAction::AtMost) => measure <= count,
            Some(DecodeAction::HasRoom) => measure <= count || !self.problems.is_empty(),
            // Only an escape can spell a NUL.
            Some(DecodeAction::FitsBytes) => {
                measure <= count
                    && !(self.value.has(mark::TEXT_ESCAPED) && lex::holds(self.own_text(), 0))
            }
            Some(DecodeAction::MostCharacters) if measure <= count => true,
            Some(action @ (DecodeAction::FewestCharacters | DecodeAction::MostCharacters)) => {
                let characters = lex::count_characters(self.own_text()) as i32;
                characters == count
                    || (characters < count) == (action == DecodeAction::MostCharacters)
            }
            Some(DecodeAction::MultipleOf) => {
                linked::MULTIPLES && measure.unsigned_abs().checked_rem(count as u32) == Some(0)
            }
            Some(DecodeAction::ListedText) => {
                let found = PackedNames::new(self.image.text(operand), 0).seek(self.own_text());
                let Some(position) = found else { return false };
                self.bits = position as u64;
                true
            }
            Some(DecodeAction::ListedNumber) => {
                let numbers = self.image.text(operand).as_chunks().0;
                numbers.iter().any(|number| i32::from_le_bytes(*number) == measure)
            }
            Some(DecodeAction::Within) => linked::LONG_NUMBERS && self.is_within(operand),
            Some(DecodeAction::LongMultipleOf) => {
                linked::LONG_NUMBERS && self.number.is_multiple_of(count as u32)
            }
            Some(DecodeAction::Distinct) => {
                linked::UNIQUE_ITEMS && self.are_items_distinct(count as u8)
            }
            Some(DecodeAction::HasMember) => {
                self.has_member(self.value.start, self.image.text(operand))
            }
            Some(DecodeAction::Pattern) => {
                linked::PATTERNS
                    && pattern::is_table_match(self.image.text(operand), self.own_text())
            }
            Some(DecodeAction::Format) => self.has_format(operand),
            Some(DecodeAction::Double) => linked::DOUBLES && self.make_double(operand),
            Some(DecodeAction::Quotient) if !linked::MULTIPLES => false,
            Some(DecodeAction::Quotient) => {
                self.bits = self.number.quotient_bits(count as u32);
                true
            }
            Some(DecodeAction::Write) => {
                self.write_runs(operand);
                true
            }
            #[cfg(any(feature = "guards", feature = "rules"))]
            Some(DecodeAction::Defaults) => {
                self.lacks_default |= self.link_defaults(operand).is_err();
                true
            }
            // What is left describes, and refuses its types.
            _ => {
                self.problem.detail = Ref::new(step.types.into());
                self.token(self.id).flags |= wanted_marks(!step.types);
                false
            }
        }
    }

    #[inline(always)]
    fn own_text(&self) -> &[u8] {
        self.text_of(&self.value)
    }

    #[inline(always)]
    fn has_format(&self, operand: Ref) -> bool {
        let Some((&code, tables)) = self.image.text(operand).split_first() else { return false };
        Format::from_code(code).is_some_and(|format| format.matches(self.own_text(), tables))
    }

    #[inline(never)]
    fn make_double(&mut self, excluded: Ref) -> bool {
        let (start, length) = (self.value.start as usize, self.value.len as usize);
        let text = crate::memory::part(self.text, start, start + length);
        let bits = self.scratch.last_chunk_mut().and_then(|limbs| number::double_bits(text, limbs));
        let Some(bits) = bits else { return false };
        self.bits = bits;
        let mut excluded = self.image.text(excluded).as_chunks().0.iter();
        excluded.all(|double| u64::from_le_bytes(*double) != bits)
    }

    #[inline(always)]
    fn is_within(&self, bounds: Ref) -> bool {
        let mut bounds = self.image.text(bounds);
        core::iter::from_fn(|| take_record::<Bound>(&mut bounds))
            .any(|bound| self.number.is_within(bound))
    }

    /// If they are not, the problem names the first scalar that equals an earlier item.
    #[inline(never)]
    fn are_items_distinct(&mut self, decimals: u8) -> bool {
        let first = TokenId(self.value.start);
        let (mut earlier, mut later) = (first, first);
        while let Some(item) = self.tokens.get(later.index()) {
            match self.tokens.get(earlier.index()) {
                Some(other) if earlier != later => {
                    if self.are_equal(item, other, decimals) {
                        self.problem.detail = Ref::new(widen(item.key_start));
                        return false;
                    }
                    earlier = other.next;
                }
                _ => (earlier, later) = (first, item.next),
            }
        }
        true
    }

    #[inline(never)]
    fn are_equal(&self, one: &Token, other: &Token, decimals: u8) -> bool {
        if (one.flags ^ other.flags) & (mark::TYPE | mark::TRUE) != 0 || one.is_container() {
            return false;
        }
        let (one_text, other_text) = (self.text_of(one), self.text_of(other));
        lex::same_bytes(one_text, other_text)
            || one.is(Type::Number) && Scaled::are_equal(one_text, other_text, decimals)
    }
}
