//! `argwall probe`, and the other commands that ask a server for its tools.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::proxy::MOCK;
use crate::support::{self, run};

const CARELESS: [&str; 3] = ["--", "node", "tests/mcp/careless.mjs"];
const GOOD_CALL: [&str; 2] = ["--call", r#"{"name": "refuses", "arguments": {"n": 2}}"#];

/// Each distinct combination of `keys` among a report's calls.
fn distinct(report: &Value, keys: [&str; 2]) -> Vec<String> {
    let words = |call: &Value| keys.map(|key| call[key].as_str().unwrap()).join(" ");
    BTreeSet::from_iter(report["calls"].as_array().unwrap().iter().map(words)).into_iter().collect()
}

#[test]
fn reports_health_for_a_monitor() {
    run(&[&["probe"], &GOOD_CALL, &CARELESS], "")
        .gives(0, &["careless 1.0, protocol 2025-11-25", " ms  6 tools", "ok   call refuses"]);
    run(&[&["probe", "--call", "refuses"], &CARELESS, &["modern"]], "")
        .gives(1, &["protocol 2026-07-28", "FAIL call refuses", "n must be from 1 to 5"]);
    run(&[&["probe", "--protocol", "2025-06-18"], &MOCK], "").gives(0, &["2025-06-18", "5 tools"]);
}

#[test]
fn says_why_a_server_is_not_well() {
    let dying = ["--", "node", "-e", r"console.error('no \x1b[1mkey'); process.exit(4)"];
    let ran = run(&[&["probe"], &dying], "");
    assert!(!ran.gives(1, &["FAIL connect"]).out.contains('\x1b'));
    run(&[&["probe", "--max-latency", "0.05"], &MOCK, &["slow"]], "")
        .gives(1, &["slower than 0.05 s"]);
    run(&[&["probe"], &MOCK, &["endless"]], "").gives(1, &["does not end"]);
    run(&[&["probe", "--timeout", "0.5"], &MOCK, &["mute"]], "")
        .gives(1, &["no answer within 0.5 s"]);
    let shell = |script| run(&[&["probe", "--timeout", "3", "--", "sh", "-c", script]], "");
    shell("echo please log in >&2; sleep 9").gives(1, &["no answer", "please log in"]);
    shell(r#"read l; echo '{"jsonrpc": "2.0", "id": 0, "result": NaN}'; sleep 9"#)
        .gives(1, &["a message that is not JSON"]);
    run(&[&["probe", "--call", r#"{"name": "echo", "argumnets": {}}"#], &MOCK], "")
        .gives(2, &["unknown key"]);
    run(&[&["probe", "--", "./no-such-server"]], "").gives(2, &["cannot start"]);
    run(&[&["probe", "server.js"]], "").gives(2, &["goes after `--`"]);
}

#[test]
fn finds_an_unguarded_servers_faults_and_none_behind_the_proxy() {
    let probe = ["probe", "--malformed", "--json"];
    let bare = &run(&[&probe, &CARELESS], "").gives(1, &[]).json()[0];
    assert_eq!(
        distinct(bare, ["name", "answer"]),
        [
            "accepts accepted",
            "crashes crashed",
            "crashes refused",
            "refuses refused",
            "throws protocol_error",
            "traces stack_trace"
        ]
    );
    assert_eq!(
        distinct(bare, ["flaw", "path"]),
        [
            "invented /argwall_invented",
            "missing /n",
            "out_of_range /n",
            "oversized /word",
            "wrong_type /n",
            "wrong_type /word"
        ]
    );
    let proxy = ["--", env!("CARGO_BIN_EXE_argwall"), "proxy"];
    let guarded = &run(&[&probe, &proxy, &CARELESS], "").gives(0, &[]).json()[0];
    assert_eq!(guarded["answers"]["refused"], bare["calls"].as_array().unwrap().len());
}

#[test]
fn bad_calls_go_to_other_tools_only_by_name() {
    let ran = run(&[&["probe", "--malformed", "--tool", "wipes"], &CARELESS], "");
    ran.gives(1, &["ANSWER", "accepted  wipes  missing", "7 bad calls, 7 faults"]);
    run(&[&["probe", "--malformed"], &MOCK], "").gives(2, &["5 tools not marked read-only"]);
    run(&[&["probe", "--malformed", "--tool", "ecko"], &MOCK], "")
        .gives(2, &["no tool `ecko`", "echo"]);
}

#[test]
fn reaches_a_server_over_http() {
    // The server ends with its input, should this test panic.
    let mut node = Command::new("node");
    node.args([CARELESS[2], "http"]).current_dir(argwall_tests::project_root());
    let mut server = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = format!("http://127.0.0.1:{port}/mcp?key=hunter2");
    let probe = |options: &[&str]| {
        let mut command =
            support::command(&[&["probe", &url, "--header", "X-Team: blue"], options]);
        let ran = support::finish(command.env("TOKEN", "sesame").env("NO_PROXY", "127.0.0.1"), b"");
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
        ran
    };
    probe(&[]).gives(1, &["FAIL connect", "401"]);
    for revision in ["2025-11-25", "2026-07-28"] {
        let options =
            ["--token-from", "TOKEN", "--protocol", revision, "--malformed", "--tool", "traces"];
        probe(&[&options[..], &GOOD_CALL].concat())
            .gives(1, &[revision, "ok   call refuses", "7 stack_trace"]);
    }
    probe(&["--token-from", "TOKEN", "--protocol", "2026-07-28", "--malformed", "--tool", "wipes"])
        .gives(1, &["HTTP 413", "7 protocol_error"]);
    probe(&["--token-from", "TOKEN", "--malformed", "--tool", "crashes"])
        .gives(1, &["1 crashed", "FAIL reconnect", "onnection re"]);
    server.wait().unwrap();
}

#[test]
fn init_and_lint_read_every_page_of_a_servers_tools() {
    run(&[&["lint"], &MOCK], "").gives(0, &["echo", "admin"]);
    let filesystem = [
        "--",
        "node",
        "tests/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
        "examples",
    ];
    run(&[&["init", "--root", "examples"], &filesystem], "").gives(0, &["write_file", "roots"]);
    run(&[&["init"], &MOCK, &["unlisted"]], "")
        .gives(2, &["cannot list the server's tools", "not yet"]);
}
