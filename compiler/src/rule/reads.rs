//! What a checked rule reads, and which of those reads may find nothing.

use argwall_core::rule::code::{Binary, Control, Function, Unary};
use argwall_core::rule::place;

use super::Segment;
use super::inferred::FieldPath;
use super::term::{Term, TermKind};

#[derive(Default)]
pub(super) struct RuleReads {
    pub(super) paths: Vec<FieldPath>,
    pub(super) unguarded: Vec<FieldPath>,
    pub(super) lookups: u32,
    pub(super) now: bool,
    pub(super) caller: bool,
    pub(super) marks: bool,
    /// The paths that are known to be present wherever the current term's value matters.
    present: Vec<FieldPath>,
}

impl RuleReads {
    pub(super) fn of(rule: &Term<'_>) -> Self {
        let mut reads = Self::default();
        reads.visit(rule, true);
        reads
    }

    /// `is_end` is false for a term that is only a step on a longer path.
    fn visit(&mut self, term: &Term<'_>, is_end: bool) {
        let mut is_step = false;
        match &term.kind {
            TermKind::Now => self.now = true,
            TermKind::Document(place::CALLER, _) => self.caller = true,
            TermKind::Document(record @ place::RECORDS.., _) => {
                self.lookups |= 1 << (record - place::RECORDS)
            }
            TermKind::Member(member) => {
                let unguarded = member.optional.iter().filter(|path| !self.present.contains(path));
                add(&mut self.unguarded, unguarded.cloned());
                add(&mut self.paths, member.paths.iter().filter(|_| is_end).cloned());
                is_step = true;
            }
            TermKind::Function(Function::Marks) => self.marks = true,
            TermKind::Binary(Binary::Index, _) | TermKind::Function(Function::OptionalIndex) => {
                is_step = true;
            }
            TermKind::Binary(Binary::In, _) => add(&mut self.paths, present_if(term, true)),
            _ => {}
        }
        add(&mut self.paths, term.known.paths().filter(|_| is_end));

        let before = self.present.len();
        // Logic is commutative, so a test protects the parts on both sides of it.
        if let TermKind::Logic(logic) = term.kind {
            self.present.extend(present_if(term, logic == Control::All));
        }
        for (index, part) in term.parts.iter().enumerate() {
            let outer = self.present.len();
            match (&term.kind, index) {
                (TermKind::Choice, 1 | 2) => {
                    self.present.extend(present_if(&term.parts[0], index == 1))
                }
                (TermKind::Map(_) | TermKind::Filter(_) | TermKind::Quantify(..), 1) => {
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

/// The list in the arguments for each of whose items `term` has one.
pub(super) fn followed_list(term: &Term<'_>) -> Option<FieldPath> {
    match (&term.kind, term.known.places.as_slice()) {
        (TermKind::Map(_) | TermKind::Entries(_), _) => followed_list(&term.parts[0]),
        (TermKind::Member(_), [place]) if !place.path.contains(&Segment::Any) => {
            let is_list = term.known.kinds.meets(super::types::LIST) && !term.known.schemaless;
            is_list.then(|| place.path.clone())
        }
        _ => None,
    }
}

fn add(paths: &mut Vec<FieldPath>, more: impl IntoIterator<Item = FieldPath>) {
    for path in more {
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
}

/// The paths that are present whenever `condition` is `truth`.
fn present_if(condition: &Term<'_>, truth: bool) -> Vec<FieldPath> {
    match (&condition.kind, condition.parts.as_slice()) {
        (TermKind::Member(member), _) if member.presence && truth => member.paths.clone(),
        (TermKind::Binary(Binary::In, _), [key, object]) if truth => {
            let named = |name: &str| Segment::Name(name.into());
            let inside = |path: FieldPath| Some([path, vec![named(key.as_text()?)]].concat());
            let is_object = object.known.kinds.meets(super::types::MAP);
            object.known.paths().filter(|_| is_object).filter_map(inside).collect()
        }
        (TermKind::Unary(Unary::Not), [inner]) => present_if(inner, !truth),
        (TermKind::Logic(logic), parts) => {
            let each = parts.iter().map(|part| present_if(part, truth));
            if (*logic == Control::All) == truth {
                return each.flatten().collect();
            }
            let shared = |mut a: Vec<FieldPath>, b: Vec<FieldPath>| {
                a.retain(|path| b.contains(path));
                a
            };
            each.reduce(shared).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// The paths that the filters of `range` have found present.
fn present_in_items(range: &Term<'_>) -> Vec<FieldPath> {
    match (&range.kind, range.parts.as_slice()) {
        (TermKind::Filter(_), [inner, condition]) => {
            [present_in_items(inner), present_if(condition, true)].concat()
        }
        (TermKind::Map(_), [inner, _]) => present_in_items(inner),
        _ => Vec::new(),
    }
}
