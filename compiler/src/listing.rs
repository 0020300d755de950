//! A tool as `tools/list` shows it: with the fields that the policy adds, and its demands
//! described. Nothing else changes, since several clients fail on keywords they do not know.

use argwall_core::Limits;
use argwall_core::json::{Type, Value};

use crate::Document;
use crate::catalog::ToolEntry;
use crate::document::{quote, to_text};
use crate::policy::{AddedField, BoundPolicy, RuleRole, ToolPolicy, display_path};
use crate::rule::Rule;

/// The fewest characters at which a known client cuts a tool's description.
pub const DESCRIPTION_CUT: usize = 1024;
const LONGEST_SUMMARY: usize = 200;

const CONFIRM_SCHEMA: &str = r#"{"type":"boolean","description":"Must be true. Send it only once the user has agreed to this call."}"#;
const KEY_SCHEMA: &str = concat!(
    r#"{"type":"string","description":"A new UUID for each operation. "#,
    r#"Send the same one when retrying, so that the operation runs only once."}"#
);

/// The tool's JSON, on one line, with numbers spelt and members ordered as they were.
///
/// A tool whose schema is not strict JSON cannot be compiled, and comes back as it was written.
pub fn listed(entry: &ToolEntry<'_>, policy: &ToolPolicy, bound: &BoundPolicy) -> String {
    let demands = demands(policy, bound);
    let added: Vec<_> = [(&bound.confirm, CONFIRM_SCHEMA), (&bound.idempotency_key, KEY_SCHEMA)]
        .into_iter()
        .filter_map(|(field, schema)| {
            Some((field.as_ref().filter(|field| !field.declared)?, schema))
        })
        .map(|(field, schema)| (field.name.as_str(), schema.to_owned()))
        .collect();
    let is_changed = !(demands.is_empty() && added.is_empty());
    let Some(Ok(document)) = is_changed.then(|| Document::parse(entry.text, &Limits::MAX)) else {
        return on_one_line(entry.text);
    };
    let (tool, mut changes) = (document.root(), Vec::new());
    if !demands.is_empty() {
        let own = tool.get("description").and_then(|text| text.as_str()).unwrap_or_default();
        changes.push(("description", quote(&with_requirements(own, &demands))));
    }
    if !added.is_empty() {
        changes.push(("inputSchema", with_fields(tool.get("inputSchema"), added)));
    }
    with_members(Some(tool), changes)
}

/// The requirements go last, unless a client could then cut them off. In that case they follow a
/// copy of the first sentence, which clients show as the tool's summary.
fn with_requirements(own: &str, demands: &[String]) -> String {
    let requirements = format!("Requirements:\n- {}", demands.join("\n- "));
    let length = |text: &str| text.encode_utf16().count();
    let is_safe_last = length(own) <= LONGEST_SUMMARY
        || length(own) + "\n\n".len() + length(&requirements) <= DESCRIPTION_CUT;
    let parts = if is_safe_last {
        [own, &requirements, ""]
    } else {
        let start = own.trim_start();
        let start = &start[..start.floor_char_boundary(LONGEST_SUMMARY)];
        let end =
            [start.find('\n'), start.find(". ").map(|dot| dot + 1)].into_iter().flatten().min();
        [start[..end.unwrap_or(0)].trim_end(), &requirements, own]
    };
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A JSON string holds no raw line break, so the space around one is never text.
fn on_one_line(json: &[u8]) -> String {
    let json = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Into::into);
    let mut line = String::with_capacity(json.len());
    line.extend(json.split('\n').map(str::trim_ascii));
    if line.contains('\r') { line.replace('\r', "") } else { line }
}

/// One line for each thing that the schema does not tell the model. Lookups are left out: that a
/// record may be hidden, and why, is not the caller's to know.
fn demands(policy: &ToolPolicy, bound: &BoundPolicy) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(AddedField { name, declared: true }) = &bound.confirm {
        lines.push(format!("{name}: must be true, once the user has agreed to this call"));
    }
    if let Some(AddedField { name, declared: true }) = &bound.idempotency_key {
        lines.push(format!("{name}: required; new for each operation, the same when retrying"));
    }
    // A glob's field also lands on tools that merely leave room for it.
    for field in
        bound.fields.iter().filter(|field| field.declared || policy.names_field(&field.path))
    {
        // The choices of a secret are secrets too.
        let is_secret = bound.is_secret(&field.path)
            || field
                .schema
                .iter()
                .flat_map(|schema| &schema.nodes)
                .flat_map(|node| &node.properties)
                .any(|(name, _)| bound.is_secret_name(name));
        let schemas =
            field.schema_summaries.iter().filter(|summary| !is_secret && !summary.is_empty());
        let limits: Vec<_> =
            schemas.cloned().chain(field.guards.iter().map(|guard| guard.describe())).collect();
        if !limits.is_empty() {
            lines.push(format!("{}: {}", display_path(&field.path), limits.join("; ")));
        }
    }
    let enforced =
        bound.rules.iter().filter(|rule| rule.role == RuleRole::Check && !rule.is_observed());
    for rule in enforced.filter(|rule| rule.message_is_explicit || !rule.deny) {
        let field = rule.field.as_ref().map(|path| display_path(path) + ": ");
        lines.push(field.unwrap_or_default() + &rule.message);
    }
    for rule in &bound.rules {
        match &rule.role {
            RuleRole::Check => {}
            RuleRole::Spend(budget) => {
                lines.push(format!("counts against the budget {}", budget.name))
            }
            RuleRole::Approval => {
                let Rule { reads, lookups, reads_now, reads_caller, reads_marks, .. } = &rule.rule;
                let varies =
                    !reads.is_empty() || *lookups != 0 || reads_now | reads_caller | reads_marks;
                let needs = if varies { "may need" } else { "needs" };
                lines.push(format!("{needs} a person's approval, which is asked for"))
            }
        }
    }
    lines
}

/// `schema` with each of `fields` as a required property.
fn with_fields(schema: Option<Value<'_>>, fields: Vec<(&str, String)>) -> String {
    let schema = schema.filter(|schema| schema.kind() == Type::Object);
    let member = |name| schema.and_then(|schema| schema.get(name));
    let names = member("required").into_iter().flat_map(|names| names.children().chain([names]));
    let mut required: Vec<_> =
        names.filter(|name| name.kind() == Type::String).map(to_text).collect();
    for name in fields.iter().map(|(name, _)| quote(name)) {
        if !required.contains(&name) {
            required.push(name);
        }
    }
    let mut changes = Vec::from_iter(schema.is_none().then(|| ("type", quote("object"))));
    changes.push(("properties", with_members(member("properties"), fields)));
    changes.push(("required", format!("[{}]", required.join(","))));
    with_members(schema, changes)
}

/// `object` with each of `changes` in place of the member of that name, or else at the end.
fn with_members(object: Option<Value<'_>>, mut changes: Vec<(&str, String)>) -> String {
    let mut members = Vec::new();
    for member in object.into_iter().flat_map(|object| object.children()) {
        let name = member.key().unwrap_or_default();
        members.push(match changes.iter().position(|(changed, _)| *changed == name) {
            Some(at) => changes.remove(at),
            None => (name, to_text(member)),
        });
    }
    let members =
        members.iter().chain(&changes).map(|(name, value)| format!("{}:{value}", quote(name)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
