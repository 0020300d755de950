//! Reads a Redis URL. Errors quote no part of it: a mistyped password can end up in any.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisError,
    RedisResult, TlsCertificates,
};

use crate::store::{SpecError, StoreError, StoreErrorKind};

pub(super) type HostAndPort = (String, u16);

pub(super) struct RedisSettings {
    /// The URL as written, which holds any password.
    text: String,
    info: ConnectionInfo,
    tls: bool,
    pub seed: HostAndPort,
    pub prefix: String,
    pub timeout: Duration,
    /// The operator says that a server which hides its settings evicts nothing.
    pub vouches_for_noeviction: bool,
    authority: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl RedisSettings {
    pub fn parse(text: &str, folder: &Path) -> Result<Self, SpecError> {
        let refuse = |cause: &str| SpecError(format!("the Redis URL {cause}"));
        let malformed = || {
            refuse(
                "must read redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB][?OPTIONS], with special characters percent-encoded",
            )
        };
        let mut url = redis::parse_redis_url(text)
            .filter(|url| url.fragment().is_none())
            .ok_or_else(malformed)?;
        let options: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        url.set_query(None);
        let info = url.into_connection_info().map_err(|_| malformed())?;
        let (seed, tls) = match info.addr() {
            ConnectionAddr::Tcp(host, port) => ((host.clone(), *port), false),
            ConnectionAddr::TcpTls { host, port, .. } => ((host.clone(), *port), true),
            _ => return Err(malformed()),
        };
        let mut settings = Self {
            text: text.into(),
            vouches_for_noeviction: false,
            info,
            tls,
            seed,
            prefix: "argwall:".into(),
            timeout: Duration::from_secs(1),
            authority: None,
            certificate: None,
            key: None,
        };
        for (name, value) in options {
            let file = || {
                path::absolute(folder.join(&value))
                    .map_err(|_| refuse("names a file that has no path"))
            };
            match name.as_str() {
                "prefix" if value.contains(['{', '}']) => {
                    return Err(refuse(
                        "has a `prefix` with a brace, which would act as a hash tag",
                    ));
                }
                "prefix" => settings.prefix = value,
                "timeout_ms" => {
                    let timeout =
                        value.parse().ok().filter(|timeout| (1..=60_000).contains(timeout));
                    let timeout =
                        timeout.ok_or_else(|| refuse("needs a `timeout_ms` from 1 to 60000"))?;
                    settings.timeout = Duration::from_millis(timeout);
                }
                "noeviction" => {
                    let vouches = value.parse();
                    settings.vouches_for_noeviction =
                        vouches.map_err(|_| refuse("needs `true` or `false` for `noeviction`"))?;
                }
                "ca" | "cert" | "key" if !tls => {
                    return Err(refuse("has a TLS option, so it must start with rediss://"));
                }
                "ca" => settings.authority = Some(file()?),
                "cert" => settings.certificate = Some(file()?),
                "key" => settings.key = Some(file()?),
                _ => {
                    return Err(refuse(
                        "has an option other than `prefix`, `timeout_ms`, `noeviction`, `ca`, `cert` and `key`",
                    ));
                }
            }
        }
        if settings.certificate.is_some() != settings.key.is_some() {
            return Err(refuse("needs `cert` and `key` together"));
        }
        Ok(settings)
    }

    pub fn name(&self) -> String {
        self.name_of(&self.seed)
    }

    pub fn name_of(&self, (host, port): &HostAndPort) -> String {
        format!("{}://{host}:{port}", if self.tls { "rediss" } else { "redis" })
    }

    /// Whether connections made for one serve the other.
    pub fn connects_like(&self, other: &Self) -> bool {
        (&self.text, &self.authority, &self.certificate, &self.key)
            == (&other.text, &other.authority, &other.certificate, &other.key)
    }

    pub fn describe(&self, node: &HostAndPort, error: &RedisError) -> StoreError {
        let kind = match error.code() {
            Some("OOM") => StoreErrorKind::Full,
            Some("DAMAGED" | "WRONGTYPE") => StoreErrorKind::Damaged,
            _ => StoreErrorKind::Down,
        };
        let cause = if error.is_timeout() {
            format!("no answer in {} ms", self.timeout.as_millis())
        } else {
            self.redact(error.to_string())
        };
        StoreError::new(kind, format_args!("{}: {cause}", self.name_of(node)))
    }

    /// Takes the credentials out of a server's words, which can echo a command.
    fn redact(&self, text: String) -> String {
        let login = self.info.redis_settings();
        let secrets = [login.password(), login.username()].into_iter().flatten();
        let text = text.split("with args beginning with").next().unwrap_or_default().to_owned();
        secrets
            .filter(|secret| !secret.is_empty())
            .fold(text, |text, secret| text.replace(secret, "***"))
    }

    /// Certificates are read anew for each connection, so renewed ones are picked up.
    pub fn client(&self, node: &HostAndPort) -> RedisResult<Client> {
        let (host, port) = node.clone();
        if !self.tls {
            return Client::open(self.info.clone().set_addr(ConnectionAddr::Tcp(host, port)));
        }
        // rustls panics if a program handles two providers and chooses none. A choice made stands.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let read = |path: &Option<PathBuf>| {
            let read = |path: &Path| {
                fs::read(path).map_err(|error| {
                    std::io::Error::new(error.kind(), format!("{}: {error}", path.display()))
                })
            };
            path.as_deref().map(read).transpose()
        };
        let client_tls = read(&self.certificate)?.zip(read(&self.key)?);
        let certificates = TlsCertificates {
            client_tls: client_tls
                .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
            root_cert: read(&self.authority)?,
        };
        let address = ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None };
        Client::build_with_tls(self.info.clone().set_addr(address), certificates)
    }
}
