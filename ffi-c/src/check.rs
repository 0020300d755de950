//! A call, and checking it with no state.

use core::ffi::c_void;

#[cfg(feature = "rules")]
use argwall_core::json::{Json, Value};
#[cfg(feature = "rules")]
use argwall_core::message::LOOKUP_FAILED;
use argwall_core::{Check, Context, Kind, Progress, Tool, Verdict};
#[cfg(feature = "fast")]
use argwall_core::{Wanted, fast::FaultSites, fast::Scratch};

use crate::boundary::{Handle, StatusResult, exported, input, lent};
use crate::image::argwall_image;
use crate::status::argwall_status::{self, *};
use crate::text::argwall_text;
use crate::value::{argwall_value, document};
use crate::verdict::{MessageSource, argwall_verdict};

/// Finds the record of the policy's lookup `name` whose key is `value`. It fills `record` with
/// `argwall_parse` and returns `ARGWALL_OK`, or returns `ARGWALL_ABSENT`. Any other status makes
/// the call `unavailable`. Each record's text and memory must last until the check returns.
pub type argwall_lookup = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        name: argwall_text,
        value: *const argwall_value,
        record: *mut argwall_value,
    ) -> u32,
>;

/// One `tools/call`. Start from zeros: only `name` is needed.
#[repr(C)]
pub struct argwall_call {
    /// The tool's name.
    pub name: argwall_text,
    /// The JSON text of the arguments. No text stands for `{}`.
    pub arguments: argwall_text,
    /// A whole parsed object of `id`, `scopes` and other claims, from the server and never from
    /// the call. NULL for a caller with none.
    pub caller: *const argwall_value,
    /// What rules see as `now`, in milliseconds since 1970. With 0 that is the system's clock;
    /// without `std` there is none, and a rule that reads it refuses the call.
    pub now_ms: i64,
    /// Answers the policy's lookups. Without it, a call that needs one is `unavailable`.
    pub lookup: argwall_lookup,
    /// Handed to `lookup`.
    pub user: *mut c_void,
    /// For `argwall_gate_admit`: milliseconds from any origin, by a clock that never goes back.
    pub clock_ms: u64,
    /// For admitting: the link has one caller, who counts as identified even with no `id`, as on
    /// stdio or a serial line.
    pub is_local: bool,
    /// For admitting: the request continues one that asked for input.
    pub is_continuation: bool,
}

impl argwall_call {
    pub(crate) unsafe fn arguments(&self) -> StatusResult<&'static [u8]> {
        // SAFETY: the call's argument text is live for as long as anything made from it.
        let text = unsafe { self.arguments.bytes() }?;
        Ok(if self.arguments.data.is_null() { b"{}" } else { text })
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub(crate) unsafe fn context(&self, tool: Option<Tool<'_>>) -> StatusResult<Context<'static>> {
        let context = cfg_select! {
            feature = "std" => { tool.map_or(Context::NONE, argwall::system_context) }
            _ => { Context::NONE }
        };
        // Dividing the magnitude spares firmware the signed 64-bit division.
        let millis = if self.now_ms < 0 { !self.now_ms } else { self.now_ms } as u64;
        let (seconds, rest) = ((millis / 1000) as i64, (millis % 1000) as u32);
        let now = match self.now_ms {
            0 => context.now,
            1.. => Some((seconds, rest * 1_000_000)),
            _ => Some((!seconds, (999 - rest) * 1_000_000)),
        };
        let now = now.filter(|_| cfg!(feature = "rules"));
        // SAFETY: `caller` is NULL, or a value whose text and memory outlast the verdict.
        Ok(Context { caller: *unsafe { document(self.caller) }?, now, ..context })
    }

    /// Asks the callback for one record. `Err` if it fails.
    #[cfg(feature = "rules")]
    pub(crate) unsafe fn look_up(
        &self,
        name: &[u8],
        value: Value<'_>,
    ) -> StatusResult<Json<'static>> {
        let [mut key, mut record] = [const { core::mem::MaybeUninit::uninit() }; 2];
        let (key, record) = (key.as_mut_ptr(), record.as_mut_ptr());
        // SAFETY: both handles are ours, and the value is lent to the callback alone.
        unsafe {
            argwall_value::fill(key, core::mem::transmute::<Value<'_>, Value<'static>>(value))?;
            argwall_value::void(record)?;
            match self.lookup.ok_or(ARGWALL_NULL)?(self.user, argwall_text::of(name), key, record) {
                status if status == ARGWALL_OK as u32 => document(record).copied(),
                status if status == ARGWALL_ABSENT as u32 => Ok(Json::NULL),
                _ => Err(ARGWALL_BAD_ARGUMENT),
            }
        }
    }

