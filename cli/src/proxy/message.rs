//! Reads JSON-RPC envelopes in place.
//!
//! A client's line is passed on only if every parser must see in it the same method, id, tool and
//! arguments: it is JSON throughout, and no key that decides these is repeated or has a lookalike.
//! The arguments of a call are left to the gate, which reads their raw bytes.

use std::borrow::Cow;
use std::ops::Range;

use argwall_compiler::document::quote;
use argwall_core::json::ParseError;
use argwall_core::json::raw::{self, Part};
use serde::de::IgnoredAny;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

const MOST_ID_BYTES: usize = 1024;

/// A JSON-RPC error of the proxy's own.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: i32,
    pub text: Cow<'static, str>,
}

impl Rejection {
    pub fn new(code: i32, text: impl Into<Cow<'static, str>>) -> Self {
        Self { code, text: text.into() }
    }

    fn invalid(text: impl Into<Cow<'static, str>>) -> Self {
        Self::new(INVALID_REQUEST, text)
    }

    fn unparsed(cause: &str) -> Self {
        Self::new(PARSE_ERROR, format!("Parse error: {cause}. Send the whole message again."))
    }

    /// The `error` member of a response.
    pub fn json(&self) -> String {
        format!(r#"{{"code":{},"message":{}}}"#, self.code, quote(&self.text))
    }
}

/// A request's id, by value: spellings that a server might echo as each other are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    /// The bits of the nearest double, which is all that JavaScript and Go keep.
    Number(u64),
    Text(Box<str>),
}

impl Id {
    pub fn read(json: &[u8]) -> Option<Self> {
        match json.first().filter(|_| json.len() <= MOST_ID_BYTES)? {
            b'"' => Some(Self::Text(string(json)?.into())),
            _ => {
                let number: f64 =
                    str::from_utf8(json).ok().filter(|_| is_json(json))?.parse().ok()?;
                // Adding zero makes -0 into 0.
                (number.fract() == 0.0).then(|| Self::Number((number + 0.0).to_bits()))
            }
        }
    }
}

/// The text of a JSON string.
pub fn string(json: &[u8]) -> Option<Cow<'_, str>> {
    let borrowed = serde_json::from_slice::<&str>(json).map(Cow::Borrowed);
    borrowed.or_else(|_| serde_json::from_slice::<String>(json).map(Cow::Owned)).ok()
}

/// The last member called `name`, as far as `object` can be read.
pub fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let [value] = members(object, [name]);
    value
}

/// [`member`], for several names in one pass.
pub fn members<'a, const N: usize>(object: &'a [u8], names: [&str; N]) -> [Option<&'a [u8]>; N] {
    let mut values = [None; N];
    for part in raw::members(object).flatten() {
        if let Some(index) = names.iter().position(|name| part.is(name)) {
            values[index] = Some(part.value);
        }
    }
    values
}

/// Syntax alone: a repeated key or a lone surrogate in a payload is its receiver's affair.
fn is_json(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

fn require_json(text: &[u8]) -> Result<(), Rejection> {
    is_json(text).then_some(()).ok_or_else(|| Rejection::unparsed("the message is not valid JSON"))
}

/// What a lax reader might take `text` for. Go ignores case, even that of `ſ`, and at times `_` and
/// `-`; C stops at a NUL; others trim.
fn laxly(text: &str) -> String {
    let letters = text.chars().take_while(|&c| c != '\0').flat_map(char::to_uppercase);
    letters.flat_map(char::to_lowercase).filter(char::is_ascii_alphanumeric).collect()
}

/// The members called `names`, unchecked. All others are checked here.
fn sole_members<'a, const N: usize>(
    object: &'a [u8],
    names: [&str; N],
) -> Result<[Option<Part<'a>>; N], Rejection> {
    let mut found = [None; N];
    for part in raw::members(object) {
        let part = part.map_err(|error| match error {
            ParseError::Malformed(syntax, _) => Rejection::unparsed(syntax.describe()),
            ParseError::Limit(_) => Rejection::unparsed("it is over a limit"),
        })?;
        if let Some(index) = names.iter().position(|name| part.is(name)) {
            if found[index].replace(part).is_some() {
                return Err(Rejection::invalid(format!("The key `{}` is repeated.", names[index])));
            }
            continue;
        }
        require_json(part.value)?;
        let key = [b"\"", part.key, b"\""].concat();
        let key = string(&key).unwrap_or_default();
        // A JavaScript server that copies the object would inherit the members of this one.
        if key == "__proto__" {
            return Err(Rejection::invalid("The key `__proto__` is not allowed."));
        }
        let key = laxly(&key);
        if let Some(name) = names.iter().find(|name| key.eq_ignore_ascii_case(name)) {
            return Err(Rejection::invalid(format!("A key must be spelt exactly `{name}`.")));
        }
    }
    Ok(found)
}

/// The parts of a `tools/call`.
pub struct ToolCall<'a> {
    pub name: Cow<'a, str>,
    /// Where the arguments are in the line. If there are none, the empty place where they would go.
    pub arguments: Range<usize>,
    pub meta: Option<&'a [u8]>,
    /// It answers an `input_required` result.
    pub is_continuation: bool,
    /// In 2025-11-25: the client expects a task's handle, not a tool result.
    pub wants_task: bool,
}

