//! The `email` guard: one bare ASCII address whose mail goes to the domain that it shows.

use super::ProgramEntries;
use super::host::is_listed;
use super::reason::{Reason, refuse_if};
use crate::format::ascii::{Repertoire, before};
use crate::format::{email, hostname};

pub(super) fn check(text: &[u8], domains: ProgramEntries<'_>) -> Result<(), Reason> {
    let domain = email::domain(text, Repertoire::Ascii)
        .filter(|domain| hostname::is_ldh_name(domain))
        .ok_or(Reason::NotAddress)?;
    refuse_if(!is_listed(domain, domains), Reason::Domain)?;

    // A quoted string may hide another address; sendmail reads the rest as an option, a program
    // and a file.
    refuse_if(matches!(text, [b'"' | b'-' | b'|' | b'/', ..]), Reason::Routing)?;
    let mut local = before(text, domain);
    while let [_, rest @ ..] = local {
        // Relays forward `user%host` and `host!user`, and mail libraries decode `=?...?=`.
        refuse_if(matches!(local, [b'%' | b'!', ..] | [b'=', b'?', ..]), Reason::Routing)?;
        local = rest;
    }
    Ok(())
}
