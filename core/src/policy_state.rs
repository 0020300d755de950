//! What the stages after the schema remember of one call, besides its problems. Without the feature
//! `extended-rules` it is empty.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PolicyState {
    /// Steps that were added to the budget, and not taken back.
    #[cfg(feature = "extended-rules")]
    granted_steps: u64,
    /// A bit for each observed rule that failed, in the order of the observed rules.
    #[cfg(feature = "extended-rules")]
    pub(crate) failed_observed: u64,
    /// Where in the arena the amounts to spend lie, once there are any.
    #[cfg(feature = "extended-rules")]
    pub(crate) amounts: Option<u32>,
    #[cfg(feature = "extended-rules")]
    pub(crate) marks: u32,
    /// A bit for each staged lookup that had nothing to look up.
    #[cfg(feature = "extended-rules")]
    pub(crate) unasked: u8,
    #[cfg(feature = "extended-rules")]
    pub(crate) are_records_judged: bool,
    #[cfg(feature = "extended-rules")]
    pub(crate) needs_approval: bool,
    #[cfg(feature = "extended-rules")]
    pub(crate) has_deferred_denial: bool,
}

impl PolicyState {
    #[inline]
    #[cfg(feature = "rules")]
    pub(crate) fn marks(&self) -> u32 {
        cfg_select! { feature = "extended-rules" => { self.marks } _ => { 0 } }
    }

    #[inline]
    pub(crate) fn granted_steps(&self) -> u64 {
        cfg_select! { feature = "extended-rules" => { self.granted_steps } _ => { 0 } }
    }

    /// The sum wraps, so that steps can be taken back too.
    #[inline]
    #[cfg(any(feature = "guards", feature = "rules"))]
    pub(crate) fn add_granted_steps(&mut self, _steps: u64) {
        #[cfg(feature = "extended-rules")]
        {
            self.granted_steps = self.granted_steps.wrapping_add(_steps);
        }
    }
}
