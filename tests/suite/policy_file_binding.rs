//! A policy checked against the schemas of its tools.

use argwall_compiler::guard::FieldGuard;
use argwall_compiler::policy::{AddedField, BoundPolicy, Segment, ToolPolicy, Usage};
use argwall_compiler::schema::{self, ReadOptions, Resources, Types};
use argwall_compiler::{CompileError, Policy, catalog};

use crate::policy_file::{assert_mistake, toml};

const TOOLS: &str = r##"[
 {"name": "send", "inputSchema": {"type": "object", "additionalProperties": true, "properties": {
   "to": {"type": "string"}, "count": {"type": "integer"}, "a/b": {"type": ["string", "null"]},
   "ids": {"type": "array", "items": {"type": "integer"}},
   "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
   "headers": {"type": "object", "additionalProperties": {"type": "string"}}},
   "$defs": {"line": {"type": "object", "properties": {"text": {"type": "string"}, "0": {}}}}}},
 {"name": "send_later", "inputSchema": {"properties": {"to": {"type": "string"}, "confirm": {"type": "boolean"}}}},
 {"name": "ask", "inputSchema": {"properties": {"confirm": {"enum": ["yes", false]}}}},
 {"name": "free", "inputSchema": {"type": "object"}},
 {"name": "broken", "inputSchema": {"type": 7}}
]"##;

/// Every stage of set-up, for each tool whose schema can be read.
pub fn bind_all(
    policy: &Policy,
    tools: &str,
) -> Result<Vec<(ToolPolicy, BoundPolicy)>, CompileError> {
    let resources = Resources::default();
    let options = ReadOptions { nullable: true, ..ReadOptions::standard(&resources) };
    let (mut usage, mut all, mut mistakes) = (Usage::default(), Vec::new(), Vec::new());
    for entry in catalog::read(tools.as_bytes())? {
        let tool = policy.for_tool(&entry.name)?;
        match schema::read(entry.input_schema.unwrap_or(b"{}"), &options) {
            Ok(graph) => match tool.bind(&graph, &mut usage) {
                Ok(bound) => all.push((tool, bound)),
                Err(error) => mistakes.extend(error),
            },
            Err(_) => usage.unbound(&entry.name),
        }
    }
    mistakes.extend(policy.finish(&usage).err().into_iter().flatten());
    CompileError::unless_empty(mistakes).map(|()| all)
}

fn bind(text: &str) -> Result<Vec<BoundPolicy>, CompileError> {
    Ok(bind_all(&toml(text)?, TOOLS)?.into_iter().map(|(_, bound)| bound).collect())
}

fn name(text: &str) -> Segment {
    Segment::Name(text.into())
}

#[test]
fn what_cannot_be_enforced_is_a_mistake() {
    for (text, expected) in [
        ("[tools.sned]", ["`sned` matches no tool", "sned", "`send`"]),
        ("[tools.'drop_*']", ["`drop_*` matches no tool", "'drop_*'", "optional = true"]),
        ("tools.send.fields.too.secret = true", ["`send` has no field `too`", "too", "`to`"]),
        (
            "tools.send.fields.'lines/text' = {}",
            ["no field `lines/text`", "'lines/text'", "`*/text`"],
        ),
        ("tools.send.fields.'lines.text' = {}", ["no field", "'lines.text'", "with `/`"]),
        ("tools.send.fields.'lines/*/txet' = {}", ["no field", "'lines/*/txet'", "`text`"]),
        ("tools.send.fields.'headers/*' = {}", ["no field", "'headers/*'", "no array here"]),
        ("tools.free.fields.'*' = {}", ["no field", "'*'", "no array here"]),
        (
            "tools.'send*'.fields.bcc = {}",
            ["no tool that matches `send*` has a field `bcc`", "bcc", ""],
        ),
        // Neither the free-form tool nor the broken one excuses a slip.
        ("tools.'*'.fields.cuont = {}", ["no tool that matches", "cuont", "`count`"]),
        (
            "tools.send.fields.count.url = {}",
            ["`count` of `send` is an integer", "url", "a string"],
        ),
        (
            "tools.'s*'.fields.ids.safe_as = 'operand'",
            ["each item of `ids`", "safe_as", "a string"],
        ),
        (
            "tools.send.fields.lines.schema.maxLength = 1",
            ["`maxLength` has no effect", "maxLength", "a string"],
        ),
        (
            "tools.send.fields.ids.schema.items.pattern = 'a'",
            ["`pattern` has no effect", "pattern", ""],
        ),
        (
            "tools.send.fields.to.schema.enum = [1]",
            ["is a string, but this schema wants an integer", "schema", ""],
        ),
        (
            "tools.send.fields.lines.schema.items.properties.txet = {}",
            ["no field `txet`", "txet", "`text`"],
        ),
        ("tools.ask.confirm = true", ["cannot be true", "confirm", "boolean"]),
        (
            "tools.send.idempotency.key = 'count'",
            ["`count` of `send` is an integer", "idempotency", ""],
        ),
        (
            "tools.send = { confirm = true, idempotency.key = 'confirm' }",
            ["cannot also be", "idempotency", ""],
        ),
        (
            "tools.free = { confirm = true, fields.confirm.hint = 'h' }",
            ["is added by the policy", "confirm", ""],
        ),
        (
            "ignore_fields = ['confirm']\ntools.send.confirm = true",
            ["drops `confirm`", "ignore_fields", ""],
        ),
        (
            "tools.free = { ignore_fields = ['u'], fields.u.url = {} }",
            ["drops `u`", "ignore_fields", ""],
        ),
        (
            "tools.'*d'.fields.to.hint = 'a'\ntools.'s*'.fields.to.hint = 'b'",
            ["disagree on `hint`", "hint", ""],
        ),
        (
            "tools.free = { ignore_fields = ['u'], rules = [{ check = '!has(args.u)' }] }",
            ["drops `u`", "ignore_fields", ""],
        ),
        (
            "tools.'*d'.fields.to.path.roots = ['/a']\ntools.send.fields.to.path = { roots = ['/a'], rewrite = false }",
            ["disagree on `rewrite`", "path", ""],
        ),
        (
            "tools.send.lookups = { a = { by = 'to', visible = 'b.x == 1' }, b.by = 'to' }",
            ["`b`", "b", ""],
        ),
        ("tools.send.lookups.r.by = 'ot'", ["`send` has no field `ot`", "'ot'", ""]),
        (
            "tools.'send*'.lookups.r.by = 'count'",
            ["`send_later` has no field `count`", "'count'", ""],
        ),
        (
            "tools.send.rules = [{ check = 'true', field = 'cont' }]",
            ["no field `cont`", "'cont'", "`count`"],
        ),
    ] {
        assert_mistake(&bind(text).expect_err(text), expected);
    }
}

