//! The compiled objects that JavaScript refers to by number. Each thread has its own table.
//!
//! A compiled object lives as long as the JavaScript object that owns it. Node runs finalisers only
//! between turns of the event loop, so each compilation also sweeps for dead owners: a loop that
//! never yields then still frees what it drops.

#![allow(unsafe_code, reason = "napi has no safe weak reference to a plain object")]

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;

use argwall::server::ServerTools;
use argwall::{Gate, Guard, Schema};
use napi::bindgen_prelude::Object;
use napi::{Env, Error, JsValue, Result, check_status, sys};
use napi_derive::napi;
use slab::Slab;

use crate::request::RequestSource;
use crate::setup::Setup;

/// About what an object holds besides its image.
const BASE_BYTES: usize = 4096;
/// How many compilations may pass, at the least, between two sweeps.
const SWEEP_GAP: usize = 32;

pub enum CompiledObject {
    /// With what a gate for it is made from.
    Guard(Guard, Box<Setup>),
    Gate(Gate),
    Schema(Schema),
    Server(Box<RequestSource>),
}

struct OwnedObject {
    compiled: CompiledObject,
    env: sys::napi_env,
    /// A weak reference.
    owner: sys::napi_ref,
    /// What the garbage collector has been told that it holds.
    bytes: i64,
}

thread_local! {
    static COMPILED: RefCell<Slab<OwnedObject>> = const { RefCell::new(Slab::new()) };
    static NEXT_SWEEP: Cell<usize> = const { Cell::new(SWEEP_GAP) };
}

pub fn unknown_handle() -> Error {
    Error::from_reason("argwall was given a handle that it does not know")
}

impl OwnedObject {
    /// Deletes its reference if its owner has been collected. It must then be removed from the table.
    fn release_if_dead(&self, env: &Env) -> bool {
        if self.env != env.raw() {
            return false;
        }
        let mut owner = ptr::null_mut();
        // SAFETY: the reference was made in `env`, which is running, and is deleted only below.
        let status = unsafe { sys::napi_get_reference_value(self.env, self.owner, &mut owner) };
        if status != sys::Status::napi_ok || !owner.is_null() {
            return false;
        }
        // SAFETY: the caller removes `self`, so the reference is never used again.
        unsafe { sys::napi_delete_reference(self.env, self.owner) };
        _ = env.adjust_external_memory(-self.bytes);
        true
    }
}

/// Keeps `compiled`, which holds about `bytes`, for as long as `owner` lives.
pub fn insert(env: &Env, owner: Object, compiled: CompiledObject, bytes: usize) -> Result<u32> {
    let (bytes, mut weak) = ((BASE_BYTES + bytes) as i64, ptr::null_mut());
    // SAFETY: `owner` is a live value of `env`.
    check_status!(unsafe { sys::napi_create_reference(env.raw(), owner.raw(), 0, &mut weak) })?;
    env.adjust_external_memory(bytes)?;
    COMPILED.with_borrow_mut(|table| {
        let wait = NEXT_SWEEP.get().checked_sub(1).unwrap_or_else(|| {
            table.retain(|_, owned| !owned.release_if_dead(env));
            SWEEP_GAP + table.capacity() / 16
        });
        NEXT_SWEEP.set(wait);
        Ok(table.insert(OwnedObject { compiled, env: env.raw(), owner: weak, bytes }) as u32)
    })
}

/// Frees the object at `id` if its owner is dead. A sweep may have given the place to another.
#[napi]
fn release(env: Env, id: u32) {
    COMPILED.with_borrow_mut(|table| {
        if table.get(id as usize).is_some_and(|owned| owned.release_if_dead(&env)) {
            table.remove(id as usize);
        }
    });
}

/// For when `env` is torn down, which deletes its references.
pub fn forget_all_of(env: sys::napi_env) {
    _ = COMPILED.try_with(|table| table.borrow_mut().retain(|_, owned| owned.env != env));
}

#[inline]
pub fn with<T>(id: u32, read: impl FnOnce(&CompiledObject) -> Option<T>) -> Option<T> {
    COMPILED.with_borrow(|table| read(&table.get(id as usize)?.compiled))
}

/// Declares a function that gives a clone of one part of a compiled object.
macro_rules! getter {
    ($name:ident: $kind:ident, $pattern:pat => $found:ident) => {
        pub fn $name(id: u32) -> Result<$kind> {
            let read = |compiled: &CompiledObject| match compiled {
                $pattern => Some($kind::clone($found)),
                _ => None,
            };
            with(id, read).ok_or_else(unknown_handle)
        }
    };
}

pub fn server_tools(id: u32) -> Result<Arc<ServerTools>> {
    with_server(id, |server| server.tools.clone())
}

#[inline]
pub fn with_server<T>(id: u32, read: impl FnOnce(&RequestSource) -> T) -> Result<T> {
    let read = |compiled: &CompiledObject| match compiled {
        CompiledObject::Server(server) => Some(read(server)),
        _ => None,
    };
    with(id, read).ok_or_else(unknown_handle)
}

getter!(setup: Setup, CompiledObject::Guard(_, found) => found);
getter!(guard: Guard, CompiledObject::Guard(found, _) => found);
getter!(gate: Gate, CompiledObject::Gate(found) => found);
getter!(schema: Schema, CompiledObject::Schema(found) => found);
