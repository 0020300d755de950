//! What needs an operating system: compiling, stores and the log.

use std::ffi::{CString, c_char, c_void};

use argwall::{Document, Event, Gate, Guard, Level, Limits, Policy};
use argwall_core::json::{Json, write};
use argwall_core::{Image, Sink};

use crate::boundary::{Handle, StatusResult, exported, input, output};
use crate::image::argwall_image;
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer, argwall_text, c_bytes};
use crate::value::{argwall_value, document};

/// A call went as it should.
pub const ARGWALL_LOG_DEBUG: u32 = 0;
/// A tool reported an error of its own, or a result was replayed.
pub const ARGWALL_LOG_INFO: u32 = 1;
/// A call was refused, timed out or was cut short.
pub const ARGWALL_LOG_WARN: u32 = 2;
/// The server is at fault.
pub const ARGWALL_LOG_ERROR: u32 = 3;

/// Hears of one event, as a `line` for people and as one line of `json`, which last until it
/// returns. It runs on the thread of the call, so several threads may be in it at once.
pub type argwall_log = Option<
    unsafe extern "C" fn(user: *mut c_void, level: u32, line: *const c_char, json: *const c_char),
>;

/// What a host is made from. Start from zeros: only `tools` is needed. Nothing is borrowed but
/// `user`.
#[repr(C)]
pub struct argwall_setup {
    /// The JSON of a `tools/list` result, its JSON-RPC envelope, or an array of tools.
    pub tools: argwall_text,
    /// A policy, in TOML or JSON.
    pub policy: argwall_text,
    /// Or else the path of one.
    pub policy_file: *const c_char,
    /// The names that the calls' `lookup` answers, ending with NULL. A lookup in the policy that
    /// is not among them is an error.
    pub lookups: *const *const c_char,
    /// May be NULL.
    pub log: argwall_log,
    /// The least `ARGWALL_LOG_*` that is logged.
    pub log_level: u32,
    /// Handed to `log`.
    pub user: *mut c_void,
}

/// Compiled tools, with the store and the log of their policy. Any thread may use one.
pub struct argwall_host {
    pub(crate) gate: Gate,
    guard: Guard,
}

/// The pointer that a log callback is given; the header makes its use by threads the caller's care.
struct User(*mut c_void);
// SAFETY: it is only handed back to the callback.
unsafe impl Send for User {}
// SAFETY: a shared `User` is only read, to hand its pointer to the callback.
unsafe impl Sync for User {}

/// A copy of a document of the caller's, in the form that the host takes.
pub(crate) fn owned(json: &Json<'_>) -> StatusResult<Document> {
    let mut text = Vec::new();
    write::value(json.root(), &mut |piece: &[u8]| text.extend_from_slice(piece));
    Document::parse(&text, &Limits::MAX).or(Err(ARGWALL_OUT_OF_RANGE))
}

impl argwall_setup {
    unsafe fn policy(&self) -> StatusResult<Result<Policy, argwall::CompileError>> {
        // SAFETY: `policy` leads to its length in bytes, and `policy_file` is NULL or ends in NUL.
        let (text, file) = unsafe { (self.policy.str()?, c_bytes(self.policy_file).ok()) };
        let is_json = text.trim_start_matches('\u{FEFF}').trim_start().starts_with('{');
        Ok(match file {
            Some(_) if !text.is_empty() => return Err(ARGWALL_BAD_ARGUMENT),
            Some(file) => Policy::from_file(str::from_utf8(file).or(Err(ARGWALL_MALFORMED))?),
            None if is_json => Policy::from_json(text, None, None),
            None => Policy::from_toml(text, None, None),
        })
    }

    unsafe fn lookups(&self) -> Vec<String> {
        // SAFETY: the list is NULL, or ends with NULL.
        let name = |index| unsafe {
            c_bytes(*self.lookups.as_ref().map(|_| self.lookups.add(index))?).ok()
        };
        (0..).map_while(name).map(|name| String::from_utf8_lossy(name).into_owned()).collect()
    }

