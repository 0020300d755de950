//! Writes one tool, or one schema on its own, from its graph.

use argwall_core::image::layout::{Ref, ToolRecord, U16, feature, repair, tool_flag};

use super::cost::{self, StepBounds, Steps};
use super::device::Device;
use super::facts::Facts;
use super::needs::MemoryNeeds;
use super::nodes::Nodes;
use super::patterns::Patterns;
use super::plans::{self, Undeclared};
use super::prepare::Prepared;
use super::record::{ToolSettings, write_record};
use super::recursion::{PathAutomaton, Recursion};
use super::rules::grants_steps;
use super::writer::ImageWriter;
use super::{defaults, formats, guarded, listed, numeric_text, policy, secrets, watched};
use crate::field_path::GuardSegment;
use crate::policy::{BoundPolicy, FieldPolicy, Segment, ToolPolicy, UnknownFields};
use crate::schema::{Graph, NodeId, SchemaError, SchemaNode, Shape, Types};
use crate::sort;
use foldhash::HashSet;

/// The most characters of an idempotency key that the policy adds.
const LONGEST_KEY: u64 = 255;

/// The names whose defaults a guard, rule or lookup could see; `None` for all.
fn names_read(root: &Shape<'_>, bound: &BoundPolicy) -> Option<HashSet<String>> {
    let mut names = HashSet::default();
    let read_by_rules = bound.programs().flat_map(|rule| &rule.reads).map(Vec::as_slice);
    for path in bound.read_paths().chain(read_by_rules) {
        names.extend(path.iter().filter_map(|step| {
            if let Segment::Name(name) = step { Some(name.clone()) } else { None }
        }));
        // A rule may take the container at the end whole, or go through its keys.
        names.extend(
            guarded::shapes_along(root, path)
                .get(path.len())
                .into_iter()
                .flat_map(Shape::names)
                .map(str::to_owned),
        );
    }
    let is_computed = bound
        .programs()
        .flat_map(|rule| &rule.reads)
        .any(|path| matches!(path.last(), None | Some(Segment::Any)));
    (!is_computed).then_some(names)
}

/// The schema as it was written, through which the policy's paths are followed.
struct WrittenSchema<'g> {
    root: Shape<'g>,
    recursion: Recursion<'g>,
    has_model: bool,
    /// A second check will see what the model made of the values.
    is_checked_again: bool,
}

/// The path of a field that has a `schema`, and its repeats.
type Tightened = (Vec<GuardSegment>, Option<PathAutomaton>);

/// A handler uses its default for an absent field, so one that the tightening refuses must be sent.
fn tighten(
    prepared: &mut Prepared,
    patterns: &mut Patterns,
    written: &WrittenSchema<'_>,
    field: &FieldPolicy,
) -> Result<Tightened, SchemaError> {
    let shape = guarded::shapes_along(&written.root, &field.path).into_iter().nth(field.path.len());
    let default = shape.as_ref().and_then(|shape| {
        Some((shape.nodes().next()?, shape.default().filter(|json| *json != "null")?))
    });
    let step = |segment: &Segment| match segment {
        Segment::Any => GuardSegment::Items,
        other => GuardSegment::Written(other.clone()),
    };
    let path: Vec<_> = field.path.iter().map(step).collect();
    let automaton = written.recursion.automaton(&path)?;
    for schema in &field.schema {
        let tightening = prepared.add_policy_schema(schema);
        if !written.is_checked_again {
            numeric_text::judge_as_numbers(prepared, tightening, shape.clone());
        }
        let holders = match &automaton {
            Some(automaton) => prepared.apply_recursively(automaton, tightening),
            None => vec![prepared.apply_at(&field.path, tightening)],
        };
        if let (Some((own, json)), Some(Segment::Name(name))) = (default, field.path.last())
            && defaults::validity(prepared, patterns, &[(own, json), (tightening, json)])?
                == [true, false]
        {
            holders
                .into_iter()
                .for_each(|holder| prepared.graph[holder].required.push(name.clone()));
        }
    }
    Ok((path, automaton))
}

