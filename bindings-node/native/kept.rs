//! The native objects that JavaScript refers to by number. Each thread has its own tables.
//!
//! A compiled object lives as long as the JavaScript object that owns it. Node runs finalisers only
//! between turns of the event loop, so each compilation also sweeps for dead owners: a loop that
//! never yields then still frees what it drops.

#![allow(unsafe_code, reason = "napi has no safe weak reference to a plain object")]

use std::cell::{Cell, RefCell};
use std::ptr;

use argwall::{Gate, Guard, Pending, Permit, Schema, Waiting};
use napi::bindgen_prelude::Object;
use napi::{Env, Error, JsValue, Result, check_status, sys};
use napi_derive::napi;
use slab::Slab;

use crate::compile::Setup;

/// About what an object holds besides its image.
const BASE_BYTES: usize = 4096;
/// How many compilations may pass, at the least, between two sweeps.
const SWEEP_GAP: usize = 32;

pub enum Compiled {
    Setup(Box<Setup>),
    Guard(Guard),
    Gate(Gate),
    Schema(Schema),
}

/// A call that is under way.
pub enum Held {
    Pending(Pending<'static>),
    /// With whether going on may block.
    Waiting(Waiting<'static>, bool),
    Permit(Permit<'static>),
}

struct Owned {
    compiled: Compiled,
    env: sys::napi_env,
    /// A weak reference.
    owner: sys::napi_ref,
    /// What the garbage collector has been told that it holds.
    bytes: i64,
}

thread_local! {
    static COMPILED: RefCell<Slab<Owned>> = const { RefCell::new(Slab::new()) };
    static NEXT_SWEEP: Cell<usize> = const { Cell::new(SWEEP_GAP) };
    static CALLS: RefCell<Slab<Held>> = const { RefCell::new(Slab::new()) };
}

pub fn misplaced() -> Error {
    Error::from_reason("argwall was given a handle that it does not know")
}

impl Owned {
    /// Whether its owner has been collected. If so it must be removed, as its reference is gone.
    fn let_go(&self, env: &Env) -> bool {
        let mut owner = ptr::null_mut();
        // SAFETY: the reference was made in this `env`, and only this function deletes it.
        let is_dead = self.env == env.raw()
            && unsafe {
                sys::napi_get_reference_value(self.env, self.owner, &mut owner) == 0
                    && owner.is_null()
                    && sys::napi_delete_reference(self.env, self.owner) == 0
            };
        if is_dead {
            _ = env.adjust_external_memory(-self.bytes);
        }
        is_dead
    }
}

/// Keeps `compiled`, which holds about `bytes`, for as long as `owner` lives.
pub fn keep(env: &Env, owner: Object, compiled: Compiled, bytes: usize) -> Result<u32> {
    let (bytes, mut weak) = ((BASE_BYTES + bytes) as i64, ptr::null_mut());
    // SAFETY: `owner` is a live value of `env`.
    check_status!(unsafe { sys::napi_create_reference(env.raw(), owner.raw(), 0, &mut weak) })?;
    env.adjust_external_memory(bytes)?;
    COMPILED.with_borrow_mut(|table| {
        let wait = NEXT_SWEEP.get().checked_sub(1).unwrap_or_else(|| {
            table.retain(|_, owned| !owned.let_go(env));
            SWEEP_GAP + table.capacity() / 16
        });
        NEXT_SWEEP.set(wait);
        Ok(table.insert(Owned { compiled, env: env.raw(), owner: weak, bytes }) as u32)
    })
}

/// Frees the object at `id` if its owner is dead. A sweep may have given the place to another.
#[napi]
fn release(env: Env, id: u32) {
    COMPILED.with_borrow_mut(|table| {
        if table.get(id as usize).is_some_and(|owned| owned.let_go(&env)) {
            table.remove(id as usize);
        }
    });
}

/// For when `env` is torn down, which deletes its references.
pub fn forget_all_of(env: sys::napi_env) {
    _ = COMPILED.try_with(|table| table.borrow_mut().retain(|_, owned| owned.env != env));
}

#[inline]
pub fn with<T>(id: u32, read: impl FnOnce(&Compiled) -> Option<T>) -> Option<T> {
    COMPILED.with_borrow(|table| read(&table.get(id as usize)?.compiled))
}

/// Declares a function that gives a handle on the compiled object of one kind.
macro_rules! getter {
    ($name:ident, $kind:ident) => {
        pub fn $name(id: u32) -> Result<$kind> {
            let read = |compiled: &Compiled| match compiled {
                Compiled::$kind(found) => Some($kind::clone(found)),
                _ => None,
            };
            with(id, read).ok_or_else(misplaced)
        }
    };
}

getter!(setup, Setup);
getter!(guard, Guard);
getter!(gate, Gate);
getter!(schema, Schema);

pub fn hold(call: Held) -> u32 {
    CALLS.with_borrow_mut(|calls| calls.insert(call) as u32)
}

pub fn with_permit<T>(id: u32, read: impl FnOnce(&Permit<'_>) -> T) -> Result<T> {
    CALLS.with_borrow(|calls| match calls.get(id as usize) {
        Some(Held::Permit(permit)) => Ok(read(permit)),
        _ => Err(misplaced()),
    })
}

pub fn take(id: u32) -> Result<Held> {
    CALLS.with_borrow_mut(|calls| calls.try_remove(id as usize)).ok_or_else(misplaced)
}
