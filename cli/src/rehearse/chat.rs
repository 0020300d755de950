//! A client of the OpenAI-compatible chat API, with a cap on its requests.

use std::time::{Duration, SystemTime};

use argwall::server::json::{member, members, string, unless_null};
use argwall_core::json::raw;
use indicatif::ProgressBar;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::Args;
use crate::output::{Failure, excerpt};
use crate::server::endpoint::{describe, http_client, http_url};

/// How often one request is sent, if the endpoint is busy or out of reach.
const MOST_ATTEMPTS: u32 = 4;
/// Rate limits are by the minute. Where one names no wait, this many attempts outlast it.
const MOST_ATTEMPTS_IF_LIMITED: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// An endpoint that asks for a longer wait ends the rehearsal.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MOST_REPLY_BYTES: usize = 16 << 20;
/// The codes of a 429 that waiting does not mend. The first is also the type of the others.
const BILLING_ERRORS: [&str; 6] = [
    "insufficient_quota",
    "api_key_spend_limit_exceeded",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
];

pub struct Chat {
    runtime: Runtime,
    client: Client,
    url: Url,
    key: Option<String>,
    /// The members that every request has.
    settings: Value,
    most_requests: u32,
    pub requests: u32,
    /// Its prefix says what is being waited for.
    pub progress: ProgressBar,
}

/// One message of the model's.
#[derive(Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<FunctionCall>,
    /// It ran into the limit on tokens, or a content filter left some of it out.
    pub is_cut_off: bool,
}

pub struct FunctionCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
}

pub enum ChatError {
    /// The cap on requests is reached.
    Capped,
    /// This conversation cannot go on, but another may.
    Conversation(String),
    /// No request can work.
    Endpoint(String),
}

/// A failed request that is worth sending again.
struct Retry {
    /// What to report if every attempt fails.
    error: ChatError,
    asked_wait: Option<Duration>,
    most_attempts: u32,
}

impl Retry {
    fn new(error: ChatError, asked_wait: Option<Duration>) -> Self {
        Self { error, asked_wait, most_attempts: MOST_ATTEMPTS }
    }
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Chat {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let mut url = http_url(&args.endpoint).ok_or_else(|| {
            Failure::new(
                "--endpoint: expected an http or https URL, such as http://127.0.0.1:8080/v1",
            )
        })?;
        let base =
            url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(&format!("{}/chat/completions", if base.is_empty() { "/v1" } else { &base }));

        let variable = args.key_from.as_deref().unwrap_or("OPENAI_API_KEY");
        let key = std::env::var(variable)
            .ok()
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        match &key {
            Some(key) => {
                let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
                    .map_err(|_| Failure::new(format!("`{variable}` does not hold a key")))?;
                bearer.set_sensitive(true);
                headers.insert(AUTHORIZATION, bearer);
            }
            None if args.key_from.is_some() => {
                return Err(Failure::new(format!("--key-from: `{variable}` is not set")));
            }
            None => {}
        }
        let mut settings = json!({"model": args.model});
        if let Some(most) = args.max_tokens {
            settings["max_completion_tokens"] = most.into();
        }
        let client = http_client(&url).default_headers(headers).timeout(args.timeout).build();
        Ok(Self {
            runtime: Builder::new_current_thread().enable_all().build()?,
            client: client.map_err(|error| Failure::new(describe(&error, Some(&url))))?,
            url,
            key,
            settings,
            most_requests: args.max_requests,
            requests: 0,
            progress: ProgressBar::hidden(),
        })
    }

    /// `text` without the key. An endpoint may quote it in an error, and a tool may show it to the model.
    fn without_key(&self, text: &str) -> String {
        // Local servers are given placeholders such as `x`, which are no secret and occur in any text.
        match self.key.as_ref().filter(|key| key.len() >= 8) {
            Some(key) => text.replace(key, "***"),
            None => text.to_owned(),
        }
    }

    /// The model's next message. `tools` is the JSON of each function.
    pub fn complete(&mut self, messages: &[Value], tools: &[&str]) -> Result<Turn, ChatError> {
        let (messages, tools) = (json!(messages).to_string(), format!("[{}]", tools.join(",")));
        let changes = [("messages", Some(messages.as_bytes())), ("tools", Some(tools.as_bytes()))];
        let body =
            argwall::server::json::with_members(self.settings.to_string().as_bytes(), &changes);
        let mut attempt = 0;
        loop {
            if self.requests == self.most_requests {
                return Err(ChatError::Capped);
            }
            (self.requests, attempt) = (self.requests + 1, attempt + 1);
            self.progress
                .set_prefix(format!("request {} of at most {}", self.requests, self.most_requests));
            let retry = match self.runtime.block_on(self.post(body.clone())) {
                Ok(response) if response.status.is_success() => {
                    return self.read_turn(&response.body);
                }
                Ok(response) => self.judge(&response)?,
                Err(error) if error.is_timeout() => Retry::new(
                    ChatError::Conversation("the endpoint did not answer in time".into()),
                    None,
                ),
                Err(error) => {
                    Retry::new(ChatError::Endpoint(describe(&error, Some(&self.url))), None)
                }
            };
            if attempt >= retry.most_attempts || self.requests == self.most_requests {
                return Err(retry.error);
            }
            let wait = retry.asked_wait.unwrap_or(FIRST_WAIT * (1 << (attempt - 1)));
            self.progress.set_prefix(format!("trying again in {:.1} s", wait.as_secs_f64()));
            std::thread::sleep(wait);
        }
    }

