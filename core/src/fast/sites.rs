//! Where the one-pass check found faults or doubts, so that only those values need be read again.

use super::record::FirstMembers;
use crate::image::layout::Ref;
use crate::image::plan::fault::{REFUSED, STOP};

/// A call with more is checked as a whole.
pub(crate) const MOST_SITES: usize = if cfg!(target_os = "none") { 4 } else { 48 };

/// A value that has a fault or is in doubt, or a container around one.
#[derive(Clone, Copy, Default)]
pub struct FaultSite {
    /// Its offset and, for a container, the one after it.
    pub(crate) start: u32,
    pub(crate) end: u32,
    /// Its position, if it is an item.
    pub(crate) index: u32,
    /// The one node that applies to it, if its plan knows.
    pub(crate) node: Ref,
    /// It is known to be a member that the node of its object declares.
    pub(crate) is_declared: bool,
    /// It is a container with a sole node, whose children pass unless they are sites themselves. Any
    /// other value is the evaluator's to judge, and has no site inside it.
    pub(crate) is_traced: bool,
    /// It lacks a required member, or has too few or too many items.
    pub(crate) has_own_faults: bool,
    /// Some member may be one that its node does not name.
    pub(crate) has_others: bool,
    /// The number of its children, its `Container`, and the bits there of its members.
    pub(crate) size: u32,
    pub(crate) plan: Ref,
    pub(crate) members: u64,
}

/// What [`Tool::answer_at_once`](crate::Tool::answer_at_once) leaves of a call that it has no answer
/// for: every site in the order sent, so the root first, or else none. Often that is enough for
/// [`Tool::conclude_from`](crate::Tool::conclude_from). Inside a struct, the compiler would zero it
/// for each call.
pub type FaultSites = heapless::Vec<FaultSite, MOST_SITES>;

/// Fills [`FaultSites`] during a scan.
pub(super) struct SiteRecorder<'s> {
    pub(super) sites: &'s mut FaultSites,
    pub(super) first: Option<FirstMembers>,
    /// The scan is to stop at a fault that no repair can mend, and it has.
    pub(super) stops_at_refusal: bool,
    pub(super) is_refused: bool,
}

impl SiteRecorder<'_> {
    /// Adds a value that has just ended. `None` if reading on would tell no more.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        site: FaultSite,
        faults: u64,
        is_under_sole_node: bool,
    ) -> Option<()> {
        if self.stops_at_refusal && faults & STOP == REFUSED {
            self.is_refused = true;
            return None;
        }
        let inside = self.sites.iter().rev().take_while(|other| other.start > site.start).count();
        let position = self.sites.len() - inside;
        if !site.is_traced || !is_under_sole_node {
            self.sites.truncate(position);
        }
        // Otherwise the evaluator will take a container around it.
        if is_under_sole_node {
            self.sites.push(site).ok()?;
            let mut later = self.sites.get_mut(position..)?;
            while let [.., before, last] = later {
                *last = *before;
                later = later.split_last_mut()?.1;
            }
            *later.first_mut()? = site;
        }
        Some(())
    }
}
