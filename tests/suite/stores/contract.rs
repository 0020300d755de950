//! What every store does alike.

use argwall::store::{
    Limited, Marking, Outcome, Overspent, Quota, RateScope, Spending, StoreErrorKind,
};

use super::*;

macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            use super::Place;

            #[test]
            fn memory() {
                super::$test(&Place::memory());
            }

            #[test]
            fn sqlite() {
                super::$test(&Place::sqlite());
            }

            #[test]
            fn redis() {
                super::$test(&Place::redis());
            }
        })*
    };
}

on_every_store!(
    each_outcome_answers_a_retry,
    callers_are_kept_apart,
    key_and_rates_are_taken_together,
    a_continuation_is_charged_once,
    records_expire_but_not_under_their_handler,
    a_rate_comes_back_when_it_said,
    quotas_hold_for_each_caller,
    racing_threads_share_keys_and_rates,
    a_budget_is_charged_with_the_key_and_given_back,
    a_budget_slides,
    racing_threads_never_overspend,
    a_mark_is_set_with_the_claim_and_expires,
);

#[track_caller]
fn limited(admission: Result<Claimed, StoreError>) -> Limited {
    match admission {
        Ok(Claimed::Limited(limited)) => limited,
        other => panic!("not limited: {other:?}"),
    }
}

fn each_outcome_answers_a_retry(place: &Place) {
    let store = place.open();
    assert_eq!(store.blocks(), place.spec != "memory");
    let huge = vec![b'x'; Quota::DEFAULT.result_bytes as usize + 1];
    for (name, outcome, record) in [
        ("bytes", Outcome::Finished(&b"\0\xff'\r\n"[..]), Record::Finished(b"\0\xff'\r\n".into())),
        ("empty", Outcome::Finished(b""), Record::Finished(Vec::new())),
        ("largest", Outcome::Finished(&huge[1..]), Record::Finished(huge[1..].into())),
        ("huge", Outcome::Finished(&huge), Record::TooLarge),
        ("'; -- {x}", Outcome::Unknown, Record::Unknown),
    ] {
        assert_eq!(store.peek(&ADA, "pay", &key(name)).unwrap(), None);
        let claim = claimed(store.claim(&ADA, &request(key(name))));
        assert_eq!(answer(&store, name), Record::Running);
        assert!(claim.settle(outcome).unwrap());
        assert!(answer(&store, name) == record, "{name}");
        let other = request(IdempotencyKey { fingerprint: [2; 32], ..key(name) });
        assert!(matches!(store.claim(&ADA, &other), Ok(Claimed::Answered(Record::Mismatch(_)))));
    }
    assert!(claimed(store.claim(&ADA, &request(key("k")))).settle(Outcome::Released).unwrap());
    drop(claimed(store.claim(&ADA, &request(key("k")))));
    becomes(&store, "k", Some(Record::Unknown));
}

fn callers_are_kept_apart(place: &Place) {
    let store = place.open();
    let caller = |tenant, id, session| CallerClaims { tenant, id, token: None, session };
    let nobody = CallerClaims::default();
    for caller in [
        ADA,
        caller(Some(""), Some("ada"), None),
        caller(Some("a"), Some("da"), None),
        caller(Some("ada"), None, Some("s")),
        caller(None, None, Some("ada")),
    ] {
        assert_eq!(store.charge(&caller, hourly(1)).unwrap(), None);
        assert!(store.charge(&caller, hourly(1)).unwrap().is_some());
        for tool in ["pay", "refund"] {
            let request = Request { tool, rates: &[hourly(1)], ..request(key("k")) };
            claimed(store.claim(&caller, &request)).settle(Outcome::Finished(b"mine")).unwrap();
        }
    }
    // A new session is the same caller.
    let again = CallerClaims { session: Some("new"), ..ADA };
    assert!(store.charge(&again, hourly(1)).unwrap().is_some());
    assert_eq!(
        store.peek(&again, "pay", &key("k")).unwrap(),
        Some(Record::Finished(b"mine".into()))
    );
    // Those who cannot be told apart share a tool's rate, and have no other.
    assert!((0..3).all(|_| store.charge(&nobody, hourly(1)).unwrap().is_none()));
    let call = Request {
        tool: "pay",
        rates: &[hourly(2)],
        session_rates: &[hourly(1)],
        ..Request::default()
    };
    assert!((0..2).all(|_| matches!(store.claim(&nobody, &call), Ok(Claimed::Admitted(None)))));
    assert_eq!(limited(store.claim(&nobody, &call)).scope, RateScope::Tool);
}

