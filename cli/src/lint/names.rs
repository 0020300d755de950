//! Judges tool names, each beside the others of its server.

use std::collections::HashMap;

use crate::survey::SurveyedTool;
use crate::survey::words::{Words, is_in};

const LONGEST_NAME: usize = 64;
/// Fewer tools may share their first word by chance.
const FEWEST_WITH_PREFIX: usize = 5;
const GENERIC: &str = "run exec execute do process handle manage perform call invoke query search get set \
    list create update delete fetch send read write evaluate request data action operation command \
    tool thing stuff info helper util main api";
/// `add` and `remove` are left out: they are for members of a set, which is another action.
const SYNONYMS: [&str; 5] = [
    "get fetch retrieve",
    "create new",
    "update modify edit",
    "delete destroy erase",
    "search find lookup",
];

pub struct Naming<'a> {
    /// How many tools have each verb.
    verbs: HashMap<&'a str, usize>,
    /// Whether all the names start with one word, as in `git_diff` and `git_log`.
    has_prefix: bool,
}

impl<'a> Naming<'a> {
    pub fn of(tools: &[&'a SurveyedTool]) -> Self {
        let mut verbs = HashMap::new();
        for (_, verb) in tools.iter().filter_map(|tool| tool.words.verb()) {
            *verbs.entry(verb).or_default() += 1;
        }
        let shares =
            |pair: &[&SurveyedTool]| pair[0].words.all().first() == pair[1].words.all().first();
        Self {
            verbs,
            has_prefix: tools.len() >= FEWEST_WITH_PREFIX && tools.windows(2).all(shares),
        }
    }

    /// Whether more tools use another verb for the same action.
    pub fn odd_verb(&self, words: &Words) -> Option<String> {
        let (_, verb) = words.verb()?;
        let count = |verb: &str| self.verbs.get(verb).copied().unwrap_or(0);
        let group = match verb {
            "fetch" if words.has("url page web") => return None,
            // It is a synonym after all where nothing is ever added.
            "remove" if count("add") == 0 && !words.has("from") => "delete remove",
            _ => SYNONYMS.into_iter().find(|group| is_in(verb, group))?,
        };
        let usual = group.rsplit(' ').max_by_key(|verb| count(verb))?;
        (usual != verb).then(|| format!("`{verb}`, beside {} with `{usual}`", count(usual)))
    }

    /// A prefix that all the names share stands for the noun: `browser_click` is clear.
    pub fn order_fault(&self, words: &Words) -> Option<String> {
        let fault = match words.verb() {
            _ if self.has_prefix || is_generic(words) => return None,
            Some((at, _)) if at + 1 < words.all().len() => return None,
            Some((0, _)) => "no noun",
            Some(_) => "the verb is last",
            None => "no familiar verb",
        };
        Some(fault.to_owned())
    }
}

pub fn is_generic(words: &Words) -> bool {
    words.all().iter().all(|word| is_in(word, GENERIC))
}

pub fn syntax_fault(name: &str) -> Option<String> {
    let odd = name.chars().find(|c| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let long = (name.len() > LONGEST_NAME).then(|| format!("{} characters", name.len()));
    odd.map(|odd| format!("has {odd:?}")).or(long)
}
