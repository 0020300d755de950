//! Writes paths into the arguments.

use argwall_core::image::layout::{self, Ref, U16, U32, feature};

use super::recursion::{AutomatonState, PathAutomaton};
use super::writer::ImageWriter;
use crate::field_path::{GuardSegment, Segment};

fn segment(writer: &mut ImageWriter, step: &GuardSegment) -> layout::Segment {
    let (name, index) = match step {
        GuardSegment::Written(Segment::Name(name)) => (writer.text(name), layout::ANY_CHILD),
        // JavaScript reads `a[0]` of an object too.
        GuardSegment::Written(Segment::Index(index)) => (writer.text(&index.to_string()), *index),
        GuardSegment::Written(Segment::Any) => (Ref::NONE, layout::ANY_CHILD),
        GuardSegment::Items => (Ref::NONE, layout::ANY_ITEM),
    };
    layout::Segment { name, index: U32::new(index) }
}

pub(super) fn segments(
    writer: &mut ImageWriter,
    segments: impl IntoIterator<Item = GuardSegment>,
) -> Ref {
    let segments: Vec<_> = segments.into_iter().map(|step| segment(writer, &step)).collect();
    writer.list(&segments)
}

pub(super) fn path(writer: &mut ImageWriter, path: &[Segment]) -> Ref {
    segments(writer, path.iter().cloned().map(GuardSegment::Written))
}

/// `left` gives [`layout::PathState::left`], from a state's position and the state.
pub(super) fn recursive(
    writer: &mut ImageWriter,
    automaton: &PathAutomaton,
    left: impl Fn(usize, &AutomatonState) -> usize,
) -> Ref {
    let mut states = Vec::new();
    for (position, state) in automaton.states.iter().enumerate() {
        let transition = |(step, target): &(GuardSegment, usize)| layout::Transition {
            step: segment(writer, step),
            target: U16::new(*target as u16),
        };
        let transitions: Vec<_> = state.transitions.iter().map(transition).collect();
        let left = U16::new(left(position, state) as u16);
        states.push(layout::PathState { transitions: writer.list(&transitions), left });
    }
    writer.features |= feature::RECURSIVE_GUARDS;
    let only =
        layout::Segment { name: writer.list(&states), index: U32::new(layout::RECURSIVE_PATH) };
    writer.list(&[only])
}
