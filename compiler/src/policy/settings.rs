//! The values that a policy's keys can take.

use std::fmt;
use std::time::Duration;

use argwall_core::Limits;
pub use argwall_core::admit::Mode;

/// What a rule's own `mode` comes to. `audit` enforces authorization, so it is the first for a
/// `deny` rule and the second for any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleMode {
    /// A failure refuses the call, whatever the tool's mode.
    Enforce,
    /// A failure is only reported.
    Observe,
}

/// How a call to a tool that does not exist is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnknownTool {
    /// With the JSON-RPC error -32602.
    #[default]
    Error,
    /// With a tool result that has `isError`.
    Result,
}

/// What becomes of a field that no schema declares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnknownFields {
    /// The call is refused.
    #[default]
    Refuse,
    /// The schema alone decides.
    Allow,
}

/// The most that any tool's [`Limits`] may be, as a device dictates. `None` leaves one alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ceiling {
    /// Bytes of JSON text.
    pub bytes: Option<u32>,
    /// Arrays and objects inside one another.
    pub depth: Option<u32>,
    /// JSON values.
    pub values: Option<u32>,
    /// Steps.
    pub steps: Option<u64>,
}

impl Ceiling {
    /// The limits of a tool for which the policy sets these.
    pub(super) fn limits(
        self,
        bytes: Option<u32>,
        depth: Option<u32>,
        values: Option<u32>,
        steps: Option<u64>,
    ) -> Limits {
        fn least<T: Ord>(set: Option<T>, ceiling: Option<T>) -> Option<T> {
            set.into_iter().chain(ceiling).min()
        }
        let (default, most) = (Limits::DEFAULT, Limits::MAX);
        Limits {
            bytes: least(bytes, self.bytes).unwrap_or(default.bytes).min(most.bytes),
            depth: least(depth, self.depth).unwrap_or(default.depth).min(most.depth),
            values: least(values, self.values).unwrap_or(default.values).min(most.values),
            // An image reads 0 as no fixed budget.
            steps: least(steps, self.steps).map(|steps| steps.max(1)),
        }
    }
}

/// So many calls in so long. Neither is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// The calls.
    pub count: u32,
    /// The time.
    pub period: Duration,
}

impl Rate {
    /// The overall rate of a caller, unless the policy sets another.
    pub const DEFAULT: Self = Self { count: 600, period: Duration::from_secs(60) };

    /// Reads `10/min`, or `100/15min`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (count, period) = text.split_once('/')?;
        let period = period.trim();
        let period = parse_duration(period).or_else(|| unit(period))?;
        Some(Self { count: positive(count.trim())?, period })
    }
}

/// The longest period or `ttl`, so that sums of times cannot overflow.
const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

/// Reads `24h`.
pub(super) fn parse_duration(text: &str) -> Option<Duration> {
    let (count, name) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some(unit(name.trim_start())? * positive(count)?).filter(|time| *time <= LONGEST)
}

fn unit(name: &str) -> Option<Duration> {
    let units = [("s", 1), ("min", 60), ("h", 3600), ("d", 86_400)];
    units.iter().find(|(unit, _)| *unit == name).map(|(_, seconds)| Duration::from_secs(*seconds))
}

fn positive(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|count| *count > 0 && !digits.starts_with('+'))
}

/// The claims that say who is calling, in place of `id` and `tenant`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IdentityClaims {
    /// The claim that names the caller.
    pub id: Option<String>,
    /// The claim that names its tenant.
    pub tenant: Option<String>,
}

/// How a tool's retries are recognised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdempotencySetting {
    /// The top-level field that holds the key. With none, the key is derived from the arguments.
    pub key: Option<String>,
    /// How long a record is kept.
    pub ttl: Duration,
}

impl IdempotencySetting {
    pub(super) fn new(key: Option<String>, ttl: Option<Duration>) -> Self {
        let seconds = if key.is_some() { 24 * 3600 } else { 5 * 60 };
        Self { key, ttl: ttl.unwrap_or(Duration::from_secs(seconds)) }
    }
}

/// The repairs that are turned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Repairs {
    /// An array or object sent as JSON text is decoded.
    pub containers: bool,
    /// `"20"` becomes 20.
    pub numbers: bool,
    /// `"true"` becomes true.
    pub booleans: bool,
    /// Null for an optional field is dropped.
    pub nulls: bool,
    /// `""` for an optional field is dropped.
    pub empty_strings: bool,
    /// In a URL, what browsers take and RFC 3986 does not is percent-encoded.
    pub urls: bool,
}

impl Repairs {
    /// No repair.
    pub const NONE: Self = Self {
        containers: false,
        numbers: false,
        booleans: false,
        nulls: false,
        empty_strings: false,
        urls: false,
    };
    /// The repairs of a policy that names none.
    pub const DEFAULT: Self = Self { containers: true, urls: true, ..Self::NONE };
}

/// The text of `store`, which may hold credentials and so is kept out of `Debug`.
#[derive(Clone)]
pub(super) struct StoreText(pub(super) String);

impl fmt::Debug for StoreText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Store(..)")
    }
}
