//! A table of idempotency records that never evicts a live one.
//!
//! It is a chained hash table threaded through the slots, so every slot can be used. A caller that
//! has records takes one more slot, which tallies them for its quota. Each claim frees a few
//! expired slots; a claim that finds no room sweeps the whole table, at most once a second.

use core::ops::DerefMut;

use super::identity::spread;
use super::{Digest, Key};

const NONE: u32 = u32::MAX;
const SWEPT_PER_CLAIM: usize = 4;
const FULL_SWEEP_INTERVAL_MS: u64 = 1000;

/// What a store knows about an idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<R> {
    /// Its handler has not ended.
    Running,
    /// Its handler was cancelled, threw or died, and may have had its effect.
    Unknown,
    /// It finished with this result.
    Finished(R),
    /// It finished, and there was no room for its result.
    TooLarge,
    /// Its handler asked for input. This is the one state in which the key can be claimed again.
    Awaiting,
    /// It has this other fingerprint: it was made with other arguments, or other claims.
    Mismatch(Digest),
    /// It may be another caller's or another service's, so nothing more is said of it.
    Withheld,
}

impl<R> Record<R> {
    /// Converts the result, if there is one.
    pub fn map<T>(self, convert: impl FnOnce(R) -> T) -> Record<T> {
        match self {
            Self::Running => Record::Running,
            Self::Unknown => Record::Unknown,
            Self::Finished(result) => Record::Finished(convert(result)),
            Self::TooLarge => Record::TooLarge,
            Self::Awaiting => Record::Awaiting,
            Self::Mismatch(stored) => Record::Mismatch(stored),
            Self::Withheld => Record::Withheld,
        }
    }
}

/// How a claimed call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome<R> {
    /// With a result to replay.
    Finished(R),
    /// Nobody knows whether it had its effect.
    Unknown,
    /// Nothing happened, so the key is free again. Rates are not refunded.
    Released,
    /// It asked for input, and will be continued.
    Awaiting,
}

impl<R> Outcome<R> {
    /// Converts the result, if there is one.
    pub fn map<'a, T>(&'a self, convert: impl FnOnce(&'a R) -> T) -> Outcome<T> {
        match self {
            Self::Finished(result) => Outcome::Finished(convert(result)),
            Self::Unknown => Outcome::Unknown,
            Self::Released => Outcome::Released,
            Self::Awaiting => Outcome::Awaiting,
        }
    }
}

/// How much a store keeps. Past a number of records it refuses claims; past a number of bytes it
/// keeps the record without its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    /// Live records of one caller.
    pub caller_records: u32,
    /// Bytes of one result.
    pub result_bytes: u64,
    /// Bytes of one caller's results.
    pub caller_bytes: u64,
    /// Bytes of all results.
    pub total_bytes: u64,
}

impl Quota {
    /// The quota on a host. It lasts a caller that claims 170 keys a minute, all day.
    pub const DEFAULT: Self = Self {
        caller_records: 250_000,
        result_bytes: 1 << 20,
        caller_bytes: 128 << 20,
        total_bytes: 1 << 30,
    };

    /// Whether a result of `size` bytes fits beside what its caller and all callers have stored.
    pub fn fits(&self, size: u64, caller_bytes: u64, total_bytes: u64) -> bool {
        size <= self.result_bytes
            && caller_bytes.saturating_add(size) <= self.caller_bytes
            && total_bytes.saturating_add(size) <= self.total_bytes
    }
}

/// Where a slot keeps its result.
pub trait ResultSpace: AsRef<[u8]> + Sized {
    /// Holds nothing.
    const EMPTY: Self;

    /// A copy of `result`, if there is room for it.
    fn holding(result: &[u8]) -> Option<Self>;
}

impl<const N: usize> ResultSpace for heapless::Vec<u8, N> {
    const EMPTY: Self = Self::new();

    fn holding(result: &[u8]) -> Option<Self> {
        Self::from_slice(result).ok()
    }
}

