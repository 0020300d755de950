//! The `path` guard, as far as text decides it. The host follows symbolic links afterwards.
//!
//! Whether a path is read as Windows reads it is part of the program, not of the platform, so an
//! image gives the same verdicts everywhere.

use super::characters::{ends_with_space, has_byte, has_control, starts_with_space};
use super::reason::{Reason, refuse_if};
use super::{Judgement, ProgramEntries};
use crate::Limit;
use crate::format::ascii::{AsciiClass, before, skip_while};

/// The setting under which the handler gets the absolute, normalised path.
pub const REWRITE: u8 = 1;
/// The setting under which the roots, and so the paths, are those of Windows.
pub const WINDOWS: u8 = 2;
/// The most bytes in a path as sent. It is Linux's `PATH_MAX`.
pub const MAX_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Posix,
    Windows,
}

pub(super) fn check(
    text: &[u8],
    settings: u8,
    mut roots: ProgramEntries<'_>,
    room: &mut [u8],
) -> Result<Judgement, Limit> {
    let style = if settings & WINDOWS == 0 { Style::Posix } else { Style::Windows };
    let rewrite = settings & REWRITE != 0;
    let first_root = roots.clone().next().ok_or(Limit::Image)?;
    let (anchor, names) = style.split_anchor(text);
    if let Err(reason) = style.check_spelling(text, names, rewrite) {
        return Ok(Judgement::Refuse(reason));
    }
    if !rewrite {
        let inside = anchor.is_none() || roots.any(|root| style.contains(root, text));
        return Ok(if inside { Judgement::Pass } else { Judgement::Refuse(Reason::Outside) });
    }

    let start = anchor.unwrap_or(style.trim(first_root));
    let path = style.normalise(start, names, room).ok_or(Limit::Workspace)?;
    let Some(root) = roots.find(|root| style.contains(root, path)) else {
        return Ok(Judgement::Refuse(Reason::Outside));
    };
    // A Windows folder can be made case-sensitive, so the root is forwarded as the policy spells it.
    path.iter_mut().zip(root).for_each(|(sent, listed)| *sent = *listed);
    Ok(if ends_with_space(path) {
        Judgement::Refuse(Reason::Padded)
    } else {
        Judgement::Rewritten(path.len())
    })
}

impl Style {
    fn is_separator(self, byte: u8) -> bool {
        byte == b'/' || byte == b'\\' && self == Self::Windows
    }

    fn separator(self) -> u8 {
        if self == Self::Windows { b'\\' } else { b'/' }
    }

    fn names(self, text: &[u8]) -> impl Iterator<Item = &[u8]> {
        text.split(move |&byte| self.is_separator(byte)).filter(|name| !matches!(name, [] | [b'.']))
    }

    /// A root without the separator that only `/` and `C:\` end in.
    fn trim(self, root: &[u8]) -> &[u8] {
        root.strip_suffix(&[self.separator()]).unwrap_or(root)
    }

    /// What an absolute path has before the separator of its first name, and the rest.
    fn split_anchor(self, text: &[u8]) -> (Option<&[u8]>, &[u8]) {
        match (self, text) {
            (Self::Posix, [b'/', ..]) => (Some(b""), text),
            (Self::Windows, [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]) => {
                (text.get(..2), text.get(2..).unwrap_or_default())
            }
            (Self::Windows, [b'/' | b'\\', b'/' | b'\\', share @ ..]) => (Some(b"\\"), share),
            _ => (None, text),
        }
    }

    fn check_spelling(self, text: &[u8], names: &[u8], rewrite: bool) -> Result<(), Reason> {
        refuse_if(text.is_empty(), Reason::Empty)?;
        refuse_if(text.len() > MAX_PATH, Reason::TooLong)?;
        refuse_if(has_control(text), Reason::Control)?;
        refuse_if(starts_with_space(text) || ends_with_space(text), Reason::Padded)?;
        refuse_if(matches!(text, [b'~', ..]), Reason::Home)?;
        let foreign = match self {
            Self::Posix => {
                refuse_if(has_byte(text, b'\\'), Reason::Backslash)?;
                // `file:/etc` and `C:/Users`. As sent, `file:name` may be read as a URL too.
                text.first().is_some_and(u8::is_ascii_alphabetic)
                    && matches!(
                        (AsciiClass::Scheme.skip(text), rewrite),
                        ([b':', b'/', ..], _) | ([b':', ..], false)
                    )
            }
            // `\name` starts at whichever drive is current.
            Self::Windows => names.len() == text.len() && matches!(text, [b'/' | b'\\', ..]),
        };
        refuse_if(foreign, Reason::NotPath)?;
        self.names(names).try_for_each(|name| match name {
            b".." => refuse_if(!rewrite, Reason::Parent),
            _ => refuse_if(self == Self::Windows && is_reserved(name), Reason::ReservedName),
        })
    }

    /// Writes `start` and then `names` into `room`, with each `..` taking a name away.
    fn normalise<'r>(self, start: &[u8], names: &[u8], room: &'r mut [u8]) -> Option<&'r mut [u8]> {
        let separator = self.separator();
        let mut end = append(room, 0, start)?;
        for name in self.names(names) {
            end = match name {
                b".." => {
                    room.get(..end)?.iter().rposition(|&byte| byte == separator).unwrap_or(end)
                }
                _ => append(room, end, &[separator]).and_then(|end| append(room, end, name))?,
            };
        }
        if !has_byte(room.get(..end)?, separator) {
            end = append(room, end, &[separator])?;
        }
        room.get_mut(..end)
    }

    /// Whether `path` is `root`, or continues it with a separator.
    fn contains(self, root: &[u8], path: &[u8]) -> bool {
        let fold = |&byte: &u8| match (self, byte) {
            (Self::Posix, _) => byte,
            (Self::Windows, b'/') => b'\\',
            (Self::Windows, _) => byte.to_ascii_lowercase(),
        };
        let root = self.trim(root);
        path.split_at_checked(root.len()).is_some_and(|(start, rest)| {
            rest.first().is_none_or(|&next| self.is_separator(next))
                && start.iter().zip(root).all(|(sent, listed)| fold(sent) == fold(listed))
        })
    }
}

/// Writes `bytes` at `end`, and gives the new end.
fn append(room: &mut [u8], end: usize, bytes: &[u8]) -> Option<usize> {
    let target = room.get_mut(end..)?.get_mut(..bytes.len())?;
    target.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    Some(end + bytes.len())
}

/// Whether Windows would trim `name`, or read it as a device, a stream or a wildcard.
fn is_reserved(name: &[u8]) -> bool {
    let stem = before(name, skip_while(name, |byte| byte != b'.')).trim_ascii_end();
    let is_device = stem.split_first_chunk().is_some_and(|(start, rest): (&[u8; 3], _)| {
        match (&start.map(|byte| byte.to_ascii_lowercase()), rest) {
            (b"aux" | b"con" | b"nul" | b"prn", []) => true,
            // The superscripts one, two and three count as digits.
            (b"com" | b"lpt", [b'0'..=b'9'] | [0xC2, 0xB9 | 0xB2 | 0xB3]) => true,
            (b"con", _) => rest.eq_ignore_ascii_case(b"in$") || rest.eq_ignore_ascii_case(b"out$"),
            _ => false,
        }
    });
    is_device
        || matches!(name, [.., b'.' | b' '])
        || name.iter().any(|byte| matches!(byte, b'<' | b'>' | b':' | b'"' | b'|' | b'?' | b'*'))
}
