//! The members that the policy reads, and that a server must not be able to read otherwise.

use argwall_core::image::layout::{self, watched_flag};
use foldhash::HashSet;

use super::guarded::shapes_along;
use super::paths;
use super::recursion::PathAutomaton;
use super::writer::ImageWriter;
use crate::field_path::{GuardSegment, Segment};
use crate::schema::{Shape, Types};

/// The objects in which a member is looked for.
pub(super) enum Holders<'a> {
    Path(&'a [GuardSegment]),
    /// Those states from which the member's name leads on.
    Recursive(&'a PathAutomaton),
}

pub(super) struct WatchedField<'a> {
    pub(super) holders: Holders<'a>,
    name: &'a str,
    flags: u8,
}

/// Each named step of each path, once. With a model, whose own reading is checked afterwards, only
/// letter case counts.
pub(super) fn find<'a>(
    root: &Shape<'_>,
    paths: impl Iterator<Item = (&'a [GuardSegment], Option<&'a PathAutomaton>)>,
    has_model: bool,
) -> Vec<WatchedField<'a>> {
    let (mut watched, mut seen, mut automata) =
        (Vec::new(), HashSet::default(), HashSet::default());
    for (path, automaton) in paths {
        let segment = |step: &GuardSegment| match step {
            GuardSegment::Written(segment) => segment.clone(),
            GuardSegment::Items => Segment::Any,
        };
        let shapes = shapes_along(root, &path.iter().map(segment).collect::<Vec<_>>());
        let flags = |at: Option<usize>| {
            let shape = at.and_then(|at| {
                shapes
                    .get(at + 1)
                    .filter(|_| shapes[at].declares(name_of(&path[at]).unwrap_or_default()))
            });
            let types = shape.map_or(Types::NONE, Shape::declared_types);
            let may_spell_null = types.meets(Types::NULL) && types.meets(Types::STRING);
            super::bits([
                (!has_model, watched_flag::IGNORES_SEPARATORS),
                (!has_model && may_spell_null, watched_flag::MAY_SPELL_NULL),
            ])
        };
        let Some(automaton) = automaton else {
            for (at, name) in
                path.iter().enumerate().filter_map(|(at, step)| Some((at, name_of(step)?)))
            {
                if seen.insert(&path[..=at]) {
                    watched.push(WatchedField {
                        holders: Holders::Path(&path[..at]),
                        name,
                        flags: flags(Some(at)),
                    });
                }
            }
            continue;
        };
        let transitions = automaton.states.iter().flat_map(|state| &state.transitions);
        for name in
            transitions.filter(|(_, target)| *target != 0).filter_map(|(step, _)| name_of(step))
        {
            if automata.insert((path, name)) {
                let at = path.iter().rposition(|step| name_of(step) == Some(name));
                watched.push(WatchedField {
                    holders: Holders::Recursive(automaton),
                    name,
                    flags: flags(at),
                });
            }
        }
    }
    watched
}

fn name_of(step: &GuardSegment) -> Option<&str> {
    if let GuardSegment::Written(Segment::Name(name)) = step { Some(name) } else { None }
}

impl WatchedField<'_> {
    pub(super) fn write(&self, writer: &mut ImageWriter) -> layout::Watched {
        let parent = match self.holders {
            Holders::Path(path) => paths::segments(writer, path.iter().cloned()),
            Holders::Recursive(automaton) => paths::recursive(writer, automaton, |_, state| {
                let leads_on = |(step, target): &(GuardSegment, usize)| {
                    *target != 0 && name_of(step) == Some(self.name)
                };
                usize::from(!state.transitions.iter().any(leads_on))
            }),
        };
        let mut compared = self.name.to_owned();
        if self.flags & watched_flag::IGNORES_SEPARATORS != 0 {
            compared.retain(|character| !matches!(character, '_' | '-'));
        }
        layout::Watched {
            parent,
            name: writer.text(self.name),
            lower: writer.text(&recased(&compared, char::to_lowercase)),
            upper: writer.text(&recased(&compared, char::to_uppercase)),
            flags: self.flags,
        }
    }
}

/// `name` with each character in another case, where that is one character too.
fn recased<I: ExactSizeIterator<Item = char>>(name: &str, recase: impl Fn(char) -> I) -> String {
    let one = |old| Some(recase(old)).filter(|new| new.len() == 1).and_then(|mut new| new.next());
    name.chars().map(|old| one(old).unwrap_or(old)).collect()
}
