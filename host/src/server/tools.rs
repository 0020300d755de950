//! What one server is known to offer, and when it must be asked again.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use argwall_core::admit::Mode;
use hashlink::LruCache;

use super::{Audience, Catalog, Pager, Snapshot};
use crate::store::lock;

/// How many audiences' lists are remembered. One that is forgotten is asked for again.
const MOST_AUDIENCES: usize = 4096;
/// After a search for an unknown name has found nothing new, the next waits this long, and this many
/// times what the search took. So a model that invents names costs a server 1% of its time at most.
const LEAST_SEARCH_GAP: Duration = Duration::from_secs(1);
const SEARCH_GAP_FACTOR: u32 = 100;

/// The latest tools of one server, for each [`Audience`].
///
/// ```
/// use argwall::server::{Catalog, ResolvedCaller, ServerTools};
/// use argwall::{Call, Entry, Gate, Policy};
///
/// let tools = ServerTools::new(Catalog::new(Gate::new(Policy::default())?));
/// let caller = ResolvedCaller::local();
/// let list = |_cursor: Option<&str>| br#"{"tools": [{"name": "ping", "inputSchema": {}}]}"#;
///
/// let snapshot = tools.for_call(caller.audience(), "ping").unwrap_or_else(|| {
///     let (mut pager, mut cursor) = (tools.pager(), None);
///     while let Some(next) = pager.feed(list(cursor.as_deref())) {
///         cursor = Some(next);
///     }
///     tools.learn(caller.audience(), pager, &[])
/// });
/// let call = Call { caller: caller.claims(), ..Call::new("ping", "{}") };
/// assert!(matches!(snapshot.start(call), Entry::Done(Ok(_))));
/// # Ok::<(), argwall::CompileError>(())
/// ```
#[derive(Debug)]
pub struct ServerTools {
    catalog: Catalog,
    state: Mutex<KnownLists>,
}

#[derive(Debug)]
struct KnownLists {
    /// How many changes the server has announced.
    changes: u64,
    lists: LruCache<Audience, KnownList>,
}

#[derive(Debug)]
struct KnownList {
    snapshot: Snapshot,
    changes: u64,
    started: Instant,
    expires: Option<Instant>,
    /// A call has named a tool that it lacks, so the next reading is a search.
    is_lacking: bool,
    next_search: Instant,
}

impl ServerTools {
    /// For a server whose tools are not known yet.
    pub fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            state: Mutex::new(KnownLists { changes: 0, lists: LruCache::new(MOST_AUDIENCES) }),
        }
    }

    /// The catalog that compiles them.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// A snapshot with no tools, for a call whose own tool could not be found out. It refuses the call,
    /// and logs `cause`, unless the call is only observed.
    pub fn without_tools(&self, cause: &str) -> Snapshot {
        self.catalog.without_tools(cause)
    }

    /// Whether the policy only observes the tool called `name`, or with none every tool.
    pub fn observes(&self, name: Option<&str>) -> bool {
        let gate = self.catalog.gate();
        let policy = &gate.guard_builder().policy;
        let is_observed = |name| policy.for_tool(name).is_ok_and(|tool| tool.mode == Mode::Observe);
        name.map_or_else(|| policy.observes_everything(), is_observed)
    }

    /// Notes that the server's tools have changed.
    pub fn invalidate(&self) {
        lock(&self.state).changes += 1;
    }

    /// The latest snapshot, unless the list must be read first: it never was, the server or the policy
    /// has changed since, or its `ttlMs` has passed.
    #[inline]
    pub fn current(&self, audience: Audience) -> Option<Snapshot> {
        self.current_if(audience, |_| true)
    }

    /// [`current`](Self::current), for a call to `name` on a server that may add a tool unannounced.
    /// An unknown name has the list read again, unless that has just been tried in vain.
    #[inline]
    pub fn for_call(&self, audience: Audience, name: &str) -> Option<Snapshot> {
        self.current_if(audience, |list| {
            let must_search = !list.snapshot.has_tool(name) && Instant::now() >= list.next_search;
            list.is_lacking |= must_search;
            !must_search
        })
    }

    fn current_if(
        &self,
        audience: Audience,
        will_do: impl FnOnce(&mut KnownList) -> bool,
    ) -> Option<Snapshot> {
        let mut state = lock(&self.state);
        let changes = state.changes;
        let list = state.lists.get_mut(&audience).filter(|list| list.changes == changes)?;
        let is_fresh = list.expires.is_none_or(|expires| Instant::now() < expires);
        let snapshot = (is_fresh && will_do(list)).then(|| list.snapshot.clone());
        drop(state);
        snapshot.filter(|snapshot| self.catalog.is_current(snapshot))
    }

    /// Starts on a reading of the list.
    pub fn pager(&self) -> Pager {
        let mut pager = Pager::new();
        pager.changes = lock(&self.state).changes;
        pager
    }

    /// Takes the list that `pager` has read for `audience`. It compiles a list that is new, which for
    /// thousands of tools belongs off an event loop.
    ///
    /// `registered` names the tools that the server has but may not have listed, if the adapter can tell.
    /// If the reading failed, that is logged, and the last list stands unless the server has announced a
    /// change. With none, the snapshot has no tools.
    pub fn learn(&self, audience: Audience, pager: Pager, registered: &[&str]) -> Snapshot {
        let (changes, started, ttl) = (pager.changes, pager.started, pager.ttl);
        let before = lock(&self.state).lists.get(&audience).map(|list| list.snapshot.clone());
        let text = match pager.finish() {
            Ok(text) => text,
            Err(cause) => return self.without_list(audience, &cause),
        };
        let took = started.elapsed();
        let snapshot = self.catalog.offer(&text, before.as_ref(), registered);
        let now = Instant::now();
        let mut state = lock(&self.state);
        let last = state.lists.get(&audience);
        // Readings can overtake each other.
        if last.is_some_and(|last| last.started > started) {
            return snapshot;
        }
        let text_of = |snapshot: &Snapshot| snapshot.tools().map(|tools| tools.text().clone());
        let next_search = match last.filter(|last| text_of(&last.snapshot) == text_of(&snapshot)) {
            Some(last) if last.is_lacking => now + (took * SEARCH_GAP_FACTOR).max(LEAST_SEARCH_GAP),
            Some(last) => last.next_search,
            None => now,
        };
        let expires = ttl.and_then(|ttl| now.checked_add(ttl));
        let list = KnownList {
            snapshot: snapshot.clone(),
            changes,
            started,
            expires,
            is_lacking: false,
            next_search,
        };
        state.lists.insert(audience, list);
        snapshot
    }

    #[cold]
    fn without_list(&self, audience: Audience, cause: &str) -> Snapshot {
        let cause = format!(
            "cannot list the server's tools: {}",
            &cause[..cause.floor_char_boundary(4096)]
        );
        self.catalog.gate().log_fault("", &cause);
        let mut state = lock(&self.state);
        let changes = state.changes;
        let last = state.lists.get(&audience).filter(|list| list.changes == changes);
        let last = last.map(|list| list.snapshot.clone());
        drop(state);
        // It is compiled again, since the policy may have changed.
        let again = last.and_then(|last| {
            let registered: Vec<_> = last.unlisted_names().collect();
            Some(self.catalog.offer(last.tools()?.text(), None, &registered))
        });
        again.unwrap_or_else(|| self.catalog.without_tools(&cause))
    }
}
