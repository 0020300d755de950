//! Runs one workload for callgrind, which counts only what happens inside `measured`.
//!
//! Prints the number of calls. With `--time`, it prints nanoseconds for each call instead.

use std::env;
use std::hint::black_box;

use argwall_benches::shapes::{Shape, shapes};
use argwall_benches::{Billing, fastest_rounds, workloads};

#[inline(never)]
fn measured(run: &dyn Fn()) {
    black_box(run)();
}

fn report(calls: usize, run: &dyn Fn()) {
    if env::args().any(|argument| argument == "--time") {
        return println!(
            "{:.0}",
            fastest_rounds(&mut [("", Box::new(run))], 1.0)[0] * 1e9 / calls as f64
        );
    }
    run();
    measured(run);
    println!("{calls}");
}

fn main() {
    let name = env::args().nth(1).expect("name a shape, a workload, `policy` or `compile`");
    let file = name.ends_with(".json").then(|| Shape::read(&name).unwrap());
    if let Some(shape) = file.or_else(|| shapes(1, |shape| shape == name).pop()) {
        let (guard, expected) = (shape.guard(), shape.is_valid());
        return report(shape.calls.len(), &|| {
            for call in &shape.calls {
                assert_eq!(guard.check(&shape.name, call).is_ok(), expected);
            }
        });
    }
    let all = workloads();
    let named =
        |name: &str| all.iter().find(|workload| workload.name == name).expect("no such workload");
    match name.as_str() {
        "policy" => {
            let billing = Billing::new(named("invoice"));
            report(billing.calls.len(), &|| {
                billing.calls.iter().for_each(|[_, call]| assert!(billing.check(call).is_ok()))
            });
        }
        "compile" => {
            report(named("corpus").guards().iter().map(|guard| guard.tools().len()).sum(), &|| {
                drop(named("corpus").guards())
            })
        }
        name => {
            let (workload, guards) = (named(name), named(name).guards());
            report(workload.calls.len(), &|| {
                for (server, tool, arguments) in &workload.calls {
                    assert_eq!(guards[*server].check(tool, arguments).is_ok(), workload.is_valid);
                }
            });
        }
    }
}
