//! What a rehearsal found.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::chat::Turn;
use crate::output::{BAD, BufferedStdout, STRONG, WARN, counted, excerpt, printable};

/// What became of the calls to one tool. A call and its retries count once.
#[derive(Default, Serialize)]
pub struct Tally {
    pub valid: usize,
    pub mended: usize,
    pub never_mended: usize,
    /// Refused, in a conversation that the endpoint or the cap ended early.
    pub interrupted: usize,
}

/// A call that a person should know of.
#[derive(Serialize)]
pub struct NotedCall {
    /// In the cases file.
    pub line: usize,
    pub tool: String,
    pub reason: &'static str,
}

#[derive(Default, Serialize)]
pub struct RehearsalReport {
    pub tools: BTreeMap<String, Tally>,
    #[serde(rename = "review")]
    pub doubtful: Vec<NotedCall>,
    /// The last try of each call that was never mended.
    #[serde(rename = "never_mended")]
    pub unmended: Vec<NotedCall>,
    /// Calls that the model should not have made, and that were refused to the end.
    pub stopped: Vec<NotedCall>,
    pub requests: u32,
    pub conversations: usize,
    /// Those that were planned, and not played to their end.
    pub unfinished: usize,
    /// The titles of those in which the model called nothing.
    pub without_calls: Vec<String>,
    /// Those that ended because the model repeated an accepted call.
    pub repeats: usize,
    pub empty_replies: usize,
    pub cut_off_replies: usize,
    pub cases: usize,
    /// How many calls really ran.
    pub runs: usize,
    pub failed_runs: usize,
    /// How often each thing went wrong at the endpoint.
    pub failures: BTreeMap<String, usize>,
}

impl RehearsalReport {
    pub fn tool(&mut self, name: &str) -> &mut Tally {
        self.tools.entry(name.into()).or_default()
    }

    pub fn note_turn(&mut self, turn: &Turn) {
        self.empty_replies += usize::from(turn.calls.is_empty() && turn.text.trim().is_empty());
        self.cut_off_replies += usize::from(turn.is_cut_off);
    }

    /// Whether there is nothing to act on. A rehearsal with no call has shown nothing.
    pub fn is_clean(&self) -> bool {
        self.cases > 0
            && self.doubtful.is_empty()
            && self.failures.is_empty()
            && self.tools.values().all(|tally| tally.never_mended == 0)
    }

    pub fn write(&self, cases: &Path, out: &mut BufferedStdout) -> io::Result<()> {
        let names: Vec<_> = self.tools.keys().map(|name| excerpt(name, 64)).collect();
        let width = names.iter().map(|name| name.chars().count()).fold(4, usize::max);
        writeln!(
            out,
            "{STRONG}{:width$}  valid at once  mended  never mended  to review{STRONG:#}",
            "tool"
        )?;
        for (shown, (name, tally)) in names.iter().zip(&self.tools) {
            let Tally { valid, mended, never_mended, .. } = tally;
            let doubtful = self.doubtful.iter().filter(|call| call.tool == *name).count();
            writeln!(
                out,
                "{shown:width$}  {valid:13}  {mended:6}  {never_mended:12}  {doubtful:9}"
            )?;
        }
        writeln!(out)?;
        for (style, label, calls) in [
            (WARN, "review", &self.doubtful),
            (WARN, "never mended", &self.unmended),
            (STRONG, "stopped", &self.stopped),
        ] {
            for NotedCall { line, tool, reason } in calls {
                writeln!(
                    out,
                    "{style}{label}{style:#} line {line}, {}: {reason}",
                    excerpt(tool, 64)
                )?;
            }
        }
        if !self.without_calls.is_empty() {
            let titles = excerpt(&self.without_calls.join(", "), 400);
            writeln!(out, "conversations with no call: {} ({titles})", self.without_calls.len())?;
        }
        for (failure, count) in &self.failures {
            writeln!(
                out,
                "{BAD}failed{BAD:#} {}: {}",
                counted(*count, "time"),
                printable(failure)
            )?;
        }
        let interrupted = self.tools.values().map(|tally| tally.interrupted).sum();
        let notes = [
            (self.repeats, "conversations in which the model repeated an accepted call"),
            (self.empty_replies, "empty replies"),
            (self.cut_off_replies, "replies cut off by the limit on tokens or a content filter"),
            (self.unfinished, "conversations that the cap or the endpoint left unfinished"),
            (interrupted, "refused calls in those, which are not in the table"),
            (self.runs, "calls that really ran"),
            (self.failed_runs, "of those, calls that ended in an error"),
        ];
        for (count, what) in notes.iter().filter(|(count, _)| *count > 0) {
            writeln!(out, "{what}: {count}")?;
        }
        let (conversations, requests) = (
            counted(self.conversations, "conversation"),
            counted(self.requests as usize, "request"),
        );
        let (count, file) = (counted(self.cases, "case"), printable(&cases.to_string_lossy()));
        writeln!(out, "{STRONG}{conversations}, {requests}; {count} in {file}{STRONG:#}")
    }
}
