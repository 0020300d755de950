//! Arguments that were accepted as sent, and are parsed only if something reads them.
//!
//! A value may be copied, and read by many threads. So all that changes lies in the workspace, behind
//! a [`OnceLock`], and the value only points there.

use core::mem::MaybeUninit;
use std::sync::OnceLock;

use argwall_core::json::Json;

use crate::boundary::{Handle, StatusResult};
use crate::status::argwall_status::ARGWALL_BAD_ARGUMENT;

pub(crate) struct DeferredArguments {
    parsed: OnceLock<Option<Json<'static>>>,
    text: &'static [u8],
    /// The rest of the workspace, which only the one who fills `parsed` may write.
    memory: *mut [u32],
}

/// The words at the end of a workspace that hold one, at any alignment.
const WORDS: usize = (size_of::<DeferredArguments>() + align_of::<DeferredArguments>()) / 4;

impl DeferredArguments {
    #[inline(always)]
    pub(crate) fn fits(text: &[u8], memory: &[u32]) -> bool {
        memory.len() >= Json::words_for_accepted(text.len()).saturating_add(WORDS)
    }

    /// Puts one in `memory`, which it [`fits`](Self::fits).
    #[inline(always)]
    pub(crate) fn place(text: &'static [u8], memory: &'static mut [u32]) -> Option<&'static Self> {
        let (memory, end) = memory.split_last_chunk_mut::<WORDS>()?;
        // SAFETY: any bytes are a `MaybeUninit`, and these are never read as words again.
        let (_, room, _) = unsafe { end.align_to_mut::<MaybeUninit<Self>>() };
        Some(room.first_mut()?.write(Self { parsed: OnceLock::new(), text, memory }))
    }

    pub(crate) fn document(&self) -> StatusResult<&Json<'static>> {
        // SAFETY: `memory` was lent for as long as `self`, and the lock runs this at most once.
        let parse = || Json::parse_accepted(self.text, unsafe { &mut *self.memory });
        self.parsed.get_or_init(parse).as_ref().ok_or(ARGWALL_BAD_ARGUMENT)
    }
}

/// The start of an `argwall_value` that stands for such arguments.
#[repr(C)]
pub(crate) struct DeferredValue([usize; 2]);

impl Handle for DeferredValue {
    type Content = &'static DeferredArguments;
    const SEAL: u32 = 0xA2D2_A2D2;
}
