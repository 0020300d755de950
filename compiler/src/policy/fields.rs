//! The `fields` of all of a tool's tables, merged by path and checked against its schema.

use foldhash::HashMap;

use super::bind::Binder;
use super::merge::value;
use super::path::{self, FoundField, describe};
use super::tables::{FieldTable, ToolTable};
use super::written::Setting;
use super::{FieldPolicy, Usage, guards};
use crate::schema::{Graph, NodeId, SchemaNode, Shape, Types};
use crate::sort;

/// The tables that speak of one field.
type FieldTables<'a> = Vec<(&'a ToolTable, &'a FieldTable)>;

impl<'a> Binder<'a> {
    /// `added` are the top-level fields that the policy adds and the schema does not declare.
    pub(super) fn fields(
        &mut self,
        added: &[(&str, Types)],
        usage: &mut Usage,
    ) -> Vec<FieldPolicy> {
        let (mut fields, mut places) =
            (Vec::<(FoundField<'_>, FieldTables<'_>)>::new(), HashMap::default());
        for table in self.tables() {
            for field in &table.fields {
                if added.iter().any(|(name, _)| *name == field.path.value[0]) && !table.is_glob() {
                    let message = format!(
                        "`{}` is added by the policy, and has no settings",
                        field.path.value[0]
                    );
                    self.report(
                        &field.path.span,
                        message,
                        "declare it in the tool's schema to give it some",
                    );
                    continue;
                }
                let found = if table.is_glob() {
                    let outcome = path::follow(&self.root, &field.path.value);
                    usage.note(field, &outcome);
                    outcome.ok()
                } else {
                    self.locate(&field.path)
                };
                let Some(found) = found else { continue };
                if found.declared || !table.is_glob() {
                    self.check_fit(field, &found.shape);
                }
                let place = *places.entry(&field.path.value).or_insert(fields.len());
                if place == fields.len() {
                    fields.push((found, Vec::new()));
                }
                fields[place].1.push((table, field));
            }
        }
        fields.into_iter().map(|(found, mentions)| self.merge(found, mentions)).collect()
    }

    fn check_fit(&mut self, field: &FieldTable, shape: &Shape<'_>) {
        let name = format!("`{}` of `{}`", field.path.value.join("/"), self.merger.tool);
        if let Some(schema) = &field.schema {
            schema.check_fit(shape, &name, self.merger.source, &mut self.merger.mistakes);
        }
        let types = shape.declared_types();
        if let Some(max_bytes) = field.max_bytes.as_ref().filter(|_| !types.meets(Types::STRING)) {
            let message = format!("`max_bytes` cannot apply: {name} is {}", describe(types));
            let help = "it bounds a string; for each string of an array, end the path in `/*`";
            self.report(&max_bytes.span, message, help);
        }
        let item_types =
            shape.item().filter(|_| types.meets(Types::ARRAY)).map(|item| item.declared_types());
        if !(types | item_types.unwrap_or(Types::NONE)).meets(Types::STRING) {
            let what = match item_types {
                Some(items) => format!("each item of {name} is {}", describe(items)),
                None => format!("{name} is {}", describe(types)),
            };
            for guard in &field.guards {
                let help = "a guard applies to a string, or to each string of an array";
                self.report(&guard.span, format!("this guard cannot apply: {what}"), help);
            }
        }
    }

    fn merge(&mut self, found: FoundField<'_>, mut mentions: FieldTables<'a>) -> FieldPolicy {
        sort::by_key(&mut mentions, |(table, _)| table.is_glob());
        let tables = || mentions.iter().map(|(_, field)| *field);
        let schemas = || tables().flat_map(|field| &field.schema);
        let guards: Vec<_> = tables().flat_map(|field| &field.guards).collect();
        self.merger.mistakes.extend(guards::conflict(&guards, self.merger.source));
        let max_bytes = tables().filter_map(|field| Some(field.max_bytes.as_ref()?.value)).min();
        let sized = |bytes: u32| Graph {
            nodes: vec![SchemaNode { max_bytes: Some(bytes.into()), ..SchemaNode::default() }],
            root: NodeId(0),
        };
        let in_bytes = max_bytes.map(|bytes| format!("at most {bytes} bytes as UTF-8"));
        FieldPolicy {
            path: found.path,
            declared: found.declared,
            types: found.shape.types(),
            ancestors: found.ancestors,
            schema: schemas()
                .map(|schema| schema.graph.clone())
                .chain(max_bytes.map(sized))
                .collect(),
            schema_summaries: schemas().map(|schema| schema.summary()).chain(in_bytes).collect(),
            hint: self.setting("hint", &mentions, |field| &field.hint),
            secret: self.setting("secret", &mentions, |field| &field.secret).unwrap_or(false),
            repair: self.setting("repair", &mentions, |field| &field.repair),
            formats: self.setting("formats", &mentions, |field| &field.formats),
            unknown_fields: self
                .setting("unknown_fields", &mentions, |field| &field.unknown_fields),
            guards: guards.into_iter().map(|guard| guard.value.clone()).collect(),
        }
    }

    fn setting<T: Clone + PartialEq>(
        &mut self,
        key: &str,
        mentions: &FieldTables<'_>,
        get: fn(&FieldTable) -> &Setting<T>,
    ) -> Option<T> {
        value(
            self.merger
                .settle(key, mentions.iter().map(|(table, field)| (*table, get(field).as_ref()))),
        )
    }
}