fn key_and_rates_are_taken_together(place: &Place) {
    let store = place.open();
    let session_rate = Rate { calls: 1, period_ms: 2 * HOUR };
    let call = |session, name| {
        let request =
            Request { rates: &[hourly(2)], session_rates: &[session_rate], ..request(key(name)) };
        store.claim(&CallerClaims { session: Some(session), ..ADA }, &request)
    };
    let _first = claimed(call("one", "a"));
    assert!(matches!(call("two", "a"), Ok(Claimed::Answered(Record::Running))));
    let refusal = limited(call("one", "b"));
    assert_eq!((refusal.scope, refusal.rate), (RateScope::Session, session_rate));
    // Neither refusal took the key, the tool's second call or the second session's only one.
    let _second = claimed(call("two", "b"));
    let refusal = limited(call("three", "c"));
    assert_eq!(refusal.scope, RateScope::Tool);
    assert!((HOUR - 60_000..=HOUR).contains(&refusal.retry_after_ms));
    assert_eq!(limited(call("one", "c")).scope, RateScope::Session, "the longer wait");
    let third = Request { session_rates: &[session_rate], ..request(key("c")) };
    drop(claimed(store.claim(&CallerClaims { session: Some("three"), ..ADA }, &third)));
}

fn a_continuation_is_charged_once(place: &Place) {
    let store = place.open();
    let call = |name, continuation| {
        let key = IdempotencyKey { continuation, ..key(name) };
        store.claim(&ADA, &Request { rates: &[hourly(2)], ..request(key) })
    };
    for continuation in [false, true, true, false, true] {
        let claim = claimed(call("k", continuation));
        assert!(matches!(call("k", true), Ok(Claimed::Answered(Record::Running))));
        claim.settle(Outcome::Awaiting).unwrap();
    }
    limited(call("k", false));
    limited(call("never asked", true));
    assert_eq!(store.peek(&ADA, "pay", &key("k")).unwrap(), Some(Record::Awaiting));
    let other = request(IdempotencyKey { fingerprint: [2; 32], continuation: true, ..key("k") });
    assert!(matches!(store.claim(&ADA, &other), Ok(Claimed::Answered(Record::Mismatch(_)))));
}

fn records_expire_but_not_under_their_handler(place: &Place) {
    let store = place.open();
    let brief = request(IdempotencyKey { ttl_ms: 20, ..key("k") });
    let claim = claimed(store.claim(&ADA, &brief));
    // Longer than the lease and the ttl together.
    thread::sleep(Duration::from_millis(if store.blocks() { 3300 } else { 50 }));
    assert_eq!(answer(&store, "k"), Record::Running);
    assert!(claim.settle(Outcome::Finished(b"late")).unwrap());
    becomes(&store, "k", None);
    drop(claimed(store.claim(&ADA, &brief)));
}

fn a_rate_comes_back_when_it_said(place: &Place) {
    let store = place.open();
    for calls in [1, 8, 9, 100] {
        let name = calls.to_string();
        let admitted = (0..calls + 3)
            .filter(|_| store.charge(&named(&name), hourly(calls)).unwrap().is_none());
        assert_eq!(admitted.count(), calls as usize);
    }
    let rate = Rate { calls: 2, period_ms: 300 };
    let refusal = (0..1000).find_map(|_| store.charge(&ADA, rate).unwrap()).unwrap();
    assert!(refusal.scope == RateScope::Overall && refusal.retry_after_ms <= 300);
    thread::sleep(Duration::from_millis(refusal.retry_after_ms));
    assert_eq!(store.charge(&ADA, rate).unwrap(), None);

    let longest = Rate { calls: 1, period_ms: u64::MAX };
    assert_eq!([(); 2].map(|()| store.charge(&BOB, longest).unwrap().is_some()), [false, true]);
}

