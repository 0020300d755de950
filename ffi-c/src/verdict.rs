//! Verdicts, and the texts that are made from them on request.

use core::mem::offset_of;

use argwall_core::json::{Json, Value};
use argwall_core::reply::{PROTOCOL_ERROR, TOOL_ERROR};
use argwall_core::{Buffer, Image, Kind, Problem, Sink, Verdict, message};

use crate::boundary::{Handle, StatusResult, exported, give};
use crate::kind::argwall_kind;
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer, argwall_text};
use crate::value::argwall_value;

/// A buffer of this size holds any message.
pub const ARGWALL_MESSAGE_SIZE: usize = 2049;
/// A buffer of this size holds any problem's path.
pub const ARGWALL_PATH_SIZE: usize = 513;
/// A buffer of this size holds any refusal's reply, even if every byte of it needs an escape.
pub const ARGWALL_REPLY_SIZE: usize = 12417;
const _: () = assert!(
    ARGWALL_MESSAGE_SIZE > message::MESSAGE_BYTES
        && ARGWALL_PATH_SIZE > message::POINTER_BYTES
        && ARGWALL_REPLY_SIZE > argwall_core::reply::TOOL_ERROR_BYTES
);

/// The answer to one call. It borrows the image, the call's texts and caller, and the workspace.
#[repr(C)]
pub struct argwall_verdict {
    opaque_head: u64,
    opaque: [usize; 64],
    /// What the handler gets: repaired, and without the fields that the policy added. Unless the
    /// handler may run, reading it is `ARGWALL_BAD_ARGUMENT`.
    pub arguments: argwall_value,
    /// The kind of the refusal.
    pub kind: argwall_kind,
    /// That kind's stable name, such as `invalid`; empty for none.
    pub kind_name: argwall_text,
    /// The reply is a JSON-RPC `error`, not a `result`.
    pub is_protocol_error: bool,
}

/// One fault of a call.
#[repr(C)]
pub struct argwall_problem {
    /// Its stable name, such as `minimum`.
    pub code: argwall_text,
    /// How many items have this same fault.
    pub count: u32,
}

