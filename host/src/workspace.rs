//! Workspaces, kept by each thread between checks so that a warm check allocates nothing.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use argwall_core::fast::Scratch;
use argwall_core::message::MESSAGE_BYTES;
use argwall_core::{Buffer, Parked};

/// How many idle workspaces a thread keeps, whatever their size.
const KEPT: usize = 4;
/// It keeps more, up to so many and so many words in all. A running call holds its workspace, and
/// clearing a new one takes far longer than a check.
const MOST_KEPT: usize = 64;
const MOST_KEPT_WORDS: usize = 8 << 20;
/// A workspace of more words than this is let go once it has long been far too large.
const LARGE: usize = 1 << 20;
const SMALL_USES_BEFORE_SHRINKING: u32 = 256;

pub(crate) struct Workspace {
    pub(crate) memory: Vec<u32>,
    /// The check that `memory` holds, if any.
    pub(crate) parked: Option<Parked>,
    message: [u8; MESSAGE_BYTES],
    message_length: usize,
    small_uses: u32,
}

thread_local! {
    #[allow(clippy::vec_box, reason = "a workspace moves in and out, and must do so cheaply")]
    static IDLE: RefCell<Vec<Box<Workspace>>> = const { RefCell::new(Vec::new()) };
}

impl Workspace {
    pub(crate) fn message(&self) -> &str {
        str::from_utf8(&self.message[..self.message_length]).unwrap_or_default()
    }

    /// Replaces the message. `write` is also given the memory, which it may need to read.
    pub(crate) fn write_message(&mut self, write: impl FnOnce(&[u32], &mut Buffer<'_>)) {
        let mut out = Buffer::new(&mut self.message);
        write(&self.memory, &mut out);
        self.message_length = out.finish().map_or(0, <[u8]>::len);
    }

    /// Keeps the check that `run` gives, if any, with the message that it wrote.
    #[inline]
    pub(crate) fn check_with_message(
        &mut self,
        run: impl FnOnce(&mut [u32], &mut Buffer<'_>) -> Option<Parked>,
    ) -> bool {
        let mut out = Buffer::new(&mut self.message);
        self.parked = run(&mut self.memory, &mut out);
        self.message_length = out.finish().map_or(0, <[u8]>::len);
        self.parked.is_some()
    }

    /// Adds to the message, if all of the addition fits.
    pub(crate) fn extend_message(&mut self, write: impl FnOnce(&mut Buffer<'_>)) {
        let mut out = Buffer::new(&mut self.message[self.message_length..]);
        write(&mut out);
        self.message_length += out.finish().map_or(0, <[u8]>::len);
    }
}

/// A workspace that goes back to the pool of the thread that drops it.
pub(crate) struct PooledWorkspace(Option<Box<Workspace>>);

impl PooledWorkspace {
    #[inline]
    pub(crate) fn new(words: usize) -> Self {
        let idle = IDLE.try_with(|idle| idle.borrow_mut().pop()).ok().flatten();
        let mut workspace = idle.unwrap_or_else(|| {
            Box::new(Workspace {
                memory: Vec::new(),
                parked: None,
                message: [0; _],
                message_length: 0,
                small_uses: 0,
            })
        });
        let held = workspace.memory.len();
        workspace.small_uses =
            if held > LARGE && words < held / 16 { workspace.small_uses + 1 } else { 0 };
        if held < words || workspace.small_uses > SMALL_USES_BEFORE_SHRINKING {
            // Fresh zeros, not a resize: pages that the check never touches then cost nothing.
            workspace.memory = Vec::new();
            workspace.memory = vec![0; words + words / 4];
        }
        (workspace.parked, workspace.message_length) = (None, 0);
        Self(Some(workspace))
    }
}

/// A lease that is taken only if the one-pass check asks for memory.
#[derive(Default)]
pub struct LazyLease(ManuallyDrop<Option<PooledWorkspace>>);

impl Drop for LazyLease {
    /// Inlined even where the build is for size, since there is hardly ever a lease.
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(lease) = self.0.take() {
            drop(lease);
        }
    }
}

impl Scratch for LazyLease {
    fn lend(&mut self, words: usize) -> &mut [u32] {
        // A request grows only when nothing is kept in what was lent before.
        self.0.take_if(|lease| lease.memory.len() < words);
        &mut self.0.get_or_insert_with(|| PooledWorkspace::new(words)).memory
    }
}

impl Deref for PooledWorkspace {
    type Target = Workspace;

    #[inline]
    fn deref(&self) -> &Workspace {
        self.0.as_ref().expect("only `drop` empties a lease")
    }
}

impl DerefMut for PooledWorkspace {
    #[inline]
    fn deref_mut(&mut self) -> &mut Workspace {
        self.0.as_mut().expect("only `drop` empties a lease")
    }
}

impl Drop for PooledWorkspace {
    #[inline]
    fn drop(&mut self) {
        // A thread that is ending has no pool, and the workspace is simply freed.
        _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            let words = || idle.iter().chain(&self.0).map(|it| it.memory.len()).sum::<usize>();
            if idle.len() < KEPT || idle.len() < MOST_KEPT && words() <= MOST_KEPT_WORDS {
                idle.extend(self.0.take());
            }
        });
    }
}
