//! Graphs and a policy to an image.
//!
//! ```text
//! Graph --prepare--> facts --+--> descriptions --> nodes    the reference evaluator's program
//!                            +--> plans                     the one-pass check's
//!                            \--> needs, cost               the bounds on memory and steps
//! ```

mod cost;
mod defaults;
mod descriptions;
mod facts;
mod guarded;
mod keys;
mod needs;
mod nodes;
mod paths;
mod phrases;
mod plans;
mod policy;
mod prepare;
mod record;
mod rules;
mod secrets;
mod tags;
mod tool;
mod writer;

use std::ops::BitOr;

use argwall_core::Limits;
use argwall_core::image::layout::{Header, Ref, tool_flag};

use crate::catalog::ToolEntry;
use crate::policy::{BoundPolicy, Mode, ToolPolicy, UnknownTool, Usage};
use crate::schema::{self, Graph, Node, NodeId, ReadOptions, Resources, SchemaError, Types};
use crate::{CompileError, Mistake, Policy, listing};
pub use cost::{Cost, Steps, Unbounded};
use nodes::Patterns;
use record::ToolSettings;
use writer::Writer;

/// The bits whose conditions hold.
fn bits<T: BitOr<Output = T> + Default, const N: usize>(flags: [(bool, T); N]) -> T {
    flags.into_iter().filter(|(holds, _)| *holds).fold(T::default(), |all, (_, bit)| all | bit)
}

/// How to compile tools.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Other documents that a `$ref` may name. Nothing is fetched.
    pub resources: Resources,
    /// Leave out the plans of the one-pass check, and shorten texts. Verdicts stay the same; valid
    /// calls take longer.
    pub compact: bool,
    /// A tool whose schema does not compile is refused alone, instead of failing the whole.
    pub isolate_faults: bool,
}

/// An image, and what is known of each tool in it.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What [`argwall_core::Image::load`] takes.
    pub image: Vec<u8>,
    /// In the order given.
    pub tools: Vec<CompiledTool>,
}

/// One tool of an image.
#[derive(Clone, Debug)]
pub struct CompiledTool {
    /// Its name.
    pub name: String,
    /// Its JSON for `tools/list`.
    pub listed: String,
    /// What a call to it can cost.
    pub cost: Cost,
    /// With [`Options::isolate_faults`], why every call to it is `unavailable`.
    pub fault: Option<CompileError>,
}

struct Compiler<'a> {
    policy: &'a Policy,
    options: &'a Options,
    writer: Writer,
    patterns: Patterns,
    usage: Usage,
}

/// A mistake in a tool's own schemas, or else in the policy, which is never isolated.
enum Failure {
    Tool(CompileError),
    Policy(CompileError),
}

