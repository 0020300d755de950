//! Checked schemas to nodes, from a work list: one node for each schema that the root can reach.

use argwall_core::json::{Decimal, Type, Value};
use foldhash::{HashMap, HashMapExt};

use super::dialect::{Dialect, Draft};
use super::dynamic::{DynamicReference, Scopes, weight};
use super::index::{Index, Location, RECURSIVE_ANCHOR};
use super::validate::types_named;
use super::{
    Conditional, Contains, Graph, NodeId, RangeEnd, ReadOptions, SchemaError, SchemaNode, Types,
};
use super::{Note, NoteKind, Strictness, lenient, limits, uri};
use crate::document::to_text;
use crate::pattern::{Flavor, PatternSyntax};
use crate::sort;

/// The graph of the schema at `root`, and what was wrong with it.
pub(super) fn graph<'a>(
    index: Index<'a>,
    root: Location,
    options: &'a ReadOptions<'a>,
) -> Result<(Graph, Vec<Note>), SchemaError> {
    let mut builder = GraphBuilder {
        index,
        options,
        nodes: Vec::new(),
        ids: HashMap::new(),
        pending: Vec::new(),
        scopes: Scopes::default(),
        dynamic_slots: Vec::new(),
    };
    let root = builder.node_at(root)?;
    while let Some((id, at)) = builder.pending.pop() {
        builder.fill(id, at)?;
    }
    let GraphBuilder { nodes, ids, scopes, mut index, .. } = builder;
    let graph = scopes.specialise(Graph { nodes, root }, &ids, &mut index.allowance)?;
    let mut unused: Vec<_> = index.unreadable.into_iter().collect();
    sort::by_key(&mut unused, |(at, _)| (at.document, at.token.0));
    for (_, mut error) in unused.into_iter().flat_map(|(_, faults)| faults) {
        error.message += "; no call depends on it";
        index.notes.push(error.into_note(NoteKind::Nonstandard));
    }
    Ok((graph, index.notes))
}

struct GraphBuilder<'a> {
    index: Index<'a>,
    options: &'a ReadOptions<'a>,
    nodes: Vec<SchemaNode>,
    ids: HashMap<Location, NodeId>,
    /// Nodes that have an id and are still blank.
    pending: Vec<(NodeId, Location)>,
    scopes: Scopes<'a>,
    /// The dynamic references of the node being filled.
    dynamic_slots: Vec<DynamicReference<'a>>,
}

impl<'a> GraphBuilder<'a> {
    fn add(&mut self, node: SchemaNode, at: Location) -> Result<NodeId, SchemaError> {
        limits::room_for_node(self.nodes.len()).map_err(|fault| self.index.error(at, fault))?;
        self.nodes.push(node);
        Ok(NodeId(self.nodes.len() - 1))
    }

    fn node_at(&mut self, at: Location) -> Result<NodeId, SchemaError> {
        if let Some(id) = self.ids.get(&at) {
            return Ok(*id);
        }
        let id = self.add(SchemaNode::default(), at)?;
        self.ids.insert(at, id);
        self.pending.push((id, at));
        Ok(id)
    }

    fn fill(&mut self, mut id: NodeId, at: Location) -> Result<(), SchemaError> {
        let (schema, context) = (self.index.value(at), self.index.context(at));
        let mut node = SchemaNode { place: self.index.place(at), ..SchemaNode::default() };
        if schema.kind() != Type::Object {
            node.types = lenient::stand_in(schema).unwrap_or(Types::ANY);
        } else if let Some(reference) = context.dialect.lone_reference(schema) {
            self.refer(&mut node, at.of(reference), None)?;
        } else {
            self.keywords(&mut node, at, context.dialect)?;
        }
        for (types, error) in self.index.unreadable.remove(&at).unwrap_or_default() {
            self.mark_unreadable(&mut node, types, error)?;
        }
        if self.options.reading == Strictness::Adapter {
            node.is_alias = schema.get("x-argwall-alias-of").is_some();
            node.is_converted = schema.get("x-argwall-converts").is_some();
            node.named_format = schema.get("x-argwall-format").and_then(text);
        }
        let nullable = annotate(&mut node, schema) && self.options.nullable;
        self.index.allowance.spend(weight(&node)).map_err(|fault| self.index.error(at, fault))?;

        let anchors = &self.index.resources[context.resource].dynamic_anchors;
        let mut candidates = self.scopes.enter(id, context.resource, anchors);
        if nullable && !widen_to_null(&mut node) {
            id = self.wrap_with_null(id, &mut node, at)?;
        }
        self.nodes[id.0] = node;
        for reference in self.dynamic_slots.drain(..) {
            candidates.extend(self.scopes.refer(id, reference));
        }
        candidates.into_iter().try_for_each(|candidate| self.node_at(candidate).map(drop))
    }