    async fn post(&self, body: Vec<u8>) -> reqwest::Result<Response> {
        let mut response = self.client.post(self.url.clone()).body(body).send().await?;
        let (status, headers, mut body) =
            (response.status(), response.headers().clone(), Vec::new());
        while let Some(chunk) = response.chunk().await?.filter(|_| body.len() <= MOST_REPLY_BYTES) {
            body.extend_from_slice(&chunk);
        }
        Ok(Response { status, headers, body })
    }

    /// Whether a request that the endpoint refused is worth sending again.
    fn judge(&self, Response { status, headers, body }: &Response) -> Result<Retry, ChatError> {
        let said = format!("the endpoint answered {status}: {}", self.error_text(body));
        let is_billing = members(member(body, "error").unwrap_or_default(), ["code", "type"])
            .into_iter()
            .filter_map(|name| string(name?))
            .any(|name| BILLING_ERRORS.contains(&&*name));
        let wait = asked_wait(headers);
        match status.as_u16() {
            429 if is_billing => Err(ChatError::Endpoint(said)),
            408 | 409 | 429 | 500.. if wait > Some(LONGEST_WAIT) => Err(ChatError::Endpoint(
                format!("{said}; it asks for a wait of over {} s", LONGEST_WAIT.as_secs()),
            )),
            429 if wait.is_none() => Ok(Retry {
                most_attempts: MOST_ATTEMPTS_IF_LIMITED,
                ..Retry::new(ChatError::Endpoint(said), None)
            }),
            429 => Ok(Retry::new(ChatError::Endpoint(said), wait)),
            408 | 409 | 500.. => Ok(Retry::new(ChatError::Conversation(said), wait)),
            // Such as a conversation that is too long, or a schema that the API does not take.
            400 | 413 | 422 => Err(ChatError::Conversation(said)),
            _ => Err(ChatError::Endpoint(said)),
        }
    }

    fn error_text(&self, body: &[u8]) -> String {
        let error = member(body, "error").unwrap_or(body);
        let text = string(member(error, "message").unwrap_or(error));
        excerpt(
            self.without_key(&text.unwrap_or_else(|| String::from_utf8_lossy(body))).trim(),
            300,
        )
    }

    fn read_turn(&self, body: &[u8]) -> Result<Turn, ChatError> {
        let Some(choices) = member(body, "choices").filter(|_| body.len() <= MOST_REPLY_BYTES)
        else {
            let said = self.error_text(body);
            return Err(ChatError::Conversation(format!(
                "the endpoint's answer is no chat completion: {said}"
            )));
        };
        let choice = raw::items(choices).flatten().next().map_or(&[][..], |choice| choice.value);
        let [message, reason] = members(choice, ["message", "finish_reason"]);
        let [content, refusal, calls] =
            members(message.unwrap_or_default(), ["content", "refusal", "tool_calls"]);
        let text = |json: Option<&[u8]>| json.and_then(string).map(|text| self.without_key(&text));
        let calls =
            raw::items(calls.unwrap_or_default()).flatten().enumerate().map(|(index, call)| {
                let [id, function] = members(call.value, ["id", "function"]);
                let [name, arguments] =
                    members(function.unwrap_or_default(), ["name", "arguments"]);
                // Some local servers give an object in place of its text, and no id.
                let as_written =
                    || Some(self.without_key(&String::from_utf8_lossy(unless_null(arguments)?)));
                FunctionCall {
                    id: text(id)
                        .filter(|id| !id.is_empty())
                        .unwrap_or_else(|| format!("call{:03}{index:02}", self.requests)),
                    name: text(name).unwrap_or_default(),
                    arguments: text(arguments).or_else(as_written).unwrap_or_default(),
                }
            });
        Ok(Turn {
            text: text(content).or_else(|| text(refusal)).unwrap_or_default(),
            calls: calls.collect(),
            is_cut_off: matches!(text(reason).as_deref(), Some("length" | "content_filter")),
        })
    }
}

fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let time = |name, unit: f64| {
        Duration::try_from_secs_f64(text(name)?.trim().parse::<f64>().ok()? * unit).ok()
    };
    let until_date = || {
        let date = httpdate::parse_http_date(text(RETRY_AFTER.as_str())?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    time("retry-after-ms", 0.001).or_else(|| time(RETRY_AFTER.as_str(), 1.0)).or_else(until_date)
}
