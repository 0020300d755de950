//! What `init` and `lint` know of a server's tools: their fields, and a guess at what each does.
//!
//! Guesses rest on names, descriptions and annotations. They only ever lead to advice.

mod fields;
mod risk;
pub mod words;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use argwall::{CompileError, Document, Limits, Options, Policy, Resources, Value};
use argwall_compiler::catalog;
use argwall_compiler::policy::{BoundPolicy, ToolPolicy, Usage};
use argwall_compiler::schema::{self, Graph, Note, ReadOptions};

use crate::output::Failure;
use crate::server::endpoint::EndpointArgs;
use crate::server::{self, DEFAULT_TIMEOUT, ServerAddress, seconds};
use crate::setup::{ResourceFile, read_resources, read_tools, resource};
pub use fields::{MOST_FIELDS, SurveyedField, pattern_syntax};
pub use risk::Risk;
use words::Words;

/// Where the tools come from.
#[derive(clap::Args)]
pub struct Input {
    /// A tools/list result, its JSON-RPC envelope, or an array of tools
    #[arg(long, value_name = "FILE", required_unless_present_any = ["server", "url"], conflicts_with = "url")]
    tools: Option<PathBuf>,
    /// A document that a $ref may name; nothing is fetched. May be repeated
    #[arg(long, value_name = "URI=FILE", value_parser = resource)]
    resource: Vec<ResourceFile>,
    /// How long to wait for each of the server's answers
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    endpoint: EndpointArgs,
    /// A stdio server's command, to start it and ask for its tools
    #[arg(last = true, value_name = "SERVER", conflicts_with = "tools")]
    server: Vec<OsString>,
}

/// One tool, under a policy.
pub struct SurveyedTool {
    pub name: String,
    pub words: Words,
    /// Why no call to it can be checked.
    pub fault: Option<CompileError>,
    /// What is wrong with its schemas, short of that.
    pub notes: Vec<Note>,
    /// Its input schema, unless it has a fault.
    pub graph: Option<Graph>,
    /// Outermost first.
    pub fields: Vec<SurveyedField>,
    /// Whether it has more than [`MOST_FIELDS`].
    pub has_more_fields: bool,
    /// With the policy's requirements, in the UTF-16 units that clients count.
    pub listed_description_length: usize,
    pub policy: ToolPolicy,
    pub bound: BoundPolicy,
    document: Option<Document>,
}

/// Why a tool is thought to destroy things.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Danger {
    RunsCode,
    Name,
    /// Servers also put this on mere updates.
    Hint,
}

impl Danger {
    pub fn describe(self) -> &'static str {
        match self {
            Self::RunsCode => "runs whatever the caller writes",
            Self::Name => "looks destructive by its name",
            Self::Hint => "has destructiveHint",
        }
    }
}

impl Input {
    /// The tools, in order. A bad schema is its tool's fault alone; a bad policy fails the whole.
    pub fn survey(&self, policy: &Policy) -> Result<Vec<SurveyedTool>, Failure> {
        let text = match &self.tools {
            Some(path) => read_tools(path)?,
            None => {
                server::tools_file(ServerAddress::of(&self.endpoint, &self.server)?, self.timeout)?
            }
        };
        let file = self.tools.as_ref().map(|path| path.to_string_lossy());
        of(&text, file.as_deref(), policy, read_resources(&self.resource)?)
    }
}

/// [`Input::survey`], for the text of a tools file.
pub fn of(
    text: &[u8],
    file: Option<&str>,
    policy: &Policy,
    resources: Resources,
) -> Result<Vec<SurveyedTool>, Failure> {
    let entries = catalog::read_named(text, file)?;
    let options = Options { resources, compact: true, isolate_faults: true, ..Options::default() };
    let compiled = argwall_compiler::compile(&entries, policy, &options)?;
    let tools = entries.iter().zip(compiled.tools).map(|(entry, compiled)| {
        let policy = policy.for_tool(&entry.name)?;
        let read = ReadOptions::for_tool(&options.resources, policy.standard);
        let schema = entry.input_schema.filter(|_| compiled.fault.is_none());
        let graph = schema.and_then(|text| schema::read(text, &read).ok());
        let bound = graph.as_ref().map(|graph| policy.bind(graph, &mut Usage::default()));
        let (fields, has_more_fields) = graph.as_ref().map(fields::list).unwrap_or_default();
        let listed = Document::parse(compiled.listed.as_bytes(), &Limits::MAX).ok();
        let description = listed.as_ref().and_then(|tool| tool.root().get("description")?.as_str());
        Ok(SurveyedTool {
            listed_description_length: description.unwrap_or_default().encode_utf16().count(),
            name: compiled.name,
            words: Words::of(&entry.name),
            fault: compiled.fault,
            notes: compiled.notes,
            bound: bound.transpose()?.unwrap_or_default(),
            graph,
            fields,
            has_more_fields,
            policy,
            document: Document::parse(entry.text, &Limits::MAX).ok(),
        })
    });
    tools.collect()
}

impl SurveyedTool {
    /// A member of the tool's JSON.
    pub fn get(&self, key: &str) -> Option<Value<'_>> {
        self.document.as_ref()?.root().get(key)
    }

    pub fn description(&self) -> &str {
        self.get("description").and_then(|text| text.as_str()).unwrap_or_default().trim()
    }

    fn hint(&self, name: &str) -> Option<bool> {
        self.get("annotations")?.get(name)?.as_bool()
    }

    pub fn top_fields(&self) -> impl Iterator<Item = &SurveyedField> {
        self.fields.iter().take_while(|field| field.path.len() == 1)
    }

    fn verb_is_in(&self, list: &str) -> bool {
        self.words.verb().is_some_and(|(_, verb)| words::is_in(verb, list))
    }

    pub fn is_read_only(&self) -> bool {
        self.hint("readOnlyHint").unwrap_or_else(|| self.verb_is_in(words::READING))
    }

    pub fn danger(&self) -> Option<Danger> {
        let is_drag_and_drop = self.words.ends_in("drop") && self.words.has("browser mouse drag");
        if self.is_read_only() {
            None
        } else if risk::runs_code(self) {
            Some(Danger::RunsCode)
        } else if self.hint("destructiveHint") == Some(false) || self.words.has("cache") {
            None
        } else if self.verb_is_in(words::DESTROYING) && !is_drag_and_drop {
            Some(Danger::Name)
        } else {
            self.hint("destructiveHint").map(|_| Danger::Hint)
        }
    }

    /// Whether sending a call twice would probably do its work twice.
    pub fn repeats_its_effect(&self) -> bool {
        let has_own_key = self.top_fields().any(|field| field.words.has("idempotency"));
        let says_so = self.hint("idempotentHint") == Some(false)
            && self.danger().is_none()
            && !self.verb_is_in(words::SETTING);
        (says_so || self.verb_is_in(words::ADDING) && !self.words.has("update"))
            && !(self.is_read_only() || has_own_key || self.hint("idempotentHint") == Some(true))
    }

    /// Whether the URL in `field` is likely to be connected to, and not only stored.
    pub fn requests(&self, field: &SurveyedField) -> bool {
        risk::ToolHints::of(self).requests(field)
    }

    /// Whether the caller writes a whole SQL statement in `field`.
    pub fn takes_sql(&self, field: &SurveyedField) -> bool {
        risk::takes_sql(self, field)
    }

    /// The fields that a guard would suit.
    pub fn risky_fields(&self) -> impl Iterator<Item = (&SurveyedField, Risk)> {
        let setting = risk::ToolHints::of(self);
        self.fields.iter().filter_map(move |field| Some((field, setting.risk(field)?)))
    }
}
