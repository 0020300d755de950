//! Any bytes as a `text/event-stream`, cut anywhere: the proxy finds the messages that a client would.

#![no_main]

#[allow(dead_code)]
#[path = "../../../cli/src/proxy/remote/event_text.rs"]
mod event_text;

use event_text::Splitter;

/// The data of each whole event, by the steps of the HTML standard.
fn messages(stream: &str) -> Vec<String> {
    let stream = stream.strip_prefix('\u{feff}').unwrap_or(stream);
    let stream = stream.replace("\r\n", "\n").replace('\r', "\n");
    let (mut messages, mut data) = (Vec::new(), Vec::new());
    for line in stream.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        match line.split_once(':').unwrap_or((line, "")) {
            _ if line.is_empty() => messages.push(std::mem::take(&mut data).join("\n")),
            ("data", value) => data.push(value.strip_prefix(' ').unwrap_or(value)),
            _ => {}
        }
    }
    let trimmed = messages.iter().map(|message| message.trim_ascii().to_owned());
    trimmed.filter(|message| !message.is_empty()).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [size, stream @ ..] = bytes else { return };
    let (mut splitter, mut events) = (Splitter::default(), Vec::new());
    for chunk in stream.chunks(usize::from(*size).max(1)) {
        splitter.buffer.extend_from_slice(chunk);
        events.extend(std::iter::from_fn(|| splitter.next_event()));
    }
    let passed: Vec<u8> = events.iter().flat_map(|event| event.0.to_vec()).collect();
    assert!(stream.starts_with(&passed));
    for event in &events {
        assert_eq!(event.with_data(Some(b"{}")).data().as_deref(), Some(&b"{}"[..]));
        assert_eq!(event.with_data(None).data(), None);
    }
    // Clients differ on a later byte order mark, so the proxy reads past each.
    let text = str::from_utf8(stream).ok();
    if let Some(text) = text.filter(|text| text.rfind('\u{feff}').is_none_or(|at| at == 0)) {
        let found = events.iter().filter_map(|event| event.data());
        assert_eq!(found.collect::<Vec<_>>(), messages(text));
    }
});
