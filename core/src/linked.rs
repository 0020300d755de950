//! The parts of the core that this build holds. A branch on one of these costs no flash when it is
//! false.
//!
//! A build has the evaluator, and all that goes with it, unless it has the feature `device` without
//! the feature `evaluator`. So features only ever add, and a build that names none checks every schema.

pub(crate) const EVALUATOR: bool = cfg!(not(decoder_only));
/// Whether anything runs after the schema.
pub(crate) const POLICY: bool = EVALUATOR || cfg!(any(feature = "guards", feature = "rules"));
pub(crate) const DOUBLES: bool = EVALUATOR || cfg!(feature = "doubles");
pub(crate) const HINTS: bool = EVALUATOR || cfg!(any(feature = "hints", feature = "guards"));
pub(crate) const LONG_NUMBERS: bool = EVALUATOR || cfg!(feature = "long-numbers");
pub(crate) const MULTIPLES: bool = EVALUATOR || cfg!(feature = "multiples");
pub(crate) const UNIQUE_ITEMS: bool = EVALUATOR || cfg!(feature = "unique-items");
pub(crate) const PATTERNS: bool = EVALUATOR || cfg!(feature = "patterns");
pub(crate) const SCOPES: bool = EVALUATOR || cfg!(feature = "scopes");
pub(crate) const EMAIL_FORMAT: bool = EVALUATOR || cfg!(feature = "format-email");
pub(crate) const IPV4_FORMAT: bool = EVALUATOR || cfg!(feature = "format-ipv4");
pub(crate) const IPV6_FORMAT: bool = EVALUATOR || cfg!(feature = "format-ipv6");
pub(crate) const TIME_FORMATS: bool = EVALUATOR || cfg!(feature = "format-time");
pub(crate) const URI_FORMATS: bool = EVALUATOR || cfg!(feature = "format-uri");
pub(crate) const UUID_FORMAT: bool = EVALUATOR || cfg!(feature = "format-uuid");
pub(crate) const EMAIL_GUARD: bool = EVALUATOR || cfg!(feature = "guard-email");
pub(crate) const SAFE_AS_GUARD: bool = EVALUATOR || cfg!(feature = "guard-safe-as");
pub(crate) const URL_GUARD: bool = EVALUATOR || cfg!(feature = "guard-url");
const WHOLE_RULES: bool = EVALUATOR || cfg!(feature = "extended-rules");
pub(crate) const RULE_COLLECTIONS: bool = WHOLE_RULES || cfg!(feature = "rule-collections");
pub(crate) const RULE_NUMBERS: bool = WHOLE_RULES || cfg!(feature = "rule-numbers");
pub(crate) const RULE_TIMES: bool = WHOLE_RULES || cfg!(feature = "rule-times");

/// The Cargo features that an image for a device may need, and whether this build has each.
pub const FEATURES: [(&str, bool); 30] = [
    ("evaluator", EVALUATOR),
    ("doubles", DOUBLES),
    ("hints", HINTS),
    ("long-numbers", LONG_NUMBERS),
    ("multiples", MULTIPLES),
    ("unique-items", UNIQUE_ITEMS),
    ("patterns", PATTERNS),
    ("scopes", SCOPES),
    ("format-email", EMAIL_FORMAT),
    ("format-ipv4", IPV4_FORMAT),
    ("format-ipv6", IPV6_FORMAT),
    ("format-time", TIME_FORMATS),
    ("format-uri", URI_FORMATS),
    ("format-uuid", UUID_FORMAT),
    ("formats", cfg!(feature = "formats")),
    ("matcher", cfg!(feature = "matcher")),
    ("guards", cfg!(feature = "guards")),
    ("guard-email", EMAIL_GUARD),
    ("guard-safe-as", SAFE_AS_GUARD),
    ("guard-url", URL_GUARD),
    ("recursive-guards", cfg!(feature = "recursive-guards")),
    ("rules", cfg!(feature = "rules")),
    ("rule-collections", RULE_COLLECTIONS),
    ("rule-numbers", RULE_NUMBERS),
    ("rule-times", RULE_TIMES),
    ("extended-rules", cfg!(feature = "extended-rules")),
    ("url-repair", cfg!(feature = "url-repair")),
    ("rates", cfg!(feature = "rates")),
    ("wide", cfg!(feature = "wide")),
    ("device", cfg!(feature = "device")),
];

/// A bit for each of the [`FEATURES`] that this build has.
#[cfg(feature = "device")]
pub(crate) const FEATURE_BITS: u32 = {
    let (mut bits, mut rest) = (0, FEATURES.as_slice());
    while let [earlier @ .., (_, is_linked)] = rest {
        (bits, rest) = (bits << 1 | *is_linked as u32, earlier);
    }
    bits
};
