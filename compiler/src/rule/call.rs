//! Checks calls of functions, methods and macros.

use std::ops::Range;

use argwall_core::rule::code::{Binary, Control, SubstringPlace, Unary};
use argwall_core::rule::place;
use argwall_core::rule::{RunError, time};

use super::extensions::time_part;
use super::inferred::Inferred;
use super::numeric_text::as_number;
use super::operators::{binary, operated, unary};
use super::parse::{Expr, ExprKind, Literal};
use super::term::{Term, TermKind};
use super::types::{BOOL, CONTAINER, DURATION, INT, LIST, NOTHING, NUMBER, STRING, TIMESTAMP};
use super::{RuleError, RuleResult, Segment, TypeChecker};
use crate::pattern;

/// Each name, and how it is called.
const USAGE: &[(&str, &str)] = &[
    ("has", "has(args.field)"),
    ("size", "size(value)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("existsOne", "list.existsOne(i, x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, value)"),
    ("transformList", "list.transformList(i, x, value)"),
    ("sum", "list.sum()"),
    ("distinct", "list.distinct()"),
    ("join", "list.join(separator)"),
    ("startsWith", "text.startsWith(prefix)"),
    ("endsWith", "text.endsWith(suffix)"),
    ("contains", "text.contains(part)"),
    ("matches", "text.matches('pattern')"),
    ("indexOf", "text.indexOf(part)"),
    ("substring", "text.substring(start, end)"),
    ("split", "text.split(separator)"),
    ("replace", "text.replace(old, new)"),
    ("trim", "text.trim()"),
    ("lowerAscii", "text.lowerAscii()"),
    ("upperAscii", "text.upperAscii()"),
    ("abs", "number.abs()"),
    ("math.greatest", "math.greatest(a, b)"),
    ("math.least", "math.least(a, b)"),
    ("int", "int(value)"),
    ("double", "double(value)"),
    ("string", "string(value)"),
    ("timestamp", "timestamp(text)"),
    ("duration", "duration('1h30m')"),
    ("getFullYear", "time.getFullYear(zone)"),
    ("getMonth", "time.getMonth(zone)"),
    ("getDate", "time.getDate(zone)"),
    ("getDayOfMonth", "time.getDayOfMonth(zone)"),
    ("getDayOfWeek", "time.getDayOfWeek(zone)"),
    ("getDayOfYear", "time.getDayOfYear(zone)"),
    ("getHours", "time.getHours(zone)"),
    ("getMinutes", "time.getMinutes(zone)"),
    ("getSeconds", "time.getSeconds(zone)"),
    ("getMilliseconds", "time.getMilliseconds(zone)"),
    ("orValue", "args.?field.orValue(default)"),
    ("or", "args.?field.or(args.?other)"),
    ("hasValue", "args.?field.hasValue()"),
    ("value", "args.?field.value()"),
    ("cel.bind", "cel.bind(name, value, body)"),
];

/// What other languages call the same things.
const ALIASES: &[(&str, &str)] = &[
    ("len", "size"),
    ("length", "size"),
    ("any", "exists"),
    ("some", "exists"),
    ("every", "all"),
    ("includes", "contains"),
    ("toLowerCase", "lowerAscii"),
    ("toUpperCase", "upperAscii"),
    ("lower", "lowerAscii"),
    ("upper", "upperAscii"),
    ("strip", "trim"),
    ("str", "string"),
    ("toString", "string"),
    ("max", "math.greatest"),
    ("min", "math.least"),
    ("greatest", "math.greatest"),
    ("least", "math.least"),
    ("bind", "cel.bind"),
    ("unique", "distinct"),
    ("float", "double"),
    ("date", "timestamp"),
];

impl<'g> TypeChecker<'_, 'g> {
    pub(super) fn call(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let is_method = matches!(syntax.form, ExprKind::Method(_));
        let namespace = match syntax.parts.first().map(|receiver| &receiver.form) {
            Some(ExprKind::Name(space)) if is_method && !self.is_defined(space) => space,
            _ => "",
        };
        match (namespace, name, syntax.parts.len()) {
            ("math", "greatest" | "least", 2..) => return self.extreme(name, syntax),
            ("cel", "bind", 4) => return self.bind(syntax),
            ("math" | "cel", ..) => return Err(miscalled(name, syntax)),
            _ => {}
        }
        if let Some(term) = self.extension(name, is_method, syntax)? {
            return Ok(term);
        }
        let operation = match (name, is_method, syntax.parts.len()) {
            ("has", false, 1) => return self.has(syntax),
            ("sum", true, 1) => return self.sum(syntax),
            ("matches", _, 2) => return self.matches(syntax),
            ("all" | "exists" | "exists_one" | "filter" | "map", true, 3) | ("map", true, 4) => {
                return self.comprehension(name, syntax);
            }
            ("all" | "exists" | "existsOne" | "exists_one" | "transformList", true, 4)
            | ("transformList", true, 5) => return self.comprehension_with_keys(name, syntax),
            ("orValue" | "or", true, 2) | ("hasValue" | "value", true, 1) => {
                return self.unwrap(name, syntax);
            }
            (_, true, 1 | 2) if let Some(part) = time_part(name) => {
                return self.time_part((name, part), syntax);
            }
            ("size", _, 1) => Unary::Size,
            ("abs", true, 1) => Unary::Abs,
            ("lowerAscii", true, 1) => Unary::LowerAscii,
            ("int", false, 1) => Unary::ToInt,
            ("double", false, 1) => Unary::ToDouble,
            ("timestamp", false, 1) => Unary::Timestamp,
            ("duration", false, 1) => Unary::Duration,
            ("startsWith", true, 2) => {
                return self.search(SubstringPlace::StartsWith, name, syntax);
            }
            ("endsWith", true, 2) => return self.search(SubstringPlace::EndsWith, name, syntax),
            ("contains", true, 2) => return self.search(SubstringPlace::Contains, name, syntax),
            _ => return Err(miscalled(name, syntax)),
        };
        let operand = self.term(&syntax.parts[0])?;
        match operand.as_text() {
            Some(text) if matches!(operation, Unary::Timestamp | Unary::Duration) => {
                time_literal(operation, text, syntax)
            }
            _ if matches!(operation, Unary::Abs | Unary::ToInt | Unary::ToDouble) => {
                unary(operation, name, as_number(operand), &syntax.span)
            }
            _ => unary(operation, name, operand, &syntax.span),
        }
    }

    fn search(
        &mut self,
        search: SubstringPlace,
        name: &str,
        syntax: &Expr<'_>,
    ) -> RuleResult<Term<'g>> {
        let parts = self.terms(&syntax.parts)?;
        if search == SubstringPlace::Contains && parts[0].known.kinds == LIST {
            return Err(RuleError::new(&syntax.head, "`contains` does not take a list")
                .with_help("write `item in list`"));
        }
        binary((Binary::Search(search), 0), name, parts, &syntax.span)
    }

    fn sum(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let list = self.term(&syntax.parts[0])?;
        let list = self.items_as_numbers(list);
        let item = list.known.element();
        let message = match operated(Binary::ADD, &item, &item) {
            _ if !list.known.kinds.meets(LIST) => {
                format!("`sum` does not take {}", list.known.kinds)
            }
            Some(total) if total.kinds.meets(NUMBER | DURATION) => {
                let (kinds, possible) =
                    (total.kinds.without(STRING | LIST), total.possible.without(STRING | LIST));
                let known = Inferred { kinds, possible, made_item: None, ..total };
                return Ok(Term::new(TermKind::Sum, vec![list], known, &syntax.span));
            }
            _ => format!("`sum` cannot add items that are each {}", item.kinds),
        };
        Err(RuleError::new(&syntax.span, message))
    }

    fn matches(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (text, source) = (self.term(&syntax.parts[0])?, self.term(&syntax.parts[1])?);
        if !text.known.kinds.meets(STRING) {
            let message = format!("`matches` does not take {}", text.known.kinds);
            return Err(RuleError::new(&text.span, message));
        }
        let error = |message: String| RuleError::new(&source.span, message);
        let written =
            source.as_text().ok_or_else(|| error("the pattern must be a literal string".into()))?;
        let pattern = pattern::compile(written, &mut self.effort).map_err(|cause| {
            let error = error(format!("invalid pattern: {cause}"));
            match written.starts_with("(?i)") {
                true => error.with_help("patterns are ECMA-262: write `(?i:...)`"),
                false => error,
            }
        })?;
        Ok(Term::new(TermKind::Matches(pattern), vec![text], Inferred::made(BOOL), &syntax.span))
    }

    fn bind(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (name, value) =
            (variable_name("bind", &syntax.parts[1])?, self.term(&syntax.parts[2])?);
        self.within(name, value.known.clone(), |checker, variable| {
            let body = checker.term(&syntax.parts[3])?;
            let known = body.known.clone();
            Ok(Term::new(TermKind::Let(variable), vec![value, body], known, &syntax.span))
        })
    }

    fn range(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let range = self.term(syntax)?;
        if !range.known.kinds.meets(CONTAINER) {
            let message = format!("`{name}` needs a list or an object, not {}", range.known.kinds);
            return Err(RuleError::new(&range.span, message));
        }
        let single_item = self.scope.single_item.map(|lookup| place::RECORDS + lookup as u8);
        Ok(match range.kind {
            TermKind::Document(place, _) if Some(place) == single_item => {
                Term::list(vec![range], &syntax.span)
            }
            _ => range,
        })
    }

    fn comprehension(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let range = self.range(name, &syntax.parts[0])?;
        self.stages(name, range, &syntax.parts[1..], &syntax.span)
    }

    /// The forms with two variables, of which the first is each item's index or key.
    fn comprehension_with_keys(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (range, span) = (self.range(name, &syntax.parts[0])?, &syntax.span);
        let index = Inferred {
            kinds: if range.known.kinds.meets(LIST) { INT } else { NOTHING },
            ..Inferred::made(INT)
        };
        let key = range.known.key().or(index);
        let values =
            Inferred::list_of(range.known.item(&Segment::Any).or(range.known.any_member()));
        self.within(variable_name(name, &syntax.parts[1])?, key, |checker, key| {
            let entries = Term::new(TermKind::Entries(key), vec![range], values, span);
            checker.stages(name, entries, &syntax.parts[2..], span)
        })
    }

    /// `parts` are the item's variable, and then a condition, a value or both.
    fn stages(
        &mut self,
        name: &str,
        mut range: Term<'g>,
        parts: &[Expr<'_>],
        span: &Range<usize>,
    ) -> RuleResult<Term<'g>> {
        let variable = variable_name(name, &parts[0])?;
        let gives_values = matches!(name, "map" | "transformList");
        if !gives_values || parts.len() == 3 {
            let role = format!("the condition of `{name}`");
            range = self.within(variable, range.known.element(), |checker, bound| {
                let condition = checker.condition(&parts[1], &role)?;
                let (kind, known) = match name {
                    "all" => (TermKind::Quantify(Control::All, bound), Inferred::made(BOOL)),
                    "exists" => (TermKind::Quantify(Control::Any, bound), Inferred::made(BOOL)),
                    _ => (TermKind::Filter(bound), Inferred::list_of(range.known.element())),
                };
                Ok(Term::new(kind, vec![range, condition], known, span))
            })?;
        }
        match name {
            _ if gives_values => self.within(variable, range.known.element(), |checker, bound| {
                let value = checker.term(&parts[parts.len() - 1])?;
                let known = Inferred::list_of(value.known.clone());
                Ok(Term::new(TermKind::Map(bound), vec![range, value], known, span))
            }),
            "exists_one" | "existsOne" => {
                let count = unary(Unary::Size, name, range, span)?;
                let one = Term::literal(Literal::Int(1), span);
                binary((Binary::Equal, 0), name, vec![count, one], span)
            }
            _ => Ok(range),
        }
    }
}

