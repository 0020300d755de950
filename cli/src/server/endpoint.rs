//! A server's URL, and the headers that go with every request to it.
//!
//! No error repeats a header or a query, which may hold a secret.

use std::error::Error;
use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{ClientBuilder, Url};
use rustls::crypto::CryptoProvider;

use crate::output::Failure;

/// For a command that also takes a server's command, under the id `server`.
#[derive(clap::Args)]
#[group(skip)]
pub struct EndpointArgs {
    /// The server's Streamable HTTP endpoint
    #[arg(conflicts_with = "server")]
    url: Option<String>,
    /// An HTTP header for the server. May be repeated
    #[arg(long, value_name = "NAME: VALUE", requires = "url", conflicts_with = "server")]
    header: Vec<String>,
    /// The same, with its value in an environment variable
    #[arg(long, value_name = "NAME: VARIABLE", requires = "url", conflicts_with = "server")]
    header_from: Vec<String>,
    /// The environment variable that holds a bearer token for the server
    #[arg(long, value_name = "VARIABLE", requires = "url", conflicts_with = "server")]
    token_from: Option<String>,
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The address that the host of a URL spells, if it is no name.
pub fn address_of(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || address_of(host).is_some_and(|address| address.is_loopback())
}

fn variable(option: &str, name: &str) -> Result<String, Failure> {
    let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    value.ok_or_else(|| Failure::new(format!("{option}: `{name}` is not set")))
}

/// Takes the user and password out of `url`, and gives them as the value of `Authorization`.
fn take_login(url: &mut Url) -> Option<String> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).and(url.set_username("")).ok().filter(|()| login != ":")?;
    Some(format!("Basic {}", STANDARD.encode(Vec::from_iter(percent_decode_str(&login)))))
}

impl EndpointArgs {
    /// `None` if no URL was given.
    pub fn read(&self) -> Result<Option<Endpoint>, Failure> {
        let Some(url) = &self.url else { return Ok(None) };
        let mut url = http_url(url).ok_or_else(|| {
            Failure::new("expected an http or https URL; a server's command goes after `--`")
        })?;
        let mut headers = HeaderMap::new();
        let mut add = |name: &str, value: &str| {
            let (name, mut value): (HeaderName, HeaderValue) =
                name.trim().parse().ok().zip(value.trim().parse().ok())?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Some(())
        };
        if let Some(login) = take_login(&mut url) {
            add(AUTHORIZATION.as_str(), &login);
        }
        for header in &self.header {
            let added = header.split_once(':').and_then(|(name, value)| add(name, value));
            added.ok_or_else(|| Failure::new("--header: expected `Name: value`"))?;
        }
        for header in &self.header_from {
            let expected = || {
                Failure::new(
                    "--header-from: expected `Name: VARIABLE`, with a header's value in the variable",
                )
            };
            let (name, source) = header.split_once(':').ok_or_else(expected)?;
            add(name, &variable("--header-from", source.trim())?).ok_or_else(expected)?;
        }
        if let Some(name) = &self.token_from {
            let bearer = format!("Bearer {}", variable("--token-from", name)?.trim());
            add(AUTHORIZATION.as_str(), &bearer).ok_or_else(|| {
                Failure::new(format!("--token-from: `{name}` does not hold a token"))
            })?;
        }
        Ok(Some(Endpoint { url, headers }))
    }
}

pub fn cryptography() -> CryptoProvider {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    rustls::crypto::ring::default_provider()
}

/// A client for `url`. It follows no redirect, so the user's headers go only where the user sent them.
pub fn http_client(url: &Url) -> ClientBuilder {
    let _ = cryptography().install_default();
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let builder =
        if url.host_str().is_some_and(is_loopback) { builder.no_proxy() } else { builder };
    // Plain HTTP must work on a system with no root certificates.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// An error and its causes. If it came of a request to `url`, without that URL's query.
pub fn describe(error: &dyn Error, url: Option<&Url>) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    match url.and_then(Url::query) {
        Some(query) => text.replace(&format!("?{query}"), ""),
        None => text,
    }
}
