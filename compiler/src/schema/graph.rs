//! A schema with its dialect and references resolved. Later stages never see schema text.
//!
//! A reference, dynamic or not, is an edge in [`SchemaNode::all_of`], so the graph may have cycles. Each
//! cycle passes through an edge that moves to a value inside the one being checked.

use std::ops::{BitAnd, BitOr, Index, IndexMut};

use crate::pattern::PatternSyntax;

/// The place of a node in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// A set of JSON types. Whole numbers and the other numbers are separate members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Types(pub u8);

#[allow(missing_docs, reason = "JSON Schema's own names")]
impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    pub const STRING: Self = Self(8);
    pub const ARRAY: Self = Self(16);
    pub const OBJECT: Self = Self(32);
    pub const FRACTION: Self = Self(64);
    pub const NUMBER: Self = Self(4 | 64);
    pub const ANY: Self = Self(127);

    /// Whether the two sets share a member.
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The members that `other` lacks.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl Default for Types {
    fn default() -> Self {
        Self::ANY
    }
}

impl BitOr for Types {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// One end of a numeric range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RangeEnd {
    /// The number, as spelt.
    pub number: String,
    /// Whether the number itself is outside the range.
    pub exclusive: bool,
}

/// `contains`, with its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contains {
    /// What the counted items match.
    pub schema: NodeId,
    /// The fewest that must match.
    pub min: u64,
    /// The most that may match.
    pub max: Option<u64>,
    /// Whether `unevaluatedItems` counts the matching items as evaluated (2020-12).
    pub evaluates: bool,
}

/// `if`, with what follows from it. It is kept without either, since it still evaluates members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conditional {
    /// `if`.
    pub condition: NodeId,
    /// `then`.
    pub then: Option<NodeId>,
    /// `else`.
    pub otherwise: Option<NodeId>,
}

/// The types of value for which a schema says something that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable(pub Types);

impl Default for Unreadable {
    fn default() -> Self {
        Self(Types::NONE)
    }
}

/// One schema. A field without a comment means what its 2020-12 keyword does, and lists keep the
/// order of the source. The default is `true`; `false` has [`Types::NONE`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "JSON Schema's own names")]
pub struct SchemaNode {
    /// Where it stands, for errors: `#/properties/a`, after a URI if in another document.
    pub place: String,
    pub types: Types,
    /// The other fields hold what could be read.
    pub unreadable: Unreadable,
    /// `const`, as compact JSON text.
    pub constant: Option<String>,
    /// `enum`, each value as compact JSON text.
    pub choices: Option<Vec<String>>,

    /// The tighter of `minimum` and `exclusiveMinimum`.
    pub minimum: Option<RangeEnd>,
    /// The tighter of `maximum` and `exclusiveMaximum`.
    pub maximum: Option<RangeEnd>,
    pub multiple_of: Option<String>,

    pub min_length: u64,
    pub max_length: Option<u64>,
    /// The policy's `max_bytes`, which no keyword spells.
    pub max_bytes: Option<u64>,
    /// The source of the pattern, not yet checked.
    pub pattern: Option<String>,
    /// How `pattern` and the keys of `pattern_properties` are read.
    pub pattern_syntax: PatternSyntax,
    /// The name of the format, known or not, if formats are asserted here.
    pub format: Option<String>,
    /// The format that messages name in place of `pattern`, which an adapter gave as its check.
    pub named_format: Option<String>,

    pub prefix_items: Vec<NodeId>,
    pub items: Option<NodeId>,
    pub min_items: u64,
    pub max_items: Option<u64>,
    pub unique_items: bool,
    pub contains: Option<Contains>,
    pub unevaluated_items: Option<NodeId>,

    pub properties: Vec<(String, NodeId)>,
    pub pattern_properties: Vec<(String, NodeId)>,
    pub additional_properties: Option<NodeId>,
    pub property_names: Option<NodeId>,
    pub required: Vec<String>,
    pub min_properties: u64,
    pub max_properties: Option<u64>,
    pub dependent_required: Vec<(String, Vec<String>)>,
    pub dependent_schemas: Vec<(String, NodeId)>,
    pub unevaluated_properties: Option<NodeId>,

