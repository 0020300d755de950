//! Checks a call that a binding holds as values, without the text of what nothing reads.

use argwall_core::fast::FaultSites;
use argwall_core::fast::tree::Tree;
use argwall_core::{Machine, Tool, Wanted};

use crate::call::answer_at_once;
use crate::guard::caller_json;
use crate::workspace::LazyLease;
use crate::{Call, Document, Guard, Step};

/// The most bytes that JSON takes for one unit of UTF-16 or UTF-8.
const MOST_BYTES_A_UNIT: u64 = 6;

/// A call whose arguments its tool has accepted as they are, and whose text a gate has no use for.
#[derive(Clone, Copy)]
pub struct AcceptedCall<'a> {
    pub(crate) guard: &'a Guard,
    pub(crate) tool: Tool<'a>,
    pub(crate) name: &'a str,
    pub(crate) caller: Option<&'a Document>,
}

impl Guard {
    /// For [`Gate::admit_accepted`](crate::Gate::admit_accepted). `tree` is asked for only if the tool can do
    /// without text. `None` says nothing: write the text, and start the call with that.
    #[inline]
    pub fn accept_tree<'a, 't, T: Tree<'t>>(
        &'a self,
        name: &'a str,
        caller: Option<&'a Document>,
        tree: impl FnOnce() -> Option<T>,
    ) -> Option<AcceptedCall<'a>> {
        self.accept_if(name, caller, |tool| {
            Some(tool.accepts_tree_with(tree()?, &mut LazyLease::default()))
        })
    }

    /// The same for JSON text, of which a permit that is to outlive it then needs no copy.
    #[inline]
    pub fn accept_text<'a>(
        &'a self,
        name: &'a str,
        caller: Option<&'a Document>,
        text: &[u8],
    ) -> Option<AcceptedCall<'a>> {
        self.accept_if(name, caller, |tool| {
            answer_at_once(tool, Wanted::Verdict, caller, text, &mut FaultSites::new())
        })
    }

    #[inline]
    fn accept_if<'a>(
        &'a self,
        name: &'a str,
        caller: Option<&'a Document>,
        accepts: impl FnOnce(Tool<'a>) -> Option<bool>,
    ) -> Option<AcceptedCall<'a>> {
        let tool = self.tool(name)?;
        // The text names a key's record and a charged call's continuation, and a person is shown it.
        let needs_text = tool.is_idempotent()
            || tool.is_charged()
            || tool.may_need_approval()
            || self.reads_converted(name);
        let is_accepted = !needs_text
            && tool.machine(Wanted::Verdict, &caller_json(caller)) == Machine::Plans
            && accepts(tool)?;
        is_accepted.then_some(AcceptedCall { guard: self, tool, name, caller })
    }

    /// Whether any short text that is not empty can stand for a well-formed one of this many UTF-16 or
    /// UTF-8 `units`, in the top-level `field` of the tool called `name`.
    pub fn leaves_unread(&self, name: &str, field: &str, units: u64) -> bool {
        let mut texts =
            self.with_unread_texts(name).into_iter().flat_map(|tool| &tool.unread_texts);
        units > 0 && texts.any(|text| text.field == field && units <= text.most_characters)
    }

    /// Whether a call of `bytes` is sure to stay within its tool's size with texts of `units` put back.
    pub fn has_room_for(&self, name: &str, bytes: usize, units: u64) -> bool {
        let most = bytes as u64 + MOST_BYTES_A_UNIT * units;
        self.tool(name).is_some_and(|tool| most <= tool.limits().bytes.into())
    }

    /// Whether `call` is accepted as sent, and so is the call that it abridges: the one whose top-level
    /// fields `left_out` are well-formed texts of these lengths in UTF-16 units, where `call` has any
    /// short text that is not empty. False says nothing: the whole call must then be checked.
    pub fn accepts_abridged<'a>(
        &self,
        call: Call<'_>,
        left_out: impl IntoIterator<Item = (&'a str, u32)>,
    ) -> bool {
        let mut all_units = 0;
        let are_unread = left_out.into_iter().all(|(field, units)| {
            all_units += u64::from(units);
            self.leaves_unread(call.name, field, units.into())
        });
        are_unread
            && self.has_room_for(call.name, call.arguments.len(), all_units)
            && matches!(self.start(call), Step::Done(verdict) if verdict.is_ok() && verdict.is_unchanged())
    }
}
