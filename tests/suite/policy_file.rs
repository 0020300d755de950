//! Reading a policy and a tools file, and merging the tables that match a tool.

use std::time::Duration;

use argwall_compiler::policy::{
    IdempotencySetting, Mode, Rate, Repairs, UnknownFields, UnknownTool,
};
use argwall_compiler::{CompileError, Policy, catalog};
use argwall_core::Limits;

pub fn toml(text: &str) -> Result<Policy, CompileError> {
    Policy::from_toml(text, Some("argwall.toml"), None)
}

/// Asserts that there is one mistake, with this underline, and with a message and help that hold
/// these texts.
#[track_caller]
pub fn assert_mistake(error: &CompileError, [message, underlined, help]: [&str; 3]) {
    let [mistake] = error.mistakes() else { panic!("not one mistake:\n{error}") };
    assert!(mistake.message().contains(message), "wanted {message:?} in\n{error}");
    assert_eq!(mistake.underlined().as_deref(), Some(underlined), "{error}");
    assert!(mistake.help().unwrap_or_default().contains(help), "wanted {help:?} in\n{error}");
}

#[test]
fn the_empty_policy_has_the_documented_defaults() {
    for policy in
        [Policy::default(), toml("").unwrap(), Policy::from_json("{}", None, None).unwrap()]
    {
        assert_eq!(policy.rate(), Some(Rate { count: 600, period: Duration::from_secs(60) }));
        assert_eq!((policy.mode(), policy.unknown_tool()), (Mode::Enforce, UnknownTool::Error));
        assert_eq!(
            (policy.store(), policy.folder(), policy.uses_idempotency()),
            (None, None, false)
        );
        let tool = policy.for_tool("any").unwrap();
        assert!(tool.allow && !tool.confirm && !tool.standard && !tool.fill_defaults);
        assert_eq!((tool.is_rated(), tool.limits), (false, Limits::DEFAULT));
        assert_eq!((tool.repair, tool.unknown_fields), (Repairs::DEFAULT, UnknownFields::Refuse));
    }
}

#[test]
fn toml_and_json_say_the_same() {
    let as_toml = "\u{feff}mode = 'audit'\r\nrate = 'off'\r\nstore = 'sqlite:a.db'\r\n\r\n\
        unknown_tool = 'result'\r\nlimits = { bytes = 1_000, depth = 0x10 }\r\n[tools.a]\r\n\
        limits.depth = 4\r\nrate = '5/15min'\r\nsession_rate = '2/d'\r\nidempotency.key = 'k'\r\n\
        [tools.b]\r\nidempotency = {}\r\n";
    let as_json = r#"{"$schema": "x", "mode": "audit", "rate": "off", "store": "sqlite:a.db",
        "unknown_tool": "result", "limits": {"bytes": 1000, "depth": 16}, "tools": {
        "a": {"limits": {"depth": 4}, "rate": "5/15min", "session_rate": "2/d", "idempotency": {"key": "k"}},
        "b": {"idempotency": true}}}"#;
    for policy in [toml(as_toml).unwrap(), Policy::from_json(as_json, None, None).unwrap()] {
        assert_eq!((policy.mode(), policy.rate()), (Mode::Audit, None));
        assert_eq!(
            (policy.store(), policy.unknown_tool()),
            (Some("sqlite:a.db"), UnknownTool::Result)
        );
        assert_eq!(policy.limits(), Limits { bytes: 1000, depth: 16, ..Limits::DEFAULT });
        assert!(policy.uses_idempotency());
        let (a, b, seconds) =
            (policy.for_tool("a").unwrap(), policy.for_tool("b").unwrap(), Duration::from_secs);
        assert_eq!(a.limits, Limits { bytes: 1000, depth: 4, ..Limits::DEFAULT });
        assert_eq!(a.rates, [Rate { count: 5, period: seconds(900) }]);
        assert_eq!(a.session_rates, [Rate { count: 2, period: seconds(86_400) }]);
        assert_eq!(
            a.idempotency,
            Some(IdempotencySetting { key: Some("k".into()), ttl: seconds(86_400) })
        );
        assert_eq!(b.idempotency, Some(IdempotencySetting { key: None, ttl: seconds(300) }));
    }
}

