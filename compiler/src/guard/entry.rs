//! Checks one entry of a guard's list, and puts it in the form that the core compares.

use std::net::Ipv6Addr;

use argwall_core::format::Format;
use argwall_core::guard::MAX_PATH;
use argwall_core::guard::host::Host;

/// The entry in its normal form, or a predicate that says what is wrong with it.
pub(super) type NormalEntry = Result<String, &'static str>;

/// Whether `root` starts with a drive or a network share.
pub(super) fn is_windows_root(root: &str) -> bool {
    matches!(
        root.as_bytes(),
        [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..] | [b'\\', b'\\', ..]
    )
}

pub(super) fn root(root: &str, windows: bool) -> NormalEntry {
    if root.len() > MAX_PATH {
        return Err("is longer than a path can be");
    }
    if root.contains(char::is_control) {
        return Err("holds a control character");
    }
    match (is_windows_root(root), root.starts_with('/')) {
        (false, false) => Err("is not an absolute path"),
        (own, _) if own != windows => Err("mixes Windows and POSIX paths with the first root"),
        (true, _) => windows_root(&root.replace('/', "\\")),
        (false, _) => Ok(join("", root.split('/'), "/")),
    }
}

fn windows_root(root: &str) -> NormalEntry {
    // `std::fs::canonicalize` gives verbatim paths, which no model would write.
    let root = match root.strip_prefix(r"\\?\") {
        Some(rest) => rest.strip_prefix("UNC").map_or(rest.into(), |share| format!(r"\{share}")),
        None => root.to_owned(),
    };
    match root.split('\\').collect::<Vec<_>>().as_slice() {
        ["", "", server, share, names @ ..]
            if [server, share].iter().all(|part| !matches!(**part, "" | "." | ".." | "?")) =>
        {
            let path = join(&format!(r"\\{server}\{share}"), names.iter().copied(), r"\");
            Ok(path.trim_end_matches('\\').into())
        }
        [drive, names @ ..] if drive.len() == 2 && drive.ends_with(':') => {
            Ok(join(drive, names.iter().copied(), r"\"))
        }
        _ => Err("names neither a drive nor a network share"),
    }
}

fn join<'a>(anchor: &str, names: impl Iterator<Item = &'a str>, separator: &str) -> String {
    let mut kept = Vec::new();
    for name in names {
        match name {
            "" | "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(name),
        }
    }
    format!("{anchor}{separator}{}", kept.join(separator))
}

pub(super) fn scheme(scheme: &str) -> NormalEntry {
    let scheme = scheme.to_ascii_lowercase();
    let well_formed = scheme.len() <= 64
        && scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    match scheme.as_str() {
        _ if !well_formed => Err("is not a scheme such as `https`"),
        "file" => Err("reads local files whatever the host; use a `path` guard"),
        "blob" | "data" | "javascript" | "mailto" | "tel" | "urn" => Err("has no host to check"),
        _ => Ok(scheme),
    }
}

pub(super) fn host(host: &str) -> NormalEntry {
    let host = match host.parse::<Ipv6Addr>() {
        Ok(_) => format!("[{host}]"),
        Err(_) => host.to_owned(),
    }
    .to_ascii_lowercase();
    let parent = host.strip_prefix("*.");
    let name = parent.unwrap_or(&host);
    match Host::parse(name.as_bytes()) {
        Some(Host::V4(_) | Host::V6(_)) if parent.is_some() => Err("puts `*.` before an address"),
        Some(Host::Name { last_label: b"localhost", .. }) if parent.is_some() => {
            Err("covers loopback names, which must be listed one by one")
        }
        Some(_) => Ok(host),
        None if !name.is_ascii() => Err("is not ASCII; write its `xn--` form"),
        None if name.contains('*') => Err("may have a `*` only as in `*.example.com`"),
        None if name.contains(['/', '@']) => Err("must be a name alone, such as `example.com`"),
        None if name.contains(':') => Err("has a port, or is a malformed IPv6 address"),
        None => Err("is not a name such as `example.com`"),
    }
}

pub(super) fn domain(domain: &str) -> NormalEntry {
    let domain = host(domain)?;
    let name = domain.trim_start_matches("*.");
    let is_name = matches!(Host::parse(name.as_bytes()), Some(Host::Name { .. }));
    if is_name && Format::Email.matches(format!("a@{name}").as_bytes(), &[]) {
        Ok(domain)
    } else {
        Err("is not a mail domain such as `example.com`")
    }
}
