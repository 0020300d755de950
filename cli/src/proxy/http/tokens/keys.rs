//! The issuer's public keys, from a file or a URL, as they are rotated.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use argwall::Level;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header};
use reqwest::Url;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::output::Failure;
use crate::proxy::log::Log;
use crate::server::endpoint::{describe, http_client, http_url};

/// How soon a key that is withdrawn stops being accepted.
const FILE_GAP: Duration = Duration::from_secs(1);
const URL_GAP: Duration = Duration::from_secs(60);
/// Anyone can send a token that names an unknown key, so this is the most often that the issuer is asked.
const LEAST_GAP: Duration = Duration::from_secs(1);
const MOST_BYTES: usize = 1 << 20;

enum KeySource {
    File(PathBuf),
    Url(reqwest::Client, Url),
}

pub struct SigningKeys {
    source: KeySource,
    current: RwLock<Arc<KeySet>>,
    /// When the last reading began, and why it failed if it did. It is locked during a reading.
    last_reading: tokio::sync::Mutex<(Instant, Option<String>)>,
    log: Arc<Log>,
}

pub struct KeySet {
    /// How many times the keys have changed.
    pub number: u64,
    /// Each as the issuer wrote it, and as it is used.
    keys: Vec<(Value, DecodingKey)>,
}

impl KeySet {
    /// The keys that may have signed a token with `header`.
    pub fn fitting<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let algorithm = serde_json::json!(header.alg);
        let fits = move |(written, key): &&(Value, DecodingKey)| {
            key.family() == header.alg.family()
                && (written["alg"].is_null() || written["alg"] == algorithm)
                && written["kid"]
                    .as_str()
                    .zip(header.kid.as_deref())
                    .is_none_or(|(own, named)| own == named)
        };
        self.keys.iter().filter(fits).map(|(_, key)| key)
    }
}

impl KeySource {
    async fn text(&self) -> Result<Vec<u8>, String> {
        let (client, url) = match self {
            Self::File(path) => {
                return tokio::task::block_in_place(|| std::fs::read(path))
                    .map_err(|error| error.to_string());
            }
            Self::Url(client, url) => (client, url),
        };
        let failed = |error: reqwest::Error| describe(&error, Some(url));
        let (mut response, mut text) =
            (client.get(url.clone()).send().await.map_err(failed)?, Vec::new());
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            text.extend_from_slice(&chunk);
            if text.len() > MOST_BYTES {
                return Err(format!("it is over {MOST_BYTES} bytes"));
            }
        }
        Ok(text)
    }

    /// Keys of other kinds and uses are passed over, as RFC 7517 asks.
    async fn read(&self) -> Result<Vec<(Value, DecodingKey)>, String> {
        let set: Value =
            serde_json::from_slice(crate::proxy::remote::json_text(&self.text().await?))
                .map_err(|error| format!("it is not JSON: {error}"))?;
        let usable = |written: &Value| {
            let key = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(written.clone()).ok()?)
                .ok()?;
            let is_for_signing = written["use"].is_null() || written["use"] == "sig";
            (is_for_signing && key.family() != AlgorithmFamily::Hmac)
                .then(|| (written.clone(), key))
        };
        Ok(set["keys"]
            .as_array()
            .ok_or("it has no array of `keys`")?
            .iter()
            .filter_map(usable)
            .collect())
    }
}

impl SigningKeys {
    pub async fn follow(
        place: &str,
        timeout: Duration,
        log: Arc<Log>,
    ) -> Result<Arc<Self>, Failure> {
        let failed = |cause: &str| Failure::new(format!("--jwks: cannot read the keys: {cause}"));
        let (source, gap) = match http_url(place) {
            Some(url) => {
                let client = http_client(&url).timeout(timeout).pool_max_idle_per_host(0).build();
                (
                    KeySource::Url(client.map_err(|error| failed(&describe(&error, None)))?, url),
                    URL_GAP,
                )
            }
            None => (KeySource::File(place.into()), FILE_GAP),
        };
        let keys = source.read().await.map_err(|cause| failed(&cause))?;
        if keys.is_empty() {
            return Err(failed(
                "there is no public RSA, P-256, P-384 or Ed25519 key for signing among them",
            ));
        }
        let (current, last_reading) =
            (RwLock::new(Arc::new(KeySet { number: 0, keys })), (Instant::now(), None).into());
        let keys = Arc::new(Self { source, current, last_reading, log });
        let followed = Arc::clone(&keys);
        tokio::spawn(async move {
            loop {
                sleep(gap).await;
                followed.refreshed().await;
            }
        });
        Ok(keys)
    }

    pub fn current(&self) -> Arc<KeySet> {
        Arc::clone(&self.current.read().unwrap())
    }

    /// The keys as of a reading that began after this was called. If that failed, the last ones stand.
    pub async fn refreshed(self: &Arc<Self>) -> Arc<KeySet> {
        // As a task, so that a client that leaves cannot cut short a reading that others rely on.
        let _ = tokio::spawn(Arc::clone(self).refresh(Instant::now())).await;
        self.current()
    }

    async fn refresh(self: Arc<Self>, asked: Instant) {
        let mut last = self.last_reading.lock().await;
        if last.0 <= asked {
            if matches!(self.source, KeySource::Url(..)) {
                sleep_until(last.0 + LEAST_GAP).await;
            }
            last.0 = Instant::now();
            let (read, before) = (self.source.read().await, self.current());
            if let Some(cause) = read.as_ref().err().filter(|&cause| last.1.as_ref() != Some(cause))
            {
                self.log.note(
                    Level::Error,
                    "fault",
                    &format!(
                        "the issuer's last keys stand, since they cannot be read again: {cause}"
                    ),
                );
            }
            last.1 = read.as_ref().err().cloned();
            let is_new = |keys: &Vec<(Value, DecodingKey)>| {
                !keys.iter().map(|key| &key.0).eq(before.keys.iter().map(|key| &key.0))
            };
            if let Some(keys) = read.ok().filter(is_new) {
                *self.current.write().unwrap() =
                    Arc::new(KeySet { number: before.number + 1, keys });
            }
        }
    }
}
