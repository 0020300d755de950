//! Callers from bearer tokens: JWTs that one issuer has signed for this proxy (RFC 9068, RFC 9728).

mod keys;
mod signatures;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use argwall::server::{Credentials, ResolvedCaller, VerifiedToken};
use bytes::Bytes;
use hashlink::LruCache;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use reqwest::Url;
use serde_json::{Value, json};

use self::keys::{KeySet, SigningKeys};
use crate::output::Failure;
use crate::proxy::log::Log;
use crate::server::endpoint::http_url;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// A signature takes many times longer to check than a call, so tokens that have passed are remembered.
const MOST_REMEMBERED: usize = 1 << 14;
const MOST_TOKEN_BYTES: usize = 16 << 10;
/// How far the issuer's clock may be ahead. A token's expiry is given no such allowance.
const CLOCK_SKEW_SECONDS: u64 = 30;

pub struct TokenOptions<'a> {
    /// A file or a URL.
    pub jwks: &'a str,
    pub issuer: &'a str,
    /// The first is the proxy's public URL.
    pub audiences: &'a [String],
    /// Those that clients are to ask the issuer for.
    pub scopes: &'a [String],
    pub timeout: Duration,
}

pub struct TokenCheck {
    keys: Arc<SigningKeys>,
    validation: Validation,
    pub resource: Url,
    metadata: Bytes,
    /// The end of each challenge.
    directions: String,
    verified: Mutex<LruCache<Arc<str>, Arc<Bearer>>>,
}

/// A token that has been verified.
pub struct Bearer {
    text: Arc<str>,
    /// A JSON array.
    scopes: String,
    client_id: Option<String>,
    /// Outside any session.
    pub caller: ResolvedCaller,
    pub expires: SystemTime,
    key_set: u64,
}

#[derive(Clone, Copy)]
pub enum TokenFault {
    Missing,
    Repeated,
    Invalid(&'static str),
}

impl TokenFault {
    const UNREADABLE: Self = Self::Invalid("The token is not a signed JWT.");
    const EXPIRED: Self = Self::Invalid("The token has expired.");
    const UNKNOWN_KEY: Self =
        Self::Invalid("The token is not signed with one of the issuer's keys.");

    pub fn text(self) -> &'static str {
        match self {
            Self::Missing => "The request has no bearer token.",
            Self::Repeated => "The request has more than one Authorization header.",
            Self::Invalid(text) => text,
        }
    }

    pub fn status(self) -> StatusCode {
        if matches!(self, Self::Repeated) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::UNAUTHORIZED
        }
    }

    fn of(kind: &ErrorKind) -> Self {
        match kind {
            ErrorKind::ExpiredSignature => Self::EXPIRED,
            ErrorKind::ImmatureSignature => Self::Invalid("The token is not valid yet."),
            ErrorKind::InvalidIssuer => Self::Invalid("The token is from another issuer."),
            ErrorKind::InvalidAudience => Self::Invalid("The token is for another audience."),
            ErrorKind::MissingRequiredClaim(_) => {
                Self::Invalid("The token must have the claims iss, aud and exp.")
            }
            _ => Self::UNREADABLE,
        }
    }
}

impl Bearer {
    pub fn token(&self) -> VerifiedToken<'_> {
        let (client_id, scopes) = (self.client_id.as_deref(), Some(self.scopes.as_bytes()));
        VerifiedToken { text: &self.text, client_id, scopes, ..VerifiedToken::default() }
    }

    fn new(text: &str, claims: &Value, key_set: u64) -> Self {
        // RFC 9068 has `scope`; Microsoft and Okta have `scp`, as a string or an array.
        let scopes = ["scope", "scp", "scopes"]
            .iter()
            .map(|name| &claims[name])
            .find(|scopes| !scopes.is_null());
        let scopes: Vec<_> = match scopes {
            Some(Value::String(scopes)) => scopes.split_ascii_whitespace().collect(),
            Some(Value::Array(scopes)) => scopes.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        // The clock cannot hold every number, and a century is as good as never.
        let expires = claims["exp"].as_f64().unwrap_or(0.0).clamp(0.0, 1e10);
        let mut bearer = Self {
            text: text.into(),
            scopes: json!(scopes).to_string(),
            client_id: ["client_id", "azp"]
                .iter()
                .find_map(|name| claims[name].as_str())
                .map(str::to_owned),
            caller: ResolvedCaller::unreadable(),
            expires: UNIX_EPOCH + Duration::from_secs_f64(expires),
            key_set,
        };
        bearer.caller = ResolvedCaller::of(&Credentials {
            token: Some(bearer.token()),
            ..Credentials::default()
        });
        bearer
    }
}

