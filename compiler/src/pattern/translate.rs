//! Rewrites the spellings of Python, Go, Rust, Java and Ruby as ECMA-262.
//!
//! What is unknown here, or has two meanings, is copied, and the parser then refuses it. Sets that
//! ECMA-262 has no name for become the properties of [`Set::foreign`].

use std::borrow::Cow;
use std::ops::Range;

use argwall_core::pattern::syntax::{
    DOT_ALL, IGNORE_CASE, MULTILINE, PatternLexer, PatternToken, SetItem,
};

use super::set::Set;
use super::syntax::{ASCII, Flavor, MODIFIERS, PatternSyntax, VERBOSE};

/// Starts the name of the capture that stands for an atomic group.
pub(super) const ATOMIC_PREFIX: &str = "$atomic";

/// Whether `source`, which ECMA-262 takes, has a part that no author means as ECMA-262 reads it: a
/// class that starts with `]`, a negated POSIX class, or Java's `\p{Punct}`.
pub(super) fn is_misread_as_ecma(source: &str) -> bool {
    let (mut lexer, mut in_class) = (PatternLexer::new(source.as_bytes()), false);
    while let Some(token) = lexer.token().ok().filter(|token| *token != PatternToken::Done) {
        let rest = &source[source.len() - lexer.left()..];
        let is_misread = match token {
            PatternToken::ClassOpen { negated } => {
                rest.starts_with(if negated { "]]" } else { "]" })
            }
            PatternToken::Item(SetItem::Property { name, .. }) => name == b"Punct",
            PatternToken::Item(SetItem::Range(0x5B, 0x5B)) => in_class && rest.starts_with(":^"),
            _ => false,
        };
        if is_misread {
            return true;
        }
        in_class = matches!(token, PatternToken::ClassOpen { .. })
            || in_class && token != PatternToken::ClassClose;
    }
    false
}

/// A pattern in ECMA-262, and where each part of it was written.
pub(super) struct Translation {
    pub text: String,
    /// For each piece, its start in `text` and its range in the source.
    origins: Vec<(usize, Range<usize>)>,
}

impl Translation {
    /// `None` if a name or a comment is never closed, as in no language.
    pub fn of(source: &str, syntax: PatternSyntax) -> Option<Self> {
        let is_numbered = |escape: &str| match escape.as_bytes() {
            [b'1'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => false,
            digits => matches!(digits, [b'1'..=b'9', ..]),
        };
        let is_python = syntax.flavor == Flavor::Python;
        let mut translator = Translator {
            source,
            rest: source,
            is_python,
            pieces: Vec::new(),
            group: OpenGroup::new(syntax.flags | if is_python { 0 } else { ASCII }, 0),
            outer: Vec::new(),
            atom: None,
            atomic_groups: 0,
            has_numbered_references: source.split('\\').skip(1).any(is_numbered),
            is_cut_short: false,
        };
        while !translator.rest.is_empty() {
            translator.step();
        }
        translator.put(source.len(), translator.group.close_flags());
        let mut translation = Self { text: String::new(), origins: Vec::new() };
        for (text, origin) in translator.pieces {
            translation.origins.push((translation.text.len(), origin));
            translation.text.push_str(&text);
        }
        (!translator.is_cut_short).then_some(translation)
    }

    /// The part of the source that a range of `text` came from; `None` for an empty range.
    pub fn origin(&self, range: Range<usize>) -> Option<Range<usize>> {
        let piece =
            |at| self.origins.get(self.origins.partition_point(|o| o.0 <= at).checked_sub(1)?);
        let (first, last) = (piece(range.start)?, piece(range.end.checked_sub(1)?)?);
        (!range.is_empty()).then_some(first.1.start..last.1.end)
    }
}

/// A group that is open, or the whole pattern.
struct OpenGroup {
    flags: u8,
    /// Whether a `(?i)` or the like has opened a group that ends with this one's alternative.
    has_inline_flags: bool,
    first_piece: usize,
    /// What its `)` becomes.
    close: Cow<'static, str>,
    in_lookbehind: bool,
}

impl OpenGroup {
    fn new(flags: u8, first_piece: usize) -> Self {
        Self {
            flags,
            has_inline_flags: false,
            first_piece,
            close: ")".into(),
            in_lookbehind: false,
        }
    }

