//! Learns a server's tools, and lists them for a caller.

use argwall_compiler::{CompileError, Document, catalog};
use argwall_core::json::raw;

use super::{Gate, store_is_needed};
use crate::Guard;
use crate::raw_json::{into_text, member};
use crate::served::{OfferedTools, ServedTools};
use crate::store::lock;

/// What [`Gate::set_tools`] has been given.
#[derive(Default)]
pub(super) struct GivenTools {
    /// The JSON array that the gate's guard, or its error, comes from.
    text: Option<Vec<u8>>,
    /// The last tools that the policy fitted.
    last: Option<ServedTools>,
    history: OfferedTools,
}

/// The text of each tool of a page, unparsed.
fn split(page: &[u8]) -> Result<Vec<&[u8]>, CompileError> {
    let list = member(page, "tools").or_else(|| member(member(page, "result")?, "tools"));
    let items = raw::items(list.unwrap_or(page)).map(|item| item.map(|item| item.value));
    items
        .collect::<Result<_, _>>()
        .or_else(|_| Ok(catalog::read(page)?.into_iter().map(|entry| entry.text).collect()))
}

impl Gate {
    /// Compiles the tools, unless they are those of last time. `tools` is the JSON of a
    /// `tools/list` result, its JSON-RPC envelope, or an array.
    ///
    /// Rates, records, counters and calls under way are not affected. A tool that is unreadable, or
    /// whose schema does not compile, is logged and refused alone. After an error every call is
    /// `unavailable`, until other tools mend it. The first list must have every tool that the policy
    /// names. If a later one lacks one, only new tools that may be that one renamed are `unavailable`.
    pub fn set_tools(&self, tools: impl AsRef<[u8]>) -> Result<(), CompileError> {
        self.set_tool_pages(&[tools])
    }

    /// [`set_tools`](Self::set_tools), for all the pages of a list.
    pub fn set_tool_pages(&self, pages: &[impl AsRef<[u8]>]) -> Result<(), CompileError> {
        let pages: Result<Vec<_>, _> = pages.iter().map(|page| split(page.as_ref())).collect();
        let text = pages.map(|pages| [b"[", &*pages.concat().join(&b','), b"]"].concat());
        let mut given = lock(&self.0.given);
        if text.as_ref().is_ok_and(|text| given.text.as_ref() == Some(text)) {
            return self.guard().map(drop);
        }
        given.text = text.as_ref().ok().cloned();
        let mut faults = Vec::new();
        let guard = text.and_then(|text| {
            let GivenTools { last, history, .. } = &mut *given;
            let tools = ServedTools::compile(&self.0.builder, text.into());
            if last.is_none() {
                tools.require_fit()?;
            }
            history.offer(&tools, last.as_ref());
            let assessment = history.assess(&tools, &[]);
            faults = assessment.faults;
            last.insert(tools).guard(&self.0.builder, assessment.held)
        });
        let guard = self.install(guard);
        drop(given);
        guard.inspect_err(|error| self.log_fault("", error))?;
        faults.iter().for_each(|(tool, fault)| self.log_fault(tool, fault));
        Ok(())
    }

    /// Uses a guard that is already compiled. Its policy must be the gate's.
    pub fn set_guard(&self, guard: Guard) -> Result<(), CompileError> {
        let mut given = lock(&self.0.given);
        let guard = self.install(Ok(guard));
        given.text = None;
        drop(given);
        let guard = guard.inspect_err(|error| self.log_fault("", error))?;
        guard.faults().for_each(|(tool, fault)| self.log_fault(tool, &fault));
        Ok(())
    }

    fn install(&self, guard: Result<Guard, CompileError>) -> Result<Guard, CompileError> {
        let guard = guard.and_then(|guard| {
            let keeps_records = guard.image().tools().any(|tool| tool.is_idempotent());
            if keeps_records && !self.0.is_store_chosen {
                Err(store_is_needed())
            } else {
                Ok(guard)
            }
        });
        self.0.shards.replace(guard.clone());
        guard
    }

    /// The current guard, for checks that keep no state; or why every call is `unavailable`.
    pub fn guard(&self) -> Result<Guard, CompileError> {
        self.0.shards.current()
    }

    /// The JSON array of the tools that `caller` may see, as [`Guard::listed`] gives them.
    pub fn list(&self, caller: Option<&Document>) -> Result<String, CompileError> {
        let guard = self.guard()?;
        let tools: Vec<_> = guard.listed(caller).map(|tool| &*tool.listed).collect();
        Ok(format!("[{}]", tools.join(",")))
    }

    /// Rewrites one of the server's own `tools/list` results for `caller`.
    ///
    /// Its tools become those of [`list`](Self::list) that it names, so set the tools first. The
    /// cursor and all else stay, but `cacheScope` becomes `"private"` if any tool needs a scope.
    pub fn list_page(
        &self,
        result: impl AsRef<[u8]>,
        caller: Option<&Document>,
    ) -> Result<String, CompileError> {
        match self.guard() {
            Err(_) if self.0.builder.policy.observes_everything() => {
                Ok(into_text(result.as_ref().into()))
            }
            guard => guard?.list_page(result.as_ref(), caller),
        }
    }
}