/// Compiles `tools` under `policy`, and reports every mistake in either. The same input always
/// gives the same bytes.
pub fn compile(
    tools: &[ToolEntry<'_>],
    policy: &Policy,
    options: &Options,
) -> Result<Compiled, CompileError> {
    let mut compiler = Compiler {
        policy,
        options,
        writer: Writer::new(),
        patterns: Patterns::default(),
        usage: Usage::default(),
    };
    compiler.writer.expect_source(tools.iter().map(|tool| tool.text.len()).sum());
    compiler.writer.phrases = options.compact.then(Default::default);
    let (mut compiled, mut directory, mut mistakes) =
        (Vec::new(), Vec::new(), Vec::<Mistake>::new());
    for entry in tools {
        match compiler.tool(entry) {
            Ok((place, tool)) => {
                directory.push((entry.name.as_str(), place));
                compiled.push(tool);
            }
            Err(error) => {
                compiler.usage.unbound(&entry.name);
                mistakes.extend(error);
            }
        }
        if compiler.writer.len() > Writer::MOST_BYTES {
            return Err(CompileError::new(format!(
                "the image is over {} bytes",
                Writer::MOST_BYTES
            )));
        }
    }
    mistakes.extend(policy.finish(&compiler.usage).err().into_iter().flatten());
    CompileError::unless_empty(mistakes)?;
    let header = Header {
        tools: compiler.writer.names(&directory),
        tool_keys: if options.compact {
            Ref::NONE
        } else {
            keys::of_tools(&mut compiler.writer, &directory)
        },
        rate: policy::rate(policy.rate()),
        unknown_tool_is_result: (policy.unknown_tool() == UnknownTool::Result).into(),
        audit: (policy.mode() == Mode::Audit).into(),
        ..Header::default()
    };
    Ok(Compiled { image: compiler.writer.finish(header), tools: compiled })
}

impl Compiler<'_> {
    fn tool(&mut self, entry: &ToolEntry<'_>) -> Result<(Ref, CompiledTool), CompileError> {
        let (policy, start) = (self.policy.for_tool(&entry.name)?, self.writer.len());
        let ((place, structure), bound, fault) = match self.working_tool(entry, &policy) {
            Ok((written, bound)) => (written, bound, None),
            // A tool that can never be called does not need its schema.
            Err(Failure::Tool(fault)) if self.options.isolate_faults || !policy.allow => {
                self.usage.unbound(&entry.name);
                let nothing = Graph {
                    nodes: vec![Node { types: Types::NONE, ..Node::default() }],
                    root: NodeId(0),
                };
                let bound = BoundPolicy::default();
                let settings = ToolSettings {
                    flags: tool_flag::UNAVAILABLE,
                    policy: Some((&policy, &bound)),
                    ..ToolSettings::plain(&entry.name, policy.limits)
                };
                let written = tool::write(&mut self.writer, &mut self.patterns, nothing, &settings)
                    .map_err(|_| fault.clone())?;
                (written, bound, Some(fault))
            }
            Err(Failure::Tool(error) | Failure::Policy(error)) => return Err(error),
        };
        let cost =
            Cost { image_bytes: self.writer.len() - start, limits: policy.limits, structure };
        let listed = listing::listed(entry, &policy, &bound);
        Ok((place, CompiledTool { name: entry.name.clone(), listed, cost, fault }))
    }

    fn working_tool(
        &mut self,
        entry: &ToolEntry<'_>,
        policy: &ToolPolicy,
    ) -> Result<(WrittenTool, BoundPolicy), Failure> {
        let fault = |key: &'static str| {
            move |error: SchemaError| {
                Failure::Tool(CompileError::in_tool(
                    &entry.name,
                    &format!("{key}{}", error.place),
                    error.message,
                ))
            }
        };
        let read = |text: &[u8], formats: bool, nullable: bool| {
            schema::read(
                text,
                &ReadOptions {
                    dialect: None,
                    resources: &self.options.resources,
                    formats,
                    nullable,
                },
            )
        };
        let input = entry.input_schema.ok_or_else(|| {
            Failure::Tool(CompileError::in_tool(&entry.name, "", "it has no `inputSchema`"))
        })?;
        let graph = read(input, true, !policy.standard).map_err(fault("inputSchema"))?;
        let bound = policy.bind(&graph, &mut self.usage).map_err(Failure::Policy)?;
        let plain = |limits| ToolSettings {
            one_pass: !self.options.compact,
            ..ToolSettings::plain(&entry.name, limits)
        };
        let mut output = Ref::NONE;
        if let Some(text) = entry.output_schema {
            let graph = read(text, false, true).map_err(fault("outputSchema"))?;
            // A result may hold what the model is not meant to see, and limits on calls do not bind it.
            let settings = ToolSettings {
                flags: tool_flag::ALL_SECRET,
                ..plain(if self.options.compact { policy.limits } else { Limits::MAX })
            };
            output = tool::write(&mut self.writer, &mut self.patterns, graph, &settings)
                .map_err(fault("outputSchema"))?
                .0;
        }
        let flags = if self.policy.mode() == Mode::Audit { tool_flag::AUDIT } else { 0 };
        let settings =
            ToolSettings { flags, policy: Some((policy, &bound)), output, ..plain(policy.limits) };
        let written = tool::write(&mut self.writer, &mut self.patterns, graph, &settings)
            .map_err(fault("inputSchema"))?;
        Ok((written, bound))
    }
}

type WrittenTool = (Ref, Result<Steps, Unbounded>);

/// Compiles one plain JSON Schema, into an image whose only tool has the empty name.
pub fn compile_schema(
    text: &[u8],
    options: &ReadOptions<'_>,
    limits: Limits,
) -> Result<(Vec<u8>, Cost), CompileError> {
    let mut writer = Writer::new();
    let settings = ToolSettings { one_pass: true, ..ToolSettings::plain("", limits) };
    let written = schema::read(text, options)
        .and_then(|graph| tool::write(&mut writer, &mut Patterns::default(), graph, &settings));
    let (place, structure) =
        written.map_err(|error| CompileError::new(format!("in the schema, {error}")))?;
    let tools = writer.names(&[("", place)]);
    let image = writer.finish(Header { tools, ..Header::default() });
    let cost = Cost { image_bytes: image.len(), limits, structure };
    Ok((image, cost))
}

/// The members of `graph` whose `default` fails their own schema: each one's name and default.
pub fn invalid_defaults(graph: Graph) -> Result<Vec<(String, String)>, SchemaError> {
    let judged =
        defaults::judge(&prepare::Prepared::new(graph), &mut Patterns::default(), |_| true)?;
    Ok(judged
        .into_iter()
        .filter(|judged| !judged.is_valid)
        .map(|judged| (judged.name, judged.json))
        .collect())
}
