//! `argwall proxy`: stands between a client and a server on stdio, and puts each call to a [`Gate`].
//!
//! ```text
//! client --> upstream --+------------------> server
//!                       \--> tools --------/          calls and lists that wait for the tools
//! client <------------- downstream <-------- server
//! ```
//!
//! Each arrow's name is a thread that uses blocking reads and writes, so a slow reader slows its
//! writer and nothing piles up. Memory is one line in each direction, and the open requests.

mod downstream;
mod lifetime;
mod log;
mod message;
mod relay;
mod requests;
mod tools;
mod upstream;
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;
use std::{io, panic, thread};

use argwall::{Gate, Guard, Level, local_caller_with};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::lifetime::Event;
use self::log::Log;
use self::relay::Relay;
use self::wire::Outlet;
use crate::output::{Failure, Outcome};
use crate::server::process::{self, SIGTERM};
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
    let caller = local_caller_with(&args.caller)
        .map_err(|error| Failure::new(format!("--caller: {error}")))?;
    let log = Arc::new(Log::open(args.log.as_deref(), args.log_level)?);
    let listener = Arc::clone(&log);
    let gate = Gate::builder(Guard::builder().policy(policy).options(options))
        .on_event(args.log_level, move |event| listener.write(&event.to_json()))
        .build()?;

    let (events, received) = channel();
    lifetime::watch(&events)
        .map_err(|error| Failure::new(format!("cannot catch signals: {error}")))?;
    // The store's URL may hold a password, and the server is someone else's code.
    let mut server = process::start(&args.server, Stdio::inherit(), &["ARGWALL_STORE"])?;
    let (input, output) = server.stdin.take().zip(server.stdout.take()).expect("both were piped");
    let relay = Arc::new(Relay {
        gate,
        caller,
        client: Outlet::new(io::stdout()),
        server: Outlet::new(input),
        requests: Default::default(),
        tools: Default::default(),
        log,
        events,
        timeout: args.timeout,
        most_line_bytes: args.max_line_bytes.into(),
    });
    let (jobs, queued) = channel();
    spawn(&relay, move |relay| upstream::run(relay, io::stdin(), &jobs));
    spawn(&relay, move |relay| tools::run(relay, queued));
    let (refusals, refused) = std::sync::mpsc::sync_channel::<Vec<u8>>(64);
    spawn(&relay, move |relay| downstream::run(relay, output, &refusals));
    spawn(&relay, move |relay| refused.iter().for_each(|line| relay.to_server(&[&line])));
    let status = lifetime::supervise(&relay, received, server, args.grace);
    relay.log.flush();
    Ok(ExitCode::from(status))
}

/// If the thread panics the proxy shuts down, rather than leave the client waiting.
fn spawn(relay: &Arc<Relay>, work: impl FnOnce(&Relay) + Send + 'static) {
    let relay = Arc::clone(relay);
    // Compiling a deep schema needs as much stack as on a main thread.
    let thread = thread::Builder::new().stack_size(8 << 20).spawn(move || {
        if panic::catch_unwind(panic::AssertUnwindSafe(|| work(&relay))).is_err() {
            relay.tell(Event::Signal(SIGTERM));
        }
    });
    thread.expect("a thread can be started");
}
