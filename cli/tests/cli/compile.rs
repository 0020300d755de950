use std::fs;
use std::process::Command;

use crate::support::{BILLING, Scratch, TOOLS, run};

#[test]
fn an_image_gives_the_same_verdicts_until_it_is_damaged() {
    let scratch = Scratch::new();
    let (image, calls) =
        (scratch.path("image"), ["check", "--json", "examples/billing/calls.jsonl"]);
    // A compact image does not know where in the policy a rule stands.
    let verdicts = |source: &[&str]| {
        let mut verdicts = run(&[&calls, source], "").json();
        let problems = verdicts.iter_mut().filter_map(|verdict| verdict["problems"].as_array_mut());
        problems.flatten().for_each(|problem| problem["rule"] = ().into());
        verdicts
    };
    let expected = verdicts(&BILLING);
    let sizes = [&[][..], &["--compact"]].map(|flags| {
        run(&[&["compile", "-o", &image], flags, &BILLING], "")
            .gives(0, &["create_invoice", "12 tools"]);
        assert_eq!(verdicts(&["--image", &image]), expected);
        fs::metadata(&image).unwrap().len()
    });
    assert!(sizes[1] < sizes[0]);

    let mut bytes = fs::read(&image).unwrap();
    bytes[500] ^= 1;
    run(&[&calls, &["--image", &scratch.file("image", bytes)]], "").gives(2, &["damaged"]);
    run(&[&calls, &["--image", "examples/tools.json"]], "").gives(2, &["not an argwall image"]);
}

#[test]
fn limit_flags_are_a_ceiling_over_the_policy() {
    let scratch = Scratch::new();
    let policy =
        scratch.file("p.toml", "[tools.create_invoice]\nlimits = { bytes = 9000, depth = 4 }");
    let flags =
        ["--max-bytes", "2048", "--max-depth", "8", "--max-values", "128", "--max-steps", "5000"];
    let report = &run(&[&["compile", "--json", "--policy", &policy], &flags, &TOOLS], "").json()[0];
    let tool = &report["tools"][0];
    assert_eq!(
        tool["limits"],
        serde_json::json!({"bytes": 2048, "depth": 4, "values": 128, "steps": 5000})
    );
    assert_eq!(tool["steps"], 5000);
    assert!(tool["only_budget"].is_string());
    assert!(tool["small_call"]["workspace_bytes"].as_u64() < tool["workspace_bytes"].as_u64());
}

#[test]
fn a_tool_that_is_odd_is_reported_and_costs_no_other() {
    let tool = |name, schema| format!(r#"{{"name":"{name}","inputSchema":{schema}}}"#);
    let tools = [
        tool("twin", r#"{"type":"object","maxProperties":1}"#),
        tool("rival", "{}"),
        tool("twin", r#"{"maxProperties":1.0,"type":"object"}"#),
        tool("rival", r#"{"required":["a"]}"#),
        tool("broken", r#"{"$ref":"https://example.com/t"}"#),
    ];
    let scratch = Scratch::new();
    let tools = ["--tools", &scratch.file("tools.json", format!("[{}]", tools.join(",")))];
    let reports = ["rival", "listed more than once", "broken", "example.com"];
    run(&[&["compile"], &tools], "").gives(0, &reports).gives(0, &["3 tools"]);
    run(&[&["lint"], &tools], "").gives(1, &reports);
    let calls =
        ["twin", "rival", "broken"].map(|name| format!(r#"{{"name":"{name}"}}"#)).join("\n");
    run(&[&["check"], &tools], calls).gives(1, &reports).gives(1, &["ok twin", "2 unavailable"]);
}

#[test]
fn a_failed_build_leaves_files_as_they_were() {
    let scratch = Scratch::new();
    let schema = r#"[{"name":"t","inputSchema":{"$ref":"https://example.com/t?v=1"}}]"#;
    let (tools, image) = (scratch.file("tools.json", schema), scratch.file("image", "old"));
    let policy = scratch.file("argwall.toml", "tools.tt.allow = false");
    run(&[&["compile", "--tools", &tools, "--policy", &policy, "-o", &image]], "")
        .gives(2, &["matches no tool"]);
    assert_eq!(fs::read(&image).unwrap(), b"old");

    let resource =
        format!("https://example.com/t?v=1={}", scratch.file("t.json", r#"{"required":["a"]}"#));
    let args = ["compile", "--tools", &tools, "--resource", &resource, "-o"];
    run(&[&args, &[&tools]], "").gives(2, &["one of the inputs"]);
    run(&[&args, &[&image]], "").gives(0, &[]);
    run(&[&["check", "--image", &image]], r#"{"name":"t"}"#).gives(1, &["a: required"]);
}

#[test]
fn both_c_forms_hold_the_image() {
    let scratch = Scratch::new();
    let [image, source, header, program] =
        ["image", "a.c", "a.h", "program"].map(|name| scratch.path(name));
    run(&[&["compile", "-o", &image, "-o", &source], &TOOLS], "").gives(0, &[]);
    run(&[&["compile", "-o", &header, "--symbol", "mine"], &TOOLS], "").gives(0, &[]);
    run(&[&["compile", "--symbol", "a;b"], &TOOLS], "").gives(2, &["C identifier"]);
    let main = r#"#include <stdio.h>
        #include "a.h"
        extern const uint8_t tools_image[];
        extern const size_t tools_image_size, tools_image_workspace_size;
        int main(void) {
            fwrite(tools_image, 1, tools_image_size, stdout);
            fwrite(mine, 1, MINE_SIZE, stdout);
            return tools_image_workspace_size != MINE_WORKSPACE_SIZE;
        }"#;
    let files = [&scratch.file("main.c", main), &source, "-o", &program];
    assert!(
        Command::new("cc")
            .args(["-std=c99", "-Wall", "-Wextra", "-Werror"])
            .args(files)
            .status()
            .unwrap()
            .success()
    );
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout, fs::read(image).unwrap().repeat(2));
}