    fn mark_unreadable(
        &mut self,
        node: &mut SchemaNode,
        types: Types,
        error: SchemaError,
    ) -> Result<(), SchemaError> {
        if !self.index.is_lenient {
            return Err(error);
        }
        let types = types & node.types;
        node.unreadable.0 = node.unreadable.0 | types;
        self.index.notes.push(match types {
            Types::NONE => Note {
                message: error.message.clone() + "; no call depends on it",
                ..error.into_note(NoteKind::Nonstandard)
            },
            _ => error.into_note(NoteKind::Unreadable),
        });
        Ok(())
    }

    /// Makes `id` a choice of null or `rest`, and gives the id that `rest` is to have.
    fn wrap_with_null(
        &mut self,
        id: NodeId,
        rest: &mut SchemaNode,
        at: Location,
    ) -> Result<NodeId, SchemaError> {
        let null =
            SchemaNode { place: rest.place.clone(), types: Types::NULL, ..SchemaNode::default() };
        let (null, rest_id) = (self.add(null, at)?, self.add(SchemaNode::default(), at)?);
        self.nodes[id.0] = SchemaNode {
            place: rest.place.clone(),
            any_of: vec![null, rest_id],
            description: rest.description.take(),
            default: rest.default.take(),
            example: rest.example.take(),
            secret: rest.secret,
            is_alias: rest.is_alias,
            ..SchemaNode::default()
        };
        Ok(rest_id)
    }

    /// Adds the target of the reference at `from`. It is dynamic if that target bears `anchor`.
    fn refer(
        &mut self,
        node: &mut SchemaNode,
        from: Location,
        anchor: Option<&str>,
    ) -> Result<(), SchemaError> {
        let target = match self.index.resolve(from) {
            Ok(target) => target,
            Err(error) if !self.index.is_lenient => return Err(error),
            Err(error) => {
                let spent = self.index.allowance.spend(limits::DANGLING_BYTES);
                spent.map_err(|_| error.clone())?;
                return self.mark_unreadable(node, Types::ANY, error);
            }
        };
        let anchors = &self.index.resources[self.index.context(target).resource].dynamic_anchors;
        if let Some((name, bearer)) = anchor.and_then(|name| anchors.get_key_value(name))
            && *bearer == target
        {
            self.dynamic_slots.push(DynamicReference { slot: node.all_of.len(), name });
        }
        node.all_of.push(self.node_at(target)?);
        Ok(())
    }

    fn list(&mut self, at: Location, schemas: Value<'a>) -> Result<Vec<NodeId>, SchemaError> {
        schemas.children().map(|schema| self.node_at(at.of(schema))).collect()
    }

    fn named(
        &mut self,
        at: Location,
        schemas: Value<'a>,
    ) -> Result<Vec<(String, NodeId)>, SchemaError> {
        schemas.children().map(|schema| Ok((key(schema), self.node_at(at.of(schema))?))).collect()
    }

    fn optional(
        &mut self,
        at: Location,
        schema: Option<Value<'a>>,
    ) -> Result<Option<NodeId>, SchemaError> {
        schema.map(|schema| self.node_at(at.of(schema))).transpose()
    }

