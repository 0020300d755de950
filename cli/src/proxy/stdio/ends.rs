//! The client's pipe and the server's input, as the threads and tasks of the transport share them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Waker};
use std::time::Duration;
use std::{io, panic, thread};

use argwall::server::jsonrpc::RequestId;
use argwall::server::{Audience, ResolvedCaller, Snapshot};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::batches::{BatchAnswers, Batches};
use super::lines::LineWriter;
use crate::proxy::relay::{ClientContext, NoAnswer, OpenRequest, OwnRequests, Relay, Side};
use crate::server::process::SIGTERM;

/// Compiling a deep schema needs as much stack as on a main thread.
pub const STACK_BYTES: usize = 8 << 20;
const EXPIRY_GAP: Duration = Duration::from_millis(200);

/// What the main thread hears of.
pub enum LifeEvent {
    /// The client's input ended, or a pipe to either side broke.
    Hangup,
    Signal(i32),
    OutputEnded,
    Exited(u8),
    /// The last answers are written.
    Answered,
}

/// Where messages for the server go. Dropping it tells the server that there will be no more.
pub trait ServerInput: Send {
    /// Waits until there is room, and says whether the message was taken. `tools` has the tool, if it is
    /// a call.
    fn send(&mut self, message: &[u8], tools: Option<&Snapshot>) -> bool;
}

pub struct Ends {
    pub relay: Arc<Relay>,
    pub context: ClientContext,
    pub most_line_bytes: u64,
    pub client: Mutex<LineWriter<io::Stdout>>,
    pub server: Mutex<Option<Box<dyn ServerInput>>>,
    pub batches: Batches,
    /// Held by a call from its arrival until it is sent, so that none overtakes one that waits for the tools.
    pub call_order: tokio::sync::Mutex<()>,
    /// How many messages have been read, and not yet dealt with.
    unfinished: AtomicUsize,
    events: Sender<LifeEvent>,
}

struct StdioLink(Weak<Ends>);

impl OwnRequests for StdioLink {
    fn tell_client<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, bool> {
        Box::pin(
            async move { self.0.upgrade().map(|ends| ends.write_to_client(message)).is_some() },
        )
    }

    fn ask_server<'a>(
        &'a self,
        id: &'a RequestId,
        request: &'a [u8],
        tools: Option<&'a Snapshot>,
    ) -> BoxFuture<'a, Result<Bytes, NoAnswer>> {
        Box::pin(async move {
            let ends = self.0.upgrade().ok_or(NoAnswer::SERVER_GONE)?;
            let response = ends.context.conversation.own_response(Side::Server, id);
            ends.to_server_if(request, tools, || true);
            response.await.ok_or(NoAnswer::SERVER_GONE)
        })
    }
}

impl Ends {
    pub fn new(
        relay: Arc<Relay>,
        caller: ResolvedCaller,
        most_line_bytes: u64,
        events: Sender<LifeEvent>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|ends| Self {
            relay,
            context: ClientContext {
                conversation: Arc::default(),
                caller,
                audience: Audience::EVERYONE,
                link: Arc::new(StdioLink(ends.clone())),
            },
            most_line_bytes,
            client: Mutex::new(LineWriter::new(io::stdout())),
            server: Mutex::default(),
            batches: Batches::default(),
            call_order: Default::default(),
            unfinished: AtomicUsize::new(0),
            events,
        })
    }

    pub fn tell(&self, event: LifeEvent) {
        let _ = self.events.send(event);
    }

    /// If the thread panics the proxy shuts down, rather than leave the client waiting.
    pub fn spawn_thread(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let (ends, runtime) = (Arc::clone(self), Handle::current());
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let _inside = runtime.enter();
            if panic::catch_unwind(panic::AssertUnwindSafe(|| work(&ends))).is_err() {
                ends.tell(LifeEvent::Signal(SIGTERM));
            }
        });
        thread.expect("a thread can be started");
    }

    /// Does `work` on this thread until it first has to wait, and from then on in the runtime.
    pub fn run(self: &Arc<Self>, work: impl Future<Output = ()> + Send + 'static) {
        self.unfinished.fetch_add(1, SeqCst);
        let mut work = Box::pin(work);
        if work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            self.unfinished.fetch_sub(1, SeqCst);
            return;
        }
        let ends = Arc::clone(self);
        tokio::spawn(async move {
            if panic::AssertUnwindSafe(work).catch_unwind().await.is_err() {
                ends.tell(LifeEvent::Signal(SIGTERM));
            }
            ends.unfinished.fetch_sub(1, SeqCst);
        });
    }

    pub fn has_unfinished_work(&self) -> bool {
        self.unfinished.load(SeqCst) > 0
    }

    /// Whether the proxy may yet have something to send the server.
    pub fn needs_server(&self) -> bool {
        // In this order, since a request leaves the conversation only once its answer counts as work.
        self.context.conversation.needs_server() || self.has_unfinished_work()
    }

    /// Sends a message, or keeps it for the batch that awaits it.
    pub fn to_client(&self, message: &[u8]) {
        match self.batches.awaiting(message) {
            Some(batch) => {
                batch.add(message);
                self.release(batch);
            }
            None => self.write_to_client(message),
        }
    }

    pub fn write_to_client(&self, message: &[u8]) {
        if !block_in_place(|| self.client.lock().unwrap().send(message)) {
            self.tell(LifeEvent::Hangup);
        }
    }

    pub fn release(&self, batch: BatchAnswers) {
        if let Some(answers) = batch.release() {
            self.write_to_client(&answers);
        }
    }

    /// Never on the thread that reads the server, which may be blocked until its output is read.
    pub fn to_server(&self, message: &[u8]) {
        self.to_server_if(message, None, || true);
    }

    /// Nothing else is sent between `is_due` and the message, so a cancellation cannot overtake its call.
    pub fn to_server_if(
        &self,
        message: &[u8],
        tools: Option<&Snapshot>,
        is_due: impl FnOnce() -> bool,
    ) {
        block_in_place(|| {
            let mut server = self.server.lock().unwrap();
            if is_due() && !server.as_mut().is_some_and(|server| server.send(message, tools)) {
                self.tell(LifeEvent::Hangup);
            }
        });
    }

    /// Checks a message from the server, and passes on what is left of it.
    pub fn pass_from_server(self: &Arc<Self>, message: &[u8]) {
        let (ends, message) = (Arc::clone(self), message.to_vec());
        self.run(async move {
            let take = |id: &RequestId| ends.context.conversation.take(id, OpenRequest::is_sent);
            let delivery = ends.relay.check(&ends.context, &message, take).await;
            if let Some(text) = delivery.text(&message) {
                ends.to_client(text);
            }
        });
    }

    pub async fn announce_changes(self: Arc<Self>) {
        let (mut changes, conversation) = (self.relay.policy_changes(), &self.context.conversation);
        while changes.changed().await.is_ok() {
            // A client that has had no answer yet is still in its handshake.
            if conversation.progress() > 0 || conversation.has_subscriptions() {
                conversation
                    .change_notifications()
                    .iter()
                    .for_each(|message| self.write_to_client(message));
            }
        }
    }

    pub async fn expire_requests(self: Arc<Self>) {
        loop {
            tokio::time::sleep(EXPIRY_GAP).await;
            for request in self.context.conversation.take_overdue() {
                if let Some(answer) = self.relay.abandon(request, &NoAnswer::TOO_LATE).await {
                    self.to_client(&answer);
                }
            }
        }
    }
}
