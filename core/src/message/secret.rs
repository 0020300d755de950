//! Which values are never shown: by the tool's schema and policy, by their names, or by their text.

use crate::image::layout::tool_flag;
use crate::json::{TokenId, lex, mark};
use crate::verdict::Verdict;

/// Names that end in one of these hold secrets. Case, separators and digits do not count.
const SECRETS: Endings = Endings::of(
    b"password passwords passwd pwd passphrase passphrases passcode secret secrets token apikey \
      apikeys privatekey accesskey secretkey signingkey encryptionkey accountkey masterkey authkey \
      credential credentials authorization bearer cookie jwt otp cvv mnemonic seedphrase",
);

/// Words that may follow one of those, and name a copy or a spelling of the same secret.
const QUALIFIERS: Endings = Endings::of(
    b"confirmation confirm confirmed again repeat repeated retype verify verification check new \
      old current value text plain raw hash pem hex base b string str data json header",
);

/// Words between spaces.
struct Endings {
    words: &'static [u8],
    /// For each last letter, by its low five bits, the [`pair_bit`] of the two before it in some
    /// word. With this, most names are told from all the words at once.
    pairs: [u64; 32],
}

const fn pair_bit(first: u8, second: u8) -> u64 {
    1 << (first.wrapping_mul(11).wrapping_add(second) & 63)
}

impl Endings {
    #[allow(clippy::indexing_slicing, reason = "it is evaluated when compiling")]
    const fn of(words: &'static [u8]) -> Self {
        let (mut pairs, mut end) = ([0; 32], 3);
        while end <= words.len() {
            if end == words.len() || words[end] == b' ' {
                let is_short = words[end - 2] == b' ' || words[end - 3] == b' ';
                let befores =
                    if is_short { u64::MAX } else { pair_bit(words[end - 3], words[end - 2]) };
                pairs[(words[end - 1] & 31) as usize] |= befores;
            }
            end += 1;
        }
        Self { words, pairs }
    }

    /// What is left of `name` without the first word that it ends in.
    fn strip<'a>(&self, name: &'a [u8]) -> Option<&'a [u8]> {
        let (rest, last) = pop_letter(name)?;
        let (rest, before) = pop_letter(rest)?;
        // On a device, the table would cost more flash than the time is worth.
        if cfg!(not(target_os = "none"))
            && self.pairs.get(usize::from(last & 31))?
                & pair_bit(pop_letter(rest).map_or(0, |it| it.1), before)
                == 0
        {
            return None;
        }
        self.words.split(|&byte| byte == b' ').find_map(|word| {
            word.iter().try_rfold(name, |name, &wanted| {
                pop_letter(name).filter(|(_, letter)| *letter == wanted).map(|(rest, _)| rest)
            })
        })
    }
}

/// The last letter in lower case, and what comes before it. Bytes beyond ASCII count as letters.
fn pop_letter(name: &[u8]) -> Option<(&[u8], u8)> {
    let at = name.iter().rposition(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())?;
    Some((name.get(..at)?, name.get(at)? | 0x20))
}

/// Whether a member is secret by its name alone.
pub fn has_secret_name(key: &[u8]) -> bool {
    let mut name = key.get(key.len().saturating_sub(64)..);
    for _ in 0..3 {
        let Some(rest) = name else { break };
        if SECRETS.strip(rest).is_some() {
            return true;
        }
        name = QUALIFIERS.strip(rest);
    }
    false
}

impl crate::Tool<'_> {
    /// Whether a member called `name`, anywhere in a call, is secret.
    pub fn keeps_secret(self, name: &[u8]) -> bool {
        let Ok(names) = self.image.names(self.record.secrets) else { return true };
        names.find(name).is_some() || has_secret_name(name) || self.has(tool_flag::ALL_SECRET)
    }
}

/// Whether a value, or any container around it, is secret.
pub(super) fn is_secret(verdict: &Verdict<'_>, mut id: TokenId) -> bool {
    while id != TokenId::NONE {
        let token = verdict.json.token(id);
        if token.has(mark::MEMBER) && verdict.tool.keeps_secret(verdict.json.key(token)) {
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
    let spells_container = matches!(lex::skip_space(text, &mut 0), b'[' | b'{')
        && text.iter().any(|byte| matches!(byte, b'"' | b'\'' | b':' | b'='));
    let is_password = mentions_password(verdict.json.key(token));
    !(token.has(mark::WANTS_CONTAINER) || spells_container || is_password || is_secret(verdict, id))
}

/// `password_length` is no secret, but a string such as `password_for_db` is.
fn mentions_password(key: &[u8]) -> bool {
    key.windows(5).take(64).any(|word| word.eq_ignore_ascii_case(b"passw"))
}

/// Where `text` gives a value to a secret name, as `Password=x`, `token: x`, `--api-key x` and
/// `Bearer x` do: the position of each separator.
pub(super) fn assignments(text: &[u8]) -> impl Iterator<Item = usize> {
    let mut word_start = 0;
    (0..text.len()).filter(move |&at| match text.split_at_checked(at) {
        Some((before, [b'=' | b':', ..])) => has_secret_name(before),
        Some((before, [b' ', ..])) => {
            let word =
                before.get(core::mem::replace(&mut word_start, at + 1)..).unwrap_or_default();
            word.starts_with(b"-") && has_secret_name(word)
                || word.eq_ignore_ascii_case(b"bearer")
                || word.eq_ignore_ascii_case(b"password")
        }
        _ => false,
    })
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
    assignments(text).for_each(|at| found(line_after(at)));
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