    fn keywords(
        &mut self,
        node: &mut SchemaNode,
        at: Location,
        dialect: Dialect,
    ) -> Result<(), SchemaError> {
        let (schema, draft) = (self.index.value(at), dialect.draft);
        let is_lenient = self.index.is_lenient;
        let is_keyword = |member: &Value<'_>| {
            let keyword = member.key_bytes().unwrap_or_default();
            let form = match is_lenient {
                true => dialect.lenient_form(keyword, schema),
                false => dialect.form(keyword),
            };
            form.is_some() && !self.index.skipped.contains(&at.of(*member))
        };
        let keywords: Vec<Value<'a>> = schema.children().filter(is_keyword).collect();
        let beside = |name: &str| {
            keywords.iter().copied().find(|member| member.key_bytes() == Some(name.as_bytes()))
        };
        let mut all_of = Vec::new();
        for &value in &keywords {
            let (keyword, here) = (value.key_bytes().unwrap_or_default(), at.of(value));
            match keyword {
                b"$ref" => self.refer(node, here, None)?,
                b"$recursiveRef" if draft == Draft::V2019 => {
                    self.refer(node, here, Some(RECURSIVE_ANCHOR))?
                }
                b"$dynamicRef" => {
                    let name = uri::decode(uri::split_fragment(value.as_str().unwrap_or("")).1);
                    self.refer(node, here, Some(&*name).filter(|name| !name.is_empty()))?
                }
                b"allOf" => all_of = self.list(at, value)?,
                b"anyOf" => node.any_of = self.list(at, value)?,
                b"oneOf" => node.one_of = self.list(at, value)?,
                b"not" => node.not = Some(self.node_at(here)?),
                b"if" => {
                    node.conditional = Some(Conditional {
                        condition: self.node_at(here)?,
                        then: self.optional(at, beside("then"))?,
                        otherwise: self.optional(at, beside("else"))?,
                    })
                }

                b"prefixItems" => node.prefix_items = self.list(at, value)?,
                b"items" if value.kind() == Type::Array => {
                    node.prefix_items = self.list(at, value)?;
                    node.items = self.optional(at, beside("additionalItems"))?;
                }
                b"items" => node.items = Some(self.node_at(here)?),
                b"contains" => {
                    node.contains = Some(Contains {
                        schema: self.node_at(here)?,
                        min: beside("minContains").map_or(1, count),
                        max: beside("maxContains").map(count),
                        evaluates: draft == Draft::V2020,
                    })
                }
                b"unevaluatedItems" => node.unevaluated_items = Some(self.node_at(here)?),

                b"properties" => node.properties = self.named(at, value)?,
                b"patternProperties" => node.pattern_properties = self.named(at, value)?,
                b"additionalProperties" => node.additional_properties = Some(self.node_at(here)?),
                b"propertyNames" => node.property_names = Some(self.node_at(here)?),
                b"unevaluatedProperties" => node.unevaluated_properties = Some(self.node_at(here)?),
                b"dependencies" | b"dependentRequired" | b"dependentSchemas" => {
                    for entry in value.children() {
                        if entry.kind() == Type::Array {
                            node.dependent_required.push((key(entry), names(entry)));
                        } else {
                            node.dependent_schemas.push((key(entry), self.node_at(at.of(entry))?));
                        }
                    }
                }

                b"minimum" | b"exclusiveMinimum" => {
                    node.minimum = bound(beside("minimum"), beside("exclusiveMinimum"), true)
                }
                b"maximum" | b"exclusiveMaximum" => {
                    node.maximum = bound(beside("maximum"), beside("exclusiveMaximum"), false)
                }
                b"format" if self.options.formats || dialect.asserts_formats() => {
                    node.format = text(value)
                }
                _ => assertion(node, keyword, value),
            }
        }
        node.all_of.append(&mut all_of);
        if is_lenient {
            let is_required = |property: &Value<'_>| {
                property.kind() == Type::Object
                    && property.get("required").and_then(lenient::flag) == Some(true)
            };
            let properties = beside("properties").into_iter().flat_map(|map| map.children());
            node.required.extend(properties.filter(is_required).map(key));
            let mut seen = foldhash::HashSet::default();
            if node.required.len() > 1 {
                let is_first: Vec<bool> =
                    node.required.iter().map(|name| seen.insert(name)).collect();
                let mut is_first = is_first.into_iter();
                node.required.retain(|_| is_first.next() == Some(true));
            }
        }
        if node.patterns().next().is_some() {
            node.pattern_syntax = self.pattern_syntax(at)?;
        }
        Ok(())
    }

    fn pattern_syntax(&self, at: Location) -> Result<PatternSyntax, SchemaError> {
        let said = |keyword| self.index.value(at).get(keyword).and_then(|value| value.as_str());
        let flavor = match (self.options.reading, said("x-argwall-regex")) {
            (Strictness::Standard, _) => return Ok(PatternSyntax::ECMA),
            (Strictness::Lenient, _) => return Ok(PatternSyntax::default()),
            (Strictness::Adapter, None) => Some(Flavor::Common),
            (Strictness::Adapter, Some("python")) => Some(Flavor::Python),
            (Strictness::Adapter, Some("rust")) => Some(Flavor::Rust),
            (Strictness::Adapter, Some(_)) => None,
        };
        flavor
            .and_then(|flavor| {
                PatternSyntax::new(flavor, said("x-argwall-flags").unwrap_or_default())
            })
            .ok_or_else(|| self.index.error(at, "unknown `x-argwall-regex` or `x-argwall-flags`"))
    }
}

