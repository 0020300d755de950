//! Shows what was received, short, escaped, and without anything secret.

use super::counted;
use super::secret::{assignments, is_secret, may_show};
use crate::check::field_around;
use crate::image::layout::field_flag;
use crate::json::lex::characters;
use crate::json::{TokenId, Type, lex, mark, write};
use crate::verdict::Verdict;
use crate::{Buffer, Sink};

/// The most characters of received text that are shown.
const SHOWN_CHARACTERS: usize = 60;
/// A list of names stops after about this many bytes.
const LIST_BYTES: usize = 400;

/// Writes a value, or only its type if it is a container or must not be shown.
pub(super) fn value(verdict: &Verdict<'_>, id: TokenId, is_url: bool, out: &mut Buffer<'_>) {
    let (token, json) = (verdict.json.token(id), &verdict.json);
    match token.kind() {
        Type::Null => out.text("null"),
        Type::Array => {
            out.text("an array of ");
            counted(token.len.into(), "item", out);
        }
        Type::Object => out.text("an object"),
        Type::Boolean if is_secret(verdict, id) => out.text("a boolean"),
        Type::Boolean => out.text(if token.has(mark::TRUE) { "true" } else { "false" }),
        Type::Number if is_secret(verdict, id) => out.text("a number"),
        Type::Number => {
            let is_cut = escaped(json.text(token), SHOWN_CHARACTERS, out) == 0
                && token.len as usize > SHOWN_CHARACTERS;
            out.text(if is_cut { "..." } else { "" });
        }
        Type::String if token.len > 0 && !may_show(verdict, id) => out.text("a string"),
        Type::String => {
            let field = || field_around((verdict.tool, json), id, None, field_flag::URL);
            string(json.text(token), is_url || cfg!(feature = "guards") && field().is_some(), out);
        }
    }
}

/// Writes a string. Of anything like a URL, the user-info and all from the query on are left out.
#[cfg_attr(target_os = "none", inline(never))]
fn string(text: &[u8], is_url: bool, out: &mut Buffer<'_>) {
    let shown = text.get(..4 * SHOWN_CHARACTERS).unwrap_or(text);
    let authority =
        (2..=shown.len()).find(|&end| matches!(shown.get(..end), Some([.., b'/', b'/'])));
    let (last_at, query) = (
        text.iter().rposition(|&byte| byte == b'@'),
        text.iter().position(|byte| matches!(byte, b'?' | b'#')),
    );
    let has =
        |bytes: Option<&[u8]>, wanted: u8| bytes.is_some_and(|bytes| lex::holds(bytes, wanted));
    let has_user_info =
        last_at.is_some_and(|at| has(text.get(..at), b':') || has(text.get(at..), b'/'));
    let has_query =
        query.is_some_and(|start| has(text.get(..start), b'/') || has(text.get(start..), b'='));
    let is_link = is_url || authority.is_some() || has_user_info || has_query;
    let end = query.filter(|_| is_link).unwrap_or(text.len());
    // A secret that is shown has its name in the text that is shown, or shortly before it.
    let first_shown = last_at.filter(|_| is_link).unwrap_or(0);
    let near = first_shown.saturating_sub(256)..end.min(first_shown + 4 * SHOWN_CHARACTERS);
    if assignments(text.get(near).unwrap_or_default()).next().is_some() {
        return out.text("a string");
    } else if !is_link {
        return quoted(text, out);
    }
    let mut room = SHOWN_CHARACTERS;
    out.text("\"");
    let mut start = 0;
    if let Some(at) = last_at {
        // Only a scheme is shown of what comes before: a password can hold any delimiter.
        let scheme = authority.and_then(|length| text.get(..length));
        let is_scheme = |scheme: &&[u8]| matches!(scheme, [name @ .., b':', b'/', b'/'] if name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'+'));
        room = escaped(scheme.filter(is_scheme).unwrap_or_default(), room, out);
        out.text(if at < end { "...@" } else { "" });
        start = at + 1;
    }
    room = escaped(text.get(start..end).unwrap_or_default(), room, out);
    out.text(if room == 0 || start > end {
        "...\""
    } else if end < text.len() {
        "?...\""
    } else {
        "\""
    });
}

/// Writes text as a JSON string, cut short.
pub(super) fn quoted(text: &[u8], out: &mut Buffer<'_>) {
    out.text("\"");
    let is_cut = escaped(text, SHOWN_CHARACTERS, out) == 0
        && characters(text).nth(SHOWN_CHARACTERS).is_some();
    out.text(if is_cut { "...\"" } else { "\"" });
}

/// Writes up to `room` characters, and gives the room left. Besides what JSON escapes, it escapes
/// what is invisible or could reorder or break a line.
pub(super) fn escaped(text: &[u8], mut room: usize, out: &mut Buffer<'_>) -> usize {
    let shown = text.get(..room).unwrap_or(text);
    if crate::json::scan::Class::NotPlain.find(shown, 0) == shown.len() && !lex::holds(shown, 0x7F)
    {
        out.put(shown);
        return room - shown.len();
    }
    for character in characters(text).take(room) {
        room -= 1;
        let code = match character {
            [byte] => u32::from(*byte),
            [lead, rest @ ..] => {
                rest.iter().fold(u32::from(lead & 0x3F >> rest.len().min(3)), |code, byte| {
                    code << 6 | u32::from(byte & 0x3F)
                })
            }
            [] => continue,
        };
        match code {
            ..0x20
            | 0x22
            | 0x5C
            | 0x7F..=0x9F
            | 0x200B..=0x200F
            | 0x2028..=0x202E
            | 0x2060..=0x2069
            | 0xFEFF => write::escape(code as u16, out),
            0xE0000..=0xE007F => [0xDB40, 0xDC00 | (code as u16 & 0x7F)]
                .into_iter()
                .for_each(|unit| write::escape(unit, out)),
            _ => out.put(character),
        }
    }
    room
}

/// Whether a name can be shown without quotes.
pub(super) fn needs_no_quotes(name: &[u8], also: &[u8]) -> bool {
    // A bit for each of the letters, the digits, `_`, `-` and `$`.
    const PLAIN: [u32; 4] = [0, 0x03FF_2010, 0x87FF_FFFE, 0x07FF_FFFE];
    let is_plain = |byte: &u8| {
        PLAIN.get(usize::from(byte / 32)).is_some_and(|bits| bits >> (byte % 32) & 1 != 0)
            || lex::holds(also, *byte)
    };
    (1..=2 * SHOWN_CHARACTERS + 8).contains(&name.len()) && name.iter().all(is_plain)
}

/// Writes the name of a tool, field or scope: bare if it is plain, or else as a short JSON string.
pub fn write_name(name: &[u8], out: &mut Buffer<'_>) {
    if needs_no_quotes(name, b".:/") { out.put(name) } else { quoted(name, out) }
}

/// Writes names with commas between, and the count of those that there is no room for.
pub(super) fn list<'a>(mut names: impl Iterator<Item = &'a [u8]>, out: &mut Buffer<'_>) {
    let start = out.needed();
    while let Some(name) = names.next() {
        if out.needed() - start > LIST_BYTES {
            out.text(" and ");
            out.number(1 + names.count() as u64);
            return out.text(" more");
        }
        out.text(if out.needed() > start { ", " } else { "" });
        write_name(name, out);
    }
}
