//! How a handler ended.

use argwall_core::admit::{Ending, ToolError};

use crate::boundary::StatusResult;
use crate::status::argwall_status::ARGWALL_BAD_ARGUMENT;
use crate::text::argwall_text;

/// With the JSON of a `tools/call` result in `text`. It is checked against any `outputSchema`.
pub const ARGWALL_ENDED_WITH_RESULT: u32 = 1;
/// With an error whose `text` is meant for the model.
pub const ARGWALL_ENDED_WITH_TOOL_ERROR: u32 = 2;
/// With an internal failure. `text` is for the log; the model gets a reference in its place.
pub const ARGWALL_ENDED_WITH_FAILURE: u32 = 3;
/// With the JSON-RPC error `code`, which the server sends itself.
pub const ARGWALL_ENDED_WITH_SERVER_ERROR: u32 = 4;
/// It never started.
pub const ARGWALL_ENDED_UNSTARTED: u32 = 5;
/// It was cancelled, so its outcome is unknown.
pub const ARGWALL_ENDED_CANCELLED: u32 = 6;

/// How a handler ended. Start from zeros.
#[repr(C)]
pub struct argwall_ending {
    /// One of `ARGWALL_ENDED_*`.
    pub how: u32,
    /// See `ARGWALL_ENDED_*`.
    pub text: argwall_text,
    /// For a server error.
    pub code: i32,
    /// For a tool error: the call had no effect, so a retry under the same key may run.
    pub nothing_happened: bool,
    /// For a tool error: an upstream service timed out.
    pub timed_out: bool,
}

impl argwall_ending {
    pub(crate) unsafe fn read<'a>(&self) -> StatusResult<Ending<'a>> {
        let Self { how, text, code, nothing_happened, timed_out } = *self;
        // SAFETY: `text` is NULL or leads to its length in bytes, which outlast `'a`.
        unsafe {
            Ok(match how {
                ARGWALL_ENDED_WITH_RESULT => Ending::Result(text.bytes()?),
                ARGWALL_ENDED_WITH_TOOL_ERROR => {
                    Ending::ToolError(ToolError { text: text.str()?, nothing_happened, timed_out })
                }
                ARGWALL_ENDED_WITH_FAILURE => Ending::Exception(text.str().unwrap_or("not UTF-8")),
                ARGWALL_ENDED_WITH_SERVER_ERROR => Ending::ServerError(code.into()),
                ARGWALL_ENDED_UNSTARTED => Ending::Rejected,
                ARGWALL_ENDED_CANCELLED => Ending::Cancelled,
                _ => return Err(ARGWALL_BAD_ARGUMENT),
            })
        }
    }
}
