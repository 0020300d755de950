//! The hosts that a URL may name, and how a list of names and `*.` patterns matches them.

use super::address::{is_public_address, is_public_v4};
use crate::format::hostname::{MAX_NAME, has_label_shape};
use crate::format::{ascii::AsciiClass, ip};

/// Last labels that only a private network or the machine itself answers for.
const PRIVATE_SUFFIXES: &[u8] =
    b"arpa corp home internal intranet lan local localdomain localdomain4 localdomain6 localhost private svc";

/// A host in a spelling that every URL parser reads alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host<'a> {
    /// ASCII labels, with no trailing dot.
    Name {
        /// What follows the last dot, or all of a name that has none.
        last_label: &'a [u8],
        /// Whether there is a dot.
        qualified: bool,
    },
    /// Four decimal bytes.
    V4(u32),
    /// An IPv6 address in brackets.
    V6([u16; 8]),
}

impl<'a> Host<'a> {
    /// Reads a host. Percent escapes, Unicode (which IDNA2003 and IDNA2008 map differently) and
    /// short, octal or hexadecimal IPv4 addresses are refused.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        if let [b'[', address @ .., b']'] = text {
            return ip::parse_v6(address).map(Self::V6);
        }
        let mut last_label = text;
        for label in text.split(|&byte| byte == b'.') {
            let plain = label.iter().all(|&byte| AsciiClass::Label.has(byte) || byte == b'_');
            if !plain || !has_label_shape(label) || text.len() > MAX_NAME {
                return None;
            }
            last_label = label;
        }
        // WHATWG parsers and `inet_aton` read a name that ends in a number as an address.
        let is_number = match last_label {
            [b'0', b'x' | b'X', digits @ ..] => digits.iter().all(u8::is_ascii_hexdigit),
            digits => digits.iter().all(u8::is_ascii_digit),
        };
        if is_number {
            return ip::parse_v4(text).map(Self::V4);
        }
        Some(Self::Name { last_label, qualified: last_label.len() < text.len() })
    }

    /// A name with no dot is not public: resolvers complete it with the local search domains.
    pub(super) fn is_public(self) -> bool {
        match self {
            Self::Name { last_label, qualified } => {
                let mut private = PRIVATE_SUFFIXES.split(|&byte| byte == b' ');
                qualified && !private.any(|suffix| suffix.eq_ignore_ascii_case(last_label))
            }
            Self::V4(address) => is_public_v4(address),
            Self::V6(groups) => is_public_address(groups),
        }
    }
}

/// Whether `host` equals an entry, or is a subdomain of an entry that starts with `*.`.
pub(super) fn is_listed(host: &[u8], mut entries: super::ProgramEntries<'_>) -> bool {
    entries.any(|entry| {
        let (wanted, start) = match entry {
            [b'*', suffix @ ..] => (suffix, host.len().saturating_sub(suffix.len())),
            name => (name, 0),
        };
        host.get(start..).is_some_and(|end| end.eq_ignore_ascii_case(wanted))
    })
}
