//! Names as words, and the verbs that tools are named with. A list is words between spaces.

pub const READING: &str = "get list read fetch retrieve search find show describe view count check \
    lookup query inspect browse download validate verify compare preview watch analyze analyse \
    calculate compute convert explain summarize translate estimate discover lint ping wait test scan";
pub const DESTROYING: &str = "delete del remove rm drop destroy purge erase wipe truncate terminate \
    kill uninstall revoke reset clear flush prune deactivate cancel shutdown overwrite";
/// A second call makes a second thing.
pub const ADDING: &str = "create add send post append insert submit pay charge refund transfer \
    purchase buy book place invite publish trigger duplicate clone fork increment reply \
    schedule make new withdraw deposit renew";
/// A second call leaves things as the first did.
pub const SETTING: &str = "update set put replace edit modify change patch write save upsert enable \
    disable activate rename move mark assign unassign resolve unresolve approve unapprove attach \
    detach link unlink lock unlock sync configure close reopen star unstar checkout";
const OTHER_VERBS: &str = "accept apply archive ask authenticate authorize build call capture click \
    commit compile compose compress confirm connect copy decode decrypt deploy diff disconnect dismiss \
    do drag echo emulate encode encrypt eval evaluate exec execute expire export extract fill filter \
    format forward generate go grant handle hide highlight hover import init install invoke isolate \
    join launch leave load log login logout manage merge migrate navigate notify open parse pause \
    perform play press print process promote protect pull push rebase reboot record recreate refresh \
    regenerate register reject reload render reorder reprioritize request rerun resend resize respond restart \
    restore resume retry revert review rollback rotate run scale scroll select setup share sign \
    simulate sort split start stop subscribe suggest suspend switch take toggle transcribe transform \
    troubleshoot type unarchive unprotect unpublish unsubscribe upgrade upload use";

pub fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of a text, in lower case: `getHTTPStatus_v2` is `get http status v2`.
#[derive(Clone, Default)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Vec::new();
        for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
            let (letters, mut word): (Vec<char>, _) = (run.chars().collect(), String::new());
            for (at, letter) in letters.iter().enumerate() {
                // The `s` of `URLs` does not make `Ls` a word.
                let starts_word = at > 0
                    && letter.is_uppercase()
                    && (!letters[at - 1].is_uppercase()
                        || letters.get(at + 1).is_some_and(|next| next.is_lowercase())
                            && letters[at + 1..] != ['s']);
                if starts_word {
                    words.push(std::mem::take(&mut word));
                }
                word.extend(letter.to_lowercase());
            }
            words.push(word);
        }
        Self(words)
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    /// Whether any word is in `list`.
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(word, list))
    }

    pub fn ends_in(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_in(word, list))
    }

    /// Whether the words, joined by `_`, are in `list`.
    pub fn is(&self, list: &str) -> bool {
        is_in(&self.0.join("_"), list)
    }

    /// The verb and its place. Those that say what a tool does come before those that, like `log`
    /// and `request`, are as often nouns.
    pub fn verb(&self) -> Option<(usize, &str)> {
        let first_in = |lists: &[&str]| {
            self.0.iter().position(|word| lists.iter().any(|list| is_in(word, list)))
        };
        let (plain, other) =
            (first_in(&[READING, DESTROYING, ADDING, SETTING]), first_in(&[OTHER_VERBS]));
        let at = other.filter(|at| *at == 0).or(plain).or(other)?;
        Some((at, &self.0[at]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_in_every_style() {
        for (name, words) in [
            ("getHTTPStatus_v2", "get http status v2"),
            ("ApiV2010--CreateCall", "api v2010 create call"),
            ("mediaURLs", "media urls"),
            ("--", ""),
        ] {
            assert_eq!(Words::of(name).all().join(" "), words);
        }
    }

    #[test]
    fn a_noun_that_can_be_a_verb_yields_to_a_plain_verb() {
        assert_eq!(Words::of("audit_log_delete").verb(), Some((2, "delete")));
        assert_eq!(Words::of("run_search").verb(), Some((0, "run")));
        assert_eq!(Words::of("get_delete_marker").verb(), Some((0, "get")));
    }
}
