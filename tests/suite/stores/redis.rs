//! The store in a real Redis server.

use std::process::Command;

use argwall::store::{Outcome, StoreErrorKind};

use super::server::free_port;
use super::*;

fn open(url: &str) -> Store {
    store::open(url, Path::new(".")).unwrap()
}

fn only_key(server: &Server, pattern: &str) -> String {
    let keys = server.ask(&["KEYS", pattern]);
    assert_eq!(keys.lines().count(), 1, "{keys}");
    keys
}

#[test]
fn nothing_is_admitted_unchecked_across_a_restart() {
    let mut server = Server::start(&["--appendonly", "yes", "--appendfsync", "always"]);
    let store = open(&server.url());
    let call =
        |name: &str| store.claim(&ADA, &Request { rate: Some(hourly(60)), ..request(key(name)) });
    let slow = claimed(call("slow"));
    let (runs, failures) = (std::sync::Mutex::new(Vec::new()), AtomicU64::new(0));
    let run = |name: &str| match call(name) {
        Ok(Claimed::Admitted(claim)) => {
            runs.lock().unwrap().push(name.to_owned());
            let _ = claim.unwrap().settle(Outcome::Finished(b"done"));
            thread::sleep(Duration::from_millis(20));
            true
        }
        Ok(_) => true,
        Err(_) => {
            failures.fetch_add(1, Ordering::SeqCst);
            false
        }
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..100).for_each(|number| eventually(|| run(&number.to_string()))));
        }
        eventually(|| !runs.lock().unwrap().is_empty());
        server.kill();
        assert_eq!(store.charge(&ADA, hourly(9)).unwrap_err().kind(), StoreErrorKind::Down);
        assert!(slow.settle(Outcome::Finished(b"late")).is_err());
        eventually(|| failures.load(Ordering::SeqCst) > 0);
        server.restart();
    });
    let runs = runs.into_inner().unwrap();
    assert_eq!(runs.iter().collect::<std::collections::HashSet<_>>().len(), runs.len());
    // Each thread may have lost the reply to one claim that was charged.
    assert!((55..=59).contains(&runs.len()), "{}", runs.len());
    becomes(&store, "slow", Some(Record::Finished(b"late".into())));
}

#[test]
fn a_closed_connection_costs_no_call_and_a_silent_server_times_out() {
    let server = Server::start(&[]);
    let store = open(&(server.url() + "?timeout_ms=400"));
    eventually(|| store.charge(&ADA, hourly(9)).is_ok());
    server.ask(&["CLIENT", "KILL", "TYPE", "normal"]);
    server.ask(&["SCRIPT", "FLUSH"]);
    assert_eq!(store.charge(&ADA, hourly(9)).unwrap(), None);
    server.ask(&["CLIENT", "PAUSE", "20000", "WRITE"]);
    let error = store.claim(&ADA, &request(key("k"))).unwrap_err();
    assert!(error.to_string().ends_with("no answer in 400 ms"), "{error}");
    server.ask(&["CLIENT", "UNPAUSE"]);
    becomes(&store, "k", None);
}

#[test]
fn a_clock_that_steps_back_grants_nothing() {
    let server = Server::start(&[]);
    let (store, rate) = (open(&server.url()), Rate { calls: 1, period_ms: 300 });
    store.charge(&ADA, hourly(1)).unwrap();
    let tagged = only_key(&server, "*");
    let subject = argwall_core::state::Subject::Rate {
        scope: store::Scope::Overall,
        tool: "",
        period_ms: 300,
    };
    let name: String = subject.digest(&ADA).map(|byte| format!("{byte:02x}")).concat();
    // What a call leaves behind if the clock then goes back by centuries.
    server.ask(&["SET", &format!("{}{name}", &tagged[..tagged.len() - 64]), "1 9000000000000:1"]);
    assert_eq!(store.charge(&ADA, rate).unwrap().unwrap().retry_after_ms, 300);
    eventually(|| store.charge(&ADA, rate).unwrap().is_none());
}

#[test]
fn keys_have_the_prefix_one_tag_an_expiry_and_a_format() {
    let server = Server::start(&[]);
    let store = open(&(server.url() + "?prefix=shop:"));
    let call = Request { rate: Some(hourly(9)), ..request(key("k")) };
    claimed(store.claim(&ADA, &call)).settle(Outcome::Finished(b"paid")).unwrap();
    let record = only_key(&server, "shop:{*}:record:*");
    let keys = server.ask(&["KEYS", "*"]);
    assert_eq!(keys.lines().count(), 4);
    for key in keys.lines() {
        assert_eq!(key.split('}').next(), record.split('}').next());
        assert!(server.ask(&["PTTL", key]).parse::<i64>().unwrap() > 0, "{key}");
    }
    assert_eq!(open(&server.url()).peek(&ADA, "pay", &key("k")).unwrap(), None);

    server.ask(&["HSET", &record, "format", "2"]);
    let error = store.claim(&ADA, &call).unwrap_err();
    assert!(
        error.kind() == StoreErrorKind::Damaged && error.to_string().contains("format"),
        "{error}"
    );
    server.ask(&["SET", &record, "text"]);
    assert_eq!(store.claim(&ADA, &call).unwrap_err().kind(), StoreErrorKind::Damaged);
    server.ask(&["DEL", &record]);
    drop(claimed(store.claim(&ADA, &call)));
}

