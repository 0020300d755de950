//! Recognises a rule that is one comparison of fields, literals and totals, which the core can
//! answer without its machine.

use argwall_core::rule::code::{Binary, side};

use super::assemble::name_bytes;
use super::parse::Literal;
use super::term::{Term, TermKind};

/// The bytes that start the pool.
pub(super) fn shortcut(rule: &Term<'_>) -> Vec<u8> {
    let comparison = || {
        let orders = match rule.kind {
            TermKind::Binary(Binary::Equal, 0) => 0b010,
            TermKind::Binary(Binary::Equal, _) => 0b101,
            TermKind::Binary(Binary::Order, orders) => orders,
            _ => return None,
        };
        Some([vec![orders], encode(&rule.parts[0])?, encode(&rule.parts[1])?].concat())
    };
    comparison().unwrap_or(vec![0])
}

fn encode(term: &Term<'_>) -> Option<Vec<u8>> {
    let (form, bytes) = match &term.kind {
        TermKind::Literal(Literal::Int(int)) => (side::INT, name_bytes(&int.to_le_bytes())),
        TermKind::Literal(Literal::Text(text)) => (side::TEXT, name_bytes(text.as_bytes())),
        TermKind::Sum => (side::TOTAL, total(&term.parts[0])?),
        _ => (side::FIELD, field(term)?),
    };
    Some([vec![form], bytes].concat())
}

fn total(range: &Term<'_>) -> Option<Vec<u8>> {
    let (list, factors) = match (&range.kind, range.parts.as_slice()) {
        (TermKind::Map(_), [list, body]) => match body.kind {
            TermKind::Binary(Binary::MULTIPLY, _) => {
                (list, [factor(&body.parts[0])?, factor(&body.parts[1])?].concat())
            }
            _ => (list, factor(body)?),
        },
        _ if range.known.element().is_double() => return None,
        _ => (range, vec![0]),
    };
    Some([field(list)?, name_bytes(&factors)].concat())
}

/// A path from the item. Whole numbers that are read as doubles may round, so they are left out.
fn factor(term: &Term<'_>) -> Option<Vec<u8>> {
    let (base, names) = path(term);
    (matches!(base, TermKind::Variable(..)) && !term.known.is_double()).then_some(names)
}

fn field(term: &Term<'_>) -> Option<Vec<u8>> {
    match path(term) {
        (TermKind::Document(place, _), names) => Some([vec![*place], names].concat()),
        _ => None,
    }
}

/// What a chain of members starts from, and their count and names.
fn path<'t>(term: &'t Term<'_>) -> (&'t TermKind, Vec<u8>) {
    match &term.kind {
        TermKind::Member(member) if !member.presence => {
            let (base, mut names) = path(&term.parts[0]);
            names[0] += 1;
            names.extend(name_bytes(member.name.as_bytes()));
            (base, names)
        }
        base => (base, vec![0]),
    }
}
