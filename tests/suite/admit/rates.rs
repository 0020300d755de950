//! Rates, who they are counted for, repeated refusals and audit mode.

use std::time::Duration;

use super::*;

#[test]
fn every_call_counts_towards_the_overall_rate() {
    let server = server("rate = '3/min'");
    let calls = [("nothing", "{}"), ("pay", "{"), ("pay", "{}"), ("nothing", "{}")];
    let kinds = calls.map(|(name, arguments)| server.run(Call::new(name, arguments).by(&ADA)));
    assert_eq!(kinds, ["unknown_tool", "malformed", "ok", "rate_limited"]);
    server.wait(20_500);
    let reply = server.pay(&ADA, "{}").unwrap_err();
    assert_eq!(
        reply.message(),
        "Rate limit reached: at most 3 calls per minute. The call was not made. Retry in 40 seconds."
    );
    assert_eq!(reply.retry_after(), Some(Duration::from_millis(39_500)));
    assert_eq!(server.run_pay(&BOB, "{}"), "ok");
    assert_eq!([(); 5].map(|()| server.run(Call::new("pay", "{}"))), ["ok"; 5]);
    server.wait(39_500);
    assert_eq!(server.run_pay(&ADA, "{}"), "ok");
}

#[test]
fn only_calls_that_reach_the_handler_count_towards_a_tool() {
    let server = server("[tools.pay]\nrate = '2/15min'\nsession_rate = '1/h'");
    let [one, two, three] =
        [1, 2, 3].map(|n| document(json!({"id": "ada", "session": n}).to_string()));
    assert_eq!(server.run_pay(&one, r#"{"cents": 0}"#), "invalid");
    assert_eq!(server.run_pay(&one, "{}"), "ok");
    assert_says(server.pay(&one, "{}"), Kind::RateLimited, "1 call to pay per hour in one session");
    assert_eq!(server.run_pay(&two, "{}"), "ok");
    assert_says(server.pay(&three, "{}"), Kind::RateLimited, "2 calls to pay per 15 minutes");
    assert_eq!([(); 3].map(|()| server.run(Call::new("pay", "{}"))), ["ok", "ok", "rate_limited"]);
}

#[test]
fn a_clock_that_steps_back_grants_nothing() {
    let server = server(&format!("{KEYED}rate = '1/min'"));
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
    server.wait(-900_000);
    assert_eq!(server.run_pay(&ADA, PAY), "replayed");
    assert_eq!(server.run_pay(&ADA, r#"{"key": "other"}"#), "rate_limited");
}

#[test]
fn claims_keep_callers_apart_or_are_refused() {
    let server = server("rate = '1/h'");
    let run = |caller: &str| server.run_pay(&document(caller), "{}");
    for caller in [
        r#"{"id": 1}"#,
        r#"{"id": 9007199254740992}"#,
        r#"{"id": 9007199254740993}"#,
        r#"{"id": 1, "tenant": 2}"#,
        r#"{"id": 1, "tenant": "3"}"#,
        r#"{"id": null, "session": "s"}"#,
    ] {
        assert_eq!([run(caller), run(caller)], ["ok", "rate_limited"], "{caller}");
    }
    assert_eq!([run(r#"{"id": ""}"#), run(r#"{"id": ""}"#)], ["ok", "ok"]);
    for caller in
        [r#"{"id": true}"#, r#"{"id": 5, "tenant": {}}"#, r#"{"session": []}"#, r#""ada""#]
    {
        assert_eq!(run(caller), "unavailable");
        assert_eq!(server.events().pop().unwrap()["reason"], "bad_caller");
        assert!(argwall::local_caller_with(caller).is_err());
    }
    let local = argwall::local_caller_with(r#"{"id": null, "scopes": ["a"]}"#).unwrap();
    assert_eq!(local.text(), br#"{"id":"local","scopes":["a"]}"#);
}

#[test]
fn the_third_identical_refusal_says_to_stop() {
    let server = server("tools.sum.rate = '1/h'");
    let warns = |name, arguments: &str| {
        let reply = server.gate.admit(Call::new(name, arguments).by(&ADA)).err();
        reply.is_some_and(|reply| reply.message().contains("Sending it again cannot work"))
    };
    let (bad, worse) = (r#"{"cents": 0}"#, r#"{"cents": -1}"#);
    let calls = [bad, bad, worse, bad, bad, "{}", bad, bad, bad, bad];
    assert_eq!(calls.map(|call| u8::from(warns("pay", call))), [0, 0, 0, 0, 0, 0, 0, 0, 1, 1]);

    let limited = [(); 4].map(|()| (warns("sum", "{}"), server.wait(1000)).0);
    assert_eq!(limited, [false, false, false, true]);

    let fields = (0..40).map(|n| (format!("{}{n}", "x".repeat(50)), json!(1)));
    let longest = Value::Object(fields.collect()).to_string();
    assert_eq!([(); 3].map(|()| warns("pay", &longest)), [false, false, true]);
}

#[test]
fn audit_mode_lets_only_invalid_and_rate_limited_calls_through() {
    let rule = "rules = [{ check = '!has(args.to)', deny = true }]";
    let server = server(&format!("mode = 'audit'\nrate = '1/h'\n{KEYED}rate = '1/h'\n{rule}"));
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
    server.events();
    let bad = r#"{"cents": 0, "key": "other"}"#;
    let permit = server.pay(&ADA, bad).unwrap();
    assert_eq!(&*permit.arguments(), br#"{"cents":0}"#);
    let waived: Vec<_> = server.events().iter().map(|e| json!([e["kind"], e["audited"]])).collect();
    assert_eq!(
        json!(waived),
        json!([["rate_limited", true], ["rate_limited", true], ["invalid", true]])
    );
    assert_eq!(server.run_pay(&ADA, bad), "conflict");
    assert_eq!(permit.finish(PAID), None);
    assert_eq!(server.run_pay(&ADA, bad), "replayed");
    assert_eq!([(); 2].map(|()| server.run_pay(&ADA, "{}")), ["ok", "ok"]);
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 0, "to": "x"}"#), "denied");
    assert_eq!(server.run_pay(&ADA, "{"), "malformed");

    let unstructured = server.run(Call::new("sum", "{}"));
    assert_eq!(
        (unstructured, &server.events().pop().unwrap()["kind"]),
        ("ok", &json!("bad_output"))
    );
}

#[test]
fn every_rate_of_a_tool_holds() {
    let server = server("tools.pay.rate = ['3/h', '2/min']");
    assert_eq!([(); 2].map(|()| server.run_pay(&ADA, "{}")), ["ok"; 2]);
    assert_says(server.pay(&ADA, "{}"), Kind::RateLimited, "2 calls to pay per minute");
    server.wait(60_000);
    assert_eq!(server.run_pay(&ADA, "{}"), "ok");
    assert_says(server.pay(&ADA, "{}"), Kind::RateLimited, "3 calls to pay per hour");
    for rates in ["[]", "['1/h', '2/60min']", "['off']", "['1/s', '1/2s', '1/3s', '1/4s', '1/5s']"]
    {
        assert!(Policy::from_toml(&format!("tools.pay.rate = {rates}"), None, None).is_err());
    }
}
