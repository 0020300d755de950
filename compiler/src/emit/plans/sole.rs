//! Finds the containers whose faults can be reported with no evaluator on the container itself.

use argwall_core::image::plan::fault::STOP;

use super::Undeclared;
use super::place::Place;
use super::reading::{AppliedNodes, KindAnalysis, ValueKind};
use crate::emit::facts::listed;
use crate::emit::prepare::NodeOrigin;
use crate::schema::NodeId;

impl KindAnalysis<'_, '_> {
    /// The only node with keywords of its own that the evaluator applies at `place`. Any others must
    /// just lead to it, as a reference does, or a union with one branch that fits.
    pub(super) fn sole_node(&self, place: &Place, applied: &AppliedNodes) -> Option<NodeId> {
        let (schemas, [demand]) = (self.schemas, &place.demands[..]) else { return None };
        let is_certain = place.vouches
            && demand.faults & STOP != 0
            && applied.sometimes.is_empty()
            && !self.is_cut_short
            && schemas.treatment.undeclared != Undeclared::All;
        (is_certain && applied.always.iter().all(|&id| self.is_unconditional(id))).then_some(())?;
        let has_union = |id: NodeId| {
            !(schemas.node(id).any_of.is_empty() && schemas.node(id).one_of.is_empty())
        };
        // A free-form branch opens its object.
        let is_in_union = applied.always.iter().any(|&id| has_union(id));
        (!is_in_union || applied.always.iter().all(|&id| !schemas.facts[id].is_free_form))
            .then_some(())?;
        let mut with_keywords = applied.always.iter().copied().filter(|&id| {
            let node = schemas.node(id);
            !schemas.assertions[id.0].is_empty()
                || !node.properties.is_empty()
                || !node.prefix_items.is_empty()
                || node.additional_properties.or(node.items).is_some()
        });
        let (Some(sole), None) = (with_keywords.next(), with_keywords.next()) else { return None };
        (!has_union(sole) && schemas.node(sole).all_of.is_empty()).then_some(sole)
    }

    /// Whether the node asks nothing that depends on what else the container holds.
    fn is_unconditional(&self, id: NodeId) -> bool {
        let (schemas, node) = (self.schemas, self.schemas.node(id));
        // By a tag that lists other values than strings, the evaluator rules out more branches.
        let has_plain_tag = |is_exclusive| {
            let tag =
                schemas.tags.get(&(id, is_exclusive)).filter(|_| self.kind == ValueKind::Object);
            let mut lists = tag.into_iter().flat_map(|tag| tag.lists.iter().flatten());
            lists.all(|&list| schemas.only_strings(list).is_some())
        };
        let inner =
            [node.not, node.property_names, node.unevaluated_items, node.unevaluated_properties];
        inner == [None; 4]
            && node.conditional.is_none()
            && node.contains.is_none()
            && node.dependent_schemas.is_empty()
            && node.pattern_properties.is_empty()
            && listed(node).is_none()
            && schemas.prepared.origins[id.0] != NodeOrigin::Policy
            && !schemas.prepared.defaults.contains_key(&id)
            && has_plain_tag(false)
            && has_plain_tag(true)
    }
}
