//! `argwall records`.

use std::sync::mpsc;

use argwall::{Call, Ending, Gate, Guard, Kind, Level, Policy, local_caller};

use crate::support::{Scratch, command, finish, run};

#[test]
fn an_events_reference_releases_its_stuck_key_and_no_other() {
    let scratch = Scratch::new();
    let file = scratch.file("live.toml", "tools.pay.idempotency.key = 'key'");
    let policy = &["--policy", &file][..];
    run(&[&["records", "list"], policy], "").gives(2, &["no such file"]);
    assert!(!std::fs::exists(scratch.path("argwall.db")).unwrap());

    let (sender, references) = mpsc::channel();
    let gate = Gate::builder(Guard::builder().policy(Policy::from_file(&file).unwrap()))
        .on_event(Level::Debug, move |event| drop(sender.send(event.record.clone().unwrap())));
    let (gate, caller) = (gate.build().unwrap(), local_caller());
    gate.set_tools(r#"[{"name": "pay", "inputSchema": {}}]"#).unwrap();
    let pay = |arguments: &'static str| gate.admit(Call::new("pay", arguments).by(&caller));
    let [stuck, done, running] = [r#"{"key":"a"}"#, r#"{"key":"b"}"#, r#"{"key":"c"}"#];
    drop(pay(stuck).unwrap().finish(Ending::Exception("boom")));
    assert_eq!(pay(done).unwrap().finish(Ending::Result(b"{}")), None);
    let _permit = pay(running).unwrap();
    assert_eq!(pay(running).unwrap_err().kind(), Some(Kind::Conflict));
    let [of_stuck, _, of_running] = [(); 3].map(|()| references.recv().unwrap());

    run(&[&["records", "list"], policy], "")
        .gives(0, &[&format!("{of_stuck}  unknown"), "23h", "3 records"]);
    let spec = format!("sqlite:{}", scratch.path("argwall.db"));
    let store = &["--store", &spec][..];
    let listed = run(&[&["records"], store, &["list", &of_running, "--json"]], "").json();
    assert_eq!((listed.len(), &listed[0]["state"]), (1, &"running".into()));
    run(&[&["records", "release", &of_running], policy], "").gives(1, &["is running"]);
    let mut release = command(&[&["records", "release", &of_stuck]]);
    finish(release.env("ARGWALL_STORE", store[1]), b"").gives(0, &["was unknown"]);
    run(&[&["records", "release", &of_stuck], store], "").gives(1, &["no live record"]);
    assert!(pay(stuck).is_ok() && pay(done).unwrap_err().is_replay());
}

#[test]
fn a_mistake_says_what_to_give() {
    run(&[&["records", "list"]], "").gives(2, &["--store"]);
    run(&[&["records", "list", "--store", "memory"]], "").gives(2, &["memory"]);
    run(&[&["records", "release", "%", "--store", "memory"]], "").gives(2, &["32 hexadecimal"]);
}
