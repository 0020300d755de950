//! Tools as `tools/list` shows them under a policy.

use std::fs;

use argwall_compiler::listing::listed;
use argwall_compiler::{Policy, catalog};
use argwall_tests::outside_data;
use serde_json::{Value, json};

use crate::policy_file::toml;
use crate::policy_file_binding::bind_all;

fn list(policy: &Policy, tools: &str) -> Vec<String> {
    let (entries, bound) =
        (catalog::read(tools.as_bytes()).unwrap(), bind_all(policy, tools).unwrap());
    assert_eq!(entries.len(), bound.len());
    entries
        .iter()
        .zip(&bound)
        .map(|(entry, (policy, bound))| listed(entry, policy, bound))
        .collect()
}

fn list_one(policy: &str, tool: &str) -> Value {
    serde_json::from_str(&list(&toml(policy).unwrap(), &format!("[{tool}]"))[0]).unwrap()
}

#[test]
fn added_fields_leave_order_and_numbers_alone() {
    let tools = r#"[{"name": "t", "inputSchema": {"required": ["z"],
        "properties": {"z": {"maximum": 1.50e400}, "a": {}}, "type": "object"}, "_meta": {"n": 12345678901234567890123}}]"#;
    let listed =
        &list(&toml(r#"tools.t = { confirm = true, idempotency.key = 'k"' }"#).unwrap(), tools)[0];
    let start = r#"{"name":"t","inputSchema":{"required":["z","confirm","k\""],"properties":{"z":{"maximum":1.50e400},"a":{},"confirm":{"type":"boolean","#;
    assert!(listed.starts_with(start), "{listed}");
    assert!(listed.contains(r#"},"k\"":{"type":"string","#), "{listed}");
    assert!(
        listed.ends_with(r#"}},"type":"object"},"_meta":{"n":12345678901234567890123}}"#),
        "{listed}"
    );
}

#[test]
fn a_tool_without_a_schema_gets_one_and_a_declared_field_stays() {
    let schema = &list_one("tools.t.confirm = true", r#"{"name": "t"}"#)["inputSchema"];
    assert_eq!((&schema["type"], &schema["required"]), (&json!("object"), &json!(["confirm"])));

    let schema = json!({ "properties": { "confirm": { "type": "boolean" } } });
    let tool = list_one(
        "tools.t.confirm = true",
        &json!({ "name": "t", "inputSchema": schema }).to_string(),
    );
    assert_eq!(tool["inputSchema"], schema);
    assert!(
        tool["description"].as_str().unwrap().starts_with("Requirements:\n- confirm: must be true")
    );
}

#[test]
fn the_description_gains_demands_but_no_secrets() {
    let policy = r#"[tools.t]
        lookups.r = { by = "pin", visible = "r.hiddenMark == 1" }
        rules = [{ check = "args.n > 1", field = "n", message = 'must be "big"' },
                 { check = "caller.hiddenClaim == 1", deny = true }]
        fields."tags/*".schema = { maxLength = 8, pattern = "^a" }
        fields.n.schema = { not = { const = 7 } }
        fields.pin = { secret = true, schema.const = "1234" }"#;
    let tool = r#"{"name": "t", "description": "Does it.", "inputSchema": {"properties": {"tags": {}, "n": {}, "pin": {}}}}"#;
    let expected = "Does it.\n\nRequirements:\n- tags[*]: at most 8 characters, matching ^a\n\
        - n: must match the JSON Schema {\"not\":{\"const\":7}}\n- n: must be \"big\"";
    assert_eq!(list_one(policy, tool)["description"], expected);
}

#[test]
fn a_guard_is_described_only_where_the_tool_is_known_to_have_the_field() {
    let policy = "tools.'*'.fields.to.email.domains = ['example.com']\ntools.c.fields.to = {}";
    let tools = r#"[{"name": "a", "inputSchema": {"properties": {"to": {}}}}, {"name": "b"}, {"name": "c"}]"#;
    let listed = list(&toml(policy).unwrap(), tools);
    assert_eq!(
        listed.iter().map(|tool| tool.contains("example.com")).collect::<Vec<_>>(),
        [true, false, true]
    );
}

#[test]
fn real_tools_are_unchanged_without_a_policy() {
    let Some(corpus) = outside_data("corpus") else { return };
    let (policy, mut count) = (Policy::default(), 0);
    let paths = fs::read_dir(corpus).unwrap().map(|file| file.unwrap().path());
    for path in paths.filter(|path| path.to_string_lossy().ends_with(".tools.json")) {
        for entry in catalog::read(&fs::read(path).unwrap()).unwrap() {
            let text = listed(&entry, &policy.for_tool(&entry.name).unwrap(), &Default::default());
            assert_eq!(
                serde_json::from_str::<Value>(&text).unwrap(),
                serde_json::from_slice::<Value>(entry.text).unwrap()
            );
            count += 1;
        }
    }
    assert!(count > 100);
}

#[test]
fn the_worked_policies_bind_and_list() {
    let Some(cases) = outside_data("cases") else { return };
    for (case, demand) in [
        ("billing", "amountCents: must equal the sum"),
        ("field-reports", "low: must not be above high"),
    ] {
        let policy = Policy::from_file(cases.join(case).join("argwall.toml")).unwrap();
        let listed =
            list(&policy, &fs::read_to_string(cases.join(case).join("tools.json")).unwrap())
                .concat();
        assert!(listed.contains(demand) && !listed.contains("caller.tenant"), "{listed}");
    }
}

#[test]
fn every_tool_is_found_by_name_however_alike_the_names() {
    // The second set differs only where the table of names does not look.
    for name in [|number| format!("t{number}"), |number| format!("same_start_{number:04}_same_end")]
    {
        let tools: Vec<_> = (0..500)
            .map(|number| serde_json::json!({"name": name(number), "inputSchema": {}}))
            .collect();
        let guard = argwall::Guard::new(serde_json::to_vec(&tools).unwrap()).unwrap();
        for number in 0..600 {
            let found = guard.tool(&name(number)).map(|tool| tool.name().to_vec());
            assert_eq!(found, (number < 500).then(|| name(number).into_bytes()));
        }
    }
}

#[test]
fn requirements_come_before_a_client_would_cut_the_description() {
    let described = |own: &str| {
        let tool =
            json!({"name": "t", "description": own, "inputSchema": {"properties": {"n": {}}}});
        let listed = list_one("tools.t.fields.n.schema.maximum = 5", &tool.to_string());
        listed["description"].as_str().unwrap().to_owned()
    };
    let requirements = "Requirements:\n- n: at most 5";
    let fits = "é".repeat(1024 - 2 - requirements.len());
    assert_eq!(described(&fits), format!("{fits}\n\n{requirements}"));
    assert_eq!(described(&format!("{fits}é")), format!("{requirements}\n\n{fits}é"));
    let long = format!("Counts things. {fits}");
    assert_eq!(described(&long), format!("Counts things.\n\n{requirements}\n\n{long}"));
}
