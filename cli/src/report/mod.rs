//! `argwall report`: what was refused, or would have been, by tool, rule and field.

mod causes;
mod events;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;

use crate::output::{BufferedStdout, CommandResult, FAINT, STRONG, counted, excerpt, printable};
use causes::{AllowingLine, RefusalCause};

/// A model can invent any number of names. Past this many causes, new ones share a row for each kind.
const MOST_CAUSES: usize = 100_000;
const SUGGESTED_LINES: usize = 3;
const CELL_CHARACTERS: usize = 48;

#[derive(clap::Args)]
pub struct Args {
    /// Logs with the JSON of an event in each line that has one; - is standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The most rows of the table
    #[arg(long, value_name = "N", default_value_t = 30)]
    rows: usize,
    /// One JSON object for every row
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    refused: usize,
    /// Let through by `audit` or `observe`.
    would_be: usize,
}

impl Counts {
    fn add(&mut self, is_let_through: bool) {
        *(if is_let_through { &mut self.would_be } else { &mut self.refused }) += 1;
    }
}

pub fn run(args: &Args) -> CommandResult {
    let (mut rows, mut total, mut events) =
        (HashMap::<RefusalCause, Counts>::new(), Counts::default(), 0);
    for log in &args.logs {
        events::read(log, |event| {
            let (causes, is_let_through) =
                (RefusalCause::of(&event), event.audited || event.observed);
            events += 1;
            if !causes.is_empty() {
                total.add(is_let_through);
            }
            for mut cause in causes {
                if rows.len() >= MOST_CAUSES && !rows.contains_key(&cause) {
                    cause = RefusalCause {
                        tool: "(others)".into(),
                        kind: cause.kind,
                        ..RefusalCause::default()
                    };
                }
                rows.entry(cause).or_default().add(is_let_through);
            }
        })?;
    }
    let mut rows = Vec::from_iter(rows);
    let order = |counts: &Counts| Reverse(counts.refused + counts.would_be);
    rows.sort_unstable_by(|(a, of_a), (b, of_b)| (order(of_a), a).cmp(&(order(of_b), b)));

    let mut out = BufferedStdout::new(args.json);
    if args.json {
        rows.iter().try_for_each(|(cause, counts)| write_json(cause, *counts, &mut out))?;
        return out.finish(true);
    }
    let (Counts { refused, would_be }, events) = (total, counted(events, "event"));
    writeln!(out, "{events}: {refused} refused, {would_be} that would have been.")?;
    write_table(&rows[..rows.len().min(args.rows)], &mut out)?;
    if rows.len() > args.rows {
        writeln!(out, "{FAINT}and {} more{FAINT:#}", rows.len() - args.rows)?;
    }
    write_allowances(&rows, &mut out)?;
    out.finish(true)
}

fn write_json(cause: &RefusalCause, counts: Counts, out: &mut BufferedStdout) -> io::Result<()> {
    let RefusalCause { tool, kind, code, name, field } = cause;
    let allow = cause.allowance().map(|AllowingLine { place, line, condition }| {
        json!({"in": place, "line": line, "condition": condition})
    });
    let row = json!({"refused": counts.refused, "wouldBe": counts.would_be, "tool": tool,
        "kind": kind, "code": code, "name": name, "field": field, "allow": allow});
    out.json(row.to_string().as_bytes())
}

fn write_table(rows: &[(RefusalCause, Counts)], out: &mut BufferedStdout) -> io::Result<()> {
    let heading = ["refused", "would be", "tool", "kind", "cause", "field"].map(String::from);
    let cells = rows.iter().map(|(RefusalCause { tool, kind, code, name, field }, counts)| {
        let [refused, would_be] = [counts.refused, counts.would_be].map(|count| count.to_string());
        let cause = format!("{code} {name}");
        [&refused, &would_be, tool, kind, cause.trim(), field]
            .map(|cell| excerpt(cell, CELL_CHARACTERS))
    });
    let lines: Vec<_> = [heading].into_iter().chain(cells).collect();
    let [a, b, c, d, e]: [usize; 5] = std::array::from_fn(|column| {
        lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
    });
    for (index, [refused, would_be, tool, kind, cause, field]) in lines.iter().enumerate() {
        let line =
            format!("{refused:>a$}  {would_be:>b$}  {tool:c$}  {kind:d$}  {cause:e$}  {field}");
        match index {
            0 if rows.is_empty() => {}
            0 => writeln!(out, "\n{STRONG}{line}{STRONG:#}")?,
            _ => writeln!(out, "{}", line.trim_end())?,
        }
    }
    Ok(())
}

fn write_allowances(rows: &[(RefusalCause, Counts)], out: &mut BufferedStdout) -> io::Result<()> {
    let mut lines = Vec::<(String, String)>::new();
    for AllowingLine { place, line, condition } in
        rows.iter().filter_map(|(cause, _)| cause.allowance())
    {
        let condition = condition.map(|condition| format!("  # {condition}")).unwrap_or_default();
        let line = (printable(&place), printable(&line) + &condition);
        if !lines.contains(&line) {
            // Beside the others for its place.
            let same_place = lines.iter().rposition(|(place, _)| *place == line.0);
            lines.insert(same_place.map_or(lines.len(), |last| last + 1), line);
        }
        if lines.len() == SUGGESTED_LINES {
            break;
        }
    }
    if !lines.is_empty() {
        writeln!(out, "\nIf the commonest of these calls are good, this allows them:")?;
    }
    for group in lines.chunk_by(|a, b| a.0 == b.0) {
        writeln!(out, "  in {}:", group[0].0)?;
        group.iter().try_for_each(|(_, line)| writeln!(out, "    {line}"))?;
    }
    Ok(())
}
