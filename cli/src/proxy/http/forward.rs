//! Sends one HTTP request to the server, and passes its answer back as it comes, checking each message.

use std::future::pending;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use argwall::server::jsonrpc::{RequestId, ServerMessage, ServerResponse};
use argwall::server::refusal::stack_trace_in;
use bytes::Bytes;
use hyper::header::{self, HeaderMap};
use hyper::{Method, Response, StatusCode};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::outbox::{Piece, json};
use super::service::{Phase, Service};
use super::sessions::{ClientSession, ResumableStream};
use crate::proxy::relay::{ClientContext, Conversation, Delivery, NoAnswer, OpenRequest, Owned};
use crate::proxy::remote::headers::{SESSION, are_sessionless};
use crate::proxy::remote::{EventStream, RemoteBody, StreamEvent, answers, json_text};

/// With those that start with `mcp-`, the only headers of the server's that a client gets.
const PASSED_HEADERS: [header::HeaderName; 4] =
    [header::CONTENT_TYPE, header::CACHE_CONTROL, header::RETRY_AFTER, header::ALLOW];
/// How long a server may take to notice that the stream which is being resumed was closed.
const RESUMPTION_PAUSE: Duration = Duration::from_millis(100);
const KEEP_ALIVE_GAP: Duration = Duration::from_secs(15);

const CLIENT_LEFT: NoAnswer = NoAnswer::Lost("The client closed the connection.");
const UNCHECKED: NoAnswer = NoAnswer::Lost(
    "The result cannot be checked, as its stream began too long ago or on another replica.",
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForwardPurpose {
    Deliver,
    StartSession,
    EndSession,
    Subscribe,
    /// A GET that answers no request that is known.
    Listen {
        is_resumed: bool,
    },
    /// A GET that goes on with the stream of some requests.
    Resume,
}

pub struct Forwarding<'a> {
    pub service: &'a Service,
    pub context: &'a ClientContext,
    pub session: Option<Arc<ClientSession>>,
    pub expires: Option<SystemTime>,
    pub outbox: &'a mpsc::Sender<Piece>,
    pub purpose: ForwardPurpose,
    /// The id and serial number of each request that the answer is for.
    pub requests: Vec<(RequestId, u64)>,
    /// Set once an event has had an id.
    pub stream: Option<Arc<ResumableStream>>,
}

pub fn status_of(cause: &NoAnswer) -> StatusCode {
    match cause {
        NoAnswer::Status(status, _) => {
            StatusCode::from_u16(*status).unwrap_or(StatusCode::BAD_GATEWAY)
        }
        NoAnswer::Unsent(_) | NoAnswer::Lost(_) => StatusCode::BAD_GATEWAY,
    }
}

