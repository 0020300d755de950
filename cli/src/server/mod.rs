//! A client's session with a server command or URL, through rmcp, behind blocking calls.
//!
//! Every wait has a time limit. Results are handed over as plain JSON, so that one odd tool does
//! not spoil a whole list.

pub mod endpoint;
pub mod process;
mod running;
mod watched;

use std::error::Error;
use std::ffi::OsString;
use std::time::Duration;

use argwall::server::Pager;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest,
    Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use self::endpoint::{Endpoint, EndpointArgs, describe, http_client};
use self::running::Running;
use crate::output::Failure;

/// How long a server may take over one answer, unless the user says otherwise.
pub const DEFAULT_TIMEOUT: &str = "30";

/// Reads a command-line option that gives seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 86400")
}

pub enum ServerAddress {
    Command(Vec<OsString>),
    Http(Box<Endpoint>),
}

impl ServerAddress {
    /// From a command line, which has either a URL or a command.
    pub fn of(endpoint: &EndpointArgs, command: &[OsString]) -> Result<Self, Failure> {
        Ok(endpoint
            .read()?
            .map_or_else(|| Self::Command(command.to_vec()), |http| Self::Http(http.into())))
    }
}

/// A server, and how to speak to it.
pub struct Target {
    pub address: ServerAddress,
    /// The protocol's revision. With none, a handshake is tried first, and then discovery.
    pub revision: Option<ProtocolVersion>,
    pub timeout: Duration,
}

/// Why there is no result.
pub enum SessionError {
    /// The user's command could not be started.
    Setup(Failure),
    /// The server answered with a JSON-RPC error, or with an HTTP status in place of one.
    Protocol(String),
    /// The server went away, or could not be reached or understood.
    Broken(String),
    /// With the last words of a server command, if any.
    TimedOut(Duration, String),
}

impl SessionError {
    /// The fault in words, which may be the server's own; or the set-up error that it is.
    pub fn describe(self) -> Result<String, Failure> {
        match self {
            Self::Setup(failure) => Err(failure),
            Self::Protocol(text) | Self::Broken(text) => Ok(text),
            Self::TimedOut(limit, words) => {
                Ok(format!("no answer within {} s{words}", limit.as_secs_f64()))
            }
        }
    }

    fn protocol(error: rmcp::ErrorData) -> Self {
        let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
        Self::Protocol(format!("JSON-RPC error {}: {}{data}", error.code.0, error.message))
    }
}

type HttpError = StreamableHttpError<reqwest::Error>;
type Client = RunningService<RoleClient, ClientConfig>;

/// Fields drop in order: the runtime closes the server's input before the server is waited for.
pub struct Session<'a> {
    target: &'a Target,
    client: Option<Client>,
    runtime: Runtime,
    running: Option<Running>,
}

impl Target {
    pub fn connect(&self) -> Result<Session<'_>, SessionError> {
        match &self.revision {
            Some(revision) => self.connect_with(revision.clone()),
            // Not the other way round: some older servers die of a request that they do not know.
            None => match self.connect_with(ProtocolVersion::LATEST_WITH_INITIALIZE) {
                Err(refusal @ SessionError::Protocol(..)) => {
                    self.connect_with(ProtocolVersion::LATEST).map_err(|_| refusal)
                }
                session => session,
            },
        }
    }

    /// The text of a tools file, and the session that it was read in.
    pub fn connect_for_tools(&self) -> Result<(Vec<u8>, Session<'_>), Failure> {
        match self.connect().and_then(|mut session| Ok((session.tools()?, session))) {
            Ok((tools, session)) => {
                Ok((format!("{:#}", Value::Array(tools)).into_bytes(), session))
            }
            Err(error) => {
                let cause = error.describe()?.replace('\n', " ");
                Err(Failure::new(format!("cannot list the server's tools: {cause}")))
            }
        }
    }

    fn connect_with(&self, revision: ProtocolVersion) -> Result<Session<'_>, SessionError> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| SessionError::Broken(error.to_string()))?;
        let handle = runtime.handle().clone();
        let mut session = Session { target: self, client: None, runtime, running: None };
        let inside = handle.enter();
        let opened = match &self.address {
            ServerAddress::Command(command) => {
                let (running, pipes) = Running::start(command).map_err(SessionError::Setup)?;
                session.running = Some(running);
                session.open(pipes, revision)
            }
            ServerAddress::Http(endpoint) => {
                // As in rmcp's own client: a connection whose event stream was dropped is slow to reuse.
                let client = http_client(&endpoint.url).pool_max_idle_per_host(0);
                let client = client.default_headers(endpoint.headers.clone()).build();
                let client = client.map_err(|error| session.broken(&error))?;
                let mut config =
                    StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str());
                // A call that lost its session has failed, and must not be sent a second time.
                config.reinit_on_expired_session = false;
                session.open(StreamableHttpClientTransport::with_client(client, config), revision)
            }
        };
        drop(inside);
        opened.map(|()| session)
    }
}

