//! One call's way through a host.

use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::time::{Duration, UNIX_EPOCH};

use argwall::{Call, Document, Limits, Permit, Reply, Value};
use argwall_core::json::Type;

use crate::boundary::{Handle, StatusResult, changed, exported, input, output};
use crate::check::argwall_call;
use crate::ending::argwall_ending;
use crate::host::{argwall_host, owned};
use crate::status::argwall_status::{self, *};
use crate::text::argwall_text;
use crate::value::document;
use crate::verdict::{MessageSource, argwall_verdict};

/// What a host decided about one call. It borrows nothing from the call, and may move between
/// threads.
pub struct argwall_admission {
    /// Points into the other fields.
    verdict: MaybeUninit<argwall_verdict>,
    arguments: Option<Document>,
    permit: Option<Permit<'static>>,
    refusal: Option<Reply<'static>>,
    reply: Option<String>,
}

unsafe fn caller(call: &argwall_call) -> StatusResult<Document> {
    // SAFETY: `call.caller` is NULL, or a value whose text and memory are live.
    let claims = owned(unsafe { document(call.caller) }?)?;
    Ok(match claims.root().kind() {
        Type::Null if call.is_local => argwall::local_caller(),
        // The gate refuses claims that this cannot read.
        _ if call.is_local => argwall::local_caller_with(claims.text()).unwrap_or(claims),
        _ => claims,
    })
}

unsafe fn admit(host: &argwall_host, given: &argwall_call) -> StatusResult<argwall_admission> {
    // SAFETY: the call's name, arguments and caller are live and unwritten until admitting returns.
    let (name, arguments, caller) =
        unsafe { (given.name.bytes()?, given.arguments()?, caller(given)?) };
    let distance = Duration::from_millis(given.now_ms.unsigned_abs());
    let now = match given.now_ms {
        0 => None,
        1.. => Some(UNIX_EPOCH.checked_add(distance).ok_or(ARGWALL_OUT_OF_RANGE)?),
        _ => Some(UNIX_EPOCH.checked_sub(distance).ok_or(ARGWALL_OUT_OF_RANGE)?),
    };
    let (name, continuation) = (&String::from_utf8_lossy(name), given.is_continuation);
    let call = Call { caller: Some(&caller), now, continuation, ..Call::new(name, arguments) };
    let admitted = host.gate.admit_with(call, |name, value| {
        // SAFETY: the call's `lookup` is NULL or takes its `user`; the record is copied at once.
        let record = unsafe { given.look_up(name.as_bytes(), value) };
        let record = record.and_then(|record| owned(&record));
        record
            .map(|record| Some(Cow::Owned(record)))
            .map_err(|_| format!("the lookup `{name}` failed"))
    });
    let (permit, refusal) = match admitted {
        Ok(permit) => (Some(permit.into_owned()), None),
        Err(reply) => (None, Some(reply.into_owned())),
    };
    // An observed call is forwarded even if it is no JSON, and then has no value to read.
    let arguments = permit.as_ref().and_then(|permit| {
        let parsed = Document::parse(&permit.arguments(), &Limits::MAX);
        (parsed.is_ok() || !permit.is_observed()).then_some(parsed)
    });
    Ok(argwall_admission {
        verdict: MaybeUninit::uninit(),
        arguments: arguments.transpose().or(Err(ARGWALL_OUT_OF_RANGE))?,
        reply: refusal.as_ref().map(|reply| reply.json().replace(['\n', '\r'], "")),
        permit,
        refusal,
    })
}

/// Like `argwall_check`, but with the policy's rates, idempotency, store and log, and with memory
/// of its own. It may wait for the store.
///
/// `ARGWALL_OK`: run the handler, then `argwall_admission_finish`. `ARGWALL_REFUSED` or
/// `ARGWALL_REPLAYED`: send `argwall_admission_reply`. After any other status `*admission` is NULL.
/// Always end with `argwall_admission_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_host_admit(
    host: *const argwall_host,
    call: *const argwall_call,
    admission: *mut *mut argwall_admission,
) -> argwall_status {
    // SAFETY: `host` is from `argwall_host_new`, `call` and its texts are live, and `admission` is
    // room for a pointer. The verdict points into the box, which never moves.
    exported(|| unsafe {
        let out = output(admission)?.write(std::ptr::null_mut());
        *out = Box::into_raw(Box::new(admit(input(host)?, input(call)?)?));
        let verdict = (&raw mut (**out).verdict).cast();
        let (arguments, refusal): (&'static _, &'static _) = (&(**out).arguments, &(**out).refusal);
        let arguments: Option<Value<'static>> = arguments.as_ref().map(Document::root);
        let (kind, refusal) = (refusal.as_ref().and_then(Reply::kind), refusal.as_ref());
        let is_result = refusal.and_then(Reply::error_code).is_none();
        argwall_verdict::label(verdict, kind.map_or(Ok(arguments.as_ref()), Err), is_result);
        let checked = refusal.and_then(Reply::verdict).and_then(|verdict| verdict.core());
        let message = refusal.map_or("", Reply::message).as_bytes();
        argwall_verdict::fill(verdict, MessageSource::Message(message, checked))?;
        refusal.map_or(Ok(()), |_| Err(kind.map_or(ARGWALL_REPLAYED, |_| ARGWALL_REFUSED)))
    })
}

/// The verdict, which lasts as long as the admission. NULL for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_admission_verdict(
    admission: *const argwall_admission,
) -> *const argwall_verdict {
    // SAFETY: `admission` is NULL, or from `argwall_host_admit` and not yet freed.
    unsafe { input(admission) }.map_or(std::ptr::null(), |admission| admission.verdict.as_ptr())
}

/// The JSON to send, on one line, after `ARGWALL_REFUSED`, `ARGWALL_REPLAYED` or
/// `ARGWALL_REPLACED`; otherwise no text. It lasts as long as the admission.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_admission_reply(
    admission: *const argwall_admission,
) -> argwall_text {
    // SAFETY: `admission` is NULL, or from `argwall_host_admit` and not yet freed.
    let reply = unsafe { input(admission) }.ok().and_then(|admission| admission.reply.as_ref());
    reply.map_or(argwall_text::NONE, |reply| argwall_text::of(reply.as_bytes()))
}

/// Checks, stores and logs how the handler ended. `ARGWALL_OK`: send what the handler gave.
/// `ARGWALL_REPLACED`: send `argwall_admission_reply`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_admission_finish(
    admission: *mut argwall_admission,
    ending: *const argwall_ending,
) -> argwall_status {
    // SAFETY: `admission` is live and this thread's alone, and `ending` and its text are live.
    exported(|| unsafe {
        let (admission, ending) = (changed(admission)?, input(ending)?.read()?);
        admission.reply = admission.permit.take().ok_or(ARGWALL_BAD_ARGUMENT)?.finish(ending);
        admission.reply.as_ref().map_or(Ok(()), |_| Err(ARGWALL_REPLACED))
    })
}

/// Frees an admission. If its handler could run and it was not finished, the outcome is recorded
/// as unknown. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn argwall_admission_free(admission: *mut argwall_admission) {
    // SAFETY: unless NULL, it is the box that `argwall_host_admit` made, and is freed only now.
    exported(|| unsafe { input(admission).map(drop).map(|()| drop(Box::from_raw(admission))) });
}
