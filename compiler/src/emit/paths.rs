//! Writes paths into the arguments.

use argwall_core::image::layout::{self, Ref, U32};

use super::guarded::GuardSegment;
use super::writer::Writer;
use crate::policy::Segment;

pub(super) fn segments(
    writer: &mut Writer,
    segments: impl IntoIterator<Item = GuardSegment>,
) -> Ref {
    let segment = |step: GuardSegment| {
        let (name, index) = match step {
            GuardSegment::Written(Segment::Name(name)) => (writer.text(&name), layout::ANY_CHILD),
            // JavaScript reads `a[0]` of an object too.
            GuardSegment::Written(Segment::Index(index)) => {
                (writer.text(&index.to_string()), index)
            }
            GuardSegment::Written(Segment::Any) => (Ref::NONE, layout::ANY_CHILD),
            GuardSegment::Items => (Ref::NONE, layout::ANY_ITEM),
        };
        layout::Segment { name, index: U32::new(index) }
    };
    let segments: Vec<_> = segments.into_iter().map(segment).collect();
    writer.list(&segments)
}

pub(super) fn path(writer: &mut Writer, path: &[Segment]) -> Ref {
    segments(writer, path.iter().cloned().map(GuardSegment::Written))
}
