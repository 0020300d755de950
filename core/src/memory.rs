//! Divides lent words into typed parts, and takes parts of bytes.

use bytemuck::Pod;

/// Takes the next part off the front of `memory`; it is empty if too little is left.
#[inline]
pub(crate) fn take_mut<'a, T: Pod>(memory: &mut &'a mut [u32], words: usize) -> &'a mut [T] {
    bytemuck::try_cast_slice_mut(memory.split_off_mut(..words).unwrap_or_default())
        .unwrap_or_default()
}

#[inline]
pub(crate) fn take<'a, T: Pod>(memory: &mut &'a [u32], words: usize) -> &'a [T] {
    bytemuck::try_cast_slice(memory.split_off(..words).unwrap_or_default()).unwrap_or_default()
}

/// Those of the bytes from `start` up to `end` that there are. On a device, a call takes less code
/// than the tests.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline(always))]
pub(crate) fn part(bytes: &[u8], start: usize, end: usize) -> &[u8] {
    let end = end.min(bytes.len());
    // Built for size, `get` would test its own result for null.
    #[allow(clippy::indexing_slicing, reason = "both bounds are clamped, and no panic is linked")]
    &bytes[start.min(end)..end]
}

/// The bytes from `start` on.
#[inline(always)]
pub(crate) fn rest(bytes: &[u8], start: usize) -> &[u8] {
    part(bytes, start, bytes.len())
}

/// The room from `start` on.
#[cfg(feature = "device")]
#[inline(never)]
pub(crate) fn rest_mut(room: &mut [u8], start: usize) -> &mut [u8] {
    room.get_mut(start..).unwrap_or_default()
}

/// `unwrap_or`, as a branch. That is fewer instructions than a choice, and nothing waits for its test.
#[inline(always)]
pub(crate) fn or_rarely<T>(found: Option<T>, otherwise: T) -> T {
    found.unwrap_or_else(|| {
        core::hint::cold_path();
        otherwise
    })
}
