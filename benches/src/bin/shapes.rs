//! The wide benchmark.
//!
//! ```text
//! shapes write FOLDER       NAME.json for each shape, and tools.json
//! shapes compare [NAME...]  argwall beside its peers; a NAME that ends in .json is such a file
//! ```
//!
//! `ARGWALL_SEED` draws other calls, and `ARGWALL_SECONDS` sets the time for each shape.

use std::hint::black_box;
use std::path::Path;
use std::{env, fs};

use argwall_benches::shapes::{Shape, shapes};
use argwall_benches::{Contender, Workload, c, fastest_rounds, peers, workloads};
use argwall_tests::outside_data;
use serde_json::{Value, json};

const OURS: [&str; 5] = ["Rust", "Rust verdict", "C", "C verdict", "C values"];

fn write(folder: &Path, all: &[Shape]) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    for shape in all {
        fs::write(folder.join(format!("{}.json", shape.name)), shape.to_json().to_string())?;
    }
    let tools: Vec<_> = all.iter().map(Shape::tool).collect();
    fs::write(folder.join("tools.json"), json!({"tools": tools}).to_string())
}

fn contender<'a>(
    name: &'static str,
    shape: &'a Shape,
    is_valid: impl Fn(&str, &[u8]) -> bool + 'a,
) -> Contender<'a> {
    let expected = shape.is_valid();
    let round = move || {
        for call in &shape.calls {
            assert_eq!(is_valid(&shape.name, black_box(call.as_bytes())), expected);
        }
    };
    (name, Box::new(round))
}

/// Yes or no is left out for a refusal, where the peers write their messages.
fn ours(shape: &Shape) -> Vec<Contender<'_>> {
    let (guard, copy) = (shape.guard(), shape.guard());
    let mut all = Vec::new();
    if c::Server::is_built() {
        let server = c::Server::of(&guard);
        all.push(contender("C", shape, move |name, call| server.is_valid(name, call)));
        all.push(contender("C verdict", shape, move |name, call| server.check(name, call)));
        all.push(contender("C values", shape, move |name, call| server.check_and_read(name, call)));
    }
    all.push(contender("Rust", shape, move |name, call| guard.is_valid(name, call)));
    all.push(contender("Rust verdict", shape, move |name, call| copy.check(name, call).is_ok()));
    all.retain(|(name, _)| shape.is_valid() || name.ends_with("verdict"));
    all
}

/// Prints a row of times, and gives the speed of each of [`OURS`] against the fastest peer.
fn compare(shape: &Shape) -> [Option<f64>; OURS.len()] {
    let mut contenders = ours(shape);
    contenders.extend(peers::contenders(shape));
    let seconds = env::var("ARGWALL_SECONDS").map_or(0.5, |it| it.parse().expect("a number"));
    let times = fastest_rounds(&mut contenders, seconds);
    let time = |wanted: &str| {
        let position = contenders.iter().position(|(name, _)| *name == wanted)?;
        Some(times[position] * 1e9 / shape.calls.len() as f64)
    };
    let peer = peers::NAMES.into_iter().filter_map(time).fold(f64::NAN, f64::min);
    let gains = OURS.map(|name| Some(peer / time(name)?));
    let bytes = shape.calls.iter().map(String::len).sum::<usize>() / shape.calls.len();
    print!("{:<22}{bytes:>7}", shape.name);
    for time in OURS.into_iter().chain(peers::NAMES).map(time) {
        print!(
            "{:>13}",
            time.map_or(String::new(), |time| format!("{time:.*}", usize::from(time < 100.0)))
        );
    }
    gains
        .iter()
        .for_each(|gain| print!("{:>7}", gain.map_or(String::new(), |it| format!("{it:.2}"))));
    println!();
    gains
}

fn compare_all(all: &[Shape]) {
    let names: String =
        OURS.iter().chain(&peers::NAMES).map(|name| format!("{name:>13}")).collect();
    println!("{:<22}  bytes{names}   times the fastest peer", "ns for a call");
    let rows: Vec<_> = all.iter().map(|shape| (shape, compare(shape))).collect();
    for group in ["call", "document", "refusal"] {
        for (column, name) in OURS.iter().enumerate() {
            let gains: Vec<(f64, &str)> = (rows.iter().filter(|(shape, _)| shape.group == group))
                .filter_map(|(shape, gains)| Some((gains[column]?, shape.name.as_str())))
                .collect();
            if let Some((least, worst)) = gains.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
                let mean =
                    gains.iter().map(|(gain, _)| gain.ln()).sum::<f64>() / gains.len() as f64;
                println!("{group}, {name}: mean {:.2}, least {least:.2} ({worst})", mean.exp());
            }
        }
    }
}

/// The project's first workloads, as shapes, if the outside data is at hand.
fn workload_shapes() -> Vec<Shape> {
    let all = outside_data("workloads").map(|_| workloads()).unwrap_or_default();
    let shape = |workload: Workload| {
        let file: Value = serde_json::from_slice(&workload.servers[0]).ok()?;
        let tool = file["tools"].as_array()?.iter().find(|tool| tool["name"] == workload.name)?;
        let text = |(_, _, text): (_, _, Vec<u8>)| String::from_utf8(text).ok();
        Some(Shape {
            name: workload.name.into(),
            group: if workload.is_valid { "call" } else { "refusal" }.into(),
            schema: tool["inputSchema"].clone(),
            schema_text: tool["inputSchema"].to_string(),
            calls: workload.calls.into_iter().map(text).collect::<Option<_>>()?,
        })
    };
    all.into_iter().filter_map(shape).collect()
}

fn main() -> std::io::Result<()> {
    let seed = env::var("ARGWALL_SEED").map_or(1, |seed| seed.parse().expect("a seed is a number"));
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments[..] {
        [command, folder] if command == "write" => write(folder.as_ref(), &shapes(seed, |_| true))?,
        [command, names @ ..] if command == "compare" => {
            let mut all =
                shapes(seed, |name| names.is_empty() || names.iter().any(|it| it == name));
            let is_wanted = |shape: &Shape| names.is_empty() || names.contains(&shape.name);
            all.extend(workload_shapes().into_iter().filter(is_wanted));
            for file in names.iter().filter(|name| name.ends_with(".json")) {
                all.push(Shape::read(file)?);
            }
            compare_all(&all);
        }
        _ => return Err(std::io::Error::other("usage: shapes write FOLDER | compare [NAME...]")),
    }
    Ok(())
}