fn quotas_hold_for_each_caller(place: &Place) {
    let quota = Quota { caller_records: 3, caller_bytes: 10, ..Quota::DEFAULT };
    let store = place.open_with(Options { quota, ..Options::default() });
    let run = |caller, key| {
        claimed(store.claim(caller, &request(key))).settle(Outcome::Finished(b"123456")).unwrap()
    };
    let brief = claimed(store.claim(&ADA, &request(IdempotencyKey { ttl_ms: 20, ..key("brief") })));
    run(&ADA, key("a"));
    run(&ADA, key("b"));
    let next = Request { rates: &[hourly(1)], ..request(key("c")) };
    assert_eq!(store.claim(&ADA, &next).unwrap_err().kind(), StoreErrorKind::Quota);
    assert_eq!(answer(&store, "a"), Record::Finished(b"123456".into()));
    assert_eq!(answer(&store, "b"), Record::TooLarge);
    run(&BOB, key("a"));
    assert_eq!(
        store.peek(&BOB, "pay", &key("a")).unwrap(),
        Some(Record::Finished(b"123456".into()))
    );

    // An expired record gives back its place and its bytes.
    brief.settle(Outcome::Finished(b"1234")).unwrap();
    eventually(|| {
        store.claim(&ADA, &next).is_ok_and(|admission| {
            claimed(Ok(admission)).settle(Outcome::Finished(b"5678")).unwrap()
        })
    });
    assert_eq!(answer(&store, "c"), Record::Finished(b"5678".into()));
}

/// Races for 40 keys under a rate of 25, and 40 times for an overall rate of 100. Returns the keys
/// that were won, and an empty name for each overall charge.
pub fn race(store: &Store, threads: usize) -> Vec<String> {
    let barrier = std::sync::Barrier::new(threads);
    let run = || {
        barrier.wait();
        let mut won = Vec::new();
        for name in (0..40).map(|number| number.to_string()) {
            if store.charge(&ADA, hourly(100)).unwrap().is_none() {
                won.push(String::new());
            }
            let call = Request { rates: &[hourly(25)], ..request(key(&name)) };
            if let Claimed::Admitted(claim) = store.claim(&ADA, &call).unwrap() {
                assert!(claim.unwrap().settle(Outcome::Finished(b"done")).unwrap());
                won.push(name);
            }
        }
        won
    };
    thread::scope(|scope| {
        let racers: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
    })
}

pub fn assert_fair(mut won: Vec<String>) {
    let mut expected: Vec<_> = (0..25).map(|number| number.to_string()).collect();
    expected.resize(125, String::new());
    expected.sort();
    won.sort();
    assert_eq!(won, expected);
}

fn racing_threads_share_keys_and_rates(place: &Place) {
    assert_fair(race(&place.open_patiently(), 64));
}

pub fn spending(amount: u64) -> Spending<'static> {
    Spending { budget: "refunds", limit: 1000, period_ms: HOUR, by_tenant: false, amount }
}

#[track_caller]
fn overspent(admission: Result<Claimed, StoreError>) -> Overspent {
    match admission {
        Ok(Claimed::Overspent(overspent)) => overspent,
        other => panic!("not overspent: {other:?}"),
    }
}

