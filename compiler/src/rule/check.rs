//! Resolves names and checks the types of operators against the schema.

use std::ops::Range;
use std::rc::Rc;

use argwall_core::Budget;
use argwall_core::rule::code::{Arithmetic, Binary, Control, Unary, place};

use super::inferred::{ArgumentPlace, Inferred};
use super::parse::{Expr, ExprKind, Literal};
use super::term::{MemberAccess, Term, TermKind, Variable};
use super::types::{self, BOOL, DOUBLE, INT, LIST, MAP, NOTHING, NULL, STRING, TIMESTAMP, TypeSet};
use super::{DEEPEST, Environment, RuleError, RuleResult, Segment};
use crate::pattern::SCHEMA_EFFORT;
use crate::schema::Shape;

/// The most places in the arguments that one value may come from.
const MOST_PLACES: usize = 64;

pub(super) fn check<'g>(syntax: &Expr<'_>, scope: &Environment<'g>) -> RuleResult<Term<'g>> {
    let effort = Budget::new(SCHEMA_EFFORT);
    TypeChecker { scope, variables: Vec::new(), variables_made: 0, effort }
        .condition(syntax, "a rule")
}

pub(super) struct TypeChecker<'a, 'g> {
    scope: &'a Environment<'g>,
    /// Those in scope, the innermost last.
    variables: Vec<(String, Variable, Inferred<'g>)>,
    variables_made: usize,
    /// What the rule's patterns may take to compile.
    pub(super) effort: Budget,
}

impl<'g> TypeChecker<'_, 'g> {
    pub(super) fn term(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let term = match (&syntax.form, syntax.parts.as_slice()) {
            (ExprKind::Literal(value), _) => literal(value.clone(), &syntax.span),
            (ExprKind::Name(name), _) => self.name(name, &syntax.head)?,
            (ExprKind::List, items) => {
                let items = self.terms(items)?;
                let item = items
                    .iter()
                    .map(|item| item.known.clone())
                    .fold(Inferred::default(), Inferred::or);
                Term::new(TermKind::List, items, Inferred::list_of(item), &syntax.span)
            }
            (ExprKind::Select(name), parts) => {
                let object = self.term(&parts[0])?;
                self.member(object, name, &syntax.head, &syntax.span)?
            }
            (ExprKind::Operator(symbol), _) => self.operator(symbol, syntax)?,
            (ExprKind::Function(name) | ExprKind::Method(name), _) => self.call(name, syntax)?,
        };
        let levels = std::iter::successors(Some(&term.known), |list| list.made_item.as_deref());
        if levels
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

    /// Checks `body` with the variable `name` standing for the elements of `range`.
    pub(super) fn within(
        &mut self,
        name: &str,
        range: &Term<'g>,
        body: impl FnOnce(&mut Self) -> RuleResult<Term<'g>>,
    ) -> RuleResult<(Variable, Term<'g>)> {
        let variable = self.variables_made;
        self.variables_made += 1;
        self.variables.push((name.to_owned(), variable, range.known.element()));
        let body = body(self)?;
        self.variables.pop();
        Ok((variable, body))
    }

    fn name(&self, name: &str, span: &Range<usize>) -> RuleResult<Term<'g>> {
        let variable = self.variables.iter().rfind(|(bound, ..)| bound == name);
        let lookup = self.scope.lookups.iter().position(|lookup| *lookup == name);
        let (kind, known) = match (variable, name, lookup) {
            (Some((_, variable, known)), ..) => {
                (TermKind::Variable(*variable, name.into()), known.clone())
            }
            (_, "args", _) => {
                let shape = Some(Rc::new(self.scope.arguments.clone()));
                let known = Inferred::at(ArgumentPlace { path: Vec::new(), shape });
                (
                    TermKind::Document(place::ARGUMENTS, String::new()),
                    Inferred { kinds: MAP, ..known },
                )
            }
            (_, "caller", _) => (
                TermKind::Document(place::CALLER, name.into()),
                Inferred { kinds: MAP, ..Inferred::schemaless() },
            ),
            (_, "now", _) => (TermKind::Now, Inferred::made(TIMESTAMP)),
            (.., Some(index @ ..32)) => (
                TermKind::Document(place::RECORDS + index as u8, name.into()),
                Inferred::schemaless(),
            ),
            (.., Some(_)) => return Err(RuleError::new(span, "a tool can have only 32 lookups")),
            _ => return Err(self.unknown_name(name, span)),
        };
        Ok(Term::new(kind, Vec::new(), known, span))
    }

    fn unknown_name(&self, name: &str, span: &Range<usize>) -> RuleError {
        let error = RuleError::new(span, format!("unknown name `{name}`"));
        if self.scope.arguments.declares(name) {
            return error.with_help(format!("did you mean `args.{name}`?"));
        }
        let variables = self.variables.iter().map(|(name, ..)| name.as_str());
        let globals = ["args", "caller", "now"].iter().chain(self.scope.lookups).copied();
        let names: Vec<&str> = variables.chain(globals).chain(["true", "false", "null"]).collect();
        error.with_nearest(name, &names)
    }

