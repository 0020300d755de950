//! Loading an image, and what can be asked of it.

use argwall_core::{Image, ImageError, Sink};

use crate::boundary::{Handle, exported, give};
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer, argwall_text};
use crate::value::{argwall_value, document};

/// Compiled tools and policy, verified. It borrows the image's bytes.
#[repr(C)]
pub struct argwall_image {
    opaque: [usize; 3],
}

impl Handle for argwall_image {
    type Content = Image<'static>;
    const SEAL: u32 = 0xA1A1_A1A1;
}

/// Verifies the `size` bytes of an image, which may lie in flash at any alignment. If they are
/// refused and `reason` is not NULL, it is given the cause, such as the name of a missing feature.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_image_load(
    bytes: *const u8,
    size: usize,
    image: *mut argwall_image,
    reason: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `bytes` leads to `size` bytes that outlast the image unchanged, `image` is room for
    // one, and `reason` is NULL or a buffer of ours.
    exported(|| unsafe {
        let error = match Image::load(argwall_text { data: bytes.cast(), length: size }.bytes()?) {
            Ok(loaded) => return Handle::fill(image, loaded),
            Err(error) => error,
        };
        _ = CheckedBuffer::open(reason).and_then(|out| out.write(|out| out.text(error.describe())));
        Err(match error {
            ImageError::NotAnImage => ARGWALL_NOT_AN_IMAGE,
            ImageError::Version => ARGWALL_IMAGE_VERSION,
            ImageError::Damaged => ARGWALL_IMAGE_DAMAGED,
            ImageError::MissingFeature(_) => ARGWALL_MISSING_FEATURE,
        })
    })
}

/// The bytes of workspace that are enough for any tool's arguments, or structured result, of up to
/// `text_length` bytes. With `SIZE_MAX` both are as long as the limits let a call be.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_image_workspace_size(
    image: *const argwall_image,
    text_length: usize,
    size: *mut usize,
) -> argwall_status {
    // SAFETY: the bytes of `image` are live, and `size` is room for the result.
    exported(|| unsafe {
        let mut words = 0;
        for tool in Handle::open(image)?.tools() {
            let length = text_length.min(tool.limits().bytes as usize);
            let result = if text_length == usize::MAX { length } else { text_length };
            let output = tool.output().map_or(0, |schema| schema.workspace_words(result));
            words = tool.workspace_words(length).max(output).max(words);
        }
        give(size, words.saturating_mul(4))
    })
}

/// `ARGWALL_OK` if `tools/list` should show `caller` this tool, and `ARGWALL_ABSENT` if it is
/// unknown, turned off, or needs other scopes. `caller` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_image_lists(
    image: *const argwall_image,
    name: argwall_text,
    caller: *const argwall_value,
) -> argwall_status {
    // SAFETY: the bytes of `image`, the text of `name` and any `caller` are live.
    exported(|| unsafe {
        let (tool, caller) = (Handle::open(image)?.tool(name.bytes()?), document(caller)?);
        tool.filter(|tool| tool.is_open_to(caller)).map(drop).ok_or(ARGWALL_ABSENT)
    })
}
