//! URIs (RFC 3986) and IRIs (RFC 3987). No byte is read more than three times.

use super::ascii::{AsciiClass, Repertoire, skip_byte, skip_escape, skip_while, split_once};
use super::ip;
use crate::pattern::utf8;

/// The characters beyond ASCII that a part may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wide {
    None,
    /// RFC 3987 `ucschar`.
    Public,
    /// `ucschar` and `iprivate`.
    PublicOrPrivate,
}

pub(super) fn is_uri(text: &[u8], repertoire: Repertoire) -> bool {
    skip_scheme(text).is_some_and(|rest| is_after_scheme(rest, repertoire))
}

pub(super) fn is_reference(text: &[u8], repertoire: Repertoire) -> bool {
    let rest = skip_scheme(text).or_else(|| {
        // A colon in a relative reference's first segment would read as the end of a scheme.
        let stop = skip_while(text, |byte| !matches!(byte, b':' | b'/' | b'?' | b'#'));
        (stop.first() != Some(&b':')).then_some(text)
    });
    rest.is_some_and(|rest| is_after_scheme(rest, repertoire))
}

/// The text up to the end of its host and port, and the rest. A relative reference may have no
/// host. `None` for a scheme with none, such as `mailto:`.
#[cfg(any(feature = "advice", feature = "url-repair"))]
pub(crate) fn split_after_host(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let after_scheme = skip_scheme(text);
    let rest = match after_scheme.unwrap_or(text) {
        [b'/', b'/', host @ ..] => skip_while(host, |byte| !matches!(byte, b'/' | b'?' | b'#')),
        _ if after_scheme.is_none() => text,
        _ => return None,
    };
    Some((super::ascii::before(text, rest), rest))
}

/// A byte, percent-encoded.
#[cfg(any(feature = "advice", feature = "url-repair"))]
pub(crate) fn escape(byte: u8) -> [u8; 3] {
    let digit = |value: u8| if value < 10 { b'0' + value } else { b'A' + value - 10 };
    [b'%', digit(byte >> 4), digit(byte & 15)]
}

#[inline]
pub(crate) fn skip_scheme(text: &[u8]) -> Option<&[u8]> {
    text.first().filter(|first| first.is_ascii_alphabetic())?;
    skip_byte(AsciiClass::Scheme.skip(text), b':')
}

fn is_after_scheme(mut text: &[u8], repertoire: Repertoire) -> bool {
    let (wide, wide_in_query) = match repertoire {
        Repertoire::Ascii => (Wide::None, Wide::None),
        Repertoire::Unicode => (Wide::Public, Wide::PublicOrPrivate),
    };
    if let [b'/', b'/', authority @ ..] = text {
        let Some(rest) = skip_authority(authority, wide) else { return false };
        text = rest;
    }
    text = skip_part(text, AsciiClass::Path, wide);
    if let [b'?', query @ ..] = text {
        text = skip_part(query, AsciiClass::Query, wide_in_query);
    }
    if let [b'#', fragment @ ..] = text {
        text = skip_part(fragment, AsciiClass::Query, wide);
    }
    text.is_empty()
}

#[inline]
fn skip_authority(text: &[u8], wide: Wide) -> Option<&[u8]> {
    let ends_authority = |rest: &[u8]| matches!(rest, [] | [b'/' | b'?' | b'#', ..]);
    // Most authorities are a host name alone, and are read once.
    let after_name = skip_part(text, AsciiClass::Host, wide);
    if cfg!(not(target_os = "none")) && ends_authority(after_name) {
        return Some(after_name);
    }
    let host = skip_byte(skip_part(after_name, AsciiClass::UserInfo, wide), b'@').unwrap_or(text);
    let mut rest = match host {
        [b'[', literal @ ..] => split_once(literal, b']').filter(|(ip, _)| is_ip_literal(ip))?.1,
        _ => skip_part(host, AsciiClass::Host, wide),
    };
    if let [b':', port @ ..] = rest {
        rest = skip_while(port, |byte| byte.is_ascii_digit());
    }
    ends_authority(rest).then_some(rest)
}

#[cfg_attr(target_os = "none", inline(never))]
fn is_ip_literal(text: &[u8]) -> bool {
    let [b'v' | b'V', future @ ..] = text else { return ip::is_v6(text) };
    match skip_while(future, |byte| crate::json::lex::hex_value(byte).is_some()) {
        [b'.', address @ ..] if future.first() != Some(&b'.') => {
            !address.is_empty() && AsciiClass::UserInfo.skip(address).is_empty()
        }
        _ => false,
    }
}

/// What follows the leading characters of `class`, percent escapes and `wide` characters.
#[inline]
pub(super) fn skip_part(mut text: &[u8], class: AsciiClass, wide: Wide) -> &[u8] {
    loop {
        text = class.skip(text);
        let next = match text {
            [b'%', ..] => skip_escape(text),
            [0x80..=0xFF, ..] => skip_wide(text, wide),
            _ => None,
        };
        let Some(rest) = next else { return text };
        text = rest;
    }
}

fn skip_wide(text: &[u8], wide: Wide) -> Option<&[u8]> {
    let (point, rest) = utf8::first(text)?;
    let allowed = match point {
        ..0xA0 | 0xFDD0..=0xFDEF | 0xFFF0..=0xFFFF | 0xE_0000..=0xE_0FFF => false,
        _ if point & 0xFFFE == 0xFFFE => false,
        0xE000..=0xF8FF | 0xF_0000.. => wide == Wide::PublicOrPrivate,
        _ => wide != Wide::None,
    };
    allowed.then_some(rest)
}