    /// The records that `checked` asks for. They lie in `verdict`, until that is filled.
    #[cfg(feature = "rules")]
    pub(crate) unsafe fn find_records(
        &self,
        checked: &Verdict<'_>,
        verdict: *mut argwall_verdict,
    ) -> StatusResult<&'static [Json<'static>]> {
        // SAFETY: `verdict` has been reset, so its room is free, and each record outlasts the
        // check.
        unsafe {
            let records = argwall_verdict::records(verdict);
            for ((name, value), record) in checked.lookups().zip(&mut *records) {
                if let Some(value) = value {
                    *record = self.look_up(name, value)?;
                }
            }
            Ok(records)
        }
    }
}

/// The lent workspace, if it is enough for this call.
#[cfg_attr(target_os = "none", inline(never))]
pub(crate) unsafe fn workspace(
    tool: Option<Tool<'_>>,
    input: &[u8],
    memory: *mut c_void,
    size: usize,
) -> StatusResult<&'static mut [u32]> {
    // SAFETY: `memory` leads to `size` bytes that nothing else uses while the verdict is read.
    let memory = unsafe { lent(memory.cast(), size) }?;
    let needed = tool.map_or(0, |tool| tool.workspace_words(input.len()));
    (memory.len() >= needed).then_some(memory).ok_or(ARGWALL_SHORT_BUFFER)
}

/// Checks a call, keeping no state. `ARGWALL_OK`: run the handler on `verdict->arguments`.
/// `ARGWALL_REFUSED`: send `argwall_verdict_reply`. After any other status there is no verdict.
///
/// `workspace` is `size` bytes of any content; see `argwall_image_workspace_size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_check(
    image: *const argwall_image,
    call: *const argwall_call,
    workspace: *mut c_void,
    size: usize,
    verdict: *mut argwall_verdict,
) -> argwall_status {
    // SAFETY: `image` is loaded, `call` and its texts are live, and `workspace` and `verdict` are
    // ours alone.
    exported(|| unsafe {
        #[cfg(feature = "std")]
        if let Some(outcome) = check_in_one_pass(image, call, (workspace, size), verdict) {
            return outcome;
        }
        check_whole(image, call, (workspace, size), verdict)
    })
}

/// The outcome, if the plans give it with no whole check. A fault of the caller's gives none.
#[cfg(feature = "std")]
#[inline(always)]
unsafe fn check_in_one_pass(
    image: *const argwall_image,
    call: *const argwall_call,
    (memory, size): (*mut c_void, usize),
    verdict: *mut argwall_verdict,
) -> Option<StatusResult> {
    use crate::deferred::DeferredArguments;
    // SAFETY: `verdict` is room for one; the image, the call's texts and `memory` outlast it.
    unsafe {
        argwall_verdict::reset(verdict).ok()?;
        let (image, call) = (*Handle::open(image).ok()?, input(call).ok()?);
        let (tool, text) = (image.tool(call.name.bytes().ok()?)?, call.arguments().ok()?);
        let (caller, sites) = (document(call.caller).ok()?, &mut FaultSites::new());
        let scratch = &mut LentMemory { start: memory, size, words: None };
        let answer = tool.answer_at_once(Wanted::Verdict, caller, text, scratch, sites);
        let memory = lent::<u32>(scratch.start.cast(), scratch.size).ok()?;
        DeferredArguments::fits(text, memory).then_some(())?;
        if answer != Some(true)
            && let refusal @ Err(_) = judge_sites(tool, text, sites, memory, verdict)?
        {
            return Some(refusal);
        }
        Some(argwall_verdict::accept(verdict, DeferredArguments::place(text, memory)?))
    }
}