    fn close_flags(&self) -> &'static str {
        if self.has_inline_flags { ")" } else { "" }
    }
}

/// The start of a group in which just the modifiers among `flags` are on.
fn modifiers(flags: u8) -> String {
    let letters = |bits: u8| -> String {
        let all = [(IGNORE_CASE, 'i'), (MULTILINE, 'm'), (DOT_ALL, 's')].into_iter();
        all.filter(|(bit, _)| bits & bit != 0).map(|(_, letter)| letter).collect()
    };
    let dash = if flags & MODIFIERS == MODIFIERS { "" } else { "-" };
    format!("(?{}{dash}{}:", letters(flags), letters(!flags))
}

/// What a quantifier would repeat.
#[derive(Clone, Copy)]
struct Atom {
    first_piece: usize,
    is_one_character: bool,
}

struct Translator<'a> {
    source: &'a str,
    rest: &'a str,
    is_python: bool,
    pieces: Vec<(Cow<'a, str>, Range<usize>)>,
    group: OpenGroup,
    outer: Vec<OpenGroup>,
    atom: Option<Atom>,
    atomic_groups: usize,
    has_numbered_references: bool,
    is_cut_short: bool,
}

impl<'a> Translator<'a> {
    fn position(&self) -> usize {
        self.source.len() - self.rest.len()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.ceil_char_boundary(bytes));
        taken
    }

    fn take_while(&mut self, most: usize, test: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest.bytes().take(most).take_while(|byte| test(*byte)).count())
    }

    /// The text before `end`, which must come, and is passed too.
    fn take_until(&mut self, end: &str) -> &'a str {
        self.is_cut_short |= !self.rest.contains(end);
        self.take_rest_or_until(end)
    }

    fn take_rest_or_until(&mut self, end: &str) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    /// Writes what stands for the source from `start` to here.
    fn put(&mut self, start: usize, text: impl Into<Cow<'a, str>>) {
        self.pieces.push((text.into(), start..self.position()));
    }

    fn put_atom(&mut self, start: usize, text: impl Into<Cow<'a, str>>, is_one_character: bool) {
        self.atom = Some(Atom { first_piece: self.pieces.len(), is_one_character });
        self.put(start, text);
    }

    fn has(&self, flag: u8) -> bool {
        self.group.flags & flag != 0
    }

    fn step(&mut self) {
        let start = self.position();
        match self.take(1) {
            " " | "\t" | "\n" | "\r" | "\x0b" | "\x0c" if self.has(VERBOSE) => {}
            "#" if self.has(VERBOSE) => _ = self.take_rest_or_until("\n"),
            "(" => self.open(start),
            ")" => self.close(start),
            "|" if self.group.has_inline_flags => {
                self.put(start, format!(")|{}", modifiers(self.group.flags)))
            }
            "[" => self.class(start),
            "\\" => self.escape_outside_class(start),
            "*" => self.repeat(start, "*".into(), None),
            "+" => self.repeat(start, "+".into(), None),
            "?" => self.repeat(start, "?".into(), Some("1")),
            "{" => self.count(start),
            "." if self.is_python && !self.has(DOT_ALL) => self.put_atom(start, r"[^\n]", true),
            "^" if self.is_python && self.has(MULTILINE) => self.put(start, r"(?<![^\n])"),
            "$" if self.is_python => self.put(start, self.python_end()),
            other => self.put_atom(start, other, true),
        }
    }

    /// Python's `$` also matches before a final newline. Where nothing can follow, that newline
    /// may be taken rather than looked at, which a table can do.
    fn python_end(&self) -> &'static str {
        let is_last = self.rest.bytes().all(|byte| byte == b')') && !self.group.in_lookbehind
            || self.outer.is_empty() && self.rest.starts_with('|');
        match self.has(MULTILINE) {
            true => r"(?![^\n])",
            false if is_last => r"\n?$",
            false => r"(?=\n?$)",
        }
    }

    fn count(&mut self, start: usize) {
        let after_brace = self.rest;
        let least = self.take_while(20, |byte| byte.is_ascii_digit());
        let has_comma = self.eat(",");
        let most =
            if has_comma { self.take_while(20, |byte| byte.is_ascii_digit()) } else { least };
        let is_count = !least.is_empty() || !most.is_empty() || has_comma && self.is_python;
        if !is_count || !self.eat("}") {
            self.rest = after_brace;
            return self.put_atom(start, r"\{", true);
        }
        let least = if least.is_empty() { "0" } else { least };
        let text = format!("{{{least},{most}}}");
        self.repeat(start, text, Some(most).filter(|most| !most.is_empty()));
    }

    /// A quantifier with the upper count `most`, and the `?` or `+` after it.
    fn repeat(&mut self, start: usize, mut text: String, most: Option<&str>) {
        let atom = self.atom.take();
        if self.eat("?") {
            text.push('?');
        } else if let Some(atom) = atom.filter(|_| self.rest.starts_with('+'))
            && let Some((before, after)) = self.possessive(atom, most)
        {
            self.take(1);
            self.pieces[atom.first_piece].0.to_mut().insert_str(0, &before);
            text += &after;
        }
        self.put(start, text);
    }

    /// What goes around a repeated atom so that it gives nothing back.
    fn possessive(&mut self, atom: Atom, most: Option<&str>) -> Option<(String, String)> {
        if !atom.is_one_character || self.group.in_lookbehind {
            return self.atomic();
        }
        let set: String = self.pieces[atom.first_piece..].iter().map(|piece| &*piece.0).collect();
        let full = most.map(|most| format!("{set}{{{most}}}|")).unwrap_or_default();
        Some((format!("(?:{full}"), format!("(?!{set}))")))
    }

    /// What goes around an atomic group: a lookahead is never entered again, and a reference then
    /// takes what it matched. That adds a capture, so it cannot stand beside numbered references.
    fn atomic(&mut self) -> Option<(String, String)> {
        if self.group.in_lookbehind || self.has_numbered_references {
            return None;
        }
        self.atomic_groups += 1;
        let name = format!("{ATOMIC_PREFIX}{}", self.atomic_groups);
        Some((format!("(?:(?=(?<{name}>"), format!(r"))(?-i:\k<{name}>))")))
    }

    fn open(&mut self, start: usize) {
        let mut inner = OpenGroup::new(self.group.flags, self.pieces.len());
        let is_lookbehind = self.rest.starts_with("?<=") || self.rest.starts_with("?<!");
        inner.in_lookbehind = self.group.in_lookbehind || is_lookbehind;
        let text: Cow<'a, str> = if self.eat("?#") {
            self.take_until(")");
            return;
        } else if self.eat("?P=") {
            let name = self.take_until(")");
            return self.put_atom(start, format!(r"\k<{name}>"), false);
        } else if !is_lookbehind && (self.eat("?P<") || self.eat("?<")) {
            format!("(?<{}>", self.take_until(">")).into()
        } else if self.eat("?'") {
            format!("(?<{}>", self.take_until("'")).into()
        } else if self.rest.starts_with("?>")
            && let Some((before, after)) = self.atomic()
        {
            self.take(2);
            inner.close = after.into();
            before.into()
        } else if let Some(flags) = self.flags() {
            if self.take(1) == ")" {
                self.put(start, [self.group.close_flags(), &modifiers(flags)].concat());
                (self.group.flags, self.group.has_inline_flags, self.atom) = (flags, true, None);
                return;
            }
            inner.flags = flags;
            modifiers(flags).into()
        } else {
            if self.eat("?") {
                self.take(1 + usize::from(is_lookbehind));
            }
            self.source[start..self.position()].into()
        };
        self.put(start, text);
        self.outer.push(std::mem::replace(&mut self.group, inner));
        self.atom = None;
    }

    /// Reads the `?ix-s` of a group, up to its `:` or `)`, and gives the flags that then hold.
    fn flags(&mut self) -> Option<u8> {
        let text = self.rest.strip_prefix('?')?;
        let length = text.bytes().take(16).position(|byte| matches!(byte, b':' | b')'))?;
        let letters = Some(&text[..length]).filter(|letters| !matches!(*letters, "" | "-"))?;
        // Ruby prints a pattern with all three of its flags, and its `m` is the others' `s`.
        let is_ruby = length == 4 && "mix-".chars().all(|letter| letters.contains(letter));
        // Go's `U` changes no verdict, and Java's changes only the classes that have names.
        let has_named_classes = || {
            let is_class = |pair: &[u8]| pair[0] == b'\\' && b"bdpsw".contains(&(pair[1] | 0x20));
            self.source.len() > 4096 || self.source.as_bytes().windows(2).any(is_class)
        };
        let (mut flags, mut is_on, mut seen) = (self.group.flags, true, Vec::new());
        for letter in letters.bytes() {
            let (bit, sets) = match letter {
                _ if seen.contains(&letter) => return None,
                b'-' => (0, std::mem::replace(&mut is_on, false)),
                b'i' => (IGNORE_CASE, is_on),
                b'm' if is_ruby && !self.is_python && text[length..].starts_with(':') => {
                    (DOT_ALL, is_on)
                }
                b'm' => (MULTILINE, is_on),
                b's' => (DOT_ALL, is_on),
                b'x' => (VERBOSE, is_on),
                b'a' => (ASCII, is_on),
                b'u' => (ASCII, !is_on),
                b'U' if !has_named_classes() => (0, is_on),
                _ => return None,
            };
            seen.push(letter);
            flags = if sets { flags | bit } else { flags & !bit };
        }
        self.rest = &text[length..];
        Some(flags)
    }

    fn close(&mut self, start: usize) {
        let Some(outer) = self.outer.pop() else {
            return self.put(start, [self.group.close_flags(), ")"].concat());
        };
        let inner = std::mem::replace(&mut self.group, outer);
        self.put(start, [inner.close_flags(), &inner.close].concat());
        self.atom = Some(Atom { first_piece: inner.first_piece, is_one_character: false });
    }

    /// A class, after its `[`. Each operand of `&&` but the last becomes a lookahead.
    fn class(&mut self, start: usize) {
        let (first_piece, is_negated) = (self.pieces.len(), self.rest.starts_with('^'));
        let mut operand = first_piece;
        self.open_class(start);
        while !self.rest.is_empty() {
            let start = self.position();
            let is_nested = operand != first_piece;
            let operator = if is_nested { "]&&[" } else { "&&[" };
            if !self.is_python && !is_negated && self.eat(operator) {
                self.pieces[operand]
                    .0
                    .to_mut()
                    .insert_str(0, if is_nested { "(?=" } else { "(?:(?=" });
                self.put(start, "])");
                operand = self.pieces.len();
                self.open_class(start);
            } else if is_nested && self.eat("]]") {
                self.put(start, "])");
                break;
            } else if self.eat("]") {
                self.put(start, "]");
                break;
            } else {
                let item = self.class_item(start);
                self.put(start, item);
            }
        }
        self.atom = Some(Atom { first_piece, is_one_character: true });
    }

    /// Outside JavaScript a class is never empty, so a `]` at its start is a member.
    fn open_class(&mut self, start: usize) {
        let open = if self.eat("^") { "[^" } else { "[" };
        let member = if self.eat("]") { r"\]" } else { "" };
        self.put(start, [open, member].concat());
    }

    fn class_item(&mut self, start: usize) -> Cow<'a, str> {
        match self.take(1) {
            "\\" if self.eat("Q") => self.take_rest_or_until(r"\E").chars().map(literal).collect(),
            "\\" => self.escape(start),
            "[" if self.is_python => r"\[".into(),
            "[" => self.posix_class().map_or("[".into(), Cow::Owned),
            other => other.into(),
        }
    }

    /// `[:alpha:]` or `[:^alpha:]`, after its `[`.
    fn posix_class(&mut self) -> Option<String> {
        let text = self.rest.strip_prefix(':')?;
        let (letter, text) = text.strip_prefix('^').map_or(('p', text), |text| ('P', text));
        let (name, rest) = text.split_at(text.bytes().take(7).position(|byte| byte == b':')?);
        Set::foreign(&format!("posix={name}"))?;
        self.rest = rest.strip_prefix(":]")?;
        Some(format!(r"\{letter}{{posix={name}}}"))
    }

    /// The prefix of the sets that `\d`, `\s` and `\w` stand for, unless they are ECMA-262's.
    fn shorthand_family(&self) -> Option<&'static str> {
        match (self.has(ASCII), self.is_python) {
            (true, false) => None,
            (true, true) => Some("ascii"),
            (false, true) => Some("python"),
            (false, false) => Some("unicode"),
        }
    }

    fn escape_outside_class(&mut self, start: usize) {
        let before = self.rest;
        match (self.take(1), self.shorthand_family()) {
            ("A", _) => self.put(start, "(?-m:^)"),
            ("z" | "Z", _) => self.put(start, "(?-m:$)"),
            ("R", _) => {
                self.put_atom(start, r"(?:\r\n|[\n-\r\x85\u2028\u2029])", false);
            }
            ("Q", _) => {
                for character in self.take_rest_or_until(r"\E").chars() {
                    self.put_atom(start, literal(character), true);
                }
            }
            (letter @ ("b" | "B"), Some(family)) => {
                let word = format!(r"\p{{{family}=w}}");
                let (after_word, after_other) = if letter == "b" { ('!', '=') } else { ('=', '!') };
                let one_way = format!("(?<={word})(?{after_word}{word})");
                self.put(start, format!("(?:{one_way}|(?<!{word})(?{after_other}{word}))"));
            }
            ("k", _) if self.eat("<") || self.eat("'") => {
                let name = self.take_until(if before.starts_with("k<") { ">" } else { "'" });
                self.put_atom(start, format!(r"\k<{name}>"), false);
            }
            _ => {
                self.rest = before;
                let text = self.escape(start);
                let is_reference = matches!(text.as_bytes(), [_, b'1'..=b'9', ..]);
                self.put_atom(start, text, !is_reference);
            }
        }
    }

    /// An escape that means the same inside a class and outside, after its backslash.
    fn escape(&mut self, start: usize) -> Cow<'a, str> {
        let is_hex = |byte: u8| byte.is_ascii_hexdigit();
        let is_octal = |byte: u8| matches!(byte, b'0'..=b'7');
        let octal = self.rest.bytes().take(4).take_while(|byte| is_octal(*byte)).count();
        // Java reads four digits after a backslash where the others read three.
        if (octal >= 3 || self.rest.starts_with('0')) && (octal < 4 || self.is_python) {
            let code = u32::from_str_radix(self.take_while(3, is_octal), 8).unwrap_or(0);
            return format!(r"\u{{{code:x}}}").into();
        }
        match (self.take(1), self.shorthand_family()) {
            ("a", _) => return r"\x07".into(),
            ("e", _) => return r"\x1b".into(),
            (letter @ ("d" | "D" | "s" | "S" | "w" | "W"), Some(family)) => {
                let name = letter.to_ascii_lowercase();
                let sign = if name == letter { 'p' } else { 'P' };
                return format!(r"\{sign}{{{family}={name}}}").into();
            }
            (letter @ ("p" | "P"), _) => return self.property(letter == "P").into(),
            ("x" | "u" | "U", _) if self.eat("{") => {
                return format!(r"\u{{{}}}", self.take_until("}")).into();
            }
            ("U", _) if self.rest.bytes().take_while(|byte| is_hex(*byte)).nth(7).is_some() => {
                return format!(r"\u{{{}}}", self.take(8)).into();
            }
            ("x", _) => _ = self.take_while(2, is_hex),
            ("u", _) => _ = self.take_while(4, is_hex),
            ("c", _) => _ = self.take_while(1, |byte| byte.is_ascii_alphabetic()),
            _ => {}
        }
        self.source[start..self.position()].into()
    }

    /// What follows `\p` or `\P`.
    fn property(&mut self, is_negated: bool) -> String {
        let name = if self.eat("{") { self.take_until("}") } else { self.take(1) };
        let (is_negated, name) =
            name.strip_prefix('^').map_or((is_negated, name), |name| (!is_negated, name));
        let name: Cow<'_, str> = match name {
            "Alnum" | "Blank" | "Graph" | "Print" | "XDigit" | "Word" => {
                format!("posix={}", name.to_ascii_lowercase()).into()
            }
            "Punct" => "java=Punct".into(),
            "javaLetterOrDigit" => "java=LetterOrDigit".into(),
            "javaLetter" => "L".into(),
            "javaDigit" => "Nd".into(),
            "javaLowerCase" => "Lowercase".into(),
            "javaUpperCase" => "Uppercase".into(),
            "L&" => "LC".into(),
            _ => name.replace([' ', '-'], "_").replace(':', "=").into(),
        };
        format!(r"\{}{{{name}}}", if is_negated { 'P' } else { 'p' })
    }
}

fn literal(character: char) -> String {
    format!(r"\u{{{:x}}}", u32::from(character))
}
