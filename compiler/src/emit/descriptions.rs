//! What a schema allows, in the model's words. Each phrase follows "must be ".
//!
//! A node's phrase is made once, from those of the nodes that it applies, and is cut short, so the
//! work is linear however the schemas are shared.

use std::cell::Cell;
use std::fmt::Write;

use super::facts::{Facts, constrained, listed, type_of};
use super::prepare::Prepared;
use super::tags::parts;
use crate::document::quote;
use crate::error::printable;
use crate::format;
use crate::schema::{Contains, Graph, NodeId, RangeEnd, SchemaNode, Types};

/// The most bytes of a phrase, of a list within one, and of one value or name in a list.
pub(super) const LONGEST: usize = 640;
const LONGEST_LIST: usize = 480;
const LONGEST_PIECE: usize = 160;
/// How many levels of schemas, and how many in all, are worded afresh for the types around them.
const FRESH_LEVELS: u8 = 3;
const FRESH_PHRASES: usize = 20_000;
const ANYTHING: &str = "any value";

pub(super) fn cut(text: &str, most: usize) -> String {
    if text.len() <= most {
        text.to_owned()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(most - 3)])
    }
}

/// Text of the schema or policy, on one line and with nothing in it that a terminal would obey.
pub(super) fn one_line(text: &str, most: usize) -> String {
    let start = &text[..text.floor_char_boundary(4 * most)];
    cut(&printable(&start.split_whitespace().collect::<Vec<_>>().join(" ")), most)
}

fn join(mut pieces: impl ExactSizeIterator<Item = String>, separator: &str, most: usize) -> String {
    let mut text = pieces.next().unwrap_or_default();
    while let Some(piece) = pieces.next() {
        if text.len() + piece.len() > most {
            _ = write!(text, "{separator}and {} more", pieces.len() + 1);
            break;
        }
        _ = write!(text, "{separator}{piece}");
    }
    text
}

/// "a, b and c".
fn enumeration(mut pieces: impl ExactSizeIterator<Item = String> + DoubleEndedIterator) -> String {
    match pieces.len() {
        2..=6 => {
            let last = pieces.next_back().unwrap_or_default();
            format!("{} and {last}", join(pieces, ", ", LONGEST_LIST))
        }
        _ => join(pieces, ", ", LONGEST_PIECE),
    }
}

fn name(name: &str) -> String {
    let needs_no_quotes = (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-$".contains(&byte));
    if needs_no_quotes { name.to_owned() } else { printable(&quote(&cut(name, 64))) }
}

pub(super) fn one_of<'a>(values: impl ExactSizeIterator<Item = &'a String>) -> String {
    let lead = if values.len() == 1 { "" } else { "one of " };
    lead.to_owned()
        + &join(values.map(|json| printable(&cut(json, LONGEST_PIECE))), ", ", LONGEST_LIST)
}

fn of_types<'a>(
    values: impl IntoIterator<Item = &'a String>,
    types: Types,
) -> std::vec::IntoIter<&'a String> {
    values.into_iter().filter(|json| type_of(json).meets(types)).collect::<Vec<_>>().into_iter()
}

/// " of 1 to 50 items", or nothing.
fn size(least: u64, most: Option<u64>, noun: &str) -> String {
    let plural = if most.unwrap_or(least) == 1 { "" } else { "s" };
    match (least, most) {
        (0, None) => String::new(),
        (_, None) => format!(" of at least {least} {noun}{plural}"),
        (_, Some(most)) if most == least => format!(" of exactly {most} {noun}{plural}"),
        (0, Some(most)) => format!(" of at most {most} {noun}{plural}"),
        (_, Some(most)) => format!(" of {least} to {most} {noun}{plural}"),
    }
}

