//! The core's gate, which has no heap, against the host's.

use std::borrow::Cow;
use std::collections::BTreeSet;

use argwall::ToolError;
use argwall_core::admit::{self, Tables};
use argwall_core::message::MESSAGE_BYTES;
use argwall_core::state::{Quota, RateSlot, RecordSlot};
use argwall_core::{Buffer, Context, Image};

use super::*;

const POLICY: &str = "
rate = '12/min'
tools.sum.rate = '1/min'
[tools.pay]
idempotency = { key = 'key', ttl = '2min' }
rate = '3/min'
session_rate = '2/min'
lookups.payee = { by = 'to' }
";

#[test]
fn both_gates_give_the_same_replies() {
    let endings = [
        PAID,
        ASKED,
        Ending::Result(br#"{"structuredContent": {"total": 1}}"#),
        Ending::Result(br#"{"structuredContent": {}}"#),
        Ending::ToolError(ToolError::new("no")),
        Ending::Rejected,
        Ending::Cancelled,
    ];
    let calls = [
        ("pay", PAY),
        ("pay", r#"{"key": "k"}"#),
        ("pay", r#"{"key": "a", "to": "x"}"#),
        ("pay", r#"{"key": "b"}"#),
        ("pay", r#"{"key": "c", "cents": 0}"#),
        ("sum", "{}"),
        ("sun", "{}"),
    ];
    let callers =
        [r#"{"id": 1, "session": "s"}"#, r#"{"id": 2}"#, "null", r#"{"id": []}"#].map(document);
    let (mut random, mut seen) = (fastrand::Rng::with_seed(1), BTreeSet::new());
    let (mut warnings, mut lost_warnings) = (0, 0);
    for (mode, caller) in ["enforce", "audit", "observe"]
        .iter()
        .flat_map(|mode| callers.iter().map(move |c| (mode, c)))
    {
        let server = server(&format!("mode = '{mode}'{POLICY}"));
        let guard = server.gate.guard().unwrap();
        let (mut rates, mut room) = ([RateSlot::EMPTY; 16], [0; MESSAGE_BYTES]);
        let mut records = [const { RecordSlot::<heapless::Vec<u8, 256>>::EMPTY }; 8];
        let tables = Tables::new(&[7; 16], &mut rates, &mut records, Quota::DEFAULT);
        let mut gate =
            admit::Gate::new(Image::load(guard.image_bytes()).unwrap(), tables, &mut room);
        let (mut memory, mut reply, mut chosen) = (vec![0; 1 << 14], [0; 4096], calls[0]);
        for _ in 0..1000 {
            server.wait(random.i64(0..7000));
            chosen = if random.bool() { chosen } else { random.choice(calls).unwrap() };
            let ((name, arguments), continuation) = (chosen, random.bool());
            let (ending, record) =
                (random.choice(endings).unwrap(), random.bool().then_some(&*BOB));

            let call = Call { continuation, ..Call::new(name, arguments).by(caller) };
            let expected =
                match server.gate.admit_with(call, |_, _| Ok::<_, u8>(record.map(Cow::Borrowed))) {
                    Ok(permit) => permit.finish(ending).unwrap_or_default(),
                    Err(reply) => reply.json().into_owned(),
                };
            seen.extend(server.events().iter().map(|event| event["kind"].to_string()));

            let found = [record.map_or(argwall_core::json::Json::NULL, Document::json)];
            let call = admit::Call {
                name: name.as_bytes(),
                arguments: arguments.as_bytes(),
                context: Context { caller: caller.json(), records: &found, ..Context::NONE },
                clock_ms: server.clock.load(Ordering::SeqCst),
                is_local: false,
                continuation,
            };
            let mut out = Buffer::new(&mut reply);
            let mut admission = gate.admit(&call, &mut memory, &mut out);
            if let admit::Admission::Lookups(waiting) = admission {
                admission = gate.resume(&waiting, &call, &mut memory, &mut out);
            }
            let mut length = out.needed();
            if let admit::Admission::Run(permit) = admission {
                length = gate.finish(permit, &call, ending, &mut memory, &mut reply).unwrap().1;
            }
            let reply = str::from_utf8(&reply[..length]).unwrap();
            let warning = reply.split_once("\\nThis call keeps being refused");
            warnings += usize::from(warning.is_some());
            // The host's streaks share a table with other tests' callers, who may end one.
            if let Some((before, after)) = warning.filter(|_| reply != expected) {
                assert_eq!([before, &after[after.find('"').unwrap()..]].concat(), expected);
                lost_warnings += 1;
            } else {
                assert_eq!(reply, expected);
            }
        }
    }
    assert!(50 * lost_warnings < warnings, "{lost_warnings} of {warnings}");
    assert_eq!(seen.len(), 14, "{seen:?}");
}

#[test]
fn the_limits_of_a_compact_images_calls_do_not_bind_its_results() {
    let tools = br#"[{"name": "t", "inputSchema": {}, "outputSchema": {"required": ["log"]}}]"#;
    let limits = "limits = { bytes = 64, values = 16, depth = 1 }";
    let policy = argwall::Policy::from_toml(limits, None, None).unwrap();
    let options = argwall::Options { compact: true, ..Default::default() };
    let entries = argwall_compiler::catalog::read(tools).unwrap();
    let bytes = argwall_compiler::compile(&entries, &policy, &options).unwrap().image;
    let image = Image::load(&bytes).unwrap();
    let output = image.tool(b"t").unwrap().output().unwrap();
    assert!(output.narrow_workspace_words(64).is_some());

    let (mut rates, mut room) = ([RateSlot::EMPTY; 16], [0; MESSAGE_BYTES]);
    let mut records = [const { RecordSlot::<heapless::Vec<u8, 256>>::EMPTY }; 2];
    let tables = Tables::new(&[7; 16], &mut rates, &mut records, Quota::DEFAULT);
    let mut gate = admit::Gate::new(image, tables, &mut room);
    let (mut memory, mut reply) = (vec![0; output.workspace_words(64)], [0; 512]);
    let (context, is_local) = (Context::NONE, true);
    let call = admit::Call {
        name: b"t",
        arguments: b"{}",
        context,
        clock_ms: 0,
        is_local,
        continuation: false,
    };
    for (member, is_replaced) in [("log", false), ("other", true)] {
        let admit::Admission::Run(permit) =
            gate.admit(&call, &mut memory, &mut Buffer::new(&mut reply))
        else {
            panic!("the call is refused");
        };
        let result =
            format!(r#"{{"structuredContent": {{"{member}": [["{}"]]}}}}"#, "x".repeat(5000));
        let finished =
            gate.finish(permit, &call, Ending::Result(result.as_bytes()), &mut memory, &mut reply);
        assert_eq!(finished.unwrap().0.replaces_result(), is_replaced);
    }
}