#[test]
fn a_declared_confirm_must_admit_true() {
    for (schema, admits) in [
        ("{}", true),
        (r#"{"const": true}"#, true),
        (r#"{"anyOf": [{"const": false}, {"type": "boolean"}]}"#, true),
        (r#"{"anyOf": [{"const": false}, {"type": "null"}]}"#, false),
        (r#"{"type": "boolean", "const": false}"#, false),
        (r#"{"type": "string"}"#, false),
    ] {
        let tools = r#"[{"name": "t", "inputSchema": {"properties": {"confirm": @}}}]"#
            .replace('@', schema);
        assert_eq!(
            bind_all(&toml("tools.t.confirm = true").unwrap(), &tools).is_ok(),
            admits,
            "{schema}"
        );
    }
}

#[test]
fn a_rule_may_read_an_added_field() {
    let rules = "rules = [{ check = \"args.confirm && args.key.startsWith('op-')\" }]";
    let bound =
        bind(&format!("[tools.send]\nconfirm = true\nidempotency.key = 'key'\n{rules}")).unwrap();
    assert_eq!(bound[0].rules[0].rule.reads, [[name("confirm")], [name("key")]]);
}

#[test]
fn all_mistakes_come_at_once() {
    let error =
        bind("tools.gone = {}\ntools.ask.confirm = true\ntools.send.fields = { x = {}, y = {} }");
    assert_eq!(error.unwrap_err().mistakes().len(), 4);
}

#[test]
fn optional_tables_and_broken_tools_are_no_mistake() {
    let bound =
        bind("tools.gone = { optional = true, fields.x = {} }\ntools.'br*'.fields.x = {}").unwrap();
    assert!(bound.iter().all(|bound| bound.fields.is_empty()));
}

#[test]
fn the_schema_tells_an_index_from_a_name() {
    let bound = bind("[tools.send.fields]\n'lines/0/0' = {}\n'lines/*/text' = {}\n'a~1b' = {}\n'headers/Host' = {}").unwrap();
    let [index, any, slash, mapped] = &bound[0].fields[..] else { panic!("{bound:?}") };
    assert_eq!(index.path, [name("lines"), Segment::Index(0), name("0")]);
    assert_eq!(any.path, [name("lines"), Segment::Any, name("text")]);
    assert_eq!(any.ancestors, [Types::OBJECT, Types::ARRAY, Types::OBJECT]);
    assert_eq!((&slash.path[..], slash.types), (&[name("a/b")][..], Types::STRING | Types::NULL));
    assert_eq!((any.declared, mapped.declared, mapped.types), (true, false, Types::STRING));
}

#[test]
fn fields_add_up_across_tables() {
    let bound = bind(
        "tools.'*'.fields.to = { hint = 'far', secret = true, safe_as = 'operand', schema.minLength = 1 }\n\
         tools.send.fields.to = { hint = 'near', email.domains = ['example.com'], schema.maxLength = 9 }",
    )
    .unwrap();
    let [to] = &bound[0].fields[..] else { panic!("{bound:?}") };
    assert_eq!((to.hint.as_deref(), to.secret, to.guards.len()), (Some("near"), true, 2));
    let lengths: Vec<_> = to
        .schema
        .iter()
        .map(|graph| (graph[graph.root].min_length, graph[graph.root].max_length))
        .collect();
    assert_eq!(lengths, [(0, Some(9)), (1, None)]);
    // `ask` has no such field; `free` could be sent one, so it is guarded.
    assert_eq!(bound.iter().map(|bound| bound.fields.len()).collect::<Vec<_>>(), [1, 1, 0, 1]);
}

#[test]
fn a_relative_root_starts_at_the_policys_folder() {
    let (text, here) =
        ("tools.send.fields.to.path.roots = ['files']", std::env::current_dir().unwrap());
    for (folder, root) in
        [(None, here.join("files")), (Some("conf".as_ref()), here.join("conf").join("files"))]
    {
        let bound = bind_all(&Policy::from_toml(text, None, folder).unwrap(), TOOLS).unwrap();
        let roots = vec![root.to_str().unwrap().to_owned()];
        assert_eq!(bound[0].1.fields[0].guards, [FieldGuard::Path { roots, rewrite: true }]);
    }
}

#[test]
fn added_and_ignored_fields_depend_on_what_is_declared() {
    let bound = bind(
        "tools.'send*' = { confirm = true, idempotency.key = 'to', ignore_fields = ['count'] }",
    )
    .unwrap();
    let added = |name: &str, declared| Some(AddedField { name: name.into(), declared });
    assert_eq!(
        (&bound[0].confirm, &bound[1].confirm),
        (&added("confirm", false), &added("confirm", true))
    );
    assert_eq!(bound[0].idempotency_key, added("to", true));
    assert!(bound[0].ignored.is_empty());
    assert_eq!(bound[1].ignored, ["count"]);
}

#[test]
fn a_fault_in_a_rule_is_underlined_in_any_kind_of_string() {
    for literal in [
        r#""args.to == \"\u00e9\U0001F600\" && args.cuont > 1""#,
        r#"'args.to == "\\é" && args.cuont > 1'"#,
        "\"\"\"\r\n  args.to != '' \\\r\n  && true\r\n  && args.cuont > 1\"\"\"",
        "'''\nargs.to != \"\" &&\nargs.cuont > 1'''",
    ] {
        let error = bind(&format!("[[tools.send_later.rules]]\ncheck = {literal}")).unwrap_err();
        assert_mistake(&error, ["cuont", "cuont", ""]);
    }
    let json =
        r#"{"tools": {"send*": {"rules": [{"check": "'\ud83d\ude00' != '' && args.count > 1"}]}}}"#;
    let error = bind_all(&Policy::from_json(json, None, None).unwrap(), TOOLS).unwrap_err();
    assert_mistake(&error, ["`send_later`", "count", ""]);
}

#[test]
fn rules_and_lookups_keep_the_order_of_the_file() {
    let bound = bind(
        "[tools.send]\nlookups = { z.by = 'to', a = { by = 'lines/0/text', visible = 'a.x == z.x' } }\n\
         rules = [{ check = 'args.count > 1', field = 'count' }, { check = 'a.ok == true', deny = true }]",
    )
    .unwrap();
    let BoundPolicy { lookups, rules, .. } = &bound[0];
    assert_eq!(lookups.iter().map(|lookup| &*lookup.name).collect::<Vec<_>>(), ["z", "a"]);
    assert_eq!(lookups[1].by, [name("lines"), Segment::Index(0), name("text")]);
    assert_eq!(
        (&*rules[0].message, &rules[0].field),
        ("must satisfy args.count > 1", &Some(vec![name("count")]))
    );
    assert!(rules[1].deny && !rules[1].message.contains("a.ok"));

    let nine: String = (1..=9).map(|n| format!("tools.send.lookups.r{n}.by = 'to'\n")).collect();
    assert_mistake(&bind(&nine).unwrap_err(), ["over 8 lookups", "r9", ""]);
}

#[test]
fn a_nearer_lookup_keeps_the_globs_condition() {
    let text = "tools.'*d'.lookups.r = { by = 'to', visible = 'r.tenant == caller.tenant' }\n\
                tools.send.lookups.r = { by = 'count', visible = 'r.open == true // shut ones are hidden' }";
    let bound = bind(text).unwrap();
    let [lookup] = &bound[0].lookups[..] else { panic!("{bound:?}") };
    assert_eq!(lookup.by, [name("count")]);
    let both = bind(
        "tools.send.lookups.r = { by = 'count', visible = '(r.tenant == caller.tenant) && (r.open == true)' }",
    );
    assert_eq!(lookup.visible, both.unwrap()[0].lookups[0].visible);
}
