//! Chooses between following all the branches of an object at once and looking ahead for its tag.
//!
//! Following them all reads nothing twice. But where several branches describe the same inner
//! container, their plans multiply, and each inner value is tested for branches that the tag has
//! long ruled out. So then, and only then, the tag is sought first. A tag that comes first anyway
//! is always used. Many closed branches with no tag are told apart by the object's first key.

use argwall_core::image::layout::Ref;
use argwall_core::image::plan::fault::UNSURE;
use argwall_core::image::plan::{Container, MOST_TAGS, Tag};
use foldhash::{HashMap, HashSet};

use super::containers::RequiredByPolicy;
use super::formula::Formula;
use super::place::{Place, uncertain};
use super::reading::{AppliedNodes, KindAnalysis, KnownTag, TagValue, ValueKind};
use super::{Plans, Undeclared};
use crate::emit::keys::{self, PlannedKey};
use crate::schema::{NodeId, Types};

/// With more schemas than this in question, looking ahead is cheaper than testing them all.
const MOST_FOLLOWED: usize = 24;

/// Whether a repair might change a tag after the plan has been chosen by it.
fn may_be_repaired(value: &str) -> bool {
    let is_number_or_container = |first: char| matches!(first, '[' | '{' | '0'..='9');
    value.trim_start().trim_start_matches('-').starts_with(is_number_or_container)
        || matches!(value, "" | "true" | "false")
        || value.contains("://")
}

/// A tag that a repair may change chooses its plan only for a call that needs no repair.
fn unsettled(place: &Place) -> Place {
    let mut unsettled = Place { vouches: false, faults: uncertain(place.faults), ..place.clone() };
    unsettled.demands.iter_mut().for_each(|demand| demand.faults = uncertain(demand.faults));
    unsettled
}

impl<'s, 'a> Plans<'s, 'a> {
    /// The plan of an array or object at `place`, of which `tags` are known.
    pub(super) fn planned(
        &mut self,
        place: &Place,
        kind: ValueKind,
        tags: &[KnownTag<'a, '_>],
        added: RequiredByPolicy<'a>,
    ) -> Ref {
        let container = match self.container_faults(place, kind) {
            Some(faults) => Some(self.constant_container(faults, place)),
            None if self.effort == 0 && !place.demands.is_empty() => None,
            None => {
                let mut reading = KindAnalysis::new(self.schemas, kind, tags);
                let container = self.choose(&mut reading, place, tags, added);
                self.spend(reading.formulas.work);
                container
            }
        };
        self.write(container, kind)
    }

    fn write(&mut self, container: Option<Container>, kind: ValueKind) -> Ref {
        let container =
            container.unwrap_or_else(|| self.constant_container(UNSURE, &Place::unsure()));
        let is_uniform_array = (kind == ValueKind::Array && container.is_irregular == 0).into();
        self.writer.record(Container { is_uniform_array, ..container })
    }

    fn choose(
        &mut self,
        reading: &mut KindAnalysis<'_, 'a>,
        place: &Place,
        tags: &[KnownTag<'a, '_>],
        added: RequiredByPolicy<'a>,
    ) -> Option<Container> {
        let roots = place
            .demands
            .iter()
            .map(|it| (it.node, uncertain(it.faults) == UNSURE && !it.is_negated));
        let mut applied = reading.applied(roots.collect())?;
        if !tags.is_empty() && applied.sometimes.len() > MOST_FOLLOWED {
            reading.forget_ruled_out(&mut applied);
        }
        let may_have_tag = reading.kind == ValueKind::Object && tags.len() < MOST_TAGS;
        let mut open = applied.sometimes.clone();
        open.retain(|&id| may_have_tag && reading.passes(id) != Formula::FALSE);
        let Some(name) = self.best_tag(&open, tags) else {
            let general = self.container(reading, (place, &applied), added);
            let tag =
                tags.is_empty().then(|| self.first_key(place, &open, general, added)).flatten();
            return tag
                .map(|tag| Container { tag: self.writer.record(tag), ..Container::default() })
                .or(general);
        };
        let general = self
            .follows_all(&open)
            .then(|| self.container(reading, (place, &applied), added))
            .flatten();
        if general.is_some() && !tags.is_empty() {
            return general;
        }
        let tag = self.tag(name, (place, &applied), tags, added, general.is_none());
        let Some(tag) = tag else {
            return general.or_else(|| self.container(reading, (place, &applied), added));
        };
        Some(Container { tag: self.writer.record(tag), ..general.unwrap_or_default() })
    }

