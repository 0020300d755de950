//! Finds a call's arguments in the message that a transport has read, to spare writing them out again.

use argwall_core::json::{ParseError, Syntax, raw};

const PARAMS_KEY: &[u8] = br#""params""#;

/// The `params.arguments` of `line`, which JavaScript has parsed, unless a repeated key leaves them in doubt.
///
/// The arguments are passed over once: the params are taken to follow the first mention of their key, and
/// the rest of the message is then read without them, to show that this was so.
#[inline]
pub fn arguments_in(line: &[u8]) -> Option<&[u8]> {
    let key = line.windows(PARAMS_KEY.len()).position(|key| key == PARAMS_KEY)?;
    let start = key + line[key..].iter().position(|byte| *byte == b':')? + 1;
    let (mut arguments, mut end) = (None, None);
    for part in raw::members(&line[start..]) {
        match part {
            Ok(part) if part.is("arguments") => {
                arguments.replace(part.value).is_none().then_some(())?
            }
            Ok(_) => {}
            Err(ParseError::Malformed(Syntax::TrailingText, at)) => end = Some(start + at),
            Err(_) => return None,
        }
    }
    let envelope = [&line[..start], b"0", &line[end?..]].concat();
    let mut params = raw::members(&envelope)
        .filter(|part| part.is_err() || part.is_ok_and(|part| part.is("params")));
    (params.next()?.ok()?.offset == start && params.next().is_none()).then_some(arguments)?
}
