//! Takes the message of one HTTP request through the relay.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use argwall::server::json::{member, string};
use argwall::server::jsonrpc::{
    ClientMessage, ClientRequest, RequestId, RpcError, SalvagedId, ServerMessage,
};
use argwall::server::{Audience, ResolvedCaller, Snapshot};
use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use hyper::header::HeaderMap;
use hyper::{Method, StatusCode};
use tokio::sync::mpsc;

use super::forward::{ForwardPurpose, Forwarding, status_of};
use super::outbox::Piece;
use super::service::{Phase, Service};
use super::sessions::ClientSession;
use crate::proxy::relay::{ClientContext, Disposition, NoAnswer, OwnRequests, Routing};
use crate::proxy::remote::headers::{self, LAST_EVENT, REVISION, SESSION, SessionHeaders};
use crate::proxy::remote::{Messages, Remote, StreamEvent};

/// Who sent a request.
pub struct Requester {
    pub caller: ResolvedCaller,
    pub session: Option<Arc<ClientSession>>,
    /// When its token does.
    pub expires: Option<SystemTime>,
}

pub struct Exchange {
    service: Arc<Service>,
    context: ClientContext,
    sender: Requester,
    /// Those that go to the server.
    headers: HeaderMap,
    outbox: mpsc::Sender<Piece>,
}

struct HttpLink {
    remote: Arc<Remote>,
    session: SessionHeaders,
    /// Weak, since the response ends with its exchange, and a reading of the tools may go on.
    outbox: mpsc::WeakSender<Piece>,
}

impl OwnRequests for HttpLink {
    fn tell_client<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, bool> {
        Box::pin(async move {
            let Some(outbox) = self.outbox.upgrade() else { return false };
            outbox.send(Piece::Event(StreamEvent::of(message))).await.is_ok()
        })
    }

    fn ask_server<'a>(
        &'a self,
        id: &'a RequestId,
        request: &'a [u8],
        tools: Option<&'a Snapshot>,
    ) -> BoxFuture<'a, Result<Bytes, NoAnswer>> {
        Box::pin(async move {
            let Ok(ClientMessage::Request(read)) = ClientMessage::read(request) else {
                return Err(NoAnswer::Unsent("The request's `_meta` cannot be passed on."));
            };
            let headers = self.session.for_request(&read, tools);
            let messages =
                Messages::open(&self.remote, headers, Some(Bytes::copy_from_slice(request)))
                    .await?;
            // The server may need something of the client first, such as its roots.
            let pass = |message: Bytes| async move {
                if matches!(ServerMessage::read(&message), ServerMessage::Request) {
                    self.tell_client(&message).await;
                }
            };
            messages.response(id, pass).await
        })
    }
}

impl Exchange {
    pub fn new(
        service: Arc<Service>,
        sender: Requester,
        headers: HeaderMap,
        outbox: mpsc::Sender<Piece>,
    ) -> Self {
        let session = SessionHeaders {
            id: headers.get(SESSION).cloned(),
            revision: headers.get(REVISION).cloned(),
        };
        let context = ClientContext {
            conversation: sender
                .session
                .as_ref()
                .map_or_else(Arc::default, |session| Arc::clone(&session.conversation)),
            caller: sender.caller.clone(),
            audience: sender
                .session
                .as_ref()
                .map_or(Audience::EVERYONE, |session| session.audience),
            link: Arc::new(HttpLink {
                remote: Arc::clone(&service.remote),
                session,
                outbox: outbox.downgrade(),
            }),
        };
        Self { service, context, sender, headers, outbox }
    }