pub fn a_budget_is_charged_with_the_key_and_given_back(place: &Place) {
    let store = place.open();
    let spend = |caller: &CallerClaims, name, amount, continuation| {
        let shared = Spending { budget: "all", limit: 1500, by_tenant: true, ..spending(amount) };
        let (spends, rates) = (&[spending(amount), shared], &[hourly(4)]);
        let key = IdempotencyKey { continuation, ..key(name) };
        store.claim(caller, &Request { spends, rates, ..request(key) })
    };
    claimed(spend(&ADA, "a", 800, false)).settle(Outcome::Awaiting).unwrap();
    claimed(spend(&ADA, "a", 800, true)).settle(Outcome::Finished(b"")).unwrap();
    assert!(matches!(spend(&ADA, "a", 800, false), Ok(Claimed::Answered(_))));
    let refusal = overspent(spend(&ADA, "b", 201, false));
    assert_eq!((refusal.index, refusal.left), (0, 200));
    assert!((HOUR - 60_000..=HOUR).contains(&refusal.retry_after_ms.unwrap()));
    assert_eq!(overspent(spend(&ADA, "b", 1001, false)).retry_after_ms, None);

    // Neither refusal took the key, a call of the rate or anything of the other budget.
    claimed(spend(&ADA, "b", 200, false)).settle(Outcome::Released).unwrap();
    drop(claimed(spend(&ADA, "b", 150, false)));
    drop(claimed(spend(&ADA, "free", 0, false)));
    limited(spend(&ADA, "c", 50, false));
    let refusal = overspent(spend(&BOB, "a", 551, false));
    assert_eq!((refusal.index, refusal.left), (1, 550));
    drop(claimed(spend(&BOB, "a", 550, false)));
    drop(claimed(spend(&CallerClaims { tenant: Some("other"), ..BOB }, "a", 1000, false)));

    // Another tool, with no key, spends from the same budget.
    let other = |amount| {
        store.claim(
            &ADA,
            &Request { tool: "credit", spends: &[spending(amount)], ..Request::default() },
        )
    };
    claimed(other(50)).settle(Outcome::Released).unwrap();
    claimed(other(50)).settle(Outcome::Unknown).unwrap();
    assert_eq!(overspent(other(1)).left, 0);
}

fn a_budget_slides(place: &Place) {
    let store = place.open();
    let spend = |amount, limit, period_ms| {
        let spends = &[Spending { limit, period_ms, ..spending(amount) }];
        store.claim(&ADA, &Request { spends, ..Request::default() })
    };
    // More amounts than a log has entries, so that they are merged; then all are given back.
    let largest = (1 << 53) - 1;
    let later = |amount| {
        thread::sleep(Duration::from_millis(1));
        claimed(spend(amount, largest, HOUR))
    };
    let claims: Vec<_> = (1..=50).map(|amount| later(amount << 40)).collect();
    assert_eq!(overspent(spend(largest, largest, HOUR)).left, largest - (1275 << 40));
    assert!(claims.into_iter().all(|claim| claim.settle(Outcome::Released).unwrap()));
    drop(later(largest));

    let wait = (0..1000).find_map(|_| match spend(600, 1000, 300).unwrap() {
        Claimed::Overspent(refusal) => refusal.retry_after_ms,
        _ => None,
    });
    thread::sleep(Duration::from_millis(wait.filter(|wait| *wait <= 300).unwrap()));
    drop(claimed(spend(600, 1000, 300)));
}

/// Each thread spends from the tenant's 1,000 in amounts of 7 until it is refused, and gives every
/// third back. `spent` hears of each that stays spent.
pub fn spend_all(store: &Store, threads: usize, spent: impl Fn() + Sync) {
    let run = |thread: usize| {
        let id = format!("{}-{thread}", process::id());
        for round in 1.. {
            let (name, spends) =
                (round.to_string(), &[Spending { by_tenant: true, ..spending(7) }]);
            let call = Request { spends, ..request(key(&name)) };
            let Claimed::Admitted(Some(claim)) = store.claim(&named(&id), &call).unwrap() else {
                return;
            };
            if round % 3 == 0 {
                claim.settle(Outcome::Released).unwrap();
            } else {
                spent();
                claim.settle(Outcome::Finished(b"")).unwrap();
            }
        }
    };
    thread::scope(|scope| (0..threads).for_each(|thread| drop(scope.spawn(move || run(thread)))));
}

pub fn racing_threads_never_overspend(place: &Place) {
    let count = AtomicU64::new(0);
    spend_all(&place.open_patiently(), 64, || _ = count.fetch_add(1, Ordering::SeqCst));
    assert_eq!(count.into_inner(), 1000 / 7);
}

