//! Other validators, through the shared object that `benches/peers` builds.

#![allow(unsafe_code, reason = "it calls a shared object")]

use std::ffi::c_void;
use std::sync::LazyLock;

use libloading::Library;

use crate::Contender;
use crate::shapes::Shape;

type Prepare = unsafe extern "C" fn(u32, *const u8, usize) -> *const c_void;
type Run = unsafe extern "C" fn(*const c_void) -> usize;

/// The peers, in the order of their numbers.
pub const NAMES: [&str; 3] = ["JsonText", "serde_json", "Corvus"];

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let path = std::env::var_os("ARGWALL_PEERS").expect("`scripts/bench shapes` builds the peers");
    // SAFETY: `scripts/bench` names the object that it built, which runs no code as it loads.
    unsafe { Library::new(path) }.unwrap()
});

/// Each peer that can take `shape`. Its round fails unless it gives the shape's verdicts.
pub fn contenders(shape: &Shape) -> Vec<Contender<'_>> {
    // SAFETY: these are the types of the two functions in `benches/peers/src/lib.rs`.
    let (prepare, run) = unsafe {
        (*LIBRARY.get::<Prepare>(b"prepare").unwrap(), *LIBRARY.get::<Run>(b"run").unwrap())
    };
    let file = shape.to_json().to_string();
    let valid = if shape.is_valid() { shape.calls.len() } else { 0 };
    let contender = |(number, name)| -> Option<Contender<'_>> {
        // SAFETY: the text goes with its length.
        let round = unsafe { prepare(number, file.as_ptr(), file.len()) };
        // SAFETY: `round` came from `prepare`, is not NULL, and is never freed.
        let check = move || assert_eq!(unsafe { run(round) }, valid, "{name} on {}", shape.name);
        (!round.is_null()).then(|| (name, Box::new(check) as Box<_>))
    };
    (0..).zip(NAMES).filter_map(contender).collect()
}
