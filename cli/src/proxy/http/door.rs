//! All that is decided from a request's head: its origin, path, token and session.

use std::sync::Arc;

use argwall::Level;
use argwall::server::jsonrpc::{HEADER_MISMATCH, RpcError, read_batch};
use argwall::server::{Credentials, ResolvedCaller};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, StatusCode};
use tokio::sync::mpsc;

use super::body;
use super::exchange::{Exchange, Requester};
use super::outbox::{self, HttpResponse, json, refusal, whole};
use super::service::Service;
use super::sessions::ClientSession;
use super::tokens::Bearer;
use crate::proxy::relay::Owned;
use crate::proxy::remote::headers::{REVISION, SESSION, are_sessionless};

/// With those that start with `mcp-`, the only headers of a client's that the server gets.
const PASSED_HEADERS: [&str; 6] =
    ["accept", "last-event-id", "user-agent", "traceparent", "tracestate", "baggage"];
const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

pub async fn answer(service: &Arc<Service>, request: Request<Incoming>) -> HttpResponse {
    let page = match service.options.origins.check(request.headers()) {
        Ok(page) => page,
        Err(text) => return refuse(service, StatusCode::FORBIDDEN, text),
    };
    let mut response = match request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        wanted if page.is_some() && request.method() == Method::OPTIONS => {
            let mut response = whole(json(StatusCode::NO_CONTENT, ""));
            response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_METHODS, METHODS);
            response.headers_mut().extend(
                wanted.map(|wanted| (header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone())),
            );
            response
        }
        _ => route(service, request).await.unwrap_or_else(|refusal| *refusal),
    };
    if let Some(page) = page {
        response.headers_mut().extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, page),
            (
                header::ACCESS_CONTROL_EXPOSE_HEADERS,
                HeaderValue::from_static("mcp-session-id, www-authenticate"),
            ),
            (header::VARY, HeaderValue::from_static("origin")),
        ]);
    }
    response
}

/// `text` must hold nothing that the client sent.
fn refuse(service: &Service, status: StatusCode, text: &str) -> HttpResponse {
    service.relay.log.note(Level::Warn, "bad_request", text);
    refusal(status, text)
}

async fn route(
    service: &Arc<Service>,
    request: Request<Incoming>,
) -> Result<HttpResponse, Box<HttpResponse>> {
    let ((head, body), tokens) = (request.into_parts(), service.options.tokens.as_deref());
    if !matches!(head.uri.path(), "/mcp" | "/mcp/") {
        let metadata = tokens
            .filter(|_| head.method == Method::GET)
            .and_then(|tokens| tokens.metadata(head.uri.path()));
        let not_found = || refusal(StatusCode::NOT_FOUND, "The endpoint is /mcp.");
        return Ok(
            metadata.map_or_else(not_found, |metadata| whole(json(StatusCode::OK, metadata)))
        );
    }
    let bearer = match tokens {
        Some(tokens) => Some(tokens.verify(&head.headers).await.map_err(|fault| {
            service.relay.log.note(Level::Info, "unauthorized", fault.text());
            let mut response = refusal(fault.status(), fault.text());
            response.headers_mut().insert(header::WWW_AUTHENTICATE, tokens.challenge(fault));
            response
        })?),
        None => None,
    };
    if !matches!(head.method, Method::GET | Method::POST | Method::DELETE) {
        let mut response =
            refusal(StatusCode::METHOD_NOT_ALLOWED, "The methods are GET, POST and DELETE.");
        response.headers_mut().insert(header::ALLOW, METHODS);
        return Ok(response);
    }
    let mut headers = passed_headers(service, &head.headers)?;
    let (text, memory) = match head.method {
        Method::POST => body::read(service, &head.headers, body)
            .await
            .map_err(|(status, text)| refuse(service, status, &text))?,
        _ => Default::default(),
    };
    let sender = sender(service, bearer, &mut headers, &text).await?;

    let has_batches = headers.get(REVISION).is_none_or(|revision| revision == "2025-03-26")
        && sender
            .session
            .as_ref()
            .is_none_or(|session| session.conversation.has_batches() != Some(false));
    let batch = (has_batches && text.starts_with(b"[")).then(|| read_batch(&text).ok()).flatten();
    let batch = batch.map(|messages| {
        messages.into_iter().map(|message| text.slice_ref(message)).collect::<Vec<_>>()
    });
    let is_split = batch.is_some() && !service.relay.only_observes();
    let count = batch.as_ref().filter(|_| is_split).map_or(1, Vec::len);
    let places = Arc::clone(&service.exchanges).try_acquire_many_owned(count as u32);
    let places = places.map_err(|_| {
        refuse(
            service,
            StatusCode::SERVICE_UNAVAILABLE,
            "Too many requests are under way. Try again later.",
        )
    })?;

    let (outbox, pieces) = mpsc::channel(outbox::MOST_QUEUED);
    let exchange = Exchange::new(Arc::clone(service), sender, headers, outbox);
    tokio::spawn(async move {
        match (head.method, batch) {
            (Method::POST, None) => exchange.post(text).await,
            (Method::POST, Some(messages)) if is_split => {
                Box::pin(exchange.post_each(messages)).await
            }
            (Method::POST, Some(messages)) => {
                Box::pin(exchange.post_observed_batch(text, &messages)).await
            }
            (method, _) => Box::pin(exchange.without_message(method)).await,
        }
        drop((places, memory));
    });
    Ok(outbox::respond(pieces, is_split).await)
}

