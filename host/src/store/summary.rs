//! Idempotency records as an operator sees them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use super::Digest;

/// Names one record in events and commands: the first half of its stored name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reference(pub(super) [u8; 16]);

impl Reference {
    pub(super) fn of(name: &Digest) -> Self {
        Self(std::array::from_fn(|index| name[index]))
    }

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.0
    }
}

/// 32 hexadecimal digits.
impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hex = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let number = u128::from_str_radix(text, 16).ok().filter(|_| is_hex);
        let number =
            number.ok_or("a reference is the 32 hexadecimal digits of an event's `record`");
        Ok(Self(number?.to_be_bytes()))
    }
}

/// What can be told of a record without its key, its caller or its result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordSummary {
    /// Its name.
    pub reference: Reference,
    /// `running`, `unknown`, `finished`, `too-large` or `awaiting`.
    pub state: String,
    /// How much longer it is kept.
    pub expires_in: Duration,
    /// The size of its result.
    pub result_bytes: u64,
}