/// A call that wants a key.
#[derive(Clone, Copy, Debug)]
pub struct NewRecord<'a> {
    /// The key of the caller's [`Subject::Owner`](super::Subject::Owner).
    pub owner: Key,
    /// The key of the [`Subject::Record`](super::Subject::Record).
    pub key: Key,
    /// The hash of the checked arguments.
    pub fingerprint: &'a Digest,
    /// Names this claim when it is settled. No earlier claim of the key may have used it.
    pub token: u64,
    /// Whether the call says that it continues one that asked for input.
    pub continuation: bool,
}

/// Why a key was not claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimError<'a, E> {
    /// A record answers the call.
    Answered(Record<&'a [u8]>),
    /// The caller has as many live records as it may.
    Quota,
    /// Every slot is live.
    Full,
    /// The charge failed.
    Charge(E),
}

#[derive(Clone, Copy, Debug)]
enum RecordState {
    Running,
    Unknown,
    Finished,
    TooLarge,
    Awaiting,
}

#[derive(Clone, Copy, Debug)]
enum Content {
    Free,
    Tally { records: u32, bytes: u64 },
    Record { state: RecordState, fingerprint: Digest, tally: u32, token: u64, expires: u64 },
}

/// Room for one record.
#[derive(Clone, Debug)]
pub struct RecordSlot<R> {
    key: Key,
    /// The first slot of the chain of keys that hash to this position.
    head: u32,
    /// The next slot in this slot's chain, or in the free list.
    next: u32,
    content: Content,
    result: R,
}

impl<R: ResultSpace> RecordSlot<R> {
    /// An unused slot.
    pub const EMPTY: Self =
        Self { key: 0, head: NONE, next: NONE, content: Content::Free, result: R::EMPTY };
}

/// Idempotency records over lent slots, such as `&mut [RecordSlot<heapless::Vec<u8, 256>>]`.
#[derive(Debug)]
pub struct Records<S> {
    slots: S,
    quota: Quota,
    free: u32,
    spare: usize,
    bytes: u64,
    cursor: u32,
    swept_at: Option<u64>,
}

