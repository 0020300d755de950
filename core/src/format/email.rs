//! Mailboxes (RFC 5321), and their internationalized form (RFC 6531).

use super::ascii::{AsciiClass, Repertoire};
use super::{hostname, ip};

/// The most bytes before the `@`.
pub(super) const MAX_LOCAL_PART: usize = 64;

pub(super) fn is_email(text: &[u8]) -> bool {
    domain(text, Repertoire::Ascii)
        .is_some_and(|domain| hostname::is_ldh_name(domain) || is_address_literal(domain))
}

pub(super) fn is_idn_email(text: &[u8], tables: &[u8]) -> bool {
    domain(text, Repertoire::Unicode).is_some_and(|domain| {
        hostname::is_ldh_name(domain)
            || is_address_literal(domain)
            || hostname::is_hostname(domain, Repertoire::Unicode, tables)
    })
}

/// What follows a valid local part and its `@`.
#[inline]
pub(crate) fn domain(text: &[u8], repertoire: Repertoire) -> Option<&[u8]> {
    if text.len() > super::LONGEST_NAME {
        return None;
    }
    let wide = repertoire == Repertoire::Unicode;
    let rest = match text {
        [b'"', quoted @ ..] => skip_quoted(quoted, wide)?,
        _ => skip_atoms(text, wide)?,
    };
    rest.strip_prefix(b"@").filter(|_| text.len() - rest.len() <= MAX_LOCAL_PART)
}

#[inline]
fn skip_atoms(mut text: &[u8], wide: bool) -> Option<&[u8]> {
    let mut atom_start = text.len();
    loop {
        text = match AsciiClass::Atom.skip(text) {
            [0x80..=0xFF, rest @ ..] if wide => rest,
            rest if rest.len() == atom_start => return None,
            [b'.', rest @ ..] => {
                atom_start = rest.len();
                rest
            }
            rest => return Some(rest),
        }
    }
}

fn skip_quoted(mut text: &[u8], wide: bool) -> Option<&[u8]> {
    loop {
        text = match text {
            [b'"', rest @ ..] => return Some(rest),
            [b'\\', b' '..=b'~', rest @ ..] => rest,
            [b' '..=b'[' | b']'..=b'~', rest @ ..] => rest,
            [0x80..=0xFF, rest @ ..] if wide => rest,
            _ => return None,
        }
    }
}

/// `IPv6` is the only tag that is registered for the general form.
fn is_address_literal(text: &[u8]) -> bool {
    match text {
        [b'[', b'I' | b'i', b'P' | b'p', b'V' | b'v', b'6', b':', address @ .., b']'] => {
            ip::parse_v6(address).is_some()
        }
        [b'[', address @ .., b']'] => ip::parse_v4(address).is_some(),
        _ => false,
    }
}
