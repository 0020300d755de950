//! `argwall proxy`: stands between clients and a server, and puts each call to a gate.
//!
//! `relay` makes every decision. The other modules carry messages to and from it.

mod log;
mod relay;
mod stdio;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use argwall::server::{Catalog, Credentials, ResolvedCaller};
use argwall::{Gate, Guard, Level, local_caller_with};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::log::Log;
use self::relay::Relay;
use self::stdio::{STACK_BYTES, StdioOptions};
use crate::output::{Failure, Outcome};
use crate::server::{DEFAULT_TIMEOUT, seconds};
use crate::setup::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The caller's claims, such as {"id": "ana", "scopes": ["files:read"]}
    #[arg(long, value_name = "JSON", default_value = "{}")]
    caller: String,
    /// Append events to this file, in place of standard error
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// The least level that is logged; `debug` logs every call
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = level())]
    log_level: Level,
    /// How long to wait for the server's list of tools
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    timeout: Duration,
    /// How long the server may go on without answering anything, once the client has gone
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = seconds)]
    grace: Duration,
    #[command(flatten)]
    settings: Settings,
    /// The longest message, in either direction
    #[arg(long, value_name = "N", default_value = "67108864", help_heading = "Limits", value_parser = clap::value_parser!(u32).range(1024..))]
    max_line_bytes: u32,
    /// The command that starts the server
    #[arg(last = true, required = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

fn level() -> impl TypedValueParser<Value = Level> {
    const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warn, Level::Error];
    PossibleValuesParser::new(LEVELS.map(Level::name)).try_map(|name| {
        LEVELS.into_iter().find(|level| level.name() == name).ok_or("no such level")
    })
}

pub fn run(args: &Args) -> Outcome {
    let (policy, options) = args.settings.read()?;
    if let Some(name) = policy.lookup_names().first() {
        return Err(Failure::new(format!(
            "the policy has the lookup `{name}`, and the proxy has no function to call for it; \
             remove it, or guard the server from its own code"
        )));
    }
    local_caller_with(&args.caller).map_err(|error| Failure::new(format!("--caller: {error}")))?;
    let log = Arc::new(Log::open(args.log.as_deref(), args.log_level)?);
    let listener = Arc::clone(&log);
    let gate = Gate::builder(Guard::builder().policy(policy).options(options))
        .on_event(args.log_level, move |event| listener.write(&event.to_json()))
        .build()?;

    let relay = Arc::new(Relay::new(Catalog::new(gate), Arc::clone(&log), args.timeout, None));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime =
        runtime.map_err(|error| Failure::new(format!("cannot start threads: {error}")))?;
    runtime.spawn(Arc::clone(&relay).follow_policy());
    let given = Some(args.caller.as_bytes());
    let options = StdioOptions {
        caller: ResolvedCaller::of(&Credentials { given, ..Credentials::default() }),
        most_line_bytes: args.max_line_bytes.into(),
        grace: args.grace,
    };
    let status = stdio::serve(&runtime, relay, options, &args.server);
    // Its threads may be waiting for pipes that nobody reads.
    runtime.shutdown_background();
    log.flush();
    status.map(ExitCode::from)
}
