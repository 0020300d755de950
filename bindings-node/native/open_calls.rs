//! The calls under way, which JavaScript refers to by number. Each thread has its own table.

use std::cell::RefCell;
use std::sync::Arc;

use argwall::{Pending, Permit, SuspendedPermit, Verdict, Waiting};
use napi::Result;
use slab::Slab;

use crate::handles::unknown_handle;
use crate::request::{RequestHeader, ServerRequest};

/// The low bits of a call's number say what its permit asks for. `src/native.ts` has the same ones.
const FLAG_BITS: u32 = 5;

pub struct OpenCall {
    pub stage: CallStage,
    /// Whether its next steps may wait for a disk or a network.
    pub may_block: bool,
    pub request: Option<Arc<ServerRequest>>,
}

pub enum CallStage {
    /// A check that waits for records. If it `has_second_look`, an accepted call is then `Checked`.
    Pending {
        pending: Pending<'static>,
        has_second_look: bool,
    },
    /// A check that waits for what the tool's model makes of the arguments.
    Checked(Verdict<'static>),
    /// An admission that waits for records.
    Waiting(Box<Waiting<'static>>),
    Admitted(Permit<'static>),
    /// A second look that waits for records.
    Converting(Permit<'static>, Box<Pending<'static>>),
}

/// A call to a protected server that was admitted as sent. It has no copy of what its header holds.
pub struct SuspendedCall {
    pub permit: SuspendedPermit,
    pub header: RequestHeader,
}

impl SuspendedCall {
    #[inline]
    pub fn resume<T>(self, go_on: impl FnOnce(Permit<'_>, &Arc<ServerRequest>) -> T) -> Result<T> {
        let (Self { permit, header }, room) = (self, &mut itoa::Buffer::new());
        let permit = header.request.snapshot.resume(permit, header.call(b"", room));
        Ok(go_on(permit.ok_or_else(unknown_handle)?, &header.request))
    }
}

pub enum KeptCall {
    Suspended(SuspendedCall),
    Open(Box<OpenCall>),
}

impl KeptCall {
    #[inline(never)]
    pub fn open(self) -> Result<Box<OpenCall>> {
        match self {
            Self::Open(call) => Ok(call),
            Self::Suspended(call) => call.resume(|permit, request| {
                let stage = CallStage::Admitted(permit.into_owned());
                Box::new(OpenCall { stage, may_block: false, request: Some(request.clone()) })
            }),
        }
    }
}

thread_local! {
    /// A place is `None` only while `with_permit` has its call.
    static CALLS: RefCell<Slab<Option<KeptCall>>> = const { RefCell::new(Slab::new()) };
}

#[inline]
pub fn flags(permit: &Permit<'_>) -> u32 {
    u32::from(permit.needs_result())
        | u32::from(permit.stores_result()) << 1
        | u32::from(permit.reads_arguments()) << 2
        | u32::from(permit.is_observed()) << 3
        | u32::from(permit.runs_once()) << 4
}

#[inline]
fn keep(call: KeptCall, flags: u32) -> u32 {
    (CALLS.with_borrow_mut(|calls| calls.insert(Some(call))) as u32) << FLAG_BITS | flags
}

pub fn insert(call: Box<OpenCall>) -> u32 {
    let flags = if let CallStage::Admitted(permit) = &call.stage { flags(permit) } else { 0 };
    keep(KeptCall::Open(call), flags)
}

/// `flags` are those of its permit.
#[inline]
pub fn insert_suspended(call: SuspendedCall, flags: u32) -> u32 {
    keep(KeptCall::Suspended(call), flags)
}

#[inline]
pub fn take_as_kept(number: u32) -> Result<KeptCall> {
    let place = (number >> FLAG_BITS) as usize;
    CALLS.with_borrow_mut(|calls| calls.try_remove(place)?).ok_or_else(unknown_handle)
}

pub fn take(number: u32) -> Result<OpenCall> {
    Ok(*take_as_kept(number)?.open()?)
}

impl OpenCall {
    pub fn into_permit(self) -> Result<(Permit<'static>, Option<Arc<ServerRequest>>)> {
        match self {
            Self { stage: CallStage::Admitted(permit), request, .. } => Ok((permit, request)),
            _ => Err(unknown_handle()),
        }
    }
}

pub fn with_permit<T>(
    number: u32,
    read: impl FnOnce(&Permit<'_>, Option<&Arc<ServerRequest>>) -> T,
) -> Result<T> {
    CALLS.with_borrow_mut(|calls| {
        let place = calls.get_mut((number >> FLAG_BITS) as usize).ok_or_else(unknown_handle)?;
        let call = place.take().ok_or_else(unknown_handle)?.open()?;
        let answer = match &call.stage {
            CallStage::Admitted(permit) => Ok(read(permit, call.request.as_ref())),
            _ => Err(unknown_handle()),
        };
        *place = Some(KeptCall::Open(call));
        answer
    })
}
