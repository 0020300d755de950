//! Admits a call to a protected server. `admitRequest` is a plain Node-API callback.

#![allow(unsafe_code, reason = "it calls Node-API directly")]

use std::mem::MaybeUninit;

use argwall::server::{Expected, Snapshot};
use argwall::{Entry, Kind};
use napi::bindgen_prelude::{External, Function};
use napi::sys::{napi_callback_info, napi_env, napi_value};
use napi::{Env, Result};

use crate::approval::approval_of;
use crate::callback_arguments::{CallbackArguments, wrong_argument};
use crate::caller::caller_of;
use crate::guard::{accepts_without, first_bytes};
use crate::message::arguments_in;
use crate::numbers::stand_for_doubles;
use crate::open_calls::{self, SuspendedCall};
use crate::request::{RequestHeader, RequestId, RequestOptions, ServerRequest};
use crate::step_report::{UnsentReport, run};
use crate::{events, handles};

/// A tool's name that is shorter than this is read onto the stack.
const SHORT_NAME_BYTES: usize = 136;

/// What the bytes of a request are. `src/native.ts` has the same numbers.
#[derive(Clone, Copy)]
enum BytesForm {
    /// The arguments, as JavaScript has them.
    Arguments,
    /// The whole message, for a handler that gets the arguments as they were parsed.
    Message,
    /// The whole message, for a tool whose model judges the parsed numbers itself.
    MessageForModel,
}

impl BytesForm {
    const BY_NUMBER: [Self; 3] = [Self::Arguments, Self::Message, Self::MessageForModel];
}

/// `tools, name, id, bytes, length, form`, and then for some calls `caller, options, snapshot`.
type Arguments = CallbackArguments<9>;
const PLAIN_ARGUMENTS: usize = 6;

pub fn function(env: &Env) -> Result<Function<'_, (), ()>> {
    env.create_function("admitRequest", callback)
}

/// # Safety
/// Only Node may call it, as the callback of a function.
unsafe extern "C" fn callback(env: napi_env, info: napi_callback_info) -> napi_value {
    // SAFETY: `env` and `info` are this callback's own.
    unsafe { Arguments::answer(env, info, admit_request) }
}

/// Returns null if the server's list must be read first, and then `snapshot` is what that reading gave.
/// Returns false if a message, or abridged arguments, cannot stand for the arguments.
/// Returns true if the call may need approval, so that its round must be read first.
#[inline]
fn admit_request(env: &Env, given: &Arguments) -> Result<napi_value> {
    let room = &mut [MaybeUninit::uninit(); SHORT_NAME_BYTES];
    let (tools, name) = given.number(0).zip(given.text(1, room)).ok_or_else(wrong_argument)?;
    let id = match given.double(2) {
        Some(number) => RequestId::of_number(number),
        None => RequestId::of_text(given.converted(2)?),
    };
    let header = if given.count > PLAIN_ARGUMENTS {
        RequestHeader::read(given, tools, &name, id)?
    } else {
        let request = handles::with_server(tools, |server| server.local_request(&name))?;
        request.map(|request| RequestHeader { request, id, options: None })
    };
    let Some(header) = header else { return given.returning(None::<bool>) };
    let RequestHeader { request, options, .. } = &header;
    if request.may_need_approval && options.as_ref().is_none_or(|options| options.may_ask.is_none())
    {
        return given.returning(true);
    }
    let (bytes, length) = given.bytes(3).zip(given.number(4)).ok_or_else(wrong_argument)?;
    // SAFETY: they are not shared, and no JavaScript runs before their last use.
    let bytes = first_bytes(unsafe { bytes.as_ref() }, length)?;
    let arguments = match given.choice(5, &BytesForm::BY_NUMBER).ok_or_else(wrong_argument)? {
        BytesForm::Arguments => Some(bytes),
        BytesForm::Message => {
            arguments_in(bytes).filter(|json| stand_for_doubles(json, || request.reads_exactly()))
        }
        BytesForm::MessageForModel => arguments_in(bytes),
    };
    let Some(arguments) = arguments.filter(|arguments| header.can_do_with(arguments)) else {
        return given.returning(false);
    };
    if request.may_block {
        let arguments = arguments.to_vec();
        return given.returning(run(env, true, move || header.admit(&arguments))?);
    }
    match header.admit_now(arguments) {
        Ok(call) => given.returning(call),
        Err(report) => given.returning(report.now()),
    }
}

