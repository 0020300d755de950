//! The vector code in the loop of the one-pass check, which is built once for each kind.

#![allow(unsafe_code, reason = "vector loads and intrinsics")]

use crate::json::scan::StopBytes;

/// The bytes that are read at once.
pub(super) const STRIDE: usize = 32;

/// Holding one proves that the processor has the instructions that it uses.
pub(super) trait Vectors: Copy {
    /// A bit for each byte that is [`StopBytes::NotPlain`] and ASCII.
    fn stops(self, bytes: &[u8; STRIDE]) -> u32;

    /// Zero only if all the bytes are ASCII.
    fn non_ascii(self, bytes: &[u8; STRIDE]) -> u32;

    /// How many of the first bytes are no [`stops`](Self::stops).
    #[inline(always)]
    fn text_length(self, bytes: &[u8; STRIDE]) -> usize {
        self.stops(bytes).trailing_zeros() as usize
    }

    /// The same, if a quote comes after them.
    #[inline(always)]
    fn quoted_length(self, bytes: &[u8; STRIDE]) -> Option<usize> {
        let length = self.text_length(bytes);
        (bytes.get(length) == Some(&b'"')).then_some(length)
    }

    /// A bit for each of the first bytes that are the same in both, and none for the next.
    fn shared(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> u32;

    /// How many those are.
    #[inline(always)]
    fn shared_length(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> usize {
        self.shared(a, b).trailing_ones() as usize
    }

    /// Whether `bytes` start with those of `start` that have a bit in `mask`, which are at least four.
    #[cfg(has_blocks)]
    #[inline(always)]
    fn starts_with(self, bytes: &[u8; STRIDE], start: &[u8; STRIDE], mask: u32) -> bool {
        // A wrong guess shows in four bytes far sooner than in a vector.
        bytes.first_chunk::<4>() == start.first_chunk() && !self.shared(bytes, start) & mask == 0
    }

    /// Runs `work` in a function of its own. The other methods are quick only if inlined there. What
    /// it captured would be passed in memory, so it is given arguments.
    fn apart<A, B, C, D, T>(self, a: A, b: B, c: C, d: D, work: impl FnOnce(A, B, C, D) -> T) -> T;
}

/// What every processor of the target has.
#[derive(Clone, Copy)]
pub(super) struct Baseline;

// Nearly every x86-64 processor has AVX2, so there these are kept small.
impl Vectors for Baseline {
    #[cfg_attr(target_arch = "x86_64", inline(never))]
    #[cfg_attr(not(target_arch = "x86_64"), inline(always))]
    fn stops(self, bytes: &[u8; STRIDE]) -> u32 {
        let bytes = bytes.map(|byte| byte.min(0x7F));
        let [low, high] = bytemuck::cast_ref::<_, [[u8; 16]; 2]>(&bytes);
        StopBytes::NotPlain.mask(low) | StopBytes::NotPlain.mask(high) << 16
    }

    #[inline(always)]
    fn non_ascii(self, bytes: &[u8; STRIDE]) -> u32 {
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
        words.fold(0, |all, word| all | word) & 0x8080_8080
    }

    #[cfg_attr(target_arch = "x86_64", inline(never))]
    #[cfg_attr(not(target_arch = "x86_64"), inline(always))]
    fn shared(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> u32 {
        let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
        let differences = words.map(|(&a, &b)| u64::from_le_bytes(a) ^ u64::from_le_bytes(b));
        let first = differences.enumerate().find(|&(_, difference)| difference != 0);
        first.map_or(u32::MAX, |(word, bits)| {
            !u32::MAX.wrapping_shl(8 * word as u32 + bits.trailing_zeros() / 8)
        })
    }

    #[inline(never)]
    fn apart<A, B, C, D, T>(self, a: A, b: B, c: C, d: D, work: impl FnOnce(A, B, C, D) -> T) -> T {
        work(a, b, c, d)
    }
}

#[cfg(all(has_blocks, target_arch = "x86_64"))]
pub(super) use x86::Avx2;

#[cfg(all(has_blocks, target_arch = "x86_64"))]
mod x86 {
    use core::arch::x86_64::*;

    use super::{STRIDE, Vectors};

    /// AVX2, with BMI1, BMI2 and POPCNT.
    #[derive(Clone, Copy)]
    pub(in crate::fast) struct Avx2(());

    impl Avx2 {
        #[inline(always)]
        pub(in crate::fast) fn detect() -> Option<Self> {
            crate::json::blocks::has_avx2::get().then_some(Self(()))
        }
    }

    impl Vectors for Avx2 {
        /// The next token waits for the length, so that comes from one comparison. The rest only
        /// decides a branch.
        #[inline(always)]
        fn quoted_length(self, bytes: &[u8; STRIDE]) -> Option<usize> {
            // SAFETY: `self` exists, so the processor has AVX2; the load reads exactly `bytes`.
            let quotes = unsafe {
                let bytes = _mm256_loadu_si256(bytes.as_ptr().cast());
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'"' as i8)))
            };
            let stops = self.stops(bytes);
            let is_first = stops & stops.wrapping_neg() & quotes.cast_unsigned() != 0;
            is_first.then(|| quotes.trailing_zeros() as usize)
        }

        #[inline(always)]
        fn stops(self, bytes: &[u8; STRIDE]) -> u32 {
            // SAFETY: `self` exists, so the processor has AVX2; the load reads exactly `bytes`.
            unsafe {
                let bytes = _mm256_loadu_si256(bytes.as_ptr().cast());
                // As in `json::scan`, flipping one bit puts the quote just above the controls.
                let flips = _mm256_set1_epi8(0x82_u8 as i8);
                let least = _mm256_set1_epi8(0xA1_u8 as i8);
                let stops = _mm256_or_si256(
                    _mm256_cmpgt_epi8(least, _mm256_xor_si256(bytes, flips)),
                    _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8)),
                );
                _mm256_movemask_epi8(stops).cast_unsigned()
            }
        }

        #[inline(always)]
        fn non_ascii(self, bytes: &[u8; STRIDE]) -> u32 {
            // SAFETY: `self` exists, so the processor has AVX2; the load reads exactly `bytes`.
            unsafe {
                _mm256_movemask_epi8(_mm256_loadu_si256(bytes.as_ptr().cast())).cast_unsigned()
            }
        }

        #[inline(always)]
        fn shared(self, a: &[u8; STRIDE], b: &[u8; STRIDE]) -> u32 {
            // SAFETY: `self` exists, so the processor has AVX2; the loads read exactly `a` and `b`.
            unsafe {
                let a = _mm256_loadu_si256(a.as_ptr().cast());
                let b = _mm256_loadu_si256(b.as_ptr().cast());
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)).cast_unsigned()
            }
        }

        #[inline(always)]
        fn apart<A, B, C, D, T>(
            self,
            a: A,
            b: B,
            c: C,
            d: D,
            work: impl FnOnce(A, B, C, D) -> T,
        ) -> T {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn with_features<A, B, C, D, T>(
                a: A,
                b: B,
                c: C,
                d: D,
                work: impl FnOnce(A, B, C, D) -> T,
            ) -> T {
                work(a, b, c, d)
            }
            // The compiler never inlines a function into one that lacks its features.
            #[inline(never)]
            fn without_features<A, B, C, D, T>(
                _: Avx2,
                a: A,
                b: B,
                c: C,
                d: D,
                work: impl FnOnce(A, B, C, D) -> T,
            ) -> T {
                // SAFETY: an `Avx2` exists, so the processor has every feature that is enabled.
                unsafe { with_features(a, b, c, d, work) }
            }
            without_features(self, a, b, c, d, work)
        }
    }

    #[cfg(test)]
    #[test]
    fn both_kinds_agree_with_scalar_code() {
        fn test(vectors: impl Vectors) {
            for (at, byte) in (0..STRIDE).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let (plain, mut bytes) = ([b'a'; STRIDE], [b'a'; STRIDE]);
                bytes[at] = byte;
                let length = |stops: bool| if stops { at } else { STRIDE };
                assert_eq!(vectors.non_ascii(&bytes) == 0, byte.is_ascii());
                let ends_text = byte < 0x80 && super::StopBytes::NotPlain.holds(byte);
                assert_eq!(vectors.text_length(&bytes), length(ends_text));
                assert_eq!(vectors.shared_length(&plain, &bytes), length(byte != b'a'));
                bytes[STRIDE - 1] = b'"';
                let quoted = match at {
                    _ if at == STRIDE - 1 || !ends_text => Some(STRIDE - 1),
                    _ => (byte == b'"').then_some(at),
                };
                assert_eq!(vectors.quoted_length(&bytes), quoted);
            }
        }
        test(super::Baseline);
        Avx2::detect().into_iter().for_each(test);
    }
}
