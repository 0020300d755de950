//! The requests that await an answer. Whoever takes one out answers it, so each is answered once.
//!
//! All of the client's requests are here, not only calls: if a `ping` could share a call's id, its
//! answer would be stored as the call's result, and the real one would go unchecked.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::mpsc::Sender;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use argwall::Permit;

use super::message::{INTERNAL_ERROR, INVALID_REQUEST, Id, Rejection};

/// At either of these, the client's next request waits for an answer to make room.
const MOST_OPEN: usize = 4096;
const MOST_BYTES: usize = 64 << 20;
/// How many cancelled ids are remembered. A server need never answer them.
const MOST_CANCELLED: usize = 4096;

pub const SERVER_GONE: &str = "The server ended before it answered.";

pub enum State {
    /// A call or list that the server has not seen.
    Held,
    /// The same, and cancelled: it never will.
    Withdrawn,
    /// A call that the server has.
    Running(Box<Permit<'static>>),
    /// Any other request that the server has.
    Passed,
    /// The proxy's own, and where the response goes.
    Own(Sender<Vec<u8>>),
    /// The id stays taken, so that a late answer is not mistaken for another request's.
    Cancelled { was_call: bool, serial: u64 },
}

pub struct Request {
    pub state: State,
    /// The id as the client spelt it.
    pub id_json: Box<[u8]>,
    bytes: usize,
}

#[derive(Default)]
pub struct Requests {
    table: Mutex<Table>,
    room: Condvar,
}

#[derive(Default)]
struct Table {
    by_id: HashMap<Id, Request>,
    /// Count and size of those that are not [`State::Cancelled`].
    open: usize,
    bytes: usize,
    /// How many have stopped being open.
    settled: u64,
    /// Oldest first. Some have been answered since.
    cancelled: VecDeque<(Id, u64)>,
    is_awaited: bool,
    /// A wait for room ran out, and nothing has been answered since.
    is_jammed: bool,
    is_closed: bool,
}

impl Table {
    fn is_full(&self) -> bool {
        self.open >= MOST_OPEN || self.bytes >= MOST_BYTES
    }
}

impl Requests {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap()
    }

    /// Waits until another request fits. The wait must end, since the open requests may need an
    /// answer or a cancellation that the client has queued behind this one.
    pub fn wait_for_room(&self, patience: Duration) -> Result<(), Rejection> {
        let mut table = self.table();
        if table.is_full() && !table.is_jammed {
            table.is_awaited = true;
            table =
                self.room.wait_timeout_while(table, patience, |table| table.is_full()).unwrap().0;
            (table.is_awaited, table.is_jammed) = (false, table.is_full());
        }
        if table.is_full() {
            return Err(Rejection::new(
                INTERNAL_ERROR,
                "Too many requests are waiting for the server. This one was not sent; try again later.",
            ));
        }
        Ok(())
    }

    /// Enters a request whose line has `bytes`.
    pub fn open(
        &self,
        id: Id,
        id_json: &[u8],
        bytes: usize,
        state: State,
    ) -> Result<(), Rejection> {
        let mut table = self.table();
        if table.is_closed {
            return Err(Rejection::new(INTERNAL_ERROR, SERVER_GONE));
        }
        if table.by_id.contains_key(&id) {
            return Err(Rejection::new(
                INVALID_REQUEST,
                "This `id` belongs to an earlier request that the server has not answered.",
            ));
        }
        table.by_id.insert(id, Request { state, id_json: id_json.into(), bytes });
        (table.open, table.bytes) = (table.open + 1, table.bytes + bytes);
        Ok(())
    }

    pub fn is_open(&self, id: &Id) -> bool {
        self.table().by_id.contains_key(id)
    }

    pub fn is_held(&self, id: &Id) -> bool {
        matches!(self.table().by_id.get(id), Some(Request { state: State::Held, .. }))
    }

    /// Marks a held call as running. The permit comes back if the call was withdrawn or answered.
    pub fn start(&self, id: &Id, permit: Box<Permit<'static>>) -> Result<(), Box<Permit<'static>>> {
        match self.table().by_id.get_mut(id) {
            Some(Request { state: state @ State::Held, .. }) => *state = State::Running(permit),
            _ => return Err(permit),
        }
        Ok(())
    }

    /// Takes out a request, if `is_meant` holds for its state.
    pub fn take(&self, id: &Id, is_meant: impl Fn(&State) -> bool) -> Option<Request> {
        let mut table = self.table();
        table.by_id.get(id).filter(|request| is_meant(&request.state))?;
        let request = table.by_id.remove(id)?;
        if !matches!(request.state, State::Cancelled { .. }) {
            self.settle(&mut table, request.bytes);
        }
        Some(request)
    }

    fn settle(&self, table: &mut Table, bytes: usize) {
        (table.open, table.bytes) = (table.open - 1, table.bytes - bytes);
        (table.settled, table.is_jammed) = (table.settled + 1, false);
        // Waking costs a system call even when nobody waits.
        if table.is_awaited {
            self.room.notify_one();
        }
    }

    /// Cancels a request, and gives the state that it was in.
    pub fn cancel(&self, id: Id) -> Option<State> {
        let mut table = self.table();
        let serial = table.settled;
        let request = table.by_id.get_mut(&id)?;
        let was_call = match request.state {
            State::Held => return Some(mem::replace(&mut request.state, State::Withdrawn)),
            State::Running(_) => true,
            State::Passed => false,
            _ => return None,
        };
        let before = mem::replace(&mut request.state, State::Cancelled { was_call, serial });
        let bytes = request.bytes;
        self.settle(&mut table, bytes);
        table.cancelled.push_back((id, serial));
        if table.cancelled.len() > MOST_CANCELLED
            && let Some((id, oldest)) = table.cancelled.pop_front()
            && matches!(table.by_id.get(&id), Some(Request { state: State::Cancelled { serial, .. }, .. }) if *serial == oldest)
        {
            table.by_id.remove(&id);
        }
        Some(before)
    }

    /// Takes out every request, and accepts no more.
    pub fn close(&self) -> Vec<Request> {
        let closed = Table { is_closed: true, ..Table::default() };
        let table = mem::replace(&mut *self.table(), closed);
        self.room.notify_all();
        table.by_id.into_values().collect()
    }

    /// A number that changes with each answer.
    pub fn progress(&self) -> u64 {
        self.table().settled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(requests: &Requests, number: usize, bytes: usize) -> bool {
        let id = Id::Number(number as u64);
        requests
            .wait_for_room(Duration::ZERO)
            .and_then(|()| requests.open(id, b"", bytes, State::Passed))
            .is_ok()
    }

    #[test]
    fn is_bounded_by_count_and_by_size() {
        for (bytes, most) in [(1, MOST_OPEN), (MOST_BYTES / 2, 2)] {
            let requests = Requests::default();
            assert_eq!(
                (0..2 * MOST_OPEN).filter(|&number| open(&requests, number, bytes)).count(),
                most
            );
            assert!(requests.take(&Id::Number(0), |_| true).is_some());
            assert!(open(&requests, 0, bytes));
        }
    }

    #[test]
    fn remembers_only_the_latest_cancellations() {
        let requests = Requests::default();
        for number in 0..3 * MOST_CANCELLED {
            assert!(open(&requests, number, 100));
            assert!(requests.cancel(Id::Number(number as u64)).is_some());
        }
        assert_eq!(requests.table().by_id.len(), MOST_CANCELLED);
        assert!(open(&requests, 0, 1));
        assert!(!open(&requests, 3 * MOST_CANCELLED - 1, 1));
    }
}