fn variable_name<'s>(name: &str, syntax: &Expr<'s>) -> RuleResult<&'s str> {
    match syntax.form {
        ExprKind::Name(variable) => Ok(variable),
        _ => Err(RuleError::new(&syntax.span, format!("`{name}` takes a variable's name first"))),
    }
}

fn time_literal<'g>(operation: Unary, text: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
    let (value, kinds, help) = if operation == Unary::Timestamp {
        let help = "write `2030-01-31T09:00:00Z` or `2030-01-31`, in the years 1 to 9999";
        (time::parse_timestamp(text.as_bytes()), TIMESTAMP, help)
    } else {
        let help =
            "the units are d, h, m, s, ms, us and ns, or write `P1DT2H`; the most is 292 years";
        (time::parse_duration(text.as_bytes()), DURATION, help)
    };
    let value = value.map_err(|reason| {
        let mut clause = Vec::new();
        RunError::from(reason).write(&[], &mut |piece: &[u8]| clause.extend_from_slice(piece));
        RuleError::new(&syntax.parts[0].span, String::from_utf8_lossy(&clause)).with_help(help)
    })?;
    Ok(Term::new(TermKind::Encoded(value), Vec::new(), Inferred::made(kinds), &syntax.span))
}

fn miscalled(name: &str, syntax: &Expr<'_>) -> RuleError {
    let usage = |name: &str| USAGE.iter().find(|(known, _)| *known == name).map(|(_, usage)| usage);
    if let Some(usage) = usage(name) {
        let error = RuleError::new(&syntax.head, format!("`{name}` is not called this way"));
        return error.with_help(format!("write `{usage}`"));
    }
    let error = RuleError::new(&syntax.head, format!("unknown function `{name}`"));
    match ALIASES.iter().find(|(alias, _)| *alias == name).and_then(|(_, meant)| usage(meant)) {
        Some(usage) => error.with_help(format!("write `{usage}`")),
        None if name == "now" => error.with_help("write `now`, without brackets"),
        None => error.with_nearest(name, &Vec::from_iter(USAGE.iter().map(|(name, _)| *name))),
    }
}
