//! A server that has a URL, for a client that speaks only stdio.
//!
//! Each message is one POST. Requests run side by side, but a handshake or a notification is delivered
//! before whatever follows it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use argwall::server::Snapshot;
use argwall::server::json::{member, string};
use argwall::server::jsonrpc::{ClientMessage, ClientRequest, RequestId};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::ends::{Ends, LifeEvent, ServerInput};
use crate::proxy::relay::{NoAnswer, OpenRequest};
use crate::proxy::remote::headers::{SessionHeaders, are_sessionless};
use crate::proxy::remote::{Messages, Remote, answers};

const INITIALIZED: &str = "notifications/initialized";
/// How long the server has to end the session, as the proxy ends.
const FAREWELL: Duration = Duration::from_secs(1);
/// The shortest and longest waits before the stream of the server's own messages is opened again.
const REOPEN_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

type Outgoing = (Bytes, Option<Snapshot>);

impl ServerInput for mpsc::Sender<Outgoing> {
    fn send(&mut self, message: &[u8], tools: Option<&Snapshot>) -> bool {
        self.blocking_send((Bytes::copy_from_slice(message), tools.cloned())).is_ok()
    }
}

struct Bridge {
    ends: Arc<Ends>,
    remote: Remote,
    session: Mutex<SessionHeaders>,
    /// The client's `initialize`, with which a session that the server has ended is replaced. It is locked
    /// meanwhile.
    greeting: tokio::sync::Mutex<Option<(RequestId, Bytes)>>,
    listener: Mutex<Option<AbortHandle>>,
}

/// Gives a function that takes a signal, and makes the bridge stop.
pub fn start(ends: &Arc<Ends>, remote: Remote) -> Box<dyn Fn(i32)> {
    let ((input, outgoing), stop) = (mpsc::channel(16), Arc::new(Notify::new()));
    *ends.server.lock().unwrap() = Some(Box::new(input));
    let (session, greeting, listener) = Default::default();
    let (bridge, stopped) = (
        Arc::new(Bridge { ends: Arc::clone(ends), remote, session, greeting, listener }),
        Arc::clone(&stop),
    );
    tokio::spawn(async move {
        tokio::select! {
            () = bridge.run(outgoing) => {}
            () = stopped.notified() => {}
        }
        bridge.listener.lock().unwrap().take().inspect(|listener| listener.abort());
        let session = bridge.session();
        if session.id.is_some() {
            let _ =
                timeout(FAREWELL, bridge.remote.send(Method::DELETE, session.to_map(), None)).await;
        }
        bridge.ends.tell(LifeEvent::OutputEnded);
        bridge.ends.tell(LifeEvent::Exited(0));
    });
    Box::new(move |_| stop.notify_one())
}

impl Bridge {
    fn session(&self) -> SessionHeaders {
        self.session.lock().unwrap().clone()
    }

    async fn run(self: &Arc<Self>, mut outgoing: mpsc::Receiver<Outgoing>) {
        let mut requests = JoinSet::new();
        while let Some((message, tools)) = outgoing.recv().await {
            while requests.try_join_next().is_some() {}
            let (bridge, text) = (Arc::clone(self), message.clone());
            match ClientMessage::read(&text) {
                Ok(ClientMessage::Request(request)) if request.method == "initialize" => {
                    let answer = self.greet(&request.id, &message).await;
                    *self.greeting.lock().await = Some((request.id.clone(), message));
                    self.deliver(&request, answer).await;
                }
                Ok(ClientMessage::Request(request)) => {
                    if let Some(revision) = request.revision() {
                        self.session.lock().unwrap().revision =
                            HeaderValue::from_str(&revision).ok();
                    }
                    requests.spawn(async move { bridge.request(message, tools).await });
                }
                // There a request is cancelled by closing its stream, which its own task does.
                Ok(ClientMessage::Cancellation(_)) if are_sessionless(&self.session().to_map()) => {
                }
                Ok(ClientMessage::Notification(method)) => {
                    self.notify(self.session().for_notification(&method), message).await;
                    if method == INITIALIZED {
                        self.listen();
                    }
                }
                Ok(_) => self.notify(self.session().to_map(), message).await,
                // It is only observed, so whatever comes of it goes back.
                Err(_) => {
                    _ = requests.spawn(async move {
                        bridge
                            .pass_all(bridge.session().to_map(), Some(message))
                            .await
                            .unwrap_or_default()
                    })
                }
            }
        }
        while requests.join_next().await.is_some() {}
    }

