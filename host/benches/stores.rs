//! Keyed calls a second on SQLite and Redis, beside what the disk and the server do alone.
//!
//! Each figure is the median of rounds that alternate with its peer's. The SQLite file lies in the
//! temporary folder, so set `TMPDIR` to a real disk. Redis is measured if `redis-server` is installed.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use argwall::{Call, Document, Ending, Gate, Limits, Policy};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(1);
const TOOLS: &str =
    r#"[{"name": "pay", "inputSchema": {"properties": {"cents": {"type": "integer"}}}}]"#;
const RESULT: &[u8] = br#"{"content":[{"type":"text","text":"Paid."}]}"#;

/// How many times a second the threads together get through the step that `make` gives each.
fn per_second<S: FnMut()>(threads: usize, make: impl Fn(usize) -> S + Sync) -> f64 {
    let (count, start) = (AtomicU64::new(0), Instant::now());
    thread::scope(|scope| {
        for thread in 0..threads {
            let (count, make) = (&count, &make);
            scope.spawn(move || {
                let mut step = make(thread);
                while start.elapsed() < ROUND {
                    step();
                    count.fetch_add(1, Relaxed);
                }
            });
        }
    });
    count.into_inner() as f64 / start.elapsed().as_secs_f64()
}

/// Each thread is a caller with an overall rate, whose every call has a new key.
fn keyed_calls(gate: &Gate, threads: usize) -> f64 {
    static KEYS: AtomicU64 = AtomicU64::new(0);
    per_second(threads, |thread| {
        let claims = format!(r#"{{"id": "user-{thread}"}}"#);
        let caller = Document::parse(claims.as_bytes(), &Limits::DEFAULT).unwrap();
        move || {
            let arguments = format!(r#"{{"cents": 5, "key": "{}"}}"#, KEYS.fetch_add(1, Relaxed));
            let permit = gate.admit(Call::new("pay", &arguments).by(&caller)).unwrap();
            assert!(permit.finish(Ending::Result(RESULT)).is_none());
        }
    })
}

/// Syncs of one page that is written over, the cheapest kind.
fn syncs(folder: &Path) -> f64 {
    per_second(1, |_| {
        let mut file = File::create(folder.join("page")).unwrap();
        move || file.rewind().and(file.write_all(&[1; 4096])).and(file.sync_all()).unwrap()
    })
}

fn round_trips(port: u16) -> f64 {
    per_second(1, |_| {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
        move || {
            stream.get_mut().write_all(b"PING\r\n").unwrap();
            stream.skip_until(b'\n').unwrap();
        }
    })
}

fn compare(store: &str, unit: &str, peer: impl Fn() -> f64) {
    let policy =
        format!("store = '{store}'\nrate = '1000000000/min'\ntools.pay.idempotency.key = 'key'");
    let gate = Gate::new(Policy::from_toml(&policy, None, None).unwrap()).unwrap();
    gate.set_tools(TOOLS).unwrap();
    for threads in [1, 32] {
        let rounds = [(); ROUNDS].map(|()| [keyed_calls(&gate, threads), peer()]);
        let [calls, peers] = [0, 1].map(|which| {
            let mut figures = rounds.map(|round| round[which]);
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        });
        let (name, _) = store.split_once(':').unwrap();
        let ratio = calls / peers;
        println!(
            "{name:6} {threads:2} threads {calls:7.0} calls/s {peers:7.0} {unit}s/s {ratio:5.2} for each"
        );
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("state.db");
    compare(&format!("sqlite:{}", file.display()), "sync", || syncs(folder.path()));

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut redis = Command::new("redis-server");
    redis.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]);
    let Ok(mut server) = redis.current_dir(folder.path()).stdout(Stdio::null()).spawn() else {
        return println!("redis  skipped: there is no redis-server");
    };
    while TcpStream::connect(("127.0.0.1", port)).is_err() && server.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(20));
    }
    let store = format!("redis://127.0.0.1:{port}?timeout_ms=9000");
    let outcome = std::panic::catch_unwind(|| compare(&store, "round trip", || round_trips(port)));
    server.kill().and(server.wait()).unwrap();
    outcome.unwrap();
}