pub(super) fn number(node: &SchemaNode, admits: Types) -> String {
    let mut text =
        String::from(if admits.meets(Types::FRACTION) { "a number" } else { "an integer" });
    let side = |bound: &RangeEnd, inclusive: &str, exclusive: &str| {
        format!(
            " {} {}",
            if bound.exclusive { exclusive } else { inclusive },
            cut(&bound.number, 64)
        )
    };
    match (&node.minimum, &node.maximum) {
        (Some(least), Some(most)) if !least.exclusive && !most.exclusive => {
            text += &(side(least, "from", "") + &side(most, "to", ""))
        }
        (Some(least), Some(most)) => {
            text += &(side(least, "of at least", "above") + &side(most, "and at most", "and below"))
        }
        (Some(least), None) => text += &side(least, "of at least", "above"),
        (None, Some(most)) => text += &side(most, "of at most", "below"),
        (None, None) => {}
    }
    if let Some(divisor) = &node.multiple_of {
        _ = write!(text, " that is a multiple of {}", cut(divisor, 64));
    }
    text
}

pub(super) struct Descriptions<'g> {
    prepared: &'g Prepared,
    graph: &'g Graph,
    facts: &'g Facts,
    phrases: Vec<String>,
    effort: Cell<usize>,
}

impl<'g> Descriptions<'g> {
    pub(super) fn new(prepared: &'g Prepared, facts: &'g Facts) -> Self {
        let graph = &prepared.graph;
        let (phrases, effort) = (vec![String::new(); graph.nodes.len()], Cell::new(FRESH_PHRASES));
        let mut descriptions = Self { prepared, graph, facts, phrases, effort };
        // The order is by what applies in place; arrays then need a second go, for their items.
        let has_arrays = facts.order.iter().any(|&id| graph[id].items.is_some());
        let needs_second_go = has_arrays && facts.order != facts.in_place_order;
        let quotes_others = |id: &&NodeId| {
            let node = &graph[**id];
            node.items.is_some()
                || !node.prefix_items.is_empty()
                || node.in_place().next().is_some()
        };
        let again = facts.in_place_order.iter().filter(|_| needs_second_go).filter(quotes_others);
        for &id in facts.in_place_order.iter().chain(again) {
            descriptions.phrases[id.0] = match &graph[id] {
                node if prepared.is_confidential(id)
                    && (listed(node).is_some() || node.pattern.is_some()) =>
                {
                    "a value that the server accepts".into()
                }
                _ if let Some(wording) = prepared.wordings.get(&id) => wording.clone(),
                _ => descriptions.compose(id, facts[id].admits, FRESH_LEVELS),
            };
        }
        descriptions
    }

    pub(super) fn of(&self, id: NodeId) -> &str {
        &self.phrases[id.0]
    }

    /// The phrase, or nothing if any value will do.
    pub(super) fn demand(&self, id: NodeId) -> &str {
        Some(self.of(id)).filter(|phrase| *phrase != ANYTHING).unwrap_or_default()
    }

    /// The phrase for the values of `id` that have one of `types`, since the schemas around it take
    /// no others. `depth` is how many more levels are worded afresh.
    fn within(&self, id: NodeId, types: Types, depth: u8) -> String {
        let admits = self.facts[id].admits;
        let is_whole = admits.without(types) == Types::NONE || self.demand(id).is_empty();
        let is_fixed =
            self.prepared.is_confidential(id) || self.prepared.wordings.contains_key(&id);
        if is_whole || is_fixed || depth == 0 || self.effort.get() == 0 {
            return self.of(id).to_owned();
        }
        self.effort.update(|effort| effort - 1);
        self.compose(id, admits & types, depth - 1)
    }

