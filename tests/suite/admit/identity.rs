//! Whose state it is: claims, tokens and the policy's `identity`; and what counts as the same call.

use super::*;

const UUID_PAY: &str = r#"{"cents": 5, "key": "0b5c1c1e-7a54-4c39-9d3e-5f0e3c8a1b11"}"#;

fn run_as(server: &Server, claims: Value, arguments: &str) -> &'static str {
    server.run_pay(&document(claims.to_string()), arguments)
}

#[test]
fn a_result_is_shown_only_under_the_claims_that_made_it() {
    let server = server(KEYED);
    let made = json!({"id": "u1", "org_id": "north", "scopes": ["a", "b"], "exp": 1, "jti": "x",
        "roles": [{"in": "a", "is": "admin"}, {"in": "b", "is": "guest"}], "session": "s"});
    assert_eq!(run_as(&server, made.clone(), PAY), "ok");
    let swapped = json!([{"in": "a", "is": "guest"}, {"in": "b", "is": "admin"}]);
    for (claim, value, outcome) in [
        ("exp", json!(2), "replayed"),
        ("jti", Value::Null, "replayed"),
        ("iat", json!(7), "replayed"),
        ("session", json!("t"), "replayed"),
        ("scopes", json!(["b", "a"]), "replayed"),
        ("unset", Value::Null, "replayed"),
        ("org_id", json!("south"), "conflict"),
        ("org_id", Value::Null, "conflict"),
        ("iss", json!("another"), "conflict"),
        ("scopes", json!(["a"]), "conflict"),
        ("roles", swapped, "conflict"),
        ("id", json!("u2"), "ok"),
        ("tenant", json!("t"), "ok"),
    ] {
        let mut claims = made.clone();
        claims[claim] = value;
        assert_eq!(run_as(&server, claims, PAY), outcome, "{claim}");
    }
}

