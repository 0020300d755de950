//! What `admit` and `finish` add to a check on the memory store, and how they scale.
//!
//! In `threads`, each thread is a caller of its own and makes one call per iteration.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use argwall::{Call, Document, Ending, Gate, Guard, Policy, store};
use argwall_tests::document;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const TOOLS: &str = r#"[{"name": "search", "inputSchema": {"type": "object", "properties": {
    "query": {"type": "string"}, "limit": {"type": "integer", "maximum": 100}}}}]"#;
const ARGUMENTS: &str = r#"{"query":"overdue invoices","limit":20}"#;
const RESULT: &[u8] = br#"{"content":[{"type":"text","text":"None."}],"resultType":"complete"}"#;
// Rates that are counted like any other, and never reached.
const ONE_RATE: &str = "rate = '1000000000/s'";
const TWO_RATES: &str = "rate = '1000000000/s'\ntools.search.rate = '1000000000/s'";

fn gate(policy: &str) -> Gate {
    let guard = Guard::builder().policy(Policy::from_toml(policy, None, None).unwrap());
    let gate = Gate::builder(guard).store(store::open("memory", ".".as_ref()).unwrap());
    let gate = gate.build().unwrap();
    gate.set_tools(TOOLS).unwrap();
    gate
}

fn caller(number: u64) -> Document {
    document(format!(r#"{{"id":"user-{number}","tenant":"acme","scopes":["read"]}}"#))
}

fn call(gate: &Gate, caller: &Document) {
    let permit = gate.admit(black_box(Call::new("search", ARGUMENTS).by(caller))).unwrap();
    assert!(permit.finish(Ending::Result(black_box(RESULT))).is_none());
}

fn overhead(criterion: &mut Criterion) {
    let (mut group, caller) = (criterion.benchmark_group("admit"), caller(0));
    let guard = Guard::new(TOOLS).unwrap();
    group.bench_function("check alone", |bencher| {
        bencher.iter(|| guard.check("search", black_box(ARGUMENTS)).is_ok());
    });
    for (name, policy) in [("overall rate", ONE_RATE), ("overall and tool rates", TWO_RATES)] {
        let gate = gate(policy);
        group.bench_function(name, |bencher| bencher.iter(|| call(&gate, &caller)));
    }
}

fn scaling(criterion: &mut Criterion) {
    let (mut group, gate) = (criterion.benchmark_group("threads"), &gate(ONE_RATE));
    for threads in [1, 2] {
        group.throughput(Throughput::Elements(threads));
        group.bench_function(threads.to_string(), |bencher| {
            bencher.iter_custom(|calls| {
                let start = Instant::now();
                thread::scope(|scope| {
                    for caller in (0..threads).map(caller) {
                        scope.spawn(move || (0..calls).for_each(|_| call(gate, &caller)));
                    }
                });
                start.elapsed()
            });
        });
    }
}

criterion_group!(benches, overhead, scaling);
criterion_main!(benches);
