//! What planning asks of one tool's schemas.

use std::cell::OnceCell;

use argwall_core::image::layout::{Assertion, Keyword, Ref};
use argwall_core::{Budget, pattern};
use bytemuck::Contiguous;
use foldhash::HashMap;

use super::ExtraChecks;
use super::Undeclared;
use crate::emit::facts::{Facts, edges, listed};
use crate::emit::nodes::unquote;
use crate::emit::patterns::Patterns;
use crate::emit::prepare::Prepared;
use crate::emit::tags::{self, Tag};
use crate::format;
use crate::pattern::Pattern;
use crate::schema::{NodeId, SchemaNode};
use crate::sort;

/// The steps that matching one name or listed string may take.
const MATCH_STEPS: u64 = 20_000;
/// Of so many patterns for keys, every set is planned for.
pub(super) const FEW_PATTERNS: usize = 5;

/// Some children of a container that the same schemas apply to.
#[derive(Clone)]
pub(super) enum Child<'a> {
    Named(&'a str),
    /// The other members whose keys match just these patterns.
    Unnamed(Vec<&'a Pattern>),
    /// The item at this index; `usize::MAX` for those after every prefix.
    Item(usize),
}

#[derive(Default)]
struct Indexes<'a> {
    properties: OnceCell<HashMap<&'a str, NodeId>>,
    /// The strings of `const` and of `enum`, sorted.
    strings: [OnceCell<Vec<String>>; 2],
    /// The one text that its pattern spells out.
    spelt_out: OnceCell<Option<String>>,
}

pub(super) struct Schemas<'a> {
    pub(super) prepared: &'a Prepared,
    pub(super) facts: &'a Facts,
    pub(super) assertions: &'a [Vec<Keyword>],
    /// The tag by which the evaluator picks the candidates of each `anyOf` and `oneOf`.
    pub(super) tags: &'a HashMap<(NodeId, bool), Tag<'a>>,
    pub(super) written: &'a [Ref],
    pub(super) treatment: ExtraChecks,
    patterns: &'a Patterns,
    /// For each node, the first that is written alike.
    first_alike: Vec<NodeId>,
    /// Whether the evaluator may add to, or refuse, a value that passes the node.
    may_doubt: Vec<bool>,
    indexes: Vec<Indexes<'a>>,
}

impl<'a> Schemas<'a> {
    pub(super) fn new(
        (prepared, facts, patterns): (&'a Prepared, &'a Facts, &'a Patterns),
        (assertions, written): (&'a [Vec<Keyword>], &'a [Ref]),
        tags: &'a HashMap<(NodeId, bool), Tag<'a>>,
        treatment: ExtraChecks,
    ) -> Self {
        let size = prepared.graph.nodes.len();
        let (mut first_alike, mut firsts) = (vec![NodeId(0); size], HashMap::default());
        for id in facts.all_nodes() {
            first_alike[id.0] = *firsts.entry(written[id.0]).or_insert(id);
        }
        let may_doubt = leading_to(prepared, facts, |id| {
            treatment.undeclared == Undeclared::Closed
                && prepared.closes_and_opens(id) == (true, false)
                || prepared.defaults.contains_key(&id)
        });
        let indexes = std::iter::repeat_with(Indexes::default).take(size).collect();
        Self {
            prepared,
            facts,
            assertions,
            tags,
            written,
            treatment,
            patterns,
            first_alike,
            may_doubt,
            indexes,
        }
    }

    pub(super) fn node(&self, id: NodeId) -> &'a SchemaNode {
        &self.prepared.graph[id]
    }

    /// The one node that stands for all that are written like `id`.
    pub(super) fn canonical(&self, id: NodeId) -> NodeId {
        self.first_alike[id.0]
    }

    pub(super) fn may_doubt(&self, id: NodeId) -> bool {
        self.may_doubt[id.0]
    }

    pub(super) fn is_trivial(&self, id: NodeId) -> bool {
        self.facts[self.canonical(id)].is_trivial
    }

