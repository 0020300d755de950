//! Takes `format` out of a tool's schema wherever the policy says `formats = false`.
//!
//! A schema may be shared between a field that keeps its formats and one that does not, so each is
//! copied for every setting under which it is reached.

use foldhash::HashMap;

use crate::policy::{FieldPolicy, Segment};
use crate::schema::{Graph, NodeId};

/// What the policy says of one value and of those inside it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct FormatSetting<'a> {
    asserts: bool,
    /// The settings of the fields inside, each with the rest of its path.
    inner: Vec<(&'a [Segment], bool)>,
}

impl<'a> FormatSetting<'a> {
    /// The setting of the children that `selects` tells. The first field wins a tie.
    fn child(&self, selects: impl Fn(&Segment) -> bool) -> Self {
        let rests = self.inner.iter().filter(|(path, _)| selects(&path[0]));
        let (here, inner): (Vec<_>, _) = rests
            .map(|(path, asserts)| (&path[1..], *asserts))
            .partition(|(path, _)| path.is_empty());
        Self { asserts: here.first().map_or(self.asserts, |(_, asserts)| *asserts), inner }
    }

    fn first_segments(&self) -> impl Iterator<Item = &'a Segment> + use<'a, '_> {
        self.inner.iter().map(|(path, _)| &path[0])
    }
}

/// `graph`, with the formats that hold under the tool's setting and those of its `fields`.
pub(super) fn apply<'a>(mut graph: Graph, asserts: bool, fields: &'a [FieldPolicy]) -> Graph {
    let inner: Vec<_> =
        fields.iter().filter_map(|field| Some((&*field.path, field.formats?))).collect();
    if inner.iter().all(|(_, of_field)| *of_field == asserts) {
        graph.nodes.iter_mut().filter(|_| !asserts).for_each(|node| node.format = None);
        return graph;
    }
    let mut wanted = vec![(graph.root, FormatSetting { asserts, inner })];
    let (mut ids, mut nodes) = (HashMap::default(), Vec::new());
    while let Some((original, setting)) = wanted.get(nodes.len()).cloned() {
        let mut node = graph[original].clone();
        node.format.take_if(|_| !setting.asserts);
        // A key of a map or an item of a list gets a schema of its own, if a field names it.
        for segment in setting.first_segments() {
            match (segment, node.additional_properties, node.items) {
                (Segment::Name(name), Some(others), _)
                    if node.pattern_properties.is_empty()
                        && !graph[others].is_false()
                        && node.properties.iter().all(|(key, _)| key != name) =>
                {
                    node.properties.push((name.clone(), others));
                }
                (Segment::Index(index), _, Some(rest)) if !graph[rest].is_false() => {
                    node.prefix_items
                        .resize(node.prefix_items.len().max(*index as usize + 1), rest);
                }
                _ => {}
            }
        }
        let mut copy = |id: &mut NodeId, setting: FormatSetting<'a>| {
            *id = *ids.entry((*id, setting)).or_insert_with_key(|key| {
                wanted.push(key.clone());
                NodeId(wanted.len() - 1)
            });
        };
        node.in_place_mut().for_each(|part| copy(part, setting.clone()));
        for (name, id) in &mut node.properties {
            copy(id, setting.child(|segment| matches!(segment, Segment::Name(own) if own == name)));
        }
        for (index, id) in (0..).zip(&mut node.prefix_items) {
            copy(
                id,
                setting.child(|segment| [Segment::Any, Segment::Index(index)].contains(segment)),
            );
        }
        let contained = node.contains.iter_mut().map(|contains| &mut contains.schema);
        let items = node.items.iter_mut().chain(&mut node.unevaluated_items).chain(contained);
        items.for_each(|id| copy(id, setting.child(|segment| *segment == Segment::Any)));
        let others = [
            &mut node.additional_properties,
            &mut node.property_names,
            &mut node.unevaluated_properties,
        ];
        let members = others
            .into_iter()
            .flatten()
            .chain(node.pattern_properties.iter_mut().map(|(_, id)| id));
        members.for_each(|id| copy(id, setting.child(|_| false)));
        nodes.push(node);
    }
    Graph { nodes, root: NodeId(0) }
}
