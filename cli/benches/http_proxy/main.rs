//! `argwall proxy --listen` beside nginx as a plain reverse proxy, and whether its memory stays flat.
//!
//! This program is also the server and the clients. Rounds alternate between the two proxies, and each figure
//! is the median of its rounds. argwall checks a token, a schema, a rule and a rate on every call. It needs
//! `nginx` on the PATH, and Linux for memory and CPU time. Arguments choose parts: `speed`, `memory`, or
//! words in a row's name.

mod wire;

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;

use self::wire::{Client, long_text, request};

const ROUNDS: usize = 9;
const CONNECTIONS: usize = 32;
const AUDIENCE: &str = "https://tools.example/mcp";
const SMALL: &str = r#"{"query":"unpaid invoices","limit":20,"sort":"new"}"#;
/// The rate is charged as by default, but never reached.
const POLICY: &str = "rate = '100000000/min'\n[[tools.search.rules]]\ncheck = \"args.query != 'all'\"\nmessage = 'too wide'";

struct Proxy {
    child: Child,
    port: u16,
}

impl Proxy {
    fn start(command: impl FnOnce(u16) -> io::Result<Child>) -> io::Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut child = command(port)?;
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(child.try_wait()?.is_none(), "a proxy did not start");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { child, port })
    }

    /// Of all its threads, and of nginx's workers.
    fn cpu_time(&self) -> Duration {
        let id = self.child.id().to_string();
        let children =
            fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
        let ticks = children.split_whitespace().chain([&*id]).flat_map(|process| {
            let facts = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
            facts.split(' ').skip(13).take(2).flat_map(str::parse::<u64>).collect::<Vec<_>>()
        });
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    fn print_memory(&self, when: &str) {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap_or_default();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        println!("memory {when:<48} {:>10}", resident.unwrap_or("?").trim());
    }
}

impl Drop for Proxy {
    /// With SIGTERM, so that nginx ends its workers.
    fn drop(&mut self) {
        let _ = (Command::new("kill").arg(self.child.id().to_string()).status(), self.child.wait());
    }
}

