//! From the server to the client. This thread never writes to the server, nor waits for one that
//! does, so the server's output drains whenever the client reads.

use std::io::Read;
use std::sync::mpsc::SyncSender;

use argwall::{Ending, Level, Permit};

use super::lifetime::Event;
use super::message::{
    INTERNAL_ERROR, INVALID_REQUEST, Id, Rejection, Remains, member, members, string,
};
use super::relay::{Relay, response};
use super::requests::{Request, SERVER_GONE, State};
use super::wire::{Line, Reader};

/// `refusals` leads to a thread that writes to the server.
pub fn run(relay: &Relay, output: impl Read, refusals: &SyncSender<Vec<u8>>) {
    let mut reader = Reader::new(output, relay.most_line_bytes);
    while let Some(line) = reader.next() {
        match line {
            Line::Whole([]) => {}
            Line::Whole(line) => pass(relay, line),
            Line::Outline(outline) => {
                let text =
                    format!("The server sent a message of over {} bytes.", relay.most_line_bytes);
                relay.log.note(Level::Error, "bad_message", &text);
                let error = |id, code| {
                    response(id, "error", Rejection::new(code, text).json().as_bytes()).concat()
                };
                match Remains::of(outline, |_| false) {
                    Remains::Response(id) => pass(relay, &error(id, INTERNAL_ERROR)),
                    // A server that reads none of them loses the later ones.
                    Remains::Request(id) => _ = refusals.try_send(error(id, INVALID_REQUEST)),
                    Remains::Nothing => {}
                }
            }
        }
    }
    relay.tell(Event::OutputEnded);
}

fn pass(relay: &Relay, line: &[u8]) {
    let [method, id, result, error] = members(line, ["method", "id", "result", "error"]);
    // Some serialisers write every member, with null for those that do not apply.
    let [method, error] = [method, error].map(|value| value.filter(|value| value != b"null"));
    if let Some(method) = method {
        if string(method).as_deref() == Some("notifications/tools/list_changed") {
            relay.tools.doubt();
        }
        return relay.to_client(&[line]);
    }
    let was_sent = |state: &State| !matches!(state, State::Held | State::Withdrawn);
    let request = id.and_then(Id::read).and_then(|id| relay.requests.take(&id, was_sent));
    match request {
        Some(Request { state: State::Running(permit), id_json, .. }) => {
            match finish(*permit, result.filter(|result| result != b"null"), error) {
                Some(result) => relay.to_client(&response(&id_json, "result", result.as_bytes())),
                None => relay.to_client(&[line]),
            }
        }
        Some(Request { state: State::Own(waiting), .. }) => drop(waiting.send(line.to_vec())),
        Some(Request { state: State::Cancelled { was_call: true, .. }, .. })
            if result.is_some() => {}
        // Nothing has checked it, and the client may take it for the result of a call.
        None if result.is_some() && id.is_some() => {
            relay.log.note(
                Level::Warn,
                "bad_message",
                "A result that answers no request was dropped.",
            );
        }
        _ => relay.to_client(&[line]),
    }
}

fn finish(permit: Permit<'_>, result: Option<&[u8]>, error: Option<&[u8]>) -> Option<String> {
    permit.finish(match (result, error) {
        (None, Some(error)) => {
            let code = member(error, "code").and_then(|code| serde_json::from_slice(code).ok());
            Ending::ServerError(code.unwrap_or(INTERNAL_ERROR.into()))
        }
        (result, _) => Ending::Result(result.unwrap_or_default()),
    })
}

/// Ends every open request, now that the server cannot, and gives the lines to send the client.
pub fn abandon(relay: &Relay) -> Vec<Vec<u8>> {
    let gone = Rejection::new(INTERNAL_ERROR, SERVER_GONE).json();
    let answer = |Request { state, id_json, .. }| {
        let result = match state {
            State::Running(permit) => permit.finish(Ending::Cancelled),
            State::Held | State::Passed => None,
            State::Withdrawn | State::Own(_) | State::Cancelled { .. } => return None,
        };
        let (member, json) = result.as_ref().map_or(("error", &gone), |result| ("result", result));
        Some(response(&id_json, member, json.as_bytes()).concat())
    };
    relay.requests.close().into_iter().filter_map(answer).collect()
}
