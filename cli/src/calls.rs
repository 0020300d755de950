//! One line of a calls file.
//!
//! The line is split without being parsed, so that `arguments` reaches the checker byte for byte.
//! Every other part is parsed here, which makes the whole line strict JSON.

pub mod sequence;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use argwall::{Call, Document, Guard, Kind, Limits, LookupRequest, Step, Value, Verdict};
use argwall_compiler::document::{quote, to_text};
use argwall_core::format::time::parse_date_time;
use argwall_core::json::{ParseError, Syntax, Type, raw};
use argwall_core::message::{self, MESSAGE_BYTES};
use argwall_core::{Buffer, Sink, reply};

use crate::output::excerpt;
use sequence::{Handler, Sequence};

/// The most keys in a line, or in its `params`.
const MOST_KEYS: usize = 1000;
/// For the parts other than `arguments`, whose bytes the length of a line already bounds.
const PART_LIMITS: Limits = Limits { values: Limits::DEFAULT.values, ..Limits::MAX };
const SHOWN_CHARACTERS: usize = 60;

/// A call, with what a test expects of it.
pub struct Case<'a> {
    pub id: Option<Document>,
    pub expect: Option<Document>,
    request: Result<WrittenCall<'a>, UnreadableLine>,
}

struct WrittenCall<'a> {
    name: String,
    arguments: Cow<'a, [u8]>,
    caller: Option<Document>,
    found: Option<Document>,
    now: Option<SystemTime>,
    handler: Handler,
    approved: Option<bool>,
}

/// The refusal of a line that holds no call to check.
pub struct UnreadableLine {
    kind: Kind,
    message: String,
}

