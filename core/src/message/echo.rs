//! Shows what was received, short, escaped, and without anything secret.

use super::secret::{assignments, is_secret, may_show};
use super::{counted, write_more};
use crate::check::field_around;
use crate::image::layout::field_flag;
use crate::json::{TokenId, Type, lex, mark, write};
use crate::memory::{part, rest};
use crate::pattern::utf8;
use crate::verdict::Verdict;
use crate::{Buffer, Sink, phrase};

/// The most characters of received text that are shown.
const SHOWN_CHARACTERS: usize = 60;
/// A list of names stops after about this many bytes.
const LIST_BYTES: usize = 400;

/// Writes a value, or only its type if it is a container or must not be shown. Says whether it is a
/// string that may be.
pub(super) fn value(
    verdict: &Verdict<'_>,
    id: TokenId,
    is_url: bool,
    out: &mut Buffer<'_>,
) -> bool {
    let (token, json) = (verdict.json.token(id), &verdict.json);
    let words = match token.kind() {
        Type::Null => phrase::NULL,
        Type::Array => {
            out.say(phrase::AN_ARRAY_OF);
            counted(token.len as usize, "item", out);
            return false;
        }
        Type::Object => phrase::AN_OBJECT,
        Type::Boolean if is_secret(verdict, id) => phrase::A_BOOLEAN,
        Type::Boolean if token.has(mark::TRUE) => phrase::TRUE,
        Type::Boolean => phrase::FALSE,
        Type::Number if is_secret(verdict, id) => phrase::A_NUMBER,
        Type::Number => {
            cut_short(json.text(token), out);
            return false;
        }
        Type::String if token.len > 0 && !may_show(verdict, id) => phrase::A_STRING,
        Type::String => {
            let field = || field_around((verdict.tool, json), id, None, field_flag::URL);
            let is_url = is_url || cfg!(feature = "guards") && field().is_some();
            string(json.text(token), is_url, out);
            return true;
        }
    };
    out.say(words);
    false
}

/// Writes a string. Of anything like a URL, the user-info and all from the query on are left out.
#[cfg_attr(target_os = "none", inline(never))]
fn string(text: &[u8], mut is_link: bool, out: &mut Buffer<'_>) {
    let (mut start, mut end, mut before) = (0, text.len(), 0);
    let (mut has_colon, mut has_slash) = (false, false);
    for (at, &byte) in text.iter().enumerate() {
        // A link has `//` early on, a user-info or a query.
        is_link |= match byte {
            b'/' => {
                has_slash = true;
                before == b'/' && at < 4 * SHOWN_CHARACTERS
            }
            b'@' => {
                start = at + 1;
                has_colon
            }
            b'?' | b'#' if at < end => {
                end = at;
                has_slash
            }
            b'=' => at > end,
            _ => {
                has_colon |= byte == b':';
                false
            }
        };
        before = byte;
    }
    is_link |= start > 0 && lex::holds(rest(text, start), b'/');
    if !is_link {
        (start, end) = (0, text.len());
    }
    // A secret that is shown has its name in the text that is shown, or shortly before it.
    let near =
        part(text, start.saturating_sub(257), end.min(start.max(1) + 4 * SHOWN_CHARACTERS - 1));
    if assignments(near, &out.phrases).next().is_some() {
        out.say(phrase::A_STRING);
    } else if is_link {
        link(text, (start, end), out);
    } else {
        quoted(text, out);
    }
}

/// Writes what lies between the user-info of a link, if `start` is not zero, and its query.
#[cfg_attr(target_os = "none", inline(never))]
fn link(text: &[u8], (start, end): (usize, usize), out: &mut Buffer<'_>) {
    let mut room = SHOWN_CHARACTERS;
    out.byte(b'"');
    if start > 0 {
        // Only a scheme is shown of what comes before: a password can hold any delimiter.
        let name = text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'+');
        let length = name.count();
        if length + 3 <= 4 * SHOWN_CHARACTERS && lex::starts_with(rest(text, length), b"://") {
            escaped(part(text, 0, length + 3), &mut room, out);
        }
        if start <= end {
            out.say(phrase::ELLIPSIS);
            out.byte(b'@');
        }
    }
    escaped(part(text, start, end), &mut room, out);
    let is_cut = room == 0 || start > end;
    if is_cut || end < text.len() {
        if !is_cut {
            out.byte(b'?');
        }
        out.say(phrase::ELLIPSIS);
    }
    out.byte(b'"');
}

/// Writes text as a JSON string, cut short.
pub(super) fn quoted(text: &[u8], out: &mut Buffer<'_>) {
    out.byte(b'"');
    cut_short(text, out);
    out.byte(b'"');
}

