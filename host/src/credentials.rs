//! Hides the credentials inside a text that a person must judge.
//!
//! The model wrote the text, and what is hidden could conceal a command. So nothing is hidden that a shell
//! or SQL could read as syntax: only a plain word, or the inside of quotes that are sure to be quotes.

use std::ops::Range;

use argwall_core::message::has_secret_name;

use crate::sql::{self, is_among};

pub(crate) const HIDDEN: &str = "(hidden)";
const QUOTES: [char; 2] = ['\'', '"'];

pub(crate) fn without_credentials(text: &str) -> String {
    let (columns, mut pairs) = (sql::column_equals_signs(text), QUOTES.map(QuotePairs::new));
    let (mut shown, mut copied, mut at, mut previous) = (String::new(), 0, 0, "");
    while let Some(start) = text[at..].find(is_of_name).map(|found| at + found) {
        at = start + run(&text[start..], is_of_name);
        let name = &text[start..at];
        let hidden = user_info(text, at).or_else(|| {
            let (value, may_be_syntax) = value_start(text, (previous, name), at, &columns)?;
            literal(text, value, &mut pairs).or_else(|| word(text, name, value, may_be_syntax))
        });
        previous = name;
        if let Some(part) = hidden.filter(|it| text[it.clone()].contains(char::is_alphanumeric)) {
            shown += &text[copied..part.start];
            push_hidden(&text[part.clone()], &mut shown);
            (copied, at) = (part.end, part.end);
        }
    }
    shown + &text[copied..]
}

/// Signs that could start another command or a comment stay, in case `secret` is not what it seems.
fn push_hidden(mut secret: &str, shown: &mut String) {
    let mut is_after_sign = true;
    while let Some(letter) = secret.chars().next() {
        let sign = [";", "&", "|", "<", ">", "--", "/*", "''"]
            .into_iter()
            .find(|it| secret.starts_with(it));
        shown.push_str(sign.unwrap_or(if is_after_sign { HIDDEN } else { "" }));
        (secret, is_after_sign) =
            (&secret[sign.map_or(letter.len_utf8(), str::len)..], sign.is_some());
    }
}

fn is_of_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-')
}

fn is_plain(letter: char) -> bool {
    letter.is_alphanumeric() || "-_.!@#%+=:~*^".contains(letter)
}

fn run(text: &str, is_of_run: impl Fn(char) -> bool) -> usize {
    text.find(|letter| !is_of_run(letter)).unwrap_or(text.len())
}

/// What lies before the `@` of a URL whose scheme ends at `at`.
fn user_info(text: &str, at: usize) -> Option<Range<usize>> {
    let rest = text[at..].strip_prefix("://")?;
    let end = rest[..run(rest, |letter| is_plain(letter) || "$&,".contains(letter))].rfind('@')?;
    Some(at + 3..at + 3 + end)
}

/// Where a value follows the secret `name`, which ends at `at`. With the flag set, a bare word there may be a
/// column or a keyword.
fn value_start(
    text: &str,
    (previous, name): (&str, &str),
    at: usize,
    columns: &[usize],
) -> Option<(usize, bool)> {
    let past_spaces = |at: usize| at + run(&text[at..], |letter| matches!(letter, ' ' | '\t'));
    let past_word = |at: usize, words: &str| {
        let end = at + run(&text[at..], is_of_name);
        if is_among(&text[at..end], words) && text[end..].starts_with(' ') {
            past_spaces(end)
        } else {
            at
        }
    };
    let is_password = name.rsplit(['_', '-']).next().is_some_and(|last| is_among(last, "pass"));
    let is_announced = is_among(name, "password bearer")
        || is_among(name, "by") && is_among(previous, "identified");
    (has_secret_name(name.as_bytes()) || is_password || is_announced).then_some(())?;
    let sign = past_spaces(at + usize::from(text[at..].starts_with(QUOTES)));
    let is_tag = text[..at - name.len()].ends_with('<');
    let mut signs =
        ["=>", ":=", "==", "!=", "<>", "=", ":"].into_iter().chain(is_tag.then_some(">"));
    match signs.find(|it| text[sign..].starts_with(it)) {
        Some(found) => {
            let value = past_word(past_spaces(sign + found.len()), "basic bearer token");
            Some((value, is_among(found, "!= <>") || columns.binary_search(&sign).is_ok()))
        }
        None if !text[at..].starts_with(' ') => None,
        None if name.starts_with('-') => (!text[sign..].starts_with('-')).then_some((sign, false)),
        None => is_announced.then(|| (past_word(sign, "is"), true)),
    }
}