    async fn pass_all(&self, headers: HeaderMap, message: Option<Bytes>) -> Result<(), NoAnswer> {
        let mut messages = Messages::open(&self.remote, headers, message).await?;
        while let Some(message) = messages.next().await? {
            self.ends.pass_from_server(&message);
        }
        Ok(())
    }

    async fn notify(&self, headers: HeaderMap, message: Bytes) {
        let _ =
            timeout(self.ends.relay.timeout, Messages::open(&self.remote, headers, Some(message)))
                .await;
    }

    /// Starts a session, and gives the server's response.
    async fn greet(&self, id: &RequestId, message: &Bytes) -> Result<Bytes, NoAnswer> {
        let handshake = async {
            let messages = Messages::open(
                &self.remote,
                SessionHeaders::default().to_map(),
                Some(message.clone()),
            )
            .await?;
            let session_id = messages.session.id.clone();
            let response =
                messages.response(id, async |other| self.ends.pass_from_server(&other)).await?;
            let revision = member(&response, "result")
                .and_then(|result| string(member(result, "protocolVersion")?));
            let revision = revision.and_then(|revision| HeaderValue::from_str(&revision).ok());
            *self.session.lock().unwrap() = SessionHeaders { id: session_id, revision };
            Ok(response)
        };
        timeout(self.ends.relay.timeout, handshake).await.unwrap_or(Err(NoAnswer::TOO_LATE))
    }

    /// Replaces the session `ended`, which a client on stdio cannot know to do. Says whether there is another.
    async fn renew(self: &Arc<Self>, ended: &HeaderValue) -> bool {
        let greeting = self.greeting.lock().await;
        if self.session().id.as_ref() != Some(ended) {
            return true;
        }
        let Some((id, message)) = &*greeting else { return false };
        if self.greet(id, message).await.is_err() {
            return false;
        }
        let initialized = format!(r#"{{"jsonrpc":"2.0","method":"{INITIALIZED}"}}"#);
        self.notify(self.session().to_map(), initialized.into()).await;
        self.ends.relay.forget_tools();
        self.listen();
        true
    }

    /// Keeps the stream of the server's own messages open, if it has one.
    fn listen(self: &Arc<Self>) {
        let (bridge, [shortest, longest]) = (Arc::clone(self), REOPEN_AFTER);
        let listener = tokio::spawn(async move {
            let mut pause = shortest;
            loop {
                pause = match bridge.pass_all(bridge.session().to_map(), None).await {
                    Ok(()) => shortest,
                    Err(NoAnswer::Status(400 | 404 | 405, _)) => return,
                    Err(_) => longest.min(pause * 2),
                };
                sleep(pause).await;
            }
        });
        self.listener.lock().unwrap().replace(listener.abort_handle()).inspect(|old| old.abort());
    }

    async fn request(self: &Arc<Self>, message: Bytes, tools: Option<Snapshot>) {
        let Ok(ClientMessage::Request(request)) = ClientMessage::read(&message) else { return };
        let (relay, conversation) = (&self.ends.relay, &self.ends.context.conversation);
        let send = async |session: SessionHeaders| {
            let headers = session.for_request(&request, tools.as_ref());
            Messages::open(&self.remote, headers, Some(message.clone())).await
        };
        let exchange = async {
            let session = self.session();
            let messages = match (send(session.clone()).await, &session.id) {
                // No handler has seen a request that is refused for its session.
                (Err(NoAnswer::Status(404, _)), Some(ended)) if self.renew(ended).await => {
                    send(self.session()).await
                }
                (messages, _) => messages,
            };
            messages?.response(&request.id, async |other| self.ends.pass_from_server(&other)).await
        };
        let serial = conversation.inspect(&request.id, |open| open.serial);
        let needless = async {
            match serial {
                Some(serial) => conversation.until_needless(&request.id, serial).await,
                None if relay.is_own(&request.id) => sleep(relay.timeout).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            answer = exchange => self.deliver(&request, answer).await,
            () = needless => {}
        }
    }

    async fn deliver(&self, request: &ClientRequest<'_>, answer: Result<Bytes, NoAnswer>) {
        let cause = match answer {
            Ok(response) => return self.ends.pass_from_server(&response),
            Err(NoAnswer::Status(_, body)) if answers(&body, &request.id) => {
                return self.ends.pass_from_server(body.trim_ascii());
            }
            Err(cause) => cause,
        };
        match self.ends.context.conversation.take(&request.id, OpenRequest::is_sent) {
            Some(open) => self
                .ends
                .relay
                .abandon(open, &cause)
                .await
                .iter()
                .for_each(|answer| self.ends.to_client(answer)),
            None => self.ends.pass_from_server(&cause.response(Some(request.id_json))),
        }
    }
}
