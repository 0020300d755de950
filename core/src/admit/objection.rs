//! The reasons to stop a call that no check of its arguments finds, and their words.

use crate::message::{counted, write_name};
use crate::state::{Rate, RateScope, Record};
use crate::{Buffer, Kind, Sink, Tool};

/// A budget that has too little left for a call. Of several, it is the one with the longest wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overspent {
    /// Its position among the request's spends.
    pub index: u8,
    /// What may be spent now.
    pub left: u64,
    /// When the amount fits; `None` if it is over the limit itself.
    pub retry_after_ms: Option<u64>,
}

/// A rate that has no room for a call. Of several, it is the one with the longest wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limited {
    /// Which rate.
    pub scope: RateScope,
    /// Its setting.
    pub rate: Rate,
    /// When it has room again.
    pub retry_after_ms: u64,
}

/// Why a call goes no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    /// A rate is used up.
    Limited(Limited),
    /// A budget has too little left.
    Overspent(Overspent),
    /// A person has not approved it.
    #[cfg(feature = "extended-rules")]
    Unapproved(super::Unapproved),
    /// There is a record under its idempotency key. A finished one is replayed, not refused.
    Answered(Record<()>),
    /// Unidentified callers share their keys, and this one could be guessed.
    KeyNotUuid,
    /// A key derived from the arguments would show one unidentified caller another's result.
    Unidentified,
    /// The step budget ran out while its arguments were fingerprinted.
    TooCostly,
    /// The caller object has a claim of the wrong type.
    BadCaller,
    /// The tools are not known, or the policy does not fit them.
    NotSetUp,
    /// A lookup threw, or there is none to call.
    LookupFailed,
    /// The store is down, full or damaged.
    StoreFailed,
    /// The caller has as many live records as it may.
    Quota,
}

impl Objection {
    /// A stored result answers the call.
    pub const REPLAY: Self = Self::Answered(Record::Finished(()));

    /// The kind of the refusal.
    pub fn kind(self) -> Kind {
        match self {
            Self::Limited(_) | Self::Overspent(_) => Kind::RateLimited,
            Self::Answered(_) => Kind::Conflict,
            Self::KeyNotUuid => Kind::Invalid,
            Self::Unidentified => Kind::Denied,
            #[cfg(feature = "extended-rules")]
            Self::Unapproved(_) => Kind::Denied,
            Self::TooCostly => Kind::Limit,
            _ => Kind::Unavailable,
        }
    }

    /// The stable name that events give as their reason.
    pub fn name(self) -> &'static str {
        match self {
            Self::Limited(Limited { scope: RateScope::Overall, .. }) => "overall_rate",
            Self::Limited(Limited { scope: RateScope::Tool, .. }) => "tool_rate",
            Self::Limited(Limited { scope: RateScope::Session, .. }) => "session_rate",
            Self::Overspent(_) => "budget",
            #[cfg(feature = "extended-rules")]
            Self::Unapproved(why) => why.name(),
            Self::Answered(Record::Withheld) => "other_caller",
            Self::Answered(Record::Running) => "running",
            Self::Answered(Record::Mismatch(_)) => "key_reused",
            Self::Answered(Record::TooLarge | Record::Finished(())) => "finished",
            Self::Answered(Record::Unknown | Record::Awaiting) => "outcome_unknown",
            Self::KeyNotUuid => "key_not_uuid",
            Self::Unidentified => "unidentified",
            Self::TooCostly => "too_costly",
            Self::BadCaller => "bad_caller",
            Self::NotSetUp => "not_set_up",
            Self::LookupFailed => "lookup_failed",
            Self::StoreFailed => "store_failed",
            Self::Quota => "quota",
        }
    }

    /// Whether the same call may pass after a wait.
    pub fn may_pass_later(self) -> bool {
        matches!(
            self,
            Self::Limited(_)
                | Self::Overspent(Overspent { retry_after_ms: Some(_), .. })
                | Self::Answered(Record::Running)
                | Self::LookupFailed
                | Self::StoreFailed
                | Self::Quota
        )
    }

    /// Appends the text for the model. `tool` is the one called, if it is known.
    pub fn write_message(self, tool: Option<Tool<'_>>, out: &mut Buffer<'_>) {
        // `@` stands for the tool, `#` for the field that holds its key.
        let text = match self {
            Self::Limited(limited) => return limited.write_message(tool, out),
            Self::Answered(Record::Running) => {
                "This call to @ was already made, and is still running. It was not started again. \
                 Wait, then send the same call to get its result."
            }
            #[cfg(feature = "extended-rules")]
            Self::Overspent(over) => return write_overspent(over, tool, out),
            #[cfg(not(feature = "extended-rules"))]
            Self::Overspent(_) => "",
            #[cfg(feature = "extended-rules")]
            Self::Unapproved(why) => why.text(),
            Self::Answered(Record::Withheld) => {
                "The call was not made: a call to @ like it was already made, under other \
                 credentials or settings, and its result cannot be shown. If that was this \
                 operation, find out what it did instead of repeating it."
            }
            Self::Answered(Record::Mismatch(_)) if tool.and_then(Tool::key_name).is_none() => {
                "The call was not made: it differs from a recent call to @ only in which fields \
                 are null, and may be a retry of it. If it is not, send it again later."
            }
            Self::Answered(Record::Mismatch(_)) => {
                "The call was not made: this # was already used for a call to @ with other \
                 arguments. To retry that call, send its arguments unchanged. For a new operation, \
                 send a new #."
            }
            Self::Answered(Record::TooLarge | Record::Finished(())) => {
                "This call to @ was already made and has finished, but its result was too large to \
                 keep. It was not run again. Look up what it did instead of repeating it."
            }
            Self::Answered(Record::Unknown | Record::Awaiting) => {
                "This call to @ was already made, and its outcome is unknown: it may have taken \
                 effect. It was not run again. Find out whether it did, or ask the user, before \
                 starting it anew."
            }
            Self::KeyNotUuid => {
                "Invalid arguments for @. Fix this problem and call again:\n- #: must be a new, \
                 random UUID: hexadecimal digits in groups of 8-4-4-4-12."
            }
            Self::Unidentified => {
                "Calls to @ are denied: the tool needs an identified caller. Other arguments will \
                 not help."
            }
            Self::TooCostly => {
                "The arguments for @ are too costly to check. Send something smaller or simpler, \
                 in several calls if need be."
            }
            Self::BadCaller | Self::NotSetUp => {
                "The call was not made: tools are unavailable, as the server is not set up \
                 correctly. Changing the call will not help."
            }
            Self::LookupFailed => crate::message::LOOKUP_FAILED,
            Self::StoreFailed => {
                "The call was not made: the server's record of calls is unavailable. Try again \
                 later."
            }
            Self::Quota => {
                "The call was not made: the server holds as many of this caller's recent calls as \
                 it can. Try again later."
            }
        };
        let key = tool.and_then(Tool::key_name).unwrap_or(b"key");
        for byte in text.as_bytes() {
            match byte {
                b'@' => write_name(tool.map_or(b"", Tool::name), out),
                b'#' => write_name(key, out),
                _ => out.put(core::slice::from_ref(byte)),
            }
        }
    }
}

