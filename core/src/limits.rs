//! What one check may use, and the counter that holds it to that.

/// The most that one call may hold or cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of JSON text.
    pub bytes: u32,
    /// Arrays and objects inside one another.
    pub depth: u32,
    /// JSON values, containers included.
    pub values: u32,
    /// A fixed step budget, in place of the one that grows with the input.
    pub steps: Option<u64>,
}

impl Limits {
    /// The limits on a host.
    pub const DEFAULT: Self = Self { bytes: 16 << 20, depth: 128, values: 1_000_000, steps: None };
    /// The largest limits that can be set: offsets into a workspace must fit 32 bits.
    pub const MAX: Self = Self { bytes: 256 << 20, depth: 1024, values: 32_000_000, steps: None };
    /// Steps that any call may use, however short.
    pub const BASE_STEPS: u64 = 3_000_000;
    /// Further steps for each byte of the call.
    pub const STEPS_PER_BYTE: u64 = 150;

    /// The step budget of a call of `bytes` bytes.
    #[inline]
    pub fn steps_for(&self, bytes: usize) -> u64 {
        let earned = Self::STEPS_PER_BYTE.saturating_mul(bytes as u64);
        self.steps.unwrap_or(Self::BASE_STEPS.saturating_add(earned))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Why a check stopped without an answer. It travels as an `Err`, so no negation can turn it into
/// a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The text is longer than [`Limits::bytes`].
    Bytes,
    /// The nesting is deeper than [`Limits::depth`].
    Depth,
    /// There are more values than [`Limits::values`].
    Values,
    /// The step budget ran out.
    Steps,
    /// The lent memory ran out.
    Workspace,
    /// The image holds something that no compiler writes.
    Image,
}

/// The steps that a check has left. A step is about the work of one table look-up.
#[derive(Clone, Debug)]
pub struct Budget {
    left: u64,
}

impl Budget {
    /// A budget of `steps` steps.
    #[inline]
    pub const fn new(steps: u64) -> Self {
        Self { left: steps }
    }

    /// Pays for work. After one failure nothing is left.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn spend(&mut self, steps: u64) -> Result<(), Limit> {
        let enough = self.left >= steps;
        self.left = self.left.saturating_sub(steps);
        if enough { Ok(()) } else { Err(Limit::Steps) }
    }

    /// The steps not yet spent.
    #[inline]
    pub const fn left(&self) -> u64 {
        self.left
    }
}

/// What a routine pays its steps to.
pub(crate) trait Meter {
    fn spend(&mut self, steps: u64) -> Result<(), Limit>;
}

impl Meter for Budget {
    #[inline(always)]
    fn spend(&mut self, steps: u64) -> Result<(), Limit> {
        Budget::spend(self, steps)
    }
}

/// For work that is linear by construction. With it, the counting of steps takes no flash.
#[cfg(feature = "device")]
pub(crate) struct Unmetered;

#[cfg(feature = "device")]
impl Meter for Unmetered {
    #[inline(always)]
    fn spend(&mut self, _: u64) -> Result<(), Limit> {
        Ok(())
    }
}

/// A bound that grows with the length of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    /// The bound for an empty text.
    pub fixed: u64,
    /// What each byte adds.
    pub per_byte: u64,
}

impl Linear {
    /// The bound for `bytes` bytes.
    #[inline]
    pub const fn at(self, bytes: usize) -> u64 {
        self.fixed.saturating_add(self.per_byte.saturating_mul(bytes as u64))
    }

    /// A bound that covers both.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self { fixed: self.fixed.max(other.fixed), per_byte: self.per_byte.max(other.per_byte) }
    }
}
