//! The C library, through `benches/c/contender.c`.

#![allow(unsafe_code, reason = "it calls C")]

use std::ffi::c_void;
use std::sync::LazyLock;

use argwall::Guard;
use libloading::Library;

type Load = unsafe extern "C" fn(*const u8, usize) -> *mut c_void;
type Check = unsafe extern "C" fn(*mut c_void, *const u8, usize, *const u8, usize) -> bool;

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: `scripts/bench` names the object that it built from that file.
    std::env::var_os("ARGWALL_C_CONTENDER").map(|path| unsafe { Library::new(path) }.unwrap())
});

/// One server's tools, loaded by the C library.
#[derive(Clone, Copy)]
pub struct Server {
    handle: *mut c_void,
    yes_or_no: Check,
    verdict: Check,
    verdict_and_read: Check,
}

impl Server {
    /// Whether `scripts/bench` has built the C side.
    pub fn is_built() -> bool {
        LIBRARY.is_some()
    }

    /// Compiles `tools` under default settings.
    pub fn new(tools: &[u8]) -> Self {
        Self::of(&Guard::new(tools).unwrap())
    }

    /// Loads the image of `guard`.
    pub fn of(guard: &Guard) -> Self {
        let library = LIBRARY.as_ref().unwrap();
        let image = guard.image_bytes().to_vec().leak();
        // SAFETY: these are the functions' types, and the library and the image are never freed.
        unsafe {
            Self {
                handle: library.get::<Load>(b"load").unwrap()(image.as_ptr(), image.len()),
                yes_or_no: *library.get(b"yes_or_no").unwrap(),
                verdict: *library.get(b"verdict").unwrap(),
                verdict_and_read: *library.get(b"verdict_and_read").unwrap(),
            }
        }
    }

    /// By `argwall_is_valid`.
    pub fn is_valid(&self, tool: &str, json: &[u8]) -> bool {
        self.call(self.yes_or_no, tool, json)
    }

    /// By `argwall_check`, with the message of a refusal.
    pub fn check(&self, tool: &str, json: &[u8]) -> bool {
        self.call(self.verdict, tool, json)
    }

    /// By `argwall_check`, and then an accessor, which has the arguments parsed.
    pub fn check_and_read(&self, tool: &str, json: &[u8]) -> bool {
        self.call(self.verdict_and_read, tool, json)
    }

    fn call(&self, check: Check, tool: &str, json: &[u8]) -> bool {
        // SAFETY: each text goes with its length.
        unsafe { check(self.handle, tool.as_ptr(), tool.len(), json.as_ptr(), json.len()) }
    }
}