/// The outcome that `sites` lead to, unless it takes a whole check. Only a refusal fills `verdict`.
#[cfg(feature = "std")]
#[cold]
#[inline(never)]
unsafe fn judge_sites(
    tool: Tool<'_>,
    text: &[u8],
    sites: &FaultSites,
    memory: &mut [u32],
    verdict: *mut argwall_verdict,
) -> Option<StatusResult> {
    let parked = tool.conclude_from(sites, text, memory, None)?;
    // SAFETY: `verdict` has been reset, and all that the check was lent outlasts it.
    let refuse = |_| unsafe { give_verdict(Verdict::of(&parked, tool, text, memory), verdict) };
    Some(parked.kind().map_or(Ok(()), refuse))
}

#[cfg_attr(feature = "std", inline(never))]
#[cfg_attr(not(feature = "std"), inline(always))]
unsafe fn check_whole(
    image: *const argwall_image,
    call: *const argwall_call,
    workspace: (*mut c_void, usize),
    verdict: *mut argwall_verdict,
) -> StatusResult {
    // SAFETY: `image` is loaded, `call` and its texts are live, and `workspace` and `verdict` are
    // ours alone. `start` has checked `call` before it is read here.
    unsafe {
        let mut context = Context::NONE;
        let check = &mut start(image, call, workspace, verdict, &mut context);
        let check = check.as_mut().map_err(|status| *status)?;
        if check.run(&context) == Progress::Lookups {
            #[cfg(feature = "rules")]
            answer_lookups(check, &*call, verdict, &mut context)?;
            check.run(&context);
        }
        conclude(check, verdict)
    }
}

/// Whether `argwall_check` would accept the call with no lookup: `ARGWALL_OK` or `ARGWALL_REFUSED`.
/// It gives neither a message nor the arguments that a handler should get. It needs
/// the feature `fast`.
#[cfg(feature = "fast")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_is_valid(
    image: *const argwall_image,
    call: *const argwall_call,
    workspace: *mut c_void,
    size: usize,
) -> argwall_status {
    // SAFETY: `image` is loaded, `call` and its texts are live, and `workspace` is ours alone.
    exported(|| unsafe {
        let (image, call) = (*Handle::open(image)?, input(call)?);
        let text = call.arguments()?;
        let tool = image.tool(call.name.bytes()?).ok_or(ARGWALL_REFUSED)?;
        let (caller, sites) = (document(call.caller)?, &mut FaultSites::new());
        let memory = &mut LentMemory { start: workspace, size, words: None };
        match tool.answer_at_once(Wanted::YesOrNo, caller, text, memory, sites) {
            Some(true) => Ok(()),
            Some(false) => Err(ARGWALL_REFUSED),
            None => evaluate_for_yes_or_no(tool, call, sites, memory),
        }
    })
}

/// A workspace as C gave it. Most calls need none, so it is looked at only when asked for.
#[cfg(feature = "fast")]
struct LentMemory {
    start: *mut c_void,
    size: usize,
    /// Kept, since on some processors [`lent`] clears the memory, and a check needs what it left there.
    words: Option<&'static mut [u32]>,
}

