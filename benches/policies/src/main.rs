//! Times a gate beside Dogwood's local engine, both in memory, on rules that both can say.
//!
//! argwall starts from the bytes of the arguments, checks their schema too, and words each refusal.
//! Dogwood is given an event that is already built, and runs without its log on disk. Every answer is asserted, and a figure is the
//! least of the rounds.

use std::time::Instant;

use argwall::{Call, Document, Ending, Gate, Guard, Limits, Policy};
use dogwood_language::{Authorizer, Event, LoweredPolicySet, PolicySchema, ServiceSchema, Value};
use dogwood_local_engine::LocalTemporalEngine;
use serde_json::{Value as Json, json};

const ROUNDS: usize = 30;
/// In each round. Rules about history start afresh with it, as Dogwood keeps each event in a window.
const CALLS: usize = 100;

const SCHEMA: &str = "namespace Shop {
    type Input = { user: String, cents: Long, currency: String, tenant: String, email: String };
    type Caller = { id: String, tenant: String, scopes: Set<String> };
    entity User;
    entity Server;
    action \"refund\", \"read\" appliesTo {
        principal: [User], resource: [Server], context: { input: Input, caller: Caller }
    };
}";

struct Contest {
    name: String,
    policy: Json,
    /// What follows the scope of Dogwood's `permit`.
    condition: String,
    /// The places of the calls that it refuses. With none, it refuses all that follow a call to `read`.
    refuses: Option<Vec<usize>>,
}

impl Contest {
    /// Whether `read` is to be called first, and then the arguments of each call with this answer.
    fn calls<'a>(&self, cases: &'a Json, is_allowed: bool) -> (bool, Vec<&'a Json>) {
        let has_answer = |place| {
            self.refuses.as_ref().is_none_or(|refuses| refuses.contains(&place) != is_allowed)
        };
        let calls = cases["calls"].as_array().unwrap().iter().enumerate();
        let calls = calls.filter_map(|(place, call)| has_answer(place).then_some(call));
        (self.refuses.is_none() && !is_allowed, calls.cycle().take(CALLS + 1).collect())
    }
}

fn contests(cases: &Json) -> Vec<Contest> {
    let stateless = cases["rules"].as_array().unwrap().iter().map(|rule| Contest {
        name: rule["name"].as_str().unwrap().into(),
        policy: json!({"tools": {"refund": {"rules": [{"check": rule["cel"]}]}}}),
        condition: format!("when {{ {} }}", rule["cedar"].as_str().unwrap()),
        refuses: serde_json::from_value(rule["refuses"].clone()).unwrap(),
    });
    let mark = Contest {
        name: "not after a read".into(),
        policy: json!({"tools": {"read": {"marks": {"read": "1h"}},
            "refund": {"rules": [{"check": "!('read' in marks)"}]}}}),
        condition: r#"unless temporal { formerly within 1h
            Shop::Action::"read"::request{ input.user: context.input.user } }"#
            .into(),
        refuses: None,
    };
    stateless.chain([mark]).collect()
}

fn value(json: &Json) -> Value {
    match json {
        Json::Array(items) => Value::Array(items.iter().map(value).collect()),
        Json::String(text) => Value::String(text.clone()),
        number => Value::Int(number.as_i64().unwrap()),
    }
}

fn event(tool: &str, time: usize, arguments: &Json, caller: &Json) -> Event {
    let mut event = Event::builder(&format!("Shop::Action::{tool}"), "request")
        .timestamp(time as i64)
        .principal("Shop::User::\"ada\"")
        .resource("Shop::Server::\"shop\"");
    // Its history is of inputs, so whose call it was must be one of them.
    event = event.field("input", "user", value(&caller["id"]));
    event = event.request_context("input", "user", value(&caller["id"]));
    for (name, member) in arguments.as_object().unwrap() {
        event = event.request_context("input", name, value(member));
    }
    for (name, member) in caller.as_object().unwrap() {
        event = event.request_context("caller", name, value(member));
    }
    event.build()
}

/// Nanoseconds for each of the calls after a first, which is not timed.
fn time(mut call: impl FnMut(usize) -> bool, expected: bool) -> f64 {
    assert_eq!(call(0), expected);
    let start = Instant::now();
    (1..=CALLS).for_each(|index| assert_eq!(call(index), expected));
    start.elapsed().as_nanos() as f64 / CALLS as f64
}

fn time_argwall(contest: &Contest, cases: &Json, expected: bool) -> f64 {
    let mut policy = contest.policy.clone();
    (policy["rate"], policy["store"]) = (json!("off"), json!("memory"));
    let policy = Policy::from_json(&policy.to_string(), None, None).unwrap();
    let gate = Gate::builder(Guard::builder().policy(policy)).build().unwrap();
    let tools =
        ["refund", "read"].map(|name| json!({"name": name, "inputSchema": cases["inputSchema"]}));
    gate.set_tools(json!(tools).to_string()).unwrap();
    let caller = Document::parse(cases["caller"].to_string().as_bytes(), &Limits::DEFAULT).unwrap();
    let (follows_read, calls) = contest.calls(cases, expected);
    let calls: Vec<_> = calls.into_iter().map(Json::to_string).collect();
    let run = |tool, index: usize| {
        let admission = gate.admit(Call::new(tool, &calls[index]).by(&caller));
        admission.map(|permit| permit.finish(Ending::Result(br#"{"content":[]}"#))).is_ok()
    };
    assert!(!follows_read || run("read", 0));
    time(|index| run("refund", index), expected)
}

fn time_dogwood(contest: &Contest, cases: &Json, expected: bool) -> f64 {
    let source = format!(
        "permit (principal, action == Shop::Action::\"refund\", resource) {};",
        contest.condition
    );
    let (schema, service) =
        (PolicySchema::from_cedarschema_str(SCHEMA), ServiceSchema::builder().build());
    let policies =
        LoweredPolicySet::from_str(&source, &service.unwrap(), &schema.unwrap()).unwrap();
    let mut authorizer =
        Authorizer::builder(policies).temporal_engine(LocalTemporalEngine::new()).build().unwrap();
    let (follows_read, calls) = contest.calls(cases, expected);
    if follows_read {
        authorizer.is_authorized(&event("read", 0, calls[0], &cases["caller"]));
    }
    let events: Vec<_> =
        (0..=CALLS).map(|at| event("refund", at + 1, calls[at], &cases["caller"])).collect();
    time(|index| authorizer.is_authorized(&events[index]).unwrap().allowed(), expected)
}

fn main() {
    let cases: Json = serde_json::from_str(include_str!("../cases.json")).unwrap();
    println!("| | argwall | Dogwood | gain |\n|---|---|---|---|");
    for contest in contests(&cases) {
        for (outcome, expected) in [("allowed", true), ("refused", false)] {
            let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
            for _ in 0..ROUNDS {
                ours = ours.min(time_argwall(&contest, &cases, expected));
                theirs = theirs.min(time_dogwood(&contest, &cases, expected));
            }
            println!(
                "| {}, {outcome} | {ours:.0} | {theirs:.0} | {:.1} |",
                contest.name,
                theirs / ours
            );
        }
    }
}
