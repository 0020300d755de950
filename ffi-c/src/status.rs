//! Statuses. Their numbers are part of the ABI.

use core::ffi::c_char;

/// What a function did. Only `ARGWALL_OK` ever means that a handler may run.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "every build has one header"))]
pub enum argwall_status {
    ARGWALL_OK = 0,
    /// The call is refused, and its verdict says why.
    ARGWALL_REFUSED = 1,
    /// A stored result answers the call.
    ARGWALL_REPLAYED = 2,
    /// The handler's result must not be sent; the reply takes its place.
    ARGWALL_REPLACED = 3,
    /// There is no such value, problem, tool or record.
    ARGWALL_ABSENT = 4,
    /// The value has another JSON type.
    ARGWALL_WRONG_TYPE = 5,
    /// The value does not fit the C type, or the text is too large or too deep.
    ARGWALL_OUT_OF_RANGE = 6,
    /// The text is not strict JSON, or not what the function reads.
    ARGWALL_MALFORMED = 7,
    /// A pointer that is needed is NULL.
    ARGWALL_NULL = 10,
    /// A pointer is not aligned for its type, or lent memory is not aligned to 4 bytes.
    ARGWALL_MISALIGNED = 11,
    /// A buffer or lent memory is too small.
    ARGWALL_SHORT_BUFFER = 12,
    /// A handle was never filled or is spent, or a field holds what it may not.
    ARGWALL_BAD_ARGUMENT = 13,
    /// The bytes are not an image.
    ARGWALL_NOT_AN_IMAGE = 20,
    /// The image has another format version. Compile it again.
    ARGWALL_IMAGE_VERSION = 21,
    /// The image is damaged or cut short.
    ARGWALL_IMAGE_DAMAGED = 22,
    /// The image needs a Cargo feature that this library was built without.
    ARGWALL_MISSING_FEATURE = 23,
    /// The tools, the policy or the store is at fault.
    ARGWALL_SETUP_ERROR = 24,
    /// A bug in argwall, caught at the boundary. Without `std` there is no such path.
    ARGWALL_PANIC = 30,
}

/// A status in words: a static string, never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn argwall_status_text(status: u32) -> *const c_char {
    let text = match status {
        0 => c"ok",
        1 => c"the call is refused",
        2 => c"a stored result answers the call",
        3 => c"the result is replaced",
        4 => c"absent",
        5 => c"the value has another type",
        6 => c"out of range",
        7 => c"malformed JSON",
        10 => c"a pointer is NULL",
        11 => c"a pointer is misaligned",
        12 => c"a buffer is too small",
        13 => c"an argument is not valid",
        20 => c"not an image",
        21 => c"the image has another format version",
        22 => c"the image is damaged",
        23 => c"the image needs a missing feature",
        24 => c"set-up failed",
        30 => c"a bug in argwall",
        _ => c"unknown status",
    };
    text.as_ptr()
}
