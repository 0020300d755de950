//! Writes the slots of a tool's struct. Their words are copied from the evaluator's nodes, so that
//! the two cannot differ.

use argwall_core::Code;
use argwall_core::image::decoding::{self, Demand, Form, Slot, slot_flag, turn};
use argwall_core::image::layout::{
    Assertion, Choices, Keyword, NameEntry, NodeHead, Ref, U16, U64,
};
use bytemuck::{Contiguous, cast_slice, from_bytes};

use super::coverage::{Applied, Covered};
use super::numbers::scaled;
use super::{Needs, initial};
use crate::emit::facts::{listed, type_of};
use crate::emit::nodes::{Nodes, literals, unquote};
use crate::emit::writer::Writer;
use crate::policy::{BoundPolicy, Segment, ToolPolicy, UnknownFields};
use crate::schema::{NodeId, Types};
use crate::structs::{Member, Storage};

pub(super) struct Slots<'a, 'n> {
    /// Written to an image of their own.
    pub(super) nodes: &'a mut Nodes<'n>,
    pub(super) writer: &'a mut Writer,
    pub(super) policy: &'a ToolPolicy,
    pub(super) bound: &'a BoundPolicy,
    pub(super) needs: &'a mut Needs,
    /// Rules or guards read the call, and must see its defaults.
    pub(super) keeps_tokens: bool,
}

/// What fits `storage`, to follow "must be ".
fn fits(storage: &Storage) -> String {
    match storage {
        Storage::Integer { bytes, is_signed } => {
            let bits = 8 * bytes - usize::from(*is_signed);
            format!(
                "an integer from {} to {}",
                if *is_signed { -(1_i128 << bits) } else { 0 },
                (1_i128 << bits) - 1
            )
        }
        Storage::Double => "a number that a double can hold, of at most 100 digits".into(),
        Storage::Text(bytes) => format!("a string of at most {bytes} bytes, with no NUL"),
        Storage::Array(capacity, _) => format!("an array of at most {capacity} items"),
        Storage::Boolean => "a boolean (true or false)".into(),
        Storage::Choice(_) | Storage::Object(_) => "one of the values that its schema lists".into(),
    }
}

/// The types of value that a keyword is about. A listed container is left to the evaluator.
fn types_of(code: Code) -> Types {
    match code {
        Code::Const | Code::Enum => Types::ANY.without(Types::ARRAY | Types::OBJECT),
        Code::MinLength | Code::MaxLength | Code::MaxBytes | Code::Format | Code::Pattern => {
            Types::STRING
        }
        Code::MinItems | Code::MaxItems | Code::UniqueItems => Types::ARRAY,
        Code::Required => Types::OBJECT,
        _ => Types::NUMBER,
    }
}

fn bound(number: i128) -> decoding::Bound {
    decoding::Bound {
        size: U64::new(number.unsigned_abs() as u64),
        is_negative: (number < 0).into(),
    }
}

impl Slots<'_, '_> {
    /// The slot of the arguments, and the name table of the members that only the policy knows.
    /// With no `covered`, the evaluator has checked the call, and the slots only store it.
    pub(super) fn arguments(&mut self, root: &Member, covered: Option<&Covered>) -> (Ref, Ref) {
        let mut extras = Vec::new();
        if covered.is_some() {
            let omitted = Slot { form: Form::Omitted as u8, ..Slot::default() };
            for (name, node, _) in
                self.nodes.prepared.added.iter().filter(|(.., is_declared)| !is_declared)
            {
                let demands = self.added_demands(*node, Ref::NONE);
                let (flags, demands) =
                    (slot_flag::REQUIRED | slot_flag::ADDED, self.writer.list(&demands));
                extras
                    .push((name.as_str(), self.writer.record(Slot { flags, demands, ..omitted })));
            }
            extras.extend(
                self.bound.ignored.iter().map(|name| (name.as_str(), self.writer.record(omitted))),
            );
        }
        (self.slot(root, covered, &[], false), self.writer.names(&extras))
    }

