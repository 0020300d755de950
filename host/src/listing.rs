//! Rewrites a server's own `tools/list` results for a caller.

use argwall_compiler::{CompileError, Document};
use argwall_core::admit::Mode;
use argwall_core::json::raw;

use crate::Guard;
use crate::raw_json::{into_text, member, members, string, with_members};

impl Guard {
    /// See [`Gate::list_page`](crate::Gate::list_page).
    pub(crate) fn list_page(
        &self,
        result: &[u8],
        caller: Option<&Document>,
    ) -> Result<String, CompileError> {
        let [tools, scope] = members(result, ["tools", "cacheScope"]);
        let tools: Result<Vec<_>, _> = raw::items(tools.unwrap_or_default()).collect();
        let tools = (tools.ok().filter(|_| raw::members(result).all(|part| part.is_ok())))
            .ok_or_else(|| {
                CompileError::new("expected a `tools/list` result: an object with `tools`")
            })?;
        let mut listed: foldhash::HashMap<_, _> =
            self.listed(caller).map(|tool| (&*tool.name, tool.listed.as_bytes())).collect();
        let shown = tools.iter().filter_map(|tool| {
            let name = member(tool.value, "name").and_then(string);
            match self.image().mode(name.as_deref().and_then(|name| self.tool(name))) {
                Mode::Observe => Some(tool.value),
                // Taken out, so that a name which comes twice is shown once.
                Mode::Enforce | Mode::Audit => listed.remove(&*name?),
            }
        });
        let shown = [b"[", &*shown.collect::<Vec<_>>().join(&b','), b"]"].concat();
        let scope =
            scope.map(|scope| if self.lists_differ_by_caller() { br#""private""# } else { scope });
        Ok(into_text(with_members(result, &[("tools", Some(&shown)), ("cacheScope", scope)])))
    }
}
