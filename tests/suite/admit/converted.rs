//! The second check, on the values that a tool's model makes of a call.

use std::borrow::Cow;
use std::cell::RefCell;

use argwall::{Approval, ConvertedAdmission, Permit, Reply, Step};

use super::*;

/// A gate for the tool `t`, which has a model.
fn modelled(text: &str) -> Server {
    modelled_in("memory", ".".as_ref(), text)
}

fn modelled_in(store: &str, folder: &std::path::Path, text: &str) -> Server {
    let (string, node) = (json!({"type": "string"}), json!({"$ref": "#"}));
    let schema = json!({"type": "object", "properties": {
        "role": string, "user": string, "amount": {"type": ["number", "string"]}, "cents": {},
        "path": {"type": "string", "default": "first.txt"}, "url": {"type": "string", "format": "uri"},
        "size": {"type": ["integer", "null"]}, "pin": {"type": "string", "writeOnly": true},
        "kids": {"type": "array", "items": node}}});
    let tools = json!([{"name": "t", "inputSchema": schema, "x-argwall": {"model": true}}]);
    let (events, policy) = (Arc::<Mutex<Vec<_>>>::default(), policy(text));
    let options = argwall::Options { adapter_schemas: true, ..Default::default() };
    let (log, guard) = (events.clone(), Guard::builder().lookups(policy.lookup_names()));
    let gate = Gate::builder(guard.policy(policy).options(options))
        .store(store::open_with(store, folder, Options::default()).unwrap())
        .on_event(Level::Debug, move |event| log.lock().unwrap().push(parse(&event.to_json())));
    let server = Server { gate: gate.build().unwrap(), clock: Arc::default(), events };
    server.gate.set_tools(tools.to_string()).unwrap();
    server
}

fn first<'a>(server: &'a Server, sent: &'a str) -> Permit<'a> {
    server.gate.admit(Call::new("t", sent).by(&ADA)).unwrap()
}

fn second<'a>(mut permit: Permit<'a>, converted: &str) -> ConvertedAdmission<'a> {
    assert!(permit.reads_arguments());
    let Step::Done(verdict) =
        permit.check_converted(converted.as_bytes(), Some(converted.as_bytes()))
    else {
        panic!("lookups")
    };
    permit.conclude_converted(verdict)
}

/// The kind of the second check's refusal, if any.
fn refusal(server: &Server, sent: &str, converted: &str) -> Option<Kind> {
    match second(first(server, sent), converted) {
        Ok((permit, _)) => permit.finish(PAID).map(|reply| panic!("{reply}")),
        Err(reply) => reply.kind(),
    }
}

const NO_ADMIN: &str = "[[tools.t.rules]]\ncheck = \"args.role != 'admin'\"\ndeny = true\n";

