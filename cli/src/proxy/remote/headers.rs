//! The protocol's headers. From 2026-07-28 they repeat parts of the body for the sake of load balancers, so
//! a server, or something before it, may act on them in place of what was checked.

use std::borrow::Cow;

use argwall::server::Snapshot;
use argwall::server::json::{member, members, string};
use argwall::server::jsonrpc::{ClientRequest, HEADER_MISMATCH, RpcError};
use argwall_core::json::raw;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

const ANNOTATION: &str = "x-mcp-header";
const ENCODED: (&str, &str) = ("=?base64?", "?=");
/// How deep in a schema's `properties` an annotation is looked for.
const MOST_DEPTH: usize = 64;

/// Whether the `Content-Type` is `essence`, with any parameters.
pub fn has_type(headers: &HeaderMap, essence: &str) -> bool {
    let found = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.as_bytes().split(|&byte| byte == b';').next());
    found.is_some_and(|found| found.trim_ascii().eq_ignore_ascii_case(essence.as_bytes()))
}

/// Whether the headers name a revision that has no sessions, and that repeats the body in headers.
pub fn are_sessionless(headers: &HeaderMap) -> bool {
    headers.get(REVISION).map(HeaderValue::as_bytes).is_some_and(|revision| {
        revision.len() == 10 && revision.starts_with(b"2") && revision >= b"2026-07-28".as_slice()
    })
}

/// What the proxy's own requests repeat of a client's, or of a handshake.
#[derive(Clone, Default)]
pub struct SessionHeaders {
    pub id: Option<HeaderValue>,
    pub revision: Option<HeaderValue>,
}

impl SessionHeaders {
    pub fn to_map(&self) -> HeaderMap {
        let accept = Some(HeaderValue::from_static("application/json, text/event-stream"));
        let all = [(ACCEPT, &accept), (SESSION, &self.id), (REVISION, &self.revision)];
        all.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
    }

    /// All the headers of a request. `tools` has its tool, if it is a call.
    pub fn for_request(&self, request: &ClientRequest<'_>, tools: Option<&Snapshot>) -> HeaderMap {
        let mut headers = self.for_notification(&request.method);
        if let Some(revision) = request.revision() {
            headers.insert(REVISION, encode(&revision));
        }
        if are_sessionless(&headers) {
            headers.remove(SESSION);
            headers.insert(METHOD, encode(&request.method));
            mirror(&mut headers, request, tools);
        }
        headers
    }

    pub fn for_notification(&self, method: &str) -> HeaderMap {
        let mut headers = self.to_map();
        if are_sessionless(&headers) {
            headers.insert(METHOD, encode(method));
        }
        headers
    }
}

fn encode(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with(ENCODED.0) && text.ends_with(ENCODED.1));
    let text = if is_plain {
        text.into()
    } else {
        [ENCODED.0, &STANDARD.encode(text), ENCODED.1].concat()
    };
    HeaderValue::try_from(text).expect("it is printable ASCII")
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text.strip_prefix(ENCODED.0).and_then(|rest| rest.strip_suffix(ENCODED.1)) {
        Some(digits) => String::from_utf8(STANDARD.decode(digits).ok()?).ok().map(Cow::Owned),
        None => Some(text.into()),
    }
}

/// What `Mcp-Name` repeats.
fn name_of<'a>(request: &ClientRequest<'a>) -> Option<Cow<'a, str>> {
    let key = match &*request.method {
        "tools/call" => return Some(request.call.as_ref()?.name.clone()),
        "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    };
    string(member(request.params, key)?)
}

fn mismatch(name: &HeaderName, is_missing: bool) -> RpcError {
    let fault = if is_missing { "is missing" } else { "does not agree with the body" };
    RpcError::new(HEADER_MISMATCH, format!("The header `{name}` {fault}."))
}

fn compare(
    headers: &HeaderMap,
    name: &HeaderName,
    is_required: bool,
    agrees: impl Fn(&HeaderValue) -> bool,
) -> Result<(), RpcError> {
    match headers.get(name) {
        None if is_required => Err(mismatch(name, true)),
        Some(value) if !agrees(value) => Err(mismatch(name, false)),
        _ => Ok(()),
    }
}

/// For a message that has no id, or no `method`. A header that is sent must agree in every revision.
pub fn check_method(headers: &HeaderMap, method: Option<&str>) -> Result<(), RpcError> {
    compare(headers, &METHOD, false, |sent| method.is_some_and(|method| sent == method))
}

