//! TLS writes with `writev`, which raises SIGPIPE once the server has gone. Rust, Python and Node
//! ignore that signal, but it would kill a C program.

#![allow(unsafe_code, reason = "the standard library has no signal masks")]

use std::mem::zeroed;
use std::ptr::null_mut;

use libc::{SIG_BLOCK, SIG_UNBLOCK, SIGPIPE, pthread_sigmask, sigismember, sigset_t};

/// Runs `work` with SIGPIPE blocked on this thread, and discards one that it raises.
pub(super) fn blocked<T>(work: impl FnOnce() -> T) -> T {
    let _unblocked_on_drop = Blocked::new();
    work()
}

/// SIGPIPE is blocked on this thread until it is dropped, which a panic does too.
struct Blocked(sigset_t);

impl Blocked {
    /// `None` if the program blocks it already, and so has its own use for it.
    fn new() -> Option<Self> {
        let (mut only, mut before) = (empty_set(), empty_set());
        // SAFETY: both pointers are to initialised sets that outlive the calls.
        let was_blocked = unsafe {
            libc::sigaddset(&mut only, SIGPIPE);
            pthread_sigmask(SIG_BLOCK, &only, &mut before);
            sigismember(&before, SIGPIPE) == 1
        };
        (!was_blocked).then(|| Self(only))
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        if is_pending() {
            // SAFETY: the set is initialised and its one signal is blocked, as `sigwait` requires.
            unsafe { libc::sigwait(&self.0, &mut 0) };
        }
        // SAFETY: the set is initialised, and the old mask may be null.
        unsafe { pthread_sigmask(SIG_UNBLOCK, &self.0, null_mut()) };
    }
}

fn empty_set() -> sigset_t {
    // SAFETY: `sigset_t` is made of integers, so zeros are a value for `sigemptyset` to overwrite.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        set
    }
}

fn is_pending() -> bool {
    let mut pending = empty_set();
    // SAFETY: the pointer is to an initialised set that outlives the calls.
    unsafe { libc::sigpending(&mut pending) == 0 && sigismember(&pending, SIGPIPE) == 1 }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_broken_pipe_raises_nothing_that_lasts() {
        let (_, mut writer) = std::io::pipe().unwrap();
        assert!(blocked(|| writer.write(b"x").is_err() && is_pending()));
        assert!(writer.write(b"x").is_err() && !is_pending());
    }

    #[test]
    fn a_panic_leaves_the_signal_unblocked() {
        assert!(std::panic::catch_unwind(|| blocked(|| panic!("in a step"))).is_err());
        assert!(Blocked::new().is_some());
    }
}
