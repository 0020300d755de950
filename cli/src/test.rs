//! `argwall test`: compares each line's verdict with its `expect`.

use std::io::Write;
use std::path::PathBuf;

use crate::calls::sequence::Sequence;
use crate::expect::Expect;
use crate::lines::Lines;
use crate::output::{BAD, BufferedStdout, CommandResult, FAINT, Failure, GOOD, counted};
use crate::setup::CheckSource;

#[derive(clap::Args)]
pub struct Args {
    /// The calls, in JSON Lines, each with an "expect"; - is standard input
    calls: PathBuf,
    /// Play the calls in order, keeping rates and records. A policy with budgets, marks or approval always does
    #[arg(long)]
    sequence: bool,
    #[command(flatten)]
    source: CheckSource,
}

pub fn run(args: &Args) -> CommandResult {
    let guard = args.source.guard()?;
    let (mut lines, mut out) = (Lines::open(&args.calls, &guard)?, BufferedStdout::new(false));
    let is_sequence = args.sequence || Sequence::is_needed(&guard);
    let sequence = is_sequence.then(|| Sequence::new(&guard)).transpose()?;
    let (mut passed, mut failed) = (0, 0);
    while let Some((number, case)) = lines.next(&mut out)? {
        let answer = match &sequence {
            Some(sequence) => case.play(sequence),
            None => case.answer(&guard).observed(),
        };
        let differences = match Expect::read(case.expect.as_ref(), is_sequence) {
            Ok(expect) => expect.differences(&answer),
            Err(_) if case.expect.is_none() && !case.is_readable() => {
                vec!["the line cannot be read".to_owned()]
            }
            Err(fault) => vec![fault],
        };
        if differences.is_empty() {
            passed += 1;
            continue;
        }
        failed += 1;
        writeln!(out, "{FAINT}line {number}:{FAINT:#} {BAD}failed{BAD:#}{}", case.label())?;
        for difference in differences {
            writeln!(out, "  {difference}")?;
        }
        if !answer.message.is_empty() {
            writeln!(out, "  {FAINT}the message was:{FAINT:#}")?;
            out.indented(&answer.message)?;
        }
        writeln!(out)?;
    }
    if passed + failed == 0 {
        return Err(Failure::cannot("test", &args.calls, "it holds no calls"));
    }
    let (style, calls) = (if failed == 0 { GOOD } else { BAD }, counted(passed + failed, "call"));
    writeln!(out, "{style}{calls}: {passed} passed, {failed} failed{style:#}")?;
    out.finish(failed == 0)
}
