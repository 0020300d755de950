//! The tests that are written in JavaScript: those over HTTP, the adapters' scenarios and the guide.

use std::process::Command;

use crate::support::Scratch;

const ARGWALL: &str = env!("CARGO_BIN_EXE_argwall");

fn node(arguments: &[&str]) {
    let mut node = Command::new("node");
    node.args(arguments).current_dir(argwall_tests::project_root()).env("ARGWALL", ARGWALL);
    let output = node.output().expect("node is installed");
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{out}{err}");
}

fn over_http(name: &str) {
    node(&[
        "--test",
        "--test-timeout=150000",
        "--test-reporter=spec",
        &format!("tests/mcp/http/{name}.test.mjs"),
    ]);
}

fn scenarios(options: &[&str], mode: &str) {
    let server = ["--", "node", "tests/mcp/scenario-server.mjs", ARGWALL, mode];
    node(&[&["tests/cases/adapters/run.mjs"], options, &server].concat());
}

#[test]
fn http_calls() {
    over_http("calls");
}

#[test]
fn http_spellings() {
    over_http("spellings");
}

#[test]
fn http_callers() {
    over_http("callers");
}

#[test]
fn http_limits() {
    over_http("limits");
}

#[test]
fn http_upstream() {
    over_http("upstream");
}

#[test]
fn approval() {
    over_http("approval");
}

#[test]
fn http_bridge() {
    over_http("bridge");
}

#[test]
fn scenarios_on_stdio() {
    scenarios(&["--can", "pages"], "stdio");
}

#[test]
fn scenarios_over_http() {
    scenarios(&["--can", "http,pages", "--over", "http"], "http");
}

#[test]
fn the_rollout_guide_does_as_it_says() {
    node(&["tests/mcp/rollout.mjs", ARGWALL, &Scratch::new().path("")]);
}
