//! Writes the slots of a tool's struct.

use argwall_core::image::decoding::{
    DecodeAction, Inside, Slot, count_bytes, inside_flag, slot_flag,
};
use argwall_core::image::layout::{Ref, U16};

use super::coverage::{AppliedSchema, Covered};
use super::needs::Needs;
use super::steps::{Packing, StepList};
use super::{fit, initial};
use crate::emit::nodes::Nodes;
use crate::emit::writer::ImageWriter;
use crate::policy::{BoundPolicy, Segment, ToolPolicy, UnknownFields};
use crate::schema::{NodeId, Types};
use crate::sort;
use crate::structs::{Storage, StructMember};

pub(super) struct Slots<'a, 'n> {
    /// Written to an image of their own.
    pub(super) nodes: &'a mut Nodes<'n>,
    pub(super) writer: &'a mut ImageWriter,
    pub(super) policy: &'a ToolPolicy,
    pub(super) bound: &'a BoundPolicy,
    pub(super) needs: &'a mut Needs,
    /// Rules or guards read the call, and must see its defaults.
    pub(super) keeps_tokens: bool,
}

/// Where a member or an item lies.
struct Site<'a> {
    member: &'a StructMember,
    /// With none, the evaluator has checked the call, and the slots only store it.
    covered: Option<&'a Covered>,
    path: Vec<Segment>,
    /// What its offsets count from, in the first item of each array around it.
    start: usize,
}

impl<'a> Site<'a> {
    fn schemas(&self) -> &'a [AppliedSchema] {
        self.covered.map_or(&[], |covered| &covered.schemas)
    }

    fn inside(&self, position: usize, member: &'a StructMember, step: Segment) -> Self {
        Self {
            member,
            covered: self.covered.map(|covered| &covered.inside[position]),
            path: [&self.path[..], &[step]].concat(),
            start: self.start + self.member.offset,
        }
    }
}

