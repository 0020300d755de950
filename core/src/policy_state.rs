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
}

impl PolicyState {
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