    unsafe fn build(&self) -> StatusResult<Result<argwall_host, argwall::CompileError>> {
        let least = match self.log_level {
            ARGWALL_LOG_DEBUG => Level::Debug,
            ARGWALL_LOG_INFO => Level::Info,
            ARGWALL_LOG_WARN => Level::Warn,
            ARGWALL_LOG_ERROR => Level::Error,
            _ => return Err(ARGWALL_BAD_ARGUMENT),
        };
        // SAFETY: the set-up's texts and its list of lookups are live until the host is built.
        let (tools, policy, lookups) =
            unsafe { (self.tools.bytes()?, self.policy()?, self.lookups()) };
        Ok(policy.and_then(|policy| {
            let builder = Guard::builder().policy(policy).lookups(lookups);
            let (guard, mut gate) = (builder.build(tools)?, Gate::builder(builder));
            if let Some(log) = self.log {
                let user = User(self.user);
                gate = gate.on_event(least, move |event| tell(log, &user, event));
            }
            let gate = gate.build()?;
            gate.set_guard(guard.clone())?;
            Ok(argwall_host { gate, guard })
        }))
    }
}

fn tell(
    log: unsafe extern "C" fn(*mut c_void, u32, *const c_char, *const c_char),
    user: &User,
    event: &Event<'_>,
) {
    let [line, json] = [event.to_string(), event.to_json()]
        .map(|text| CString::new(text.replace('\0', "\\u0000")).unwrap_or_default());
    // SAFETY: the callback takes `user` on any thread, and both strings outlast the call.
    unsafe { log(user.0, event.level as u32, line.as_ptr(), json.as_ptr()) }
}

/// Compiles tools under a policy. Free the host with `argwall_host_free`.
///
/// After `ARGWALL_SETUP_ERROR`, `error` (which may be NULL) has the mistakes, with their files and
/// lines: as much of them as fits, with `length` set to that of the whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_host_new(
    setup: *const argwall_setup,
    host: *mut *mut argwall_host,
    error: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `setup` and all that it points to are live, `host` is room for a pointer, and `error`
    // is NULL or a buffer of ours. It is written only after it has been opened.
    exported(|| unsafe {
        let host = output(host)?;
        let built = input(setup)?.build()?.map_err(|mistakes| {
            let text = mistakes.to_string();
            if let Ok(out) = CheckedBuffer::open(error) {
                let kept = text.floor_char_boundary(out.bytes.len().saturating_sub(1));
                _ = out.write(|out| out.text(&text[..kept]));
                (*error).length = text.len();
            }
            ARGWALL_SETUP_ERROR
        })?;
        host.write(Box::into_raw(Box::new(built)));
        Ok(())
    })
}

/// Frees a host, after all its admissions. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_host_free(host: *mut argwall_host) {
    // SAFETY: unless NULL, it is the box that `argwall_host_new` made, and no admission is left.
    exported(|| unsafe { input(host).map(drop).map(|()| drop(Box::from_raw(host))) });
}

/// The host's image, for `argwall_check`. It lasts as long as the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_host_image(
    host: *const argwall_host,
    image: *mut argwall_image,
) -> argwall_status {
    // SAFETY: `host` is from `argwall_host_new` and outlasts the image; `image` is room for one.
    exported(|| unsafe {
        Handle::fill(image, Image::already_verified(input(host)?.guard.image_bytes()))
    })
}

/// Writes the JSON array for `tools/list`: the tools that `caller` (which may be NULL) can see,
/// with the policy's added fields and rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_host_list(
    host: *const argwall_host,
    caller: *const argwall_value,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: `host` and any `caller` are live, and `out` and its bytes are ours to write.
    exported(|| unsafe {
        let list = input(host)?.gate.list(Some(&owned(document(caller)?)?));
        let list = list.or(Err(ARGWALL_SETUP_ERROR))?;
        // In JSON text a raw line break can only be white space, and stdio allows none.
        CheckedBuffer::open(out)?
            .write(|out| list.split(['\n', '\r']).for_each(|line| out.text(line)))
    })
}
