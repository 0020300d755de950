//! What a handler of a device's server answers with.

use core::ffi::{c_char, c_void};

use argwall_core::device::{Scalar, ToolResult};

use crate::boundary::{exported, input};
use crate::status::argwall_status::{self, *};
use crate::text::{c_bytes, c_bytes_or_none};

/// The result of a call, which its handler writes and must not keep. With nothing written, it is a
/// success with no content.
///
/// Text is sent at once. Fields become `structuredContent` and its JSON as text, and have
/// `TOOLS_RESULT_SIZE` bytes; with more, the result is an error that says the tool did run. Every
/// string ends in NUL, is escaped for you, and has U+FFFD for bytes that are not UTF-8.
pub struct argwall_result {
    /// A [`ToolResult`], whose lifetime C cannot name.
    inner: *mut c_void,
    user: *mut c_void,
}

impl argwall_result {
    pub(crate) fn new(inner: &mut ToolResult<'_>, user: *mut c_void) -> Self {
        Self { inner: core::ptr::from_mut(inner).cast(), user }
    }
}

/// Runs `write` on a result and a string. NULL is the empty string.
///
/// # Safety
/// `result` is NULL or the one that the running handler was given, and `text` is NULL or ends in NUL.
#[inline(always)]
unsafe fn write(
    result: *mut argwall_result,
    text: *const c_char,
    write: impl FnOnce(&mut ToolResult<'_>, &[u8]),
) -> argwall_status {
    // SAFETY: while its handler runs, nothing else uses the result that `inner` leads to.
    exported(|| unsafe {
        let inner = input(result)?.inner.cast::<ToolResult<'_>>().as_mut().ok_or(ARGWALL_NULL)?;
        write(inner, c_bytes_or_none(text));
        Ok(())
    })
}

/// The `user` of the server's setup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_user(result: *const argwall_result) -> *mut c_void {
    // SAFETY: `result` is NULL or the running handler's.
    unsafe { input(result) }.map_or(core::ptr::null_mut(), |result| result.user)
}

/// Appends to the text for the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_text(
    result: *mut argwall_result,
    text: *const c_char,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `text` ends in NUL.
    unsafe { write(result, text, |result, text| result.text(text)) }
}

/// Appends `number` to the text, with a point before its last `decimals` digits: 215 and 1 give 21.5.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_number(
    result: *mut argwall_result,
    number: i64,
    decimals: u8,
) -> argwall_status {
    // SAFETY: `result` is the running handler's.
    unsafe { write(result, core::ptr::null(), |result, _| result.decimal(number, decimals)) }
}

/// Makes the result an error, and appends `text`, which should tell the model what to do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_error(
    result: *mut argwall_result,
    text: *const c_char,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `text` ends in NUL.
    unsafe {
        write(result, text, |result, text| {
            result.fail();
            result.text(text);
        })
    }
}

/// Adds a field that is a string, or null if `text` is NULL. In an array, `key` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_add_text(
    result: *mut argwall_result,
    key: *const c_char,
    text: *const c_char,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and the strings are NULL or end in NUL.
    unsafe {
        write(result, key, |result, key| {
            result.field(key, c_bytes(text).map_or(Scalar::Null, Scalar::Text))
        })
    }
}

/// Adds a field that is a number, as `argwall_result_number` spells it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_add_number(
    result: *mut argwall_result,
    key: *const c_char,
    number: i64,
    decimals: u8,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `key` is NULL or ends in NUL.
    unsafe {
        write(result, key, |result, key| result.field(key, Scalar::Decimal(number, decimals)))
    }
}

/// Adds a field that is a boolean.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_add_bool(
    result: *mut argwall_result,
    key: *const c_char,
    truth: bool,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `key` is NULL or ends in NUL.
    unsafe { write(result, key, |result, key| result.field(key, Scalar::Boolean(truth))) }
}

/// Adds a field that is an object, which takes the fields up to `argwall_result_end`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_begin_object(
    result: *mut argwall_result,
    key: *const c_char,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `key` is NULL or ends in NUL.
    unsafe { write(result, key, |result, key| result.begin_object(key)) }
}

/// The same for an array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_begin_array(
    result: *mut argwall_result,
    key: *const c_char,
) -> argwall_status {
    // SAFETY: `result` is the running handler's, and `key` is NULL or ends in NUL.
    unsafe { write(result, key, |result, key| result.begin_array(key)) }
}

/// Ends the innermost object or array. Those left open end with the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_result_end(result: *mut argwall_result) -> argwall_status {
    // SAFETY: `result` is the running handler's.
    unsafe { write(result, core::ptr::null(), |result, _| result.end()) }
}
