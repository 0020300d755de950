//! What each rule finds in a tool.

use std::cmp::Reverse;

use argwall::Limits;
use argwall_compiler::invalid_defaults;
use argwall_compiler::listing::DESCRIPTION_CUT;
use argwall_compiler::policy::{self, Segment, display_path};
use argwall_compiler::schema::{NoteKind, SchemaNode, Shape, Types};

use super::names::{self, Naming};
use super::rules::LintRule;
use crate::survey::words::Words;
use crate::survey::{Danger, MOST_FIELDS, SurveyedField, SurveyedTool, pattern_syntax};

/// One rule's complaint about one tool.
pub struct Finding<'a> {
    pub tool: &'a SurveyedTool,
    /// The fields or facts at fault.
    pub details: Vec<String>,
}

/// The `tools` that break `rule`, the most pressing first. `all` has those that are turned off too.
pub fn of<'a>(
    rule: LintRule,
    tools: &[&'a SurveyedTool],
    all: &[SurveyedTool],
) -> Vec<Finding<'a>> {
    let naming = Naming::of(tools);
    // Nothing else can be known of a tool whose schema could not be read.
    let tools =
        tools.iter().filter(|tool| tool.fault.is_some() == (rule == LintRule::BrokenSchema));
    let mut findings: Vec<_> = tools
        .filter_map(|tool| Some(Finding { tool, details: details(rule, tool, &naming, all)? }))
        .collect();
    match rule {
        LintRule::UnguardedDestructive => findings.sort_by_key(|finding| finding.tool.danger()),
        LintRule::UnguardedField => findings
            .sort_by_cached_key(|finding| finding.tool.risky_fields().map(|(_, risk)| risk).min()),
        _ => findings.sort_by_key(|finding| Reverse(finding.details.len())),
    }
    findings
}

/// The first field that a lookup's tool requires, and that the lookup does not send.
fn unsent_field(lookup: &policy::Lookup, all: &[SurveyedTool]) -> Option<String> {
    let (name, arguments) = lookup.tool.as_ref()?;
    let (tool, sent) = (all.iter().find(|tool| tool.name == *name)?, arguments.map_keys.as_ref()?);
    let required = tool.get("inputSchema")?.get("required")?.children();
    let is_sent = |field: &&str| sent.iter().any(|key| key == field);
    let missing = required.filter_map(|field| field.as_str()).find(|field| !is_sent(field))?;
    Some(format!("{}: {name} needs {missing}", lookup.name))
}

fn details(
    rule: LintRule,
    tool: &SurveyedTool,
    naming: &Naming<'_>,
    all: &[SurveyedTool],
) -> Option<Vec<String>> {
    let (policy, schema) = (&tool.policy, tool.get("inputSchema"));
    let fields = |test: &dyn Fn(&SurveyedField) -> bool| {
        any(tool.fields.iter().filter(|field| test(field)).map(|field| display_path(&field.path)))
    };
    let notes = |kind| {
        let notes = tool.notes.iter().filter(move |note| note.kind == kind);
        any(notes.map(|note| note.to_error().to_string()))
    };
    match rule {
        LintRule::UnreadablePart => notes(NoteKind::Unreadable),
        LintRule::BrokenOutputSchema => notes(NoteKind::ResultsUnchecked),
        LintRule::NonstandardSchema => notes(NoteKind::Nonstandard),
        LintRule::RawSql => fields(&|field| tool.takes_sql(field) && !is_guarded(tool, field)),
        LintRule::LongDescription => {
            let length = tool.listed_description_length;
            any((length > DESCRIPTION_CUT).then(|| format!("{length} characters")))
        }
        LintRule::BrokenSchema => {
            any(tool.fault.as_ref()?.mistakes().iter().map(|mistake| mistake.message().to_owned()))
        }
        LintRule::RootNotObject => {
            (schema?.get("type").and_then(|name| name.as_str()) != Some("object")).then(Vec::new)
        }
        LintRule::RootUnion => {
            let keys = ["anyOf", "oneOf", "allOf"].into_iter();
            any(keys
                .filter(|key| schema.is_some_and(|schema| schema.get(key).is_some()))
                .map(str::to_owned))
        }
        LintRule::InvalidDefault => bad_defaults(tool, false),
        LintRule::NullDefault => bad_defaults(tool, true).filter(|_| !policy.repair.nulls),
        LintRule::OptionalRead => {
            let lookups = tool.bound.lookups.iter().flat_map(policy::Lookup::programs);
            let rules = tool.bound.rules.iter().map(|bound| &bound.rule).chain(lookups);
            any(rules
                .flat_map(|rule| &rule.unguarded_optional_reads)
                .map(|path| display_path(path)))
        }
        LintRule::UnknownLookupTool => {
            let named =
                tool.bound.lookups.iter().filter_map(|lookup| Some(&lookup.tool.as_ref()?.0));
            any(named.filter(|name| all.iter().all(|other| other.name != **name)).cloned())
        }
        LintRule::LookupArguments => {
            any(tool.bound.lookups.iter().filter_map(|lookup| unsent_field(lookup, all)))
        }
        LintRule::UnguardedField => {
            let open = tool.risky_fields().filter(|(field, _)| !is_guarded(tool, field));
            any(open.map(|(field, risk)| {
                format!("{} ({})", display_path(&field.path), risk.describe())
            }))
        }
        LintRule::UnguardedDestructive | LintRule::DestructiveHint => {
            let asks_itself =
                tool.top_fields().any(|field| field.words.has("confirm confirmed confirmation"));
            let is_held = tool.bound.rules.iter().any(|rule| rule.role != policy::RuleRole::Check);
            let is_slowed = policy.confirm || policy.is_rated() || is_held || asks_itself;
            match (rule, tool.danger().filter(|_| !is_slowed)?) {
                (LintRule::DestructiveHint, danger) => (danger == Danger::Hint).then(Vec::new),
                (_, Danger::Hint) => None,
                (_, danger) => any([danger.describe().to_owned()]),
            }
        }
        LintRule::Lookaround => any(tool
            .graph
            .as_ref()?
            .nodes
            .iter()
            .filter(|node| looks_around(node))
            .map(|node| node.place.clone())),
        LintRule::ArrayWithoutItems => fields(&|field| field.is_array_without_items),
        LintRule::NameSyntax => any(names::syntax_fault(&tool.name)),
        LintRule::ModeSwitch => fields(&is_switch),
        LintRule::MissingDescription => tool.description().is_empty().then(Vec::new),
        LintRule::GenericName => names::is_generic(&tool.words).then(Vec::new),
        LintRule::NoIdempotency => {
            (tool.repeats_its_effect() && policy.idempotency.is_none()).then(Vec::new)
        }
        LintRule::InconsistentVerb => any(naming.odd_verb(&tool.words)),
        LintRule::NotVerbNoun => any(naming.order_fault(&tool.words)),
        LintRule::UndescribedField => fields(&|field| {
            let [Segment::Name(name)] = field.path.as_slice() else { return false };
            // Many servers describe their fields in the tool's own description.
            field.about.all().is_empty()
                && field.choices.is_empty()
                && !tool.description().contains(name.as_str())
        }),
        LintRule::UnboundedText if policy.limits.bytes < Limits::DEFAULT.bytes => None,
        LintRule::UnboundedText => fields(&|field| {
            field.text.as_ref().is_some_and(|text| text.is_unbounded)
                && !is_tightened(tool, field, bounds_text)
        }),
        LintRule::UnboundedArray
            if policy.limits.bytes < Limits::DEFAULT.bytes
                || policy.limits.values < Limits::DEFAULT.values =>
        {
            None
        }
        LintRule::UnboundedArray => fields(&|field| {
            field.is_unbounded_array
                && !is_tightened(tool, field, |shape| shape.max_items().is_some())
        }),
        LintRule::TooManyFields => any(tool.has_more_fields.then(|| format!("over {MOST_FIELDS}"))),
    }
}

