//! `argwall proxy`, before a mock that shows what reached it, and before real servers.

mod calls;
mod envelopes;
#[cfg(unix)]
mod lifetime;
mod lookups;
mod observe;
mod programs;
mod reload;
mod tasks;
mod tools;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{self, Scratch};

pub const MOCK: [&str; 3] = ["--", "node", "tests/mcp/mock.mjs"];
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// A proxy, and the client's ends of its pipes. Output is read only as fast as the test asks for it.
struct Proxy {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    scratch: Scratch,
}

fn request(id: impl Into<Value>, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params}).to_string()
}

fn notification(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}

fn call(id: impl Into<Value>, name: &str, arguments: Value) -> String {
    request(id, "tools/call", json!({"name": name, "arguments": arguments}))
}

/// What the mock's tool `reply` takes, to answer with these members.
fn reply_line(members: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":ID,{}"#, &members.to_string()[1..])
}

fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"))
}

#[track_caller]
fn assert_refused(response: &Value, phrase: &str) {
    assert!(response["result"]["isError"] == true && text(response).contains(phrase), "{response}");
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Proxy {
    fn start(policy: &str, options: &[&str], flags: &[&str]) -> Self {
        let scratch = Scratch::new();
        let policy = scratch.file("argwall.toml", policy);
        let mut command =
            support::command(&[&["proxy", "--policy", &policy], options, &MOCK, flags]);
        let errors = std::fs::File::create(scratch.path("stderr")).unwrap();
        let mut child = command.env_remove("ARGWALL_STORE").stderr(errors).spawn().unwrap();
        let (output, (sender, lines)) = (child.stdout.take().unwrap(), sync_channel(0));
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { input: child.stdin.take(), child, lines, scratch }
    }

    fn plain() -> Self {
        Self::start("", &[], &[])
    }

    fn send(&mut self, line: impl AsRef<[u8]>) {
        self.input.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    #[track_caller]
    fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).unwrap()
    }

    #[track_caller]
    fn next(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    #[track_caller]
    fn ask(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.send(line);
        self.next()
    }

    /// The lines that have reached the server since last time, but for lists.
    #[track_caller]
    fn seen(&mut self) -> Vec<String> {
        let response = self.ask(request("seen", "test/seen", json!({})));
        let lines = response["result"]["lines"].as_array().unwrap_or_else(|| panic!("{response}"));
        let lines = lines.iter().map(|line| line.as_str().unwrap().to_owned());
        lines.filter(|line| !line.contains("tools/list")).collect()
    }

    /// Waits until the tools are known, so that later messages reach the server in order.
    fn warm(mut self) -> Self {
        self.ask(call("warm", "echo", json!({})));
        self.seen();
        self
    }

    /// The exit status, once all output has been read.
    #[track_caller]
    fn status(&mut self) -> Option<i32> {
        assert_eq!(self.lines.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
        eventually("the proxy ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    /// Ends the proxy, and gives what it logged.
    fn events(&mut self) -> Vec<Value> {
        self.input = None;
        self.status();
        let log = std::fs::read_to_string(self.scratch.path("stderr")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn official_clients(scenario: &str) {
    let (scratch, script) =
        (Scratch::new(), argwall_tests::project_root().join("tests/mcp/clients.mjs"));
    let mut node = Command::new("node");
    node.arg(script).args([scenario, env!("CARGO_BIN_EXE_argwall"), &scratch.path("")]);
    let output = node.output().expect("node is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn server_everything_works_as_without_it() {
    official_clients("everything");
}

#[test]
fn so_does_it_over_http() {
    official_clients("everythingOverHttp");
}

#[test]
fn server_filesystem_is_held_to_a_policy() {
    official_clients("filesystem");
}

#[test]
fn speaks_three_revisions() {
    official_clients("revisions");
}

#[test]
fn a_bad_set_up_starts_nothing() {
    let scratch = Scratch::new();
    let misspelt = scratch.file("misspelt.toml", "rat = '1/s'");
    for (options, phrase) in [
        (["--policy", "examples/billing/argwall.toml"], "has no function to call"),
        (["--policy", &misspelt], "misspelt.toml"),
        (["--approve-command", "./no-such-program"], "cannot run `./no-such-program`"),
        (["--caller", "[]"], "--caller: a caller must be an object"),
        (["--log", &scratch.path("no/log")], "cannot write"),
        (["--grace", "1"], "cannot start `./no-such-server`"),
    ] {
        let ran = support::run(&[&["proxy"], &options, &["--", "./no-such-server"]], "");
        assert_eq!(ran.gives(2, &[phrase]).out, "");
    }
}
