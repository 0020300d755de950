//! The same scan, built once more for a small call whose members are all scalars.
//!
//! Many calls are such, and setting up would be half of their cost. This build has no stack, keeps no
//! hashes or sites, and gives up where it would need them. The [`Scanner`] is never passed to a
//! function that is not inlined, so it lives in registers.

use super::{Cursor, OpenContainer, Scanner};
use crate::fast::distinct::NearHashes;
use crate::fast::record::Recorder;
use crate::fast::vectors::Vectors;
use crate::fast::windows::Tail;
use crate::image::layout::ToolRecord;
use crate::image::{Image, Tool};
use crate::image::plan::{Container, Plan};

struct FlatCall;

impl Recorder for FlatCall {
    const IS_FLAT: bool = true;
}

/// True only if the general scan would find no faults in `text`, for a tool that is
/// [`FLAT`](crate::image::layout::tool_flag::FLAT).
#[inline(always)]
pub(in crate::fast) fn accepts(vectors: impl Vectors, image: Image<'_>, record: &ToolRecord, text: &[u8]) -> bool {
    vectors.apart(
        image,
        record,
        text,
        (),
        #[inline(always)]
        move |image, record, text, ()| scan(vectors, &Tool { image, record }, text) == Some(0),
    )
}

#[inline(always)]
fn scan(vectors: impl Vectors, tool: &Tool<'_>, text: &[u8]) -> Option<u64> {
    let plan: &Plan = tool.image.record(tool.record.plan).ok()?;
    let object: &Container = tool.image.record(plan.object).ok()?;
    let (mut tail, mut near, mut scratch, mut recorder) =
        (Tail::EMPTY, NearHashes::new(), (), FlatCall);
    tail.fill(text);
    let mut scanner = Scanner::new(tool, text, (&mut near, &mut scratch), &mut recorder);
    let cursor = &mut Cursor::new(text, &tail, 0)?;
    (cursor.window()[0] == b'{').then(|| cursor.skip(1))??;
    let frame = &mut OpenContainer::new(object, object, 0, (b'}', 1));
    if scanner.has_children(vectors, frame, cursor)? {
        scanner.children(vectors, frame, cursor)?.is_none().then_some(())?;
    }
    let faults = scanner.close(frame)?;
    (scanner.is_at_end(cursor.offset()) && scanner.is_utf8()).then_some(faults)
}
