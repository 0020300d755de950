//! The functions behind the feature `extended-rules`, and programs that give a value.

mod calendar;
mod lists;
mod maps;
mod numeric_text;
mod output;
mod strings;

pub use calendar::{TimePart, ZONE_YEAR_KINDS, parse_offset, year_kind, year_start};
pub use output::{DEEPEST_OUTPUT, WantedValue, evaluate_to};

use core::cmp::Ordering;

pub use super::interpreter::Secrets;

use super::code::{Function, MOST_ARGUMENTS};
use super::interpreter::Interpreter;
use super::value::{Slot, kind};
use super::{Interruption, RuleValue, cost};
use crate::Limit;

type Evaluated = Result<RuleValue, Interruption>;

impl Interpreter<'_> {
    /// `x.function(...)`, with the arguments in the first of `slots`.
    #[inline(never)]
    pub(super) fn call(&mut self, function: Function, x: RuleValue, slots: &[Slot]) -> Evaluated {
        self.budget.spend(cost::OPERATION)?;
        if function == Function::HasValue && x.is_none() {
            return Ok(RuleValue::bool(false));
        }
        let mut arguments = [RuleValue::NULL; MOST_ARGUMENTS];
        let given = slots.get(..function.arguments()).ok_or(Limit::Image)?;
        arguments.iter_mut().zip(given).for_each(|(to, slot)| *to = RuleValue::from_words(*slot));
        let [first, second, third] = arguments;
        if let Some(error) = [x, first, second, third].iter().find(|one| one.kind() == kind::ERROR)
        {
            return Ok(*error);
        }
        match function {
            Function::ToText => self.convert_to_text(x),
            Function::ReadNumber => self.read_number(x, first.bits != 0),
            Function::EqualAsNumber => {
                let x = if first.is_number() { self.read_number(x, false)? } else { x };
                Ok(RuleValue::bool(self.equal(x, first)?))
            }
            Function::EqualAlike => {
                if x.kind() != kind::NULL && !(x.is_number() && first.is_number()) {
                    of_kind(x, first.kind())?;
                }
                Ok(RuleValue::bool(self.equal(x, first)?))
            }
            Function::ToMap => Ok(x.with_kind(kind::MAP).with_count(x.count() / 2)),
            Function::OptionalIndex => self.optional_index(x, first, second.bits != 0),
            Function::HasValue => Ok(RuleValue::bool(true)),
            Function::Trim => self.trim(of_kind(x, kind::TEXT)?),
            Function::UpperAscii => self.upper_ascii(of_kind(x, kind::TEXT)?),
            Function::Substring => self.substring(of_kind(x, kind::TEXT)?, int(first)?, None),
            Function::SubstringTo => {
                self.substring(of_kind(x, kind::TEXT)?, int(first)?, Some(int(second)?))
            }
            Function::IndexOf => self.index_of(texts([x, first])?, int(second)?),
            Function::Replace => self.replace(texts([x, first, second])?, int(third)?),
            Function::Split => self.split(texts([x, first])?, int(second)?),
            Function::Join => self.join(of_kind(x, kind::LIST)?, of_kind(first, kind::TEXT)?),
            Function::Greatest => self.extreme(x, Ordering::Greater),
            Function::Least => self.extreme(x, Ordering::Less),
            Function::Distinct => self.distinct(of_kind(x, kind::LIST)?),
            Function::TimePart => self.time_part(x, first, second, third),
            Function::Marks => self.marks(x),
        }
    }
}

fn of_kind(value: RuleValue, kind: u8) -> Evaluated {
    if value.kind() == kind { Ok(value) } else { Err(Interruption::Error(value.type_error())) }
}

fn int(value: RuleValue) -> Result<i64, Interruption> {
    Ok(of_kind(value, kind::INT)?.bits as i64)
}

fn texts<const N: usize>(values: [RuleValue; N]) -> Result<[RuleValue; N], Interruption> {
    values.iter().try_for_each(|value| of_kind(*value, kind::TEXT).map(drop))?;
    Ok(values)
}
