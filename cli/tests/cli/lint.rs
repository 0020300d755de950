use serde_json::{Value, json};

use crate::support::{Ran, Scratch, run};

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "description": "Does it.", "inputSchema": {"type": "object", "properties": properties}})
}

fn lint(tools: &[Value], policy: &str, flags: &[&str]) -> Ran {
    let scratch = Scratch::new();
    let (tools, policy) =
        (scratch.file("tools.json", json!(tools).to_string()), scratch.file("p.toml", policy));
    run(&[&["lint", "--tools", &tools, "--policy", &policy], flags], "")
}

fn finds(rule: &str, tools: &[Value], policy: &str) -> bool {
    lint(tools, policy, &["--json", "--only", rule]).json()[0]["findings"] != json!([])
}

#[test]
fn each_rule_tells_a_fault_from_its_near_miss() {
    let text = json!({"type": "string"});
    let field = |schema: Value| tool("get_user", json!({"a": schema}));
    let named = |name| tool(name, json!({}));
    let with = |mut tool: Value, key: &str, value: Value| {
        tool[key] = value;
        tool
    };
    let rooted = |schema| with(named("get_user"), "inputSchema", schema);
    let hinted = |name, hints| with(named(name), "annotations", hints);
    let mode = |choices| tool("sync_user", json!({"mode": {"enum": choices}}));
    let pairs = [
        ("broken-schema", rooted(json!({"$ref": "#/gone"})), field(json!({"$ref": "#/gone"}))),
        ("unreadable-part", field(json!({"pattern": "("})), field(json!({"pattern": "(?i)a"}))),
        (
            "broken-output-schema",
            with(named("get_user"), "outputSchema", json!({"pattern": "("})),
            with(named("get_user"), "outputSchema", json!({"type": "dict"})),
        ),
        ("nonstandard-schema", field(json!({"type": "int"})), field(json!({"type": "integer"}))),
        (
            "nonstandard-schema",
            field(json!({"pattern": "(?i)a"})),
            field(json!({"pattern": "(?i:a)"})),
        ),
        (
            "raw-sql",
            tool("read_rows", json!({"sql": text})),
            tool("read_rows", json!({"query": text})),
        ),
        (
            "raw-sql",
            with(tool("read_query", json!({"query": text})), "description", json!("Reads SQLite.")),
            with(
                tool("search_docs", json!({"query": text})),
                "description",
                json!("About SQLite."),
            ),
        ),
        (
            "long-description",
            with(named("get_user"), "description", json!("é".repeat(1025))),
            with(named("get_user"), "description", json!("é".repeat(1024))),
        ),
        ("root-not-object", rooted(json!({})), named("get_user")),
        ("root-union", rooted(json!({"anyOf": [{}]})), field(json!({"anyOf": [{}]}))),
        (
            "invalid-default",
            field(json!({"minimum": 1, "default": 0})),
            field(json!({"default": 0})),
        ),
        (
            "null-default",
            field(json!({"type": "string", "default": null})),
            field(json!({"default": null})),
        ),
        (
            "unguarded-field",
            tool("get_file", json!({"path": text})),
            tool("get_file", json!({"path": text, "owner": text})),
        ),
        ("unguarded-destructive", named("delete_user"), named("get_delete_marker")),
        (
            "destructive-hint",
            hinted("edit_user", json!({"destructiveHint": true})),
            named("edit_user"),
        ),
        (
            "lookaround",
            field(json!({"pattern": "(?!a)"})),
            field(json!({"pattern": "[(?!]\\(?=(?<n>a)"})),
        ),
        (
            "array-without-items",
            field(json!({"type": "array"})),
            field(json!({"type": "array", "items": {}})),
        ),
        ("name-syntax", named("get user"), named("get-user")),
        ("mode-switch", mode(["create", "delete"]), mode(["fast", "slow"])),
        (
            "missing-description",
            with(named("get_user"), "description", json!(" ")),
            named("get_user"),
        ),
        ("generic-name", named("do_action"), named("run_report")),
        (
            "no-idempotency",
            named("create_user"),
            hinted("create_user", json!({"idempotentHint": true})),
        ),
        ("not-verb-noun", named("user_list"), named("crm_reinstallApp")),
        (
            "undescribed-field",
            tool("get_user", json!({"age": {}})),
            field(json!({"description": "Years."})),
        ),
        (
            "unbounded-text",
            field(json!({"type": "string", "pattern": "^a+$"})),
            field(json!({"type": "string", "pattern": "^[a+]{3}$"})),
        ),
        (
            "unbounded-array",
            field(json!({"type": "array"})),
            field(json!({"type": "array", "maxItems": 3})),
        ),
    ];
    for (rule, faulty, sound) in pairs {
        assert!(finds(rule, &[faulty], ""), "{rule} missed its fault");
        assert!(!finds(rule, &[sound], ""), "{rule} cried wolf");
    }
    assert!(finds("inconsistent-verb", &["get_a", "get_b", "fetch_c"].map(named), ""));
    assert!(!finds(
        "inconsistent-verb",
        &["delete_a", "delete_b", "add_c", "remove_c"].map(named),
        ""
    ));
}

