//! What a policy turned out to apply to, so that a part that applies to nothing is a mistake.

use std::sync::Arc;

use foldhash::HashMap;

use super::path::{FoundField, Missing};
use super::tables::{FieldTable, ToolTable};
use super::{Misfit, Policy};
use crate::error::CompileError;

/// Gathered over all the tools by [`ToolPolicy::bind`](super::ToolPolicy::bind), for
/// [`Policy::finish`].
#[derive(Debug, Default)]
pub struct Usage {
    /// Each tool's name and, if its schema was seen, its top-level fields.
    tools: Vec<(String, Option<Vec<String>>)>,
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
    /// The tools that have a field with a similar name.
    near: Vec<String>,
}

impl Usage {
    /// Counts a tool that is never bound, as when its schema did not compile.
    pub fn unbound(&mut self, tool: &str) {
        self.tools.push((tool.to_owned(), None));
    }

    pub(super) fn bound(&mut self, tool: &str, fields: Vec<&str>) {
        self.tools.push((tool.to_owned(), Some(fields.into_iter().map(str::to_owned).collect())));
    }

    pub(super) fn note(&mut self, field: &FieldTable, outcome: &Result<FoundField<'_>, Missing>) {
        let seen = self.fields.entry(field.path.span.start).or_default();
        if outcome.as_ref().is_err_and(Missing::is_near_miss) {
            seen.near.extend(self.tools.last().map(|(tool, _)| tool.clone()));
        }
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
        CompileError::unless_empty(self.misfits(usage).into_iter().map(|misfit| misfit.mistake))
    }

    /// The same tables and fields, each with the tools that it may have been meant for.
    pub(crate) fn misfits(&self, usage: &Usage) -> Vec<Misfit> {
        self.tables.iter().flat_map(|table| self.misfits_in(table, usage)).collect()
    }

    fn misfits_in(&self, table: &Arc<ToolTable>, usage: &Usage) -> Vec<Misfit> {
        let name = &table.name.value;
        let matched: Vec<_> = usage.tools.iter().filter(|(tool, _)| table.matches(tool)).collect();
        if matched.is_empty() && !table.optional {
            return vec![self.unmatched(table, usage)];
        }
        let any_unseen = matched.iter().any(|(_, fields)| fields.is_none());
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
            let is_misspelt = !seen.near.is_empty();
            let all = || matched.iter().map(|(tool, _)| tool.clone()).collect();
            Some(Misfit {
                mistake: missing.advise(self.source.mistake(&field.path.span, message)),
                suspects: if is_misspelt { seen.near.clone() } else { all() },
                table: Arc::clone(table),
            })
        };
        table.fields.iter().filter_map(unused).collect()
    }

    fn unmatched(&self, table: &Arc<ToolTable>, usage: &Usage) -> Misfit {
        let name = &table.name.value;
        let mistake = (self.source.mistake(&table.name.span, format!("`{name}` matches no tool")))
            .with_help("if the tool may be absent, set `optional = true`")
            .with_nearest(
                &name.replace('*', ""),
                usage.tools.iter().map(|(tool, _)| tool.as_str()),
            );
        let may_be_meant = |(tool, fields): &&(String, Option<Vec<String>>)| {
            table.may_mean(tool, fields.as_deref().unwrap_or_default())
                && !self.tables.iter().any(|own| own.name.value == *tool)
        };
        let suspects =
            usage.tools.iter().filter(may_be_meant).map(|(tool, _)| tool.clone()).collect();
        Misfit { mistake, suspects, table: Arc::clone(table) }
    }
}
