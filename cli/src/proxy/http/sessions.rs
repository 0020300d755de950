//! The sessions that the server has issued, each with its caller, and their streams that may be resumed.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use argwall::server::jsonrpc::RequestId;
use argwall::server::{Audience, Credentials, ResolvedCaller};
use hashlink::LruCache;
use hyper::header::HeaderValue;
use tokio::sync::watch;

use crate::proxy::relay::{Conversation, OpenRequest};

/// One that is forgotten is taken up again when it is next used, if its owner is still known.
const MOST_SESSIONS: usize = 1 << 16;
/// For each session, how many streams whose requests were answered can be resumed, and for how long.
const MOST_ANSWERED_STREAMS: usize = 256;
const RESUMABLE_FOR: Duration = Conversation::LATE_RESULT_WAIT;
/// For each stream, from how many of its latest events it can be resumed.
const MOST_EVENT_IDS: usize = 256;

pub struct Sessions(Mutex<LruCache<HeaderValue, Arc<ClientSession>>>);

pub struct ClientSession {
    pub id: HeaderValue,
    owner: Vec<u8>,
    pub conversation: Arc<Conversation>,
    pub audience: Audience,
    /// The caller of its latest request, without the session's id among the claims and with it.
    caller: Mutex<Option<(Audience, ResolvedCaller)>>,
    streams: Mutex<VecDeque<Arc<ResumableStream>>>,
}

/// A stream whose events have ids. A client can have the server send them again, answers included, even once
/// their requests' ids have been used for others; so each answer is checked as what it was the first time.
pub struct ResumableStream {
    /// Copies that check an answer again.
    requests: Vec<(RequestId, OpenRequest)>,
    /// With the time of the latest.
    event_ids: Mutex<(VecDeque<Box<[u8]>>, Instant)>,
    /// Changes when a client resumes it, so that whoever still reads it stops.
    pub resumed: watch::Sender<()>,
}

impl Sessions {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new(MOST_SESSIONS)))
    }

    /// Whoever may own it.
    pub fn get(&self, id: &HeaderValue) -> Option<Arc<ClientSession>> {
        self.0.lock().unwrap().get(id).cloned()
    }

    /// Enters a session that the server has just issued with `conversation` or, with none, one that it issued
    /// before this process knew of it.
    pub fn enter(
        &self,
        id: &HeaderValue,
        owner: &ResolvedCaller,
        conversation: Option<Arc<Conversation>>,
    ) -> Arc<ClientSession> {
        let mut sessions = self.0.lock().unwrap();
        if let Some(known) = sessions.get(id).filter(|_| conversation.is_none()) {
            return Arc::clone(known);
        }
        // A header's value shares the whole buffer that it was read into.
        let id = HeaderValue::from_bytes(id.as_bytes()).expect("it was a header's value");
        let credentials =
            Credentials { is_remote: true, session: id.to_str().ok(), ..Credentials::default() };
        let session = Arc::new(ClientSession {
            audience: ResolvedCaller::of(&credentials).audience(),
            id: id.clone(),
            owner: owner.name(),
            conversation: conversation.unwrap_or_default(),
            caller: Mutex::default(),
            streams: Mutex::default(),
        });
        sessions.insert(id, Arc::clone(&session));
        session
    }

    /// Its calls may still be running, and are then finished by their exchanges.
    pub fn remove(&self, id: &HeaderValue) {
        let removed = self.0.lock().unwrap().remove(id);
        drop(removed);
    }

    pub fn all(&self) -> Vec<Arc<ClientSession>> {
        self.0.lock().unwrap().iter().map(|(_, session)| Arc::clone(session)).collect()
    }
}

impl ClientSession {
    /// `sender` as a caller in this session, which `with_session` works out; or `None` if it is another's.
    pub fn caller(
        &self,
        sender: &ResolvedCaller,
        with_session: impl FnOnce(&str) -> ResolvedCaller,
    ) -> Option<ResolvedCaller> {
        let mut latest = self.caller.lock().unwrap();
        if latest.as_ref().is_none_or(|(audience, _)| *audience != sender.audience()) {
            let id = self.id.to_str().ok().filter(|_| sender.name() == self.owner)?;
            *latest = Some((sender.audience(), with_session(id)));
        }
        latest.as_ref().map(|(_, caller)| caller.clone())
    }

    /// Notes that the stream which answers these requests can be resumed.
    pub fn add_stream(&self, requests: &[(RequestId, u64)]) -> Arc<ResumableStream> {
        let copy = |(id, serial): &(RequestId, u64)| {
            Some((
                id.clone(),
                self.conversation
                    .inspect(id, |open| (open.serial == *serial).then(|| open.repeated()))??,
            ))
        };
        let stream = Arc::new(ResumableStream {
            requests: requests.iter().filter_map(copy).collect(),
            event_ids: Mutex::new((VecDeque::new(), Instant::now())),
            resumed: watch::Sender::new(()),
        });
        let mut streams = self.streams.lock().unwrap();
        streams.push_back(Arc::clone(&stream));
        if streams.len() > MOST_ANSWERED_STREAMS + self.conversation.len()
            && let Some(oldest) = streams.iter().position(|stream| !self.is_awaited(stream))
        {
            streams.remove(oldest);
        }
        stream
    }

    fn is_awaited(&self, stream: &ResumableStream) -> bool {
        stream.requests.iter().any(|(id, copy)| {
            self.conversation.inspect(id, |open| open.serial == copy.serial) == Some(true)
        })
    }

    /// The stream that had an event with this id.
    pub fn stream_of(&self, event_id: &[u8]) -> Option<Arc<ResumableStream>> {
        let has_event = |stream: &&Arc<ResumableStream>| {
            stream.event_ids.lock().unwrap().0.iter().any(|id| **id == *event_id)
        };
        self.streams.lock().unwrap().iter().rfind(has_event).cloned()
    }

    pub fn forget_old_streams(&self) {
        let mut streams = self.streams.lock().unwrap();
        streams.retain(|stream| {
            stream.event_ids.lock().unwrap().1.elapsed() < RESUMABLE_FOR || self.is_awaited(stream)
        });
        streams.shrink_to_fit();
    }
}

impl ResumableStream {
    pub fn note_event(&self, id: &[u8]) {
        let (ids, latest) = &mut *self.event_ids.lock().unwrap();
        // The first stays: a client that lost the connection early has seen no other.
        if ids.len() == MOST_EVENT_IDS {
            ids.remove(1);
        }
        ids.push_back(id.into());
        *latest = Instant::now();
    }

    /// The id and serial number of each of its requests.
    pub fn requests(&self) -> Vec<(RequestId, u64)> {
        self.requests.iter().map(|(id, copy)| (id.clone(), copy.serial)).collect()
    }

    /// What checks another copy of the answer to the request `id`.
    pub fn repeated(&self, id: &RequestId) -> Option<OpenRequest> {
        self.requests.iter().find(|(own, _)| own == id).map(|(_, copy)| copy.repeated())
    }
}
