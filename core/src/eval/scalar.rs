//! Assertions that need only the text of a string or number. The one-pass check shares them.

use core::cmp::Ordering;

use crate::format::Format;
use crate::image::Image;
use crate::image::layout::{Assertion, Choices, Ref};
use crate::json::{Decimal, lex};
use crate::{Budget, Limit, pattern, steps};

/// The value of a plain integer of at most 18 digits.
#[inline]
pub(crate) fn short_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let size = (digits.len() <= 18).then_some(digits)?.iter().try_fold(0, |sum, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit & 15))
    })?;
    Some(if digits.len() < text.len() { -size } else { size })
}

#[inline]
pub(crate) fn decimal<'a>(text: &'a [u8], budget: &mut Budget) -> Result<Decimal<'a>, Limit> {
    budget.spend(steps::DECIMAL + steps::DIGIT * text.len() as u64)?;
    Ok(Decimal::new(text))
}

#[inline]
pub(crate) fn compare_numbers(a: &[u8], b: &[u8], budget: &mut Budget) -> Result<Ordering, Limit> {
    if let (Some(short_a), Some(short_b)) = (short_integer(a), short_integer(b)) {
        budget.spend((a.len() + b.len()) as u64)?;
        return Ok(short_a.cmp(&short_b));
    }
    Ok(decimal(a, budget)?.cmp(&decimal(b, budget)?))
}

/// Whether the number spelt `text` passes. An assertion about another type always does.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) fn number_passes(
    image: Image<'_>,
    (assertion, operand): (Assertion, Ref),
    text: &[u8],
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let mut order = || compare_numbers(text, image.blob(operand)?, budget);
    Ok(match assertion {
        Assertion::Minimum => order()?.is_ge(),
        Assertion::ExclusiveMinimum => order()?.is_gt(),
        Assertion::Maximum => order()?.is_le(),
        Assertion::ExclusiveMaximum => order()?.is_lt(),
        Assertion::MultipleOf => {
            let divisor = decimal(image.blob(operand)?, budget)?;
            decimal(text, budget)?.is_multiple_of(&divisor, scratch, budget)?
        }
        Assertion::Const | Assertion::Enum => {
            let mut numbers: &[Ref] = image.list(image.record::<Choices>(operand)?.numbers)?;
            while let Some((below, [middle, above @ ..])) =
                numbers.split_at_checked(numbers.len() / 2)
            {
                budget.spend(steps::ASSERT)?;
                numbers = match compare_numbers(text, image.blob(*middle)?, budget)? {
                    Ordering::Equal => return Ok(true),
                    Ordering::Less => below,
                    Ordering::Greater => above,
                };
            }
            false
        }
        _ => true,
    })
}

/// Whether the decoded string `text` passes. An assertion about another type always does.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
pub(crate) fn string_passes(
    image: Image<'_>,
    (assertion, operand): (Assertion, Ref),
    text: &[u8],
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let bound = operand.get() as usize;
    let mut characters = || {
        budget.spend((text.len() / steps::BYTES_PER_COMPARISON) as u64)?;
        Ok(lex::count_characters(text))
    };
    Ok(match assertion {
        // A character takes one to four bytes, which mostly settles it without counting.
        Assertion::MinLength => text.len() / 4 >= bound || characters()? >= bound,
        Assertion::MaxLength => text.len() <= bound || characters()? <= bound,
        Assertion::MaxBytes => {
            budget.spend((text.len() / steps::BYTES_PER_COMPARISON) as u64)?;
            lex::fits_bytes(text, bound)
        }
        Assertion::Pattern => pattern::is_match(image.blob(operand)?, text, scratch, budget)?,
        Assertion::Format => has_format(image, operand, text, budget)?,
        Assertion::Const | Assertion::Enum => {
            let strings = image.names(image.record::<Choices>(operand)?.strings)?;
            budget.spend(strings.steps(text.len()))?;
            strings.find(text).is_some()
        }
        _ => true,
    })
}

#[inline(always)]
pub(crate) fn has_format(
    image: Image<'_>,
    operand: Ref,
    text: &[u8],
    budget: &mut Budget,
) -> Result<bool, Limit> {
    let (&code, tables) = image.blob(operand)?.split_first().ok_or(Limit::Image)?;
    let format = Format::from_code(code).ok_or(Limit::Image)?;
    budget.spend(format.steps(text.len()))?;
    Ok(format.matches(text, tables))
}