    fn compose(&self, id: NodeId, admits: Types, depth: u8) -> String {
        let node = &self.graph[id];
        if admits == Types::NONE && self.facts[id].unreadable != Types::NONE {
            return "left out (the server's schema for it cannot be read)".into();
        } else if admits == Types::NONE {
            return "left out".into();
        }
        if let Some(values) = listed(node) {
            return one_of(of_types(values, admits));
        }
        let asked = constrained(node);
        // With no `type`, the keywords show which types the author had in mind.
        let own = || self.by_type(id, if admits == Types::ANY { asked } else { admits });
        let mut text = match node.in_place().next() {
            None => own(),
            Some(_) => self.with_parts(id, admits, depth, own),
        };
        if let Some(banned) = node.not.filter(|&banned| listed(&self.graph[banned]).is_some()) {
            _ = write!(text, " other than {}", self.of(banned));
        }
        if node.unreadable.0 != Types::NONE {
            text += " (for other values, the server's schema cannot be read)";
        }
        if text.len() > LONGEST { cut(&text, LONGEST) } else { text }
    }

    /// The phrases of the schemas that apply with `id`, after its `own` if that says anything.
    fn with_parts(&self, id: NodeId, admits: Types, depth: u8, own: impl Fn() -> String) -> String {
        let (node, asked) = (&self.graph[id], constrained(&self.graph[id]));
        // A wording of the compiler's only repeats its holder, for strings.
        let says_more = |part: &&NodeId| {
            !self.demand(**part).is_empty() && !self.prepared.wordings.contains_key(part)
        };
        let parts = node.all_of.iter().take(6).filter(says_more);
        let mut pieces: Vec<String> = parts.map(|&part| self.within(part, admits, depth)).collect();
        if !asked.meets(Types::OBJECT) {
            let unions = [&node.any_of, &node.one_of];
            pieces.extend(unions.map(|branches| self.alternatives(branches, false, admits, depth)));
        }
        pieces.retain(|piece| !piece.is_empty());
        pieces.dedup();
        if pieces.is_empty() || asked.meets(admits) {
            pieces.insert(0, own());
        }
        pieces.join(", and also ")
    }

    /// For an object that is missing, a phrase that also says what each required member must be.
    /// Without that, the caller would learn it only from its next refusal.
    pub(super) fn with_members(&self, id: NodeId) -> Option<String> {
        let graph = self.graph;
        if self.facts[id].admits.without(Types::NULL) != Types::OBJECT {
            return None;
        }
        let mut all = parts(graph, id);
        for at in 0..all.len() {
            for branches in [&graph[all[at]].any_of, &graph[all[at]].one_of] {
                match branches[..] {
                    [] => {}
                    [one, null] | [null, one] if graph[null].types == Types::NULL => {
                        all.extend(parts(graph, one))
                    }
                    _ => return None,
                }
            }
        }
        let nodes = || all.iter().map(|&part| &graph[part]);
        let mut required: Vec<&String> = Vec::new();
        for name in nodes().flat_map(|node| &node.required).take(64) {
            required.extend((!required.contains(&name)).then_some(name));
        }
        if required.is_empty() || nodes().any(|node| listed(node).is_some()) {
            return None;
        }
        let share = (LONGEST_LIST / required.len()).min(LONGEST_PIECE);
        let member = |member: &&String| {
            let mut properties = nodes().flat_map(|node| node.properties.iter().take(256));
            let schema = properties.find(|(name, _)| name == *member).map(|(_, schema)| *schema);
            match schema.filter(|&schema| !graph[schema].secret).map(|schema| self.demand(schema)) {
                Some(demand) if (1..=share).contains(&demand.len()) => {
                    format!("{} ({demand})", name(member))
                }
                _ => name(member),
            }
        };
        let mut members: Vec<String> = required.iter().map(member).collect();
        let last = members
            .pop_if(|_| (2..=8).contains(&required.len()))
            .map(|last| format!(" and {last}"));
        let null = if self.facts[id].admits.meets(Types::NULL) { ", or null" } else { "" };
        let list = join(members.into_iter(), ", ", LONGEST_LIST) + &last.unwrap_or_default();
        Some(cut(&format!("an object with {list}{null}"), LONGEST))
    }

