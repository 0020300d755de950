//! A field that takes a number or a string, as pydantic's `Decimal` does, reaches its handler as a
//! number either way. So wherever a rule uses it as a number, a string that spells one is one.

use std::ops::Range;

use argwall_core::rule::code::{Binary, Control, Function, Unary};

use super::inferred::Inferred;
use super::operators::{binary, unary};
use super::parse::Literal;
use super::term::{Term, TermKind};
use super::types::{BOOL, DOUBLE, INT, LIST, NULL, NUMBER, STRING};
use super::{RuleResult, TypeChecker};

/// `term`, as a number if it is such a field.
pub(super) fn as_number(term: Term<'_>) -> Term<'_> {
    if term.known.numeric_text { read(term) } else { term }
}

fn read(term: Term<'_>) -> Term<'_> {
    let (x, span) = (term.known.clone(), term.span.clone());
    let (kinds, possible) = (x.kinds.without(STRING), x.possible | NUMBER);
    let as_double = Term::literal(Literal::Bool(kinds.meets(DOUBLE) && !kinds.meets(INT)), &span);
    let known = Inferred { kinds, possible, spelt: true, numeric_text: false, ..x };
    Term::call(Function::ReadNumber, vec![term, as_double], known, &span)
}

/// Whether `field` is such a field, and `other` could be a number.
fn meets_number(field: &Inferred<'_>, other: &Inferred<'_>) -> bool {
    field.numeric_text && other.kinds.meets(NUMBER)
}

impl<'g> TypeChecker<'_, 'g> {
    /// `list`, with its items as numbers if they are such fields.
    pub(super) fn items_as_numbers(&mut self, list: Term<'g>) -> Term<'g> {
        let (item, span) = (list.known.element(), list.span.clone());
        if !item.numeric_text || !list.known.kinds.meets(LIST) {
            return list;
        }
        let variable = self.new_variable();
        let number = read(Term::variable(variable, item, &span));
        let known = Inferred::list_of(number.known.clone());
        Term::new(TermKind::Map(variable), vec![list, number], known, &span)
    }

    /// `a operator b`.
    pub(super) fn infix(
        &mut self,
        (operation, detail): (Binary, u8),
        symbol: &str,
        [a, b]: [Term<'g>; 2],
        span: &Range<usize>,
    ) -> RuleResult<Term<'g>> {
        let right = if operation == Binary::In { b.known.element() } else { b.known.clone() };
        if !meets_number(&a.known, &right) && !meets_number(&right, &a.known)
            || operation == Binary::In && !b.known.kinds.meets(LIST)
        {
            return self.infix_alike((operation, detail), symbol, [a, b], span);
        }
        if operation == Binary::In {
            let variable = self.new_variable();
            let item = Term::variable(variable, right, span);
            let test = self.infix((Binary::Equal, 0), symbol, [a, item], span)?;
            let kind = TermKind::Quantify(Control::Any, variable);
            return Ok(Term::new(kind, vec![b, test], Inferred::made(BOOL), span));
        }
        // Against a value that may be a string too, "007" must still differ from "7".
        let is_mixed = |x: &Inferred<'_>| !x.numeric_text && x.kinds.without(NULL).meets(STRING);
        if operation == Binary::Equal && (is_mixed(&a.known) || is_mixed(&b.known)) {
            let parts = if a.known.numeric_text { vec![a, b] } else { vec![b, a] };
            let equal = Term::call(Function::EqualAsNumber, parts, Inferred::made(BOOL), span);
            return if detail == 0 { Ok(equal) } else { unary(Unary::Not, symbol, equal, span) };
        }
        // A record may hold such a number as a string too.
        let parts = [a, b].map(|x| if x.known.kinds.meets(STRING) { read(x) } else { x });
        binary((operation, detail), symbol, parts.into(), span)
    }
}
