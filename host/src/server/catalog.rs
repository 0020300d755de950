//! A policy, its state, and the lists of tools that have been compiled under it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::cache::Cache;
use super::snapshot::Snapshot;
use super::tasks::Tasks;
use crate::policy_file::PolicyFile;
use crate::raw_json::{member, string};
use crate::served::{OfferedTools, ServedTools};
use crate::store::lock;
use crate::{CompileError, Gate};

/// How much text of tools stays compiled while no server lists it.
const MOST_BYTES: usize = 16 << 20;

/// What all the servers under one policy share. Clones share it too, and any thread may use one.
///
/// A list of tools is compiled once, however many ask for it and whenever they do. If the policy
/// is a file, a change to it is taken up within two seconds.
#[derive(Clone)]
pub struct Catalog(Arc<CatalogState>);

struct CatalogState {
    current: Mutex<Arc<Version>>,
    file: Option<Mutex<PolicyFile>>,
    history: Mutex<OfferedTools>,
    /// What a server listed last, for a changed policy to be tried on.
    latest: Mutex<Option<Snapshot>>,
    tasks: Tasks,
}

/// The catalog under one text of the policy.
struct Version {
    number: u64,
    gate: Gate,
    lists: Mutex<Cache<Arc<[u8]>, Compilation>>,
}

/// Empty until the first who asked has compiled the list.
type Compilation = Arc<OnceLock<Arc<ServedTools>>>;

impl Version {
    fn new(number: u64, gate: Gate) -> Arc<Self> {
        Arc::new(Self { number, gate, lists: Mutex::new(Cache::new(MOST_BYTES)) })
    }

    /// Those who ask for a list that is being compiled wait for it.
    fn compiled(&self, text: &[u8]) -> Arc<ServedTools> {
        let mut lists = lock(&self.lists);
        let mut shared_text = None;
        let slot = lists.get(text).cloned().unwrap_or_else(|| {
            let slot = Arc::<OnceLock<_>>::default();
            lists.insert(
                shared_text.insert(Arc::<[u8]>::from(text)).clone(),
                slot.clone(),
                text.len(),
            );
            slot
        });
        drop(lists);
        let text = || shared_text.unwrap_or_else(|| text.into());
        slot.get_or_init(|| Arc::new(ServedTools::compile(self.gate.guard_builder(), text())))
            .clone()
    }
}

impl Catalog {
    /// How often an adapter polls its [`PolicyWatch`](super::PolicyWatch).
    pub const POLL_GAP: Duration = Duration::from_millis(500);

    /// A catalog with the policy, store and events of `gate`. The gate's own tools play no part.
    pub fn new(gate: Gate) -> Self {
        let file = PolicyFile::of(&gate.guard_builder().policy).map(Mutex::new);
        let current = Mutex::new(Version::new(0, gate));
        Self(Arc::new(CatalogState {
            current,
            file,
            history: Mutex::default(),
            latest: Mutex::default(),
            tasks: Tasks::new(),
        }))
    }

    fn current(&self) -> Arc<Version> {
        lock(&self.0.current).clone()
    }

    /// The gate, for its counters and its store.
    pub fn gate(&self) -> Gate {
        self.current().gate.clone()
    }

    /// The tasks that calls have started.
    pub fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    /// Whether the policy is a file, and so may change.
    pub fn has_policy_file(&self) -> bool {
        self.0.file.is_some()
    }

    /// Whether clients are to be told, as a capability and then by notifications, that the list changes
    /// with the policy's file. They are not while it only observes.
    pub fn may_change_lists(&self) -> bool {
        self.has_policy_file() && !self.observes_everything()
    }

    /// Whether the policy only observes, so that no message at all may be changed or held back.
    pub fn observes_everything(&self) -> bool {
        self.current().gate.guard_builder().policy.observes_everything()
    }

    /// Takes up a changed policy file, and gives the number of changes so far. The file is looked at
    /// no more than four times a second, so this is cheap.
    /// Every call does this, and so does a [`PolicyWatch`](super::PolicyWatch).
    pub fn policy_version(&self) -> u64 {
        let Some(file) = &self.0.file else { return 0 };
        let mut file = lock(file);
        let current = self.current();
        let reloaded = file.poll(|policy| {
            let next = Version::new(current.number + 1, current.gate.with_policy(policy)?);
            self.require_fit(&current, &next).map(|()| next)
        });
        let (mut number, gate) = (current.number, &current.gate);
        if let Some(Ok(next)) = &reloaded {
            (number, *lock(&self.0.current)) = (next.number, next.clone());
        }
        drop(file);
        match reloaded {
            Some(Ok(next)) => next.gate.log_reload(),
            Some(Err(error)) => gate.log_fault(
                "",
                &format_args!(
                    "the policy in force stays, because its file cannot be used: {error}"
                ),
            ),
            None => {}
        }
        number
    }