fn cut_short(text: &[u8], out: &mut Buffer<'_>) {
    if !escaped(text, &mut { SHOWN_CHARACTERS }, out) {
        out.say(phrase::ELLIPSIS);
    }
}

/// Besides what JSON escapes: what is invisible, or could reorder or break a line. Each is its
/// first code point, and how many follow that.
const ESCAPED: [[u16; 2]; 8] = [
    [0, 0x1F],
    [b'"' as u16, 0],
    [b'\\' as u16, 0],
    [0x7F, 0x20],
    [0x200B, 4],
    [0x2028, 6],
    [0x2060, 9],
    [0xFEFF, 0],
];

/// Writes as many characters as there is `room` for, and says whether those are all.
pub(super) fn escaped(mut text: &[u8], room: &mut usize, out: &mut Buffer<'_>) -> bool {
    let shown = text.get(..*room).unwrap_or(text);
    if cfg!(not(target_os = "none"))
        && crate::json::scan::StopBytes::NotPlain.find(shown, 0) == shown.len()
        && !lex::holds(shown, 0x7F)
    {
        out.put(shown);
        *room -= shown.len();
        return shown.len() == text.len();
    }
    while *room > 0
        && let Some((mut code, after)) = utf8::first(text)
    {
        let mut is_escaped =
            ESCAPED.iter().any(|&[first, more]| code.wrapping_sub(first.into()) <= more.into());
        // Tag characters are invisible too.
        if code >> 7 == 0xE_0000 >> 7 {
            write::escape(0xDB40, out);
            (code, is_escaped) = (0xDC00 | code & 0x7F, true);
        }
        if is_escaped {
            write::escape(code as u16, out);
        } else {
            out.put(part(text, 0, text.len() - after.len()));
        }
        (text, *room) = (after, *room - 1);
    }
    text.is_empty()
}

/// A set of ASCII bytes: on a device a bit for each, and elsewhere a table, which is quicker.
type ByteSet = cfg_select! { target_os = "none" => { [u32; 4] } _ => { [bool; 256] } };

#[allow(clippy::indexing_slicing, reason = "it is evaluated when compiling")]
const fn byte_set(bits: [u32; 4]) -> ByteSet {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128 {
        table[byte] = bits[byte / 32] >> (byte % 32) & 1 != 0;
        byte += 1;
    }
    cfg_select! { target_os = "none" => { bits } _ => { table } }
}

/// Whether each of 1 to `longest` bytes is in `set`.
#[cfg_attr(target_os = "none", inline(never))]
fn is_made_of(name: &[u8], set: &ByteSet, longest: usize) -> bool {
    let is_plain = |&byte: &u8| {
        cfg_select! {
            target_os = "none" => {
                set.get(usize::from(byte / 32)).is_some_and(|bits| bits >> (byte % 32) & 1 != 0)
            }
            _ => { set.get(usize::from(byte)) == Some(&true) }
        }
    };
    name.len().wrapping_sub(1) < longest && name.iter().all(is_plain)
}

/// Whether a key can stand bare in a path: it has only letters, digits, `_`, `-` and `$`.
pub(super) fn is_plain_key(key: &[u8]) -> bool {
    is_made_of(key, &const { byte_set([0, 0x03FF_2010, 0x87FF_FFFE, 0x07FF_FFFE]) }, 64)
}

/// Whether a name can be shown without quotes. It may also have `.`, `:` and `/`.
pub(super) fn is_plain_name(name: &[u8]) -> bool {
    is_made_of(
        name,
        &const { byte_set([0, 0x07FF_E010, 0x87FF_FFFE, 0x07FF_FFFE]) },
        2 * SHOWN_CHARACTERS + 8,
    )
}

/// Writes the name of a tool, field or scope: bare if it is plain, or else as a short JSON string.
pub fn write_name(name: &[u8], out: &mut Buffer<'_>) {
    if is_plain_name(name) { out.put(name) } else { quoted(name, out) }
}

/// Writes names with commas between, and the count of those that there is no room for.
pub(super) fn list<'a>(names: impl Iterator<Item = &'a [u8]>, out: &mut Buffer<'_>) {
    let (start, mut left_out) = (out.needed(), 0);
    for name in names {
        if out.needed() - start > LIST_BYTES {
            left_out += 1;
            continue;
        } else if out.needed() > start {
            out.say(phrase::COMMA);
        }
        write_name(name, out);
    }
    if left_out > 0 {
        out.byte(b' ');
        write_more(left_out, out);
    }
}
