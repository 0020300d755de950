//! How large the values at each place of a schema can be, across all its branches.
//!
//! An extent may be too wide, never too narrow. Where it is wrong all the same, the decoder refuses
//! the value that does not fit.

use argwall_core::format::Format;

use super::numbers::{decimals, innermost_integer, scaled};
use crate::emit::facts::{listed, type_of};
use crate::emit::nodes::unquote;
use crate::emit::prepare::Prepared;
use crate::schema::{NodeId, SchemaNode, Types};
use crate::{format, pattern};

/// How many schemas are visited for one tool, and how deep. Beyond either, it counts as recursive.
const MOST_VISITS: usize = 20_000;
const DEEPEST: usize = 64;

#[derive(Clone)]
pub(super) struct ValueRange {
    pub(super) types: Types,
    /// The integers.
    pub(super) least: i128,
    pub(super) most: i128,
    /// The strings, if they are listed.
    pub(super) strings: Option<Vec<String>>,
    characters: u64,
    character_bytes: u64,
    bytes: u64,
    /// The room for a time, if nothing else bounds it.
    usual_bytes: u64,
    pub(super) items: u64,
    pub(super) is_distinct: bool,
    pub(super) item: Option<Box<ValueRange>>,
    pub(super) members: Vec<Named>,
    /// The object has members that no schema names, and that a handler is meant to get.
    pub(super) is_map: bool,
    pub(super) description: Option<String>,
}

#[derive(Clone)]
pub(super) struct Named {
    pub(super) name: String,
    pub(super) extent: ValueRange,
    pub(super) is_required: bool,
    pub(super) default: Option<String>,
    /// Only some branches say this of the member.
    is_partial: bool,
}

impl Default for ValueRange {
    fn default() -> Self {
        Self {
            types: Types::ANY,
            least: i128::MIN,
            most: i128::MAX,
            strings: None,
            characters: u64::MAX,
            character_bytes: 4,
            bytes: u64::MAX,
            usual_bytes: u64::MAX,
            items: u64::MAX,
            is_distinct: false,
            item: None,
            members: Vec::new(),
            is_map: false,
            description: None,
        }
    }
}

impl ValueRange {
    /// The most bytes of a string.
    pub(super) fn text_bytes(&self) -> u64 {
        let listed = self.strings.iter().flatten().map(|text| text.len() as u64).max();
        let counted = self.characters.saturating_mul(self.character_bytes);
        let most = listed.unwrap_or(u64::MAX).min(self.bytes).min(counted);
        if most == u64::MAX { self.usual_bytes } else { most }
    }

    /// The values that are in both.
    fn meet(mut self, other: Self) -> Self {
        for new in other.members {
            let Some(old) = self.members.iter_mut().find(|old| old.name == new.name) else {
                self.members.push(new);
                continue;
            };
            let says_nothing =
                |named: &Named| named.extent.types == Types::ANY && named.is_required;
            let is_partial =
                (old.is_partial || says_nothing(old)) && (new.is_partial || says_nothing(&new));
            let extent = std::mem::take(&mut old.extent);
            old.extent = match (old.is_partial, new.is_partial) {
                (true, true) => extent.join(new.extent),
                (true, false) if new.extent.types != Types::ANY => new.extent,
                (false, true) if extent.types != Types::ANY => extent,
                _ => extent.meet(new.extent),
            };
            (old.is_required, old.is_partial) = (old.is_required || new.is_required, is_partial);
            old.default = old.default.take().or(new.default);
        }
        Self {
            types: self.types & other.types,
            least: self.least.max(other.least),
            most: self.most.min(other.most),
            strings: match (self.strings, other.strings) {
                (Some(own), Some(also)) => {
                    Some(own.into_iter().filter(|text| also.contains(text)).collect())
                }
                (own, also) => own.or(also),
            },
            characters: self.characters.min(other.characters),
            character_bytes: self.character_bytes.min(other.character_bytes),
            bytes: self.bytes.min(other.bytes),
            usual_bytes: self.usual_bytes.min(other.usual_bytes),
            items: self.items.min(other.items),
            is_distinct: self.is_distinct || other.is_distinct,
            item: match (self.item, other.item) {
                (Some(own), Some(also)) => Some(Box::new(own.meet(*also))),
                (own, also) => own.or(also),
            },
            members: self.members,
            is_map: self.is_map || other.is_map,
            description: self.description.or(other.description),
        }
    }

