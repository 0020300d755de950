//! A rule with its names resolved and its types checked.

use std::ops::Range;

use argwall_core::rule::code::{Binary, Control, Function, Unary};
use argwall_core::rule::cost::{BYTES_PER_STEP, VISIT};
use argwall_core::rule::{RuleValue, place};

use super::inferred::{FieldPath, Inferred};
use super::parse::Literal;
use super::types::{BOOL, DOUBLE, INT, MAP, NULL, STRING};
use crate::pattern::Pattern;
use crate::sort;

/// A variable of a macro. Each has a number of its own, whatever its name.
pub(super) type Variable = usize;

#[derive(Debug)]
pub(super) enum TermKind {
    Literal(Literal),
    /// A value that was worked out at set-up and needs no pool, such as a timestamp.
    Encoded(RuleValue),
    /// The table of a time zone.
    Bytes(Vec<u8>),
    Now,
    /// By its place in the machine.
    Document(u8, String),
    Variable(Variable, String),
    Member(MemberAccess),
    List,
    /// Keys and values alternate in its parts.
    MapLiteral,
    /// Its parts are the operand and the arguments.
    Function(Function),
    /// An optional value, and what stands in for it.
    OrElse,
    /// `cel.bind`: a value, and a body in which the variable has it.
    Let(Variable),
    /// The values of its range, for a loop that also binds this variable to their indices or keys.
    Entries(Variable),
    Unary(Unary),
    /// An operation and its detail.
    Binary(Binary, u8),
    Matches(Pattern),
    /// `All` or `Any`, over all the parts.
    Logic(Control),
    Choice,
    /// This and the next two have a range and a body.
    Map(Variable),
    Filter(Variable),
    /// `All` or `Any`, over a range.
    Quantify(Control, Variable),
    Sum,
}

#[derive(Debug)]
pub(super) struct MemberAccess {
    pub(super) name: String,
    /// Whether the term is `has()` of the member, not its value.
    pub(super) presence: bool,
    /// Where it may lie in the arguments.
    pub(super) paths: Vec<FieldPath>,
    /// Those of the paths at which a valid call may lack it.
    pub(super) optional: Vec<FieldPath>,
}

#[derive(Debug)]
pub(super) struct Term<'g> {
    pub(super) kind: TermKind,
    pub(super) parts: Vec<Term<'g>>,
    pub(super) known: Inferred<'g>,
    pub(super) span: Range<usize>,
    /// The variables that it uses and does not bind.
    pub(super) free: Vec<Variable>,
}

impl<'g> Term<'g> {
    pub(super) fn new(
        kind: TermKind,
        parts: Vec<Self>,
        mut known: Inferred<'g>,
        span: &Range<usize>,
    ) -> Self {
        let mut free: Vec<_> = parts.iter().flat_map(|part| &part.free).copied().collect();
        match kind {
            TermKind::Variable(variable, _) => free.push(variable),
            TermKind::Map(bound) | TermKind::Filter(bound) | TermKind::Quantify(_, bound) => {
                let key = match parts[0].source().kind {
                    TermKind::Entries(key) => key,
                    _ => bound,
                };
                free.retain(|variable| ![bound, key].contains(variable));
            }
            TermKind::Let(bound) => free.retain(|variable| *variable != bound),
            _ => {}
        }
        sort::by(&mut free, Ord::cmp);
        free.dedup();
        known.from_arguments |= parts.iter().any(|part| part.known.from_arguments);
        Self { kind, parts, known, span: span.clone(), free }
    }

    pub(super) fn literal(value: Literal, span: &Range<usize>) -> Self {
        let known = match value {
            Literal::Null => Inferred::made(NULL),
            Literal::Bool(_) => Inferred::made(BOOL),
            Literal::Int(_) => Inferred::made(INT),
            Literal::Double(real) => Inferred { spelt: is_spelt(real), ..Inferred::made(DOUBLE) },
            Literal::Text(_) => Inferred::made(STRING),
        };
        Self::new(TermKind::Literal(value), Vec::new(), known, span)
    }

    pub(super) fn text(text: &str, span: &Range<usize>) -> Self {
        Self::literal(Literal::Text(text.into()), span)
    }

    pub(super) fn caller(span: &Range<usize>) -> Self {
        let known = Inferred { kinds: MAP, ..Inferred::schemaless() };
        Self::new(TermKind::Document(place::CALLER, "caller".into()), Vec::new(), known, span)
    }

    /// A use of a variable that the rule's text does not name.
    pub(super) fn variable(variable: Variable, known: Inferred<'g>, span: &Range<usize>) -> Self {
        Self::new(TermKind::Variable(variable, String::new()), Vec::new(), known, span)
    }

    pub(super) fn list(items: Vec<Self>, span: &Range<usize>) -> Self {
        let known = Inferred::list_of(any_of(items.iter()));
        Self::new(TermKind::List, items, known, span)
    }

    /// Keys, which are literals, and values alternate in `parts`.
    pub(super) fn map(parts: Vec<Self>, span: &Range<usize>) -> Self {
        let keys = parts.iter().step_by(2);
        let passing =
            |key: &Self| VISIT + key.as_text().map_or(0, str::len) as u64 / BYTES_PER_STEP;
        let known = Inferred {
            kinds: MAP,
            possible: MAP,
            made_keys: if parts.is_empty() { STRING } else { any_of(keys.clone()).kinds },
            made_search: keys.map(passing).sum::<u64>() + VISIT,
            ..Inferred::list_of(any_of(parts.iter().skip(1).step_by(2)))
        };
        Self::new(TermKind::MapLiteral, parts, known, span)
    }

    pub(super) fn call(
        function: Function,
        parts: Vec<Self>,
        known: Inferred<'g>,
        span: &Range<usize>,
    ) -> Self {
        Self::new(TermKind::Function(function), parts, known, span)
    }

    /// What a chain of stages starts from.
    pub(super) fn source(&self) -> &Self {
        if self.is_stage() { self.parts[0].source() } else { self }
    }

    /// Whether it is a `map` or `filter`, whose items can be used as they come.
    pub(super) fn is_stage(&self) -> bool {
        matches!(self.kind, TermKind::Map(_) | TermKind::Filter(_))
    }

    /// Whether it is written out in full, and so can lie in the program.
    pub(super) fn is_constant(&self) -> bool {
        matches!(
            self.kind,
            TermKind::Literal(_)
                | TermKind::Encoded(_)
                | TermKind::Bytes(_)
                | TermKind::List
                | TermKind::MapLiteral
        ) && self.parts.iter().all(Self::is_constant)
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            TermKind::Literal(Literal::Text(text)) => Some(text),
            _ => None,
        }
    }
}

fn any_of<'t, 'g: 't>(terms: impl Iterator<Item = &'t Term<'g>>) -> Inferred<'g> {
    terms.map(|term| term.known.clone()).fold(Inferred::default(), Inferred::or)
}

/// Whether a literal is kept as text, so that `0.1` in a document equals it exactly.
pub(super) fn is_spelt(number: f64) -> bool {
    number.fract() != 0.0 || number.abs() >= 2_f64.powi(63)
}