    pub(super) fn property(&self, id: NodeId, name: &str) -> Option<NodeId> {
        let properties =
            self.node(id).properties.iter().map(|(name, schema)| (name.as_str(), *schema));
        if properties.len() <= 8 {
            return properties
                .into_iter()
                .find(|(other, _)| *other == name)
                .map(|(_, schema)| schema);
        }
        self.indexes[id.0].properties.get_or_init(|| properties.collect()).get(name).copied()
    }

    /// The JSON texts that the node's `const`, or with `is_enum` its `enum`, lists.
    pub(super) fn listed(&self, id: NodeId, is_enum: bool) -> &'a [String] {
        let node = self.node(id);
        if is_enum { node.choices.as_deref().unwrap_or_default() } else { node.constant.as_slice() }
    }

    /// The strings among those.
    pub(super) fn strings(&self, id: NodeId, is_enum: bool) -> &[String] {
        self.indexes[id.0].strings[usize::from(is_enum)].get_or_init(|| {
            let mut strings: Vec<_> =
                self.listed(id, is_enum).iter().filter_map(|json| unquote(json)).collect();
            sort::by(&mut strings, Ord::cmp);
            strings
        })
    }

    /// The values that the `list` of a tag holds, if they are all strings.
    pub(super) fn only_strings(&self, list: NodeId) -> Option<&[String]> {
        let strings = self.strings(list, self.node(list).constant.is_none());
        (strings.len() == listed(self.node(list))?.len()).then_some(strings)
    }

    /// The strings to which the node limits its member `name`, if it allows nothing else.
    pub(super) fn tag_values(&self, id: NodeId, name: &str) -> Option<&[String]> {
        self.only_strings(tags::scalar_list(&self.prepared.graph, self.property(id, name)?)?)
    }

    /// Those strings, or the one that the member's pattern spells out, as `^copy$` does. A pattern
    /// lets other types pass, so that one only says which value is worth a plan.
    pub(super) fn likely_tag_values(&self, id: NodeId, name: &str) -> Option<&[String]> {
        self.tag_values(id, name).or_else(|| {
            let member = self.property(id, name)?;
            let source = self.node(member).pattern.as_ref()?;
            let text = self.indexes[member.0].spelt_out.get_or_init(|| spelt_out(source));
            text.as_ref().map(std::slice::from_ref)
        })
    }

    /// Whether the string `text` passes one of the node's assertions.
    pub(super) fn text_passes(&self, id: NodeId, keyword: Keyword, text: &str) -> Option<bool> {
        let (node, length) = (self.node(id), || text.chars().count());
        Some(match Assertion::from_integer(keyword.code)? {
            list @ (Assertion::Const | Assertion::Enum) => {
                let strings = self.strings(id, list == Assertion::Enum);
                strings.binary_search_by(|string| string.as_str().cmp(text)).is_ok()
            }
            Assertion::MinLength => length() >= keyword.operand.get() as usize,
            Assertion::MaxLength => length() <= keyword.operand.get() as usize,
            Assertion::MaxBytes => {
                text.len() <= keyword.operand.get() as usize && !text.contains('\0')
            }
            Assertion::Pattern => is_match(self.pattern(id)?, text)?,
            Assertion::Format => {
                let format = format::by_name(node.format.as_ref()?)?;
                format.matches(text.as_bytes(), format::tables(format))
            }
            _ => return None,
        })
    }

    pub(super) fn pattern(&self, id: NodeId) -> Option<&'a Pattern> {
        let node = self.node(id);
        Some(self.patterns.of(node, node.pattern.as_ref()?))
    }

    pub(super) fn key_patterns(
        &self,
        id: NodeId,
    ) -> impl Iterator<Item = (&'a Pattern, NodeId)> + use<'a> {
        let (node, patterns) = (self.node(id), self.patterns);
        node.pattern_properties
            .iter()
            .map(move |(source, schema)| (patterns.of(node, source), *schema))
    }

    /// The schemas that the node applies to `child`, those of `contains` and `unevaluated*` aside.
    pub(super) fn applied_to(&self, id: NodeId, child: &Child<'a>) -> Option<Vec<NodeId>> {
        let (node, mut found) = (self.node(id), Vec::new());
        match child {
            Child::Item(index) => {
                return Some(Vec::from_iter(node.prefix_items.get(*index).copied().or(node.items)));
            }
            Child::Named(name) => {
                found.extend(self.property(id, name));
                for (pattern, schema) in self.key_patterns(id) {
                    found.extend(is_match(pattern, name)?.then_some(schema));
                }
            }
            Child::Unnamed(matched) => found.extend(
                (self.key_patterns(id))
                    .filter(|(pattern, _)| {
                        matched.iter().any(|other| std::ptr::eq(*other, *pattern))
                    })
                    .map(|(_, schema)| schema),
            ),
        }
        found.extend(node.additional_properties.filter(|_| found.is_empty()));
        Some(found)
    }

    /// The distinct `patternProperties` of `nodes`.
    pub(super) fn patterns_of(&self, nodes: impl Iterator<Item = NodeId>) -> Vec<&'a Pattern> {
        let mut seen = foldhash::HashSet::default();
        let all = nodes.flat_map(|id| self.key_patterns(id)).map(|(pattern, _)| pattern);
        all.filter(|pattern| seen.insert(std::ptr::from_ref(*pattern))).collect()
    }
}

