//! Finds a call's arguments in the message that a transport has read, to spare writing them out again.

use argwall_core::json::raw;

const KEY: [u8; 11] = *br#""arguments""#;

/// The `params.arguments` that JavaScript has found in `line`, unless anything leaves them in doubt.
#[inline]
pub fn arguments_in(line: &[u8]) -> Option<&[u8]> {
    // A transport may have skipped lines before it that are not JSON.
    memchr::memchr(b'\n', line.trim_ascii()).is_none().then_some(())?;
    after_only_mention(line).or_else(|| by_path(line))
}

/// The line is JSON and has the key, so a sole mention of it is the key. The value need not be searched: a
/// mention before a colon ends a key that is not `params`, and so the true one cannot lie under it.
#[inline]
fn after_only_mention(line: &[u8]) -> Option<&[u8]> {
    let rest = line[first_mention(line)?..].strip_prefix(&KEY)?;
    let rest = rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let (value, after) = rest.split_at_checked(raw::value_end(rest, 0)?)?;
    first_mention(after).is_none().then_some(value)
}

/// Where the key first stands, or else the escape of a letter, which another spelling of it would have.
#[inline(never)]
fn first_mention(text: &[u8]) -> Option<usize> {
    (0..text.len()).find(|&at| match &text[at..] {
        [b'\\', b'u', b'0', b'0', b'6' | b'7', ..] => true,
        rest => rest.first_chunk() == Some(&KEY),
    })
}

#[cold]
fn by_path(line: &[u8]) -> Option<&[u8]> {
    raw::member(raw::member(line, "params").ok()??, "arguments").ok()?
}
