//! A warm check allocates nothing, whatever its verdict.

use std::borrow::Cow;
use std::fs;
use std::hint::black_box;

use argwall::{Call, Guard, Kind, Policy};
use argwall_tests::{document, guard, hostile, project_root, snapshot_calls};

fn allocations_when_warm(check: impl Fn()) -> u64 {
    check();
    allocation_counter::measure(check).count_total
}

#[test]
fn the_counter_sees_an_allocation() {
    assert_eq!(allocations_when_warm(|| drop(black_box(Box::new(1)))), 1);
}

#[test]
fn accepted_repaired_and_refused_calls_allocate_nothing() {
    // Resolving links goes through the standard library, which allocates.
    for (schema, policy, call) in
        snapshot_calls().into_iter().filter(|(_, policy, _)| !policy.contains("path.roots"))
    {
        let guard = guard(schema, &policy);
        for (name, arguments) in [("t", &call[..]), ("t", &call[..call.len() - 1]), ("other", "{}")]
        {
            let check = || {
                _ = black_box((
                    guard.check(name, arguments).message(),
                    guard.is_valid(name, arguments),
                ))
            };
            assert_eq!(allocations_when_warm(check), 0, "{name} {arguments}");
        }
    }
}

#[test]
fn large_and_costly_calls_allocate_nothing() {
    for case in hostile::cases(1) {
        let schema = argwall::Schema::new(&case.schema, &Default::default()).unwrap();
        assert_eq!(
            allocations_when_warm(|| assert_eq!(schema.check(&case.input).is_ok(), case.is_valid)),
            0,
            "{}",
            case.name
        );
    }
}

#[test]
fn the_whole_invoice_policy_allocates_nothing() {
    let folder = project_root().join("examples/billing");
    let builder = Guard::builder().policy(Policy::from_file(folder.join("argwall.toml")).unwrap());
    let guard =
        builder.lookups(["customer"]).build(fs::read(folder.join("tools.json")).unwrap()).unwrap();
    let caller = document(r#"{"id":"u1","tenant":"north","scopes":["invoice:write"]}"#);
    let arguments = r#"{"customerId":"5d0c7e1a-93b4-4f62-8a17-c2e9b04d6f35","amountCents":30,"currency":"USD","idempotencyKey":"k",
        "dueDate":"2027-03-01T00:00:00Z","lineItems":[{"description":"Hosting","quantity":2,"unitPriceCents":15}]}"#;
    for (tenant, status, kind) in [
        ("north", "active", None),
        ("north", "closed", Some(Kind::Invalid)),
        ("south", "active", Some(Kind::NotFound)),
    ] {
        let customer =
            document(format!(r#"{{"tenantId":"{tenant}","currency":"USD","status":"{status}"}}"#));
        let call = Call::new("create_invoice", arguments).by(&caller);
        let check = || {
            assert_eq!(
                guard.check_with(call, |_, _| Ok::<_, ()>(Some(Cow::Borrowed(&customer)))).kind(),
                kind
            )
        };
        assert_eq!(allocations_when_warm(check), 0);
    }
}
