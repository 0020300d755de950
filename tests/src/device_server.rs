//! Random messages to a generated server, and what must hold of each: the reply is one line of JSON
//! or nothing, in whatever pieces the message came, and a handler runs only for a call of its tool.

use argwall_compiler::generate::Firmware;
use argwall_compiler::{Options, Policy, catalog};
use argwall_core::device::{Checker, Server, ServerInfo};
use serde_json::Value;

use crate::generate::Choices;

/// The tools of `tests/cases/device`, with their policy.
pub fn firmware() -> Firmware {
    let folder = crate::project_root().join("tests/cases/device");
    let tools = std::fs::read(folder.join("tools.json")).unwrap();
    let policy = Policy::from_file(folder.join("argwall.toml").as_path()).unwrap();
    Firmware::compile(&catalog::read(&tools).unwrap(), &policy, &Options::default()).unwrap()
}

/// A request, which is mostly damaged a little.
pub fn message(choices: &mut impl Choices) -> Vec<u8> {
    let method = choices.pick(&["tools/call", "tools/call", "tools/list", "initialize", "ping"]);
    let params = choices.pick(&[
        r#"{"name":"set_volume","arguments":{"volume":4}}"#,
        r#"{"arguments":{"text":"a\"}\\"},"name":"show_text"}"#,
        r#"{"_meta":{"a":[1,"]"]},"name":"get_status"}"#,
        r#"{"name":"set_volume","arguments":{"volume":400,"é":[{}]},"cursor":"3"}"#,
    ]);
    let id = choices.pick(&["7", "-1.5e3", r#""a\u0041""#]);
    let mut text =
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#)
            .into_bytes();
    for _ in 0..choices.below(3) {
        let at = choices.below(text.len());
        let piece = choices.pick(&[
            "",
            " ",
            "\"",
            "\\",
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            "1",
            "\0",
            "é",
            r#""name":"reboot","#,
        ]);
        text.splice(at..at + choices.below(2), piece.bytes());
    }
    text
}

/// The reply to one message, and the position of the tool whose handler ran.
fn run(firmware: &Firmware, message: &[u8], step: usize) -> (Vec<u8>, Option<usize>) {
    let mut memory = vec![0; firmware.sizes.memory[1] / 8];
    let checker = Checker::new(&firmware.image, &mut memory).unwrap();
    let mut server = Server::new(checker, ServerInfo { name: b"device", version: b"1" });
    let (mut reply, mut handled) = (Vec::new(), None);
    message.chunks(step).for_each(|piece| server.read(piece));
    server.answer(&mut |piece: &[u8]| reply.extend_from_slice(piece), &mut |tool, _, _| {
        assert_eq!(handled.replace(tool), None);
    });
    (reply, handled)
}

/// Asserts all that must hold of `message`, and says whether a handler ran.
pub fn answer(firmware: &Firmware, message: &[u8]) -> bool {
    let (shown, (reply, handled)) =
        (String::from_utf8_lossy(message), run(firmware, message, usize::MAX));
    assert!(run(firmware, message, 1) == (reply.clone(), handled), "{shown}");
    if let Some((&last, line)) = reply.split_last() {
        assert!(last == b'\n' && !line.contains(&b'\n'), "{shown}");
        // An id is sent back as it came, and may be a number that no double holds.
        let parsed = serde_json::from_slice::<Value>(line).map_err(|error| error.to_string());
        assert!(parsed.err().is_none_or(|error| error.contains("number out of range")), "{shown}");
    }
    let Some(tool) = handled else { return false };
    // Values that the server does not read are told apart by quotes and brackets alone.
    if let Ok(request) = serde_json::from_slice::<Value>(message) {
        assert_eq!(request["method"], "tools/call", "{shown}");
        assert_eq!(request["params"]["name"], *firmware.tools[tool].compiled.name, "{shown}");
    }
    true
}