    /// Fails if an edit has brought in a part that does not fit the tools. It may be a slip in a part that
    /// did fit, and taking it up would then drop that part.
    fn require_fit(&self, current: &Version, next: &Version) -> Result<(), CompileError> {
        let latest = lock(&self.0.latest).clone();
        let Some((latest, tools)) =
            latest.as_ref().and_then(|latest| Some((latest, latest.tools()?)))
        else {
            return Ok(());
        };
        let registered: Vec<_> = latest.unlisted_names().collect();
        let [old, new] = [current, next].map(|version| {
            let tools = version.compiled(tools.text());
            lock(&self.0.history).mistakes(&tools, &registered)
        });
        CompileError::unless_empty(
            new.into_iter().filter(|new| old.iter().all(|old| old.message() != new.message())),
        )
    }

    /// The snapshot of the JSON array `text`, which a caller is offered in place of `before`.
    pub(super) fn offer(
        &self,
        text: &[u8],
        before: Option<&Snapshot>,
        registered: &[&str],
    ) -> Snapshot {
        let snapshot = self.snapshot(text, registered, |history, tools| {
            history.offer(tools, before.and_then(Snapshot::tools));
        });
        *lock(&self.0.latest) = Some(snapshot.clone());
        snapshot
    }

    /// `snapshot`, if it has the very tool whose JSON is `entry`; or else one of that tool alone.
    ///
    /// It is for a server that can say which tool a call would run: one that it does not list, one of
    /// several versions, or one that differs between the servers of one factory. It may compile, which
    /// [`Snapshot::has_entry`] tells beforehand.
    pub fn with_tool(&self, snapshot: &Snapshot, entry: &[u8]) -> Snapshot {
        let name = member(entry, "name").and_then(string).unwrap_or_default();
        if snapshot.has_entry(&name, entry) {
            return snapshot.clone();
        }
        snapshot.variant(entry, || {
            let others: Vec<_> = snapshot.known_names().collect();
            self.snapshot(&[b"[", entry, b"]"].concat(), &others, |_, _| {})
        })
    }

    fn snapshot(
        &self,
        text: &[u8],
        registered: &[&str],
        note: impl FnOnce(&mut OfferedTools, &ServedTools),
    ) -> Snapshot {
        self.policy_version();
        let version = self.current();
        let tools = version.compiled(text);
        let mut history = lock(&self.0.history);
        note(&mut history, &tools);
        let (assessment, revision) = (history.assess(&tools, registered), history.revision);
        drop(history);
        for (tool, fault) in &assessment.faults {
            version.gate.log_fault(tool, fault);
        }
        let is_holding = assessment.held.iter().any(|misfit| !misfit.suspects.is_empty());
        let guard = tools.guard(version.gate.guard_builder(), assessment.held);
        let unlisted = registered.iter().filter(|name| tools.entry(name).is_none());
        let unlisted = unlisted.map(|&name| name.into()).collect();
        Snapshot::new(
            version.gate.clone(),
            guard,
            Some(tools),
            unlisted,
            (version.number, is_holding.then_some(revision)),
        )
    }

    /// A snapshot that has no tools, for `cause`, and so lets no call through unless it is observed.
    pub(super) fn without_tools(&self, cause: &str) -> Snapshot {
        let Version { number, gate, .. } = &*self.current();
        Snapshot::new(
            gate.clone(),
            Err(CompileError::new(cause)),
            None,
            Vec::new(),
            (*number, None),
        )
    }

    /// Whether the same list would still give the same snapshot.
    pub(super) fn is_current(&self, snapshot: &Snapshot) -> bool {
        let (version, held_at) = snapshot.made_at();
        version == self.policy_version()
            && held_at.is_none_or(|revision| revision == lock(&self.0.history).revision)
    }
}

impl std::fmt::Debug for Catalog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Catalog").field(&self.gate()).finish()
    }
}
