//! What is logged of each decision. Names are cut and escaped; no value of a call is ever held.

use std::fmt::{self, Write};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use argwall_compiler::Document;
use argwall_compiler::document::quote;
use argwall_core::Limits;
use argwall_core::admit::{Decision, Level};

/// The most characters of a name or path that an event shows.
const SHOWN_CHARACTERS: usize = 128;

pub(super) const BAD_CALLER: &str = "a caller must be an object whose `id`, `tenant`, `session` and `identity` claims are strings, numbers or null";

/// One decision. `Display` gives it as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// How much it matters.
    pub level: Level,
    /// What became of the call. Logs give its name as `kind`.
    pub decision: Decision,
    /// Audit mode let the call or its result through all the same.
    pub audited: bool,
    /// This is what `enforce` would have done; observe mode changed nothing.
    pub observed: bool,
    /// The name that was called; empty for a fault that concerns no one tool.
    pub tool: String,
    /// The caller's `id`.
    pub caller: Option<String>,
    /// The caller's `tenant`.
    pub tenant: Option<String>,
    /// For a refusal that is not about the arguments, a stable name such as `tool_rate`.
    pub reason: Option<&'static str>,
    /// What is wrong with the arguments or the result.
    pub problems: Vec<EventProblem>,
    /// The scopes that the tool needs and the caller lacks.
    pub missing_scopes: Vec<String>,
    /// The budget that has too little left.
    pub budget: Option<String>,
    /// The JSON-RPC request's `id`.
    pub request_id: Option<String>,
    /// The trace id of the request's `traceparent`.
    pub trace_id: Option<String>,
    /// The reference of the call's idempotency record.
    pub record: Option<String>,
    /// The time since the call came in, its handler's included.
    pub duration: Duration,
    /// What the model was given in place of an exception.
    pub reference: Option<&'a str>,
    /// The exception or fault, whole and unescaped.
    pub detail: Option<&'a str>,
}

/// One problem of an [`Event`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventProblem {
    /// The JSON Pointer of the value.
    pub path: String,
    /// The name of its [`Code`](crate::Code).
    pub code: &'static str,
    /// For a rule, its `name` or else its place in the policy.
    pub rule: Option<String>,
}

/// The request's `id` without quotes, if it is a string or a number.
pub(super) fn request_id(json: &str) -> Option<String> {
    let id = Document::parse(json.as_bytes(), &Limits::DEFAULT).ok()?;
    let text = id.root().as_bytes().or_else(|| id.root().number_text())?;
    Some(shown(&String::from_utf8_lossy(text)))
}

/// The trace id in a W3C `traceparent`, if that is well formed.
pub(super) fn trace_id(traceparent: &str) -> Option<&str> {
    let mut parts = traceparent.trim().split('-');
    let mut digits = |count: usize| {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        parts.next().filter(|part| part.len() == count && part.bytes().all(is_digit))
    };
    let (version, trace, _parent, _flags) = (digits(2)?, digits(32)?, digits(16)?, digits(2)?);
    (version != "ff" && trace.bytes().any(|digit| digit != b'0')).then_some(trace)
}

/// `text` cut short, with everything that could break or disguise a line escaped.
pub(super) fn shown(text: &str) -> String {
    let end = text.char_indices().nth(SHOWN_CHARACTERS).map_or(text.len(), |(at, _)| at);
    format!("{}{}", text[..end].escape_debug(), if end < text.len() { "..." } else { "" })
}

