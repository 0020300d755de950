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
        |name: &str| store.claim(&ADA, &Request { rates: &[hourly(60)], ..request(key(name)) });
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
        scope: store::RateScope::Overall,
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
    let call = Request { rates: &[hourly(9)], ..request(key("k")) };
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
    let store = open(&(server.url() + "?noeviction=true"));
    let error = store.claim(&ADA, &request(key("newer"))).unwrap_err();
    assert!(error.to_string().contains("`maxmemory-policy`"), "{error}");
    assert_eq!(store.charge(&ADA, hourly(9)).unwrap(), None, "rates may be evicted");
}

#[test]
fn the_documented_acl_is_enough_and_without_info_the_url_must_vouch() {
    let server = Server::start(&[]);
    let manual = include_str!("../../../docs/stores.md");
    let rule = manual.lines().find(|line| line.starts_with("ACL SETUSER argwall")).unwrap();
    assert_eq!(server.ask(&rule.split(' ').collect::<Vec<_>>()), "OK");
    let url = format!("redis://argwall:PASSWORD@127.0.0.1:{}", server.port);
    let place = Place { spec: url.clone(), server: None, folder: None };
    contract::one_record_can_be_released(&place);
    let marks = &[store::Marking { name: "seen", ttl_ms: HOUR }];
    let call = Request { spends: &[contract::spending(1)], marks, ..request(key("k")) };
    assert!(claimed(open(&url).claim(&BOB, &call)).settle(Outcome::Released).unwrap());
    assert_eq!(open(&url).marks(&BOB, ["seen"]).unwrap(), [true]);

    server.ask(&["ACL", "SETUSER", "argwall", "-info", "-cluster"]);
    let store = open(&format!("{url}?prefix=argwall:"));
    let error = store.claim(&BOB, &call).unwrap_err();
    assert!(error.to_string().contains("`noeviction=true`"), "{error}");
    assert!(store.check(true).is_err() && store.check(false).is_ok());
    assert_eq!(store.charge(&BOB, hourly(9)).unwrap(), None);
    drop(claimed(open(&format!("{url}?noeviction=true")).claim(&BOB, &call)));
}

#[test]
fn one_record_can_be_released() {
    let mut place = Place::redis();
    place.spec += "?prefix=a*[b]:";
    contract::one_record_can_be_released(&place);
}

#[test]
fn many_threads_and_stores_share_a_few_connections() {
    let place = Place::redis();
    let stores = [(); 32].map(|()| place.open_patiently());
    thread::scope(|scope| {
        for (id, store) in stores.iter().enumerate() {
            scope.spawn(move || {
                for name in (0..20).map(|round| format!("{id} {round}")) {
                    let claim = claimed(store.claim(&ADA, &request(key(&name))));
                    assert!(claim.settle(Outcome::Finished(name.as_bytes())).unwrap());
                    assert_eq!(answer(store, &name), Record::Finished(name.clone().into()));
                }
            });
        }
    });
    let clients = place.server.as_ref().unwrap().ask(&["CLIENT", "LIST"]);
    assert!(clients.lines().count() <= 5, "{clients}");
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

/// Servers that know one another, of which the first two share the slots.
fn cluster<const N: usize>() -> [Server; N] {
    let buses = [(); N].map(|()| free_port().to_string());
    let nodes = buses.each_ref().map(|bus| {
        let settings = "--cluster-enabled yes --repl-diskless-sync-delay 0 --cluster-port";
        Server::start(&settings.split(' ').chain([&**bus]).collect::<Vec<_>>())
    });
    nodes[0].ask(&["CLUSTER", "ADDSLOTSRANGE", "0", "8191"]);
    nodes[1].ask(&["CLUSTER", "ADDSLOTSRANGE", "8192", "16383"]);
    for (at, (node, bus)) in nodes.iter().zip(&buses).enumerate() {
        for earlier in &nodes[..at] {
            earlier.ask(&["CLUSTER", "MEET", "127.0.0.1", &node.port.to_string(), bus]);
        }
    }
    eventually(|| nodes.iter().all(|node| node.ask(&["CLUSTER", "INFO"]).contains("state:ok")));
    nodes
}

#[test]
fn a_failover_of_the_named_node_is_followed() {
    let [mut named_node, _other, replica] = cluster();
    let primary = named_node.ask(&["CLUSTER", "MYID"]);
    eventually(|| replica.ask(&["CLUSTER", "REPLICATE", &primary]) == "OK");
    eventually(|| replica.ask(&["INFO", "replication"]).contains("master_link_status:up"));
    // The store's only step so far goes to the node that it names, and is not redirected.
    let is_on_named = |id: &String| {
        let owner = argwall_core::state::Subject::Owner.digest(&named(id));
        let tag = owner.map(|byte| format!("{byte:02x}")).concat();
        replica.ask(&["CLUSTER", "KEYSLOT", &tag]).parse::<u16>().unwrap() < 8192
    };
    let id = (0..).map(|id| id.to_string()).find(is_on_named).unwrap();
    let store = open(&named_node.url());
    claimed(store.claim(&named(&id), &request(key("k"))))
        .settle(Outcome::Finished(b"paid"))
        .unwrap();
    eventually(|| replica.ask(&["DBSIZE"]) == "3");
    named_node.kill();
    replica.ask(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
    let paid = Some(Record::Finished(b"paid".into()));
    eventually(|| store.peek(&named(&id), "pay", &key("k")).is_ok_and(|record| record == paid));
}

#[test]
fn a_cluster_holds_records_rates_and_a_tenants_budgets() {
    let nodes: [Server; 2] = cluster();
    let place = |prefix| {
        let spec = format!("{}?timeout_ms=20000&prefix={prefix}", nodes[0].url());
        Place { spec, server: None, folder: None }
    };
    contract::a_budget_is_charged_with_the_key_and_given_back(&place("a"));
    contract::racing_threads_never_overspend(&place("b"));
    contract::one_record_can_be_released(&place("c"));
    let stores = nodes.each_ref().map(|node| open(&node.url()));
    for id in (0..20).map(|id| id.to_string()) {
        let caller = CallerClaims { session: Some("s"), ..named(&id) };
        let call =
            Request { rates: &[hourly(1)], session_rates: &[hourly(1)], ..request(key("k")) };
        claimed(stores[0].claim(&caller, &call)).settle(Outcome::Finished(id.as_bytes())).unwrap();
        assert_eq!(
            stores[1].peek(&caller, "pay", &key("k")).unwrap(),
            Some(Record::Finished(id.clone().into()))
        );
    }
    assert_eq!(stores[0].records(None).unwrap().len(), 20);
    assert!(nodes.iter().all(|node| node.ask(&["DBSIZE"]) != "0"));
}
