//! Which records a rule reads as strings, and which as anything else.
//!
//! A tool answers in text. `size(rows) > 0` and `count != 0` would pass on its report of a failure, and
//! `rows != '[]'` on the list that its text spells.

use argwall_core::rule::code::{Binary, Function, Unary};
use argwall_core::rule::place;

use super::RulePurpose;
use super::term::{Term, TermKind, Variable};
use super::types::{STRING, TypeSet};

/// Each mask has a bit for each lookup.
#[derive(Default)]
pub(super) struct RecordUses {
    pub(super) as_text: u32,
    pub(super) as_data: u32,
    /// The records that each variable may hold.
    variables: Vec<(Variable, u32)>,
}

impl RecordUses {
    pub(super) fn of(rule: &Term<'_>, purpose: RulePurpose) -> Self {
        let mut uses = Self::default();
        let held = uses.visit(rule);
        uses.as_data |= held;
        if !matches!(purpose, RulePurpose::Condition | RulePurpose::Amount) {
            uses.as_text |= held;
        }
        uses
    }

    /// Notes that the records in `held` meet a value of these `kinds`.
    fn meet(&mut self, held: u32, kinds: TypeSet) {
        self.as_text |= if kinds.meets(STRING) { held } else { 0 };
        self.as_data |= if kinds == STRING { 0 } else { held };
    }

    /// Gives the records that the value of `term` may be, or hold whole.
    fn visit(&mut self, term: &Term<'_>) -> u32 {
        let mut each = Vec::new();
        for part in &term.parts {
            each.push(self.visit(part));
            if let TermKind::Let(variable)
            | TermKind::Map(variable)
            | TermKind::Filter(variable)
            | TermKind::Quantify(_, variable) = term.kind
            {
                self.variables.push((variable, each[0]));
            }
        }
        let all = each.iter().fold(0, |all, held| all | held);
        let (as_text, as_data, held) = match (&term.kind, term.parts.as_slice()) {
            (TermKind::Document(record @ place::RECORDS.., _), _) => {
                (0, 0, 1 << (record - place::RECORDS))
            }
            (TermKind::Variable(variable, _), _) => {
                (0, 0, self.variables.iter().find(|it| it.0 == *variable).map_or(0, |it| it.1))
            }
            (TermKind::Let(_), [_, _]) => (0, 0, each[1]),
            (TermKind::Map(_), [_, _]) => (0, each[0], each[1]),
            (
                TermKind::Binary(Binary::Index, _) | TermKind::Function(Function::OptionalIndex),
                [_, key, ..],
            ) => (each[1], all, if key.as_text().is_some() { 0 } else { each[0] }),
            (TermKind::Binary(Binary::In, _), [item, list]) => {
                self.meet(each[0], list.known.element().kinds | list.known.made_keys);
                (if item.known.kinds.meets(STRING) { each[1] } else { 0 }, each[1], 0)
            }
            (TermKind::Binary(operation, _), [a, b]) => {
                self.meet(each[0], b.known.kinds);
                self.meet(each[1], a.known.kinds);
                (0, 0, if matches!(operation, Binary::Arithmetic(_)) { all } else { 0 })
            }
            (TermKind::Unary(Unary::Size) | TermKind::Function(Function::HasValue), _) => (0, 0, 0),
            (TermKind::Unary(Unary::Not | Unary::Negate | Unary::Abs), _)
            | (TermKind::Member(_) | TermKind::Quantify(..) | TermKind::Logic(_), _) => (0, all, 0),
            (TermKind::Matches(_) | TermKind::Unary(Unary::LowerAscii), _) => (all, 0, 0),
            (TermKind::Function(function), _) if takes_only_text(*function) => {
                (each[0], all & !each[0], 0)
            }
            (TermKind::Function(Function::Distinct | Function::ToMap), _) => (0, all, all),
            (TermKind::Unary(_) | TermKind::Function(_), _) => (all, all, 0),
            _ => (0, all, all),
        };
        (self.as_text, self.as_data) = (self.as_text | as_text, self.as_data | as_data);
        held
    }
}

fn takes_only_text(function: Function) -> bool {
    use Function::{IndexOf, Replace, Split, Substring, SubstringTo, Trim, UpperAscii};
    matches!(function, Trim | UpperAscii | Substring | SubstringTo | IndexOf | Replace | Split)
}
