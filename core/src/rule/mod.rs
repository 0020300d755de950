//! Runs a compiled rule: a CEL expression over the arguments, the caller and looked-up records.
//!
//! A program ([`code`]) drives a machine with one accumulator. Values point into the documents, so
//! scratch holds only a few slots, and the strings and lists that a rule builds. A CEL error is a
//! value, which `||` and `&&` may absorb. A limit, or a field that failed the schema, ends the run.

pub mod code;
mod compare;
pub mod cost;
mod error;
#[cfg(feature = "extended-rules")]
pub mod extended;
mod interpreter;
mod list;
mod number;
mod op;
mod run;
#[cfg(feature = "fast")]
mod shortcut;
mod text;
pub mod time;
#[doc(hidden)]
pub mod uses;
mod value;

pub use error::{RunError, RunErrorKind};
#[doc(hidden)]
pub use value::{RuleValue, place};

use crate::json::Json;
use crate::{Budget, Limit};
use interpreter::Interpreter;

/// What a rule can see.
#[derive(Clone, Copy, Debug)]
pub struct RuleInputs<'a> {
    /// `args`.
    pub arguments: Json<'a>,
    /// `caller`. [`Json::NULL`] reads as an empty object.
    pub caller: Json<'a>,
    /// The record of each lookup, by its index. One that is not given reads as `null`.
    pub records: &'a [Json<'a>],
    /// A bit for each lookup whose field is absent. A rule that reads its record is skipped, where
    /// `null` would let `record == null` hold.
    pub unasked: u8,
    /// `now`, as Unix seconds and nanoseconds.
    pub now: Option<(i64, u32)>,
    /// A bit for each of the policy's marks that the caller has.
    pub marks: u32,
}

/// What a rule says of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleOutcome {
    /// The rule is true.
    Holds,
    /// The rule is false.
    Fails,
    /// The rule read an argument that failed the schema, and so says nothing.
    Skipped,
    /// The rule could not be evaluated.
    Error(RunError),
}

/// Why an operation gave no value. Only a fault lets the run go on.
#[derive(Clone, Copy)]
enum Interruption {
    Error(RunError),
    Skipped,
    Limit(Limit),
}

impl Interruption {
    /// The end of a program that reaches a part which the build leaves out.
    const NOT_LINKED: Self = Self::Limit(Limit::Image);

    #[inline]
    fn outcome(self) -> Result<RuleOutcome, Limit> {
        match self {
            Self::Error(error) => Ok(RuleOutcome::Error(error)),
            Self::Skipped => Ok(RuleOutcome::Skipped),
            Self::Limit(limit) => Err(limit),
        }
    }
}

impl From<Limit> for Interruption {
    #[inline]
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<RunErrorKind> for Interruption {
    #[inline]
    fn from(reason: RunErrorKind) -> Self {
        Self::Error(reason.into())
    }
}

/// Runs `program`, which may be any bytes. `scratch` need not be zeroed.
#[cfg_attr(target_os = "none", inline(always))]
pub fn evaluate(
    program: &[u8],
    inputs: &RuleInputs<'_>,
    scratch: &mut [u32],
    budget: &mut Budget,
) -> Result<RuleOutcome, Limit> {
    #[cfg(feature = "fast")]
    if let Some((holds, steps)) = shortcut::compare(program, inputs) {
        budget.spend(steps)?;
        return Ok(if holds { RuleOutcome::Holds } else { RuleOutcome::Fails });
    }
    let (mut interpreter, code, slots) = Interpreter::new(program, inputs, scratch, budget)?;
    match interpreter.run(code, slots) {
        Ok(value) => Ok(match value.as_bool() {
            Some(true) => RuleOutcome::Holds,
            Some(false) => RuleOutcome::Fails,
            None => RuleOutcome::Error(value.type_error()),
        }),
        Err(interruption) => interruption.outcome(),
    }
}
