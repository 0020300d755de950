//! Fields that take a number or a string that spells one, as pydantic's `Decimal` does.

use super::Evaluated;
use crate::rule::code::LONGEST_NUMBER;
use crate::rule::interpreter::Interpreter;
use crate::rule::value::kind;
use crate::rule::{RuleValue, RunErrorKind, cost, number};

impl Interpreter<'_> {
    /// The number that `x` spells, if it is a string that spells one, and otherwise `x`. A string
    /// that only some readers would take for a number is an error.
    pub(super) fn read_number(&mut self, x: RuleValue, as_double: bool) -> Evaluated {
        if x.kind() != kind::TEXT {
            return Ok(x);
        }
        self.budget.spend(cost::parse(self.text(x)))?;
        match self.text(x) {
            text if is_decimal(text) && text.len() > LONGEST_NUMBER => {
                Err(RunErrorKind::LongNumber.into())
            }
            text if is_decimal(text) => {
                let number = self.load_spelt(x);
                Ok(if as_double { number::as_double(number) } else { number })
            }
            text if may_pass_for_a_number(text) => Err(RunErrorKind::BadNumber.into()),
            _ => Ok(x),
        }
    }
}

fn unsigned(text: &[u8]) -> &[u8] {
    if let [b'+' | b'-', rest @ ..] = text { rest } else { text }
}

/// JSON's grammar, with a plus sign, leading zeros, and digits on only one side of the point.
fn is_decimal(text: &[u8]) -> bool {
    let is_digits = |text: &[u8]| text.iter().all(u8::is_ascii_digit);
    let mut parts = unsigned(text).splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let (mantissa, exponent) = (parts.next().unwrap_or_default(), parts.next().map(unsigned));
    mantissa.splitn(2, |byte| *byte == b'.').all(is_digits)
        && mantissa.iter().any(u8::is_ascii_digit)
        && exponent.is_none_or(|digits| !digits.is_empty() && is_digits(digits))
}

/// Python and JavaScript also read blanks, separators, other scripts' digits, other bases and the
/// names of special values.
fn may_pass_for_a_number(text: &[u8]) -> bool {
    let is_filler = |byte: &u8| !byte.is_ascii_graphic() || b"+-_.,".contains(byte);
    let letters = text.iter().filter(|byte| !is_filler(byte)).map(u8::to_ascii_lowercase);
    let starts = |word: &[u8]| letters.clone().take(word.len()).eq(word.iter().copied());
    let is_special = |word: &[u8]| {
        starts(word) && letters.clone().skip(word.len()).all(|byte| byte.is_ascii_digit())
    };
    letters.clone().all(|byte| byte.is_ascii_digit() || byte == b'e')
        || [b"0x", b"0o", b"0b"].iter().any(|base| starts(*base))
            && letters.clone().skip(2).all(|byte| byte.is_ascii_hexdigit())
        || [&b"inf"[..], b"infinity", b"nan", b"snan"].into_iter().any(is_special)
}