    /// The member that the most of the `open` nodes limit to different strings.
    fn best_tag(&self, open: &[NodeId], known: &[KnownTag<'a, '_>]) -> Option<&'a str> {
        let (mut lists, mut names) = (HashMap::<&str, HashSet<&[String]>>::default(), Vec::new());
        for &id in open {
            for (name, _) in &self.schemas.node(id).properties {
                if let Some(values) = self.schemas.likely_tag_values(id, name) {
                    lists.entry(name).or_default().insert(values);
                    names.push(name.as_str());
                }
            }
        }
        names
            .retain(|name| lists[name].len() > 1 && known.iter().all(|tag| tag.name != Some(name)));
        names.into_iter().rev().max_by_key(|name| lists[name].len())
    }

    /// Whether the `open` nodes are few, and no two of them describe the same inner container.
    fn follows_all(&self, open: &[NodeId]) -> bool {
        let (schemas, mut described) = (self.schemas, HashMap::default());
        let inner = open.iter().flat_map(|&id| &schemas.node(id).properties);
        let mut inner = inner.filter(|(_, schema)| {
            let fact = schemas.facts[*schema];
            fact.admits.meets(Types::ARRAY | Types::OBJECT) && !fact.is_free_form
        });
        // A branch that may not match declares no inner names that a guard or rule could rely on.
        let must_be_declared = schemas.treatment.undeclared == Undeclared::All;
        open.len() <= MOST_FOLLOWED
            && inner.all(|(name, schema)| {
                let schema = schemas.canonical(*schema);
                !must_be_declared && *described.entry(name).or_insert(schema) == schema
            })
    }

    /// A plan for each first key that rules out most of the `open` nodes, if those are many.
    fn first_key(
        &mut self,
        place: &Place,
        open: &[NodeId],
        general: Option<Container>,
        added: RequiredByPolicy<'a>,
    ) -> Option<Tag> {
        let (schemas, mut closed) = (self.schemas, open.to_vec());
        closed.retain(|&id| {
            let node = schemas.node(id);
            node.pattern_properties.is_empty()
                && node.additional_properties.is_some_and(|others| schemas.node(others).is_false())
        });
        (closed.len() > MOST_FOLLOWED).then_some(())?;
        let (place, mut keys, mut seen) = (unsettled(place), Vec::new(), HashSet::default());
        for (name, _) in closed.iter().flat_map(|&id| &schemas.node(id).properties) {
            if !seen.insert(name.as_str()) {
                continue;
            }
            self.effort = self.effort.checked_sub(closed.len())?;
            let lacking = closed.iter().filter(|&&id| schemas.property(id, name).is_none());
            let verdicts: HashMap<_, _> = lacking.map(|&id| (id, false)).collect();
            if 2 * verdicts.len() > closed.len() {
                let known = [KnownTag { name: None, value: TagValue::Unlisted, verdicts }];
                let operand = self.planned(&place, ValueKind::Object, &known, added);
                keys.push(PlannedKey { name, operand, ..PlannedKey::default() });
            }
        }
        let (values, general) =
            (keys::table(self.writer, &keys)?, self.write(general, ValueKind::Object));
        Some(Tag { values, unlisted: general, absent: general, is_first_key: 1, ..Tag::default() })
    }

    /// A plan for each value of the member `name`; with `looks_ahead`, also for any other, and none.
    fn tag(
        &mut self,
        name: &'a str,
        (place, applied): (&Place, &AppliedNodes),
        known: &[KnownTag<'a, '_>],
        added: RequiredByPolicy<'a>,
        looks_ahead: bool,
    ) -> Option<Tag> {
        let (schemas, repairs) = (self.schemas, self.schemas.treatment.repairs);
        let nodes = applied.always.iter().chain(&applied.sometimes);
        let holders: Vec<_> = nodes
            .filter_map(|&id| Some((id, schemas.property(id, name)?, schemas.tag_values(id, name))))
            .collect();
        let mut seen = HashSet::default();
        let values = holders
            .iter()
            .filter_map(|&(id, ..)| schemas.likely_tag_values(id, name))
            .flatten()
            .filter(|value| seen.insert(*value));
        let unsettled = unsettled(place);
        let planned = |plans: &mut Self, value, verdicts| {
            let may_change =
                repairs && !matches!(value, TagValue::Listed(value) if !may_be_repaired(value));
            // An absent tag may be given a default, with which the call is tested again.
            let absent = Place { vouches: false, ..place.clone() };
            let place = if value == TagValue::Absent { &absent } else { place };
            let tags = [known, &[KnownTag { name: Some(name), value, verdicts }]].concat();
            plans.planned(
                if may_change { &unsettled } else { place },
                ValueKind::Object,
                &tags,
                added,
            )
        };
        let (mut keys, mut alike) = (Vec::new(), HashMap::default());
        for value in values {
            self.effort = self.effort.checked_sub(holders.len())?;
            let verdict = |&(_, schema, values): &(_, _, Option<&[String]>)| {
                let is_listed = values.is_none_or(|values| values.binary_search(value).is_ok());
                (
                    is_listed,
                    if is_listed { self.texts.text_passes(schema, value) } else { Some(false) },
                )
            };
            let verdicts: Vec<_> = holders.iter().map(verdict).collect();
            let operand = *alike.entry((verdicts, may_be_repaired(value))).or_insert_with_key(
                |(verdicts, _)| {
                    let each = holders
                        .iter()
                        .zip(verdicts)
                        .filter_map(|((id, ..), (_, passes))| Some((*id, (*passes)?)));
                    planned(self, TagValue::Listed(value), each.collect())
                },
            );
            keys.push(PlannedKey { name: value, operand, ..PlannedKey::default() });
        }
        let mut tag = Tag { values: keys::table(self.writer, &keys)?, ..Tag::default() };
        tag.key =
            keys::spelt(self.writer, &PlannedKey { name, ..PlannedKey::default() }, Ref::NONE);
        if looks_ahead {
            let refusing =
                holders.iter().filter(|(.., values)| values.is_some()).map(|(id, ..)| (*id, false));
            tag.unlisted = planned(self, TagValue::Unlisted, refusing.collect());
            tag.absent = planned(self, TagValue::Absent, HashMap::default());
        }
        Some(tag)
    }
}