    fn slot(
        &mut self,
        member: &Member,
        covered: Option<&Covered>,
        path: &[Segment],
        is_required: bool,
    ) -> Ref {
        let flags = [
            (is_required, slot_flag::REQUIRED),
            (member.flags() > 0, slot_flag::HAS_PRESENCE),
            (member.flags() > 1, slot_flag::HAS_NULL_FLAG),
            (member.is_nullable, slot_flag::NULLABLE),
        ];
        let mut slot = Slot {
            flags: crate::emit::bits(flags),
            decimals: covered.map_or(0, |covered| covered.decimals),
            offset: U16::new(member.offset as u16),
            presence: U16::new(if member.flags() > 0 { member.flags_offset as u16 } else { 0 }),
            initial: self.writer.list(&initial::of(member).runs()),
            ..Slot::default()
        };
        let schemas = covered.map_or(&[][..], |covered| &covered.schemas);
        let (form, size) = self.contents(member, covered, path, &mut slot);
        (slot.form, slot.size) = (form as u8, U16::new(size as u16));
        if covered.is_none() && form != Form::Object || self.may_not_fit(&member.storage, schemas) {
            slot.detail = self.writer.expects(&fits(&member.storage));
        }
        let mut demands = Vec::new();
        for applied in schemas {
            self.demands(applied, &slot, &mut demands);
        }
        for (name, node, _) in self.nodes.prepared.added.iter().filter(|_| covered.is_some()) {
            if path.is_empty() {
                let (operand, expects) = (self.writer.text(name), self.head(*node).1);
                demands.push(Demand {
                    code: Code::Required as u8,
                    types: Types::OBJECT.0,
                    turn: turn::ADDED_MEMBERS,
                    operand,
                    expects,
                });
            } else if path.len() == 1 && member.name == *name {
                demands.extend(self.added_demands(*node, slot.inner));
            }
        }
        slot.demands = self.writer.list(&demands);
        self.writer.record(slot)
    }

    /// Whether a value that passes `schemas` can still be refused for its storage.
    fn may_not_fit(&self, storage: &Storage, schemas: &[Applied]) -> bool {
        let nodes = || schemas.iter().map(|applied| &self.nodes.prepared.graph[applied.inner]);
        match storage {
            Storage::Integer { bytes, .. } => *bytes == 8,
            Storage::Double => true,
            Storage::Text(_) => nodes().all(|node| node.max_bytes.is_none()),
            Storage::Array(capacity, _) => {
                nodes().all(|node| node.max_items.is_none_or(|most| most > *capacity as u64))
            }
            _ => false,
        }
    }

