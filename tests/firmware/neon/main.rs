//! Compares the NEON string scan with its scalar twin. A Linux program with no libc, so that a
//! bare-metal target can build it and `qemu-aarch64` can run it.

#![no_std]
#![no_main]

use core::hint::black_box;

#[path = "../../../core/src/json/scan.rs"]
mod scan;

#[cfg(not(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")))]
compile_error!("this target would compare the scalar scan with itself");

const LONGEST: usize = 49;

fn agree_from_every_start(text: &[u8]) -> bool {
    use scan::Class::*;
    [NotPlain, NotDigit, NotSpace, Structure].into_iter().all(|class| {
        (0..=text.len() + 1).all(|from| {
            let first = (from..text.len()).find(|&at| class.holds(text[at]));
            class.find(black_box(text), from) == first.unwrap_or(text.len())
        })
    })
}

/// Every byte value in every lane, then two stops at every pair of places in every length.
fn agree() -> bool {
    let with = |length: usize, stops: [(usize, u8); 2]| {
        let mut text = [b'a'; LONGEST];
        stops.iter().for_each(|&(at, byte)| text[at] = byte);
        agree_from_every_start(&text[..length])
    };
    (0..=u8::MAX).all(|byte| (0..LONGEST).all(|at| with(LONGEST, [(at, byte); 2])))
        && (0..LONGEST).all(|length| {
            (0..=length).all(|a| (a..=length).all(|b| with(length, [(a, b'"'), (b, 0xC3)])))
        })
}

fn exit(status: usize) -> ! {
    // SAFETY: system call 93 is Linux's `exit`, which does not return.
    unsafe { core::arch::asm!("svc 0", in("x8") 93, in("x0") status, options(noreturn)) }
}

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    exit(usize::from(!agree()))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(2)
}
