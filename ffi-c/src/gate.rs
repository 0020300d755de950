//! Admitting calls with no heap: rates and idempotency records lie in lent memory.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use argwall_core::admit::{Admission, Call, Decision, Gate, Permit, Tables, Unfinished};
use argwall_core::message::MESSAGE_BYTES;
use argwall_core::state::{Quota, RateSlot, RecordSlot};
use argwall_core::{Buffer, Image, Kind, Verdict};

use crate::boundary::{Handle, StatusResult, exported, give, input, lent_room};
use crate::check::{self, argwall_call};
use crate::ending::argwall_ending;
use crate::image::argwall_image;
use crate::status::argwall_status::{self, *};
use crate::text::{CheckedBuffer, argwall_buffer};
use crate::verdict::{MessageSource, argwall_verdict};

/// The longest result that a gate keeps for replay. A retry of a call with a longer one is told
/// that it has finished, and is not run again.
pub const ARGWALL_STORED_RESULT_SIZE: usize = 256;

/// cbindgen:ignore
type StoredResult = heapless::Vec<u8, ARGWALL_STORED_RESULT_SIZE>;

/// How much a gate remembers. Past that, new keys are refused, and new callers share a limit or
/// are refused.
#[repr(C)]
pub struct argwall_capacity {
    /// One for each rate that each caller uses at a time, the overall rate included.
    pub rates: u16,
    /// One for each live idempotency record, and one for each caller that has any.
    pub records: u16,
    /// The most records of one caller, so that it cannot fill the table; 0 for no limit.
    pub records_per_caller: u16,
}

/// Rates and idempotency records for one image. It borrows the image and its memory, and must be
/// used by one thread at a time.
#[repr(C)]
pub struct argwall_gate {
    opaque: [usize; 2],
}

/// The right to run a handler once. Until it is finished, its key reads as running.
#[repr(C)]
pub struct argwall_permit {
    opaque: [u64; 40],
}

/// The head of a gate's memory. What a call needs beyond a few words is here, not on the stack.
/// cbindgen:ignore
pub(crate) struct GateHead {
    gate: Gate<'static, StoredResult>,
    image: Image<'static>,
    /// The call that is being admitted.
    call: MaybeUninit<Call<'static>>,
    admission: MaybeUninit<Admission>,
}

/// A permit, and what finishing it needs. `Permit` itself is more aligned than C's struct can be.
pub(crate) struct HeldPermit {
    permit: [MaybeUninit<u8>; size_of::<Permit>()],
    state: *mut GateHead,
    call: Call<'static>,
    memory: *mut [u32],
}

impl Handle for argwall_gate {
    type Content = *mut GateHead;
    const SEAL: u32 = 0xA4A4_A4A4;
}

impl Handle for argwall_permit {
    type Content = HeldPermit;
    const SEAL: u32 = 0xA5A5_A5A5;
}

impl argwall_capacity {
    fn rate_slots(&self) -> usize {
        RateSlot::needed_for(self.rates.into())
    }

    fn bytes(&self) -> usize {
        const fn room<T>(count: usize) -> usize {
            count * size_of::<T>() + align_of::<T>()
        }
        room::<GateHead>(1)
            + MESSAGE_BYTES
            + room::<RateSlot>(self.rate_slots())
            + room::<RecordSlot<StoredResult>>(self.records.into())
    }
}

/// Takes `count` aligned `T`s off the front of `memory`.
fn carve<T>(
    memory: &mut &'static mut [MaybeUninit<u8>],
    count: usize,
) -> StatusResult<&'static mut [MaybeUninit<T>]> {
    let gap = memory.as_ptr().addr().wrapping_neg() % align_of::<T>();
    let part = memory.split_off_mut(..gap + count * size_of::<T>()).ok_or(ARGWALL_SHORT_BUFFER)?;
    // SAFETY: after the gap, the part is aligned and holds `count` of them.
    Ok(unsafe { core::slice::from_raw_parts_mut(part.as_mut_ptr().add(gap).cast(), count) })
}

fn filled<T>(slots: &mut [MaybeUninit<T>], empty: impl Fn() -> T) -> &mut [T] {
    slots.iter_mut().for_each(|slot| _ = slot.write(empty()));
    // SAFETY: each has just been written.
    unsafe { slots.assume_init_mut() }
}

/// The bytes of memory that a gate of this capacity needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_gate_size(
    capacity: *const argwall_capacity,
    size: *mut usize,
) -> argwall_status {
    // SAFETY: `capacity` leads to one, and `size` is room for the result.
    exported(|| unsafe { give(size, input(capacity)?.bytes()) })
}

