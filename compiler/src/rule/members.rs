//! Checks the ways into a container: fields, indices, `has`, optional access and map literals.

use std::ops::Range;

use argwall_core::admit::LOCAL_ID;
use argwall_core::message::has_secret_name;
use argwall_core::rule::RunErrorKind;
use argwall_core::rule::code::{Binary, Control, Function, Unary};
use argwall_core::rule::{RuleValue, place};
use foldhash::HashSet;

use super::inferred::{FieldPath, Inferred};
use super::operators::{binary, unary};
use super::parse::{Expr, ExprKind, Literal};
use super::term::{MemberAccess, Term, TermKind};
use super::types::{BOOL, INT, LIST, MAP, NOTHING, NULL, STRING, TypeSet};
use super::{RuleError, RulePurpose, RuleResult, Segment, TypeChecker};
use crate::schema::Shape;

/// What is asked of a member or item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MemberQuery {
    Value,
    /// `.?` or `[?]`.
    Optional,
    /// `has`.
    Presence,
}

impl<'g> TypeChecker<'_, 'g> {
    /// `a.b` or `a[b]`.
    pub(super) fn inward(
        &mut self,
        syntax: &Expr<'_>,
        access: MemberQuery,
    ) -> RuleResult<Term<'g>> {
        let container = self.maybe_optional(&syntax.parts[0])?;
        let key = match syntax.form {
            ExprKind::Select(name) | ExprKind::OptionalSelect(name) => {
                Term::text(name, &syntax.head)
            }
            _ => self.term(&syntax.parts[1])?,
        };
        match key.as_text() {
            Some(name) => match (&container.kind, name, self.scope.id_claim) {
                (TermKind::Document(place::CALLER, _), "id", Some(claim)) => {
                    self.caller_id(claim, access, &syntax.span)
                }
                (TermKind::Document(place::CALLER, _), "tenant", _) => {
                    let claim = self.scope.tenant_claim.unwrap_or(name);
                    self.member(container, claim, access, (&key.span, &syntax.span))
                }
                _ => self.member(container, name, access, (&key.span, &syntax.span)),
            },
            None if access == MemberQuery::Presence => Err(not_a_field(&syntax.span)),
            None => index(container, key, access, &syntax.span),
        }
    }

    /// The `claim` that the policy's `identity` names. The local caller has none, and keeps its id.
    fn caller_id(
        &self,
        claim: &str,
        access: MemberQuery,
        span: &Range<usize>,
    ) -> RuleResult<Term<'g>> {
        let read = |name, access| self.member(Term::caller(span), name, access, (span, span));
        let ids = vec![read("id", MemberQuery::Value)?, Term::text(LOCAL_ID, span)];
        let is_other = binary((Binary::Equal, 1), "!=", ids, span)?;
        let lacks_id = unary(Unary::Not, "!", read("id", MemberQuery::Presence)?, span)?;
        let tests = vec![read(claim, MemberQuery::Presence)?, lacks_id, is_other];
        let has_claim = Term::new(TermKind::Logic(Control::Any), tests, Inferred::made(BOOL), span);
        let (named, own) = (read(claim, access)?, read("id", access)?);
        let known = named.known.clone();
        Ok(Term::new(TermKind::Choice, vec![has_claim, named, own], known, span))
    }

    pub(super) fn has(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let field = &syntax.parts[0];
        match field.form {
            ExprKind::Select(_) | ExprKind::OptionalSelect(_) | ExprKind::Operator("[" | "[?") => {
                Ok(Term { span: syntax.span.clone(), ..self.inward(field, MemberQuery::Presence)? })
            }
            _ => Err(not_a_field(&self.maybe_optional(field)?.span)),
        }
    }

    /// A message must not read what is secret by its name.
    pub(super) fn refuse_secret(&self, name: &str, span: &Range<usize>) -> RuleResult<()> {
        let is_secret = has_secret_name(name.as_bytes())
            || self.scope.secret_names.iter().any(|secret| secret == name);
        if self.purpose == RulePurpose::Message && is_secret {
            let message = format!("a message cannot read the secret `{}`", name.escape_debug());
            return Err(RuleError::new(span, message));
        }
        Ok(())
    }

    fn member(
        &self,
        mut object: Term<'g>,
        name: &str,
        access: MemberQuery,
        (name_span, span): (&Range<usize>, &Range<usize>),
    ) -> RuleResult<Term<'g>> {
        if access != MemberQuery::Presence {
            self.refuse_secret(name, name_span)?;
        }
        if access == MemberQuery::Value
            && matches!(object.kind, TermKind::MapLiteral)
            && object.is_constant()
        {
            let keys: Vec<_> = object.parts.iter().step_by(2).map(Term::as_text).collect();
            let Some(at) = keys.iter().position(|key| *key == Some(name)) else {
                let message = format!("this map has no key `{}`", name.escape_debug());
                let keys: Vec<_> = keys.into_iter().flatten().collect();
                return Err(RuleError::new(name_span, message).with_nearest(name, &keys));
            };
            return Ok(Term { span: span.clone(), ..object.parts.swap_remove(2 * at + 1) });
        }
        let (known, optional) = self.member_type(&object.known, name, name_span)?;
        // A path leads only through documents, and has no test for secrets.
        let needs_index = object.known.made_keys != NOTHING
            || object.known.optional
            || access == MemberQuery::Optional
            || access == MemberQuery::Value && self.purpose == RulePurpose::Message;
        if needs_index {
            return Ok(indexed(object, Term::text(name, name_span), known, access, span));
        }
        let presence = access == MemberQuery::Presence;
        let member = MemberAccess {
            name: name.into(),
            presence,
            paths: known.paths().collect(),
            optional: if presence { Vec::new() } else { optional },
        };
        let known = if presence { Inferred::made(BOOL) } else { known };
        Ok(Term::new(TermKind::Member(member), vec![object], known, span))
    }

    /// What is known of a member, and the paths at which a valid call may lack it.
    fn member_type(
        &self,
        object: &Inferred<'g>,
        name: &str,
        span: &Range<usize>,
    ) -> RuleResult<(Inferred<'g>, Vec<FieldPath>)> {
        let shown = name.escape_debug();
        if !object.kinds.meets(MAP) {
            let error = RuleError::new(span, format!("{} has no field `{shown}`", object.kinds));
            return Err(match name {
                "length" | "len" | "size" | "count" => error.with_help("use `size()`"),
                _ if object.kinds.meets(LIST) => {
                    error.with_help("reach its items with `all`, `exists`, `map` or an index")
                }
                _ => error,
            });
        }
        let mut optional = Vec::new();
        let known = object.inside(|place| {
            let inward = |shape| place.inward(Segment::Name(name.into()), shape);
            let Some(shape) = &place.shape else { return Some(Inferred::at(inward(None))) };
            let added = self.scope.added.iter().find(|(added, _)| *added == name);
            if let Some((_, types)) =
                added.filter(|_| place.path.is_empty() && !shape.declares(name))
            {
                let kinds = TypeSet::of(*types, false);
                return Some(Inferred { kinds, ..Inferred::at(inward(None)) });
            }
            let member = shape.member(name)?;
            let is_optional =
                !shape.is_required(name) && member.default().is_none_or(|text| text == "null");
            let place = inward(Some(member));
            optional.extend(is_optional.then(|| place.path.clone()));
            Some(Inferred::at(place))
        });
        if known.places.is_empty() && !known.schemaless && object.made_keys == NOTHING {
            let is_root = object.places.iter().any(|place| place.path.is_empty());
            let added = self.scope.added.iter().filter(|_| is_root).map(|(name, _)| *name);
            let names: Vec<&str> = object.shapes().flat_map(Shape::names).chain(added).collect();
            let error = RuleError::new(span, format!("the schema has no field `{shown}` here"));
            return Err(error.with_nearest(name, &names));
        }
        Ok((known.or(object.made_value()), optional))
    }

    /// `orValue`, `or`, `hasValue` or `value`.
    pub(super) fn unwrap(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (optional, span) = (self.required_optional(&syntax.parts[0], name)?, &syntax.span);
        let otherwise = match name {
            "hasValue" => return Ok(has_value(optional, span)),
            "value" => {
                let absent = TermKind::Encoded(RuleValue::failure(RunErrorKind::Absent));
                Term::new(absent, Vec::new(), Inferred::default(), span)
            }
            "or" => self.required_optional(&syntax.parts[1], name)?,
            _ => self.term(&syntax.parts[1])?,
        };
        let (a, b) = (optional.known.kinds, otherwise.known.kinds);
        if !a.may_equal(b) && b != NULL && b != NOTHING {
            return Err(RuleError::new(span, format!("the value is {a}, but its default is {b}")));
        }
        Ok(or_else(optional, otherwise, span))
    }

    fn required_optional(&mut self, syntax: &Expr<'_>, name: &str) -> RuleResult<Term<'g>> {
        let term = self.maybe_optional(syntax)?;
        if term.known.optional {
            return Ok(term);
        }
        Err(RuleError::new(&term.span, format!("`{name}` needs an optional value"))
            .with_help("read the field with `.?`, as in `args.?limit.orValue(10)`"))
    }

    pub(super) fn map_literal(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (parts, mut seen) = (self.terms(&syntax.parts)?, HashSet::default());
        for key in parts.iter().step_by(2) {
            let written = match &key.kind {
                TermKind::Literal(Literal::Text(text)) => format!("'{}'", text.escape_debug()),
                TermKind::Literal(Literal::Int(int)) => int.to_string(),
                TermKind::Literal(Literal::Bool(truth)) => truth.to_string(),
                _ => {
                    let message = "a map's key must be a literal string, int or bool";
                    return Err(RuleError::new(&key.span, message));
                }
            };
            if let Some(written) = seen.replace(written) {
                return Err(RuleError::new(
                    &key.span,
                    format!("the map has the key {written} twice"),
                ));
            }
        }
        Ok(Term::map(parts, &syntax.span))
    }
}

