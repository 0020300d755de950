//! Arguments that observe mode forwards with no check.

use super::{Check, Parked, Stage};

impl Check<'_> {
    /// Accepts the arguments of a check that has not begun, if they can be parsed.
    pub(crate) fn accept_as_sent(&mut self) -> Option<Parked> {
        self.parse().ok()?;
        (self.stage, self.edited) = (Stage::Accepted, false);
        Some(self.park())
    }
}