impl Event<'_> {
    pub(super) fn new(decision: Decision, tool: &str) -> Self {
        Self {
            level: decision.level(),
            decision,
            audited: false,
            observed: false,
            tool: shown(tool),
            caller: None,
            tenant: None,
            reason: None,
            problems: Vec::new(),
            missing_scopes: Vec::new(),
            budget: None,
            request_id: None,
            trace_id: None,
            record: None,
            duration: Duration::ZERO,
            reference: None,
            detail: None,
        }
    }

    fn texts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let texts = [
            ("tool", Some(&*self.tool).filter(|tool| !tool.is_empty())),
            ("caller", self.caller.as_deref()),
            ("tenant", self.tenant.as_deref()),
            ("reason", self.reason),
            ("budget", self.budget.as_deref()),
            ("requestId", self.request_id.as_deref()),
            ("traceId", self.trace_id.as_deref()),
            ("record", self.record.as_deref()),
            ("reference", self.reference),
        ];
        texts.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    /// A JSON object on one line: `level`, `kind`, `durationUs`, and whichever other fields it has,
    /// in camel case. `argwall report` reads it.
    pub fn to_json(&self) -> String {
        let (level, kind) = (self.level.name(), self.decision.name());
        let mut json = format!(r#"{{"level":"{level}","kind":"{kind}""#);
        for (name, text) in self.texts().chain(self.detail.map(|detail| ("detail", detail))) {
            _ = write!(json, r#","{name}":{}"#, quote(text));
        }
        if self.audited {
            json.push_str(r#","audited":true"#);
        }
        if self.observed {
            json.push_str(r#","observed":true"#);
        }
        if !self.problems.is_empty() {
            let problem = |EventProblem { path, code, rule }: &EventProblem| {
                let rule = rule.as_ref().map(|rule| format!(r#","rule":{}"#, quote(rule)));
                format!(r#"{{"path":{},"code":"{code}"{}}}"#, quote(path), rule.unwrap_or_default())
            };
            let problems: Vec<_> = self.problems.iter().map(problem).collect();
            _ = write!(json, r#","problems":[{}]"#, problems.join(","));
        }
        if !self.missing_scopes.is_empty() {
            let scopes: Vec<_> = self.missing_scopes.iter().map(|scope| quote(scope)).collect();
            _ = write!(json, r#","missingScopes":[{}]"#, scopes.join(","));
        }
        _ = write!(json, r#","durationUs":{}}}"#, self.duration.as_micros());
        json
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.decision.name(), if self.audited { " (audited)" } else { "" })?;
        f.write_str(if self.observed { " (observed)" } else { "" })?;
        self.texts().try_for_each(|(name, text)| write!(f, r#" {name}="{text}""#))?;
        if !self.problems.is_empty() {
            write!(f, " problems={}", ProblemSummary(&self.problems))?;
        }
        if !self.missing_scopes.is_empty() {
            write!(f, " missingScopes={:?}", self.missing_scopes)?;
        }
        write!(f, " duration_us={}", self.duration.as_micros())?;
        self.detail.map_or(Ok(()), |detail| write!(f, " detail={detail:?}"))
    }
}

struct ProblemSummary<'a>(&'a [EventProblem]);

impl fmt::Display for ProblemSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, EventProblem { path, code, rule }) in self.0.iter().enumerate() {
            write!(f, r#"{}"{path}":{code}"#, if index == 0 { "" } else { "," })?;
            rule.iter().try_for_each(|rule| write!(f, "({rule})"))?;
        }
        Ok(())
    }
}

type LevelFilter = Box<dyn Fn(Level) -> bool + Send + Sync>;
type Listener = Box<dyn Fn(&Event<'_>) + Send + Sync>;

/// Where a gate's events go.
pub(super) struct Events {
    pub(super) listener: Option<(LevelFilter, Listener)>,
    references: (RandomState, AtomicU64),
}

/// `tracing` wants its level as a constant.
macro_rules! at_level {
    ($level:expr, $macro:ident!($($rest:tt)*)) => {
        match $level {
            Level::Debug => tracing::$macro!(target: "argwall", tracing::Level::DEBUG $($rest)*),
            Level::Info => tracing::$macro!(target: "argwall", tracing::Level::INFO $($rest)*),
            Level::Warn => tracing::$macro!(target: "argwall", tracing::Level::WARN $($rest)*),
            Level::Error => tracing::$macro!(target: "argwall", tracing::Level::ERROR $($rest)*),
        }
    };
}

impl Events {
    pub(super) fn new() -> Self {
        Self { listener: None, references: Default::default() }
    }

    /// A number that no other exception is likely to have, in this process or a fork of it.
    pub(super) fn new_reference(&self) -> u64 {
        let (hasher, serial) = &self.references;
        hasher.hash_one((std::process::id(), serial.fetch_add(1, Ordering::Relaxed)))
    }

    fn listener(&self, level: Level) -> Option<&Listener> {
        self.listener.as_ref().filter(|(wants, _)| wants(level)).map(|(_, listener)| listener)
    }

    #[inline]
    pub(super) fn is_wanted(&self, level: Level) -> bool {
        self.listener(level).is_some() || at_level!(level, event_enabled!())
    }

    pub(super) fn send(&self, event: &Event<'_>) {
        let problems =
            Some(ProblemSummary(&event.problems)).filter(|problems| !problems.0.is_empty());
        at_level!(
            event.level,
            event!(
                ,
                kind = event.decision.name(),
                audited = event.audited.then_some(true),
                observed = event.observed.then_some(true),
                tool = event.tool,
                caller = event.caller,
                tenant = event.tenant,
                reason = event.reason,
                problems = problems.map(tracing::field::display),
                duration_us = event.duration.as_micros() as u64,
                missing_scopes = Some(event.missing_scopes.join(" ")).filter(|all| !all.is_empty()),
                budget = event.budget,
                request_id = event.request_id,
                trace_id = event.trace_id,
                record = event.record,
                json = %event.to_json(),
                reference = event.reference,
                detail = event.detail,
            )
        );
        if let Some(listener) = self.listener(event.level) {
            listener(event);
        }
    }

    /// Reports something that is wrong with the server rather than with a call.
    pub(super) fn fault(&self, tool: &str, detail: &dyn fmt::Display) {
        self.send(&Event {
            detail: Some(&detail.to_string()),
            ..Event::new(Decision::Fault, tool)
        });
    }
}
