//! Which language's rules a pattern is read by.

use argwall_core::pattern::syntax::{DOT_ALL, IGNORE_CASE, MULTILINE};

/// The language that a pattern is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Flavor {
    /// ECMA-262, and the spellings of other languages that have one meaning.
    #[default]
    Common,
    /// ECMA-262 alone.
    Ecma,
    /// Python's `re`.
    Python,
    /// Rust's `regex`.
    Rust,
}

/// A flavor, and the flags that a program gave beside the pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PatternSyntax {
    pub(super) flavor: Flavor,
    pub(super) flags: u8,
}

/// Python's `x`: white space and comments do not count.
pub(super) const VERBOSE: u8 = 8;
/// Python's `a`: `\d`, `\s`, `\w` and `\b` are ASCII.
pub(super) const ASCII: u8 = 16;
/// JavaScript's `y`: a match starts where the text does.
pub(super) const STICKY: u8 = 32;
/// JavaScript's `v`: classes nest, and have operators.
pub(super) const CLASS_SETS: u8 = 64;
/// The flags that ECMA-262 can set inside a pattern.
pub(super) const MODIFIERS: u8 = IGNORE_CASE | MULTILINE | DOT_ALL;

impl PatternSyntax {
    /// ECMA-262 alone, with no flags.
    pub const ECMA: Self = Self { flavor: Flavor::Ecma, flags: 0 };

    /// `flags` are letters as JavaScript or Python writes them. `None` if one is unknown.
    pub fn new(flavor: Flavor, flags: &str) -> Option<Self> {
        let bit = |letter| match letter {
            b'i' => Some(IGNORE_CASE),
            b'm' => Some(MULTILINE),
            b's' => Some(DOT_ALL),
            b'x' => Some(VERBOSE),
            b'a' => Some(ASCII),
            b'y' => Some(STICKY),
            b'v' => Some(CLASS_SETS),
            // `u` is always on, and the others do not change whether a text matches.
            b'd' | b'g' | b'u' => Some(0),
            _ => None,
        };
        let flags = flags.bytes().try_fold(0, |all, letter| Some(all | bit(letter)?))?;
        Some(Self { flavor, flags })
    }

    /// Whether letter case is ignored, which the pattern's text does not show.
    pub fn ignores_case(self) -> bool {
        self.flags & IGNORE_CASE != 0
    }
}