#[test]
fn what_the_model_made_must_keep_the_policy() {
    for (policy, sent, [good, bad], kind) in [
        (
            NO_ADMIN,
            r#"{"role": " Admin"}"#,
            [r#"{"role": "guest"}"#, r#"{"role": "admin"}"#],
            Kind::Denied,
        ),
        // The rule cannot be evaluated until the model has filled the field in.
        (NO_ADMIN, "{}", [r#"{"role": "guest"}"#, "{}"], Kind::Denied),
        (
            "tools.t.fields.amount.schema.maximum = 100",
            r#"{"amount": "5000"}"#,
            [r#"{"amount": 50, "role": 1, "new": 1}"#, r#"{"amount": 5000}"#],
            Kind::Invalid,
        ),
        (
            "tools.t.fields.role.safe_as = 'operand'",
            "{}",
            [r#"{"kids": [{"role": "a"}]}"#, r#"{"kids": [{"role": "-a"}]}"#],
            Kind::Invalid,
        ),
        (NO_ADMIN, "{}", [r#"{"role": ""}"#, "NaN"], Kind::Malformed),
    ] {
        let server = modelled(policy);
        assert_eq!(
            [good, bad].map(|converted| refusal(&server, sent, converted)),
            [None, Some(kind)],
            "{policy}"
        );
    }
}

#[test]
fn the_first_check_still_refuses_what_it_can() {
    let server =
        modelled(&format!("{NO_ADMIN}[[tools.t.rules]]\ncheck = 'caller.level > 1'\ndeny = true"));
    let senior = document(r#"{"id": "ada", "level": 2}"#);
    assert_eq!(server.run(Call::new("t", r#"{"role": "admin"}"#).by(&senior)), "denied");
    assert_eq!(server.run(Call::new("t", r#"{"role": "guest"}"#).by(&ADA)), "denied");
}

#[test]
fn a_result_that_skips_the_model_is_withheld_while_a_deny_rule_waits_for_it() {
    let server = modelled(NO_ADMIN);
    assert!(first(&server, "{}").finish(PAID).unwrap().contains("withheld"));
    assert_eq!(first(&server, r#"{"role": "guest"}"#).finish(PAID), None);
    assert_eq!(refusal(&server, "{}", r#"{"role": "guest"}"#), None);
}

#[test]
fn a_policy_that_reads_no_value_costs_nothing() {
    let server =
        modelled("fill_defaults = true\ntools.t = { rate = '9/s', fields.role.hint = 'x' }");
    let permit = first(&server, "{}");
    assert!(!permit.reads_arguments() && permit.is_unchanged());
}

#[test]
fn a_null_that_was_not_sent_is_absent() {
    let server = modelled(
        "tools.t.fields.size.schema.enum = [1, 2]\n[[tools.t.rules]]\ncheck = '!has(args.size) || args.size < 2'",
    );
    assert_eq!(
        refusal(&server, r#"{"kids": [{}]}"#, r#"{"size": null, "kids": [{"size": null}]}"#),
        None
    );
    assert_eq!(refusal(&server, r#"{"size": 1}"#, r#"{"size": null}"#), Some(Kind::Invalid));
}

#[test]
fn a_default_path_is_the_models_to_fill_and_is_then_made_absolute() {
    let server = modelled("tools.t.fields.path.path.roots = ['/nowhere/files']");
    let permit = first(&server, "{}");
    assert!(permit.is_unchanged());
    let (_, changes) = second(permit, r#"{"path":"next.txt"}"#).unwrap();
    assert_eq!(changes.as_deref(), Some(&br#"{"path":"/nowhere/files/next.txt"}"#[..]));
    assert_eq!(refusal(&server, "{}", r#"{"path":"/etc/next.txt"}"#), Some(Kind::Invalid));
}

#[test]
fn rules_read_a_path_as_it_was_sent_and_a_url_as_it_was_repaired() {
    let server = modelled(
        r#"[tools.t]
        confirm = true
        fields.path = { path.roots = ['/nowhere/files'], schema.pattern = '^[a-z.]+$' }
        rules = [{ check = "args.confirm && args.path == 'a.txt' && args.url.endsWith('%C3%A9')" }]"#,
    );
    let sent = r#"{"path": "a.txt", "url": "https://a.example/é", "kids": "[{\"path\": \"b\"}]", "confirm": true}"#;
    let permit = first(&server, sent);
    let given = String::from_utf8(permit.arguments().into_owned()).unwrap();
    let (_, changes) = second(permit, &given).unwrap();
    let (mut changed, given) = (parse(str::from_utf8(&changes.unwrap()).unwrap()), parse(&given));
    changed.as_object_mut().unwrap().remove("confirm");
    assert_eq!(changed, given);
    assert_eq!(
        refusal(&server, sent, &given.to_string().replace("a.txt", "b.txt")),
        Some(Kind::Invalid)
    );
}

#[test]
fn a_refusal_is_logged_once_keeps_secrets_and_frees_the_key() {
    let server = modelled(
        "[tools.t]\nidempotency = { key = 'key' }\nfields.pin.schema.maxLength = 4\nfields.pin.safe_as = 'operand'",
    );
    let sent = r#"{"pin": "1", "key": "k"}"#;
    let reply = second(first(&server, sent), r#"{"pin": "-42"}"#).unwrap_err();
    assert!(reply.message().contains("pin") && !reply.message().contains("42"), "{reply:?}");
    assert_eq!(server.events().iter().map(|event| &event["kind"]).collect::<Vec<_>>(), ["invalid"]);
    assert_eq!(refusal(&server, sent, r#"{"pin": "1"}"#), None);
    assert_eq!(server.run(Call::new("t", sent).by(&ADA)), "replayed");
}

#[test]
fn modes_let_through_what_they_would_in_the_first_check() {
    let fields = "tools.t.fields = { cents.schema.maximum = 1, path.path.roots = ['/nowhere'] }";
    for (mode, flag, denial) in
        [("audit", "audited", Some(Kind::Denied)), ("observe", "observed", None)]
    {
        let server = modelled(&format!("mode = '{mode}'\n{fields}\n{NO_ADMIN}"));
        let (permit, changes) =
            second(first(&server, "{}"), r#"{"role": "", "path": "a"}"#).unwrap();
        assert_eq!((changes, permit.finish(PAID)), (None, None));
        server.events();
        assert_eq!(refusal(&server, "{}", r#"{"role": "", "cents": 2}"#), None);
        let events = server.events();
        assert_eq!((&events[0]["kind"], &events[0][flag]), (&json!("invalid"), &json!(true)));
        assert_eq!(refusal(&server, "{}", r#"{"role": "admin"}"#), denial);
    }
}

#[test]
fn a_record_is_fetched_again_only_for_another_key() {
    for boss in ["", "lookups.boss = { key = 'who.boss' }"] {
        let server = modelled(&format!(
            "[tools.t]\nlookups.who = {{ by = 'user', visible = 'who.ok' }}\n{boss}"
        ));
        let asked = RefCell::new(Vec::new());
        let find = |_: &str, key: argwall::Value<'_>| {
            let key = key.as_str().unwrap();
            asked.borrow_mut().push(key.to_owned());
            Ok::<_, &str>(Some(Cow::Owned(document(
                json!({"ok": key != "eve", "boss": "bob"}).to_string(),
            ))))
        };
        for (user, fetched, kind) in [
            ("Ann", &[][..], None),
            ("ann", &["ann"], None),
            ("eve", &["eve"], Some(Kind::NotFound)),
        ] {
            let mut permit =
                server.gate.admit_with(Call::new("t", r#"{"user": "Ann"}"#), find).unwrap();
            assert_eq!(asked.take().len(), 1 + usize::from(!boss.is_empty()));
            let verdict =
                match permit.check_converted(json!({"user": user}).to_string().as_bytes(), None) {
                    Step::Done(verdict) => verdict,
                    Step::Lookups(pending) => pending.look_up(find),
                };
            assert_eq!(asked.take(), fetched);
            assert_eq!(
                permit.conclude_converted(verdict).err().and_then(|reply| reply.kind()),
                kind
            );
        }
        let mut permit = server.gate.admit_with(Call::new("t", "{}"), find).unwrap();
        let Step::Lookups(pending) = permit.check_converted(br#"{"user": "ann"}"#, None) else {
            panic!("no lookups")
        };
        assert_eq!(
            permit.fail_converted(pending, "down").unwrap_err().kind(),
            Some(Kind::Unavailable)
        );
    }
}

#[test]
fn it_needs_no_gate() {
    let guard = modelled(NO_ADMIN).gate.guard().unwrap();
    let call = Call::new("t", r#"{"role": " Admin"}"#);
    let Some(Step::Done(verdict)) =
        guard.check("t", call.arguments).check_converted(call, br#"{"role": "admin"}"#)
    else {
        panic!("no second check");
    };
    assert!(guard.reads_converted("t") && verdict.kind() == Some(Kind::Denied));
}

#[test]
fn a_conversion_cannot_get_round_a_budget_or_an_approval() {
    let server = modelled(
        "budgets.b = { limit = 100, per = '1d' }\n[tools.t]\nspends.b = 'args.cents'\napproval = { when = \"args.role == 'admin'\" }",
    );
    let sent = r#"{"cents": 60, "role": " Admin"}"#;
    assert_eq!(refusal(&server, sent, r#"{"cents": 6000, "role": ""}"#), Some(Kind::RateLimited));
    assert_eq!(refusal(&server, sent, r#"{"cents": 60, "role": ""}"#), None);
    let sent = r#"{"cents": 6, "role": " Admin"}"#;
    assert_eq!(refusal(&server, sent, r#"{"cents": 6, "role": "admin"}"#), Some(Kind::Denied));
}

#[test]
fn a_budget_is_charged_for_the_converted_amount() {
    let server =
        modelled("budgets.b = { limit = 100, per = '1d' }\n[tools.t]\nspends.b = 'args.cents'");
    assert_eq!(refusal(&server, r#"{"cents": "60"}"#, r#"{"cents": 60}"#), None);
    let reply = second(first(&server, r#"{"cents": 5}"#), r#"{"cents": 50}"#).unwrap_err();
    assert!(reply.message().contains("40 is left now"), "{}", reply.message());

    let (permit, _) = second(first(&server, r#"{"cents": 4}"#), r#"{"cents": 40}"#).unwrap();
    assert_eq!(permit.finish(Ending::Rejected), None);
    assert_eq!(refusal(&server, r#"{"cents": 4}"#, r#"{"cents": 40}"#), None);
    assert_eq!(refusal(&server, r#"{"cents": "1"}"#, r#"{"cents": 1}"#), Some(Kind::RateLimited));
}

const DERIVED: &str = "[tools.t]\nidempotency = true\n";

#[test]
fn two_spellings_of_a_call_with_a_derived_key_run_once() {
    let server = modelled(DERIVED);
    let (running, _) = second(first(&server, r#"{"amount": "5"}"#), r#"{"amount": 5}"#).unwrap();
    let retry =
        || second(first(&server, r#"{"amount": "5.0"}"#), r#"{"amount": 5.0}"#).unwrap_err();
    assert!(retry().message().contains("still running"));
    assert_eq!(running.finish(PAID), None);
    assert!(retry().is_replay() && retry().is_replay());

    let other_claims = document(r#"{"id": "ada", "role": "auditor"}"#);
    let permit = server.gate.admit(Call::new("t", r#"{"amount": 5}"#).by(&other_claims)).unwrap();
    assert_eq!(second(permit, r#"{"amount": 5}"#).unwrap_err().kind(), Some(Kind::Conflict));
}

#[test]
fn calls_that_only_look_alike_each_run() {
    let server = modelled(DERIVED);
    // The model turns dollars into cents.
    for (sent, converted) in [(1, 100), (100, 10_000), (10_000, 1_000_000)] {
        let [sent, converted] = [sent, converted].map(|cents| json!({"cents": cents}).to_string());
        let (permit, _) = second(first(&server, &sent), &converted).unwrap();
        assert_eq!(permit.finish(PAID), None);
    }
    for sent in [r#"{"user": "a"}"#, r#"{"user": "b"}"#] {
        let mut permit = first(&server, sent);
        let Step::Done(verdict) = permit.check_converted(b"{}", None) else { panic!("lookups") };
        assert_eq!(permit.conclude_converted(verdict).unwrap().0.finish(PAID), None);
    }
}

#[test]
#[cfg(feature = "stores")]
fn releasing_the_record_of_a_derived_key_frees_its_converted_values() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("converted");
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir(&folder).unwrap();
    let server = modelled_in("sqlite:a.db", &folder, DERIVED);
    let admit = |sent| second(first(&server, sent), r#"{"role": "a"}"#);
    assert!(admit(r#"{"role": "A"}"#).unwrap().0.finish(Ending::Exception("lost")).is_some());
    let record = server.events.lock().unwrap().last().unwrap()["record"].as_str().unwrap().parse();
    assert_eq!(admit(r#"{"role": " A"}"#).unwrap_err().kind(), Some(Kind::Conflict));
    assert!(server.gate.store().release(record.unwrap()).unwrap());
    assert_eq!(admit(r#"{"role": "A"}"#).unwrap().0.finish(PAID), None);
    assert!(admit(r#"{"role": " A"}"#).unwrap_err().is_replay());
}

#[test]
fn a_call_that_asked_for_input_is_finished_by_one_spelling_only() {
    let server = modelled(DERIVED);
    let admit = |sent| second(first(&server, sent), r#"{"role": "a"}"#);
    let asking = Ending::Result(br#"{"resultType": "input_required", "requestState": "s"}"#);
    assert_eq!(admit(r#"{"role": "A"}"#).unwrap().0.finish(asking), None);
    assert_eq!(admit(r#"{"role": " A"}"#).unwrap().0.finish(PAID), None);
    assert!(admit(r#"{"role": "A"}"#).unwrap_err().is_replay());
}

#[test]
fn a_refusal_after_middleware_has_answered_keeps_the_key() {
    let server = modelled(&format!("{DERIVED}{NO_ADMIN}"));
    let mut permit = first(&server, r#"{"role": " Admin"}"#);
    permit.note_answered();
    assert_eq!(second(permit, r#"{"role": "admin"}"#).unwrap_err().kind(), Some(Kind::Denied));
    let retry = server.gate.admit(Call::new("t", r#"{"role": " Admin"}"#).by(&ADA));
    assert_eq!(retry.unwrap_err().kind(), Some(Kind::Conflict));
}

#[test]
fn a_key_that_the_model_changes_runs_once_in_any_spelling() {
    for spellings in [["abc", "ABC", " abc"], ["ABC", "abc", " abc"]] {
        let server = modelled("[tools.t]\nidempotency.key = 'user'");
        let kinds = spellings.map(|key| {
            let sent = json!({"user": key}).to_string();
            let admitted =
                server.gate.admit(Call::new("t", &sent).by(&ADA)).map_err(Reply::into_owned);
            match admitted.and_then(|permit| second(permit, r#"{"user": "abc"}"#)) {
                Ok((permit, _)) => permit.finish(PAID).map(|reply| panic!("{reply}")),
                Err(reply) => reply.kind(),
            }
        });
        assert_eq!(kinds, [None, Some(Kind::Conflict), Some(Kind::Conflict)]);
    }
}

#[test]
fn a_value_of_another_type_does_not_pass_for_unequal() {
    for (check, good) in [
        ("args.role != 'admin'", r#""a""#),
        ("'admin' != args.role", r#""a""#),
        ("!(args.role in ['admin', 'root'])", r#""a""#),
    ] {
        let server = modelled(&format!("[[tools.t.rules]]\ncheck = \"{check}\""));
        let kind = |role| refusal(&server, r#"{"role": "A"}"#, &format!(r#"{{"role": {role}}}"#));
        assert_eq!(kind(good), None, "{check}");
        for bad in [r#""admin""#, r#"{"name": "admin"}"#, r#"["admin"]"#, "true"] {
            assert_eq!(kind(bad), Some(Kind::Invalid), "{check} on {bad}");
        }
    }
    let server = modelled("[[tools.t.rules]]\ncheck = 'args.cents == false'");
    assert_eq!(refusal(&server, r#"{"cents": "no"}"#, r#"{"cents": false}"#), None);
}

#[test]
fn text_that_the_model_leaves_as_text_is_held_to_a_numeric_bound() {
    let server = modelled("tools.t.fields.amount.schema.maximum = 100");
    let kind = |sent| refusal(&server, sent, sent);
    assert_eq!(
        [r#"{"amount": "99"}"#, r#"{"amount": "5000"}"#].map(kind),
        [None, Some(Kind::Invalid)]
    );
}

#[test]
fn a_call_that_needs_approval_only_once_converted_is_put_to_a_person_when_it_comes_again() {
    let server = modelled("tools.t.approval.when = 'args.cents > 500'");
    let admit = |approval| {
        let call = Call::new("t", r#"{"cents": 6}"#).by(&ADA);
        let argwall::Entry::Done(admission) = server.gate.start_with_approval(call, approval)
        else {
            panic!("lookups")
        };
        admission.map_err(Reply::into_owned).and_then(|permit| second(permit, r#"{"cents": 600}"#))
    };
    assert_eq!(admit(Approval::Given("made up".into())).unwrap_err().kind(), Some(Kind::Denied));
    assert!(admit(Approval::MayAsk).unwrap_err().message().contains("same call again"));
    let question = admit(Approval::MayAsk).unwrap_err().question().unwrap().clone();
    assert_eq!(admit(question.answer(true)).unwrap().0.finish(PAID), None);
    assert_eq!(admit(question.answer(true)).unwrap_err().kind(), Some(Kind::Denied));
}

#[test]
fn an_exception_that_quotes_a_secret_is_logged_without_it() {
    let server = modelled("");
    let permit = first(&server, r#"{"user": "ann", "pin": "hunter2"}"#);
    assert!(permit.finish(Ending::Exception("ann cannot log in with 'hunter2'")).is_some());
    assert_eq!(server.events.lock().unwrap()[0]["detail"], "ann cannot log in with '***'");
}
