//! Parsed JSON: checked arguments, callers and records.

use core::ffi::{c_char, c_void};

use argwall_core::Limit;
use argwall_core::json::{Decimal, Json, ParseError, TokenId, Type, Value, write};

use crate::boundary::{Handle, StatusResult, exported, give, lent};
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer, argwall_text, c_bytes};

/// One JSON value. It borrows the text and the memory that it was parsed from and into.
///
/// Each `argwall_get_*` reads the value that `pointer` leads to from `from`. That is a JSON
/// Pointer: `"/items/0/name"`, or `""` for `from` itself. They give `ARGWALL_ABSENT` if there is
/// no value there, and `ARGWALL_WRONG_TYPE` if it has another type, null included.
#[repr(C)]
pub struct argwall_value {
    opaque: [usize; 10],
}

/// The type of a JSON value.
#[repr(u32)]
pub enum argwall_type {
    ARGWALL_TYPE_NULL = 0,
    ARGWALL_TYPE_BOOLEAN = 1,
    ARGWALL_TYPE_NUMBER = 2,
    ARGWALL_TYPE_STRING = 3,
    ARGWALL_TYPE_ARRAY = 4,
    ARGWALL_TYPE_OBJECT = 5,
}

impl Handle for argwall_value {
    type Content = Value<'static>;
    const SEAL: u32 = 0xA2A2_A2A2;
}

/// The whole document, parsed by now, if `value` stands for a call's deferred arguments.
#[inline(always)]
#[cfg_attr(not(feature = "std"), expect(unused_variables))]
unsafe fn deferred(value: *const argwall_value) -> Option<StatusResult<&'static Json<'static>>> {
    cfg_select! {
        feature = "std" => {
            // SAFETY: `value` is a handle whose text and workspace are live.
            let arguments = unsafe { crate::deferred::DeferredValue::open(value.cast()) };
            arguments.ok().map(|arguments| arguments.document())
        }
        _ => { None }
    }
}

/// Gives `read` the value that `handle` stands for.
#[inline(always)]
unsafe fn with_value<T>(
    handle: *const argwall_value,
    read: impl FnOnce(&Value<'static>) -> StatusResult<T>,
) -> StatusResult<T> {
    // SAFETY: the text and memory of `handle` are live.
    unsafe {
        let root = deferred(handle).transpose()?.map(Json::root);
        read(root.as_ref().map_or_else(|| Handle::open(handle), Ok)?)
    }
}

/// The document that `value` is the whole of; `null` for NULL.
pub(crate) unsafe fn document(value: *const argwall_value) -> StatusResult<&'static Json<'static>> {
    if value.is_null() {
        return Ok(&Json::NULL);
    }
    // SAFETY: `value` is a handle whose text and memory outlast what is made from it.
    unsafe {
        deferred(value).unwrap_or_else(|| {
            let value = Handle::open(value)?;
            (value.id() == TokenId::ROOT).then_some(value.document()).ok_or(ARGWALL_BAD_ARGUMENT)
        })
    }
}

#[cfg_attr(target_os = "none", inline(never))]
unsafe fn select(
    from: *const argwall_value,
    pointer: *const c_char,
) -> StatusResult<Value<'static>> {
    // SAFETY: `from` is a handle whose text and memory are live, and `pointer` ends in NUL.
    unsafe {
        with_value(from, |from| match c_bytes(pointer)? {
            pointer @ ([] | [b'/', ..]) => from.select(pointer).ok_or(ARGWALL_ABSENT),
            _ => Err(ARGWALL_BAD_ARGUMENT),
        })
    }
}

/// Gives `out` what `read` makes of the value at `pointer`.
#[inline(always)]
unsafe fn get<T>(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut T,
    read: impl FnOnce(&Value<'static>) -> StatusResult<T>,
) -> argwall_status {
    // SAFETY: `from` is a value whose text and memory are live, `pointer` ends in NUL, and `out` is
    // room for the result.
    exported(|| unsafe { give(out, read(&select(from, pointer)?)?) })
}

fn number<'a>(value: &Value<'a>) -> StatusResult<Decimal<'a>> {
    value.as_decimal().ok_or(ARGWALL_WRONG_TYPE)
}

fn container<'a, 'v>(value: &'v Value<'a>) -> StatusResult<&'v Value<'a>> {
    (value.kind() >= Type::Array).then_some(value).ok_or(ARGWALL_WRONG_TYPE)
}

/// The bytes of memory that `argwall_parse` needs for `text`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_parse_size(
    text: argwall_text,
    size: *mut usize,
) -> argwall_status {
    // SAFETY: `text` leads to its length in bytes, and `size` is room for the result.
    exported(|| unsafe { give(size, Json::words_for(text.bytes()?).saturating_mul(4)) })
}

