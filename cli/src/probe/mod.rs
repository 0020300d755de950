//! `argwall probe`: whether a server answers, how fast, and what it does with bad calls.

mod generate;
mod options;
mod reaction;
mod report;
mod sample;

use std::time::{Duration, Instant};

use argwall::CompileError;
use argwall_compiler::Mistake;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use self::generate::BadCall;
pub use self::options::Args;
use self::reaction::Reaction;
pub use self::reaction::text_of;
use self::report::{ProbeReport, TimedStep, Trial};
use crate::output::{BufferedStdout, CommandResult, Failure, counted, excerpt};
use crate::server::{Session, SessionError, Target};

pub fn run(args: &Args) -> CommandResult {
    let mut probe = Probe { args, target: &args.target()?, report: ProbeReport::default() };
    probe.run()?;
    let mut out = BufferedStdout::new(args.json);
    if args.json {
        out.json(probe.report.to_json().to_string().as_bytes())?;
    } else {
        probe.report.write(&mut out)?;
    }
    out.finish(probe.report.is_ok())
}

struct Probe<'a> {
    args: &'a Args,
    target: &'a Target,
    report: ProbeReport,
}

impl<'a> Probe<'a> {
    fn run(&mut self) -> Result<(), Failure> {
        let Some(mut session) = self.connect("connect")? else { return Ok(()) };
        let limit = self.args.max_latency;
        let listing = || session.tools().map(|tools| (counted(tools.len(), "tool"), tools));
        let Some(tools) = self.step("tools/list", limit, listing)? else { return Ok(()) };
        let bad_calls = self.args.malformed.then(|| self.plan(&tools)).transpose()?;
        for call in &self.args.call {
            self.step(&format!("call {}", call.name), limit, || {
                match session.call(&call.name, call.arguments.clone())? {
                    result if result["isError"] == true => {
                        Err(SessionError::Broken(text_of(&result)))
                    }
                    result if result["resultType"] == "input_required" => {
                        Err(SessionError::Broken("the tool asks for input".into()))
                    }
                    _ => Ok((String::new(), ())),
                }
            })?;
        }
        bad_calls.map_or(Ok(()), |calls| self.send(session, calls))
    }

    /// Times `work`, which gives a few words for the report beside its value.
    fn step<T>(
        &mut self,
        name: &str,
        limit: Option<Duration>,
        work: impl FnOnce() -> Result<(String, T), SessionError>,
    ) -> Result<Option<T>, Failure> {
        let start = Instant::now();
        let (result, time) = (work(), start.elapsed());
        let (outcome, value) = match (result, limit.filter(|&limit| time > limit)) {
            (Ok((detail, value)), None) => (Ok(detail), Some(value)),
            (Ok((_, value)), Some(limit)) => {
                (Err(format!("slower than {} s", limit.as_secs_f64())), Some(value))
            }
            (Err(fault), _) => (Err(fault.describe()?), None),
        };
        self.report.steps.push(TimedStep { name: name.into(), time, outcome });
        Ok(value)
    }

    fn connect(&mut self, step: &str) -> Result<Option<Session<'a>>, Failure> {
        let target = self.target;
        self.step(step, None, || {
            let session = target.connect()?;
            let (name, revision) = session.identity();
            let name = name.unwrap_or_else(|| "a server with no name".into());
            Ok((format!("{name}, protocol {revision}"), session))
        })
    }

    /// The bad calls to send, and the tool of each.
    fn plan<'t>(&mut self, tools: &'t [Value]) -> Result<Vec<(&'t str, BadCall)>, Failure> {
        let named = &self.args.tool;
        let tools: Vec<_> =
            tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))).collect();
        let names = || tools.iter().map(|(name, _)| *name);
        let unknown = named.iter().filter(|name| !names().any(|listed| listed == *name));
        CompileError::unless_empty(unknown.map(|name| {
            Mistake::new(format!("--tool: the server has no tool `{name}`"))
                .with_nearest(name, names())
        }))?;

        let (mut calls, mut passed_over, notes) = (Vec::new(), 0, &mut self.report.notes);
        for &(name, tool) in &tools {
            if named.is_empty() && tool["annotations"]["readOnlyHint"] != true {
                passed_over += 1;
            } else if named.is_empty() || named.iter().any(|chosen| chosen == name) {
                let good = self.args.call.iter().find(|call| call.name == name);
                match generate::plan(
                    tool,
                    good.map(|call| &call.arguments),
                    self.args.max_calls.into(),
                ) {
                    Ok(plan) => {
                        if !plan.starts_from_good_call {
                            notes.push(format!("{name}: no valid call was found to start from, so a refusal proves little; give one with --call"));
                        }
                        calls.extend(plan.calls.into_iter().map(|call| (name, call)));
                    }
                    Err(cause) => notes.push(format!("{name}: left out: {cause}")),
                }
            }
        }
        if passed_over > 0 {
            let tools = counted(passed_over, "tool");
            notes.push(format!(
                "{tools} not marked read-only got no bad calls; name one with --tool"
            ));
        }
        if calls.is_empty() {
            // Passing would say that the server withstood something.
            let why = if notes.is_empty() {
                "no chosen tool's schema forbids anything".into()
            } else {
                notes.join("; ")
            };
            return Err(Failure::new(format!("there are no bad calls to send: {why}")));
        }
        Ok(calls)
    }

    fn send(&mut self, session: Session<'a>, calls: Vec<(&str, BadCall)>) -> Result<(), Failure> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")
            .expect("a valid template");
        let bar = ProgressBar::new(calls.len() as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        let (mut session, mut trials) = (Some(session), Vec::new());
        for (tool, call) in calls {
            if session.is_none() {
                session = self.connect("reconnect")?;
                // Only a failure to come back is news.
                self.report.steps.pop_if(|step| step.outcome.is_ok());
            }
            let Some(open) = &mut session else { break };
            bar.set_message(excerpt(tool, 60));
            let (answer, said) = Reaction::of(open.call(tool, call.arguments.clone()))?;
            if matches!(answer, Reaction::Crashed | Reaction::TimedOut) {
                session = None;
            }
            trials.push(Trial::new(tool, call, answer, &said));
            bar.inc(1);
        }
        self.report.trials = Some(trials);
        Ok(())
    }
}