impl Limited {
    pub(crate) fn write_message(self, tool: Option<Tool<'_>>, out: &mut Buffer<'_>) {
        let Self { scope, rate, retry_after_ms } = self;
        out.text("Rate limit reached: at most ");
        counted(rate.calls as usize, "call", out);
        if let Some(tool) = tool.filter(|_| scope != RateScope::Overall) {
            out.text(" to ");
            write_name(tool.name(), out);
        }
        write_period(whole_seconds(rate.period_ms), out);
        out.text(if scope == RateScope::Session { " in one session" } else { "" });
        out.text(". The call was not made. Retry in ");
        write_wait(retry_after_ms, out);
        out.text(".");
    }
}

/// No period is longer than 32 bits of seconds, and so no wait is.
fn whole_seconds(milliseconds: u64) -> u32 {
    let (high, low) = ((milliseconds >> 32) as u32, milliseconds as u32);
    if high < 1000 { crate::division::divide(high, low, 1000).0 } else { u32::MAX }
}

fn write_wait(milliseconds: u64, out: &mut Buffer<'_>) {
    counted(whole_seconds(milliseconds.saturating_add(999)).max(1) as usize, "second", out);
}

fn write_period(seconds: u32, out: &mut Buffer<'_>) {
    out.text(" per ");
    let (count, unit) = match seconds {
        _ if seconds.is_multiple_of(86_400) => (seconds / 86_400, "day"),
        _ if seconds.is_multiple_of(3600) => (seconds / 3600, "hour"),
        _ if seconds.is_multiple_of(60) => (seconds / 60, "minute"),
        _ => (seconds, "second"),
    };
    if count == 1 { out.text(unit) } else { counted(count as usize, unit, out) }
}

#[cfg(feature = "extended-rules")]
fn write_overspent(overspent: Overspent, tool: Option<Tool<'_>>, out: &mut Buffer<'_>) {
    let Overspent { index, left, retry_after_ms } = overspent;
    let Some(budget) = tool.and_then(|tool| tool.spends().nth(index.into())) else { return };
    // The amount is not told: it may come from a record or a secret.
    out.text("Budget reached: ");
    write_name(budget.name, out);
    out.text(" allows ");
    out.number(budget.limit);
    write_period(budget.seconds, out);
    out.text(if budget.by_tenant { " for all callers together" } else { "" });
    out.text(". The call was not made. ");
    let Some(wait) = retry_after_ms else {
        return out.text("It needs more than the whole budget, so waiting will not help.");
    };
    out.number(left);
    out.text(" is left now, and there will be room for this call in ");
    write_wait(wait, out);
    out.text(".");
}
