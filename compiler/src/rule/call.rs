//! Checks calls of functions, methods and macros.

use argwall_core::rule::code::op;
use argwall_core::rule::{Fault, time};

use super::check::{Checker, binary, literal, operated, unary};
use super::kinds::{BOOL, CONTAINER, DURATION, LIST, NUMBER, STRING, TIMESTAMP};
use super::known::Known;
use super::parse::{Form, Literal, Syntax};
use super::term::{Member, Term, What};
use super::{Compiled, RuleError};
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

impl<'g> Checker<'_, 'g> {
    pub(super) fn call(&mut self, name: &str, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
        let is_method = matches!(syntax.form, Form::Method(_));
        let operation = match (name, is_method, syntax.parts.len()) {
            ("has", false, 1) => return self.has(syntax),
            ("sum", true, 1) => return self.sum(syntax),
            ("matches", _, 2) => return self.matches(syntax),
            ("all" | "exists" | "exists_one" | "filter" | "map", true, 3) | ("map", true, 4) => {
                return self.comprehension(name, syntax);
            }
            ("size", _, 1) => op::SIZE,
            ("abs", true, 1) => op::ABS,
            ("lowerAscii", true, 1) => op::LOWER_ASCII,
            ("int", false, 1) => op::INT,
            ("double", false, 1) => op::DOUBLE,
            ("timestamp", false, 1) => op::TIMESTAMP,
            ("duration", false, 1) => op::DURATION,
            ("startsWith", true, 2) => op::STARTS_WITH,
            ("endsWith", true, 2) => op::ENDS_WITH,
            ("contains", true, 2) => op::CONTAINS,
            _ => return Err(miscalled(name, syntax)),
        };
        let mut parts = self.terms(&syntax.parts)?;
        match (operation, parts[0].as_text()) {
            (op::TIMESTAMP | op::DURATION, Some(text)) => time_literal(operation, text, syntax),
            (op::CONTAINS, _) if parts[0].known.kinds == LIST => {
                Err(RuleError::new(&syntax.head, "`contains` does not take a list")
                    .with_help("write `item in list`"))
            }
            _ if parts.len() == 2 => binary((operation, 0), name, parts, &syntax.span),
            _ => unary(operation, name, parts.remove(0), &syntax.span),
        }
    }

    fn has(&mut self, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
        let field = self.term(&syntax.parts[0])?;
        match field.what {
            What::Member(member) if !member.presence => {
                let what = What::Member(Member { presence: true, optional: Vec::new(), ..member });
                Ok(Term::new(what, field.parts, Known::made(BOOL), &syntax.span))
            }
            _ => Err(RuleError::new(&field.span, "`has` takes a field, as in `has(args.name)`")
                .with_help("for a computed key, write `key in object`")),
        }
    }

    fn sum(&mut self, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
        let list = self.term(&syntax.parts[0])?;
        let item = list.known.element();
        let message = match operated(op::ADD, &item, &item) {
            _ if !list.known.kinds.meets(LIST) => {
                format!("`sum` does not take {}", list.known.kinds)
            }
            Some(total) if total.kinds.meets(NUMBER | DURATION) => {
                let (kinds, possible) =
                    (total.kinds.without(STRING | LIST), total.possible.without(STRING | LIST));
                let known = Known { kinds, possible, made_item: None, ..total };
                return Ok(Term::new(What::Sum, vec![list], known, &syntax.span));
            }
            _ => format!("`sum` cannot add items that are each {}", item.kinds),
        };
        Err(RuleError::new(&syntax.span, message))
    }

    fn matches(&mut self, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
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
        Ok(Term::new(What::Matches(pattern), vec![text], Known::made(BOOL), &syntax.span))
    }

    fn comprehension(&mut self, name: &str, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
        let (parts, span) = (&syntax.parts, &syntax.span);
        let mut range = self.term(&parts[0])?;
        if !range.known.kinds.meets(CONTAINER) {
            let message = format!("`{name}` needs a list or an object, not {}", range.known.kinds);
            return Err(RuleError::new(&range.span, message));
        }
        let Form::Name(variable) = parts[1].form else {
            return Err(RuleError::new(
                &parts[1].span,
                format!("`{name}` takes a variable's name first"),
            ));
        };
        if name != "map" || parts.len() == 4 {
            let role = format!("the condition of `{name}`");
            let (bound, condition) =
                self.within(variable, &range, |checker| checker.condition(&parts[2], &role))?;
            let (what, known) = match name {
                "all" => (What::Quantify(op::ALL, bound), Known::made(BOOL)),
                "exists" => (What::Quantify(op::ANY, bound), Known::made(BOOL)),
                _ => (What::Filter(bound), Known::list_of(range.known.element())),
            };
            range = Term::new(what, vec![range, condition], known, span);
        }
        match name {
            "map" => {
                let (bound, value) =
                    self.within(variable, &range, |checker| checker.term(&parts[parts.len() - 1]))?;
                let known = Known::list_of(value.known.clone());
                Ok(Term::new(What::Map(bound), vec![range, value], known, span))
            }
            "exists_one" => {
                let count = unary(op::SIZE, name, range, span)?;
                binary((op::EQUAL, 0), name, vec![count, literal(Literal::Int(1), span)], span)
            }
            _ => Ok(range),
        }
    }
}

fn time_literal<'g>(operation: u8, text: &str, syntax: &Syntax<'_>) -> Compiled<Term<'g>> {
    let (value, kinds, help) = if operation == op::TIMESTAMP {
        let help = "write `2030-01-31T09:00:00Z` or `2030-01-31`, in the years 1 to 9999";
        (time::parse_timestamp(text.as_bytes()), TIMESTAMP, help)
    } else {
        let help = "the units are h, m, s, ms, us and ns, so a day is `24h`; the most is 292 years";
        (time::parse_duration(text.as_bytes()), DURATION, help)
    };
    let value = value.map_err(|reason| {
        let mut clause = Vec::new();
        Fault::from(reason).write(&[], &mut |piece: &[u8]| clause.extend_from_slice(piece));
        RuleError::new(&syntax.parts[0].span, String::from_utf8_lossy(&clause)).with_help(help)
    })?;
    Ok(Term::new(What::Time(value), Vec::new(), Known::made(kinds), &syntax.span))
}

fn miscalled(name: &str, syntax: &Syntax<'_>) -> RuleError {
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
