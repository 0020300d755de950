//! Set-up mistakes, and how they are shown.
//!
//! A mistake holds a span of a shared source; lines and columns are worked out on request. All
//! text is made safe for a terminal on the way in (messages) or out (source lines).

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use argwall_core::suggest::nearest_str;

/// More mistakes than this are counted but not shown.
const MOST_SHOWN: usize = 50;
/// More names than this are not listed in a help line.
const MOST_NAMES: usize = 32;
/// Characters of a line that are shown on each side of an underline.
const CONTEXT: usize = 80;
/// The most characters that are underlined.
const LONGEST_UNDERLINE: usize = 200;

/// One or more mistakes in the tools or the policy. `Display` is [`Self::render`] without colour.
#[derive(Clone)]
pub struct CompileError {
    mistakes: Vec<Mistake>,
}

impl CompileError {
    /// A mistake that has no place.
    pub fn new(message: impl AsRef<str>) -> Self {
        Mistake::new(message).into()
    }

    /// A mistake at `place` (such as `inputSchema#/properties/a`; it may be empty) in a tool.
    pub fn in_tool(tool: &str, place: &str, message: impl AsRef<str>) -> Self {
        let at = if place.is_empty() { String::new() } else { format!(", at `{place}`") };
        Self::new(format!("tool `{tool}`{at}: {}", message.as_ref()))
    }

    /// `Ok` if there are no mistakes. An error is an iterator of its mistakes, so errors can be
    /// gathered with `Vec::extend`.
    pub fn unless_empty(mistakes: impl IntoIterator<Item = Mistake>) -> Result<(), Self> {
        let mistakes: Vec<_> = mistakes.into_iter().collect();
        if mistakes.is_empty() { Ok(()) } else { Err(Self { mistakes }) }
    }

    /// The mistakes; there is at least one.
    pub fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }

    /// The report, with ANSI colours if asked for and no final newline.
    pub fn render(&self, color: bool) -> String {
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        let renderer = renderer.term_width(2 * (2 * CONTEXT + LONGEST_UNDERLINE));
        let shown = self.mistakes.iter().take(MOST_SHOWN);
        let mut parts: Vec<_> = shown.map(|mistake| renderer.render(&[mistake.group()])).collect();
        if self.mistakes.len() > MOST_SHOWN {
            parts.push(format!("and {} more", self.mistakes.len() - MOST_SHOWN));
        }
        parts.join("\n\n")
    }
}

impl From<Mistake> for CompileError {
    fn from(mistake: Mistake) -> Self {
        Self { mistakes: vec![mistake] }
    }
}

impl IntoIterator for CompileError {
    type Item = Mistake;
    type IntoIter = std::vec::IntoIter<Mistake>;

    fn into_iter(self) -> Self::IntoIter {
        self.mistakes.into_iter()
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// The report again, since `unwrap` and a failing `main` show this form.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for CompileError {}

/// One thing that is wrong, with its place and a remedy where they are known.
#[derive(Clone, Debug)]
pub struct Mistake {
    message: String,
    help: Option<String>,
    place: Option<(Arc<SourceText>, Range<usize>)>,
}

impl Mistake {
    /// A mistake described by one lowercase line.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self { message: printable(message.as_ref()), help: None, place: None }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_help(mut self, help: impl AsRef<str>) -> Self {
        self.help = Some(printable(help.as_ref()));
        self
    }

    /// Adds, as help, the name that `written` was probably meant to be. If none is near and
    /// there is no help yet, a few names are all listed.
    #[must_use]
    pub fn with_nearest<'a>(self, written: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        match nearest_str(written, names.iter().copied()) {
            Some(name) => self.with_help(format!("did you mean `{name}`?")),
            None if self.help.is_some() || names.is_empty() || names.len() > MOST_NAMES => self,
            None => self.with_help(format!("expected one of `{}`", names.join("`, `"))),
        }
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// The name of the file that it is in.
    pub fn file(&self) -> Option<&str> {
        self.place.as_ref()?.0.name.as_deref()
    }

