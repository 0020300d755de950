//! From the client to the server.

use std::io::Read;
use std::sync::mpsc::Sender;

use argwall::{Ending, Level};

use super::lifetime::Event;
use super::message::{INVALID_REQUEST, Id, Message, Method, Rejection, Remains};
use super::relay::{Relay, response};
use super::requests::State;
use super::tools::Job;
use super::wire::{Line, Reader};

/// Runs until the end of `input`. `jobs` leads to the thread that learns the tools.
pub fn run(relay: &Relay, input: impl Read, jobs: &Sender<Job>) {
    let mut reader = Reader::new(input, relay.most_line_bytes);
    while let Some(line) = reader.next() {
        let (line, passed) = match line {
            Line::Whole([]) => continue,
            Line::Whole(line) => (line, pass(relay, line, jobs)),
            Line::Outline(outline) => {
                let text = format!(
                    "The message is over {} bytes, and was not sent.",
                    relay.most_line_bytes
                );
                (outline, Err(Rejection::new(INVALID_REQUEST, text)))
            }
        };
        let Err(rejection) = passed else { continue };
        match Remains::of(line, |id| relay.requests.is_open(id)) {
            Remains::Request(id) => relay.reject(id, &rejection),
            // The id is the server's own, and the server is the one left waiting.
            Remains::Response(id) => {
                relay.reject(b"null", &rejection);
                relay.to_server(&response(id, "error", rejection.json().as_bytes()));
            }
            Remains::Nothing => relay.reject(b"null", &rejection),
        }
    }
    relay.tell(Event::Hangup);
}

fn pass(relay: &Relay, line: &[u8], jobs: &Sender<Job>) -> Result<(), Rejection> {
    match Message::read(line)? {
        Message::Request { id, id_json, method } => {
            relay.requests.wait_for_room(relay.timeout)?;
            let state = if matches!(method, Method::Other) { State::Passed } else { State::Held };
            relay.requests.open(id.clone(), id_json, line.len(), state)?;
            match method {
                Method::Other => relay.to_server(&[line]),
                // No call overtakes one that is waiting for the tools.
                Method::Call(call) if !relay.tools.has_jobs() && relay.knows(&call.name) => {
                    relay.admit(&id, line, &call, None);
                }
                Method::Call(_) | Method::List(_) => relay.tools.queue(jobs, line),
            }
        }
        Message::Cancellation(id) => cancel(relay, id, line),
        Message::Unanswerable => {
            relay.log.note(
                Level::Warn,
                "bad_message",
                "A tools/call or tools/list with no `id` was dropped.",
            );
        }
        Message::Other => relay.to_server(&[line]),
    }
    Ok(())
}

fn cancel(relay: &Relay, id: Id, line: &[u8]) {
    match relay.requests.cancel(id) {
        Some(State::Held) => return,
        Some(State::Running(permit)) => drop(permit.finish(Ending::Cancelled)),
        _ => {}
    }
    relay.to_server(&[line]);
}