    fn by_type(&self, id: NodeId, shown: Types) -> String {
        let node = &self.graph[id];
        let kinds = [
            Types::STRING,
            Types::NUMBER,
            Types::BOOLEAN,
            Types::ARRAY,
            Types::OBJECT,
            Types::NULL,
        ];
        let phrases = kinds.into_iter().filter(|&kind| shown.meets(kind)).map(|kind| match kind {
            Types::STRING => self.string(id),
            Types::NUMBER => number(node, shown),
            Types::BOOLEAN => "a boolean (true or false)".into(),
            Types::ARRAY => self.array(node),
            Types::OBJECT => self.object(node),
            _ => "null".into(),
        });
        phrases
            .reduce(|text, phrase| format!("{text}, or {phrase}"))
            .unwrap_or_else(|| ANYTHING.into())
    }

    fn string(&self, id: NodeId) -> String {
        let node = &self.graph[id];
        let named = node.named_format.as_deref().and_then(format::by_name);
        let format =
            named.or_else(|| format::by_name(node.format.as_deref()?)).map(format::describe);
        let length = size(node.min_length, node.max_length, "character");
        let mut text = match format {
            Some(format) if !length.is_empty() => format!("{format},{length}"),
            _ => [format.unwrap_or("a string"), &length].concat(),
        };
        if let Some(bytes) = node.max_bytes {
            _ = write!(text, "{} as UTF-8, with no NUL", size(0, Some(bytes), "byte"));
        }
        let Some(pattern) = &node.pattern else { return text };
        // Beside a format, a long pattern only restates it.
        if format.is_none() || pattern.len() <= 60 && named.is_none() {
            _ = write!(text, " matching {}", printable(&cut(pattern, LONGEST_PIECE)));
            text += if node.pattern_syntax.ignores_case() { " in any letter case" } else { "" };
        }
        let own = |id: &NodeId| self.facts[*id].holder.filter(|_| self.facts[*id].uses == 1);
        let family = || std::iter::successors(Some(id), own).take(4).map(|id| &self.graph[id]);
        if let Some(example) = family()
            .find_map(|node| node.example.as_ref())
            .filter(|_| !family().any(|node| node.secret))
        {
            _ = write!(text, ", such as {}", printable(&cut(example, 80)));
        } else if let Some(description) =
            family().find_map(|node| node.description.as_ref()).filter(|_| format.is_none())
        {
            _ = write!(text, " ({})", one_line(description, 200).trim_end_matches('.'));
        }
        text
    }

    fn array(&self, node: &SchemaNode) -> String {
        let noun = if node.unique_items { "distinct item" } else { "item" };
        let mut text = format!("an array{}", size(node.min_items, node.max_items, noun));
        if node.unique_items && node.min_items == 0 && node.max_items.is_none() {
            text += " of distinct items";
        }
        let brief = |id: NodeId| cut(self.of(id), LONGEST_PIECE);
        if !node.prefix_items.is_empty() {
            let items = node.prefix_items.iter().map(|&item| {
                Some(brief(item))
                    .filter(|text| !text.is_empty())
                    .unwrap_or_else(|| "a value".into())
            });
            _ = write!(text, " that holds, in order: {}", join(items, "; ", LONGEST_LIST / 2));
        } else if let Some(items) =
            node.items.filter(|&items| !self.demand(items).is_empty() && node.max_items != Some(0))
        {
            _ = write!(text, ", each {}", brief(items));
        }
        text
    }

    fn object(&self, node: &SchemaNode) -> String {
        let mut text =
            format!("an object{}", size(node.min_properties, node.max_properties, "field"));
        let member = |member: &String| {
            let schema = node.properties.iter().take(64).find(|(name, _)| name == member);
            match schema
                .filter(|(_, schema)| !self.graph[*schema].secret)
                .and_then(|(_, schema)| listed(&self.graph[*schema]))
            {
                Some([only]) => format!("{} {}", name(member), printable(&cut(only, 64))),
                _ => name(member),
            }
        };
        if !node.required.is_empty() {
            _ = write!(text, " with {}", enumeration(node.required.iter().map(member)));
        } else if !node.properties.is_empty() {
            _ = write!(
                text,
                " that may have {}",
                enumeration(node.properties.iter().map(|(name, _)| member(name)))
            );
        }
        text
    }