fn passed_headers(sent: &HeaderMap) -> HeaderMap {
    let is_passed = |name: &header::HeaderName| {
        PASSED_HEADERS.contains(name) || name.as_str().starts_with("mcp-")
    };
    sent.iter()
        .filter(|(name, _)| is_passed(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Only waits are cut short, and never a check, which may be storing a result.
async fn unless<T>(
    interruption: Pin<&mut impl Future<Output = NoAnswer>>,
    wait: impl Future<Output = Result<T, NoAnswer>>,
) -> Result<T, NoAnswer> {
    tokio::select! {
        biased;
        done = wait => done,
        cause = interruption => Err(cause),
    }
}

async fn next_change(changes: &mut Option<watch::Receiver<()>>) {
    if let Some(changes) = changes
        && changes.changed().await.is_ok()
    {
        return;
    }
    pending().await
}

impl<'a> Forwarding<'a> {
    pub async fn run(mut self, method: Method, headers: HeaderMap, message: Option<Bytes>) {
        let mut has_answered = false;
        let ending = self.exchange(method, headers, message, &mut has_answered).await;
        let (relay, conversation) = (&self.service.relay, &self.context.conversation);
        let is_stopping = *self.service.phase.borrow() == Phase::Stopping;
        // In a session the server goes on with a request whose stream is closed, so its id stays taken.
        let may_go_on = self.session.is_some()
            && !is_stopping
            && (self.stream.is_some() || self.outbox.is_closed());
        let (cause, mut is_told) =
            (ending.as_ref().err().unwrap_or(&NoAnswer::BROKEN), has_answered);
        // What becomes of a resumption says nothing of whether its call has run.
        let outcome =
            if self.purpose == ForwardPurpose::Resume { &NoAnswer::BROKEN } else { cause };
        for (id, serial) in &self.requests {
            if may_go_on
                && !matches!(cause, NoAnswer::Status(404, _))
                && (self.stream.is_some() || cause.may_have_run())
            {
                conversation.await_resumption(id, *serial);
            } else if let Some(request) = conversation.take(id, |open| open.serial == *serial)
                && let Some(answer) = relay.abandon(request, outcome).await
                && !(has_answered
                    && (relay.only_observes() || matches!(cause, NoAnswer::Status(..))))
            {
                // Otherwise the log has only the call's own event, which reads as if its client had left.
                if ending.is_ok() {
                    self.service
                        .remote
                        .log_fault("its answer ended with no response to the request");
                }
                // The model must read that the outcome is unknown, and clients read no result under an error status.
                let has_result = matches!(
                    ServerMessage::read(&answer),
                    ServerMessage::Response(ServerResponse { result: Some(_), .. })
                );
                self.send(Piece::message(
                    if has_result { StatusCode::OK } else { status_of(cause) },
                    answer,
                ))
                .await;
                is_told = true;
            }
        }
        if ending.is_err() && !is_told {
            self.send(Piece::message(status_of(cause), cause.response(None))).await;
        }
    }

    /// A client that has gone is noticed by [`interruption`](Self::interruption).
    async fn send(&self, piece: Piece) {
        let _ = self.outbox.send(piece).await;
    }

    fn is_standing(&self) -> bool {
        matches!(self.purpose, ForwardPurpose::Listen { .. } | ForwardPurpose::Subscribe)
    }

    /// Ends when the server's answer is no longer to be waited for.
    fn interruption(&self) -> impl Future<Output = NoAnswer> + use<'a> {
        let (service, outbox, conversation) =
            (self.service, self.outbox, &*self.context.conversation);
        let (is_standing, has_session, requests) =
            (self.is_standing(), self.session.is_some(), self.requests.clone());
        let expires = self.expires.filter(|_| is_standing);
        async move {
            let client_left = async {
                outbox.closed().await;
                // With no session, closing the stream cancels the call. One that has a key is seen through
                // all the same, or its retry could only be told that the outcome is unknown.
                let answered = async {
                    for (id, serial) in requests
                        .iter()
                        .filter(|(id, _)| has_session || conversation.stores_result(id))
                    {
                        conversation.until_needless(id, *serial).await;
                    }
                };
                let _ = tokio::time::timeout(Conversation::LATE_RESULT_WAIT, answered).await;
            };
            let token_expired = async {
                match expires {
                    Some(expires) => {
                        sleep(expires.duration_since(SystemTime::now()).unwrap_or_default()).await
                    }
                    None => pending().await,
                }
            };
            tokio::select! {
                () = client_left => CLIENT_LEFT,
                () = token_expired => NoAnswer::Lost("The access token has expired."),
                () = service.reached(if is_standing { Phase::Finishing } else { Phase::Stopping }) => NoAnswer::SHUTTING_DOWN,
            }
        }
    }

    /// `has_answered` is set once the client has been sent a status.
    async fn exchange(
        &mut self,
        method: Method,
        headers: HeaderMap,
        message: Option<Bytes>,
        has_answered: &mut bool,
    ) -> Result<(), NoAnswer> {
        let (service, mut interruption) = (self.service, pin!(self.interruption()));
        let mut changes = self.is_standing().then(|| service.relay.policy_changes());
        let may_announce =
            matches!(self.purpose, ForwardPurpose::Listen { .. }) && !are_sessionless(&headers);
        let again = (self.purpose == ForwardPurpose::Resume).then(|| headers.clone());
        let mut response =
            unless(interruption.as_mut(), service.remote.send(method, headers, message)).await?;
        if let Some(headers) = again.filter(|_| response.status() == StatusCode::CONFLICT) {
            sleep(RESUMPTION_PAUSE).await;
            response = unless(
                interruption.as_mut(),
                Box::pin(service.remote.send(Method::GET, headers, None)),
            )
            .await?;
        }
        let (status, mut headers) = (response.status(), passed_headers(response.headers()));
        self.follow_session(status, &mut headers).await;
        let events = match unless(interruption.as_mut(), service.remote.body(response)).await? {
            RemoteBody::Events(events) => Some(events),
            // The server has no stream of its own, but the client is still to hear of a new policy.
            _ if status == StatusCode::METHOD_NOT_ALLOWED
                && may_announce
                && service.relay.catalog().may_change_lists() =>
            {
                headers.clear();
                None
            }
            RemoteBody::Whole(body) => {
                return self.pass_whole(status, headers, body, has_answered).await;
            }
        };
        self.send(Piece::StreamStart(Box::new(headers))).await;
        *has_answered = true;
        self.pass_events(events, &mut changes, interruption).await
    }

    /// Binds a session that the server has issued to its caller, and forgets one that has ended.
    async fn follow_session(&mut self, status: StatusCode, headers: &mut HeaderMap) {
        let (sessions, ClientContext { caller, conversation, .. }) =
            (&self.service.sessions, self.context);
        match (headers.get(SESSION), &self.session) {
            (Some(id), _)
                if self.purpose == ForwardPurpose::StartSession && status.is_success() =>
            {
                self.session = Some(sessions.enter(id, caller, Some(Arc::clone(conversation))));
                Box::pin(self.service.relay.note_owner(Owned::Session(id.as_bytes()), caller, ""))
                    .await;
            }
            (_, Some(session))
                if self.purpose == ForwardPurpose::EndSession && status.is_success() =>
            {
                sessions.remove(&session.id)
            }
            (Some(id), session) if session.as_ref().is_none_or(|session| session.id != id) => {
                drop(headers.remove(SESSION))
            }
            _ => {}
        }
    }

    /// The request that a response with `id` answers, if it comes in this answer.
    fn take(&self, id: &RequestId) -> Option<OpenRequest> {
        let conversation = &self.context.conversation;
        match self.requests.iter().find(|(own, _)| own == id) {
            Some((_, serial)) => conversation
                .take(id, |open| open.serial == *serial)
                .or_else(|| self.stream.as_ref()?.repeated(id)),
            // What is sent again may answer an earlier request that had this id.
            None if matches!(
                self.purpose,
                ForwardPurpose::Resume | ForwardPurpose::Listen { is_resumed: true }
            ) =>
            {
                None
            }
            None => conversation.take(id, OpenRequest::is_sent),
        }
    }

    async fn check(&self, message: &[u8]) -> Delivery {
        let (relay, mut is_unknown) = (&self.service.relay, false);
        let take = |id: &RequestId| {
            self.take(id).or_else(|| {
                is_unknown = true;
                None
            })
        };
        let delivery = relay.check(self.context, message, take).await;
        // The client waits for it, and would otherwise wait for ever.
        if is_unknown
            && self.purpose == (ForwardPurpose::Listen { is_resumed: true })
            && !relay.only_observes()
            && let ServerMessage::Response(ServerResponse { id: Some(id), .. }) =
                ServerMessage::read(message)
        {
            return Delivery::Replaced(UNCHECKED.response(Some(id)));
        }
        delivery
    }

    async fn pass_whole(
        &self,
        status: StatusCode,
        headers: HeaderMap,
        body: Bytes,
        has_answered: &mut bool,
    ) -> Result<(), NoAnswer> {
        let (relay, message) = (&self.service.relay, json_text(&body));
        let is_answer =
            status.is_success() || self.requests.iter().any(|(id, _)| answers(message, id));
        let original = |body| {
            let mut response = Response::new(body);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Box::new(response)
        };
        if !is_answer {
            // Clients read a refusal's body to choose a revision. A failure's may be a page with a stack trace.
            let is_plain_refusal = status.is_client_error()
                && !message.starts_with(b"<")
                && stack_trace_in(message).is_none();
            if is_plain_refusal || relay.only_observes() {
                self.send(Piece::Whole(original(body.clone()))).await;
                *has_answered = true;
            } else {
                self.service.remote.log_fault(&format!("it answered {status}"));
            }
            return Err(NoAnswer::Status(status.as_u16(), body));
        }
        if !self.requests.is_empty()
            && !matches!(message, [b'{' | b'[', ..])
            && !relay.only_observes()
        {
            self.service
                .remote
                .log_fault(&format!("it answered {status}, with neither JSON nor an event stream"));
            return Err(NoAnswer::UNREADABLE);
        }
        let response = match self.check(message).await {
            Delivery::Same => original(body.clone()),
            Delivery::Replaced(message) if status.is_success() => original(message.into()),
            Delivery::Replaced(message) => Box::new(json(StatusCode::OK, message)),
            Delivery::Nothing => return Ok(()),
        };
        self.send(Piece::Whole(response)).await;
        *has_answered = true;
        Ok(())
    }

    async fn pass_events(
        &mut self,
        mut events: Option<EventStream>,
        changes: &mut Option<watch::Receiver<()>>,
        mut interruption: Pin<&mut impl Future<Output = NoAnswer>>,
    ) -> Result<(), NoAnswer> {
        let mut resumed = self.stream.as_ref().map(|stream| stream.resumed.subscribe());
        loop {
            let next = async {
                match &mut events {
                    Some(events) => events.next().await,
                    None => {
                        sleep(KEEP_ALIVE_GAP).await;
                        Ok(Some(StreamEvent(Bytes::from_static(b":\n\n"))))
                    }
                }
            };
            // The interruption comes first, or a stream that is never idle would never be interrupted.
            let event = tokio::select! {
                biased;
                cause = interruption.as_mut() => return Err(cause),
                () = next_change(&mut resumed) => return Err(CLIENT_LEFT),
                () = next_change(changes) => {
                    for notification in self.context.conversation.change_notifications() {
                        self.send(Piece::Event(StreamEvent::of(&notification))).await;
                    }
                    continue;
                }
                event = next => event.inspect_err(|cause| if !self.requests.is_empty() {
                    self.service.remote.log_fault(&cause.error().text);
                })?,
            };
            let Some(event) = event else { return Ok(()) };
            if let Some(session) = self.session.as_ref().filter(|_| !self.requests.is_empty())
                && let Some(id) = event.field("id")
            {
                let stream = self.stream.get_or_insert_with(|| session.add_stream(&self.requests));
                resumed.get_or_insert_with(|| stream.resumed.subscribe());
                stream.note_event(id);
            }
            let delivery = match event.data() {
                Some(message) => self.check(&message).await,
                None => Delivery::Same,
            };
            let event = match delivery {
                Delivery::Same => event,
                Delivery::Replaced(message) => event.with_data(Some(&message)),
                Delivery::Nothing => event.with_data(None),
            };
            self.send(Piece::Event(event)).await;
        }
    }
}
