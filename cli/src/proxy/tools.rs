//! Learns the server's tools, on a thread of its own, and serves the requests that wait for them.
//!
//! The thread that reads the client cannot do this: a server may ask the client something before it
//! answers `tools/list`. Jobs are bounded by [`Requests`](super::requests::Requests).

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use argwall::Level;
use argwall_core::json::raw;

use super::message::{INTERNAL_ERROR, Id, Message, Method, Rejection, ToolCall, member, string};
use super::relay::Relay;
use super::requests::{SERVER_GONE, State};
use crate::server::{MOST_LIST_BYTES, MOST_PAGES};

/// SDKs send a `ttlMs` of 0 by default; taken at its word, it would put a list before every call.
const LEAST_TTL: Duration = Duration::from_secs(1);
/// How often a list is read, for one call, if it keeps changing meanwhile.
const MOST_READINGS: usize = 3;

const UNLISTED: &str = "The call was not made: the server did not list its tools, so the call could not be checked. Try again later.";
const MISTAKEN: &str = "argwall's policy does not fit this server's tools; its log says why.";

/// A call or list that waits its turn.
pub struct Job {
    line: Vec<u8>,
    arrived: Instant,
}

/// How far the gate's tools can be trusted.
#[derive(Default)]
pub struct Knowledge {
    is_current: AtomicBool,
    expires: Mutex<Option<Instant>>,
    jobs: AtomicUsize,
}

impl Knowledge {
    /// The server says that its tools have changed.
    pub fn doubt(&self) {
        self.is_current.store(false, SeqCst);
    }

    pub fn has_jobs(&self) -> bool {
        self.jobs.load(SeqCst) > 0
    }

    pub fn queue(&self, jobs: &Sender<Job>, line: &[u8]) {
        self.jobs.fetch_add(1, SeqCst);
        let _ = jobs.send(Job { line: line.to_vec(), arrived: Instant::now() });
    }

    fn is_fresh(&self) -> bool {
        self.is_current.load(SeqCst)
            && self.expires.lock().unwrap().is_none_or(|expires| Instant::now() < expires)
    }
}

impl Relay {
    /// Whether a call to `name` can be judged without asking the server. An unknown name cannot:
    /// not every server announces a new tool.
    pub fn knows(&self, name: &str) -> bool {
        self.tools.is_fresh() && self.gate.guard().is_ok_and(|guard| guard.tool(name).is_some())
    }
}

/// The JSON of a JSON-RPC error: the server's, or the proxy's own.
type Failed = Vec<u8>;

fn failed(text: &'static str) -> Failed {
    Rejection::new(INTERNAL_ERROR, text).json().into_bytes()
}

struct Learner<'a> {
    relay: &'a Relay,
    /// Makes ids that no client uses.
    ids: (u64, u64),
    /// When the last reading that succeeded began, and when the last that failed ended. A job that
    /// arrived before either gains nothing from another.
    read_at: Option<Instant>,
    failed_at: Option<Instant>,
}

/// Runs until the client's input has ended and every job is done, then closes the server's input.
pub fn run(relay: &Relay, jobs: Receiver<Job>) {
    let ids = (RandomState::new().hash_one(0), 0);
    let mut learner = Learner { relay, ids, read_at: None, failed_at: None };
    for Job { line, arrived } in jobs {
        if let Ok(Message::Request { id, method, .. }) = Message::read(&line) {
            match method {
                Method::Call(call) if relay.requests.is_held(&id) => {
                    learner.call(&id, &line, &call, arrived)
                }
                Method::List(params) if relay.requests.is_held(&id) => match learner.list(params) {
                    Ok(page) => relay.answer_held(&id, "result", page.as_bytes()),
                    Err(error) => relay.answer_held(&id, "error", &error),
                },
                _ => drop(relay.requests.take(&id, |_| true)),
            }
        }
        relay.tools.jobs.fetch_sub(1, SeqCst);
    }
    relay.server.close();
}

