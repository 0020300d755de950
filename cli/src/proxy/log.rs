//! Events as JSON lines.
//!
//! A file is written at once. Standard error is written by a thread of its own, behind a bounded
//! queue: some clients never read it, and that must not stop their calls.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use argwall::Level;
use argwall_compiler::document::quote;

use crate::output::Failure;

const QUEUE_LINES: usize = 8192;
const REOPEN_GAP: Duration = Duration::from_secs(1);

pub struct Log {
    pub level: Level,
    sink: LogTarget,
    /// Lines that could not be written, since the last one that was.
    lost: Arc<AtomicU64>,
}

enum LogTarget {
    File(Mutex<LogFile>),
    /// The queue, and how many lines are in it or being written.
    Stderr(SyncSender<String>, Arc<AtomicU64>),
}

struct LogFile {
    path: PathBuf,
    file: File,
    opened: Instant,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path)?;
        Ok(Self { path: path.into(), file, opened: Instant::now() })
    }

    /// Follows the path, since a file that was rotated away is soon compressed or deleted. Opening a pipe
    /// again would wait for a reader.
    fn write(&mut self, line: &str) -> io::Result<()> {
        if self.opened.elapsed() >= REOPEN_GAP {
            self.opened = Instant::now();
            if self.file.metadata().is_ok_and(|metadata| metadata.is_file())
                && let Ok(reopened) = Self::open(&self.path)
            {
                *self = reopened;
            }
        }
        self.file.write_all(line.as_bytes())
    }
}

impl Log {
    pub fn open(path: Option<&Path>, level: Level) -> Result<Self, Failure> {
        let lost = Arc::new(AtomicU64::new(0));
        let sink = if let Some(path) = path {
            let file =
                LogFile::open(path).map_err(|error| Failure::cannot("write", path, error))?;
            LogTarget::File(file.into())
        } else {
            let (queue, lines) = sync_channel::<String>(QUEUE_LINES);
            let unwritten = Arc::new(AtomicU64::new(0));
            let (count, lost) = (Arc::clone(&unwritten), Arc::clone(&lost));
            thread::spawn(move || {
                for line in lines {
                    lost.fetch_add(
                        io::stderr().write_all(line.as_bytes()).is_err().into(),
                        Relaxed,
                    );
                    count.fetch_sub(1, Relaxed);
                }
            });
            LogTarget::Stderr(queue, unwritten)
        };
        Ok(Self { level, sink, lost })
    }

    /// Writes an object that has members, with the time added.
    pub fn write(&self, object: &str) {
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let lost = self.lost.swap(0, Relaxed);
        let gap = if lost == 0 { String::new() } else { format!(r#""lostEvents":{lost},"#) };
        let line = format!("{{\"timeMs\":{time},{gap}{}\n", &object[1..]);
        let is_written = match &self.sink {
            LogTarget::File(file) => file.lock().unwrap().write(&line).is_ok(),
            LogTarget::Stderr(queue, unwritten) => {
                unwritten.fetch_add(1, Relaxed);
                queue.try_send(line).inspect_err(|_| _ = unwritten.fetch_sub(1, Relaxed)).is_ok()
            }
        };
        if !is_written {
            self.lost.fetch_add(lost + 1, Relaxed);
        }
    }

    /// An event of the proxy's own. `detail` must hold nothing that the client sent.
    pub fn note(&self, level: Level, kind: &str, detail: &str) {
        if level >= self.level {
            let (level, detail) = (level.name(), quote(detail));
            self.write(&format!(r#"{{"level":"{level}","kind":"{kind}","detail":{detail}}}"#));
        }
    }

    /// Gives the queue a second to empty.
    pub fn flush(&self) {
        let (LogTarget::Stderr(_, unwritten), start) = (&self.sink, Instant::now()) else { return };
        while unwritten.load(Relaxed) > 0 && start.elapsed() < Duration::from_secs(1) {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
