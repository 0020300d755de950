//! What all connections share.

use std::sync::Arc;
use std::time::Duration;

use argwall::server::ResolvedCaller;
use tokio::sync::{Semaphore, watch};

use super::origin::Origins;
use super::sessions::Sessions;
use super::tokens::TokenCheck;
use crate::proxy::relay::Relay;
use crate::proxy::remote::Remote;

/// The most that the bodies of all requests under way may add up to, unless one alone may be more.
const MOST_BODIES_BYTES: usize = 512 << 20;

pub struct HttpOptions {
    pub tokens: Option<Arc<TokenCheck>>,
    /// With no token checks, the JSON of the claims of every caller.
    pub given_claims: Option<Box<[u8]>>,
    pub origins: Origins,
    pub most_body_bytes: usize,
    pub most_connections: u32,
    pub idle_timeout: Duration,
    pub grace: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Serving,
    /// No new requests are taken, and streams that answer none are ended.
    Finishing,
    /// Requests that are still open are given up on.
    Stopping,
}

/// Clones share everything.
#[derive(Clone)]
pub struct Service {
    pub relay: Arc<Relay>,
    pub remote: Arc<Remote>,
    pub options: Arc<HttpOptions>,
    /// With no token checks, the caller of a request that has no session.
    pub anonymous: ResolvedCaller,
    pub sessions: Arc<Sessions>,
    pub phase: watch::Sender<Phase>,
    pub exchanges: Arc<Semaphore>,
    pub body_bytes: Arc<Semaphore>,
}

impl HttpOptions {
    /// One for each connection, and as many again that go on after their clients have gone.
    pub fn most_exchanges(&self) -> u32 {
        2 * self.most_connections
    }
}

impl Service {
    pub fn new(relay: Arc<Relay>, remote: Remote, options: HttpOptions) -> Self {
        let given = options.given_claims.as_deref();
        let credentials =
            argwall::server::Credentials { is_remote: true, given, ..Default::default() };
        Self {
            relay,
            remote: Arc::new(remote),
            anonymous: ResolvedCaller::of(&credentials),
            sessions: Arc::new(Sessions::new()),
            phase: watch::Sender::new(Phase::Serving),
            exchanges: Arc::new(Semaphore::new(options.most_exchanges() as usize)),
            body_bytes: Arc::new(Semaphore::new(MOST_BODIES_BYTES.max(options.most_body_bytes))),
            options: Arc::new(options),
        }
    }

    pub async fn reached(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }
}
