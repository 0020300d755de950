//! The `url` guard: `scheme://host[:port]`, then anything that cannot be taken for part of that.

use super::ProgramEntries;
use super::characters::{has_byte, has_control, has_space};
use super::host::{Host, is_listed};
use super::reason::{Reason, refuse_if};
use crate::format::ascii::{AsciiClass, before, skip_while, split_digits};

pub(super) fn check(
    text: &[u8],
    mut schemes: ProgramEntries<'_>,
    hosts: ProgramEntries<'_>,
) -> Result<(), Reason> {
    refuse_if(has_control(text), Reason::Control)?;
    refuse_if(has_byte(text, b'\\'), Reason::Backslash)?;
    let after_scheme = AsciiClass::Scheme.skip(text);
    let location = after_scheme.strip_prefix(b"://").ok_or(Reason::NotUrl)?;
    let scheme = before(text, after_scheme);
    refuse_if(!schemes.any(|listed| listed.eq_ignore_ascii_case(scheme)), Reason::Scheme)?;
    refuse_if(has_space(location), Reason::Space)?;

    // Some parsers look for the `@` as far as the first slash, past a `?` or `#`.
    let stop = skip_while(location, |byte| !matches!(byte, b'/' | b'@'));
    refuse_if(matches!(stop, [b'@', ..]), Reason::UserInfo)?;
    let rest = skip_while(location, |byte| !matches!(byte, b'/' | b'?' | b'#'));
    let name = without_port(before(location, rest))?;
    refuse_if(name.is_empty(), Reason::NotUrl)?;

    let host = Host::parse(name).ok_or(Reason::HostSpelling)?;
    if hosts.0.is_empty() {
        refuse_if(!host.is_public(), Reason::NotPublic)
    } else {
        // The compiler admits no `*.` entry that an address or `localhost` could match.
        refuse_if(!is_listed(name, hosts), Reason::Host)
    }
}

fn without_port(authority: &[u8]) -> Result<&[u8], Reason> {
    let after_address = match authority {
        [b'[', ..] => skip_while(authority, |byte| byte != b']'),
        _ => authority,
    };
    let rest = skip_while(after_address, |byte| byte != b':');
    if let [_, port @ ..] = rest {
        let valid = match split_digits(port) {
            ([b'1'..=b'9', more @ ..], []) => {
                more.len() < 4 || more.len() == 4 && port <= b"65535".as_slice()
            }
            _ => false,
        };
        refuse_if(!valid, Reason::Port)?;
    }
    Ok(before(authority, rest))
}
