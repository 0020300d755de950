//! Checked schemas to nodes, from a work list: one node for each schema that the root can reach.

use argwall_core::json::{Type, Value};
use foldhash::{HashMap, HashMapExt};

use super::dialect::{Dialect, Draft};
use super::dynamic::{DynamicReference, Scopes, weight};
use super::index::{Index, Location, RECURSIVE_ANCHOR};
use super::validate::types_named;
use super::{Bound, Conditional, Contains, Graph, Node, NodeId, ReadOptions, SchemaError, Types};
use super::{limits, uri};
use crate::document::to_text;

/// The graph of the schema at `root`.
pub(super) fn graph<'a>(
    index: Index<'a>,
    root: Location,
    options: &'a ReadOptions<'a>,
) -> Result<Graph, SchemaError> {
    let mut builder = Builder {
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
    let Builder { nodes, ids, scopes, mut index, .. } = builder;
    scopes.specialise(Graph { nodes, root }, &ids, &mut index.allowance)
}

struct Builder<'a> {
    index: Index<'a>,
    options: &'a ReadOptions<'a>,
    nodes: Vec<Node>,
    ids: HashMap<Location, NodeId>,
    /// Nodes that have an id and are still blank.
    pending: Vec<(NodeId, Location)>,
    scopes: Scopes<'a>,
    /// The dynamic references of the node being filled.
    dynamic_slots: Vec<DynamicReference<'a>>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, node: Node, at: Location) -> Result<NodeId, SchemaError> {
        limits::room_for_node(self.nodes.len()).map_err(|fault| self.index.error(at, fault))?;
        self.nodes.push(node);
        Ok(NodeId(self.nodes.len() - 1))
    }

    fn node_at(&mut self, at: Location) -> Result<NodeId, SchemaError> {
        if let Some(id) = self.ids.get(&at) {
            return Ok(*id);
        }
        let id = self.add(Node::default(), at)?;
        self.ids.insert(at, id);
        self.pending.push((id, at));
        Ok(id)
    }

    fn fill(&mut self, mut id: NodeId, at: Location) -> Result<(), SchemaError> {
        let (schema, context) = (self.index.value(at), self.index.context(at));
        let mut node = Node { place: self.index.place(at), ..Node::default() };
        if schema.as_bool() == Some(false) {
            node.types = Types::NONE;
        } else if let Some(reference) = context.dialect.lone_reference(schema) {
            self.refer(&mut node, at.of(reference), None)?;
        } else {
            self.keywords(&mut node, at, context.dialect)?;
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

    /// Makes `id` a choice of null or `rest`, and gives the id that `rest` is to have.
    fn wrap_with_null(
        &mut self,
        id: NodeId,
        rest: &mut Node,
        at: Location,
    ) -> Result<NodeId, SchemaError> {
        let null = Node { place: rest.place.clone(), types: Types::NULL, ..Node::default() };
        let (null, rest_id) = (self.add(null, at)?, self.add(Node::default(), at)?);
        self.nodes[id.0] = Node {
            place: rest.place.clone(),
            any_of: vec![null, rest_id],
            description: rest.description.take(),
            default: rest.default.take(),
            example: rest.example.take(),
            secret: rest.secret,
            ..Node::default()
        };
        Ok(rest_id)
    }

    /// Adds the target of the reference at `from`. It is dynamic if that target bears `anchor`.
    fn refer(
        &mut self,
        node: &mut Node,
        from: Location,
        anchor: Option<&str>,
    ) -> Result<(), SchemaError> {
        let target = self.index.resolve(from)?;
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
        node: &mut Node,
        at: Location,
        dialect: Dialect,
    ) -> Result<(), SchemaError> {
        let (schema, draft) = (self.index.value(at), dialect.draft);
        let beside = |name: &str| dialect.form(name.as_bytes()).and_then(|_| schema.get(name));
        let mut all_of = Vec::new();
        for value in schema.children() {
            let (keyword, here) = (value.key_bytes().unwrap_or_default(), at.of(value));
            if dialect.form(keyword).is_none() {
                continue;
            }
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

                b"minimum" | b"exclusiveMinimum" if value.kind() == Type::Number => {
                    node.minimum = bound(beside("minimum"), beside("exclusiveMinimum"), true)
                }
                b"maximum" | b"exclusiveMaximum" if value.kind() == Type::Number => {
                    node.maximum = bound(beside("maximum"), beside("exclusiveMaximum"), false)
                }
                b"format" if self.options.formats || dialect.asserts_formats() => {
                    node.format = text(value)
                }
                _ => assertion(node, keyword, value),
            }
        }
        node.all_of.append(&mut all_of);
        Ok(())
    }
}

