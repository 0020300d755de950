//! A server command that a client session owns, with the end of what it wrote to standard error.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::Read;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tokio::process::{ChildStdin, ChildStdout};

use super::process::{self, SIGKILL, SIGTERM};
use super::watched::WatchedOutput;
use crate::output::Failure;

/// How much of standard error is kept, to explain a failure.
const TAIL_BYTES: usize = 2000;
/// How long a server has to end by itself, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// Dropping it ends the server.
pub struct Running {
    child: Child,
    tail: Arc<Mutex<VecDeque<u8>>>,
    unreadable: Arc<OnceLock<String>>,
}

/// The server that is running, which a signal to this process must end too. There is one at a time.
fn current_server() -> MutexGuard<'static, Option<u32>> {
    static CURRENT: Mutex<Option<u32>> = Mutex::new(None);
    #[cfg(unix)]
    {
        static WATCHING: OnceLock<std::io::Result<()>> = OnceLock::new();
        WATCHING.get_or_init(|| {
            process::catch_signals(|signal| {
                // The lock is kept, so that no other server starts meanwhile.
                let current = CURRENT.lock().unwrap();
                if let Some(pid) = *current {
                    process::signal_group(pid, signal);
                    thread::sleep(GRACE / 4);
                    process::signal_group(pid, SIGKILL);
                }
                std::process::exit(128 + signal);
            })
        });
    }
    CURRENT.lock().unwrap()
}

impl Running {
    /// Must be called inside the runtime, which the pipes are registered with.
    pub fn start(command: &[OsString]) -> Result<(Self, (WatchedOutput, ChildStdin)), Failure> {
        let mut current = current_server();
        let mut child = process::start(command, Stdio::piped(), &[])?;
        *current = Some(child.id());
        let (Some(input), Some(output), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let running = Self { child, tail: Arc::default(), unreadable: Arc::default() };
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
        let output =
            WatchedOutput::new(ChildStdout::from_std(output)?, Arc::clone(&running.unreadable));
        Ok((running, (output, ChildStdin::from_std(input)?)))
    }

    /// How it ended, if it has, and its last words.
    pub fn post_mortem(&mut self) -> String {
        if let Some(cause) = self.unreadable.get() {
            return format!("; it sent a message that is not JSON: {cause}");
        }
        // Its standard error is read to the end when the reading thread lets go of the tail.
        self.within_grace(|running| running.has_ended() && Arc::strong_count(&running.tail) == 1);
        let status = self.child.try_wait().ok().flatten().map(process::exit_code);
        let ending = status.map(|status| format!("; it ended with status {status}"));
        ending.unwrap_or_default() + &self.last_words()
    }

    /// The end of its standard error, on lines of its own; empty if there is none.
    pub fn last_words(&self) -> String {
        let mut tail = self.tail.lock().unwrap();
        match String::from_utf8_lossy(tail.make_contiguous()).trim() {
            "" => String::new(),
            words => format!("\nIts standard error ends:\n{words}"),
        }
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
        *current_server() = None;
        let _ = self.child.wait();
    }
}
