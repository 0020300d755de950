//! Resolves the bare names of a rule: variables, documents, constants and the tool's own name.

use std::ops::Range;
use std::rc::Rc;

use argwall_core::json::{Type, Value};
use argwall_core::rule::code::Function;
use argwall_core::rule::place;

use super::inferred::{ArgumentPlace, Inferred};
use super::parse::{Expr, ExprKind, Literal};
use super::term::{Term, TermKind};
use super::types::{MAP, STRING, TIMESTAMP};
use super::{RuleError, RuleResult, TypeChecker};

/// What each value of a constant takes of the effort that a rule is allowed.
const CONSTANT_EFFORT: u64 = 400;

impl<'g> TypeChecker<'_, 'g> {
    pub(super) fn name(&mut self, name: &str, span: &Range<usize>) -> RuleResult<Term<'g>> {
        let variable = self.variables.iter().rfind(|(bound, ..)| bound == name);
        let lookup = self.scope.lookups.iter().rposition(|lookup| *lookup == name);
        if variable.is_none() {
            self.refuse_secret(name, span)?;
        }
        let (kind, known) = match (variable, name, lookup) {
            (Some((_, variable, known)), ..) => {
                (TermKind::Variable(*variable, name.into()), known.clone())
            }
            (_, "args", _) => {
                let shape = Some(Rc::new(self.scope.arguments.clone()));
                let known = Inferred::at(ArgumentPlace { path: Vec::new(), shape });
                let known = Inferred { kinds: MAP, numeric_text: false, ..known };
                (TermKind::Document(place::ARGUMENTS, String::new()), known)
            }
            (_, "caller", _) => return Ok(Term::caller(span)),
            (_, "now", _) => (TermKind::Now, Inferred::made(TIMESTAMP)),
            (.., Some(index @ ..32)) => (
                TermKind::Document(place::RECORDS + index as u8, name.into()),
                Inferred::schemaless(),
            ),
            (.., Some(_)) => return Err(RuleError::new(span, "a tool can have only 32 lookups")),
            (_, "tool", _) => return Ok(Term::text(self.scope.tool, span)),
            (_, "marks", _) => return self.marks(span),
            _ => match self.scope.constants.and_then(|constants| constants.get(name)) {
                Some(value) => return self.constant(value, span),
                None => return Err(self.unknown_name(name, span)),
            },
        };
        Ok(Term::new(kind, Vec::new(), known, span))
    }

    /// Whether `name` stands for something of the rule's or the policy's own.
    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.variables.iter().any(|(bound, ..)| bound == name)
            || self.scope.lookups.contains(&name)
            || self.scope.constants.is_some_and(|constants| constants.get(name).is_some())
    }

    fn marks(&self, span: &Range<usize>) -> RuleResult<Term<'g>> {
        if self.scope.marks.is_empty() {
            return Err(RuleError::new(span, "no tool of the policy sets a mark")
                .with_help("set one on a tool, as in `marks.untrusted = \"30min\"`"));
        }
        let names = self.scope.marks.iter().map(|name| Term::text(name, span)).collect();
        let known = Inferred::list_of(Inferred::made(STRING));
        Ok(Term::call(Function::Marks, vec![Term::list(names, span)], known, span))
    }

    /// A policy's nesting is limited, so this may recurse.
    fn constant(&mut self, value: Value<'_>, span: &Range<usize>) -> RuleResult<Term<'g>> {
        let size = CONSTANT_EFFORT + value.as_bytes().map_or(0, <[u8]>::len) as u64;
        self.effort.spend(size).map_err(|_| RuleError::too_complex(span))?;
        let literal = match value.kind() {
            Type::Null => Literal::Null,
            Type::Boolean => Literal::Bool(value.as_bool() == Some(true)),
            Type::String => Literal::Text(value.as_str().unwrap_or_default().into()),
            Type::Number => {
                let text = String::from_utf8_lossy(value.number_text().unwrap_or_default());
                let is_real = text.contains(['.', 'e', 'E']);
                let real = text.parse().ok().filter(|real: &f64| is_real && real.is_finite());
                let number = text.parse().ok().map(Literal::Int).or(real.map(Literal::Double));
                number.ok_or_else(|| RuleError::new(span, "a number in it is out of range"))?
            }
            Type::Array | Type::Object => {
                let mut parts = Vec::new();
                for child in value.children() {
                    parts.extend(child.key().map(|key| Term::text(key, span)));
                    parts.push(self.constant(child, span)?);
                }
                let container = if value.kind() == Type::Array { Term::list } else { Term::map };
                return Ok(container(parts, span));
            }
        };
        Ok(Term::literal(literal, span))
    }

    fn unknown_name(&self, name: &str, span: &Range<usize>) -> RuleError {
        let error = RuleError::new(span, format!("unknown name `{name}`"));
        if self.scope.arguments.declares(name) {
            return error.with_help(format!("did you mean `args.{name}`?"));
        }
        let variables = self.variables.iter().map(|(name, ..)| name.as_str());
        let globals = ["args", "caller", "now", "tool"].iter().chain(self.scope.lookups).copied();
        let constants = self.scope.constants.into_iter().flat_map(|all| all.children());
        let names: Vec<&str> = (variables.chain(globals))
            .chain(constants.filter_map(|constant| constant.key()))
            .chain((!self.scope.marks.is_empty()).then_some("marks"))
            .chain(["true", "false", "null"])
            .collect();
        error.with_nearest(name, &names)
    }

    /// The value of a condition that the tool's name decides alone. What it rules out is not
    /// checked, so a glob's rule can read fields that only some of its tools have.
    pub(super) fn decided_by_tool(&self, condition: &Expr<'_>) -> Option<bool> {
        let is_tool = |part: &Expr<'_>| {
            matches!(part.form, ExprKind::Name("tool")) && !self.is_defined("tool")
        };
        let tool = self.scope.tool;
        match (&condition.form, condition.parts.as_slice()) {
            (ExprKind::Operator("!"), [inner]) => self.decided_by_tool(inner).map(|truth| !truth),
            (ExprKind::Operator(symbol @ ("&&" | "||")), parts) => {
                let (decisive, mut all_known) = (*symbol == "||", true);
                for truth in parts.iter().map(|part| self.decided_by_tool(part)) {
                    if truth == Some(decisive) {
                        return truth;
                    }
                    all_known &= truth.is_some();
                }
                all_known.then_some(!decisive)
            }
            (ExprKind::Operator(symbol @ ("==" | "!=")), [a, b]) if is_tool(a) || is_tool(b) => {
                Some((a.as_text().or(b.as_text())? == tool) == (*symbol == "=="))
            }
            (ExprKind::Operator("in"), [a, list]) if is_tool(a) => {
                let names = list.parts.iter().map(Expr::as_text).collect::<Option<Vec<_>>>()?;
                matches!(list.form, ExprKind::List).then(|| names.contains(&tool))
            }
            (ExprKind::Method("startsWith"), [a, b]) if is_tool(a) => {
                Some(tool.starts_with(b.as_text()?))
            }
            (ExprKind::Method("endsWith"), [a, b]) if is_tool(a) => {
                Some(tool.ends_with(b.as_text()?))
            }
            _ => None,
        }
    }
}