/// Whether a server could get round a field's `schema` by its own reading of a key or of `"null"`.
/// Watching costs every call its tape, so a field in closed objects is spared it.
fn may_be_misread(
    written: &WrittenSchema<'_>,
    policy: &ToolPolicy,
    bound: &BoundPolicy,
    field: &FieldPolicy,
) -> bool {
    let shapes = guarded::shapes_along(&written.root, &field.path);
    let allows_unknown = policy.unknown_fields == UnknownFields::Allow
        || bound.fields.iter().any(|field| field.unknown_fields == Some(UnknownFields::Allow));
    let is_open = |(shape, segment): (&Shape<'_>, &Segment)| {
        matches!(segment, Segment::Name(_)) && shape.may_have_undeclared(!allows_unknown)
    };
    let excludes_null = |schema: &Graph| !Shape::root(schema).types().meets(Types::NULL);
    let spells_null = field.types.meets(Types::NULL) && field.types.meets(Types::STRING);
    !written.has_model
        && (shapes.iter().zip(&field.path).any(is_open)
            || spells_null && field.schema.iter().any(excludes_null))
}

/// Gives the fields with a `schema` that have to be watched.
fn join_policy(
    prepared: &mut Prepared,
    patterns: &mut Patterns,
    written: &WrittenSchema<'_>,
    policy: &ToolPolicy,
    bound: &BoundPolicy,
) -> Result<Vec<Tightened>, SchemaError> {
    let (root, mut watched) = (&written.root, Vec::new());
    for lookup in &bound.lookups {
        let holders = guarded::shapes_along(root, &lookup.by)
            .into_iter()
            .take(lookup.by.len())
            .skip(1)
            .map(|shape| shape.types());
        if holders
            .filter(|types| *types != Types::ANY)
            .any(|types| types.meets(Types::ARRAY) && types.meets(Types::OBJECT))
        {
            let message = format!(
                "the field of the lookup `{}` lies in a value that may be an array or an object, and one form would skip the lookup",
                lookup.name
            );
            return Err(SchemaError { place: "#".into(), message });
        }
    }
    // The policy's own members must be sent, whatever default the tool gives them.
    let is_added = |name: &str| {
        bound.confirm.iter().chain(&bound.idempotency_key).any(|added| added.name == name)
    };
    // A key that is derived must not change when a retry spells out a default.
    let derives_key = policy.idempotency.is_some() && bound.idempotency_key.is_none();
    let wanted = names_read(root, bound).filter(|_| !policy.fill_defaults && !derives_key);
    defaults::offer(prepared, patterns, |name| {
        wanted.as_ref().is_none_or(|names| names.contains(name)) && !is_added(name)
    })?;
    prepared.require_object();
    for field in bound.fields.iter().filter(|field| !field.schema.is_empty()) {
        let tightened = tighten(prepared, patterns, written, field)?;
        watched.extend(may_be_misread(written, policy, bound, field).then_some(tightened));
    }
    prepared.hide_tightenings(|name| bound.is_secret_name(name));
    if let Some(confirm) = &bound.confirm {
        prepared.add_member(
            confirm,
            SchemaNode { constant: Some("true".into()), ..SchemaNode::default() },
        );
    }
    if let Some(key) = &bound.idempotency_key {
        let own = SchemaNode {
            types: Types::STRING,
            min_length: 1,
            max_length: Some(LONGEST_KEY),
            ..SchemaNode::default()
        };
        let allowed = root.member(&key.name).map_or(Types::ANY, |shape| shape.declared_types());
        let types = (Types::STRING | Types::INTEGER) & allowed;
        let declared = SchemaNode { types, min_length: 1, ..SchemaNode::default() };
        prepared.add_member(key, if key.declared { declared } else { own });
    }
    Ok(watched)
}