impl TokenCheck {
    /// Reads the keys, and goes on doing so in the background.
    pub async fn new(options: TokenOptions<'_>, log: Arc<Log>) -> Result<Self, Failure> {
        signatures::install();
        let audience = options.audiences.first().map_or("", String::as_str);
        let resource = http_url(audience).ok_or_else(|| {
            Failure::new("--audience: the first must be the URL at which clients reach the proxy")
        })?;
        let mut validation = Validation::default();
        validation.set_issuer(&[options.issuer]);
        validation.set_audience(options.audiences);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);
        let mut metadata = json!({"resource": audience, "authorization_servers": [options.issuer], "bearer_methods_supported": ["header"]});
        let origin = resource.origin().ascii_serialization();
        let path = resource.path().trim_end_matches('/');
        let mut directions = format!(r#"resource_metadata="{origin}{METADATA_PATH}{path}""#);
        if !options.scopes.is_empty() {
            metadata["scopes_supported"] = json!(options.scopes);
            directions += &format!(r#", scope="{}""#, options.scopes.join(" "));
        }
        Ok(Self {
            keys: SigningKeys::follow(options.jwks, options.timeout, log).await?,
            validation,
            metadata: metadata.to_string().into(),
            directions,
            resource,
            verified: Mutex::new(LruCache::new(MOST_REMEMBERED)),
        })
    }

    /// The protected-resource metadata, if `path` is one that a client may look for it at.
    pub fn metadata(&self, path: &str) -> Option<Bytes> {
        let rest = path.strip_prefix(METADATA_PATH)?.trim_end_matches('/');
        ["", "/mcp", self.resource.path().trim_end_matches('/')]
            .contains(&rest)
            .then(|| self.metadata.clone())
    }

    /// The value of `WWW-Authenticate`.
    pub fn challenge(&self, fault: TokenFault) -> HeaderValue {
        let error = match fault {
            TokenFault::Missing => String::new(),
            TokenFault::Repeated => r#"error="invalid_request", "#.into(),
            TokenFault::Invalid(text) => {
                format!(r#"error="invalid_token", error_description="{text}", "#)
            }
        };
        let challenge = format!("Bearer {error}{}", self.directions);
        HeaderValue::try_from(challenge).expect("a URL and scopes are written in printable ASCII")
    }

    pub async fn verify(&self, headers: &HeaderMap) -> Result<Arc<Bearer>, TokenFault> {
        let mut sent = headers.get_all(AUTHORIZATION).into_iter();
        let credential =
            sent.next().and_then(|credential| credential.to_str().ok()?.split_once(' '));
        if sent.next().is_some() {
            return Err(TokenFault::Repeated);
        }
        let (_, text) = credential
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(TokenFault::Missing)?;
        let (text, keys) = (text.trim(), self.keys.current());
        let known = self
            .verified
            .lock()
            .unwrap()
            .get(text)
            .filter(|bearer| bearer.key_set == keys.number)
            .cloned();
        let bearer = match known {
            Some(bearer) => bearer,
            None => {
                let bearer = match self.decode(text, &keys)? {
                    Some(bearer) => bearer,
                    // The issuer may have begun to sign with a new key.
                    None => self
                        .decode(text, &*Box::pin(self.keys.refreshed()).await)?
                        .ok_or(TokenFault::UNKNOWN_KEY)?,
                };
                self.verified.lock().unwrap().insert(Arc::clone(&bearer.text), Arc::clone(&bearer));
                bearer
            }
        };
        if SystemTime::now() < bearer.expires { Ok(bearer) } else { Err(TokenFault::EXPIRED) }
    }

    /// `None` if no key of `keys` has signed it.
    fn decode(&self, text: &str, keys: &KeySet) -> Result<Option<Arc<Bearer>>, TokenFault> {
        let header = (text.len() <= MOST_TOKEN_BYTES).then(|| decode_header(text).ok()).flatten();
        let header = header
            .filter(|header| signatures::is_supported(header.alg))
            .ok_or(TokenFault::UNREADABLE)?;
        let mut validation = self.validation.clone();
        validation.algorithms = vec![header.alg];
        for key in keys.fitting(&header) {
            match decode::<Value>(text, key, &validation) {
                Ok(token) => {
                    return Ok(Some(Arc::new(Bearer::new(text, &token.claims, keys.number))));
                }
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
                Err(error) => return Err(TokenFault::of(error.kind())),
            }
        }
        Ok(None)
    }
}
