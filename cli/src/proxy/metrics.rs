//! Serves the gate's counters and latencies at `/metrics`, on an address of their own.

use std::convert::Infallible;
use std::time::Duration;

use argwall::server::Catalog;
use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Each connection serves one scrape, within this time.
const SCRAPE_TIME: Duration = Duration::from_secs(10);
const MOST_SCRAPES: usize = 64;

fn answer(catalog: &Catalog, request: &Request<Incoming>) -> Response<Full<Bytes>> {
    let (status, text) = match request.uri().path() {
        "/metrics" => (StatusCode::OK, catalog.gate().metrics()),
        _ => (StatusCode::NOT_FOUND, "The metrics are at /metrics.\n".into()),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response
}

/// Runs for as long as the proxy does.
pub async fn serve(listener: TcpListener, catalog: Catalog) {
    let mut scrapes = JoinSet::new();
    loop {
        if scrapes.len() == MOST_SCRAPES {
            scrapes.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let catalog = catalog.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(answer(&catalog, &request)))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        scrapes.spawn(timeout(SCRAPE_TIME, connection));
    }
}
