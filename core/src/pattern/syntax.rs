//! The grammar of an ECMA-262 pattern, as a stream of tokens.
//!
//! The compiler builds on these tokens and `format: regex` only drains them, so both take the same
//! language: that of the `u` flag, plus the legacy forms that have one reading in every flavour.
//! No byte is read more than twice.

use super::utf8;

/// The deepest nesting of groups.
pub const MAX_DEPTH: u32 = 100;
/// The upper count of `*`, `+` and `{n,}`. Larger counts read as this, since no text is so long.
pub const UNBOUNDED: u32 = u32::MAX;
/// The modifier `i`.
pub const IGNORE_CASE: u8 = 1;
/// The modifier `m`.
pub const MULTILINE: u8 = 2;
/// The modifier `s`.
pub const DOT_ALL: u8 = 4;

/// Whether `text` is a well-formed pattern.
///
/// With no tables and no heap, names are checked loosely: a Unicode property by its shape, and the
/// target of `\k<name>` by a 64-bit filter, which can let an undefined name through.
pub fn is_valid(text: &[u8]) -> bool {
    let filter_bit = |name| {
        1u64 << (name_points(name).fold(0u32, |h, c| (h ^ c).wrapping_mul(0x9e37_79b1)) >> 26)
    };
    let mut lexer = PatternLexer::new(text);
    let (mut groups, mut highest, mut defined, mut used) = (0u32, 0, 0, 0);
    loop {
        match lexer.token() {
            Ok(PatternToken::Open(Group::Capture(name))) => {
                groups = groups.saturating_add(1);
                defined |= name.map_or(0, filter_bit);
            }
            Ok(PatternToken::Reference(number)) => highest = highest.max(number),
            Ok(PatternToken::NamedReference(name)) => used |= filter_bit(name),
            Ok(PatternToken::Done) => return highest <= groups && used & !defined == 0,
            Ok(_) => {}
            Err(_) => return false,
        }
    }
}

/// The code points of a group's name, with its escapes decoded.
pub fn name_points(name: &[u8]) -> impl Iterator<Item = u32> {
    let mut lexer = PatternLexer::new(name);
    core::iter::from_fn(move || lexer.name_point())
}

/// Why a text is not a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrammarError {
    /// A `(` has no `)`.
    UnclosedGroup,
    /// A `)` has no `(`.
    UnopenedGroup,
    /// A `[` has no `]`.
    UnclosedClass,
    /// A quantifier follows an assertion, another quantifier or nothing.
    NothingToRepeat,
    /// A range or a count runs from high to low.
    OutOfOrder,
    /// An escape is cut short or has bad digits.
    BadEscape,
    /// A letter or digit is escaped that has no meaning in ECMA-262.
    ForeignEscape,
    /// `(?` starts nothing that ECMA-262 has.
    ForeignGroup,
    /// A class holds `[:alpha:]` or `&&[`.
    ForeignClass,
    /// `{,n}`, which some flavours read as a count and others as text.
    ForeignCount,
    /// A group's name is not an identifier.
    BadName,
    /// Groups nest deeper than [`MAX_DEPTH`].
    TooDeep,
}

/// Something that stands for a set of code points, inside a class or outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetItem<'a> {
    /// From the first to the second, inclusive. A literal is a range of one.
    Range(u32, u32),
    /// The letter of `\d`, `\D`, `\s`, `\S`, `\w` or `\W`.
    Shorthand(u8),
    /// `\p{name}` or `\P{name}`.
    Property {
        /// The text between the braces.
        name: &'a [u8],
        /// Whether it is `\P`.
        negated: bool,
    },
}

/// What a `(` opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group<'a> {
    /// A capturing group, and its name as spelt.
    Capture(Option<&'a [u8]>),
    /// `(?:` or `(?ims-ims:`.
    Plain {
        /// The modifiers turned on.
        on: u8,
        /// The modifiers turned off.
        off: u8,
    },
    /// A lookaround.
    Look {
        /// Whether it is a lookbehind.
        behind: bool,
        /// Whether it must not match.
        negated: bool,
    },
}

