//! Accepts connections until a signal comes, and then sees the requests under way out.
//!
//! ```text
//! a signal --> no new requests --grace, or a second signal--> open calls get an unknown outcome --> exit
//! ```

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use argwall::Level;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};

use super::connection;
use super::service::{HttpOptions, Phase, Service};
use crate::output::Failure;
use crate::proxy::relay::{NoAnswer, Relay};
use crate::proxy::remote::Remote;

const SWEEP_GAP: Duration = Duration::from_secs(5);
/// How long the last answers have to be stored and sent.
const TIME_TO_STOP: Duration = Duration::from_secs(2);
const TOO_MANY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

#[cfg(unix)]
fn catch_signals(signals: mpsc::Sender<()>) -> std::io::Result<()> {
    // Operators send SIGHUP to have a service reload, which this one does unasked.
    crate::server::process::catch_signals(move |signal| {
        if signal != signal_hook::consts::SIGHUP {
            let _ = signals.try_send(());
        }
    })
}

#[cfg(not(unix))]
fn catch_signals(signals: mpsc::Sender<()>) -> std::io::Result<()> {
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() && signals.send(()).await.is_ok() {}
    });
    Ok(())
}

/// A connection takes a descriptor, and so does its request to the server. Many systems allow 1,024 unless
/// they are asked for more.
fn allow_many_descriptors() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        // macOS refuses more than this, even where it reports no maximum.
        let wanted = maximum.or(current.map(|current| current.max(10_240)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
    }
}

/// Connections are dealt out to `runtimes`. Each has one thread and its own connections to the server, so a
/// call wakes no other thread, which would cost more than checking it.
pub async fn serve(
    (listener, address): (TcpListener, SocketAddr),
    relay: Arc<Relay>,
    remote: Remote,
    options: HttpOptions,
    runtimes: &[Runtime],
) -> Result<(), Failure> {
    let (signalled, mut signals) = mpsc::channel(2);
    catch_signals(signalled)
        .map_err(|error| Failure::new(format!("cannot catch signals: {error}")))?;
    allow_many_descriptors();
    let service = Arc::new(Service::new(relay, remote, options));
    let (log, options) = (&service.relay.log, &service.options);
    let connections = Arc::new(Semaphore::new(options.most_connections as usize));
    let worker = |runtime: &Runtime| {
        let remote = Arc::new(service.remote.with_own_connections());
        (runtime.handle().clone(), Arc::new(Service { remote, ..Service::clone(&service) }))
    };
    let workers = runtimes.iter().map(worker).collect();
    log.note(Level::Info, "listening", &format!("http://{address}/mcp"));
    let accepting = tokio::spawn(accept(listener, workers, Arc::clone(&connections)));
    tokio::spawn(sweep(Arc::clone(&service)));

    signals.recv().await;
    accepting.abort();
    log.note(Level::Info, "stopping", "no new requests are taken");
    service.phase.send_replace(Phase::Finishing);
    let ended = async || {
        let _connections = connections.acquire_many(options.most_connections).await;
        let _exchanges = service.exchanges.acquire_many(options.most_exchanges()).await;
    };
    tokio::select! {
        _ = timeout(options.grace, ended()) => {}
        _ = signals.recv() => {}
    }
    service.phase.send_replace(Phase::Stopping);
    let _ = timeout(TIME_TO_STOP, ended()).await;
    for request in service.sessions.all().iter().flat_map(|session| session.conversation.close()) {
        service.relay.abandon(request, &NoAnswer::SHUTTING_DOWN).await;
    }
    Ok(())
}

async fn accept(
    listener: TcpListener,
    workers: Vec<(Handle, Arc<Service>)>,
    connections: Arc<Semaphore>,
) {
    for (runtime, service) in workers.iter().cycle() {
        let accepted = listener.accept().await.and_then(|(stream, _)| stream.into_std());
        match (accepted, Arc::clone(&connections).try_acquire_owned()) {
            (Ok(stream), Ok(place)) => {
                let service = Arc::clone(service);
                runtime.spawn(async move {
                    if let Ok(stream) = TcpStream::from_std(stream) {
                        connection::serve(stream, service).await;
                    }
                    drop(place);
                });
            }
            (Ok(mut stream), Err(_)) => drop(stream.write(TOO_MANY)),
            (Err(error), _) => {
                service.relay.log.note(
                    Level::Error,
                    "fault",
                    &format!("cannot accept a connection: {error}"),
                );
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Ends the requests whose streams were never resumed.
async fn sweep(service: Arc<Service>) {
    loop {
        sleep(SWEEP_GAP).await;
        for session in service.sessions.all() {
            for request in session.conversation.take_overdue() {
                service.relay.abandon(request, &NoAnswer::TOO_LATE).await;
            }
            session.forget_old_streams();
            tokio::task::coop::consume_budget().await;
        }
    }
}
