//! Checks the types of operators.

use std::ops::Range;
use std::rc::Rc;

use argwall_core::rule::code::{Binary, Unary};

use super::inferred::Inferred;
use super::term::{Term, TermKind};
use super::types::{self, BOOL, DOUBLE, INT, LIST, MAP, NOTHING, NULL, STRING, TIMESTAMP, TypeSet};
use super::{RuleError, RuleResult, Segment};

pub(super) fn unary<'g>(
    operation: Unary,
    name: &str,
    operand: Term<'g>,
    span: &Range<usize>,
) -> RuleResult<Term<'g>> {
    let x = &operand.known;
    let (kinds, possible) = (types::unary(operation, x.kinds), types::unary(operation, x.possible));
    if kinds == NOTHING {
        return Err(RuleError::new(span, format!("`{name}` does not take {}", x.kinds)));
    }
    let computed = possible.meets(DOUBLE);
    let known =
        Inferred { possible, computed, rounded: computed && x.rounded, ..Inferred::made(kinds) };
    Ok(Term::new(TermKind::Unary(operation), vec![operand], known, span))
}

pub(super) fn binary<'g>(
    (operation, detail): (Binary, u8),
    name: &str,
    parts: Vec<Term<'g>>,
    span: &Range<usize>,
) -> RuleResult<Term<'g>> {
    let (a, b) = (&parts[0].known, &parts[1].known);
    let known = match operation {
        Binary::In if !b.kinds.meets(LIST | MAP) => {
            let message = format!("`in` needs a list or an object on its right, not {}", b.kinds);
            let error = RuleError::new(&parts[1].span, message);
            return Err(if b.kinds.meets(STRING) {
                error.with_help("use `contains()`")
            } else {
                error
            });
        }
        Binary::In if parts[1].is_constant() && parts[1].parts.is_empty() => Inferred::made(BOOL),
        Binary::In => equality(a, &b.element(), name, span)?,
        Binary::Equal => equality(a, b, name, span)?,
        Binary::Order | Binary::Index | Binary::Arithmetic(_) | Binary::Search(_) => {
            operated(operation, a, b).ok_or_else(|| {
                let message = format!("`{name}` does not take {} and {}", a.kinds, b.kinds);
                mismatch(RuleError::new(span, message), a.kinds, b.kinds)
            })?
        }
    };
    Ok(Term::new(TermKind::Binary(operation, detail), parts, known, span))
}

/// The result of an order, of arithmetic or of a string test, if that is well typed.
pub(super) fn operated<'g>(
    operation: Binary,
    a: &Inferred<'g>,
    b: &Inferred<'g>,
) -> Option<Inferred<'g>> {
    let kinds = types::binary(operation, a.kinds, b.kinds);
    let possible = types::binary(operation, a.possible, b.possible);
    let computed = possible.meets(DOUBLE);
    let joined = || Rc::new(a.item(&Segment::Any).or(b.item(&Segment::Any)));
    (kinds != NOTHING).then(|| Inferred {
        possible,
        computed,
        rounded: computed && (a.from_arguments || b.from_arguments),
        made_item: possible.meets(LIST).then(joined),
        ..Inferred::made(kinds)
    })
}

fn equality<'g>(
    a: &Inferred<'g>,
    b: &Inferred<'g>,
    name: &str,
    span: &Range<usize>,
) -> RuleResult<Inferred<'g>> {
    let (left, right) = (a.kinds.without(NULL), b.kinds.without(NULL));
    // That both may be null does not make a string comparable with an int.
    let comparable = match (a.kinds, b.kinds) {
        (NULL, other) | (other, NULL) => other.meets(NULL),
        _ => left.may_equal(right),
    };
    if !comparable {
        let error = RuleError::new(span, format!("{} never equals {}", a.kinds, b.kinds));
        return Err(mismatch(error, a.kinds, b.kinds));
    }
    if a.holds_rounded() || b.holds_rounded() {
        let message =
            format!("`{name}` on a double computed from the arguments depends on rounding");
        let help = "allow a tolerance, as in `(a - b).abs() < 0.005`, or work in whole units";
        return Err(RuleError::new(span, message).with_help(help));
    }
    Ok(Inferred::made(BOOL))
}

/// Adds the usual remedy for two types that do not go together.
fn mismatch(error: RuleError, a: TypeSet, b: TypeSet) -> RuleError {
    let are = |one, other| a.meets(one) && b.meets(other) || b.meets(one) && a.meets(other);
    let help = match () {
        () if a == NULL || b == NULL => "test for an absent field with `has()`",
        () if are(STRING, TIMESTAMP) => "read the string with `timestamp()`",
        () if are(STRING, types::DURATION) => "read the string with `timestamp()` or `duration()`",
        () if are(INT, types::DURATION | TIMESTAMP) => {
            "write a length of time as `duration('90s')`"
        }
        () if are(STRING, types::NUMBER) => "read the string with `int()` or `double()`",
        () => return error,
    };
    error.with_help(help)
}
