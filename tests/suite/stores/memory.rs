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
fn a_million_callers_take_bounded_memory_and_reset_nobody() {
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
    let admitted = |caller: &Caller, calls| {
        (0..calls).filter(|_| store.charge(caller, hourly(600)).unwrap().is_none()).count()
    };
    assert_eq!((admitted(&ADA, 601), admitted(&BOB, 100)), (600, 100));
    let served: usize = (0..1_000_000).map(|id| admitted(&named(&id.to_string()), 1)).sum();
    assert_eq!(served, 1_000_000);
    assert_eq!((admitted(&ADA, 10), admitted(&BOB, 601)), (0, 500));
    assert!((300..=600).contains(&admitted(&named("late"), 1000)));
    assert!(resident_kib() - before < 24 << 10);
}
