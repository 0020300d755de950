//! The three stores, held to one contract, and then each to what only it promises.

mod contract;
mod gate;
mod memory;
mod policy_files;
mod processes;
mod redis;
mod released;
mod server;
mod sqlite;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use argwall::store::{
    self, CallerClaims, Claim, Claimed, IdempotencyKey, Options, Rate, Record, Request, Store,
    StoreError,
};

use server::Server;

const HOUR: u64 = 3_600_000;
const ADA: CallerClaims = named("ada");
const BOB: CallerClaims = named("bob");

const fn named(id: &str) -> CallerClaims<'_> {
    CallerClaims { tenant: None, id: Some(id), token: None, session: None }
}

fn hourly(calls: u32) -> Rate {
    Rate { calls, period_ms: HOUR }
}

fn key(key: &str) -> IdempotencyKey<'_> {
    IdempotencyKey { key: key.as_bytes(), fingerprint: [1; 32], ttl_ms: HOUR, continuation: false }
}

fn request(key: IdempotencyKey) -> Request {
    Request { tool: "pay", idempotency: Some(key), ..Request::default() }
}

#[track_caller]
fn claimed(admission: Result<Claimed, StoreError>) -> Claim {
    match admission {
        Ok(Claimed::Admitted(Some(claim))) => claim,
        other => panic!("not claimed: {other:?}"),
    }
}

/// What Ada's retry of `name` is told. A peek and a claim must agree.
#[track_caller]
fn answer(store: &Store, name: &str) -> Record<Vec<u8>> {
    let peeked = store.peek(&ADA, "pay", &key(name)).unwrap();
    match store.claim(&ADA, &request(key(name))) {
        Ok(Claimed::Answered(record)) if Some(&record) == peeked.as_ref() => record,
        other => panic!("peeked {peeked:?}, then {other:?}"),
    }
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came true");
        thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
fn becomes(store: &Store, name: &str, expected: Option<Record<Vec<u8>>>) {
    eventually(|| store.peek(&ADA, "pay", &key(name)).is_ok_and(|record| record == expected));
}

/// A clock that a test sets, and the options that use it.
fn manual_clock(start: u64) -> (impl Fn(u64), Options) {
    let time = Arc::new(AtomicU64::new(start));
    let read = Arc::clone(&time);
    let options = Options {
        clock: Some(Arc::new(move || read.load(Ordering::SeqCst))),
        ..Options::default()
    };
    (move |now| time.store(now, Ordering::SeqCst), options)
}

struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        let path =
            env::temp_dir().join(format!("argwall-{}-{:x}", process::id(), fastrand::u64(..)));
        fs::create_dir(&path).unwrap();
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// An empty store's name, and what keeps it in existence.
struct Place {
    spec: String,
    server: Option<Server>,
    folder: Option<Folder>,
}

impl Place {
    fn memory() -> Self {
        Self { spec: "memory".into(), server: None, folder: None }
    }

    fn sqlite() -> Self {
        let folder = Folder::new();
        Self {
            spec: format!("sqlite:{}/state.db", folder.0.display()),
            server: None,
            folder: Some(folder),
        }
    }

    fn redis() -> Self {
        let server = Server::start(&[]);
        Self { spec: server.url(), server: Some(server), folder: None }
    }

    fn open(&self) -> Store {
        self.open_with(Options::default())
    }

    /// With a generous timeout, for tests whose threads starve the server on a small machine.
    fn patient_spec(&self) -> String {
        self.spec.clone() + if self.server.is_some() { "?timeout_ms=20000" } else { "" }
    }

    fn open_patiently(&self) -> Store {
        store::open(&self.patient_spec(), Path::new(".")).unwrap()
    }

    fn open_with(&self, options: Options) -> Store {
        store::open_with(&self.spec, Path::new("."), options).unwrap()
    }
}

#[test]
fn a_bad_spec_is_refused_without_being_quoted() {
    for spec in [
        "",
        "Memory",
        "sqlite:",
        "sqlite::memory:",
        "sqlite://hunter2.db",
        "postgres://u:hunter2@127.0.0.1/db",
        "redis://",
        "redis://u:hunter2@127.0.0.1:port",
        "redis://u:hunter2@127.0.0.1/db",
        "redis://127.0.0.1?hunter2=1",
        "redis://127.0.0.1?prefix={hunter2}",
        "redis://127.0.0.1?timeout_ms=0",
        "redis://127.0.0.1?noeviction=hunter2",
        "redis://127.0.0.1?ca=hunter2",
        "rediss://127.0.0.1?cert=hunter2",
        "rediss://127.0.0.1/#insecure",
    ] {
        let error = store::open(spec, Path::new(".")).expect_err(spec);
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}
