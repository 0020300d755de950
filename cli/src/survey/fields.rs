//! The fields of a schema, as a policy would name them. A recursive schema is entered once.

use std::collections::VecDeque;

use argwall_compiler::policy::Segment;
use argwall_compiler::schema::{Graph, NodeId, SchemaNode, Shape, Types};

use super::words::{Words, is_in};

/// The most fields of one tool that are examined, since shared schemas can multiply them.
pub const MOST_FIELDS: usize = 2000;
const SHORT_FORMATS: &str = "date time date-time duration uuid ipv4 ipv6 email hostname";
/// Only the start of a description says what a field is.
const DESCRIPTION_BYTES: usize = 160;

/// A member of an object.
pub struct SurveyedField {
    pub path: Vec<Segment>,
    /// Of its own name.
    pub words: Words,
    /// Of the start of its description.
    pub about: Words,
    pub types: Types,
    pub is_required: bool,
    /// As JSON text.
    pub default: Option<String>,
    /// The values that it is limited to, as JSON text.
    pub choices: Vec<String>,
    /// The free text that it, or each of its items, can hold.
    pub text: Option<TextFacts>,
    pub is_unbounded_array: bool,
    pub is_array_without_items: bool,
}

pub struct TextFacts {
    pub format: Option<String>,
    pub is_unbounded: bool,
    /// Whether values that a guard always refuses, such as numbers, are valid too.
    pub is_mixed: bool,
}

/// The fields, outermost first, and whether some were left out.
pub fn list(graph: &Graph) -> (Vec<SurveyedField>, bool) {
    let mut fields = Vec::new();
    let mut pending = VecDeque::from([(Vec::new(), Shape::root(graph), Vec::<NodeId>::new())]);
    while let Some((path, shape, mut entered)) = pending.pop_front() {
        let has_inside =
            |id: &NodeId| graph[*id].inside().next().is_some() && !entered.contains(id);
        let fresh: Vec<_> = shape.nodes().filter(has_inside).collect();
        if fresh.is_empty() {
            continue;
        }
        entered.extend(fresh);
        let inward = |segment| [path.as_slice(), &[segment]].concat();
        for name in shape.names() {
            if fields.len() == MOST_FIELDS {
                return (fields, true);
            }
            let Some(member) = shape.member(name) else { continue };
            let path = inward(Segment::Name(name.to_owned()));
            fields.push(field(graph, path.clone(), name, &member, shape.is_required(name)));
            pending.push_back((path, member, entered.clone()));
        }
        if let Some(item) = shape.item().filter(|_| !path.is_empty()) {
            pending.push_back((inward(Segment::Any), item, entered));
        }
    }
    (fields, false)
}

fn field(
    graph: &Graph,
    path: Vec<Segment>,
    name: &str,
    shape: &Shape<'_>,
    is_required: bool,
) -> SurveyedField {
    let nodes = || shape.nodes().map(|id| &graph[id]);
    let types = shape.declared_types();
    let is_array = types.meets(Types::ARRAY) && types != Types::ANY;
    let items = shape.item().filter(|_| is_array);
    let mut text = text(graph, shape).or_else(|| text(graph, items.as_ref()?));
    if let Some(text) = &mut text {
        let guardable = Types::STRING | Types::NULL;
        let is_within = |types: Types, allowed: Types| types & allowed == types;
        text.is_mixed = !is_within(types, guardable | Types::ARRAY)
            || items.is_some_and(|items| !is_within(items.declared_types(), guardable));
    }
    let description = nodes().find_map(|node| node.description.as_deref()).unwrap_or_default();
    let is_tuple =
        |node: &SchemaNode| node.items.is_some_and(|rest| graph[rest].types == Types::NONE);
    SurveyedField {
        path,
        words: Words::of(name),
        about: Words::of(&description[..description.floor_char_boundary(DESCRIPTION_BYTES)]),
        types,
        is_required,
        default: shape.default().map(str::to_owned),
        choices: nodes()
            .flat_map(|node| node.choices.iter().flatten().chain(&node.constant))
            .cloned()
            .collect(),
        text,
        is_unbounded_array: is_array && shape.max_items().is_none() && !nodes().any(is_tuple),
        is_array_without_items: is_array
            && nodes().all(|node| node.items.is_none() && node.prefix_items.is_empty()),
    }
}

fn text(graph: &Graph, shape: &Shape<'_>) -> Option<TextFacts> {
    let types = shape.declared_types();
    let nodes = || shape.nodes().map(|id| &graph[id]);
    let is_choice = nodes().any(|node| node.choices.is_some() || node.constant.is_some());
    if !types.meets(Types::STRING) || types == Types::ANY || is_choice {
        return None;
    }
    let format = nodes().find_map(|node| node.format.clone());
    let is_bounded = shape.max_length().is_some()
        || format.as_ref().is_some_and(|format| is_in(format, SHORT_FORMATS))
        || nodes().filter_map(|node| node.pattern.as_deref()).any(bounds_length);
    Some(TextFacts { format, is_unbounded: !is_bounded, is_mixed: false })
}

/// Whether a pattern is anchored at both ends and repeats nothing without end.
fn bounds_length(pattern: &str) -> bool {
    let syntax = pattern_syntax(pattern);
    syntax.starts_with('^')
        && syntax.ends_with('$')
        && !syntax.contains(['*', '+'])
        && !syntax.contains(",}")
}

/// A pattern with `_` in place of each escape and class, so that only its operators are left.
pub fn pattern_syntax(pattern: &str) -> String {
    let (mut syntax, mut in_class, mut rest) = (String::new(), false, pattern.chars());
    while let Some(next) = rest.next() {
        if next == '\\' {
            rest.next();
        }
        in_class = (in_class || next == '[') && next != ']';
        if !in_class {
            syntax.push(if matches!(next, '\\' | ']') { '_' } else { next });
        }
    }
    syntax
}
