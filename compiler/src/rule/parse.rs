//! Tokens to a syntax tree, by precedence climbing. Neither the parser nor the tree goes deeper
//! than [`DEEPEST`].

use std::ops::Range;

use super::lex::{Lexeme, tokens};
use super::{DEEPEST, LONGEST, RuleError, RuleResult};

#[derive(Clone, Debug)]
pub(super) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    Text(String),
}

#[derive(Debug)]
pub(super) enum ExprKind<'s> {
    Literal(Literal),
    Name(&'s str),
    List,
    /// Keys and values alternate in its parts.
    Map,
    Select(&'s str),
    OptionalSelect(&'s str),
    /// `&&` and `||` take any number of parts; `[` and `[?` are indices, and `?` a choice.
    Operator(&'static str),
    Function(&'s str),
    /// The first part is the receiver.
    Method(&'s str),
}

#[derive(Debug)]
pub(super) struct Expr<'s> {
    pub(super) form: ExprKind<'s>,
    pub(super) parts: Vec<Expr<'s>>,
    pub(super) span: Range<usize>,
    /// The name or operator alone.
    pub(super) head: Range<usize>,
    depth: usize,
}

impl Expr<'_> {
    pub(super) fn as_text(&self) -> Option<&str> {
        if let ExprKind::Literal(Literal::Text(text)) = &self.form { Some(text) } else { None }
    }

    /// The keys of a map literal, if they are all strings that are spelt out.
    pub(super) fn map_keys(&self) -> Option<Vec<String>> {
        let ExprKind::Map = self.form else { return None };
        self.parts.iter().step_by(2).map(|key| Some(key.as_text()?.to_owned())).collect()
    }
}

/// Binary operators, from the loosest.
const LEVELS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">=", "in"], &["+", "-"], &["*", "/", "%"]];

pub(super) fn parse(source: &str) -> RuleResult<Expr<'_>> {
    if source.len() > LONGEST {
        let error = RuleError::too_complex(&(0..source.len()));
        return Err(RuleError {
            message: format!("the rule is over {LONGEST} bytes long"),
            ..error
        });
    }
    let mut parser = RuleParser { source, tokens: tokens(source)?, at: 0, depth: 0 };
    let syntax = parser.expression()?;
    let error = parser.unexpected("an operator");
    match parser.peek() {
        Lexeme::End => Ok(syntax),
        Lexeme::Name("and") => Err(error.with_help("did you mean `&&`?")),
        Lexeme::Name("or") => Err(error.with_help("did you mean `||`?")),
        Lexeme::Name("not") => Err(error.with_help("write `!(a in b)`")),
        _ => Err(error),
    }
}

struct RuleParser<'s> {
    source: &'s str,
    tokens: Vec<(Lexeme<'s>, Range<usize>)>,
    at: usize,
    depth: usize,
}

