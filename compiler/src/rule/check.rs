//! Turns a syntax tree into typed terms, by the form of each node.

use std::ops::Range;

use argwall_core::rule::code::{Arithmetic, Binary, Control, Function, Unary};
use argwall_core::rule::extended::DEEPEST_OUTPUT;

use super::inferred::Inferred;
use super::members::{MemberQuery, or_else};
use super::numeric_text::as_number;
use super::operators::unary;
use super::parse::{Expr, ExprKind, Literal};
use super::term::{Term, TermKind, Variable};
use super::types::{BOOL, DOUBLE, INT, JSON, MAP, NULL, STRING, TIMESTAMP};
use super::{DEEPEST, RuleError, RulePurpose, RuleResult, TypeChecker};

/// The most places in the arguments that one value may come from.
const MOST_PLACES: usize = 64;

impl<'g> TypeChecker<'_, 'g> {
    /// A whole rule, which must give what its purpose needs.
    pub(super) fn rule(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let span = &syntax.span;
        let (term, types, wanted) = match self.purpose {
            RulePurpose::Condition => return self.condition(syntax, "a rule"),
            RulePurpose::Message => (self.term(syntax)?, STRING, "a message must be a string"),
            RulePurpose::Amount => (as_number(self.term(syntax)?), INT, "an amount must be an int"),
            RulePurpose::Arguments => (self.term(syntax)?, MAP, "a tool's arguments must be a map"),
            RulePurpose::Key => {
                let mut term = self.maybe_optional(syntax)?;
                if term.known.optional {
                    term = or_else(term, Term::literal(Literal::Null, span), span);
                }
                (term, (JSON | TIMESTAMP).without(BOOL | NULL), "a key must be a value to look up")
            }
        };
        let kinds = term.known.kinds;
        if !kinds.meets(types) {
            let error = RuleError::new(span, format!("{wanted}, not {kinds}"));
            return Err(match self.purpose {
                RulePurpose::Message => error.with_help("convert it with `string()`"),
                RulePurpose::Amount if kinds.meets(DOUBLE) => {
                    error.with_help("count whole units, as in `int(args.amount * 100.0 + 0.5)`")
                }
                _ => error,
            });
        }
        if term.known.made_depth() > DEEPEST_OUTPUT {
            return Err(RuleError::new(
                span,
                format!("the value is nested over {DEEPEST_OUTPUT} deep"),
            ));
        }
        if term.known.made_levels().any(|level| level.made_keys.meets(INT | BOOL)) {
            return Err(RuleError::new(span, "the keys of a JSON object must be strings"));
        }
        Ok(term)
    }

    pub(super) fn term(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let term = self.maybe_optional(syntax)?;
        if term.known.optional {
            return Err(RuleError::new(&term.span, "this value is optional")
                .with_help("follow it with `.orValue(default)` or `.hasValue()`"));
        }
        Ok(term)
    }

    pub(super) fn maybe_optional(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let term = match &syntax.form {
            _ if let Some(truth) = self.decided_by_tool(syntax) => {
                Term::literal(Literal::Bool(truth), &syntax.span)
            }
            ExprKind::Literal(value) => Term::literal(value.clone(), &syntax.span),
            ExprKind::Name(name) => self.name(name, &syntax.head)?,
            ExprKind::List => Term::list(self.terms(&syntax.parts)?, &syntax.span),
            ExprKind::Map => self.map_literal(syntax)?,
            ExprKind::Select(_) | ExprKind::Operator("[") => {
                self.inward(syntax, MemberQuery::Value)?
            }
            ExprKind::OptionalSelect(_) | ExprKind::Operator("[?") => {
                self.inward(syntax, MemberQuery::Optional)?
            }
            ExprKind::Operator(symbol) => self.operator(symbol, syntax)?,
            ExprKind::Function(name) | ExprKind::Method(name) => self.call(name, syntax)?,
        };
        if (term.known.made_levels())
            .enumerate()
            .any(|(depth, known)| depth > DEEPEST || known.places.len() > MOST_PLACES)
        {
            return Err(RuleError::too_complex(&syntax.span));
        }
        Ok(term)
    }

    pub(super) fn terms(&mut self, parts: &[Expr<'_>]) -> RuleResult<Vec<Term<'g>>> {
        parts.iter().map(|part| self.term(part)).collect()
    }

    /// A term that must be a bool, because it is `role`.
    pub(super) fn condition(&mut self, syntax: &Expr<'_>, role: &str) -> RuleResult<Term<'g>> {
        let term = self.term(syntax)?;
        if term.known.kinds.meets(BOOL) {
            return Ok(term);
        }
        let error =
            RuleError::new(&term.span, format!("{role} must be a bool, not {}", term.known.kinds));
        Err(match term.kind {
            TermKind::Member(_) => {
                error.with_help("compare it, or test that it is there with `has()`")
            }
            _ => error,
        })
    }

    pub(super) fn new_variable(&mut self) -> Variable {
        self.variables_made += 1;
        self.variables_made
    }

    /// Checks `body` with a new variable called `name`.
    pub(super) fn within<T>(
        &mut self,
        name: &str,
        known: Inferred<'g>,
        body: impl FnOnce(&mut Self, Variable) -> RuleResult<T>,
    ) -> RuleResult<T> {
        let variable = self.new_variable();
        self.variables.push((name.to_owned(), variable, known));
        let body = body(self, variable)?;
        self.variables.pop();
        Ok(body)
    }

    fn operator(&mut self, symbol: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let span = &syntax.span;
        let (operation, detail) = match (symbol, syntax.parts.as_slice()) {
            ("&&" | "||", parts) => {
                let role = format!("each side of `{symbol}`");
                let parts = parts.iter().map(|part| self.condition(part, &role));
                let kind =
                    TermKind::Logic(if symbol == "&&" { Control::All } else { Control::Any });
                return Ok(Term::new(
                    kind,
                    parts.collect::<RuleResult<_>>()?,
                    Inferred::made(BOOL),
                    span,
                ));
            }
            ("?", [condition, then, otherwise]) => {
                if let Some(truth) = self.decided_by_tool(condition) {
                    return self.term(if truth { then } else { otherwise });
                }
                let condition = self.condition(condition, "what stands before `?`")?;
                return choice(condition, self.term(then)?, self.term(otherwise)?, span);
            }
            (_, [operand]) => {
                let operation = if symbol == "!" { Unary::Not } else { Unary::Negate };
                return unary(operation, symbol, as_number(self.term(operand)?), span);
            }
            ("==", _) => (Binary::Equal, 0),
            ("!=", _) => (Binary::Equal, 1),
            ("<", _) => (Binary::Order, 0b001),
            ("<=", _) => (Binary::Order, 0b011),
            (">", _) => (Binary::Order, 0b100),
            (">=", _) => (Binary::Order, 0b110),
            ("+", _) => (Binary::Arithmetic(Arithmetic::Add), 0),
            ("-", _) => (Binary::Arithmetic(Arithmetic::Subtract), 0),
            ("*", _) => (Binary::Arithmetic(Arithmetic::Multiply), 0),
            ("/", _) => (Binary::Arithmetic(Arithmetic::Divide), 0),
            ("%", _) => (Binary::Arithmetic(Arithmetic::Remainder), 0),
            _ => (Binary::In, 0),
        };
        let (a, b) = (self.term(&syntax.parts[0])?, self.term(&syntax.parts[1])?);
        if let (TermKind::Function(Function::Marks), Some(name)) = (&b.kind, a.as_text())
            && !self.scope.marks.contains(&name)
        {
            let message = format!("no tool sets the mark `{}`", name.escape_debug());
            return Err(RuleError::new(&a.span, message).with_nearest(name, self.scope.marks));
        }
        self.infix((operation, detail), symbol, [a, b], span)
    }
}

fn choice<'g>(
    condition: Term<'g>,
    then: Term<'g>,
    otherwise: Term<'g>,
    span: &Range<usize>,
) -> RuleResult<Term<'g>> {
    let (a, b) = (then.known.kinds, otherwise.known.kinds);
    if !a.may_equal(b) && a != NULL && b != NULL {
        return Err(RuleError::new(span, format!("one side of `:` is {a} and the other {b}")));
    }
    let known = then.known.clone().or(otherwise.known.clone());
    Ok(Term::new(TermKind::Choice, vec![condition, then, otherwise], known, span))
}
