//! Finds the end of a run of plain string bytes, sixteen at a time.
//!
//! A byte is plain if it is printable ASCII other than `"` and `\`. This is the only module with
//! `unsafe` code.

/// The index of the first byte at or after `from` that is not plain, or `text.len()`.
#[inline(always)]
pub fn plain_run_end(text: &[u8], from: usize) -> usize {
    cfg_select! {
        any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
        ) => { simd::plain_run_end(text, from) }
        _ => { plain_run_end_scalar(text, from) }
    }
}

/// A bit for each byte that is not plain.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub(super) fn stops_in_block(block: &[u8; 64]) -> u64 {
    block.as_chunks().0.iter().rev().fold(0, |stops, part| stops << 16 | simd::stops(part))
}

/// The twin of [`plain_run_end`] for every target.
#[inline]
pub fn plain_run_end_scalar(text: &[u8], from: usize) -> usize {
    let is_plain = |byte: &u8| matches!(byte, 0x20..0x80) && !matches!(byte, b'"' | b'\\');
    let rest = text.get(from..).unwrap_or_default();
    rest.iter().position(|byte| !is_plain(byte)).map_or(text.len(), |run| from + run)
}

#[cfg(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
))]
#[allow(unsafe_code, reason = "vector loads and intrinsics")]
mod simd {
    #[inline(always)]
    pub(super) fn plain_run_end(text: &[u8], mut from: usize) -> usize {
        // One comparison for each block, where `get` would make two.
        while from < text.len().saturating_sub(15) {
            // SAFETY: sixteen bytes of `text` start at `from`, and an array of bytes has no alignment.
            let stops = stops(unsafe { &*text.as_ptr().add(from).cast() });
            if stops != 0 {
                return from + (stops.trailing_zeros() / BITS_PER_BYTE) as usize;
            }
            from += 16;
        }
        match text.last_chunk() {
            // The last block overlaps bytes before `from`; the shift drops them.
            Some(block) if from < text.len() => {
                let stops = stops(block) >> ((from + 16 - text.len()) as u32 * BITS_PER_BYTE);
                text.len().min(from + (stops.trailing_zeros() / BITS_PER_BYTE) as usize)
            }
            _ => super::plain_run_end_scalar(text, from),
        }
    }

    const BITS_PER_BYTE: u32 = if cfg!(target_arch = "x86_64") { 1 } else { 4 };

    /// A mask of the bytes that are not plain. One signed comparison catches both control
    /// characters and bytes above 0x7F.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn stops(block: &[u8; 16]) -> u64 {
        use core::arch::x86_64::*;
        // SAFETY: the target has SSE2, and the unaligned load reads exactly `block`.
        unsafe {
            let bytes = _mm_loadu_si128(block.as_ptr().cast());
            let quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'"' as i8));
            let backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
            let others = _mm_cmplt_epi8(bytes, _mm_set1_epi8(0x20));
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), others)) as u32 as u64
        }
    }

    #[cfg(target_arch = "aarch64")]
    #[inline(always)]
    fn stops(block: &[u8; 16]) -> u64 {
        use core::arch::aarch64::*;
        // SAFETY: the target has NEON, and the load reads exactly `block`.
        unsafe {
            let bytes = vld1q_u8(block.as_ptr());
            let quotes = vceqq_u8(bytes, vdupq_n_u8(b'"'));
            let backslashes = vceqq_u8(bytes, vdupq_n_u8(b'\\'));
            let others = vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8(0x20));
            let all = vorrq_u8(vorrq_u8(quotes, backslashes), others);
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(vreinterpretq_u16_u8(all))))
        }
    }
}
