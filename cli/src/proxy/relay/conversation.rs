//! One space of request ids: a client on stdio, a session, or a POST that has no session.
//!
//! Whoever takes a request out answers it, so each is answered once. All of the client's requests are
//! here, not only calls: if a `ping` could share a call's id, its answer would be stored as the call's
//! result, and the real one would go unchecked.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use argwall::server::jsonrpc::{RequestId, RpcError};
use bytes::Bytes;
use tokio::sync::{Notify, oneshot};

use super::expectation::Expectation;

/// At either of these, no further request is opened. Requests that the client has given up on have the
/// same bounds again; a server need never answer those, so the oldest are forgotten.
const MOST_OPEN: usize = 4096;
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Conversation {
    table: Mutex<OpenRequests>,
    /// A request has been answered or withdrawn.
    settled: Notify,
}

/// Who is asked by a request of the proxy's own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

pub struct OpenRequest {
    /// The id as the client spelt it.
    pub(super) id_json: Box<[u8]>,
    /// None until the server has the request.
    pub(super) expectation: Option<Expectation>,
    /// The client does not want the answer.
    pub(super) is_cancelled: bool,
    /// Tells it from other requests that have had its id.
    pub serial: u64,
    /// When to stop waiting for the answer.
    deadline: Option<Instant>,
    /// It is counted among those given up on, not the open ones.
    is_given_up: bool,
    bytes: usize,
}

impl OpenRequest {
    /// A copy that checks the same answer again, and is in no table.
    pub fn repeated(&self) -> Self {
        let expectation = self.expectation.as_ref().map(Expectation::repeated);
        Self { id_json: self.id_json.clone(), expectation, ..*self }
    }

    pub fn is_sent(&self) -> bool {
        self.expectation.is_some()
    }
}

/// What the client has said of itself.
#[derive(Clone, Default)]
pub(super) struct Handshake {
    /// The one that it asked for, until the server has answered.
    pub(super) revision: Option<String>,
    /// The JSON of those of its capabilities that the proxy may use.
    pub(super) capabilities: Option<Vec<u8>>,
    /// It names its revision in each request, and hears of changes only by subscribing.
    pub(super) is_per_request: bool,
}

#[derive(Clone, Copy, Default)]
struct Load {
    count: usize,
    bytes: usize,
}

#[derive(Default)]
struct OpenRequests {
    by_id: HashMap<RequestId, OpenRequest>,
    open: Load,
    given_up: Load,
    /// Oldest first. Some have been answered since.
    given_up_ids: VecDeque<(RequestId, u64)>,
    own: HashMap<(Side, RequestId), oneshot::Sender<Bytes>>,
    handshake: Handshake,
    opened: u64,
    /// How many have stopped being open.
    settled: u64,
    /// A wait for room ran out, and nothing has been answered since.
    is_jammed: bool,
    has_client_left: bool,
    is_closed: bool,
}

impl Load {
    fn add(&mut self, bytes: usize) {
        *self = Self { count: self.count + 1, bytes: self.bytes + bytes };
    }

    fn remove(&mut self, bytes: usize) {
        *self = Self { count: self.count - 1, bytes: self.bytes - bytes };
    }

    fn is_full(self) -> bool {
        self.count >= MOST_OPEN || self.bytes >= MOST_BYTES
    }
}

impl OpenRequests {
    fn settle(&mut self, bytes: usize) {
        self.open.remove(bytes);
        (self.settled, self.is_jammed) = (self.settled + 1, false);
    }

    fn take(
        &mut self,
        id: &RequestId,
        is_meant: impl Fn(&OpenRequest) -> bool,
    ) -> Option<OpenRequest> {
        self.by_id.get(id).filter(|request| is_meant(request))?;
        let request = self.by_id.remove(id)?;
        if request.is_given_up {
            self.given_up.remove(request.bytes);
        } else {
            self.settle(request.bytes);
        }
        Some(request)
    }

    /// Gives the requests that are forgotten to make room, to be dropped once the lock is free.
    fn give_up(&mut self, id: &RequestId) -> Vec<OpenRequest> {
        let Some(request) = self.by_id.get_mut(id).filter(|request| !request.is_given_up) else {
            return Vec::new();
        };
        let (bytes, serial) = (request.bytes, request.serial);
        request.is_given_up = true;
        let has_permit = request.expectation.as_ref().and_then(Expectation::permit).is_some();
        if has_permit {
            request.deadline = Some(Instant::now() + Conversation::LATE_RESULT_WAIT);
        } else {
            (request.deadline, request.bytes) = (None, 0);
        }
        self.given_up.add(request.bytes);
        self.settle(bytes);
        let mut forgotten = Vec::new();
        while (self.given_up_ids.len() >= MOST_OPEN || self.given_up.bytes > MOST_BYTES)
            && let Some((oldest, serial)) = self.given_up_ids.pop_front()
        {
            forgotten.extend(self.take(&oldest, |request| request.serial == serial));
        }
        self.given_up_ids.push_back((id.clone(), serial));
        forgotten
    }
}