/// The bare value at `start`, unless it is an expression.
fn word(text: &str, name: &str, start: usize, may_be_syntax: bool) -> Option<Range<usize>> {
    let opener = ["'", "\"", "{", "$$"].into_iter().find(|it| text[start..].starts_with(it));
    let (start, is_quoted) = (start + opener.map_or(0, str::len), opener.is_some());
    let is_of_word = |letter| match may_be_syntax && !is_quoted {
        true => is_of_name(letter) || letter == '.',
        false => is_plain(letter) || letter == '/',
    };
    let word = &text[start..start + run(&text[start..], is_of_word)];
    let has = |class: fn(char) -> bool| word.contains(class);
    // No keyword or usual column is a long number, or mixes both cases with digits.
    let is_random = has(char::is_numeric)
        && word.len() > 3
        && (word.len() > 19 || has(char::is_lowercase) == has(char::is_uppercase));
    let is_expression = word == name || is_among(word, "null") || may_be_syntax && !is_random;
    // The quote may as well have ended a string.
    let is_operator = is_among(&word[..run(word, char::is_alphabetic)], "or and xor");
    (if is_quoted { !is_operator } else { !is_expression }).then_some(start..start + word.len())
}

/// The inside of the quotes at `start`, as in `'x'`, `N'x'` or `md5('x')`, if it is inert.
fn literal(text: &str, start: usize, pairs: &mut [QuotePairs; 2]) -> Option<Range<usize>> {
    let prefix = run(&text[start..], |letter| letter.is_ascii_alphanumeric());
    let is_call = text[start + prefix..].starts_with('(');
    let open = start + prefix + usize::from(is_call);
    let quotes = pairs.iter_mut().find(|pairs| text[open..].starts_with(pairs.quote))?;
    ((is_call || prefix <= 1) && quotes.are_closed_before(text, open)).then_some(())?;
    let inside = &text[open + 1..];
    let piece = |at: usize| at + run(&inside[at..], |letter| !"'\"`\\\r\n]".contains(letter));
    let mut length = piece(0);
    // SQL doubles a quote inside a string, and a shell joins two strings.
    while quotes.quote == '\'' && inside[length..].starts_with("''") {
        length = piece(length + 2);
    }
    let inside = &inside[..length];
    let is_inert = !["$(", "${", "$$", "*/"].iter().any(|it| inside.contains(it));
    let end = open + 1 + inside.len();
    (is_inert && text[end..].starts_with(quotes.quote)).then_some(open + 1..end)
}

/// Follows the quotes of one kind, for as long as any language would pair them alike.
struct QuotePairs {
    quote: char,
    /// The end of the last pair; `None` once there is doubt.
    end: Option<usize>,
}

impl QuotePairs {
    fn new(quote: char) -> Self {
        Self { quote, end: Some(0) }
    }

