//! Keys, records and what a retry hears.

use std::borrow::Cow;
use std::time::{Duration, UNIX_EPOCH};

use argwall::Entry;
use argwall::store::Quota;

use super::*;

#[test]
fn a_retry_is_replayed_however_it_is_spelt_and_only_to_its_caller() {
    let server = server(KEYED);
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
    let replay = parse(&server.pay(&ADA, r#"{"key":"\u006b","cents":0.5e1}"#).unwrap_err().json());
    assert_eq!(replay["content"][0]["text"], "paid");
    assert!(replay["content"][1]["text"].as_str().unwrap().starts_with("Replayed"));
    assert_eq!(replay["_meta"], json!({"argwall/replayed": true}));

    assert_says(server.pay(&ADA, r#"{"cents": 6, "key": "k"}"#), Kind::Conflict, "send a new key");
    assert_eq!(server.run_pay(&BOB, PAY), "ok");
    assert_eq!(server.run_pay(&document(r#"{"id": "ada", "tenant": "t"}"#), PAY), "ok");
    assert_eq!(server.run_pay(&document(r#"{"id": "ada", "session": "s"}"#), PAY), "replayed");
    server.wait(86_399_999);
    assert_eq!(server.run_pay(&ADA, PAY), "replayed");
    server.wait(1);
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
}

#[test]
fn a_derived_key_needs_a_caller_and_a_shared_key_must_be_a_uuid() {
    let derived = server("tools.pay.idempotency = {}");
    let kinds = ["{}", "null", r#"{"cents": 1}"#].map(|call| derived.run_pay(&ADA, call));
    assert_eq!(kinds, ["ok", "replayed", "ok"]);
    assert_says(derived.gate.admit(Call::new("pay", "{}")), Kind::Denied, "identified caller");

    let keyed = server(KEYED);
    assert_says(
        keyed.gate.admit(Call::new("pay", PAY)),
        Kind::Invalid,
        "- key: must be a new, random UUID",
    );
    let uuid = r#"{"key": "0b7e8c1a-52f3-4d6e-9a41-7c2d5e8f3b90"}"#;
    assert_eq!([(); 2].map(|()| keyed.run(Call::new("pay", uuid))), ["ok", "replayed"]);
    assert_eq!(keyed.run_pay(&ADA, uuid), "ok");
}

#[test]
fn a_record_answers_before_rules_and_lookups_but_after_authorization() {
    let server = server(&format!(
        "{KEYED}scopes = ['pay']\nlookups.payee = {{ by = 'to' }}\nrules = [
            {{ check = \"now < timestamp('2001-01-01')\" }},
            {{ check = \"'large' in caller.scopes\", deny = true }}]"
    ));
    let with = |scopes: &[&str]| document(json!({"id": "ada", "scopes": scopes}).to_string());
    let (caller, arguments) = (with(&["pay", "large"]), r#"{"to": "x", "key": "k"}"#);
    let early =
        Call { now: Some(UNIX_EPOCH + Duration::from_secs(1)), ..Call::new("pay", arguments) };
    let found = |_: &str, _: argwall::Value| Ok::<_, String>(Some(Cow::Owned(document("{}"))));

    let permit = server.gate.admit_with(early.by(&caller), found).unwrap();
    assert_says(server.pay(&caller, arguments), Kind::Conflict, "still running");
    drop(permit);
    assert_says(server.pay(&caller, arguments), Kind::Conflict, "outcome is unknown");
    assert_eq!(server.run_pay(&caller, r#"{"to": "x", "key": "new"}"#), "invalid");
    for lost in [with(&["pay"]), with(&["large"])] {
        assert_eq!(server.run_pay(&lost, arguments), "denied");
    }
}

#[test]
fn twins_that_wait_for_lookups_together_run_once() {
    let server = server(&format!("{KEYED}lookups.payee = {{ by = 'to' }}"));
    let [first, second, third, fourth] = [(); 4].map(|()| {
        match server.gate.start(Call::new("pay", r#"{"to": "x", "key": "k"}"#).by(&ADA)) {
            Entry::Lookups(waiting) => waiting,
            done => panic!("{done:?}"),
        }
    });
    let (record, permit) = (document("{}"), first.resume([Some(&*BOB)]).unwrap());
    assert_says(second.resume([Some(&record)]), Kind::Conflict, "still running");
    assert_eq!(permit.finish(PAID), None);
    // The first twin has deleted the record.
    assert!(third.resume([None]).unwrap_err().is_replay());
    let failed = fourth.fail("hunter2").unwrap_err();
    assert!(failed.kind() == Some(Kind::Unavailable) && !failed.json().contains("hunter2"));
    assert_eq!(server.events().pop().unwrap()["detail"], "hunter2");
}

#[test]
fn a_call_that_a_rate_refuses_keeps_no_key_and_a_replay_is_free() {
    let server = server(&format!("{KEYED}rate = '1/min'"));
    let other = r#"{"key": "other"}"#;
    let kinds = [PAY, PAY, other].map(|call| server.run_pay(&ADA, call));
    assert_eq!(kinds, ["ok", "replayed", "rate_limited"]);
    server.wait(60_000);
    assert_eq!(server.run_pay(&ADA, other), "ok");
}

#[test]
fn a_continuation_is_charged_once_and_cannot_be_faked() {
    for (policy, arguments, afterwards) in
        [(KEYED, PAY, "replayed"), ("[tools.pay]\n", "{}", "rate_limited")]
    {
        let server = server(&format!("{policy}rate = '1/h'"));
        let call = Call::new("pay", arguments).by(&ADA);
        let next = Call { continuation: true, ..call };
        assert_eq!(server.gate.admit(call).unwrap().finish(ASKED), None);
        assert_eq!(server.run(call), "rate_limited");
        assert_eq!(server.gate.admit(next).unwrap().finish(ASKED), None);
        assert_eq!([server.run(next), server.run(next)], ["ok", afterwards]);
    }
}

#[test]
fn a_full_store_refuses_and_a_large_result_still_runs_once() {
    let quota = Quota { caller_records: 1, result_bytes: 8, ..Quota::DEFAULT };
    let server = Server::without_tools(KEYED, Options { quota, ..Options::default() });
    server.gate.set_tools(TOOLS).unwrap();
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
    assert_says(server.pay(&ADA, PAY), Kind::Conflict, "too large to keep");
    assert_eq!(server.run_pay(&ADA, r#"{"key": "other"}"#), "unavailable");
    assert_eq!(server.run_pay(&BOB, PAY), "ok");
}

#[test]
fn a_declared_key_is_asked_for_in_its_own_type_and_once() {
    let guard =
        Guard::builder().policy(policy("tools.pay.idempotency.key = 'to'")).build(TOOLS).unwrap();
    assert!(guard.check("pay", "{}").message().ends_with("a string of at least 1 character."));
    assert_eq!(guard.check("pay", r#"{"to": null}"#).problems().count(), 1);
}
