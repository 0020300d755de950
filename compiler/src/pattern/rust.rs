//! Builds the tree of a pattern that Rust's `regex` crate runs, with that crate's own parser.

use argwall_core::pattern::syntax::{DOT_ALL, IGNORE_CASE, MAX_DEPTH, MULTILINE, UNBOUNDED};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::Effort;
use super::error::{PatternError, PatternFault};
use super::set::{RANGE_EFFORT, Set, Sets};
use super::syntax::VERBOSE;
use super::tree::{PatternNode, peek};

/// The crate's parser cannot be stopped, so its worst is paid first: for each escape a Unicode
/// table, and for each class whose case is ignored a pass over all code points.
const ESCAPE_EFFORT: usize = 20_000;
const FOLDING_EFFORT: usize = 200_000;

pub(super) fn parse(
    source: &str,
    flags: u8,
    effort: &mut Effort,
) -> Result<(PatternNode, Sets), PatternError> {
    let count = |wanted: u8| source.bytes().filter(|byte| *byte == wanted).count();
    let may_fold = flags & IGNORE_CASE != 0 || source.contains("(?");
    let folded = if may_fold { count(b'[') + count(b'\\') } else { 0 };
    effort.spend(100 * source.len() + ESCAPE_EFFORT * count(b'\\'))?;
    effort.spend(FOLDING_EFFORT.saturating_mul(folded))?;
    let hir = ParserBuilder::new()
        .nest_limit(2 * MAX_DEPTH)
        .case_insensitive(flags & IGNORE_CASE != 0)
        .multi_line(flags & MULTILINE != 0)
        .dot_matches_new_line(flags & DOT_ALL != 0)
        .ignore_whitespace(flags & VERBOSE != 0)
        .build()
        .parse(source)
        .map_err(|error| {
            let span = match &error {
                regex_syntax::Error::Parse(error) => *error.span(),
                regex_syntax::Error::Translate(error) => *error.span(),
                _ => return PatternFault::NotRust.into(),
            };
            PatternError::at(PatternFault::NotRust, source, span.start.offset, span.end.offset)
        })?;
    let mut converter = Converter { sets: Sets::new(), effort };
    Ok((converter.node(&hir)?, converter.sets))
}

struct Converter<'a, 'b> {
    sets: Sets,
    effort: &'a mut Effort<'b>,
}

impl Converter<'_, '_> {
    fn node(&mut self, hir: &Hir) -> Result<PatternNode, PatternFault> {
        Ok(match hir.kind() {
            HirKind::Empty => PatternNode::sequence([]),
            HirKind::Literal(literal) => {
                let text = String::from_utf8_lossy(&literal.0);
                let point = |c: char| PatternNode::Set(self.sets.add(Set::of(&[c])));
                PatternNode::sequence(text.chars().map(point))
            }
            HirKind::Class(class) => PatternNode::Set(self.class(class)?),
            HirKind::Look(look) => self.look(*look)?,
            HirKind::Repetition(repeat) => PatternNode::Repeat {
                body: Box::new(self.node(&repeat.sub)?),
                min: repeat.min,
                max: repeat.max.unwrap_or(UNBOUNDED),
                lazy: !repeat.greedy,
                captures: 0..0,
            },
            HirKind::Capture(capture) => self.node(&capture.sub)?,
            HirKind::Concat(items) => PatternNode::sequence(self.nodes(items)?),
            HirKind::Alternation(branches) => PatternNode::Choice(self.nodes(branches)?),
        })
    }

    fn nodes(&mut self, hirs: &[Hir]) -> Result<Vec<PatternNode>, PatternFault> {
        hirs.iter().map(|hir| self.node(hir)).collect()
    }

    fn class(&mut self, class: &Class) -> Result<usize, PatternFault> {
        let set = Set::of_class(class);
        self.effort.spend(RANGE_EFFORT * set.ranges().len())?;
        Ok(self.sets.add(set))
    }

    fn look(&mut self, look: Look) -> Result<PatternNode, PatternFault> {
        use peek::{AFTER, BEFORE, BOUNDARY, NOT};
        let answers = match look {
            Look::Start => return Ok(PatternNode::START),
            Look::End => return Ok(PatternNode::END),
            Look::StartLF | Look::WordStartHalfAscii | Look::WordStartHalfUnicode => BEFORE ^ NOT,
            Look::EndLF | Look::WordEndHalfAscii | Look::WordEndHalfUnicode => AFTER ^ NOT,
            Look::WordAscii | Look::WordUnicode => BOUNDARY,
            Look::WordAsciiNegate | Look::WordUnicodeNegate => BOUNDARY ^ NOT,
            Look::WordStartAscii | Look::WordStartUnicode => AFTER & !BEFORE,
            Look::WordEndAscii | Look::WordEndUnicode => BEFORE & !AFTER,
            Look::StartCRLF | Look::EndCRLF => return Ok(self.crlf_edge(look == Look::StartCRLF)),
        };
        let looks = regex_syntax::hir::LookSet::singleton(look);
        let set = if looks.contains_word_unicode() {
            self.effort.spend(ESCAPE_EFFORT)?;
            Set::foreign("unicode=w").unwrap_or_default()
        } else if looks.contains_word_ascii() {
            Set::shorthand(b'w', false)
        } else {
            Set::of(&['\n']).complement()
        };
        Ok(PatternNode::Peek { set: self.sets.add(set), answers })
    }

    /// The start or end of a line that `\r` or `\n` ends, but never between the two.
    fn crlf_edge(&mut self, is_start: bool) -> PatternNode {
        let mut not_beside = |set: Set, side: u8| PatternNode::Peek {
            set: self.sets.add(set),
            answers: side ^ peek::NOT,
        };
        let side = if is_start { peek::BEFORE } else { peek::AFTER };
        PatternNode::sequence([
            not_beside(Set::of(&['\n', '\r']).complement(), side),
            PatternNode::Choice(vec![
                not_beside(Set::of(&['\r']), peek::BEFORE),
                not_beside(Set::of(&['\n']), peek::AFTER),
            ]),
        ])
    }
}
