//! Sends one HTTP request, and tells a failure that had no effect from one that may have had.

use std::sync::Arc;
use std::time::Duration;

use argwall::Level;
use bytes::{Bytes, BytesMut};
use hyper::header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use hyper::{Method, Request, Response, StatusCode};

use super::connector::Connector;
use super::events::EventStream;
use super::headers::{EVENT_STREAM, JSON, has_type};
use super::pool::{SendError, ServerBody, UpstreamPool};
use crate::output::Failure;
use crate::proxy::log::Log;
use crate::proxy::relay::NoAnswer;
use crate::server::endpoint::{Endpoint, describe};

pub struct Remote {
    pool: Arc<UpstreamPool>,
    most_bytes: usize,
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
        let connector = Connector::new(endpoint, timeout).map_err(|error| {
            Failure::new(format!("cannot set up HTTP: {}", describe(&*error, None)))
        })?;
        Ok(Self { pool: UpstreamPool::new(connector.into()), most_bytes, log })
    }

    /// The same server, over connections of its own.
    pub fn with_own_connections(&self) -> Self {
        let pool = UpstreamPool::new(Arc::clone(&self.pool.connector));
        Self { pool, most_bytes: self.most_bytes, log: Arc::clone(&self.log) }
    }

    /// `headers` must hold nothing of a client's that was not chosen by name.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response<ServerBody>, NoAnswer> {
        let connector = &self.pool.connector;
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
        for (name, value) in &connector.headers {
            headers.insert(name, value.clone());
        }
        if body.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        }
        let mut request = Request::new(body.unwrap_or_default().into());
        (*request.method_mut(), *request.uri_mut()) = (method, connector.target.clone());
        *request.headers_mut() = headers;
        let response = self.pool.send(request).await.map_err(|error| match error {
            SendError::Unsent(error) => {
                self.log_fault(&describe(&*error, None));
                NoAnswer::Unsent("The server cannot be reached. Try again later.")
            }
            SendError::Broken(error) => self.broken(&error),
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

    fn broken(&self, error: &hyper::Error) -> NoAnswer {
        self.log_fault(&describe(error, None));
        NoAnswer::BROKEN
    }

    pub fn log_fault(&self, cause: &str) {
        self.log.note(
            Level::Error,
            "server_fault",
            &format!("a request to the server failed: {cause}"),
        );
    }

    pub async fn body(&self, response: Response<ServerBody>) -> Result<RemoteBody, NoAnswer> {
        if response.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity") {
            self.log_fault("it compressed its answer, though it was not asked to");
            return Err(NoAnswer::UNREADABLE);
        }
        if response.status().is_success() && has_type(response.headers(), EVENT_STREAM) {
            return Ok(RemoteBody::Events(EventStream::new(response.into_body(), self.most_bytes)));
        }
        let (mut body, mut first, mut rest) = (response.into_body(), Bytes::new(), BytesMut::new());
        while let Some(chunk) = body.chunk().await.map_err(|error| self.broken(&error))? {
            let to_come = chunk.len() as u64 + body.remaining().unwrap_or(0);
            if to_come > (self.most_bytes - first.len() - rest.len()) as u64 {
                self.log_fault(&format!("its answer is over {} bytes", self.most_bytes));
                return Err(NoAnswer::TOO_LONG);
            }
            // Most bodies come in one piece, which then need not be copied.
            if first.is_empty() && rest.is_empty() {
                first = chunk;
            } else {
                rest.reserve(first.len() + to_come as usize);
                rest.extend_from_slice(&std::mem::take(&mut first));
                rest.extend_from_slice(&chunk);
            }
        }
        Ok(RemoteBody::Whole(if rest.is_empty() { first } else { rest.freeze() }))
    }
}
