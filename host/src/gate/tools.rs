//! Learns a server's tools, and lists them for a caller.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use argwall_compiler::{CompileError, Document, catalog};
use argwall_core::json::raw::{self, Part};

use super::{Gate, store_is_needed};
use crate::Guard;
use crate::store::lock;
use argwall_core::Sink;
use argwall_core::admit::Mode;

fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    raw::members(object).flatten().find(|part| part.is(name)).map(|part| part.value)
}

/// The text of each tool of a page, unparsed.
fn split(page: &[u8]) -> Result<Vec<&[u8]>, CompileError> {
    let list = member(page, "tools").or_else(|| member(member(page, "result")?, "tools"));
    let items = raw::items(list.unwrap_or(page)).map(|item| item.map(|item| item.value));
    items
        .collect::<Result<_, _>>()
        .or_else(|_| Ok(catalog::read(page)?.into_iter().map(|entry| entry.text).collect()))
}

fn array(items: &[&[u8]]) -> Vec<u8> {
    [b"[", &*items.join(&b','), b"]"].concat()
}

impl Gate {
    /// Compiles the tools, unless they are those of last time. `tools` is the JSON of a
    /// `tools/list` result, its JSON-RPC envelope, or an array.
    ///
    /// Rates, records, counters and calls under way are not affected. A tool that is unreadable, or
    /// whose schema does not compile, is logged and refused alone. After an error every call is
    /// `unavailable`, until other tools mend it. Once a list has compiled, a later one may lack a
    /// tool that the policy names.
    pub fn set_tools(&self, tools: impl AsRef<[u8]>) -> Result<(), CompileError> {
        self.set_tool_pages(&[tools])
    }

    /// [`set_tools`](Self::set_tools), for all the pages of a list.
    pub fn set_tool_pages(&self, pages: &[impl AsRef<[u8]>]) -> Result<(), CompileError> {
        let pages: Result<Vec<_>, _> = pages.iter().map(|page| split(page.as_ref())).collect();
        let tools = pages.map(|pages| pages.concat());
        let text = tools.as_deref().ok().map(array);
        let mut source = lock(&self.0.source);
        if text.is_some() && *source == text {
            return self.guard().map(drop);
        }
        let mut unreadable = Vec::new();
        let guard = tools.and_then(|mut tools| {
            // Pages can overlap if the list changes while it is read.
            let mut seen = HashSet::new();
            tools.retain(|tool| {
                let read = catalog::read(&array(&[tool])).map(drop);
                read.map_err(|error| unreadable.push(error)).is_ok() && seen.insert(*tool)
            });
            let mut builder = self.0.builder.clone();
            if self.0.is_set_up.load(Relaxed) {
                builder.policy.allow_absent_tools();
            }
            builder.build(array(&tools)).inspect(|_| self.0.is_set_up.store(true, Relaxed))
        });
        let guard = self.install(guard);
        *source = text;
        drop(source);
        unreadable.iter().for_each(|error| self.log_fault("", error));
        self.report_faults(guard)
    }

    /// Uses a guard that is already compiled. Its policy must be the gate's.
    pub fn set_guard(&self, guard: Guard) -> Result<(), CompileError> {
        let mut source = lock(&self.0.source);
        let guard = self.install(Ok(guard));
        *source = None;
        drop(source);
        self.report_faults(guard)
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

    fn report_faults(&self, guard: Result<Guard, CompileError>) -> Result<(), CompileError> {
        let guard = guard.inspect_err(|error| self.log_fault("", error))?;
        for tool in guard.tools() {
            tool.faults().for_each(|fault| self.log_fault(&tool.name, &fault));
        }
        Ok(())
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
        let (guard, result) = (self.guard(), result.as_ref());
        let observes = |guard: &Guard, name: Option<&str>| {
            guard.image().mode(name.and_then(|name| guard.tool(name))) == Mode::Observe
        };
        if guard.is_err() && self.0.builder.policy.observes_everything() {
            return Ok(String::from_utf8_lossy(result).into());
        }
        let guard = guard?;
        let members = raw::members(result).collect::<Result<Vec<_>, _>>().ok();
        let members =
            members.filter(|members| members.iter().any(|part| part.is("tools"))).ok_or_else(
                || CompileError::new("expected a `tools/list` result: an object with `tools`"),
            )?;
        let listed: foldhash::HashMap<_, _> =
            guard.listed(caller).map(|tool| (&*tool.name, tool.listed.as_bytes())).collect();
        let tools = split(result)?.into_iter().filter_map(|tool| {
            let name = member(tool, "name");
            let name = name.and_then(|name| Document::parse(name, &crate::Limits::DEFAULT).ok());
            let name = name.as_ref().and_then(|name| name.root().as_str());
            if observes(&guard, name) { Some(tool) } else { listed.get(name?).copied() }
        });
        let tools = array(&tools.collect::<Vec<_>>());
        let is_private = guard.lists_differ_by_caller();
        Ok(argwall_compiler::document::collect_text(|out| {
            for (index, part @ Part { key, value, .. }) in members.iter().enumerate() {
                let value: &[u8] = match value {
                    _ if part.is("tools") => &tools,
                    _ if part.is("cacheScope") && is_private => br#""private""#,
                    value => value,
                };
                out.put(&[if index == 0 { b"{\"" } else { b",\"" }, *key, b"\":", value].concat());
            }
            out.text("}");
        }))
    }
}