/// Compares all but the arguments.
pub fn check_envelope(headers: &HeaderMap, request: &ClientRequest<'_>) -> Result<(), RpcError> {
    if let Some(revision) = request.revision() {
        compare(headers, &REVISION, true, |sent| sent == &*revision)?;
    }
    let is_required = are_sessionless(headers);
    compare(headers, &METHOD, is_required, |sent| sent == &*request.method)?;
    match name_of(request) {
        Some(name) => compare(headers, &NAME, is_required, |sent| {
            decode(sent).is_some_and(|sent| sent == name)
        }),
        None => Ok(()),
    }
}

/// The header of each argument that the called tool marks, and the argument's JSON if it was sent.
fn marked_arguments<'a>(
    request: &ClientRequest<'a>,
    tools: Option<&Snapshot>,
) -> Vec<(HeaderName, Option<&'a [u8]>)> {
    let Some((call, entry)) =
        request.call.as_ref().and_then(|call| Some((call, tools?.entry(&call.name)?)))
    else {
        return Vec::new();
    };
    let is_marked = |schema: &[u8]| memchr::memmem::find(schema, ANNOTATION.as_bytes()).is_some();
    if !is_marked(entry) {
        return Vec::new();
    }
    let (mut marked, root) = (Vec::new(), member(entry, "inputSchema").unwrap_or_default());
    let mut schemas = vec![(root, Some(call.arguments), 0)];
    while let Some((schema, value, depth)) = schemas.pop() {
        let [suffix, properties] = members(schema, [ANNOTATION, "properties"]);
        let name =
            suffix.and_then(string).and_then(|suffix| format!("mcp-param-{suffix}").parse().ok());
        marked.extend(name.map(|name| (name, value)));
        let properties = raw::members(properties.unwrap_or_default()).flatten();
        for property in
            properties.filter(|property| depth < MOST_DEPTH && is_marked(property.value))
        {
            let key = [b"\"", property.key, b"\""].concat();
            let inner = value.zip(string(&key)).and_then(|(object, key)| member(object, &key));
            schemas.push((property.value, inner, depth + 1));
        }
    }
    marked
}

/// A string, number or boolean as a header has it.
fn header_text(json: &[u8]) -> Option<Cow<'_, str>> {
    match json.first()? {
        b'"' => string(json),
        b'-' | b'0'..=b'9' | b't' | b'f' => str::from_utf8(json).ok().map(Cow::Borrowed),
        _ => None,
    }
}

/// Whether two spellings are of one number, of a size that every parser keeps exactly.
fn are_same_number(a: &str, b: &str) -> bool {
    let read = |text: &str| {
        serde_json::from_str::<f64>(text).ok().filter(|number| number.abs() < 2_f64.powi(53))
    };
    read(a).is_some_and(|a| read(b) == Some(a))
}

/// Compares the `Mcp-Param-*` headers that the called tool asks for. Others are not the proxy's affair.
pub fn check_arguments(
    headers: &HeaderMap,
    request: &ClientRequest<'_>,
    tools: Option<&Snapshot>,
) -> Result<(), RpcError> {
    marked_arguments(request, tools).into_iter().try_for_each(|(name, json)| {
        let (text, is_string) =
            (json.and_then(header_text), json.is_some_and(|json| json.starts_with(b"\"")));
        compare(headers, &name, text.is_some() && are_sessionless(headers), |sent| {
            let both = decode(sent).zip(text.as_ref());
            both.is_some_and(|(sent, text)| {
                sent == *text || (!is_string && are_same_number(&sent, text))
            })
        })
    })
}

/// Makes `Mcp-Name` and those headers say what the body of `request` does.
pub fn mirror(headers: &mut HeaderMap, request: &ClientRequest<'_>, tools: Option<&Snapshot>) {
    let arguments = marked_arguments(request, tools).into_iter();
    let arguments = arguments.map(|(name, json)| (name, json.and_then(header_text)));
    for (name, text) in arguments.chain([(NAME, name_of(request))]) {
        let is_wanted = headers.remove(&name).is_some() || are_sessionless(headers);
        if let Some(text) = text.filter(|_| is_wanted) {
            headers.insert(name, encode(&text));
        }
    }
}
