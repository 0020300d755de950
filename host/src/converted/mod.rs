//! Holds the policy for what a handler gets, once the tool's own model has converted the arguments.

mod input;

use std::time::SystemTime;

use argwall_compiler::{ConvertedCheck, Document};
use argwall_core::Tool;

use crate::{Call, Guard, Step, Verdict};

impl Guard {
    /// Whether [`Verdict::check_converted`] has anything to check: the tool has a model, and its
    /// policy reads its arguments.
    #[inline]
    pub fn reads_converted(&self, name: &str) -> bool {
        self.converted_check(name.as_bytes()).is_some()
    }
}

impl Verdict<'_> {
    /// Applies the field schemas, guards, rules and lookups again, to `converted`: the JSON object
    /// that the tool's model made of this verdict's arguments, under the listed names. `call` is the
    /// one that this verdict is of. `None` if there is nothing to check.
    ///
    /// A record that the first check fetched is not asked for again. If the new verdict is not
    /// [unchanged](Self::is_unchanged), as when a default is a relative path, the handler must get
    /// each string that differs in its arguments.
    pub fn check_converted(&self, call: Call<'_>, converted: &[u8]) -> Option<Step<'static>> {
        self.check_converted_as((call.caller, call.now), converted)
    }

    pub(crate) fn converted_check(&self) -> Option<&ConvertedCheck> {
        self.guard().converted_check(self.tool()?.name())
    }

    pub(crate) fn check_converted_as(
        &self,
        (caller, now): (Option<&Document>, Option<SystemTime>),
        converted: &[u8],
    ) -> Option<Step<'static>> {
        let (guard, check) = (self.guard(), self.converted_check()?);
        let tool = Tool::at(guard.image(), check.place).expect("the compiler gave this place");
        let input = input::prepare(check, &tool.limits(), self, converted);
        let marks = self.core().map_or(0, |first| first.marks());
        let call = Call { caller, now, ..Call::new("", &input) };
        let step = guard.start_tool(tool, call, |check, context| {
            check.set_marks(marks);
            check.run(context)
        });
        let step = match step {
            Step::Lookups(pending) => pending.knowing(self.known_records.clone()),
            done => done,
        };
        Some(match step {
            Step::Done(verdict) => Step::Done(verdict.into_owned()),
            Step::Lookups(pending) => Step::Lookups(pending.into_owned()),
        })
    }
}
