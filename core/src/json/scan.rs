//! Finds the bytes of a class, sixteen at a time. This, `blocks` and `fast::vectors` hold the
//! core's only `unsafe` code.

/// A set of bytes that ends some run.
#[derive(Clone, Copy)]
pub enum StopBytes {
    /// All but the *plain* bytes of a string, which are printable ASCII other than `"` and `\`.
    NotPlain,
    /// All but `0` to `9`.
    NotDigit,
    /// All but JSON's white space.
    NotSpace,
    /// A quote, a bracket or a brace.
    Structure,
    /// `\`.
    Backslash,
}

impl StopBytes {
    /// Whether `byte` is in it. This is the twin of the vector code, for every target.
    #[inline(always)]
    pub fn holds(self, byte: u8) -> bool {
        match self {
            Self::NotPlain => !matches!(byte, 0x20..0x80) || matches!(byte, b'"' | b'\\'),
            Self::NotDigit => !byte.is_ascii_digit(),
            Self::NotSpace => !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'),
            Self::Structure => matches!(byte, b'"' | b'[' | b']' | b'{' | b'}'),
            Self::Backslash => byte == b'\\',
        }
    }

    /// A bit for each byte of `block` that is in it.
    #[inline(always)]
    pub fn mask(self, block: &[u8; 16]) -> u32 {
        cfg_select! {
            any(
                all(target_arch = "x86_64", target_feature = "sse2"),
                all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"),
            ) => { vector_mask(self, block) }
            _ => { block.iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(self.holds(byte))) }
        }
    }

    /// The index of its first byte at or after `from`, or `text.len()`.
    #[inline(always)]
    pub fn find(self, text: &[u8], mut from: usize) -> usize {
        if cfg!(any(target_feature = "sse2", target_feature = "neon")) {
            while let Some(block) = chunk_at(text, from) {
                match self.mask(block) {
                    0 => from += 16,
                    mask => return from + mask.trailing_zeros() as usize,
                }
            }
            if let Some(block) = text.last_chunk().filter(|_| from < text.len()) {
                // The last block overlaps bytes before `from`; the shift drops them.
                let mask = (self.mask(block) | 1 << 16) >> (from + 16 - text.len());
                return from + mask.trailing_zeros() as usize;
            }
        }
        while let Some(&byte) = text.get(from) {
            if self.holds(byte) {
                return from;
            }
            from += 1;
        }
        text.len()
    }
}

/// Where a string ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StringEnd {
    /// The offset of the closing quote.
    pub(crate) quote: usize,
    /// The bytes of its escapes, less one for each character that they stand for.
    pub(crate) surplus: usize,
}

impl StringEnd {
    #[inline(always)]
    pub(crate) fn is_escaped(self) -> bool {
        self.surplus != 0
    }
}

/// Where the first byte of a little-endian `word` that is [`StopBytes::NotPlain`] starts, in bits.
#[inline(always)]
pub fn first_not_plain(word: u32) -> Option<u32> {
    // Flipping one bit puts the quote just above the control characters. A subtraction borrows only
    // from the bytes after one that is found.
    let low = (word ^ 0x0202_0202).wrapping_sub(0x2121_2121);
    let backslash = (word ^ 0x5C5C_5C5C).wrapping_sub(0x0101_0101);
    let found = (low | backslash | word) & 0x8080_8080;
    (found != 0).then(|| found.trailing_zeros() - 7)
}

/// The `N` bytes at `at`. It makes one comparison, where `get` would make two.
#[inline(always)]
#[allow(unsafe_code, reason = "it is in every inner loop")]
pub fn chunk_at<const N: usize>(text: &[u8], at: usize) -> Option<&[u8; N]> {
    // SAFETY: `N` bytes of `text` start at `at`, and an array of bytes has no alignment.
    (at < text.len().saturating_sub(N - 1)).then(|| unsafe { &*text.as_ptr().add(at).cast() })
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code, reason = "vector loads and intrinsics")]
#[inline(always)]
fn vector_mask(class: StopBytes, block: &[u8; 16]) -> u32 {
    use core::arch::x86_64::*;
    // SAFETY: the target has SSE2, and the unaligned load reads exactly `block`.
    unsafe {
        let (bytes, all) =
            (_mm_loadu_si128(block.as_ptr().cast()), |byte| _mm_set1_epi8(byte as i8));
        let either = |bytes, a: u8, b: u8| {
            _mm_or_si128(_mm_cmpeq_epi8(bytes, all(a)), _mm_cmpeq_epi8(bytes, all(b)))
        };
        let mask = |found| _mm_movemask_epi8(found) as u32 & 0xFFFF;
        match class {
            // Flipping one bit puts the quote just above the control characters. One signed
            // comparison then catches those, and the bytes above 0x7F.
            StopBytes::NotPlain => mask(_mm_or_si128(
                _mm_cmplt_epi8(_mm_xor_si128(bytes, all(2)), all(0x21)),
                _mm_cmpeq_epi8(bytes, all(b'\\')),
            )),
            // The sum takes the digits to the ten lowest signed values.
            StopBytes::NotDigit => {
                mask(_mm_cmpgt_epi8(_mm_add_epi8(bytes, all(0x80 - b'0')), all(0x89)))
            }
            StopBytes::NotSpace => {
                mask(_mm_or_si128(either(bytes, b' ', b'\n'), either(bytes, b'\r', b'\t'))) ^ 0xFFFF
            }
            StopBytes::Structure => mask(_mm_or_si128(
                either(_mm_or_si128(bytes, all(0x20)), b'{', b'}'),
                _mm_cmpeq_epi8(bytes, all(b'"')),
            )),
            StopBytes::Backslash => mask(_mm_cmpeq_epi8(bytes, all(b'\\'))),
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#[allow(unsafe_code, reason = "vector loads and intrinsics")]
#[inline(always)]
fn vector_mask(class: StopBytes, block: &[u8; 16]) -> u32 {
    use core::arch::aarch64::*;
    // SAFETY: the target has NEON, and the load reads exactly `block`.
    unsafe {
        let bytes = vld1q_u8(block.as_ptr());
        let either = |bytes, a: u8, b: u8| {
            vorrq_u8(vceqq_u8(bytes, vdupq_n_u8(a)), vceqq_u8(bytes, vdupq_n_u8(b)))
        };
        let found = match class {
            // One signed comparison catches both control characters and bytes above 0x7F.
            StopBytes::NotPlain => vorrq_u8(
                either(bytes, b'"', b'\\'),
                vcltq_s8(vreinterpretq_s8_u8(bytes), vdupq_n_s8(0x20)),
            ),
            StopBytes::NotDigit => vcgtq_u8(vsubq_u8(bytes, vdupq_n_u8(b'0')), vdupq_n_u8(9)),
            StopBytes::NotSpace => {
                vmvnq_u8(vorrq_u8(either(bytes, b' ', b'\n'), either(bytes, b'\r', b'\t')))
            }
            StopBytes::Structure => vorrq_u8(
                either(vorrq_u8(bytes, vdupq_n_u8(0x20)), b'{', b'}'),
                vceqq_u8(bytes, vdupq_n_u8(b'"')),
            ),
            StopBytes::Backslash => vceqq_u8(bytes, vdupq_n_u8(b'\\')),
        };
        let bits = vandq_u8(found, vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)));
        let pairs = vzip1q_u8(bits, vextq_u8::<8>(bits, bits));
        vaddvq_u16(vreinterpretq_u16_u8(pairs)).into()
    }
}
