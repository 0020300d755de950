//! What a policy turned out to apply to, so that a part that applies to nothing is a mistake.

use std::collections::HashMap;

use super::Policy;
use super::path::{Found, Missing};
use super::tables::{FieldTable, ToolTable};
use crate::error::{CompileError, Mistake};

/// Gathered over all the tools by [`ToolPolicy::bind`](super::ToolPolicy::bind), for
/// [`Policy::finish`].
#[derive(Debug, Default)]
pub struct Usage {
    /// Each tool's name, and whether its schema was seen.
    tools: Vec<(String, bool)>,
    /// The fields of globs, by where they start in the policy's text.
    fields: HashMap<usize, FieldUse>,
}

#[derive(Debug, Default)]
struct FieldUse {
    is_declared: bool,
    /// Some tool has a map or a free-form object there.
    is_possible: bool,
    /// The most telling reason why a tool lacks it.
    missing: Option<Missing>,
}

impl Usage {
    /// Counts a tool that is never bound, as when its schema did not compile.
    pub fn unbound(&mut self, tool: &str) {
        self.tools.push((tool.to_owned(), false));
    }

    pub(super) fn bound(&mut self, tool: &str) {
        self.tools.push((tool.to_owned(), true));
    }

    pub(super) fn note(&mut self, field: &FieldTable, outcome: &Result<Found<'_>, Missing>) {
        let seen = self.fields.entry(field.path.span.start).or_default();
        match outcome {
            Ok(found) if found.declared => seen.is_declared = true,
            Ok(_) => seen.is_possible = true,
            Err(missing) if seen.missing.is_none() || missing.is_near_miss() => {
                seen.missing = Some(missing.clone());
            }
            Err(_) => {}
        }
    }
}

impl Policy {
    /// Fails for each table that matched no tool, unless it is optional, and for each field of a
    /// glob that none of its tools has.
    pub fn finish(&self, usage: &Usage) -> Result<(), CompileError> {
        CompileError::unless_empty(
            self.tables.iter().flat_map(|table| self.unused_in(table, usage)),
        )
    }

    fn unused_in(&self, table: &ToolTable, usage: &Usage) -> Vec<Mistake> {
        let name = &table.name.value;
        let matched: Vec<_> = usage.tools.iter().filter(|(tool, _)| table.matches(tool)).collect();
        if matched.is_empty() && !table.optional && !self.tools_may_be_absent {
            let mistake =
                (self.source.mistake(&table.name.span, format!("`{name}` matches no tool")))
                    .with_help("if the tool may be absent, set `optional = true`");
            let tools = usage.tools.iter().map(|(tool, _)| tool.as_str());
            return vec![mistake.with_nearest(&name.replace('*', ""), tools)];
        }
        let any_unseen = matched.iter().any(|(_, seen)| !seen);
        let unused = |field: &FieldTable| {
            let seen = usage.fields.get(&field.path.span.start).filter(|seen| !seen.is_declared)?;
            // A tool that might have the field excuses it, unless it looks like a slip.
            let excused = seen.is_possible || any_unseen;
            let missing =
                seen.missing.as_ref().filter(|missing| !excused || missing.is_near_miss())?;
            let message = format!(
                "no tool that matches `{name}` has a field `{}`",
                field.path.value.join("/")
            );
            Some(missing.advise(self.source.mistake(&field.path.span, message)))
        };
        table.fields.iter().filter_map(unused).collect()
    }
}
