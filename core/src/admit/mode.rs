//! Whether the policy's refusals are enforced or only logged.

use crate::image::layout::tool_flag;
use crate::{Image, Tool};

/// What becomes of a call that the policy refuses. An image holds it as its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mode {
    /// It is refused.
    #[default]
    Enforce = 0,
    /// If it is `invalid` or `rate_limited`, it is logged and let through.
    Audit = 1,
    /// It is logged and let through as it was sent, and so is whatever its handler gives.
    Observe = 2,
}

impl Image<'_> {
    /// The mode of a call to `tool` or, with none, to a name that is no tool's.
    #[inline]
    pub fn mode(self, tool: Option<Tool<'_>>) -> Mode {
        tool.map(Tool::mode).unwrap_or_else(|| match self.header().map(|header| header.mode) {
            Ok(1) => Mode::Audit,
            Ok(2) => Mode::Observe,
            _ => Mode::Enforce,
        })
    }
}

impl Tool<'_> {
    /// Whether a call to it is refused for nothing at all. An observed tool with a rule that is
    /// enforced refuses the calls that break the rule, or that the rule cannot judge.
    #[inline]
    pub fn refuses_nothing(self) -> bool {
        self.has(tool_flag::OBSERVE) && !self.has(tool_flag::AUDIT)
    }

    /// The mode of calls to it.
    #[inline]
    pub fn mode(self) -> Mode {
        if self.has(tool_flag::OBSERVE) {
            Mode::Observe
        } else if self.has(tool_flag::AUDIT) {
            Mode::Audit
        } else {
            Mode::Enforce
        }
    }
}