impl Learner<'_> {
    fn call(&mut self, id: &Id, line: &[u8], call: &ToolCall<'_>, arrived: Instant) {
        let relay = self.relay;
        for _ in 0..MOST_READINGS {
            let is_read = self.read_at > Some(arrived) && relay.tools.is_current.load(SeqCst);
            if is_read || self.failed_at > Some(arrived) || relay.knows(&call.name) {
                break;
            }
            let _ = self.learn(call.meta);
        }
        if relay.requests.is_held(id) {
            let is_unlisted = self.failed_at > self.read_at && !relay.tools.is_current.load(SeqCst);
            relay.admit(id, line, call, is_unlisted.then_some(UNLISTED));
        } else {
            relay.requests.take(id, |_| true);
        }
    }

    /// One page for the client. All pages are read first: a policy is checked against every tool.
    fn list(&mut self, params: &[u8]) -> Result<String, Failed> {
        let is_first = member(params, "cursor").is_none_or(|cursor| cursor == b"null");
        let must_learn = is_first || !self.relay.tools.is_fresh();
        let mut pages = if must_learn { self.learn(member(params, "_meta"))? } else { Vec::new() };
        // The cursors that were just read may not work a second time.
        let page = if is_first && pages.len() == 1 { pages.remove(0) } else { self.ask(params)? };
        self.relay.gate.list_page(page, Some(&self.relay.caller)).map_err(|_| failed(MISTAKEN))
    }

    /// Reads every page into the gate. `meta` is that of the client's request.
    fn learn(&mut self, meta: Option<&[u8]>) -> Result<Vec<Vec<u8>>, Failed> {
        let (relay, start) = (self.relay, Instant::now());
        // Set first, so that a change announced during the reading is not lost.
        let was_current = relay.tools.is_current.swap(true, SeqCst);
        let pages = self.pages(meta).inspect_err(|error| {
            // A server may be too busy to list. Unless it announced a change, the old list stands.
            relay.tools.is_current.fetch_and(was_current, SeqCst);
            self.failed_at = Some(Instant::now());
            let cause = member(error, "message").and_then(string).unwrap_or_default();
            let cause = &cause[..cause.floor_char_boundary(500)];
            relay.log.note(
                Level::Error,
                "fault",
                &format!("cannot list the server's tools: {cause}"),
            );
        })?;
        // The gate logs a mistake, and then refuses every call.
        let _ = relay.gate.set_tool_pages(&pages);
        let ttls =
            pages.iter().filter_map(|page| serde_json::from_slice(member(page, "ttlMs")?).ok());
        let ttl = ttls.min().map(|ms| Duration::from_millis(ms).max(LEAST_TTL));
        *relay.tools.expires.lock().unwrap() = ttl.and_then(|ttl| Instant::now().checked_add(ttl));
        self.read_at = Some(start);
        Ok(pages)
    }

    fn pages(&mut self, meta: Option<&[u8]>) -> Result<Vec<Vec<u8>>, Failed> {
        // From 2026-07-28 each request carries the revision and the client's capabilities.
        let meta = meta.map(|meta| {
            let kept = raw::members(meta).flatten().filter(|part| !part.is("progressToken"));
            let kept: Vec<_> =
                kept.map(|part| [b"\"", part.key, b"\":", part.value].concat()).collect();
            [br#""_meta":{"#, &*kept.join(&b','), b"}"].concat()
        });
        let (mut pages, mut bytes, mut cursor, mut seen) = (Vec::new(), 0, None, HashSet::new());
        while pages.len() < MOST_PAGES && bytes <= MOST_LIST_BYTES && seen.insert(cursor.clone()) {
            let members: Vec<_> = meta.iter().cloned().chain(cursor).collect();
            let page = self.ask(&[b"{", &*members.join(&b','), b"}"].concat())?;
            let next = member(&page, "nextCursor")
                .filter(|next| string(next).is_some_and(|next| !next.is_empty()));
            cursor = next.map(|next| [br#""cursor":"#, next].concat());
            bytes += page.len();
            pages.push(page);
            if cursor.is_none() {
                return Ok(pages);
            }
        }
        Err(failed("The server's list of tools does not end."))
    }

    /// The result of one `tools/list`.
    fn ask(&mut self, params: &[u8]) -> Result<Vec<u8>, Failed> {
        let relay = self.relay;
        self.ids.1 += 1;
        let text = format!("argwall-{:016x}-{}", self.ids.0, self.ids.1);
        let (id, (sender, answer)) = (Id::Text(text.as_str().into()), channel());
        relay
            .requests
            .open(id.clone(), b"", 0, State::Own(sender))
            .map_err(|_| failed(SERVER_GONE))?;
        let head = format!(r#"{{"jsonrpc":"2.0","id":"{text}","method":"tools/list","params":"#);
        relay.to_server(&[head.as_bytes(), params, b"}"]);
        let line = answer.recv_timeout(relay.timeout).map_err(|_| {
            let is_open = relay.requests.take(&id, |_| true).is_some();
            failed(if is_open {
                "The server did not answer tools/list in time."
            } else {
                SERVER_GONE
            })
        })?;
        let is_page =
            |page: &&[u8]| member(page, "tools").is_some_and(|tools| tools.starts_with(b"["));
        match (member(&line, "result").filter(is_page), member(&line, "error")) {
            (Some(page), _) => Ok(page.to_vec()),
            (None, Some(error @ [b'{', ..])) => Err(error.to_vec()),
            (None, _) => Err(failed("The server's answer to tools/list has no `tools`.")),
        }
    }
}
