//! `argwall proxy`: stands between clients and a server, and puts each call to a gate.
//!
//! ```text
//! a client on stdio --> stdio --+--> a server's command
//!                               +--> remote --> a server's URL
//! clients over HTTP --> http ---/
//! ```
//!
//! Both transports leave every decision to `relay`.

mod http;
mod log;
mod metrics;
mod options;
mod relay;
mod remote;
mod stdio;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use argwall::server::{Catalog, Credentials, ResolvedCaller};
use argwall::{Gate, Guard, Level, local_caller_with};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::{Builder, Runtime};

use self::http::{HttpOptions, Origins, TokenCheck, TokenOptions};
use self::log::Log;
pub use self::options::Args;
use self::relay::{Relay, RelayOptions};
use self::remote::Remote;
use self::stdio::{STACK_BYTES, StdioOptions, StdioServer};
use crate::output::{CommandResult, Failure};
use crate::server::process::with_extension;

/// A server with a URL announces changes only on streams that nobody need have open.
const REMOTE_LIST_LIFETIME: Duration = Duration::from_secs(60);
const STDIO_GRACE: Duration = Duration::from_secs(3);
/// Under the 30 seconds after which Kubernetes and ECS kill a process.
const HTTP_GRACE: Duration = Duration::from_secs(25);

pub fn run(args: &Args) -> CommandResult {
    let (policy, options) = args.settings.read()?;
    if let Some(name) = policy.function_names().first() {
        return Err(Failure::new(format!(
            "the policy has the lookup `{name}`, and the proxy has no function to call for it; \
             give it a `tool`, or guard the server from its own code"
        )));
    }
    if let Some(claims) = &args.caller {
        local_caller_with(claims).map_err(|error| Failure::new(format!("--caller: {error}")))?;
    }
    let find = |program| {
        let help = "it is not on the PATH, or is no executable file. Name a program with no \
                    arguments, and one in this folder as ./NAME";
        which::which(with_extension(program)).map_err(|_| Failure::cannot("run", program, help))
    };
    let approver = args.approve_command.as_deref().map(find).transpose()?;
    let endpoint = args.endpoint.read()?;
    let log = Arc::new(Log::open(args.log.as_deref(), args.log_level)?);
    let listener = Arc::clone(&log);
    let gate = Gate::builder(Guard::builder().policy(policy).options(options))
        .on_event(args.log_level, move |event| listener.write(&event.to_json()))
        .build()?;
    let options = RelayOptions {
        timeout: args.timeout,
        list_lifetime: endpoint.is_some().then_some(REMOTE_LIST_LIFETIME),
        serves_http: args.http.listen.is_some(),
        approver,
    };
    let relay = Arc::new(Relay::new(Catalog::new(gate), Arc::clone(&log), options));
    let remote = |endpoint| {
        Remote::new(endpoint, args.max_line_bytes as usize, args.timeout, Arc::clone(&log))
    };
    let remote = endpoint.map(remote).transpose()?;

    let cores = args.http.listen.map_or(0, |_| available_parallelism().map_or(1, usize::from));
    let (runtime, workers) =
        (new_runtime()?, (0..cores).map(|_| new_runtime()).collect::<Result<Vec<_>, _>>()?);
    runtime.spawn(Arc::clone(&relay).follow_policy());
    if let Some(address) = args.metrics {
        let (listener, address) = runtime.block_on(async { bind(address) })?;
        log.note(Level::Info, "listening", &format!("http://{address}/metrics"));
        runtime.spawn(metrics::serve(listener, relay.catalog().clone()));
    }
    let status = match (args.http.listen, remote) {
        (Some(address), Some(remote)) => {
            runtime.block_on(serve_http(args, address, relay, remote, &workers)).map(|()| 0)
        }
        (Some(_), None) => Err(Failure::new(
            "--listen needs the server's URL, not its command: a server on stdio has one client",
        )),
        (None, remote) => {
            let given = args.caller.as_deref().map(str::as_bytes);
            let options = StdioOptions {
                caller: ResolvedCaller::of(&Credentials { given, ..Credentials::default() }),
                most_line_bytes: args.max_line_bytes.into(),
                grace: args.grace.unwrap_or(STDIO_GRACE),
            };
            let server = remote.map_or(StdioServer::Command(&args.server), |remote| {
                StdioServer::Remote(remote.into())
            });
            stdio::serve(&runtime, relay, options, server)
        }
    };
    // Their threads may be waiting for pipes that nobody reads.
    workers.into_iter().chain([runtime]).for_each(Runtime::shutdown_background);
    log.flush();
    status.map(ExitCode::from)
}

/// It has one thread, which it replaces while that waits for a store or a pipe.
fn new_runtime() -> Result<Runtime, Failure> {
    let mut runtime = Builder::new_multi_thread();
    let runtime = runtime.worker_threads(1).thread_stack_size(STACK_BYTES).enable_all().build();
    runtime.map_err(|error| Failure::new(format!("cannot start threads: {error}")))
}

async fn serve_http(
    args: &Args,
    address: SocketAddr,
    relay: Arc<Relay>,
    remote: Remote,
    workers: &[Runtime],
) -> Result<(), Failure> {
    let (http, is_on_loopback) = (&args.http, address.ip().to_canonical().is_loopback());
    let tokens = match http.jwks.as_deref().zip(http.issuer.as_deref()) {
        Some((jwks, issuer)) => {
            let options = TokenOptions {
                jwks,
                issuer,
                audiences: &http.audience,
                scopes: &http.login_scope,
                timeout: args.timeout,
            };
            Some(Arc::new(TokenCheck::new(options, Arc::clone(&relay.log)).await?))
        }
        None if is_on_loopback || http.allow_unauthenticated => None,
        None => {
            return Err(Failure::new(format!(
                "{address} is not a loopback address, so anyone who can reach it could call the tools; \
                 check tokens with --jwks, --issuer and --audience, or else pass --allow-unauthenticated"
            )));
        }
    };
    let options = HttpOptions {
        origins: Origins {
            allowed: http.allow_origin.clone(),
            own: tokens.as_ref().map(|tokens| tokens.resource.clone()),
            is_on_loopback,
            checks_host: is_on_loopback && tokens.is_none() && !http.allow_unauthenticated,
        },
        tokens,
        given_claims: args.caller.as_deref().map(|claims| claims.as_bytes().into()),
        most_body_bytes: http.max_body_bytes as usize,
        most_connections: http.max_connections,
        idle_timeout: http.idle_timeout,
        grace: args.grace.unwrap_or(HTTP_GRACE),
    };
    http::serve(bind(address)?, relay, remote, options, workers).await
}

/// Also gives the address, whose port the system may have chosen.
fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Failure> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let address = socket.local_addr()?;
        socket.listen(4096).map(|listener| (listener, address))
    };
    listen().map_err(|error| Failure::new(format!("cannot listen on {address}: {error}")))
}
