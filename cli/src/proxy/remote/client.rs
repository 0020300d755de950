//! Sends one HTTP request, and tells a failure that had no effect from one that may have had.

use std::sync::Arc;
use std::time::Duration;

use argwall::Level;
use bytes::{Bytes, BytesMut};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Method, Request, Response, StatusCode};

use super::events::EventStream;
use super::headers::{EVENT_STREAM, JSON, has_type};
use crate::output::Failure;
use crate::proxy::log::Log;
use crate::proxy::relay::NoAnswer;
use crate::server::endpoint::{Endpoint, describe, http_client};

/// Under the time after which common servers close an idle connection: two seconds in gunicorn, five in
/// Node and uvicorn. A call that met such a close would have an unknown outcome.
const REUSE_WITHIN: Duration = Duration::from_millis(1500);

pub struct Remote {
    client: reqwest::Client,
    endpoint: Endpoint,
    most_bytes: usize,
    timeout: Duration,
    log: Arc<Log>,
}

pub enum RemoteBody {
    Whole(Bytes),
    Events(EventStream),
}

impl Remote {
    /// `most_bytes` is the longest body or event, and `timeout` is for making a connection.
    pub fn new(
        endpoint: Endpoint,
        most_bytes: usize,
        timeout: Duration,
        log: Arc<Log>,
    ) -> Result<Self, Failure> {
        let client =
            http_client(&endpoint.url).connect_timeout(timeout).pool_idle_timeout(REUSE_WITHIN);
        let client = client.retry(reqwest::retry::never()).build();
        let client = client.map_err(|error| {
            Failure::new(format!("cannot set up HTTP: {}", describe(&error, None)))
        })?;
        Ok(Self { client, endpoint, most_bytes, timeout, log })
    }

    /// The same server, over connections of its own.
    pub fn with_own_connections(&self) -> Result<Self, Failure> {
        Self::new(self.endpoint.clone(), self.most_bytes, self.timeout, Arc::clone(&self.log))
    }

    /// `headers` must hold nothing of a client's that was not chosen by name.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response, NoAnswer> {
        for (name, value) in &self.endpoint.headers {
            headers.insert(name, value.clone());
        }
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        let mut request = Request::new(method, self.endpoint.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (headers, body.map(Into::into));
        let response = self.client.execute(request).await.map_err(|error| {
            let is_unsent = error.is_connect() || error.is_builder();
            self.log_fault(&describe(&error.without_url(), None));
            if is_unsent {
                NoAnswer::Unsent("The server cannot be reached. Try again later.")
            } else {
                NoAnswer::BROKEN
            }
        })?;
        // A client must neither follow a redirect past the proxy, nor log in again for the proxy's sake.
        match response.status() {
            status if status.is_redirection() => {
                let target =
                    response.headers().get(LOCATION).and_then(|target| target.to_str().ok());
                let target = target.and_then(|target| target.split('?').next()).unwrap_or_default();
                self.log_fault(&format!("it redirects to `{target}`; give the proxy that URL"));
                // A 302 or 303 may come after the work is done.
                let is_unsent = [301, 307, 308].contains(&status.as_u16());
                Err(if is_unsent {
                    NoAnswer::Unsent("The server has moved.")
                } else {
                    NoAnswer::BROKEN
                })
            }
            status @ (StatusCode::UNAUTHORIZED
            | StatusCode::FORBIDDEN
            | StatusCode::PROXY_AUTHENTICATION_REQUIRED) => {
                self.log_fault(&format!(
                    "it answered {status}; its credential comes from --token-from or --header-from"
                ));
                Err(NoAnswer::Unsent("The server does not accept the proxy's credential."))
            }
            _ => Ok(response),
        }
    }

    pub fn log_fault(&self, cause: &str) {
        self.log.note(
            Level::Error,
            "server_fault",
            &format!("a request to the server failed: {cause}"),
        );
    }

    pub async fn body(&self, mut response: Response) -> Result<RemoteBody, NoAnswer> {
        if response.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
            self.log_fault("it compressed its answer, though it was not asked to");
            return Err(NoAnswer::UNREADABLE);
        }
        if response.status().is_success() && has_type(response.headers(), EVENT_STREAM) {
            return Ok(RemoteBody::Events(EventStream::new(response, self.most_bytes)));
        }
        let (mut first, mut rest) = (Bytes::new(), BytesMut::new());
        while let Some(chunk) = response.chunk().await.map_err(|_| NoAnswer::BROKEN)? {
            if first.len() + rest.len() + chunk.len() > self.most_bytes {
                self.log_fault(&format!("its answer is over {} bytes", self.most_bytes));
                return Err(NoAnswer::TOO_LONG);
            }
            // Most bodies come in one piece, which then need not be copied.
            if first.is_empty() && rest.is_empty() {
                first = chunk;
            } else {
                rest.extend_from_slice(&std::mem::take(&mut first));
                rest.extend_from_slice(&chunk);
            }
        }
        Ok(RemoteBody::Whole(if rest.is_empty() { first } else { rest.freeze() }))
    }
}
