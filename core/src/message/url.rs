//! Says what keeps a text from being a URI, since a message shows neither its query nor its
//! user-info. Only the characters at fault are named, and none of the user-info's.

use crate::format::ascii::{AsciiClass, before, skip_escape, skip_while, split_once};
use crate::format::uri::{skip_scheme, split_after_host};
use crate::json::write;
use crate::{Buffer, Sink};

/// The most bytes that are searched, and the most characters that are named for one part.
const MOST_BYTES: usize = 1 << 16;
const MOST_NAMED: u32 = 6;

/// `is_ascii` is false for an IRI, and `needs_scheme` for a reference.
pub(super) fn write_faults(text: &[u8], is_ascii: bool, needs_scheme: bool, out: &mut Buffer<'_>) {
    if needs_scheme && skip_scheme(text).is_none() {
        return out.text(" It must start with a scheme, such as https://.");
    }
    let text = text.get(..MOST_BYTES).unwrap_or(text);
    let (start, rest) = split_after_host(text).unwrap_or((&[], text));
    if let Some((user_info, _)) = split_once(start, b'@') {
        let user_info = skip_while(user_info, |byte| byte != b'/').get(2..).unwrap_or_default();
        let has_second_at = start.iter().filter(|&&byte| byte == b'@').nth(1).is_some();
        if has_second_at || faults(user_info, AsciiClass::UserInfo, is_ascii) != 0 {
            out.text(" Its user name or password has a character that must be percent-encoded.");
        }
    } else if is_ascii && !start.is_ascii() {
        out.text(" Its host must be ASCII: use the form that starts with xn--.");
    }
    // What follows could be the rest of a password that holds a `/`, `?` or `#`.
    let port = skip_while(skip_while(start, |byte| byte != b'/'), |byte| byte != b':');
    if !port.is_empty() && rest.contains(&b'@') && !start.contains(&b'@') {
        return out.text(" Percent-encode each character that has no place in a URI.");
    }
    let after_path = skip_while(rest, |byte| !matches!(byte, b'?' | b'#'));
    let (query, fragment) = split_once(after_path, b'#').unwrap_or((after_path, &[]));
    for (name, part) in
        [("path", before(rest, after_path)), ("query", query), ("fragment", fragment)]
    {
        write_part(name, faults(part, AsciiClass::Query, is_ascii), out);
    }
}

/// A bit for each ASCII character of `part` that `class` lacks. Bit 0 stands for all that cannot be
/// shown: controls, and what is beyond ASCII.
fn faults(mut part: &[u8], class: AsciiClass, is_ascii: bool) -> u128 {
    let mut found = 0;
    while let [byte, rest @ ..] = part {
        found |= match byte {
            _ if class.has(*byte) || skip_escape(part).is_some() => 0,
            b' '..=b'~' => 1 << byte,
            0x80.. if !is_ascii => 0,
            _ => 1,
        };
        part = rest;
    }
    found
}

fn write_part(name: &str, faults: u128, out: &mut Buffer<'_>) {
    if faults == 0 {
        return;
    }
    out.text(" In its ");
    out.text(name);
    out.text(", percent-encode ");
    let bytes = (0..128_u8).rev().filter(|byte| faults >> byte & 1 != 0);
    for (position, byte) in bytes.take(MOST_NAMED as usize).enumerate() {
        out.text(if position > 0 { ", " } else { "" });
        match byte {
            0 => {
                out.text("all that is not printable ASCII");
                continue;
            }
            b' ' => out.text("each space"),
            _ => write::string(&[byte], out),
        }
        out.text(" as ");
        out.put(&crate::format::uri::escape(byte));
    }
    out.text(".");
}