    /// The branches of a union in `holder`. If they may overlap and must not, it says so.
    pub(super) fn of_union(&self, holder: NodeId, branches: &[NodeId], exclusive: bool) -> String {
        self.alternatives(branches, exclusive, self.facts[holder].admits, FRESH_LEVELS)
    }

    fn alternatives(
        &self,
        branches: &[NodeId],
        exclusive: bool,
        types: Types,
        depth: u8,
    ) -> String {
        let is_possible = |branch: &NodeId| {
            self.facts[*branch].admits.meets(types) || self.facts[*branch].unreadable != Types::NONE
        };
        let branches: Vec<NodeId> = branches.iter().copied().filter(is_possible).collect();
        let lists: Option<Vec<&[String]>> =
            branches.iter().map(|&branch| listed(&self.graph[branch])).collect();
        if let Some(lists) = lists.filter(|lists| {
            !exclusive && !lists.is_empty() && lists.iter().all(|list| list.len() <= 16)
        }) {
            return one_of(of_types(lists.into_iter().flatten(), types));
        }
        let share = (LONGEST_LIST / branches.len().max(1)).max(LONGEST_PIECE);
        let phrases = branches.iter().map(|&branch| cut(&self.within(branch, types, depth), share));
        if exclusive {
            format!("exactly one of these: {}", join(phrases, ", or ", LONGEST_LIST))
        } else {
            join(phrases, ", or ", LONGEST_LIST + 32)
        }
    }

    pub(super) fn contains(&self, contains: &Contains) -> String {
        let count = size(contains.min, contains.max, "item");
        let verb = if contains.max.unwrap_or(contains.min) == 1 { "is" } else { "are each" };
        cut(
            &format!(
                "an array with {} that {verb} {}",
                count.trim_start_matches(" of "),
                self.of(contains.schema)
            ),
            LONGEST,
        )
    }

    pub(super) fn pattern_keys(node: &SchemaNode) -> String {
        let patterns =
            node.pattern_properties.iter().map(|(pattern, _)| printable(&cut(pattern, 80)));
        format!("keys that match {}", join(patterns, " or ", LONGEST_PIECE))
    }

    pub(super) fn given(member: &str) -> String {
        format!("when {} is given", name(member))
    }

    /// The condition of an `if` of `holder`, as a clause to follow "when" or "unless".
    pub(super) fn condition(&self, holder: NodeId, condition: NodeId) -> String {
        let nodes: Vec<&SchemaNode> =
            parts(self.graph, condition).into_iter().map(|part| &self.graph[part]).collect();
        let holders = std::iter::successors(Some(holder), |&id| self.facts[id].holder).take(4);
        let around: Vec<&SchemaNode> = holders.map(|id| &self.graph[id]).collect();
        let requires = |nodes: &[&SchemaNode], member: &String| {
            nodes.iter().any(|node| node.required.iter().take(64).any(|name| name == member))
        };
        let properties: Vec<_> = nodes
            .iter()
            .flat_map(|node| &node.properties)
            .filter(|(_, schema)| !self.demand(*schema).is_empty())
            .take(4)
            .collect();
        let mut clauses: Vec<String> = (properties.iter())
            .map(|(member, schema)| {
                let absent = if requires(&nodes, member) || requires(&around, member) {
                    ""
                } else {
                    " or left out"
                };
                format!("{} is {}{absent}", name(member), cut(self.of(*schema), 100))
            })
            .collect();
        let required = nodes
            .iter()
            .flat_map(|node| &node.required)
            .filter(|member| properties.iter().all(|(name, _)| name != *member));
        clauses.extend(required.take(4).map(|member| format!("{} is given", name(member))));
        match self.demand(condition) {
            _ if !clauses.is_empty() => join(clauses.into_iter(), " and ", 200),
            "" => "the schema's condition holds".into(),
            phrase => format!("it is {}", cut(phrase, 200)),
        }
    }
}
