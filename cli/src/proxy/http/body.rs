//! Reads a request's body, within its limits.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::service::Service;
use crate::proxy::remote::headers::{JSON, has_type};
use crate::proxy::remote::json_text;

/// A client that is still sending when its connection closes never reads why.
const DISCARD_FOR: Duration = Duration::from_secs(2);

/// The most room that is made for a body before it has come, on its header's word.
const MOST_RESERVED: usize = 128 << 10;

/// A status, and the text for the client.
pub type BodyFault = (StatusCode, String);

/// Whether the body is plain JSON in UTF-8, which is how it is checked and how it is sent on.
fn is_plain_json(headers: &HeaderMap) -> bool {
    let parameters = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .split(';')
        .skip(1);
    let mut charsets = parameters
        .filter_map(|parameter| parameter.split_once('='))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case("charset"));
    has_type(headers, JSON)
        && charsets.all(|(_, charset)| {
            ["utf-8", "utf8"]
                .iter()
                .any(|utf8| charset.trim().trim_matches('"').eq_ignore_ascii_case(utf8))
        })
        && headers.get_all(CONTENT_ENCODING).iter().all(|coding| coding == "identity")
}

/// Gives the text of the message, and its share of the memory that all bodies may take.
pub async fn read(
    service: &Service,
    headers: &HeaderMap,
    mut body: Incoming,
) -> Result<(Bytes, Option<OwnedSemaphorePermit>), BodyFault> {
    let (most, limit) = (service.options.most_body_bytes, service.options.idle_timeout);
    let too_long = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The message is over {most} bytes, and was not sent."),
        )
    };
    let reading = async {
        if !is_plain_json(headers) {
            return Err((
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "The body must be application/json, in UTF-8 and not compressed.".into(),
            ));
        }
        if body.size_hint().lower() > most as u64 {
            return Err(too_long());
        }
        let mut text = BytesMut::new();
        let mut share = None::<OwnedSemaphorePermit>;
        while !body.is_end_stream()
            && let Some(frame) = body.frame().await
        {
            let frame =
                frame.map_err(|_| (StatusCode::BAD_REQUEST, "The body was cut off.".into()))?;
            let Ok(chunk) = frame.into_data() else { continue };
            if text.len() + chunk.len() > most {
                return Err(too_long());
            }
            let more = Arc::clone(&service.body_bytes).try_acquire_many_owned(chunk.len() as u32);
            let more = more.map_err(|_| {
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "The proxy holds too many messages. Try again later.".into(),
                )
            })?;
            match &mut share {
                Some(share) => share.merge(more),
                None => share = Some(more),
            }
            // Most bodies come in one piece, which then need not be copied.
            if text.is_empty() && body.is_end_stream() {
                return Ok((chunk.slice_ref(json_text(&chunk)), share));
            }
            text.reserve(chunk.len() + MOST_RESERVED.min(body.size_hint().lower() as usize));
            text.extend_from_slice(&chunk);
        }
        let text = text.freeze();
        Ok((text.slice_ref(json_text(&text)), share))
    };
    let read = timeout(limit, reading).await;
    let read = read.map_err(|_| {
        (
            StatusCode::REQUEST_TIMEOUT,
            format!("The body did not arrive within {} s.", limit.as_secs_f64()),
        )
    })?;
    if read.is_err() {
        tokio::spawn(timeout(
            DISCARD_FOR,
            async move { while let Some(Ok(_)) = body.frame().await {} },
        ));
    }
    read
}