#[test]
fn a_conflict_tells_nothing_of_another_callers_call() {
    let server = server(KEYED);
    assert_eq!(run_as(&server, json!({"id": "u1", "org_id": "north"}), PAY), "ok");
    let south = document(r#"{"id": "u1", "org_id": "south"}"#);
    let [same, other] = [PAY, r#"{"cents": 6, "key": "k"}"#]
        .map(|arguments| server.pay(&south, arguments).unwrap_err().message().to_owned());
    assert!(same == other && !same.contains("paid"), "{same}");
    assert_eq!(server.events().pop().unwrap()["reason"], "other_caller");
}

#[test]
fn tokens_with_no_subject_have_their_own_rates_and_share_their_keys() {
    let server = server(&format!("rate = '3/h'\n{KEYED}"));
    let run = |token: &str| run_as(&server, json!({"argwall/token": token}), UUID_PAY);
    let outcomes = ["a", "a", "b", "a", "a", "b"].map(run);
    assert_eq!(outcomes, ["ok", "replayed", "conflict", "replayed", "rate_limited", "conflict"]);
    assert_eq!(run_as(&server, Value::Null, UUID_PAY), "conflict");
    assert_eq!(run_as(&server, json!({"argwall/token": "c"}), PAY), "invalid", "it can be guessed");

    let server = super::server("tools.pay.idempotency = true");
    let run = |token: &str| run_as(&server, json!({"argwall/token": token}), "{}");
    assert_eq!(["a", "a", "renewed"].map(run), ["ok", "replayed", "conflict"]);
}

#[test]
fn identity_says_who_is_calling() {
    let server =
        server(&format!("identity = {{ id = 'sub', tenant = 'org' }}\n{KEYED}rate = '1/h'"));
    let run = |claims, arguments| run_as(&server, claims, arguments);
    assert_eq!(run(json!({"sub": "u1", "org": "north", "role": "a"}), PAY), "ok");
    let event = server.events().remove(0);
    assert_eq!((&event["caller"], &event["tenant"]), (&json!("u1"), &json!("north")));
    assert_eq!(run(json!({"sub": "u1", "org": "north", "role": "b", "id": "x"}), PAY), "replayed");
    assert_eq!(run(json!({"sub": "u1", "org": "north"}), UUID_PAY), "rate_limited");
    assert_eq!(run(json!({"sub": "u1", "org": "south"}), PAY), "ok");
    assert_eq!(run(json!({"sub": "u1", "org": ["south"]}), PAY), "unavailable");

    // Without one of the named claims, the others must agree; and `id` does not stand in for `sub`.
    assert_eq!(run(json!({"sub": "u2", "team": 1}), PAY), "ok");
    assert_eq!(run(json!({"sub": "u2", "team": 2}), PAY), "conflict");
    assert_eq!(run(json!({"id": "u1", "org": "north"}), UUID_PAY), "ok");
    assert_eq!(run(json!({"id": "u3", "org": "north"}), UUID_PAY), "conflict");
    assert_eq!([(); 2].map(|()| server.run_pay(&argwall::local_caller(), PAY)), ["ok", "replayed"]);
}

#[test]
fn a_key_does_not_run_again_once_identity_renames_its_caller() {
    let before = server(KEYED);
    let claims = |org| json!({"id": "u1", "email": "a@example.com", "org": org});
    assert_eq!(run_as(&before, claims("north"), PAY), "ok");
    let text = format!("identity = {{ id = 'email', tenant = 'org' }}\n{KEYED}");
    let gate = Gate::builder(Guard::builder().policy(policy(&text)));
    let after = Server { gate: gate.store(before.gate.store().clone()).build().unwrap(), ..before };
    after.gate.set_tools(TOOLS).unwrap();
    assert_eq!(run_as(&after, claims("north"), PAY), "replayed");
    assert_eq!(run_as(&after, claims("south"), PAY), "conflict");
}

#[test]
fn a_continuation_is_only_its_own_callers() {
    let server = server(&format!("identity.id = 'id'\n{KEYED}"));
    let [first, renewed] =
        [1, 2].map(|role| document(json!({"id": "a", "role": role}).to_string()));
    assert_eq!(server.pay(&first, PAY).unwrap().finish(ASKED), None);
    assert_eq!(server.run_pay(&renewed, PAY), "ok");
    let server = super::server(KEYED);
    assert_eq!(server.pay(&first, PAY).unwrap().finish(ASKED), None);
    assert_eq!([&renewed, &first].map(|caller| server.run_pay(caller, PAY)), ["conflict", "ok"]);
}

#[test]
fn a_derived_key_is_the_same_with_defaults_and_nulls_spelt_out() {
    let tools = json!([{"name": "pay", "inputSchema": {"type": "object", "properties": {
        "cents": {"type": "integer"},
        "currency": {"type": "string", "default": "EUR"},
        "memo": {"type": ["string", "null"], "default": null},
        "due": {"type": ["string", "null"]},
        "retries": {"type": ["integer", "null"], "default": 3},
        "labels": {"type": "object", "additionalProperties": {"type": ["string", "null"]}},
        "payer": {"default": {"note": null}, "type": "object", "properties": {
            "note": {"type": ["string", "null"]}, "kind": {"default": "person"}}},
        "lines": {"type": "array", "items": {"type": "object", "properties": {
            "count": {"type": "integer", "default": 1}, "note": {"type": ["string", "null"]}}}},
    }}}]);
    for (first, second, outcome) in [
        (json!({}), json!({"currency": "EUR", "retries": 3.0}), "replayed"),
        (json!({}), json!({"memo": null, "due": null}), "replayed"),
        (json!({"memo": null, "due": null}), json!({"due": null}), "replayed"),
        (json!({}), json!({"payer": {"note": null, "kind": "person"}}), "replayed"),
        (json!({"lines": [{}]}), json!({"lines": [{"count": 1, "note": null}]}), "replayed"),
        (json!({"memo": null}), json!({"due": null}), "conflict"),
        (json!({}), json!({"currency": "USD"}), "ok"),
        (json!({}), json!({"retries": null}), "ok"),
        (json!({"labels": {}}), json!({"labels": {"a": null}}), "ok"),
        (json!({"lines": [{}]}), json!({"lines": [{}, {}]}), "ok"),
    ] {
        let server = Server::without_tools("tools.pay.idempotency = true", Options::default());
        server.gate.set_tools(tools.to_string()).unwrap();
        let text = first.to_string();
        let permit = server.pay(&ADA, &text).unwrap();
        assert!(permit.is_unchanged() && permit.finish(PAID).is_none());
        assert_eq!(server.run_pay(&ADA, &second.to_string()), outcome, "{first} {second}");
    }
}