impl<'s> RuleParser<'s> {
    fn peek(&self) -> &Lexeme<'s> {
        &self.tokens[self.at].0
    }

    fn here(&self) -> Range<usize> {
        self.tokens[self.at].1.clone()
    }

    /// Passes a token that is not the end, and gives its span.
    fn advance(&mut self) -> Range<usize> {
        self.at += 1;
        self.tokens[self.at - 1].1.clone()
    }

    fn eat(&mut self, symbol: &'static str) -> Option<Range<usize>> {
        (*self.peek() == Lexeme::Symbol(symbol)).then(|| self.advance())
    }

    fn expect(&mut self, symbol: &'static str) -> RuleResult<Range<usize>> {
        self.eat(symbol).ok_or_else(|| self.unexpected(&format!("`{symbol}`")))
    }

    fn unexpected(&self, wanted: &str) -> RuleError {
        let found = match self.peek() {
            Lexeme::End => "the end of the rule".to_owned(),
            Lexeme::Text(_) => "a string".to_owned(),
            _ => format!("`{}`", &self.source[self.here()]),
        };
        RuleError::new(&self.here(), format!("expected {wanted}, found {found}"))
    }

    /// A node that ends with the last token read.
    fn node(
        &self,
        form: ExprKind<'s>,
        head: Range<usize>,
        parts: Vec<Expr<'s>>,
    ) -> RuleResult<Expr<'s>> {
        let start = parts.first().map_or(head.start, |first| first.span.start.min(head.start));
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        if depth > DEEPEST {
            return Err(too_deep(&head));
        }
        Ok(Expr { form, parts, span: start..self.tokens[self.at - 1].1.end, head, depth })
    }

    fn deeper(&mut self, parse: fn(&mut Self) -> RuleResult<Expr<'s>>) -> RuleResult<Expr<'s>> {
        self.depth += 1;
        let syntax = if self.depth > DEEPEST { Err(too_deep(&self.here())) } else { parse(self) };
        self.depth -= 1;
        syntax
    }

    fn expression(&mut self) -> RuleResult<Expr<'s>> {
        let condition = self.binary(0)?;
        let Some(head) = self.eat("?") else { return Ok(condition) };
        let then = self.deeper(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.deeper(Self::expression)?;
        self.node(ExprKind::Operator("?"), head, vec![condition, then, otherwise])
    }

    /// The binary operator that comes next, and its level.
    fn operator(&self) -> Option<(&'static str, usize)> {
        let (Lexeme::Symbol(text) | Lexeme::Name(text)) = self.peek() else { return None };
        let mut levels = LEVELS.iter().enumerate();
        levels.find_map(|(level, all)| Some((*all.iter().find(|symbol| *symbol == text)?, level)))
    }

    fn binary(&mut self, loosest: usize) -> RuleResult<Expr<'s>> {
        let mut left = self.unary()?;
        while let Some((symbol, level)) = self.operator().filter(|(_, level)| *level >= loosest) {
            let head = self.advance();
            let mut parts = vec![left, self.binary(level + 1)?];
            while matches!(symbol, "&&" | "||") && self.eat(symbol).is_some() {
                parts.push(self.binary(level + 1)?);
            }
            left = self.node(ExprKind::Operator(symbol), head, parts)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> RuleResult<Expr<'s>> {
        match (self.peek(), self.tokens.get(self.at + 1)) {
            (Lexeme::Symbol("-"), Some((Lexeme::Int(_) | Lexeme::Double(_), _))) => self.postfix(),
            (&Lexeme::Symbol(symbol @ ("!" | "-")), _) => {
                let head = self.advance();
                let operand = self.deeper(Self::unary)?;
                self.node(ExprKind::Operator(symbol), head, vec![operand])
            }
            _ => self.postfix(),
        }
    }

    fn postfix(&mut self) -> RuleResult<Expr<'s>> {
        let mut base = self.primary()?;
        loop {
            if let Some(head) = self.eat("[") {
                let symbol = if self.eat("?").is_some() { "[?" } else { "[" };
                let index = self.deeper(Self::expression)?;
                self.expect("]")?;
                base = self.node(ExprKind::Operator(symbol), head, vec![base, index])?;
            } else if self.eat(".").is_some() {
                let is_optional = self.eat("?").is_some();
                let &(Lexeme::Name(name) | Lexeme::QuotedName(name)) = self.peek() else {
                    return Err(self.unexpected("a field's name"));
                };
                let (head, mut parts) = (self.advance(), vec![base]);
                let mut form = ExprKind::Select(name);
                if is_optional {
                    form = ExprKind::OptionalSelect(name);
                } else if self.eat("(").is_some() {
                    parts.extend(self.sequence(")")?);
                    form = ExprKind::Method(name);
                }
                base = self.node(form, head, parts)?;
            } else {
                return Ok(base);
            }
        }
    }

    /// Expressions, or for a map pairs of them, between commas, up to and past `closer`.
    fn sequence(&mut self, closer: &'static str) -> RuleResult<Vec<Expr<'s>>> {
        let mut parts = Vec::new();
        while self.eat(closer).is_none() {
            parts.push(self.deeper(Self::expression)?);
            if closer == "}" {
                self.expect(":")?;
                parts.push(self.deeper(Self::expression)?);
            }
            if self.eat(",").is_none() {
                self.expect(closer)?;
                break;
            }
        }
        Ok(parts)
    }

    fn primary(&mut self) -> RuleResult<Expr<'s>> {
        let start = self.here().start;
        if self.eat("(").is_some() {
            let inner = self.deeper(Self::expression)?;
            return Ok(Expr { span: start..self.expect(")")?.end, ..inner });
        }
        if let Some(head) = self.eat("[") {
            let items = self.sequence("]")?;
            return self.node(ExprKind::List, head, items);
        }
        if let Some(head) = self.eat("{") {
            let members = self.sequence("}")?;
            return self.node(ExprKind::Map, head, members);
        }
        let sign = if self.eat("-").is_some() { -1_i8 } else { 1 };
        let head = start..self.here().end;
        let form = match self.peek() {
            Lexeme::Int(size) => {
                let int = i64::try_from(i128::from(sign) * i128::from(*size))
                    .map_err(|_| RuleError::new(&head, "this number does not fit a 64-bit int"))?;
                ExprKind::Literal(Literal::Int(int))
            }
            Lexeme::Double(size) => ExprKind::Literal(Literal::Double(f64::from(sign) * size)),
            Lexeme::Text(text) => ExprKind::Literal(Literal::Text(text.clone())),
            Lexeme::Name("null") => ExprKind::Literal(Literal::Null),
            Lexeme::Name(name @ ("true" | "false")) => {
                ExprKind::Literal(Literal::Bool(*name == "true"))
            }
            Lexeme::Name(name) if *name != "in" => ExprKind::Name(name),
            _ => return Err(self.unexpected("a value")),
        };
        self.advance();
        match form {
            ExprKind::Name(name) if self.eat("(").is_some() => {
                let arguments = self.sequence(")")?;
                self.node(ExprKind::Function(name), head, arguments)
            }
            form => self.node(form, head, Vec::new()),
        }
    }
}

fn too_deep(span: &Range<usize>) -> RuleError {
    let message = format!("the rule is nested over {DEEPEST} deep");
    RuleError { message, ..RuleError::too_complex(span) }
}
