//! The policy: read from TOML or JSON, merged for each tool, and bound to that tool's schema.
//!
//! ```text
//! text -> tree -> Policy --for_tool(name)--> ToolPolicy --bind(schema)--> BoundPolicy
//!                    \--finish(Usage): tables and fields that applied to nothing
//! ```
//!
//! Each stage reports all the mistakes that it sees, and passes over nothing it cannot enforce.

mod bind;
mod bound;
mod effects;
mod fields;
mod file;
mod guards;
mod keys;
mod lookups;
mod mask;
mod merge;
mod misfit;
mod path;
mod reader;
mod rule_keys;
mod rules;
mod settings;
mod tables;
mod tightening;
mod tree;
mod usage;
mod written;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use argwall_core::Limits;

pub use bound::{
    AddedField, BoundPolicy, BoundRule, CONFIRM, FieldPolicy, Lookup, MOST_LOOKUPS, RuleRole,
    SpendingBudget,
};
pub use merge::ToolPolicy;
pub use misfit::Misfit;
pub use settings::{
    Ceiling, IdempotencySetting, IdentityClaims, Mode, Rate, Repairs, RuleMode, UnknownFields,
    UnknownTool,
};
pub use usage::Usage;

use crate::error::{CompileError, SourceText};
pub use crate::field_path::{Segment, display_path};
use crate::spans::SpanError;
use settings::StoreText;
use tables::{InheritedKeys, ToolTable};
use tree::KeyedValue;
use written::Written;

/// The longest text that is read as a policy.
const MOST_BYTES: usize = 4 << 20;

/// A policy that has been read, but has not yet met the tools. The default is the empty one.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    source: Arc<SourceText>,
    folder: Option<PathBuf>,
    /// The outer `None` is the default rate, the inner one `"off"`.
    rate: Option<Option<Rate>>,
    store: Option<StoreText>,
    identity: IdentityClaims,
    unknown_tool: UnknownTool,
    shared: InheritedKeys,
    ceiling: Ceiling,
    definitions: Arc<tables::Definitions>,
    /// The marks that any tool sets, each once and in order.
    mark_names: Arc<[String]>,
    tables: Vec<Arc<ToolTable>>,
    /// For the tools of a running server, the misfits whose suspects are to be `unavailable`.
    held: Option<Vec<Misfit>>,
    recipe: file::Recipe,
}

impl Policy {
    /// Reads TOML. `file` names the text in errors. Relative roots start at `folder`, or else at
    /// the current directory.
    pub fn from_toml(
        text: &str,
        file: Option<&str>,
        folder: Option<&Path>,
    ) -> Result<Self, CompileError> {
        Self::read(text, file, folder, KeyedValue::from_toml)?.with_names_resolved()
    }

    /// Reads JSON, as [`Self::from_toml`] reads TOML.
    pub fn from_json(
        text: &str,
        file: Option<&str>,
        folder: Option<&Path>,
    ) -> Result<Self, CompileError> {
        Self::read(text, file, folder, KeyedValue::from_json)?.with_names_resolved()
    }

    fn read(
        text: &str,
        file: Option<&str>,
        folder: Option<&Path>,
        parse: fn(&str) -> Result<KeyedValue, SpanError>,
    ) -> Result<Self, CompileError> {
        check_size(text.len())?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n");
        let tree = parse(&text);
        let source = SourceText::new(file, mask::masked(&text, tree.as_ref().ok()));
        let tree = tree.map_err(|fault| source.mistake(&fault.span, &fault.message))?;
        // Made absolute now, so that a later change of directory moves nothing.
        let folder = (folder
            .map(|folder| std::path::absolute(Path::new(".").join(folder)))
            .transpose())
        .map_err(|error| CompileError::new(format!("cannot find the policy's folder: {error}")))?;
        keys::read(&tree, &text, Self { source, folder, ..Self::default() })
    }

    /// Adds tool tables that were written in code: the JSON of a policy's `tools`. Their scopes,
    /// rules and guards add up with this policy's; of two settings for one name, this policy's wins.
    pub fn with_tables(mut self, tools: &str) -> Result<Self, CompileError> {
        // Indented past this policy's text, so that spans of both can point into one source.
        let text = format!("{}\n{{\"tools\": {tools}}}", " ".repeat(self.source.len()));
        let added = Self::read(&text, None, self.folder.as_deref(), KeyedValue::from_json)?;
        self.source = self.source.continued(&added.source);
        self.tables.extend(added.tables);
        self.recipe.tables.push(tools.into());
        self.with_names_resolved()
    }

    /// The same policy for the tools of a running server, which may change. What does not fit them
    /// then costs only the tools that it concerns: see [`Compiled::misfits`](crate::Compiled::misfits).
    /// The suspects of `held` are `unavailable`.
    #[must_use]
    pub fn for_server(&self, held: Vec<Misfit>) -> Self {
        Self { held: Some(held), ..self.clone() }
    }