/// The verdict on a line.
pub enum LineVerdict<'a> {
    Checked(Verdict<'a>),
    Unreadable(&'a UnreadableLine),
}

/// What a test compares with its `expect`.
pub struct Observed {
    /// `ok`, [`REPLAYED`], or the kind of refusal.
    pub kind: &'static str,
    pub message: String,
    /// What the handler gets, if it runs.
    pub arguments: Option<Vec<u8>>,
}

/// A stored result answered the call.
pub const REPLAYED: &str = "replayed";

impl<'a> Case<'a> {
    pub fn unreadable(fault: UnreadableLine) -> Self {
        Self { id: None, expect: None, request: Err(fault) }
    }

    pub fn read(line: &'a [u8]) -> Self {
        let read = || {
            str::from_utf8(line)
                .map_err(|error| UnreadableLine::not_json(Syntax::BadUtf8, error.valid_up_to()))?;
            let mut envelope = UnreadMembers::split(line, 0)?;
            let (id, expect) = (envelope.take("id")?, envelope.take("expect")?);
            // A test whose own setting is wrong must not pass as a `malformed` call.
            let (caller, found) = (envelope.object("caller")?, envelope.object("found")?);
            let now = envelope.take("now")?.map(|now| time(now.root())).transpose()?;
            let handler = envelope.string("handler")?.map(|name| handler(&name)).transpose()?;
            let approved = envelope.take("approved")?.map(|answer| {
                answer
                    .root()
                    .as_bool()
                    .ok_or_else(|| UnreadableLine::wrong("approved", "true or false"))
            });
            let approved = approved.transpose()?;
            let request = envelope.call().map(|(name, arguments)| WrittenCall {
                name,
                arguments,
                caller,
                found,
                now,
                handler: handler.unwrap_or_default(),
                approved,
            });
            Ok(Self { id, expect, request })
        };
        read().unwrap_or_else(Self::unreadable)
    }

    pub fn is_readable(&self) -> bool {
        self.request.is_ok()
    }

    pub fn answer<'g>(&'g self, guard: &'g Guard) -> LineVerdict<'g> {
        let WrittenCall { name, arguments, caller, found, now, .. } = match &self.request {
            Ok(request) => request,
            Err(fault) => return LineVerdict::Unreadable(fault),
        };
        let call = Call { caller: caller.as_ref(), now: *now, ..Call::new(name, arguments) };
        let mut step = guard.start(call);
        loop {
            step = match step {
                Step::Done(verdict) => return LineVerdict::Checked(verdict),
                Step::Lookups(pending) => {
                    let found = |request| record(found.as_ref(), request);
                    let records: Vec<_> = pending.requests().map(found).collect();
                    pending.answer(records.iter().map(Option::as_ref))
                }
            };
        }
    }

    /// What comes of the call after those that `sequence` has played.
    pub fn play(&self, sequence: &Sequence) -> Observed {
        let request = match &self.request {
            Ok(request) => request,
            Err(fault) => return LineVerdict::Unreadable(fault).observed(),
        };
        let WrittenCall { name, arguments, caller, found, now, handler, approved } = request;
        let call = Call { caller: caller.as_ref(), now: *now, ..Call::new(name, arguments) };
        match sequence.play(call, (*handler, *approved), |request| record(found.as_ref(), request))
        {
            Ok(arguments) => {
                Observed { kind: "ok", message: String::new(), arguments: Some(arguments) }
            }
            Err(reply) => Observed {
                kind: reply.kind().map_or(REPLAYED, Kind::name),
                message: reply.message().to_owned(),
                arguments: None,
            },
        }
    }

    /// The tool's name and the line's `id`, as far as it has them, for people.
    pub fn label(&self) -> String {
        let name = self.request.as_ref().ok().map(|request| excerpt(&request.name, 128));
        let id = self.id.as_ref().map(Document::root).map(|id| {
            let text = id.as_str().map_or_else(|| to_text(id), str::to_owned);
            format!("({})", excerpt(&text, SHOWN_CHARACTERS))
        });
        name.into_iter().chain(id).map(|part| format!(" {part}")).collect()
    }
}

/// The answer in a line's `found`. Those for a list are an array with one for each item, or an
/// object with one under each key.
fn record(found: Option<&Document>, request: LookupRequest<'_>) -> Option<Document> {
    let given = found?.root().get(request.name)?;
    let record = match given.kind() {
        _ if !request.is_item => given,
        Type::Array => given.children().nth(request.first_item)?,
        _ => given.get(request.key.as_str().unwrap_or(&to_text(request.key)))?,
    };
    Some(Document::parse(to_text(record).as_bytes(), &PART_LIMITS).expect("it was parsed before"))
}

fn handler(name: &str) -> Result<Handler, UnreadableLine> {
    let named = Handler::NAMES.into_iter().find(|(known, _)| *known == name);
    let names = Handler::NAMES.map(|(name, _)| quote(name)).join(", ");
    Ok(named.ok_or_else(|| UnreadableLine::wrong("handler", &format!("one of {names}")))?.1)
}

fn time(now: Value<'_>) -> Result<SystemTime, UnreadableLine> {
    let time = now.as_bytes().and_then(parse_date_time).and_then(|(seconds, nanos)| {
        let distance = Duration::from_secs(seconds.unsigned_abs());
        let whole = if seconds < 0 {
            UNIX_EPOCH.checked_sub(distance)
        } else {
            UNIX_EPOCH.checked_add(distance)
        };
        whole?.checked_add(Duration::from_nanos(nanos.into()))
    });
    time.ok_or_else(|| {
        UnreadableLine::wrong("now", "an RFC 3339 time, such as \"2027-01-31T09:30:00Z\"")
    })
}

/// The members of an object that have not been read yet, each with its offset in the line.
struct UnreadMembers<'a>(BTreeMap<Cow<'a, str>, (&'a [u8], usize)>);

impl<'a> UnreadMembers<'a> {
    fn split(text: &'a [u8], offset: usize) -> Result<Self, UnreadableLine> {
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(UnreadableLine::malformed(
                "The call is not a JSON object. Send the whole call again, as one object on one line.",
            ));
        }
        let mut members = BTreeMap::new();
        for part in raw::members(text) {
            let part = part.map_err(|error| match error {
                ParseError::Malformed(syntax, at) => UnreadableLine::not_json(syntax, offset + at),
                ParseError::Limit(_) => UnreadableLine::too_large("it is over a limit"),
            })?;
            let key = decoded(part.key)?;
            if members.contains_key(&key) {
                return Err(UnreadableLine::malformed(format!(
                    "The call is not valid JSON: duplicate key {}. Send the whole call again, with each key once.",
                    shown(&key)
                )));
            }
            if members.len() == MOST_KEYS {
                return Err(UnreadableLine::too_large(&format!(
                    "the limit is {MOST_KEYS} keys beside the arguments"
                )));
            }
            members.insert(key, (part.value, offset + part.offset));
        }
        Ok(Self(members))
    }

    /// A member, unless it is absent or null.
    fn take(&mut self, key: &str) -> Result<Option<Document>, UnreadableLine> {
        let member = self.0.remove(key).filter(|(text, _)| text != b"null");
        member.map(|member| parse(key, member)).transpose()
    }

    fn object(&mut self, key: &str) -> Result<Option<Document>, UnreadableLine> {
        match self.take(key)? {
            Some(other) if other.root().kind() != Type::Object => {
                Err(UnreadableLine::wrong(key, "an object"))
            }
            object => Ok(object),
        }
    }

    fn string(&mut self, key: &str) -> Result<Option<String>, UnreadableLine> {
        let text = self.take(key)?.map(|text| text.root().as_str().map(str::to_owned));
        text.map(|text| text.ok_or_else(|| UnreadableLine::wrong(key, "a string"))).transpose()
    }

    /// The name and the arguments, from here or from a request's `params`.
    fn call(mut self) -> Result<(String, Cow<'a, [u8]>), UnreadableLine> {
        let method = self.take("method")?;
        let method = method.as_ref().and_then(|method| method.root().as_str());
        let mut text = self.string("arguments_text")?;
        if method == Some("tools/call") {
            let params = self.0.remove("params").filter(|(params, _)| params.starts_with(b"{"));
            let (params, offset) =
                params.ok_or_else(|| UnreadableLine::wrong("params", "an object"))?;
            std::mem::replace(&mut self, Self::split(params, offset)?).finish()?;
            text = self.string("arguments_text")?.or(text);
        }
        let (name, arguments) = (self.string("name")?, self.0.remove("arguments"));
        self.finish()?;
        let name = name.ok_or_else(|| match method.filter(|method| *method != "tools/call") {
            Some(other) => UnreadableLine::malformed(format!(
                "The request's method is {}, not \"tools/call\".",
                shown(other)
            )),
            None => UnreadableLine::malformed(
                "The call has no \"name\". Send the whole call again, with the tool's name.",
            ),
        })?;
        match (arguments, text) {
            (Some(_), Some(_)) => Err(UnreadableLine::malformed(
                "The call has both \"arguments\" and \"arguments_text\". Keep one of them.",
            )),
            (Some((arguments, _)), None) => Ok((name, arguments.into())),
            (None, Some(text)) => Ok((name, text.into_bytes().into())),
            (None, None) => Ok((name, b"{}".into())),
        }
    }

    /// Other members mean nothing, but must be JSON.
    fn finish(self) -> Result<(), UnreadableLine> {
        self.0.into_iter().try_for_each(|(key, member)| parse(&key, member).map(drop))
    }
}

fn decoded(key: &[u8]) -> Result<Cow<'_, str>, UnreadableLine> {
    let written = String::from_utf8_lossy(key);
    if !written.contains('\\') {
        return Ok(written);
    }
    let key = parse(&written, (format!("\"{written}\"").as_bytes(), 0))?;
    Ok(key.root().as_str().unwrap_or_default().to_owned().into())
}