impl Conversation {
    /// How long the result of a call is awaited once its client has given up, before the call's outcome
    /// is recorded as unknown.
    pub const LATE_RESULT_WAIT: Duration = Duration::from_secs(300);

    fn table(&self) -> MutexGuard<'_, OpenRequests> {
        self.table.lock().unwrap()
    }

    async fn until(&self, holds: impl Fn(&OpenRequests) -> bool) {
        loop {
            let settled = self.settled.notified();
            if holds(&self.table()) {
                return;
            }
            settled.await;
        }
    }

    /// Whether [`wait_for_room`](Self::wait_for_room) has anything to wait for.
    pub fn is_crowded(&self) -> bool {
        let table = self.table();
        table.open.is_full() && !table.is_jammed
    }

    /// Waits until another request fits. The wait must end, since the open requests may need an
    /// answer or a cancellation that the client has queued behind this one.
    pub async fn wait_for_room(&self, patience: Duration) {
        let room = self.until(|table| !table.open.is_full());
        let is_jammed = tokio::time::timeout(patience, room).await.is_err();
        self.table().is_jammed = is_jammed;
    }

    /// Enters a request whose message has `bytes`, and gives its serial number.
    pub(super) fn open(
        &self,
        id: &RequestId,
        id_json: &[u8],
        bytes: usize,
    ) -> Result<u64, RpcError> {
        let mut table = self.table();
        if table.is_closed {
            return Err(RpcError::internal("The server has ended. This request was not sent."));
        }
        if table.by_id.contains_key(id) {
            return Err(RpcError::invalid(
                "This `id` belongs to an earlier request that the server has not answered.",
            ));
        }
        if table.open.is_full() {
            return Err(RpcError::internal(
                "Too many requests are waiting for the server. This one was not sent; try again later.",
            ));
        }
        table.opened += 1;
        let serial = table.opened;
        let request = OpenRequest {
            id_json: id_json.into(),
            expectation: None,
            is_cancelled: false,
            serial,
            deadline: None,
            is_given_up: false,
            bytes,
        };
        table.by_id.insert(id.clone(), request);
        table.open.add(bytes);
        Ok(serial)
    }

    /// Looks at the request that has `id`, if there is one.
    pub fn inspect<T>(
        &self,
        id: &RequestId,
        look: impl FnOnce(&mut OpenRequest) -> T,
    ) -> Option<T> {
        self.table().by_id.get_mut(id).map(look)
    }

    /// How many ids are taken.
    pub fn len(&self) -> usize {
        self.table().by_id.len()
    }

    pub fn is_open(&self, id: &RequestId) -> bool {
        self.table().by_id.contains_key(id)
    }

    /// Whether the request is a call whose result is to be read even if its client has gone.
    pub fn stores_result(&self, id: &RequestId) -> bool {
        let is_stored =
            |expectation: &Expectation| expectation.is_stored() && !expectation.is_observed();
        self.inspect(id, |request| request.expectation.as_ref().is_some_and(is_stored))
            == Some(true)
    }

    /// Notes that the server is about to have a request. Its expectation comes back if the request was
    /// cancelled or answered meanwhile.
    pub(super) fn start(
        &self,
        id: &RequestId,
        expectation: Expectation,
        deadline: Option<Instant>,
    ) -> Result<(), Expectation> {
        match self.table().by_id.get_mut(id).filter(|request| !request.is_cancelled) {
            Some(request) => {
                (request.expectation, request.deadline) = (Some(expectation), deadline)
            }
            None => return Err(expectation),
        }
        Ok(())
    }

    /// Takes out a request, if `is_meant` holds for it.
    pub fn take(
        &self,
        id: &RequestId,
        is_meant: impl Fn(&OpenRequest) -> bool,
    ) -> Option<OpenRequest> {
        let request = self.table().take(id, is_meant)?;
        self.settled.notify_waiters();
        Some(request)
    }

    /// Cancels a request, and says whether the server may know of it. The id stays taken, so that a late
    /// answer is not mistaken for another request's.
    pub(super) fn cancel(&self, id: &RequestId) -> bool {
        let mut table = self.table();
        let Some(request) = table.by_id.get_mut(id) else { return true };
        request.is_cancelled = true;
        let is_sent = request.is_sent();
        let unwanted = request.expectation.as_mut().and_then(|expectation| {
            let next = match expectation {
                Expectation::Call(_) if expectation.is_stored() => return None,
                Expectation::Call(_) if expectation.is_observed() => Expectation::Unchecked,
                Expectation::Call(_) => Expectation::Unwanted,
                _ => expectation.repeated(),
            };
            Some(mem::replace(expectation, next))
        });
        let forgotten = if is_sent { table.give_up(id) } else { Vec::new() };
        drop((table, unwanted, forgotten));
        self.settled.notify_waiters();
        is_sent
    }

    /// Notes that a request's stream has ended without its answer, which may yet come on a resumed one.
    pub fn await_resumption(&self, id: &RequestId, serial: u64) {
        let mut table = self.table();
        let is_meant = table.by_id.get(id).is_some_and(|request| request.serial == serial);
        let forgotten = is_meant.then(|| table.give_up(id));
        drop((table, forgotten));
    }

    /// Ends when the request has been answered, or cancelled with no result to store.
    pub async fn until_needless(&self, id: &RequestId, serial: u64) {
        let is_needed = |request: &OpenRequest| {
            request.serial == serial
                && (!request.is_cancelled
                    || request.expectation.as_ref().is_some_and(Expectation::is_stored))
        };
        self.until(|table| !table.by_id.get(id).is_some_and(is_needed)).await;
    }

    /// Takes out the requests whose time is up.
    pub fn take_overdue(&self) -> Vec<OpenRequest> {
        let (mut table, now) = (self.table(), Instant::now());
        let is_overdue =
            |request: &OpenRequest| request.deadline.is_some_and(|deadline| deadline <= now);
        let overdue = table.by_id.iter().filter(|(_, request)| is_overdue(request));
        let ids: Vec<_> = overdue.map(|(id, _)| id.clone()).collect();
        let overdue = ids.iter().filter_map(|id| table.take(id, is_overdue)).collect();
        drop(table);
        self.settled.notify_waiters();
        overdue
    }

    /// Takes out every request, and accepts no more.
    pub fn close(&self) -> Vec<OpenRequest> {
        let table = mem::replace(
            &mut *self.table(),
            OpenRequests { is_closed: true, ..OpenRequests::default() },
        );
        self.settled.notify_waiters();
        table.by_id.into_values().collect()
    }

    /// A number that changes with each answer.
    pub fn progress(&self) -> u64 {
        self.table().settled
    }

    /// Whether the proxy may yet have something to send the server for an open request.
    pub fn needs_server(&self) -> bool {
        let needs = |request: &OpenRequest| {
            matches!(request.expectation, None | Some(Expectation::List(_)))
        };
        self.table().by_id.values().any(|request| !request.is_cancelled && needs(request))
    }

    /// The JSON of the id of each subscription to changes of the tools.
    pub(super) fn subscriptions(&self) -> Vec<Box<[u8]>> {
        let is_subscribed = |request: &&OpenRequest| {
            matches!(request.expectation, Some(Expectation::Subscription { is_acknowledged: true }))
        };
        self.table()
            .by_id
            .values()
            .filter(is_subscribed)
            .map(|request| request.id_json.clone())
            .collect()
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.subscriptions().is_empty()
    }

    pub(super) fn handshake<T>(&self, work: impl FnOnce(&mut Handshake) -> T) -> T {
        work(&mut self.table().handshake)
    }

    /// Whether the agreed revision is the one that has batches, if it is known.
    pub fn has_batches(&self) -> Option<bool> {
        self.table().handshake.revision.as_ref().map(|revision| revision == "2025-03-26")
    }

    /// Starts to wait for `side`'s response to a request of the proxy's own. The future gives `None` if
    /// none can come.
    pub fn own_response(
        &self,
        side: Side,
        id: &RequestId,
    ) -> impl Future<Output = Option<Bytes>> + use<> {
        let (sender, response) = oneshot::channel();
        let mut table = self.table();
        table.own.retain(|_, sender| !sender.is_closed());
        let has_left = table.is_closed || (side == Side::Client && table.has_client_left);
        if !has_left {
            table.own.insert((side, id.clone()), sender);
        }
        async { response.await.ok() }
    }

    pub fn answer_own(&self, side: Side, id: RequestId, response: &[u8]) {
        if let Some(sender) = self.table().own.remove(&(side, id)) {
            let _ = sender.send(Bytes::copy_from_slice(response));
        }
    }

    /// Notes that the client can answer nothing more.
    pub fn lose_client(&self) {
        let mut table = self.table();
        table.has_client_left = true;
        table.own.retain(|(side, _), _| *side == Side::Server);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(conversation: &Conversation, number: usize, bytes: usize) -> bool {
        let id = RequestId::Number(number as u64);
        conversation.open(&id, b"", bytes).is_ok()
            && conversation.start(&id, Expectation::Unchecked, None).is_ok()
    }

    #[test]
    fn is_bounded_by_count_and_by_size() {
        for (bytes, most) in [(1, MOST_OPEN), (MOST_BYTES / 2, 2)] {
            let conversation = Conversation::default();
            let opened = (0..2 * MOST_OPEN).filter(|&number| open(&conversation, number, bytes));
            assert_eq!(opened.count(), most);
            assert!(conversation.take(&RequestId::Number(0), |_| true).is_some());
            assert!(open(&conversation, 0, bytes));
        }
    }

    #[test]
    fn remembers_only_the_latest_cancellations() {
        let conversation = Conversation::default();
        for number in 0..3 * MOST_OPEN {
            assert!(open(&conversation, number, 100));
            assert!(conversation.cancel(&RequestId::Number(number as u64)));
        }
        assert_eq!(conversation.table().by_id.len(), MOST_OPEN);
        assert!(open(&conversation, 0, 1));
        assert!(!open(&conversation, 3 * MOST_OPEN - 1, 1));
    }
}
