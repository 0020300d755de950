//! Notices a caller that sends the same refused call again and again.

use super::Objection;
use crate::Sink;
use crate::state::KeyHasher;

/// From this many identical refusals in a row, the model is told to stop.
const REPEATS_BEFORE_WARNING: u8 = 3;
/// Longer arguments are compared by this much of their start, and by their length.
const HASHED_BYTES: usize = 1 << 16;
const CALLER_BITS: u64 = !0 << 40;
const COUNT_BITS: u64 = 0xff;

/// A refused call.
#[derive(Clone, Copy, Debug)]
pub struct Refused<'a> {
    /// Any hash of who made it.
    pub caller: u64,
    /// The name that was called.
    pub name: &'a [u8],
    /// The arguments as sent.
    pub arguments: &'a [u8],
    /// Why, unless the check itself refused it.
    pub objection: Option<Objection>,
    /// What the model is told.
    pub message: &'a [u8],
}

/// Identical refusals in a row: 24 bits of the caller's hash, 32 of the refusal's, and a count.
/// It is one word so that a host can hold it in an atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Streak(pub u64);

impl Streak {
    /// The streak once `refused` has happened.
    pub fn after(self, refused: &Refused<'_>, hasher: &KeyHasher) -> Self {
        let Refused { caller, name, arguments, objection, message } = *refused;
        // The message of a rate's refusal changes as its wait runs down.
        let cause = objection.map_or(message, |objection| objection.name().as_bytes());
        let start = arguments.get(..HASHED_BYTES).unwrap_or(arguments);
        let hash = [name, start, cause].iter().fold(arguments.len() as u32, |hash, part| {
            hash.rotate_left(7) ^ hasher.key_of(part) as u32
        });
        let same = caller & CALLER_BITS | u64::from(hash) << 8;
        let count = if self.0 & !COUNT_BITS == same { (self.0 as u8).saturating_add(1) } else { 1 };
        Self(same | u64::from(count))
    }

    /// Whether it is the streak of the caller with this hash.
    #[inline]
    pub fn is_of(self, caller: u64) -> bool {
        (self.0 ^ caller) & CALLER_BITS == 0
    }

    /// Appends the advice to stop, if the streak is long enough. It fits the room that every
    /// message leaves.
    pub fn write_warning(self, objection: Option<Objection>, out: &mut impl Sink) {
        if (self.0 as u8) < REPEATS_BEFORE_WARNING {
            return;
        }
        out.text(
            "\nThis call keeps being refused for the same reason. Sending it again cannot work",
        );
        out.text(if objection.is_some_and(Objection::may_pass_later) {
            " until you have waited."
        } else {
            ": change it, or tell the user."
        });
    }
}
