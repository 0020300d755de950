//! Streams a calls file. One line is held at a time, and of an overlong line only its start.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use argwall::{Guard, Limits};
use argwall_core::Image;

use crate::calls::{Case, UnreadableLine};
use crate::output::{BufferedStdout, Failure, warn};
use crate::setup::{open_input, without_bom};

/// Room in a line for all but the arguments.
const ENVELOPE_BYTES: usize = 1 << 20;

pub struct Lines {
    path: PathBuf,
    reader: BufReader<Box<dyn Read>>,
    most_bytes: usize,
    line: Vec<u8>,
    number: usize,
}

impl Lines {
    /// Opens `path`; `-` is standard input.
    pub fn open(path: &Path, guard: &Guard) -> Result<Self, Failure> {
        let tools = Image::already_verified(guard.image_bytes()).tools();
        let largest = tools.map(|tool| tool.limits().bytes).fold(Limits::DEFAULT.bytes, u32::max);
        Ok(Self {
            path: path.into(),
            reader: open_input(path)?,
            // Twice, for the escapes of `arguments_text` or the copy in `expect`.
            most_bytes: 2 * largest as usize + ENVELOPE_BYTES,
            line: Vec::new(),
            number: 0,
        })
    }

    /// The next line that is not blank, and its number. `out` is flushed before any wait for
    /// input, so that a program can send a call and read its answer.
    pub fn next(&mut self, out: &mut BufferedStdout) -> Result<Option<(usize, Case<'_>)>, Failure> {
        loop {
            if !self.reader.buffer().contains(&b'\n') {
                out.flush()?;
            }
            let is_whole =
                self.read().map_err(|error| Failure::cannot("read", &self.path, error))?;
            if self.line.is_empty() {
                return Ok(None);
            }
            self.number += 1;
            if !is_whole {
                return Ok(Some((
                    self.number,
                    Case::unreadable(UnreadableLine::overlong(self.most_bytes)),
                )));
            }
            // Files that were joined end to end have byte-order marks after their first line.
            let text = match without_bom(&self.line, &self.path) {
                Err(_) if self.number > 1 => &self.line,
                text => text?,
            };
            if self.number == 1 && matches!(text.trim_ascii(), [b'[', ..] | b"{") {
                warn(&self.path, "expected JSON Lines: one whole call on each line, in no array");
            }
            if !text.trim_ascii().is_empty() {
                let start = self.line.len() - text.len();
                return Ok(Some((self.number, Case::read(self.line[start..].trim_ascii_end()))));
            }
        }
    }

    /// Reads up to a line break, and says whether all of the line was kept.
    fn read(&mut self) -> io::Result<bool> {
        self.line.clear();
        (&mut self.reader).take(self.most_bytes as u64 + 1).read_until(b'\n', &mut self.line)?;
        let is_whole = self.line.len() <= self.most_bytes || self.line.ends_with(b"\n");
        if !is_whole {
            self.reader.skip_until(b'\n')?;
        }
        Ok(is_whole)
    }
}
