//! What a probe found, for people or as JSON.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::generate::BadCall;
use super::reaction::Reaction;
use crate::output::{BAD, BufferedStdout, FAINT, GOOD, STRONG, WARN, counted, excerpt, printable};

/// How much of a server's words a finding keeps.
const SAID_CHARACTERS: usize = 2000;

/// One timed exchange that should go well.
pub struct TimedStep {
    pub name: String,
    pub time: Duration,
    /// What came of it, or what went wrong.
    pub outcome: Result<String, String>,
}

/// One bad call, and its answer.
pub struct Trial {
    tool: String,
    call: BadCall,
    answer: Reaction,
    said: String,
}

impl Trial {
    pub fn new(tool: &str, call: BadCall, answer: Reaction, said: &str) -> Self {
        let said = said.chars().take(SAID_CHARACTERS).collect();
        Self { tool: tool.into(), call, answer, said }
    }
}

#[derive(Default)]
pub struct ProbeReport {
    pub steps: Vec<TimedStep>,
    /// None without `--malformed`.
    pub trials: Option<Vec<Trial>>,
    /// What was left out or is in doubt.
    pub notes: Vec<String>,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl ProbeReport {
    pub fn is_ok(&self) -> bool {
        self.steps.iter().all(|step| step.outcome.is_ok()) && self.faults().is_empty()
    }

    /// The gravest first.
    fn faults(&self) -> Vec<&Trial> {
        let trials = self.trials.iter().flatten();
        let mut faults: Vec<_> = trials.filter(|trial| trial.answer != Reaction::Refused).collect();
        faults.sort_by_key(|trial| trial.answer);
        faults
    }

    fn count(&self, answer: Reaction) -> usize {
        self.trials.iter().flatten().filter(|trial| trial.answer == answer).count()
    }

    pub fn to_json(&self) -> Value {
        let steps = self.steps.iter().map(|step| {
            let (Ok(detail) | Err(detail)) = &step.outcome;
            let (ok, ms) = (step.outcome.is_ok(), milliseconds(step.time));
            json!({"step": step.name, "ok": ok, "ms": ms, "detail": detail})
        });
        let mut report =
            json!({"ok": self.is_ok(), "steps": Value::from_iter(steps), "notes": self.notes});
        if let Some(trials) = &self.trials {
            let counts =
                Reaction::ALL.map(|answer| (answer.name().into(), self.count(answer).into()));
            report["answers"] = Map::from_iter(counts).into();
            report["calls"] =
                Value::from_iter(trials.iter().map(|Trial { tool, call, answer, said }| {
                    json!({
                        "name": tool, "arguments": call.arguments, "flaw": call.flaw.name(),
                        "path": call.path, "answer": answer.name(), "said": said,
                    })
                }));
        }
        report
    }

    pub fn write(&self, out: &mut BufferedStdout) -> io::Result<()> {
        let width = self.steps.iter().map(|step| step.name.chars().count()).max().unwrap_or(0);
        for TimedStep { name, time, outcome } in &self.steps {
            let (style, word, detail) = match outcome {
                Ok(detail) => (GOOD, "ok  ", detail),
                Err(detail) => (BAD, "FAIL", detail),
            };
            let (first, rest) = detail.split_once('\n').unwrap_or((detail, ""));
            let (name, ms, first) = (printable(name), milliseconds(*time), excerpt(first, 400));
            let line = format!("{style}{word}{style:#} {name:width$} {ms:8.1} ms  {first}");
            writeln!(out, "{}", line.trim_end())?;
            if !rest.is_empty() {
                out.indented(rest)?;
            }
        }
        if let Some(trials) = &self.trials {
            self.write_table(out)?;
            let counts = Reaction::ALL.map(|answer| (self.count(answer), answer.name()));
            let counts = counts.iter().filter(|(count, _)| *count > 0);
            let counts: Vec<_> = counts.map(|(count, name)| format!("{count} {name}")).collect();
            let (calls, faults) =
                (counted(trials.len(), "bad call"), counted(self.faults().len(), "fault"));
            writeln!(out, "\n{STRONG}{calls}, {faults}{STRONG:#}: {}", counts.join(", "))?;
        }
        self.notes
            .iter()
            .try_for_each(|note| writeln!(out, "{WARN}note{WARN:#}: {}", printable(note)))
    }

    fn write_table(&self, out: &mut BufferedStdout) -> io::Result<()> {
        let mut rows =
            vec![["ANSWER", "TOOL", "FLAW", "FIELD", "THE SERVER SAID"].map(String::from)];
        rows.extend(self.faults().iter().map(|Trial { tool, call, answer, said }| {
            let said = said.lines().next().unwrap_or_default();
            [answer.name(), tool, call.flaw.name(), &call.path, said].map(|cell| excerpt(cell, 60))
        }));
        if rows.len() == 1 {
            return Ok(());
        }
        let [a, b, c, d] = [0, 1, 2, 3]
            .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        writeln!(out)?;
        for (number, [answer, tool, flaw, path, said]) in rows.iter().enumerate() {
            let style = if number == 0 { FAINT } else { BAD };
            let line =
                format!("{style}{answer:a$}{style:#}  {tool:b$}  {flaw:c$}  {path:d$}  {said}");
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
