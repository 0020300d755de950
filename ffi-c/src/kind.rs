//! The kinds of refusal. Their numbers are part of the ABI.

use argwall_core::Kind;

/// Why a call is refused.
#[repr(u32)]
pub enum argwall_kind {
    /// It is accepted, or replayed.
    ARGWALL_KIND_NONE = 0,
    ARGWALL_KIND_UNKNOWN_TOOL = 1,
    ARGWALL_KIND_DENIED = 2,
    ARGWALL_KIND_MALFORMED = 3,
    ARGWALL_KIND_LIMIT = 4,
    ARGWALL_KIND_INVALID = 5,
    ARGWALL_KIND_NOT_FOUND = 6,
    ARGWALL_KIND_CONFLICT = 7,
    ARGWALL_KIND_RATE_LIMITED = 8,
    ARGWALL_KIND_UNAVAILABLE = 9,
}

impl From<Kind> for argwall_kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::UnknownTool => Self::ARGWALL_KIND_UNKNOWN_TOOL,
            Kind::Denied => Self::ARGWALL_KIND_DENIED,
            Kind::Malformed => Self::ARGWALL_KIND_MALFORMED,
            Kind::Limit => Self::ARGWALL_KIND_LIMIT,
            Kind::Invalid => Self::ARGWALL_KIND_INVALID,
            Kind::NotFound => Self::ARGWALL_KIND_NOT_FOUND,
            Kind::Conflict => Self::ARGWALL_KIND_CONFLICT,
            Kind::RateLimited => Self::ARGWALL_KIND_RATE_LIMITED,
            Kind::Unavailable => Self::ARGWALL_KIND_UNAVAILABLE,
        }
    }
}
