//! TLS writes with `writev`, which raises SIGPIPE once the server has gone. Rust, Python and Node
//! ignore that signal, but it would kill a C program.

#![allow(unsafe_code, reason = "the standard library has no signal masks")]

use std::mem::zeroed;
use std::ptr::null_mut;

use libc::{SIG_BLOCK, SIG_UNBLOCK, SIGPIPE, pthread_sigmask, sigismember, sigset_t};

/// Runs `work` with SIGPIPE blocked on this thread, and discards one that it raises.
pub(super) fn held_back<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a value of `sigset_t`, and every pointer is to a local.
    unsafe {
        let (mut only, mut before): (sigset_t, sigset_t) = (zeroed(), zeroed());
        libc::sigemptyset(&mut only);
        libc::sigaddset(&mut only, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &only, &mut before);
        let outcome = work();
        // A program that blocks it already has its own use for it.
        if sigismember(&before, SIGPIPE) == 0 {
            if is_pending() {
                libc::sigwait(&only, &mut 0);
            }
            pthread_sigmask(SIG_UNBLOCK, &only, null_mut());
        }
        outcome
    }
}

fn is_pending() -> bool {
    // SAFETY: as above.
    unsafe {
        let mut pending = zeroed();
        libc::sigpending(&mut pending) == 0 && sigismember(&pending, SIGPIPE) == 1
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_broken_pipe_raises_nothing_that_lasts() {
        let (_, mut writer) = std::io::pipe().unwrap();
        assert!(held_back(|| writer.write(b"x").is_err() && is_pending()));
        assert!(writer.write(b"x").is_err() && !is_pending());
    }
}
