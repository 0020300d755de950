//! Opens connections to the server: with TLS if its URL says so, and through the environment's proxy if it has one.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use hyper::header::{HOST, HeaderMap, PROXY_AUTHORIZATION};
use hyper::http::uri::Scheme;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tower_service::Service;

use crate::server::endpoint::{Endpoint, cryptography, is_loopback};

/// Only this finds a server that has vanished behind a silent stream.
const KEEP_ALIVE_AFTER: Duration = Duration::from_secs(15);

pub type ConnectError = Box<dyn Error + Send + Sync>;

pub trait Transport: Read + Write + Send + Unpin {}
impl<T: Read + Write + Send + Unpin> Transport for T {}

pub struct Connector {
    server: Uri,
    proxy: Option<Intercept>,
    tls: Arc<ClientConfig>,
    timeout: Duration,
    /// What the first line of a request names.
    pub target: Uri,
    /// Those that every request has, whatever a client sent.
    pub headers: HeaderMap,
}

fn has_tls(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

impl Connector {
    pub fn new(
        Endpoint { url, mut headers }: Endpoint,
        timeout: Duration,
    ) -> Result<Self, ConnectError> {
        let host = url.host_str().unwrap_or_default();
        let authority = url.port().map_or_else(|| host.into(), |port| format!("{host}:{port}"));
        let path = url
            .query()
            .map_or_else(|| url.path().into(), |query| format!("{}?{query}", url.path()));
        let server: Uri = format!("{}://{authority}{path}", url.scheme()).parse()?;
        let proxy = Matcher::from_env().intercept(&server).filter(|_| !is_loopback(host));
        headers.entry(HOST).or_insert(authority.parse()?);
        // With no tunnel, a proxy reads each request itself.
        let target = match proxy.as_ref().filter(|_| !has_tls(&server)) {
            Some(proxy) => {
                headers
                    .extend(proxy.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
                server.clone()
            }
            None => path.parse()?,
        };
        let tls = ClientConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions()?;
        // Plain HTTP must work on a system with no root certificates.
        let tls = match has_tls(&server) || proxy.as_ref().is_some_and(|proxy| has_tls(proxy.uri()))
        {
            true => tls.with_platform_verifier()?,
            false => tls.with_root_certificates(RootCertStore::empty()),
        };
        let tls = Arc::new(tls.with_no_client_auth());
        Ok(Self { server, proxy, tls, timeout, target, headers })
    }

    pub async fn connect(&self) -> Result<Box<dyn Transport>, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE_AFTER));
        tcp.set_connect_timeout(Some(self.timeout));
        let (mut direct, server) =
            (HttpsConnector::from((tcp, self.tls.clone())), self.server.clone());
        let connecting = async {
            Ok::<Box<dyn Transport>, ConnectError>(match &self.proxy {
                None => Box::new(direct.call(server).await?),
                Some(proxy) if !has_tls(&server) => {
                    Box::new(direct.call(proxy.uri().clone()).await?)
                }
                Some(proxy) => {
                    let tunnel = Tunnel::new(proxy.uri().clone(), direct);
                    let tunnel =
                        proxy.basic_auth().into_iter().cloned().fold(tunnel, Tunnel::with_auth);
                    Box::new(HttpsConnector::from((tunnel, self.tls.clone())).call(server).await?)
                }
            })
        };
        tokio::time::timeout(self.timeout, connecting)
            .await
            .map_err(|_| "the connection timed out")?
    }
}