fn not_a_field(span: &Range<usize>) -> RuleError {
    RuleError::new(span, "`has` takes a field, as in `has(args.name)`")
        .with_help("for a computed key, write `key in object`")
}

pub(super) fn or_else<'g>(
    optional: Term<'g>,
    otherwise: Term<'g>,
    span: &Range<usize>,
) -> Term<'g> {
    let known = Inferred { optional: false, ..optional.known.clone() }.or(otherwise.known.clone());
    Term::new(TermKind::OrElse, vec![optional, otherwise], known, span)
}

fn has_value<'g>(optional: Term<'g>, span: &Range<usize>) -> Term<'g> {
    Term::call(Function::HasValue, vec![optional], Inferred::made(BOOL), span)
}

fn index<'g>(
    container: Term<'g>,
    key: Term<'g>,
    access: MemberQuery,
    span: &Range<usize>,
) -> RuleResult<Term<'g>> {
    let (of, by) = (&container.known, &key.known);
    let (as_list, as_map) = (
        of.kinds.meets(LIST) && by.kinds.meets(INT),
        of.kinds.meets(MAP) && by.kinds.may_equal(STRING | of.made_keys),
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
    known = known.or(if by.may_be(STRING) { of.any_member() } else { of.made_value() });
    if known.kinds == NOTHING {
        return Err(RuleError::new(&container.span, "this list is always empty"));
    }
    Ok(indexed(container, key, known, access, span))
}

/// Whatever follows an optional value is optional too.
fn indexed<'g>(
    container: Term<'g>,
    key: Term<'g>,
    known: Inferred<'g>,
    access: MemberQuery,
    span: &Range<usize>,
) -> Term<'g> {
    let as_double = known.is_double();
    if access == MemberQuery::Value && !container.known.optional {
        let kind = TermKind::Binary(Binary::Index, as_double.into());
        return Term::new(kind, vec![container, key], known, span);
    }
    let known = Inferred { optional: true, kinds: known.kinds.without(NULL), ..known };
    let parts = vec![container, key, Term::literal(Literal::Bool(as_double), span)];
    let optional = Term::call(Function::OptionalIndex, parts, known, span);
    if access == MemberQuery::Presence { has_value(optional, span) } else { optional }
}
