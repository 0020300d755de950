//! Graphs and a policy to an image.
//!
//! ```text
//! Graph --prepare--> facts --+--> descriptions --> nodes    the reference evaluator's program
//!                            +--> plans                     the one-pass check's
//!                            \--> needs, cost               the bounds on memory and steps
//! ```

mod converted;
mod cost;
mod defaults;
mod descriptions;
mod device;
mod facts;
mod formats;
mod guarded;
mod keys;
mod listed;
mod needs;
mod nodes;
mod numeric_text;
mod paths;
mod patterns;
mod phrases;
mod plans;
mod policy;
mod prepare;
mod record;
mod recursion;
mod rules;
mod secrets;
mod tags;
mod tool;
mod tool_schemas;
mod unread;
mod unreadable;
mod watched;
mod writer;

use std::ops::BitOr;

use argwall_core::Limits;
use argwall_core::image::layout::{Header, Ref, tool_flag};

use crate::adapter::{self, Adapted};
use crate::catalog::ToolEntry;
use crate::policy::{BoundPolicy, Misfit, Mode, UnknownTool, Usage};
use crate::schema::{
    self, Graph, NodeId, Note, NoteKind, ReadOptions, Resources, SchemaError, SchemaNode, Types,
};
use crate::{CompileError, Mistake, Policy, listing};
pub use converted::{ConvertedCheck, ConvertedKey};
use cost::StepBounds;
pub use cost::{Cost, Steps, Unbounded};
use device::Device;
pub use device::{Need, Sizes};
use patterns::Patterns;
use record::ToolSettings;
use tool_schemas::ToolSchemas;
pub use unread::UnreadText;
use writer::ImageWriter;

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
    /// Heed each tool's [`x-argwall`](adapter::MEMBER). Only for tools that an adapter has written:
    /// the member can loosen what a policy asks.
    pub adapter_schemas: bool,
}

/// An image, and what is known of each tool in it.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What [`argwall_core::Image::load`] takes.
    pub image: Vec<u8>,
    /// In the order given.
    pub tools: Vec<CompiledTool>,
    /// Under [`Policy::for_server`], the parts of the policy that fit none of the tools. Under any other
    /// policy they are errors.
    pub misfits: Vec<Misfit>,
}

/// One tool of an image.
#[derive(Clone, Debug)]
pub struct CompiledTool {
    /// Its name.
    pub name: String,
    /// Its JSON for `tools/list`; empty if its fault keeps it from being listed.
    pub listed: String,
    /// What a call to it can cost.
    pub cost: Cost,
    /// With [`Options::isolate_faults`], why every call to it is `unavailable`.
    pub fault: Option<CompileError>,
    /// The fault is that the policy does not fit it.
    pub is_misfit: bool,
    /// What is wrong with its schemas, short of that.
    pub notes: Vec<Note>,
    /// Whether its adapter checks the policy again, on the values that its model has converted.
    pub has_model: bool,
    /// That second check, if the policy reads any value.
    pub converted: Option<ConvertedCheck>,
    /// The top-level texts whose content nothing reads.
    pub unread_texts: Vec<UnreadText>,
}

impl CompiledTool {
    /// What a server's owner must hear of: the fault, and each part that cannot be enforced.
    pub fn faults(&self) -> impl Iterator<Item = CompileError> + '_ {
        let parts = self.notes.iter().filter(|note| note.kind != NoteKind::Nonstandard);
        let parts = parts.map(|note| CompileError::in_tool(&self.name, "", note.to_string()));
        self.fault.clone().into_iter().chain(parts.take(MOST_FAULTS))
    }
}

/// The most parts of one tool that are logged.
const MOST_FAULTS: usize = 16;

struct Compiler<'a> {
    policy: &'a Policy,
    options: &'a Options,
    writer: ImageWriter,
    patterns: Patterns,
    usage: Usage,
    device: Option<&'a mut Device>,
}

/// A mistake in a tool's own schemas, or else in the policy, which is isolated only for a server.
enum ToolMistake {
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
    compile_for(None, tools, policy, options)
}

