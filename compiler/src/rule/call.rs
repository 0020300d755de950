//! Checks calls of functions, methods and macros.

use argwall_core::rule::code::{Binary, Control, Search, Unary};
use argwall_core::rule::{RunError, time};

use super::check::{TypeChecker, binary, literal, operated, unary};
use super::inferred::Inferred;
use super::parse::{Expr, ExprKind, Literal};
use super::term::{MemberAccess, Term, TermKind};
use super::types::{BOOL, CONTAINER, DURATION, LIST, NUMBER, STRING, TIMESTAMP};
use super::{RuleError, RuleResult};
use crate::pattern;

/// Each name, and how it is called.
const USAGE: [(&str, &str); 18] = [
    ("has", "has(args.field)"),
    ("size", "size(value)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, value)"),
    ("sum", "list.sum()"),
    ("startsWith", "text.startsWith(prefix)"),
    ("endsWith", "text.endsWith(suffix)"),
    ("contains", "text.contains(part)"),
    ("matches", "text.matches('pattern')"),
    ("lowerAscii", "text.lowerAscii()"),
    ("abs", "number.abs()"),
    ("int", "int(value)"),
    ("double", "double(value)"),
    ("timestamp", "timestamp(text)"),
    ("duration", "duration('1h30m')"),
];

/// What other languages call the same things.
const ALIASES: [(&str, &str); 9] = [
    ("len", "size"),
    ("length", "size"),
    ("any", "exists"),
    ("some", "exists"),
    ("every", "all"),
    ("includes", "contains"),
    ("toLowerCase", "lowerAscii"),
    ("float", "double"),
    ("date", "timestamp"),
];

impl<'g> TypeChecker<'_, 'g> {
    pub(super) fn call(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let is_method = matches!(syntax.form, ExprKind::Method(_));
        let operation = match (name, is_method, syntax.parts.len()) {
            ("has", false, 1) => return self.has(syntax),
            ("sum", true, 1) => return self.sum(syntax),
            ("matches", _, 2) => return self.matches(syntax),
            ("all" | "exists" | "exists_one" | "filter" | "map", true, 3) | ("map", true, 4) => {
                return self.comprehension(name, syntax);
            }
            ("size", _, 1) => Unary::Size,
            ("abs", true, 1) => Unary::Abs,
            ("lowerAscii", true, 1) => Unary::LowerAscii,
            ("int", false, 1) => Unary::ToInt,
            ("double", false, 1) => Unary::ToDouble,
            ("timestamp", false, 1) => Unary::Timestamp,
            ("duration", false, 1) => Unary::Duration,
            ("startsWith", true, 2) => return self.search(Search::StartsWith, name, syntax),
            ("endsWith", true, 2) => return self.search(Search::EndsWith, name, syntax),
            ("contains", true, 2) => return self.search(Search::Contains, name, syntax),
            _ => return Err(miscalled(name, syntax)),
        };
        let operand = self.term(&syntax.parts[0])?;
        match operand.as_text() {
            Some(text) if matches!(operation, Unary::Timestamp | Unary::Duration) => {
                time_literal(operation, text, syntax)
            }
            _ => unary(operation, name, operand, &syntax.span),
        }
    }

    fn search(&mut self, search: Search, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let parts = self.terms(&syntax.parts)?;
        if search == Search::Contains && parts[0].known.kinds == LIST {
            return Err(RuleError::new(&syntax.head, "`contains` does not take a list")
                .with_help("write `item in list`"));
        }
        binary((Binary::Search(search), 0), name, parts, &syntax.span)
    }

    fn has(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let field = self.term(&syntax.parts[0])?;
        match field.kind {
            TermKind::Member(member) if !member.presence => {
                let kind = TermKind::Member(MemberAccess {
                    presence: true,
                    optional: Vec::new(),
                    ..member
                });
                Ok(Term::new(kind, field.parts, Inferred::made(BOOL), &syntax.span))
            }
            _ => Err(RuleError::new(&field.span, "`has` takes a field, as in `has(args.name)`")
                .with_help("for a computed key, write `key in object`")),
        }
    }

    fn sum(&mut self, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let list = self.term(&syntax.parts[0])?;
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

    fn comprehension(&mut self, name: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
        let (parts, span) = (&syntax.parts, &syntax.span);
        let mut range = self.term(&parts[0])?;
        if !range.known.kinds.meets(CONTAINER) {
            let message = format!("`{name}` needs a list or an object, not {}", range.known.kinds);
            return Err(RuleError::new(&range.span, message));
        }
        let ExprKind::Name(variable) = parts[1].form else {
            return Err(RuleError::new(
                &parts[1].span,
                format!("`{name}` takes a variable's name first"),
            ));
        };
        if name != "map" || parts.len() == 4 {
            let role = format!("the condition of `{name}`");
            let (bound, condition) =
                self.within(variable, &range, |checker| checker.condition(&parts[2], &role))?;
            let (kind, known) = match name {
                "all" => (TermKind::Quantify(Control::All, bound), Inferred::made(BOOL)),
                "exists" => (TermKind::Quantify(Control::Any, bound), Inferred::made(BOOL)),
                _ => (TermKind::Filter(bound), Inferred::list_of(range.known.element())),
            };
            range = Term::new(kind, vec![range, condition], known, span);
        }
        match name {
            "map" => {
                let (bound, value) =
                    self.within(variable, &range, |checker| checker.term(&parts[parts.len() - 1]))?;
                let known = Inferred::list_of(value.known.clone());
                Ok(Term::new(TermKind::Map(bound), vec![range, value], known, span))
            }
            "exists_one" => {
                let count = unary(Unary::Size, name, range, span)?;
                binary((Binary::Equal, 0), name, vec![count, literal(Literal::Int(1), span)], span)
            }
            _ => Ok(range),
        }
    }
}

fn time_literal<'g>(operation: Unary, text: &str, syntax: &Expr<'_>) -> RuleResult<Term<'g>> {
    let (value, kinds, help) = if operation == Unary::Timestamp {
        let help = "write `2030-01-31T09:00:00Z` or `2030-01-31`, in the years 1 to 9999";
        (time::parse_timestamp(text.as_bytes()), TIMESTAMP, help)
    } else {
        let help = "the units are h, m, s, ms, us and ns, so a day is `24h`; the most is 292 years";
        (time::parse_duration(text.as_bytes()), DURATION, help)
    };
    let value = value.map_err(|reason| {
        let mut clause = Vec::new();
        RunError::from(reason).write(&[], &mut |piece: &[u8]| clause.extend_from_slice(piece));
        RuleError::new(&syntax.parts[0].span, String::from_utf8_lossy(&clause)).with_help(help)
    })?;
    Ok(Term::new(TermKind::Time(value), Vec::new(), Inferred::made(kinds), &syntax.span))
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
        None => error.with_nearest(name, &USAGE.map(|(name, _)| name)),
    }
}