#[test]
fn each_mistake_is_named_underlined_and_helped() {
    for (text, expected) in [
        ("mod = 'audit'", ["unknown key `mod`", "mod", "`mode`"]),
        ("mode = 'audti'", ["unknown mode `audti`", "'audti'", "`audit`"]),
        ("mode = 'audit'\nmode = 'enforce'", ["duplicate key", "mode", ""]),
        ("rate = '0/min'", ["`rate` must be a rate", "'0/min'", "allow = false"]),
        ("rate = '5/m'", ["`rate` must be a rate", "'5/m'", "s, min, h and d"]),
        ("rate = '5/0s'", ["`rate` must be a rate", "'5/0s'", ""]),
        ("rate = 5", ["`rate` must be a rate", "5", ""]),
        ("store = 'memry'", ["`store` must be", "'memry'", ""]),
        ("limits.depth = 1025", ["from 1 to 1024", "1025", ""]),
        ("limits.steps = 0", ["`steps` must be a whole number", "0", ""]),
        ("limits.bytes = inf", ["must be finite", "inf", ""]),
        ("repair = ['number']", ["unknown repair `number`", "'number'", "`numbers`"]),
        ("[tool.a]", ["unknown key `tool`", "tool", "`tools`"]),
        ("tools.a.scopes = 'x'", ["`scopes` must be a list", "'x'", ""]),
        ("tools.a.scopes = ['']", ["not blank", "''", ""]),
        ("tools.a.allow = 'false'", ["true or false", "'false'", ""]),
        ("tools.a.idempotency.ttl = '0h'", ["`ttl` must be a time", "'0h'", ""]),
        ("tools.a.idempotency.ttl = '4000000000d'", ["`ttl` must be a time", "'4000000000d'", ""]),
        ("tools.a.fields.'/x' = {}", ["no first slash", "'/x'", "write `x`"]),
        ("tools.a.fields.'x~y' = {}", ["`~0`", "'x~y'", ""]),
        (
            "tools.a.fields.x.schema.maxlength = 1",
            ["`maxlength` is not a keyword", "maxlength", "`maxLength`"],
        ),
        (
            "tools.a.fields.x.schema.items.anyOf = [{ patern = 'a' }]",
            ["`patern`", "patern", "`pattern`"],
        ),
        ("tools.a.fields.x.schema.maxLength = -1", ["bad `schema`", "-1", ""]),
        ("tools.a.fields.x.schema.format = 'emial'", ["unknown format", "'emial'", "`email`"]),
        ("tools.a.fields.x.schema.then = {}", ["nothing without `if`", "then", ""]),
        ("tools.a.fields.x.schema.pattern = '(a'", ["pattern", "'(a'", ""]),
        ("tools.a.fields.x.path.roots = []", ["not empty", "[]", ""]),
        ("tools.a.fields.x.path = {}", ["`path` needs `roots`", "path", ""]),
        ("tools.a.fields.x.path.roots = ['~/a']", ["not expanded", "'~/a'", "in full"]),
        (
            "tools.a.fields.x.url.hosts = ['a.example', 'https://b.example']",
            ["in `hosts`", "'https://b.example'", ""],
        ),
        ("tools.a.fields.x.url.hosts = []", ["not empty", "[]", ""]),
        ("tools.a.fields.x.url.host = ['a.example']", ["unknown key `host`", "host", "`hosts`"]),
        ("tools.a.fields.x.email.domains = []", ["not empty", "[]", ""]),
        ("tools.a.fields.x.safe_as = 'shell_word'", ["unknown", "'shell_word'", "`shell-word`"]),
        ("[[tools.a.rules]]\nmessage = 'm'", ["needs `check`", "[[tools.a.rules]]", ""]),
        ("[tools.a.rules]\ncheck = 'true'", ["`rules` must be a list", "[tools.a.rules]", ""]),
        ("tools.a.lookups.caller.by = 'x'", ["cannot be named `caller`", "caller", "already"]),
        ("tools.a.lookups.my-record.by = 'x'", ["cannot be named", "my-record", "letters"]),
        ("tools.a.rules = [{ check = 'true', field = 'x/*' }]", ["no `*`", "'x/*'", "index"]),
    ] {
        assert_mistake(&toml(text).expect_err(text), expected);
    }
    for (text, expected) in [
        (
            r#"{"tools": {"a": {"allow": false, "\u0061llow": true}}}"#,
            ["duplicate key `allow`", r#""\u0061llow""#, ""],
        ),
        (r#"{"tools": {"a": {"scopes": null}}}"#, ["must be a list", "null", ""]),
        (r#"{"mode": "audit",}"#, ["expected a key", "}", ""]),
        ("[]", ["must be an object", "[]", ""]),
    ] {
        assert_mistake(&Policy::from_json(text, None, None).unwrap_err(), expected);
    }
}

#[test]
fn the_report_is_the_one_in_the_manual() {
    let error = toml("[tools.create_invoice]\nscope = [\"invoice:write\"]\n").unwrap_err();
    assert!(
        include_str!("../../docs/policy.md").contains(&format!("```text\n{error}\n```")),
        "{error}"
    );
    assert!(error.render(true).contains('\u{1b}'));
    let mistake = &error.mistakes()[0];
    assert_eq!((mistake.file(), mistake.position()), (Some("argwall.toml"), Some((2, 1))));
}

#[test]
fn a_report_is_short_however_large_the_policy() {
    let keys: Vec<_> = (0..5000).map(|n| format!(r#""é{n}": 1"#)).collect();
    let error =
        Policy::from_json(&format!("{{{}}}", keys.join(",")), Some("p.json"), None).unwrap_err();
    assert_eq!(error.mistakes().len(), 5000);
    let report = error.to_string();
    assert!(report.len() < 40_000 && report.ends_with("and 4950 more"));
    assert!(report.contains(r#"^^^^^ p.json:1:352"#), "{report}");
    for deep in ["[".repeat(100_000), "[".repeat(1000) + &"]".repeat(1000)] {
        Policy::from_json(&deep, None, None).unwrap_err();
        toml(&format!("a = {deep}")).unwrap_err();
    }
    toml(&format!("{}a = 1", "a.".repeat(100_000))).unwrap_err();
}

#[test]
fn control_characters_and_credentials_are_never_shown() {
    let errors = [
        toml("\"\\u001b[2J\\n\" = 1").unwrap_err(),
        toml("a = '\u{1b}[2J'").unwrap_err(),
        Policy::from_toml("'\u{9b}\u{202e}' = 1", Some("\u{1b}.toml"), None).unwrap_err(),
        CompileError::in_tool("\u{1b}", "\u{7}", "\r"),
        toml("store = 'redis://:hunter2@db\nrate = 1").unwrap_err(),
        toml("store = \"redis://:x\"hunter2@db\"").unwrap_err(),
        toml("stor = 'redis://:hunter2@db'").unwrap_err(),
        toml("store = 'me:hunter2@db'").unwrap_err(),
        toml("store = 'redis:/:hunter2@db").unwrap_err(),
        toml("store = 1 # redis://db?password=hunter2").unwrap_err(),
        Policy::from_json(r#"{"store":"redis:\/\/:hunter2@db","rate":1,}"#, None, None)
            .unwrap_err(),
        Policy::from_json(r#"{"store":"redis://:hunter2@db","rate":1}"#, None, None).unwrap_err(),
    ];
    for error in errors {
        let shown = format!("{error} {error:?} {:?}", error.mistakes());
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(
            !shown.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{shown:?}"
        );
    }
    let policy = toml("store = 'redis://:hunter2@db'").unwrap();
    assert_eq!(policy.store(), Some("redis://:hunter2@db"));
    assert!(!format!("{policy:?} {:?}", policy.for_tool("a")).contains("hunter2"));
}

#[test]
fn damaged_text_is_reported_without_a_panic() {
    let manual = include_str!("../../docs/policy.md");
    let sample = manual.split("```").nth(1).unwrap().trim_start_matches("toml");
    let json = r#"{"store":"redis://é@h","tools":[{"name":"a","inputSchema":{"a":["\u00e9"]}}]}"#;
    let pieces = [
        "\"", "'", "\"\"\"", "\\", "é", "\n", "\r", "\t", "{", "}", "[", "]", ",", "=", "://",
        "\u{0}", "𝄞",
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut refused = 0;
    for original in [sample, json].repeat(1000) {
        let mut text = original.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            text.replace_range(start..end, random.choice(pieces).unwrap());
        }
        let as_json = Policy::from_json(&text, None, None).err();
        for error in
            [toml(&text).err(), as_json, catalog::read(text.as_bytes()).err()].into_iter().flatten()
        {
            assert!(error.to_string().starts_with("error: "));
            refused += 1;
        }
    }
    assert!(refused > 4000);
}

#[test]
fn globs_add_up_and_the_exact_name_wins() {
    let policy = toml(
        "ignore_fields = ['id']\n[tools.'*']\nscopes = ['a']\nallow = false\nrate = '60/min'\n\
         [tools.'get_*_by*d']\nscopes = ['b', 'a']\nallow = true\nrate = '60/min'\nignore_fields = []\n\
         [tools.get_user_by_id]\nallow = true\nrate = 'off'",
    )
    .unwrap();
    let tool = policy.for_tool("get_user_by_id").unwrap();
    assert_eq!(
        (tool.allow, tool.rates, tool.scopes),
        (true, Vec::new(), vec!["a".into(), "b".into()])
    );
    assert!(tool.ignore_fields.is_empty());
    for name in ["get_by_id", "forget_user_by_id", "get_user_by_ids"] {
        let other = policy.for_tool(name).unwrap();
        assert_eq!((other.allow, other.scopes.len(), other.ignore_fields.len()), (false, 1, 1));
    }
    assert_mistake(
        &policy.for_tool("get_team_by_id").unwrap_err(),
        [
            "`*` and `get_*_by*d` both match `get_team_by_id` and disagree on `allow`",
            "allow",
            "itself",
        ],
    );
}

#[test]
fn standard_beats_only_what_is_further_away() {
    let mut policy = toml(
        "repair = ['numbers']\ntools.plain.standard = true\ntools.off.standard = false\n\
         tools.closed = { standard = true, unknown_fields = 'refuse' }",
    )
    .unwrap();
    let of = |policy: &Policy, name| {
        let tool = policy.for_tool(name).unwrap();
        (tool.standard, tool.repair, tool.repair_is_explicit, tool.unknown_fields)
    };
    let numbers = Repairs { numbers: true, ..Repairs::NONE };
    assert_eq!(of(&policy, "plain"), (true, Repairs::NONE, false, UnknownFields::Allow));
    assert_eq!(of(&policy, "closed"), (true, Repairs::NONE, false, UnknownFields::Refuse));
    policy.set_standard(true);
    assert_eq!(of(&policy, "other"), (true, numbers, true, UnknownFields::Allow));
    assert_eq!(of(&policy, "off"), (false, numbers, true, UnknownFields::Refuse));
}

#[test]
fn a_lookup_needs_a_function() {
    let policy =
        toml("tools.b.lookups = { user.by = 'u', team.by = 't' }\ntools.a.lookups.user.by = 'u'")
            .unwrap();
    assert_eq!(policy.lookup_names(), ["user", "team"]);
    policy.require_lookups(["team", "user", "spare"]).unwrap();
    let error = policy.require_lookups(["team", "users"]).unwrap_err();
    assert_mistake(&error, ["the lookup `user` has no function", "user", "did you mean `users`?"]);
}

#[test]
fn a_file_gives_its_folder_and_an_unreadable_one_its_name() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = folder.join("policy-file.json");
    std::fs::write(&path, "\u{feff}{\"mode\": \"audit\"}\r\n").unwrap();
    let policy = Policy::from_file(&path).unwrap();
    assert_eq!((policy.mode(), policy.folder()), (Mode::Audit, Some(folder)));
    std::fs::write(&path, b"\xff").unwrap();
    assert!(Policy::from_file(&path).unwrap_err().to_string().contains("UTF-8"));
    assert!(Policy::from_file("no-such.toml").unwrap_err().to_string().contains("`no-such.toml`"));
}

#[test]
fn a_tools_file_has_three_forms_and_keeps_a_bad_schema_to_its_tool() {
    let tools = r#"[{"name": "\u0061", "inputSchema": {"x": 1, "x": NaN}, "outputSchema": null}, {"name": "b"}]"#;
    let envelope = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "result": {{"tools": {tools}, "nextCursor": "c"}}}}"#
    );
    for text in [format!("\u{feff}\r\n{tools}\r\n"), format!(r#"{{"tools": {tools}}}"#), envelope] {
        let [a, b] = &catalog::read(text.as_bytes()).unwrap()[..] else { panic!("{text}") };
        assert_eq!(
            (&*a.name, a.input_schema, a.output_schema),
            ("a", Some(&br#"{"x": 1, "x": NaN}"#[..]), None)
        );
        assert_eq!((b.text, b.input_schema), (&br#"{"name": "b"}"#[..], None));
    }
}

#[test]
fn a_bad_tools_file_is_located() {
    for (text, message, underlined) in [
        (
            r#"[{"name": "a", "inputSchema": {}, "inputSchema": 1}]"#,
            "duplicate key",
            r#""inputSchema""#,
        ),
        (r#"{"tools": [], "tools": []}"#, "duplicate key", r#""tools""#),
        (r#"[{"name": 1}]"#, "must be a string", "1"),
        (r#"[{"title": "a"}]"#, "has no `name`", r#"{"title": "a"}"#),
        (r#"[{"name": "a", "title": "\q"}]"#, "escape", "q"),
        ("[3]", "must be an object", "3"),
        (r#"{"id": 1, "error": {"code": 1}}"#, "is an error", r#"{"code": 1}"#),
        (r#"{"tools": {}}"#, "expected an array of tools", "{}"),
        ("", "incomplete", ""),
    ] {
        assert_mistake(&catalog::read(text.as_bytes()).unwrap_err(), [message, underlined, ""]);
    }
    let error = catalog::read(b"[\r\n {\"name\": \"\xc3\xa9\xff\"}]").unwrap_err();
    assert_eq!(error.mistakes()[0].position(), Some((2, 13)), "{error}");
}
