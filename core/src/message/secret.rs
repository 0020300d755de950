//! Which values are never shown: by the tool's schema and policy, by their names, or by their text.

use crate::image::layout::tool_flag;
use crate::json::{TokenId, lex, mark};
use crate::memory::{part, rest};
use crate::phrase::{self, Phrase, Phrases};
use crate::verdict::Verdict;

const SECRETS: Endings = Endings::of(phrase::SECRET_NAMES, phrase::SECRET_WORDS);
const QUALIFIERS: Endings = Endings::of(phrase::QUALIFIERS, phrase::QUALIFIER_WORDS);

/// Words, each after a space. None ends in another of its list but for secrets, where any will do.
struct Endings {
    words: Phrase,
    /// By the distance from a word's end, a bit for each word that has a letter there, and then for
    /// each that starts there. With these, a name is compared with all the words at once.
    places: [([u32; 26], u32); 16],
}

impl Endings {
    #[allow(clippy::indexing_slicing, reason = "it is evaluated when compiling")]
    const fn of(phrase: Phrase, words: &str) -> Self {
        let (mut words, mut places) = (words.as_bytes(), [([0; 26], 0); 16]);
        let (mut word, mut distance) = (0, 0);
        while let [before @ .., byte] = words {
            if *byte == b' ' {
                places[distance - 1].1 |= 1 << word;
                (word, distance) = (word + 1, 0);
            } else {
                places[distance].0[(*byte - b'a') as usize] |= 1 << word;
                distance += 1;
            }
            words = before;
        }
        Self { words: phrase, places }
    }

    /// What is left of `name` without the word that it ends in.
    #[inline(always)]
    fn strip<'a>(&self, mut name: &'a [u8], phrases: &Phrases<'_>) -> Option<&'a [u8]> {
        // On a device, the table would cost more flash than the time is worth.
        if cfg!(target_os = "none") {
            return strip_word(phrases.get(self.words), name);
        }
        let mut fitting = u32::MAX;
        for (letters, starts) in &self.places {
            fitting &= letters.get(usize::from(pop_letter(&mut name).wrapping_sub(b'a')))?;
            if fitting & starts != 0 || fitting == 0 {
                break;
            }
        }
        (fitting != 0).then_some(name)
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn strip_word<'a>(words: &[u8], name: &'a [u8]) -> Option<&'a [u8]> {
    let (mut rest, mut is_matching) = (name, true);
    for &wanted in words.iter().rev() {
        if wanted != b' ' {
            is_matching = is_matching && pop_letter(&mut rest) == wanted;
        } else if is_matching {
            return Some(rest);
        } else {
            (rest, is_matching) = (name, true);
        }
    }
    None
}

/// Takes the last letter off `name`, and gives it in lower case; zero if there is none. Bytes beyond
/// ASCII count as letters.
#[inline(always)]
fn pop_letter(name: &mut &[u8]) -> u8 {
    while let Some(byte) = name.split_off_last() {
        if (byte | 0x20).is_ascii_lowercase() || !byte.is_ascii() {
            return byte | 0x20;
        }
    }
    0
}

/// Whether a member is secret by its name alone.
pub fn has_secret_name(key: &[u8]) -> bool {
    is_secret_name(key, &Phrases::BUILT_IN)
}

fn is_secret_name(key: &[u8], phrases: &Phrases<'_>) -> bool {
    let mut name = rest(key, key.len().saturating_sub(64));
    for _ in 0..3 {
        if SECRETS.strip(name, phrases).is_some() {
            return true;
        }
        let Some(shorter) = QUALIFIERS.strip(name, phrases) else { break };
        name = shorter;
    }
    false
}

impl crate::Tool<'_> {
    /// Whether a member called `name`, anywhere in a call, is secret.
    pub fn keeps_secret(self, name: &[u8]) -> bool {
        self.has(tool_flag::ALL_SECRET) || self.names_as_secret(name)
    }

    #[inline(always)]
    fn names_as_secret(&self, name: &[u8]) -> bool {
        #[cfg(feature = "device")]
        if self.is_decoded() {
            let mut names =
                crate::image::packed::PackedNames::new(self.image.text(self.record.secrets), 0);
            return names.seek(name).is_some()
                || is_secret_name(name, &Phrases::of(self.image.bytes));
        }
        let Ok(names) = self.image.names(self.record.secrets) else { return true };
        names.find(name).is_some() || has_secret_name(name)
    }
}

/// Whether a value, or any container around it, is secret.
pub(super) fn is_secret(verdict: &Verdict<'_>, mut id: TokenId) -> bool {
    while id != TokenId::NONE {
        let token = verdict.json.token(id);
        if token.has(mark::MEMBER) && verdict.tool.names_as_secret(verdict.json.key(token)) {
            return true;
        }
        id = token.parent;
    }
    verdict.tool.has(tool_flag::ALL_SECRET)
}

