//! What a checked rule reads, and which of those reads may find nothing.

use argwall_core::rule::code::{op, place};

use super::Segment;
use super::known::Path;
use super::term::{Term, What};

#[derive(Default)]
pub(super) struct Reads {
    pub(super) paths: Vec<Path>,
    pub(super) unguarded: Vec<Path>,
    pub(super) lookups: u32,
    pub(super) now: bool,
    pub(super) caller: bool,
    /// The paths that are known to be present wherever the current term's value matters.
    present: Vec<Path>,
}

impl Reads {
    pub(super) fn of(rule: &Term<'_>) -> Self {
        let mut reads = Self::default();
        reads.visit(rule, true);
        reads
    }

    /// `is_end` is false for a term that is only a step on a longer path.
    fn visit(&mut self, term: &Term<'_>, is_end: bool) {
        let mut is_step = false;
        match &term.what {
            What::Now => self.now = true,
            What::Document(place::CALLER, _) => self.caller = true,
            What::Document(record @ place::RECORDS.., _) => {
                self.lookups |= 1 << (record - place::RECORDS)
            }
            What::Member(member) => {
                let unguarded = member.optional.iter().filter(|path| !self.present.contains(path));
                add(&mut self.unguarded, unguarded.cloned());
                add(&mut self.paths, member.paths.iter().filter(|_| is_end).cloned());
                is_step = true;
            }
            What::Binary(op::INDEX, _) => is_step = true,
            What::Binary(op::IN, _) => add(&mut self.paths, present_if(term, true)),
            _ => {}
        }
        add(&mut self.paths, term.known.paths().filter(|_| is_end));

        let before = self.present.len();
        // Logic is commutative, so a test protects the parts on both sides of it.
        if let What::Logic(logic) = term.what {
            self.present.extend(present_if(term, logic == op::ALL));
        }
        for (index, part) in term.parts.iter().enumerate() {
            let outer = self.present.len();
            match (&term.what, index) {
                (What::Choice, 1 | 2) => {
                    self.present.extend(present_if(&term.parts[0], index == 1))
                }
                (What::Map(_) | What::Filter(_) | What::Quantify(..), 1) => {
                    self.present.extend(present_in_items(&term.parts[0]));
                }
                _ => {}
            }
            self.visit(part, !is_step || index > 0);
            self.present.truncate(outer);
        }
        self.present.truncate(before);
    }
}

fn add(paths: &mut Vec<Path>, more: impl IntoIterator<Item = Path>) {
    for path in more {
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
}

/// The paths that are present whenever `condition` is `truth`.
fn present_if(condition: &Term<'_>, truth: bool) -> Vec<Path> {
    match (&condition.what, condition.parts.as_slice()) {
        (What::Member(member), _) if member.presence && truth => member.paths.clone(),
        (What::Binary(op::IN, _), [key, object]) if truth => {
            let named = |name: &str| Segment::Name(name.into());
            let inside = |path: Path| Some([path, vec![named(key.as_text()?)]].concat());
            let is_object = object.known.kinds.meets(super::kinds::MAP);
            object.known.paths().filter(|_| is_object).filter_map(inside).collect()
        }
        (What::Unary(op::NOT), [inner]) => present_if(inner, !truth),
        (What::Logic(logic), parts) => {
            let each = parts.iter().map(|part| present_if(part, truth));
            if (*logic == op::ALL) == truth {
                return each.flatten().collect();
            }
            let shared = |mut a: Vec<Path>, b: Vec<Path>| {
                a.retain(|path| b.contains(path));
                a
            };
            each.reduce(shared).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// The paths that the filters of `range` have found present.
fn present_in_items(range: &Term<'_>) -> Vec<Path> {
    match (&range.what, range.parts.as_slice()) {
        (What::Filter(_), [inner, condition]) => {
            [present_in_items(inner), present_if(condition, true)].concat()
        }
        (What::Map(_), [inner, _]) => present_in_items(inner),
        _ => Vec::new(),
    }
}
