//! Compares the NEON code with scalar twins. A Linux program with no libc, so that a
//! bare-metal target can build it and `qemu-aarch64` can run it.

#![no_std]
#![no_main]

use core::hint::black_box;

#[allow(dead_code, reason = "not all of it is NEON code")]
#[path = "../../../core/src/json/scan.rs"]
mod scan;

#[allow(dead_code, reason = "not all of it is NEON code")]
#[path = "../../../core/src/json/blocks/mod.rs"]
mod blocks;

// What `blocks` needs of the rest of the core.
extern crate self as simdutf8;
mod basic {
    pub use core::str::from_utf8;
}
#[allow(dead_code, reason = "only named")]
mod lex {
    pub struct StringEnd {
        pub quote: usize,
        pub surplus: usize,
    }
}

#[cfg(not(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")))]
compile_error!("this target would compare the scalar scan with itself");

const LONGEST: usize = 49;

fn agree_from_every_start(text: &[u8]) -> bool {
    use scan::StopBytes::*;
    [NotPlain, NotDigit, NotSpace, Structure, Backslash].into_iter().all(|class| {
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

/// Every byte value in every lane of two blocks, through each operation on blocks.
fn blocks_agree() -> bool {
    let (mut letters, mut columns) = ([0; 16], [[0; 16]; 128]);
    (b'a'..=b'z').for_each(|byte| letters[usize::from(byte & 15)] |= 1 << (byte >> 4));
    let next = |state: u8, byte: u8| (state * 3 + byte % 7) % 16;
    (0..128).for_each(|byte| {
        columns[usize::from(byte)] = core::array::from_fn(|state| next(state as u8, byte))
    });
    let agree = |byte: u8, at: usize| {
        let mut text = [b'n'; 131];
        (text[at], text[130]) = (byte, b'"');
        let text = black_box(&text);
        let end = match byte {
            b'"' => Some((at, 0, true)),
            ..0x20 => None,
            _ => Some((130, usize::from(byte == b'\\'), byte < 0x80)),
        };
        let run = |is_taken: bool| if is_taken { 130 } else { at };
        let state = byte.is_ascii().then(|| text.iter().copied().fold(5, next));
        blocks::string_end(text, 0).map(|(end, is_ascii)| (end.quote, end.surplus, is_ascii)) == end
            && blocks::run_end(text, 0, &letters, false) == run(byte.is_ascii_lowercase())
            && blocks::run_end(text, 0, &letters, true)
                == run(byte.is_ascii_lowercase() || byte > 0x7F)
            && blocks::run_end(text, 90, &letters, false) == run(byte.is_ascii_lowercase() || at < 90)
            && blocks::continuation_bytes(text) == Some(usize::from(byte & 0xC0 == 0x80))
            && blocks::last_state(&columns, 5, text) == state
    };
    (0..=u8::MAX).all(|byte| (0..128).all(|at| agree(byte, at)))
}

fn exit(status: usize) -> ! {
    // SAFETY: system call 93 is Linux's `exit`, which does not return.
    unsafe { core::arch::asm!("svc 0", in("x8") 93, in("x0") status, options(noreturn)) }
}

#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    exit(usize::from(!(agree() && blocks_agree())))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(2)
}
