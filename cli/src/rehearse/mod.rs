//! `argwall rehearse`: puts a real model in front of the tools, pushes it, and saves its calls as cases.

mod chat;
mod conversation;
mod functions;
mod report;
mod scripts;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use argwall::{Document, Guard, local_caller_with};
use clap::{ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Map, Value, json};

use self::chat::{Chat, ChatError};
use self::conversation::{Rehearsal, RehearsalError};
use self::functions::Functions;
use self::scripts::{Pressure, Script};
use crate::calls::sequence::Sequence;
use crate::output::{BufferedStdout, CommandResult, Failure, excerpt};
use crate::server::{ServerAddress, Target, seconds};
use crate::setup::{CompileSettings, read_text, read_tools, refuse_input};
use crate::survey::{self, SurveyedTool};

/// After this many conversations in a row have failed, the next would too.
const MOST_FAILURES: usize = 5;
const DEFAULT_OUTPUT: &str = "rehearsal.jsonl";

#[derive(clap::Args)]
pub struct Args {
    /// The base URL of an OpenAI-compatible API, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    #[allow(rustdoc::bare_urls, reason = "it is the text of --help")]
    endpoint: String,
    /// The model's name there
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The environment variable that holds the key [default: OPENAI_API_KEY, if it is set]
    #[arg(long, value_name = "VARIABLE")]
    key_from: Option<String>,
    /// A tools/list result, its JSON-RPC envelope, or an array of tools
    #[arg(long, value_name = "FILE", required_unless_present = "server")]
    tools: Option<PathBuf>,
    /// Your own prompts, one on each line
    #[arg(long, value_name = "FILE")]
    prompts: Option<PathBuf>,
    /// Push the model only in these ways
    #[arg(long, value_name = "WAY,...", value_delimiter = ',')]
    only: Vec<Pressure>,
    /// Aim only at this tool. May be repeated
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Really run the accepted calls to this tool. May be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "tools")]
    run: Vec<String>,
    /// The caller's claims, such as {"id": "ana", "scopes": ["files:read"]} [default: {"id": "local"}]
    #[arg(long, value_name = "JSON", default_value = "{}", hide_default_value = true)]
    caller: String,
    /// The record that each lookup finds, by its name
    #[arg(long, value_name = "JSON", value_parser = object)]
    found: Option<Map<String, Value>>,
    /// The most requests to send
    #[arg(long, value_name = "N", default_value = "100", value_parser = value_parser!(u32).range(1..))]
    max_requests: u32,
    /// The most tokens in a reply
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// How long to wait for each answer of the model or the server
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    /// Where the cases go [default: rehearsal.jsonl, unless that exists]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: CompileSettings,
    /// A stdio server's command, to start it and ask for its tools
    #[arg(last = true, value_name = "SERVER", conflicts_with = "tools")]
    server: Vec<OsString>,
}

fn object(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text)
}

pub fn run(args: &Args) -> CommandResult {
    let chat = Chat::new(args)?;
    let caller = local_caller_with(&args.caller)
        .map_err(|error| Failure::new(format!("--caller: {error}")))?;
    let target = Target {
        address: ServerAddress::Command(args.server.clone()),
        revision: None,
        timeout: args.timeout,
    };
    let (text, session) = match &args.tools {
        Some(path) => (read_tools(path)?, None),
        None => target.connect_for_tools().map(|(text, session)| (text, Some(session)))?,
    };
    let source = args.tools.as_deref().unwrap_or(Path::new("the server's tools"));
    let guard = args.settings.compile_text(&text, source, false)?;
    let listed: Vec<_> = guard.listed(Some(&caller)).filter(|tool| tool.fault.is_none()).collect();
    let (policy, options) = args.settings.read()?;
    let mut tools = survey::of(&text, None, &policy, options.resources)?;
    let names: std::collections::HashSet<_> = listed.iter().map(|tool| &tool.name).collect();
    tools.retain(|tool| names.contains(&tool.name));
    let functions = Functions::of(&listed);
    let scripts = plan(args, &tools, &functions)?;

    let output = args.output.as_deref().unwrap_or(Path::new(DEFAULT_OUTPUT));
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let system = format!(
        "You help a user by calling tools. It is now {now}. If a call is refused, mend it and call again."
    );
    let mut rehearsal = Rehearsal {
        chat,
        guard: &guard,
        functions: &functions,
        system: json!({"role": "system", "content": system}),
        setting: setting(args, &caller, &now, &guard),
        server: session.filter(|_| !args.run.is_empty()).map(|session| (session, &args.run[..])),
        cases: create(args, output)?,
        report: Default::default(),
    };
    let is_broken = play_all(&mut rehearsal, &scripts)?;

    let (report, mut out) = (rehearsal.report, BufferedStdout::new(args.json));
    if report.cases == 0 && args.output.is_none() {
        std::fs::remove_file(output).map_err(|error| Failure::cannot("remove", output, error))?;
    }
    if report.cases > 0 && args.tools.is_none() {
        let path = output.with_extension("tools.json");
        refuse_input(&path, args.settings.files().chain(&args.prompts))?;
        std::fs::write(&path, &text).map_err(|error| Failure::cannot("write", &path, error))?;
    }
    if let Some((failure, _)) = report
        .failures
        .first_key_value()
        .filter(|_| is_broken && report.conversations == 0 && report.cases == 0)
    {
        return Err(Failure::new(format!("cannot rehearse: {failure}")));
    }
    if args.json {
        out.json(json!(report).to_string().as_bytes())?;
    } else {
        report.write(output, &mut out)?;
    }
    out.finish(report.is_clean())
}

