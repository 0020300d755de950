//! What a client sends.

use std::borrow::Cow;
use std::ops::Range;

use argwall_core::json::raw::{self, Part};

use super::error::{INVALID_PARAMS, METHOD_NOT_FOUND, RpcError};
use super::id::{MOST_ID_BYTES, RequestId};
use super::strict::{require_json, resembles, sole_members, unparsed};
use crate::raw_json::{member, string, unless_null};

/// The most messages in a batch, whose answers must all be held until the last has come.
pub const MOST_IN_BATCH: usize = 256;

/// The methods whose requests or answers are checked.
const CHECKED_METHODS: [&str; 5] =
    ["tools/call", "tools/list", "tasks/get", "tasks/result", "tasks/list"];

/// One message from a client.
#[derive(Clone, Debug)]
pub enum ClientMessage<'a> {
    /// A request.
    Request(ClientRequest<'a>),
    /// A notification that cancels this request.
    Cancellation(RequestId),
    /// A request of a checked kind with no id, so that nothing could be said of its fate.
    Unanswerable,
    /// Any other notification, with its method.
    Notification(Cow<'a, str>),
    /// An answer to a request, with that request's id if it is a valid one.
    Response(Option<RequestId>),
}

/// A request from a client.
#[derive(Clone, Debug)]
pub struct ClientRequest<'a> {
    /// Its id.
    pub id: RequestId,
    /// The id as it was spelt.
    pub id_json: &'a [u8],
    /// Its method.
    pub method: Cow<'a, str>,
    /// The JSON of its `params`; `{}` if it has none.
    pub params: &'a [u8],
    /// The JSON of their `_meta`.
    pub meta: Option<&'a [u8]>,
    /// Their parts, if it is a `tools/call`.
    pub call: Option<CallParams<'a>>,
}

/// The parts of a `tools/call`.
#[derive(Clone, Debug)]
pub struct CallParams<'a> {
    /// The tool's name.
    pub name: Cow<'a, str>,
    /// The text of the arguments, unchecked; `{}` if there are none.
    pub arguments: &'a [u8],
    /// The JSON of `task`.
    pub task: Option<&'a [u8]>,
    /// The JSON of `inputResponses`.
    pub input_responses: Option<&'a [u8]>,
    /// The JSON of `requestState`.
    pub request_state: Option<&'a [u8]>,
    /// Where the arguments are in the message. If there are none, the empty place where they would go.
    place: Range<usize>,
}

/// The messages of the JSON array `batch`, each still to be read.
pub fn read_batch(batch: &[u8]) -> Result<Vec<&[u8]>, RpcError> {
    let items = raw::items(batch).map(|item| item.map(|item| item.value).map_err(unparsed));
    let items: Vec<_> = items.take(MOST_IN_BATCH + 1).collect::<Result<_, _>>()?;
    if (1..=MOST_IN_BATCH).contains(&items.len()) {
        return Ok(items);
    }
    Err(RpcError::invalid(format!("A batch must have from 1 to {MOST_IN_BATCH} messages.")))
}

impl<'a> ClientMessage<'a> {
    /// Reads one message, which has no white space before it.
    pub fn read(message: &'a [u8]) -> Result<Self, RpcError> {
        if !message.starts_with(b"{") {
            require_json(message)?;
            return Err(RpcError::invalid(
                "A message must be one JSON object; only revision 2025-03-26 has batches.",
            ));
        }
        let [method, params, version, id, result, error] =
            sole_members(message, ["method", "params", "jsonrpc", "id", "result", "error"])?;
        let [method, version, id, result, error] =
            [method, version, id, result, error].map(|part| part.map(|part| part.value));
        let name = method.and_then(string);
        let unread =
            params.map(|part| part.value).filter(|_| name.as_deref() != Some("tools/call"));
        [unread, result, error].into_iter().flatten().try_for_each(require_json)?;
        if version.and_then(string).as_deref() != Some("2.0") {
            return Err(RpcError::invalid("`jsonrpc` must be \"2.0\"."));
        }
        match (name, result.or(error)) {
            (Some(name), _) if unless_null(result).or(unless_null(error)).is_none() => {
                Self::read_method(name, params, id)
            }
            (None, Some(_)) if unless_null(method).is_none() => {
                id.map_or(Ok(()), require_json)?;
                Ok(Self::Response(id.and_then(RequestId::read)))
            }
            _ => Err(RpcError::invalid(
                "Expected a `method` that is a string, or else a `result` or `error`.",
            )),
        }
    }