/// The distinct details, if there are any.
fn any(details: impl IntoIterator<Item = String>) -> Option<Vec<String>> {
    let mut seen = std::collections::HashSet::new();
    let details: Vec<_> =
        details.into_iter().filter(|detail| seen.insert(detail.clone())).collect();
    (!details.is_empty()).then_some(details)
}

fn bad_defaults(tool: &SurveyedTool, nulls: bool) -> Option<Vec<String>> {
    let graph = tool
        .graph
        .as_ref()
        .filter(|graph| graph.nodes.iter().any(|node| node.default.is_some()))?;
    let bad = invalid_defaults(graph.clone())
        .ok()?
        .into_iter()
        .filter(|(_, json)| (json == "null") == nulls);
    any(bad.map(|(name, json)| if nulls { name } else { format!("{name} = {json}") }))
}

/// What the policy says of a field, or of its items.
fn settings<'a>(
    tool: &'a SurveyedTool,
    field: &'a SurveyedField,
) -> impl Iterator<Item = &'a policy::FieldPolicy> {
    tool.bound.fields.iter().filter(|set| {
        matches!(set.path.strip_prefix(field.path.as_slice()), Some([] | [Segment::Any]))
    })
}

fn is_tightened(tool: &SurveyedTool, field: &SurveyedField, test: fn(&Shape<'_>) -> bool) -> bool {
    settings(tool, field).flat_map(|set| &set.schema).any(|graph| test(&Shape::root(graph)))
}

fn bounds_text(shape: &Shape<'_>) -> bool {
    shape.max_length().is_some_and(|_| shape.types().meets(Types::STRING))
        || shape.item().is_some_and(|item| item.max_length().is_some())
}

/// Whether a guard, a pattern, a list of values or a rule already narrows the field.
fn is_guarded(tool: &SurveyedTool, field: &SurveyedField) -> bool {
    let narrows = |node: &SchemaNode| {
        node.pattern.is_some() || node.choices.is_some() || node.constant.is_some()
    };
    let mut reads = tool.bound.rules.iter().flat_map(|bound| &bound.rule.reads);
    reads.any(|path| path.starts_with(&field.path))
        || settings(tool, field).any(|set| {
            !set.guards.is_empty() || set.schema.iter().flat_map(|graph| &graph.nodes).any(narrows)
        })
}

fn looks_around(node: &SchemaNode) -> bool {
    node.patterns()
        .map(|pattern| pattern_syntax(pattern))
        .any(|syntax| ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|open| syntax.contains(open)))
}

/// A `mode` or `method` is often a mere option, so its values have to be actions.
fn is_switch(field: &SurveyedField) -> bool {
    if field.path.len() > 1 || !field.types.meets(Types::STRING) || field.choices.len() == 1 {
        return false;
    }
    let actions = field.choices.iter().filter(|choice| Words::of(choice).verb().is_some()).count();
    if field.words.is("action operation op subcommand") {
        return field.is_required || actions > 1 && !field.about.has("filter filtered");
    }
    field.words.is("mode method command") && actions > 1 && !field.about.has("http")
}
