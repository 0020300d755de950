//! The proxy's command line.

use std::ffi::OsString;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use argwall::Level;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use reqwest::Url;

use crate::server::endpoint::{EndpointArgs, http_url};
use crate::server::{DEFAULT_TIMEOUT, seconds};
use crate::setup::CompileSettings;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub endpoint: EndpointArgs,
    /// The caller's claims, such as {"id": "ana", "scopes": ["files:read"]}
    #[arg(long, value_name = "JSON", conflicts_with = "jwks")]
    pub caller: Option<String>,
    /// A program that decides on calls that need approval: it gets one as JSON, and exits with 0 to approve
    #[arg(long, value_name = "PROGRAM")]
    pub approve_command: Option<PathBuf>,
    /// Append events to this file, in place of standard error
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// The least level that is logged; `debug` logs every call
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = level())]
    pub log_level: Level,
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub metrics: Option<SocketAddr>,
    /// How long to wait for the server's list of tools, or for a connection to it
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    pub timeout: Duration,
    /// How long requests under way have when the proxy is to end [default: 3 idle seconds, or 25 with --listen]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub grace: Option<Duration>,
    #[command(flatten)]
    pub settings: CompileSettings,
    /// The longest message from the server, or from a client on stdio
    #[arg(long, value_name = "N", default_value = "67108864", help_heading = "Limits", value_parser = value_parser!(u32).range(1024..))]
    pub max_line_bytes: u32,
    /// The command that starts the server
    #[arg(last = true, required_unless_present = "url", value_name = "SERVER")]
    pub server: Vec<OsString>,
    #[command(flatten)]
    pub http: HttpArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Serving HTTP")]
pub struct HttpArgs {
    /// Serve Streamable HTTP at /mcp on this address, in place of stdio. A port alone is on 127.0.0.1
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// The public keys that bearer tokens must be signed with
    #[arg(long, value_name = "FILE|URL", requires_all = ["listen", "issuer", "audience"])]
    pub jwks: Option<String>,
    /// The `iss` that tokens must have
    #[arg(long, value_name = "URL", requires = "jwks")]
    pub issuer: Option<String>,
    /// The `aud` that tokens must have: the URL at which clients reach /mcp. Repeat it to accept others too
    #[arg(long, value_name = "URL", requires = "jwks")]
    pub audience: Vec<String>,
    /// A scope that clients are told to ask for when they log in. May be repeated
    #[arg(long, value_name = "SCOPE", requires = "jwks", value_parser = scope)]
    pub login_scope: Vec<String>,
    /// Listen beyond loopback with no token checks, so that anyone who can connect may call
    #[arg(long, requires = "listen", conflicts_with = "jwks")]
    pub allow_unauthenticated: bool,
    /// Let web pages from this origin call. May be repeated
    #[arg(long, value_name = "ORIGIN", requires = "listen", value_parser = origin)]
    pub allow_origin: Vec<Url>,
    /// The longest body of a request
    #[arg(long, value_name = "N", default_value = "16777216", requires = "listen", value_parser = value_parser!(u32).range(1024..=1 << 30))]
    pub max_body_bytes: u32,
    /// The most connections from clients
    #[arg(long, value_name = "N", default_value = "4096", requires = "listen", value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub max_connections: u32,
    /// How long a client may take to send a request, or leave an answer unread
    #[arg(long, value_name = "SECONDS", default_value = "75", requires = "listen", value_parser = seconds)]
    pub idle_timeout: Duration,
}

fn level() -> impl TypedValueParser<Value = Level> {
    const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warn, Level::Error];
    PossibleValuesParser::new(LEVELS.map(Level::name)).try_map(|name| {
        LEVELS.into_iter().find(|level| level.name() == name).ok_or("no such level")
    })
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = match text.parse::<u16>() {
        Ok(port) => Some(SocketAddr::from(([127, 0, 0, 1], port))),
        Err(_) => text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6)),
    };
    found.ok_or("expected HOST:PORT, such as 127.0.0.1:8080, or a port")
}

fn origin(text: &str) -> Result<Url, &'static str> {
    http_url(text)
        .filter(|url| url.path() == "/")
        .ok_or("expected an origin, such as https://app.example.com")
}

/// As RFC 6749 has it, so that it can stand between the quotes of a header.
fn scope(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    let is_scope = !text.is_empty() && text.bytes().all(is_allowed);
    is_scope.then(|| text.into()).ok_or("expected one scope, with no space, quote or backslash")
}