    /// The values that are in either. Each type's bounds come from the sides that admit it.
    fn join(mut self, other: Self) -> Self {
        let own_types = self.types;
        let side = |kind: Types| (own_types.meets(kind), other.types.meets(kind));
        match side(Types::NUMBER) {
            (true, true) => {
                (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most))
            }
            (false, true) => (self.least, self.most) = (other.least, other.most),
            _ => {}
        }
        if let (is_own, true) = side(Types::STRING) {
            self.bytes = other.text_bytes().max(if is_own { self.text_bytes() } else { 0 });
            self.usual_bytes = u64::MAX;
            self.character_bytes =
                other.character_bytes.max(if is_own { self.character_bytes } else { 0 });
            self.characters = u64::MAX;
            let own = if is_own { self.strings.take() } else { Some(Vec::new()) };
            self.strings = own.zip(other.strings).map(|(mut own, also)| {
                also.into_iter()
                    .for_each(|text| own.extend((!own.contains(&text)).then_some(text)));
                own
            });
        }
        match side(Types::ARRAY) {
            (true, true) => {
                (self.items, self.is_distinct) =
                    (self.items.max(other.items), self.is_distinct && other.is_distinct);
                self.item = self.item.zip(other.item).map(|(own, also)| Box::new(own.join(*also)));
            }
            (false, true) => {
                (self.items, self.is_distinct, self.item) =
                    (other.items, other.is_distinct, other.item)
            }
            _ => {}
        }
        match side(Types::OBJECT) {
            (true, true) => {
                self.members = join_members(self.members, other.members);
                self.is_map |= other.is_map;
            }
            (false, true) => (self.members, self.is_map) = (other.members, other.is_map),
            _ => {}
        }
        Self {
            types: own_types | other.types,
            description: self.description.or(other.description),
            ..self
        }
    }
}

fn join_members(own: Vec<Named>, mut others: Vec<Named>) -> Vec<Named> {
    // A member that one branch only requires, or only mentions, takes its bounds from the other.
    let alone =
        |named: Named| Named { is_required: false, is_partial: true, default: None, ..named };
    let mut joined = Vec::new();
    for named in own {
        let Some(at) = others.iter().position(|other| other.name == named.name) else {
            joined.push(alone(named));
            continue;
        };
        let other = others.remove(at);
        let is_vague = [&named, &other].map(|side| side.extent.types == Types::ANY);
        joined.push(Named {
            is_required: named.is_required && other.is_required,
            is_partial: named.is_partial || other.is_partial || is_vague[0] != is_vague[1],
            default: named.default.filter(|json| other.default.as_ref() == Some(json)),
            extent: match is_vague {
                [true, false] => other.extent,
                [false, true] => named.extent,
                _ => named.extent.join(other.extent),
            },
            name: named.name,
        });
    }
    joined.extend(others.into_iter().map(alone));
    joined
}

/// The most bytes of a text in `format`, and of each of its characters. A time has no most, and
/// gets room for 13 decimals.
fn format_extent(format: Format) -> (u64, u64) {
    match format {
        Format::Date => (10, 1),
        Format::Time => (28, 1),
        Format::DateTime => (39, 1),
        Format::Ipv4 => (15, 1),
        Format::Ipv6 => (45, 1),
        Format::Uuid => (36, 1),
        Format::Hostname => (253, 1),
        Format::Email => (254, 1),
        Format::Uri | Format::UriReference | Format::Duration => (u64::MAX, 1),
        _ => (u64::MAX, 4),
    }
}

