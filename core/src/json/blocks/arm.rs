//! Blocks in the registers of NEON.

use core::arch::aarch64::*;

use super::{Block, ROWS};

#[derive(Clone, Copy)]
pub(super) struct Neon(uint8x16x4_t);

#[inline(always)]
pub(super) fn last_state(columns: &[[u8; 16]; 128], start: u8, text: &[u8]) -> Option<u8> {
    // SAFETY: the target has NEON, and each load reads exactly a column.
    unsafe {
        let mut state = vdup_n_u8(start);
        for &byte in text {
            state = vqtbl1_u8(vld1q_u8(columns.get(usize::from(byte))?.as_ptr()), state);
        }
        Some(vget_lane_u8::<0>(state))
    }
}

impl Neon {
    /// A bit for each byte that `test` sets. Adding neighbours three times packs them.
    #[inline(always)]
    fn mask(self, test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
        // SAFETY: the target has NEON.
        unsafe {
            let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
            let (uint8x16x4_t(a, b, c, d), bits) = (self.0, |part| vandq_u8(test(part), weights));
            let fours = vpaddq_u8(vpaddq_u8(bits(a), bits(b)), vpaddq_u8(bits(c), bits(d)));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
        }
    }
}

impl Block for Neon {
    #[inline(always)]
    unsafe fn load(bytes: &[u8; 64]) -> Self {
        // SAFETY: the target has NEON, and the load reads exactly `bytes`.
        Self(unsafe { vld1q_u8_x4(bytes.as_ptr()) })
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        // SAFETY: the target has NEON.
        self.mask(|part| unsafe { vceqq_u8(part, vdupq_n_u8(byte)) })
    }

    #[inline(always)]
    fn less(self, byte: i8) -> u64 {
        // SAFETY: the target has NEON.
        self.mask(|part| unsafe { vcltq_s8(vreinterpretq_s8_u8(part), vdupq_n_s8(byte)) })
    }

    #[inline(always)]
    fn among(self, table: &[u8; 16]) -> u64 {
        // SAFETY: the target has NEON, and each load reads exactly its table.
        self.mask(|part| unsafe {
            let entry = vqtbl1q_u8(vld1q_u8(table.as_ptr()), vandq_u8(part, vdupq_n_u8(15)));
            vtstq_u8(entry, vqtbl1q_u8(vld1q_u8(ROWS.as_ptr()), vshrq_n_u8::<4>(part)))
        })
    }
}
