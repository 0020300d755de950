//! Lookups by a rule, for each item of a list and by a tool, and what their records may tell.

use std::borrow::Cow;
use std::convert::Infallible;

use argwall::{Call, Entry, Gate, Guard, Kind, Policy, Step};
use argwall_compiler::document::to_text;
use argwall_core::Context;
use serde_json::{Value, json};

use crate::rules_support::document;

const TOOLS: &str = r#"[{"name": "refund", "inputSchema": {"type": "object", "properties": {
    "orderId": {"type": "string"}, "cents": {"type": "integer"}, "note": {"type": "string"},
    "pin": {"type": "string", "writeOnly": true}, "loose": {},
    "ids": {"type": ["array", "string"], "items": {"type": "string"}},
    "lines": {"type": "array", "items": {"type": "object", "properties": {
        "sku": {"type": "string"}, "count": {"type": "integer"}}}}}}},
    {"name": "get_order", "inputSchema": {"type": "object"}}]"#;

fn build(policy: &str) -> Result<Guard, String> {
    let policy = Policy::from_toml(policy, None, None).map_err(|error| error.to_string())?;
    let builder = Guard::builder().lookups(policy.function_names()).policy(policy);
    builder.build(TOOLS).map_err(|error| error.to_string())
}

fn guard(table: &str) -> Guard {
    build(&format!("[tools.refund]\n{table}")).unwrap_or_else(|error| panic!("{error}"))
}

fn record(key: &str) -> Value {
    match key {
        "o1" => json!({"tenant": "north", "buyerId": "b1", "cents": 305, "skus": ["a", "b"]}),
        "o2" => json!({"tenant": "south", "buyerId": "b1"}),
        "o3" => json!({"tenant": "north", "buyerId": "gone", "skus": ["a", "gone"]}),
        "o4" => json!({"tenant": "north", "buyerId": null}),
        "o5" => json!({"tenant": "north"}),
        "b1" => {
            json!({"name": "Ada\n\u{202e}", "password": "hunter2", "site": "https://a:hunter2@b/",
            "story": "é".repeat(900)})
        }
        "a" | "b" | "north/a" => json!({"tenant": "north", "stock": 3}),
        "theirs" => json!({"tenant": "south", "stock": 3}),
        _ if key.starts_with("sku") => json!({"tenant": "north", "stock": 1}),
        _ => Value::Null,
    }
}

