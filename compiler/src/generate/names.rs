//! Identifiers and comments for generated code, made from text that may hold anything.

use foldhash::HashSet;

use crate::error::printable;

/// The lower-case words of `text`, in ASCII. Another letter or digit is spelt by its code point.
pub(super) fn words(text: &str) -> Vec<String> {
    let (mut words, characters) = (vec![String::new()], text.chars().collect::<Vec<_>>());
    for (at, &character) in characters.iter().enumerate().take(64) {
        let (before, after) = (at.checked_sub(1).map(|at| characters[at]), characters.get(at + 1));
        let starts_word = character.is_ascii_uppercase()
            && before.is_some_and(|before| {
                !before.is_ascii_uppercase() || after.is_some_and(char::is_ascii_lowercase)
            });
        let is_sign = at == 0 && after.is_some_and(char::is_ascii_digit);
        match character {
            _ if character.is_ascii_alphanumeric() => {
                words.extend(starts_word.then(String::new));
                words
                    .last_mut()
                    .into_iter()
                    .for_each(|word| word.push(character.to_ascii_lowercase()));
            }
            '-' if is_sign => words.extend(["minus".into(), String::new()]),
            '+' => words.extend(["plus".into(), String::new()]),
            _ if character.is_alphanumeric() => {
                words.extend([format!("u{:x}", u32::from(character)), String::new()]);
            }
            _ => words.push(String::new()),
        }
    }
    words.retain(|word| !word.is_empty());
    if words.is_empty() {
        vec![if text.is_empty() { "empty" } else { "unnamed" }.into()]
    } else {
        words
    }
}

/// `words` as `snake_case`.
pub(super) fn snake(words: &[String]) -> String {
    with_letter_first(words.join("_"), "n")
}

/// `words` as `PascalCase`.
pub(super) fn pascal(words: &[String]) -> String {
    let capitalised = words.iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]);
    with_letter_first(capitalised.collect(), "N")
}

fn with_letter_first(name: String, letter: &str) -> String {
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        format!("{letter}{name}")
    } else {
        name
    }
}

/// The names that are taken in one scope.
pub(super) struct TakenNames {
    keywords: &'static str,
    taken: HashSet<String>,
}

impl TakenNames {
    /// `keywords` has spaces between its words.
    pub(super) fn new(keywords: &'static str) -> Self {
        Self { keywords, taken: HashSet::default() }
    }

    /// `name`, with an underscore after a keyword and a number after one that is taken.
    pub(super) fn claim(&mut self, name: &str) -> String {
        let is_keyword = self.keywords.split_whitespace().any(|keyword| keyword == name);
        let mut free = format!("{name}{}", if is_keyword { "_" } else { "" });
        for number in 2.. {
            if self.taken.insert(free.clone()) {
                break;
            }
            free = format!("{name}_{number}");
        }
        free
    }
}

/// `text` on one line, with nothing that could end a comment, start one, or join the next line to it.
pub(super) fn comment(text: &str) -> String {
    let mut line = String::new();
    for character in printable(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars() {
        if matches!(
            (line.chars().last(), character),
            (Some('*'), '/') | (Some('/'), '*') | (Some('?'), '?')
        ) {
            line.push(' ');
        }
        line.push(character);
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_an_identifier() {
        for (text, name) in [
            ("set-volume", "set_volume"),
            ("self.audio.setHTTPProxy", "self_audio_set_http_proxy"),
            ("2.4GHz", "n2_4_g_hz"),
            ("-12dB", "minus_12d_b"),
            ("é", "ue9"),
            ("*/", "unnamed"),
            ("", "empty"),
        ] {
            assert_eq!(snake(&words(text)), name);
        }
        let mut scope = TakenNames::new("int");
        assert_eq!(
            ["int", "a", "a", "a_2"].map(|name| scope.claim(name)),
            ["int_", "a", "a_2", "a_2_2"]
        );
    }
}