impl RequestHeader {
    /// For a call that has a caller, options or a snapshot. `None` if the list must be read first.
    #[inline(never)]
    fn read(given: &Arguments, tools: u32, name: &str, id: RequestId) -> Result<Option<Self>> {
        let tools = handles::server_tools(tools)?;
        let caller = caller_of(given.converted(6)?);
        let options = given.converted::<Option<RequestOptions>>(7)?.unwrap_or_default();
        let snapshot = match given.converted::<Option<&External<Snapshot>>>(8)? {
            Some(snapshot) => Some(Snapshot::clone(snapshot)),
            None if options.entry.is_some() || options.is_unregistered == Some(true) => {
                tools.current(caller.audience())
            }
            None => tools.for_call(caller.audience(), name),
        };
        let Some(mut snapshot) = snapshot else { return Ok(None) };
        if let Some(entry) = &options.entry {
            snapshot = tools.catalog().with_tool(&snapshot, entry.as_bytes());
        }
        let expected = Expected::of(
            options.task.as_deref().map(str::as_bytes),
            options.meta.as_deref().map(str::as_bytes),
        );
        let request = ServerRequest::new((tools.catalog(), snapshot), name, caller, expected);
        Ok(Some(Self { request, id, options: Some(Box::new(options)) }))
    }

    /// Whether `arguments` are whole, or else are accepted without what was left out.
    #[inline]
    fn can_do_with(&self, arguments: &[u8]) -> bool {
        let left_out = self.options.as_ref().and_then(|options| options.left_out.as_ref());
        left_out.is_none_or(|left_out| {
            let ServerRequest { snapshot, tool, .. } = &*self.request;
            // A path guard reads the disk, which the event loop must not wait for.
            snapshot.guard().is_ok_and(|guard| {
                guard.tool(tool).is_some_and(|tool| !tool.guards_paths())
                    && accepts_without(guard, self.request.call(arguments), left_out)
            })
        })
    }

    /// For a call that cannot block. Most are valid as sent, and get their number with no report and no copy.
    #[inline]
    fn admit_now(self, arguments: &[u8]) -> std::result::Result<u32, Box<UnsentReport>> {
        let room = &mut itoa::Buffer::new();
        let (snapshot, call) = (&self.request.snapshot, self.call(arguments, room));
        let is_whole = self
            .options
            .as_ref()
            .is_none_or(|options| options.fault.is_none() && options.is_unregistered != Some(true));
        let guard = snapshot.guard().ok().filter(|_| is_whole);
        let Some(accepted) =
            guard.and_then(|guard| guard.accept_text(call.name, call.caller, arguments))
        else {
            return Err(self.admit(arguments).into());
        };
        let (permit, flags) = match snapshot.gate().admit_accepted(accepted, call) {
            Ok(permit) if !events::are_waiting() => {
                let flags = open_calls::flags(&permit);
                (permit.suspend().map_err(|permit| self.report(Entry::Done(Ok(permit))))?, flags)
            }
            admission => return Err(self.report(Entry::Done(admission)).into()),
        };
        Ok(open_calls::insert_suspended(SuspendedCall { permit, header: self }, flags))
    }

    #[inline(never)]
    fn admit(mut self, arguments: &[u8]) -> UnsentReport {
        let options = self.options.get_or_insert_default();
        let approval = approval_of(options.answer.take(), options.may_ask == Some(true));
        let (fault, is_unregistered) =
            (options.fault.take(), options.is_unregistered == Some(true));
        let room = &mut itoa::Buffer::new();
        let (ServerRequest { snapshot, tool, .. }, call) =
            (&*self.request, self.call(arguments, room));
        self.report(match fault {
            _ if is_unregistered && snapshot.has_tool(tool) => {
                Entry::Done(snapshot.refuse_unknown(call, |_| true))
            }
            Some(fault) => {
                Entry::Done(snapshot.refuse(call, Kind::Malformed, &fault.message(Some(tool))))
            }
            None => snapshot.start_with_approval(call, approval),
        })
    }

    #[inline(never)]
    fn report(&self, entry: Entry<'_>) -> UnsentReport {
        UnsentReport::of_entry(entry, self.request.may_block, Some(self.request.clone()))
    }
}