/// The last line of the message, or `ok`, and each key that was looked up.
fn check(guard: &Guard, arguments: &Value) -> (String, String) {
    let (caller, arguments) = (document(r#"{"tenant": "north"}"#), arguments.to_string());
    let mut asked = Vec::new();
    let verdict = guard.check_with(Call::new("refund", &arguments).by(&caller), |name, key| {
        asked.push(format!("{name}:{}", key.as_str().unwrap()));
        Ok::<_, Infallible>(Some(Cow::Owned(document(&record(key.as_str().unwrap()).to_string()))))
    });
    let said = verdict.message().lines().last().unwrap_or("ok").trim_start_matches("- ");
    (said.into(), asked.join(" "))
}

#[track_caller]
fn assert_checks(guard: &Guard, cases: &[(Value, &str, &str)]) {
    for (arguments, said, asked) in cases {
        assert_eq!(check(guard, arguments), ((*said).into(), (*asked).into()), "{arguments}");
    }
}

#[test]
fn a_key_comes_only_from_a_record_that_the_caller_may_see() {
    let guard = guard(
        "lookups.order = { by = 'orderId', visible = 'order.tenant == caller.tenant' }
         lookups.buyer = { key = 'order.buyerId' }
         rules = [{ check = \"buyer.name != ''\", message = 'needs a buyer' }]",
    );
    assert_checks(
        &guard,
        &[
            (json!({"orderId": "o1"}), "ok", "order:o1 buyer:b1"),
            (json!({"orderId": "o2"}), r#"orderId: no order was found for "o2"."#, "order:o2"),
            (
                json!({"orderId": "o3"}),
                r#"orderId: no buyer was found for "o3"."#,
                "order:o3 buyer:gone",
            ),
            (json!({"orderId": "o4"}), "needs a buyer.", "order:o4"),
            (json!({"orderId": "o5"}), r#"orderId: no buyer was found for "o5"."#, "order:o5"),
            (json!({}), "needs a buyer.", ""),
        ],
    );
}

#[test]
fn each_different_item_is_looked_up_once_and_a_missing_one_is_named() {
    for visible in ["items.tenant == caller.tenant", "items.all(i, i.tenant == caller.tenant)"] {
        let guard = guard(&format!(
            "lookups.items = {{ by = 'lines/*/sku', visible = '{visible}' }}
             rules = [{{ check = 'args.lines.all(i, l, !has(l.sku) || l.count <= items[i].stock)', message = 'too many' }}]"
        ));
        let lines = |skus: &[&str], count| {
            let line = |sku: &&str| {
                if sku.is_empty() { json!({}) } else { json!({"sku": sku, "count": count}) }
            };
            json!({"lines": skus.iter().map(line).collect::<Vec<_>>()})
        };
        assert_checks(
            &guard,
            &[
                (lines(&["a", "", "b", "a"], 3), "ok", "items:a items:b"),
                (lines(&["", "a"], 4), "too many.", "items:a"),
                (lines(&[], 1), "ok", ""),
                (
                    lines(&["a", "", "a", "x"], 1),
                    r#"lines[3].sku: no items was found for "x"."#,
                    "items:a items:x",
                ),
                (
                    lines(&["theirs"], 1),
                    r#"lines[0].sku: no items was found for "theirs"."#,
                    "items:theirs",
                ),
            ],
        );
    }
}

#[test]
fn no_shape_of_a_value_hides_its_keys_from_the_lookup() {
    let guard = guard("lookups.one = { by = 'ids/*' }\nlookups.two = { by = 'loose/*/sku' }");
    assert_checks(
        &guard,
        &[
            (json!({"ids": "x"}), r#"ids: no one was found for "x"."#, "one:x"),
            (json!({"ids": ["a"], "loose": [{"sku": "b"}, null]}), "ok", "one:a two:b"),
            (json!({"loose": {"sku": "x"}}), "loose: no two was found for it.", ""),
            (json!({"loose": [[{"sku": "x"}]]}), "loose[0]: no two was found for it.", ""),
            (json!({"loose": null}), "ok", ""),
        ],
    );
}

#[test]
fn a_key_that_is_a_list_looks_up_each_item() {
    let guard = guard(
        "lookups.order = { by = 'orderId' }
         lookups.bought = { key = 'order.skus' }
         lookups.stock = { key = \"args.lines.map(l, caller.tenant + '/' + l.sku)\" }
         rules = [{ check = 'size(bought) == 2 && stock[0].stock == 3' }]",
    );
    let call = |order, skus: &[&str]| json!({"orderId": order, "lines": skus.iter().map(|sku| json!({"sku": sku})).collect::<Vec<_>>()});
    let asked = "order:o1 bought:a bought:b stock:north/a";
    assert_checks(
        &guard,
        &[
            (call("o1", &["a"]), "ok", asked),
            (
                call("o1", &["a", "x"]),
                "lines[1]: no stock was found for it.",
                &format!("{asked} stock:north/x"),
            ),
            (
                call("o3", &[]),
                r#"orderId: no bought was found for "o3"."#,
                "order:o3 bought:a bought:gone",
            ),
        ],
    );
}

#[test]
fn a_list_past_its_limits_is_refused_before_any_fetch() {
    let guard = guard("lookups.items = { by = 'ids/*' }");
    let ids = |count, different| json!({"ids": Vec::from_iter((0..count).map(|n| format!("sku{}", n % different)))});
    let (said, asked) = check(&guard, &ids(10_000, 256));
    assert_eq!((&*said, asked.split(' ').count()), ("ok", 256));
    for arguments in [ids(257, 257), ids(10_001, 1)] {
        let (said, asked) = check(&guard, &arguments);
        assert!(said.contains("256 different keys, 10000 items") && asked.is_empty(), "{said}");
    }
}

#[test]
fn requests_come_in_rounds_and_say_which_tool_to_call() {
    let guard = guard(
        "lookups.order = { by = 'orderId', tool = 'get_order' }
         lookups.items = { by = 'lines/*/sku', tool = 'get_order', arguments = \"{'id': key, 'n': args.cents}\" }
         lookups.buyer = { key = 'order.buyerId', tool = 'get_order' }
         lookups.all = { tool = 'get_order', arguments = \"{'of': buyer.name.substring(0, 3)}\" }",
    );
    let arguments = r#"{"orderId": "o1", "cents": 5, "lines": [{"sku": "a"}, {"sku": "b"}]}"#;
    let (mut step, mut rounds) = (guard.start(Call::new("refund", arguments)), Vec::new());
    let verdict = loop {
        let pending = match step {
            Step::Done(verdict) => break verdict,
            Step::Lookups(pending) => pending.into_owned(),
        };
        let calls = pending.requests().map(|request| request.tool.unwrap().arguments.to_owned());
        rounds.push(calls.collect::<Vec<_>>().join(" "));
        let found =
            |key: argwall::Value<'_>| document(&record(key.as_str().unwrap_or("a")).to_string());
        let records: Vec<_> = pending.requests().map(|request| found(request.key)).collect();
        step = pending.answer(records.iter().map(Some));
    };
    assert!(verdict.is_ok(), "{verdict:?}");
    let first = r#"{"orderId":"o1"} {"id":"a","n":5} {"id":"b","n":5}"#;
    assert_eq!(rounds, [first, r#"{"buyerId":"b1"}"#, r#"{"of":"Ada"}"#]);
}

#[test]
fn a_gate_goes_through_the_rounds_and_one_answer_is_not_enough() {
    let text = "[tools.refund]\nlookups.order = { by = 'orderId' }\nlookups.buyer = { key = 'order.buyerId' }";
    let policy = Policy::from_toml(text, None, None).unwrap();
    let gate =
        Gate::builder(Guard::builder().lookups(["order", "buyer"]).policy(policy)).build().unwrap();
    gate.set_tools(TOOLS).unwrap();
    let (call, order) =
        (Call::new("refund", r#"{"orderId": "o1"}"#), document(&record("o1").to_string()));
    let waiting = || match gate.start(call) {
        Entry::Lookups(waiting) => waiting,
        Entry::Done(done) => panic!("{done:?}"),
    };
    let Entry::Lookups(second) = waiting().answer([Some(&order)]) else { panic!("one round") };
    assert_eq!(Vec::from_iter(second.requests().map(|request| to_text(request.key))), [r#""b1""#]);
    assert!(matches!(second.answer([Some(&order)]), Entry::Done(Ok(_))));
    assert_eq!(waiting().resume([Some(&order)]).unwrap_err().kind(), Some(Kind::Unavailable));
    assert!(gate.admit_with(call, |_, _| Ok::<_, String>(Some(Cow::Borrowed(&order)))).is_ok());
}

#[test]
fn a_host_that_knows_no_rounds_cannot_skip_them() {
    let guard = guard("lookups.items = { by = 'ids/*' }");
    let (tool, arguments) = (guard.tool("refund").unwrap(), br#"{"ids": ["x"]}"#);
    let mut memory = vec![0; tool.workspace_words(arguments.len())];
    let mut check = argwall_core::Check::new(tool, arguments, &mut memory);
    check.run(&Context::NONE);
    check.run(&Context { records: &[document("[{}]").json()], ..Context::NONE });
    assert_eq!(check.verdict().kind(), Some(Kind::Unavailable));
}

#[test]
fn a_message_gives_the_right_value_on_one_bounded_line_and_never_a_secret() {
    let said = |expression: &str, note: &str| {
        let guard = guard(&format!(
            "lookups.order = {{ by = 'orderId' }}\nlookups.buyer = {{ key = 'order.buyerId' }}
             rules = [{{ check = 'args.cents < 9', message = 'plain', message_expression = \"{expression}\" }}]"
        ));
        check(&guard, &json!({"orderId": "o1", "cents": 9, "note": note, "pin": "1234"})).0
    };
    assert_eq!(said("'must be at most ' + string(order.cents)", ""), "must be at most 305.");
    assert_eq!(said(r#"'\\\"' + buyer[args.note] + '\\\"'"#, "name"), r#""Ada\n\u202e"."#);
    let long = said("buyer[args.note]", "story");
    assert!(long.len() <= 400 && long.ends_with("é..."), "{long}");
    for hidden in ["password", "site", "missing"] {
        assert_eq!(said("buyer[args.note]", hidden), "plain.");
    }
    assert_eq!(said("string(args[args.note])", "pin"), "plain.");
    assert_eq!(said("args.note", "db.internal?password=x"), "plain.");
    assert_eq!(said("args.note", ""), "plain.");
}

#[test]
fn mistakes_in_lookups_messages_and_constants_stop_set_up() {
    let cases = [
        ("lookups.a = { by = 'note', key = 'args.note' }", "has both `by` and `key`"),
        ("lookups.a = { visible = 'true' }", "must say what to look up"),
        ("lookups.a = { by = 'note', arguments = '{}' }", "no `tool` to give them to"),
        ("lookups.a = { key = 'b.id' }\nlookups.b = { by = 'note' }", "unknown name `b`"),
        ("lookups.a = { key = 'a.id' }", "unknown name `a`"),
        ("lookups.a = { key = 'args.cents + 1', tool = 'get_order' }", "has no name"),
        ("lookups.a = { by = 'note', tool = 'get_order', arguments = '[key]' }", "must be a map"),
        (
            "rules = [{ check = 'false', message_expression = 'args.pin' }]",
            "cannot read the secret `pin`",
        ),
        (
            "lookups.a = { by = 'note' }\nrules = [{ check = 'false', deny = true, message_expression = 'a.b' }]",
            "denies calls before any lookup",
        ),
        ("lookups.a = { by = 'note' }\n[constants]\na = 1", "`a` is both a lookup and a constant"),
        ("[constants]\n'free-bags' = 1", "a constant cannot be named `free-bags`"),
        ("[constants]\ntool = 1", "already has a meaning"),
    ];
    for (table, words) in cases {
        let error = build(&format!("[tools.refund]\n{table}")).unwrap_err();
        assert!(error.contains(words), "{table}: {error}");
    }
    assert_eq!(
        check(
            &guard("lookups.tool = { by = 'note', visible = 'tool.stock == 3' }"),
            &json!({"note": "a"})
        )
        .0,
        "ok"
    );
}

#[test]
fn rules_read_the_claims_that_identity_names() {
    let text = "identity = { id = 'sub', tenant = 'org' }
        tools.refund.rules = [{ check = \"args.note == caller.tenant + '/' + caller.id\" }]";
    let (guard, arguments) = (build(text).unwrap(), r#"{"note": "north/ada"}"#);
    let passes = |caller| {
        let caller = document(caller);
        let step = guard.start(Call::new("refund", arguments).by(&caller));
        matches!(step, Step::Done(verdict) if verdict.is_ok())
    };
    assert!(passes(r#"{"sub": "ada", "org": "north", "id": "app"}"#));
    assert!(!passes(r#"{"sub": "bob", "org": "north", "id": "ada", "tenant": "north"}"#));
    assert!(!passes(r#"{"org": "north", "id": "ada"}"#));
    let local = document(r#"{"id": "local", "org": "north"}"#);
    let step = guard.start(Call::new("refund", r#"{"note": "north/local"}"#).by(&local));
    assert!(matches!(step, Step::Done(verdict) if verdict.is_ok()));
}
