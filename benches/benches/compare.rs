//! argwall beside the `jsonschema` crate, from bytes to verdict, with formats asserted.
//!
//! One iteration is a pass over all of a workload's calls. Every contender finds its tool by name,
//! in a hash table. After criterion's own report comes a table of the fastest interleaved
//! rounds; `--ratios` prints only that.

use std::hint::black_box;
use std::time::Duration;

use argwall::Guard;
use argwall_benches::{Billing, Contender, Workload, c, fastest_rounds, workloads};
use criterion::{Criterion, Throughput};
use foldhash::HashMap;
use jsonschema::json::{Json, JsonText, SerdeJson};
use jsonschema::{Validator, options_for};
use serde_json::Value;

fn validators<J: Json>(tools: &[u8]) -> HashMap<String, Validator<J>> {
    let file: Value = serde_json::from_slice(tools).unwrap();
    let compile = |tool: &Value| {
        let validator =
            options_for::<J>().should_validate_formats(true).build(&tool["inputSchema"]);
        (tool["name"].as_str().unwrap().to_owned(), validator.unwrap())
    };
    file.get("tools").unwrap_or(&file).as_array().unwrap().iter().map(compile).collect()
}

fn contender<'a, T: 'a>(
    name: &'static str,
    workload: &'a Workload,
    compile: fn(&[u8]) -> T,
    is_valid: impl Fn(&T, &str, &[u8]) -> bool + 'a,
) -> Contender<'a> {
    let servers: Vec<T> = workload.servers.iter().map(|tools| compile(tools)).collect();
    let run = move || {
        for (server, tool, arguments) in &workload.calls {
            assert_eq!(is_valid(&servers[*server], tool, black_box(arguments)), workload.is_valid);
        }
    };
    (name, Box::new(run))
}

fn guard(tools: &[u8]) -> Guard {
    Guard::new(tools).unwrap()
}

fn checks(workload: &Workload) -> Vec<Contender<'_>> {
    let verdict = contender("argwall verdict", workload, guard, |guard, tool, json| {
        black_box(guard.check(tool, json)).is_ok()
    });
    if !workload.is_valid {
        let no_messages = |errors: &mut dyn Iterator<Item = String>| {
            black_box(errors.collect::<Vec<_>>()).is_empty()
        };
        return vec![
            verdict,
            contender(
                "jsonschema JsonText",
                workload,
                validators::<JsonText>,
                move |all, tool, json| {
                    no_messages(
                        &mut all[tool]
                            .iter_errors(JsonText::parse(json).unwrap().root())
                            .map(|error| error.to_string()),
                    )
                },
            ),
            contender(
                "jsonschema serde_json",
                workload,
                validators::<SerdeJson>,
                move |all, tool, json| {
                    no_messages(
                        &mut all[tool]
                            .iter_errors(&serde_json::from_slice(json).unwrap())
                            .map(|error| error.to_string()),
                    )
                },
            ),
        ];
    }
    vec![
        contender("argwall yes-or-no", workload, guard, |guard, tool, json| {
            guard.is_valid(tool, json)
        }),
        verdict,
        contender("jsonschema JsonText", workload, validators::<JsonText>, |all, tool, json| {
            all[tool].is_valid(JsonText::parse(json).unwrap().root())
        }),
        contender("jsonschema serde_json", workload, validators::<SerdeJson>, |all, tool, json| {
            all[tool].is_valid(&serde_json::from_slice(json).unwrap())
        }),
    ]
}

fn checks_from_c(workload: &Workload) -> Vec<Contender<'_>> {
    if !c::Server::is_built() {
        return Vec::new();
    }
    let mut all = vec![contender("argwall C verdict", workload, c::Server::new, c::Server::check)];
    if workload.is_valid {
        all.push(contender("argwall C yes-or-no", workload, c::Server::new, c::Server::is_valid));
    }
    all
}

fn policy(billing: &Billing) -> Vec<Contender<'_>> {
    let calls = || billing.calls.iter();
    vec![
        (
            "argwall policy",
            Box::new(move || calls().for_each(|[_, call]| assert!(billing.check(call).is_ok()))),
        ),
        (
            "schema only",
            Box::new(move || {
                calls().for_each(|[call, _]| {
                    assert!(billing.schema_only.check("create_invoice", call).is_ok())
                })
            }),
        ),
    ]
}

fn set_up(corpus: &Workload) -> Vec<Contender<'_>> {
    let images: Vec<Vec<u8>> =
        corpus.guards().iter().map(|guard| guard.image_bytes().to_vec()).collect();
    vec![
        ("argwall compile", Box::new(|| drop(corpus.guards()))),
        (
            "argwall load",
            Box::new(move || {
                images.iter().for_each(|image| drop(Guard::from_image(image.clone()).unwrap()))
            }),
        ),
        (
            "jsonschema",
            Box::new(|| {
                corpus.servers.iter().for_each(|tools| drop(validators::<SerdeJson>(tools)))
            }),
        ),
    ]
}

fn main() {
    let workloads = workloads();
    let named = |name: &str| workloads.iter().find(|workload| workload.name == name).unwrap();
    let billing = Billing::new(named("invoice"));
    let mut groups: Vec<_> = workloads
        .iter()
        .map(|workload| {
            let all = checks(workload).into_iter().chain(checks_from_c(workload));
            (workload.name, workload.calls.len(), all.collect())
        })
        .collect();
    groups.extend([
        ("policy", billing.calls.len(), policy(&billing)),
        ("set-up", 1, set_up(named("corpus"))),
    ]);

    if std::env::args().all(|argument| argument != "--ratios") {
        let timing = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(300));
        let mut criterion = timing.measurement_time(Duration::from_secs(1)).configure_from_args();
        for (name, calls, contenders) in &mut groups {
            let mut group = criterion.benchmark_group(*name);
            group.throughput(Throughput::Elements(*calls as u64));
            for (contender, run) in contenders {
                group.bench_function(*contender, |bencher| bencher.iter(&mut *run));
            }
        }
    }
    for (name, calls, contenders) in &mut groups {
        let times = fastest_rounds(contenders, 2.0);
        let rows = || contenders.iter().map(|(contender, _)| *contender).zip(times.iter().copied());
        let peer = rows()
            .filter(|(contender, _)| !contender.starts_with("argwall"))
            .map(|(_, time)| time)
            .fold(f64::MAX, f64::min);
        for (contender, time) in rows() {
            println!(
                "{name:<11}{contender:<23}{:>12.0} ns {:>7.2}x",
                time * 1e9 / *calls as f64,
                peer / time
            );
        }
    }
}
