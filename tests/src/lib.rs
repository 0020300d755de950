//! What the tests and benchmarks share.

pub mod device;
pub mod device_server;
pub mod generate;
pub mod hostile;
pub mod invariants;

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};

use argwall::{Document, Guard, Kind, Policy, Problem};
use argwall_core::message::POINTER_BYTES;
use argwall_core::{Buffer, Check, Context, Tool};

/// The root of the checkout.
pub fn project_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A folder of outside data under `$ARGWALL_DATA` (by default `../shared`).
///
/// When it is absent the calling test is reported as skipped, or fails if `CI` is set.
pub fn outside_data(folder: &str) -> Option<PathBuf> {
    let base = env::var_os("ARGWALL_DATA").unwrap_or_else(|| "../shared".into());
    let path = project_root().join(base).join(folder);
    if path.is_dir() {
        return Some(path);
    }
    assert!(env::var_os("CI").is_none(), "{} is missing; set ARGWALL_DATA", path.display());
    let thread = std::thread::current();
    // Not `eprintln!`, which the test harness hides for a test that passes.
    let _ = writeln!(
        std::io::stderr(),
        "SKIPPED {}: no {folder} under ARGWALL_DATA",
        thread.name().unwrap_or("a test")
    );
    None
}

/// The files of `folder` whose names end in `suffix`, at any depth, in order.
pub fn files_under(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_under(&path, suffix));
        } else if path.to_string_lossy().ends_with(suffix) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// One server of the corpus.
pub struct Server {
    /// Its tools file.
    pub tools: Vec<u8>,
    /// The lines of its calls file.
    pub calls: Vec<Document>,
}

/// The servers of the corpus, or `None` if it is absent.
pub fn corpus() -> Option<Vec<Server>> {
    let server = |tools: &PathBuf| {
        let calls =
            std::fs::read_to_string(tools.to_string_lossy().replace(".tools.json", ".calls.jsonl"))
                .unwrap();
        Server {
            tools: std::fs::read(tools).unwrap(),
            calls: calls.lines().map(document).collect(),
        }
    };
    Some(files_under(&outside_data("corpus")?, ".tools.json").iter().map(server).collect())
}

/// Parses JSON that a test knows to be well formed.
pub fn document(json: impl AsRef<[u8]>) -> Document {
    Document::parse(json.as_ref(), &argwall::Limits::MAX).unwrap()
}

/// A guard for one tool, `t`, with this input schema and TOML policy.
pub fn guard(schema: impl std::fmt::Display, policy: &str) -> Guard {
    let policy = Policy::from_toml(policy, None, None).unwrap_or_else(|error| panic!("{error}"));
    let builder = Guard::builder().lookups(policy.lookup_names()).policy(policy);
    builder
        .build(format!(r#"[{{"name":"t","inputSchema":{schema}}}]"#))
        .unwrap_or_else(|error| panic!("{error}"))
}

/// The JSON Pointer of a problem.
pub fn pointer(problem: &Problem<'_>) -> String {
    Buffer::render(&mut [0; POINTER_BYTES], |out| problem.write_pointer(out)).to_owned()
}

/// All that a program can learn of each problem.
pub fn described<'a>(problems: impl Iterator<Item = Problem<'a>>) -> Vec<String> {
    let describe = |problem: Problem<'_>| {
        let room = &mut [0; argwall_core::message::MESSAGE_BYTES];
        let text = Buffer::render(room, |out| problem.write_message(out));
        format!("{} {} {} {text}", pointer(&problem), problem.code().name(), problem.count())
    };
    problems.map(describe).collect()
}

/// What the reference evaluator alone makes of a call.
pub struct Reference {
    /// Why it is refused, if it is.
    pub kind: Option<Kind>,
    /// The text for the model.
    pub message: String,
    /// What [`described`] makes of its problems.
    pub problems: Vec<String>,
    /// Whether the handler gets the bytes that were sent.
    pub is_unchanged: bool,
    /// The steps taken.
    pub steps: u64,
}

/// Checks `input` with no fast path, in a workspace of exactly the stated size and full of rubbish.
pub fn reference(tool: Tool<'_>, input: &[u8]) -> Reference {
    let mut memory = vec![0xA5A5_A5A5; tool.workspace_words(input.len())];
    let mut check = Check::new(tool, input, &mut memory);
    check.skip_one_pass();
    check.run(&Context::NONE);
    let (verdict, mut room) = (check.verdict(), [0; argwall_core::message::MESSAGE_BYTES]);
    Reference {
        kind: verdict.kind(),
        message: argwall_core::Buffer::render(&mut room, |out| verdict.write_message(out)).into(),
        problems: described(verdict.problems()),
        is_unchanged: check.park().is_unchanged(),
        steps: verdict.steps(),
    }
}

/// Equality of JSON values, in which `1` and `1.0` are the same.
pub fn same_json(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (a, b) {
        (Number(a), Number(b)) => a.as_f64() == b.as_f64(),
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Object(a), Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => a == b,
    }
}

/// The file that pins replies.
pub fn snapshot_path() -> PathBuf {
    project_root().join("tests/snapshots/messages.txt")
}

/// The schema, policy and arguments of each call in [`snapshot_path`].
pub fn snapshot_calls() -> Vec<(String, String, String)> {
    let (text, mut calls) = (std::fs::read_to_string(snapshot_path()).unwrap(), Vec::new());
    let (mut schema, mut policy) = ("", "");
    for line in text.lines() {
        match line.split_once(' ') {
            Some(("schema", text)) => (schema, policy) = (text, ""),
            Some(("policy", text)) => policy = text,
            Some(("call", text)) => {
                calls.push((schema.into(), policy.replace("\\n", "\n"), text.into()))
            }
            _ => {}
        }
    }
    calls
}
