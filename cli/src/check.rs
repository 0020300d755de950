//! `argwall check`: one verdict for each line of a calls file.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use argwall::Kind;

use crate::calls::{Case, LineVerdict};
use crate::lines::Lines;
use crate::output::{BAD, BufferedStdout, CommandResult, FAINT, GOOD, STRONG, counted};
use crate::setup::CheckSource;

#[derive(clap::Args)]
pub struct Args {
    /// Print one line of JSON for each call, and no summary
    #[arg(long)]
    json: bool,
    /// The calls, in JSON Lines; - is standard input
    #[arg(default_value = "-")]
    calls: PathBuf,
    #[command(flatten)]
    source: CheckSource,
}

pub fn run(args: &Args) -> CommandResult {
    let guard = args.source.guard()?;
    let (mut lines, mut out) = (Lines::open(&args.calls, &guard)?, BufferedStdout::new(args.json));
    let (mut accepted, mut refused, mut json) = (0, BTreeMap::new(), Vec::new());
    while let Some((number, case)) = lines.next(&mut out)? {
        let answer = case.answer(&guard);
        match answer.kind() {
            Some(kind) => *refused.entry(kind).or_default() += 1,
            None => accepted += 1,
        }
        if args.json {
            json.clear();
            answer.write_json(&mut json);
            out.json(&json)?;
        } else {
            write_answer(number, &case, &answer, &mut out)?;
        }
    }
    if !args.json {
        write_summary(accepted, &refused, &mut out)?;
    }
    out.finish(refused.is_empty())
}

fn write_answer(
    number: usize,
    case: &Case<'_>,
    answer: &LineVerdict<'_>,
    out: &mut BufferedStdout,
) -> io::Result<()> {
    let style = if answer.kind().is_none() { GOOD } else { BAD };
    let (kind, label) = (answer.kind_name(), case.label());
    // The arguments are not shown, since they may hold secrets.
    let note = if answer.is_changed() { ", forwarded with changes" } else { "" };
    writeln!(out, "{FAINT}line {number}:{FAINT:#} {style}{kind}{style:#}{label}{note}")?;
    if answer.kind().is_some() {
        out.indented(answer.message())?;
    }
    Ok(())
}

fn write_summary(
    accepted: usize,
    refused: &BTreeMap<Kind, usize>,
    out: &mut BufferedStdout,
) -> io::Result<()> {
    let total: usize = refused.values().sum();
    let kinds: Vec<_> =
        refused.iter().map(|(kind, count)| format!("{count} {}", kind.name())).collect();
    let kinds = if total == 0 { String::new() } else { format!(" ({})", kinds.join(", ")) };
    let calls = counted(accepted + total, "call");
    writeln!(out, "\n{STRONG}{calls}: {accepted} accepted, {total} refused{STRONG:#}{kinds}")
}