/// The sets of `patterns` that are planned for, as bits and as a child. Few keys match two of many.
pub(super) fn unnamed<'a>(patterns: &[&'a Pattern]) -> Vec<(u64, Child<'a>)> {
    let mut sets: Vec<u64> = match patterns.len() {
        few @ ..=FEW_PATTERNS => (0..1 << few).collect(),
        many => [0].into_iter().chain((0..many.min(64)).map(|bit| 1 << bit)).collect(),
    };
    // A key's set is sought in this order.
    sort::by_key(&mut sets, |set| set.count_ones());
    let members = |set: u64| patterns.iter().zip(0..64).filter(move |(_, bit)| set >> bit & 1 != 0);
    sets.into_iter()
        .map(|set| (set, Child::Unnamed(members(set).map(|(it, _)| *it).collect())))
        .collect()
}

fn spelt_out(pattern: &str) -> Option<String> {
    let (mut source, mut text) =
        (pattern.strip_prefix('^')?.strip_suffix('$')?.chars(), String::new());
    while let Some(character) = source.next() {
        text.push(match character {
            '\\' => source.next().filter(char::is_ascii_punctuation)?,
            _ => Some(character).filter(|&it| !"^$.*+?()[]{}|".contains(it))?,
        });
    }
    Some(text)
}

fn is_match(pattern: &Pattern, text: &str) -> Option<bool> {
    let mut scratch = vec![0; pattern.scratch_words.at(text.len()).min(1 << 16) as usize];
    pattern::is_match(
        &pattern.program,
        text.as_bytes(),
        &mut scratch,
        &mut Budget::new(MATCH_STEPS),
    )
    .ok()
}

/// For each node, whether one that `is_wanted` can be reached from it.
fn leading_to(prepared: &Prepared, facts: &Facts, is_wanted: impl Fn(NodeId) -> bool) -> Vec<bool> {
    let (graph, mut found) = (&prepared.graph, vec![false; prepared.graph.nodes.len()]);
    let mut work = Vec::new();
    for &id in &facts.order {
        found[id.0] = is_wanted(id) || edges(&graph[id]).any(|inner| found[inner.0]);
        work.extend((found[id.0] && facts[id].closes_cycle).then_some(id));
    }
    // That order misses only the edges that close a cycle.
    if !work.is_empty() {
        let mut holders = vec![Vec::new(); found.len()];
        facts
            .order
            .iter()
            .for_each(|&id| edges(&graph[id]).for_each(|inner| holders[inner.0].push(id)));
        while let Some(id) = work.pop() {
            let new = holders[id.0]
                .iter()
                .filter(|holder| !std::mem::replace(&mut found[holder.0], true));
            work.extend(new);
        }
    }
    found
}