/// One piece of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternToken<'a> {
    /// A literal, a range or a class escape.
    Item(SetItem<'a>),
    /// `.`
    Dot,
    /// `^`
    Start,
    /// `$`
    End,
    /// `\b`
    Boundary,
    /// `\B`
    NotBoundary,
    /// `|`
    Or,
    /// `(` and what says its kind.
    Open(Group<'a>),
    /// `)`
    Close,
    /// `[` or `[^`. Only items follow, up to [`PatternToken::ClassClose`].
    ClassOpen {
        /// Whether it is `[^`.
        negated: bool,
    },
    /// The `]` of a class.
    ClassClose,
    /// A quantifier. It always follows something that can be repeated.
    Repeat {
        /// The lower count.
        min: u32,
        /// The upper count, or [`UNBOUNDED`].
        max: u32,
        /// Whether a `?` follows.
        lazy: bool,
    },
    /// `\1` and so on.
    Reference(u32),
    /// `\k<name>`
    NamedReference(&'a [u8]),
    /// The end, with every group closed.
    Done,
}

/// Reads tokens, and checks that each may stand where it does.
#[derive(Clone, Debug)]
pub struct PatternLexer<'a> {
    rest: &'a [u8],
    depth: u32,
    /// A bit for each open group, innermost lowest: set for a lookaround.
    looks: u128,
    repeatable: bool,
    in_class: bool,
    /// Class items ahead that cannot start a range: in `[\w-.]`, the dash and the dot.
    unranged: u8,
}

impl<'a> PatternLexer<'a> {
    /// A lexer at the start of `text`.
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, depth: 0, looks: 0, repeatable: false, in_class: false, unranged: 0 }
    }

    /// The bytes not yet read.
    pub fn left(&self) -> usize {
        self.rest.len()
    }

    /// The next token.
    pub fn token(&mut self) -> Result<PatternToken<'a>, GrammarError> {
        if self.in_class {
            return self.class_token();
        }
        let follows_atom = core::mem::replace(&mut self.repeatable, false);
        let Some(point) = self.point() else {
            return if self.depth == 0 {
                Ok(PatternToken::Done)
            } else {
                Err(GrammarError::UnclosedGroup)
            };
        };
        let (min, max) = match ascii(point) {
            b'*' => (0, UNBOUNDED),
            b'+' => (1, UNBOUNDED),
            b'?' => (0, 1),
            b'{' if let Some(counts) = self.counts()? => counts,
            _ => return self.term(point),
        };
        if !follows_atom {
            return Err(GrammarError::NothingToRepeat);
        }
        Ok(PatternToken::Repeat { min, max, lazy: self.eat(b'?') })
    }

    fn term(&mut self, point: u32) -> Result<PatternToken<'a>, GrammarError> {
        let atom = match ascii(point) {
            b'^' => return Ok(PatternToken::Start),
            b'$' => return Ok(PatternToken::End),
            b'|' => return Ok(PatternToken::Or),
            b'\\' if self.eat(b'b') => return Ok(PatternToken::Boundary),
            b'\\' if self.eat(b'B') => return Ok(PatternToken::NotBoundary),
            b'(' if self.depth >= MAX_DEPTH => return Err(GrammarError::TooDeep),
            b'(' => {
                let group = self.group()?;
                self.depth += 1;
                self.looks = self.looks << 1 | u128::from(matches!(group, Group::Look { .. }));
                return Ok(PatternToken::Open(group));
            }
            b')' => {
                self.depth = self.depth.checked_sub(1).ok_or(GrammarError::UnopenedGroup)?;
                self.repeatable = self.looks & 1 == 0;
                self.looks >>= 1;
                return Ok(PatternToken::Close);
            }
            b'[' => {
                self.in_class = true;
                PatternToken::ClassOpen { negated: self.eat(b'^') }
            }
            b'.' => PatternToken::Dot,
            b'\\' if self.eat(b'k') => match self.eat(b'<') {
                true => PatternToken::NamedReference(self.name()?),
                false => return Err(GrammarError::BadEscape),
            },
            b'\\' if matches!(self.rest, [b'1'..=b'9', ..]) => {
                PatternToken::Reference(self.number(10, usize::MAX).unwrap_or(0))
            }
            b'\\' => PatternToken::Item(self.escape()?),
            _ => PatternToken::Item(SetItem::Range(point, point)),
        };
        self.repeatable = true;
        Ok(atom)
    }

    /// The counts after a `{`, or `None`, with nothing read, where the brace is a literal.
    fn counts(&mut self) -> Result<Option<(u32, u32)>, GrammarError> {
        let start = self.rest;
        let min = self.number(10, usize::MAX);
        let max = if self.eat(b',') { self.number(10, usize::MAX) } else { min };
        match (min, max, self.eat(b'}')) {
            (Some(min), Some(max), true) if min > max => Err(GrammarError::OutOfOrder),
            (Some(min), max, true) => Ok(Some((min, max.unwrap_or(UNBOUNDED)))),
            (None, Some(_), true) => Err(GrammarError::ForeignCount),
            _ => {
                self.rest = start;
                Ok(None)
            }
        }
    }

    fn group(&mut self) -> Result<Group<'a>, GrammarError> {
        if !self.eat(b'?') {
            return Ok(Group::Capture(None));
        }
        let behind = self.eat(b'<');
        let negated = self.eat(b'!');
        if negated || self.eat(b'=') {
            return Ok(Group::Look { behind, negated });
        }
        if behind {
            return Ok(Group::Capture(Some(self.name()?)));
        }
        let (mut on, mut off, mut dashed) = (0, 0, false);
        loop {
            let flag = match self.point().map(ascii) {
                Some(b'i') => IGNORE_CASE,
                Some(b'm') => MULTILINE,
                Some(b's') => DOT_ALL,
                Some(b'-') if !dashed => {
                    dashed = true;
                    0
                }
                Some(b':') if !dashed || on | off != 0 => return Ok(Group::Plain { on, off }),
                _ => return Err(GrammarError::ForeignGroup),
            };
            if (on | off) & flag != 0 {
                return Err(GrammarError::ForeignGroup);
            }
            *(if dashed { &mut off } else { &mut on }) |= flag;
        }
    }

    /// A name and its `>`. Any code point past ASCII counts as a letter.
    fn name(&mut self) -> Result<&'a [u8], GrammarError> {
        let start = self.rest;
        loop {
            let name = self.since(start);
            if !name.is_empty() && self.eat(b'>') {
                return Ok(name);
            }
            match self.name_point().map(ascii) {
                Some(b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..) => {}
                Some(b'0'..=b'9') if !name.is_empty() => {}
                _ => return Err(GrammarError::BadName),
            }
        }
    }

    fn name_point(&mut self) -> Option<u32> {
        if self.eat(b'\\') && self.eat(b'u') { self.unicode_escape() } else { self.point() }
    }

    fn class_token(&mut self) -> Result<PatternToken<'a>, GrammarError> {
        if self.eat(b']') {
            self.in_class = false;
            return Ok(PatternToken::ClassClose);
        }
        let item = self.class_item()?;
        if self.unranged > 0 {
            self.unranged -= 1;
        } else if let dash @ [b'-', after @ ..] = self.rest
            && after.first() != Some(&b']')
        {
            self.rest = after;
            if let (SetItem::Range(low, _), SetItem::Range(high, _)) = (item, self.class_item()?) {
                let range = PatternToken::Item(SetItem::Range(low, high));
                return if low <= high { Ok(range) } else { Err(GrammarError::OutOfOrder) };
            }
            (self.rest, self.unranged) = (dash, 2);
        }
        Ok(PatternToken::Item(item))
    }

    fn class_item(&mut self) -> Result<SetItem<'a>, GrammarError> {
        let point = self.point().ok_or(GrammarError::UnclosedClass)?;
        match (ascii(point), self.rest) {
            (b'\\', _) if self.eat(b'b') => Ok(SetItem::Range(8, 8)),
            (b'\\', _) => self.escape(),
            (b'&', [b'&', b'[', next, ..]) if *next != b']' => Err(GrammarError::ForeignClass),
            (b'[', [b':', name @ ..]) if is_posix_name(name) => Err(GrammarError::ForeignClass),
            _ => Ok(SetItem::Range(point, point)),
        }
    }

    /// An escape that means the same inside a class and outside, after its backslash.
    fn escape(&mut self) -> Result<SetItem<'a>, GrammarError> {
        let point = self.point().ok_or(GrammarError::BadEscape)?;
        let literal = match ascii(point) {
            letter @ (b'd' | b'D' | b's' | b'S' | b'w' | b'W') => {
                return Ok(SetItem::Shorthand(letter));
            }
            letter @ (b'p' | b'P') => {
                let name = self.property().ok_or(GrammarError::BadEscape)?;
                return Ok(SetItem::Property { name, negated: letter == b'P' });
            }
            b't' => Some(9),
            b'n' => Some(10),
            b'v' => Some(11),
            b'f' => Some(12),
            b'r' => Some(13),
            b'c' => self.point().filter(|c| ascii(*c).is_ascii_alphabetic()).map(|c| c & 31),
            b'x' => self.hex(2),
            b'u' => self.unicode_escape(),
            b'0' if !matches!(self.rest, [b'0'..=b'9', ..]) => Some(0),
            other if other.is_ascii_alphanumeric() => return Err(GrammarError::ForeignEscape),
            _ => Some(point),
        };
        literal.map(|point| SetItem::Range(point, point)).ok_or(GrammarError::BadEscape)
    }

    fn property(&mut self) -> Option<&'a [u8]> {
        let start = self.rest.strip_prefix(b"{")?;
        self.rest = start;
        while let [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'=', rest @ ..] = self.rest {
            self.rest = rest;
        }
        let name = self.since(start);
        (!name.is_empty() && self.eat(b'}')).then_some(name)
    }

    /// What follows `\u`. Two escapes that spell a surrogate pair are one code point.
    fn unicode_escape(&mut self) -> Option<u32> {
        if self.eat(b'{') {
            return self.number(16, usize::MAX).filter(|c| *c <= 0x10_ffff && self.eat(b'}'));
        }
        let unit = self.hex(4)?;
        let after = self.rest;
        if let 0xd800..0xdc00 = unit
            && self.eat(b'\\')
            && self.eat(b'u')
            && let Some(trail @ 0xdc00..0xe000) = self.hex(4)
        {
            return Some(0x1_0000 + ((unit & 0x3ff) << 10 | trail & 0x3ff));
        }
        self.rest = after;
        Some(unit)
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        let start = self.rest;
        self.number(16, digits).filter(|_| self.since(start).len() == digits)
    }

    /// One to `most` digits; the value saturates.
    fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        let mut value = None::<u32>;
        for _ in 0..most {
            let [byte, rest @ ..] = self.rest else { break };
            let Some(digit) = char::from(*byte).to_digit(16).filter(|d| *d < radix) else { break };
            value = Some(value.unwrap_or(0).saturating_mul(radix).saturating_add(digit));
            self.rest = rest;
        }
        value
    }

    fn since(&self, start: &'a [u8]) -> &'a [u8] {
        start.get(..start.len().wrapping_sub(self.rest.len())).unwrap_or_default()
    }

    fn point(&mut self) -> Option<u32> {
        let point;
        (point, self.rest) = utf8::first(self.rest)?;
        Some(point)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }
}

/// A code point as a byte to match on: all past ASCII are alike to the grammar.
fn ascii(point: u32) -> u8 {
    point.min(0x80) as u8
}

/// Whether `text` starts like the `alpha:]` of a POSIX class.
fn is_posix_name(text: &[u8]) -> bool {
    let letters = text.iter().take(6).take_while(|byte| byte.is_ascii_lowercase()).count();
    letters >= 4 && matches!(text.get(letters..), Some([b':', b']', ..]))
}