    /// The targets of references, then the members of `allOf`.
    pub all_of: Vec<NodeId>,
    pub any_of: Vec<NodeId>,
    pub one_of: Vec<NodeId>,
    pub not: Option<NodeId>,
    pub conditional: Option<Conditional>,

    pub description: Option<String>,
    /// `default`, as compact JSON text. It may not be valid here.
    pub default: Option<String>,
    /// The first of `examples`, as compact JSON text.
    pub example: Option<String>,
    /// `writeOnly`, or `format: password`.
    pub secret: bool,
    /// An adapter has marked the property as another name of a listed one.
    pub is_alias: bool,
    /// An adapter has said that the tool's model may make a value of any type of this one.
    pub is_converted: bool,
}

impl SchemaNode {
    /// Whether it is the schema `false`, or says as much with its types.
    pub fn is_false(&self) -> bool {
        self.types == Types::NONE && self.unreadable == Unreadable::default()
    }

    /// The sources of `pattern` and of the keys of `patternProperties`.
    pub fn patterns(&self) -> impl Iterator<Item = &String> {
        self.pattern.iter().chain(self.pattern_properties.iter().map(|(source, _)| source))
    }

    /// The schemas that apply to the same value as this one.
    pub fn in_place(&self) -> impl Iterator<Item = NodeId> + '_ {
        let conditional = self.conditional.iter();
        (self.all_of.iter().chain(&self.any_of).chain(&self.one_of).chain(&self.not).copied())
            .chain(conditional.flat_map(|c| [Some(c.condition), c.then, c.otherwise]).flatten())
            .chain(self.dependent_schemas.iter().map(|(_, schema)| *schema))
    }

    /// The edges of [`Self::in_place`], to be pointed elsewhere.
    pub(crate) fn in_place_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let lists = [&mut self.all_of, &mut self.any_of, &mut self.one_of];
        let conditional = (self.conditional.iter_mut())
            .flat_map(|c| [Some(&mut c.condition), c.then.as_mut(), c.otherwise.as_mut()]);
        (lists.into_iter().flatten().chain(&mut self.not).chain(conditional.flatten()))
            .chain(self.dependent_schemas.iter_mut().map(|(_, schema)| schema))
    }

    /// Every edge, to be pointed elsewhere.
    pub(crate) fn edges_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let lists = [&mut self.all_of, &mut self.any_of, &mut self.one_of, &mut self.prefix_items];
        let named =
            [&mut self.properties, &mut self.pattern_properties, &mut self.dependent_schemas];
        let single = [
            &mut self.not,
            &mut self.items,
            &mut self.unevaluated_items,
            &mut self.additional_properties,
            &mut self.property_names,
            &mut self.unevaluated_properties,
        ];
        let conditional = (self.conditional.iter_mut())
            .flat_map(|c| [Some(&mut c.condition), c.then.as_mut(), c.otherwise.as_mut()]);
        (lists.into_iter().flatten())
            .chain(named.into_iter().flatten().map(|(_, schema)| schema))
            .chain(single.into_iter().flatten())
            .chain(conditional.flatten())
            .chain(self.contains.iter_mut().map(|contains| &mut contains.schema))
    }

    /// The schemas that apply to the items, members or keys of the value.
    pub fn inside(&self) -> impl Iterator<Item = NodeId> + '_ {
        let named = self.properties.iter().chain(&self.pattern_properties);
        let single = [
            self.items,
            self.contains.map(|contains| contains.schema),
            self.unevaluated_items,
            self.additional_properties,
            self.property_names,
            self.unevaluated_properties,
        ];
        (self.prefix_items.iter().copied())
            .chain(named.map(|(_, schema)| *schema))
            .chain(single.into_iter().flatten())
    }
}

/// Every schema that the root can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    /// The schemas.
    pub nodes: Vec<SchemaNode>,
    /// The schema of the whole value.
    pub root: NodeId,
}

impl Index<NodeId> for Graph {
    type Output = SchemaNode;
    fn index(&self, id: NodeId) -> &SchemaNode {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, id: NodeId) -> &mut SchemaNode {
        &mut self.nodes[id.0]
    }
}