/// Makes a gate in `size` bytes of `memory`. `secret` is 16 random bytes, which keep one caller
/// from aiming at the slots of another. There is nothing to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_gate_init(
    image: *const argwall_image,
    capacity: *const argwall_capacity,
    secret: *const u8,
    memory: *mut c_void,
    size: usize,
    gate: *mut argwall_gate,
) -> argwall_status {
    // SAFETY: `image` is loaded, `secret` has 16 bytes, and `memory` is the gate's alone for as
    // long as it is used. `state` was carved for a `State`.
    exported(|| unsafe {
        let (image, capacity) = (*Handle::open(image)?, input(capacity)?);
        let (secret, memory) = (input(secret.cast())?, &mut lent_room(memory.cast::<u8>(), size)?);
        (size >= capacity.bytes()).then_some(()).ok_or(ARGWALL_SHORT_BUFFER)?;
        let state = carve::<GateHead>(memory, 1)?.as_mut_ptr().cast::<GateHead>();
        let room = filled(carve(memory, MESSAGE_BYTES)?, || 0).try_into();
        let rates = filled(carve(memory, capacity.rate_slots())?, || RateSlot::EMPTY);
        let records = filled(carve(memory, capacity.records.into())?, || RecordSlot::EMPTY);
        let caller_records = u32::from(capacity.records_per_caller.wrapping_sub(1)) + 1;
        let tables =
            Tables::new(secret, rates, records, Quota { caller_records, ..Quota::DEFAULT });
        state.write(GateHead {
            gate: Gate::new(image, tables, room.or(Err(ARGWALL_SHORT_BUFFER))?),
            image,
            call: MaybeUninit::uninit(),
            admission: MaybeUninit::uninit(),
        });
        Handle::fill(gate, state)
    })
}

/// Like `argwall_check`, but with rates and idempotency, by `call->clock_ms`.
///
/// `ARGWALL_OK`: run the handler, then `argwall_permit_finish`. `ARGWALL_REFUSED` or
/// `ARGWALL_REPLAYED`: send `reply`. `ARGWALL_SHORT_BUFFER` if the workspace or the reply does not
/// fit. A refusal's message can be read until the gate is next used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_gate_admit(
    gate: *mut argwall_gate,
    call: *const argwall_call,
    workspace: *mut c_void,
    size: usize,
    verdict: *mut argwall_verdict,
    permit: *mut argwall_permit,
    reply: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: the gate's memory is live and this thread's alone, `call` and its texts are live, and
    // the workspace and the three outputs overlap nothing. `start` checks `call` first.
    exported(|| unsafe {
        argwall_verdict::reset(verdict)?;
        Handle::void(permit)?;
        let (state, reply) = (*Handle::open(gate)?, CheckedBuffer::open(reply)?);
        let memory = (*state).start(input(call)?, workspace, size)?;
        let mut out = Buffer::new(reply.bytes);
        (*state).decide(&*call, memory, verdict, &mut out);
        let length = out.needed();
        match conclude(state, memory, verdict, permit) {
            Ok(()) => Ok(()),
            status => reply.close(length).and(status),
        }
    })
}

// The steps around the check are not inlined, so that their stack is free while it runs.
impl GateHead {
    /// Sets the call, and gives its workspace.
    #[inline(never)]
    unsafe fn start(
        &mut self,
        call: &argwall_call,
        memory: *mut c_void,
        size: usize,
    ) -> StatusResult<&'static mut [u32]> {
        let argwall_call { clock_ms, is_local, is_continuation: continuation, .. } = *call;
        // SAFETY: the call's texts and caller, and `memory`, outlast the permit.
        unsafe {
            let (name, arguments) = (call.name.bytes()?, call.arguments()?);
            let tool = self.image.tool(name);
            let context = call.context(tool)?;
            self.call.write(Call { name, arguments, context, clock_ms, is_local, continuation });
            check::workspace(tool, arguments, memory, size)
        }
    }

    /// Sets the admission of the call.
    #[cfg_attr(not(feature = "rules"), expect(unused_variables))]
    unsafe fn decide(
        &mut self,
        given: &argwall_call,
        memory: &mut [u32],
        verdict: *mut argwall_verdict,
        out: &mut Buffer<'_>,
    ) {
        // SAFETY: `start` has set the call.
        unsafe {
            let admission =
                self.admission.write(self.gate.admit(self.call.assume_init_ref(), memory, out));
            #[cfg(feature = "rules")]
            if let Admission::Lookups(waiting) = admission {
                let call = self.call.assume_init_mut();
                *admission =
                    match find_records((&self.gate, self.image), call, given, memory, verdict) {
                        Ok(()) => self.gate.resume(waiting, call, memory, out),
                        Err(_) => self.gate.fail(call, memory, out),
                    };
                call.context.records = &[];
            }
        }
    }
}

