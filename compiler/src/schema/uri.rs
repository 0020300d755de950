//! URI references, by RFC 3986. Characters that it forbids are taken as they stand, since
//! generators write them: `#/$defs/Page[Item]`.

use std::borrow::Cow;

/// The text before and after the first `#`.
pub(super) fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

/// A reference without a fragment. Each part keeps its punctuation, and is empty if absent.
struct UriParts<'a> {
    scheme: &'a str,
    authority: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> UriParts<'a> {
    fn of(text: &'a str) -> Self {
        let (text, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        let colon = text.find([':', '/']).filter(|&at| at > 0 && text[at..].starts_with(':'));
        let (scheme, text) = text.split_at(colon.map_or(0, |at| at + 1));
        let host_end = |rest: &str| 2 + rest.find('/').unwrap_or(rest.len());
        let (authority, path) = text.split_at(text.strip_prefix("//").map_or(0, host_end));
        Self { scheme, authority, path, query }
    }
}

/// The normal form of `reference` as seen from `base`. Neither has a fragment; `base` may be
/// relative or empty.
pub(super) fn resolve(base: &str, reference: &str) -> String {
    let (base, mut target) = (UriParts::of(base), UriParts::of(reference));
    let mut folder = "";
    if target.scheme.is_empty() {
        target.scheme = base.scheme;
        if target.authority.is_empty() {
            target.authority = base.authority;
            if target.path.is_empty() {
                target.path = base.path;
                target.query = if target.query.is_empty() { base.query } else { target.query };
            } else if !target.path.starts_with('/') {
                let top = if base.authority.is_empty() { "" } else { "/" };
                folder = base.path.rfind('/').map_or(top, |slash| &base.path[..=slash]);
            }
        }
    }
    let mut uri = target.scheme.to_ascii_lowercase();
    let default_port = match uri.as_str() {
        "http:" => ":80",
        "https:" => ":443",
        _ => "",
    };
    let authority = target.authority.strip_suffix(default_port).unwrap_or(target.authority);
    let (user, host) = authority.split_at(authority.rfind('@').unwrap_or(0));
    uri += user;
    uri += &host.to_ascii_lowercase();
    let path = without_dots(&normal_escapes(&[folder, target.path].concat()));
    uri += if path.is_empty() && !authority.is_empty() { "/" } else { &path };
    uri + &normal_escapes(target.query)
}

fn without_dots(path: &str) -> String {
    let (root, path) = path.split_at(usize::from(path.starts_with('/')));
    let mut resolved = Vec::new();
    for segment in path.split('/') {
        match segment {
            "." => {}
            ".." => _ = resolved.pop(),
            _ => resolved.push(segment),
        }
    }
    if matches!(path.rsplit('/').next(), Some("." | "..")) {
        resolved.push("");
    }
    root.to_owned() + &resolved.join("/")
}

/// Rewrites each `%XX` through `write`.
fn map_escapes(text: &str, write: impl Fn(u8, &mut Vec<u8>)) -> Cow<'_, str> {
    if !text.contains('%') {
        return text.into();
    }
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    while let [first, tail @ ..] = rest {
        rest = tail;
        if let (b'%', [high, low, tail @ ..]) = (first, tail)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            write((high * 16 + low) as u8, &mut out);
            rest = tail;
        } else {
            out.push(*first);
        }
    }
    String::from_utf8(out).map_or(text.into(), Cow::Owned)
}

/// Decodes the escapes that change no meaning, and puts the others in upper case.
fn normal_escapes(text: &str) -> Cow<'_, str> {
    map_escapes(text, |byte, out| {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            out.push(byte);
        } else {
            out.extend(format!("%{byte:02X}").bytes());
        }
    })
}

/// `text` with its escapes decoded, if they spell UTF-8.
pub(super) fn decode(text: &str) -> Cow<'_, str> {
    map_escapes(text, |byte, out| out.push(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolves_and_normalises() {
        let base = "http://host/a/b/c?q";
        for (base, reference, target) in [
            (base, "", base),
            (base, "x", "http://host/a/b/x"),
            (base, "?r", "http://host/a/b/c?r"),
            (base, "./x/", "http://host/a/b/x/"),
            (base, "..", "http://host/a/"),
            (base, "../../../../x", "http://host/x"),
            (base, "/x/./y/../z?../w", "http://host/x/z?../w"),
            (base, "x/y:z", "http://host/a/b/x/y:z"),
            (base, "//other", "http://other/"),
            (base, "HTTPS://Me@HOST:443/%7ex%2f", "https://Me@host/~x%2F"),
            (base, "urn:Example:a?+b", "urn:Example:a?+b"),
            ("http://host", "x", "http://host/x"),
            ("file:///c:/a/b.json", "d.json", "file:///c:/a/d.json"),
            ("", "./defs.json", "defs.json"),
            ("folder/a.json", "b.json", "folder/b.json"),
        ] {
            assert_eq!(resolve(base, reference), target, "{reference} from {base}");
        }
    }

    #[test]
    fn decodes_only_whole_escapes() {
        assert_eq!(decode("a%20%C3%a9%25%2"), "a é%%2");
        assert_eq!(decode("100%ff"), "100%ff");
    }
}
