use argwall::{Guard, Policy};
use argwall_tests::{files_under, outside_data};
use serde_json::{Value, json};

use crate::support::{Scratch, run};

const BILLING: [&str; 2] = ["--tools", "examples/billing/tools.json"];

fn load(policy: &str, tools: &[u8]) -> Guard {
    Guard::builder().policy(Policy::from_toml(policy, None, None).unwrap()).build(tools).unwrap()
}

fn uncommented(policy: &str) -> String {
    ["fields.", "confirm =", "idempotency ="].iter().fold(policy.to_owned(), |text, key| {
        text.replace(&format!("\n# {key}"), &format!("\n{key}"))
    })
}

#[test]
fn guards_that_need_an_answer_wait_for_it() {
    run(&[&["init"], &BILLING], "").gives(
        0,
        &[
            "\nconfirm = true\n",
            "\nrate = \"10/min\"\n",
            "\nfields.url.url = {}\n",
            "\n# fields.path.path.roots",
            "\n# fields.to.email.domains",
        ],
    );
    run(&[&["init", "--root", "/srv", "--domain", "example.org"], &BILLING], "").gives(
        0,
        &["\nfields.path.path.roots = [\"/srv\"]", "\nfields.to.email.domains = [\"example.org\"]"],
    );
    run(&[&["init", "--domain", "a b"], &BILLING], "").gives(2, &["a b"]);
}

#[test]
fn a_path_that_starts_at_another_field_is_not_moved_to_the_root() {
    let properties = json!({"repo_path": {"type": "string"}, "file": {"type": "string"}});
    let tools = json!([{"name": "stage_file", "inputSchema": {"properties": properties}}]);
    run(
        &[&[
            "init",
            "--root",
            "/srv",
            "--tools",
            &Scratch::new().file("t.json", tools.to_string()),
        ]],
        "",
    )
    .gives(0, &["\nfields.repo_path.path", "\n# fields.file.path"]);
}

#[test]
fn a_null_for_an_optional_field_is_dropped() {
    let tools = json!([{"name": "t", "inputSchema": {"properties": {"n": {"type": "integer"}}}}])
        .to_string();
    let ran = run(&[&["init", "--tools", &Scratch::new().file("t.json", &tools)]], "");
    let guard = load(&ran.gives(0, &["send null for each optional field"]).out, tools.as_bytes());
    assert_eq!(guard.check("t", r#"{"n":null}"#).arguments().as_deref(), Some(&b"{}"[..]));
}

#[test]
fn a_policy_is_replaced_only_on_request() {
    let scratch = Scratch::new();
    let policy = scratch.file("argwall.toml", "mine");
    run(&[&["init", "-o", &policy], &BILLING], "").gives(2, &["--force"]);
    assert_eq!(std::fs::read(&policy).unwrap(), b"mine");
    run(&[&["init", "-o", &policy, "--force"], &BILLING], "").gives(0, &[]);
    run(&[&["check", "--policy", &policy], &BILLING], r#"{"name":"delete_user"}"#)
        .gives(1, &["confirm"]);
}

#[test]
fn awkward_tools_still_give_a_policy_that_loads() {
    let tool = |name: &str, properties: Value| json!({"name": name, "inputSchema": {"properties": properties}});
    let text = json!({"type": "string"});
    let tools = json!([
        tool(
            "delete_\"x\"]\nallow = false",
            json!({"a/b~.url": text, "": {"properties": {"file": text}}})
        ),
        tool("delete_*", json!({})),
        tool("delete_y", json!({"confirm": text})),
        tool("fetch_z", json!({"url": {"type": "string", "default": ""}, "next": {"$ref": "#"}})),
        json!({"name": "broken", "inputSchema": {"$ref": "#/nowhere"}}),
    ])
    .to_string();
    let scratch = Scratch::new();
    let ran = run(&[&["init", "--tools", &scratch.file("tools.json", &tools)]], "");
    ran.gives(0, &["field's default", "does not compile"]);
    let guard = load(&ran.out, tools.as_bytes());
    assert!(["fetch_z", "delete_y", "delete_*"].iter().all(|name| guard.is_valid(name, "{}")));
    load(&ran.out.replace("\n# fields.", "\nfields."), tools.as_bytes());
}

#[test]
fn each_corpus_policy_loads_with_everything_uncommented_too() {
    let Some(corpus) = outside_data("corpus") else { return };
    for path in files_under(&corpus, ".tools.json") {
        let ran = run(&[&["init", "--tools", path.to_str().unwrap()]], "");
        let tools = std::fs::read(&path).unwrap();
        load(&ran.gives(0, &[]).out, &tools);
        load(&uncommented(&ran.out), &tools);
    }
}
