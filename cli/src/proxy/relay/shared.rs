//! What all of the proxy's clients share.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use argwall::Level;
use argwall::server::jsonrpc::RequestId;
use argwall::server::{Audience, Catalog, ServerTools, Snapshot};
use hashlink::LruCache;
use tokio::sync::{Semaphore, watch};
use tokio::task::block_in_place;

use super::context::NoAnswer;
use crate::proxy::log::Log;

/// Each wait for the store holds a thread. A runtime has 512, and other calls need the rest.
const MOST_STORE_WAITS: usize = 256;
/// Further calls wait their turn.
const MOST_APPROVER_RUNS: usize = 64;
/// How many audiences' latest readings are remembered.
const MOST_READINGS: usize = 4096;
/// How many sessions' and tasks' owners are remembered.
const MOST_OWNED: usize = 1 << 17;

pub struct RelayOptions {
    /// How long the server has to answer a request of the proxy's own.
    pub timeout: Duration,
    /// How long a list is trusted, if the server's announcements may not be heard.
    pub list_lifetime: Option<Duration>,
    pub serves_http: bool,
    /// The program that approves calls.
    pub approver: Option<PathBuf>,
}

pub struct Relay {
    pub log: Arc<Log>,
    pub timeout: Duration,
    pub(super) list_lifetime: Option<Duration>,
    pub(super) serves_http: bool,
    /// Over HTTP, the note of each fact that `owners` keeps, by the fact's name.
    pub(super) owners: Option<Mutex<LruCache<String, Box<str>>>>,
    pub(super) tools: ServerTools,
    /// The latest reading for each audience, and when it began.
    pub(super) readings: Mutex<LruCache<Audience, (SharedReading, Instant)>>,
    pub(super) policy_changes: watch::Sender<()>,
    pub(super) approver: Option<PathBuf>,
    pub(super) approver_runs: Semaphore,
    store_waits: Semaphore,
    own_ids: (String, RandomState, AtomicU64),
}

/// It has a value once the reading has ended.
pub(super) type SharedReading = watch::Receiver<Option<ListReading>>;

/// How a reading of the server's tools ended.
#[derive(Clone)]
pub(super) struct ListReading {
    pub(super) snapshot: Snapshot,
    pub(super) failure: Option<NoAnswer>,
    pub(super) ended: Instant,
}

impl Relay {
    pub fn new(catalog: Catalog, log: Arc<Log>, options: RelayOptions) -> Self {
        let RelayOptions { timeout, list_lifetime, serves_http, approver } = options;
        let keys = RandomState::new();
        Self {
            log,
            timeout,
            list_lifetime,
            serves_http,
            owners: serves_http.then(|| Mutex::new(LruCache::new(MOST_OWNED))),
            tools: ServerTools::new(catalog),
            readings: Mutex::new(LruCache::new(MOST_READINGS)),
            policy_changes: watch::Sender::new(()),
            approver,
            approver_runs: Semaphore::new(MOST_APPROVER_RUNS),
            store_waits: Semaphore::new(MOST_STORE_WAITS),
            own_ids: (
                format!("argwall-{:08x}-", keys.hash_one("") as u32),
                keys,
                AtomicU64::new(0),
            ),
        }
    }

    pub fn catalog(&self) -> &Catalog {
        self.tools.catalog()
    }

    /// Whether nothing that either side sends may be changed or held back.
    pub fn only_observes(&self) -> bool {
        self.catalog().observes_everything()
    }

    /// Logs a message that breaks the protocol. Says whether it is to be stopped, too.
    pub fn objects_to(&self, fault: &str) -> bool {
        self.log.note(Level::Warn, "bad_message", fault);
        !self.only_observes()
    }

    /// Does `work` without holding up other tasks, if it may wait for a disk or a network.
    pub async fn with_store<T>(&self, may_block: bool, work: impl FnOnce() -> T) -> T {
        if !may_block {
            return work();
        }
        let _place = self.store_waits.acquire().await;
        block_in_place(work)
    }

    /// A request of the proxy's own, under an id that neither side uses or can guess.
    pub(super) fn own_request(&self, method: &str, params: &[u8]) -> (RequestId, Vec<u8>) {
        let (prefix, keys, count) = &self.own_ids;
        let id = format!("{prefix}{:016x}", keys.hash_one(count.fetch_add(1, Relaxed)));
        let head = format!(r#"{{"jsonrpc":"2.0","id":"{id}","method":"{method}","params":"#);
        (RequestId::Text(id.into()), [head.as_bytes(), params, b"}"].concat())
    }

    pub fn is_own(&self, id: &RequestId) -> bool {
        matches!(id, RequestId::Text(text) if text.starts_with(&self.own_ids.0))
    }
}