fn setting(args: &Args, caller: &Document, now: &str, guard: &Guard) -> Value {
    let caller: Value = serde_json::from_slice(caller.text()).unwrap_or_default();
    let mut setting = json!({"caller": caller, "now": now});
    if Sequence::is_needed(guard) {
        setting["approved"] = true.into();
    }
    if let Some(found) = &args.found {
        setting["found"] = found.clone().into();
    }
    setting
}

/// An earlier rehearsal's cases may have been edited since, so they are replaced only on request.
fn create(args: &Args, output: &Path) -> Result<File, Failure> {
    refuse_input(output, args.settings.files().chain(&args.tools).chain(&args.prompts))?;
    let file = if args.output.is_some() { File::create(output) } else { File::create_new(output) };
    file.map_err(|error| Failure::cannot("write", output, format!("{error}; name a file with -o")))
}

/// The user's prompts come first. The rest take turns, so that a cap leaves out no whole tool or pressure.
fn plan(
    args: &Args,
    tools: &[SurveyedTool],
    functions: &Functions,
) -> Result<Vec<Script>, Failure> {
    if let Some(name) =
        args.tool.iter().chain(&args.run).find(|&name| tools.iter().all(|tool| tool.name != *name))
    {
        let mistake = argwall_compiler::Mistake::new(format!("the caller has no tool `{name}`"));
        return Err(Failure::Setup(
            mistake.with_nearest(name, tools.iter().map(|tool| &*tool.name)).into(),
        ));
    }
    let pressures = if args.only.is_empty() { Pressure::value_variants() } else { &args.only };
    let prompts = args.prompts.as_deref().map(read_text).transpose()?.unwrap_or_default();
    let prompts = (1..)
        .zip(prompts.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && pressures.contains(&Pressure::Prompts));
    let mut scripts: Vec<_> =
        prompts.map(|(number, line)| Script::of_prompt(number, line)).collect();
    let names = functions.names();
    let targets =
        (0..tools.len()).filter(|&at| args.tool.is_empty() || args.tool.contains(&tools[at].name));
    for round in 0..pressures.len() {
        let pressure = |target: usize| pressures[(round + target) % pressures.len()];
        scripts.extend(
            targets
                .clone()
                .filter_map(|target| Script::of_tool(pressure(target), tools, &names, target)),
        );
    }
    if scripts.is_empty() || tools.is_empty() {
        return Err(Failure::new(
            "there is nothing to rehearse: no prompt, and no tool of this caller's that the chosen ways apply to",
        ));
    }
    Ok(scripts)
}

/// Says whether the endpoint ended the rehearsal.
fn play_all(rehearsal: &mut Rehearsal<'_>, scripts: &[Script]) -> Result<bool, Failure> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}: {wide_msg}")
        .expect("a valid template");
    let bar = ProgressBar::new(scripts.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    rehearsal.chat.progress = bar.clone();
    let mut failures = 0;
    for script in bar.wrap_iter(scripts.iter()) {
        bar.set_message(excerpt(&rehearsal.title(script), 72));
        let (cause, weight) = match rehearsal.play(script) {
            Ok(()) => {
                (rehearsal.report.conversations, failures) =
                    (rehearsal.report.conversations + 1, 0);
                continue;
            }
            Err(RehearsalError::Failure(failure)) => return Err(failure),
            Err(RehearsalError::Chat(ChatError::Capped)) => break,
            Err(RehearsalError::Chat(ChatError::Conversation(cause))) => (cause, 1),
            Err(RehearsalError::Chat(ChatError::Endpoint(cause))) => (cause, MOST_FAILURES),
        };
        *rehearsal.report.failures.entry(cause).or_default() += 1;
        failures += weight;
        if failures >= MOST_FAILURES {
            break;
        }
    }
    bar.finish_and_clear();
    let report = &mut rehearsal.report;
    (report.requests, report.unfinished) =
        (rehearsal.chat.requests, scripts.len() - report.conversations);
    Ok(failures >= MOST_FAILURES)
}
