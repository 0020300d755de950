//! Text going in, and buffers for text coming out.

use core::ffi::{CStr, c_char};

use argwall_core::json::write;
use argwall_core::{Buffer, reply};

use crate::boundary::{StatusResult, changed, exported, lent, usable_span};
use crate::status::argwall_status::{self, *};

/// Borrowed UTF-8. It need not end in NUL, and a JSON string may hold one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct argwall_text {
    /// NULL for no text.
    pub data: *const c_char,
    /// In bytes.
    pub length: usize,
}

/// Room for output, which is written from the start and followed by a NUL.
#[repr(C)]
pub struct argwall_buffer {
    /// May be NULL if `size` is 0.
    pub data: *mut c_char,
    /// The bytes at `data`.
    pub size: usize,
    /// Set to the bytes written, without the NUL. After `ARGWALL_SHORT_BUFFER` the text is empty,
    /// and a size of `length + 1` is enough.
    pub length: usize,
}

impl argwall_text {
    pub(crate) const NONE: Self = Self { data: core::ptr::null(), length: 0 };

    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr().cast(), length: bytes.len() }
    }

    #[inline(always)]
    pub(crate) unsafe fn bytes<'a>(self) -> StatusResult<&'a [u8]> {
        usable_span(self.data.addr(), self.length, 1)?;
        let data = if self.data.is_null() { core::ptr::dangling() } else { self.data };
        // SAFETY: `data` is not NULL, and leads to `length` bytes.
        Ok(unsafe { core::slice::from_raw_parts(data.cast(), self.length) })
    }

    /// The bytes, which are going into a reply and so must be UTF-8.
    pub(crate) unsafe fn str<'a>(self) -> StatusResult<&'a str> {
        // SAFETY: `data` is NULL, or leads to `length` bytes that outlast `'a`.
        core::str::from_utf8(unsafe { self.bytes() }?).or(Err(ARGWALL_MALFORMED))
    }
}

#[inline(always)]
pub(crate) unsafe fn c_bytes<'a>(string: *const c_char) -> StatusResult<&'a [u8]> {
    // SAFETY: the two have the same precondition.
    if string.is_null() { Err(ARGWALL_NULL) } else { Ok(unsafe { c_bytes_or_none(string) }) }
}

/// # Safety
/// `string` is NULL, or ends in NUL and outlasts `'a`.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) unsafe fn c_bytes_or_none<'a>(string: *const c_char) -> &'a [u8] {
    if string.is_null() {
        return &[];
    }
    // SAFETY: the string ends in NUL, and no byte after that is read.
    unsafe {
        if cfg!(not(target_os = "none")) {
            return CStr::from_ptr(string).to_bytes();
        }
        // Volatile reads are not turned into a call of `strlen`, which takes 220 bytes of newlib.
        let mut length = 0;
        while string.add(length).read_volatile() != 0 {
            length += 1;
        }
        core::slice::from_raw_parts(string.cast(), length)
    }
}

/// An [`argwall_buffer`] whose pointers have been checked.
pub(crate) struct CheckedBuffer<'a> {
    pub(crate) bytes: &'a mut [u8],
    length: &'a mut usize,
}

impl CheckedBuffer<'_> {
    pub(crate) unsafe fn open(buffer: *mut argwall_buffer) -> StatusResult<Self> {
        // SAFETY: the buffer and its bytes are ours to write.
        unsafe {
            let buffer = changed(buffer)?;
            Ok(Self { bytes: lent(buffer.data.cast(), buffer.size)?, length: &mut buffer.length })
        }
    }

    /// Ends a text that needs `length` bytes.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(crate) fn close(self, length: usize) -> StatusResult {
        let fits = length < self.bytes.len();
        *self.length = length;
        *self.bytes.get_mut(if fits { length } else { 0 }).ok_or(ARGWALL_SHORT_BUFFER)? = 0;
        fits.then_some(()).ok_or(ARGWALL_SHORT_BUFFER)
    }

    #[inline(always)]
    pub(crate) fn write(self, write: impl FnOnce(&mut Buffer<'_>)) -> StatusResult {
        let mut text = Buffer::new(self.bytes);
        write(&mut text);
        let length = text.needed();
        self.close(length)
    }
}

/// The text of a NUL-terminated string, or no text for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_text_of(string: *const c_char) -> argwall_text {
    // SAFETY: `string` is NULL or ends in NUL.
    unsafe { c_bytes(string) }.map_or(argwall_text::NONE, argwall_text::of)
}

/// Whether `text` is exactly the NUL-terminated `string`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_text_is(text: argwall_text, string: *const c_char) -> bool {
    // SAFETY: `text` leads to its length in bytes, and `string` is NULL or ends in NUL.
    unsafe { matches!((text.bytes(), c_bytes(string)), (Ok(text), Ok(string)) if text == string) }
}

/// Writes `text` as a JSON string, with its quotes. `ARGWALL_MALFORMED` if it is not UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_write_string(
    text: argwall_text,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `text` is live, and does not overlap the bytes of `out`, which are ours to write.
    exported(|| unsafe {
        let text = text.str()?;
        CheckedBuffer::open(out)?.write(|out| write::string(text.as_bytes(), out))
    })
}

/// Writes the MCP tool result that carries a handler's own `message` to the model as an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_write_error_result(
    message: argwall_text,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `message` is live, and does not overlap the bytes of `out`, which are ours to write.
    exported(|| unsafe {
        let message = message.str()?;
        CheckedBuffer::open(out)?.write(|out| reply::write_error_result(&[message.as_bytes()], out))
    })
}