    /// Its line and column, counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.excerpt().map(|excerpt| (excerpt.line, excerpt.column))
    }

    /// The text that the report underlines.
    pub fn underlined(&self) -> Option<String> {
        self.excerpt().map(|excerpt| excerpt.text[excerpt.underline].to_owned())
    }

    fn excerpt(&self) -> Option<Excerpt> {
        self.place.as_ref().map(|(source, span)| source.excerpt(span))
    }

    fn group(&self) -> Group<'_> {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(Excerpt { line, column, text, underline, is_cut }) = self.excerpt() {
            let (snippet, mark) = (Snippet::source(text), AnnotationKind::Primary.span(underline));
            // The library counts columns in the text it is given, so it needs the line's start.
            let snippet = match self.file() {
                Some(file) if !is_cut => snippet.path(file).annotation(mark),
                Some(file) => snippet.annotation(mark.label(format!("{file}:{line}:{column}"))),
                None => snippet.annotation(mark.label(format!("line {line}, column {column}"))),
            };
            group = group.element(snippet.line_start(line));
        }
        group.elements(self.help.iter().map(|help| Level::HELP.message(help)))
    }
}

/// A text that mistakes point into. Whatever must not be shown is masked before it gets here.
#[derive(Default)]
pub(crate) struct SourceText {
    pub(crate) name: Option<String>,
    text: String,
}

/// The part of one line that a report shows.
struct Excerpt {
    line: usize,
    column: usize,
    text: String,
    underline: Range<usize>,
    /// Whether the start of the line is left out.
    is_cut: bool,
}

impl SourceText {
    pub(crate) fn new(name: Option<&str>, text: String) -> Arc<Self> {
        Arc::new(Self { name: name.map(printable), text })
    }

    pub(crate) fn len(&self) -> usize {
        self.text.len()
    }

    /// This text, and then what lies beyond its length in `longer`.
    pub(crate) fn continued(&self, longer: &Self) -> Arc<Self> {
        let text = format!("{}{}", self.text, &longer.text[self.len()..]);
        Arc::new(Self { name: self.name.clone(), text })
    }

    pub(crate) fn mistake(
        self: &Arc<Self>,
        span: &Range<usize>,
        message: impl AsRef<str>,
    ) -> Mistake {
        Mistake { place: Some((Arc::clone(self), span.clone())), ..Mistake::new(message) }
    }

    fn excerpt(&self, span: &Range<usize>) -> Excerpt {
        let start = self.text.floor_char_boundary(span.start.min(self.text.trim_end().len()));
        let (head, tail) = self.text.split_at(start);
        let before = head.rsplit('\n').next().unwrap_or_default();
        let rest = tail.lines().next().unwrap_or_default();
        let (marked, after) = rest.split_at(rest.floor_char_boundary(span.len()));
        let column = before.chars().count() + 1;
        let skipped = (column - 1).saturating_sub(CONTEXT);

        let shown =
            |c: char| if is_unsafe(c) && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
        let mut text = String::from(if skipped > 0 { "..." } else { "" });
        text.extend(before.chars().skip(skipped).map(shown));
        let underline_start = text.len();
        let mut marked = marked.chars();
        text.extend(marked.by_ref().take(LONGEST_UNDERLINE).map(shown));
        let underline = underline_start..text.len();
        let mut after = marked.chain(after.chars());
        text.extend(after.by_ref().take(CONTEXT).map(shown));
        text.extend(after.next().map(|_| "..."));
        Excerpt {
            line: head.matches('\n').count() + 1,
            column,
            text,
            underline,
            is_cut: skipped > 0,
        }
    }
}

impl fmt::Debug for SourceText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Whether a terminal would obey the character, or reorder text because of it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its control characters written as escapes.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}
