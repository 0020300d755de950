//! The messages that a server sends in answer to one HTTP request, for when the proxy is itself the client.

use std::time::Duration;

use argwall::server::jsonrpc::{RequestId, ServerMessage};
use bytes::Bytes;
use hyper::Method;
use hyper::header::{HeaderMap, HeaderValue};
use tokio::time::{sleep, timeout};

use super::client::{Remote, RemoteBody};
use super::headers::{LAST_EVENT, REVISION, SESSION, SessionHeaders, are_sessionless};
use crate::proxy::relay::NoAnswer;

/// How often in a row a stream is resumed in vain.
const MOST_RESUMPTIONS: u32 = 3;
const DEFAULT_RETRY: Duration = Duration::from_millis(250);
/// A stream that ends this soon after its answer leaves a connection that can be used again.
const END_WAIT: Duration = Duration::from_secs(1);

pub struct Messages<'a> {
    remote: &'a Remote,
    /// With the id that the server has issued, if it has just done so.
    pub session: SessionHeaders,
    body: Option<RemoteBody>,
    last_event: Option<HeaderValue>,
    retry: Duration,
    resumptions: u32,
}

impl<'a> Messages<'a> {
    /// POSTs `message` or, with none, opens the stream of the server's own messages.
    pub async fn open(
        remote: &'a Remote,
        headers: HeaderMap,
        message: Option<Bytes>,
    ) -> Result<Self, NoAnswer> {
        let session = SessionHeaders {
            id: headers.get(SESSION).cloned(),
            revision: headers.get(REVISION).cloned(),
        };
        let mut messages = Self {
            remote,
            session,
            body: None,
            last_event: None,
            retry: DEFAULT_RETRY,
            resumptions: 0,
        };
        messages.send(headers, message).await?;
        Ok(messages)
    }

    async fn send(&mut self, headers: HeaderMap, message: Option<Bytes>) -> Result<(), NoAnswer> {
        let method = if message.is_some() { Method::POST } else { Method::GET };
        let response = self.remote.send(method, headers, message).await?;
        let status = response.status();
        self.session.id =
            self.session.id.take().or_else(|| response.headers().get(SESSION).cloned());
        match self.remote.body(response).await? {
            RemoteBody::Whole(body) if !status.is_success() => {
                Err(NoAnswer::Status(status.as_u16(), body))
            }
            body => {
                self.body = Some(body);
                Ok(())
            }
        }
    }

    /// A stream that ends after an event with an id is resumed, so stop asking once the answer has come.
    pub async fn next(&mut self) -> Result<Option<Bytes>, NoAnswer> {
        loop {
            let ending = match &mut self.body {
                None => Ok(None),
                Some(RemoteBody::Whole(body)) => {
                    let message = std::mem::take(body);
                    return Ok(Some(message.slice_ref(json_text(&message)))
                        .filter(|message| !message.is_empty()));
                }
                Some(RemoteBody::Events(events)) => events.next().await,
            };
            if let Ok(Some(event)) = &ending {
                if let Some(id) = event.field("id") {
                    let id = HeaderValue::from_bytes(id).ok();
                    self.resumptions *= u32::from(id == self.last_event);
                    self.last_event = id;
                }
                let retry =
                    event.field("retry").and_then(|digits| serde_json::from_slice(digits).ok());
                self.retry = retry.map_or(self.retry, Duration::from_millis);
                match event.data() {
                    Some(message) => return Ok(Some(message)),
                    None => continue,
                }
            }
            let mut headers = self.session.to_map();
            let may_resume = self.resumptions < MOST_RESUMPTIONS && !are_sessionless(&headers);
            let Some(last_event) = self.last_event.clone().filter(|_| may_resume) else {
                return ending.map(|_| None);
            };
            headers.insert(LAST_EVENT, last_event);
            (self.body, self.resumptions) = (None, self.resumptions + 1);
            sleep(self.retry).await;
            // Whatever becomes of this, the first request may have had its effect.
            let _ = self.send(headers, None).await;
        }
    }

    /// Reads up to the response to the request `id`, and gives each message before it to `pass`.
    pub async fn response<F: Future<Output = ()>>(
        mut self,
        id: &RequestId,
        pass: impl Fn(Bytes) -> F,
    ) -> Result<Bytes, NoAnswer> {
        while let Some(message) = self.next().await? {
            if !answers(&message, id) {
                pass(message).await;
                continue;
            }
            if let Some(RemoteBody::Events(mut events)) = self.body {
                tokio::spawn(timeout(END_WAIT, async move {
                    while let Ok(Some(_)) = events.next().await {}
                }));
            }
            return Ok(message);
        }
        Err(NoAnswer::BROKEN)
    }
}

/// A body without its byte-order mark and the white space around it.
pub fn json_text(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii()
}

/// Whether `message` is a response to the request `id`.
pub fn answers(message: &[u8], id: &RequestId) -> bool {
    let ServerMessage::Response(response) = ServerMessage::read(message) else { return false };
    response.id.and_then(RequestId::read).as_ref() == Some(id)
}