/// Whether the text of a string may be shown, or hinted at.
pub(super) fn may_show(verdict: &Verdict<'_>, id: TokenId) -> bool {
    let (token, text) = (verdict.json.token(id), verdict.json.text(verdict.json.token(id)));
    // Text that stands for a container may hold a secret under any name.
    let is_hidden = token.has(mark::WANTS_CONTAINER)
        || lex::starts_container(text) && text.iter().any(|&byte| lex::holds(b"\"':=", byte))
        || mentions_password(verdict.json.key(token));
    !is_hidden && !is_secret(verdict, id)
}

/// `password_length` is no secret, but a string such as `password_for_db` is.
pub fn mentions_password(key: &[u8]) -> bool {
    key.get(..68).unwrap_or(key).windows(5).any(|word| is_word(word, b"passw"))
}

/// Whether `text` is `word` in any case. That has only lower-case letters.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
fn is_word(text: &[u8], word: &[u8]) -> bool {
    text.len() == word.len() && text.iter().zip(word).all(|(byte, letter)| byte | 0x20 == *letter)
}

/// Where `text` gives a value to a secret name, as `Password=x`, `token: x`, `--api-key x` and
/// `Bearer x` do: the position of each separator.
pub(super) fn assignments(text: &[u8], phrases: &Phrases<'_>) -> impl Iterator<Item = usize> {
    let mut word_start = 0;
    (0..text.len()).filter(move |&at| match lex::byte_at(text, at) {
        b'=' | b':' => is_secret_name(part(text, 0, at), phrases),
        b' ' => takes_secret(part(text, core::mem::replace(&mut word_start, at + 1), at), phrases),
        _ => false,
    })
}

/// Whether the word after `word` is a secret.
#[cfg_attr(target_os = "none", inline(never))]
fn takes_secret(word: &[u8], phrases: &Phrases<'_>) -> bool {
    word.first() == Some(&b'-') && is_secret_name(word, phrases)
        || is_word(word, b"bearer")
        || is_word(word, b"password")
}

/// Calls `found` on each part of the string `text`, the value of the member `key`, that may be a
/// credential though the member is not secret. For a host that passes on another's message.
pub fn find_credentials(key: &[u8], text: &[u8], mut found: impl FnMut(&[u8])) {
    if mentions_password(key) {
        return found(text);
    }
    // Where a value ends depends on its quoting, so the rest of the line counts.
    let line_after = |at: usize| {
        let rest = text.get(at + 1..).unwrap_or_default().trim_ascii_start();
        rest.get(..128).unwrap_or(rest).split(|&byte| byte == b'\n').next().unwrap_or_default()
    };
    assignments(text, &Phrases::BUILT_IN).for_each(|at| found(line_after(at)));
    for (at, _) in text.windows(3).enumerate().filter(|(_, bytes)| *bytes == b"://") {
        let location = line_after(at + 2).split(|&byte| byte == b' ').next().unwrap_or_default();
        let user_info =
            location.iter().rposition(|&byte| byte == b'@').and_then(|end| location.get(..end));
        user_info.into_iter().for_each(&mut found);
    }
}

#[cfg(feature = "extended-rules")]
impl crate::Tool<'_> {
    /// Whether a rule's message must not read the member `name`, whatever its value.
    pub(crate) fn hides_member(self, name: &[u8]) -> bool {
        self.keeps_secret(name) || mentions_password(name)
    }

    /// The same for a string, of which an echo would leave out some or all.
    pub(crate) fn hides_text(self, text: &[u8]) -> bool {
        let mut is_hidden =
            matches!(lex::skip_space(text, &mut 0), b'[' | b'{') && text.contains(&b':');
        find_credentials(&[], text, |_| is_hidden = true);
        let mut query = text.iter().skip_while(|byte| !matches!(byte, b'?' | b'#'));
        let mut user_info = text.iter().skip_while(|byte| **byte != b':');
        is_hidden || query.any(|byte| *byte == b'=') || user_info.any(|byte| *byte == b'@')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_finds_the_endings_that_a_device_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let all = [phrase::SECRET_WORDS, phrase::QUALIFIER_WORDS, " _ 2 é A Key tion"].concat();
        let pieces: Vec<_> = all.split(' ').collect();
        for _ in 0..20_000 {
            let name = [(); 3].map(|()| pieces[random.usize(..pieces.len())]).concat();
            let name = &name.as_bytes()[..name.len().saturating_sub(random.usize(..2))];
            let [secret, qualifier] = [&SECRETS, &QUALIFIERS].map(|endings| {
                let words = Phrases::BUILT_IN.get(endings.words);
                (endings.strip(name, &Phrases::BUILT_IN), strip_word(words, name))
            });
            assert_eq!(secret.0.is_some(), secret.1.is_some(), "{name:?}");
            assert_eq!(qualifier.0, qualifier.1, "{name:?}");
        }
    }
}