fn a_mark_is_set_with_the_claim_and_expires(place: &Place) {
    let store = place.open();
    let mark = |name, ttl_ms| {
        let (marks, rates) = (&[Marking { name, ttl_ms }], &[hourly(3)]);
        store.claim(&ADA, &Request { marks, rates, ..Request::default() }).unwrap()
    };
    let marks = |caller| store.marks(caller, ["brief", "long", "refused"]).unwrap();
    for (name, ttl_ms) in [("long", HOUR), ("long", 1), ("brief", 30)] {
        assert!(matches!(mark(name, ttl_ms), Claimed::Admitted(None)));
    }
    limited(Ok(mark("refused", HOUR)));
    let again = CallerClaims { session: Some("new"), ..ADA };
    eventually(|| marks(&again) == [false, true, false]);
    assert_eq!(marks(&BOB), [false; 3]);
}

/// For the stores that outlive a process.
pub fn one_record_can_be_released(place: &Place) {
    let store = place.open();
    let reference = |name| store.reference(&ADA, "pay", &key(name));
    claimed(store.claim(&ADA, &request(key("done")))).settle(Outcome::Finished(b"paid")).unwrap();
    claimed(store.claim(&ADA, &request(key("stuck")))).settle(Outcome::Unknown).unwrap();
    let _running = claimed(store.claim(&ADA, &request(key("running"))));
    let listed = |only| {
        let records = place.open().records(only).unwrap().into_iter();
        let mut records: Vec<_> = records.map(|one| (one.state, one.result_bytes)).collect();
        records.sort();
        records
    };
    let states = [("finished", 4), ("running", 0), ("unknown", 0)]
        .map(|(state, size)| (state.to_owned(), size));
    assert_eq!(listed(None), states);
    assert_eq!(listed(Some(reference("stuck"))), states[2..]);
    let released =
        ["stuck", "stuck", "running", "absent"].map(|name| store.release(reference(name)));
    assert_eq!(released.map(Result::unwrap), [true, false, false, false]);
    assert_eq!(listed(None), states[..2]);
    drop(claimed(store.claim(&ADA, &request(key("stuck")))));
}

/// For the stores that take a clock.
pub fn a_clock_that_steps_back_grants_nothing(place: &Place) {
    let (set, options) = manual_clock(1000 * HOUR);
    let store = place.open_with(options);
    let wait = || store.charge(&ADA, hourly(2)).unwrap().map(|limited| limited.retry_after_ms);
    assert_eq!([wait(), wait(), wait()], [None, None, Some(HOUR)]);
    claimed(store.claim(&ADA, &request(key("k")))).settle(Outcome::Unknown).unwrap();
    set(HOUR);
    assert_eq!(wait(), Some(HOUR));
    set(2 * HOUR - 1);
    assert_eq!(wait(), Some(1));
    set(2 * HOUR);
    assert_eq!([wait(), wait(), wait()], [None, None, Some(HOUR)]);
    assert_eq!(answer(&store, "k"), Record::Unknown);
}

/// For the stores that count their records.
pub fn a_full_store_refuses_and_recovers(place: &Place) {
    let (set, options) = manual_clock(0);
    let store = place.open_with(Options { total_records: 100, ..options });
    let run = |number: usize| store.claim(&ADA, &request(key(&number.to_string())));
    let settle = |admission| claimed(Ok(admission)).settle(Outcome::Unknown).unwrap();
    let kept =
        (0..200).map_while(|number| run(number).ok()).map(settle).filter(|kept| *kept).count();
    assert!((99..=100).contains(&kept));
    assert_eq!(run(200).unwrap_err().kind(), StoreErrorKind::Full);
    assert!((0..kept).all(|number| answer(&store, &number.to_string()) == Record::Unknown));
    assert_eq!(store.charge(&ADA, hourly(1)).unwrap(), None);
    set(HOUR);
    assert!((200..200 + kept).all(|number| settle(run(number).unwrap())));
}