fn of_scalars(node: &SchemaNode) -> ValueRange {
    let mut own = ValueRange {
        types: node.types,
        least: node.minimum.as_ref().map_or(i128::MIN, |bound| innermost_integer(bound, 1)),
        most: node.maximum.as_ref().map_or(i128::MAX, |bound| innermost_integer(bound, -1)),
        characters: node.max_length.unwrap_or(u64::MAX),
        bytes: node.max_bytes.unwrap_or(u64::MAX),
        description: node.description.clone(),
        ..ValueRange::default()
    };
    if let Some((bytes, each)) = node.format.as_deref().and_then(format::by_name).map(format_extent)
    {
        let is_time = matches!(node.format.as_deref(), Some("time" | "date-time"));
        let bound = if is_time { &mut own.usual_bytes } else { &mut own.bytes };
        (*bound, own.character_bytes) = (bytes.min(*bound), each);
    }
    if let Some((most, each)) =
        node.pattern.as_ref().and_then(|source| pattern::extent(node.pattern_syntax, source))
    {
        own.characters = own.characters.min(most.unwrap_or(u64::MAX));
        own.character_bytes = own.character_bytes.min(each);
    }
    let Some(values) = listed(node) else { return own };
    let numbers = || values.iter().filter(|json| type_of(json) == Types::NUMBER);
    let own_type = |json: &String| match type_of(json) {
        Types::NUMBER if decimals(json) == 0 => Types::INTEGER,
        other => other,
    };
    let mut seen = foldhash::HashSet::default();
    let strings = values.iter().filter_map(|json| unquote(json));
    own.meet(ValueRange {
        types: values.iter().map(own_type).fold(Types::NONE, |all, one| all | one),
        least: numbers().map(|json| scaled(json, 0)).min().unwrap_or(0),
        most: numbers().map(|json| scaled(json, 0)).max().unwrap_or(0),
        strings: Some(strings.filter(|text| seen.insert(text.clone())).collect()),
        ..ValueRange::default()
    })
}

pub(super) struct Measurer<'a> {
    prepared: &'a Prepared,
    open: Vec<NodeId>,
    visits: usize,
}

impl<'a> Measurer<'a> {
    /// `prepared` must have every default.
    pub(super) fn new(prepared: &'a Prepared) -> Self {
        Self { prepared, open: Vec::new(), visits: 0 }
    }

    /// The extent of a schema, unless it holds itself or is too large; then the one at fault.
    pub(super) fn extent(&mut self, id: NodeId) -> Result<ValueRange, NodeId> {
        self.visits += 1;
        if self.open.contains(&id) || self.open.len() > DEEPEST || self.visits > MOST_VISITS {
            return Err(id);
        }
        self.open.push(id);
        let node = &self.prepared.graph[id];
        let mut extent = ValueRange { members: self.members(id)?, ..of_scalars(node) };
        let says_something = |id: NodeId| {
            let node = &self.prepared.graph[id];
            !node.is_false() && (node.types != Types::ANY || node.in_place().next().is_some())
        };
        extent.is_map = !node.pattern_properties.is_empty()
            || node
                .additional_properties
                .or(node.unevaluated_properties)
                .is_some_and(says_something);
        (extent.items, extent.is_distinct) =
            (node.max_items.unwrap_or(u64::MAX), node.unique_items);
        let has_rest = extent.items > node.prefix_items.len() as u64;
        if node.items.is_some() || !has_rest {
            let items: Vec<_> =
                node.prefix_items.iter().copied().chain(node.items.filter(|_| has_rest)).collect();
            extent.item = self.either(&items)?.map(Box::new);
        }
        for &part in &node.all_of {
            extent = extent.meet(self.extent(part)?);
        }
        for branches in [&node.any_of, &node.one_of] {
            extent = self.either(branches)?.into_iter().fold(extent, ValueRange::meet);
        }
        // What applies only sometimes bounds nothing, but may declare members.
        let outcomes =
            node.conditional.iter().flat_map(|c| [Some(c.condition), c.then, c.otherwise]);
        for part in outcomes.flatten().chain(node.dependent_schemas.iter().map(|(_, id)| *id)) {
            let members = join_members(Vec::new(), self.extent(part)?.members);
            extent = extent.meet(ValueRange { members, ..ValueRange::default() });
        }
        self.open.pop();
        Ok(extent)
    }

    fn either(&mut self, schemas: &[NodeId]) -> Result<Option<ValueRange>, NodeId> {
        let extents: Result<Vec<_>, _> = schemas.iter().map(|&id| self.extent(id)).collect();
        Ok(extents?.into_iter().reduce(ValueRange::join))
    }

    fn members(&mut self, id: NodeId) -> Result<Vec<Named>, NodeId> {
        let node = &self.prepared.graph[id];
        let defaults = self.prepared.defaults.get(&id).map_or(&[][..], Vec::as_slice);
        let named = |name: &String, extent| Named {
            name: name.clone(),
            extent,
            is_required: node.required.contains(name),
            default: defaults.iter().find(|(other, _)| other == name).map(|(_, json)| json.clone()),
            is_partial: false,
        };
        let mut members = Vec::new();
        for (name, schema) in &node.properties {
            members.push(named(name, self.extent(*schema)?));
        }
        for name in &node.required {
            if members.iter().all(|member| member.name != *name) {
                members.push(named(name, ValueRange::default()));
            }
        }
        Ok(members)
    }
}