/// What the policy adds to a tool's record, and what it keeps from the one-pass check.
fn policy_record(
    nodes: &mut Nodes<'_>,
    memory: &mut MemoryNeeds,
    policy: &ToolPolicy,
    bound: &BoundPolicy,
    reads: &policy::PolicyReads<'_>,
    is_enforcing: bool,
) -> (ToolRecord, Undeclared) {
    let longest_default =
        nodes.prepared.defaults.values().flatten().map(|(_, json)| json.len() as u64).max();
    policy::add_memory(memory, policy, bound, longest_default.unwrap_or(0));
    let is_closed = policy.unknown_fields == UnknownFields::Refuse;
    let is_read = bound.read_paths().next().is_some() || !reads.watched.is_empty();
    let has_more = is_read
        || !bound.rules.is_empty()
        || !nodes.prepared.added.is_empty()
        || policy.idempotency.is_some();
    let flags = super::bits([
        (true, tool_flag::ARGUMENTS),
        (is_closed, tool_flag::CLOSED),
        (!policy.standard, tool_flag::PLAIN_INTEGERS),
        (!policy.allow, tool_flag::BLOCKED),
        (policy.fill_defaults, tool_flag::FILL_DEFAULTS),
        (has_more, tool_flag::READS_ARGUMENTS),
        (bound.programs().any(|rule| rule.reads_now), tool_flag::READS_CLOCK),
    ]);
    if reads.is_recursive() {
        // A state for each level, those inside a default included.
        memory.scratch.fixed =
            memory.scratch.fixed.max(u64::from(policy.limits.depth) + memory.default_tokens + 1);
    }
    let is_uri = |&id: &NodeId| {
        matches!(nodes.prepared.graph[id].format.as_deref(), Some("uri" | "uri-reference"))
    };
    let usable = if nodes.facts.order.iter().any(is_uri) { u8::MAX } else { !repair::URLS };
    let repair = policy::repair_bits(policy.repair) & usable;
    let anywhere = bound
        .fields
        .iter()
        .filter_map(|field| field.repair)
        .fold(repair, |bits, repairs| bits | policy::repair_bits(repairs) & usable);
    if anywhere & repair::URLS != 0 {
        nodes.writer.features |= feature::URL_REPAIR;
        memory.encodes_urls = true;
        memory.arena.per_byte += 3;
    }
    let containers = repair::CONTAINERS;
    // Each level of text takes a round, and so does what the last one uncovers.
    let rounds = u64::from(anywhere & containers != 0) * memory.text_levels
        + u64::from(anywhere & !containers != 0);
    let undeclared = if is_read || !bound.ignored.is_empty() {
        Undeclared::All
    } else if is_closed
        || bound.fields.iter().any(|field| field.unknown_fields == Some(UnknownFields::Refuse))
    {
        Undeclared::Closed
    } else {
        Undeclared::None
    };
    let policy = policy::write(nodes, policy, bound, reads, is_enforcing);
    (
        ToolRecord {
            flags: U16::new(flags),
            repair,
            repair_rounds: rounds as u8,
            policy,
            ..ToolRecord::default()
        },
        undeclared,
    )
}

