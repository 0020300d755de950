//! What is logged of each decision. Names are cut and escaped; no value of a call is ever held.

use std::fmt::{self, Write};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use argwall_compiler::document::quote;
use argwall_core::admit::{Decision, Level};

/// The most characters of a name or path that an event shows.
const SHOWN_CHARACTERS: usize = 128;

pub(super) const BAD_CALLER: &str =
    "a caller must be an object whose `id`, `tenant` and `session` are strings, numbers or null";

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
    /// The JSON Pointer and code of each problem.
    pub problems: Vec<(String, &'static str)>,
    /// The time since the call came in, its handler's included.
    pub duration: Duration,
    /// What the model was given in place of an exception.
    pub reference: Option<&'a str>,
    /// The exception or fault, whole and unescaped.
    pub detail: Option<&'a str>,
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
            ("reference", self.reference),
        ];
        texts.into_iter().filter_map(|(name, text)| Some((name, text?)))
    }

    /// A JSON object on one line: `level`, `kind`, `durationUs`, and whichever of `tool`, `caller`,
    /// `tenant`, `reason`, `reference`, `detail`, `audited`, `observed` and `problems` it has.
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
            let problem = |(path, code): &(String, &str)| {
                format!(r#"{{"path":{},"code":"{code}"}}"#, quote(path))
            };
            let problems: Vec<_> = self.problems.iter().map(problem).collect();
            _ = write!(json, r#","problems":[{}]"#, problems.join(","));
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
            write!(f, " problems={}", Problems(&self.problems))?;
        }
        write!(f, " duration_us={}", self.duration.as_micros())?;
        self.detail.map_or(Ok(()), |detail| write!(f, " detail={detail:?}"))
    }
}

struct Problems<'a>(&'a [(String, &'static str)]);

impl fmt::Display for Problems<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (path, code)) in self.0.iter().enumerate() {
            write!(f, r#"{}"{path}":{code}"#, if index == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

type Listener = Box<dyn Fn(&Event<'_>) + Send + Sync>;

/// Where a gate's events go.
pub(super) struct Events {
    pub(super) listener: Option<(Level, Listener)>,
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
        self.listener.as_ref().filter(|(least, _)| level >= *least).map(|(_, listener)| listener)
    }

    #[inline]
    pub(super) fn is_wanted(&self, level: Level) -> bool {
        self.listener(level).is_some() || at_level!(level, event_enabled!())
    }

    pub(super) fn send(&self, event: &Event<'_>) {
        let problems = Some(Problems(&event.problems)).filter(|problems| !problems.0.is_empty());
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
