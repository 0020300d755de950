//! The store inside the process.

use super::*;

#[test]
fn a_clock_that_steps_back_grants_nothing() {
    contract::a_clock_that_steps_back_grants_nothing(&Place::memory());
}

#[test]
fn a_full_store_refuses_and_recovers() {
    contract::a_full_store_refuses_and_recovers(&Place::memory());
}

#[cfg(target_os = "linux")]
#[test]
fn a_million_callers_each_have_a_rate_of_their_own() {
    // In a process of its own, so that the memory is this test's alone.
    if processes::child_spec().is_none() {
        return assert!(processes::spawn_self("memory").wait().unwrap().success());
    }
    let resident_kib = || -> u64 {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let before = resident_kib();
    let store = Place::memory().open_with(manual_clock(0).1);
    let admitted = |caller: &CallerClaims, calls| {
        (0..calls).filter(|_| store.charge(caller, hourly(600)).unwrap().is_none()).count()
    };
    assert_eq!((admitted(&ADA, 601), admitted(&BOB, 100)), (600, 100));
    let is_served = |id: u32| store.charge(&named(&id.to_string()), hourly(1)).unwrap().is_none();
    assert!((0..1_000_000).all(is_served) && !(0..1_000_000).step_by(100).any(is_served));
    assert_eq!((admitted(&ADA, 10), admitted(&BOB, 601)), (0, 500));
    assert_eq!(admitted(&named("late"), 1000), 600);
    assert!(resident_kib() - before < 128 << 10);
}

#[test]
fn a_full_store_lets_nobody_exceed_a_rate_and_recovers() {
    let (set, options) = manual_clock(0);
    let store = Place::memory().open_with(Options { memory_entries: 1000, ..options });
    let served = |ids: std::ops::Range<u32>| {
        ids.filter(|id| store.charge(&named(&id.to_string()), hourly(1)).unwrap().is_none()).count()
    };
    assert_eq!(served(0..1000), 1000);
    set(HOUR / 2);
    assert!((15_000..20_000).contains(&served(1000..21_000)));
    // The first thousand have made room, and those that were pooled are still counted.
    set(HOUR);
    assert_eq!(served(1000..21_000), 0);
    assert!(!store.is_idle());
    set(3 * HOUR);
    assert!(store.is_idle());
    // Each shard makes room when it is next used.
    assert!(served(0..900) > 870);
}
