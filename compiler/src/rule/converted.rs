//! Compares a field that a model may have turned into another type.
//!
//! In CEL, values of different types are simply unequal. So `args.role != 'admin'` would hold for any
//! object that a model wraps the role in. Such a comparison is made an error, which refuses the call.

use std::ops::Range;

use argwall_core::rule::code::{Binary, Control, Function, Unary};

use super::inferred::Inferred;
use super::operators::{binary, unary};
use super::term::{Term, TermKind};
use super::types::{BOOL, JSON, LIST, NULL, NUMBER, STRING, TypeSet};
use super::{RuleResult, TypeChecker};

fn is_one_scalar(kinds: TypeSet) -> bool {
    [BOOL, NUMBER, STRING].iter().filter(|&&scalar| kinds.meets(scalar)).count() == 1
        && kinds.without(BOOL | NUMBER | STRING) == TypeSet::default()
}

/// Whether `field` is an argument that should have the type of `other`. A union that the schema declares
/// is compared as usual.
fn must_be_like(field: &Inferred<'_>, other: &Inferred<'_>) -> bool {
    let is_union = field.kinds != JSON && !is_one_scalar(field.kinds.without(NULL));
    !field.places.is_empty() && !is_union && other.places.is_empty() && is_one_scalar(other.kinds)
}

impl<'g> TypeChecker<'_, 'g> {
    /// `a operator b`, where neither is read as a number.
    pub(super) fn infix_alike(
        &mut self,
        (operation, detail): (Binary, u8),
        symbol: &str,
        [a, b]: [Term<'g>; 2],
        span: &Range<usize>,
    ) -> RuleResult<Term<'g>> {
        let is_in_list = operation == Binary::In && b.known.kinds.without(NULL) == LIST;
        let right = if is_in_list { b.known.element() } else { b.known.clone() };
        let is_left = must_be_like(&a.known, &right);
        let applies = self.scope.is_converted
            && (operation == Binary::Equal || is_in_list)
            && (is_left || must_be_like(&right, &a.known));
        // The usual term finds the mistakes.
        let usual = binary((operation, detail), symbol, vec![a, b], span)?;
        if !applies {
            return Ok(usual);
        }
        let [a, b] = <[_; 2]>::try_from(usual.parts).expect("it was given two parts");
        if is_in_list {
            let variable = self.new_variable();
            let item = Term::variable(variable, right, span);
            let test = self.infix_alike((Binary::Equal, 0), symbol, [a, item], span)?;
            let kind = TermKind::Quantify(Control::Any, variable);
            return Ok(Term::new(kind, vec![b, test], Inferred::made(BOOL), span));
        }
        let parts = if is_left { vec![a, b] } else { vec![b, a] };
        let equal = Term::call(Function::EqualAlike, parts, Inferred::made(BOOL), span);
        if detail == 0 { Ok(equal) } else { unary(Unary::Not, symbol, equal, span) }
    }
}
