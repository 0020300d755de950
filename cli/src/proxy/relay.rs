//! What the proxy's threads share, and the steps that more than one of them takes.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use argwall::{Call, Document, Ending, Gate, Kind, Level};

use super::lifetime::Event;
use super::log::Log;
use super::message::{INVALID_PARAMS, Id, Rejection, ToolCall};
use super::requests::{Requests, State};
use super::tools::Knowledge;
use super::wire::Outlet;

pub struct Relay {
    pub gate: Gate,
    pub caller: Document,
    pub client: Outlet,
    pub server: Outlet,
    pub requests: Requests,
    pub tools: Knowledge,
    pub log: Arc<Log>,
    pub events: Sender<Event>,
    pub timeout: Duration,
    pub most_line_bytes: u64,
}

/// The pieces of a response whose `member` is `result` or `error`.
pub fn response<'a>(id: &'a [u8], member: &'a str, json: &'a [u8]) -> [&'a [u8]; 7] {
    [br#"{"jsonrpc":"2.0","id":"#, id, b",\"", member.as_bytes(), b"\":", json, b"}"]
}

impl Relay {
    pub fn tell(&self, event: Event) {
        let _ = self.events.send(event);
    }

    pub fn to_client(&self, pieces: &[&[u8]]) {
        if !self.client.turn().send(pieces) {
            self.tell(Event::Hangup);
        }
    }

    /// Never on the thread that reads the server, which may be blocked until its output is read.
    pub fn to_server(&self, pieces: &[&[u8]]) {
        if !self.server.turn().send(pieces) {
            self.tell(Event::Hangup);
        }
    }

    pub fn fail(&self, id: &[u8], rejection: &Rejection) {
        self.to_client(&response(id, "error", rejection.json().as_bytes()));
    }

    /// Answers a message that goes no further, and logs it.
    pub fn reject(&self, id: &[u8], rejection: &Rejection) {
        self.log.note(Level::Warn, "bad_message", &rejection.text);
        self.fail(id, rejection);
    }

    /// Answers a request that the server never saw, unless it has been withdrawn.
    pub fn answer_held(&self, id: &Id, member: &str, json: &[u8]) {
        let request = self.requests.take(id, |_| true);
        if let Some(request) = request.filter(|request| matches!(request.state, State::Held)) {
            self.to_client(&response(&request.id_json, member, json));
        }
    }

    /// Puts a held call to the gate, and forwards it or answers it. `obstacle` is why the tools
    /// are not known, if they are not.
    pub fn admit(&self, id: &Id, line: &[u8], request: &ToolCall<'_>, obstacle: Option<&str>) {
        let (before, after) = (&line[..request.arguments.start], &line[request.arguments.end..]);
        let sent = &line[request.arguments.clone()];
        let mut call = Call::new(&request.name, if sent.is_empty() { &b"{}"[..] } else { sent })
            .by(&self.caller);
        call.continuation = request.is_continuation;
        let admission = match obstacle {
            None => self.gate.admit(call),
            Some(obstacle) => self.gate.refuse(call, Kind::Unavailable, obstacle),
        };
        let permit = match admission {
            Ok(permit) => permit,
            // A client that asked for a task would drop a tool result as unreadable.
            Err(reply) if request.wants_task && !reply.is_replay() => {
                let error = Rejection::new(INVALID_PARAMS, reply.message().to_owned());
                return self.answer_held(id, "error", error.json().as_bytes());
            }
            Err(reply) => {
                let member = if reply.error_code().is_some() { "error" } else { "result" };
                return self.answer_held(id, member, reply.json().as_bytes());
            }
        };
        let changed = (!permit.is_unchanged()).then(|| permit.arguments().into_owned());
        let pieces: &[&[u8]] = match &changed {
            None => &[line],
            Some(arguments) if sent.is_empty() => {
                &[before, br#""arguments":"#, arguments, b",", after]
            }
            Some(arguments) => &[before, arguments, after],
        };
        // Taken first, so that a cancellation of the running call cannot overtake it.
        let mut turn = self.server.turn();
        match self.requests.start(id, Box::new(permit.into_owned())) {
            Ok(()) if turn.send(pieces) => {}
            Ok(()) => self.tell(Event::Hangup),
            Err(permit) => {
                drop((turn, self.requests.take(id, |_| true)));
                let _ = permit.finish(Ending::Rejected);
            }
        }
    }
}
