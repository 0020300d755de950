//! argwall for C. These functions only check pointers and convert values; `include/argwall.h` is
//! generated from them, and opens with the conventions that they all follow.

#![cfg_attr(not(feature = "std"), no_std)]
#![allow(unsafe_code, reason = "this is the boundary with C")]
#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "the header states one contract for all")]

#[cfg(feature = "std")]
mod admission;
mod boundary;
mod check;
#[cfg(feature = "state")]
mod ending;
#[cfg(feature = "state")]
mod gate;
#[cfg(feature = "std")]
mod host;
mod image;
mod request;
mod status;
mod text;
mod value;
mod verdict;

/// Nothing defines `argwall_panicked`, so a program that links has no path to a panic.
#[cfg(not(any(feature = "std", test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn argwall_panicked() -> !;
    }
    argwall_panicked()
}
