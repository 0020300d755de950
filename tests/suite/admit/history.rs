//! Budgets and marks.

use argwall::ToolError;

use super::*;

const BUDGET: &str = "budgets.all = { limit = 1000, per = '1h' }
    tools.sum.spends.all = 'args.cents'
    [tools.pay]
    spends.all = 'args.cents'\n";
const MARKED: &str = "tools.sum.rules = [{ check = \"!('paid' in marks)\", message = 'not now' }]
    [tools.pay]
    marks = { paid = '30min', another = '1h' }\n";

fn spend(server: &Server, cents: i64) -> &'static str {
    server.run_pay(&ADA, &format!(r#"{{"cents": {cents}}}"#))
}

fn sum(server: &Server, caller: &Document) -> &'static str {
    server.gate.admit(Call::new("sum", "{}").by(caller)).map_or("refused", |_| "ran")
}

#[test]
fn a_budget_slides_and_is_shared_between_tools() {
    let server = server(BUDGET);
    assert_eq!(spend(&server, 100), "ok");
    server.wait(1_800_000);
    drop(server.gate.admit(Call::new("sum", r#"{"cents": 700}"#).by(&ADA)).unwrap());
    let reply = server.pay(&ADA, r#"{"cents": 300}"#).unwrap_err();
    assert_eq!(
        reply.message(),
        "Budget reached: all allows 1000 per hour. The call was not \
         made. 200 is left now, and there will be room for this call in 1800 seconds."
    );
    assert_eq!(
        (reply.kind(), reply.retry_after().unwrap().as_secs()),
        (Some(Kind::RateLimited), 1800)
    );
    let event = server.events().pop().unwrap();
    assert_eq!((&event["reason"], &event["budget"]), (&json!("budget"), &json!("all")));
    assert_eq!(server.run_pay(&BOB, r#"{"cents": 1000}"#), "ok");
    server.wait(1_800_000);
    assert_eq!(
        [301, 300, 1].map(|cents| spend(&server, cents)),
        ["rate_limited", "ok", "rate_limited"]
    );
    assert_says(server.pay(&ADA, r#"{"cents": 1001}"#), Kind::RateLimited, "will not help");
    let negative = Call::new("sum", r#"{"cents": -1}"#).by(&ADA);
    assert_says(server.gate.admit(negative), Kind::Invalid, "zero or more");
}

#[test]
fn an_amount_is_given_back_only_if_nothing_happened() {
    let nothing = Ending::ToolError(ToolError { nothing_happened: true, ..ToolError::new("no") });
    for key in ["", "idempotency = true"] {
        for (ending, next) in [
            (nothing, "ok"),
            (Ending::Rejected, "ok"),
            (Ending::ToolError(ToolError::new("no")), "rate_limited"),
            (Ending::Exception("boom"), "rate_limited"),
            (Ending::Cancelled, "rate_limited"),
            (ASKED, "rate_limited"),
        ] {
            let server = server(&format!("{BUDGET}{key}"));
            drop(server.pay(&ADA, r#"{"cents": 800}"#).unwrap().finish(ending));
            assert_eq!(spend(&server, 801), next, "{ending:?}");
        }
    }
}

#[test]
fn a_replay_and_a_continuation_are_not_charged() {
    let call = Call { continuation: true, ..Call::new("pay", r#"{"cents": 800}"#).by(&ADA) };
    for (key, again) in [("", "rate_limited"), ("idempotency = true", "replayed")] {
        let server = server(&format!("{BUDGET}{key}"));
        assert_eq!(server.gate.admit(call).unwrap().finish(ASKED), None);
        assert_eq!([server.run(call), server.run(call)], ["ok", again]);
        assert_eq!([200, 1].map(|cents| spend(&server, cents)), ["ok", "rate_limited"]);
    }
}

#[test]
fn a_tenants_budget_follows_the_policys_identity() {
    let server = server(&format!(
        "identity = {{ id = 'sub', tenant = 'org' }}\n{}\
         rules = [{{ check = 'args.to == caller.id + caller.tenant' }}]",
        BUDGET.replace("'1h'", "'1h', by = 'tenant'")
    ));
    let spend = |(sub, org)| {
        let caller = document(json!({"sub": sub, "org": org}).to_string());
        server.run_pay(&caller, &json!({"cents": 800, "to": format!("{sub}{org}")}).to_string())
    };
    assert_eq!([("a", "n"), ("b", "n"), ("a", "s")].map(spend), ["ok", "rate_limited", "ok"]);
}

#[test]
fn an_amount_may_come_from_a_record() {
    let server = server(&BUDGET.replace(
        "    spends.all = 'args.cents'",
        "spends.all = 'order.cents'\nlookups.order.by = 'to'",
    ));
    let order = document(r#"{"cents": 800}"#);
    let call = Call::new("pay", r#"{"to": "x"}"#).by(&ADA);
    let waiting = [(); 4].map(|()| match server.gate.start(call) {
        argwall::Entry::Lookups(waiting) => waiting,
        done => panic!("{done:?}"),
    });
    assert_eq!(
        waiting.map(|call| call.resume([Some(&order)]).is_ok()),
        [true, false, false, false]
    );
}

#[test]
fn audit_lets_a_call_past_a_rate_and_still_charges_its_budget() {
    let server = server(&format!("mode = 'audit'\n{BUDGET}rate = '1/h'"));
    assert_eq!([400; 3].map(|cents| spend(&server, cents)), ["ok"; 3]);
    let reasons: Vec<_> =
        server.events().iter().filter_map(|event| event.get("reason").cloned()).collect();
    assert_eq!(reasons, ["tool_rate", "budget", "tool_rate"]);
}

#[test]
fn a_mark_is_in_place_before_the_handler_runs_and_for_its_time() {
    let server = server(MARKED);
    assert_eq!((spend(&server, 0), sum(&server, &ADA)), ("invalid", "ran"));
    let permit = server.pay(&ADA, "{}").unwrap();
    assert_eq!([sum(&server, &ADA), sum(&server, &BOB)], ["refused", "ran"]);
    drop(permit);
    server.wait(1_799_999);
    assert_eq!(sum(&server, &ADA), "refused");
    server.wait(1);
    assert_eq!(sum(&server, &ADA), "ran");
}

#[test]
fn a_result_that_is_replayed_or_only_observed_marks_its_caller_too() {
    let server = server(&format!("{MARKED}idempotency.key = 'key'"));
    assert_eq!(server.run_pay(&ADA, PAY), "ok");
    server.wait(1_800_000);
    assert_eq!((server.run_pay(&ADA, PAY), sum(&server, &ADA)), ("replayed", "refused"));

    let server = super::server(&format!("rate = '2/min'\n{MARKED}mode = 'observe'"));
    assert_eq!((spend(&server, 0), sum(&server, &ADA)), ("ok", "refused"));
    assert_eq!([(); 2].map(|()| sum(&server, &BOB)), ["ran"; 2]);
    assert_eq!(server.run_pay(&BOB, "{}"), "ok");
    server.wait(60_000);
    assert_eq!(sum(&server, &BOB), "refused");
}