/// Gives where the tool's record lies, and the bound on its steps.
pub(super) fn write(
    writer: &mut ImageWriter,
    patterns: &mut Patterns,
    graph: Graph,
    settings: &ToolSettings<'_>,
    mut device: Option<&mut Device>,
) -> Result<(Ref, StepBounds), SchemaError> {
    // Fields are followed through the schema as it was written, so a policy with any needs a copy.
    let has_paths = |bound: &BoundPolicy| {
        !(bound.fields.is_empty() && bound.rules.is_empty() && bound.lookups.is_empty())
            || bound.idempotency_key.is_some()
    };
    let graph = match settings.policy {
        Some((policy, bound)) => formats::apply(graph, policy.formats, &bound.fields),
        None => graph,
    };
    let copy = match settings.policy {
        Some((_, bound)) if has_paths(bound) => graph.clone(),
        _ => Graph { nodes: vec![SchemaNode::default()], root: NodeId(0) },
    };
    let written = WrittenSchema {
        root: Shape::root(&copy),
        recursion: Recursion::of(&copy),
        has_model: settings.has_model,
        is_checked_again: settings.policy.is_some_and(|(_, bound)| bound.is_checked_again),
    };
    let (mut prepared, mut places, mut others) = (Prepared::new(graph), Vec::new(), Vec::new());
    if let Some((policy, bound)) = settings.policy {
        others = join_policy(&mut prepared, patterns, &written, policy, bound)?;
        others.extend(bound.read_paths().map(|path| (guarded::written(path), None)));
        places = guarded::places(&written.root, &written.recursion, bound)?;
    }
    let guarded = places.iter().map(|place| (&*place.path, place.automaton.as_ref()));
    let paths = guarded.chain(others.iter().map(|(path, automaton)| (&**path, automaton.as_ref())));
    let watched = watched::find(&written.root, paths, settings.has_model);
    let reads = policy::PolicyReads { guarded: &places, watched };
    let plan_nodes =
        if settings.one_pass { listed::add_schemas(&mut prepared) } else { Vec::new() };
    let facts =
        Facts::new(&prepared.graph, &prepared.roots()).with_plan_nodes(&prepared.graph, plan_nodes);
    let needs_nodes = match device.as_deref_mut().zip(settings.policy) {
        Some((device, policy)) => {
            let is_read = !(reads.guarded.is_empty()
                && reads.watched.is_empty()
                && policy.1.rules.is_empty());
            !(device.write_tool)(device, writer, patterns, (&prepared, &facts), policy, is_read)?
        }
        None => true,
    };
    let mut nodes = match needs_nodes {
        true => Nodes::write(&prepared, &facts, writer, patterns)?,
        false => Nodes::unwritten(&prepared, &facts, writer, patterns),
    };
    let mut memory = MemoryNeeds::of(&prepared, &facts, nodes.patterns);
    let (mut record, undeclared) = match settings.policy {
        Some((policy, bound)) => policy_record(
            &mut nodes,
            &mut memory,
            policy,
            bound,
            &reads,
            settings.flags & (tool_flag::AUDIT | tool_flag::OBSERVE) == 0,
        ),
        None => (ToolRecord::default(), Undeclared::None),
    };
    record.root = if needs_nodes { nodes.at(prepared.graph.root) } else { Ref::NONE };
    if settings.one_pass
        && (record.flags.get() | settings.flags) & (tool_flag::BLOCKED | tool_flag::UNAVAILABLE)
            == 0
    {
        record.plan = plans::write(&mut nodes, &record, undeclared);
    }
    let fields = settings.policy.map_or(&[][..], |(_, bound)| &bound.fields);
    let (mut names, mut is_all_secret) = secrets::find(&prepared.graph, &facts);
    names.extend(
        settings.policy.iter().flat_map(|(_, bound)| &bound.secret_names).map(String::as_str),
    );
    sort::by(&mut names, Ord::cmp);
    names.dedup();
    record.secrets = if needs_nodes {
        nodes.writer.names(&names.into_iter().map(|name| (name, Ref::NONE)).collect::<Vec<_>>())
    } else {
        let packed =
            nodes.writer.packed(&names.into_iter().map(|name| (name, ())).collect::<Vec<_>>());
        is_all_secret |= packed.is_err();
        packed.unwrap_or_default()
    };
    record.shallow = plans::shallow::write(nodes.writer, record.plan, &settings.limits);
    let found = super::bits([(is_all_secret, tool_flag::ALL_SECRET)]);
    record.flags = U16::new(record.flags.get() | found);
    let schema = cost::schema_steps(
        (&prepared, &facts, nodes.patterns),
        &memory,
        &settings.limits,
        (record.repair_rounds.into(), fields.len()),
    );
    let after = settings.policy.map_or(Ok(Steps::default()), |(policy, bound)| {
        policy::steps(policy, bound, &reads, &settings.limits)
    });
    let allowance = match settings.policy {
        Some((_, bound)) if grants_steps(nodes.writer, &settings.limits) => {
            policy::allowances(bound, &reads)
        }
        _ => Steps::default(),
    };
    let structure = schema.and_then(|schema| Ok(cost::with_growth(schema + after?, &memory)));
    device.into_iter().for_each(|device| device.note_memory(memory.needs()));
    let place = write_record(nodes.writer, settings, &memory, record);
    Ok((place, StepBounds { structure, allowance }))
}