    fn member(
        &self,
        object: Term<'g>,
        name: &str,
        name_span: &Range<usize>,
        span: &Range<usize>,
    ) -> RuleResult<Term<'g>> {
        let shown = name.escape_debug();
        if !object.known.kinds.meets(MAP) {
            let error =
                RuleError::new(name_span, format!("{} has no field `{shown}`", object.known.kinds));
            return Err(match name {
                "length" | "len" | "size" | "count" => error.with_help("use `size()`"),
                _ if object.known.kinds.meets(LIST) => {
                    error.with_help("reach its items with `all`, `exists`, `map` or an index")
                }
                _ => error,
            });
        }
        let mut optional = Vec::new();
        let known = object.known.inside(|place| {
            let inward = |shape| place.inward(Segment::Name(name.into()), shape);
            let Some(shape) = &place.shape else { return Some(Inferred::at(inward(None))) };
            let added = self.scope.added.iter().find(|(added, _)| *added == name);
            if let Some((_, types)) =
                added.filter(|_| place.path.is_empty() && !shape.declares(name))
            {
                return Some(Inferred {
                    kinds: TypeSet::of(*types, false),
                    ..Inferred::at(inward(None))
                });
            }
            let member = shape.member(name)?;
            let is_optional =
                !shape.is_required(name) && member.default().is_none_or(|text| text == "null");
            let place = inward(Some(member));
            optional.extend(is_optional.then(|| place.path.clone()));
            Some(Inferred::at(place))
        });
        if known.places.is_empty() && !known.schemaless {
            let is_root = object.known.places.iter().any(|place| place.path.is_empty());
            let added = self.scope.added.iter().filter(|_| is_root).map(|(name, _)| *name);
            let names: Vec<&str> =
                object.known.shapes().flat_map(Shape::names).chain(added).collect();
            let error =
                RuleError::new(name_span, format!("the schema has no field `{shown}` here"));
            return Err(error.with_nearest(name, &names));
        }
        let member = MemberAccess {
            name: name.into(),
            presence: false,
            paths: known.paths().collect(),
            optional,
        };
        Ok(Term::new(TermKind::Member(member), vec![object], known, span))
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
                let condition = self.condition(condition, "what stands before `?`")?;
                return choice(condition, self.term(then)?, self.term(otherwise)?, span);
            }
            ("[", [container, key]) => {
                let (container, key) = (self.term(container)?, self.term(key)?);
                return match key.as_text() {
                    Some(name) => self.member(container, name, &key.span, span),
                    None => index(container, key, span),
                };
            }
            (_, [operand]) => {
                let operation = if symbol == "!" { Unary::Not } else { Unary::Negate };
                return unary(operation, symbol, self.term(operand)?, span);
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
        binary((operation, detail), symbol, self.terms(&syntax.parts)?, span)
    }
}

pub(super) fn literal<'g>(value: Literal, span: &Range<usize>) -> Term<'g> {
    let known = match value {
        Literal::Null => Inferred::made(NULL),
        Literal::Bool(_) => Inferred::made(BOOL),
        Literal::Int(_) => Inferred::made(INT),
        Literal::Double(number) => Inferred { spelt: is_spelt(number), ..Inferred::made(DOUBLE) },
        Literal::Text(_) => Inferred::made(STRING),
    };
    Term::new(TermKind::Literal(value), Vec::new(), known, span)
}

/// Whether a literal is kept as text, so that `0.1` in a document equals it exactly.
pub(super) fn is_spelt(number: f64) -> bool {
    number.fract() != 0.0 || number.abs() >= 2_f64.powi(63)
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

fn index<'g>(container: Term<'g>, key: Term<'g>, span: &Range<usize>) -> RuleResult<Term<'g>> {
    let (of, by) = (&container.known, &key.known);
    let (as_list, as_map) = (
        of.kinds.meets(LIST) && by.kinds.meets(INT),
        of.kinds.meets(MAP) && by.kinds.meets(STRING),
    );
    if !as_list && !as_map {
        return Err(RuleError::new(span, format!("cannot index {} with {}", of.kinds, by.kinds)));
    }
    let segment = match key.kind {
        TermKind::Literal(Literal::Int(index)) => {
            u32::try_from(index).map_or(Segment::Any, Segment::Index)
        }
        _ => Segment::Any,
    };
    let mut known = if by.may_be(INT) { of.item(&segment) } else { Inferred::default() };
    if by.may_be(STRING) {
        known = known.or(of.any_member());
    }
    if known.kinds == NOTHING {
        return Err(RuleError::new(&container.span, "this list is always empty"));
    }
    let kind = TermKind::Binary(Binary::Index, known.is_double().into());
    Ok(Term::new(kind, vec![container, key], known, span))
}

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