    /// Writes what lies inside `slot`, and gives its form and size.
    fn contents(
        &mut self,
        member: &Member,
        covered: Option<&Covered>,
        path: &[Segment],
        slot: &mut Slot,
    ) -> (Form, usize) {
        let prepared = self.nodes.prepared;
        let schemas = covered.map_or(&[][..], |covered| &covered.schemas);
        let nodes = || schemas.iter().map(|applied| &prepared.graph[applied.inner]);
        let inside = |position: usize| covered.map(|covered| &covered.inside[position]);
        match &member.storage {
            Storage::Boolean => (Form::Boolean, 1),
            Storage::Integer { bytes, is_signed } => {
                (if *is_signed { Form::Signed } else { Form::Unsigned }, *bytes)
            }
            Storage::Double => {
                self.needs.add("doubles", "a `number` that may have a fraction");
                (Form::Double, 8)
            }
            Storage::Text(capacity) => (Form::Text, *capacity),
            Storage::Choice(strings) => {
                let strings: Vec<_> =
                    strings.iter().map(|text| (text.as_str(), Ref::NONE)).collect();
                let choices = Choices {
                    strings: self.writer.names(&strings),
                    literals: member.is_nullable.into(),
                    ..Choices::default()
                };
                slot.inner = self.writer.record(choices);
                (Form::Choice, member.storage.size())
            }
            Storage::Array(capacity, item) => {
                slot.inner = self.slot(item, inside(0), &[path, &[Segment::Any]].concat(), false);
                slot.stride = U16::new(item.stride() as u16);
                slot.flags |=
                    if nodes().any(|node| node.unique_items) { slot_flag::DISTINCT } else { 0 };
                (Form::Array, *capacity)
            }
            Storage::Object(members) => {
                let added = prepared.added.iter().filter(|_| path.is_empty() && covered.is_some());
                let mut required: Vec<&String> = nodes()
                    .flat_map(|node| &node.required)
                    .chain(added.map(|(name, ..)| name))
                    .collect();
                required.sort();
                required.dedup();
                let mut names = Vec::new();
                for (position, inner) in members.iter().enumerate() {
                    let path = [path, &[Segment::Name(inner.name.clone())]].concat();
                    let is_required = required.contains(&&inner.name);
                    names.push((
                        inner.name.as_str(),
                        self.slot(inner, inside(position), &path, is_required),
                    ));
                }
                slot.inner = self.writer.names(&names);
                if let Some(own) = schemas.first() {
                    slot.flags |= self.closing(own.inner, path);
                    let defaults = prepared.defaults.get(&own.inner).filter(|_| self.keeps_tokens);
                    let defaults: Vec<_> = defaults
                        .into_iter()
                        .flatten()
                        .map(|(name, json)| (name.as_str(), self.writer.text(json)))
                        .collect();
                    slot.detail = self.writer.names(&defaults);
                }
                (Form::Object, required.len())
            }
        }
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
            (forbids, slot_flag::NO_ADDITIONAL),
            (is_refused && prepared.closes_and_opens(id) == (true, false), slot_flag::CLOSED),
        ])
    }

    /// A text of the nodes' image, in this one.
    fn words(&mut self, at: Ref) -> Ref {
        if !at.is_some() {
            return Ref::NONE;
        }
        self.writer.expects(&String::from_utf8_lossy(self.nodes.writer.blob(at)))
    }

    /// A node's head, and what it expects.
    fn head(&mut self, id: NodeId) -> (NodeHead, Ref) {
        let at = self.nodes.at(id);
        let head = *from_bytes::<NodeHead>(&self.nodes.writer.blob(at)[..size_of::<NodeHead>()]);
        (head, self.words(head.expects))
    }

    fn added_demands(&mut self, node: NodeId, inner: Ref) -> Vec<Demand> {
        let applied =
            Applied { outer: node, inner: node, skips_null: false, turn: turn::ADDED_MEMBERS };
        let mut demands = Vec::new();
        self.demands(&applied, &Slot { inner, ..Slot::default() }, &mut demands);
        demands
    }

    fn demands(&mut self, applied: &Applied, slot: &Slot, demands: &mut Vec<Demand>) {
        let demand = |code: Code, operand, expects| Demand {
            code: code as u8,
            types: types_of(code).0,
            turn: applied.turn,
            operand,
            expects,
        };
        let (head, expects) = self.head(applied.outer);
        // A type that only a list of values leaves out is a problem of its own, with the same words.
        let first = self.nodes.assertions[applied.outer.0].first();
        let is_listed = first.is_some_and(|first| first.code <= Assertion::Enum as u8);
        let unlisted = if is_listed { head.types & !head.admits } else { 0 };
        let refused = [Types::ANY.0 & !head.admits & !unlisted, unlisted];
        for (types, detail) in refused.into_iter().zip(0..).filter(|(types, _)| *types != 0) {
            demands.push(Demand { types, ..demand(Code::Type, Ref::new(detail), expects) });
        }
        let node = &self.nodes.prepared.graph[applied.inner];
        for Keyword { code, operand } in self.nodes.assertions[applied.inner.0].clone() {
            let assertion = Assertion::from_integer(code).expect("the nodes hold only assertions");
            let blob = |this: &Self| this.nodes.writer.blob(operand).to_vec();
            let number = |this: &Self| scaled(&String::from_utf8_lossy(&blob(this)), slot.decimals);
            let operand = match assertion {
                Assertion::Defaults => continue,
                Assertion::Required | Assertion::DependentRequired => {
                    let table = blob(self);
                    let count = u32::from_le_bytes(*from_bytes(&table[..4])) as usize;
                    for entry in
                        cast_slice::<_, NameEntry>(&table[4..][..count * size_of::<NameEntry>()])
                    {
                        let name = self.writer.joined(&[self.nodes.writer.blob(entry.name)]);
                        demands.push(demand(Code::Required, name, self.words(entry.operand)));
                    }
                    continue;
                }
                Assertion::Const | Assertion::Enum => self.choices(
                    listed(node).unwrap_or_default(),
                    applied.skips_null,
                    slot.decimals,
                ),
                Assertion::Minimum
                | Assertion::ExclusiveMinimum
                | Assertion::Maximum
                | Assertion::ExclusiveMaximum => self.writer.record(bound(number(self))),
                Assertion::MultipleOf => Ref::new(number(self) as u32),
                Assertion::Format | Assertion::Pattern => {
                    let program = blob(self);
                    self.needs.add_for(assertion, &program);
                    self.writer.joined(&[&program])
                }
                _ => operand,
            };
            let expects = self.head(applied.inner).1;
            demands.push(demand(Code::of(assertion), operand, expects));
        }
    }

    fn choices(&mut self, values: &[String], has_null: bool, decimals: u8) -> Ref {
        let mut strings: Vec<String> = Vec::new();
        for text in values.iter().filter_map(|json| unquote(json)) {
            strings.extend((!strings.contains(&text)).then_some(text));
        }
        let strings: Vec<_> = strings.iter().map(|text| (text.as_str(), Ref::NONE)).collect();
        let numbers = values.iter().filter(|json| type_of(json) == Types::NUMBER);
        let numbers: Vec<_> = numbers.map(|json| bound(scaled(json, decimals))).collect();
        let choices = Choices {
            literals: literals(values) | u8::from(has_null),
            strings: self.writer.names(&strings),
            numbers: self.writer.list(&numbers),
            containers: Ref::NONE,
        };
        self.writer.record(choices)
    }
}
