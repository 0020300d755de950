//! Names as words, and the verbs that tools are named with. A list is words between spaces.

pub const READING: &str = "\
    analyse analyze browse calculate check compare compute convert count describe discover \
    download estimate explain fetch find get inspect lint list lookup ping preview query read \
    retrieve scan search show summarize test translate validate verify view wait watch";
pub const DESTROYING: &str = "\
    cancel clear deactivate del delete destroy drop erase flush kill overwrite prune purge \
    remove reset revoke rm shutdown terminate truncate uninstall wipe";
/// A second call makes a second thing.
pub const ADDING: &str = "\
    add append book buy charge clone create deposit duplicate fork increment insert invite make \
    new pay place post publish purchase refund renew reply schedule send submit transfer trigger \
    withdraw";
/// A second call leaves things as the first did.
pub const SETTING: &str = "\
    activate approve assign attach change checkout close configure detach disable dismiss edit \
    enable link lock mark modify move patch put rename reopen replace resolve save set star sync \
    unapprove unassign unlink unlock unresolve unstar update upsert write";
const OTHER_VERBS: &str = "\
    accept annotate apply archive ask authenticate authorize build call capture claim click \
    commit compile complete compose compress confirm connect copy crawl decode decrypt deny \
    deploy diff disconnect do drag echo emulate encode encrypt eval evaluate exec execute expire \
    export extend extract fill filter finish format forward fulfil fulfill generate go grant \
    handle hide highlight hover import init install invoke isolate join launch leave load log \
    login logout manage merge migrate navigate notify open parse pause perform pin play press \
    print process promote protect provision pull push rebase reboot record refresh register \
    reject render reorder repair report reprioritize request resize respond restore resume retry \
    revert review rollback rotate run scale scrape scroll select setup share ship sign simulate \
    sort split start stop store subscribe suggest suspend switch take toggle track transcribe \
    transform troubleshoot type upgrade upload use visit";

pub fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// As `reinstall` and `unset` are.
fn is_derived_verb(word: &str) -> bool {
    let stem = word.strip_prefix("re").or_else(|| word.strip_prefix("un"));
    stem.is_some_and(|stem| {
        [READING, ADDING, SETTING, OTHER_VERBS].iter().any(|list| is_in(stem, list))
    })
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
        let plain = first_in(&[READING, DESTROYING, ADDING, SETTING]);
        let other = first_in(&[OTHER_VERBS])
            .or_else(|| self.0.iter().position(|word| is_derived_verb(word)));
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