#[test]
fn a_late_outcome_cannot_replace_a_newer_claim() {
    let server = Server::start(&[]);
    let store = open(&server.url());
    let old = claimed(store.claim(&ADA, &request(key("k"))));
    server.ask(&["FLUSHALL"]);
    let _new = claimed(store.claim(&ADA, &request(key("k"))));
    assert!(!old.settle(Outcome::Released).unwrap());
    assert_eq!(answer(&store, "k"), Record::Running);
}

#[test]
fn a_full_server_refuses_and_one_that_evicts_is_not_used() {
    let server = Server::start(&[]);
    let store = open(&server.url());
    let claim = claimed(store.claim(&ADA, &request(key("k"))));
    server.ask(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(store.claim(&ADA, &request(key("new"))).unwrap_err().kind(), StoreErrorKind::Full);
    assert!(claim.settle(Outcome::Finished(b"paid")).unwrap());
    assert_eq!(answer(&store, "k"), Record::TooLarge);
    server.ask(&["CONFIG", "SET", "maxmemory", "100mb"]);
    drop(claimed(store.claim(&ADA, &request(key("new")))));
    server.ask(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let error = open(&server.url()).charge(&ADA, hourly(9)).unwrap_err();
    assert!(error.to_string().contains("noeviction"), "{error}");
}

#[test]
fn passwords_work_and_are_never_shown() {
    let server = Server::start(&["--requirepass", "hunter2/@"]);
    let with = |password| open(&format!("redis://:{password}@127.0.0.1:{}/3", server.port));
    let (right, wrong) = (with("hunter2%2F%40"), with("hunter2"));
    let claim = claimed(right.claim(&ADA, &request(key("k"))));
    let error = wrong.charge(&ADA, hourly(9)).unwrap_err();
    assert!(!format!("{right:?} {wrong:?} {claim:?} {error} {error:?}").contains("hunter2"));
}

#[test]
fn tls_checks_the_server_and_shows_a_client_certificate() {
    let folder = Folder::new();
    for name in ["ours", "other"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
             -keyout {name}.key -out {name}.pem"
        );
        let made =
            Command::new("openssl").current_dir(&folder.0).args(arguments.split(' ')).output();
        assert!(made.unwrap().status.success());
    }
    let [pem, private] =
        ["ours.pem", "ours.key"].map(|name| folder.0.join(name).display().to_string());
    let port = free_port().to_string();
    let _server = Server::start(&[
        "--tls-port",
        &port,
        "--tls-cert-file",
        &pem,
        "--tls-key-file",
        &private,
        "--tls-ca-cert-file",
        &pem,
    ]);
    let charge = |options| {
        let store =
            store::open(&format!("rediss://127.0.0.1:{port}?timeout_ms=9000&{options}"), &folder.0);
        store.unwrap().charge(&ADA, hourly(9))
    };
    assert_eq!(charge("ca=ours.pem&cert=ours.pem&key=ours.key").unwrap(), None);
    assert!(charge("ca=other.pem&cert=ours.pem&key=ours.key").is_err());
    assert!(charge("ca=ours.pem").is_err());
    assert!(charge("ca=absent.pem").unwrap_err().to_string().contains("absent.pem"));
}

#[test]
fn a_cluster_is_learnt_from_its_redirections() {
    let buses = [(); 2].map(|()| free_port().to_string());
    let nodes = buses
        .each_ref()
        .map(|bus| Server::start(&["--cluster-enabled", "yes", "--cluster-port", bus]));
    nodes[0].ask(&["CLUSTER", "ADDSLOTSRANGE", "0", "8191"]);
    nodes[1].ask(&["CLUSTER", "ADDSLOTSRANGE", "8192", "16383"]);
    nodes[0].ask(&["CLUSTER", "MEET", "127.0.0.1", &nodes[1].port.to_string(), &buses[1]]);
    eventually(|| nodes.iter().all(|node| node.ask(&["CLUSTER", "INFO"]).contains("state:ok")));
    let stores = nodes.each_ref().map(|node| open(&node.url()));
    for id in (0..20).map(|id| id.to_string()) {
        let caller = Caller { session: Some("s"), ..named(&id) };
        let call =
            Request { rate: Some(hourly(1)), session_rate: Some(hourly(1)), ..request(key("k")) };
        claimed(stores[0].claim(&caller, &call)).settle(Outcome::Finished(id.as_bytes())).unwrap();
        assert_eq!(
            stores[1].peek(&caller, "pay", &key("k")).unwrap(),
            Some(Record::Finished(id.clone().into()))
        );
    }
    assert!(nodes.iter().all(|node| node.ask(&["DBSIZE"]) != "0"));
}