/// The check of the call that the gate saw last, if it came to one.
unsafe fn checked(
    (gate, image): (&Gate<'static, StoredResult>, Image<'static>),
    call: &Call<'static>,
    memory: *const [u32],
) -> Option<Verdict<'static>> {
    // SAFETY: the caller keeps the workspace as long as the verdict.
    Some(Verdict::of(gate.parked()?, image.tool(call.name)?, call.arguments, unsafe { &*memory }))
}

#[cfg(feature = "rules")]
#[inline(never)]
unsafe fn find_records(
    gate: (&Gate<'static, StoredResult>, Image<'static>),
    call: &mut Call<'static>,
    given: &argwall_call,
    memory: &[u32],
    verdict: *mut argwall_verdict,
) -> StatusResult {
    // SAFETY: `verdict` has been reset, and `memory` holds the check that the gate parked.
    unsafe {
        let checked = checked(gate, call, memory).ok_or(ARGWALL_BAD_ARGUMENT)?;
        call.context.records = given.find_records(&checked, verdict)?;
    }
    Ok(())
}

/// Fills the verdict and, if the handler may run, the permit.
#[inline(never)]
unsafe fn conclude(
    state: *mut GateHead,
    memory: *mut [u32],
    verdict: *mut argwall_verdict,
    permit: *mut argwall_permit,
) -> StatusResult {
    // SAFETY: the call and its admission are set, and the message lies in the gate's memory.
    unsafe {
        let GateHead { gate, image, call, admission } = &*state;
        let (call, admission) = (call.assume_init(), admission.assume_init_read());
        let checked = checked((gate, *image), &call, memory);
        let arguments = checked.as_ref().and_then(Verdict::arguments);
        let outcome = match admission {
            Admission::Run(_) => Ok(arguments.as_ref()),
            Admission::Result(Decision::Replayed) => Ok(None),
            Admission::Result(Decision::Refused(kind)) => Err(kind),
            Admission::Error => Err(Kind::UnknownTool),
            _ => return Err(ARGWALL_BAD_ARGUMENT),
        };
        argwall_verdict::label(verdict, outcome, !matches!(admission, Admission::Error));
        // A refusal of the gate's own has no problems, whatever the check had found.
        let checked = checked.filter(|check| outcome.is_ok() || check.kind() == outcome.err());
        Handle::fill(verdict, MessageSource::Message(gate.message(), checked))?;
        let Admission::Run(granted) = admission else {
            return Err(if outcome.is_ok() { ARGWALL_REPLAYED } else { ARGWALL_REFUSED });
        };
        let granted = core::mem::transmute::<Permit, [MaybeUninit<u8>; _]>(granted);
        Handle::fill(permit, HeldPermit { permit: granted, state, call, memory })
    }
}

/// Checks and stores how the handler ended, and spends the permit. `ARGWALL_OK`: send what the
/// handler gave. `ARGWALL_REPLACED`: send the tool result in `reply`. After
/// `ARGWALL_SHORT_BUFFER` nothing is stored or spent: call it again with more room.
///
/// All that the call was admitted with must still be there. Its workspace is used again, which
/// ends its verdict; `ending->text` must not lie in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_permit_finish(
    permit: *mut argwall_permit,
    ending: *const argwall_ending,
    clock_ms: u64,
    reply: *mut argwall_buffer,
) -> argwall_status {
    // SAFETY: the permit's gate, call and workspace are still there, and this thread's alone. The
    // copy of the permit is used up only if its handle is voided.
    exported(|| unsafe {
        let (admitted, ending) = (Handle::open(permit)?, input(ending)?.read()?);
        let (reply, call) = (CheckedBuffer::open(reply)?, Call { clock_ms, ..admitted.call });
        let granted = admitted.permit.as_ptr().cast::<Permit>().read_unaligned();
        let (gate, memory) = (&mut (*admitted.state).gate, &mut *admitted.memory);
        // The last byte is for the NUL.
        let room = reply.bytes.split_last_mut().map(|(_, room)| room).unwrap_or_default();
        match gate.finish(granted, &call, ending, memory, room) {
            Err(Unfinished::ShortReply(_, length)) => reply.close(length),
            Err(Unfinished::OtherCall) => Handle::void(permit).and(Err(ARGWALL_BAD_ARGUMENT)),
            Ok((conclusion, length)) if conclusion.replaces_result() => {
                Handle::void(permit).and(reply.close(length)).and(Err(ARGWALL_REPLACED))
            }
            Ok(_) => Handle::void(permit),
        }
    })
}
