//! Blocks in the registers of AVX2 and AVX-512.

use core::arch::x86_64::*;

use super::{Block, Escapes, ROWS, chunk_at};

pub(crate) mod has_avx2 {
    cpufeatures::new!(features, "avx2", "bmi1", "bmi2", "popcnt");
    pub(crate) use features::get;
}

/// Processors with VBMI2 are those that do not slow down for the wide registers.
pub(super) mod has_avx512 {
    cpufeatures::new!(features, "avx512bw", "avx512f", "avx512vbmi2", "bmi1", "bmi2", "popcnt");
    pub(crate) use features::get;
}

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256i, __m256i);

/// The top bit of each byte of what `$test` makes of each half.
macro_rules! both {
    ($block:expr, |$half:ident| $test:expr) => {{
        let ($half, second) = ($block.0, $block.1);
        let first = _mm256_movemask_epi8($test) as u32;
        let $half = second;
        u64::from(first) | u64::from(_mm256_movemask_epi8($test) as u32) << 32
    }};
}

#[target_feature(enable = "avx2")]
pub(super) fn last_state(columns: &[[u8; 16]; 128], start: u8, text: &[u8]) -> Option<u8> {
    let mut state = _mm_cvtsi32_si128(start.into());
    for &byte in text {
        let column = columns.get(usize::from(byte))?;
        // SAFETY: the unaligned load reads exactly `column`.
        state = _mm_shuffle_epi8(unsafe { _mm_loadu_si128(column.as_ptr().cast()) }, state);
    }
    Some(_mm_cvtsi128_si32(state) as u8)
}

impl Block for Avx2 {
    #[inline(always)]
    unsafe fn load(bytes: &[u8; 64]) -> Self {
        let first = bytes.as_ptr().cast::<__m256i>();
        // SAFETY: the processor has AVX2, and the two unaligned loads read exactly `bytes`.
        unsafe { Self(_mm256_loadu_si256(first), _mm256_loadu_si256(first.add(1))) }
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX2.
        unsafe { both!(self, |half| _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8))) }
    }

    #[inline(always)]
    fn less(self, byte: i8) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX2.
        unsafe { both!(self, |half| _mm256_cmpgt_epi8(_mm256_set1_epi8(byte), half)) }
    }

    #[inline(always)]
    fn among(self, table: &[u8; 16]) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX2; each load reads exactly its table.
        unsafe {
            let table = _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast()));
            let rows = _mm256_broadcastsi128_si256(_mm_loadu_si128(ROWS.as_ptr().cast()));
            !both!(self, |half| {
                let high = _mm256_and_si256(_mm256_srli_epi16::<4>(half), _mm256_set1_epi8(15));
                let row = _mm256_shuffle_epi8(rows, high);
                let found = _mm256_and_si256(_mm256_shuffle_epi8(table, half), row);
                _mm256_cmpeq_epi8(found, _mm256_setzero_si256())
            })
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512i);

#[target_feature(enable = "avx512bw,avx512f,avx512vbmi2,bmi1,bmi2,popcnt")]
pub(super) fn unescape_letters(
    content: &mut [u8],
    mut at: usize,
    mut written: usize,
) -> (usize, usize) {
    while let Some(bytes) = chunk_at(content, at).filter(|_| written <= at) {
        // SAFETY: this function runs only where the processor has AVX-512.
        let block = unsafe { Avx512::load(bytes) };
        let (backslashes, mut escapes) = (block.equal(b'\\'), Escapes::default());
        let letters = escapes.letters(backslashes);
        // Only whole escapes are taken, so each block starts afresh.
        let units = (letters & block.equal(b'u')) >> 1;
        let length = (units | escapes.carry << 63).trailing_zeros();
        let kept = !(backslashes & !letters) & !u64::MAX.unbounded_shl(length);
        let mut decoded = block.0;
        for (letter, byte) in [(b'n', b'\n'), (b't', b'\t'), (b'r', b'\r'), (b'b', 8), (b'f', 12)] {
            decoded = _mm512_mask_set1_epi8(decoded, letters & block.equal(letter), byte as i8);
        }
        let (packed, count) = (_mm512_maskz_compress_epi8(kept, decoded), kept.count_ones());
        // SAFETY: 64 bytes of `content` start at `at`, and so at `written`, which is no later.
        unsafe {
            let room = content.as_mut_ptr().add(written).cast();
            _mm512_mask_storeu_epi8(room, !u64::MAX.unbounded_shl(count), packed);
        }
        written += count as usize;
        // As a branch, this keeps the next load from waiting for this block.
        if length == 64 {
            at += 64;
            continue;
        }
        core::hint::cold_path();
        at += length as usize;
        if units != 0 {
            break;
        }
    }
    (at, written)
}

impl Block for Avx512 {
    #[inline(always)]
    unsafe fn load(bytes: &[u8; 64]) -> Self {
        // SAFETY: the processor has AVX-512, and the unaligned load reads exactly `bytes`.
        Self(unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) })
    }

    #[inline(always)]
    unsafe fn load_last(rest: &[u8]) -> Option<Self> {
        let mask = (1..64).contains(&rest.len()).then(|| !(u64::MAX << rest.len()))?;
        // SAFETY: the processor has AVX-512, and the mask has a bit only for the bytes of `rest`.
        Some(Self(unsafe { _mm512_maskz_loadu_epi8(mask, rest.as_ptr().cast()) }))
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX-512.
        unsafe { _mm512_cmpeq_epi8_mask(self.0, _mm512_set1_epi8(byte as i8)) }
    }

    #[inline(always)]
    fn less(self, byte: i8) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX-512.
        unsafe { _mm512_cmplt_epi8_mask(self.0, _mm512_set1_epi8(byte)) }
    }

    #[inline(always)]
    fn among(self, table: &[u8; 16]) -> u64 {
        // SAFETY: `self` exists, so the processor has AVX-512; each load reads exactly its table.
        unsafe {
            let table = _mm512_broadcast_i32x4(_mm_loadu_si128(table.as_ptr().cast()));
            let rows = _mm512_broadcast_i32x4(_mm_loadu_si128(ROWS.as_ptr().cast()));
            let high = _mm512_and_si512(_mm512_srli_epi16::<4>(self.0), _mm512_set1_epi8(15));
            let row = _mm512_shuffle_epi8(rows, high);
            _mm512_test_epi8_mask(_mm512_shuffle_epi8(table, self.0), row)
        }
    }
}
