//! Which web pages may call. A browser names the page in `Origin`; other clients send none.

use hyper::header::{HOST, HeaderMap, HeaderValue, ORIGIN};
use hyper::http::uri::Authority;
use reqwest::Url;

use crate::server::endpoint::{address_of, http_url, is_loopback};

pub struct Origins {
    /// Their pages are also told that they may read the answers.
    pub allowed: Vec<Url>,
    /// The proxy's public URL.
    pub own: Option<Url>,
    pub is_on_loopback: bool,
    /// Nothing else keeps out a page whose host name has been pointed at this machine.
    pub checks_host: bool,
}

impl Origins {
    /// Gives the `Origin` to name in the answer's CORS headers, if any. The error is for the client.
    pub fn check(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, &'static str> {
        if self.checks_host
            && let Some(host) = headers.get(HOST)
        {
            let is_known = |host: &str| {
                let is_allowed =
                    |url: &Url| url.host_str().is_some_and(|name| name.eq_ignore_ascii_case(host));
                is_loopback(host)
                    || address_of(host).is_some()
                    || self.allowed.iter().any(is_allowed)
            };
            if !Authority::try_from(host.as_bytes())
                .is_ok_and(|authority| is_known(authority.host()))
            {
                return Err("This `Host` is not allowed; the proxy's --allow-origin admits one.");
            }
        }
        let mut sent = headers.get_all(ORIGIN).into_iter();
        let Some(origin) = sent.next() else { return Ok(None) };
        let page = origin.to_str().ok().and_then(http_url).filter(|_| sent.next().is_none());
        let is_page = |url: &Url| page.as_ref().is_some_and(|page| page.origin() == url.origin());
        let is_local =
            self.is_on_loopback && page.as_ref().and_then(Url::host_str).is_some_and(is_loopback);
        match self.allowed.iter().any(is_page) {
            true => Ok(Some(origin.clone())),
            false if is_local || self.own.iter().any(is_page) => Ok(None),
            false => Err("This `Origin` is not allowed; the proxy's --allow-origin admits one."),
        }
    }
}
