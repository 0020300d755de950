//! argwall for C. These functions only check pointers and convert values; `include/argwall.h` is
//! generated from them, and opens with the conventions that they all follow.

#![cfg_attr(not(feature = "std"), no_std)]
#![allow(unsafe_code, reason = "this is the boundary with C")]
#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "the header states one contract for all")]

#[cfg(feature = "std")]
mod admission;
mod boundary;
#[cfg(any(feature = "evaluator", not(feature = "device")))]
mod check;
#[cfg(feature = "std")]
mod deferred;
#[cfg(feature = "state")]
mod ending;
#[cfg(feature = "state")]
mod gate;
#[cfg(feature = "std")]
mod host;
#[cfg(any(feature = "evaluator", not(feature = "device")))]
mod image;
mod kind;
mod request;
#[cfg(feature = "device")]
mod result;
#[cfg(feature = "device")]
mod server;
mod status;
mod text;
mod value;
#[cfg(any(feature = "evaluator", not(feature = "device")))]
mod verdict;

/// On bare metal nothing defines `argwall_panicked`, so a program that links has no path to a panic.
/// Where firmware is unit-tested, Rust's `core` comes built with such paths, and there is a libc.
#[cfg(not(any(feature = "std", test)))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        #[cfg_attr(not(target_os = "none"), link_name = "abort")]
        safe fn argwall_panicked() -> !;
    }
    argwall_panicked()
}

// That `core` also names a routine for unwinding, which never starts. A weak one gives way to that
// of any other Rust library.
#[cfg(all(not(any(feature = "std", test)), target_os = "linux"))]
core::arch::global_asm!(".weak rust_eh_personality");