/// Parses strict JSON, such as a caller or a record, into `size` bytes of `memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_parse(
    text: argwall_text,
    memory: *mut c_void,
    size: usize,
    value: *mut argwall_value,
) -> argwall_status {
    // SAFETY: `text` and the `size` bytes of `memory` do not overlap, and outlast `value`.
    exported(|| unsafe {
        match Json::parse(text.bytes()?, lent(memory.cast(), size)?) {
            Ok(json) => Handle::fill(value, json.root()),
            Err(ParseError::Malformed(..)) => Err(ARGWALL_MALFORMED),
            Err(ParseError::Limit(Limit::Workspace)) => Err(ARGWALL_SHORT_BUFFER),
            Err(ParseError::Limit(_)) => Err(ARGWALL_OUT_OF_RANGE),
        }
    })
}

/// The value itself, of any type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_value(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_value,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a value.
    exported(|| unsafe { Handle::fill(out, select(from, pointer)?) })
}

/// Its JSON type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_type(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_type,
) -> argwall_status {
    let read = |value: &Value<'_>| {
        Ok(match value.kind() {
            Type::Null => argwall_type::ARGWALL_TYPE_NULL,
            Type::Boolean => argwall_type::ARGWALL_TYPE_BOOLEAN,
            Type::Number => argwall_type::ARGWALL_TYPE_NUMBER,
            Type::String => argwall_type::ARGWALL_TYPE_STRING,
            Type::Array => argwall_type::ARGWALL_TYPE_ARRAY,
            Type::Object => argwall_type::ARGWALL_TYPE_OBJECT,
        })
    };
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a type.
    unsafe { get(from, pointer, out, read) }
}

/// A boolean.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_bool(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut bool,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a `bool`.
    unsafe { get(from, pointer, out, |value| value.as_bool().ok_or(ARGWALL_WRONG_TYPE)) }
}

/// A whole number, exactly, however it is spelt. A fraction, or a number that does not fit, is
/// `ARGWALL_OUT_OF_RANGE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_int64(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut i64,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for an `int64_t`.
    unsafe { get(from, pointer, out, |value| number(value)?.to_i64().ok_or(ARGWALL_OUT_OF_RANGE)) }
}

/// Like `argwall_get_int64`, for a number that is not negative.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_uint64(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut u64,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a `uint64_t`.
    unsafe { get(from, pointer, out, |value| number(value)?.to_u64().ok_or(ARGWALL_OUT_OF_RANGE)) }
}

/// The double nearest to a number. If that is infinite, or the number has over 100 significant
/// digits, it is `ARGWALL_OUT_OF_RANGE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_double(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut f64,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a `double`.
    unsafe { get(from, pointer, out, |value| number(value)?.to_f64().ok_or(ARGWALL_OUT_OF_RANGE)) }
}

/// A string, decoded and borrowed. It does not end in NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_string(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_text,
) -> argwall_status {
    let read = |value: &Value<'_>| value.as_bytes().map(argwall_text::of).ok_or(ARGWALL_WRONG_TYPE);
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a text.
    unsafe { get(from, pointer, out, read) }
}

/// A string, copied and followed by a NUL. It is never cut: one that holds a NUL itself, where C
/// would see less than was checked, is `ARGWALL_OUT_OF_RANGE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_c_string(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and the bytes of `out` lie outside
    // both.
    exported(|| unsafe {
        let text = select(from, pointer)?.as_bytes().ok_or(ARGWALL_WRONG_TYPE)?;
        text.iter().all(|&byte| byte != 0).then_some(()).ok_or(ARGWALL_OUT_OF_RANGE)?;
        CheckedBuffer::open(out)?.write(|out| argwall_core::Sink::put(out, text))
    })
}

/// Any value as compact JSON text, with numbers exact.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_json(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and the bytes of `out` lie outside
    // both.
    exported(|| unsafe {
        let value = select(from, pointer)?;
        CheckedBuffer::open(out)?.write(|out| write::value(value, out))
    })
}

/// The number of items in an array, or of members in an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_count(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut usize,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a `size_t`.
    unsafe { get(from, pointer, out, |value| Ok(container(value)?.forwarded().count())) }
}

/// The first item of an array or member of an object; `ARGWALL_ABSENT` if it is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_get_first(
    from: *const argwall_value,
    pointer: *const c_char,
    out: *mut argwall_value,
) -> argwall_status {
    // SAFETY: `from` is a live value, `pointer` ends in NUL, and `out` is room for a value.
    exported(|| unsafe {
        let first = container(&select(from, pointer)?)?.first_forwarded();
        Handle::fill(out, first.ok_or(ARGWALL_ABSENT)?)
    })
}

/// Moves `value` on to the next item or member, in the order sent; `ARGWALL_ABSENT` after the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_value_next(value: *mut argwall_value) -> argwall_status {
    // SAFETY: `value` is live and ours to write; it is read before it is replaced.
    exported(|| unsafe {
        Handle::fill(value, with_value(value, |it| it.next_forwarded().ok_or(ARGWALL_ABSENT))?)
    })
}

/// The decoded key of an object's member; `ARGWALL_ABSENT` for any other value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_value_key(
    value: *const argwall_value,
    key: *mut argwall_text,
) -> argwall_status {
    // SAFETY: `value` is live, and `key` is room for a text.
    exported(|| unsafe {
        give(key, argwall_text::of(with_value(value, |it| it.key_bytes().ok_or(ARGWALL_ABSENT))?))
    })
}
