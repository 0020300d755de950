//! Connections to the server, each driven by the task that waits for its answer.
//!
//! A general client gives each connection a task of its own, and passes every piece of an answer between the two.
//! Here one poll reads all that has come, so it also reaches the proxy's client in one write.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};

use super::connector::{ConnectError, Connector, Transport};

/// Under the time after which common servers close an idle connection: two seconds in gunicorn, five in
/// Node and uvicorn. A call that met such a close would have an unknown outcome.
const REUSE_WITHIN: Duration = Duration::from_millis(1500);
/// The most of an answer's head, and of a body that is not being passed on, that hyper holds.
const BUFFER_BYTES: usize = 128 << 10;

pub struct UpstreamPool {
    pub connector: Arc<Connector>,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// With the time of each one's last use, oldest first.
    connections: Vec<(Box<UpstreamConnection>, Instant)>,
    is_swept: bool,
}

struct UpstreamConnection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// None once it has closed.
    driver: Option<http1::Connection<Box<dyn Transport>, Full<Bytes>>>,
}

pub enum SendError {
    /// No byte of the request was written.
    Unsent(ConnectError),
    Broken(hyper::Error),
}

/// Its connection is used again if it is read to its end, and is otherwise closed.
pub struct ServerBody {
    body: Incoming,
    connection: Option<Box<UpstreamConnection>>,
    pool: Arc<UpstreamPool>,
}

impl UpstreamConnection {
    fn drive(&mut self, task: &mut Context<'_>) {
        // An error also reaches the request or the body that it concerns.
        if self.driver.as_mut().is_some_and(|driver| Pin::new(driver).poll(task).is_ready()) {
            self.driver = None;
        }
    }
}

impl UpstreamPool {
    pub fn new(connector: Arc<Connector>) -> Arc<Self> {
        Arc::new(Self { connector, idle: Mutex::default() })
    }

    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<ServerBody>, SendError> {
        loop {
            let reused = poll_fn(|task| Poll::Ready(self.take(task))).await;
            let is_reused = reused.is_some();
            let mut connection = match reused {
                Some(connection) => connection,
                None => Box::pin(self.connect()).await.map_err(SendError::Unsent)?,
            };
            let mut answer = pin!(connection.sender.try_send_request(request));
            let answer = poll_fn(|task| {
                connection.drive(task);
                answer.as_mut().poll(task)
            });
            let mut error = match answer.await {
                Ok(response) => {
                    let (connection, pool) = (Some(connection), Arc::clone(self));
                    return Ok(response.map(|body| ServerBody { body, connection, pool }));
                }
                Err(error) => error,
            };
            request = match error.take_message() {
                Some(unwritten) if is_reused => unwritten,
                Some(_) => return Err(SendError::Unsent(error.into_error().into())),
                None => return Err(SendError::Broken(error.into_error())),
            };
        }
    }

    async fn connect(&self) -> Result<Box<UpstreamConnection>, ConnectError> {
        let transport = self.connector.connect().await?;
        let (sender, driver) =
            http1::Builder::new().max_buf_size(BUFFER_BYTES).handshake(transport).await?;
        Ok(Box::new(UpstreamConnection { sender, driver: Some(driver) }))
    }

    /// The connection that was used last, of those that the server has not closed.
    fn take(&self, task: &mut Context<'_>) -> Option<Box<UpstreamConnection>> {
        loop {
            let (mut connection, used) = self.idle.lock().unwrap().connections.pop()?;
            connection.drive(task);
            if connection.sender.is_ready() && used.elapsed() < REUSE_WITHIN {
                return Some(connection);
            }
        }
    }

    fn keep(self: &Arc<Self>, connection: Box<UpstreamConnection>) {
        let mut idle = self.idle.lock().unwrap();
        idle.connections.push((connection, Instant::now()));
        if !std::mem::replace(&mut idle.is_swept, true) {
            tokio::spawn(Arc::clone(self).sweep());
        }
    }

    /// Closes those that are too old, until there are none.
    async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(REUSE_WITHIN).await;
            let mut idle = self.idle.lock().unwrap();
            idle.connections.retain(|(_, used)| used.elapsed() < REUSE_WITHIN);
            idle.is_swept = !idle.connections.is_empty();
            if !idle.is_swept {
                return;
            }
        }
    }
}

impl ServerBody {
    /// How many bytes are still to come, if the server has said.
    pub fn remaining(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    /// Nothing is lost if this future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, hyper::Error> {
        poll_fn(|task| self.poll_chunk(task)).await
    }

    fn poll_chunk(&mut self, task: &mut Context<'_>) -> Poll<Result<Option<Bytes>, hyper::Error>> {
        while let Some(connection) = &mut self.connection {
            let mut frame = Pin::new(&mut self.body).poll_frame(task);
            if frame.is_pending() {
                connection.drive(task);
                frame = Pin::new(&mut self.body).poll_frame(task);
            }
            match ready!(frame).transpose()?.map(|frame| frame.into_data()) {
                Some(Ok(chunk)) => return Poll::Ready(Ok(Some(chunk))),
                Some(Err(_trailers)) => {}
                None => self.connection.take().into_iter().for_each(|ended| self.pool.keep(ended)),
            }
        }
        Poll::Ready(Ok(None))
    }
}