#[test]
fn what_the_policy_covers_is_not_reported() {
    let text = json!({"type": "string"});
    let tools = [
        tool("delete_page", json!({"url": text, "tags": {"type": "array"}})),
        tool("create_page", json!({})),
    ];
    for (rule, setting) in [
        ("unguarded-field", "delete_page.fields.url.url = {}"),
        ("unguarded-destructive", "delete_page.confirm = true"),
        ("unguarded-destructive", "delete_page.allow = false"),
        ("unguarded-destructive", "delete_page.approval = true"),
        ("unbounded-text", "delete_page.fields.url.schema.maxLength = 9"),
        ("unbounded-array", "delete_page.fields.tags.schema.maxItems = 9"),
        ("no-idempotency", "create_page.idempotency = true"),
    ] {
        assert!(
            finds(rule, &tools, "") && !finds(rule, &tools, &format!("tools.{setting}")),
            "{setting}"
        );
    }
    let rule = |check| format!("[[tools.delete_page.rules]]\ncheck = \"{check}\"");
    lint(&tools, &rule("args.url != 'a'"), &[])
        .gives(1, &["error[optional-read]", "delete_page: url"]);
    lint(&tools, &rule("args.url != 'a'"), &["--allow", "optional-read"]).gives(0, &["warning["]);
    lint(&tools, &rule("!has(args.url) || args.url != 'a'"), &[]).gives(0, &["0 errors"]);
    let lookup =
        |tool| format!("tools.delete_page.lookups.page = {{ by = 'url', tool = '{tool}' }}");
    lint(&tools, &lookup("get_page"), &[]).gives(1, &["error[unknown-lookup-tool]", "get_page"]);
    lint(&tools, &lookup("create_page"), &[]).gives(0, &["0 errors"]);
}

#[test]
fn a_lookup_must_send_what_its_tool_requires() {
    let mut tools = [tool("send", json!({"to": {}, "id": {}})), tool("read", json!({"id": {}}))];
    tools[1]["inputSchema"]["required"] = json!(["id"]);
    for (lookup, is_wrong) in [
        ("by = 'to'", true),
        (r#"by = 'to', arguments = "{'idd': key}""#, true),
        (r#"by = 'to', arguments = "{'id': key}""#, false),
        ("by = 'id'", false),
    ] {
        let policy = format!("tools.send.lookups.ticket = {{ {lookup}, tool = 'read' }}");
        assert_eq!(finds("lookup-arguments", &tools, &policy), is_wrong, "{lookup}");
    }
}

#[test]
fn a_large_server_gives_one_page() {
    let properties = json!({"path": {"type": "string"}, "tags": {"type": "array"}});
    let tools: Vec<_> =
        (0..400).map(|n| tool(&format!("delete_file{n}"), properties.clone())).collect();
    assert!(lint(&tools, "", &[]).gives(0, &["and 395 more"]).out.lines().count() < 60);
    lint(&tools, "", &["--all"]).gives(0, &["delete_file399"]);
}

#[test]
fn fields_that_multiply_are_cut_off_and_said_to_be() {
    let level = |n: u32| {
        let next = json!({"$ref": format!("#/properties/d{}", n + 1)});
        (
            format!("d{n}"),
            if n < 30 { json!({"properties": {"a": next, "b": next}}) } else { json!({}) },
        )
    };
    assert!(finds(
        "too-many-fields",
        &[tool("get_tree", Value::Object((0..=30).map(level).collect()))],
        ""
    ));
}
