//! A server command that a client session owns, with the end of what it wrote to standard error.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::Read;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tokio::process::{ChildStdin, ChildStdout};

use super::process::{self, SIGKILL, SIGTERM};
use crate::output::Failure;

/// How much of standard error is kept, to explain a failure.
const TAIL_BYTES: usize = 2000;
/// How long a server has to end by itself, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// Dropping it ends the server.
pub struct Running {
    child: Child,
    tail: Arc<Mutex<VecDeque<u8>>>,
}

impl Running {
    /// Must be called inside the runtime, which the pipes are registered with.
    pub fn start(command: &[OsString]) -> Result<(Self, (ChildStdout, ChildStdin)), Failure> {
        let mut child = process::start(command, Stdio::piped())?;
        let (Some(input), Some(output), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let running = Self { child, tail: Arc::default() };
        let tail = Arc::clone(&running.tail);
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                let mut tail = tail.lock().unwrap();
                tail.extend(&chunk[..length]);
                let surplus = tail.len().saturating_sub(TAIL_BYTES);
                tail.drain(..surplus);
            }
        });
        Ok((running, (ChildStdout::from_std(output)?, ChildStdin::from_std(input)?)))
    }

    /// How it ended, if it has, and its last words.
    pub fn post_mortem(&mut self) -> String {
        // Its standard error is read to the end when the reading thread lets go of the tail.
        self.within_grace(|running| running.has_ended() && Arc::strong_count(&running.tail) == 1);
        let mut text = match self.child.try_wait() {
            Ok(Some(status)) => format!("; it ended with status {}", process::exit_code(status)),
            _ => String::new(),
        };
        let mut tail = self.tail.lock().unwrap();
        let words = String::from_utf8_lossy(tail.make_contiguous());
        if !words.trim().is_empty() {
            text += &format!("\nIts standard error ends:\n{}", words.trim());
        }
        text
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    fn within_grace(&mut self, is_done: impl Fn(&mut Self) -> bool) -> bool {
        let start = Instant::now();
        while !is_done(self) {
            if start.elapsed() > GRACE {
                return false;
            }
            thread::sleep(Duration::from_millis(5));
        }
        true
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.within_grace(Self::has_ended) {
            process::signal_group(self.child.id(), SIGTERM);
            self.within_grace(Self::has_ended);
        }
        process::signal_group(self.child.id(), SIGKILL);
        let _ = self.child.wait();
    }
}
