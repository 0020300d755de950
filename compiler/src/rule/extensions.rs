//! Checks calls of the functions that need the core's feature `extended-rules`.

use std::collections::BTreeMap;
use std::ops::Range;

use argwall_core::json::Value;
use argwall_core::rule::code::Function;
use argwall_core::rule::extended::{TimePart, parse_offset};

use super::inferred::Inferred;
use super::numeric_text::as_number;
use super::parse::{Expr, Literal};
use super::term::{Term, TermKind};
use super::types::{BOOL, DURATION, INT, LIST, NUMBER, STRING, TIMESTAMP, TypeSet};
use super::{RuleError, RuleResult, Segment, TypeChecker, zones};

/// The method that gives each part of a time.
const TIME_PARTS: [(&str, TimePart); 10] = [
    ("getFullYear", TimePart::FullYear),
    ("getMonth", TimePart::Month),
    ("getDayOfYear", TimePart::DayOfYear),
    ("getDayOfMonth", TimePart::DayOfMonth),
    ("getDate", TimePart::Date),
    ("getDayOfWeek", TimePart::DayOfWeek),
    ("getHours", TimePart::Hours),
    ("getMinutes", TimePart::Minutes),
    ("getSeconds", TimePart::Seconds),
    ("getMilliseconds", TimePart::Milliseconds),
];

pub(super) fn time_part(name: &str) -> Option<TimePart> {
    TIME_PARTS.iter().find(|(method, _)| *method == name).map(|(_, part)| *part)
}

fn require(term: &Term<'_>, types: TypeSet, name: &str) -> RuleResult<()> {
    if term.known.kinds.meets(types) {
        return Ok(());
    }
    let error = RuleError::new(&term.span, format!("`{name}` does not take {}", term.known.kinds));
    Err(match types.meets(TIMESTAMP) && term.known.kinds.meets(STRING) {
        true => error.with_help("read the string with `timestamp()`"),
        false => error.with_help(format!("it needs {types} here")),
    })
}

