//! Chooses the defaults that the core offers for absent members: those that are wanted, are not
//! null, and pass their own schema.

use argwall_core::image::layout::Header;
use argwall_core::json::{Type, Value};
use argwall_core::{Check, Context, Image, Limits, Tool};
use foldhash::HashMap;

use super::facts::Facts;
use super::nodes::Nodes;
use super::patterns::Patterns;
use super::prepare::{NodeOrigin, Prepared};
use super::record::{ToolSettings, write_record};
use super::writer::ImageWriter;
use super::{needs, tags};
use crate::document::{Document, quote, to_text};
use crate::schema::{Graph, NodeId, SchemaError, Types};

/// How deep a completed default may nest, and how much text all of a tool's may come to.
const DEEPEST: usize = 32;
const COMPLETED_BYTES: usize = 16 << 20;

/// The branch of a union whose only other branch is null.
fn beside_null(graph: &Graph, id: NodeId) -> Option<NodeId> {
    [&graph[id].any_of, &graph[id].one_of].into_iter().find_map(|branches| match branches[..] {
        [branch, null] | [null, branch] if graph[null].types == Types::NULL => Some(branch),
        _ => None,
    })
}

/// The default of a member: its schema's own, or that of what it refers to.
fn default_of(graph: &Graph, schema: NodeId) -> Option<&String> {
    let nullable = |id: NodeId| graph[beside_null(graph, id)?].default.as_ref();
    tags::parts(graph, schema)
        .into_iter()
        .find_map(|part| graph[part].default.as_ref().or_else(|| nullable(part)))
}

/// A member's default, and whether it passes the member's schema.
pub(super) struct JudgedDefault {
    pub(super) holder: NodeId,
    pub(super) schema: NodeId,
    pub(super) name: String,
    pub(super) json: String,
    pub(super) is_valid: bool,
}

pub(super) fn judge(
    prepared: &Prepared,
    patterns: &mut Patterns,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<JudgedDefault>, SchemaError> {
    let graph = &prepared.graph;
    let holders = (0..graph.nodes.len())
        .map(NodeId)
        .filter(|id| prepared.origins[id.0] == NodeOrigin::Schema);
    let members = holders
        .flat_map(|holder| graph[holder].properties.iter().map(move |member| (holder, member)));
    let wanted: Vec<_> = members
        .filter(|(_, (name, _))| is_wanted(name))
        .filter_map(|(holder, (name, schema))| {
            Some((holder, name, *schema, default_of(graph, *schema)?))
        })
        .collect();
    let pairs: Vec<_> =
        wanted.iter().map(|(_, _, schema, json)| (*schema, json.as_str())).collect();
    let judged = wanted.iter().zip(validity(prepared, patterns, &pairs)?);
    Ok(judged
        .map(|(&(holder, name, schema, json), is_valid)| JudgedDefault {
            holder,
            schema,
            name: name.clone(),
            json: json.clone(),
            is_valid,
        })
        .collect())
}

/// Whether each JSON text passes its schema, by the core itself on an image made for that.
pub(super) fn validity(
    prepared: &Prepared,
    patterns: &mut Patterns,
    pairs: &[(NodeId, &str)],
) -> Result<Vec<bool>, SchemaError> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let (graph, roots): (_, Vec<NodeId>) =
        (&prepared.graph, pairs.iter().map(|(schema, _)| *schema).collect());
    let (facts, mut writer) = (Facts::new(graph, &roots), ImageWriter::new());
    let mut nodes = Nodes::write(prepared, &facts, &mut writer, patterns)?;
    let memory = needs::MemoryNeeds::of(prepared, &facts, nodes.patterns);
    let settings = ToolSettings::plain("", Limits::DEFAULT);
    let record = |&root: &NodeId| {
        let root = nodes.at(root);
        write_record(
            nodes.writer,
            &settings,
            &memory,
            argwall_core::image::layout::ToolRecord { root, ..Default::default() },
        )
    };
    let places: Vec<_> = roots.iter().map(record).collect();
    let bytes = writer.finish(Header::default());
    let (mut workspace, mut steps_left) = (Vec::new(), 100 * Limits::BASE_STEPS);
    let mut judged = Vec::new();
    for (&(schema, json), place) in pairs.iter().zip(places) {
        let too_costly = || SchemaError {
            place: graph[schema].place.clone(),
            message: "the defaults are too costly to check".into(),
        };
        let tool = Tool::at(Image::already_verified(&bytes), place).map_err(|_| too_costly())?;
        workspace.resize(workspace.len().max(tool.workspace_words(json.len())), 0);
        let mut check = Check::new(tool, json.as_bytes(), &mut workspace);
        check.run_for_yes_or_no(&Context::NONE);
        steps_left = steps_left.checked_sub(check.verdict().steps()).ok_or_else(too_costly)?;
        judged.push(check.verdict().kind().is_none());
    }
    Ok(judged)
}