    fn read_method(
        method: Cow<'a, str>,
        params_part: Option<Part<'a>>,
        id: Option<&'a [u8]>,
    ) -> Result<Self, RpcError> {
        let params = params_part.map_or(&b"{}"[..], |params| params.value);
        let is_checked = CHECKED_METHODS.contains(&&*method);
        if let Some(meant) =
            CHECKED_METHODS.iter().find(|name| !is_checked && resembles(&method, name))
        {
            let text = format!("Method not found: it must be spelt exactly `{meant}`.");
            return Err(RpcError::new(METHOD_NOT_FOUND, text));
        }
        let Some(id_json) = id else {
            let cancelled = (method == "notifications/cancelled")
                .then(|| RequestId::read(member(params, "requestId")?));
            return Ok(match cancelled.flatten() {
                _ if is_checked => Self::Unanswerable,
                Some(id) => Self::Cancellation(id),
                None => Self::Notification(method),
            });
        };
        let id = RequestId::read(id_json).ok_or_else(|| {
            RpcError::invalid(format!(
                "`id` must be a string or an integer, of at most {MOST_ID_BYTES} bytes."
            ))
        })?;
        let (call, meta) = if method == "tools/call" {
            let (call, meta) = CallParams::read(params_part)?;
            (Some(call), meta)
        } else {
            // The task decides whose result this is, and which schema it must fit.
            if method.starts_with("tasks/") && params != b"null" {
                if !params.starts_with(b"{") {
                    return Err(RpcError::new(INVALID_PARAMS, "`params` must be an object."));
                }
                sole_members(params, ["taskId"])?;
            }
            (None, unless_null(member(params, "_meta")))
        };
        Ok(Self::Request(ClientRequest { id, id_json, method, params, meta, call }))
    }
}

impl<'a> ClientRequest<'a> {
    /// The revision that it names in its `_meta`, as every request does from 2026-07-28.
    pub fn revision(&self) -> Option<Cow<'a, str>> {
        string(member(self.meta?, "io.modelcontextprotocol/protocolVersion")?)
    }

    /// The JSON of its client's capabilities, which come beside that revision.
    pub fn capabilities(&self) -> Option<&'a [u8]> {
        unless_null(member(self.meta?, "io.modelcontextprotocol/clientCapabilities"))
    }
}

impl<'a> CallParams<'a> {
    /// Also gives the `_meta`.
    fn read(params: Option<Part<'a>>) -> Result<(Self, Option<&'a [u8]>), RpcError> {
        let nameless = || {
            RpcError::new(INVALID_PARAMS, "`params` must be an object whose `name` is a string.")
        };
        let params = params.filter(|params| params.value.starts_with(b"{")).ok_or_else(nameless)?;
        let names = ["name", "arguments", "_meta", "task", "inputResponses", "requestState"];
        let [name, arguments, rest @ ..] = sole_members(params.value, names)?;
        rest.iter().flatten().try_for_each(|part| require_json(part.value))?;
        let [meta, task, input_responses, request_state] =
            rest.map(|part| unless_null(part.map(|part| part.value)));
        let (start, length) = arguments.map_or((1, 0), |part| (part.offset, part.value.len()));
        let call = Self {
            name: name.and_then(|name| string(name.value)).ok_or_else(nameless)?,
            arguments: arguments.map_or(b"{}", |part| part.value),
            task,
            input_responses,
            request_state,
            place: params.offset + start..params.offset + start + length,
        };
        Ok((call, meta))
    }

    /// `message`, which this call was read from, with other arguments and no other change.
    pub fn with_arguments(&self, message: &[u8], arguments: &[u8]) -> Vec<u8> {
        let (before, after) = (&message[..self.place.start], &message[self.place.end..]);
        if self.place.is_empty() {
            [before, br#""arguments":"#, arguments, b",", after].concat()
        } else {
            [before, arguments, after].concat()
        }
    }
}