impl<R: ResultSpace + 'static, S: DerefMut<Target = [RecordSlot<R>]>> Records<S> {
    /// A table over `slots`, which start as [`RecordSlot::EMPTY`].
    pub fn new(slots: S, quota: Quota) -> Self {
        let mut table =
            Self { slots, quota, free: NONE, spare: 0, bytes: 0, cursor: 0, swept_at: None };
        table.grow(|_| {});
        table
    }

    /// The slots not in use. A claim takes two at most.
    pub fn spare(&self) -> usize {
        self.spare
    }

    /// Whether any record is live.
    pub fn holds_any(&self, now: u64) -> bool {
        let is_live = |slot: &RecordSlot<R>| matches!(slot.content, Content::Record { expires, .. } if expires > now);
        self.slots.iter().any(is_live)
    }

    /// All slots.
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// Lets `extend` append empty slots.
    pub fn grow(&mut self, extend: impl FnOnce(&mut S)) {
        extend(&mut self.slots);
        (self.free, self.spare) = (NONE, 0);
        self.slots.iter_mut().for_each(|slot| slot.head = NONE);
        for index in (0..self.slots.len() as u32).rev() {
            self.link(index);
        }
    }

    /// The live record under `key`, as a call with this fingerprint sees it.
    pub fn peek(&self, key: Key, arguments: &Digest, now: u64) -> Option<Record<&[u8]>> {
        let slot = self.slot(self.find(key)?)?;
        match slot.content {
            Content::Record { state, fingerprint, expires, .. } if expires > now => {
                Some(match state {
                    _ if fingerprint != *arguments => Record::Mismatch(fingerprint),
                    RecordState::Running => Record::Running,
                    RecordState::Unknown => Record::Unknown,
                    RecordState::Finished => Record::Finished(slot.result.as_ref()),
                    RecordState::TooLarge => Record::TooLarge,
                    RecordState::Awaiting => Record::Awaiting,
                })
            }
            _ => None,
        }
    }

    /// Claims a key, which then reads as running until it is settled.
    ///
    /// `charge` is called once nothing else can refuse the claim, so that both happen or neither.
    /// It is told whether this is the continuation of a record that awaits one.
    pub fn claim<E>(
        &mut self,
        entry: &NewRecord,
        now: u64,
        charge: impl FnOnce(bool) -> Result<(), E>,
    ) -> Result<(), ClaimError<'_, E>> {
        self.sweep(SWEPT_PER_CLAIM, now);
        if let Some(index) = self.find(entry.key) {
            self.expire(index, now);
        }
        match self.peek(entry.key, entry.fingerprint, now).map(|record| record.map(drop)) {
            None => {
                if self.room::<E>(entry.owner).is_err() {
                    self.sweep_all(now);
                }
                self.room(entry.owner)?;
                charge(false).map_err(ClaimError::Charge)?;
                self.insert(entry).ok_or(ClaimError::Full)
            }
            Some(Record::Awaiting) => {
                charge(entry.continuation).map_err(ClaimError::Charge)?;
                let content = self.find(entry.key).and_then(|index| self.content(index));
                if let Some(Content::Record { state, token, expires, .. }) = content {
                    (*state, *token, *expires) = (RecordState::Running, entry.token, u64::MAX);
                }
                Ok(())
            }
            Some(_) => {
                let record = self.peek(entry.key, entry.fingerprint, now);
                Err(ClaimError::Answered(record.unwrap_or(Record::Unknown)))
            }
        }
    }

    /// Ends the claim of `key` that was made with `token`; the record then lives for `ttl_ms`.
    /// Returns false, and changes nothing, if that claim is not the running one.
    pub fn settle(
        &mut self,
        key: Key,
        token: u64,
        outcome: Outcome<&[u8]>,
        ttl_ms: u64,
        now: u64,
    ) -> bool {
        let Some(index) = self.find(key) else { return false };
        let tally =
            match self.content(index) {
                Some(Content::Record {
                    state: RecordState::Running, token: held, tally, ..
                }) if *held == token => *tally,
                _ => return false,
            };
        let settled = match outcome {
            Outcome::Finished(result) => {
                self.store_result(index, tally, result).unwrap_or(RecordState::TooLarge)
            }
            Outcome::Unknown => RecordState::Unknown,
            Outcome::Awaiting => RecordState::Awaiting,
            Outcome::Released => return self.remove(index, tally).is_some(),
        };
        if let Some(Content::Record { state, expires, .. }) = self.content(index) {
            (*state, *expires) = (settled, now.saturating_add(ttl_ms));
        }
        true
    }

    fn room<E>(&self, owner: Key) -> Result<(), ClaimError<'static, E>> {
        let (held, needed) = match self.find(owner).and_then(|index| self.slot(index)) {
            Some(RecordSlot { content: Content::Tally { records, .. }, .. }) => (*records, 1),
            _ => (0, 2),
        };
        if held >= self.quota.caller_records {
            return Err(ClaimError::Quota);
        }
        if self.spare < needed { Err(ClaimError::Full) } else { Ok(()) }
    }

    fn insert(&mut self, entry: &NewRecord) -> Option<()> {
        let empty = Content::Tally { records: 0, bytes: 0 };
        let tally = self.find(entry.owner).or_else(|| self.occupy(entry.owner, empty))?;
        let NewRecord { key, fingerprint: &fingerprint, token, .. } = *entry;
        let (state, expires) = (RecordState::Running, u64::MAX);
        self.occupy(key, Content::Record { state, fingerprint, tally, token, expires })?;
        let (records, _) = self.tally(tally)?;
        *records = records.saturating_add(1);
        Some(())
    }

    fn store_result(&mut self, index: u32, tally: u32, result: &[u8]) -> Option<RecordState> {
        let (size, quota, total) = (result.len() as u64, self.quota, self.bytes);
        let (_, bytes) = self.tally(tally)?;
        let result = quota.fits(size, *bytes, total).then(|| R::holding(result))??;
        *bytes = bytes.saturating_add(size);
        self.bytes = total.saturating_add(size);
        self.slots.get_mut(index as usize)?.result = result;
        Some(RecordState::Finished)
    }

    fn remove(&mut self, index: u32, tally: u32) -> Option<()> {
        let size = self.slot(index)?.result.as_ref().len() as u64;
        self.vacate(index)?;
        self.bytes = self.bytes.saturating_sub(size);
        let (records, bytes) = self.tally(tally)?;
        (*records, *bytes) = (records.saturating_sub(1), bytes.saturating_sub(size));
        if *records == 0 { self.vacate(tally) } else { Some(()) }
    }

    fn expire(&mut self, index: u32, now: u64) {
        if let Some(&mut Content::Record { tally, expires, .. }) = self.content(index)
            && expires <= now
        {
            self.remove(index, tally);
        }
    }

    fn sweep(&mut self, slots: usize, now: u64) {
        for _ in 0..slots {
            self.expire(self.cursor, now);
            let next = self.cursor.wrapping_add(1);
            self.cursor = if (next as usize) < self.slots.len() { next } else { 0 };
        }
    }

    fn sweep_all(&mut self, now: u64) {
        if self.swept_at.is_none_or(|then| then.abs_diff(now) >= FULL_SWEEP_INTERVAL_MS) {
            self.swept_at = Some(now);
            self.sweep(self.slots.len(), now);
        }
    }

    fn slot(&self, index: u32) -> Option<&RecordSlot<R>> {
        self.slots.get(index as usize)
    }

    fn content(&mut self, index: u32) -> Option<&mut Content> {
        self.slots.get_mut(index as usize).map(|slot| &mut slot.content)
    }

    fn tally(&mut self, index: u32) -> Option<(&mut u32, &mut u64)> {
        match self.content(index)? {
            Content::Tally { records, bytes } => Some((records, bytes)),
            _ => None,
        }
    }

    fn head(&mut self, key: Key) -> Option<&mut u32> {
        let home = spread(key, self.slots.len());
        self.slots.get_mut(home).map(|slot| &mut slot.head)
    }

    /// The first slot in the chain of `key` that is `wanted`.
    fn search(&self, key: Key, wanted: impl Fn(&RecordSlot<R>) -> bool) -> Option<u32> {
        let mut index = self.slots.get(spread(key, self.slots.len()))?.head;
        loop {
            let slot = self.slot(index)?;
            if wanted(slot) {
                return Some(index);
            }
            index = slot.next;
        }
    }

    fn find(&self, key: Key) -> Option<u32> {
        self.search(key, |slot| slot.key == key)
    }

    /// Puts a slot at the front of its chain, or of the free list.
    fn link(&mut self, index: u32) -> Option<()> {
        let &RecordSlot { key, ref content, .. } = self.slot(index)?;
        let front = if matches!(content, Content::Free) {
            self.spare = self.spare.saturating_add(1);
            &mut self.free
        } else {
            self.head(key)?
        };
        let next = core::mem::replace(front, index);
        self.slots.get_mut(index as usize)?.next = next;
        Some(())
    }

    fn occupy(&mut self, key: Key, content: Content) -> Option<u32> {
        let index = self.free;
        let slot = self.slots.get_mut(index as usize)?;
        (slot.key, slot.content) = (key, content);
        (self.free, self.spare) = (slot.next, self.spare.saturating_sub(1));
        self.link(index).map(|()| index)
    }

    fn vacate(&mut self, index: u32) -> Option<()> {
        let &RecordSlot { key, next, .. } = self.slot(index)?;
        match self.search(key, |slot| slot.next == index) {
            Some(before) => self.slots.get_mut(before as usize)?.next = next,
            None => *self.head(key)? = next,
        }
        let slot = self.slots.get_mut(index as usize)?;
        (slot.content, slot.result) = (Content::Free, R::EMPTY);
        self.link(index)
    }
}

#[cfg(test)]
mod tests;