pub(super) fn offer(
    prepared: &mut Prepared,
    patterns: &mut Patterns,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(), SchemaError> {
    let mut usable = judge(prepared, patterns, is_wanted)?;
    usable.retain(|judged| judged.is_valid && judged.json != "null");
    let mut completer = Completer {
        graph: &prepared.graph,
        usable: HashMap::default(),
        bytes_left: COMPLETED_BYTES,
    };
    usable
        .iter()
        .for_each(|judged| completer.usable.entry(judged.holder).or_default().push(judged));
    let completed: Vec<_> =
        usable.iter().filter_map(|judged| Some((judged, completer.default(judged, 0)?))).collect();
    if completer.bytes_left == 0 {
        return Err(SchemaError {
            place: "#".into(),
            message: "the defaults, with the defaults inside them, are too large".into(),
        });
    }
    for (judged, json) in completed {
        prepared.defaults.entry(judged.holder).or_default().push((judged.name.clone(), json));
    }
    Ok(())
}

/// Gives the objects within a default the defaults of their own members, as a handler would.
struct Completer<'a> {
    graph: &'a Graph,
    usable: HashMap<NodeId, Vec<&'a JudgedDefault>>,
    bytes_left: usize,
}

impl Completer<'_> {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        (self.bytes_left > 0).then_some(())
    }

    /// `None` for a default that never ends, as one of a schema that holds itself.
    fn default(&mut self, judged: &JudgedDefault, depth: usize) -> Option<String> {
        if !judged.json.contains('{') {
            return Some(judged.json.clone());
        }
        let document = Document::parse(judged.json.as_bytes(), &Limits::MAX).ok()?;
        self.value(document.root(), &[judged.schema], depth)
    }

    fn value(&mut self, value: Value<'_>, schemas: &[NodeId], depth: usize) -> Option<String> {
        let graph = self.graph;
        let nullable = |&id: &NodeId| [id].into_iter().chain(beside_null(graph, id));
        let parts: Vec<NodeId> = schemas
            .iter()
            .take(4)
            .flat_map(nullable)
            .flat_map(|id| tags::parts(graph, id))
            .collect();
        let mut pieces = Vec::new();
        for child in value.children() {
            let schema = |&part: &NodeId| match child.key() {
                Some(key) => graph[part]
                    .properties
                    .iter()
                    .take(256)
                    .find(|(name, _)| name == key)
                    .map(|(_, schema)| *schema),
                None => graph[part].items,
            };
            let inner = self.value(
                child,
                &parts.iter().filter_map(schema).collect::<Vec<_>>(),
                (depth < DEEPEST).then_some(depth + 1)?,
            )?;
            pieces.push((child.key().map(str::to_owned), inner));
        }
        let defaults: Vec<&JudgedDefault> =
            parts.iter().filter_map(|part| self.usable.get(part)).flatten().copied().collect();
        for judged in defaults.into_iter().filter(|_| value.kind() == Type::Object) {
            self.spend(pieces.len())?;
            if pieces.iter().all(|(key, _)| key.as_ref() != Some(&judged.name)) {
                pieces.push((
                    Some(judged.name.clone()),
                    self.default(judged, (depth < DEEPEST).then_some(depth + 1)?)?,
                ));
            }
        }
        let joined = || {
            pieces
                .iter()
                .map(|(key, json)| {
                    key.as_ref()
                        .map_or_else(|| json.clone(), |key| format!("{}:{json}", quote(key)))
                })
                .collect::<Vec<_>>()
                .join(",")
        };
        let text = match value.kind() {
            Type::Array => format!("[{}]", joined()),
            Type::Object => format!("{{{}}}", joined()),
            _ => to_text(value),
        };
        self.spend(text.len() + parts.len())?;
        Some(text)
    }
}