fn nginx(folder: &Path, server: u16) -> io::Result<Proxy> {
    Proxy::start(|port| {
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; worker_processes auto; pid pid; events {{ worker_connections 1024; }}
            http {{ access_log off; keepalive_requests 100000000; {}
              client_body_buffer_size 128k; proxy_buffer_size 128k; proxy_buffers 4 128k;
              upstream tools {{ server 127.0.0.1:{server}; keepalive {CONNECTIONS}; keepalive_requests 100000000; }}
              server {{ listen 127.0.0.1:{port} reuseport;
                location / {{ proxy_pass http://tools; proxy_http_version 1.1; proxy_set_header Connection ''; }} }} }}",
            temporary.concat()
        );
        fs::write(folder.join("nginx.conf"), settings)?;
        Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder).spawn()
    })
}

/// Also gives a token that it accepts.
fn argwall(folder: &Path, server: u16) -> io::Result<(Proxy, String)> {
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let public =
        json!({"kty": "OKP", "crv": "Ed25519", "x": URL_SAFE_NO_PAD.encode(key.public_key())});
    fs::write(folder.join("jwks.json"), json!({"keys": [public]}).to_string())?;
    fs::write(folder.join("argwall.toml"), POLICY)?;
    let claims = json!({"iss": "issuer", "aud": AUDIENCE, "sub": "ada", "scope": "read", "exp": 9_000_000_000_u64});
    let signed = [json!({"alg": "EdDSA"}), claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let proxy = Proxy::start(|port| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_argwall"));
        command.args([
            "proxy",
            "--policy",
            "argwall.toml",
            "--log-level",
            "warn",
            "--grace",
            "0.1",
            "--listen",
            &port.to_string(),
        ]);
        command.args(["--jwks", "jwks.json", "--issuer", "issuer", "--audience", AUDIENCE]);
        command.arg(format!("http://127.0.0.1:{server}/mcp")).current_dir(folder).spawn()
    })?;
    Ok((proxy, format!("{signed}.{}", URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes())))))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Calls a second, over a connection for each of the requests.
fn throughput(port: u16, requests: &[String], calls: usize) -> f64 {
    let start = Instant::now();
    thread::scope(|scope| {
        for request in requests {
            let mut client = Client::connect(port);
            scope.spawn(move || (0..calls / CONNECTIONS).for_each(|_| client.call(request)));
        }
    });
    calls as f64 / start.elapsed().as_secs_f64()
}

/// The median round trip of one client, in microseconds.
fn latency(port: u16, request: &str) -> f64 {
    let mut client = Client::connect(port);
    let time = |_| {
        let start = Instant::now();
        client.call(request);
        start.elapsed().as_secs_f64() * 1e6
    };
    median((0..1000).map(time).collect())
}

fn compare(name: &str, proxies: [&Proxy; 2], requests: &[String]) {
    const CALLS: usize = 6400;
    let round = |proxy: &Proxy| {
        let before = proxy.cpu_time();
        let rate = throughput(proxy.port, requests, CALLS);
        let cpu = (proxy.cpu_time() - before).as_secs_f64() * 1e6 / CALLS as f64;
        [rate, latency(proxy.port, &requests[0]), cpu]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| proxies.map(round)).collect();
    let [nginx, argwall] = [0, 1].map(|proxy| {
        [0, 1, 2].map(|figure| median(rounds.iter().map(|round| round[proxy][figure]).collect()))
    });
    for (proxy, [rate, latency, cpu]) in [("nginx", nginx), ("argwall", argwall)] {
        println!(
            "{name:<26} {proxy:<8} {rate:>7.0} calls/s  median {latency:>5.0} µs  CPU {cpu:>5.1} µs a call"
        );
    }
    println!(
        "{name:<26} {:.0}% of nginx's throughput, {:+.0} µs at the median\n",
        100.0 * argwall[0] / nginx[0],
        argwall[1] - nginx[1]
    );
}

fn watch_memory(proxy: &Proxy, token: &str) {
    let (call, mut done) = (vec![request(token, None, "tools/call", SMALL); CONNECTIONS], 0);
    for total in [12_800, 128_000, 1_024_000] {
        throughput(proxy.port, &call, total - std::mem::replace(&mut done, total));
        proxy.print_memory(&format!("after {total} calls"));
    }
    let open = |count, method| {
        let mut clients: Vec<_> = (0..count).map(|_| Client::connect(proxy.port)).collect();
        clients.iter_mut().for_each(|client| {
            assert!(client.start(&request(token, None, method, "{}")).is_none())
        });
        clients
    };
    for turn in 1..=30 {
        let _streams = open(1000, "idle");
        throughput(proxy.port, &call, 12_800);
        if turn == 1 || turn % 10 == 0 {
            proxy.print_memory(&format!("with 1,000 open streams, turn {turn}"));
        }
    }
    let _unread = open(100, "flood");
    for seconds in [10, 20, 30] {
        thread::sleep(Duration::from_secs(10));
        proxy.print_memory(&format!("with 100 flooded streams unread for {seconds} s"));
    }
}

fn main() -> io::Result<()> {
    let parts: Vec<_> = env::args().skip(1).filter(|part| part != "--bench").collect();
    let is_asked = |name: &str| parts.is_empty() || parts.iter().any(|part| name.contains(part));
    let (folder, server) = (tempfile::tempdir()?, wire::serve()?);
    let (argwall, token) = argwall(folder.path(), server)?;
    let nginx = nginx(folder.path(), server)?;
    if is_asked("memory") {
        watch_memory(&argwall, &token);
    }
    let filters = vec![r#"{"field":"created","since":"2026-01-31"}"#; 100].join(",");
    let small = |words| SMALL.replace("unpaid", words);
    for (name, has_session, arguments) in [
        ("small, JSON", false, SMALL.into()),
        ("small, stream", false, small("streamed")),
        ("small, stream in a session", true, small("streamed")),
        ("small, with progress", false, small("stepwise")),
        ("4 KB of objects", false, format!(r#"{{"query":"invoices","filters":[{filters}]}}"#)),
        ("64 KB of text", false, format!(r#"{{"query":"invoices","like":"{}"}}"#, long_text())),
        ("64 KB result, JSON", false, small("long")),
        ("64 KB result, stream", false, small("long streamed")),
    ] {
        let for_connection = |number| {
            let session = has_session.then_some(number);
            if has_session {
                Client::connect(argwall.port).call(&request(&token, session, "initialize", "{}"));
            }
            request(&token, session, "tools/call", &arguments)
        };
        if is_asked(&format!("speed {name}")) {
            compare(
                name,
                [&nginx, &argwall],
                &Vec::from_iter((0..CONNECTIONS).map(for_connection)),
            );
        }
    }
    Ok(())
}
