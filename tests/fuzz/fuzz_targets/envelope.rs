//! Any bytes as a JSON-RPC message: whatever is passed on, serde_json reads as the same request.

#![no_main]

use argwall::server::jsonrpc::{ClientMessage, SalvagedId, ServerMessage, read_batch};
use serde_json::{Value, json};

fn compare(message: &[u8]) {
    let Ok(ours) = ClientMessage::read(message) else { return };
    // The gate reads the arguments. serde_json refuses more than bad syntax, such as 1e999.
    let call = match &ours {
        ClientMessage::Request(request) => request.call.as_ref(),
        _ => None,
    };
    let marked = call.map(|call| call.with_arguments(message, br#"{"checked":1}"#));
    let Ok(theirs) = serde_json::from_slice::<Value>(marked.as_deref().unwrap_or(message)) else {
        return;
    };
    match &ours {
        ClientMessage::Request(request) => {
            assert_eq!(theirs["method"], *request.method);
            assert_eq!(theirs["id"], serde_json::from_slice::<Value>(request.id_json).unwrap());
            assert_eq!(call.is_some(), request.method == "tools/call");
        }
        ClientMessage::Unanswerable => assert!(theirs.get("id").is_none()),
        _ => assert_ne!(theirs["method"], "tools/call"),
    }
    if let Some(call) = call {
        assert_eq!(theirs["params"]["name"], *call.name);
        assert_eq!(theirs["params"]["arguments"], json!({"checked": 1}));
        let whole = serde_json::from_slice::<Value>(message).unwrap_or_default();
        if let Some(arguments) = whole["params"].get("arguments") {
            assert_eq!(*arguments, serde_json::from_slice::<Value>(call.arguments).unwrap());
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let message = bytes.trim_ascii();
    compare(message);
    read_batch(message).into_iter().flatten().for_each(compare);
    SalvagedId::of(message, |_| false);
    // A result must not reach a client without being seen as one.
    let is_response = matches!(ServerMessage::read(message), ServerMessage::Response(_));
    if let Ok(theirs) = serde_json::from_slice::<Value>(message) {
        assert!(is_response || theirs["result"].is_null() && theirs["error"].is_null());
    }
});