    pub(crate) fn is_for_server(&self) -> bool {
        self.held.is_some()
    }

    /// Sets `standard` at the top level.
    pub fn set_standard(&mut self, standard: bool) {
        self.shared.standard = Some(Written { value: standard, span: 0..0 });
        self.recipe.standard = Some(standard);
    }

    /// Holds every tool to `ceiling`, in place of the defaults. A smaller limit that the policy
    /// sets still stands.
    pub fn set_ceiling(&mut self, ceiling: Ceiling) {
        self.ceiling = ceiling;
    }

    /// Lowers the ceiling on bytes alone.
    pub(crate) fn limit_bytes(&mut self, bytes: u32) {
        self.ceiling.bytes = Some(bytes);
    }

    /// Whether refusals are enforced or only logged, unless a tool says otherwise.
    pub fn mode(&self) -> Mode {
        self.shared.mode.as_ref().map_or(Mode::Enforce, |mode| mode.value)
    }

    /// Whether the top level observes, and no table has another mode.
    pub fn observes_everything(&self) -> bool {
        let mut modes = self.tables.iter().flat_map(|table| &table.shared.mode);
        self.mode() == Mode::Observe && modes.all(|mode| mode.value == Mode::Observe)
    }

    /// The overall rate of each caller; `None` if it is off.
    pub fn rate(&self) -> Option<Rate> {
        self.rate.unwrap_or(Some(Rate::DEFAULT))
    }

    /// Whether that rate is the default, which no store has to be up for.
    pub fn has_default_rate(&self) -> bool {
        self.rate.is_none()
    }

    /// The claims that say who is calling.
    pub fn identity(&self) -> &IdentityClaims {
        &self.identity
    }

    /// `store`, as written. It may hold credentials.
    pub fn store(&self) -> Option<&str> {
        self.store.as_ref().map(|store| store.0.as_str())
    }

    /// The policy's file, as it was named; `None` for a policy given as data.
    pub fn file(&self) -> Option<&str> {
        self.source.name.as_deref()
    }

    /// The absolute folder of the policy's file; `None` for a policy given as data.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// How a call to an unknown tool is answered.
    pub fn unknown_tool(&self) -> UnknownTool {
        self.unknown_tool
    }

    /// The limits of a tool that has none of its own.
    pub fn limits(&self) -> Limits {
        let InheritedKeys { bytes, depth, values, steps, .. } = &self.shared;
        let [bytes, depth, values] =
            [bytes, depth, values].map(|limit| limit.as_ref().map(|limit| limit.value));
        self.ceiling.limits(bytes, depth, values, steps.as_ref().map(|steps| steps.value))
    }

    /// Whether any table turns idempotency on, and so needs a store that outlives the process.
    pub fn uses_idempotency(&self) -> bool {
        self.tables
            .iter()
            .flat_map(|table| &table.idempotency)
            .any(|written| written.value.is_some())
    }

    /// The names of the lookups, each once, in the order of the file.
    pub fn lookup_names(&self) -> Vec<&str> {
        self.first_lookups(false).map(|name| name.value.as_str()).collect()
    }

    /// The same for the lookups that need a function, because no `tool` answers them.
    pub fn function_names(&self) -> Vec<&str> {
        self.first_lookups(true).map(|name| name.value.as_str()).collect()
    }

    /// Fails for each lookup without a `tool` that is not among the host's `functions`.
    pub fn require_lookups<'a>(
        &self,
        functions: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), CompileError> {
        let functions: Vec<_> = functions.into_iter().collect();
        let missing =
            self.first_lookups(true).filter(|name| !functions.contains(&name.value.as_str()));
        CompileError::unless_empty(missing.map(|Written { value: name, span }| {
            self.source
                .mistake(span, format!("the lookup `{name}` has no function"))
                .with_help(format!("give the guard a lookup function named `{name}`"))
                .with_nearest(name, functions.iter().copied())
        }))
    }

    fn first_lookups(&self, needing_functions: bool) -> impl Iterator<Item = &Written<String>> {
        let mut seen = std::collections::HashSet::new();
        let lookups = self.tables.iter().flat_map(|table| &table.lookups);
        let lookups = lookups.filter(move |lookup| !needing_functions || lookup.tool.is_none());
        lookups.map(|lookup| &lookup.name).filter(move |name| seen.insert(&name.value))
    }
}

fn check_size(bytes: usize) -> Result<(), CompileError> {
    if bytes > MOST_BYTES {
        return Err(CompileError::new(format!("the policy is over {MOST_BYTES} bytes")));
    }
    Ok(())
}