/// The same for `argwall generate`. No host can load the image.
pub(crate) fn compile_for_device(
    tools: &[ToolEntry<'_>],
    policy: &Policy,
    options: &Options,
) -> Result<(Compiled, Device), CompileError> {
    let (mut device, resources) = (Device::new(), options.resources.clone());
    let options = Options { resources, compact: true, ..Options::default() };
    Ok((compile_for(Some(&mut device), tools, policy, &options)?, device))
}

fn compile_for(
    device: Option<&mut Device>,
    tools: &[ToolEntry<'_>],
    policy: &Policy,
    options: &Options,
) -> Result<Compiled, CompileError> {
    let mut compiler = Compiler {
        policy,
        options,
        writer: ImageWriter::new(),
        patterns: Patterns::new(options.compact),
        usage: Usage::default(),
        device,
    };
    compiler.writer.expect_source(tools.iter().map(|tool| tool.text.len()).sum());
    if compiler.device.is_some() {
        device::begin(&mut compiler.writer);
    }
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
        if compiler.writer.len() > ImageWriter::MOST_BYTES {
            return Err(CompileError::new(format!(
                "the image is over {} bytes",
                ImageWriter::MOST_BYTES
            )));
        }
    }
    let mut misfits = policy.misfits(&compiler.usage);
    if !policy.is_for_server() {
        mistakes.extend(misfits.drain(..).map(|misfit| misfit.mistake));
    }
    mistakes.extend(compiler.device.iter_mut().flat_map(|device| device.mistakes.drain(..)));
    CompileError::unless_empty(mistakes)?;
    let [id_claim, tenant_claim] = [&policy.identity().id, &policy.identity().tenant]
        .map(|claim| claim.as_ref().map_or(Ref::NONE, |claim| compiler.writer.text(claim)));
    let header = Header {
        tools: compiler.writer.names(if compiler.device.is_none() { &directory } else { &[] }),
        tool_index: if options.compact {
            Ref::NONE
        } else {
            keys::tool_index(&mut compiler.writer, &directory)
        },
        rate: policy::rate(
            policy.rate().filter(|_| compiler.device.is_none() || !policy.has_default_rate()),
        ),
        unknown_tool_is_result: (policy.unknown_tool() == UnknownTool::Result).into(),
        mode: policy.mode() as u8,
        rate_is_default: policy.has_default_rate().into(),
        id_claim,
        tenant_claim,
        ..Header::default()
    };
    if let Some(device) = compiler.device {
        let tools =
            directory.iter().zip(&compiled).map(|((_, place), tool)| (*place, &*tool.listed));
        device::finish(device, &mut compiler.writer, &header, &tools.collect::<Vec<_>>());
    }
    Ok(Compiled { image: compiler.writer.finish(header), tools: compiled, misfits })
}

impl Compiler<'_> {
    fn tool(&mut self, entry: &ToolEntry<'_>) -> Result<(Ref, CompiledTool), CompileError> {
        let (mut policy, start) = (self.policy.for_tool(&entry.name)?, self.writer.len());
        self.device.iter_mut().for_each(|device| device.begin_tool(&mut policy));
        let adapted = self.options.adapter_schemas.then(|| Adapted::of(entry)).flatten();
        let mut schemas = ToolSchemas {
            entry,
            adapted: adapted.unwrap_or_default(),
            policy: &policy,
            resources: &self.options.resources,
            notes: Vec::new(),
        };
        let (mut converted, mut unread_texts) = (None, Vec::new());
        let written = self.working_tool(&mut schemas, &mut converted, &mut unread_texts);
        let is_misfit = matches!(written, Err(ToolMistake::Policy(_)));
        // A tool that can never be called does not need its schema.
        let is_isolated = match is_misfit {
            true => self.policy.is_for_server(),
            false => {
                self.options.isolate_faults
                    || !policy.allow
                    || entry.is_ambiguous && self.device.is_none()
            }
        };
        let ((place, StepBounds { structure, allowance }), bound, fault) = match written {
            Ok((written, bound)) => (written, bound, None),
            Err(ToolMistake::Tool(fault) | ToolMistake::Policy(fault)) if is_isolated => {
                self.usage.unbound(&entry.name);
                let nothing = Graph {
                    nodes: vec![SchemaNode { types: Types::NONE, ..SchemaNode::default() }],
                    root: NodeId(0),
                };
                let bound = BoundPolicy::default();
                let settings = ToolSettings {
                    flags: tool_flag::UNAVAILABLE | policy::mode_flags(&policy, &bound),
                    policy: Some((&policy, &bound)),
                    ..ToolSettings::plain(&entry.name, policy.limits)
                };
                let written =
                    tool::write(&mut self.writer, &mut self.patterns, nothing, &settings, None)
                        .map_err(|_| fault.clone())?;
                (written, bound, Some(fault))
            }
            Err(ToolMistake::Tool(error) | ToolMistake::Policy(error)) => return Err(error),
        };
        let cost = Cost {
            image_bytes: self.writer.len() - start,
            limits: policy.limits,
            structure,
            allowance,
        };
        let own_text = adapted.map(|_| adapter::without_member(entry.text));
        let shown = ToolEntry { text: own_text.as_deref().unwrap_or(entry.text), ..entry.clone() };
        let unedited = BoundPolicy::default();
        let described = if policy.mode == Mode::Observe { &unedited } else { &bound };
        let is_hidden = policy.may_be_hidden && policy.mode != Mode::Observe;
        let listed =
            if is_hidden { String::new() } else { listing::listed(&shown, &policy, described) };
        let (notes, has_model) = (schemas.notes, schemas.adapted.has_model);
        Ok((
            place,
            CompiledTool {
                name: entry.name.clone(),
                listed,
                cost,
                fault,
                is_misfit,
                notes,
                has_model,
                converted,
                unread_texts,
            },
        ))
    }

    fn working_tool(
        &mut self,
        schemas: &mut ToolSchemas<'_>,
        second_check: &mut Option<ConvertedCheck>,
        unread_texts: &mut Vec<UnreadText>,
    ) -> Result<(WrittenTool, BoundPolicy), ToolMistake> {
        let (entry, policy) = (schemas.entry, schemas.policy);
        let fault = |error: SchemaError| {
            ToolMistake::Tool(CompileError::in_tool(&entry.name, &error.place, error.message))
        };
        if let Some(fault) = &policy.fault {
            return Err(ToolMistake::Policy(fault.clone()));
        }
        if entry.is_ambiguous {
            let cause = "it is listed more than once, with different schemas";
            return Err(ToolMistake::Tool(CompileError::in_tool(&entry.name, "", cause)));
        }
        let graph = schemas.input(&mut self.patterns).map_err(fault)?;
        let listed_names = adapter::without_aliases(&graph);
        let has_model = schemas.adapted.has_model;
        let converts = has_model && !schemas.adapted.is_plain;
        let bound = policy.bind_with(&listed_names, converts, &mut self.usage);
        let mut bound = bound.map_err(ToolMistake::Policy)?;
        *unread_texts = unread::texts(&graph, policy, &bound);
        let key = converted::key_of(policy, &bound).filter(|_| converts);
        bound.is_checked_again = has_model && (key.is_some() || converted::is_needed(&bound));
        let structure =
            bound.is_checked_again.then(|| converted::without_assertions(&listed_names));
        let plain = |limits| ToolSettings {
            one_pass: !self.options.compact,
            ..ToolSettings::plain(&entry.name, limits)
        };
        let mut output = Ref::NONE;
        if let Some(graph) =
            self.device.is_none().then(|| schemas.output(&mut self.patterns)).flatten()
        {
            // A result may hold what the model is not meant to see, and limits on calls do not bind it.
            let settings = ToolSettings {
                flags: tool_flag::ALL_SECRET,
                ..plain(if self.options.compact {
                    result_limits(policy.limits)
                } else {
                    Limits::MAX
                })
            };
            match tool::write(&mut self.writer, &mut self.patterns, graph, &settings, None) {
                Ok((place, _)) => output = place,
                Err(error) => schemas.leave_results_unchecked(error),
            }
        }
        let flags = policy::mode_flags(policy, &bound);
        // A model fills in its own defaults, some of which differ from call to call.
        let mut without_filling = has_model.then(|| policy.clone());
        without_filling.iter_mut().for_each(|policy| policy.fill_defaults = false);
        let settings = ToolSettings {
            flags: flags | bits([(has_model, tool_flag::HAS_MODEL)]),
            policy: Some((without_filling.as_ref().unwrap_or(policy), &bound)),
            output,
            has_model,
            ..plain(policy.limits)
        };
        let mut write = |graph, settings: &ToolSettings<'_>| {
            let device = self.device.as_deref_mut();
            tool::write(&mut self.writer, &mut self.patterns, graph, settings, device)
                .map_err(|error| fault(tool_schemas::under("inputSchema", error)))
        };
        let written = write(graph, &settings)?;
        if let Some(structure) = structure {
            let (policy, values) = converted::policy_of(policy, &bound);
            let policy_pair = Some((&policy, &values));
            let settings =
                ToolSettings { flags, policy: policy_pair, has_model, ..plain(policy.limits) };
            let (place, _) = write(structure, &settings)?;
            *second_check = Some(ConvertedCheck::new(place, &bound, key));
        }
        Ok((written, bound))
    }
}