#[cfg(feature = "fast")]
impl Scratch for LentMemory {
    fn lend(&mut self, _: usize) -> &mut [u32] {
        // SAFETY: one is made only of a workspace that is ours alone for as long as it lives.
        let take = || unsafe { lent(self.start.cast(), self.size) }.unwrap_or_default();
        self.words.get_or_insert_with(take)
    }
}

#[cfg(feature = "fast")]
#[cold]
#[inline(never)]
unsafe fn evaluate_for_yes_or_no(
    tool: Tool<'_>,
    call: &argwall_call,
    sites: &FaultSites,
    &mut LentMemory { start: memory, size, .. }: &mut LentMemory,
) -> StatusResult {
    // SAFETY: the call's texts and caller are live, and `memory` is ours alone.
    unsafe {
        let text = call.arguments()?;
        let memory = workspace(Some(tool), text, memory, size)?;
        if let Some(parked) = tool.conclude_from(sites, text, memory, None) {
            return parked.kind().map_or(Ok(()), |_| Err(ARGWALL_REFUSED));
        }
        let mut check = Check::new(tool, text, memory);
        check.run_for_yes_or_no(&call.context(Some(tool))?);
        check.park().kind().map_or(Ok(()), |_| Err(ARGWALL_REFUSED))
    }
}

// The steps around the check are not inlined, so that their stack is free while it runs.

#[inline(never)]
unsafe fn start(
    image: *const argwall_image,
    call: *const argwall_call,
    (memory, size): (*mut c_void, usize),
    verdict: *mut argwall_verdict,
    context: &mut Context<'static>,
) -> StatusResult<Check<'static>> {
    // SAFETY: `verdict` is room for one; the image, the call's texts and `memory` outlast it.
    unsafe {
        argwall_verdict::reset(verdict)?;
        let (image, call) = (*Handle::open(image)?, input(call)?);
        let (name, text) = (call.name.bytes()?, call.arguments()?);
        let tool = image.tool(name);
        *context = call.context(tool)?;
        let Some(tool) = tool else {
            Handle::fill(verdict, MessageSource::UnknownTool(image, name, context.caller))?;
            argwall_verdict::label(verdict, Err(Kind::UnknownTool), image.unknown_tool_is_result());
            return Err(ARGWALL_REFUSED);
        };
        Ok(Check::new(tool, text, workspace(Some(tool), text, memory, size)?))
    }
}

#[cfg(feature = "rules")]
#[inline(never)]
unsafe fn answer_lookups(
    check: &Check<'_>,
    call: &argwall_call,
    verdict: *mut argwall_verdict,
    context: &mut Context<'static>,
) -> StatusResult {
    // SAFETY: `start` has reset `verdict`, and the call's `lookup` is NULL or takes its `user`.
    unsafe {
        let Ok(records) = call.find_records(&check.verdict(), verdict) else {
            Handle::fill(verdict, MessageSource::Message(LOOKUP_FAILED.as_bytes(), None))?;
            return Err(ARGWALL_REFUSED);
        };
        context.records = records;
    }
    Ok(())
}

#[inline(never)]
unsafe fn conclude(check: &Check<'_>, out: *mut argwall_verdict) -> StatusResult {
    // SAFETY: `out` has been reset, and all that the check was lent outlasts it.
    unsafe { give_verdict(check.verdict(), out) }
}

#[inline(always)]
unsafe fn give_verdict(verdict: Verdict<'_>, out: *mut argwall_verdict) -> StatusResult {
    // SAFETY: a verdict borrows only what the check was lent, which the caller keeps.
    unsafe {
        let verdict = core::mem::transmute::<Verdict<'_>, Verdict<'static>>(verdict);
        let arguments = verdict.arguments();
        argwall_verdict::label(out, verdict.kind().map_or(Ok(arguments.as_ref()), Err), false);
        Handle::fill(out, MessageSource::Check(verdict))?;
        verdict.kind().map_or(Ok(()), |_| Err(ARGWALL_REFUSED))
    }
}
