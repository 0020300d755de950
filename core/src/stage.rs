//! How far a check has come, in a form that outlasts its borrow of the workspace.

use crate::Limit;
use crate::image::Tool;
use crate::json::{ParseError, Syntax};
use crate::policy_state::PolicyState;
use crate::workspace::Layout;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Start,
    Authorized,
    Lookups,
    Accepted,
    Refused(Refusal),
}

/// Why a call was refused. Where there are problems, they say the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Closed,
    Uncompiled,
    Malformed(Syntax, usize),
    Limit(Limit),
    Invalid,
    #[cfg(feature = "rules")]
    Denied,
    #[cfg(feature = "rules")]
    NotFound,
}

impl From<Limit> for Refusal {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<ParseError> for Refusal {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::Malformed(syntax, offset) => Self::Malformed(syntax, offset),
            ParseError::Limit(limit) => Self::Limit(limit),
        }
    }
}

/// What a device's decoder leaves in the workspace.
#[cfg(feature = "device")]
pub(crate) struct Decoded<'a> {
    pub(crate) stage: Stage,
    pub(crate) tape: crate::json::Tape<'a>,
    pub(crate) problems: crate::problem::Problems<'a>,
    #[cfg(any(feature = "guards", feature = "rules"))]
    pub(crate) scratch: &'a mut [u32],
}

/// A check that has let go of its memory, to be resumed or read later.
#[derive(Clone, Copy, Debug)]
pub struct Parked {
    pub(crate) layout: Layout,
    pub(crate) stage: Stage,
    pub(crate) edited: bool,
    pub(crate) problems: (usize, u32),
    pub(crate) declarations: usize,
    pub(crate) steps_left: u64,
    pub(crate) used: (usize, usize),
    pub(crate) evaluated: bool,
    pub(crate) policy_state: PolicyState,
}

impl Parked {
    /// A check of `input` that has yet to begin.
    #[inline]
    pub fn start(tool: Tool<'_>, input: &[u8]) -> Self {
        Self::with_layout(Layout::new(tool, input.len()), tool, input)
    }

    #[inline]
    pub(crate) fn with_layout(layout: Layout, tool: Tool<'_>, input: &[u8]) -> Self {
        Self {
            layout,
            stage: Stage::Start,
            edited: false,
            problems: (0, 0),
            declarations: 0,
            steps_left: tool.limits().steps_for(input.len()),
            used: (0, 0),
            evaluated: false,
            policy_state: PolicyState::default(),
        }
    }

    /// The memory that it needs, as [`Tool::workspace_words`] gives it.
    #[inline]
    pub fn workspace_words(&self) -> usize {
        self.layout.total()
    }
}
