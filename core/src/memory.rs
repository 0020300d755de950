//! Divides lent words into typed parts.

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
