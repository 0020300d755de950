//! The inputs of the benchmarks, and a timer for ratios on a machine that is not quiet.

pub mod c;
pub mod peers;
mod sample;
pub mod shapes;

use std::borrow::Cow;
use std::convert::Infallible;
use std::fs;
use std::time::Instant;

use argwall::{Call, Document, Guard, Policy, Verdict};
use argwall_compiler::document::to_text;
use argwall_tests::{corpus, document, outside_data};

/// Many distinct calls, which a benchmark takes in turn.
pub struct Workload {
    /// What it is called in results.
    pub name: &'static str,
    /// Whether its calls are valid.
    pub is_valid: bool,
    /// The text of each tools file.
    pub servers: Vec<Vec<u8>>,
    /// Each call's server, tool and arguments.
    pub calls: Vec<(usize, String, Vec<u8>)>,
}

impl Workload {
    /// A guard for each server, with default settings.
    pub fn guards(&self) -> Vec<Guard> {
        self.servers.iter().map(|tools| Guard::new(tools).unwrap()).collect()
    }
}

/// The six workloads, then the corpus's valid calls.
pub fn workloads() -> Vec<Workload> {
    let folder = outside_data("workloads").expect("the benchmarks need ARGWALL_DATA");
    let workload = |name: &'static str| {
        let lines = fs::read_to_string(folder.join(format!("{name}.jsonl"))).unwrap();
        let calls = lines.lines().map(|line| (0, name.to_owned(), line.into())).collect();
        Workload {
            name,
            is_valid: name != "invalid",
            servers: vec![fs::read(folder.join("tools.json")).unwrap()],
            calls,
        }
    };
    let mut all =
        Vec::from(["tiny", "invoice", "invoice50", "write_file", "union", "invalid"].map(workload));
    let servers = corpus().expect("the benchmarks need ARGWALL_DATA");
    let lines = servers
        .iter()
        .enumerate()
        .flat_map(|(server, it)| it.calls.iter().map(move |call| (server, call.root())));
    let calls = (lines
        .filter(|(_, line)| line.get("valid").and_then(|valid| valid.as_bool()) == Some(true)))
    .map(|(server, line)| {
        (
            server,
            line.get("name").unwrap().as_str().unwrap().to_owned(),
            to_text(line.get("arguments").unwrap()).into(),
        )
    })
    .collect();
    all.push(Workload {
        name: "corpus",
        is_valid: true,
        calls,
        servers: servers.into_iter().map(|server| server.tools).collect(),
    });
    all
}

/// `create_invoice` of the billing example, with and without its policy.
pub struct Billing {
    /// The tools under default settings.
    pub schema_only: Guard,
    /// The tools under the example's policy.
    pub with_policy: Guard,
    /// The `invoice` workload, made to keep the rules: each call without and with its key.
    pub calls: Vec<[String; 2]>,
    caller: Document,
    customer: Document,
}

impl Billing {
    /// Reads the example, and derives the calls from the `invoice` workload.
    pub fn new(invoices: &Workload) -> Self {
        let folder = argwall_tests::project_root().join("examples/billing");
        let (tools, policy) = (
            fs::read(folder.join("tools.json")).unwrap(),
            Policy::from_file(folder.join("argwall.toml")).unwrap(),
        );
        let call = |(number, (_, _, text)): (usize, &(usize, String, Vec<u8>))| {
            let (text, call) = (
                str::from_utf8(text).unwrap(),
                serde_json::from_slice::<serde_json::Value>(text).unwrap(),
            );
            let price = |item: &serde_json::Value| {
                item["quantity"].as_u64().unwrap() * item["unitPriceCents"].as_u64().unwrap()
            };
            let total: u64 = call["lineItems"].as_array().unwrap().iter().map(price).sum();
            let member = |name: &str| format!("\"{name}\":{}", call[name]);
            let text = text
                .replace(&member("amountCents"), &format!("\"amountCents\":{total}"))
                .replace(&member("currency"), r#""currency":"USD""#);
            [text.clone(), text.replacen('{', &format!(r#"{{"idempotencyKey":"k-{number}","#), 1)]
        };
        Self {
            schema_only: Guard::new(&tools).unwrap(),
            with_policy: Guard::builder()
                .policy(policy)
                .lookups(["customer"])
                .build(&tools)
                .unwrap(),
            calls: invoices.calls.iter().enumerate().map(call).collect(),
            caller: document(
                r#"{"id":"u1","tenant":"north","scopes":["invoice:write","customer:read"]}"#,
            ),
            customer: document(r#"{"tenantId":"north","currency":"USD","status":"active"}"#),
        }
    }

    /// Scopes, schema, added key, rules, the lookup and its `visible`.
    pub fn check<'a>(&'a self, arguments: &'a str) -> Verdict<'a> {
        let call = Call::new("create_invoice", arguments).by(&self.caller);
        self.with_policy
            .check_with(call, |_, _| Ok::<_, Infallible>(Some(Cow::Borrowed(&self.customer))))
    }
}

/// One way to do a job: its name, and a function that does the whole job once.
pub type Contender<'a> = (&'static str, Box<dyn FnMut() + 'a>);

/// The least seconds that each contender took. They take turns, so that whatever else the machine
/// is doing meets them alike. Each goes twice, or one that follows its own code would alone be warm.
pub fn fastest_rounds(contenders: &mut [Contender<'_>], seconds: f64) -> Vec<f64> {
    let (mut least, start, mut rounds) = (vec![f64::MAX; contenders.len()], Instant::now(), 0);
    while rounds < 5 || start.elapsed().as_secs_f64() < seconds {
        for ((_, run), least) in contenders.iter_mut().zip(&mut least) {
            for _ in 0..2 {
                let start = Instant::now();
                run();
                *least = least.min(start.elapsed().as_secs_f64());
            }
        }
        rounds += 1;
    }
    least
}