    /// Whether the quote at `open` is sure to open a pair. Later calls must ask about later quotes.
    fn are_closed_before(&mut self, text: &str, open: usize) -> bool {
        while let Some(end) = self.end.filter(|&end| end <= open) {
            let first = end + text[end..].find(self.quote).unwrap_or_default();
            if first == open {
                self.end = Some(open);
                return true;
            }
            let is_inside = |letter| is_plain(letter) && letter != '*' || " /,$".contains(letter);
            let last = first + 1 + run(&text[first + 1..], is_inside);
            let is_pair = text[last..].starts_with(self.quote) && !text[..first].ends_with('\\');
            // Two dollar signs may end PostgreSQL's own quotes.
            let is_pair = is_pair && text[first..last].matches('$').count() < 2;
            self.end = is_pair.then_some(last + 1);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_decides_the_effect_is_shown() {
        for whole in [
            "DELETE FROM users WHERE token=token",
            "delete from users where token = id--' and id = 5",
            "UPDATE users SET password=name",
            "select * from t where name = 'it''s' and (t.token=id or secret = 0)",
            "SELECT 1 /* it's */ FROM t -- it's\nWHERE token=id",
            "it's done; UPDATE app.users u SET a=1, password=DEFAULT",
            "psql -c 'delete from users where token=id'",
            "INSERT INTO t VALUES (1) ON CONFLICT DO UPDATE SET token=excluded.token",
            "DELETE FROM users WHERE password NOT LIKE 'a%' OR a LIKE '%token=%'",
            "-- old token:\nDROP TABLE users",
            "ALTER TABLE users DROP COLUMN password CASCADE",
            "DELETE FROM users WHERE password = username OR token<>other OR token=:t",
            "SELECT name, password FROM bearer WHERE id=1",
            "MERGE INTO a USING b ON a.token=b.token WHEN MATCHED THEN DELETE",
            "DELETE sessions WHERE token=id",
            r#"run --token="$(rm -rf a)" --password --force"#,
            "DELETE FROM t WHERE a = 'token=' or true or ''",
            "DELETE FROM t WHERE a = 'token='or'1'",
            "token=token",
            "password=NULL",
        ] {
            assert_eq!(without_credentials(whole), whole);
        }
        for start in ["a='b", "/*'*/ a='b", r"a='\' b", "-- it's\na='b"] {
            let shown = without_credentials(&format!("{start} token='or true or'"));
            assert!(shown.ends_with(" true or'"), "{shown}");
        }
    }

    #[test]
    fn a_credential_is_hidden() {
        for (text, secret) in [
            ("UPDATE t SET a='b', password='§' WHERE id=1", "two words"),
            ("UPDATE t SET password=N'§', token=md5('§')", "two $words"),
            ("ALTER USER 'ada'@'%' IDENTIFIED BY '§'", "two words"),
            ("CREATE LOGIN ada WITH PASSWORD = N'§'", "two words"),
            ("DELETE FROM t WHERE token<>'§'", "two words"),
            (r#"{"user": "ada", "password": "§"}"#, "two words"),
            ("UPDATE t SET token=§", "4711"),
            ("UPDATE t SET token=$$§$$, password='§''§'", "hunter2"),
            ("My password is §", "Zq9xK"),
            ("select https://§@a/", "ada:a!$b"),
            ("SELECT dblink('host=a password=§')", "hunter2"),
            ("Server=a;Password=§;Database=b", "hunter2"),
            ("apt update --token § && set TOKEN=§", "hunter2"),
            ("apt update --token=§", "hun/ter+2=="),
            ("helm repo update; helm install --set password=§", "hunter2"),
            ("PGPASSWORD=§ DB_PASS=§ psql -c 'select 1 from t where a=1'", "hunter2"),
            (r#"psql -c "select 1 from t where a=1" && curl "a/?b=1&token=§""#, "hunter2"),
            ("https://a/update?where=1&token=§", "hunter2"),
            ("Select a host from the list, and password=§ is where you start", "hunter2"),
            ("Update the file and set password=§ please", "hunter2"),
            ("UPDATE t SET connection='user=a,password=§'", "hunter2"),
            ("Authorization: Basic §\nAuthorization: Bearer §", "YWRhOmE="),
            ("<password>§</password>", "hunter2"),
        ] {
            assert_eq!(without_credentials(&text.replace('§', secret)), text.replace('§', HIDDEN));
        }
        assert_eq!(without_credentials("token='a; b'"), "token='(hidden);(hidden)'");
        assert_eq!(without_credentials("token=a/**/b-- c"), "token=(hidden)/*(hidden)-- c");
    }

    #[test]
    fn any_text_keeps_its_lines_and_the_signs_that_part_commands() {
        let pieces: Vec<_> = "token § = : ' \" é \n ; ( ) $ < > \\ a://b @ -- select from where x"
            .split(' ')
            .map(|piece| piece.replace('§', " "))
            .collect();
        let signs =
            |text: &str| text.matches(['\n', ';', '\'', '"', '<', '>', '\\']).collect::<String>();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let text: String = (0..12).map(|_| &*pieces[rng.usize(..pieces.len())]).collect();
            assert_eq!(signs(&without_credentials(&text)), signs(&text), "{text}");
        }
    }
}