fn parse(key: &str, (text, offset): (&[u8], usize)) -> Result<Document, UnreadableLine> {
    Document::parse(text, &PART_LIMITS).map_err(|mut error| {
        error.offset = error.offset.map(|at| offset + at);
        let cause = excerpt(&error.to_string(), 200);
        UnreadableLine::malformed(format!(
            "The call's {} is not valid JSON: {cause}. Send the whole call again.",
            shown(key)
        ))
    })
}

fn shown(text: &str) -> String {
    quote(&excerpt(text, SHOWN_CHARACTERS))
}

impl UnreadableLine {
    pub fn overlong(most_bytes: usize) -> Self {
        Self::too_large(&format!("its line is over {most_bytes} bytes"))
    }

    fn too_large(why: &str) -> Self {
        let message = format!(
            "The call is too large: {why}. Send something smaller, in several calls if need be."
        );
        Self { kind: Kind::Limit, message }
    }

    fn malformed(message: impl Into<String>) -> Self {
        Self { kind: Kind::Malformed, message: message.into() }
    }

    fn wrong(key: &str, wanted: &str) -> Self {
        Self::malformed(format!("The call's \"{key}\" must be {wanted}."))
    }

    fn not_json(syntax: Syntax, offset: usize) -> Self {
        Self::malformed(Buffer::render(&mut [0; MESSAGE_BYTES], |out| {
            out.text("The call is");
            message::write_malformed(syntax, offset, out);
        }))
    }
}

impl LineVerdict<'_> {
    pub fn observed(&self) -> Observed {
        let arguments = self.arguments().map(Cow::into_owned);
        Observed { kind: self.kind_name(), message: self.message().to_owned(), arguments }
    }

    /// Why the call is refused, if it is.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Checked(verdict) => verdict.kind(),
            Self::Unreadable(fault) => Some(fault.kind),
        }
    }

    /// `ok`, or the kind of refusal.
    pub fn kind_name(&self) -> &'static str {
        self.kind().map_or("ok", Kind::name)
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Checked(verdict) => verdict.message(),
            Self::Unreadable(fault) => &fault.message,
        }
    }

    /// What the handler would get, if the call is accepted.
    pub fn arguments(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Checked(verdict) => verdict.arguments(),
            Self::Unreadable(_) => None,
        }
    }

    /// Whether the call is accepted, but the handler would get other bytes than were sent.
    pub fn is_changed(&self) -> bool {
        matches!(self, Self::Checked(verdict) if verdict.is_ok() && !verdict.is_unchanged())
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Checked(verdict) => verdict.write_json(out),
            Self::Unreadable(UnreadableLine { kind, message }) => {
                let mut room = [0; reply::refusal_bytes(0)];
                let length = reply::write_refusal(*kind, message, std::iter::empty(), &mut room);
                out.extend(&room[..length.expect("the room is enough for any refusal")]);
            }
        }
    }
}
