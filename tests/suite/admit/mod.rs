//! `admit` and `finish` on the memory store, with a clock that the tests set.

mod approval;
mod converted;
mod endings;
mod events;
mod firmware;
mod history;
mod idempotency;
mod identity;
mod memory;
mod modes;
mod rates;
mod revisions;
mod rule_modes;
mod suspended;
mod tools;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use argwall::store::{self, Options};
use argwall::{
    Admission, Call, Decision, Document, Ending, Gate, Guard, Kind, Level, Policy, Reply,
};
use argwall_tests::document;
use serde_json::{Value, json};

const TOOLS: &str = r#"[
    {"name": "pay", "inputSchema": {"type": "object", "properties": {
        "cents": {"type": "integer", "minimum": 1}, "to": {"type": "string"}}}},
    {"name": "sum", "inputSchema": {"type": "object"}, "outputSchema": {
        "type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}}
]"#;
const KEYED: &str = "[tools.pay]\nidempotency = { key = 'key' }\n";
const PAY: &str = r#"{"cents": 5, "key": "k"}"#;
const PAID: Ending = Ending::Result(br#"{"content":[{"type":"text","text":"paid"}]}"#);
const ASKED: Ending = Ending::Result(br#"{"resultType":"input_required","requestState":"s"}"#);

static ADA: LazyLock<Document> = LazyLock::new(|| document(r#"{"id": "ada"}"#));
static BOB: LazyLock<Document> = LazyLock::new(|| document(r#"{"id": "bob"}"#));

struct Server {
    gate: Gate,
    clock: Arc<AtomicU64>,
    events: Arc<Mutex<Vec<Value>>>,
}

fn policy(text: &str) -> Policy {
    Policy::from_toml(text, None, None).unwrap()
}

fn server(policy: &str) -> Server {
    let server = Server::without_tools(policy, Options::default());
    server.gate.set_tools(TOOLS).unwrap();
    server
}

impl Server {
    fn without_tools(text: &str, options: Options) -> Self {
        let (clock, events) =
            (Arc::new(AtomicU64::new(1_000_000)), Arc::<Mutex<Vec<_>>>::default());
        let (time, log, policy) = (clock.clone(), events.clone(), policy(text));
        let options =
            Options { clock: Some(Arc::new(move || time.load(Ordering::SeqCst))), ..options };
        let gate = Gate::builder(Guard::builder().lookups(policy.lookup_names()).policy(policy))
            .store(store::open_with("memory", ".".as_ref(), options).unwrap())
            .on_event(Level::Debug, move |event| {
                assert!(!event.to_string().contains('\n'), "{event}");
                log.lock().unwrap().push(parse(&event.to_json()));
            });
        Self { gate: gate.build().unwrap(), clock, events }
    }

    fn wait(&self, milliseconds: i64) {
        self.clock.fetch_add(milliseconds as u64, Ordering::SeqCst);
    }

    fn pay<'a>(&'a self, caller: &'a Document, arguments: &'a str) -> Admission<'a> {
        self.gate.admit(Call::new("pay", arguments).by(caller))
    }

    /// Makes a call, lets its handler pay, and names what came of it.
    fn run(&self, call: Call<'_>) -> &'static str {
        match self.gate.admit(call) {
            Ok(permit) => permit.finish(PAID).map_or("ok", |_| "replaced"),
            Err(reply) => reply.kind().map_or("replayed", Kind::name),
        }
    }

    fn run_pay(&self, caller: &Document, arguments: &str) -> &'static str {
        self.run(Call::new("pay", arguments).by(caller))
    }

    /// The events since last time.
    fn events(&self) -> Vec<Value> {
        std::mem::take(&mut self.events.lock().unwrap())
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

fn text(result: &str) -> String {
    parse(result)["content"][0]["text"].as_str().unwrap().into()
}

#[track_caller]
fn assert_says(admission: Admission<'_>, kind: Kind, words: &str) {
    let reply = admission.unwrap_err();
    assert!(reply.kind() == Some(kind) && reply.message().contains(words), "{reply:?}");
}

#[test]
fn whatever_outlives_a_step_can_be_sent_to_another_thread() {
    let server = server(&format!("{KEYED}lookups.payee = {{ by = 'to' }}"));
    let argwall::Entry::Lookups(waiting) = ({
        let (arguments, caller) = (String::from(r#"{"to":"x","key":"k"}"#), ADA.clone());
        server.gate.start(Call::new("pay", &arguments).by(&caller)).into_owned()
    }) else {
        panic!("no lookups");
    };
    let resume = move || waiting.resume([Some(&document("{}"))]).unwrap();
    let permit = std::thread::spawn(resume).join().unwrap();
    assert_eq!(&*permit.arguments(), br#"{"to":"x"}"#);
    assert_eq!(std::thread::spawn(|| permit.finish(PAID)).join().unwrap(), None);
    let reply: Reply<'static> =
        server.pay(&ADA, r#"{"to":"x","key":"k"}"#).unwrap_err().into_owned();
    assert!(std::thread::spawn(move || reply.is_replay()).join().unwrap());
}
