//! Finds the member whose value tells the branches of a union apart.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::facts::{Facts, listed, type_of};
use crate::schema::{Graph, NodeId, Types};

/// How far the search goes in one branch: schemas, and properties of each. A tag that is missed
/// costs speed and a longer message, never a verdict.
const MOST_PARTS: usize = 16;
const MOST_PROPERTIES: usize = 64;
const MOST_VALUES: usize = 256;

pub(super) struct Tag<'g> {
    pub(super) name: &'g str,
    /// For each branch, the node that lists its values of the tag.
    pub(super) lists: Vec<Option<NodeId>>,
    /// Every branch that admits an object requires the tag.
    pub(super) is_required: bool,
}

/// `id`, and the first few schemas that always apply with it.
pub(super) fn parts(graph: &Graph, id: NodeId) -> Vec<NodeId> {
    let (mut parts, mut next) = (vec![id], 0);
    while let Some(&part) = parts.get(next) {
        parts.extend(graph[part].all_of.iter().take(MOST_PARTS - parts.len()));
        next += 1;
    }
    parts
}

pub(super) fn scalar_list(graph: &Graph, mut id: NodeId) -> Option<NodeId> {
    for _ in 0..4 {
        if let Some(values) = listed(&graph[id]) {
            let is_scalar = |json: &String| {
                !type_of(json).meets(Types::ARRAY | Types::OBJECT) && json.len() <= 256
            };
            return (values.len() <= MOST_VALUES && values.iter().all(is_scalar)).then_some(id);
        }
        id = *graph[id].all_of.first()?;
    }
    None
}

pub(super) fn find<'g>(
    graph: &'g Graph,
    facts: &Facts,
    branches: &[NodeId],
    effort: &mut usize,
) -> Option<Tag<'g>> {
    let is_object = |branch: &NodeId| facts[*branch].admits.meets(Types::OBJECT);
    branches.iter().filter(|branch| is_object(branch)).nth(1)?;
    let mut positions = HashMap::<&str, usize>::default();
    let mut candidates: Vec<(&str, Vec<(usize, NodeId)>)> = Vec::new();
    for (index, &branch) in branches.iter().enumerate().filter(|(_, branch)| is_object(branch)) {
        for part in parts(graph, branch) {
            for (name, schema) in graph[part].properties.iter().take(MOST_PROPERTIES) {
                *effort = effort.checked_sub(1)?;
                let Some(list) = scalar_list(graph, *schema).filter(|_| name.len() <= 64) else {
                    continue;
                };
                *effort = effort.checked_sub(listed(&graph[list])?.len())?;
                let position = *positions.entry(name).or_insert(candidates.len());
                candidates.resize_with(candidates.len().max(position + 1), || (name, Vec::new()));
                if candidates[position].1.last().is_none_or(|(last, _)| *last != index) {
                    candidates[position].1.push((index, list));
                }
            }
        }
    }
    let variety = |lists: &[(usize, NodeId)]| {
        lists.iter().map(|(_, list)| listed(&graph[*list])).collect::<HashSet<_>>().len()
    };
    let (name, found) = candidates
        .into_iter()
        .filter(|(_, lists)| variety(lists) > 1)
        .min_by_key(|(_, lists)| Reverse(variety(lists)))?;
    let mut lists = vec![None; branches.len()];
    found.into_iter().for_each(|(index, list)| lists[index] = Some(list));
    let requires = |(branch, list): (&NodeId, &Option<NodeId>)| {
        let mut required = parts(graph, *branch)
            .into_iter()
            .flat_map(|part| graph[part].required.iter().take(MOST_PROPERTIES));
        !is_object(branch) || list.is_some() && required.any(|other| other == name)
    };
    let is_required = branches.iter().zip(&lists).all(requires);
    Some(Tag { name, lists, is_required })
}

/// The first few names that `branch` declares, directly or in what it applies to the same value.
pub(super) fn declared_names(graph: &Graph, branch: NodeId) -> Vec<&str> {
    let (mut parts, mut next) = (vec![branch], 0);
    while let Some(node) = parts.get(next).map(|&part| &graph[part]) {
        let applied = node.all_of.iter().chain(&node.any_of).chain(&node.one_of);
        parts.extend(applied.take(MOST_PARTS - parts.len()));
        next += 1;
    }
    let nodes = parts.into_iter().map(|part| &graph[part]);
    let names =
        nodes.flat_map(|node| node.properties.iter().map(|(name, _)| name).chain(&node.required));
    let mut seen = HashSet::default();
    names.take(MOST_VALUES).map(String::as_str).filter(|name| seen.insert(*name)).collect()
}
