//! A part of a policy that fits none of the tools, and the tools that it may have been meant for.

use std::fmt;
use std::sync::Arc;

use argwall_core::suggest::nearest_str;

use super::tables::ToolTable;
use crate::error::{CompileError, Mistake};

/// The most suspects that are named in a report.
const MOST_NAMED: usize = 20;

/// Verbs that a rename often swaps.
const SYNONYMS: [&str; 6] = [
    "delete remove destroy erase drop purge wipe",
    "create add new make insert",
    "write save put store",
    "update edit modify patch change",
    "run exec execute",
    "get read fetch",
];

/// A table that matches no tool, or a glob's field that none of its tools has.
#[derive(Clone, Debug)]
pub struct Misfit {
    /// What is wrong, and where.
    pub mistake: Mistake,
    /// The tools that would go unguarded if it was meant for them.
    pub suspects: Vec<String>,
    pub(super) table: Arc<ToolTable>,
}

impl Misfit {
    /// Whether it may be no mistake if the server also had the tool `name`.
    pub fn may_fit(&self, name: &str) -> bool {
        self.table.matches(name)
    }

    /// The fault of the suspect `tool`.
    pub(super) fn holding(&self, tool: &str) -> CompileError {
        CompileError::in_tool(
            tool,
            "",
            format!("it is held back, because {}", self.mistake.message()),
        )
    }

    /// Whether its table would keep a tool out of some caller's list.
    pub(crate) fn hides(&self) -> bool {
        !self.table.scopes.is_empty() || self.table.allow.as_ref().is_some_and(|allow| !allow.value)
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CompileError::from(self.mistake.clone()).fmt(f)?;
        let named: Vec<_> = self.suspects.iter().take(MOST_NAMED).map(String::as_str).collect();
        if !named.is_empty() {
            write!(f, "\nunavailable, as it may be meant for them: `{}`", named.join("`, `"))?;
        }
        match self.suspects.len() - named.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl ToolTable {
    /// Whether it may have been written for a tool with this name and these top-level fields.
    pub(super) fn may_mean(&self, tool: &str, declared: &[String]) -> bool {
        let named = self.named_fields();
        are_close(&self.name.value, tool)
            || !named.is_empty()
                && named.iter().all(|name| declared.iter().any(|field| field == name))
    }

    /// The top-level fields that it takes the tool to declare.
    fn named_fields(&self) -> Vec<&str> {
        let paths = (self.fields.iter().map(|field| &field.path))
            .chain(self.rules.iter().flat_map(|rule| &rule.field))
            .chain(self.lookups.iter().flat_map(|lookup| &lookup.by));
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let read = self.rules.iter().flat_map(|rule| rule.check.text.split("args.").skip(1));
        let read = read.filter_map(|rest| {
            rest.trim_start_matches('?').split(|letter| !is_name(letter)).next()
        });
        let key =
            self.idempotency.iter().flat_map(|written| &written.value).flat_map(|set| &set.key);
        let added: Vec<_> =
            key.map(String::as_str).chain(self.confirm.iter().map(|_| super::CONFIRM)).collect();
        let names = paths.filter_map(|path| path.value.first()).map(String::as_str).chain(read);
        names.filter(|name| !name.is_empty() && !added.contains(name)).collect()
    }
}

/// The words of a name in any of the usual spellings.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut rest in name.split(|letter: char| !letter.is_alphanumeric()) {
        while !rest.is_empty() {
            let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
            let hump =
                pairs.find(|(before, (_, letter))| before.is_lowercase() && letter.is_uppercase());
            let word;
            (word, rest) = rest.split_at(hump.map_or(rest.len(), |(_, (at, _))| at));
            words.push(word);
        }
    }
    words
}

/// Whether two names differ by spelling, by the order of their words, or by words that one adds.
fn are_close(a: &str, b: &str) -> bool {
    // The search also takes a name for any longer one that has its letters, which is too far here.
    let are_near = |a: &str, b: &str| {
        let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
        let is_stem = short.len() >= 3 && long.to_lowercase().starts_with(&short.to_lowercase());
        // The search allows no slip at all in a name this short.
        let is_swapped = match (a.as_bytes(), b.as_bytes()) {
            (&[x, y, z], other) => other == [y, x, z] || other == [x, z, y],
            _ => false,
        };
        let have_one_meaning = |verbs: &&str| {
            [a, b].iter().all(|word| verbs.split(' ').any(|verb| verb.eq_ignore_ascii_case(word)))
        };
        is_stem
            || SYNONYMS.iter().any(have_one_meaning)
            || is_swapped
            || long.len() - short.len() <= 2 && nearest_str(short, [long]).is_some()
    };
    let is_within = |some: &[&str], all: &[&str]| {
        !some.is_empty() && some.iter().all(|word| all.iter().any(|other| are_near(word, other)))
    };
    let (of_a, of_b) = (words(a), words(b));
    // Only for whole names: among words, `get` would be a slip for `set`.
    let has_one_slip = (a.len(), b.len()) == (3, 3)
        && a.bytes().zip(b.bytes()).filter(|(a, b)| a != b).count() == 1;
    has_one_slip
        || (of_a.len() != of_b.len() && are_near(&of_a.concat(), &of_b.concat()))
        || is_within(&of_a, &of_b)
        || is_within(&of_b, &of_a)
}

#[test]
fn a_new_name_is_close_to_the_old_one_and_not_to_its_neighbours() {
    for (table, tool) in [
        ("read_file", "read_text_file"),
        ("delete_file", "fileDelete"),
        ("deletefile", "delete-files"),
        ("delte_file", "delete_file"),
        ("pya", "pay"),
        ("wipe", "fs.wipe_v2"),
        ("pey", "pay"),
        ("delete_user", "remove_user"),
        ("delete_*", "fs_delete_file"),
    ] {
        assert!(are_close(table, tool), "{table} {tool}");
    }
    for (table, tool) in [
        ("wipe", "read"),
        ("save_file", "move_file"),
        ("wipe", "write_report_page"),
        ("delete_file", "read_file"),
        ("delete_*", "list_files"),
    ] {
        assert!(!are_close(table, tool), "{table} {tool}");
    }
}