impl<'g> TypeChecker<'_, 'g> {
    /// A call of one of the string functions, `string` or `distinct`, if that is what it is.
    pub(super) fn extension(
        &mut self,
        name: &str,
        is_method: bool,
        syntax: &Expr<'_>,
    ) -> RuleResult<Option<Term<'g>>> {
        let scalar = STRING | NUMBER | BOOL | TIMESTAMP | DURATION;
        let (from_start, no_limit) = (Some(Literal::Int(0)), Some(Literal::Int(-1)));
        // The types of the receiver and the arguments, and the value of a last one that is left out.
        let (function, types, default): (_, &[_], _) = match (name, is_method, syntax.parts.len()) {
            ("string", false, 1) => (Function::ToText, &[scalar], None),
            ("trim", true, 1) => (Function::Trim, &[STRING], None),
            ("upperAscii", true, 1) => (Function::UpperAscii, &[STRING], None),
            ("substring", true, 2) => (Function::Substring, &[STRING, INT], None),
            ("substring", true, 3) => (Function::SubstringTo, &[STRING, INT, INT], None),
            ("indexOf", true, 2 | 3) => (Function::IndexOf, &[STRING, STRING, INT], from_start),
            ("replace", true, 3 | 4) => {
                (Function::Replace, &[STRING, STRING, STRING, INT], no_limit)
            }
            ("split", true, 2 | 3) => (Function::Split, &[STRING, STRING, INT], no_limit),
            ("join", true, 1 | 2) => {
                (Function::Join, &[LIST, STRING], Some(Literal::Text(String::new())))
            }
            ("distinct", true, 1) => (Function::Distinct, &[LIST], None),
            _ => return Ok(None),
        };
        let (mut parts, span) = (self.terms(&syntax.parts)?, &syntax.span);
        parts.extend(default.filter(|_| parts.len() < types.len()).map(|x| Term::literal(x, span)));
        parts.iter().zip(types).try_for_each(|(part, types)| require(part, *types, name))?;
        let item = parts[0].known.element();
        let known = match name {
            "indexOf" => Inferred::made(INT),
            "split" => Inferred::list_of(Inferred::made(STRING)),
            "distinct" => {
                parts = parts.into_iter().map(|list| self.items_as_numbers(list)).collect();
                Inferred::list_of(parts[0].known.item(&Segment::Any))
            }
            "join" if !item.kinds.meets(STRING) => {
                let message = format!("`join` cannot join items that are each {}", item.kinds);
                return Err(RuleError::new(span, message).with_help("`map` them with `string()`"));
            }
            _ => Inferred::made(STRING),
        };
        Ok(Some(Term::call(function, parts, known, span)))
    }

    /// `math.greatest` or `math.least`, of a list or of several numbers.
    pub(super) fn extreme(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let span = &syntax.span;
        let mut parts: Vec<_> =
            self.terms(&syntax.parts[1..])?.into_iter().map(as_number).collect();
        let types = if parts.len() == 1 { NUMBER | LIST } else { NUMBER };
        parts.iter().try_for_each(|part| require(part, types, name))?;
        let operand = if parts.len() == 1 { parts.remove(0) } else { Term::list(parts, span) };
        let operand = self.items_as_numbers(operand);
        let any = operand.known.element().or(Inferred { made_item: None, ..operand.known.clone() });
        let kinds = match operand.known.kinds.meets(NUMBER) {
            true => any.kinds & NUMBER,
            false => operand.known.element().kinds & NUMBER,
        };
        if !kinds.meets(NUMBER) {
            return Err(RuleError::new(span, format!("`{name}` needs a list of numbers")));
        }
        let Inferred { spelt, computed, rounded, .. } = any;
        let possible = any.possible & NUMBER;
        let known = Inferred { possible, spelt, computed, rounded, ..Inferred::made(kinds) };
        let function = if name == "greatest" { Function::Greatest } else { Function::Least };
        Ok(Term::call(function, vec![operand], known, span))
    }

    pub(super) fn time_part(
        &mut self,
        (name, part): (&str, TimePart),
        syntax: &Expr<'_>,
    ) -> RuleResult<Term<'g>> {
        let (time, span) = (self.term(&syntax.parts[0])?, &syntax.span);
        let zone = syntax.parts.get(1).map(|zone| self.term(zone)).transpose()?;
        let fits_duration = zone.is_none() && part as u8 >= TimePart::Hours as u8;
        require(&time, if fits_duration { TIMESTAMP | DURATION } else { TIMESTAMP }, name)?;
        let zone = zone.unwrap_or_else(|| Term::text("UTC", span));
        require(&zone, STRING, name)?;
        let tables = self.zone_tables(&zone, span)?;
        let parts = vec![time, Term::literal(Literal::Int(part as i64), span), zone, tables];
        Ok(Term::call(Function::TimePart, parts, Inferred::made(INT), span))
    }

    /// A map from the names that `zone` may come to, to their tables. For a zone that is worked
    /// out, those are the zones that it or the policy's constants name.
    fn zone_tables(&mut self, zone: &Term<'g>, span: &Range<usize>) -> RuleResult<Term<'g>> {
        let mut names = Vec::new();
        texts_in_term(zone, &mut names);
        if zone.as_text().is_none() {
            self.scope.constants.into_iter().for_each(|all| texts_in_json(all, &mut names));
        }
        let mut tables = BTreeMap::new();
        for name in names.into_iter().filter(|name| parse_offset(name.as_bytes()).is_none()) {
            if !tables.contains_key(name)
                && let Some(table) = zones::table(name)
            {
                self.effort.spend(table.len() as u64).map_err(|_| RuleError::too_complex(span))?;
                tables.insert(name, table);
            } else if zone.as_text().is_some() {
                let error = RuleError::new(
                    &zone.span,
                    format!("unknown time zone `{}`", name.escape_debug()),
                );
                return Err(error.with_help(match zones::nearest(name) {
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None => {
                        "write an IANA name such as `Europe/Paris`, or an offset such as `+05:30`"
                            .into()
                    }
                }));
            }
        }
        let parts = tables.into_iter().flat_map(|(name, table)| {
            let table = Term::new(TermKind::Bytes(table), Vec::new(), Inferred::made(STRING), span);
            [Term::text(name, span), table]
        });
        Ok(Term::map(parts.collect(), span))
    }
}

fn texts_in_term<'t>(term: &'t Term<'_>, texts: &mut Vec<&'t str>) {
    texts.extend(term.as_text());
    term.parts.iter().for_each(|part| texts_in_term(part, texts));
}

fn texts_in_json<'t>(value: Value<'t>, texts: &mut Vec<&'t str>) {
    texts.extend(value.as_str());
    value.children().for_each(|child| texts_in_json(child, texts));
}
