//! The generated Rust for these tools, compiled and run.

mod tools {
    include!(env!("GENERATED"));
}

use argwall_core::device::{Server, ServerInfo, ToolResult};
use tools::*;

#[derive(Default)]
struct Seen(Vec<String>);

impl Handlers for Seen {
    fn self_audio_speaker_set_volume(
        &mut self,
        arguments: SelfAudioSpeakerSetVolumeArguments,
        _: &mut ToolResult<'_>,
    ) {
        assert_eq!((arguments.int, arguments.default.as_str()), (-128_i8, "a\"\\é"));
        assert_eq!(
            (arguments.class, arguments.errno, arguments.self_),
            (None, Some(None), Some(true))
        );
        assert_eq!((arguments.a_b_2, arguments.padding), (Some(-0.1), Some(u64::MAX)));
        self.0.push(arguments.type_.unwrap().as_str().into());
    }

    fn self_audio_speaker_set_volume_2(
        &mut self,
        arguments: SelfAudioSpeakerSetVolumeArguments_2,
        _: &mut ToolResult<'_>,
    ) {
        let point = arguments.point.unwrap().unwrap();
        self.0.push(format!(
            "{:?} {:?} {} {:?}",
            arguments.grid, arguments.names, point.x, point.unit
        ));
    }

    fn start(&mut self, arguments: StartArguments, result: &mut ToolResult<'_>) {
        result.decimal(arguments.high.into(), 1);
    }

    fn error_types_prefix_x(&mut self, _: ErrorTypesPrefixXArguments, _: &mut ToolResult<'_>) {}
}

fn main() {
    let (mut memory, mut seen, mut sent) = ([0; MEMORY_WORDS], Seen::default(), Vec::new());
    let mut server =
        Server::new(checker(&mut memory).unwrap(), ServerInfo { name: b"names", version: b"1" });
    for (name, arguments) in [
        (
            "self.audio-speaker.setVolume",
            r#"{"int":-128,"errno":null,"self":true,"a-b":-0.1,"padding":18446744073709551615,"type":"5-ghz"}"#,
        ),
        ("self_audio_speaker_set_volume", r#"{"grid":[[1,null],[]],"point":{"x":2.5}}"#),
        ("start", "{}"),
    ] {
        let line = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}"#
        ) + "\n";
        server.receive(
            line.as_bytes(),
            &mut |bytes: &[u8]| sent.extend_from_slice(bytes),
            &mut dispatch(&mut seen),
        );
    }
    assert_eq!(seen.0, ["5-ghz", r#"Some([[Some(1), None], []]) [Some("a"), None] 2.5 Ft"#]);
    assert!(String::from_utf8(sent).unwrap().contains(r#""text":"0.5""#));
}
