//! Field guards: `path`, `url`, `email` and `safe_as`, each judging one string by its text.
//!
//! The handler reads the string again with a library of its own. So a guard accepts only spellings
//! that such libraries agree on, and refuses the rest without working out what they might mean.
//!
//! A program is a [`GuardKind`], one byte of settings, and entries. An entry is a little-endian `u16`
//! length and that many bytes.
//!
//! | kind | settings | entries |
//! |---|---|---|
//! | `Path` | [`REWRITE`], [`WINDOWS`] | the roots, normalised |
//! | `Url` | the number of schemes | the schemes, then the hosts |
//! | `Email` | 0 | the domains |
//! | `SafeAs` | a [`SafeAs`] | none |

mod address;
mod characters;
mod email;
pub mod host;
mod path;
mod reason;
mod safe_as;
mod url;

use crate::{Budget, Limit, Linear, linked};
pub use address::is_public_address;
pub use path::{MAX_PATH, REWRITE, WINDOWS};
pub use reason::Reason;
pub use safe_as::SafeAs;

/// Which guard a program is. The discriminant is the program's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum GuardKind {
    /// A file path inside a root.
    Path,
    /// A URL on an allowed host.
    Url,
    /// An address at an allowed domain.
    Email,
    /// Text that is inert in some position of a command or query.
    SafeAs,
}

/// What a guard makes of a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    /// The handler may have it as sent.
    Pass,
    /// The handler gets this many bytes of the room instead. A path guard that rewrites always
    /// answers so, even where they equal what was sent.
    Rewritten(usize),
    /// The handler may not have it.
    Refuse(Reason),
}

/// Judges `text`, which is valid UTF-8.
///
/// Only a path guard that rewrites uses `room`. It needs the length of `text` (or [`MAX_PATH`], if
/// that is less), plus that of its first root, plus one.
pub fn check(
    program: &[u8],
    text: &[u8],
    room: &mut [u8],
    budget: &mut Budget,
) -> Result<Judgement, Limit> {
    budget.spend(cost(program).at(text.len()))?;
    let (Some(kind), &[_, settings, ref entries @ ..]) = (kind(program), program) else {
        return Err(Limit::Image);
    };
    let mut entries = ProgramEntries(entries);
    let (count, unread) = entries.clone().measure();
    if unread != 0 {
        return Err(Limit::Image);
    }
    let outcome = match kind {
        GuardKind::Path if !linked::EVALUATOR => return Err(Limit::Image),
        GuardKind::Url if !linked::URL_GUARD => return Err(Limit::Image),
        GuardKind::Email if !linked::EMAIL_GUARD => return Err(Limit::Image),
        GuardKind::SafeAs if !linked::SAFE_AS_GUARD => return Err(Limit::Image),
        GuardKind::Path => return path::check(text, settings, entries, room),
        GuardKind::Url if usize::from(settings) > count => return Err(Limit::Image),
        GuardKind::Url => url::check(text, entries.split_off_first(settings), entries),
        GuardKind::Email => email::check(text, entries),
        GuardKind::SafeAs => SafeAs::from_code(settings).ok_or(Limit::Image)?.check(text),
    };
    Ok(outcome.map_or_else(Judgement::Refuse, |()| Judgement::Pass))
}

/// The steps that [`check`] spends.
pub fn cost(program: &[u8]) -> Linear {
    Linear { fixed: 60 + 3 * program.len() as u64, per_byte: 10 }
}

/// The kind of `program`.
pub fn kind(program: &[u8]) -> Option<GuardKind> {
    [GuardKind::Path, GuardKind::Url, GuardKind::Email, GuardKind::SafeAs]
        .get(usize::from(*program.first()?))
        .copied()
}

/// The roots of a path guard, absolute and normalised as text. Other guards have none.
pub fn roots(program: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    ProgramEntries(
        program.get(2..).filter(|_| kind(program) == Some(GuardKind::Path)).unwrap_or_default(),
    )
}

/// The entries of a program that are still to be read.
#[derive(Clone)]
struct ProgramEntries<'a>(&'a [u8]);

impl ProgramEntries<'_> {
    /// The number of whole entries, and of the bytes after them.
    fn measure(mut self) -> (usize, usize) {
        (self.by_ref().count(), self.0.len())
    }

    fn split_off_first(&mut self, count: u8) -> Self {
        let all = self.0;
        self.take(count.into()).for_each(drop);
        Self(crate::format::ascii::before(all, self.0))
    }
}

impl<'a> Iterator for ProgramEntries<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = self.0.split_first_chunk()?;
        let (entry, rest) = rest.split_at_checked(u16::from_le_bytes(*length).into())?;
        self.0 = rest;
        Some(entry)
    }
}
