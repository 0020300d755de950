//! Finds a call's secrets in text that others wrote: a validator's message, or an exception.

use argwall_compiler::document::quote;
use argwall_compiler::error::printable;
use argwall_core::message::{find_credentials, has_secret_name};
use foldhash::HashSet;

use crate::{Document, Guard, Limits};

/// A run of this many characters of a secret counts as a quotation of it.
const QUOTED_CHARACTERS: usize = 4;

/// The secrets of a call, in lower case: each short one whole, and each run of the others.
#[derive(Default)]
pub(crate) struct SecretTexts {
    runs: HashSet<Vec<char>>,
    /// The arguments could not be searched.
    are_unknown: bool,
}

fn folded(text: &str) -> Vec<char> {
    text.chars().map(|letter| letter.to_lowercase().next().unwrap_or(letter)).collect()
}

impl SecretTexts {
    /// More than this would cost more than a message is worth.
    const MOST_RUNS: usize = 1 << 16;

    /// `texts` are the forms in which the arguments are known. One of them at least must be JSON.
    pub(crate) fn find(guard: Option<&Guard>, tool: &str, texts: &[&[u8]]) -> Self {
        let forms: Vec<_> =
            texts.iter().filter_map(|text| Document::parse(text, &Limits::MAX).ok()).collect();
        let tool = guard.and_then(|guard| guard.tool(tool));
        let is_secret = |name: &[u8]| {
            tool.map_or_else(|| has_secret_name(name), |tool| tool.keeps_secret(name))
        };
        let mut secrets = Self { are_unknown: forms.is_empty(), ..Self::default() };
        let mut values: Vec<_> = forms.iter().map(|form| (form.root(), false)).collect();
        while let Some((value, is_inside_secret)) = values.pop() {
            let is_secret = is_inside_secret || value.key_bytes().is_some_and(is_secret);
            values.extend(value.children().map(|child| (child, is_secret)));
            if is_secret {
                secrets.add(value.number_text().or(value.as_bytes()).unwrap_or_default());
            } else if let Some(text) = value.as_bytes() {
                find_credentials(value.key_bytes().unwrap_or_default(), text, |part| {
                    secrets.add(part)
                });
            }
        }
        secrets
    }

    fn add(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        self.are_unknown |= self.runs.len() + text.len() > Self::MOST_RUNS;
        if self.are_unknown || text.is_empty() {
            return;
        }
        // As it is, as Python's `repr` writes it, and as JSON with and without its non-ASCII escaped.
        let json = quote(&text);
        let json = &json[1..json.len() - 1];
        let unit = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ ..0x80) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let doubled = text.replace('\\', r"\\");
        let spellings = [
            &text,
            &*doubled,
            &doubled.replace('\'', r"\'"),
            json,
            &json.encode_utf16().map(unit).collect::<String>(),
        ];
        for text in spellings.map(|text| folded(&printable(text))) {
            self.runs.extend(text.windows(QUOTED_CHARACTERS.min(text.len())).map(<[char]>::to_vec));
        }
    }

    /// `message` with the secrets starred out; `None` if they are not known.
    pub(crate) fn hide(&self, message: &str) -> Option<String> {
        if self.are_unknown {
            return None;
        }
        if self.runs.is_empty() {
            return Some(message.into());
        }
        let letters = folded(message);
        let is_word = |at: usize| letters.get(at).is_some_and(|letter| letter.is_alphanumeric());
        let mut is_hidden = vec![false; letters.len()];
        for length in 1..=QUOTED_CHARACTERS {
            for (at, run) in letters.windows(length).enumerate() {
                // A short secret would be found inside many a word.
                let stands_alone = !is_word(at.wrapping_sub(1)) && !is_word(at + length);
                if (length == QUOTED_CHARACTERS || stands_alone) && self.runs.contains(run) {
                    is_hidden[at..at + length].fill(true);
                }
            }
        }
        let mut hidden = String::new();
        for (at, letter) in message.chars().enumerate() {
            match (is_hidden[at], at > 0 && is_hidden[at - 1]) {
                (false, _) => hidden.push(letter),
                (true, false) => hidden.push_str("***"),
                (true, true) => {}
            }
        }
        Some(hidden)
    }
}
