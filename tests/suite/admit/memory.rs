//! What admission allocates.

use allocation_counter::measure;

use super::*;

/// A gate with no listener, which would allocate its events.
fn quiet_gate(text: &str) -> Gate {
    let gate = Gate::builder(Guard::builder().policy(policy(text)));
    let gate = gate.store(store::open("memory", ".".as_ref()).unwrap()).build().unwrap();
    gate.set_tools(TOOLS).unwrap();
    gate
}

#[test]
fn a_warm_call_without_idempotency_allocates_nothing() {
    let gate = quiet_gate("[tools.'*']\nrate = '500/h'\nrules = [{ check = 'has(caller.id)' }]");
    let round = || {
        let permit = gate.admit(Call::new("sum", "{}").by(&ADA)).unwrap();
        assert_eq!(&*permit.arguments(), b"{}");
        assert_eq!(permit.finish(Ending::Result(br#"{"structuredContent":{"total":1}}"#)), None);
        assert!(gate.admit(Call::new("pay", r#"{"cents":0}"#).by(&ADA)).is_err());
    };
    // A rate takes memory for its second call.
    (0..2).for_each(|_| round());
    assert_eq!(measure(|| (0..100).for_each(|_| round())).count_total, 0);
}

#[test]
fn a_crowd_of_callers_and_names_is_bounded_and_resets_no_limit() {
    let gate = quiet_gate("rate = '1/h'");
    let kind = || gate.admit(Call::new("pay", "{}").by(&ADA)).err().and_then(|reply| reply.kind());
    assert_eq!([kind(), kind()], [None, Some(Kind::RateLimited)]);
    // The store's own tests go to a million.
    let used = measure(|| {
        for id in 0..200_000 {
            let caller = document(format!(r#"{{"id":{id}}}"#));
            assert!(gate.admit(Call::new(&id.to_string(), "{}").by(&caller)).is_err());
        }
    });
    assert!(used.bytes_max < 17 << 20, "{used:?}");
    assert!(gate.counters().len() <= 4);
    assert_eq!(kind(), Some(Kind::RateLimited));
}

#[test]
fn a_gate_is_small_and_leaves_nothing_behind() {
    let used = || {
        let gate = quiet_gate(KEYED);
        assert_eq!(gate.admit(Call::new("pay", PAY).by(&ADA)).unwrap().finish(PAID), None);
        assert!(gate.admit(Call::new("pay", "7").by(&ADA)).is_err());
        gate
    };
    drop(used());
    let mut gates = Vec::with_capacity(20);
    let held = measure(|| gates.extend((0..20).map(|_| used()))).bytes_current;
    assert!(held < 20 * (32 << 10), "{}", held / 20);
    assert_eq!(measure(|| gates.clear()).bytes_current, -held);
}
