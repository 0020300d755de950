//! The response to one HTTP request, as the exchanges that work on it produce it.
//!
//! It is a whole body unless an event comes first. Only a few pieces are ever queued, so a client that reads
//! slowly slows the server's stream.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use argwall::server::jsonrpc::RpcError;
use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::mpsc;

use crate::proxy::remote::StreamEvent;
use crate::proxy::remote::headers::{EVENT_STREAM, JSON, has_type};

/// Enough for a stream's head and the events that came with it to leave in one write.
pub const MOST_QUEUED: usize = 4;

pub type HttpResponse = Response<ResponseBody>;

pub enum Piece {
    Whole(Box<Response<Bytes>>),
    /// The head of the server's event stream.
    StreamStart(Box<HeaderMap>),
    Event(StreamEvent),
}

pub struct ResponseBody {
    first: Option<Bytes>,
    rest: Option<mpsc::Receiver<Piece>>,
}

/// A response with a JSON body, or with none.
pub fn json(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    if !response.body().is_empty() {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    }
    response
}

/// For a request whose message has not been read.
pub fn refusal(status: StatusCode, text: impl Into<String>) -> HttpResponse {
    let error = if status.is_server_error() {
        RpcError::internal(text.into())
    } else {
        RpcError::invalid(text.into())
    };
    whole(json(status, error.response(None)))
}

pub fn whole(response: Response<Bytes>) -> HttpResponse {
    response
        .map(|body| ResponseBody { first: Some(body).filter(|body| !body.is_empty()), rest: None })
}

impl Piece {
    pub fn message(status: StatusCode, message: impl Into<Bytes>) -> Self {
        Self::Whole(Box::new(json(status, message)))
    }

    fn into_event(self) -> Option<Bytes> {
        match self {
            Self::Event(event) => Some(event.0),
            Self::Whole(response) if has_type(response.headers(), JSON) => {
                Some(StreamEvent::of(response.body()).0)
            }
            Self::Whole(_) | Self::StreamStart(_) => None,
        }
    }
}

fn stream(mut headers: HeaderMap, first: Vec<Piece>, rest: mpsc::Receiver<Piece>) -> HttpResponse {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    let first = first.into_iter().filter_map(Piece::into_event).collect::<Vec<_>>().concat();
    let mut response = Response::new(ResponseBody {
        first: (!first.is_empty()).then(|| first.into()),
        rest: Some(rest),
    });
    *response.headers_mut() = headers;
    response
}

/// Waits until it is clear what kind of response `pieces` make. The whole answers to the messages of a batch
/// are gathered into an array.
pub async fn respond(mut pieces: mpsc::Receiver<Piece>, is_batch: bool) -> HttpResponse {
    let mut gathered = Vec::new();
    while let Some(piece) = pieces.recv().await {
        match piece {
            Piece::Whole(response) if !is_batch => return whole(*response),
            Piece::Whole(_) => gathered.push(piece),
            Piece::StreamStart(headers) => return stream(*headers, gathered, pieces),
            Piece::Event(_) => {
                gathered.push(piece);
                return stream(HeaderMap::new(), gathered, pieces);
            }
        }
    }
    let responses = gathered.into_iter().filter_map(|piece| {
        if let Piece::Whole(response) = piece { Some(*response) } else { None }
    });
    let (mut answers, others): (Vec<_>, Vec<_>) =
        responses.partition(|response| has_type(response.headers(), JSON));
    // That the session has ended must not be lost among the answers.
    if answers.first().is_some_and(|first| first.status() == StatusCode::NOT_FOUND) {
        return whole(answers.swap_remove(0));
    }
    if answers.is_empty() {
        return whole(
            others
                .into_iter()
                .max_by_key(Response::status)
                .unwrap_or_else(|| json(StatusCode::ACCEPTED, "")),
        );
    }
    let bodies: Vec<_> = answers.iter().map(|answer| &**answer.body()).collect();
    whole(json(StatusCode::OK, [b"[", &*bodies.join(&b','), b"]"].concat()))
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let mut data = self.first.take();
        while data.is_none()
            && let Some(rest) = &mut self.rest
        {
            match ready!(rest.poll_recv(task)) {
                Some(piece) => data = piece.into_event(),
                None => self.rest = None,
            }
        }
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.rest {
            None => SizeHint::with_exact(self.first.as_ref().map_or(0, Bytes::len) as u64),
            Some(_) => SizeHint::default(),
        }
    }
}