/// What a verdict's texts are made from.
pub(crate) enum MessageSource {
    Check(Verdict<'static>),
    UnknownTool(Image<'static>, &'static [u8], Json<'static>),
    /// A finished message, and the check behind it, if any.
    #[cfg_attr(not(any(feature = "rules", feature = "state")), expect(dead_code))]
    Message(&'static [u8], Option<Verdict<'static>>),
}

impl Handle for argwall_verdict {
    type Content = MessageSource;
    const SEAL: u32 = 0xA3A3_A3A3;
    const OPAQUE_BYTES: usize = offset_of!(Self, arguments);
}

impl argwall_verdict {
    /// Leaves nothing of an earlier call, in case this one ends before its verdict.
    pub(crate) unsafe fn reset(verdict: *mut Self) -> StatusResult {
        // SAFETY: `void` checks the pointer.
        unsafe {
            Handle::void(verdict).map(|()| Self::label(verdict, Err(Kind::Unavailable), false))
        }
    }

    /// Room for a call's records, in the part of a [reset](Self::reset) verdict that is not yet
    /// in use. On the stack they would take an eighth of what firmware has.
    #[cfg(feature = "rules")]
    pub(crate) unsafe fn records<'a>(verdict: *mut Self) -> &'a mut [Json<'static>] {
        use argwall_core::image::layout::MOST_LOOKUPS;
        const { assert!(size_of::<[Json<'_>; MOST_LOOKUPS]>() <= size_of::<[usize; 64]>()) };
        // SAFETY: the pointer was checked, and the room is large enough and aligned.
        unsafe {
            let first = (&raw mut (*verdict).opaque).cast::<Json<'static>>();
            (0..MOST_LOOKUPS).for_each(|index| first.add(index).write(Json::NULL));
            core::slice::from_raw_parts_mut(first, MOST_LOOKUPS)
        }
    }

    /// Fills a verdict that has been [reset](Self::reset), for a call that is accepted as sent.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub(crate) unsafe fn accept(
        verdict: *mut Self,
        arguments: &'static crate::deferred::DeferredArguments,
    ) -> StatusResult {
        // SAFETY: the pointer was checked, and a deferred value fits the room of any other.
        unsafe {
            Self::label(verdict, Ok(None), false);
            crate::deferred::DeferredValue::fill(
                (&raw mut (*verdict).arguments).cast(),
                arguments,
            )?;
            Handle::fill(verdict, MessageSource::Message(&[], None))
        }
    }

    /// Sets the public fields of a verdict that has been [reset](Self::reset).
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) unsafe fn label(
        verdict: *mut Self,
        outcome: Result<Option<&Value<'static>>, Kind>,
        unknown_tool_is_result: bool,
    ) {
        let kind = outcome.err();
        // SAFETY: the pointer was checked, and the fields are only written.
        unsafe {
            _ = match outcome {
                Ok(Some(arguments)) => Handle::fill(&raw mut (*verdict).arguments, *arguments),
                _ => Handle::void(&raw mut (*verdict).arguments),
            };
            (*verdict).kind = kind.map_or(argwall_kind::ARGWALL_KIND_NONE, Into::into);
            (*verdict).kind_name = argwall_text::of(kind.map_or("", Kind::name).as_bytes());
            (*verdict).is_protocol_error =
                kind == Some(Kind::UnknownTool) && !unknown_tool_is_result;
        }
    }
}

impl MessageSource {
    #[cfg_attr(target_os = "none", inline(never))]
    fn write_message(&self, out: &mut Buffer<'_>) {
        match self {
            Self::Check(verdict) => verdict.write_message(out),
            Self::UnknownTool(image, name, caller) => {
                message::write_unknown_tool(*image, name, caller, out);
            }
            Self::Message(text, _) => out.put(text),
        }
    }

    fn problem(&self, index: usize) -> Option<Problem<'_>> {
        match self {
            Self::Check(verdict) | Self::Message(_, Some(verdict)) => verdict.problems().nth(index),
            _ => None,
        }
    }
}

/// Writes the text for the model; empty if the call is accepted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_verdict_message(
    verdict: *const argwall_verdict,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: all that the verdict borrows is live, and the bytes of `out` lie outside it.
    exported(|| unsafe {
        let source = Handle::open(verdict)?;
        CheckedBuffer::open(out)?.write(|out| source.write_message(out))
    })
}

/// Writes the JSON that answers a refused call: an MCP tool result with `isError`, or if
/// `is_protocol_error` a JSON-RPC error object. `ARGWALL_ABSENT` if the call is not refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_verdict_reply(
    verdict: *const argwall_verdict,
    out: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: all that the verdict borrows is live, and the bytes of `out` lie outside it. A
    // verdict that opens has its public fields set.
    exported(|| unsafe {
        let source = Handle::open(verdict)?;
        ((*verdict).kind_name.length > 0).then_some(()).ok_or(ARGWALL_ABSENT)?;
        let envelope = if (*verdict).is_protocol_error { &PROTOCOL_ERROR } else { &TOOL_ERROR };
        CheckedBuffer::open(out)?.write(|out| {
            source.write_message(out);
            envelope.enclose(out);
        })
    })
}

/// The problem at `index`, from 0; `ARGWALL_ABSENT` after the last. `path` is given its JSON
/// Pointer, and `message` what is wrong and how to mend it. Each of the three may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_verdict_problem(
    verdict: *const argwall_verdict,
    index: usize,
    problem: *mut argwall_problem,
    path: *mut argwall_buffer,
    message: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: all that the verdict borrows is live, and each output is NULL or ours alone.
    exported(|| unsafe {
        let found = Handle::open(verdict)?.problem(index).ok_or(ARGWALL_ABSENT)?;
        if !problem.is_null() {
            let code = argwall_text::of(found.code().name().as_bytes());
            give(problem, argwall_problem { code, count: found.count() })?;
        }
        let mut outcome = Ok(());
        if !path.is_null() {
            outcome = CheckedBuffer::open(path)?.write(|out| found.write_pointer(out));
        }
        if !message.is_null() {
            CheckedBuffer::open(message)?.write(|out| found.write_message(out))?;
        }
        outcome
    })
}
