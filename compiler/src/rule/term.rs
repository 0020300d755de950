//! A rule with its names resolved and its types checked.

use std::ops::Range;

use argwall_core::rule::code::{Binary, Control, RuleValue, Unary};

use super::inferred::{FieldPath, Inferred};
use super::parse::Literal;
use crate::pattern::Pattern;

/// A variable of a macro. Each has a number of its own, whatever its name.
pub(super) type Variable = usize;

#[derive(Debug)]
pub(super) enum TermKind {
    Literal(Literal),
    /// A timestamp or duration that was read at set-up.
    Time(RuleValue),
    Now,
    /// By its place in the machine.
    Document(u8, String),
    Variable(Variable, String),
    Member(MemberAccess),
    List,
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
                free.retain(|variable| *variable != bound);
            }
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        known.from_arguments |= parts.iter().any(|part| part.known.from_arguments);
        Self { kind, parts, known, span: span.clone(), free }
    }

    /// Whether it is a `map` or `filter`, whose items can be used as they come.
    pub(super) fn is_stage(&self) -> bool {
        matches!(self.kind, TermKind::Map(_) | TermKind::Filter(_))
    }

    /// Whether it is written out in full, and so can lie in the program.
    pub(super) fn is_constant(&self) -> bool {
        matches!(self.kind, TermKind::Literal(_) | TermKind::Time(_) | TermKind::List)
            && self.parts.iter().all(Self::is_constant)
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.kind {
            TermKind::Literal(Literal::Text(text)) => Some(text),
            _ => None,
        }
    }
}
