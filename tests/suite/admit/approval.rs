//! Calls that a person must approve.

use argwall::{APPROVAL_TIME, Approval, Entry, Question};

use super::*;

const LARGE: &str = "[tools.pay]\napproval.when = 'args.cents > 100'\n";
const ASKS: &str = r#"{"cents": 500, "to": "bob"}"#;

impl Server {
    fn pay_with<'a>(
        &'a self,
        caller: &'a Document,
        arguments: &'a str,
        approval: Approval,
    ) -> Admission<'a> {
        match self.gate.start_with_approval(Call::new("pay", arguments).by(caller), approval) {
            Entry::Done(admission) => admission,
            Entry::Lookups(_) => panic!("the policy has no lookups"),
        }
    }

    #[track_caller]
    fn question(&self, arguments: &str) -> Question {
        let reply = self.pay_with(&ADA, arguments, Approval::MayAsk).unwrap_err();
        reply.question().unwrap_or_else(|| panic!("{reply:?}")).clone()
    }
}

#[test]
fn with_nobody_to_ask_only_the_calls_that_need_it_are_denied() {
    for mode in ["enforce", "audit"] {
        let server = server(&format!("mode = '{mode}'\n{LARGE}"));
        assert_eq!(server.run_pay(&ADA, r#"{"cents": 100}"#), "ok");
        assert_says(server.pay(&ADA, ASKS), Kind::Denied, "nobody to ask");
        // A condition that cannot be evaluated does not rule approval out.
        assert_says(server.pay(&ADA, "{}"), Kind::Denied, "nobody to ask");
    }
    let observing = server(&format!("mode = 'observe'\n{LARGE}"));
    assert!(observing.pay_with(&ADA, ASKS, Approval::MayAsk).is_ok());
    assert_eq!(observing.events()[0]["kind"], "denied");
    let nearer = server("tools.'*'.approval = true\ntools.pay.approval = false");
    assert_eq!([nearer.run_pay(&ADA, ASKS), nearer.run(Call::new("sum", "{}"))], ["ok", "denied"]);
}

#[test]
fn an_approval_runs_one_call_once() {
    let server = server(LARGE);
    let yes = server.question(ASKS).answer(true);
    let event = &server.events()[0];
    assert_eq!([&event["kind"], &event["reason"]], ["input_required", "approval"]);
    let permit = server.pay_with(&ADA, r#"{"to":"bob","cents":500}"#, yes.clone()).unwrap();
    assert!(permit.was_approved());
    assert_eq!(permit.finish(PAID), None);
    assert_says(server.pay_with(&ADA, ASKS, yes), Kind::Denied, "already used");
}

#[test]
fn an_approval_that_is_altered_expired_forged_declined_or_anothers_runs_nothing() {
    let server = server(LARGE);
    let stale = |caller, arguments, approval| {
        assert_says(server.pay_with(caller, arguments, approval), Kind::Denied, "has expired");
    };
    stale(&ADA, r#"{"cents": 500, "to": "eve"}"#, server.question(ASKS).answer(true));
    stale(&BOB, ASKS, server.question(ASKS).answer(true));
    stale(&ADA, ASKS, Approval::Given("0".repeat(32)));
    let late = server.question(ASKS).answer(true);
    server.wait(APPROVAL_TIME.as_millis() as i64 + 1);
    stale(&ADA, ASKS, late);
    let question = server.question(ASKS);
    assert_says(server.pay_with(&ADA, ASKS, question.answer(false)), Kind::Denied, "was not given");
    stale(&ADA, ASKS, question.answer(true));
}

#[test]
fn only_a_call_that_would_run_is_put_to_a_person() {
    let server = server(&format!("{LARGE}idempotency.key = 'key'\nrate = '2/h'"));
    let unasked = |arguments| {
        let reply = server.pay_with(&ADA, arguments, Approval::MayAsk).unwrap_err();
        assert!(reply.question().is_none());
        reply.kind().map_or("replayed", Kind::name)
    };
    let keyed = r#"{"cents": 500, "key": "k"}"#;
    assert_eq!(unasked(r#"{"cents": 500, "key": "k", "too": 1}"#), "invalid");
    let yes = server.question(keyed).answer(true);
    assert_eq!(server.pay_with(&ADA, keyed, yes).unwrap().finish(PAID), None);
    assert_eq!(unasked(keyed), "replayed");
    server.question(r#"{"cents": 500, "key": "second"}"#);
    assert_eq!(unasked(r#"{"cents": 500, "key": "third"}"#), "rate_limited");
}

#[test]
fn asking_spends_no_budget_and_leaves_no_mark() {
    let server = server(&format!(
        "budgets.cents = {{ limit = 800, per = '1h' }}
         tools.sum.rules = [{{ check = \"!('paid' in marks)\" }}]
         {LARGE}spends.cents = 'args.cents'\nmarks.paid = '1h'"
    ));
    let [first, second] = [(); 2].map(|()| server.question(ASKS).answer(true));
    assert!(server.gate.admit(Call::new("sum", "{}").by(&ADA)).is_ok());
    assert_eq!(server.pay_with(&ADA, ASKS, first).unwrap().finish(PAID), None);
    assert!(server.gate.admit(Call::new("sum", "{}").by(&ADA)).is_err());
    for approval in [second, Approval::MayAsk] {
        assert_eq!(
            server.pay_with(&ADA, ASKS, approval).unwrap_err().kind(),
            Some(Kind::RateLimited)
        );
    }
}

#[test]
fn the_person_sees_inert_text_with_no_secrets_or_else_is_not_asked() {
    let server = server("unknown_fields = 'allow'\ntools.pay.approval = true");
    let arguments = json!({"to": "<b>[x](http://a)\n\u{202e}", "auth": {"password": "hunter2"}});
    let question = server.question(&arguments.to_string());
    for shown in [question.message(), question.json()] {
        assert!(shown.contains("(hidden)") && !shown.contains("hunter2"), "{shown}");
    }
    assert!(["<", "](", "\u{202e}"].iter().all(|markup| !question.message().contains(markup)));
    assert_eq!(parse(question.json())["caller"]["id"], "ada");
    let long = json!({"to": "a".repeat(40_000)}).to_string();
    assert_says(server.pay_with(&ADA, &long, Approval::MayAsk), Kind::Denied, "too long to show");
}