impl<'n> Slots<'_, 'n> {
    /// The slot of the arguments.
    pub(super) fn arguments(
        &mut self,
        root: &StructMember,
        covered: Option<&Covered>,
    ) -> Packing<Slot> {
        self.slot(&Site { member: root, covered, path: Vec::new(), start: 0 }, 0)
    }

    fn step_list(&mut self, decimals: u8) -> StepList<'_, 'n> {
        StepList::new(self.nodes, self.writer, self.needs, decimals)
    }

    fn slot(&mut self, site: &Site<'_>, flags: u8) -> Packing<Slot> {
        let (member, prepared) = (site.member, self.nodes.prepared);
        let mut offset = site.start + member.offset;
        let (own_flags, inside) = match &member.storage {
            Storage::Text(_) => (slot_flag::TEXT | 1, None),
            Storage::Array(capacity, item) => {
                let width = count_bytes(*capacity);
                offset += member.storage.unpadded_size() - width;
                (slot_flag::CONTAINER | width as u8, Some(self.items(site, *capacity, item)?))
            }
            Storage::Object(members) => (slot_flag::CONTAINER, Some(self.members(site, members)?)),
            scalar => (scalar.size() as u8, None),
        };
        let decimals = site.covered.map_or(0, |covered| covered.decimals);
        let keeps_tokens = self.keeps_tokens;
        let mut steps = self.step_list(decimals);
        steps.members = inside.map_or(Ref::NONE, |inside| inside.children);
        steps.item_decimals =
            site.covered.and_then(|covered| covered.inside.first()).map_or(0, |item| item.decimals);
        site.schemas().iter().try_for_each(|applied| steps.add_schema(applied))?;
        for (name, node, _) in prepared.added.iter().filter(|_| site.covered.is_some()) {
            if site.path.is_empty() {
                steps.require_added(name, *node);
            } else if site.path.len() == 1 && member.name == *name {
                steps.add_added(*node)?;
            }
        }
        let own = site.schemas().first().filter(|_| keeps_tokens);
        if let Some(defaults) = own.and_then(|own| prepared.defaults.get(&own.inner))
            && matches!(member.storage, Storage::Object(_))
        {
            let defaults: Vec<_> = defaults
                .iter()
                .map(|(name, json)| (name.as_str(), steps.writer.text(json)))
                .collect();
            let table = steps.writer.names(&defaults);
            steps.act(DecodeAction::Defaults, Types::OBJECT, table);
        }
        fit::add(&mut steps, member, site.schemas())?;
        let others = Types::ANY.without(Types::NULL);
        for (types, bytes) in
            [(others, initial::of_presence(member)), (Types::NULL, initial::of_null(member))]
        {
            let runs = steps.writer.list(&bytes.runs(site.start));
            if runs.is_some() {
                steps.act(DecodeAction::Write, types, runs);
            }
        }
        let (offset, steps) = (U16::new(offset as u16), steps.finish(inside));
        Ok(Slot { flags: flags | own_flags, decimals, offset, steps })
    }

    fn items(&mut self, site: &Site<'_>, capacity: usize, item: &StructMember) -> Packing<Inside> {
        let graph = &self.nodes.prepared.graph;
        let is_distinct = site.schemas().iter().any(|applied| graph[applied.inner].unique_items);
        let slot = self.slot(&site.inside(0, item, Segment::Any), 0)?;
        Ok(Inside {
            flags: if is_distinct { inside_flag::DISTINCT } else { 0 },
            capacity: U16::new(capacity as u16),
            stride: U16::new(item.stride() as u16),
            children: self.writer.packed(&[("", slot)])?,
            ..Inside::default()
        })
    }

    fn members(&mut self, site: &Site<'_>, members: &[StructMember]) -> Packing<Inside> {
        let prepared = self.nodes.prepared;
        let is_root = site.path.is_empty() && site.covered.is_some();
        let added = || prepared.added.iter().filter(move |_| is_root);
        let nodes = site.schemas().iter().map(|applied| &prepared.graph[applied.inner]);
        let mut required: Vec<&String> =
            nodes.flat_map(|node| &node.required).chain(added().map(|(name, ..)| name)).collect();
        sort::by(&mut required, Ord::cmp);
        required.dedup();
        let mut names = Vec::new();
        for (position, inner) in members.iter().enumerate() {
            let flags = if required.contains(&&inner.name) { slot_flag::REQUIRED } else { 0 };
            let inside = site.inside(position, inner, Segment::Name(inner.name.clone()));
            names.push((inner.name.as_str(), self.slot(&inside, flags)?));
        }
        for (name, node, _) in added().filter(|(.., is_declared)| !is_declared) {
            let mut steps = self.step_list(0);
            steps.add_added(*node)?;
            let (flags, steps) = (slot_flag::REQUIRED | slot_flag::ADDED, steps.finish(None));
            names.push((name, Slot { flags, steps, ..Slot::default() }));
        }
        let allowed = self.writer.packed(&names)?;
        let ignored = self.bound.ignored.iter().filter(|_| is_root);
        names.extend(ignored.map(|name| (name.as_str(), Slot::default())));
        let closing = site.schemas().first().map_or(0, |own| self.closing(own.inner, &site.path));
        Ok(Inside {
            flags: inside_flag::OBJECT | closing,
            required: U16::new(required.len() as u16),
            initial: self.writer.list(&initial::of_members(site.member).runs(site.start)),
            children: self.writer.packed(&names)?,
            allowed,
            ..Inside::default()
        })
    }

    /// How the object at `path`, whose own schema is `id`, refuses undeclared members.
    fn closing(&self, id: NodeId, path: &[Segment]) -> u8 {
        let prepared = self.nodes.prepared;
        let leads_here = |own: &[Segment]| {
            own.len() <= path.len()
                && own.iter().zip(path).all(|(own, step)| own == step || *own == Segment::Any)
        };
        let settings = self
            .bound
            .fields
            .iter()
            .rev()
            .filter(|field| field.unknown_fields.is_some() && leads_here(&field.path));
        let nearest =
            settings.max_by_key(|field| field.path.len()).and_then(|field| field.unknown_fields);
        let is_refused = nearest.unwrap_or(self.policy.unknown_fields) == UnknownFields::Refuse;
        let forbids = prepared.graph[id]
            .additional_properties
            .is_some_and(|other| prepared.graph[other].is_false());
        crate::emit::bits([
            (forbids, inside_flag::NO_ADDITIONAL),
            (is_refused && prepared.closes_and_opens(id) == (true, false), inside_flag::CLOSED),
        ])
    }
}