/// Reads a keyword that holds no schema and depends on no other.
fn assertion(node: &mut Node, keyword: &[u8], value: Value<'_>) {
    match keyword {
        b"type" => {
            let named = value.children().chain([value]).filter_map(types_named);
            node.types = named.fold(Types::NONE, |all, types| all | types);
        }
        b"const" => node.constant = Some(to_text(value)),
        b"enum" => node.choices = Some(value.children().map(to_text).collect()),
        b"multipleOf" => node.multiple_of = Some(to_text(value)),
        b"minLength" => node.min_length = count(value),
        b"maxLength" => node.max_length = Some(count(value)),
        b"pattern" => node.pattern = text(value),
        b"minItems" => node.min_items = count(value),
        b"maxItems" => node.max_items = Some(count(value)),
        b"uniqueItems" => node.unique_items = value.as_bool() == Some(true),
        b"required" => node.required = names(value),
        b"minProperties" => node.min_properties = count(value),
        b"maxProperties" => node.max_properties = Some(count(value)),
        _ => {}
    }
}

/// Reads the annotations, in any dialect and beside any `$ref`. True for `nullable: true`.
fn annotate(node: &mut Node, schema: Value<'_>) -> bool {
    let mut nullable = false;
    for value in schema.children() {
        match value.key_bytes().unwrap_or_default() {
            b"description" => node.description = text(value),
            b"default" => node.default = Some(to_text(value)),
            b"examples" if value.kind() == Type::Array => {
                node.example = value.children().next().map(to_text)
            }
            b"writeOnly" => node.secret |= value.as_bool() == Some(true),
            b"format" => node.secret |= value.as_bytes() == Some(b"password"),
            b"nullable" => nullable = value.as_bool() == Some(true),
            _ => {}
        }
    }
    nullable
}

/// Admits null, if only the node's own types and values can refuse it.
fn widen_to_null(node: &mut Node) -> bool {
    if node.in_place().next().is_some() || (node.constant.is_some() && node.choices.is_some()) {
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
fn bound(inclusive: Option<Value<'_>>, exclusive: Option<Value<'_>>, lower: bool) -> Option<Bound> {
    let number = |value: Option<Value<'_>>, exclusive| {
        value.map(|value| Bound { number: to_text(value), exclusive })
    };
    let inclusive_is_tighter =
        match (inclusive.and_then(|v| v.as_decimal()), exclusive.and_then(|v| v.as_decimal())) {
            (Some(closed), Some(open)) if lower => closed > open,
            (Some(closed), Some(open)) => closed < open,
            (closed, _) => closed.is_some(),
        };
    if inclusive_is_tighter {
        number(inclusive, exclusive.and_then(|flag| flag.as_bool()) == Some(true))
    } else {
        number(exclusive, true)
    }
}

/// A checked count. One that does not fit is beyond any input.
fn count(value: Value<'_>) -> u64 {
    let exact = value.as_decimal().and_then(|number| number.to_i128());
    exact.and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX)
}

fn text(value: Value<'_>) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn key(member: Value<'_>) -> String {
    member.key().unwrap_or_default().to_owned()
}

fn names(array: Value<'_>) -> Vec<String> {
    array.children().filter_map(text).collect()
}
