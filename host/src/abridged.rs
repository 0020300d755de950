//! Checks a call without its long texts, where nothing reads them.

use crate::{Call, Guard, Step};

/// The most bytes that JSON takes for one UTF-16 unit, or for half of any character.
const MOST_BYTES_A_UNIT: u64 = 6;

impl Guard {
    /// Whether `call` is accepted as sent, and so is the call that it abridges: the one whose top-level
    /// fields `left_out` are well-formed texts of these lengths in UTF-16 units, where `call` has any
    /// short text that is not empty. False says nothing: the whole call must then be checked.
    pub fn accepts_abridged<'a>(
        &self,
        call: Call<'_>,
        left_out: impl IntoIterator<Item = (&'a str, u32)>,
    ) -> bool {
        let compiled = self.tools().iter().find(|tool| tool.name == call.name);
        let Some((compiled, tool)) = compiled.zip(self.tool(call.name)) else { return false };
        let mut bytes = call.arguments.len() as u64;
        let are_unread = left_out.into_iter().all(|(field, units)| {
            bytes += MOST_BYTES_A_UNIT * u64::from(units);
            let mut texts = compiled.unread_texts.iter();
            units > 0
                && texts.any(|text| text.field == field && u64::from(units) <= text.most_characters)
        });
        are_unread
            && bytes <= tool.limits().bytes.into()
            && matches!(self.start(call), Step::Done(verdict) if verdict.is_ok() && verdict.is_unchanged())
    }
}
