//! Finds where a text is SQL that compares or sets a column. The text may as well be a command, a URL or
//! prose, so a keyword counts only in its place in a statement.

/// How far a statement has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Clause {
    Outside,
    /// After `select`, `delete`, `insert` or `merge`.
    Verb,
    /// After `update`, and this many words.
    Update(usize),
    /// After `from` or `into`.
    Tables,
    /// After `set`, `where` or the like.
    Columns,
}

/// The most words between `update` and `set`, as in `only users as u`.
const MOST_TABLE_WORDS: usize = 4;

/// The position of each `=` that follows the name of a column, outside quotes and comments.
pub(crate) fn column_equals_signs(text: &str) -> Vec<usize> {
    let (mut signs, mut clause, mut at) = (Vec::new(), Clause::Outside, 0);
    let (mut before_name, mut name) = ("", "");
    while at < text.len() {
        let token = first_token(&text[at..], clause != Clause::Outside);
        let is_start = || is_among(before_name, "where having on when and or not set , (");
        if token == "=" && clause == Clause::Columns && is_start() {
            signs.push(at);
        }
        at += token.len();
        if !(token.trim().is_empty() || token.starts_with("--") || token.starts_with("/*")) {
            (clause, before_name, name) = (clause.after(token), name, token);
        }
    }
    signs
}

impl Clause {
    fn after(self, token: &str) -> Self {
        match self {
            _ if is_among(token, "; &") => Self::Outside,
            Self::Verb | Self::Update(_) | Self::Tables if is_among(token, "the my our your") => {
                Self::Outside
            }
            Self::Outside | Self::Verb if is_among(token, "update") => Self::Update(0),
            Self::Outside | Self::Update(_) if is_among(token, "select delete insert merge") => {
                Self::Verb
            }
            Self::Verb if is_among(token, "from into") => Self::Tables,
            Self::Verb if is_among(token, "where") => Self::Columns,
            Self::Update(1..) if is_among(token, "set") => Self::Columns,
            Self::Update(words @ ..MOST_TABLE_WORDS) => Self::Update(words + 1),
            Self::Update(_) => Self::Outside,
            Self::Tables if is_among(token, "where having join using set") => Self::Columns,
            _ => self,
        }
    }
}

/// A dotted name or one character. In a statement, also a whole quotation or comment.
fn first_token(text: &str, is_in_statement: bool) -> &str {
    const ENCLOSED: [(&str, &str); 4] = [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/")];
    let is_of_name = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | '`');
    let length = match ENCLOSED.iter().find(|(open, _)| is_in_statement && text.starts_with(open)) {
        Some((open, close)) => {
            text[open.len()..].find(close).map(|at| open.len() + at + close.len())
        }
        None => text.find(|letter| !is_of_name(letter)),
    };
    &text[..text.ceil_char_boundary(length.unwrap_or(text.len()).max(1))]
}

pub(crate) fn is_among(token: &str, all: &str) -> bool {
    all.split(' ').any(|word| word.eq_ignore_ascii_case(token))
}
