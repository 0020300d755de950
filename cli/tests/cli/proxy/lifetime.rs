//! How the proxy and its server end.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn pids(proxy: &mut Proxy) -> Vec<u64> {
    let response = proxy.ask(request(0, "test/pids", json!({})));
    response["result"]["pids"].as_array().unwrap().iter().filter_map(Value::as_u64).collect()
}

/// A process that has ended may still be listed, until its new parent reaps it.
fn is_running(pid: u64) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    !matches!(state.stdout.trim_ascii(), [] | [b'Z', ..])
}

fn assert_gone(pids: &[u64]) {
    eventually("the server has gone", || !pids.iter().copied().any(is_running));
}

fn signal(proxy: &Proxy, signal: Signal) {
    kill_process(Pid::from_child(&proxy.child), signal).unwrap();
}

#[test]
fn when_the_server_dies_open_requests_are_answered_and_remembered() {
    let scratch = Scratch::new();
    let policy = format!(
        "store = 'sqlite:{}'\ntools.hold.idempotency = {{ key = 'key' }}",
        scratch.path("db")
    );
    let mut proxy = Proxy::start(&policy, &[], &[]);
    proxy.send(call(1, "hold", json!({"key": "a"})));
    proxy.ask(call(0, "echo", json!({})));
    proxy.send(request(2, "never/answered", json!({})));
    let mut answers = [proxy.ask(notification("test/exit", json!({"status": 42}))), proxy.next()];
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert_refused(&answers[0], "outcome is unknown");
    assert_eq!(answers[1]["error"]["code"], -32603);
    assert_eq!(proxy.status(), Some(42));

    let mut restarted = Proxy::start(&policy, &[], &[]);
    assert_refused(&restarted.ask(call(1, "hold", json!({"key": "a"}))), "unknown");
}

#[test]
fn a_signal_is_passed_on() {
    for (sent, status) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let mut proxy = Proxy::plain();
        let pids = pids(&mut proxy);
        signal(&proxy, sent);
        assert_eq!(proxy.status(), Some(status));
        assert_gone(&pids);
    }
}

#[test]
fn a_stubborn_server_and_its_child_are_killed() {
    let mut proxies = [(); 2].map(|()| Proxy::start("", &["--grace", "0.1"], &["stubborn"]));
    let pids = proxies.each_mut().map(pids).concat();
    assert_eq!(pids.iter().filter(|&&pid| is_running(pid)).count(), 4);
    proxies[0].input = None;
    signal(&proxies[1], Signal::TERM);
    assert_eq!(proxies.each_mut().map(Proxy::status), [Some(137); 2]);
    assert_gone(&pids);
}

#[cfg(target_os = "linux")]
#[test]
fn the_server_dies_with_a_proxy_that_is_killed() {
    let mut proxy = Proxy::plain();
    let pids = pids(&mut proxy);
    // Stopped, it cannot end by noticing that its input has.
    kill_process(Pid::from_raw(pids[0] as i32).unwrap(), Signal::STOP).unwrap();
    signal(&proxy, Signal::KILL);
    assert_gone(&pids);
}

#[test]
fn a_client_that_has_gone_is_noticed_while_the_server_does_not_read() {
    let mut child =
        support::command(&[&["proxy", "--grace", "0.1", "--", "sleep", "200"]]).spawn().unwrap();
    let line = notification("note", json!({"text": "x".repeat(1 << 20)})) + "\n";
    child.stdin.take().unwrap().write_all(line.as_bytes()).unwrap();
    child.stdout = None;
    eventually("the proxy ends", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

#[test]
fn the_server_is_not_told_where_the_store_is() {
    let mut command = support::command(&[&["proxy", "--", "sh", "-c", "env >&2"]]);
    command.env("ARGWALL_STORE", "redis://u:hunter2@127.0.0.1:1").env("OTHER", "kept");
    assert!(!support::finish(&mut command, b"").gives(0, &["OTHER=kept"]).err.contains("hunter2"));
}

#[test]
fn a_signal_to_the_probe_ends_all_that_its_server_started() {
    let (scratch, script) = (Scratch::new(), r#"sleep 200 & echo $! > "$0"; wait"#);
    let file = scratch.file("pid", "");
    let mut probe =
        support::command(&[&["probe", "--", "sh", "-c", script, &file]]).spawn().unwrap();
    let pid = || std::fs::read_to_string(&file).unwrap().trim().parse::<u64>();
    eventually("the server starts", || pid().is_ok());
    kill_process(Pid::from_child(&probe), Signal::INT).unwrap();
    assert_eq!(probe.wait().unwrap().code(), Some(130));
    assert_gone(&[pid().unwrap()]);
}