pub enum Method<'a> {
    Call(ToolCall<'a>),
    /// With its `params`.
    List(&'a [u8]),
    Other,
}

/// What a client sent.
pub enum Message<'a> {
    Request {
        id: Id,
        id_json: &'a [u8],
        method: Method<'a>,
    },
    /// A notification that cancels this request.
    Cancellation(Id),
    /// A call or list with no id, so that nothing could be said of its fate.
    Unanswerable,
    /// Any other notification, or an answer to the server.
    Other,
}

impl<'a> Message<'a> {
    pub fn read(line: &'a [u8]) -> Result<Self, Rejection> {
        if !line.starts_with(b"{") {
            require_json(line)?;
            return Err(Rejection::invalid(
                "Send one JSON object on each line; batches are not supported.",
            ));
        }
        let [method, params, version, id, result, error] =
            sole_members(line, ["method", "params", "jsonrpc", "id", "result", "error"])?;
        let name = method.and_then(|method| string(method.value));
        let unread = params.filter(|_| name.as_deref() != Some("tools/call"));
        for part in [unread, result, error].iter().flatten() {
            require_json(part.value)?;
        }
        if version.and_then(|version| string(version.value)).as_deref() != Some("2.0") {
            return Err(Rejection::invalid("`jsonrpc` must be \"2.0\"."));
        }
        // Some serialisers write every member, with null for those that do not apply.
        let is_unset = |part: Option<Part<'_>>| part.is_none_or(|part| part.value == b"null");
        let name = match (name, result.or(error)) {
            (Some(name), _) if is_unset(result) && is_unset(error) => name,
            (None, Some(_)) if is_unset(method) => {
                return id.map_or(Ok(()), |id| require_json(id.value)).map(|()| Self::Other);
            }
            _ => {
                return Err(Rejection::invalid(
                    "Expected a `method` that is a string, or else a `result` or `error`.",
                ));
            }
        };
        let params_json = params.map_or(&b"{}"[..], |params| params.value);
        let is_about_tools = matches!(&*name, "tools/call" | "tools/list");
        if !is_about_tools && matches!(&*laxly(&name), "toolscall" | "toolslist") {
            return Err(Rejection::new(
                METHOD_NOT_FOUND,
                "Method not found: it must be spelt exactly `tools/call` or `tools/list`.",
            ));
        }
        let Some(Part { value: id_json, .. }) = id else {
            return Ok(match &*name {
                _ if is_about_tools => Self::Unanswerable,
                "notifications/cancelled" => member(params_json, "requestId")
                    .and_then(Id::read)
                    .map_or(Self::Other, Self::Cancellation),
                _ => Self::Other,
            });
        };
        let id = Id::read(id_json).ok_or_else(|| {
            Rejection::invalid(format!(
                "`id` must be a string or an integer, of at most {MOST_ID_BYTES} bytes."
            ))
        })?;
        let method = match &*name {
            "tools/call" => Method::Call(ToolCall::read(params)?),
            "tools/list" => Method::List(params_json),
            _ => Method::Other,
        };
        Ok(Self::Request { id, id_json, method })
    }
}

impl<'a> ToolCall<'a> {
    fn read(params: Option<Part<'a>>) -> Result<Self, Rejection> {
        let nameless = || {
            Rejection::new(INVALID_PARAMS, "`params` must be an object whose `name` is a string.")
        };
        let params = params.filter(|params| params.value.starts_with(b"{")).ok_or_else(nameless)?;
        let names = ["name", "arguments", "_meta", "task", "inputResponses", "requestState"];
        let [name, arguments, rest @ ..] = sole_members(params.value, names)?;
        rest.iter().flatten().try_for_each(|part| require_json(part.value))?;
        let [meta, task, responses, state] =
            rest.map(|part| part.map(|part| part.value).filter(|value| value != b"null"));
        let (start, length) = arguments.map_or((1, 0), |part| (part.offset, part.value.len()));
        Ok(Self {
            name: name.and_then(|name| string(name.value)).ok_or_else(nameless)?,
            arguments: params.offset + start..params.offset + start + length,
            meta,
            is_continuation: responses.or(state).is_some(),
            wants_task: task.is_some(),
        })
    }
}

/// What can still be told of a line that is not passed on: the id of a request, or of a response.
pub enum Remains<'a> {
    Request(&'a [u8]),
    Response(&'a [u8]),
    Nothing,
}

impl<'a> Remains<'a> {
    /// `is_open` says whether the receiver of `line` still owes an answer under an id.
    pub fn of(line: &'a [u8], is_open: impl Fn(&Id) -> bool) -> Self {
        let [id, method, result, error] = members(line, ["id", "method", "result", "error"]);
        let Some((id, value)) = id.and_then(|id| Some((id, Id::read(id)?))) else {
            return Self::Nothing;
        };
        // Each side counts its own ids. An error under an open one would fail an unrelated request.
        let answers = result.or(error).is_some() || is_open(&value);
        if answers && method.is_none_or(|method| method == b"null") {
            Self::Response(id)
        } else {
            Self::Request(id)
        }
    }
}
