//! A rule with its names resolved and its types checked.

use std::ops::Range;

use argwall_core::rule::code::Value;

use super::known::{Known, Path};
use super::parse::Literal;
use crate::pattern::Pattern;

/// A variable of a macro. Each has a number of its own, whatever its name.
pub(super) type Variable = usize;

#[derive(Debug)]
pub(super) enum What {
    Literal(Literal),
    /// A timestamp or duration that was read at set-up.
    Time(Value),
    Now,
    /// By its place in the machine.
    Document(u8, String),
    Variable(Variable, String),
    Member(Member),
    List,
    Unary(u8),
    /// An operation and its detail.
    Binary(u8, u8),
    Matches(Pattern),
    /// `ALL` or `ANY`, over all the parts.
    Logic(u8),
    Choice,
    /// This and the next two have a range and a body.
    Map(Variable),
    Filter(Variable),
    /// `ALL` or `ANY`, over a range.
    Quantify(u8, Variable),
    Sum,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) name: String,
    /// Whether the term is `has()` of the member, not its value.
    pub(super) presence: bool,
    /// Where it may lie in the arguments.
    pub(super) paths: Vec<Path>,
    /// Those of the paths at which a valid call may lack it.
    pub(super) optional: Vec<Path>,
}

#[derive(Debug)]
pub(super) struct Term<'g> {
    pub(super) what: What,
    pub(super) parts: Vec<Term<'g>>,
    pub(super) known: Known<'g>,
    pub(super) span: Range<usize>,
    /// The variables that it uses and does not bind.
    pub(super) free: Vec<Variable>,
}

impl<'g> Term<'g> {
    pub(super) fn new(
        what: What,
        parts: Vec<Self>,
        mut known: Known<'g>,
        span: &Range<usize>,
    ) -> Self {
        let mut free: Vec<_> = parts.iter().flat_map(|part| &part.free).copied().collect();
        match what {
            What::Variable(variable, _) => free.push(variable),
            What::Map(bound) | What::Filter(bound) | What::Quantify(_, bound) => {
                free.retain(|variable| *variable != bound);
            }
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        known.from_arguments |= parts.iter().any(|part| part.known.from_arguments);
        Self { what, parts, known, span: span.clone(), free }
    }

    /// Whether it is a `map` or `filter`, whose items can be used as they come.
    pub(super) fn is_stage(&self) -> bool {
        matches!(self.what, What::Map(_) | What::Filter(_))
    }

    /// Whether it is written out in full, and so can lie in the program.
    pub(super) fn is_constant(&self) -> bool {
        matches!(self.what, What::Literal(_) | What::Time(_) | What::List)
            && self.parts.iter().all(Self::is_constant)
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match &self.what {
            What::Literal(Literal::Text(text)) => Some(text),
            _ => None,
        }
    }
}