fn passed_headers(service: &Service, sent: &HeaderMap) -> Result<HeaderMap, Box<HttpResponse>> {
    let mut passed = HeaderMap::with_capacity(12);
    for (name, value) in sent {
        let is_protocol = name.as_str().starts_with("mcp-");
        let is_passed = is_protocol || PASSED_HEADERS.contains(&name.as_str());
        // The proxy and the server might each go by a different one.
        if is_passed
            && passed.append(name, value.clone())
            && (is_protocol || name == "last-event-id")
        {
            let error =
                RpcError::new(HEADER_MISMATCH, "One of the protocol's headers is repeated.");
            service.relay.log.note(Level::Warn, "bad_request", &error.text);
            return Err(whole(json(StatusCode::BAD_REQUEST, error.response(None))).into());
        }
    }
    Ok(passed)
}

/// Who is calling, and in which session. A session id that is to be ignored is taken out of `headers`.
async fn sender(
    service: &Service,
    bearer: Option<Arc<Bearer>>,
    headers: &mut HeaderMap,
    text: &[u8],
) -> Result<Requester, Box<HttpResponse>> {
    let caller = bearer.as_ref().map_or(&service.anonymous, |bearer| &bearer.caller);
    let sessionless = || Requester {
        caller: caller.clone(),
        session: None,
        expires: bearer.as_ref().map(|bearer| bearer.expires),
    };
    if are_sessionless(headers) {
        headers.remove(SESSION);
    }
    let Some(id) = headers.get(SESSION) else { return Ok(sessionless()) };
    let session = match service.sessions.get(id) {
        Some(session) => Some(session),
        None => adopt(service, id, caller).await?,
    };
    let with_session = |id: &str| {
        let (token, given) =
            (bearer.as_deref().map(Bearer::token), service.options.given_claims.as_deref());
        ResolvedCaller::of(&Credentials { is_remote: true, given, token, session: Some(id) })
    };
    match session.as_ref().and_then(|session| session.caller(caller, with_session)) {
        Some(caller) => Ok(Requester { caller, session, ..sessionless() }),
        // A client that starts afresh may still send the id that it had.
        None if argwall::server::json::member(text, "method") == Some(br#""initialize""#) => {
            headers.remove(SESSION);
            Ok(sessionless())
        }
        None => {
            if session.is_some() {
                service.relay.log.note(
                    Level::Warn,
                    "bad_request",
                    "A request named another caller's session.",
                );
            }
            Err(refusal(StatusCode::NOT_FOUND, "Session not found. Start a new one.").into())
        }
    }
}

/// A session that this process has not seen, if it is `caller`'s. An id that the server never issued must not
/// count as one: each would come with rates of its own.
async fn adopt(
    service: &Service,
    id: &HeaderValue,
    caller: &ResolvedCaller,
) -> Result<Option<Arc<ClientSession>>, Box<HttpResponse>> {
    let is_owned = (service.options.tokens.is_none() && service.relay.only_observes()) || {
        let note = service.relay.owners_note(Owned::Session(id.as_bytes()), caller).await;
        note.map_err(|cause| whole(json(StatusCode::SERVICE_UNAVAILABLE, cause.response(None))))?
            .is_some()
    };
    Ok(is_owned.then(|| service.sessions.enter(id, caller, None)))
}