/// The limits on the results of a compact image: as high as firmware without the feature `wide` can
/// count, unless those on `calls` need that feature anyway.
fn result_limits(calls: Limits) -> Limits {
    let narrow = Limits { bytes: 60_000, values: 30_000, ..Limits::DEFAULT };
    if calls.bytes > narrow.bytes { Limits::MAX } else { narrow }
}

type WrittenTool = (Ref, StepBounds);

/// Compiles one plain JSON Schema, into an image whose only tool has the empty name.
pub fn compile_schema(
    text: &[u8],
    options: &ReadOptions<'_>,
    limits: Limits,
) -> Result<(Vec<u8>, Cost), CompileError> {
    let mut writer = ImageWriter::new();
    let settings = ToolSettings { one_pass: true, ..ToolSettings::plain("", limits) };
    let written = schema::read(text, options).and_then(|graph| {
        tool::write(&mut writer, &mut Patterns::default(), graph, &settings, None)
    });
    let (place, StepBounds { structure, allowance }) =
        written.map_err(|error| CompileError::new(format!("in the schema, {error}")))?;
    let tools = writer.names(&[("", place)]);
    let image = writer.finish(Header { tools, ..Header::default() });
    let cost = Cost { image_bytes: image.len(), limits, structure, allowance };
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
