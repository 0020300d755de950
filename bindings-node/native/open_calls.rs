//! The calls under way, which JavaScript refers to by number. Each thread has its own table.

use std::cell::RefCell;

use argwall::server::{Catalog, Expected, ResolvedCaller, Snapshot};
use argwall::{Pending, Permit, Verdict, Waiting};
use napi::Result;
use slab::Slab;

use crate::handles::unknown_handle;

/// The low bits of a call's number say what its permit asks for. `src/native.ts` has the same ones.
const FLAG_BITS: u32 = 5;

pub struct OpenCall {
    pub stage: CallStage,
    /// Whether its next steps may wait for a disk or a network.
    pub may_block: bool,
    pub request: Option<ServerRequest>,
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

/// What is known of a call that came to a protected server.
#[derive(Clone)]
pub struct ServerRequest {
    pub catalog: Catalog,
    pub snapshot: Snapshot,
    pub tool: String,
    pub caller: ResolvedCaller,
    pub expected: Expected,
}

thread_local! {
    static CALLS: RefCell<Slab<OpenCall>> = const { RefCell::new(Slab::new()) };
}

fn flags(permit: &Permit<'_>) -> u32 {
    u32::from(permit.needs_result())
        | u32::from(permit.stores_result()) << 1
        | u32::from(permit.reads_arguments()) << 2
        | u32::from(permit.is_observed()) << 3
        | u32::from(permit.runs_once()) << 4
}

#[inline]
pub fn insert(call: OpenCall) -> u32 {
    let flags = if let CallStage::Admitted(permit) = &call.stage { flags(permit) } else { 0 };
    (CALLS.with_borrow_mut(|calls| calls.insert(call)) as u32) << FLAG_BITS | flags
}

#[inline]
pub fn take(number: u32) -> Result<OpenCall> {
    let place = (number >> FLAG_BITS) as usize;
    CALLS.with_borrow_mut(|calls| calls.try_remove(place)).ok_or_else(unknown_handle)
}

#[inline]
pub fn take_permit(number: u32) -> Result<(Permit<'static>, Option<ServerRequest>)> {
    match take(number)? {
        OpenCall { stage: CallStage::Admitted(permit), request, .. } => Ok((permit, request)),
        _ => Err(unknown_handle()),
    }
}

pub fn with_permit<T>(
    number: u32,
    read: impl FnOnce(&Permit<'_>, Option<&ServerRequest>) -> T,
) -> Result<T> {
    CALLS.with_borrow(|calls| match calls.get((number >> FLAG_BITS) as usize) {
        Some(OpenCall { stage: CallStage::Admitted(permit), request, .. }) => {
            Ok(read(permit, request.as_ref()))
        }
        _ => Err(unknown_handle()),
    })
}
