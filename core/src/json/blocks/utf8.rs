//! Checks UTF-8 with AVX-512, which simdutf8 does not use.
//!
//! The method is Keiser and Lemire's: nearly every fault shows in a byte's two halves and the high
//! half of the next, so three tables give each fault a bit and their intersection finds it.

use core::arch::x86_64::*;

const ANY: u16 = u16::MAX;
const ASCII: u16 = 0x00FF;
const CONTINUATION: u16 = 0x0F00;
const LEAD: u16 = 0xF000;

/// For each fault, a bit for each value that its three halves can have.
const FAULTS: [[u16; 3]; 8] = [
    [LEAD, ANY, !CONTINUATION],
    [ASCII, ANY, CONTINUATION],
    // Spelt with more bytes than it needs.
    [1 << 0xC, 0b11, CONTINUATION],
    [1 << 0xE, 1, 0b11 << 8],
    // A surrogate.
    [1 << 0xE, 1 << 0xD, 0b11 << 0xA],
    // Past U+10FFFF, or for `F0` too many bytes again.
    [1 << 0xF, ANY << 4, 0b111 << 9],
    [1 << 0xF, ANY << 5 | 1, 1 << 8],
    // This is right for a character's third and fourth bytes, and only for those.
    [CONTINUATION, ANY, CONTINUATION],
];

#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
const fn table(half: usize) -> __m512i {
    let (mut bytes, mut at) = ([0_u8; 64], 0);
    while at < 64 * FAULTS.len() {
        let (byte, fault) = (at % 64, at / 64);
        bytes[byte] |= ((FAULTS[fault][half] >> (byte % 16) & 1) as u8) << fault;
        at += 1;
    }
    // SAFETY: any 64 bytes are a vector.
    unsafe { core::mem::transmute::<[u8; 64], __m512i>(bytes) }
}

#[target_feature(enable = "avx512bw,avx512f,bmi2")]
pub(super) fn is_utf8(text: &[u8]) -> bool {
    let (blocks, rest) = text.as_chunks::<64>();
    let (mut before, mut faults) = (_mm512_setzero_si512(), _mm512_setzero_si512());
    // SAFETY: the unaligned load reads exactly `bytes`.
    let load = |bytes: &[u8; 64]| unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) };
    // ASCII is passed over only in long runs, since a test for each block would be mispredicted.
    let (runs, others) = blocks.as_chunks::<8>();
    for run in runs {
        let all = run.iter().fold(before, |all, bytes| _mm512_or_si512(all, load(bytes)));
        if _mm512_movepi8_mask(all) != 0 {
            for block in run.iter().map(load) {
                (before, faults) = (block, _mm512_or_si512(faults, faults_in(before, block)));
            }
        }
    }
    for block in others.iter().map(load) {
        (before, faults) = (block, _mm512_or_si512(faults, faults_in(before, block)));
    }
    // At least one zero follows the text, and shows a character that is cut off.
    // SAFETY: the mask has a bit only for the bytes of `rest`.
    let last = unsafe { _mm512_maskz_loadu_epi8(!(u64::MAX << rest.len()), rest.as_ptr().cast()) };
    let faults = _mm512_or_si512(faults, faults_in(before, last));
    _mm512_test_epi64_mask(faults, faults) == 0
}

#[target_feature(enable = "avx512bw,avx512f")]
#[inline]
fn faults_in(before: __m512i, block: __m512i) -> __m512i {
    let all = |byte: u8| _mm512_set1_epi8(byte as i8);
    let look_up = |table, bytes| _mm512_shuffle_epi8(table, _mm512_and_si512(bytes, all(15)));
    let lanes_before = _mm512_alignr_epi32::<12>(block, before);
    let previous = _mm512_alignr_epi8::<15>(block, lanes_before);
    let in_pairs = _mm512_and_si512(
        _mm512_and_si512(
            look_up(const { table(0) }, _mm512_srli_epi16::<4>(previous)),
            look_up(const { table(1) }, previous),
        ),
        look_up(const { table(2) }, _mm512_srli_epi16::<4>(block)),
    );
    // Each difference keeps its top bit only for the lead of a character that is long enough.
    let is_third = _mm512_subs_epu8(_mm512_alignr_epi8::<14>(block, lanes_before), all(0x60));
    let is_fourth = _mm512_subs_epu8(_mm512_alignr_epi8::<13>(block, lanes_before), all(0x70));
    _mm512_xor_si512(in_pairs, _mm512_and_si512(_mm512_or_si512(is_third, is_fourth), all(0x80)))
}

#[cfg(test)]
#[test]
fn it_agrees_with_the_standard_library_across_lanes_blocks_and_the_end() {
    let edges = [0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC2, 0xE0, 0xF0, 0xFF];
    for (first, second) in (0x7F..=0xFF).flat_map(|first| edges.map(|second| (first, second))) {
        for (third, fourth) in
            edges.into_iter().flat_map(|third| [0x41, 0x80].map(|it| (third, it)))
        {
            for at in [0, 13, 14, 15, 60, 61, 62, 63, 509, 511, 1022] {
                let mut text = [b'a'; 1100];
                text[at..at + 4].copy_from_slice(&[first, second, third, fourth]);
                for text in [1, 2, 3, 4, 1100 - at].map(|length| &text[..at + length]) {
                    assert_eq!(super::is_utf8(text), str::from_utf8(text).is_ok(), "{text:x?}");
                }
            }
        }
    }
}