    fn forwarding(
        &self,
        purpose: ForwardPurpose,
        requests: Vec<(RequestId, u64)>,
    ) -> Forwarding<'_> {
        let Self { service, context, sender, outbox, .. } = self;
        Forwarding {
            service,
            context,
            session: sender.session.clone(),
            expires: sender.expires,
            outbox,
            purpose,
            requests,
            stream: None,
        }
    }

    async fn answer(&self, status: StatusCode, message: impl Into<Bytes>) {
        let _ = self.outbox.send(Piece::message(status, message)).await;
    }

    /// `Ok`, unless there is a fault and it is to stop the message.
    fn objection(&self, checked: Result<(), RpcError>) -> Result<(), RpcError> {
        checked.or_else(|error| {
            if self.service.relay.objects_to(&error.text) { Err(error) } else { Ok(()) }
        })
    }

    /// A GET or a DELETE.
    pub async fn without_message(self, method: Method) {
        let resumed = self.headers.get(LAST_EVENT);
        let stream = resumed
            .zip(self.sender.session.as_ref())
            .and_then(|(id, session)| session.stream_of(id.as_bytes()));
        let purpose = match method {
            Method::DELETE => ForwardPurpose::EndSession,
            _ if stream.is_some() => ForwardPurpose::Resume,
            _ => ForwardPurpose::Listen { is_resumed: resumed.is_some() },
        };
        let requests = stream.as_ref().map(|stream| stream.requests()).unwrap_or_default();
        stream.iter().for_each(|stream| stream.resumed.send_replace(()));
        Forwarding { stream, ..self.forwarding(purpose, requests) }
            .run(method, self.headers.clone(), None)
            .await;
    }

    pub async fn post(mut self, text: Bytes) {
        let headers = std::mem::take(&mut self.headers);
        self.pass(headers, text).await;
    }

    /// Few servers that agree to the revision with batches can read one, so they get its messages singly.
    pub async fn post_each(self, messages: Vec<Bytes>) {
        join_all(messages.into_iter().map(|message| self.pass(self.headers.clone(), message)))
            .await;
    }

    pub async fn post_observed_batch(self, text: Bytes, messages: &[Bytes]) {
        let messages: Vec<_> = messages.iter().map(|message| &**message).collect();
        let requests = self.service.relay.observe_batch(&self.context, &messages).await;
        self.forwarding(ForwardPurpose::Deliver, requests)
            .run(Method::POST, self.headers.clone(), Some(text))
            .await;
    }

    async fn pass(&self, mut headers: HeaderMap, text: Bytes) {
        let mut forwarding = self.forwarding(ForwardPurpose::Deliver, Vec::new());
        let forwarded = match ClientMessage::read(&text) {
            Err(error) => self.objection(Err(error)).map(|()| Some(text.clone())),
            Ok(ClientMessage::Request(request)) => {
                self.admit(&mut headers, &text, &request, &mut forwarding).await
            }
            Ok(message) => {
                let method = member(&text, "method").and_then(string);
                self.objection(headers::check_method(&headers, method.as_deref())).and_then(|()| {
                    match self.service.relay.route(&self.context, &text, &message) {
                        Routing::Forward => Ok(Some(text.clone())),
                        Routing::Drop => Ok(None),
                        Routing::Refuse => Err(RpcError::invalid(Routing::NO_ID)),
                    }
                })
            }
        };
        match forwarded {
            Ok(Some(message)) => forwarding.run(Method::POST, headers, Some(message)).await,
            Ok(None) => {}
            Err(error) => {
                let is_ours = error.code == argwall::server::jsonrpc::INTERNAL_ERROR;
                let status =
                    if is_ours { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::BAD_REQUEST };
                self.answer(status, error.response(SalvagedId::of(&text, |_| false).of_request()))
                    .await;
            }
        }
    }

    /// Gives the message to send the server, unless the request has been answered or is no longer wanted.
    async fn admit(
        &self,
        headers: &mut HeaderMap,
        text: &Bytes,
        request: &ClientRequest<'_>,
        forwarding: &mut Forwarding<'_>,
    ) -> Result<Option<Bytes>, RpcError> {
        let (relay, context) = (&self.service.relay, &self.context);
        self.objection(headers::check_envelope(headers, request))?;
        let Some(serial) = relay.open(context, request, text.len())? else {
            return Ok(Some(text.clone()));
        };
        let deciding = async {
            let tools = match relay.tools_for(context, request, Instant::now()).await {
                Ok(tools) => tools,
                Err(cause) => {
                    self.answer(status_of(&cause), cause.response(Some(request.id_json))).await;
                    return Ok((Disposition::Drop, None));
                }
            };
            self.objection(headers::check_arguments(headers, request, tools.as_ref()))?;
            Ok((relay.decide(context, text, request, tools.as_ref()).await, tools))
        };
        let decided = tokio::select! {
            biased;
            decided = deciding => decided,
            () = self.outbox.closed() => Ok((Disposition::Drop, None)),
            () = self.service.reached(Phase::Stopping) => Err(RpcError::internal("The proxy is shutting down. This request was not sent.")),
        };
        let answer = match decided {
            Ok((Disposition::Forward(rewritten, expectation), tools)) => {
                let message = rewritten.map_or_else(
                    || text.clone(),
                    |rewritten| {
                        if let Ok(ClientMessage::Request(request)) = ClientMessage::read(&rewritten)
                        {
                            headers::mirror(headers, &request, tools.as_ref());
                        }
                        rewritten.into()
                    },
                );
                forwarding.requests.push((request.id.clone(), serial));
                forwarding.purpose = match &*request.method {
                    "initialize" => ForwardPurpose::StartSession,
                    "subscriptions/listen" => ForwardPurpose::Subscribe,
                    _ => ForwardPurpose::Deliver,
                };
                return Ok(relay.start(context, &request.id, expectation).then_some(message));
            }
            Ok((Disposition::Answer(answer), _)) => Ok(Some(answer)),
            Ok((Disposition::Drop, _)) => Ok(None),
            Err(error) => Err(error),
        };
        context.conversation.take(&request.id, |open| open.serial == serial);
        if let Some(answer) = answer? {
            self.answer(StatusCode::OK, answer).await;
        }
        Ok(None)
    }
}