impl Session<'_> {
    fn open<E: Error + Send + Sync + 'static, A>(
        &mut self,
        transport: impl IntoTransport<RoleClient, E, A>,
        revision: ProtocolVersion,
    ) -> Result<(), SessionError> {
        let lifecycle = if revision.has_initialize() {
            ClientLifecycleMode::Initialize
        } else {
            ClientLifecycleMode::Discover { preferred_versions: vec![revision.clone()] }
        };
        let identity = Implementation::new("argwall", env!("CARGO_PKG_VERSION"));
        let config = ClientConfig::new(ClientCapabilities::default(), identity);
        let opening =
            config.with_protocol_version(revision).serve_with_lifecycle(transport, lifecycle);
        self.client = Some(match self.wait(opening)? {
            Ok(client) => client,
            Err(ClientInitializeError::JsonRpcError(error)) => {
                return Err(SessionError::protocol(error));
            }
            Err(ClientInitializeError::TransportError { error, .. }) => {
                return Err(self.broken(&*error.error));
            }
            Err(error) => return Err(self.broken(&error)),
        });
        Ok(())
    }

    fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, SessionError> {
        let limit = self.target.timeout;
        self.runtime.block_on(async { timeout(limit, work).await }).map_err(|_| {
            SessionError::TimedOut(
                limit,
                self.running.as_ref().map(Running::last_words).unwrap_or_default(),
            )
        })
    }

    fn broken(&mut self, error: &(dyn Error + 'static)) -> SessionError {
        // rmcp does not pass on the causes of this one: a refused connection, a bad certificate.
        let error: &dyn Error = match error.downcast_ref() {
            Some(HttpError::Client(error)) => error,
            _ => error,
        };
        let url = match &self.target.address {
            ServerAddress::Http(endpoint) => Some(&endpoint.url),
            ServerAddress::Command(_) => None,
        };
        let mut text = describe(error, url);
        if url.is_some() && text.contains("HTTP 30") {
            text = text.trim_end_matches([':', ' ']).to_owned()
                + "; redirects are not followed, so give the final URL (often it differs by a `/` at the end)";
        }
        SessionError::Broken(
            text + &self.running.as_mut().map(Running::post_mortem).unwrap_or_default(),
        )
    }

    fn client(&self) -> &Client {
        self.client.as_ref().expect("a session is handed out only once it is open")
    }

    /// The server's name and version, if it gave them, and the revision in use.
    pub fn identity(&self) -> (Option<String>, String) {
        let Some(peer) = self.client().peer_info() else { return Default::default() };
        let name = peer.server_info.as_ref().map(|own| format!("{} {}", own.name, own.version));
        (name, peer.protocol_version.to_string())
    }

    fn request(&mut self, request: ClientRequest) -> Result<Value, SessionError> {
        match self.wait(self.client().send_request(request))? {
            Ok(result) => serde_json::to_value(result).map_err(|error| self.broken(&error)),
            Err(ServiceError::McpError(error)) => Err(SessionError::protocol(error)),
            Err(ServiceError::TransportSend(error)) => Err(match error.error.downcast_ref() {
                Some(HttpError::HttpStatus(status)) => SessionError::Protocol(status.to_string()),
                Some(HttpError::UnexpectedServerResponse(text)) => {
                    SessionError::Protocol(text.to_string())
                }
                _ => self.broken(&*error.error),
            }),
            Err(error) => Err(self.broken(&error)),
        }
    }

    /// The tools of every page.
    pub fn tools(&mut self) -> Result<Vec<Value>, SessionError> {
        let (mut pager, mut cursor) = (Pager::new(), None);
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            cursor = match self.request(ListToolsRequest::with_param(params).into()) {
                Ok(page) => pager.feed(page.to_string().as_bytes()),
                Err(error) => {
                    pager.fail("a page was refused");
                    if pager.has_failed() {
                        return Err(error);
                    }
                    None
                }
            };
            if cursor.is_none() {
                let tools = pager.finish().map_err(SessionError::Broken)?;
                return serde_json::from_slice(&tools).map_err(|error| self.broken(&error));
            }
        }
    }

    /// The result of one call. A request for input is a result, and is not followed up.
    pub fn call(
        &mut self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<Value, SessionError> {
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        self.request(CallToolRequest::new(params).into())
    }
}

impl Drop for Session<'_> {
    /// Closing ends the session that an HTTP server keeps.
    fn drop(&mut self) {
        if let Some(mut client) = self.client.take() {
            let _ = self.runtime.block_on(client.close_with_timeout(Duration::from_secs(2)));
        }
    }
}

/// The text of a tools file, from a server.
pub fn tools_file(address: ServerAddress, timeout: Duration) -> Result<Vec<u8>, Failure> {
    Target { address, revision: None, timeout }.connect_for_tools().map(|(text, _)| text)
}
