//! Which records a rule reads as strings.
//!
//! A tool may report a failure in plain words. A rule that was written for a list or a number, such as
//! `size(rows) > 0` or `count != 0`, would pass on those words.

use argwall_core::rule::code::{Binary, Function, Unary};
use argwall_core::rule::place;

use super::RulePurpose;
use super::term::{Term, TermKind, Variable};
use super::types::STRING;

/// A bit for each lookup whose record, or an item of it, `rule` reads as a string.
pub(super) fn of(rule: &Term<'_>, purpose: RulePurpose) -> u32 {
    let mut found = Found::default();
    let held = found.visit(rule);
    let is_passed_on = !matches!(purpose, RulePurpose::Condition | RulePurpose::Amount);
    found.as_text | if is_passed_on { held } else { 0 }
}

#[derive(Default)]
struct Found {
    as_text: u32,
    /// The records that each variable may hold.
    variables: Vec<(Variable, u32)>,
}

impl Found {
    /// Gives the records that the value of `term` may be, or hold whole.
    fn visit(&mut self, term: &Term<'_>) -> u32 {
        let (mut first, mut all) = (0, 0);
        for (index, part) in term.parts.iter().enumerate() {
            let held = self.visit(part);
            all |= held;
            match term.kind {
                TermKind::Let(variable)
                | TermKind::Map(variable)
                | TermKind::Filter(variable)
                | TermKind::Quantify(_, variable)
                    if index == 0 =>
                {
                    self.variables.push((variable, held));
                }
                TermKind::Let(_) | TermKind::Map(_) => return held,
                _ => {}
            }
            first = if index == 0 { held } else { first };
        }
        let may_be_text = |part: &Term<'_>| part.known.kinds.meets(STRING);
        let (as_text, held) = match (&term.kind, term.parts.as_slice()) {
            (TermKind::Document(record @ place::RECORDS.., _), _) => {
                (0, 1 << (record - place::RECORDS))
            }
            (TermKind::Variable(variable, _), _) => {
                (0, self.variables.iter().find(|it| it.0 == *variable).map_or(0, |it| it.1))
            }
            (
                TermKind::Binary(Binary::Index, _) | TermKind::Function(Function::OptionalIndex),
                [_, key, ..],
            ) => (all & !first, if key.as_text().is_some() { 0 } else { first }),
            (TermKind::Binary(Binary::In, _), [item, list]) => {
                let is_of_text = may_be_text(item) && list.known.element().kinds.meets(STRING);
                (if is_of_text || list.known.made_keys.meets(STRING) { all } else { 0 }, 0)
            }
            (TermKind::Binary(Binary::Arithmetic(_), _), _) => (0, all),
            (TermKind::Binary(..) | TermKind::Function(Function::EqualAlike), parts) => {
                (if parts.iter().all(may_be_text) { all } else { 0 }, 0)
            }
            (TermKind::Function(Function::Distinct | Function::ToMap), _) => (0, all),
            (TermKind::Unary(Unary::Size | Unary::Not | Unary::Negate | Unary::Abs), _)
            | (TermKind::Function(Function::HasValue), _) => (0, 0),
            (TermKind::Member(_) | TermKind::Quantify(..) | TermKind::Logic(_), _) => (0, 0),
            (TermKind::Unary(_) | TermKind::Function(_) | TermKind::Matches(_), _) => (all, 0),
            _ => (0, all),
        };
        self.as_text |= as_text;
        held
    }
}