/// Reads a keyword that holds no schema and depends on no other.
fn assertion(node: &mut SchemaNode, keyword: &[u8], value: Value<'_>) {
    match keyword {
        b"type" => {
            let meant = |name| types_named(name).or_else(|| Some(lenient::types_meant(name)?.1));
            let named = value.children().chain([value]).filter_map(meant);
            node.types = named.fold(Types::NONE, |all, types| all | types);
        }
        b"const" => node.constant = Some(to_text(value)),
        b"enum" => node.choices = Some(value.children().map(to_text).collect()),
        b"multipleOf" => node.multiple_of = lenient::number_text(value),
        b"minLength" => node.min_length = count(value),
        b"maxLength" => node.max_length = Some(count(value)),
        b"pattern" => node.pattern = text(value),
        b"minItems" => node.min_items = count(value),
        b"maxItems" => node.max_items = Some(count(value)),
        b"uniqueItems" => node.unique_items = lenient::flag(value) == Some(true),
        b"required" => node.required = names(value),
        b"minProperties" => node.min_properties = count(value),
        b"maxProperties" => node.max_properties = Some(count(value)),
        _ => {}
    }
}

/// Reads the annotations, in any dialect and beside any `$ref`. True for `nullable: true`.
fn annotate(node: &mut SchemaNode, schema: Value<'_>) -> bool {
    let mut nullable = false;
    for value in schema.children() {
        match value.key_bytes().unwrap_or_default() {
            b"description" => node.description = text(value),
            b"default" => node.default = Some(to_text(value)),
            b"examples" if value.kind() == Type::Array => {
                node.example = value.children().next().map(to_text)
            }
            b"writeOnly" => node.secret |= lenient::flag(value) == Some(true),
            b"format" => node.secret |= value.as_bytes() == Some(b"password"),
            b"nullable" => nullable = value.as_bool() == Some(true),
            _ => {}
        }
    }
    nullable
}

/// Admits null, if only the node's own types and values can refuse it.
fn widen_to_null(node: &mut SchemaNode) -> bool {
    if node.in_place().next().is_some()
        || node.unreadable.0.meets(Types::NULL)
        || (node.constant.is_some() && node.choices.is_some())
    {
        return false;
    }
    node.types = node.types | Types::NULL;
    if let Some(constant) = node.constant.take() {
        node.choices = Some(vec![constant]);
    }
    if let Some(choices) = &mut node.choices
        && !choices.iter().any(|choice| choice == "null")
    {
        choices.push("null".into());
    }
    true
}

/// The tighter of two keywords for one end of a range. In draft 4 the second is a flag.
fn bound(
    inclusive: Option<Value<'_>>,
    exclusive: Option<Value<'_>>,
    lower: bool,
) -> Option<RangeEnd> {
    let [closed, open] = [inclusive, exclusive].map(|value| value.and_then(lenient::number_text));
    let order = closed
        .as_ref()
        .zip(open.as_ref())
        .map(|(closed, open)| Decimal::new(closed.as_bytes()).cmp(&Decimal::new(open.as_bytes())));
    let closed_is_tighter =
        order.map_or(closed.is_some(), |order| if lower { order.is_gt() } else { order.is_lt() });
    if closed_is_tighter {
        Some(RangeEnd {
            number: closed?,
            exclusive: exclusive.and_then(lenient::flag) == Some(true),
        })
    } else {
        Some(RangeEnd { number: open?, exclusive: true })
    }
}

/// A checked count. One that does not fit is beyond any input.
fn count(value: Value<'_>) -> u64 {
    let exact =
        lenient::number_text(value).and_then(|text| Decimal::new(text.as_bytes()).to_i128());
    exact.and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX)
}

fn text(value: Value<'_>) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn key(member: Value<'_>) -> String {
    member.key().unwrap_or_default().to_owned()
}

fn names(array: Value<'_>) -> Vec<String> {
    array.children().chain([array]).filter_map(text).collect()
}
