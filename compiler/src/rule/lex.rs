//! The text of a rule as tokens, by CEL's lexical rules.

use std::ops::Range;

use super::{RuleError, RuleResult};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lexeme<'s> {
    Name(&'s str),
    /// A field's name between backticks.
    QuotedName(&'s str),
    /// Without its sign, which decides whether 2^63 fits.
    Int(u64),
    Double(f64),
    Text(String),
    Symbol(&'static str),
    End,
}

/// Longer symbols come first.
const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];

/// The tokens of `source`, the last of which is [`Lexeme::End`].
pub(super) fn tokens(source: &str) -> RuleResult<Vec<(Lexeme<'_>, Range<usize>)>> {
    let mut lexer = RuleLexer { source, start: 0, at: 0 };
    let mut tokens = Vec::new();
    lexer.eat("\u{FEFF}");
    loop {
        lexer.take_while(|c| c.is_ascii_whitespace());
        if lexer.eat("//") {
            lexer.take_while(|c| c != '\n');
            continue;
        }
        lexer.start = lexer.at;
        let Some(first) = lexer.rest().chars().next() else {
            let end = source.trim_end().len();
            tokens.push((Lexeme::End, end..end));
            return Ok(tokens);
        };
        tokens.push((lexer.token(first)?, lexer.start..lexer.at));
    }
}

struct RuleLexer<'s> {
    source: &'s str,
    /// Where the current token starts.
    start: usize,
    at: usize,
}

impl<'s> RuleLexer<'s> {
    fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.at += c.len_utf8())
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn error(&self, message: impl Into<String>) -> RuleError {
        RuleError::new(&(self.start..self.at), message)
    }

    fn is_at_fraction(&self) -> bool {
        matches!(self.rest().as_bytes(), [b'.', b'0'..=b'9', ..])
    }

    fn token(&mut self, first: char) -> RuleResult<Lexeme<'s>> {
        if first.is_ascii_digit() || self.is_at_fraction() {
            return self.number();
        }
        let name = self.take_while(is_in_name);
        if self.rest().starts_with(['"', '\'']) {
            match name.to_ascii_lowercase().as_str() {
                "" => return self.text(false),
                "r" => return self.text(true),
                "b" | "br" | "rb" => return Err(self.error("rules have no bytes literals")),
                _ => {}
            }
        }
        if !name.is_empty() {
            return Ok(Lexeme::Name(name));
        }
        if self.eat("`") {
            let name = self.take_while(|c| c != '`' && !c.is_control());
            let closed = self.eat("`").then_some(Lexeme::QuotedName(name));
            return closed.ok_or_else(|| self.error("this name has no closing backtick"));
        }
        if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| self.eat(symbol)) {
            return Ok(Lexeme::Symbol(symbol));
        }
        self.next();
        let error = self.error(format!("unexpected `{}`", first.escape_debug()));
        Err(match first {
            '=' | '&' | '|' => error.with_help(format!("did you mean `{first}{first}`?")),
            _ => error,
        })
    }

    fn number(&mut self) -> RuleResult<Lexeme<'s>> {
        let radix = if self.eat("0x") || self.eat("0X") { 16 } else { 10 };
        let digits = self.take_while(|c| c.is_digit(radix));
        let whole_end = self.at;
        if radix == 10 && self.is_at_fraction() && self.eat(".") {
            self.take_while(|c| c.is_ascii_digit());
        }
        if radix == 10 && (self.eat("e") || self.eat("E")) {
            _ = self.eat("+") || self.eat("-");
            self.take_while(|c| c.is_ascii_digit());
        }
        let is_double = self.at > whole_end;
        let suffix = self.take_while(is_in_name);
        let spelling = &self.source[self.start..self.at];
        let malformed = || self.error(format!("`{spelling}` is not a number"));
        match suffix {
            "" if is_double => match spelling.parse::<f64>().map_err(|_| malformed())? {
                number if number.is_finite() => Ok(Lexeme::Double(number)),
                _ => Err(self.error("this number is too large for a double")),
            },
            "" if !digits.is_empty() => {
                Ok(Lexeme::Int(u64::from_str_radix(digits, radix).unwrap_or(u64::MAX)))
            }
            "u" | "U" => Err(self.error("rules have no unsigned ints").with_help("drop the `u`")),
            "d" | "h" | "m" | "s" | "ms" => {
                Err(malformed().with_help(format!("write `duration('{spelling}')`")))
            }
            _ => Err(malformed()),
        }
    }

    fn text(&mut self, raw: bool) -> RuleResult<Lexeme<'s>> {
        let quote = ["'''", "\"\"\"", "'"].into_iter().find(|quote| self.rest().starts_with(quote));
        let quote = quote.unwrap_or("\"");
        self.at += quote.len();
        let mut text = String::new();
        while !self.eat(quote) {
            match self.next().filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r')) {
                Some('\\') if !raw => text.push(self.escape()?),
                Some(other) => text.push(other),
                None => return Err(self.error("this string has no closing quote")),
            }
        }
        Ok(Lexeme::Text(text))
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> RuleResult<char> {
        let backslash = self.at - 1;
        let character = match self.next() {
            Some(same @ ('\\' | '?' | '"' | '\'' | '`')) => Some(same),
            Some('x' | 'X') => self.code_point(2, 16),
            Some('u') => self.code_point(4, 16),
            Some('U') => self.code_point(8, 16),
            Some('0'..='3') => {
                self.at -= 1;
                self.code_point(3, 8)
            }
            // These seven stand for the code points from 7 up.
            letter => letter.and_then(|c| "abtnvfr".find(c)).map(|at| char::from(7 + at as u8)),
        };
        character.ok_or_else(|| {
            RuleError::new(&(backslash..self.at), "invalid escape")
                .with_help("double the backslash, or use a raw string such as r'\\d+'")
        })
    }

    fn code_point(&mut self, digits: usize, radix: u32) -> Option<char> {
        let code =
            (0..digits).try_fold(0, |code, _| Some(code * radix + self.next()?.to_digit(radix)?));
        char::from_u32(code?)
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
