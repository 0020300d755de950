//! The ids of requests.

use argwall_core::json::raw;

use crate::raw_json::{members, string, unless_null};

pub(super) const MOST_ID_BYTES: usize = 1024;

/// A request's id, by value: spellings that a server might echo as each other are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RequestId {
    /// The bits of the nearest double, which is all that JavaScript and Go keep.
    Number(u64),
    /// A string, decoded.
    Text(Box<str>),
}

impl RequestId {
    /// The id that `json` spells, if it is a string or an integer.
    pub fn read(json: &[u8]) -> Option<Self> {
        match json.first().filter(|_| json.len() <= MOST_ID_BYTES)? {
            b'"' => Some(Self::Text(string(json)?.into())),
            _ => {
                let text = str::from_utf8(json).ok().filter(|_| raw::is_string_or_number(json))?;
                let number: f64 = text.parse().ok()?;
                // Adding zero makes -0 into 0.
                (number.fract() == 0.0).then(|| Self::Number((number + 0.0).to_bits()))
            }
        }
    }
}

/// The JSON of the id that can still be read in a message that is not passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SalvagedId<'a> {
    /// The message was a request, and its sender waits.
    Request(&'a [u8]),
    /// It was a response, and its receiver waits.
    Response(&'a [u8]),
    /// There is none, or there are several that differ.
    Nothing,
}

impl<'a> SalvagedId<'a> {
    /// `is_open` says whether the receiver of `message` still owes an answer under an id.
    pub fn of(message: &'a [u8], is_open: impl Fn(&RequestId) -> bool) -> Self {
        let [method, result, error] = members(message, ["method", "result", "error"]);
        let mut ids = raw::members(message).flatten().filter(|part| part.is("id"));
        let id =
            ids.next().map(|first| first.value).filter(|id| ids.all(|other| other.value == *id));
        let Some((id, value)) = id.and_then(|id| Some((id, RequestId::read(id)?))) else {
            return Self::Nothing;
        };
        // Each side counts its own ids. An error under an open one would fail an unrelated request.
        let answers = result.or(error).is_some() || is_open(&value);
        if answers && unless_null(method).is_none() {
            Self::Response(id)
        } else {
            Self::Request(id)
        }
    }

    /// The id under which the message's sender is to be told.
    pub fn of_request(self) -> Option<&'a [u8]> {
        if let Self::Request(id) = self { Some(id) } else { None }
    }
}
